def parse(text: str) -> int:
    whole, cents = text.strip().split(".")
    return int(whole) * 100 + int(cents)


def write(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"

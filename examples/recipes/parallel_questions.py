"""State is billed once for each request, so thirteen questions together cost little more than one."""

from pathlib import Path

from examples.shared import run
from typesafe_jev import Each, JevClient, Text, count_tokens

TOPICS = [
    "the monthly rent",
    "a deposit",
    "pets",
    "smoking",
    "subletting",
    "repairs",
    "notice to leave",
    "parking",
    "guests",
    "insurance",
    "late payment",
    "the garden",
    "internet service",
]


def main() -> None:
    lease = Text.read(Path(__file__).with_name("lease.txt")).text
    question = "Does the lease have a clause about this?"
    with JevClient() as jev:
        response = jev.ask(lease, {"clause": Each(question, TOPICS)})
    for topic, answer in response.answers["clause"].items():
        print(f"{answer.band(0.3, 0.7):<8}{topic}")

    together = response.usage.input_tokens
    apart = sum(count_tokens(lease, {"clause": Each(question, [topic])}).total for topic in TOPICS)
    print(f"One call: {together:,} tokens. {len(TOPICS)} calls would be {apart:,}.")


if __name__ == "__main__":
    run(main)

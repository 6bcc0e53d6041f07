from .prices import parse, write


def test_parse() -> None:
    assert parse("12.50") == 1250


def test_write() -> None:
    assert write(1250) == "12.50"
    assert write(5) == "0.05"

"""How values are written in messages and reports."""


def visible(text: str) -> str:
    """Text that cannot move the cursor, change colours or reorder itself in a terminal."""
    return "".join(c if c.isprintable() else " " if c == "\t" else ascii(c)[1:-1] for c in text)

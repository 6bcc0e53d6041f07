"""Find the line that answers a query. A Choice always picks one, so a Noul says whether any does."""

from pathlib import Path

from examples.shared import run
from typesafe_jev import Choice, JevClient, Noul, Text


def search(jev: JevClient, document: Text, query: str) -> str | None:
    lines = {f"L{number}": line for number, line in document.lines.items() if line.strip()}
    response = jev.ask(
        {"query": query, "lines": lines},
        {
            "line": Choice("Which line answers the query?", list(lines)),
            "any": Noul("Does one of the lines answer the query?"),
        },
    )
    return lines[response.choices["line"].choice] if response.nouls["any"].noul >= 0.5 else None


def main() -> None:
    lease = Text.read(Path(__file__).with_name("lease.txt"))
    with JevClient() as jev:
        for query in ("Can I have a cat?", "Where do I park?"):
            print(query, search(jev, lease, query) or "No line says.")


if __name__ == "__main__":
    run(main)

"""Find the line of a document that answers a query.

A Choice always picks a line, even if none is right. So a Noul also asks whether any line answers the query.
"""

from typesafe_jev import Choice, JevClient, Noul, Text

LEASE = """\
Lease of the upper flat at 4 Example Lane

1. The lease runs for twelve months, and from month to month after that.
2. The rent is 900 euros a month, due on the first working day.
3. Rent that is more than five days late carries a charge of 25 euros.
4. The tenant pays a deposit of two months' rent, which the landlord holds in a separate account.
5. The deposit is returned within thirty days of leaving, less the cost of damage beyond ordinary wear.
6. Either party may end the lease after the first year with two months' written notice.
7. The tenant may keep one cat or one small dog. Other animals need the landlord's written consent.
8. Smoking is allowed on the balcony only.
"""


def search(jev: JevClient, document: Text, query: str) -> str | None:
    lines = {f"L{number}": line for number, line in document.lines.items() if line.strip()}
    response = jev.ask(
        {"query": query, "lines": lines},
        {
            "line": Choice("Which line answers the query?", list(lines)),
            "any": Noul("Does one of the lines answer the query?"),
        },
    )
    if response.nouls["any"].noul < 0.5:
        return None
    line_name = response.choices["line"].choice
    return lines[line_name]


def main() -> None:
    lease = Text(LEASE)  # For a file, write Text.read(path).
    with JevClient() as jev:
        for query in ("Can I have a cat?", "Where do I park?"):
            print(query, search(jev, lease, query) or "No line says.")


if __name__ == "__main__":
    main()

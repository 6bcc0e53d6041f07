"""State is billed once for each request, so thirteen questions together cost little more than one."""

from typesafe_jev import Each, JevClient, count_tokens

LEASE = """\
The lease of the ground floor at 9 Example Road runs for two years.
The rent is 1,100 euros a month. Rent that is a week late carries a charge of 30 euros.
The tenant pays a deposit of 2,200 euros, which comes back within a month of leaving.
Either party may end the lease with three months' written notice.
The tenant may keep a cat, but may not smoke indoors or let any room to someone else.
A guest may stay for up to four weeks in a year.
The landlord repairs the heating and the plumbing, and insures the building.
The tenant has the use of the garden, and keeps it tidy.
"""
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
    question = "Does the lease have a clause about this?"
    with JevClient() as jev:
        response = jev.ask(LEASE, {"clause": Each(question, TOPICS)})
    for topic, answer in response.answers["clause"].items():
        print(f"{answer.band(0.3, 0.7):<8}{topic}")

    # Compare the bill with that of a separate call for each topic. `count_tokens` sends nothing.
    together = response.usage.input_tokens
    apart = 0
    for topic in TOPICS:
        apart += count_tokens(LEASE, {"clause": Each(question, [topic])}).total
    print(f"One call: {together:,} tokens. {len(TOPICS)} calls would be {apart:,}.")


if __name__ == "__main__":
    main()

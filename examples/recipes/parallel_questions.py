"""State is billed once for each request, so thirteen questions together cost little more than one."""

from pathlib import Path

from examples.shared import run
from typesafe_jev import JevClient, Noul, Text, count_tokens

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
    questions = {topic: Noul(f"Does the lease have a clause about {topic}?") for topic in TOPICS}
    with JevClient() as jev:
        response = jev.ask(lease, questions)
    for topic, answer in response.answers.items():
        print(f"{answer.band(0.3, 0.7):<8}{topic}")

    together = response.usage.input_tokens
    apart = sum(count_tokens(lease, {topic: question}).total for topic, question in questions.items())
    print(f"One call: {together:,} tokens. {len(TOPICS)} calls would be {apart:,}.")


if __name__ == "__main__":
    run(main)

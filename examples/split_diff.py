"""Judge a diff of any size, file by file, and name the file behind each answer.

git diff | python -m examples.split_diff                   # with TYPESAFE_API_KEY set
git diff | jev-mock run -- python -m examples.split_diff   # offline, with mock readings
"""

import argparse
import sys
from enum import StrEnum

from typesafe_jev import Choice, Diff, JevClient, JevError, Noul, QuestionSet, Score

FILES_SHOWN = 5


class Kind(StrEnum):
    FEATURE = "feature"
    FIX = "fix"
    TESTS = "tests"
    DOCS = "docs"


class Review(QuestionSet):
    secret = Noul("Does an added line contain a real password, key or token?")
    kind = Choice("What kind of change is this, for the most part?", Kind)
    risk = Score(
        "What could a mistake in this change do?",
        ["Nothing that a user would notice.", "Break one feature.", "Lose data or stop the service."],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patch", nargs="?", default="-", help="a patch file (default: standard input)")
    patch = parser.parse_args().patch
    try:
        diff = Diff.read(sys.stdin.buffer if patch == "-" else patch)
        with JevClient() as jev:
            result = jev.ask_split(diff, Review, state=lambda part: {"diff": part.numbered}, per="file")
    except JevError as error:
        print(f"split_diff: {error}", file=sys.stderr)
        return 2

    # The `!a` format escapes a path, so that a file's name cannot control the terminal.
    for skipped in result.skipped:
        print(f"Skipped {skipped.path!a}: {skipped.reason}")
    if not result.judged:
        print("Nothing was judged: the diff has no text changes.")
        return 0

    print(f"{len(result.by_file)} files in {len(result.parts)} parts\n")
    answers = result.answers
    readings = {
        "secret": f"{answers.secret.noul:.2f}",
        "kind": f"{answers.kind.choice}, by a margin of {answers.kind.margin:.2f}",
        "risk": f"{answers.risk.score:.2f} of 2: {answers.risk.label}",
    }
    for name, reading in readings.items():
        deciding_part = result.decided_by[name]
        part_number = result.parts.index(deciding_part) + 1
        file = deciding_part.part.files[0]  # With per="file", a part never has more than one.
        print(f"{name:<8}{reading}")
        print(f"{'':<8}decided by part {part_number}: {file.path!a}")

    print("\nrisk  secret  kind     the riskiest files")
    riskiest_first = sorted(result.by_file.values(), key=lambda judged: -judged.answers.risk.score)
    for judged in riskiest_first[:FILES_SHOWN]:
        review = judged.answers
        print(f"{review.risk.score:<6.2f}{review.secret.noul:<8.2f}{review.kind.choice:<9}{judged.path!a}")
    usage = result.usage
    print(f"\n{usage.requests} requests, {usage.input_tokens:,} input tokens, ${usage.cost:.4f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

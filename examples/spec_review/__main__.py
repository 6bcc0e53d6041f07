"""Do the tests cover the spec?

Exit codes: 0 no flag, or every flag accepted; 1 flagged; 2 error.
"""

from pathlib import Path

from rich.text import Text

from typesafe_jev import JevClient
from typesafe_jev.console.command import Parser, load, print_json, run
from typesafe_jev.console.terminal import (
    BAD,
    GOOD,
    MILD,
    QUIET,
    progress_bar,
    say,
    say_usage,
    stacked,
    styled,
    table,
)

from .config import Config, read_section
from .policy import Check
from .review import UnitReview, review
from .sources import Sources

COLOURS = {"ok": GOOD, "FLAGGED": BAD}


def row(check: Check) -> list[str | Text]:
    return [
        styled(check.status, COLOURS.get(check.status, MILD)),
        f"{check.reading:.2f}{' (within noise)' * check.within_noise}",
        stacked(styled(check.name), *([styled(check.note, QUIET)] if check.note else [])),
    ]


def show(unit: UnitReview) -> None:
    say(f"{unit.name}: {unit.tokens:,} tokens. Weakest area: {unit.weakest}.", "bold")
    if unit.parts > 1:
        say(f"Judged in {unit.parts} parts, none of which saw all the code and tests.", MILD)
    table(["Status", "Reading", "Check"], map(row, unit.checks))


def main() -> int:
    parser = Parser("spec_review", __doc__)
    parser.add_argument("config", type=Path, help="a TOML file of units; paths in it are relative to it")
    args = parser.parse_args()
    config, folder = load(args.config, Config), args.config.parent
    # Everything is read first, so that a missing file costs nothing.
    inputs = [(unit, read_section(folder, config, unit), Sources.read(folder, unit)) for unit in config.unit]

    reviews = []
    with JevClient() as jev, progress_bar("Reviewing") as progress:
        for unit, spec, sources in inputs:
            reviews.append(review(jev, unit, spec, sources))
            progress(len(reviews), len(inputs))

    flags = sum(check.status == "FLAGGED" for unit in reviews for check in unit.checks)
    if args.json:
        print_json({"flags": flags, "units": reviews, "usage": jev.usage})
    else:
        for reviewed in reviews:
            show(reviewed)
        say(f"Flags: {flags}", f"bold {BAD if flags else GOOD}")
        say_usage(jev.usage)
    return int(flags > 0)


if __name__ == "__main__":
    run(main)

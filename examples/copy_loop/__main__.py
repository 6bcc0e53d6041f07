"""Draft, grade and revise until a text passes. Jev grades; any command can write.

Exit codes: 0 a draft passed; 1 none did; 2 error.
"""

import argparse
from pathlib import Path

from examples.shared import Parser, load, print_json, print_note, progress_bar, run, say_usage
from typesafe_jev import JevClient

from . import analyst, log, report, writers
from .brief import Brief
from .guide import read_guide
from .history import best_of, summarise
from .loop import rounds


def parse_arguments() -> argparse.Namespace:
    parser = Parser("copy_loop", __doc__)
    parser.add_argument("brief", type=Path, help="a TOML file; its style guide's path is relative to it")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--writer", metavar="COMMAND", help="reads a prompt, and prints a draft")
    source.add_argument(
        "--drafts", type=Path, metavar="FOLDER", help="ready-made drafts, taken in order of name"
    )
    parser.add_argument(
        "--log",
        type=Path,
        default=Path("copy_loop.jsonl"),
        metavar="FILE",
        help="appended to (default: %(default)s)",
    )
    parser.add_argument(
        "--analyst", metavar="COMMAND", help="reads a prompt and this run's log, and prints an account of it"
    )
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    brief = load(args.brief, Brief)
    guide = read_guide(args.brief.parent / brief.style_guide)
    write = writers.from_folder(args.drafts) if args.drafts else writers.from_command(args.writer)
    analyse = None if args.analyst is None else writers.from_command(args.analyst, "analyst")
    for warning in guide.warnings:
        print_note(f"warning: {warning}")

    history = []
    with JevClient() as jev, progress_bar("Revising") as progress:
        args.log.touch()  # Fail on a bad path before paying.
        for round_ in rounds(jev, brief, guide, write):
            history.append(round_)
            log.append(args.log, round_)
            progress(round_.number, brief.max_rounds)

    best = best_of(history)
    summary = summarise(history)
    account = None  # The analyst's account of the run, if there is an analyst.
    try:
        if analyse:
            account = analyse(analyst.prompt(brief, history)).strip()
    finally:  # The draft was paid for, so it is shown even if the analyst fails.
        if args.json:
            outcome = {"passed": not best.issues, "best": best.number, "rounds": history}
            print_json({**outcome, "summary": summary, "account": account, "usage": jev.usage})
        else:
            report.show(history, summary)
            if account is not None:
                report.passage("The analyst's account:", account or "It printed nothing.")
            say_usage(jev.usage)
    return 1 if best.issues else 0


if __name__ == "__main__":
    run(main)

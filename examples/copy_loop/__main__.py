"""Draft, grade and revise until a text passes. Jev grades; any command can write.

Exit codes: 0 a draft passed; 1 none did; 2 error.
"""

from pathlib import Path

from typesafe_jev import JevClient
from typesafe_jev.console.command import Parser, load, print_json, run
from typesafe_jev.console.terminal import BAD, GOOD, progress_bar, say, say_usage, styled, table

from . import log, policy, writers
from .brief import Brief, read_guide
from .loop import Round, rounds


def show(history: list[Round], best: Round) -> None:
    table(
        ["Round", "Written", "Issues"],
        (
            [
                str(one.number),
                "afresh" if one.fresh else "as a revision",
                ", ".join(issue.name for issue in one.issues) or styled("none", GOOD),
            ]
            for one in history
        ),
    )
    say(
        f"Round {best.number} {'is the best, but FAILS' if best.issues else 'PASSES'}:",
        f"bold {BAD if best.issues else GOOD}",
    )
    for line in ("", *best.draft.split("\n"), ""):
        say(line)
    for note in best.feedback:
        say(f"- {note}", BAD)


def main() -> int:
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
    args = parser.parse_args()
    brief = load(args.brief, Brief)
    guide = read_guide(args.brief.parent / brief.style_guide)
    write = writers.from_folder(args.drafts) if args.drafts else writers.from_command(args.writer)

    history = []
    with JevClient() as jev, progress_bar("Revising") as progress:
        args.log.touch()  # Fail on a bad path before paying.
        for one in rounds(jev, brief, guide, write):
            history.append(one)
            log.append(args.log, one)
            progress(one.number, brief.max_rounds)

    best = min(history, key=lambda one: policy.badness(one.issues))
    if args.json:
        print_json({"passed": not best.issues, "best": best.number, "rounds": history, "usage": jev.usage})
    else:
        show(history, best)
        say_usage(jev.usage)
    return int(bool(best.issues))


if __name__ == "__main__":
    run(main)

"""Can this question be trusted to repeat? It measures consistency, not correctness.

Exit codes: 0 steady; 1 a decision flipped, or a text was overconfident; 2 error; 3 too little data.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

from examples.shared import (
    ASK,
    GOOD,
    MILD,
    QUIET,
    Parser,
    load,
    print_json,
    progress_bar,
    run,
    say,
    say_usage,
    table,
)
from typesafe_jev import JevClient

from . import report
from .analysis import Figures, analyse
from .page import page
from .readings import collect
from .study import Study, refuse_identical

VERDICTS = {0: ("STEADY", GOOD), 1: ("UNSTEADY", MILD), 3: ("TOO LITTLE DATA", ASK)}


def exit_code(figures: Figures) -> int:
    for text in figures.texts:
        if any(text.flips.values()) or text.overconfident:
            return 1
    if None in figures.spreads.values():
        return 3
    return 0


def main() -> int:
    parser = Parser("reliability", __doc__)
    parser.add_argument(
        "study", type=Path, help="a TOML file with the question, its paraphrases and the texts"
    )
    parser.add_argument(
        "--html", type=Path, default=Path("reliability.html"), metavar="FILE", help="default: %(default)s"
    )
    args = parser.parse_args()
    study = load(args.study, Study)
    refuse_identical(study)
    with JevClient() as jev:
        args.html.touch()  # Fail on a bad path before paying.
        with progress_bar("Asking") as progress:
            samples = collect(jev, study, progress)
            figures = analyse(samples, study)
    server = urlsplit(os.environ.get("TYPESAFE_BASE_URL", "")).hostname or "the service"
    args.html.write_text(page(figures, study, server), encoding="utf-8")

    code = exit_code(figures)
    verdict, colour = VERDICTS[code]
    if args.json:
        print_json({"verdict": verdict, "figures": figures, "usage": jev.usage})
        return code
    for section in report.sections(figures):
        say(section.title, "bold")
        for header, rows in section.tables:
            table(header, rows)
        for remark in section.remarks:
            say(remark)
        if section.remarks:
            say()
    say(verdict, f"bold {colour}")
    say(f"{report.CAVEAT} The plot is in {args.html}.", QUIET)
    say_usage(jev.usage)
    return code


if __name__ == "__main__":
    run(main)

"""A run as the terminal shows it."""

from collections.abc import Sequence

from examples.shared import BAD, GOOD, MILD, say, styled, table

from .history import Round, Summary, best_of

_BAR_WIDTH = 20
_FATES = {"fixed": GOOD, "returned": MILD, "never fixed": BAD}


def show(rounds: Sequence[Round], summary: Summary) -> None:
    best = best_of(rounds)
    table(
        ["Round", "Written", "Quality", "", "Issues"],
        (
            [
                str(one.number),
                "afresh" if one.fresh else "as a revision",
                f"{one.quality:.0%}",
                styled(_bar(one.quality), GOOD if one is best else ""),
                str(len(one.issues)) if one.issues else styled("none", GOOD),
            ]
            for one in rounds
        ),
    )
    # The grid is one column, with the last digit of each round over it, so that many rounds still fit.
    table(
        ["Issue", "Found by", " ".join(str(one.number % 10) for one in rounds), "Outcome"],
        (
            [
                issue.name,
                issue.found_by,
                " ".join("x" if one.number in issue.rounds else "." for one in rounds),
                styled(issue.fate, _FATES[issue.fate]),
            ]
            for issue in summary.issues
        ),
    )
    say(f"Sentences quoted: {summary.sentences_quoted}.")
    if gaps := summary.gaps:
        where = f" ({gaps.widest_on}, round {gaps.widest_in_round})" if gaps.widest else ""
        say(f"Gap between gradings: mean {gaps.mean:.3f}, widest {gaps.widest:.2f}{where}.")
    say()
    passage(
        f"Round {best.number} {'is the best, but FAILS' if best.issues else 'PASSES'}:",
        best.draft,
        BAD if best.issues else GOOD,
    )
    for note in best.feedback:
        say(f"- {note}", BAD)


def _bar(quality: float) -> str:
    return ("#" * round(quality * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")


def passage(title: str, text: str, colour: str = "") -> None:
    say(title, f"bold {colour}")
    for line in ("", *text.split("\n"), ""):
        say(line)

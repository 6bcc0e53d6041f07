"""From readings and counts to a draft's issues and its quality. Nothing here asks Jev anything."""

import re
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Criterion(NamedTuple):
    advice: str
    threshold: float
    high_is_good: bool = False


# A Score reads as the probability of its top two levels, and `next_step` as that of "rewrite".
CRITERIA = {
    "sounds_human": Criterion("Write as you would speak to one reader.", 0.70, high_is_good=True),
    "on_brief": Criterion("Cover everything that the brief asks for.", 0.70, high_is_good=True),
    "specific": Criterion(
        "Replace general claims with names, numbers and examples.", 0.70, high_is_good=True
    ),
    "cliches": Criterion("Remove worn-out phrases.", 0.30),
    "announcing": Criterion("Make each point without announcing it.", 0.35),
    "reframes": Criterion("Say what the thing is, without first saying what it is not.", 0.35),
    "rhythm": Criterion("Vary the length and shape of sentences.", 0.35),
    "filler": Criterion("Delete sentences that add nothing.", 0.35),
    "generic": Criterion("Say what is true of this product alone.", 0.40),
    "overclaiming": Criterion("Claim only what the brief supports.", 0.40),
    "call_to_action": Criterion("Tell the reader what to do next.", 0.50, high_is_good=True),
    "next_step": Criterion("Rethink the structure; small fixes will not do.", 0.30),
}
THRESHOLDS = {name: criterion.threshold for name, criterion in CRITERIA.items()} | {
    "length": 0.30,
    "quote": 0.30,
}
"""`length` is a share of the word target. A sentence that reads over `quote` is quoted in the feedback."""


class WordCheck(NamedTuple):
    pattern: re.Pattern[str]
    banned: bool = False
    note: str = ""


@dataclass(frozen=True)
class Issue:
    name: str
    advice: str
    excess: float
    """How far past its limit."""

    @property
    def found_by(self) -> Literal["Jev", "regex", "count"]:
        if self.name in CRITERIA:
            return "Jev"
        return "count" if self.name == "length" else "regex"


def judged_issues(readings: Mapping[str, float], thresholds: Mapping[str, float] = THRESHOLDS) -> list[Issue]:
    issues = []
    for name, criterion in CRITERIA.items():
        over = round(readings[name] - thresholds[name], 12)
        excess = -over if criterion.high_is_good else over
        if excess > 0:
            issues.append(Issue(name, criterion.advice, excess))
    return issues


def counted_issues(
    draft: str, target: int, checks: Iterable[WordCheck], thresholds: Mapping[str, float] = THRESHOLDS
) -> list[Issue]:
    issues, words = [], len(draft.split())
    if (off := round(abs(words / target - 1), 12)) > thresholds["length"]:
        issues.append(Issue("length", f"Write about {target} words, not {words}.", off))
    for check in checks:
        uses = [found[0] for found in check.pattern.finditer(draft) if found[0]]
        if len(uses) > (0 if check.banned else 1):
            rule = f'Do not write "{uses[0]}"' if check.banned else f'Use "{uses[0]}" once at most'
            issues.append(
                Issue(
                    f"{'banned' if check.banned else 'word'}: {uses[0].lower()}",
                    f"{rule} ({check.note.rstrip('.')})." if check.note else f"{rule}.",
                    0.1 * len(uses),
                )
            )
    return issues


def quality(readings: Mapping[str, float]) -> float:
    """The mean of the twelve readings, each turned so that high is good."""
    turned = (
        readings[name] if criterion.high_is_good else 1 - readings[name]
        for name, criterion in CRITERIA.items()
    )
    return round(statistics.fmean(turned), 12)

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


# Each threshold is for a probability. For a Score, that is the probability of its top two levels together.
# For `next_step`, it is the probability of the option "rewrite".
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
THRESHOLDS = {name: criterion.threshold for name, criterion in CRITERIA.items()}
THRESHOLDS["length"] = 0.30  # How far the word count may be from its target, as a share of the target.
THRESHOLDS["quote"] = 0.30  # A sentence is quoted in the feedback if its reading for a fault is above this.


class WordCheck(NamedTuple):
    pattern: re.Pattern[str]
    banned: bool = False
    note: str = ""


@dataclass(frozen=True)
class Issue:
    name: str
    advice: str
    excess: float
    """How far the draft is past the limit for this issue."""

    @property
    def found_by(self) -> Literal["Jev", "regex", "count"]:
        if self.name in CRITERIA:
            return "Jev"
        return "count" if self.name == "length" else "regex"


def judged_issues(readings: Mapping[str, float], thresholds: Mapping[str, float] = THRESHOLDS) -> list[Issue]:
    """An issue for each of Jev's readings that is on the wrong side of its threshold."""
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
    """The issues that code can count: a length that is far from `target` words, and any matched regexes."""
    issues = []
    words = len(draft.split())
    length_error = round(abs(words / target - 1), 12)
    if length_error > thresholds["length"]:
        issues.append(Issue("length", f"Write about {target} words, not {words}.", length_error))
    for check in checks:
        issue = _word_issue(draft, check)
        if issue:
            issues.append(issue)
    return issues


def _word_issue(draft: str, check: WordCheck) -> Issue | None:
    # A regex such as `x*` also matches the empty text, which is no use of a word.
    uses = [match.group() for match in check.pattern.finditer(draft) if match.group()]
    allowed_uses = 0 if check.banned else 1
    if len(uses) <= allowed_uses:
        return None
    word = uses[0]
    if check.banned:
        name = f"banned: {word.lower()}"
        advice = f'Do not write "{word}"'
    else:
        name = f"word: {word.lower()}"
        advice = f'Use "{word}" once at most'
    if check.note:
        advice += f" ({check.note.rstrip('.')})"
    return Issue(name, f"{advice}.", excess=0.1 * len(uses))


def quality(readings: Mapping[str, float]) -> float:
    """The mean of the twelve readings, from 0 to 1. A reading for a fault is first subtracted from 1."""
    merits = []
    for name, criterion in CRITERIA.items():
        if criterion.high_is_good:
            merits.append(readings[name])
        else:
            merits.append(1 - readings[name])
    return round(statistics.fmean(merits), 12)

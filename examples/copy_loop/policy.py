"""From readings and counts to a draft's issues. Nothing here asks Jev anything."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

QUOTE_ABOVE = 0.30
LENGTH_TOLERANCE_PERCENT = 30


class Gate(NamedTuple):
    advice: str
    least: float = 0.0
    most: float = 1.0


# A Score reads as the probability of its top two levels, and `next_step` as that of "rewrite".
GATES = {
    "sounds_human": Gate("Write as you would speak to one reader.", least=0.70),
    "on_brief": Gate("Cover everything that the brief asks for.", least=0.70),
    "specific": Gate("Replace general claims with names, numbers and examples.", least=0.70),
    "cliches": Gate("Remove worn-out phrases.", most=0.30),
    "announcing": Gate("Make each point without announcing it.", most=0.35),
    "reframes": Gate("Say what the thing is, without first saying what it is not.", most=0.35),
    "rhythm": Gate("Vary the length and shape of sentences.", most=0.35),
    "filler": Gate("Delete sentences that add nothing.", most=0.35),
    "generic": Gate("Say what is true of this product alone.", most=0.40),
    "overclaiming": Gate("Claim only what the brief supports.", most=0.40),
    "call_to_action": Gate("Tell the reader what to do next.", least=0.50),
    "next_step": Gate("Rethink the structure; small fixes will not do.", most=0.30),
}


@dataclass(frozen=True)
class Issue:
    name: str
    advice: str
    excess: float
    """How far past its limit, to rank drafts with equally many issues."""


def judged_issues(readings: Mapping[str, float]) -> list[Issue]:
    return [
        Issue(name, gate.advice, round(excess, 12))
        for name, gate in GATES.items()
        if (excess := max(gate.least - readings[name], readings[name] - gate.most)) > 0
    ]


def counted_issues(draft: str, target: int, watched: Iterable[re.Pattern[str]]) -> list[Issue]:
    issues, words = [], len(draft.split())
    if abs(words - target) * 100 > target * LENGTH_TOLERANCE_PERCENT:
        issues.append(Issue("length", f"Write about {target} words, not {words}.", abs(words / target - 1)))
    for pattern in watched:
        if len(uses := [found[0] for found in pattern.finditer(draft)]) > 1:
            issues.append(
                Issue(f"word: {uses[0].lower()}", f'Use "{uses[0]}" once at most.', 0.1 * len(uses))
            )
    return issues


def badness(issues: list[Issue]) -> tuple[int, float]:
    return len(issues), sum(issue.excess for issue in issues)


def worth_quoting(reading: float) -> bool:
    return reading > QUOTE_ABOVE

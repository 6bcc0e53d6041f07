"""The loop: prompt, grade, keep the best, and go round again."""

import statistics
from collections.abc import Iterator
from itertools import pairwise

from examples.shared import InputError
from typesafe_jev import JevClient, Response, Text

from . import policy
from .brief import Brief
from .guide import Guide
from .history import Round, best_of
from .policy import Issue
from .questions import SENTENCE_QUESTIONS, Grades
from .writers import Writer

PATIENCE = 4


def grade(jev: JevClient, brief: Brief, draft: str) -> dict[str, list[float]]:
    """Each reading, once for each grading."""
    state = {**brief.model_dump(include={"brief", "audience", "tone", "format"}), "draft": draft}
    responses = jev.ask_many([state] * brief.gradings, Grades, cached=False)
    gradings = [_readings(response) for response in responses]
    return {name: [grading[name] for grading in gradings] for name in policy.CRITERIA}


def _readings(response: Response[Grades]) -> dict[str, float]:
    return {
        **{name: answer.at_least(3) for name, answer in response.scores.items()},
        **{name: answer.noul for name, answer in response.nouls.items()},
        "next_step": response.answers.next_step.probabilities["rewrite"],
    }


def quotes(jev: JevClient, brief: Brief, draft: str, issues: list[Issue]) -> list[tuple[str, str]]:
    """The sentences that show an issue, each with the issue's name."""
    questions = {
        issue.name: SENTENCE_QUESTIONS[issue.name] for issue in issues if issue.name in SENTENCE_QUESTIONS
    }
    if not questions:
        return []
    pairs = list(pairwise(["", *Text(draft).sentences]))
    states = [{"brief": brief.brief, "before": before, "sentence": sentence} for before, sentence in pairs]
    return [
        (sentence, name)
        for (_, sentence), response in zip(pairs, jev.ask_many(states, questions), strict=True)
        for name, answer in response.answers.items()
        if answer.noul > brief.thresholds["quote"]
    ]


def judge(jev: JevClient, brief: Brief, guide: Guide, draft: str, *, number: int, fresh: bool) -> Round:
    gradings = grade(jev, brief, draft)
    readings = {name: round(statistics.fmean(values), 12) for name, values in gradings.items()}
    gaps = {name: round(max(values) - min(values), 12) for name, values in gradings.items()}
    issues = policy.judged_issues(readings, brief.thresholds)
    issues += policy.counted_issues(draft, brief.words, guide.checks, brief.thresholds)
    quoted = quotes(jev, brief, draft, issues)
    feedback = [issue.advice for issue in issues]
    feedback += [f'{policy.CRITERIA[name].advice} For one: "{sentence}"' for sentence, name in quoted]
    return Round(
        number,
        fresh,
        draft,
        readings,
        issues,
        feedback,
        quality=policy.quality(readings),
        quoted=len({sentence for sentence, _ in quoted}),
        gaps=gaps if brief.gradings > 1 else {},
    )


def prompt(brief: Brief, guide: Guide, base: Round | None, feedback: list[str]) -> str:
    lines = [
        f"Write about {brief.words} words. Print the text and nothing else.",
        f"Brief: {brief.brief}\nAudience: {brief.audience}\nTone: {brief.tone}\nFormat: {brief.format}",
    ]
    if guide.prose:
        lines.append(f"Style guide:\n{guide.prose}")
    if feedback:
        lines.append("Feedback on earlier drafts:\n" + "\n".join(f"- {note}" for note in feedback))
    if base:
        lines.append(f"Revise this draft:\n{base.draft}")
    return "\n\n".join(lines)


def rounds(jev: JevClient, brief: Brief, guide: Guide, write: Writer) -> Iterator[Round]:
    best: Round | None = None
    feedback: list[str] = []
    stale = 0
    for number in range(1, brief.max_rounds + 1):
        fresh = best is None or stale == PATIENCE
        if (draft := write(prompt(brief, guide, None if fresh else best, feedback))) is None:
            return
        if not (draft := draft.strip()):
            raise InputError(f"The draft of round {number} is empty.")
        latest = judge(jev, brief, guide, draft, number=number, fresh=fresh)
        yield latest
        if not latest.issues:
            return
        feedback = list(dict.fromkeys(feedback + latest.feedback))
        if best is None or best_of([best, latest]) is latest:
            best, stale = latest, 0
        else:
            stale = 0 if fresh else stale + 1

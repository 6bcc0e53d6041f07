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

PATIENCE = 4  # After this many revisions with no new best draft, the writer starts afresh.


def grade(jev: JevClient, brief: Brief, draft: str) -> dict[str, list[float]]:
    """Grade the draft several times, and return each question's readings."""
    state = brief.model_dump(include={"brief", "audience", "tone", "format"})
    state["draft"] = draft
    # The cache is bypassed, since it would give the same reading every time.
    responses = jev.ask_many([state] * brief.gradings, Grades, cached=False)
    gradings = [_readings(response) for response in responses]
    readings = {}
    for name in policy.CRITERIA:
        readings[name] = [grading[name] for grading in gradings]
    return readings


def _readings(response: Response[Grades]) -> dict[str, float]:
    """One probability for each question."""
    readings = {}
    for name, score in response.scores.items():
        readings[name] = score.at_least(3)  # The levels are 0 to 4, so these are the top two.
    for name, answer in response.nouls.items():
        readings[name] = answer.noul
    readings["next_step"] = response.answers.next_step.probabilities["rewrite"]
    return readings


def quotes(jev: JevClient, brief: Brief, draft: str, issues: list[Issue]) -> list[tuple[str, str]]:
    """The sentences that show an issue, each with the issue's name."""
    questions = {}
    for issue in issues:
        if issue.name in SENTENCE_QUESTIONS:
            questions[issue.name] = SENTENCE_QUESTIONS[issue.name]
    if not questions:
        return []

    # Each sentence is sent with the one before it, because some faults span two sentences.
    sentences = Text(draft).sentences
    states = []
    for before, sentence in pairwise(["", *sentences]):
        states.append({"brief": brief.brief, "before": before, "sentence": sentence})
    responses = jev.ask_many(states, questions)

    quoted = []
    for sentence, response in zip(sentences, responses, strict=True):
        for name, answer in response.answers.items():
            if answer.noul > brief.thresholds["quote"]:
                quoted.append((sentence, name))
    return quoted


def judge(jev: JevClient, brief: Brief, guide: Guide, draft: str, *, number: int, fresh: bool) -> Round:
    gradings = grade(jev, brief, draft)
    # Rounding removes the noise of float arithmetic, so that a reading on a threshold stays on it.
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
    """What the writer is told. `base` is the round whose draft it should revise, or None for a new draft."""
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
    """Yield each round, until a draft passes, the rounds run out, or the writer has no more drafts."""
    best: Round | None = None
    feedback: list[str] = []
    failed_revisions = 0  # How many revisions in a row have not beaten the best draft.
    for number in range(1, brief.max_rounds + 1):
        fresh = best is None or failed_revisions == PATIENCE
        base = None if fresh else best
        draft = write(prompt(brief, guide, base, feedback))
        if draft is None:
            return
        draft = draft.strip()
        if not draft:
            raise InputError(f"The draft of round {number} is empty.")

        latest = judge(jev, brief, guide, draft, number=number, fresh=fresh)
        yield latest
        if not latest.issues:
            return

        # Feedback from earlier rounds is kept, so that a fault that was fixed is less likely to return.
        for note in latest.feedback:
            if note not in feedback:
                feedback.append(note)
        if best is None or best_of([best, latest]) is latest:
            best = latest
            failed_revisions = 0
        elif fresh:
            failed_revisions = 0
        else:
            failed_revisions += 1

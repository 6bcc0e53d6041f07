"""What a run's report says before it comes to the questions."""

from ...support.wording import counted, dollars
from ..running.runfile import Contents
from .blocks import Block, Note, TableBlock
from .lists import note_of_the_rest


def summary(run: Contents) -> list[Block]:
    repeats = f", each the mean of {run.repeats} repeats" if run.repeats > 1 else ""
    models = ", ".join(run.models) or "none answered"
    cost = dollars(run.usage.cost)
    if run.usage.unreported:  # Some replies did not say what they cost.
        cost = f"at least {cost}" if run.usage.cost else "unknown"
    blocks: list[Block] = [
        Note(f"{counted(len(run.cases), 'case')}{repeats}. Model: {models}. Cost: {cost}.")
    ]
    if run.mock:
        blocks.append(Note("These readings are the mock's, and mean nothing.", "warning"))
    if run.copies:
        blocks.append(Note(copies_note(run), "warning"))
    if len(run.models) > 1:
        blocks.append(
            Note("More than one model answered, so these figures mix them. Pin the model.", "warning")
        )
    return blocks


def copies_note(run: Contents) -> str:
    opening = f"{run.copies:,} of {len(run.cases):,} cases repeat the state of an earlier one."
    if run.copy_of:
        return f"{opening} Those with the same label are scored as one case."
    return f"{opening} The run's file does not say which, so the intervals here are too narrow."


def unanswered(run: Contents, shown: int) -> list[Block]:
    incomplete = [case for case in run.cases if len(case.answers) < run.repeats]
    if not incomplete:
        return []
    failed = sum(not case.answers for case in incomplete)
    partial = len(incomplete) - failed
    sentences = []
    if failed:
        sentences.append(f"{counted(failed, 'case')} failed, counting against accuracy and recall.")
    if partial:
        sentences.append(f"{counted(partial, 'case')} had only some repeats answered.")
    rows = []
    for case in incomplete[:shown]:
        causes = ", ".join(dict.fromkeys(case.errors))  # Each different cause, once.
        rows.append([str(case.key), causes, f"{len(case.answers)} of {run.repeats}"])
    return [
        Note(" ".join(sentences), "warning"),
        TableBlock(["case", "cause", "answered"], rows, 2),
        *note_of_the_rest(incomplete, shown),
    ]

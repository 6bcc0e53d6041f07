"""Reporting the answers about one input, for a person or as JSON."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ...answers import Answer, BoxAnswer, ChoiceAnswer, NoulAnswer, Response, ScoreAnswer, by_key, spelling
from ...split.diff import Diff
from ...split.results import SplitResult
from ...split.text import Text
from ...support.wording import listed
from .advice import with_flags
from .json_output import print_json
from .terminal import ASK, QUIET, say, say_usage, table

_HEADERS = ["Question", "Answer", "Confidence"]


def report_response(response: Response[Any], *, as_json: bool) -> None:
    answers = by_key(response.answers)
    if as_json:
        print_json(
            {
                "answers": answers,
                "model": response.model,
                "cached": response.cached,
                "mock": response.mock,
                "usage": response.usage,
            }
        )
    else:
        table(_HEADERS, _rows(answers))
        say_usage(response.usage)


def is_complete(result: SplitResult[Any, Any]) -> bool:
    """True if everything that the user wanted judged was judged.

    A file that was held back for its secrets makes the result incomplete. A file that the user excluded does
    not.
    """
    # Importing the screen compiles its regexes, which a plain `jev ask` should not wait for.
    from ...gates.secrets import SECRET

    return result.complete and all(skipped.reason != SECRET for skipped in result.skipped)


def report_split(
    result: SplitResult[Any, Any], *, per: str | None = None, rules: Mapping[str, object], as_json: bool
) -> None:
    """Print the merged answers, and whatever was skipped or not judged.

    Args:
        result: What `ask_split` returned.
        per: With `file` or `hunk`, the answers about each file or hunk are printed too.
        rules: The merge rule of each question that has its own, by the question's name.
        as_json: Print JSON in place of tables.
    """
    answers = by_key(result.answers)
    by_place = _answers_by_place(result, per)
    unjudged = [
        {"where": _place(missed.part), "questions": missed.questions, "reason": with_flags(missed.error)}
        for missed in result.unjudged
    ]
    if as_json:
        document: dict[str, object] = {"answers": answers}
        if per:
            document[f"by_{per}"] = by_place
        document |= {
            "complete": is_complete(result),
            "parts": len(result.parts),
            "skipped": result.skipped,
            "unjudged": unjudged,
            "models": result.models,
            "mock": result.mock,
            "usage": result.usage,
        }
        print_json(document)
        return

    if per:
        rows = []
        for place, answers_there in by_place.items():
            for row in _rows(answers_there):
                rows.append([place, *row])
        table([per.title(), *_HEADERS], rows)
    if result.combined:
        say(f"Merged from {len(result.parts)} parts: {_rules_used(rules)}.", QUIET)
    table(_HEADERS, _rows(answers))
    for skipped in result.skipped:
        say(f"Skipped: {skipped.path} ({skipped.reason}).", QUIET)
    for entry in unjudged:
        say(f"Not judged: {entry['where']}. {entry['reason']}", ASK)
    if not result.judged:
        say("Nothing was judged.", ASK)
        if any(skipped.reason == "untracked" for skipped in result.skipped):
            say("Give --untracked to judge new files.", ASK)
    say_usage(result.usage)


def _rules_used(rules: Mapping[str, object]) -> str:
    default = "the highest reading, or for a Choice the mean"
    if not rules:
        return default
    named = listed(f"{rule} for {name}" for name, rule in rules.items())
    return f"{named}. Any other question has {default}"


def _answers_by_place(result: SplitResult[Any, Any], per: str | None) -> dict[str, dict[Any, Answer]]:
    """The answers about each file by its path, or about each hunk by its `path:line`."""
    if per is None:
        return {}
    if per == "file":
        return {path: by_key(file_result.answers) for path, file_result in result.by_file.items()}
    places: dict[str, dict[Any, Answer]] = {}
    for answered in result.parts:
        (file,) = answered.part.files
        place = f"{file.path}:{file.hunks[0].new_start}" if file.hunks else file.path
        while place in places:  # A hunk that had to be split has several parts with the same place.
            place += "+"
        places[place] = by_key(answered.answers)
    return places


def _place(part: Diff | Text) -> str:
    if isinstance(part, Text):
        return f"lines {part.first_line} to {part.last_line}"
    return listed(file.path for file in part.files)


def _rows(answers: Mapping[Any, Answer]) -> Iterator[list[str]]:
    for name, answer in answers.items():
        confidence = getattr(answer, "confidence", None)
        yield [name, _reading(answer), "" if confidence is None else f"{confidence:.2f}"]


def _reading(answer: Answer) -> str:
    match answer:
        case NoulAnswer():
            return f"{answer.noul:.2f}"
        case ChoiceAnswer():
            return spelling(answer.choice)
        case ScoreAnswer():
            label = answer.label
            if not isinstance(label, str):
                label = json.dumps(label, ensure_ascii=False)
            return f"{answer.score:.2f} (likeliest: {label})"
        case BoxAnswer():
            return ", ".join(f"{edge} {position:.2f}" for edge, position in answer.box)
        case _:
            raise TypeError(f"A {type(answer).__name__} cannot be shown.")

"""What `jev eval` is told about each question: its label's column, and the threshold to find."""

import argparse
from collections.abc import Iterable
from typing import Any

from ..shared.questions import QuestionsByName
from ..shared.stops import InputError

_METRICS = ("precision", "recall", "accuracy")


def by_question(flag: str, pairs: Iterable[tuple[str, str]], names: Iterable[str]) -> dict[str, str]:
    """The values of a `QUESTION=VALUE` flag. Each question must be among `names`, and come once."""
    known, values = list(names), dict[str, str]()
    for name, value in pairs:
        if name not in known:
            raise InputError(f"{flag} names {name!r}, but it can name only {', '.join(map(repr, known))}.")
        if name in values:
            raise InputError(f"{flag} names {name!r} twice.")
        values[name] = value
    return values


def threshold_targets(
    args: argparse.Namespace, questions: QuestionsByName, labelled: Iterable[str]
) -> dict[str, dict[str, Any]]:
    """By question, the keywords for `Scorecard.threshold`.

    Precision and recall need to know what counts as yes, so they go to each Noul, and to each other question
    that `--positive` names.
    """
    labelled = list(labelled)
    positives = by_question("--positive", args.positive, labelled)
    target = {metric: value for metric in _METRICS if (value := getattr(args, metric)) is not None}
    if not target or "accuracy" in target:
        if positives:
            raise InputError("--positive goes with --precision or --recall.")
        return dict.fromkeys(labelled, target) if target else {}
    targets = {
        name: target | {"positive": positives.get(name)}
        for name in labelled
        if name in positives or questions[name]._encoded.kind == "noul"
    }
    if not targets:
        raise InputError(f"--{min(target)} for a Choice or a Score needs --positive {labelled[0]}=OUTCOME.")
    return targets

"""The flags that say which thresholds to find, for `jev eval` and `jev label`.

This module is imported to print `--help`, so it loads nothing heavy.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from ...support.failures import InputError
from ...support.wording import listed
from ..shared.flags import name_and_value, rate

Targets: TypeAlias = dict[str, dict[str, Any]]
"""For each question's name, the keyword arguments of `Scorecard.threshold`, such as `{"precision": 0.9}`."""

METRICS = ("precision", "recall", "accuracy")


def add_target_flags(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--target",
        action="append",
        default=[],
        type=_target,
        metavar="QUESTION:METRIC=RATE",
        help="the precision, recall or accuracy to reach, as in urgent:precision=0.9; may be repeated",
    )
    group.add_argument(
        "--positive",
        action="append",
        default=[],
        type=name_and_value,
        metavar="QUESTION=OUTCOME",
        help="the option of a Choice, or the lowest level of a Score, that counts as yes",
    )
    group.add_argument(
        "--save-policy",
        type=Path,
        metavar="FILE",
        help="if every target is met, write the thresholds to this policy file",
    )


def add_second_judge_flag(group: argparse._ActionsContainer, help: str) -> None:
    group.add_argument(
        "--escalate-to",
        action="append",
        default=[],
        type=name_and_value,
        metavar="QUESTION=COLUMN",
        help=help,
    )


def _target(text: str) -> tuple[str, list[tuple[str, float]]]:
    """Parse `urgent:precision=0.9,recall=0.8` into the question's name and each metric with its rate.

    The name is empty if the text has none.
    """
    name, _, written_rates = text.rpartition(":")
    rates = []
    for written_rate in written_rates.split(","):
        metric, _, value = written_rate.strip().lower().partition("=")
        if metric not in METRICS:
            raise argparse.ArgumentTypeError(
                f"give precision, recall or accuracy, as in urgent:precision=0.9, not {text!r}"
            )
        rates.append((metric, rate(value)))
    return name, rates


def by_question(flag: str, pairs: Iterable[tuple[str, str]], names: Iterable[str]) -> dict[str, str]:
    """The values of a `QUESTION=VALUE` flag. Each question must be among `names`, and come once."""
    known = list(names)
    values: dict[str, str] = {}
    for name, value in pairs:
        _require_among(flag, name, known)
        if name in values:
            raise InputError(f"{flag} names {name!r} twice.")
        values[name] = value
    return values


def _require_among(flag: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise InputError(f"{flag} names {name!r}, but it can name only {listed(map(repr, known), 20)}.")


def named_targets(args: argparse.Namespace, names: Iterable[str]) -> Targets:
    """The targets that `--target` and `--positive` ask for, for questions that are among `names`."""
    known = list(names)
    targets: Targets = {}
    for written_name, rates in args.target:
        # If there is only one question, a target need not name it.
        if not written_name and len(known) > 1:
            raise InputError(f"--target needs its question, as in {known[0]}:precision=0.9.")
        name = written_name or known[0]
        _require_among("--target", name, known)
        target = targets.setdefault(name, {})
        for metric, value in rates:
            if metric in target:
                raise InputError(f"--target gives {metric} twice for {name!r}.")
            target[metric] = value
    for name, outcome in by_question("--positive", args.positive, targets).items():
        targets[name]["positive"] = outcome
    return targets

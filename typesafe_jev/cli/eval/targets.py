"""The flags that say which thresholds to find, for `jev eval` and `jev label`. Light enough for `--help`."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from ...support.failures import InputError
from ...support.wording import listed
from ..shared.flags import name_and_value, rate

Targets: TypeAlias = dict[str, dict[str, Any]]
"""By question, the keywords of `Scorecard.threshold`."""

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


def _target(text: str) -> tuple[str, list[tuple[str, float]]]:
    """The question, which is empty if none is named, and its rates."""
    name, _, written = text.rpartition(":")
    rates = []
    for one in written.split(","):
        metric, _, value = one.strip().lower().partition("=")
        if metric not in METRICS:
            raise argparse.ArgumentTypeError(
                f"give precision, recall or accuracy, as in urgent:precision=0.9, not {text!r}"
            )
        rates.append((metric, rate(value)))
    return name, rates


def by_question(flag: str, pairs: Iterable[tuple[str, str]], names: Iterable[str]) -> dict[str, str]:
    """The values of a `QUESTION=VALUE` flag. Each question must be among `names`, and come once."""
    known, values = list(names), dict[str, str]()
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
    """What `--target` and `--positive` ask for. With one question, a target need not name it."""
    known = list(names)
    targets: Targets = {}
    for name, rates in args.target:
        if not name and len(known) > 1:
            raise InputError(f"--target needs its question, as in {known[0]}:precision=0.9.")
        _require_among("--target", name or known[0], known)
        target = targets.setdefault(name or known[0], {})
        for metric, value in rates:
            if metric in target:
                raise InputError(f"--target gives {metric} twice for {name or known[0]!r}.")
            target[metric] = value
    for name, outcome in by_question("--positive", args.positive, targets).items():
        targets[name]["positive"] = outcome
    return targets

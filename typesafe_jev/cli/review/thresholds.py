"""The flags that override the thresholds of `jev review`."""

import argparse

from pydantic import ValidationError

from ...gates.review.config import ReviewSettings
from ...gates.review.policy import CheckThresholds
from ...support.failures import InputError


def thresholds_from(table: ReviewSettings, args: argparse.Namespace) -> CheckThresholds:
    """Take each threshold from its flag, or else from the settings."""
    values = {}
    for name in CheckThresholds.model_fields:
        flag = getattr(args, name)
        values[name] = getattr(table, name) if flag is None else flag
    try:
        return CheckThresholds(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        flag_name = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{flag_name}: {problem['msg']}") from None

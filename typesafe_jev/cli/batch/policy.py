"""`--policy`: a policy's cuts hold only for the model and the columns that were evaluated."""

import argparse
from collections.abc import Iterable

from ...policy import Policy
from ...support.failures import InputError
from ...support.wording import listed
from ...wire.providers import service_name_of
from ..shared.flags import replace_flags
from ..shared.questions import QuestionsByName
from ..shared.stops import print_note


def follow_policy(args: argparse.Namespace, questions: QuestionsByName) -> tuple[Policy, argparse.Namespace]:
    """Load the policy, and copy the flags with its model and columns. Flags that name others are refused."""
    policy = Policy.load(args.policy, questions)
    if policy.repeats > 1:
        raise InputError(
            f"{args.policy} is for the mean of {policy.repeats} readings, and a batch takes one."
        )

    if args.model is not None and service_name_of(args.model) != policy.model:
        raise InputError(f"{args.policy} is for {policy.model}, not {args.model}. Leave out --model.")

    columns = columns_to_send(policy, args)
    if policy.mock:
        print_note(f"{args.policy} was made from mock readings, so it promises nothing.")
    return policy, replace_flags(args, model=args.model or policy.model, state=columns)


def columns_to_send(policy: Policy, args: argparse.Namespace) -> list[str]:
    """The columns that were evaluated. A `--state` that names others is refused."""
    if policy.state_fields is None:
        raise InputError(f"{args.policy} was not made from a table's columns. Make it with jev eval.")
    if args.state and _names(args.state) != _names(policy.state_fields):
        columns = listed(policy.state_fields, 10)
        raise InputError(f"{args.policy} was made by sending {columns}. Leave out --state.")
    return list(policy.state_fields)


def _names(columns: Iterable[str]) -> set[str]:
    return {column.casefold() for column in columns}

"""The flag `--policy` of `jev batch`.

A policy's thresholds hold only for the model and the columns that were evaluated. So the policy supplies
both, and a flag that names another model or other columns is refused.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace

from ...answers import Response
from ...errors import JevError
from ...policy import Decision, Policy, contents_of, policy_with_questions, questions_to_ask
from ...policy.file import read_policy
from ...policy.matching import is_policys_model
from ...policy.shifts import DecisionCounts
from ...support.failures import InputError
from ...support.wording import listed
from ..shared.flags import replace_flags
from ..shared.questions import questions_from, with_merge_flags
from ..shared.stops import print_note


def follow_policy(args: argparse.Namespace) -> tuple[Policy, argparse.Namespace]:
    """Load the policy. Return it, and a copy of the flags that has the policy's model and columns."""
    if args.questions is not None or args.noul:
        questions = questions_from(args)
    else:
        stored_policy = Policy(read_policy(args.policy, None))
        questions = with_merge_flags(questions_to_ask(stored_policy), args)
    contents = read_policy(args.policy, questions)
    if args.model is not None and not is_policys_model(contents, args.model):
        raise InputError(f"{args.policy} is for {contents.model}, not {args.model}. Leave out --model.")

    policy = allowing_missing_columns(policy_with_questions(contents, questions))
    columns = columns_to_send(policy, args)
    # A cache holds only one reading of a row, so it is of no use to a policy that takes the mean of several.
    # It is taken out of the flags so that a dry run does not count on it either.
    cache = args.cache if policy.repeats == 1 else None
    if policy.mock:
        print_note(f"{args.policy} was made from mock readings, so it promises nothing.")
    if args.cache and not cache:
        print_note(f"{args.policy} is for the mean of {policy.repeats} readings, so the cache is not used.")
    return policy, replace_flags(args, model=args.model or policy.model, state=columns, cache=cache)


def allowing_missing_columns(policy: Policy) -> Policy:
    """A copy of the policy that also decides about a row which lacks some of the evaluated columns.

    A policy normally refuses such a state. But the command has already checked that the table as a whole has
    every column, so a line of JSON Lines that lacks one is like a CSV row with an empty cell.
    """
    contents = contents_of(policy)
    contents = replace(contents, optional_fields=contents.state_fields or ())
    return policy_with_questions(contents, questions_to_ask(policy))


def columns_to_send(policy: Policy, args: argparse.Namespace) -> list[str]:
    """The columns that were evaluated. A `--state` that names others is refused."""
    if policy.state_fields is None:
        raise InputError(f"{args.policy} was not made from a table's columns. Make it with jev eval.")
    if args.state and _ignoring_case(args.state) != _ignoring_case(policy.state_fields):
        columns = listed(policy.state_fields, 10)
        raise InputError(f"{args.policy} was made by sending {columns}. Leave out --state.")
    return list(policy.state_fields)


def _ignoring_case(columns: Iterable[str]) -> set[str]:
    return {column.casefold() for column in columns}


class PolicySummary:
    """Counts a policy's decisions during a run, and prints a summary of them at the end."""

    def __init__(self, policy: Policy) -> None:
        self._counts = DecisionCounts(contents_of(policy).rules)
        self._unsure_rows = 0

    def add(self, outcome: Response[Decision] | JevError) -> None:
        if isinstance(outcome, JevError):
            self._unsure_rows += 1  # A row that was not judged has no decisions, so a person must look at it.
            return
        if outcome.answers.unsure:
            self._unsure_rows += 1
        self._counts.add(outcome.answers.row())

    def print(self) -> None:
        print_note(f"Rows for a person to look at: {self._unsure_rows:,}.")
        for line in self._counts.report():
            print_note(line)

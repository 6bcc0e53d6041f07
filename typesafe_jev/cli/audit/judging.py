"""Getting the policy's decisions about the rows of an audit."""

import argparse
from pathlib import Path
from typing import Any

from ...answers import Response
from ...errors import JevError
from ...evaluate.auditing.judged import Decided, decide, questions_of
from ...evaluate.running.origin import Result
from ...policy import Policy
from ..batch.policy import allowing_missing_columns
from ..label.judging import ask_every_row, cache_path, lasting_cache
from ..label.rows import PoolRows
from ..shared.flags import replace_flags
from ..shared.rows import plan_rows
from ..shared.service import make_client, report_dry_run
from ..shared.stops import Tally


def decide_pool(policy: Policy, pool: PoolRows, args: argparse.Namespace) -> dict[str, Decided] | None:
    """Judge every row, and return the policy's decisions by the row's key.

    Returns None if a row failed for a reason that another run could avoid, such as an outage.
    """
    policy = allowing_missing_columns(policy)
    is_checked = False

    def check_first_response(response: Response[Any]) -> Response[Any]:
        """If the wrong model or the mock is answering, stop before the whole pool is paid for."""
        nonlocal is_checked
        if not is_checked:
            is_checked = True
            decided = decide(policy, [response] * policy.repeats)
            if isinstance(decided, JevError):
                raise decided
        return response

    # A policy may decide by the mean of several readings. The whole pool is then judged once for each.
    results_of_each_pass: list[dict[str, Result]] = []
    budget_left = args.budget
    for path in _cache_paths(policy, args):
        flags = replace_flags(args, cache=lasting_cache(path), budget=budget_left)
        with make_client(flags) as jev:
            results = ask_every_row(jev, pool, questions_of(policy), args.model, args, check_first_response)
            tally = Tally("row")
            for key, result in results.items():
                tally.add(result, f"row {key}")
            tally.stop_if_mistaken()
        tally.print_summary(jev.usage)
        if tally.cut_short:
            return None
        if budget_left is not None:
            budget_left = max(budget_left - jev.usage.cost, 0)
        results_of_each_pass.append(results)

    decisions = {}
    for key in pool.states:
        results_for_row = [results[key] for results in results_of_each_pass]
        decisions[key] = decide(policy, results_for_row)
    return decisions


def report_cost(policy: Policy, pool: PoolRows, args: argparse.Namespace) -> None:
    """Price what `decide_pool` would send."""
    plans = plan_rows(pool.states.values(), questions_of(policy), args)
    report_dry_run(plans, args, as_json=args.json, caches=_cache_paths(policy, args))


def _cache_paths(policy: Policy, args: argparse.Namespace) -> list[Path]:
    """One cache for each reading that the policy takes of a row, since a cache holds only one.

    An audit must see the same readings in every run. New readings would make it test other rows, and each
    such test would be another chance of a wrong verdict.
    """
    first = cache_path(args)
    paths = [first]
    for repeat in range(2, policy.repeats + 1):
        paths.append(first.with_name(f"{first.name}.{repeat}"))
    return paths

"""Getting the policy's decisions about the rows of an audit."""

import argparse
from pathlib import Path
from typing import Any

from ...answers import Response
from ...errors import JevError
from ...evaluate.auditing.judged import Decided, decide, questions_of
from ...evaluate.running.origin import Result
from ...policy import Policy
from ..label.judging import ask_every_row, cache_path, lasting_cache
from ..label.rows import PoolRows
from ..shared.flags import replace_flags
from ..shared.rows import plan_rows
from ..shared.service import make_client, report_dry_run
from ..shared.stops import Tally


def decide_pool(policy: Policy, pool: PoolRows, args: argparse.Namespace) -> dict[str, Decided] | None:
    """By key, the decisions about each row. None if a row failed that another run could judge."""
    is_checked = False

    def check_the_first(response: Response[Any]) -> Response[Any]:
        """If the wrong model or the mock is answering, stop before the whole pool is paid for."""
        nonlocal is_checked
        if not is_checked:
            is_checked = True
            decided = decide(policy, [response] * policy.repeats)
            if isinstance(decided, JevError):
                raise decided
        return response

    readings: list[dict[str, Result]] = []
    budget = args.budget
    for path in _cache_paths(policy, args):
        with make_client(replace_flags(args, cache=lasting_cache(path), budget=budget)) as jev:
            results = ask_every_row(jev, pool, questions_of(policy), args.model, args, check_the_first)
            tally = Tally("row")
            for key, result in results.items():
                tally.add(result, f"row {key}")
            tally.stop_if_mistaken()
        tally.print_summary(jev.usage)
        if tally.cut_short:
            return None
        if budget is not None:
            budget = max(budget - jev.usage.cost, 0)
        readings.append(results)
    return {key: decide(policy, [results[key] for results in readings]) for key in pool.states}


def report_cost(policy: Policy, pool: PoolRows, args: argparse.Namespace) -> None:
    """Price what `decide_pool` would send."""
    plans = plan_rows(pool.states.values(), questions_of(policy), args)
    report_dry_run(plans, args, as_json=args.json, caches=_cache_paths(policy, args))


def _cache_paths(policy: Policy, args: argparse.Namespace) -> list[Path]:
    """A cache holds one reading of a row, so a policy for the mean of several needs as many caches.

    With new readings, each run would test another sample, and so be another chance of a wrong verdict.
    """
    first = cache_path(args)
    return [first, *(first.with_name(f"{first.name}.{repeat}") for repeat in range(2, policy.repeats + 1))]

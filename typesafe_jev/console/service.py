"""Acting on the flags of `add_service_flags`: the client that they describe, and a dry run's report."""

import argparse
import json
from collections.abc import Iterable
from typing import Any

from ..client.blocking import JevClient
from ..limits import Limits
from ..split.results import Plan


def make_client(args: argparse.Namespace) -> JevClient:
    """A client for the flags. Whatever they leave out comes from the environment."""
    return JevClient(**_given(args, "provider", "model", "cache", "budget"))


def planning_limits(args: argparse.Namespace) -> Limits:
    """What `make_client(args)` would pack to, for a dry run. It needs no key, and opens no cache."""
    if args.provider is None:
        return Limits()
    with JevClient(api_key="unused", **_given(args, "provider", "model")) as never_asked:
        return never_asked.limits


def _given(args: argparse.Namespace, *flags: str) -> dict[str, Any]:
    return {flag: value for flag in flags if (value := getattr(args, flag)) is not None}


def report_dry_run(plans: Iterable[Plan[Any]], *, as_json: bool = False) -> None:
    """Print what the plans would send in all. One plan is held at a time."""
    requests, tokens, cost = 0, 0, 0.0
    for planned in plans:
        requests += len(planned.requests)
        tokens += planned.tokens
        cost += planned.cost
    if as_json:
        print(json.dumps({"requests": requests, "tokens": tokens, "cost": cost}, indent=2))
    else:
        print(f"Dry run: {requests:,} requests, {tokens:,} tokens, ${cost:.4f}.")

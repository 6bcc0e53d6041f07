"""Acting on the flags of `add_service_flags`: the client that they describe, and a dry run's report."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from ...client.admission.pacing import RateLimit
from ...client.admission.retry import RetryPolicy
from ...client.blocking import JevClient
from ...client.planning import stored_in_cache
from ...client.settings import ClientOptions, Settings
from ...errors import ConfigurationError
from ...limits import Limits
from ...split.results import Plan, PlannedRequest
from ...support.wording import counted, dollars
from .flags import replace_flags
from .stops import print_note, usage_line
from .waits import WaitReporter


@contextmanager
def make_client(args: argparse.Namespace) -> Iterator[JevClient]:
    """A client for the flags, which says why it waits. Whatever they leave out comes from the environment.

    After a fatal error, or giving up, it sends nothing more. A call with `return_errors` or `allow_partial`
    still goes on to its end, with the cache's answers or that error. If an exception or Ctrl-C ends the
    block, what was paid for is reported.
    """
    waits = WaitReporter(args.give_up_after)
    options = _given(args, "provider", "model", "endpoint", "fallback", "cache", "budget")
    options["max_concurrency"] = args.concurrency
    if args.rate is not None:
        options["rate_limit"] = RateLimit(requests_per_second=args.rate)
    options["on_event"] = waits.on_event
    options["retry"] = RetryPolicy(give_up_after=args.give_up_after)
    with JevClient(**options) as jev, waits:
        jev._finish_from_cache()
        waits.has_fallback = len(jev._state.settings.hosts) > 1
        try:
            yield jev
        except BaseException:
            if jev.usage.requests:
                print_note(f"Stopped. {usage_line(jev.usage)}")
            raise


def planning_limits(args: argparse.Namespace) -> Limits:
    """What `make_client(args)` would pack to, for a dry run."""
    return _offline_settings(args).limits()


def named_model(args: argparse.Namespace) -> str | None:
    """The model that `make_client(args)` would ask."""
    return _offline_settings(args).model


def report_dry_run(
    plans: Iterable[Plan[Any]],
    args: argparse.Namespace,
    *,
    as_json: bool = False,
    caches: Sequence[Path] = (),
    document: Mapping[str, object] | None = None,
) -> None:
    """Print what the plans would send in all, at the price of the provider that `args` names.

    Args:
        caches: The plans are sent once past each of these. By default they are sent once, past `--cache`.
        document: Further keys for the JSON.
    """
    settings = _offline_settings(args)
    price, limits = settings.provider.serving(settings.model or "").price, settings.limits()
    cache_tests = [_cache_test(replace_flags(args, cache=cache)) for cache in caches or [args.cache]]
    requests = tokens = too_large = stored = 0
    for planned in plans:  # One at a time, so that a million rows fit in memory.
        missing = [
            request for is_stored in cache_tests for request in planned.requests if not is_stored(request)
        ]
        stored += len(planned.requests) * len(cache_tests) - len(missing)
        requests += len(missing)
        tokens += sum(one.tokens for one in missing)
        too_large += sum(one.longest > limits.longest or one.tokens > limits.total for one in missing)
    if stored:
        print_note(f"Requests that the cache answers, and that are not priced: {stored:,}.")
    if too_large:
        print_note(f"Requests that may be refused as too large: {too_large:,}.")
    if as_json:
        totals = {"requests": requests, "tokens": tokens, "cost": tokens * price}
        print(json.dumps({**(document or {}), **totals}, indent=2))
    else:
        print(
            f"Dry run: {counted(requests, 'request')}, {counted(tokens, 'token')}, {dollars(tokens * price)}."
        )


def _cache_test(args: argparse.Namespace) -> Callable[[PlannedRequest[Any]], bool]:
    """A function that tells whether `--cache` holds a request's answer. It needs no key and makes no file."""
    if args.cache is not None and args.cache.expanduser().exists():
        options = _given(args, "provider", "model", "endpoint", "fallback", "cache")
        for tried in options, options | ClientOptions(api_key="", fallback=[]):
            with suppress(ConfigurationError):
                return stored_in_cache(Settings(tried))
        print_note("The cache was not consulted, as the provider is not set up.")
    return lambda _: False


def _offline_settings(args: argparse.Namespace) -> Settings:
    """The provider and the model, without needing their key or account, or opening the cache."""
    return Settings(
        ClientOptions(api_key="", base_url="http://127.0.0.1", fallback=[])
        | _given(args, "provider", "model")
    )


def _given(args: argparse.Namespace, *flags: str) -> ClientOptions:
    given = {flag: value for flag in flags if (value := getattr(args, flag)) is not None}
    return cast("ClientOptions", given)

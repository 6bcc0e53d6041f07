"""Acting on the flags of `add_service_flags`: the client that they describe, and a dry run's report."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from ...client.admission.pacing import RateLimit
from ...client.admission.retry import RetryPolicy
from ...client.base import finish_from_cache, settings_of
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
    """Open a client as the flags describe it. Whatever they leave out comes from the environment.

    The client says on standard error why it is waiting. After a fatal error, or once it has given up, it
    sends nothing more. A call with `return_errors` or `allow_partial` still runs to its end: each remaining
    item gets its answer from the cache, or else that error.

    If an exception or Ctrl-C ends the block, a note says what was paid for.
    """
    waits = WaitReporter(args.give_up_after)
    options = _given(args, "provider", "model", "endpoint", "fallback", "cache", "budget")
    options["max_concurrency"] = args.concurrency
    if args.rate is not None:
        options["rate_limit"] = RateLimit(requests_per_second=args.rate)
    options["on_event"] = waits.on_event
    options["retry"] = RetryPolicy(give_up_after=args.give_up_after)
    with JevClient(**options) as jev, waits:
        finish_from_cache(jev)
        waits.has_fallback = len(settings_of(jev).hosts) > 1
        try:
            yield jev
        except BaseException:
            if jev.usage.requests:
                print_note(f"Stopped. {usage_line(jev.usage)}")
            raise


def planning_limits(args: argparse.Namespace) -> Limits:
    """The limits on a request's size that `make_client(args)` would have. It needs no key."""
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
    """Print what the plans would send in all, leaving out the requests that the cache would answer.

    Args:
        plans: The planned requests. They are read one plan at a time, so that a million rows fit in memory.
        args: The flags, which name the provider and the model, and so give the price.
        as_json: Print JSON in place of a sentence.
        caches: For a run that sends every plan once for each of several caches. By default, every plan is
            sent once, with the cache of `--cache`.
        document: Further keys for the JSON.
    """
    settings = _offline_settings(args)
    price = settings.provider.serving(settings.model or "").price
    limits = settings.limits()
    cache_tests = [_cache_test(replace_flags(args, cache=cache)) for cache in caches or [args.cache]]
    requests = 0
    tokens = 0
    too_large = 0
    stored = 0
    for planned in plans:
        for is_stored in cache_tests:
            for request in planned.requests:
                if is_stored(request):
                    stored += 1
                    continue
                requests += 1
                tokens += request.tokens
                if request.longest > limits.longest or request.tokens > limits.total:
                    too_large += 1

    if stored:
        print_note(f"Requests that the cache answers, and that are not priced: {stored:,}.")
    if too_large:
        print_note(f"Requests that may be refused as too large: {too_large:,}.")
    cost = tokens * price
    if as_json:
        totals = {"requests": requests, "tokens": tokens, "cost": cost}
        print(json.dumps({**(document or {}), **totals}, indent=2))
    else:
        print(f"Dry run: {counted(requests, 'request')}, {counted(tokens, 'token')}, {dollars(cost)}.")


def _cache_test(args: argparse.Namespace) -> Callable[[PlannedRequest[Any]], bool]:
    """A function that tells whether `--cache` holds a request's answer. It needs no key and makes no file."""
    if args.cache is not None and args.cache.expanduser().exists():
        options = _given(args, "provider", "model", "endpoint", "fallback", "cache")
        # The real settings are tried first. If they cannot be made, as when a key is missing, the first
        # provider alone is tried with no key.
        without_keys = options | ClientOptions(api_key="", fallback=[])
        for attempt in (options, without_keys):
            with suppress(ConfigurationError):
                return stored_in_cache(Settings(attempt))
        print_note("The cache was not consulted, as the provider is not set up.")
    return lambda _: False


def _offline_settings(args: argparse.Namespace) -> Settings:
    """Settings that know the provider and the model. They need no key or account, and open no cache."""
    placeholders = ClientOptions(api_key="", base_url="http://127.0.0.1", fallback=[])
    return Settings(placeholders | _given(args, "provider", "model"))


def _given(args: argparse.Namespace, *flags: str) -> ClientOptions:
    """The client's options for those of these flags that the user gave."""
    given = {}
    for flag in flags:
        value = getattr(args, flag)
        if value is not None:
            given[flag] = value
    return cast("ClientOptions", given)

"""Steady traffic on a fake clock, through the client's real flows, beside plain independent retries."""

from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.sdk.client.simulation import (
    REFUSED,
    STALL,
    Loop,
    Signal,
    bucket,
    calm,
    outage,
    runs,
    steady,
    strays,
    uneven,
    window,
    with_plain_retries,
    with_the_client,
)
from typesafe_jev import BudgetError, RateLimit, RateLimitError, ServerError
from typesafe_jev.client.admission.latency import Latencies
from typesafe_jev.client.flows.hedging import race
from typesafe_jev.client.flows.steps import Wait
from typesafe_jev.client.flows.waiting import Deadline

AN_HOUR = (429, 3600)
DEADLINES = pytest.mark.parametrize("timeout", [0.3, 1, 3, 120])


def both(make_host, timeout, arrivals):
    ours = with_the_client(arrivals, make_host(), timeout=timeout)
    return ours, with_plain_retries(arrivals, make_host(), timeout=timeout)


def warnings(caplog):
    return [" ".join(record.getMessage().split()[:3]) for record in caplog.records]


@DEADLINES
@pytest.mark.parametrize("refusal", [529, 429, (429, 1), REFUSED])
@pytest.mark.parametrize("share", [0.001, 0.02, 0.1])
def test_stray_refusals_cost_no_call_and_no_time(caplog, share, refusal, timeout):
    ours, plain = both(partial(strays, share, refusal), timeout, uneven(8))
    assert ours.answered() >= plain.answered()
    assert ours.percentile(0.5) <= plain.percentile(0.5) * 1.05
    assert warnings(caplog) == []


@DEADLINES
@pytest.mark.parametrize("refusal", [529, 429, 503])
@pytest.mark.parametrize("seconds", [0.1, 1])
def test_refusals_in_runs_cost_no_call(seconds, refusal, timeout):
    ours, plain = both(partial(runs, 0.1, refusal, seconds, seed=3), timeout, uneven(8))
    assert len(plain.requests) > 320 or plain.answered() < 320  # The day has its runs.
    assert ours.answered() >= plain.answered()


LIMITS = {
    "bucket": bucket,
    "bucket with no hints": partial(bucket, hints=False),
    "sliding window": partial(window, slides=True),
    "fixed window": partial(window, slides=False),
    "fixed window with no hints": partial(window, slides=False, hints=False),
}


@DEADLINES
@pytest.mark.parametrize("kind", LIMITS)
@pytest.mark.parametrize("rate", [20, 60])
def test_a_true_limit_is_used_to_the_full(rate, kind, timeout):
    ours, plain = both(partial(LIMITS[kind], rate), timeout, steady(6))
    # Where both fill the limit, chance decides who gets the last place in the last window.
    assert ours.answered() >= plain.answered() - (rate < 40)


@DEADLINES
@pytest.mark.parametrize("refusal", [529, 429, REFUSED, STALL, 402, AN_HOUR])
@pytest.mark.parametrize("begins", [0, 2])
def test_an_outage_that_ends_costs_no_more_calls(begins, refusal, timeout):
    ours, plain = both(partial(outage, begins, 5, refusal), timeout, steady(8))
    if refusal == AN_HOUR and timeout == 120:
        assert ours.answered() > plain.answered()  # A call that came just before the end waits for a probe.
    assert ours.answered() >= plain.answered()


@pytest.mark.parametrize("kind", LIMITS)
@pytest.mark.parametrize("at", [0, 0.3, 0.5, 0.9])
@pytest.mark.parametrize("timeout", [15, 120])
def test_a_burst_over_a_true_limit_loses_nothing_and_wastes_little(caplog, kind, at, timeout):
    day = with_the_client([at] * 200, LIMITS[kind](20), timeout=timeout)
    assert day.answered() == 200
    assert len(day.requests) <= 300
    assert day.percentile(0.99) < 11
    assert warnings(caplog) == ["127.0.0.1:1 is limited."]


def test_pacing_ends_when_the_limit_has_gone(caplog):
    limited = bucket(20)
    day = with_the_client(steady(30), lambda now, *which: limited(now, *which) if now < 5 else None)
    assert day.answered() == 1200
    assert max(seconds for call, seconds in day.seconds.items() if call >= 1000) < 0.12
    assert warnings(caplog) == ["127.0.0.1:1 is limited.", "127.0.0.1:1 is healthy."]


def test_an_overload_that_ignores_our_rate_is_not_paced():
    ours, plain = both(partial(strays, 0.3, 529), 120, steady(8))
    assert ours.answered() >= plain.answered()
    assert ours.percentile(0.5) < 0.12


@pytest.mark.parametrize("refusal", [503, 529, REFUSED])
def test_only_probes_reach_a_host_that_is_down_and_calls_fail_no_sooner_for_it(caplog, refusal):
    ours, plain = both(partial(outage, 1, 1000, refusal), 10, steady(11))
    assert ours.sent_to(0, since=2, until=11) <= 9 * 2 + 2
    assert all(ours.seconds[call] >= plain.seconds[call] for call in range(80, 440))
    assert warnings(caplog) == ["127.0.0.1:1 is down."]


def test_a_call_that_is_turned_away_raises_the_real_cause_and_is_reported():
    events, records = [], []
    options = {"timeout": 3, "on_event": events.append, "on_call": records.append}
    day = with_the_client(steady(4), outage(0, 1000, (429, 40)), **options)
    assert len(day.requests) < 20
    assert {type(error) for error in day.results.values()} == {RateLimitError}
    assert all(39 < error.retry_after <= 40 for error in day.results.values())
    assert "Not sent, as 127.0.0.1:1 is limited." in str(day.results[150])
    unsent = [event for event in events if event.kind == "unsent"]
    assert len(unsent) == 160 - len(day.requests)
    assert {(event.error, event.status, event.host) for event in unsent} == {
        ("RateLimitError", 429, "127.0.0.1:1")
    }
    assert [record.outcome for record in records] == ["RateLimitError"] * 160
    assert sum(record.attempts for record in records) == len(day.requests)


def test_calls_with_the_time_sit_out_a_long_wait():
    day = with_the_client(steady(5), lambda now, *_: (429, 30 - now) if now < 30 else None)
    assert day.answered() == 200
    assert day.sent_to(0, until=30) < 15


def test_a_long_wait_that_was_a_stray_holds_up_only_the_call_that_got_it():
    day = with_the_client(
        steady(3), lambda now, call, attempt: (429, 40) if (call, attempt) == (40, 1) else None
    )
    assert day.answered() == 120
    assert [call for call, seconds in day.seconds.items() if seconds > 0.3] == [40]


# With a fallback


@pytest.mark.parametrize("refusal", [REFUSED, 503, 529, 429, 402, 401, AN_HOUR])
def test_a_fallback_carries_an_outage_and_the_first_host_gets_its_traffic_back(caplog, refusal):
    day = with_the_client(steady(50), outage(0, 30, refusal), calm, timeout=2)
    assert day.answered() == 2000
    assert day.sent_to(0, until=30) < 120
    assert day.sent_to(1, since=46) == 0
    state = "limited" if refusal in (429, AN_HOUR) else "down"
    assert warnings(caplog)[0] == f"127.0.0.1:1 is {state}."
    assert warnings(caplog)[1:] == ["127.0.0.1:1 is healthy."]


def test_a_host_that_stalls_is_left_once_its_attempts_time_out_and_its_probes_lose_no_call():
    day = with_the_client(steady(15), outage(0, 1000, STALL), calm, timeout=2)
    assert day.answered(since=3) == 480


def test_with_hedging_a_host_that_stalls_loses_no_call():
    day = with_the_client(steady(15), outage(0, 1000, STALL), calm, timeout=2, hedge=True)
    assert day.answered() == 600


@pytest.mark.parametrize(
    ("first", "options"), [(bucket(20), {}), (calm, {"rate_limit": RateLimit(requests_per_second=20)})]
)
def test_what_a_limited_host_cannot_take_in_time_goes_to_the_fallback(first, options):
    day = with_the_client(steady(10), first, calm, timeout=2, **options)
    assert day.answered() == 400
    assert 150 < sum(response.host == "127.0.0.1:1" for response in day.results.values()) <= 240


def test_with_every_host_down_the_first_hosts_error_is_raised_and_names_the_rest():
    day = with_the_client([0], outage(0, 1000, 503), outage(0, 1000, REFUSED))
    assert (type(day.results[0]), day.sent_to(0), day.sent_to(1)) == (ServerError, 5, 5)
    assert day.results[0].__notes__[0].startswith("At 127.0.0.1:2: The connection")


# Hedging


def test_hedging_cuts_the_tail_for_few_requests_and_counts_them_as_spent():
    day = with_the_client(steady(25), strays(0.02, STALL), timeout=10, hedge=True)
    assert day.percentile(0.99) <= day.percentile(0.5) * 3
    assert 1010 < len(day.requests) <= 1050
    assert day.usage.requests == sum(one.usage.requests for one in day.results.values()) == len(day.requests)


def test_copies_are_at_most_a_tenth_of_the_traffic():
    def first_attempts_stall(now, call, attempt):
        return STALL if attempt == 1 and call % 3 == 0 else None

    day = with_the_client(steady(10), first_attempts_stall, timeout=1, hedge=True)
    assert 430 < len(day.requests) <= 440


def test_no_copy_is_sent_while_a_host_is_limited():
    def attempts_at_stalled_calls(limited):
        asked = []

        def host(now, call, attempt):
            if call in (200, 240, 280):
                asked.append(call)
                return STALL
            return limited(now, call, attempt)

        with_the_client(steady(8), host, timeout=5, hedge=True)
        return len(asked)

    assert (attempts_at_stalled_calls(calm), attempts_at_stalled_calls(bucket(20))) == (6, 3)


def test_a_call_with_no_time_to_queue_waits_and_does_not_spin(monkeypatch):
    """This limit puts no gap between requests, so the queue looks free while its head waits for a slot."""
    timers, after = [], Loop.after

    def counted(loop, seconds, action):
        timers.append(seconds)
        assert len(timers) < 1000
        after(loop, seconds, action)

    monkeypatch.setattr(Loop, "after", counted)
    day = with_the_client([0, 0.001, 0.002], calm, timeout=0.5, max_concurrency=1, rate_limit=RateLimit())
    assert day.answered() == 3


def test_a_copy_that_was_sent_is_not_dropped_for_an_attempt_that_never_was():
    """The first attempt leaves its queue to find the budget spent, by its own copy."""
    host = SimpleNamespace(latencies=Latencies(), health=SimpleNamespace(available=False))
    first, copy = (Mock(host=host, insists=False, sent_at=None, result=None, error=None) for _ in range(2))
    call = Mock(queues=SimpleNamespace(new_signal=Signal))
    flow = race(call, first, Deadline(10), lambda slow: copy)
    starts = [next(flow), next(flow)]
    assert isinstance(next(flow), Wait)
    first.error = BudgetError("Spent.")
    starts[0].report(None)
    assert isinstance(next(flow), Wait)
    copy.result = "answer"
    starts[1].report(None)
    with pytest.raises(StopIteration) as done:
        next(flow)
    assert done.value.value == [first, copy]

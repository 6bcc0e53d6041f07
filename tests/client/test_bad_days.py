"""Steady traffic on a fake clock, through the client's real flows, beside plain independent retries."""

from functools import partial

import pytest

from tests.client.simulation import (
    REFUSED,
    STALL,
    Loop,
    Slow,
    bucket,
    calm,
    outage,
    runs,
    slow,
    steady,
    strays,
    uneven,
    window,
    with_a_batch,
    with_plain_retries,
    with_the_client,
)
from typesafe_jev import BatchError, RateLimit, RateLimitError, Response, RetryPolicy, ServerError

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


TRAFFIC = {
    "one at a time": [10 + 2 * number for number in range(30)],
    "forty at once": [10] * 40,
    "more than the slots": [10] * 200,
    "steady": [10 + at for at in steady(8)],
}


@pytest.mark.parametrize("hedge", [False, True])
@pytest.mark.parametrize("warm_up", [[], steady(3)], ids=["new", "warm"])
@pytest.mark.parametrize("traffic", TRAFFIC)
def test_a_first_host_that_hangs_loses_no_call(traffic, warm_up, hedge):
    arrivals = warm_up + TRAFFIC[traffic]
    day = with_the_client(arrivals, outage(5, 1000, STALL), calm, timeout=2, hedge=hedge)
    assert day.answered() == len(arrivals)
    assert day.usage.requests == len(day.requests)


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 2},
        {"timeout": 2, "budget": 1},
        {"timeout": 2, "rate_limit": RateLimit(requests_per_second=5)},
        {"retry": RetryPolicy(give_up_after=5)},
        {"timeout": 600, "retry": RetryPolicy(attempt_timeout=None)},
        {},
    ],
)
def test_a_first_host_that_hangs_loses_no_item_of_a_batch(options):
    day = with_a_batch(100, outage(0, 1000, STALL), calm, **options)
    assert answers_in(day.results[0]) == 100


@pytest.mark.parametrize("options", [{"max_concurrency": 2}, {"budget": 1}])
def test_calls_that_queue_behind_a_stall_go_to_the_fallback_and_are_paid_for_once(options):
    day = with_the_client([0] * 40, outage(0, 1000, STALL), calm, timeout=2, **options)
    assert day.answered() == day.sent_to(1) == 40
    assert day.sent_to(0) <= 2


def test_a_stall_counts_against_its_host_before_its_call_has_ended():
    day = with_the_client([0] * 20 + [1.01], outage(0, 1000, STALL), slow(0.5), timeout=2)
    assert (day.answered(), day.sent_to(0)) == (21, 20)


def test_only_the_first_call_waits_long_for_a_host_that_hangs():
    day = with_the_client([0, 40, 50, 60, 70, 80, 90], outage(0, 1000, STALL), calm)
    assert [round(seconds) for seconds in day.seconds.values()] == [30, 1, 1, 1, 1, 1, 1]


def test_a_host_that_hung_gets_its_traffic_back():
    day = with_the_client(steady(25, rate=10), outage(0, 5, STALL), calm, timeout=2)
    assert (day.answered(), day.sent_to(1, since=15)) == (250, 0)


@pytest.mark.parametrize("hedge", [False, True])
def test_two_hosts_that_hang_leave_time_for_a_third(hedge):
    hangs = outage(0, 1000, STALL)
    assert with_the_client([0] * 40, hangs, hangs, calm, timeout=2, hedge=hedge).answered() == 40


def test_a_fallbacks_stray_refusal_is_retried_while_the_first_host_hangs():
    day = with_the_client([0], outage(0, 1000, STALL), outage(0, 1.2, 529), timeout=2)
    assert (day.answered(), day.sent_to(1)) == (1, 2)


def test_a_fallback_that_was_down_earlier_is_asked_when_the_first_host_hangs():
    def first(now, call, attempt):
        return 503 if now < 1 else STALL if now > 20 else None

    day = with_the_client([0, 5] + [30] * 40, first, outage(0, 10, 402), timeout=2)
    assert day.answered(since=30) == 40


@pytest.mark.parametrize("fallback", [slow(1.5), outage(0, 1000, STALL), outage(0, 1000, 422)])
def test_a_first_host_that_is_only_slow_still_answers_as_soon(fallback):
    day = with_the_client([0] * 40 + [3, 6], slow(1.4), fallback, timeout=2)
    assert {response.host for response in day.results.values()} == {"127.0.0.1:1"}
    assert max(day.seconds.values()) == pytest.approx(1.4)
    assert day.sent_to(1, since=3) == 0  # By then the client knows that this is the host's usual speed.


def test_a_large_request_with_time_to_spare_is_paid_for_once():
    def first(now, call, attempt):
        return Slow(20) if call == 120 else None

    day = with_the_client([*steady(3), 4], first, calm)
    assert (day.answered(), day.sent_to(1)) == (121, 0)


def test_a_fallback_that_the_budget_cannot_pay_for_leaves_the_slow_attempt_alone():
    day = with_the_client([0], slow(1.5), calm, timeout=2, budget=15e-6)
    assert (day.answered(), day.sent_to(1)) == (1, 0)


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


def test_hedged_requests_are_at_most_a_tenth_of_the_traffic():
    def first_attempts_stall(now, call, attempt):
        return STALL if attempt == 1 and call % 3 == 0 else None

    day = with_the_client(steady(10), first_attempts_stall, timeout=1, hedge=True)
    assert 430 < len(day.requests) <= 440


def test_no_hedged_request_is_sent_while_a_host_is_limited():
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


# A batch against a limit that others share


def answers_in(results):
    return sum(isinstance(result, Response) for result in results)


@pytest.mark.parametrize("kind", ["bucket", "bucket with no hints", "fixed window"])
@pytest.mark.parametrize("timeout", [2, None])
def test_eight_clients_that_share_a_limit_lose_no_item(kind, timeout):
    day = with_a_batch(40, LIMITS[kind](20), clients=8, timeout=timeout)
    assert [answers_in(results) for results in day.results.values()] == [40] * 8
    assert max(day.seconds.values()) < 320 / 20 * 1.5


@pytest.mark.parametrize("refusal", [429, (429, 0), (429, 3), (429, 30)])
def test_a_batch_outwaits_a_limit_that_is_full_for_a_minute_and_a_half(refusal):
    day = with_a_batch(40, outage(0, 90, refusal), timeout=2)
    assert answers_in(day.results[0]) == 40
    assert day.sent_to(0, since=5, until=90) <= 2 * 85 + 1


@pytest.mark.parametrize("refusal", [429, (429, 0), STALL])
def test_by_default_a_batch_gives_up_after_two_minutes_with_no_answer(refusal):
    day = with_a_batch(1000, outage(1, 1000, refusal))
    stopped = day.results[0]
    assert isinstance(stopped, BatchError)
    assert "No answer came for 120 s" in str(stopped)
    assert len(stopped.responses) == day.usage.requests > 0
    assert day.seconds[0] == pytest.approx(121, abs=0.2)


@pytest.mark.parametrize("retry", [RetryPolicy(max_retries=0), RetryPolicy(give_up_after=None)])
def test_a_policy_with_no_retries_or_no_end_lets_a_429_fail_its_item(retry):
    day = with_a_batch(2, outage(0, 60, 429), retry=retry)
    assert [type(result) for result in day.results[0]] == [RateLimitError] * 2


def test_a_wait_for_the_users_own_rate_limit_is_no_reason_to_give_up():
    day = with_a_batch(3, calm, rate_limit=RateLimit(requests_per_second=1 / 300))
    assert answers_in(day.results[0]) == 3

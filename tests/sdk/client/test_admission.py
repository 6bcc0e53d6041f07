"""The modules that decide whether a request may go, on a clock that the test moves."""

import math
import threading
from dataclasses import replace
from itertools import pairwise

import pytest

from typesafe_jev import (
    BudgetError,
    ConfigurationError,
    NetworkError,
    OverloadedError,
    RateLimit,
    RateLimitError,
    RetryPolicy,
    ServerError,
    Usage,
)
from typesafe_jev.client.admission.gate import Gate
from typesafe_jev.client.admission.ledger import Ledger
from typesafe_jev.client.admission.pacing import Pacer
from typesafe_jev.client.admission.retry import Retries, jitter_source, says_slow_down
from typesafe_jev.errors import detailed

# The gate


def width(gate):
    """How many more it admits. They leave again."""
    count = 0
    while (signal := gate.enter()) is None:
        count += 1
    gate.stop_waiting(signal)
    for _ in range(count):
        gate.leave()
    return count


def test_a_gate_admits_in_order_and_nobody_overtakes():
    gate = Gate(threading.Event)
    assert gate.enter() is None
    first, second = gate.enter(), gate.enter()
    gate.leave()
    late = gate.enter()
    assert [one.is_set() for one in (first, second, late)] == [True, False, False]
    assert (gate.stop_waiting(first), gate.stop_waiting(second)) == (True, False)
    gate.leave()
    assert (second.is_set(), late.is_set()) == (False, True)


def test_a_gate_widens_by_one_for_each_success_while_others_wait():
    gate = Gate(threading.Event, 2, 4)
    line = [gate.enter() for _ in range(12)][2:]
    admitted = []
    for succeeded in False, True, True, True:
        gate.leave(succeeded=succeeded)
        admitted.append(sum(one.is_set() for one in line))
    assert admitted == [1, 3, 5, 6]
    for _ in range(7):
        gate.leave()
    assert width(gate) == 3
    gate.leave()
    assert width(gate) == 2  # Idle, it starts low again.


def test_a_gate_with_no_line_does_not_widen():
    gate = Gate(threading.Event, 2, 4)
    assert gate.enter() is gate.enter() is None
    gate.leave(succeeded=True)
    assert width(gate) == 1


def test_leaving_is_no_success_unless_it_is_said_to_be():
    gate = Gate(threading.Event, 1, 2)
    _, first, second = (gate.enter() for _ in range(3))
    gate.leave()
    assert (first.is_set(), second.is_set()) == (True, False)


def test_a_gate_is_one_wide_by_default():
    gate = Gate(threading.Event)
    _, first, second = (gate.enter() for _ in range(3))
    gate.leave(succeeded=True)
    assert (first.is_set(), second.is_set()) == (True, False)


# The pacer


@pytest.fixture
def no_jitter(monkeypatch):
    monkeypatch.setattr(jitter_source, "uniform", lambda low, high: (low + high) / 2)


def turns(pacer, start, count, tokens=0):
    """When a caller that is always ready may send."""
    times, now = [], start
    while len(times) < count:
        if wait := pacer.admit(now, tokens):
            now += max(wait, 1e-12)
        else:
            times.append(now)
    return times


def rate_at(pacer, now):
    assert pacer.admit(now, 0) == 0
    wait = pacer.admit(now, 0)
    return 1 / wait if wait else math.inf


def accept(pacer, count, start, end):
    for number in range(count):
        pacer.accepted(start + (end - start) * number / count)


def test_without_limits_nothing_waits():
    pacer = Pacer(None)
    assert (pacer.active(0), pacer.counts_tokens, pacer.successes) == (False, False, 0)
    assert turns(pacer, 5, 3, tokens=10**6) == [5, 5, 5]


@pytest.mark.parametrize(
    ("limit", "gap"),
    [
        (RateLimit(requests_per_second=4), 0.25),
        (RateLimit(tokens_per_second=200), 0.5),
        (RateLimit(requests_per_second=1, tokens_per_second=200), 1),
        (RateLimit(requests_per_second=4, tokens_per_second=200), 0.5),
        (RateLimit(), 0),
    ],
)
def test_known_limits_space_turns_by_the_stricter(limit, gap):
    pacer = Pacer(limit)
    assert (pacer.active(0), pacer.counts_tokens) == (True, limit.tokens_per_second is not None)
    assert turns(pacer, 10, 4, tokens=100) == [10 + gap * n for n in range(4)]


@pytest.mark.parametrize(("late", "wait"), [(0.009, 0.991), (0.011, 1), (30, 1)])
def test_a_late_timer_is_made_up_for_but_idle_time_is_not_saved(late, wait):
    pacer = Pacer(RateLimit(requests_per_second=1))
    assert pacer.admit(0, 0) == pacer.admit(1 + late, 0) == 0
    assert pacer.admit(1 + late, 0) == pytest.approx(wait)


@pytest.mark.parametrize("value", [0, -1, math.inf, "1"])
def test_a_limit_is_a_positive_number(value):
    with pytest.raises(ConfigurationError, match="tokens_per_second"):
        RateLimit(tokens_per_second=value)


def test_a_pause_holds_every_call_is_never_shortened_and_lasts_a_minute_at_most():
    pacer = Pacer(None)
    pacer.throttled(99, 100, 5)
    pacer.throttled(99, 101, 1)
    assert pacer.admit(102, 0) == 3
    pacer.throttled(99, 102, 86_400)
    assert pacer.admit(102, 0) == 60


@pytest.mark.parametrize(("accepted", "first_rate"), [(0, 40), (20, 40), (100, 100)])
def test_after_one_pause_the_rate_doubles_each_second_and_is_free_after_ten(no_jitter, accepted, first_rate):
    pacer = Pacer(None)
    accept(pacer, accepted, 99.1, 100)
    pacer.throttled(100, 100, 2)
    assert [rate_at(pacer, 102 + n) for n in range(3)] == pytest.approx([first_rate * n for n in (1, 2, 4)])
    assert (pacer.active(111.99), pacer.active(112), rate_at(pacer, 112)) == (True, False, math.inf)


def test_turns_after_a_pause_are_jittered_by_a_fifth():
    gaps = []
    for _ in range(300):
        pacer = Pacer(None)
        pacer.throttled(0, 0, 0)
        gaps.append(40 / rate_at(pacer, 0))
    assert 0.8 <= min(gaps) < 0.85
    assert 1.15 < max(gaps) <= 1.2


def throttled_twice(accepted):
    """Resumes at 104, having had this many accepted in the second before its last cut."""
    pacer = Pacer(None)
    pacer.throttled(100, 100, 0)
    accept(pacer, 50, 100.5, 101.9)
    accept(pacer, accepted, 102.1, 102.9)
    pacer.throttled(102.95, 103, 1)
    return pacer


@pytest.mark.parametrize(("accepted", "held"), [(20, 20), (3, 10)])
def test_repeated_throttling_holds_just_under_what_was_accepted(no_jitter, accepted, held):
    pacer = throttled_twice(accepted)
    rates = [rate_at(pacer, 104 + seconds) for seconds in (0, 2, 3.8, 4, 5, 6)]
    assert rates == pytest.approx([held * share for share in (0.9, 0.95, 0.995, 1, 2, 4)])


def test_repeated_throttling_with_nothing_accepted_probes_again(no_jitter):
    assert rate_at(throttled_twice(0), 104) == pytest.approx(40)


def test_answers_that_come_after_a_cut_count_if_they_were_sent_in_the_second_before(no_jitter):
    pacer = throttled_twice(20)
    for sent_at in 102, 102.01, 103, 103.01:
        pacer.accepted(sent_at)
    assert (rate_at(pacer, 104), pacer.successes) == (pytest.approx(22 * 0.9), 74)


def test_a_request_sent_a_whole_second_before_a_cut_does_not_count(no_jitter):
    pacer = Pacer(None)
    for sent_at in [99] * 10 + [99.5] * 50:
        pacer.accepted(sent_at)
    pacer.throttled(100, 100, 0)
    assert rate_at(pacer, 100) == pytest.approx(50)


def test_requests_that_were_under_way_do_not_cut_again(no_jitter):
    pacer = throttled_twice(20)
    pacer.throttled(103, 103.8, 0.2)
    assert rate_at(pacer, 104) == pytest.approx(18)


def test_throttling_after_the_cap_has_gone_is_a_first_one_again(no_jitter):
    pacer = throttled_twice(20)
    accept(pacer, 20, 199.1, 200)
    pacer.throttled(200, 200, 0)
    assert rate_at(pacer, 200) == pytest.approx(40)


def test_a_known_limit_still_holds_after_a_pause():
    pacer = Pacer(RateLimit(requests_per_second=2))
    pacer.throttled(0, 0, 1)
    assert [later - sooner for sooner, later in pairwise(turns(pacer, 0, 3))] == [0.5, 0.5]


# The ledger


def billed(cost, unreported=0):
    return Usage(cost=cost, requests=1, unreported=unreported)


def room(ledger):
    """The dollars left, to the nearest one."""
    taken = []
    with pytest.raises(BudgetError):  # noqa: PT012
        for _ in range(100):
            taken.append(ledger.reserve("other", 1, 1.0))
    for one in taken:
        ledger.release(one)
    return len(taken)


def test_a_budget_can_be_spent_to_the_last_cent_and_no_further():
    ledger = Ledger(0.3)
    for _ in range(3):
        ledger.reserve("m", 1, 0.1)
    with pytest.raises(
        BudgetError, match=r"\(\$0\.000001\) would pass the budget of \$0\.3, of which \$0\.300000"
    ):
        ledger.reserve("m", 1, 0.000001)


@pytest.mark.parametrize(
    ("usage", "left"),
    [
        (billed(1), 9),
        (billed(6), 4),
        (billed(0), 10),
        (billed(0, unreported=1), 6),
        (billed(2, unreported=1), 8),
    ],
)
def test_a_reservation_stands_until_a_reply_states_the_cost(usage, left):
    ledger = Ledger(10)
    reservation = ledger.reserve("m", 2, 2.0)
    assert room(ledger) == 6
    ledger.settle(reservation, usage)
    assert (room(ledger), ledger.usage) == (left, usage)


def test_a_higher_price_is_learned_for_its_model_and_a_lower_one_is_not():
    ledger = Ledger(100)
    for cost, expected in (1, 2), (8, 8), (3, 8):
        ledger.settle(ledger.reserve("m", 4, 0.5), billed(cost))
        assert ledger.reserve("m", 4, 0.5).cost == expected
    assert ledger.reserve("other", 4, 0.5).cost == 2
    assert (ledger.has_seen_price("m"), ledger.has_seen_price("other")) == (True, False)


def test_without_a_budget_usage_is_only_added_up():
    ledger = Ledger(None)
    for _ in range(2):
        ledger.settle(ledger.reserve("m", 10**9, 1.0), billed(5))
    ledger.release(ledger.reserve("m", 1, 1.0))
    assert (ledger.usage.cost, ledger.has_seen_price("m")) == (10, False)


# Retries


@pytest.mark.parametrize(
    ("error", "slows"),
    [
        (RateLimitError(), True),
        (OverloadedError(), True),
        (detailed(ServerError(), status=503, retry_after=0), True),
        (detailed(ServerError(), status=503), False),
        (detailed(ServerError(), status=500, retry_after=1), False),
        (NetworkError(), False),
    ],
)
def test_what_counts_as_throttling(error, slows):
    assert says_slow_down(error) is slows


@pytest.mark.parametrize(("chance", "share"), [(0, 1), (1, 0.75)])
def test_the_default_waits(monkeypatch, chance, share):
    monkeypatch.setattr(jitter_source, "random", lambda: chance)
    retries, waits = Retries(RetryPolicy(max_retries=2000), 0), []
    while len(waits) < 2000:
        waits.append(retries.wait_after(ServerError()))
        retries.take(ServerError(), 0)
    assert waits[:6] + waits[-1:] == [full * share for full in (0.5, 1, 2, 4, 8, 8, 8)]
    assert retries.wait_after(detailed(ServerError(), retry_after=0)) == 0


@pytest.mark.parametrize(
    ("error", "successes", "allowed"),
    [
        (ServerError(), [6, 7, 8, 9, 10], [True] * 4 + [False]),
        (RateLimitError(), [5] * 5, [True] * 4 + [False]),
        (RateLimitError(), [6, 7, 7, 7, 7, 7, 7], [True] * 6 + [False]),
    ],
)
def test_throttling_uses_no_retry_while_others_get_through(error, successes, allowed):
    retries = Retries(RetryPolicy(), 5)
    assert [retries.take(error, count) for count in successes] == allowed


def test_no_retries_means_none():
    assert not Retries(RetryPolicy(max_retries=0), 0).take(RateLimitError(), 1)


@pytest.mark.parametrize(
    "setting",
    [
        {"max_retries": 1.5},
        {"max_retries": -1},
        {"backoff_initial": -1},
        {"backoff_max": math.nan},
        {"backoff_jitter": -0.1},
        {"backoff_jitter": 1.01},
        {"attempt_timeout": 0},
    ],
)
def test_a_policy_names_its_bad_setting(setting):
    RetryPolicy(backoff_initial=0, backoff_max=0, backoff_jitter=1, attempt_timeout=None)
    with pytest.raises(ConfigurationError, match=f"^{next(iter(setting))} "):
        RetryPolicy(**setting)


def test_an_attempt_has_thirty_seconds_by_default():
    assert RetryPolicy().attempt_timeout == 30


@pytest.mark.parametrize(("kind", "name"), [(RateLimit, "requests_per_second"), (RetryPolicy, "max_retries")])
def test_settings_go_by_name_and_cannot_change_once_checked(kind, name):
    with pytest.raises(TypeError):
        kind(1)
    with pytest.raises(AttributeError):
        setattr(kind(), name, -1)
    with pytest.raises(ConfigurationError):
        replace(kind(), **{name: -1})

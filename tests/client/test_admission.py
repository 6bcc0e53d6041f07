"""The modules that decide whether a request may go, on a clock that the test moves."""

import math
import threading
from dataclasses import replace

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
from typesafe_jev.client.admission.ledger import Ledger
from typesafe_jev.client.admission.pacing import Pacer
from typesafe_jev.client.admission.retry import Retries, jitter_source, says_slow_down
from typesafe_jev.client.admission.semaphore import FairSemaphore, Ticket
from typesafe_jev.errors import detailed

# The gate


def fill(gate, count):
    """So many callers' tickets, and for each the signal that it waits on, or None."""
    tickets = [Ticket() for _ in range(count)]
    return tickets, [gate.enter(ticket) for ticket in tickets]


def inside(gate, tickets):
    return [number for number, ticket in enumerate(tickets) if gate.holds(ticket)]


def test_a_gate_admits_in_order_and_nobody_overtakes():
    gate = FairSemaphore(threading.Event)
    tickets, signals = fill(gate, 3)
    assert (signals[0], gate.ticket_count) == (None, 3)
    gate.leave(tickets[0])
    (late,), (late_signal,) = fill(gate, 1)
    assert [one.is_set() for one in (*signals[1:], late_signal)] == [True, False, False]
    gate.leave(tickets[2])  # It gives up its place in line.
    assert inside(gate, tickets) == [1]
    gate.leave(tickets[1])
    assert (signals[2].is_set(), late_signal.is_set(), gate.holds(late), gate.ticket_count) == (
        False,
        True,
        True,
        1,
    )


def test_a_gate_widens_by_one_for_each_success_while_others_wait():
    gate = FairSemaphore(threading.Event, 2, 4)
    tickets, _ = fill(gate, 12)
    widths = []
    for ticket, succeeded in zip(tickets, [False, True, True, True], strict=False):
        gate.leave(ticket, succeeded=succeeded)
        widths.append(len(inside(gate, tickets)))
    assert widths == [2, 3, 4, 4]
    for ticket in tickets[:-1]:
        gate.leave(ticket)
    more, _ = fill(gate, 5)
    assert inside(gate, more) == [0, 1, 2]
    for ticket in [*more, tickets[-1]]:
        gate.leave(ticket)
    assert inside(gate, fill(gate, 5)[0]) == [0, 1]  # Idle, it starts low again.


def test_a_gate_with_no_line_does_not_widen():
    gate = FairSemaphore(threading.Event, 2, 4)
    gate.leave(fill(gate, 2)[0][0], succeeded=True)
    assert inside(gate, fill(gate, 3)[0]) == [0]


def test_leaving_is_no_success_unless_it_is_said_to_be():
    gate = FairSemaphore(threading.Event, 1, 2)
    tickets, _ = fill(gate, 3)
    gate.leave(tickets[0])
    assert inside(gate, tickets) == [1]


def test_a_gate_is_one_wide_by_default():
    gate = FairSemaphore(threading.Event)
    tickets, _ = fill(gate, 3)
    gate.leave(tickets[0], succeeded=True)
    assert inside(gate, tickets) == [1]


def test_leaving_again_finishes_what_an_interrupt_left_half_done():
    class Interrupted(threading.Event):
        def set(self):
            self.set = super().set
            raise KeyboardInterrupt

    gate = FairSemaphore(Interrupted)
    tickets, signals = fill(gate, 3)
    with pytest.raises(KeyboardInterrupt):
        gate.leave(tickets[0])
    gate.leave(tickets[0])
    assert (inside(gate, tickets), signals[1].is_set(), gate.ticket_count) == ([1], True, 2)


# The pacer


def turns(pacer, start, count, tokens=0, learned_rate=None):
    """When a caller that is always ready may send."""
    times, now = [], start
    while len(times) < count:
        if wait := pacer.take_turn(now, pacer.gap(tokens, learned_rate)):
            now += max(wait, 1e-12)
        else:
            times.append(now)
    return times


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
    assert turns(Pacer(limit), 10, 4, tokens=100) == [10 + gap * n for n in range(4)]


@pytest.mark.parametrize(("known", "gap"), [(None, 0.125), (2, 0.5), (16, 0.125)])
def test_a_learned_rate_is_one_more_limit(known, gap):
    pacer = Pacer(known and RateLimit(requests_per_second=known))
    assert turns(pacer, 0, 3, learned_rate=8) == [0, gap, gap * 2]


@pytest.mark.parametrize(("late", "wait"), [(0.009, 0.991), (0.011, 1), (30, 1)])
def test_a_late_timer_is_made_up_for_but_idle_time_is_not_saved(late, wait):
    pacer = Pacer(None)
    assert pacer.take_turn(0, 1) == pacer.take_turn(1 + late, 1) == 0
    assert pacer.take_turn(1 + late, 1) == pytest.approx(wait)


@pytest.mark.parametrize("value", [0, -1, math.inf, "1"])
def test_a_limit_is_a_positive_number(value):
    with pytest.raises(ConfigurationError, match="tokens_per_second"):
        RateLimit(tokens_per_second=value)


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


def test_an_estimate_adds_to_the_usage_and_leaves_its_reservation_standing():
    ledger = Ledger(5)
    for _ in range(2):
        ledger.reserve("m", 2, 1.0)
        ledger.add_estimate(billed(2))
    assert ledger.usage.cost == 4
    with pytest.raises(BudgetError):
        ledger.reserve("m", 2, 1.0)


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
        {"give_up_after": 0},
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

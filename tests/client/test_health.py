"""What a client concludes from a host's replies, on a clock that the test moves."""

import math

import pytest

from typesafe_jev import (
    AuthenticationError,
    BudgetError,
    CreditError,
    DeadlineError,
    EndpointError,
    FirewallError,
    InvalidRequestError,
    InvalidResponseError,
    NetworkError,
    OverloadedError,
    RateLimitError,
    RegionError,
    ServerError,
    Usage,
)
from typesafe_jev.client.admission.health import Health, State
from typesafe_jev.client.admission.latency import HedgeAllowance, Latencies
from typesafe_jev.client.admission.pacing import LearnedRate
from typesafe_jev.client.admission.retry import is_about_host, lacks_model
from typesafe_jev.client.admission.stopping import Stop
from typesafe_jev.errors import detailed

START = 100


def after(error, count, seconds=0.0, health=None):
    """A host that gave so many failures, spread over so many seconds."""
    health = health or Health()
    for number in range(count):
        at = START + seconds * number / max(1, count - 1)
        health.sent(at)
        health.failed(error, at, at)
    return health


def waiting(seconds, kind=RateLimitError, **details):
    return detailed(kind("Wait."), retry_after=seconds, **details)


@pytest.mark.parametrize(
    ("error", "count", "seconds", "state"),
    [
        (ServerError(), 4, 60, State.HEALTHY),
        (ServerError(), 5, 0.49, State.HEALTHY),
        (ServerError(), 5, 0.5, State.DOWN),
        (DeadlineError(), 19, 0, State.HEALTHY),
        (OverloadedError(), 20, 0, State.DOWN),
        (RateLimitError(), 200, 1.9, State.HEALTHY),
        (RateLimitError(), 4, 60, State.HEALTHY),
        (RateLimitError(), 5, 2, State.LIMITED),
        (waiting(4.9), 1, 0, State.HEALTHY),
        (waiting(5), 1, 0, State.LIMITED),
        (waiting(5, ServerError, status=503), 1, 0, State.LIMITED),
        (waiting(5, OverloadedError), 1, 0, State.DOWN),
        (waiting(5, ServerError, status=500), 1, 0, State.HEALTHY),
        (EndpointError(), 1, 0, State.HEALTHY),
        *((kind(), 1, 0, State.DOWN) for kind in (AuthenticationError, CreditError, RegionError)),
    ],
)
def test_what_makes_a_host_unavailable(error, count, seconds, state):
    health = after(error, count, seconds)
    assert (health.state, health.available) == (state, state is State.HEALTHY)


def test_an_answer_ends_a_run_of_failures():
    health = after(ServerError(), 4, 1)
    health.answered(START, START + 1)
    for at in range(2, 6):
        health.failed(ServerError(), START + at, START + at)
    assert health.available
    health.failed(ServerError(), START + 6, START + 6)
    assert (health.available, health.answers) == (False, 1)


def test_replies_count_by_when_their_requests_were_sent():
    health = Health()
    health.answered(START, START + 1)
    health.answered(START - 5, START + 1)
    health.failed(CreditError(), START - 0.1, START + 2)
    assert health.available
    health.failed(ServerError(), START, START + 2)
    health.failed(CreditError(), START + 1, START + 2)
    health.answered(START + 0.9, START + 3)
    assert not health.available
    health.answered(START + 1, START + 3)
    assert health.available


def test_a_host_is_stalling_from_a_stall_until_any_reply():
    assert Health().is_stalling is False
    health = after(DeadlineError(), 1)
    assert health.is_stalling
    health.answered(START + 1, START + 1)
    assert health.is_stalling is False
    assert not after(ServerError(), 1, health=after(DeadlineError(), 1)).is_stalling


def test_each_change_is_told_once():
    health = Health()
    told = [health.take_change()]
    after(CreditError(), 3, health=health)
    told += [health.take_change(), health.take_change()]
    health.answered(START + 1, START + 1)
    assert [*told, health.take_change(), health.take_change()] == [
        None,
        State.DOWN,
        None,
        State.HEALTHY,
        None,
    ]


def test_the_cause_is_a_copy_of_the_latest_failure_and_a_pause_ends_with_an_answer():
    health = after(waiting(30), 1)
    health.failed(latest := waiting(60), START + 1, START + 2)
    assert health.cause is not latest
    assert (type(health.cause), str(health.cause), health.cause.retry_after) == (RateLimitError, "Wait.", 60)
    assert (health.pause_left(START + 12), health.pause_left(START + 99)) == (50, 0)
    assert (health.failed_since(START + 1), health.failed_since(START + 1.01)) == (True, False)
    health.answered(START + 3, START + 3)
    assert (health.cause, health.pause_left(START + 12)) == (None, 0)


def test_the_gap_between_probes_doubles_up_to_fifteen_seconds():
    health, now, probes = after(CreditError(), 1), START, []
    while len(probes) < 7:
        wait = health.take_probe(now, max(health.growing_gap, 1))
        probes += [] if wait else [now - START]
        now += wait
    assert probes == [1, 2, 4, 8, 16, 31, 46]


def test_a_pace_outlasts_a_host_unavailable_for_429_but_not_an_outage():
    health = after(RateLimitError(), 5, 2)
    health.sent(START + 50)  # A probe, which is no part of the experiment.
    health.answered(START + 50, START + 50)
    health.sent(START + 50.5)
    assert (health.available, health.rate) == (True, 10)
    health.failed(CreditError(), START + 51, START + 51)
    health.answered(START + 52, START + 52)
    assert health.rate is None


def test_an_overload_points_to_no_rate():
    assert (after(OverloadedError(), 10).rate, after(RateLimitError(), 10).rate) == (None, 10)


def test_refusals_that_follow_our_rate_make_a_host_limited_and_leave_it_available():
    health = after(RateLimitError(), 5)
    for number in range(10):
        health.sent(at := START + 0.05 + number / 10)
        health.failed(RateLimitError(), at, at) if number < 3 else health.answered(at, at)
    assert health.state is State.HEALTHY
    health.sent(START + 1)
    assert (health.state, health.available, health.answers) == (State.LIMITED, True, 7)


def test_stray_refusals_among_answers_point_to_no_rate():
    health = Health()
    for at in range(START, START + 30):
        health.answered(at, at) if at % 3 else health.failed(RateLimitError(), at, at)
    assert health.rate is None


def test_a_failure_that_was_sent_together_with_the_latest_answer_counts():
    health = Health()
    health.answered(START, START)
    assert not after(CreditError(), 1, health=health).available


# The learned rate


def guessed(accepted, refused=5):
    """After a burst at START, of which the refusals are the first to come back."""
    learned = LearnedRate()
    learned.sent(START - 1.01)
    for _ in range(accepted + refused):
        learned.sent(START)
    for _ in range(refused):
        learned.refused(START, START)
    return learned


def period(learned, begins, seconds, sent, refused):
    """The rate after a period's review. The request that prompts it belongs to the next period."""
    for number in range(sent - (begins > 0)):
        learned.sent(START + begins + seconds * (number + 1) / (sent + 1))
    for _ in range(refused):
        learned.refused(START + begins + seconds / 2, START + begins + seconds / 2)
    before = learned.rate
    learned.sent(START + begins + seconds)
    return learned.rate and learned.rate / before


def test_half_of_the_latest_ten_replies_make_a_guess():
    def rate_after(replies):
        learned = LearnedRate()
        for reply in replies:
            learned.refused(START, START) if reply == "x" else learned.answered(START)
        return learned.rate

    assert [rate_after(one) for one in ("xxxx", "x.....xxxx", "x......xxxx")] == [None, 10, None]


@pytest.mark.parametrize(("accepted", "refused", "rate"), [(20, 5, 21), (20, 44, 21), (3, 61, 10)])
def test_the_guess_is_just_above_what_was_accepted_in_the_last_second(accepted, refused, rate):
    learned = guessed(accepted, refused)
    assert (learned.rate, learned.confirmed) == (pytest.approx(rate), False)


def test_the_guess_counts_requests_that_overtook_the_refused_ones_and_were_answered():
    learned = LearnedRate()
    for at in [START] * 5 + [START + 0.1] * 20 + [START + 0.2] * 40:
        learned.sent(at)
    learned.answered(START + 0.1)
    learned.answered(START - 0.5)
    for _ in range(5):
        learned.refused(START, START + 0.3)
    assert learned.rate == pytest.approx(21)


def test_the_guess_counts_the_second_up_to_the_refused_request_however_late_the_refusal_comes():
    learned = LearnedRate()
    for at in [START - 0.6] * 7 + [START - 0.5] * 3 + [START + 0.5] * 25 + [START + 2.5] * 40:
        learned.sent(at)
    for _ in range(5):
        learned.refused(START + 0.5, START + 2.5)
    assert learned.rate == pytest.approx(23 * 1.05)
    for at in (START - 0.6, START - 0.5, START + 0.5, START + 2.5):  # The guess counted the middle two.
        learned.refused(at, START + 2.6)
    assert learned.rate == pytest.approx(21 * 1.05)


@pytest.mark.parametrize(
    ("sent", "refused", "rate", "confirmed"),
    [
        (20, 0, None, False),
        (21, 0, 63, False),
        (40, 9, 63, False),
        (40, 10, 31.5, True),
        (40, 19, 22.05, True),
        (40, 20, 42, True),
        (40, 40, 42, False),
    ],
)
def test_the_first_review(sent, refused, rate, confirmed):
    learned = guessed(40)
    period(learned, 0, 1, sent, refused)
    assert (learned.rate, learned.confirmed) == (pytest.approx(rate), confirmed)


@pytest.mark.parametrize(("refused", "rate"), [(60, 31.5), (30, 31.5), (50, 31.5)])
def test_when_most_are_refused_the_rate_falls_by_half_at_most(refused, rate):
    learned = guessed(40)
    period(learned, 0, 1, 42, 0)
    period(learned, 1, 1, 60, refused)
    assert learned.rate == pytest.approx(rate)


def test_a_real_limit_is_held_for_eight_seconds_and_then_tried_again():
    learned = guessed(40)
    period(learned, 0, 1, 40, 19)
    learned.rate = 21
    assert [period(learned, begins, 2, 42, 2) for begins in (1, 3, 5, 7)] == pytest.approx([1, 1, 1, 1.5])
    assert period(learned, 9, 1, 30, 1) == pytest.approx(1.5)


def test_a_hold_with_no_refusal_ends_early_and_an_idle_pace_is_dropped():
    learned = guessed(40)
    period(learned, 0, 1, 40, 19)
    assert [period(learned, 1, 2, 44, 0), period(learned, 3, 1, 33, 1)] == pytest.approx([1.5, 1.5])
    assert (period(learned, 4, 60, 40, 0), learned.confirmed) == (None, False)
    learned.refused(START + 64, START + 64)
    assert learned.rate is None  # The earlier refusals are forgotten.


@pytest.mark.parametrize(
    ("accepted", "overshoot", "refused", "holds"),
    [(40, 43, 1, True), (40, 43, 9, True), (40, 41, 1, False), (40, 43, 0, False), (3, 43, 1, False)],
)
def test_a_few_refusals_bear_a_guess_out_only_after_a_burst(accepted, overshoot, refused, holds):
    learned = guessed(accepted, 5 + overshoot)
    period(learned, 0, 1, 40, refused)
    assert learned.confirmed is holds


def test_after_a_close_guess_a_hold_with_no_refusal_only_creeps_up():
    learned = guessed(40, 60)
    period(learned, 0, 1, 40, 1)
    rises = [period(learned, begins, 2, 70, 0) for begins in (1, 3, 5, 7)]
    assert rises == pytest.approx([1.05, 1.05, 1.05, 1.5])


def test_a_review_that_comes_late_counts_the_idle_time_too():
    learned = guessed(40)
    for _ in range(30):
        learned.sent(START + 0.5)
    learned.sent(START + 2)
    assert learned.rate is None


# Latency


def latencies(*seconds):
    made = Latencies()
    for one in seconds:
        made.add(one)
    return made


def test_before_any_answer_a_second_is_assumed():
    unknown = latencies()
    assert (unknown.fastest(), unknown.seconds_to_allow()) == (None, 1)
    assert (unknown.hedge_delay(120), unknown.hedge_delay(1.5)) == (1, 0.5)


@pytest.mark.parametrize(
    ("seconds", "delay", "enough"),
    [
        ([0.1] * 96 + [1] * 4, 0.15, 0.17),
        ([0.1] * 95 + [1] * 5, 1, 1.52),
        ([1] * 100 + [0.1] * 96, 0.15, 0.17),
        ([0.1] * 40 + [0.2] * 60, 0.3, 0.32),
        ([0.001], 0.01, 0.0215),
    ],
)
def test_the_delay_and_the_time_to_keep_follow_the_last_hundred_answers(seconds, delay, enough):
    known = latencies(*seconds)
    assert (known.hedge_delay(0), known.seconds_to_allow()) == pytest.approx((delay, enough))
    assert known.fastest() == min(seconds)


@pytest.mark.parametrize(
    ("seconds", "hosts", "share"), [([], 2, 3), ([], 3, 2), ([0.1], 2, 3), ([2.4], 2, 3.6), ([5], 2, 4.5)]
)
def test_an_attempt_has_an_equal_share_of_the_time_or_what_its_host_usually_needs(seconds, hosts, share):
    assert latencies(*seconds).share(6, hosts) == pytest.approx(share)


@pytest.mark.parametrize(
    ("own", "next_hosts", "share"), [(0.1, 0.1, 1), (1, 0.1, 1.5), (5, 0.1, 3), (5, 2.5, 2.23), (5, 9, 1.5)]
)
def test_after_a_stall_the_share_is_short_and_leaves_what_the_next_host_needs(own, next_hosts, share):
    assert latencies(own).share_after_a_stall(6, 2, latencies(next_hosts)) == pytest.approx(share)


def test_a_host_that_stalled_before_its_first_answer_gets_a_short_share():
    assert Latencies().share_after_a_stall(6, 2, latencies(0.1)) == 1


@pytest.mark.parametrize(("requests", "hedges"), [(0, 1), (10, 1), (11, 2), (1000, 10)])
def test_hedged_requests_are_earned_and_few_are_saved(requests, hedges):
    allowance = HedgeAllowance()
    for _ in range(requests):
        allowance.earn()
    assert sum(allowance.take() for _ in range(20)) == hedges


# Whose fault, and giving up


@pytest.mark.parametrize(
    ("error", "hosts"),
    [
        (NetworkError(), True),
        (CreditError(), True),
        (InvalidResponseError(), True),
        (detailed(InvalidResponseError(), usage=Usage()), False),
        (detailed(InvalidRequestError(), fatal=True), True),
        (InvalidRequestError(), False),
        (BudgetError(), False),
        (FirewallError(), False),
    ],
)
def test_which_errors_another_host_might_not_give(error, hosts):
    assert is_about_host(error) is hosts


def test_silence_is_counted_while_a_request_waits_and_ends_with_a_reply():
    stop = Stop(10)
    stop.request_began(START)
    stop.request_began(START + 1)
    stop.request_ended(START + 2, heard=False)
    assert stop.seconds_left(START + 3) == 7
    stop.request_ended(START + 4, heard=False)
    stop.request_began(START + 50)
    assert stop.seconds_left(START + 51) == 5
    stop.last_failure = ServerError()
    stop.request_ended(START + 52, heard=True)
    assert (stop.seconds_left(START + 99), stop.last_failure) == (10, None)
    assert Stop().seconds_left(START) == math.inf


@pytest.mark.parametrize(("failure", "left"), [(None, [9, 7]), (ServerError(), [5, 2])])
def test_a_wait_for_our_own_limit_is_no_silence_unless_a_host_is_failing(failure, left):
    stop = Stop(10)
    stop.request_began(START)
    if failure:
        stop.last_failure = failure
    stop.excuse_until(START + 6, START + 1)
    stop.excuse_until(START + 3, START + 2)
    assert [stop.seconds_left(START + 5), stop.seconds_left(START + 8)] == left


@pytest.mark.parametrize(
    ("error", "lacks"),
    [
        (detailed(InvalidRequestError(), fatal=True), True),
        (InvalidRequestError(), False),
        (CreditError(), False),
    ],
)
def test_which_errors_say_that_a_host_lacks_the_model(error, lacks):
    assert lacks_model(error) is lacks


def test_giving_up_keeps_the_cause_and_each_later_request_gets_an_unbilled_copy():
    stop = Stop(10)
    stop.check()
    stop.last_failure = waiting(30, usage=Usage())
    error = stop.give_up()
    assert (type(error), error.fatal, error.retry_after) == (RateLimitError, True, 30)
    assert stop.give_up() is error
    with pytest.raises(RateLimitError, match=r"^No answer came for 10 s.* Wait\. Raise") as copy:
        stop.check()
    assert (copy.value is error, copy.value.usage, stop.last_failure.fatal) == (False, None, False)


def test_giving_up_with_no_failure_to_blame_is_a_missed_deadline():
    error = Stop(10).give_up()
    assert type(error) is DeadlineError
    assert str(error).startswith("No answer came for 10 s, so nothing more is sent. Raise give_up_after")

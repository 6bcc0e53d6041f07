"""Asking through the cache, a step at a time, on a clock that the test moves."""

import math
import threading
from types import SimpleNamespace

import pytest

from tests.support import ONE
from typesafe_jev import Cache, CacheError, DeadlineError, NoulAnswer, Response, ServerError, Usage
from typesafe_jev.client import clock
from typesafe_jev.client.admission.retry import jitter_source
from typesafe_jev.client.cache import CacheBusy, Entry
from typesafe_jev.client.flows.caching import CachePlace, through_cache
from typesafe_jev.client.flows.steps import Wait, Work
from typesafe_jev.client.flows.waiting import Deadline
from typesafe_jev.wire.request import EncodedQuestions

SENDING = object()


def answered(noul, model="jev-1.14.0"):
    return Response(
        answers={"q": NoulAnswer(noul=noul)}, model=model, usage=Usage(requests=1), request_id="r"
    )


class Client:
    """As much of one as the flow needs. Every answer that it pays for is 0.9."""

    def __init__(self, path):
        self.cache, self.now, self.events, self.model = Cache(path), 100.0, [], "jev-latest"
        self.queues = SimpleNamespace(under_way={}, new_signal=threading.Event)

    def new_emitter(self):
        return lambda kind, **fields: self.events.append((kind, fields))

    def ask(self, deadline=None, keys=(b"key",)):
        def send():
            yield SENDING
            return answered(0.9)

        places = [CachePlace(key, self.model, "host") for key in keys]
        questions, deadline = EncodedQuestions(ONE), deadline or Deadline(60)
        return through_cache(self, self.cache, places, lambda: places[0], questions, deadline, send())

    def sending(self, *args, **options):
        """A flow that has missed the cache and awaits its reply."""
        flow = self.ask(*args, **options)
        assert flow.send(next(flow).call()) is SENDING
        return flow

    def finish(self, flow, failure=None):
        """Perform its steps. With a `failure`, every use of the file raises that."""
        try:
            step = next(flow)
            while True:
                if isinstance(step, Work):
                    step = flow.throw(failure) if failure else flow.send(step.call())
                else:
                    self.now += step.seconds if isinstance(step, Wait) else 0
                    step = next(flow)
        except StopIteration as end:
            return end.value


@pytest.fixture
def client(tmp_path, monkeypatch):
    client = Client(tmp_path / "cache.sqlite")
    monkeypatch.setattr(clock, "now", lambda: client.now)
    monkeypatch.setattr(jitter_source, "random", lambda: 0.625)  # So a lock is tried 32 times a second.
    return client


def reading(response):
    return response.answers["q"].noul, response.cached


def test_a_key_is_paid_for_once(client):
    responses = [client.finish(client.ask(keys=[key])) for key in (b"a", b"b", b"a")]
    assert [reading(one) for one in responses] == [(0.9, False), (0.9, False), (0.9, True)]
    assert (client.queues.under_way, client.events) == ({}, [])


def test_an_answer_is_looked_for_under_each_key_and_stored_under_the_first(client):
    orders = [b"a", b"b"], [b"b"], [b"c", b"a"], [b"c"]
    assert [client.finish(client.ask(keys=keys)).cached for keys in orders] == [False, False, True, False]


def test_a_paid_answer_is_stored_even_if_the_call_is_cancelled(client):
    assert next(client.sending()).even_if_cancelled


def test_a_hit_is_shared_with_those_who_waited_for_the_look(client):
    client.finish(client.ask())
    leader, follower = client.ask(), client.ask()
    look, _ = next(leader), next(follower)
    with pytest.raises(StopIteration):
        leader.send(look.call())
    assert reading(client.finish(follower, CacheError())) == (0.9, True)


def test_only_identical_requests_wait_and_they_need_no_file(client):
    leader, follower = client.sending(), client.ask()
    client.sending(keys=[b"other"]).close()
    wait = next(follower)
    assert (wait.seconds, wait.signal.is_set()) == (60, False)
    client.finish(leader)
    assert wait.signal.is_set()
    assert reading(client.finish(follower, CacheError())) == (0.9, True)


@pytest.mark.parametrize("ending", [ServerError, GeneratorExit])
def test_a_follower_leads_once_its_leader_fails_or_is_cancelled(client, ending):
    leader, follower = client.sending(), client.ask(Deadline(0.5))
    wait = next(follower)
    with pytest.raises(ending):
        leader.throw(ending())
    assert wait.signal.is_set()
    assert reading(client.finish(follower)) == (0.9, False)


def test_a_follower_gives_up_at_its_deadline_and_leaves_the_leader_in_place(client):
    leader = client.sending()
    for _ in range(2):
        with pytest.raises(DeadlineError):
            client.finish(client.ask(Deadline(2)))
    assert (client.now, reading(client.finish(leader))) == (104, (0.9, False))


def test_a_patient_deadline_stands_still_behind_a_leader_and_at_the_file(client):
    leader, deadline = client.sending(), Deadline(2, patient=True)
    follower = client.ask(deadline)
    assert next(follower).seconds == math.inf
    client.now += 30
    leader.close()
    look = next(follower)
    client.now += 30
    assert (follower.send(look.call()), deadline.remaining()) == (SENDING, 2)


def test_an_answer_that_another_stored_first_goes_to_the_leader_and_its_followers(client):
    leader, follower = client.sending(), client.ask()
    next(follower)
    client.cache._put(b"key", client.model, Entry.of(answered(0.1, "first")))
    led, followed = client.finish(leader), client.finish(follower)
    assert (reading(led), led.model, led.usage.requests) == ((0.1, False), "first", 1)
    assert (reading(followed), followed.model) == ((0.1, True), "first")


def test_a_locked_file_is_tried_again_after_a_jittered_wait(client):
    flow = client.ask()
    next(flow)
    assert flow.throw(CacheBusy()) == Wait(1 / 32)
    assert reading(client.finish(flow)) == (0.9, False)


@pytest.mark.parametrize(("failure", "waited"), [(CacheBusy("why"), 8 - 1 / 32), (CacheError("why"), 0)])
def test_before_sending_an_unusable_file_is_an_error(client, failure, waited):
    with pytest.raises(CacheError, match="why") as caught:
        client.finish(client.ask(Deadline(8)), failure)
    assert (type(caught.value), client.now - 100) == (CacheError, waited)


@pytest.mark.parametrize(("timeout", "waited"), [(60, 5), (1, 1)])
def test_a_lock_holds_back_a_paid_answer_for_five_seconds_at_most(client, caplog, timeout, waited):
    leader, follower = client.sending(Deadline(timeout)), client.ask()
    next(follower)
    assert reading(client.finish(leader, CacheBusy("It is locked."))) == (0.9, False)
    assert client.now - 100 == waited - 1 / 32
    assert reading(client.finish(follower)) == (0.9, True)
    assert client.events == [("cache", {"error": "CacheError", "request_id": "r"})]
    assert "not stored in the cache. It is locked." in caplog.text


def test_a_hit_names_the_host_that_answered_for_the_leader_and_for_a_follower(client):
    leader, follower = client.sending(), client.ask()
    next(follower)
    client.finish(leader)
    assert (client.finish(follower).host, client.finish(client.ask()).host) == ("host", "host")

"""The mock as one function from a request to a reply. Every way of reaching it goes through `Core.handle`."""

import os
import threading
import time
from collections import deque
from functools import cached_property
from typing import Any

from .errors import MockError
from .log import LoggedRequest, RequestLog, without_credentials
from .recordings.recorder import Recorder
from .recordings.replay import Replay
from .rules import faults
from .rules.conditions import Asked, StateView
from .rules.faults import Throttle
from .rules.rule import Rule
from .rules.script import Script
from .service import checks
from .service.assets import with_stable_references
from .service.body import Body, read_body
from .service.checks import Accepted
from .service.messages import Incoming, Outgoing, Rejection
from .service.readings import default_reading, drifted, fingerprint, wire_answer
from .settings import Settings

_MAX_REPEAT_COUNTS = 200_000
_MAX_UNOPENED_BYTES = 2**20


class _Exchange:
    """One request. Its body is read only when something needs it, and once."""

    def __init__(self, incoming: Incoming, settings: Settings) -> None:
        self.incoming, self.settings = incoming, settings
        self.faults: list[str] = []
        self.from_edge = False

    @cached_property
    def body(self) -> Body | Rejection | None:
        try:
            return read_body(self.incoming) if self.incoming.path == checks.ASK else None
        except Rejection as rejection:
            return rejection.detached()

    @cached_property
    def accepted(self) -> Accepted | Rejection | None:
        if not isinstance(self.body, Body):
            return self.body
        try:
            return checks.check_content(self.body, self.incoming.headers, self.settings.token_factor)
        except Rejection as rejection:
            return rejection.detached()

    @cached_property
    def questions(self) -> list[Asked]:
        if not isinstance(accepted := self.accepted, Accepted):
            return []
        view = StateView(accepted.state)
        return [
            Asked(
                name, fields["type"], fields.get("instructions"), fields.get("criteria"), accepted.model, view
            )
            for name, fields in accepted.questions.items()
        ]


class Core:
    def __init__(self, settings: Settings, api_key: str | None) -> None:
        self.lock = threading.RLock()
        self.api_key = api_key
        self.replay: Replay | None = None
        self.recorder: Recorder | None = None
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        with self.lock:
            self.script, self.log = Script(), RequestLog()
            self.errors: deque[str] = deque(maxlen=100)
            self._repeats: dict[bytes, int] = {}
            self.configure(self.settings)
            if self.replay:
                self.replay.served.clear()

    def configure(self, settings: Settings) -> None:
        with self.lock:
            self.settings = settings
            self._throttle = Throttle(settings.requests_per_second, settings.tokens_per_second)

    def add(self, *rules: Rule) -> None:
        if (self.replay or self.recorder) and any(rule._values for rule in rules):
            raise MockError("A mock that records or replays takes faults, but no answer rules.")
        with self.lock:
            for rule in rules:
                self.script.add(rule)

    def handle(self, incoming: Incoming) -> Outgoing:
        exchange = _Exchange(incoming, self.settings)
        try:
            reply = self._reply(exchange)
            while fault := self._fault(exchange, faults.DELIVERY.keys() - exchange.faults):
                fault[0].disturb(reply)
        except MockError as error:
            self.errors.append(str(error))
            reply = error._rejection().reply()
        if not exchange.from_edge:
            reply.headers.setdefault("x-typesafe-request-id", _request_id())
        if not self.recorder:
            reply.headers["x-jev-mock"] = "any-key" if self.api_key is None else "one-key"
        self._write_log(exchange, reply)
        return reply

    def _reply(self, exchange: _Exchange) -> Outgoing:
        incoming = exchange.incoming
        if fault := self._fault(exchange, faults.EDGE):
            exchange.from_edge = True
            return fault[0].refusal()
        if incoming.method == "OPTIONS" and "origin" in incoming.headers:
            return Outgoing(400, b"Disallowed CORS origin", {"content-type": "text/plain; charset=utf-8"})
        try:
            checks.check_route(incoming)
            checks.check_key(incoming.headers, self.api_key)
            if fault := self._fault(exchange, faults.REFUSALS):
                return fault[0].refusal()
            reply = self._answer(exchange)
        except Rejection as rejection:
            return rejection.reply()
        if reply.status == 200 and (fault := self._fault(exchange, faults.MALFORMED)):
            return faults.MALFORMED[fault[0].name](reply, fault[1])
        return reply

    def _fault(self, exchange: _Exchange, names: Any) -> tuple[faults.Fault, str] | None:
        if not self.script.rules:
            return None
        with self.lock:
            found = self.script.fault(names, lambda: exchange.questions, self.settings.seed)
        if found:
            exchange.faults.append(found[0].name)
        return found

    def _answer(self, exchange: _Exchange) -> Outgoing:
        if isinstance(body := exchange.body, Rejection):
            return body.reply()
        if self.recorder:
            return self.recorder.forward(exchange.incoming, body)
        if self.replay:
            with self.lock:
                return Outgoing.json(*self.replay.reply(body))
        if isinstance(accepted := exchange.accepted, Rejection):
            return accepted.reply()
        if accepted is None:
            return Outgoing.json(200, checks.MODEL_LIST)
        with self.lock:
            if refusal := self._throttle.refusal(accepted.tokens):
                return refusal
            answers = self._answers(accepted, exchange.questions)
        usage = {"input_tokens": accepted.tokens, "output_tokens": accepted.counter.output(answers)}
        return Outgoing.json(200, {"model": accepted.version, "answers": answers, "usage": usage})

    def _answers(self, accepted: Accepted, questions: list[Asked]) -> dict[str, Any]:
        settings, answers = self.settings, {}
        state, contents = with_stable_references([accepted.state, accepted.questions], accepted.images)
        state_key = fingerprint(settings.seed, state)
        for asked in questions:
            question, key = accepted.questions[asked.id], state_key + fingerprint(contents[asked.id])
            reading = self.script.reading(asked, question, strict=settings.strict) or default_reading(
                key, question
            )
            if settings.drift:
                # Counted for each content, so the order in which different requests arrive does not matter.
                if len(self._repeats) >= _MAX_REPEAT_COUNTS:
                    self._repeats.clear()
                repeat = self._repeats[key] = self._repeats.get(key, 0) + 1
                is_distribution = asked.type in ("choice", "score")
                reading = drifted(
                    reading, b"%b%d" % (key, repeat), settings.drift, is_distribution=is_distribution
                )
            answers[asked.id] = wire_answer(question, reading)
        return answers

    def _write_log(self, exchange: _Exchange, reply: Outgoing) -> None:
        incoming, body = exchange.incoming, vars(exchange).get("body")  # It is not opened just for the log.
        unopened = incoming.body if len(incoming.body) < _MAX_UNOPENED_BYTES else b""
        entry = LoggedRequest(
            method=incoming.method,
            path=incoming.path,
            status=reply.status,
            headers=without_credentials(incoming.headers),
            faults=tuple(exchange.faults),
            _sent=body.json if isinstance(body, Body) else unopened,
            _replied=reply.body,
        )
        with self.lock:
            self.log.add(entry)


def _request_id() -> str:
    """A UUIDv7, as the service's are."""
    tail = os.urandom(10).hex()
    return f"req_{time.time_ns() // 1_000_000:012x}7{tail[:3]}8{tail[3:18]}"

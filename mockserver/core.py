"""The mock as one function from a request to a reply. Every way of reaching it goes through `Core.handle`.

A request is checked in the same order as on its way to the real service: faults at the network's edge, the
route, the key, the account, and only then the body. The reply is made in the service's format, translated
into the provider's, and logged.

`handle` runs on any number of threads at once. `lock` guards the log and changes to the script, and is never
held while a rule is tried, since a rule may run a user's function.
"""

import threading
from collections import deque
from collections.abc import Collection
from typing import Any

from pydantic_core import to_json

from .environment import DUMMY_KEY
from .errors import MockError
from .exchange import Exchange
from .instances import Instances
from .log import LoggedRequest, RequestLog, without_credentials
from .problems import Found, Problems, drained
from .recordings.format import repeat_of
from .recordings.recorder import Recorder
from .recordings.replay import Replay
from .rules import faults
from .rules.faults import Fault, Throttle
from .rules.repeats import Repeats
from .rules.rule import Rule
from .rules.script import Script
from .service import checks
from .service.assets import with_stable_references
from .service.checks import Accepted
from .service.messages import MOCK_HEADER, Incoming, Outgoing, Rejection, shortened
from .service.readings import default_reading, drifted, fingerprint
from .settings import Settings

_KEPT_ERRORS = 100
_NONE_SEEDED: frozenset[str] = frozenset()


class Core:
    def __init__(self, settings: Settings, api_key: str | None) -> None:
        self.lock = threading.RLock()
        self.api_key = api_key
        self.replay: Replay | None = None
        self.recorder: Recorder | None = None
        self.intercepted: tuple[str, ...] = ()
        """The hosts named with --intercept, which a sealed run sends here."""
        # These are reported at the end of a whole run, so neither `reset` nor `restart` clears them.
        self.was_reached = False
        self.problems = Problems()
        self.instances = Instances()
        self._unknown_routes: deque[str] = deque(maxlen=_KEPT_ERRORS)
        self.script = Script()
        self._starting_settings = settings
        self._begin(settings)

    def _begin(self, settings: Settings) -> None:
        """Become a mock that no request has reached."""
        self.log = RequestLog()
        self.errors: deque[str] = deque(maxlen=_KEPT_ERRORS)
        self._repeats = Repeats()
        self.configure(settings, until_restart=True)
        if self.replay:
            self.replay.rewind()

    def reset(self) -> None:
        """Forget every rule and request. The settings stay."""
        with self.lock:
            self._find_mistaken_rules()
            self.script = Script()
            self.problems.note_log_was_emptied([])
            self._begin(self.settings)

    def restart(self) -> None:
        """Forget the requests, and undo all that was done through the control API."""
        with self.lock:
            self._find_mistaken_rules()
            self.script.restart()
            self.problems.note_log_was_emptied(self.script.rules)
            self._begin(self._starting_settings)

    def new_instance(self) -> "Core":
        """A mock that is as this one would be after `restart`."""
        instance = Core(self._starting_settings, self.api_key)
        instance.script = self.script.fresh_copy()
        instance.replay = self.replay and self.replay.fresh_copy()
        instance._unknown_routes = self._unknown_routes
        instance.problems.announce = self.problems.announce
        for rule in instance.script.rules:
            instance.problems.watch(rule, 0)
        return instance

    def follow(self, server: "Core") -> None:
        """Take over the two things that are the whole server's, and may change while an instance is open."""
        self.recorder = server.recorder
        self.intercepted = server.intercepted

    def configure(self, settings: Settings, *, until_restart: bool = False) -> None:
        with self.lock:
            if not until_restart:
                self._starting_settings = settings
            self.settings = settings
            self._throttle = Throttle(settings.requests_per_second, settings.tokens_per_second)

    def add(self, *rules: Rule, until_restart: bool = False) -> None:
        if (self.replay or self.recorder) and any(rule._values for rule in rules):
            raise MockError("A mock that records or replays takes faults, but no answer rules.")
        with self.lock:
            self.script.add(rules, until_restart=until_restart)
            for rule in rules:
                self.problems.watch(rule, self.log.count)

    def remove(self, rule_id: str) -> bool:
        """False if there is no such rule."""
        with self.lock:
            rule = self.script.remove(rule_id)
            if rule:  # A test that tidies up after itself must not hide a misspelt rule.
                self.problems.find_mistaken_rules([rule], self.log.entries, self.log.count)
            return rule is not None

    def add_written(self, rule: Rule) -> None:
        """Add a rule that was written in Python, perhaps by the test itself."""
        self.add(rule)
        self.problems.note_written(rule)

    def read_errors(self) -> list[str]:
        """The latest misses, for a test that expects them."""
        self.problems.note_misses_were_read()
        return list(self.errors)

    def inherit(self, wider: "Core") -> None:
        """Start from the mock of a wider pytest scope.

        Its rules come first, with their hits reset. Its recording and settings apply where this has none.
        """
        own_settings = self.settings.model_dump(exclude_unset=True)
        self.configure(wider.settings.changed(own_settings))
        if self.replay is None and wider.replay:
            self.replay = wider.replay
            self.replay.rewind()
        self.recorder = self.recorder or wider.recorder
        self.instances.also_serve(wider.instances)
        for rule in wider.script.rules:
            rule._rewind()
            rule._was_used = False
        own_rules = self.script.rules
        self.script = Script()
        self.add(*wider.script.rules, *own_rules)

    @property
    def client_key(self) -> str:
        """A key that this mock accepts, to give to its clients."""
        return self.api_key or DUMMY_KEY

    @property
    def may_be_slow(self) -> bool:
        """Whether a request may wait on an upstream or on a user's code, and so needs a thread of its own."""
        return self.recorder is not None or self.script.may_be_slow

    def cache_scope(self) -> str:
        """A digest of all that decides the answers, under which a client's cache may keep them."""
        settings = self.settings.model_dump(exclude={"requests_per_second", "tokens_per_second"})
        sources = [source and source.digest for source in (self.replay, self.recorder)]
        with self.lock:
            return fingerprint(settings, sources, self.script.digest().hex()).hex()[:32]

    def take_problems(self, *, even_if_read: bool = False) -> list[str]:
        """What must fail the test or the run since the last call, here or in any instance."""
        found = self.take_own_problems()
        own = found.all if even_if_read else found.unread
        return list(dict.fromkeys(own + self.instances.take_problems(even_if_read=even_if_read)))

    def take_own_problems(self) -> Found:
        with self.lock:
            self._find_mistaken_rules()
            return self.problems.take()

    def _find_mistaken_rules(self) -> None:
        self.problems.find_mistaken_rules(self.script.rules, self.log.entries, self.log.count)

    def take_unknown_routes(self) -> list[str]:
        return [f"The mock has no route for {one!a}." for one in drained(self._unknown_routes)]

    def handle(self, incoming: Incoming) -> Outgoing:
        exchange = Exchange(incoming, self.settings, self.intercepted)
        disturbances = []
        try:
            if self.script.has_faults:
                exchange.due = self.script.due(exchange, exchange.settings.seed)
                exchange.may_meet_faults = True
            reply = self._reply(exchange)
            if exchange.may_meet_faults and reply.delivery != "refuse":
                disturbances = self._disturbances(exchange)
        except MockError as error:
            reply = self.miss(error)
        if not reply.is_relayed:
            self.mark(reply)
        if reply.from_service:
            reply = exchange.dialect.dress(reply, exchange.opened_call)
        for fault in disturbances:
            fault.disturb(reply)
        self._write_log(exchange, reply)
        return reply

    def miss(self, error: MockError) -> Outgoing:
        """Note that a request could not be answered, and give the reply that says why."""
        self.errors.append(str(error))
        self.problems.note_miss(str(error))
        return error._rejection().reply()

    def mark(self, reply: Outgoing) -> None:
        """Say that a reply is the mock's. The value tells `jev-mock check` whether a key can be wrong."""
        reply.headers[MOCK_HEADER] = "any-key" if self.api_key is None else "one-key"

    def _reply(self, exchange: Exchange) -> Outgoing:
        incoming = exchange.incoming
        if fault := self._fault(exchange, faults.BEFORE_THE_SERVICE):
            return fault[0].refusal()
        if incoming.method == "OPTIONS" and "origin" in incoming.headers:
            return Outgoing(400, b"Disallowed CORS origin", {"content-type": "text/plain; charset=utf-8"})
        if exchange.purpose is None:
            host = incoming.headers.get("host", "")
            self._unknown_routes.append(shortened(f"{incoming.method} {host}{exchange.arrived.path}"))
        try:
            exchange.check_route()
            exchange.dialect.check_key(incoming.headers, self.api_key)
            if fault := self._fault(exchange, faults.REFUSALS):
                return fault[0].refusal()
            reply = self._answer(exchange) if exchange.purpose == "ask" else self._list_models(exchange)
        except Rejection as rejection:
            return rejection.reply()
        if reply.status == 200 and (fault := self._fault(exchange, faults.MALFORMED)):
            reply = faults.MALFORMED[fault[0].name](reply, fault[1])
            reply.is_relayed = False  # Whoever gave the answers, the mock has changed them.
        return reply

    def _fault(self, exchange: Exchange, names: Collection[str]) -> tuple[Fault, str] | None:
        if not exchange.may_meet_faults:
            return None
        if found := self.script.fault(names, exchange, exchange.settings.seed):
            exchange.faults.append(found[0].name)
        return found

    def _disturbances(self, exchange: Exchange) -> list[Fault]:
        """The faults in delivering the reply, such as a delay or a cut. One of each kind can apply."""
        tried = [self._fault(exchange, (name,)) for name in self.script.delivery_faults]
        return [found[0] for found in tried if found]

    def _list_models(self, exchange: Exchange) -> Outgoing:
        if own := exchange.dialect.model_list(exchange.incoming):
            return Outgoing.json(200, own)
        return self._recorded(exchange) or Outgoing.json(200, checks.MODEL_LIST)

    def _recorded(self, exchange: Exchange) -> Outgoing | None:
        """The upstream's or the recording's reply, if this mock has either."""
        call = exchange.opened_call
        body = call and call.body
        if call and self.replay:
            body = self.replay.as_recorded(call)
        repeat = repeat_of(exchange.arrived.headers)
        if recorder := self.recorder:
            return recorder.reply(exchange.for_the_service(), body, repeat)
        return self.replay.reply(body, repeat) if self.replay else None

    def _answer(self, exchange: Exchange) -> Outgoing:
        call = exchange.call()
        if isinstance(call, Outgoing):
            return call
        if recorded := self._recorded(exchange):
            return recorded
        accepted = exchange.accepted()
        if isinstance(accepted, Outgoing):
            return accepted
        if refusal := self._throttle.refusal(accepted.tokens):
            return refusal
        answers = self._answers(exchange, accepted)
        usage = {"input_tokens": accepted.tokens, "output_tokens": accepted.counter.output(answers)}
        return Outgoing(200, to_json({"model": accepted.version, "answers": answers, "usage": usage}))

    def _answers(self, exchange: Exchange, accepted: Accepted) -> dict[str, Any]:
        settings, script = exchange.settings, self.script
        state = with_stable_references(accepted.state, accepted.images)
        state_key = fingerprint(settings.seed, state, *accepted.shared_images)
        seen_by_rules = {}
        if script.rules or settings.strict:
            seen_by_rules = {one.id: one for one in exchange.questions()}
        answers = {}
        for (name, question), question_key in zip(
            accepted.questions.items(), accepted.question_keys, strict=True
        ):
            key = state_key + question_key
            asked = seen_by_rules.get(name)
            scripted = asked and script.reading(asked, question, exchange, strict=settings.strict)
            if asked and not scripted:
                exchange.seeded.append(name)
            reading = scripted or default_reading(key, question)
            if settings.model_drift and accepted.version != checks.CURRENT_VERSION:
                reading = drifted(reading, question, key + accepted.version.encode(), settings.model_drift)
            if settings.drift:
                reading = drifted(reading, question, self._repeats.next_key(key), settings.drift)
            answers[name] = exchange.dialect.answer(question, reading)
        return answers

    def _write_log(self, exchange: Exchange, reply: Outgoing) -> None:
        rule_ids = {}
        for rule in exchange.applied:
            rule._note_use()
            rule_ids[rule._id] = True
        entry = LoggedRequest(
            method=exchange.arrived.method,
            path=exchange.arrived.path,
            status=reply.status,
            headers=without_credentials(exchange.arrived.headers),
            faults=tuple(exchange.faults),
            provider=exchange.provider,
            _sent=exchange.json_for_the_log(),
            _replied=reply.body,
            _seeded=frozenset(exchange.seeded) if exchange.seeded and reply.status == 200 else _NONE_SEEDED,
            _rule_ids=tuple(rule_ids),
        )
        with self.lock:
            self.log.add(entry)

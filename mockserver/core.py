"""The mock as one function from a request to a reply. Every way of reaching it goes through `Core.handle`.

A request meets the same checks, in the same order, as on its way to the real service:

1. Faults in the network in front of the service, such as a firewall.
2. The route, and then the key.
3. Faults in which the service refuses the request, such as an account that is out of credit.
4. The body, and then the rate limits.

The answers come from a recording or an upstream server, if the mock has either. Otherwise each question is
answered by a rule, or else by a *seeded reading*, which is made up from the seed and the request's content.
The reply is made in the service's format, translated into the provider's format, and logged.

A *miss* is a request that the mock cannot answer as its user meant, such as one that a recording lacks. It
gets an error reply, and it is also noted in `problems`, in case the code under test swallows that error.

`handle` runs on any number of threads at once. `lock` guards the log and changes to the script. It is never
held while a rule is tried, since a rule may run a user's function.
"""

import threading
from collections import deque
from collections.abc import Collection
from typing import Any

from pydantic_core import to_json

from .environment import DUMMY_KEY
from .errors import MockError, reply_for
from .exchange import Exchange
from .instances import Instances
from .log import RequestLog, log_entry
from .problems import ProblemReport, Problems, drain
from .recordings.format import repeat_of
from .recordings.recorder import Recorder
from .recordings.replay import Replay
from .rules import faults
from .rules.faults import Fault
from .rules.repeats import Repeats
from .rules.rule import ScriptedRule
from .rules.script import Script, TriggeredFault
from .rules.throttle import Throttle
from .service import checks
from .service.assets import with_stable_references
from .service.checks import Accepted
from .service.messages import MOCK_HEADER, Incoming, Outgoing, Rejection, shortened
from .service.readings import default_reading, drifted, fingerprint
from .settings import Settings

_KEPT_ERRORS = 100


class Core:
    """The state of one mock. A `MockJev` has a core, and so does each instance of a served mock."""

    def __init__(self, settings: Settings, api_key: str | None) -> None:
        self.lock = threading.RLock()
        self.api_key = api_key
        """The only key to accept, or None to accept any."""
        self.replay: Replay | None = None
        self.recorder: Recorder | None = None
        self.intercepted: tuple[str, ...] = ()
        """The hosts, other than the providers' own, whose requests are sent to this mock."""
        self.script = Script()
        self._starting_settings = settings
        """The settings that `restart` goes back to."""

        # The next four are reported at the end of a whole run, so neither `reset` nor `restart` clears them.
        self.was_reached = False
        self.problems = Problems()
        self.instances = Instances()
        self._unknown_routes: deque[str] = deque(maxlen=_KEPT_ERRORS)

        self._start_afresh(settings)

    # Setting the mock up

    def _start_afresh(self, settings: Settings) -> None:
        """Forget every request, and take these settings."""
        self.log = RequestLog()
        self.errors: deque[str] = deque(maxlen=_KEPT_ERRORS)
        self._repeats = Repeats()
        self.configure(settings, until_restart=True)
        if self.replay:
            self.replay.rewind()

    def reset(self) -> None:
        """Forget every rule and request, but keep the settings. This is `MockJev.reset`."""
        with self.lock:
            self._find_mistaken_rules()  # The search needs the log, which is about to be emptied.
            self.script = Script()
            self.problems.note_log_was_emptied(remaining_rules=[])
            self._start_afresh(self.settings)

    def restart(self) -> None:
        """Forget every request, and undo all that was done through the control API. This is its `reset`."""
        with self.lock:
            self._find_mistaken_rules()
            self.script.restart()
            self.problems.note_log_was_emptied(remaining_rules=self.script.rules)
            self._start_afresh(self._starting_settings)

    def new_instance(self) -> "Core":
        """Make a separate mock, in the state that this one would have after `restart`."""
        instance = Core(self._starting_settings, self.api_key)
        instance.script = self.script.fresh_copy()
        if self.replay:
            instance.replay = self.replay.fresh_copy()
        instance._unknown_routes = self._unknown_routes
        instance.problems.announce = self.problems.announce
        for rule in instance.script.rules:
            instance.problems.watch(rule, requests_so_far=0)
        return instance

    def follow(self, server: "Core") -> None:
        """Bring an instance up to date with what it shares with its server, which may have changed."""
        self.recorder = server.recorder
        self.intercepted = server.intercepted

    def configure(self, settings: Settings, *, until_restart: bool = False) -> None:
        with self.lock:
            if not until_restart:
                self._starting_settings = settings
            self.settings = settings
            self._throttle = Throttle(settings.requests_per_second, settings.tokens_per_second)

    def add(self, *rules: ScriptedRule, until_restart: bool = False) -> None:
        if (self.replay or self.recorder) and any(rule.values for rule in rules):
            raise MockError("A mock that records or replays takes faults, but no answer rules.")
        with self.lock:
            self.script.add(rules, until_restart=until_restart)
            for rule in rules:
                self.problems.watch(rule, requests_so_far=self.log.count)

    def add_written(self, rule: ScriptedRule) -> None:
        """Add a rule that was written in Python, perhaps by the test itself."""
        self.add(rule)
        self.problems.note_written(rule)

    def remove(self, rule_id: str) -> bool:
        """Remove a rule. Returns False if there is no such rule."""
        with self.lock:
            rule = self.script.remove(rule_id)
            if rule:  # A test that tidies up after itself must not hide a misspelt rule.
                self.problems.find_mistaken_rules([rule], self.log)
            return rule is not None

    def require_no_answer_rules(self) -> None:
        """Call this before recording or replaying, when an answer rule would silently never apply."""
        if any(rule.values for rule in self.script.rules):
            raise MockError("A mock that has answer rules cannot record or replay.")

    def inherit(self, wider: "Core") -> None:
        """Start from the mock of a wider pytest scope, such as the module's.

        The wider mock's rules go before this mock's own, with their hits reset. Its recording and its
        settings apply unless this mock was given its own.
        """
        own_settings = self.settings.model_dump(exclude_unset=True)
        self.configure(wider.settings.changed(own_settings))
        if self.replay is None and wider.replay:
            self.replay = wider.replay
            self.replay.rewind()
        self.recorder = self.recorder or wider.recorder
        self.instances.also_serve(wider.instances)
        for rule in wider.script.rules:
            rule.rewind()
            rule.was_used = False
        own_rules = self.script.rules
        self.script = Script()
        self.add(*wider.script.rules, *own_rules)

    # What clients and servers need to know

    @property
    def client_key(self) -> str:
        """A key that this mock accepts, to give to its clients."""
        return self.api_key or DUMMY_KEY

    @property
    def may_be_slow(self) -> bool:
        """Whether a request may wait on an upstream or on a user's code, and so needs a thread of its own."""
        return self.recorder is not None or self.script.may_be_slow

    def cache_scope(self) -> str:
        """A digest of everything that decides the answers.

        A client's cache files this mock's answers under the digest, so only an equal mock gets them back.
        """
        settings = self.settings.model_dump(exclude={"requests_per_second", "tokens_per_second"})
        source_digests = [source and source.digest for source in (self.replay, self.recorder)]
        with self.lock:
            return fingerprint(settings, source_digests, self.script.digest().hex()).hex()[:32]

    # Reporting problems

    def read_errors(self) -> list[str]:
        """The latest misses. Whoever reads them is taken to expect them, so they will not fail the test."""
        self.problems.note_misses_were_read()
        return list(self.errors)

    def take_problems(self, *, even_if_read: bool = False) -> list[str]:
        """The problems since the last call that must fail the test or the run, here or in any instance."""
        report = self.take_own_problems()
        own_problems = report.all if even_if_read else report.unread
        instance_problems = self.instances.take_problems(even_if_read=even_if_read)
        return list(dict.fromkeys(own_problems + instance_problems))

    def take_own_problems(self) -> ProblemReport:
        with self.lock:
            self._find_mistaken_rules()
            return self.problems.take()

    def _find_mistaken_rules(self) -> None:
        self.problems.find_mistaken_rules(self.script.rules, self.log)

    def take_unknown_routes(self) -> list[str]:
        return [f"The mock has no route for {route!a}." for route in drain(self._unknown_routes)]

    # Answering a request

    def handle(self, incoming: Incoming) -> Outgoing:
        exchange = Exchange(incoming, self.settings, self.intercepted)
        delivery_faults = []
        try:
            if self.script.has_faults:
                exchange.due_rules = self.script.advance_schedules(exchange, exchange.settings.seed)
                exchange.may_meet_faults = True
            reply = self._reply(exchange)
            if exchange.may_meet_faults and reply.delivery != "refuse":
                delivery_faults = self._delivery_faults(exchange)
        except MockError as error:
            reply = self.miss(error)

        if not reply.is_relayed:
            self.mark(reply)
        if reply.from_service:
            reply = exchange.dialect.translate_reply(reply, exchange.opened_call)
        for fault in delivery_faults:
            fault.change_delivery(reply)

        for rule in exchange.applied_rules:
            rule.note_use()
        entry = log_entry(exchange, reply)
        with self.lock:
            self.log.add(entry)
        return reply

    def miss(self, error: MockError) -> Outgoing:
        """Note that a request could not be answered, and return the reply that says why."""
        self.errors.append(str(error))
        self.problems.note_miss(str(error))
        return reply_for(error)

    def mark(self, reply: Outgoing) -> None:
        """Add the header that says that a reply is the mock's.

        Its value tells `jev-mock check` whether there is any point in trying a wrong key.
        """
        reply.headers[MOCK_HEADER] = "any-key" if self.api_key is None else "one-key"

    def _reply(self, exchange: Exchange) -> Outgoing:
        incoming = exchange.incoming
        if triggered := self._trigger_fault(exchange, faults.BEFORE_THE_SERVICE):
            return triggered.fault.refusal()
        if incoming.method == "OPTIONS" and "origin" in incoming.headers:
            # The service refuses a browser's preflight request in the same way.
            return Outgoing(400, b"Disallowed CORS origin", {"content-type": "text/plain; charset=utf-8"})
        if exchange.purpose is None:
            host = incoming.headers.get("host", "")
            self._unknown_routes.append(shortened(f"{incoming.method} {host}{exchange.arrived.path}"))
        try:
            exchange.check_route()
            exchange.dialect.check_key(incoming.headers, self.api_key)
            if triggered := self._trigger_fault(exchange, faults.REFUSALS):
                return triggered.fault.refusal()
            reply = self._answer(exchange) if exchange.purpose == "ask" else self._list_models(exchange)
        except Rejection as rejection:
            return rejection.reply()
        if reply.status == 200 and (triggered := self._trigger_fault(exchange, faults.MALFORMED)):
            spoil = faults.MALFORMED[triggered.fault.name]
            reply = spoil(reply, triggered.question_id)
            reply.is_relayed = False  # Even if an upstream gave the answers, the mock has changed them.
        return reply

    def _trigger_fault(self, exchange: Exchange, names: Collection[str]) -> TriggeredFault | None:
        """Find the first of these faults that applies to the request, and note it for the log."""
        if not exchange.may_meet_faults:
            return None
        triggered = self.script.trigger_fault(names, exchange, exchange.settings.seed)
        if triggered:
            exchange.fault_names.append(triggered.fault.name)
        return triggered

    def _delivery_faults(self, exchange: Exchange) -> list[Fault]:
        """The faults in delivering the reply. They can combine, as a delay and a cut do, but not repeat."""
        delivery_faults = []
        for name in self.script.delivery_faults:
            if triggered := self._trigger_fault(exchange, (name,)):
                delivery_faults.append(triggered.fault)
        return delivery_faults

    def _list_models(self, exchange: Exchange) -> Outgoing:
        if providers_list := exchange.dialect.model_list(exchange.incoming):
            return Outgoing.json(200, providers_list)
        return self._recorded_reply(exchange) or Outgoing.json(200, checks.MODEL_LIST)

    def _recorded_reply(self, exchange: Exchange) -> Outgoing | None:
        """The upstream's reply or the recording's reply. Returns None if this mock has neither."""
        call = exchange.opened_call
        body = None  # A request for the list of models has no body.
        if call:
            body = self.replay.as_recorded(call) if self.replay else call.body
        repeat = repeat_of(exchange.arrived.headers)
        if recorder := self.recorder:
            return recorder.reply(exchange.for_the_service(), body, repeat)
        if self.replay:
            return self.replay.reply(body, repeat)
        return None

    def _answer(self, exchange: Exchange) -> Outgoing:
        # A stage of the exchange that fails gives its error reply in place of its result.
        call = exchange.call()
        if isinstance(call, Outgoing):
            return call
        if recorded_reply := self._recorded_reply(exchange):
            return recorded_reply
        accepted = exchange.accepted()
        if isinstance(accepted, Outgoing):
            return accepted
        if refusal := self._throttle.refusal(accepted.tokens):
            return refusal
        answers = self._answer_questions(exchange, accepted)
        usage = {"input_tokens": accepted.tokens, "output_tokens": accepted.counter.output(answers)}
        return Outgoing(200, to_json({"model": accepted.version, "answers": answers, "usage": usage}))

    def _answer_questions(self, exchange: Exchange, accepted: Accepted) -> dict[str, Any]:
        settings = exchange.settings
        script = self.script
        state = with_stable_references(accepted.state, accepted.images)
        state_key = fingerprint(settings.seed, state, *accepted.shared_images)
        asked_by_id = {}
        if script.rules or settings.strict:  # Most requests meet no rule, and are spared this work.
            asked_by_id = {asked.id: asked for asked in exchange.questions()}

        answers = {}
        for (question_id, question), question_key in zip(
            accepted.questions.items(), accepted.question_keys, strict=True
        ):
            # This key seeds the reading. Neither the question's id nor the other questions are part of it.
            key = state_key + question_key
            reading = None
            if asked := asked_by_id.get(question_id):
                reading = script.reading(asked, question, exchange, strict=settings.strict)
                if reading is None:
                    exchange.seeded_ids.append(question_id)
            if reading is None:
                reading = default_reading(key, question)
            # Another version of the model differs by a fixed amount, while a repeat differs each time.
            if settings.model_drift and accepted.version != checks.CURRENT_VERSION:
                reading = drifted(reading, question, key + accepted.version.encode(), settings.model_drift)
            if settings.drift:
                reading = drifted(reading, question, self._repeats.next_key(key), settings.drift)
            answers[question_id] = exchange.dialect.answer(question, reading)
        return answers

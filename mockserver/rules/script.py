"""A mock's script, which is all of its rules. It finds the rule that applies to a question or a request.

The rules are in two lists. The *starting* rules come from the scenario and from Python. The *temporary* rules
come from the control API. They are tried first, and they are gone after a restart.

A request must not hold a lock while it tries the rules, since a rule may run a user's function for any length
of time. So requests read a snapshot of the two lists. A change throws the snapshot away, and the next request
makes a new one.

Requests still share some counters: each rule's hits and schedule, and the counts of repeated requests. Each
counter has its own lock, which is held only for the counting.
"""

import difflib
import threading
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import draws, fingerprint
from . import faults
from .conditions import Asked
from .faults import Fault
from .repeats import Repeats
from .rule import ScriptedRule
from .rule_list import RuleList

MAX_RULES = 10_000
_WHOLE_REQUEST = ""
"""This stands for a question's id where a fault rule matches a request whatever its questions are."""


class RequestInProgress(Protocol):
    """The part of an `Exchange` that rules use. Its two methods parse the body, so they are called late."""

    provider: str
    due_rules: set[ScriptedRule]
    applied_rules: list[ScriptedRule]

    def questions(self) -> list[Asked]: ...

    def content_key(self) -> bytes: ...


class TriggeredFault(NamedTuple):
    fault: Fault
    question_id: str
    """The first question that the fault's rule matched. It is empty if the rule looked at no question."""


class _Snapshot:
    def __init__(self, starting: list[ScriptedRule], temporary: list[ScriptedRule]) -> None:
        self.rules = temporary + starting
        # Each fault rule has a number, which seeds its choice of requests. The starting rules are numbered
        # first, so that adding a temporary rule does not change which requests the scenario's rules choose.
        starting_faults = [rule for rule in starting if rule.fault]
        temporary_faults = [rule for rule in temporary if rule.fault]
        self.numbered_faults = [
            *enumerate(temporary_faults, start=len(starting_faults)),
            *enumerate(starting_faults),
        ]
        fault_names = dict.fromkeys(rule.fault.name for rule in self.rules if rule.fault)
        self.delivery_faults = [name for name in fault_names if name in faults.DELIVERY]


class Script:
    """The rules of one mock, in the order that they are tried."""

    def __init__(self, starting_rules: Iterable[ScriptedRule] = ()) -> None:
        self._lock = threading.Lock()
        self._starting = RuleList(starting_rules)
        # The last digest, with the snapshot and the rules that it was made from.
        self._digest = b""
        self._digested_snapshot: _Snapshot | None = None
        self._digested_rules: list[ScriptedRule] = []
        self._forget_changes()

    def _forget_changes(self) -> None:
        self._temporary = RuleList()
        self._removed: set[ScriptedRule] = set()
        """The starting rules that are left out until a restart."""
        self._repeats = Repeats()
        self._snapshot: _Snapshot | None = None
        self.may_be_slow = any(rule.may_be_slow for rule in self._starting)

    def restart(self) -> None:
        """Go back to the starting rules, with no hits."""
        with self._lock:
            self._forget_changes()
            for rule in self._starting:
                rule.rewind()

    def fresh_copy(self) -> "Script":
        """A script of the starting rules alone, with hits and schedules of their own."""
        with self._lock:
            return Script(rule.fresh_copy() for rule in self._starting)

    def add(self, rules: Sequence[ScriptedRule], *, until_restart: bool) -> None:
        """Add the rules. If they would take the script over its limit, none of them is added."""
        with self._lock:
            rule_list = self._temporary if until_restart else self._starting
            if len(self._starting) + len(self._temporary) + rule_list.growth(rules) > MAX_RULES:
                raise MockError(f"A mock takes at most {MAX_RULES:,} rules.")
            for rule in rules:
                self.may_be_slow |= rule.may_be_slow
                rule_list.add(rule)
            self._snapshot = None

    def remove(self, rule_id: str) -> ScriptedRule | None:
        """Remove a rule and return it, or return None if there is no such rule."""
        with self._lock:
            self._snapshot = None
            if rule := self._temporary.get(rule_id):
                self._temporary.remove(rule)
                return rule
            rule = self._starting.get(rule_id)
            if rule is None or rule in self._removed:
                return None
            self._removed.add(rule)
            return rule

    def _take_snapshot(self) -> _Snapshot:
        with self._lock:
            starting = [rule for rule in self._starting if rule not in self._removed]
            self._snapshot = _Snapshot(starting, list(self._temporary))
            return self._snapshot

    @property
    def _current(self) -> _Snapshot:
        return self._snapshot or self._take_snapshot()

    @property
    def rules(self) -> list[ScriptedRule]:
        return self._current.rules

    @property
    def has_faults(self) -> bool:
        return bool(self._current.numbered_faults)

    @property
    def delivery_faults(self) -> list[str]:
        """The names in `faults.DELIVERY` that any rule uses."""
        return self._current.delivery_faults

    def digest(self) -> bytes:
        """A digest of the rules that give answers, for the scope of a client's cache.

        The other rules are left out, because a client never caches an error or a spoilt reply.
        """
        snapshot = self._current
        if snapshot is not self._digested_snapshot:
            self._digested_snapshot = snapshot
            rules = [rule for rule in snapshot.rules if rule.gives_answers]
            # Some rules get a new random identity each time. Digesting them again would empty the cache, so
            # the old digest is kept unless the rules have changed.
            if rules != self._digested_rules:
                self._digested_rules = rules
                self._digest = fingerprint([rule.identity() for rule in rules])
        return self._digest

    def reading(
        self, asked: Asked, question: dict[str, Any], request: RequestInProgress, *, strict: bool
    ) -> list[float] | None:
        """The reading from the first rule that answers this question, or None if no rule does."""
        for rule in self.rules:
            if rule.values and not rule.is_used_up and rule.matches(asked):
                reading = rule.next_reading(asked, question)
                if reading:
                    request.applied_rules.append(rule)
                    return reading
        if strict:
            raise MockError(
                f"No rule answers {asked.type} question {shortened(asked.id, 60)!r} in strict mode. "
                f"{self._describe_nearest_rule(asked)}"
            )
        return None

    def _describe_nearest_rule(self, asked: Asked) -> str:
        def distance(rule: ScriptedRule) -> tuple[int, float]:
            """The fewest unmet conditions win. A tie goes to the rule whose id or text is most alike."""
            wanted = str(rule.conditions.get("question") or rule.conditions.get("text"))
            actual = asked.id if "question" in rule.conditions else asked.text
            likeness = difflib.SequenceMatcher(None, wanted[:200], actual[:200]).ratio()
            return len(list(rule.unmet_conditions(asked))), -likeness

        answer_rules = [rule for rule in self.rules if rule.values]
        if not answer_rules:
            return "There are no answer rules."
        nearest = min(answer_rules, key=distance)
        unmet = " and ".join(nearest.unmet_conditions(asked))
        if unmet:
            return f"The nearest is {nearest}, whose {unmet} did not match."
        return f"The nearest is {nearest}, which is used up."

    def advance_schedules(self, request: RequestInProgress, seed: int) -> set[ScriptedRule]:
        """Let every schedule count this request, and return the rules that are due to affect it.

        Call this exactly once for each request.
        """
        due_rules = set()
        for number, rule in self._current.numbered_faults:
            schedule = rule.fault and rule.fault.schedule
            if schedule and not rule.is_used_up:
                matches = _matching_question(rule, request) is not None
                if schedule.is_due(matches, fingerprint(seed, number)):
                    due_rules.add(rule)
        return due_rules

    def trigger_fault(
        self, names: Collection[str], request: RequestInProgress, seed: int
    ) -> TriggeredFault | None:
        """Find the first rule that applies to this request with one of these faults, and count its hit."""
        for number, rule in self._current.numbered_faults:
            fault = rule.fault
            if not fault or fault.name not in names or rule.is_used_up:
                continue
            if fault.schedule and rule not in request.due_rules:
                continue
            question_id = _matching_question(rule, request)
            if question_id is None:
                continue
            if fault.rate is not None:
                # The draw depends on the request's content and on how often that content has been sent. So
                # the same requests fail in any order of arrival, and a retry gets a new draw.
                key = self._repeats.next_key(fingerprint(seed, number) + request.content_key())
                if draws(key, 1)[0] >= fault.rate:
                    continue
            if rule.take_turn() is not None:
                request.applied_rules.append(rule)
                return TriggeredFault(fault, question_id)
        return None


def _matching_question(rule: ScriptedRule, request: RequestInProgress) -> str | None:
    """The id of the first question that a fault rule matches, or `_WHOLE_REQUEST`, or None for no match."""
    if not rule.covers_provider(request.provider):
        return None
    spoils_an_answer = rule.fault is not None and rule.fault.name in faults.MALFORMED
    # A rule that asks nothing about the questions also matches a request that has none, or is invalid.
    if rule.conditions.keys() <= {"provider"} and not spoils_an_answer:
        return _WHOLE_REQUEST
    for asked in request.questions():
        if rule.matches(asked):
            return asked.id
    return None

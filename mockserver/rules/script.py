"""A mock's rules together: which one applies, and which came nearest.

There are two lists. The starting rules come from the scenario and from Python. The temporary ones come from
the control API, are tried first, and are gone after a restart.

Requests read the rules with no lock, since a rule may run a user's function for any length of time. So they
read a snapshot, which is made when the first request after a change needs it. The only state that requests
share is each rule's hits and schedule, and the count of repeats, and each has a lock that is held for the
counting alone.
"""

import difflib
import threading
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import draws, fingerprint
from . import faults
from .conditions import Asked
from .faults import Fault
from .repeats import Repeats
from .rule import Rule
from .rule_list import RuleList

MAX_RULES = 10_000


class Request(Protocol):
    """What a fault rule may need to know. The methods open the body, so they are called only then."""

    provider: str
    due: set[Rule]
    applied: list[Rule]

    def questions(self) -> list[Asked]: ...

    def content_key(self) -> bytes: ...


class _Snapshot:
    def __init__(self, starting: list[Rule], temporary: list[Rule]) -> None:
        self.rules = temporary + starting
        # A fault's number seeds its draws. The starting ones are numbered first, so that a test's own
        # faults do not change which requests the scenario's strike.
        starting_faults = list(enumerate(rule for rule in starting if rule._fault))
        temporary_faults = list(enumerate((rule for rule in temporary if rule._fault), len(starting_faults)))
        self.numbered_faults = temporary_faults + starting_faults
        names = dict.fromkeys(rule._fault.name for rule in self.rules if rule._fault)
        self.delivery_faults = [name for name in names if name in faults.DELIVERY]


class Script:
    """The rules of one mock, in order. The first that matches gives the answer."""

    def __init__(self, starting_rules: Iterable[Rule] = ()) -> None:
        self._lock = threading.Lock()
        self._starting = RuleList(starting_rules)
        self._digested: list[Rule] = []
        self._digest = b""
        self._digested_snapshot: _Snapshot | None = None
        self._forget_changes()

    def _forget_changes(self) -> None:
        self._temporary = RuleList()
        self._removed: set[Rule] = set()
        """The starting rules that are left out until a restart."""
        self._repeats = Repeats()
        self._snapshot: _Snapshot | None = None
        self.may_be_slow = any(rule._may_be_slow for rule in self._starting)

    def restart(self) -> None:
        with self._lock:
            self._forget_changes()
            for rule in self._starting:
                rule._rewind()

    def fresh_copy(self) -> "Script":
        """The starting rules alone, with hits and schedules of their own."""
        with self._lock:
            return Script(rule._fresh_copy() for rule in self._starting)

    def add(self, rules: Sequence[Rule], *, until_restart: bool) -> None:
        """Add all of them, or none."""
        with self._lock:
            chosen = self._temporary if until_restart else self._starting
            if len(self._starting) + len(self._temporary) + chosen.growth(rules) > MAX_RULES:
                raise MockError(f"A mock takes at most {MAX_RULES:,} rules.")
            for rule in rules:
                self.may_be_slow |= rule._may_be_slow
                chosen.add(rule)
            self._snapshot = None

    def remove(self, rule_id: str) -> Rule | None:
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
    def rules(self) -> list[Rule]:
        return self._current.rules

    @property
    def has_faults(self) -> bool:
        return bool(self._current.numbered_faults)

    @property
    def delivery_faults(self) -> list[str]:
        return self._current.delivery_faults

    def digest(self) -> bytes:
        """A digest of the rules that give answers. What any other fault spoils is never cached."""
        snapshot = self._current
        if snapshot is not self._digested_snapshot:
            self._digested_snapshot = snapshot
            rules = [rule for rule in snapshot.rules if rule._gives_answers]
            # Some rules have a random identity, so the digest is kept for as long as it can be.
            if rules != self._digested:
                self._digested = rules
                self._digest = fingerprint([rule._identity() for rule in rules])
        return self._digest

    def reading(
        self, asked: Asked, question: dict[str, Any], request: Request, *, strict: bool
    ) -> list[float] | None:
        for rule in self.rules:
            applies = rule._values and not rule._spent and rule._matches(asked)
            if applies and (reading := rule._reading(asked, question)):
                request.applied.append(rule)
                return reading
        if strict:
            raise MockError(
                f"No rule answers {asked.type} question {shortened(asked.id, 60)!r} in strict mode. "
                f"{self._nearest(asked)}"
            )
        return None

    def _nearest(self, asked: Asked) -> str:
        def distance(rule: Rule) -> tuple[int, float]:
            wanted = str(rule._conditions.get("question") or rule._conditions.get("text"))
            actual = asked.id if "question" in rule._conditions else asked.text
            likeness = difflib.SequenceMatcher(None, wanted[:200], actual[:200]).ratio()
            return len(list(rule._unmet(asked))), -likeness

        nearest = min((rule for rule in self.rules if rule._values), key=distance, default=None)
        if nearest is None:
            return "There are no answer rules."
        unmet = " and ".join(nearest._unmet(asked))
        if unmet:
            return f"The nearest is {nearest}, whose {unmet} did not match."
        return f"The nearest is {nearest}, which is used up."

    def due(self, request: Request, seed: int) -> set[Rule]:
        """Show a request to every schedule, once. Gives the rules whose schedule is on for it."""
        due = set()
        for index, rule in self._current.numbered_faults:
            schedule = rule._fault and rule._fault.schedule
            if schedule and not rule._spent:
                matches = _culprit(rule, request) is not None
                if schedule.is_due(matches, fingerprint(seed, index)):
                    due.add(rule)
        return due

    def fault(self, names: Collection[str], request: Request, seed: int) -> tuple[Fault, str] | None:
        """The first of these faults that fires, with the id of the question that set it off, if any did."""
        for index, rule in self._current.numbered_faults:
            if not (fault := rule._fault) or fault.name not in names or rule._spent:
                continue
            if fault.schedule and rule not in request.due:
                continue
            culprit = _culprit(rule, request)
            if culprit is None:
                continue
            if fault.rate is not None:
                key = self._repeats.next_key(fingerprint(seed, index) + request.content_key())
                if draws(key, 1)[0] >= fault.rate:
                    continue
            if rule._take_turn() is not None:
                request.applied.append(rule)
                return fault, culprit
        return None


def _culprit(rule: Rule, request: Request) -> str | None:
    """The id of the first question that a fault rule matches, or "" if it matches the request as a whole."""
    if not rule._covers_provider(request.provider):
        return None
    damages_an_answer = rule._fault is not None and rule._fault.name in faults.MALFORMED
    if rule._conditions.keys() <= {"provider"} and not damages_an_answer:
        return ""
    return next((asked.id for asked in request.questions() if rule._matches(asked)), None)

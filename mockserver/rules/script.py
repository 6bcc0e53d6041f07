"""A mock's rules together: which one applies, and which came nearest.

Requests read the rules with no lock, since a rule may run a user's function for any length of time. So the
list is never changed in place: adding a rule makes a new one. The only state that requests share is each
rule's hits and schedule, and the count of repeats, and each has a lock that is held for the counting alone.
"""

import difflib
from collections.abc import Collection
from typing import Any, Protocol

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import draws, fingerprint
from . import faults
from .conditions import Asked
from .faults import Fault
from .repeats import Repeats
from .rule import Rule

MAX_RULES = 10_000


class Request(Protocol):
    """What a fault rule may need to know. The methods open the body, so they are called only then."""

    provider: str
    due: set[Rule]

    def questions(self) -> list[Asked]: ...

    def content_key(self) -> bytes: ...


class Script:
    """The rules of one mock, in order. The first that matches gives the answer."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.may_be_slow = False
        self.delivery_faults: list[str] = []
        self._fault_rules: list[Rule] = []
        self._repeats = Repeats()
        self._digest: tuple[list[Rule], bytes] = (self.rules, b"")

    def add(self, rule: Rule) -> None:
        """An answer replaces an earlier one with the same conditions, which would otherwise hide it."""
        self.may_be_slow |= rule._may_be_slow
        for index, earlier in enumerate(self.rules if rule._values else ()):
            if earlier._values and not earlier._times and earlier._conditions == rule._conditions:
                rest = self.rules[index if rule._times else index + 1 :]
                self.rules = [*self.rules[:index], rule, *rest]
                return
        if len(self.rules) >= MAX_RULES:
            raise MockError(f"A mock takes at most {MAX_RULES:,} rules.")
        self.rules = [*self.rules, rule]
        if rule._fault:
            self._fault_rules = [*self._fault_rules, rule]
            if rule._fault.name in faults.DELIVERY.keys() - self.delivery_faults:
                self.delivery_faults = [*self.delivery_faults, rule._fault.name]

    def digest(self) -> bytes:
        """A digest of the answer rules. Faults are left out, because what they spoil is never cached."""
        rules = self.rules
        if self._digest[0] is not rules:
            if [rule for rule in rules if rule._values] == [rule for rule in self._digest[0] if rule._values]:
                self._digest = rules, self._digest[1]
            else:
                self._digest = rules, fingerprint([rule._identity() for rule in rules if rule._values])
        return self._digest[1]

    def reading(self, asked: Asked, question: dict[str, Any], *, strict: bool) -> list[float] | None:
        for rule in self.rules:
            applies = rule._values and not rule._spent and rule._matches(asked)
            if applies and (reading := rule._reading(asked, question)):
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
        for index, rule in enumerate(self._fault_rules):
            schedule = rule._fault and rule._fault.schedule
            if schedule and not rule._spent:
                matches = _culprit(rule, request) is not None
                if schedule.is_due(matches, fingerprint(seed, index)):
                    due.add(rule)
        return due

    def fault(self, names: Collection[str], request: Request, seed: int) -> tuple[Fault, str] | None:
        """The first of these faults that fires, with the id of the question that set it off, if any did."""
        for index, rule in enumerate(self._fault_rules):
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

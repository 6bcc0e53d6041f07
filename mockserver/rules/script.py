"""A mock's rules together: which one applies, and which came nearest."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import draws, fingerprint
from . import faults
from .conditions import Asked
from .faults import Fault
from .rule import Rule

MAX_RULES = 10_000


class Script:
    """The rules of one mock, in order. The first that matches gives the answer."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []

    def add(self, rule: Rule) -> None:
        """An answer replaces an earlier one with the same conditions, which would otherwise hide it."""
        for index, earlier in enumerate(self.rules):
            if (
                rule._values
                and earlier._values
                and not earlier._times
                and earlier._conditions == rule._conditions
            ):
                self.rules[index : index + 1] = [rule, earlier] if rule._times else [rule]
                return
        if len(self.rules) >= MAX_RULES:
            raise MockError(f"A mock takes at most {MAX_RULES:,} rules.")
        self.rules.append(rule)

    def reading(self, asked: Asked, question: dict[str, Any], *, strict: bool) -> list[float] | None:
        for rule in self.rules:
            if rule._values and not rule._spent and rule._matches(asked):
                return rule._reading(asked, question)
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
            return len(list(rule._unmet(asked))), -difflib.SequenceMatcher(
                None, wanted[:200], actual[:200]
            ).ratio()

        nearest = min((rule for rule in self.rules if rule._values), key=distance, default=None)
        if nearest is None:
            return "There are no answer rules."
        unmet = " and ".join(nearest._unmet(asked))
        return f"The nearest is {nearest}, {f'whose {unmet} did not match' if unmet else 'which is used up'}."

    def fault(
        self, names: Iterable[str], questions: Callable[[], list[Asked]], seed: int
    ) -> tuple[Fault, str] | None:
        """The first of these faults that fires, with the id of the question that set it off, if any did."""
        for index, rule in enumerate(self.rules):
            if not (fault := rule._fault) or fault.name not in names or rule._spent:
                continue
            needs_question = rule._conditions or fault.name in faults.MALFORMED
            culprit = (
                next((one.id for one in questions() if rule._matches(one)), None) if needs_question else ""
            )
            if culprit is None:
                continue
            rule._chances += 1
            if fault.rate is None or draws(fingerprint(seed, index, rule._chances), 1)[0] < fault.rate:
                rule.hits += 1
                return fault, culprit
        return None

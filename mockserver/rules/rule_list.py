"""Rules in the order that they are tried. Adding or removing a rule takes constant time.

The first rule that matches is the one that applies, and a new rule normally goes last. But a new answer that
went after an earlier answer with the same conditions would never be reached. So it goes in the earlier
answer's *slot*, which is a position in the order:

- A new answer with no `times` replaces the earlier answer.
- A new answer with `times` goes just before the earlier answer, which applies again once the new answer is
  used up.

An answer with no `times` is called a *lasting* answer. A slot holds at most one, and it is the last rule in
the slot. For example, these three rules share a slot, and give 0.5, then 0.9, and then always 0.1:

    mock.when(question="urgent").answer(0.1)
    mock.when(question="urgent").answer(0.5, times=1)
    mock.when(question="urgent").answer(0.9, times=1)
"""

from collections.abc import Hashable, Iterable, Iterator

from .rule import ScriptedRule


class RuleList:
    def __init__(self, rules: Iterable[ScriptedRule] = ()) -> None:
        # Dicts are used as lists here, since they keep their order and can delete from the middle quickly.
        self._slots: dict[str, dict[str, ScriptedRule]] = {}
        """The rules in each slot, by their ids. A slot is named by the id of the first rule that it held."""
        self._slot_of: dict[str, str] = {}
        """The name of each rule's slot, by the rule's id."""
        self._lasting_answers: dict[Hashable, ScriptedRule] = {}
        """The lasting answers, by their conditions."""
        for rule in rules:
            self.add(rule)

    def __len__(self) -> int:
        return len(self._slot_of)

    def __iter__(self) -> Iterator[ScriptedRule]:
        for slot in self._slots.values():
            yield from slot.values()

    def growth(self, rules: Iterable[ScriptedRule]) -> int:
        """How much longer the list would be with these rules."""
        new_conditions = set()
        other_rules = 0
        for rule in rules:
            if not _is_lasting_answer(rule):
                other_rules += 1
            elif rule.conditions_key not in self._lasting_answers:
                new_conditions.add(rule.conditions_key)
        return len(new_conditions) + other_rules

    def add(self, rule: ScriptedRule) -> None:
        earlier = self._lasting_answers.get(rule.conditions_key) if rule.values else None
        if earlier is None:
            self._put(rule, slot=rule.id)
            return
        slot = self._slot_of[earlier.id]
        self._take_out(earlier)
        self._put(rule, slot)
        if rule.times:  # The earlier answer goes back in, behind the new one.
            self._put(earlier, slot)

    def get(self, rule_id: str) -> ScriptedRule | None:
        if rule_id not in self._slot_of:
            return None
        return self._slots[self._slot_of[rule_id]][rule_id]

    def remove(self, rule: ScriptedRule) -> None:
        slot = self._slot_of[rule.id]
        self._take_out(rule)
        if not self._slots[slot]:
            del self._slots[slot]

    def _put(self, rule: ScriptedRule, slot: str) -> None:
        self._slots.setdefault(slot, {})[rule.id] = rule
        self._slot_of[rule.id] = slot
        if _is_lasting_answer(rule):
            self._lasting_answers[rule.conditions_key] = rule

    def _take_out(self, rule: ScriptedRule) -> None:
        slot = self._slot_of.pop(rule.id)
        del self._slots[slot][rule.id]
        if _is_lasting_answer(rule):
            del self._lasting_answers[rule.conditions_key]


def _is_lasting_answer(rule: ScriptedRule) -> bool:
    return bool(rule.values) and not rule.times

"""Rules in the order that they are tried. Adding or removing one takes constant time."""

from collections.abc import Hashable, Iterable, Iterator

from .rule import Rule


class RuleList:
    """An answer takes the place of an earlier one with the same conditions, which would otherwise hide it.

    An answer with `times` goes just before that earlier one, which applies again once it is used up. So each
    place in the order holds some answers with `times`, and then at most one without.
    """

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        # Both the places and the rules in a place are dicts, which keep their order and delete quickly.
        self._places: dict[str, dict[str, Rule]] = {}
        """Each place is named by the id of the first rule that it held."""
        self._place_of: dict[str, str] = {}
        self._lasting_answers: dict[Hashable, Rule] = {}
        """The answers without `times`, by their conditions."""
        for rule in rules:
            self.add(rule)

    def __len__(self) -> int:
        return len(self._place_of)

    def __iter__(self) -> Iterator[Rule]:
        for place in self._places.values():
            yield from place.values()

    def growth(self, rules: Iterable[Rule]) -> int:
        """How much longer the list would be with these rules."""
        new_conditions = set()
        other_rules = 0
        for rule in rules:
            if not _is_lasting_answer(rule):
                other_rules += 1
            elif rule._conditions_key not in self._lasting_answers:
                new_conditions.add(rule._conditions_key)
        return len(new_conditions) + other_rules

    def add(self, rule: Rule) -> None:
        earlier = self._lasting_answers.get(rule._conditions_key) if rule._values else None
        if earlier is None:
            self._put(rule, place=rule._id)
            return
        place = self._place_of[earlier._id]
        self._take_out(earlier)
        self._put(rule, place)
        if rule._times:
            self._put(earlier, place)

    def get(self, rule_id: str) -> Rule | None:
        if rule_id not in self._place_of:
            return None
        return self._places[self._place_of[rule_id]][rule_id]

    def remove(self, rule: Rule) -> None:
        place = self._place_of[rule._id]
        self._take_out(rule)
        if not self._places[place]:
            del self._places[place]

    def _put(self, rule: Rule, place: str) -> None:
        self._places.setdefault(place, {})[rule._id] = rule
        self._place_of[rule._id] = place
        if _is_lasting_answer(rule):
            self._lasting_answers[rule._conditions_key] = rule

    def _take_out(self, rule: Rule) -> None:
        place = self._place_of.pop(rule._id)
        del self._places[place][rule._id]
        if _is_lasting_answer(rule):
            del self._lasting_answers[rule._conditions_key]


def _is_lasting_answer(rule: Rule) -> bool:
    return bool(rule._values) and not rule._times

"""Merging the answers that several parts gave to one question, and checking beforehand that this will work.

A *rule* says how to merge. "max" and "min" compare one number of each answer, which is called its *reading*,
and return one of the answers unchanged. "mean" averages whole distributions, so that the merged answer is one
that the service could have given. A rule may also be the caller's function. Ties go to the earliest part.

The caller's `merge` argument is one rule for all the questions, or a mapping from a question's key to a rule.
A question without a rule is merged by "mean" if it is a Choice, and otherwise by "max".
"""

import copy
import difflib
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias

from ..answers import (
    Answer,
    BoxAnswer,
    BoxCoordinates,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    choice_confidence,
    score_confidence,
)
from ..errors import InvalidRequestError
from ..groups.layout import Layout
from ..questions import Question, QuestionGroup, encoded_of
from .quantifiers import word_about_all

Rule: TypeAlias = Literal["max", "min", "mean"] | Callable[[Sequence[Any]], Answer]
Merge: TypeAlias = Rule | Mapping[Any, Rule]

RULE_NAMES = ("max", "min", "mean")

_EDGES = tuple(BoxCoordinates.model_fields)
# How similar two names must be, from 0 to 1, for one to count as a misspelling of the other.
_MISSPELLING_SIMILARITY = 0.75


# Checking the rules


class MergeCheck:
    """Finds whatever would make merging fail, or follow the wrong rule, before any money is spent.

    Args:
        merge: The caller's rules.
        fixed_questions: The questions that every part asks. Empty if they are a function of the part.
    """

    def __init__(self, merge: Merge | None, fixed_questions: Mapping[Any, Question[Any]]) -> None:
        self._merge = merge
        self._rule_by_key: Mapping[Any, Rule] = {}
        # For each key, the type of question that it was first seen with, and a Score's number of levels.
        self._scale_by_key: dict[Hashable, tuple[str, int]] = {}
        # The keys that have a rule although no planned part asks them. None until the plan has been checked.
        self._unplanned_keys: list[Hashable] | None = None

        if not isinstance(merge, Mapping):
            _require_known_rule(merge)
            return
        self._rule_by_key = merge
        for rule in merge.values():
            _require_known_rule(rule)
        if fixed_questions:
            for key in merge:
                if key not in fixed_questions:
                    raise InvalidRequestError(f"merge names {key!r}, which is not one of the questions.")

    def require_mergeable(self, parts: Iterable[Mapping[Any, Question[Any]]]) -> None:
        """Check the questions of each part.

        The first call is for the planned parts. Each later call is for the pieces of a part that a server
        refused, because those may ask other questions than the part did.
        """
        questions_by_part = list(parts)
        times_asked: Counter[Hashable] = Counter()
        for questions in questions_by_part:
            for key, question in questions.items():
                times_asked[key] += 1
                self._require_same_scale(key, question)

        # A key of `merge` that no part asks may be misspelt. Only the first call sees every part, so only it
        # can list such keys. A later call sees a few pieces, and can only take keys off that list.
        if self._unplanned_keys is None:
            self._unplanned_keys = [key for key in self._rule_by_key if key not in times_asked]
        unasked_keys = [key for key in self._unplanned_keys if key not in times_asked]
        if unasked_keys:
            self._refuse_possible_misspelling(unasked_keys, times_asked)
        require_rules(self._merge, questions_by_part)

    def _require_same_scale(self, key: Hashable, question: Question[Any]) -> None:
        encoded = encoded_of(question)
        levels = len(encoded.outcomes) if encoded.kind == "score" else 0
        scale = (encoded.kind, levels)
        first_scale = self._scale_by_key.setdefault(key, scale)
        if scale != first_scale:
            raise InvalidRequestError(f"Question {key!r} has another type or scale in another part.")

    def _refuse_possible_misspelling(
        self, unasked_keys: list[Hashable], times_asked: Counter[Hashable]
    ) -> None:
        """Decide about the keys in `merge` that no part asks.

        Such a key may be harmless. A function may ask about Python files, for example, and this diff has
        none. But it may also be a misspelling, and then the intended question would silently get the default
        rule. So it is refused if some question without a rule is going to be merged, or has a similar name.
        """
        keys_without_rule = [key for key in times_asked if key not in self._rule_by_key]
        for key in keys_without_rule:
            if times_asked[key] > 1:
                raise InvalidRequestError(
                    f"merge names {unasked_keys[0]!r}, which no part asks, and has no rule for {key!r}. "
                    f"Correct the name or, if it is meant for other inputs, give {key!r} a rule too."
                )
        names_without_rule = [key for key in keys_without_rule if isinstance(key, str)]
        for key in unasked_keys:
            if not isinstance(key, str):
                continue
            similar = difflib.get_close_matches(key, names_without_rule, n=1, cutoff=_MISSPELLING_SIMILARITY)
            if similar:
                raise InvalidRequestError(
                    f"merge names {key!r}, which no part asks. Did you mean {similar[0]!r}? "
                    f"If not, give {similar[0]!r} a rule too."
                )


def _require_known_rule(rule: Rule | None) -> None:
    if rule is not None and not callable(rule) and rule not in RULE_NAMES:
        raise InvalidRequestError(f'A merge rule is "max", "min", "mean" or a function, not {rule!r}.')


def require_rules(merge: Merge | None, parts: Sequence[Mapping[Any, Question[Any]]]) -> None:
    """Refuse a question such as "Is every...?" if several parts ask it and the caller gave it no rule."""
    times_asked = Counter(chain.from_iterable(parts))
    # Most parts share the same question objects, so the wording of each object is read only once.
    already_checked = set()
    for questions in parts:
        for key, question in questions.items():
            if times_asked[key] < 2 or (key, id(question)) in already_checked:
                continue
            already_checked.add((key, id(question)))
            if _named_rule(merge, key) is not None:
                continue
            if word := word_that_needs_a_rule(question):
                raise InvalidRequestError(
                    f'Question {repr(key)[:100]} says "{word}", and is asked of {times_asked[key]:,} parts, '
                    "so the highest reading may be the wrong answer. Name a merge rule for it: "
                    '"min" if every part must say yes, or "max" if one is enough.'
                )


def word_that_needs_a_rule(question: Question[Any]) -> str | None:
    """The word, such as "every", that makes the default rule unsafe for this question.

    None if there is no such word, or if the question carries a rule of its own.
    """
    if own_rule(question) or encoded_of(question).kind not in ("noul", "score"):
        return None
    return word_about_all(question)


# Finding each question's rule


def with_rule(question: Question[Any], rule: Rule) -> Question[Any]:
    """A copy of the question that carries `rule`. This is how the rules in a questions file take effect."""
    copied = copy.copy(question)
    vars(copied)["__merge_rule__"] = rule
    if isinstance(question, QuestionGroup):  # A group is asked as its members, so they need the rule too.
        vars(copied)["__member_questions__"] = {
            name: with_rule(member, rule) for name, member in question.__member_questions__.items()
        }
    return copied


def own_rule(question: Question[Any]) -> Rule | None:
    """The rule that `with_rule` gave the question."""
    return vars(question).get("__merge_rule__")


def with_own_rules(merge: Merge | None, questions: Mapping[Any, Question[Any]]) -> Merge | None:
    """The caller's rules if there are any, and otherwise the rules that the questions carry."""
    if merge is not None:
        return merge
    rules = {}
    for key, question in questions.items():
        if rule := own_rule(question):
            rules[key] = rule
    return rules


def for_members(merge: Merge | None, shapes: Iterable[object]) -> Merge | None:
    """Replace the rule for a group, such as an `Each`, with the same rule for each member of the group.

    For example, a rule for "topics" becomes rules for "topics.billing" and "topics.delivery". A member that
    has its own rule keeps it.

    A *shape* records how the caller's questions were arranged before their groups were opened into plain
    questions (see `wire.request.Shape`). Only a shape that is a `Layout` has groups.
    """
    if not isinstance(merge, Mapping):
        return merge
    rules: dict[Any, Rule] = {}
    group_keys = set()
    distinct_layouts = dict.fromkeys(shape for shape in shapes if isinstance(shape, Layout))
    for layout in distinct_layouts:
        for key, rule in merge.items():
            if isinstance(layout.declared.get(key), QuestionGroup):
                group_keys.add(key)
                rules.update(dict.fromkeys(layout.keys_under(key), rule))
    for key, rule in merge.items():
        if key not in group_keys:
            rules[key] = rule
    return rules


def for_item(merge: Merge | None, questions: Mapping[Any, Question[Any]], shape: object) -> Merge | None:
    """The rules for one item of a batch, without those for questions that only other items are asked."""
    rules = for_members(merge, [shape])
    if not isinstance(rules, Mapping):
        return rules
    return {key: rule for key, rule in rules.items() if key in questions}


def _named_rule(merge: Merge | None, key: object) -> Rule | None:
    return merge.get(key) if isinstance(merge, Mapping) else merge


def rule_for(merge: Merge | None, key: object, kind: str) -> Rule:
    """The caller's rule for this key, or else the default for this kind of question."""
    rule = _named_rule(merge, key)
    if rule is None:
        return "mean" if kind == "choice" else "max"
    return rule


# Merging


def combine(rule: Rule, answers: Sequence[Answer], weights: Iterable[int]) -> tuple[Answer, int]:
    """The merged answer, and the index of the answer that did most to decide it.

    Only "mean" reads `weights`. So pass a lazy iterable if the weights are slow to work out.
    """
    if callable(rule):
        return _combine_by_function(rule, answers)
    if rule == "mean" and len(answers) > 1:
        return _combine_by_mean(answers, list(weights))
    readings = [_reading(answer) for answer in answers]
    winning_reading = min(readings) if rule == "min" else max(readings)
    winner = readings.index(winning_reading)
    return answers[winner], winner


def _combine_by_mean(answers: Sequence[Answer], weights: list[int]) -> tuple[Answer, int]:
    merged = mean(answers, weights)
    contributions = []
    for answer, weight in zip(answers, weights, strict=True):
        contributions.append(weight * _support_for(merged, answer))
    return merged, contributions.index(max(contributions))


def _combine_by_function(
    function: Callable[[Sequence[Any]], Answer], answers: Sequence[Answer]
) -> tuple[Answer, int]:
    # Equal answers may be one shared object. With copies, identity shows which one the function picked.
    copies = [answer.model_copy() for answer in answers]
    merged = function(copies)
    if not isinstance(merged, type(copies[0])):
        raise TypeError(f"A merge function must return a {type(copies[0]).__name__}.")
    for index, answer in enumerate(copies):
        if answer is merged:
            return merged, index
    # The function made a new answer, so the nearest of the parts' answers is taken to have decided it.
    distances = [abs(_reading(answer) - _reading(merged)) for answer in copies]
    return merged, distances.index(min(distances))


def _reading(answer: Any) -> float:
    """The number that "max" and "min" compare."""
    if answer.type == "noul":
        return float(answer.noul)
    if answer.type == "score":
        return float(answer.score)
    # Options and boxes have no order, so their confidence is compared. A box may have none.
    return float(answer.confidence or 0)


def _support_for(merged: Answer, answer: Any) -> float:
    """For a Choice, the probability that `answer` gives to the merged choice. Otherwise, its reading."""
    if isinstance(merged, ChoiceAnswer):
        return float(answer.probabilities.get(merged.choice, 0))
    return _reading(answer)


def mean(answers: Sequence[Any], weights: Sequence[int]) -> Answer:
    """The weighted mean of several answers to one question."""

    def average(values: Iterable[float]) -> float:
        return round(statistics.fmean(list(values), weights), 12)  # Rounding hides floating-point noise.

    first = answers[0]
    mean_reading = average(map(_reading, answers))
    if isinstance(first, NoulAnswer):
        return NoulAnswer(noul=mean_reading)

    if isinstance(first, BoxAnswer):
        edges = {}
        for edge in _EDGES:
            edges[edge] = average(getattr(answer.box, edge) for answer in answers)
        all_have_confidence = all(answer.confidence is not None for answer in answers)
        confidence = mean_reading if all_have_confidence else None
        return BoxAnswer(box=BoxCoordinates(**edges), confidence=confidence)

    # Parts may offer different options. An option has a probability of 0 in a part that did not offer it.
    outcomes = dict.fromkeys(chain.from_iterable(answer.probabilities for answer in answers))
    probabilities = {}
    for outcome in outcomes:
        probabilities[outcome] = average(answer.probabilities.get(outcome, 0) for answer in answers)
    values = list(probabilities.values())
    if isinstance(first, ScoreAnswer):
        return ScoreAnswer(
            score=mean_reading,
            confidence=score_confidence(values),
            legend=first.legend,
            probabilities=probabilities,
        )
    choice = max(probabilities, key=probabilities.__getitem__)
    return ChoiceAnswer(choice=choice, confidence=choice_confidence(values), probabilities=probabilities)


def deviation(answers: Sequence[Any], merged: Answer) -> float:
    """The standard deviation of the answers that were merged. For a box, it is the largest of any edge."""
    if not isinstance(merged, BoxAnswer):
        return statistics.stdev(_support_for(merged, answer) for answer in answers)
    deviations = []
    for edge in _EDGES:
        deviations.append(statistics.stdev(float(getattr(answer.box, edge)) for answer in answers))
    return max(deviations)

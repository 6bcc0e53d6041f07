"""Making one answer out of several, and checking beforehand that it can be done.

Each answer has one number, its reading, that "max" and "min" compare; those rules give back one of the
answers untouched. "mean" averages whole distributions, so that the merged answer is one that the service
could have given. Ties go to the earliest part.
"""

import copy
import difflib
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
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
from ..questions import Question, QuestionGroup
from .quantifiers import word_about_all

Rule: TypeAlias = Literal["max", "min", "mean"] | Callable[[Sequence[Any]], Answer]
Merge: TypeAlias = Rule | Mapping[Any, Rule]

RULE_NAMES = ("max", "min", "mean")

_EDGES = tuple(BoxCoordinates.model_fields)
# How similar two names must be, from 0 to 1, for one to count as a slip for the other.
_ALIKE = 0.75


class MergeCheck:
    """Finds whatever would make merging fail, or follow the wrong rule, before any money is spent."""

    def __init__(self, merge: Merge | None, fixed_questions: Mapping[Any, Question[Any]]) -> None:
        self._merge = merge
        self._rules = merge if isinstance(merge, Mapping) else {}
        self._scales: dict[Hashable, tuple[str, int]] = {}
        for rule in merge.values() if isinstance(merge, Mapping) else [merge]:
            if not callable(rule) and rule not in (None, *RULE_NAMES):
                raise InvalidRequestError(
                    f'A merge rule is "max", "min", "mean" or a function, not {rule!r}.'
                )
        for key in self._rules if fixed_questions else ():
            if key not in fixed_questions:
                raise InvalidRequestError(f"merge names {key!r}, which is not one of the questions.")
        self._unasked: list[Hashable] = []
        self._planned = False

    def require_mergeable(self, parts: Iterable[Mapping[Any, Question[Any]]]) -> None:
        """Check the questions of the planned parts, and later those of the pieces of one that is cut."""
        asked = list(parts)
        times_asked: Counter[Hashable] = Counter()
        for questions in asked:
            for key, question in questions.items():
                times_asked[key] += 1
                kind = question._encoded.kind
                scale = (kind, len(question._encoded.outcomes) if kind == "score" else 0)
                if self._scales.setdefault(key, scale) != scale:
                    raise InvalidRequestError(f"Question {key!r} has another type or scale in another part.")
        if not self._planned:
            self._planned, self._unasked = True, [key for key in self._rules if key not in times_asked]
        self._refuse_misspelling(times_asked)
        require_rules(self._merge, asked)

    def _refuse_misspelling(self, times_asked: Counter[Hashable]) -> None:
        """A rule that nothing asks for may be a slip, or be meant for a kind of part that this input lacks.

        It is let through only where it could not have been meant to change an answer.
        """
        unasked = [key for key in self._unasked if key not in times_asked]
        for key, times in times_asked.items() if unasked else ():
            if times > 1 and key not in self._rules:
                raise InvalidRequestError(
                    f"merge names {unasked[0]!r}, which no part asks, and has no rule for {key!r}. "
                    f"Correct the name or, if it is meant for other inputs, give {key!r} a rule too."
                )
        without_rule = [key for key in times_asked if isinstance(key, str) and key not in self._rules]
        for key in unasked:
            if isinstance(key, str) and (alike := difflib.get_close_matches(key, without_rule, 1, _ALIKE)):
                raise InvalidRequestError(
                    f"merge names {key!r}, which no part asks. Did you mean {alike[0]!r}? "
                    f"If not, give {alike[0]!r} a rule too."
                )


def require_rules(merge: Merge | None, parts: Sequence[Mapping[Any, Question[Any]]]) -> None:
    """Refuse a question about all of the input if several parts ask it and it has no rule."""
    times_asked = Counter(key for questions in parts for key in questions)
    # Most parts ask the very same questions, so each wording is read once.
    to_merge = {
        (key, id(question)): question
        for questions in parts
        for key, question in questions.items()
        if times_asked[key] > 1 and _named_rule(merge, key) is None
    }
    for (key, _), question in to_merge.items():
        if word := word_that_needs_a_rule(question):
            raise InvalidRequestError(
                f'Question {repr(key)[:100]} says "{word}", and is asked of {times_asked[key]:,} parts, so '
                'the highest reading may be the wrong answer. Name a merge rule for it: "min" if every part '
                'must say yes, or "max" if one is enough.'
            )


def word_that_needs_a_rule(question: Question[Any]) -> str | None:
    """None if the question brings its own rule, or if the default rule suits its wording."""
    if own_rule(question) or question._encoded.kind not in ("noul", "score"):
        return None
    return word_about_all(question)


def with_rule(question: Question[Any], rule: Rule) -> Question[Any]:
    """A copy that is merged by `rule` wherever it is asked. A questions file names its rules this way."""
    copied = copy.copy(question)
    vars(copied)["_merge_rule"] = rule
    if isinstance(question, QuestionGroup):  # It is the members that are asked.
        vars(copied)["_members"] = {
            name: with_rule(member, rule) for name, member in question._members.items()
        }
    return copied


def own_rule(question: Question[Any]) -> Rule | None:
    """The rule that `with_rule` gave the question."""
    return vars(question).get("_merge_rule")


def with_own_rules(merge: Merge | None, questions: Mapping[Any, Question[Any]]) -> Merge | None:
    """The caller's rules if there are any, and otherwise those that the questions bring."""
    if merge is not None:
        return merge
    return {key: rule for key, question in questions.items() if (rule := own_rule(question))}


def for_members(merge: Merge | None, shapes: Iterable[object]) -> Merge | None:
    """A group's rule becomes that of each member which has none of its own."""
    if not isinstance(merge, Mapping):
        return merge
    rules: dict[Any, Rule] = {}
    layouts = dict.fromkeys(shape for shape in shapes if isinstance(shape, Layout))
    groups = set()
    for layout in layouts:
        for key in merge:
            if isinstance(layout.declared.get(key), QuestionGroup):
                groups.add(key)
                rules.update(dict.fromkeys(layout.keys_under(key), merge[key]))
    return rules | {key: rule for key, rule in merge.items() if key not in groups}


def for_item(merge: Merge | None, questions: Mapping[Any, Question[Any]], shape: object) -> Merge | None:
    """The rules for one item of a batch. Other items may be asked other questions."""
    rules = for_members(merge, [shape])
    if not isinstance(rules, Mapping):
        return rules
    return {key: rule for key, rule in rules.items() if key in questions}


def _named_rule(merge: Merge | None, key: object) -> Rule | None:
    return merge.get(key) if isinstance(merge, Mapping) else merge


def rule_for(merge: Merge | None, key: object, kind: str) -> Rule:
    rule = _named_rule(merge, key)
    if rule is None:
        return "mean" if kind == "choice" else "max"
    return rule


def combine(rule: Rule, answers: Sequence[Answer], weights: Iterable[int]) -> tuple[Answer, int]:
    """The merged answer, and the index of the one that decided it. Ties go to the earliest."""
    indexes = range(len(answers))
    if callable(rule):
        # Equal answers may be one shared object. Only copies show which one the function picked.
        answers = [one.model_copy() for one in answers]
        merged = rule(answers)
        if not isinstance(merged, type(answers[0])):
            raise TypeError(f"A merge function must return a {type(answers[0]).__name__}.")
        return merged, min(
            indexes, key=lambda i: (answers[i] is not merged, abs(_reading(answers[i]) - _reading(merged)))
        )
    if rule != "mean" or len(answers) == 1:
        pick = min if rule == "min" else max
        index = pick(indexes, key=lambda i: _reading(answers[i]))
        return answers[index], index
    sizes = list(weights)
    merged = mean(answers, sizes)
    return merged, max(indexes, key=lambda i: sizes[i] * _support(answers[i], merged))


def _reading(answer: Any) -> float:
    """What "max" and "min" compare. Options and boxes have no order, so for them it is confidence."""
    value = getattr(answer, answer.type if answer.type in ("noul", "score") else "confidence")
    return float(value or 0)


def _support(answer: Any, merged: Answer) -> float:
    if isinstance(merged, ChoiceAnswer):
        return float(answer.probabilities.get(merged.choice, 0))
    return _reading(answer)


def mean(answers: Sequence[Any], weights: Sequence[int]) -> Answer:
    def average(values: Iterable[float]) -> float:
        return round(statistics.fmean(list(values), weights), 12)

    first, reading = answers[0], average(map(_reading, answers))
    if isinstance(first, NoulAnswer):
        return NoulAnswer(noul=reading)
    if isinstance(first, BoxAnswer):
        edges = {edge: average(getattr(one.box, edge) for one in answers) for edge in _EDGES}
        known = all(one.confidence is not None for one in answers)
        return BoxAnswer(box=BoxCoordinates(**edges), confidence=reading if known else None)
    # Parts may offer different options; one that a part lacks has no probability there.
    outcomes = dict.fromkeys(outcome for one in answers for outcome in one.probabilities)
    probabilities = {
        outcome: average(one.probabilities.get(outcome, 0) for one in answers) for outcome in outcomes
    }
    values = list(probabilities.values())
    if isinstance(first, ScoreAnswer):
        return ScoreAnswer(
            score=reading,
            confidence=score_confidence(values),
            legend=first.legend,
            probabilities=probabilities,
        )
    choice = max(probabilities, key=probabilities.__getitem__)
    return ChoiceAnswer(choice=choice, confidence=choice_confidence(values), probabilities=probabilities)


def deviation(answers: Sequence[Any], merged: Answer) -> float:
    if isinstance(merged, BoxAnswer):
        return max(statistics.stdev(float(getattr(one.box, edge)) for one in answers) for edge in _EDGES)
    return statistics.stdev(_support(one, merged) for one in answers)

"""Reading a successful reply: its answers against the questions.

An answer is given to the caller only if it has its question's type, every number is in range, its
probabilities are for exactly the outcomes that were asked, and its numbers agree with each other as far as
`rounding` allows. One unsound answer fails the whole reply. Numbers are kept as sent, outcomes come back
as the caller's own objects in the caller's order, and unknown fields are dropped.

A reply can hold hundreds of answers, so this is the client's hottest code. Each reader therefore tests
inline for the usual case, a float in range and numbers that plainly agree, and calls a function only to
judge what is left. A pydantic-core validator was measured and is slower: it gives every answer a set of
field names of its own, and still leaves the agreement between numbers to Python.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel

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
from ..errors import InvalidResponseError, RefusalError
from ..questions import Encoded
from .request import EncodedQuestions
from .rounding import SCORE_LEEWAY, SUM_LEEWAY, could_be_likeliest, score_is_possible, sum_is_possible

A = TypeVar("A", bound=Answer)
Fields: TypeAlias = dict[str, Any]

_NAMED_IN_ERRORS = 5
_OTHER_OUTCOMES = "has probabilities for other outcomes than were asked"
# A server that does not round can work out a score or a confidence just outside its range.
_SINGLE_PRECISION_ERROR = 1e-5


class _Unsound(Exception):
    """What is wrong with one answer, worded to follow its question's key."""


class _Refused(_Unsound):
    """The model declined to answer."""


def read_answers(
    raw: object, encoded_questions: EncodedQuestions, *, stored: bool = False, consume: bool = False
) -> dict[Any, Answer]:
    """Every question's answer by the caller's key, or an error that names those without a sound one.

    Args:
        raw: The reply's `answers`, as parsed JSON.
        encoded_questions: What was asked.
        stored: The answers were accepted once, perhaps by a release with other tolerances. Their types,
            ranges and outcomes are checked, but not whether their numbers agree.
        consume: Take each answer out of `raw` as it is read. Freeing one for each that is built spares
            the garbage collector most of its runs over a large reply.
    """
    given = raw if isinstance(raw, dict) else {}
    take = given.pop if consume else given.get
    answers: dict[Any, Answer] = {}
    problems: list[tuple[Any, _Unsound]] = []
    for name, key, asked in zip(
        encoded_questions.ids, encoded_questions.questions, encoded_questions.encoded, strict=True
    ):
        fields, kind = take(name, None), asked.kind
        try:
            if type(fields) is not dict or fields.get("type") != kind:
                raise _mismatch(fields, kind)
            if kind == "noul":
                p = fields.get("noul")
                answers[key] = _ROUNDED_NOULS[p] if type(p) is float and p in _ROUNDED_NOULS else _noul(p)
            elif kind == "choice":
                answers[key] = _choice(fields, asked, stored)
            elif kind == "score":
                answers[key] = _score(fields, asked, stored)
            else:
                answers[key] = _box(fields)
        except _Unsound as problem:
            problems.append((key, problem))
    if problems:
        raise _unusable(problems)
    return answers


def _mismatch(fields: object, kind: str) -> _Unsound:
    if not isinstance(fields, dict):
        return _Unsound("is unanswered")
    if fields.get("type") == "refusal":
        return _Refused("was refused by the gateway's model")
    return _Unsound(f"is a {kind} but got an answer of another type")


def _unusable(problems: list[tuple[Any, _Unsound]]) -> InvalidResponseError:
    named = [f"{repr(key)[:60]} {problem}" for key, problem in problems[:_NAMED_IN_ERRORS]]
    if more := len(problems) - len(named):
        named.append(f"and {more} more")
    refused = all(isinstance(problem, _Refused) for _, problem in problems)
    error = RefusalError if refused else InvalidResponseError
    return error(f"The reply cannot be used: {'; '.join(named)}.")


def _maker(kind: type[A]) -> Callable[[Fields], A]:
    """Build answers from values checked here. It skips a second validation, and shares the set of field
    names, which would otherwise be half of an answer's memory."""
    names, new = set(kind.model_fields), object.__new__
    slots = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
    put_fields, put_names, put_extra, put_private = (vars(BaseModel)[slot].__set__ for slot in slots)

    def make(fields: Fields) -> A:
        answer = new(kind)
        put_fields(answer, fields)
        put_names(answer, names)
        put_extra(answer, None)
        put_private(answer, None)
        return answer

    return make


_make_noul, _make_choice, _make_score = _maker(NoulAnswer), _maker(ChoiceAnswer), _maker(ScoreAnswer)


def _number(value: object, name: str, top: int = 1, *, overshoot: float = 0.0) -> float:
    """`value` as a float from 0 to `top`. One that is outside by `overshoot` at most is moved to the edge."""
    if (type(value) is float or type(value) is int) and -overshoot <= value <= top + overshoot:
        return float(min(max(value, 0), top))
    raise _Unsound(f"has a {name} that is not a number from 0 to {top}")


def _noul(p: object) -> NoulAnswer:
    if type(p) is not float or not (p >= 0.0 and p <= 1.0):
        p = _number(p, "noul")
    return _make_noul({"type": "noul", "noul": p})


# The service rounds to two decimals and answers cannot change, so these 101 serve for all of its Nouls.
_ROUNDED_NOULS = {hundredths / 100: _noul(hundredths / 100) for hundredths in range(101)}


def _distribution(fields: Fields, outcomes: dict[str, Any], stored: bool) -> dict[Any, float]:
    given = fields.get("probabilities")
    if type(given) is not dict or len(given) != len(outcomes):
        if given == {}:
            raise _Refused("has an empty distribution, which a gateway sends when it does not know")
        raise _Unsound(_OTHER_OUTCOMES)
    probabilities = {}
    total = 0.0
    try:
        for name in outcomes:
            p = given[name]
            if type(p) is not float or not (p >= 0.0 and p <= 1.0):
                p = _number(p, "probability")
            probabilities[outcomes[name]] = p
            total += p
    except KeyError:
        raise _Unsound(_OTHER_OUTCOMES) from None
    if not (abs(total - 1.0) <= SUM_LEEWAY or stored or sum_is_possible(probabilities.values())):
        raise _Unsound(f"has probabilities that sum to {total:.2f}")
    return probabilities


def _confidence(
    given: object, formula: Callable[[list[float]], float], probabilities: dict[Any, float]
) -> float:
    if given is None:  # Optional on OpenRouter.
        return formula(list(probabilities.values()))
    return _number(given, "confidence", overshoot=_SINGLE_PRECISION_ERROR)


def _choice(fields: Fields, asked: Encoded, stored: bool) -> Answer:
    outcomes = asked.outcomes
    probabilities = _distribution(fields, outcomes, stored)
    name, confidence = fields.get("choice"), fields.get("confidence")
    if type(name) is not str or name not in outcomes:
        raise _Unsound("chose something that is not one of its options")
    choice = outcomes[name]
    chosen = probabilities[choice]
    # With more than half, it leaves no room for a likelier option in a sum that is possible.
    if not (chosen > 0.5 or stored or could_be_likeliest(chosen, probabilities.values())):
        raise _Unsound("chose an option that is not the likeliest")
    if type(confidence) is not float or not (confidence >= 0.0 and confidence <= 1.0):
        confidence = _confidence(confidence, choice_confidence, probabilities)
    return _make_choice(
        {"type": "choice", "choice": choice, "confidence": confidence, "probabilities": probabilities}
    )


def _score(fields: Fields, asked: Encoded, stored: bool) -> Answer:
    probabilities = _distribution(fields, asked.outcomes, stored)
    score, confidence, top = fields.get("score"), fields.get("confidence"), len(probabilities) - 1
    if type(score) is not float or not (score >= 0.0 and score <= top):
        score = _number(score, "score", top, overshoot=_SINGLE_PRECISION_ERROR)
    expected = 0.0
    for level in probabilities:
        expected += probabilities[level] * level
    if not (
        abs(score - expected) <= SCORE_LEEWAY or stored or score_is_possible(score, [*probabilities.values()])
    ):
        raise _Unsound("has a score that its probabilities contradict")
    if type(confidence) is not float or not (confidence >= 0.0 and confidence <= 1.0):
        confidence = _confidence(confidence, score_confidence, probabilities)
    return _make_score(
        {
            "type": "score",
            "score": score,
            "confidence": confidence,
            "legend": asked.legend.copy(),
            "probabilities": probabilities,
        }
    )


def _box(fields: Fields) -> Answer:
    given, confidence = fields.get("box"), fields.get("confidence")
    if type(given) is not dict:
        raise _Unsound("has no box")
    box = BoxCoordinates(**{edge: _number(given.get(edge), edge) for edge in BoxCoordinates.model_fields})
    if box.top > box.bottom or box.left > box.right:
        raise _Unsound("has a box whose edges cross")
    return BoxAnswer(box=box, confidence=None if confidence is None else _number(confidence, "confidence"))

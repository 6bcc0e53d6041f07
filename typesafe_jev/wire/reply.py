"""Reading the answers in a successful reply, and checking each one against its question.

An answer is valid only if all of these hold:

- It has its question's type.
- Every number is in range.
- Its probabilities are for exactly the options or levels that were asked, which are called its *outcomes*.
- Its numbers agree with each other, as far as rounding allows. `rounding.py` decides that.

One invalid answer fails the whole reply. In a valid answer, the numbers are kept as they were sent, and
unknown fields are dropped. The outcomes come back as the caller's own objects, in the caller's order.

A reply can hold hundreds of answers, so this is the client's hottest code. Each reader therefore tests inline
for the usual case, which is a float in range and numbers that plainly agree. It calls a function only when
that test fails. The range tests are written as `not (x >= 0.0 and x <= 1.0)`, so that NaN fails them too.

A pydantic-core validator was measured, and is slower. It gives every answer its own set of field names, and
it still leaves the agreement between numbers to Python.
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

AnswerT = TypeVar("AnswerT", bound=Answer)
Fields: TypeAlias = dict[str, Any]

_NAMED_IN_ERRORS = 5
_OTHER_OUTCOMES = "has probabilities for other outcomes than were asked"
# A server that does not round can work out a score or a confidence just outside its range.
_SINGLE_PRECISION_ERROR = 1e-5


class _InvalidAnswer(Exception):
    """A problem with one answer. Its message continues a sentence that starts with the question's key."""


class _Refused(_InvalidAnswer):
    """The model declined to answer."""


def read_answers(
    raw: object, encoded_questions: EncodedQuestions, *, stored: bool = False, consume: bool = False
) -> dict[Any, Answer]:
    """Every question's answer by the caller's key, or an error that names those without a valid one.

    Args:
        raw: The reply's `answers`, as parsed JSON.
        encoded_questions: What was asked.
        stored: The answers were accepted once, perhaps by a release with other tolerances. Their types,
            ranges and outcomes are checked, but not whether their numbers agree.
        consume: Remove each answer from `raw` as it is read. One object is then freed for each that is built,
            which spares the garbage collector most of its runs during a large reply.
    """
    given = raw if isinstance(raw, dict) else {}
    take = given.pop if consume else given.get
    answers: dict[Any, Answer] = {}
    problems: list[tuple[Any, _InvalidAnswer]] = []
    for wire_id, key, asked in zip(
        encoded_questions.ids, encoded_questions.questions, encoded_questions.encoded, strict=True
    ):
        fields = take(wire_id, None)
        kind = asked.kind
        try:
            if type(fields) is not dict or fields.get("type") != kind:
                raise _wrong_type_problem(fields, kind)
            if kind == "noul":
                probability = fields.get("noul")
                if type(probability) is float and probability in _ROUNDED_NOULS:
                    answers[key] = _ROUNDED_NOULS[probability]
                else:
                    answers[key] = _read_noul(probability)
            elif kind == "choice":
                answers[key] = _read_choice(fields, asked, stored)
            elif kind == "score":
                answers[key] = _read_score(fields, asked, stored)
            else:
                answers[key] = _read_box(fields)
        except _InvalidAnswer as problem:
            problems.append((key, problem))
    if problems:
        raise _reply_error(problems)
    return answers


def _wrong_type_problem(fields: object, kind: str) -> _InvalidAnswer:
    if not isinstance(fields, dict):
        return _InvalidAnswer("is unanswered")
    if fields.get("type") == "refusal":
        return _Refused("was refused by the gateway's model")
    return _InvalidAnswer(f"is a {kind} but got an answer of another type")


def _reply_error(problems: list[tuple[Any, _InvalidAnswer]]) -> InvalidResponseError:
    named = [f"{repr(key)[:60]} {problem}" for key, problem in problems[:_NAMED_IN_ERRORS]]
    if more := len(problems) - len(named):
        named.append(f"and {more} more")
    refused = all(isinstance(problem, _Refused) for _, problem in problems)
    error = RefusalError if refused else InvalidResponseError
    return error(f"The reply cannot be used: {'; '.join(named)}.")


def _fast_constructor(kind: type[AnswerT]) -> Callable[[Fields], AnswerT]:
    """A function that builds a `kind` of answer from values that have been checked already.

    It fills the four slots of a Pydantic model directly, which skips a second validation. All the answers
    share one set of field names, since a set for each would be half of an answer's memory.
    """
    field_names = set(kind.model_fields)
    new_object = object.__new__
    slots = vars(BaseModel)
    set_fields = slots["__dict__"].__set__
    set_field_names = slots["__pydantic_fields_set__"].__set__
    set_extra = slots["__pydantic_extra__"].__set__
    set_private = slots["__pydantic_private__"].__set__

    def make(fields: Fields) -> AnswerT:
        answer = new_object(kind)
        set_fields(answer, fields)
        set_field_names(answer, field_names)
        set_extra(answer, None)
        set_private(answer, None)
        return answer

    return make


_make_noul = _fast_constructor(NoulAnswer)
_make_choice = _fast_constructor(ChoiceAnswer)
_make_score = _fast_constructor(ScoreAnswer)


def _checked_number(value: object, name: str, top: int = 1, *, overshoot: float = 0.0) -> float:
    """`value` as a float from 0 to `top`. A value that is out of range by up to `overshoot` is clamped."""
    if (type(value) is float or type(value) is int) and -overshoot <= value <= top + overshoot:
        return float(min(max(value, 0), top))
    raise _InvalidAnswer(f"has a {name} that is not a number from 0 to {top}")


def _read_noul(probability: object) -> NoulAnswer:
    if type(probability) is not float or not (probability >= 0.0 and probability <= 1.0):
        probability = _checked_number(probability, "noul")
    return _make_noul({"type": "noul", "noul": probability})


# The service rounds to two decimals, so it has only 101 answers to a Noul. Answers are immutable, so each of
# those is built once and shared.
_ROUNDED_NOULS = {hundredths / 100: _read_noul(hundredths / 100) for hundredths in range(101)}


def _read_probabilities(fields: Fields, outcomes: dict[str, Any], stored: bool) -> dict[Any, float]:
    """`outcomes` maps each outcome's name in the reply to the caller's own object for it."""
    given = fields.get("probabilities")
    if type(given) is not dict or len(given) != len(outcomes):
        if given == {}:
            raise _Refused("has an empty distribution, which a gateway sends when it does not know")
        raise _InvalidAnswer(_OTHER_OUTCOMES)
    probabilities = {}
    total = 0.0
    try:
        for name in outcomes:
            probability = given[name]
            if type(probability) is not float or not (probability >= 0.0 and probability <= 1.0):
                probability = _checked_number(probability, "probability")
            probabilities[outcomes[name]] = probability
            total += probability
    except KeyError:
        raise _InvalidAnswer(_OTHER_OUTCOMES) from None
    if not (abs(total - 1.0) <= SUM_LEEWAY or stored or sum_is_possible(probabilities.values())):
        raise _InvalidAnswer(f"has probabilities that sum to {total:.2f}")
    return probabilities


def _checked_confidence(
    given: object, formula: Callable[[list[float]], float], probabilities: dict[Any, float]
) -> float:
    if given is None:  # OpenRouter may leave it out, so it is worked out as the service would.
        return formula(list(probabilities.values()))
    return _checked_number(given, "confidence", overshoot=_SINGLE_PRECISION_ERROR)


def _read_choice(fields: Fields, asked: Encoded, stored: bool) -> Answer:
    outcomes = asked.outcomes
    probabilities = _read_probabilities(fields, outcomes, stored)
    name = fields.get("choice")
    if type(name) is not str or name not in outcomes:
        raise _InvalidAnswer("chose something that is not one of its options")
    choice = outcomes[name]
    chosen = probabilities[choice]
    # An option with more than half of the probability must be the likeliest, so that needs no search.
    if not (chosen > 0.5 or stored or could_be_likeliest(chosen, probabilities.values())):
        raise _InvalidAnswer("chose an option that is not the likeliest")
    confidence = fields.get("confidence")
    if type(confidence) is not float or not (confidence >= 0.0 and confidence <= 1.0):
        confidence = _checked_confidence(confidence, choice_confidence, probabilities)
    return _make_choice(
        {"type": "choice", "choice": choice, "confidence": confidence, "probabilities": probabilities}
    )


def _read_score(fields: Fields, asked: Encoded, stored: bool) -> Answer:
    probabilities = _read_probabilities(fields, asked.outcomes, stored)
    score = fields.get("score")
    top = len(probabilities) - 1
    if type(score) is not float or not (score >= 0.0 and score <= top):
        score = _checked_number(score, "score", top, overshoot=_SINGLE_PRECISION_ERROR)
    expected = 0.0
    for level in probabilities:
        expected += probabilities[level] * level
    plainly_agrees = abs(score - expected) <= SCORE_LEEWAY
    if not (plainly_agrees or stored or score_is_possible(score, list(probabilities.values()))):
        raise _InvalidAnswer("has a score that its probabilities contradict")
    confidence = fields.get("confidence")
    if type(confidence) is not float or not (confidence >= 0.0 and confidence <= 1.0):
        confidence = _checked_confidence(confidence, score_confidence, probabilities)
    return _make_score(
        {
            "type": "score",
            "score": score,
            "confidence": confidence,
            "legend": asked.legend.copy(),
            "probabilities": probabilities,
        }
    )


def _read_box(fields: Fields) -> Answer:
    given = fields.get("box")
    if type(given) is not dict:
        raise _InvalidAnswer("has no box")
    edges = {edge: _checked_number(given.get(edge), edge) for edge in BoxCoordinates.model_fields}
    box = BoxCoordinates(**edges)
    if box.top > box.bottom or box.left > box.right:
        raise _InvalidAnswer("has a box whose edges cross")
    confidence = fields.get("confidence")
    if confidence is not None:
        confidence = _checked_number(confidence, "confidence")
    return BoxAnswer(box=box, confidence=confidence)

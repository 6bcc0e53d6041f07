"""Reading a successful reply: its answers against the questions."""

from collections.abc import Callable
from operator import mul
from typing import Any, TypeVar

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

A = TypeVar("A", bound=Answer)

# The service rounds to two decimals, after it has derived the choice and the score.
_ROUNDING = 0.005
_SLACK = 0.02 + 1e-9
_NAMED_IN_ERRORS = 5
_OTHER_OUTCOMES = "has probabilities for other outcomes than were asked"


class _Wrong(Exception):
    pass


class _Refused(_Wrong):
    pass


def read_answers(raw: object, encoded_questions: EncodedQuestions) -> dict[Any, Answer]:
    """Every question's answer by the caller's key, or an error that names those without a sound one."""
    given = raw if isinstance(raw, dict) else {}
    answers = {}
    problems: list[tuple[Any, _Wrong]] = []
    for name, key, asked in zip(
        encoded_questions.ids, encoded_questions.questions, encoded_questions.encoded, strict=True
    ):
        fields, kind = given.get(name), asked.kind
        try:
            if type(fields) is not dict or fields.get("type") != kind:
                raise _mismatch(fields, kind)
            answers[key] = _READERS[kind](fields, asked)
        except _Wrong as problem:
            problems.append((key, problem))
    if problems:
        named = "; ".join(f"{repr(key)[:60]} {problem}" for key, problem in problems[:_NAMED_IN_ERRORS])
        more = len(problems) - _NAMED_IN_ERRORS
        error = (
            RefusalError if all(isinstance(one, _Refused) for _, one in problems) else InvalidResponseError
        )
        raise error(f"The reply cannot be used: {named}{f'; and {more} more' if more > 0 else ''}.")
    return answers


def _mismatch(fields: object, kind: str) -> _Wrong:
    if not isinstance(fields, dict):
        return _Wrong("is unanswered")
    if fields.get("type") == "refusal":
        return _Refused("was refused by the gateway's model")
    return _Wrong(f"is a {kind} but got an answer of another type")


def _maker(kind: type[A]) -> Callable[[dict[str, Any]], A]:
    """Build answers from values checked here. It skips a second validation, and shares the set of field
    names, which would otherwise be half of an answer's memory."""
    names, new = set(kind.model_fields), object.__new__
    slots = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
    put_fields, put_names, put_extra, put_private = (vars(BaseModel)[slot].__set__ for slot in slots)

    def make(fields: dict[str, Any]) -> A:
        answer = new(kind)
        put_fields(answer, fields)
        put_names(answer, names)
        put_extra(answer, None)
        put_private(answer, None)
        return answer

    return make


_make_noul, _make_choice, _make_score = _maker(NoulAnswer), _maker(ChoiceAnswer), _maker(ScoreAnswer)


def _number(value: Any, name: str, top: int = 1) -> float:
    if type(value) is float and 0.0 <= value <= top:
        return value
    if type(value) is int and 0 <= value <= top:
        return float(value)
    raise _Wrong(f"has a {name} that is not a number from 0 to {top}")


def _distribution(fields: dict[str, Any], outcomes: dict[str, Any]) -> dict[Any, float]:
    given = fields.get("probabilities")
    if type(given) is not dict or len(given) != len(outcomes):
        if given == {}:
            raise _Refused("has an empty distribution, which a gateway sends when it does not know")
        raise _Wrong(_OTHER_OUTCOMES)
    probabilities = {}
    total = 0.0
    for name, outcome in outcomes.items():
        p = given.get(name)
        if type(p) is not float or not 0.0 <= p <= 1.0:
            if name not in given:
                raise _Wrong(_OTHER_OUTCOMES)
            p = _number(p, "probability")
        probabilities[outcome] = p
        total += p
    if (error := abs(total - 1)) > _SLACK and error > min(_ROUNDING * len(outcomes) + 1e-9, 0.25):
        raise _Wrong(f"has probabilities that sum to {total:.2f}")
    return probabilities


def _noul(fields: dict[str, Any], asked: Encoded) -> Answer:
    return _make_noul({"type": "noul", "noul": _number(fields.get("noul"), "noul")})


def _choice(fields: dict[str, Any], asked: Encoded) -> Answer:
    probabilities = _distribution(fields, asked.outcomes)
    name, confidence = fields.get("choice"), fields.get("confidence")
    if type(name) is not str or name not in asked.outcomes:
        raise _Wrong("chose something that is not one of its options")
    choice = asked.outcomes[name]
    if (p := probabilities[choice]) < 0.5 and p < max(probabilities.values()) - _SLACK:
        raise _Wrong("chose an option that is not the likeliest")
    if confidence is None:  # Optional on OpenRouter.
        confidence = choice_confidence(list(probabilities.values()))
    confidence = _number(confidence, "confidence")
    return _make_choice(
        {"type": "choice", "choice": choice, "confidence": confidence, "probabilities": probabilities}
    )


def _score(fields: dict[str, Any], asked: Encoded) -> Answer:
    probabilities = _distribution(fields, asked.outcomes)
    count, confidence = len(probabilities), fields.get("confidence")
    score = _number(fields.get("score"), "score", count - 1)
    expected = sum(map(mul, probabilities, probabilities.values()))
    if abs(score - expected) > _SLACK + _ROUNDING * count * (count - 1):
        raise _Wrong("has a score that its probabilities contradict")
    if confidence is None:
        confidence = score_confidence(list(probabilities.values()))
    return _make_score(
        {
            "type": "score",
            "score": score,
            "confidence": _number(confidence, "confidence"),
            "legend": asked.legend.copy(),
            "probabilities": probabilities,
        }
    )


def _box(fields: dict[str, Any], asked: Encoded) -> Answer:
    given, confidence = fields.get("box"), fields.get("confidence")
    if type(given) is not dict:
        raise _Wrong("has no box")
    box = BoxCoordinates(**{edge: _number(given.get(edge), edge) for edge in BoxCoordinates.model_fields})
    if box.top > box.bottom or box.left > box.right:
        raise _Wrong("has a box whose edges cross")
    return BoxAnswer(box=box, confidence=None if confidence is None else _number(confidence, "confidence"))


_READERS = {"noul": _noul, "choice": _choice, "score": _score, "box": _box}

"""Reading and writing a policy's file, which is TOML.

Each question has a table `[questions.NAME]` that holds its wording. Under that table is one for each promise,
such as `[questions.NAME.precision]`, in which the key `cut` is the threshold. NAME is written as a single
key, in quotes if necessary, so it may contain dots.

The current version of the format is 2. It has a table `[questions.NAME.shares]`, with the number of rows that
got each decision. It also has these keys, which let a policy repeat the request that was evaluated. Each is
written only where it applies:

| Key                      | Holds                                                                        |
|--------------------------|------------------------------------------------------------------------------|
| `optional_fields`        | The fields of `state` that some evaluated states lacked                      |
| `plain_state`            | True if the evaluated states were texts or lists                             |
| `questions.NAME.merge`   | The rule by which the parts of a long state were merged                      |
| `questions.NAME.as_sent` | The wording as JSON, if it cannot be told from the TOML, which has no `null` |

A file of version 1 has neither the shares nor these keys, and is read by the same code.

The file has a checksum of its values, so its comments and layout are free to change. The checksum catches a
threshold that was changed by hand, whose promise would be false. It also catches a file that was truncated at
the end of a line, which is still valid TOML. To use thresholds of their own, a user deletes the checksum, and
the policy then promises nothing.
"""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from ..errors import JevError
from ..questions import Question, encoded_of
from ..split.merge import own_rule, with_rule
from ..support.files import FileName, read_text, write_whole
from ..support.wording import quoted, visible
from ..wire.request import collect
from .rules import Metric, Outcome, PolicyContents, PolicyError, Promise, QuestionRule, Shares, outcome_name

FORMAT = "typesafe-jev-policy"
VERSION = 2

_METRICS: tuple[Metric, ...] = ("precision", "recall", "accuracy")
_INNER_TABLES = (*_METRICS, "shares")
_WORDING = ("type", "instructions", "criteria")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class _StoredPromise(_Strict):
    # No probability reaches 1.01. So that threshold leaves every case unsure, to be passed on to a second
    # judge, such as a larger model.
    cut: float = Field(ge=0, le=1.01)
    target: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    right: int = Field(ge=0)
    tried: int = Field(ge=0)
    with_second_judge: bool = False


class _StoredShares(_Strict):
    # Unsure is kept apart from the decisions, because a Choice may have an option of that name.
    decided: dict[str, NonNegativeInt]
    unsure: NonNegativeInt
    distinct_rows: int = Field(ge=1)


class _StoredQuestion(_Strict):
    type: Literal["noul", "choice", "score"]
    instructions: Any = None
    criteria: Any = None
    as_sent: str | None = None
    merge: Literal["max", "min", "mean"] | None = None
    positive: Any = None
    precision: _StoredPromise | None = None
    recall: _StoredPromise | None = None
    accuracy: _StoredPromise | None = None
    shares: _StoredShares | None = None


class _StoredPolicy(_Strict):
    format: str
    version: int = Field(ge=1)
    checksum: str | None = None
    model: str = Field(min_length=1)
    mock: bool = False
    state: list[str] | None = Field(None, min_length=1)
    optional_fields: list[str] = []
    plain_state: bool = False
    repeats: int = Field(1, ge=1)
    questions: dict[str, _StoredQuestion] = Field(min_length=1)


def write_policy(path: FileName, policy: PolicyContents) -> None:
    write_whole(path, (f"{line}\n" for line in _lines(policy)), PolicyError)


def _lines(policy: PolicyContents) -> Iterator[str]:
    values = _values(policy)
    for sentence in policy.summary():
        yield f"# {visible(sentence)}"
    yield from _assignments({"format": FORMAT, "version": VERSION})
    if not policy.edited:
        yield from _assignments({"checksum": _checksum(values)})
    yield from _assignments({key: value for key, value in values.items() if key != "questions"})
    for rule in policy.rules:
        table = values["questions"][rule.name]
        header = f"questions.{_toml_key(rule.name)}"
        yield ""
        yield f"# {visible(str(rule))}"
        yield f"[{header}]"
        yield from _assignments({key: value for key, value in table.items() if key not in _INNER_TABLES})
        for key in _INNER_TABLES:
            if key in table:
                yield ""
                yield f"[{header}.{key}]"
                yield from _assignments(table[key])


def _values(policy: PolicyContents) -> dict[str, Any]:
    """The values that the checksum covers, nested as they will be when the file is read back."""
    values: dict[str, Any] = {"model": policy.model, "mock": policy.mock, "repeats": policy.repeats}
    if policy.state_fields:
        values["state"] = list(policy.state_fields)
    if policy.optional_fields:
        values["optional_fields"] = list(policy.optional_fields)
    if policy.plain_state:
        values["plain_state"] = True
    values["questions"] = {rule.name: _question_table(rule) for rule in policy.rules}
    return values


def _question_table(rule: QuestionRule) -> dict[str, Any]:
    table = _wording(rule.question)
    if _with_nulls(table) != encoded_of(rule.question).fields:
        # The TOML has lost the difference between a null and an empty text, so the exact JSON is kept too.
        table["as_sent"] = encoded_of(rule.question).json.decode()
    merge = own_rule(rule.question)
    if merge:
        table["merge"] = merge
    if rule.positive is not None:
        table["positive"] = rule.positive
    for promise in rule.promises:
        table[promise.metric] = _promise_table(promise)
    if rule.shares:
        table["shares"] = _shares_table(rule.shares)
    return table


def _promise_table(promise: Promise) -> dict[str, Any]:
    table = dict(vars(promise))
    del table["metric"]  # The metric is the table's name.
    if not promise.with_second_judge:
        del table["with_second_judge"]
    return table


def _shares_table(shares: Shares) -> dict[str, Any]:
    counts = dict(shares.counts)
    unsure = counts.pop(None, 0)
    decided = {outcome_name(outcome): count for outcome, count in counts.items() if outcome is not None}
    return {"decided": decided, "unsure": unsure, "distinct_rows": shares.distinct_rows}


def _wording(question: Question[Any]) -> dict[str, Any]:
    return {key: _without_null(value) for key, value in encoded_of(question).fields.items()}


def _without_null(value: Any) -> Any:
    """TOML has no null, so an option without a description gets an empty one."""
    if isinstance(value, dict):
        return {key: _without_null(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_null, value))
    return "" if value is None else value


def _with_nulls(wording: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `_without_null` for the usual case, which is an outcome without a description."""
    restored = dict(wording)
    criteria = wording.get("criteria")
    if isinstance(criteria, dict):
        restored["criteria"] = {name: None if text == "" else text for name, text in criteria.items()}
    return restored


def _checksum(values: Mapping[str, Any]) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _assignments(table: Mapping[str, Any]) -> list[str]:
    return [f"{_toml_key(key)} = {_toml_value(value)}" for key, value in table.items()]


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml_value(key)


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml_value, value))}]"
    # TOML spells numbers and text as JSON does.
    written = json.dumps(value, ensure_ascii=False)
    return "".join(map(_escaped_if_invisible, written))


def _escaped_if_invisible(character: str) -> str:
    """Someone who reviews the file must be able to see every character of a question."""
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def read_policy(path: FileName, questions: Mapping[str, Question[Any]] | None) -> PolicyContents:
    """Read and check a policy's file.

    Args:
        questions: The caller's questions by name, which must be worded as in the file. If this is None, the
            questions are built from the file's wording.
    """
    text = read_text(path, PolicyError)
    try:
        return _contents(tomllib.loads(text), questions)
    except ValidationError as error:
        first = error.errors()[0]
        dotted_key = ".".join(map(str, first["loc"]))
        problem = f"{dotted_key}: {first['msg']}."
    except JevError as error:
        problem = str(error)
    except (ValueError, RecursionError) as error:
        problem = f"it is not valid TOML: {error}."
    raise PolicyError(f"{path}: {problem}")


def _contents(document: dict[str, Any], questions: Mapping[str, Question[Any]] | None) -> PolicyContents:
    if document.get("format") != FORMAT:
        raise PolicyError("this is not a policy, which `jev eval` and `jev label` write with --save-policy.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise PolicyError(f"it has version {version}, newer than this release reads. Upgrade typesafe-jev.")
    stored = _StoredPolicy.model_validate(document)
    if questions is None:
        questions = {name: _stored_question(name, table) for name, table in stored.questions.items()}
    rules = tuple(_rule(name, table, questions) for name, table in stored.questions.items())
    values = {key: value for key, value in document.items() if key not in ("format", "version", "checksum")}
    if stored.checksum not in (None, _checksum(values)):
        raise PolicyError(
            "it was edited or cut short, so its promises do not hold. Make it again, or delete its "
            "`checksum` line to use the thresholds with no promise."
        )
    # Without a checksum, a threshold may have been moved. The stored shares would then be wrong, so they
    # are left out.
    if stored.checksum is not None:
        rules = tuple(_with_shares(rule, stored.questions[rule.name].shares) for rule in rules)
    return PolicyContents(
        model=stored.model,
        rules=rules,
        state_fields=tuple(stored.state) if stored.state else None,
        repeats=stored.repeats,
        mock=stored.mock,
        edited=stored.checksum is None,
        optional_fields=tuple(stored.optional_fields),
        plain_state=stored.plain_state,
    )


def _with_shares(rule: QuestionRule, stored: _StoredShares | None) -> QuestionRule:
    if stored is None:
        return rule
    counts: dict[Outcome, int] = {}
    for outcome in rule.outcomes():
        if outcome is None:
            counts[outcome] = stored.unsure
        else:
            counts[outcome] = stored.decided.get(outcome_name(outcome), 0)
    return rule.with_shares(counts, stored.distinct_rows)


def _stored_question(name: str, stored: _StoredQuestion) -> Question[Any]:
    if stored.as_sent is not None:
        wording = json.loads(stored.as_sent)
    else:
        wording = _with_nulls(stored.model_dump(include=set(_WORDING), exclude_none=True))
    questions, _ = collect({name: wording})
    return questions[name]


def _rule(name: str, stored: _StoredQuestion, questions: Mapping[str, Question[Any]]) -> QuestionRule:
    if name not in questions:
        raise PolicyError(f"it decides {quoted(name)}, which is not among the questions.")
    wording = _wording(questions[name])
    for key in _WORDING:
        # The JSON texts are compared, since dicts are equal in any order. The order of the options matters,
        # because it affects the model's answer.
        if json.dumps(getattr(stored, key), default=str) != json.dumps(wording.get(key)):
            raise PolicyError(
                f"the wording of {quoted(name)} has changed, in its {key}, and thresholds do not carry "
                "over. Restore it, or make the policy again."
            )
    promises = []
    for metric in _METRICS:
        table = getattr(stored, metric)
        if table:
            promises.append(Promise(metric=metric, **dict(table)))
    question = _with_merge_rule(name, questions[name], stored)
    rule = QuestionRule(name, question, stored.positive, tuple(promises))
    problem = _problem_with(rule)
    if problem:
        raise PolicyError(f"{quoted(name)} {problem}.")
    return rule


def _with_merge_rule(name: str, question: Question[Any], stored: _StoredQuestion) -> Question[Any]:
    """The question, set to merge the parts of a long state in the same way as when it was evaluated."""
    given = own_rule(question)
    if stored.merge is None or given == stored.merge:
        return question
    if given is not None:
        raise PolicyError(
            f"{quoted(name)} was merged by {stored.merge}, not {given}, and thresholds do not carry over. "
            "Restore the rule, or make the policy again."
        )
    return with_rule(question, stored.merge)


def _problem_with(rule: QuestionRule) -> str | None:
    """Why the rule cannot be applied, as the rest of a sentence that starts with its name. None if it can."""
    asked = encoded_of(rule.question)
    metrics = [promise.metric for promise in rule.promises]
    if not metrics or ("accuracy" in metrics and len(metrics) > 1):
        return "needs a table for precision, recall, those two together, or accuracy"
    outcomes: dict[str, list[Any]] = {
        "noul": [False, True],
        "choice": list(asked.outcomes),
        "score": list(asked.legend),
    }
    allowed = [None] if metrics == ["accuracy"] else outcomes[asked.kind]
    # The types are compared too, because Python takes True and 1 to be equal.
    if not any(type(outcome) is type(rule.positive) and outcome == rule.positive for outcome in allowed):
        return "needs one of its outcomes as `positive` for precision or recall, and none for accuracy"
    # The promises are in the order of `_METRICS`. If there is only one, it is compared with itself.
    precision_threshold = rule.promises[0].cut
    recall_threshold = rule.promises[-1].cut
    if recall_threshold > precision_threshold:
        return "has its recall threshold above its precision threshold, so yes and no would overlap"
    if any(promise.right > promise.tried for promise in rule.promises):
        return "has more cases right than were tried"
    return None

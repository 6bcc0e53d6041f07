"""A policy as TOML, format 2.

Each question is a table `[questions.NAME]` with its wording, and under it a table for each promise, named
for its metric. A name is one quoted key, so it may hold dots.

Format 2 adds the table `[questions.NAME.shares]`, with the number of rows that got each decision. It also
adds what a policy needs to ask for itself, and writes each of these keys only where it applies:

| Key                      | Holds                                                                        |
|--------------------------|------------------------------------------------------------------------------|
| `optional_fields`        | The fields of `state` that some evaluated states lacked                      |
| `plain_state`            | True if the evaluated states were texts or lists                             |
| `questions.NAME.merge`   | The rule by which the parts of a long state were merged                      |
| `questions.NAME.as_sent` | The wording as JSON, if it cannot be told from the TOML, which has no `null` |

A file of format 1 is read in the same way, and has none of these.

The checksum covers the values, so comments and layout are free to change. It finds a file that was cut short
at a line's end, which is still valid TOML, and a cut that was moved from under its promise.
"""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from ..errors import JevError
from ..questions import Question
from ..split.merge import own_rule, with_rule
from ..support.files import FileName, read_text, write_whole
from ..support.wording import quoted, visible
from ..wire.request import collect
from .rules import Metric, PolicyContents, PolicyError, Promise, QuestionRule, Shares, outcome_name

FORMAT, VERSION = "typesafe-jev-policy", 2

_METRICS: tuple[Metric, ...] = ("precision", "recall", "accuracy")
_INNER_TABLES = (*_METRICS, "shares")
_WORDING = ("type", "instructions", "criteria")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class _StoredPromise(_Strict):
    cut: float = Field(ge=0, le=1.01)  # 1.01 sends every case on to a second judge.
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
    yield from (f"# {visible(line)}" for line in policy.summary())
    yield from _assignments({"format": FORMAT, "version": VERSION})
    if not policy.edited:
        yield from _assignments({"checksum": _checksum(values)})
    yield from _assignments({key: value for key, value in values.items() if key != "questions"})
    for rule in policy.rules:
        table, header = values["questions"][rule.name], f"questions.{_toml_key(rule.name)}"
        yield from ("", f"# {visible(str(rule))}", f"[{header}]")
        yield from _assignments({key: value for key, value in table.items() if key not in _INNER_TABLES})
        for key in _INNER_TABLES:
            if key in table:
                yield from ("", f"[{header}.{key}]")
                yield from _assignments(table[key])


def _values(policy: PolicyContents) -> dict[str, Any]:
    values: dict[str, Any] = {"model": policy.model, "mock": policy.mock, "repeats": policy.repeats}
    if policy.state_fields:
        values["state"] = list(policy.state_fields)
    if policy.optional_fields:
        values["optional_fields"] = list(policy.optional_fields)
    if policy.plain_state:
        values["plain_state"] = True
    values["questions"] = {}
    for rule in policy.rules:
        table = values["questions"][rule.name] = _wording(rule.question)
        if _with_nulls(table) != rule.question._encoded.fields:
            table["as_sent"] = rule.question._encoded.json.decode()
        if merge := own_rule(rule.question):
            table["merge"] = merge
        if rule.positive is not None:
            table["positive"] = rule.positive
        for promise in rule.promises:
            table[promise.metric] = {key: value for key, value in vars(promise).items() if key != "metric"}
            if not promise.with_second_judge:
                del table[promise.metric]["with_second_judge"]
        if rule.shares:
            table["shares"] = _shares_table(rule.shares)
    return values


def _shares_table(shares: Shares) -> dict[str, Any]:
    counts = dict(shares.counts)
    unsure = counts.pop(None, 0)
    decided = {outcome_name(outcome): count for outcome, count in counts.items() if outcome is not None}
    return {"decided": decided, "unsure": unsure, "distinct_rows": shares.distinct_rows}


def _wording(question: Question[Any]) -> dict[str, Any]:
    return {key: _without_null(value) for key, value in question._encoded.fields.items()}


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
    if isinstance(criteria := wording.get("criteria"), dict):
        restored["criteria"] = {name: None if text == "" else text for name, text in criteria.items()}
    return restored


def _checksum(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _assignments(table: Mapping[str, Any]) -> list[str]:
    return [f"{_toml_key(key)} = {_toml_value(value)}" for key, value in table.items()]


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml_value(key)


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml_value, value))}]"
    # TOML spells numbers and text as JSON does. What a reviewer could not see is escaped too.
    written = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in written)


def read_policy(path: FileName, questions: Mapping[str, Question[Any]] | None) -> PolicyContents:
    """With no `questions` to check the wording against, each is taken as the file words it."""
    text = read_text(path, PolicyError)
    try:
        return _contents(tomllib.loads(text), questions)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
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
        questions = {name: _as_worded(name, table) for name, table in stored.questions.items()}
    rules = tuple(_rule(name, table, questions) for name, table in stored.questions.items())
    values = {key: value for key, value in document.items() if key not in ("format", "version", "checksum")}
    if stored.checksum not in (None, _checksum(values)):
        raise PolicyError(
            "it was edited or cut short, so its promises do not hold. Make it again, or delete its "
            "`checksum` line to use the thresholds with no promise."
        )
    if stored.checksum is not None:  # An edit may have moved a threshold, and with it the shares.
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
    counts = {
        outcome: stored.unsure if outcome is None else stored.decided.get(outcome_name(outcome), 0)
        for outcome in rule.outcomes()
    }
    return rule.with_shares(counts, stored.distinct_rows)


def _as_worded(name: str, stored: _StoredQuestion) -> Question[Any]:
    if stored.as_sent is not None:
        wording = json.loads(stored.as_sent)
    else:
        wording = _with_nulls(stored.model_dump(include=set(_WORDING), exclude_none=True))
    return collect({name: wording})[0][name]


def _rule(name: str, stored: _StoredQuestion, questions: Mapping[str, Question[Any]]) -> QuestionRule:
    if name not in questions:
        raise PolicyError(f"it decides {quoted(name)}, which is not among the questions.")
    wording = _wording(questions[name])
    for key in _WORDING:
        # Compared as text, because the order of the options sways the model.
        if json.dumps(getattr(stored, key), default=str) != json.dumps(wording.get(key)):
            raise PolicyError(
                f"the wording of {quoted(name)} has changed, in its {key}, and thresholds do not carry "
                "over. Restore it, or make the policy again."
            )
    tables = {metric: getattr(stored, metric) for metric in _METRICS}
    promises = tuple(Promise(metric=metric, **dict(table)) for metric, table in tables.items() if table)
    rule = QuestionRule(name, _with_merge_rule(name, questions[name], stored), stored.positive, promises)
    problem = _nonsense_in(rule)
    if problem:
        raise PolicyError(f"{quoted(name)} {problem}.")
    return rule


def _with_merge_rule(name: str, question: Question[Any], stored: _StoredQuestion) -> Question[Any]:
    given = own_rule(question)
    if stored.merge is None or given == stored.merge:
        return question
    if given is not None:
        raise PolicyError(
            f"{quoted(name)} was merged by {stored.merge}, not {given}, and thresholds do not carry over. "
            "Restore the rule, or make the policy again."
        )
    return with_rule(question, stored.merge)


def _nonsense_in(rule: QuestionRule) -> str | None:
    asked, metrics = rule.question._encoded, [promise.metric for promise in rule.promises]
    if not metrics or "accuracy" in metrics[1:]:
        return "needs a table for precision, recall, those two together, or accuracy"
    outcomes: dict[str, list[Any]] = {
        "noul": [False, True],
        "choice": list(asked.outcomes),
        "score": list(asked.legend),
    }
    allowed = [None] if metrics == ["accuracy"] else outcomes[asked.kind]
    if not any(type(one) is type(rule.positive) and one == rule.positive for one in allowed):
        return "needs one of its outcomes as `positive` for precision or recall, and none for accuracy"
    if rule.promises[-1].cut > rule.promises[0].cut:
        return "has its recall threshold above its precision threshold, so yes and no would overlap"
    if any(promise.right > promise.tried for promise in rule.promises):
        return "has more cases right than were tried"
    return None

"""Rules as data: a TOML scenario file, or the same keys as JSON through the control API."""

import difflib
import os
import re
import tomllib
from typing import Any

import webencodings

from ..errors import MockError
from ..settings import Settings
from .rule import Rule

FORMAT = 1
_MAX_BYTES = 8 * 2**20
_CONDITIONS = {
    "question": "question",
    "question_regex": "question",
    "text": "text",
    "text_regex": "text",
    "type": "type",
    "state": "state",
    "state_regex": "state",
    "model": "model",
    "provider": "provider",
}
_ACTIONS = {
    "answer": {"times"},
    "sequence": {"times"},
    "fail": {
        "times",
        "rate",
        "seconds",
        "retry_after",
        "after",
        "after_seconds",
        "for_seconds",
        "run_length",
    },
}
_KEYS = [*_CONDITIONS, *_ACTIONS, *sorted(_ACTIONS["fail"])]


def read_scenario(path: str | os.PathLike[str], settings: Settings) -> tuple[Settings, list[Rule]]:
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise MockError(f"it is over the limit of {_MAX_BYTES >> 20} MiB.")
        document = tomllib.loads(webencodings.decode(data, "utf-8", "strict")[0])
        version = document.pop("version", FORMAT)
        if type(version) is not int or version != FORMAT:
            raise MockError(f"key 'version': this release reads format {FORMAT}, not {version!r}.")
        rules = document.pop("rule", [])
        if not isinstance(rules, list) or "rules" in document:
            raise MockError("key 'rule': write each rule under its own [[rule]].")
        return settings.changed(document), read_rules(rules)
    except OSError as error:
        raise MockError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise MockError(f"{path}: it is not UTF-8. Save it as UTF-8.") from None
    except (MockError, ValueError, RecursionError) as error:
        raise MockError(f"{path}: {error}") from None


def read_rules(entries: list[Any]) -> list[Rule]:
    """All of them or none, so that a mistake leaves the mock as it was."""
    rules: list[Rule] = []
    for number, entry in enumerate(entries, 1):
        try:
            _read_rule(entry, rules)
        except MockError as error:
            raise MockError(f"rule {number}: {error}") from None
    return rules


def _read_rule(entry: object, rules: list[Rule]) -> None:
    if not isinstance(entry, dict):
        raise MockError("a rule is a table of keys.")
    for key in entry:
        if key not in _KEYS:
            guess = difflib.get_close_matches(key.lower(), _KEYS, 1)
            hint = f"Did you mean {guess[0]!r}?" if guess else f"The keys are {', '.join(_KEYS)}."
            raise MockError(f"key {key!r} is unknown. {hint}")
    actions = [key for key in entry if key in _ACTIONS]
    if len(actions) != 1:
        raise MockError("it needs exactly one of the keys 'answer', 'sequence' and 'fail'.")
    (action,) = actions
    conditions, options = {}, {}
    for key, value in entry.items():
        if key in _ACTIONS[action]:
            options[key] = value
        elif key in _CONDITIONS and _CONDITIONS[key] not in conditions:
            conditions[_CONDITIONS[key]] = _pattern(key, value) if key.endswith("_regex") else value
        elif key in _CONDITIONS:
            name = _CONDITIONS[key]
            raise MockError(f"key {key!r}: a rule takes {name!r} or '{name}_regex', not both.")
        elif key != action:
            raise MockError(f"key {key!r} does not go with {action!r}.")
    rule, value = Rule(conditions, rules.append), entry[action]
    if action == "fail":
        rule.fail(value, **options)
    elif action == "answer":
        rule.answer(value, **options)
    elif isinstance(value, list) and value:
        rule.answer(*value, **options)
    else:
        raise MockError("key 'sequence' takes a list of answers.")


def _pattern(key: str, value: Any) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, TypeError, OverflowError) as error:
        raise MockError(f"key {key!r} is not a regular expression: {error}.") from None

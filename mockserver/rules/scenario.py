"""Rules as data: a TOML scenario file, or the same keys as JSON through the control API."""

import difflib
import os
import re
import tomllib
from typing import Any

import webencodings
from pydantic import ValidationError

from ..errors import MockError, first_mistake
from ..settings import Settings
from . import faults
from .entries import BY_ACTION, AnswerRule, FaultRule, SequenceRule
from .rule import Rule, ScriptedRule

FORMAT = 1
_MAX_BYTES = 8 * 2**20
_CONDITION_OF_KEY = {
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
_KEYS = list(AnswerRule.model_fields | SequenceRule.model_fields | FaultRule.model_fields)


def read_scenario(path: str | os.PathLike[str], settings: Settings) -> tuple[Settings, list[ScriptedRule]]:
    """Return `settings` with the file's own settings applied, and the file's rules."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise MockError(f"it is over the limit of {_MAX_BYTES >> 20} MiB.")
        text, _ = webencodings.decode(data, "utf-8", "strict")  # This follows a byte order mark.
        document = tomllib.loads(text)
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


def read_rules(entries: list[Any]) -> list[ScriptedRule]:
    """Read the rules without adding any to a mock, so that a mistake in one leaves the mock as it was."""
    rules = []
    for number, entry in enumerate(entries, 1):
        try:
            rules.append(_read_rule(entry))
        except MockError as error:
            raise MockError(f"rule {number}: {error}") from None
    return rules


def _read_rule(entry: object) -> ScriptedRule:
    if not isinstance(entry, dict):
        raise MockError("a rule is a table of keys.")
    action = _action_of(entry)
    try:
        BY_ACTION[action].model_validate(entry)
    except ValidationError as error:
        raise MockError(_explain(error)) from None

    conditions = {}
    options = {}
    for key, value in entry.items():
        if key == action or value is None:
            continue
        if key not in _CONDITION_OF_KEY:
            options[key] = value
            continue
        name = _CONDITION_OF_KEY[key]
        if name in conditions:
            raise MockError(f"key {key!r}: a rule takes {name!r} or '{name}_regex', not both.")
        conditions[name] = _pattern(key, value) if key.endswith("_regex") else value

    # The rule is made by the same calls as in Python. It is caught here, and the caller adds it to a mock.
    finished_rules: list[ScriptedRule] = []
    started = Rule(conditions, register=finished_rules.append)
    value = entry[action]
    if action == "answer":
        started.answer(value, **options)
    elif action == "sequence":
        started.answer(*value, **options)
    elif isinstance(value, dict):
        started.fail(**value, **options)
    else:
        started.fail(value, **options)
    (rule,) = finished_rules
    rule.entry = entry
    return rule


def _action_of(entry: dict[str, Any]) -> str:
    """The key that says what the rule does: `answer`, `sequence` or `fail`."""
    # Unknown keys are reported first, because an action that seems to be missing may only be misspelt.
    for key in entry:
        if key not in _KEYS:
            guess = difflib.get_close_matches(key.lower(), _KEYS, 1)
            hint = f"Did you mean {guess[0]!r}?" if guess else f"The keys are {', '.join(_KEYS)}."
            raise MockError(f"key {key!r} is unknown. {hint}")
    actions = [key for key in entry if key in BY_ACTION]
    if len(actions) != 1:
        raise MockError("it needs exactly one of the keys 'answer', 'sequence' and 'fail'.")
    (action,) = actions
    for key in entry:
        if key not in BY_ACTION[action].model_fields:
            raise MockError(f"key {key!r} does not go with {action!r}.")
    return action


def _explain(error: ValidationError) -> str:
    """Like `first_mistake`, but without the tags that the model uses for the two forms of `fail`."""
    first = error.errors()[0]
    match first["loc"]:
        case ("fail", "reply", inner_key, *_):
            return first_mistake(error).replace("'fail'", repr(f"fail.{inner_key}"), 1)
        case ("fail", "name"):
            return (
                f"fail is one of {', '.join(faults.NAMES)}, or a table with a status; not {first['input']!r}."
            )
    return first_mistake(error)


def _pattern(key: str, value: Any) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise MockError(f"key {key!r} is not a regular expression: {error}.") from None

"""The questions that a command is given: a TOML file, a `QuestionSet` in a module, or `--noul` flags.

The file has a `version` and a table `[questions.NAME]` for each question, with the wire's fields. Version 2
adds the key `merge`, which is read in a file of version 1 too. Questions and options keep the order in which
they are written, since the model is swayed by it.
"""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

from ...errors import InvalidRequestError
from ...groups.layout import Layout
from ...questions import Noul, Question
from ...split.merge import RULE_NAMES, for_members, own_rule, with_rule
from ...support.failures import InputError
from ...support.loading import parse_file
from ...wire.request import QUESTION_TYPES, collect

QuestionsByName: TypeAlias = dict[str, Question[Any]]

_FORMAT = 2
_FIELDS = ("type", "instructions", "criteria", "merge")
_TYPES = (*QUESTION_TYPES, "each")
_MODULE_AND_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>\w+)")


def questions_from(args: argparse.Namespace) -> QuestionsByName:
    """The questions that the flags of `add_question_flags` give. A `--noul` is named by its own text."""
    return questions_and_layout_from(args)[0]


def questions_and_layout_from(args: argparse.Namespace) -> tuple[QuestionsByName, Layout | None]:
    """Those questions, and the layout of their groups if they have any."""
    questions, layout = _load(args.questions) if args.questions is not None else ({}, None)
    questions = questions | {text: Noul(text) for text in args.noul}
    if not questions:
        raise InputError('There are no questions. Give -q questions.toml, or --noul "Is it urgent?".')
    for flag in args.merge:
        questions |= _ruled_by_flag(flag, questions)
    return questions, layout


def _ruled_by_flag(flag: str, questions: QuestionsByName) -> QuestionsByName:
    """The questions that one `--merge` is about, with its rule. A bare rule is for those that have none."""
    name, _, rule = flag.rpartition("=")
    if not name:
        chosen = [key for key, question in questions.items() if own_rule(question) is None]
    elif name in questions:
        chosen = [name]
    else:
        chosen = [key for key in questions if key.startswith(f"{name}.")]  # The members of a group.
    if name and not chosen:
        raise InputError(f"--merge names {name!r}, which is not one of the questions.")
    checked_rule = _rule(rule, "--merge")
    return {key: with_rule(questions[key], checked_rule) for key in chosen}


def _rule(written: object, where: str) -> Any:
    rule = str(written).strip().lower()
    if rule not in RULE_NAMES:
        raise InputError(f"{where} must be one of {', '.join(RULE_NAMES)}, not {written!r}.")
    return rule


def load_questions(source: str) -> QuestionsByName:
    """From a questions file, or from `module:NAME`. An `Each` or `Fields` is opened into plain questions."""
    return _load(source)[0]


def _load(source: str) -> tuple[QuestionsByName, Layout | None]:
    in_module = None if os.path.exists(source) else _MODULE_AND_NAME.fullmatch(source)
    if source.endswith(".py"):
        raise InputError(f"Name the QuestionSet in {source} too, as in {source}:Triage.")
    rules: Any = {}
    if in_module:
        written = _imported(**in_module.groupdict())
    else:
        written = _read(Path(source))
        for name, table in written.items():
            if "merge" in table:
                rules[name] = _rule(table.pop("merge"), f"{source}: questions.{name}: merge")
    try:
        questions, shape = collect(written)
    except InvalidRequestError as error:
        raise InputError(f"{source}: {error}") from None
    if not questions:
        raise InputError(f"{source} has no questions.")
    if not all(isinstance(name, str) for name in questions):
        raise InputError(f"{source}: the questions' names must be text.")
    rules = for_members(rules, [shape])
    questions = questions | {name: with_rule(questions[name], rule) for name, rule in rules.items()}
    return questions, shape if isinstance(shape, Layout) else None


def _read(path: Path) -> dict[str, dict[str, Any]]:
    document = parse_file(path)
    version = document.get("version")
    if type(version) is int and version > _FORMAT:
        raise InputError(
            f"{path} has version {version}, newer than this release reads. Upgrade typesafe-jev."
        )
    if unknown := [key for key in document if key not in ("version", "questions")]:
        raise InputError(f"{path}: unknown key {unknown[0]!r}. Each question is a table [questions.NAME].")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} must start with `version = {_FORMAT}`.")
    tables = document.get("questions", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{path}: each question is a table [questions.NAME].")
    return {name: _wire_fields(table, f"{path}: questions.{name}") for name, table in tables.items()}


def _wire_fields(table: dict[str, Any], where: str) -> dict[str, Any]:
    if unknown := [key for key in table if key not in _FIELDS]:
        raise InputError(f"{where}: unknown key {unknown[0]!r}. The keys are {', '.join(_FIELDS)}.")
    kind = str(table.get("type")).strip().lower()
    if kind not in _TYPES:
        raise InputError(f"{where}: type must be one of {', '.join(_TYPES)}.")
    return table | {"type": kind}


def _imported(module: str, name: str) -> Any:
    # An installed script, unlike `python -m`, does not have the current folder on its path.
    folder, module_name = Path(), module
    if module.endswith(".py"):
        folder, module_name = Path(module).parent, Path(module).stem
    sys.path.insert(0, str(folder.resolve()))
    try:
        return getattr(importlib.import_module(module_name), name)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(f"Cannot load {module}:{name}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder.resolve()))

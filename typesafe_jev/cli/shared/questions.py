"""The questions that a command is given: a TOML file, a `QuestionSet` in a module, or `--noul` flags.

Format 1 of the file is `version = 1` and a table `[questions.NAME]` for each question, with the wire's
fields. Questions and options keep the order in which they are written, since the model is swayed by it.
"""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

from ...errors import InvalidRequestError
from ...questions import Noul, Question
from ...wire.request import QUESTION_TYPES, collect
from .loading import parse_file
from .stops import InputError

QuestionsByName: TypeAlias = dict[str, Question[Any]]

_FORMAT = 1
_FIELDS = ("type", "instructions", "criteria")
_TYPES = (*QUESTION_TYPES, "each")
_MODULE_AND_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>\w+)")


def questions_from(args: argparse.Namespace) -> QuestionsByName:
    """The questions that the flags of `add_question_flags` give. A `--noul` is named by its own text."""
    questions = load_questions(args.questions) if args.questions is not None else {}
    questions = questions | {text: Noul(text) for text in args.noul}
    if not questions:
        raise InputError('There are no questions. Give -q questions.toml, or --noul "Is it urgent?".')
    return questions


def load_questions(source: str) -> QuestionsByName:
    """From a questions file, or from `module:NAME`. An `Each` or `Fields` is opened into plain questions."""
    in_module = None if os.path.exists(source) else _MODULE_AND_NAME.fullmatch(source)
    if source.endswith(".py"):
        raise InputError(f"Name the QuestionSet in {source} too, as in {source}:Triage.")
    written = _imported(**in_module.groupdict()) if in_module else _read(Path(source))
    try:
        questions, _ = collect(written)
    except InvalidRequestError as error:
        raise InputError(f"{source}: {error}") from None
    if not questions:
        raise InputError(f"{source} has no questions.")
    if not all(isinstance(name, str) for name in questions):
        raise InputError(f"{source}: the questions' names must be text.")
    return questions


def _read(path: Path) -> dict[str, dict[str, Any]]:
    document = parse_file(path)
    version = document.get("version")
    if type(version) is int and version > _FORMAT:
        raise InputError(
            f"{path} has version {version}, newer than this release reads. Upgrade typesafe-jev."
        )
    if unknown := [key for key in document if key not in ("version", "questions")]:
        raise InputError(f"{path}: unknown key {unknown[0]!r}. Each question is a table [questions.NAME].")
    if type(version) is not int or version != _FORMAT:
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

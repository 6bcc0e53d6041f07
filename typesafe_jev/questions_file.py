"""A TOML file of questions, which the `jev` command and a program can share.

The file has a `version`, and a table `[questions.NAME]` for each question. A table has the same fields as the
question has in a request. Version 2 adds the key `merge`, which is accepted in a file of version 1 too.
Questions and options keep the order in which they are written, since their order affects the model's answers.
"""

from pathlib import Path
from typing import Any

from .errors import InvalidRequestError
from .questions import Question
from .split.merge import RULE_NAMES, with_rule
from .support.failures import InputError
from .support.files import FileName
from .support.loading import parse_file
from .wire.request import QUESTION_TYPES, collect, question_from_wire

_FORMAT = 2
_FIELDS = ("type", "instructions", "criteria", "merge")
_TYPES = (*QUESTION_TYPES, "each")


def load_questions(path: FileName) -> dict[str, Question[Any]]:
    """Read a file of questions in the format that the `jev` command takes.

    The questions come back by name, in the file's order, and each keeps its `merge` rule. They make the same
    request as the command does, so a program and the command can share a cache and a policy.

    Args:
        path: The TOML file.

    Raises:
        InvalidRequestError: The file cannot be read, or a question in it cannot be asked.

    Example:
        ```python
        questions = load_questions("questions.toml")
        print(jev.ask({"text": "The site is down."}, questions).nouls["urgent"].noul)
        ```
    """
    try:
        document = parse_file(Path(path))
    except InputError as error:
        raise InvalidRequestError(str(error)) from None
    _check_outline(document, path)
    tables = document.get("questions", {})
    questions = {name: _question(name, table, path) for name, table in tables.items()}
    try:
        plain_questions, _ = collect(questions)  # A member of an `Each` may clash with another question.
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{path}: {error}") from None
    if not plain_questions:
        raise InvalidRequestError(f"{path} has no questions.")
    return questions


def _check_outline(document: dict[str, Any], path: FileName) -> None:
    version = document.get("version")
    if type(version) is int and version > _FORMAT:
        raise InvalidRequestError(
            f"{path} has version {version}, newer than this release reads. Upgrade typesafe-jev."
        )
    if unknown := [key for key in document if key not in ("version", "questions")]:
        raise InvalidRequestError(
            f"{path}: unknown key {unknown[0]!r}. Each question is a table [questions.NAME]."
        )
    if type(version) is not int or version < 1:
        raise InvalidRequestError(f"{path} must start with `version = {_FORMAT}`.")
    tables = document.get("questions", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InvalidRequestError(f"{path}: each question is a table [questions.NAME].")


def _question(name: str, table: dict[str, Any], path: FileName) -> Question[Any]:
    where = f"{path}: questions.{name}"
    if unknown := [key for key in table if key not in _FIELDS]:
        raise InvalidRequestError(f"{where}: unknown key {unknown[0]!r}. The keys are {', '.join(_FIELDS)}.")
    kind = str(table.get("type")).strip().lower()
    if kind not in _TYPES:
        raise InvalidRequestError(f"{where}: type must be one of {', '.join(_TYPES)}.")
    fields = {key: value for key, value in table.items() if key != "merge"}
    try:
        question = question_from_wire(name, fields | {"type": kind})
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{path}: {error}") from None
    if "merge" in table:
        return with_rule(question, merge_rule(table["merge"], f"{where}: merge"))
    return question


def merge_rule(written: object, where: str) -> Any:
    """Check the name of a merge rule from a file or a flag, and return it. `where` goes in any error."""
    rule = str(written).strip().lower()
    if rule not in RULE_NAMES:
        raise InvalidRequestError(f"{where} must be one of {', '.join(RULE_NAMES)}, not {written!r}.")
    return rule

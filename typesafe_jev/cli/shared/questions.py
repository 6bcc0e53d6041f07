"""The questions that a command is given: a TOML file, a `QuestionSet` in a module, or `--noul` flags."""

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
from ...questions_file import load_questions, merge_rule
from ...split.merge import own_rule, with_rule
from ...support.failures import InputError
from ...wire.request import collect

QuestionsByName: TypeAlias = dict[str, Question[Any]]

_MODULE_AND_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>\w+)")


def questions_from(args: argparse.Namespace) -> QuestionsByName:
    """The questions that the flags of `add_question_flags` give. A `--noul` is named by its own text."""
    return questions_and_layout_from(args)[0]


def questions_and_layout_from(args: argparse.Namespace) -> tuple[QuestionsByName, Layout | None]:
    """The questions that the flags give, and the layout of their groups (`Each` and `Fields`), if any."""
    questions: QuestionsByName = {}
    layout = None
    if args.questions is not None:
        questions, layout = _load(args.questions)
    questions = questions | {text: Noul(text) for text in args.noul}
    if not questions:
        raise InputError('There are no questions. Give -q questions.toml, or --noul "Is it urgent?".')
    return with_merge_flags(questions, args), layout


def with_merge_flags(questions: QuestionsByName, args: argparse.Namespace) -> QuestionsByName:
    """The questions with the rules that `--merge` gives them."""
    for flag in args.merge:
        questions = questions | _ruled_by_flag(flag, questions)
    return questions


def _ruled_by_flag(flag: str, questions: QuestionsByName) -> QuestionsByName:
    """The questions that one `--merge` applies to, each with that flag's rule.

    `--merge urgent=max` applies to the question or group that it names. `--merge max` applies to every
    question that has no rule of its own.
    """
    name, _, rule = flag.rpartition("=")
    if not name:
        chosen = [key for key, question in questions.items() if own_rule(question) is None]
    elif name in questions:
        chosen = [name]
    else:
        chosen = [key for key in questions if key.startswith(f"{name}.")]  # The members of a group.
    if name and not chosen:
        raise InputError(f"--merge names {name!r}, which is not one of the questions.")
    checked_rule = merge_rule(rule, "--merge")
    return {key: with_rule(questions[key], checked_rule) for key in chosen}


def _load(source: str) -> tuple[QuestionsByName, Layout | None]:
    """Load a questions file, or import `module:NAME`. Each group is opened into plain questions."""
    if source.endswith(".py"):
        raise InputError(f"Name the QuestionSet in {source} too, as in {source}:Triage.")
    in_module = _MODULE_AND_NAME.fullmatch(source)
    if in_module and not os.path.exists(source):
        written = _imported(in_module["module"], in_module["name"])
    else:
        written = load_questions(source)
    try:
        questions, shape = collect(written)
    except InvalidRequestError as error:
        raise InputError(f"{source}: {error}") from None
    if not questions:
        raise InputError(f"{source} has no questions.")
    if not all(isinstance(name, str) for name in questions):
        raise InputError(f"{source}: the questions' names must be text.")
    return questions, shape if isinstance(shape, Layout) else None


def _imported(module: str, name: str) -> Any:
    # An installed script, unlike `python -m`, does not have the current folder on its path.
    folder = Path()
    module_name = module
    if module.endswith(".py"):
        folder = Path(module).parent
        module_name = Path(module).stem
    sys.path.insert(0, str(folder.resolve()))
    try:
        return getattr(importlib.import_module(module_name), name)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(f"Cannot load {module}:{name}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder.resolve()))

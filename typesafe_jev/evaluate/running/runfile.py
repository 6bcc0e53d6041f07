"""Reading and writing a run file, which is JSON Lines: a header, and then one line for each case.

`_Header` and `_CaseLine` list the fields. The file holds no state, and no error's message, since that may
quote the state. The header counts the cases, so a truncated file is refused, and is not scored as a smaller
run.

Questions and answers are stored in the service's own form. When the file is read, each answer gets the same
checks as an answer in a reply.
"""

import json
import os
from collections.abc import Generator, Hashable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, BinaryIO

import webencodings
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...answers import Usage
from ...errors import JevError
from ...questions import Question, encoded_of
from ...support.files import read_bytes, write_whole
from ...wire.answers import answer_as_json
from ...wire.reply import read_answers
from ...wire.request import EncodedQuestions
from ..cases import Case
from ..errors import EvaluationError, LabelError, quoted
from ..scoring.scale import Label, Scale
from .cases import storable_key
from .groups import Groups

FORMAT = "typesafe-jev-run"
VERSION = 1
MAX_RUN_BYTES = 2**30
_MOST_HEADER_BYTES = 2**26
_BYTES_IN_A_CHUNK = 2**16
# These fields of the header are written only if they are set.
_OPTIONAL_HEADER_FIELDS = ("state_fields", "optional_fields", "plain_state", "copies", "mock")


@dataclass(frozen=True)
class Contents:
    """What a run is made of."""

    models: tuple[str, ...]
    questions: Mapping[str, Question[Any]]
    cases: tuple[Case, ...]
    repeats: int
    usage: Usage
    state_fields: tuple[str, ...] | None = None
    """The fields of the states, if every state was a mapping."""
    copies: int = 0
    """How many cases have the same state as an earlier one."""
    mock: bool = False
    copy_of: Mapping[Hashable, Hashable] | None = None
    """For each of the `copies`, the key of the first case with its state. Some run files lack this."""
    groups: Groups | None = field(default=None, compare=False)
    """Which questions belong together. None in a loaded run, since its file does not record this."""
    optional_fields: tuple[str, ...] = ()
    """The names in `state_fields` that were missing from some states."""
    plain_state: bool = False
    """True if every state was a text or a list."""


class _Header(BaseModel):
    model_config = ConfigDict(defer_build=True)

    models: tuple[str, ...]
    questions: dict[str, dict[str, Any]]
    cases: int = Field(ge=1)
    repeats: int = Field(ge=1)
    usage: Usage
    state_fields: tuple[str, ...] | None = None
    optional_fields: tuple[str, ...] = ()
    plain_state: bool = False
    copies: int = 0
    mock: bool = False


class _CaseLine(BaseModel):
    model_config = ConfigDict(defer_build=True, strict=True)

    key: Any
    labels: dict[str, Any] = Field(min_length=1)
    answers: list[dict[str, Any]]
    errors: list[str] = []
    copy_of: Any = None


def write_run(path: str | os.PathLike[str], run: Contents) -> None:
    refuse_mock_over_real(path, run)
    write_whole(path, lines_of_run(run), EvaluationError)


def refuse_mock_over_real(path: str | os.PathLike[str], run: Contents) -> None:
    """Never let a mock run replace a real one, which was paid for and whose model may since have gone."""
    if run.mock and holds_real_answers(path):
        raise EvaluationError(
            f"{os.fspath(path)} holds a run of real answers, and this run is the mock's. "
            "Save it under another name."
        )


def holds_real_answers(path: str | os.PathLike[str]) -> bool:
    """True if the file is a run with answers that are not the mock's.

    Only the header is read. So the file counts even if it is damaged further on, or is of a newer version.
    """
    if not os.path.isfile(path):
        return False
    start = read_bytes(path, EvaluationError, _MOST_HEADER_BYTES)
    text, _ = webencodings.decode(start, "utf-8")
    first_line = text.lstrip().partition("\n")[0]
    try:
        header = json.loads(first_line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        return False
    return bool(header.get("models")) and not header.get("mock")


def lines_of_run(run: Contents) -> Iterator[str]:
    return (json.dumps(line, ensure_ascii=False) + "\n" for line in _documents(run))


def _documents(run: Contents) -> Iterator[dict[str, object]]:
    header: dict[str, object] = {
        "format": FORMAT,
        "version": VERSION,
        "models": run.models,
        "questions": {name: encoded_of(question).fields for name, question in run.questions.items()},
        "cases": len(run.cases),
        "repeats": run.repeats,
        "usage": asdict(run.usage),
    }
    for name in _OPTIONAL_HEADER_FIELDS:
        value = getattr(run, name)
        if value:
            header[name] = value
    yield header

    for case in run.cases:
        answers = []
        for repeat in case.answers:
            # A Score's legend is left out, since the header has its levels already.
            answers.append({name: answer_as_json(answer, legend=False) for name, answer in repeat.items()})
        line: dict[str, object] = {"key": case.key, "labels": case.labels, "answers": answers}
        if case.errors:
            line["errors"] = case.errors
        if run.copy_of and case.key in run.copy_of:
            line["copy_of"] = run.copy_of[case.key]
        yield line


def read_run(path: str | os.PathLike[str]) -> Contents:
    where = os.fspath(path)
    reader = None
    cases = []
    with closing(_lines(path)) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                if reader is None:
                    reader = _CaseReader(_read_header(line))
                else:
                    cases.append(reader.read(line))
            except (JevError, ValueError, RecursionError) as error:
                raise EvaluationError(f"{where}, line {number}: {_problem(error)}") from None
    if reader is None:
        raise EvaluationError(f"{where} is empty.")
    header = reader.header
    if len(cases) != header.cases:
        raise EvaluationError(
            f"{where} has {len(cases):,} cases, but its first line says {header.cases:,}. "
            "It was cut short or edited."
        )
    optional = {name: getattr(header, name) for name in _OPTIONAL_HEADER_FIELDS}
    optional["copy_of"] = reader.copy_of or None
    questions = reader.asked.questions
    return Contents(header.models, questions, tuple(cases), header.repeats, header.usage, **optional)


def _lines(path: str | os.PathLike[str]) -> Generator[str, None, None]:
    """Yield the lines as they are read, so that a large file is never in memory all at once."""
    try:
        with open(path, "rb") as file:
            texts, _ = webencodings.iter_decode(_chunks(file), "utf-8", "strict")
            unfinished: list[str] = []  # The pieces of a line that runs across chunks.
            for text in texts:
                # Not splitlines(), which also breaks at characters that a key may hold.
                *endings, rest = text.split("\n")
                for ending in endings:
                    yield "".join([*unfinished, ending])
                    unfinished.clear()
                unfinished.append(rest)
            yield "".join(unfinished)
    except UnicodeDecodeError:
        raise EvaluationError(f"{os.fspath(path)} is not UTF-8. Save it as UTF-8.") from None
    except OSError as cause:
        raise EvaluationError(f"Cannot read {os.fspath(path)!r}: {cause.strerror}.") from None


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    stated_size = os.fstat(file.fileno()).st_size  # A pipe has no size, so the bytes are counted too.
    size_read = 0
    while chunk := file.read(_BYTES_IN_A_CHUNK):
        size_read += len(chunk)
        if max(stated_size, size_read) > MAX_RUN_BYTES:
            raise EvaluationError(f"{file.name} is over the limit of {MAX_RUN_BYTES >> 20:,} MiB for a run.")
        yield chunk


def _problem(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = quoted(first["loc"][0]) if first["loc"] else "the line"
        return f"{where}: {first['msg']}."
    if isinstance(error, json.JSONDecodeError):
        return f"it is not one whole JSON value ({error.msg})."
    if isinstance(error, RecursionError):
        return "it nests too deeply."
    return str(error)


def _read_header(line: str) -> _Header:
    document = json.loads(line) if line.lstrip().startswith("{") else None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise EvaluationError("this is not a run file, which `Run.save` and `jev eval` write.")
    version = document.get("version")
    if version != VERSION:
        raise EvaluationError(
            f"this release reads version {VERSION} of the format, not {quoted(version)}. "
            "Upgrade typesafe-jev."
        )
    return _Header.model_validate(document)


class _CaseReader:
    """Reads each case's line against the header's questions and the cases before it."""

    def __init__(self, header: _Header) -> None:
        self.header = header
        self.asked = EncodedQuestions(header.questions)
        self.copy_of: dict[Hashable, Hashable] = {}
        self._scales: dict[str, Scale] = {}
        self._keys: set[Hashable] = set()
        # The service rounds its readings, so the same few hundred numbers recur. Sharing one float object for
        # each of them saves memory in a large run.
        self._json = json.JSONDecoder(parse_float=lru_cache(maxsize=4096)(float))

    def read(self, line: str) -> Case:
        fields = _CaseLine.model_validate(self._json.decode(line))
        key = storable_key(fields.key)
        if key in self._keys:
            raise EvaluationError(f"the key {quoted(key)} is on an earlier line too.")
        self._keys.add(key)
        if fields.copy_of is not None:
            self.copy_of[key] = storable_key(fields.copy_of)
        if not self._scales:  # The first case decides which questions are labelled.
            self._scales = {name: self._scale_of(name) for name in fields.labels}
        extra = fields.labels.keys() - self._scales.keys()
        if extra:
            raise LabelError(
                f"case {quoted(key)} has a label for {quoted(min(extra))}, which the first case lacks."
            )
        labels = {name: self._label(key, name, fields.labels.get(name)) for name in self._scales}
        answers = tuple(read_answers(self._by_wire_id(repeat), self.asked) for repeat in fields.answers)
        return Case(key, labels, answers, tuple(fields.errors))

    def _scale_of(self, name: str) -> Scale:
        question = self.asked.questions.get(name)
        scale = None if question is None else Scale.of_question(question)
        if scale is None:
            raise LabelError(
                f"there is a label for {quoted(name)}, which is no Noul, Choice or Score of this run."
            )
        return scale

    def _label(self, key: Hashable, name: str, stored: object) -> Label:
        """Read a stored label. People correct labels in the file, so any spelling of one is accepted."""
        scale = self._scales[name]
        # A label in the form that `save` writes is taken as it is. So an int is always a level's position,
        # even where the levels are described by other numbers.
        if type(stored) is type(scale.labels[0]) and stored in scale.labels:
            return scale.labels[scale.labels.index(stored)]  # Every case shares the scale's own string.
        try:
            return scale.labels[scale.position(stored)]
        except LabelError as problem:
            raise LabelError(f"case {quoted(key)}: the {quoted(name)} label {problem}") from None

    def _by_wire_id(self, answers: dict[str, Any]) -> dict[str, Any]:
        """The file keys answers by question name, but `read_answers` expects the ids of a request."""
        return dict(zip(self.asked.ids, map(answers.get, self.asked.questions), strict=True))

"""The sheet of labels: for each row its key, its state, a label for each question, and a mark.

A label belongs to the text and the options that the person saw, which the mark records. The key is only for
people to find the row by, since two exports often number their rows alike. A row that fits no text of the
pool, or that was labelled among other options, stays in the sheet and is not used. No reading is written.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ...evaluate.choosing.pool import outcome_of
from ...evaluate.scoring.scale import Scale
from ...questions import Question
from ...support.failures import InputError
from ...support.wording import counted, quoted
from ..shared.marks import (
    MARK_COLUMN,
    Mark,
    is_from_newer_release,
    key_hash,
    options_hash,
    read_mark,
    text_hash,
)
from ..shared.stops import print_note
from ..tables.header import folded
from ..tables.writing import unguarded
from .sheetfile import SheetFile, as_cell

Cells: TypeAlias = dict[str, str]
Unused: TypeAlias = Literal["other text", "other options"]


class Sheet:
    """The file of labels. It is checked on reading, so make one before anything is paid for.

    Its methods know a row by a key of `states`. Copies of a row share one label, under any of their keys.

    Args:
        questions: By name. Each has a column of labels.
        states: By key, what is shown of each row of the pool.
        purpose: The target and the wording, as they go in the mark of each new row.
    """

    def __init__(
        self,
        path: Path,
        key_column: str,
        questions: Mapping[str, Question[Any]],
        states: Mapping[str, Mapping[str, Any]],
        purpose: str,
    ) -> None:
        self.path = path
        self._key_column = key_column
        self.questions = questions
        self.states = states
        self._purpose = purpose
        self._options = options_hash(questions.values())
        self._text_by_key = {key: text_hash(state) for key, state in states.items()}
        self._keys_by_text: dict[str, list[str]] = {}
        for key, text in self._text_by_key.items():
            self._keys_by_text.setdefault(text, []).append(key)
        self._given: dict[tuple[str, str], str] = {}
        """By key and question, the labels that `set_label` has saved."""
        self._file = SheetFile(path, [key_column, *questions])
        for name in questions:
            self.outcomes(name)

    def text_of(self, key: str) -> str:
        """A hash of the row's state, which its copies share."""
        return self._text_by_key[key]

    @property
    def copies(self) -> list[list[str]]:
        """For each different text in the pool, the keys of the rows that have it."""
        return list(self._keys_by_text.values())

    def outcomes(self, name: str) -> dict[str, int]:
        """By key, what each label for this question means, as the file is now."""
        self._file.refresh()
        scale = Scale.of_question(self.questions[name])
        assert scale is not None  # A Box has no threshold, and so no labels.
        by_text: dict[str, int] = {}
        for key, cells in self._usable_rows():
            if not cells[name].strip():
                continue
            try:
                outcome = outcome_of(cells[name], scale)
            except ValueError as problem:
                raise InputError(f"{self.path}, row {quoted(key)}: the label {problem}") from None
            if by_text.setdefault(self._text_by_key[key], outcome) != outcome:
                raise InputError(
                    f"{self.path} has the text of row {quoted(key)} twice, with different labels."
                )
        return {key: outcome for text, outcome in by_text.items() for key in self._keys_by_text[text]}

    def _unused_labels(self) -> Counter[Unused]:
        """How many labelled rows are not used, by the reason."""
        unused = Counter[Unused]()
        for cells in filter(self._is_labelled, self._file.rows):
            if self._key_in_pool(cells) is None:
                unused["other text"] += 1
            elif not self._has_same_options(cells):
                unused["other options"] += 1
        return unused

    def has_other_purposes(self) -> bool:
        """True if a row that is used was chosen for another target or wording."""
        marks = (self._mark_of(cells) for _, cells in self._usable_rows())
        return any(mark is not None and mark.purpose != self._purpose for mark in marks)

    def purposes(self) -> set[str]:
        """What the rows were chosen for, whether or not they are used."""
        marks = map(self._mark_of, self._file.rows)
        return {mark.purpose for mark in marks if mark is not None}

    def labelled_without_mark(self) -> list[str]:
        """The keys of the labelled rows that no command put there, or whose mark was damaged."""
        usable = self._usable_rows()
        return [key for key, cells in usable if self._is_labelled(cells) and self._mark_of(cells) is None]

    def print_unused_labels(self) -> None:
        unused = self._unused_labels()
        reasons = {
            "for rows outside this pool, or whose text has changed": unused["other text"],
            "from when the question had other options or descriptions": unused["other options"],
        }
        for reason, count in reasons.items():
            if count:
                print_note(f"{self.path} has {counted(count, 'label')} {reason}: kept, not used.")

    def add_blank(self, keys: Sequence[str]) -> None:
        """Add the rows that the sheet lacks, for a person to fill in."""

        def edit() -> bool:
            present = {self._text_by_key[key] for key, _ in self._usable_rows()}
            new = [key for key in keys if self._text_by_key[key] not in present]
            self._file.rows += map(self._new_row, new)
            return self._mark_rows() or bool(new)

        self._file.change(edit)

    def set_label(self, key: str, name: str, label: str) -> bool:
        """Save a label. False if someone else has labelled the row meanwhile, in which case theirs stands."""
        self._given[key, name] = label
        self.restore_labels()
        if all(cells[name].strip() in (label, "") for cells in self._rows_of(key)):
            return True
        del self._given[key, name]
        return False

    def take_back(self, key: str, name: str) -> None:
        """Undo a `set_label`, unless someone has changed that label since."""
        label = self._given.pop((key, name))

        def edit() -> bool:
            own = [cells for cells in self._rows_of(key) if cells[name].strip() == label]
            for cells in own:
                cells[name] = ""
            return bool(own)

        self._file.change(edit)

    def restore_labels(self) -> None:
        """Write each label from `set_label` that the file lacks.

        A spreadsheet that was opened earlier knows nothing of those labels, and saves the sheet without them.
        """

        def edit() -> bool:
            rows_by_text: dict[str, list[Cells]] = {}
            for key, cells in self._usable_rows():
                rows_by_text.setdefault(self._text_by_key[key], []).append(cells)
            is_changed = False
            for (key, name), label in self._given.items():
                rows = rows_by_text.setdefault(self._text_by_key[key], [])
                if not rows:
                    rows.append(self._new_row(key))
                    self._file.rows.append(rows[0])
                if not any(cells[name].strip() for cells in rows):
                    rows[0][name] = label
                    is_changed = True
            return self._mark_rows() or is_changed

        self._file.change(edit)

    def _new_row(self, key: str) -> Cells:
        return {self._key_column: key, **dict.fromkeys(self.questions, "")}

    def _mark_rows(self) -> bool:
        """Give each row that is used its key, its state and its mark. True if a mark had to change."""
        must_save = False
        fields: dict[str, None] = {}
        for key, cells in list(self._usable_rows()):
            earlier = self._mark_of(cells)
            # A row that was typed in by hand must be tied to its text before another export comes.
            must_save |= earlier is None or earlier.options not in (None, self._options)
            purpose = earlier.purpose if earlier else self._purpose
            cells[MARK_COLUMN] = str(Mark(purpose, self._options, self._text_by_key[key]))
            cells[self._key_column] = key
            cells |= {field: unguarded(as_cell(value)) for field, value in self.states[key].items()}
            fields |= dict.fromkeys(self.states[key])
        columns = [*self._file.columns, self._key_column, *fields, *self.questions, MARK_COLUMN]
        self._file.columns = list(dict.fromkeys(columns))
        return must_save

    def _rows_of(self, key: str) -> list[Cells]:
        text = self._text_by_key[key]
        return [cells for found, cells in self._usable_rows() if self._text_by_key[found] == text]

    def _usable_rows(self) -> Iterator[tuple[str, Cells]]:
        for cells in self._file.rows:
            key = self._key_in_pool(cells)
            # A row that is still blank will be labelled among today's options.
            if key is not None and (self._has_same_options(cells) or not self._is_labelled(cells)):
                yield key, cells

    def _is_labelled(self, cells: Cells) -> bool:
        return any(cells[name].strip() for name in self.questions)

    def _mark_of(self, cells: Cells) -> Mark | None:
        cell = cells.get(MARK_COLUMN, "")
        if is_from_newer_release(cell):
            raise InputError(f"{self.path} is from a newer release. Upgrade typesafe-jev.")
        return read_mark(cell)

    def _has_same_options(self, cells: Cells) -> bool:
        mark = self._mark_of(cells)
        if mark is None:
            return True
        if mark.options is not None:
            return mark.options == self._options
        # Format 1 has one hash for all of the wording. If that differs, only plain yes and no are certain.
        if mark.purpose.split()[-1:] == self._purpose.split()[-1:]:
            return True
        return not any(question._encoded.fields.get("criteria") for question in self.questions.values())

    def _key_in_pool(self, cells: Cells) -> str | None:
        """The key of a row of the pool that has this row's text."""
        key = cells[self._key_column].strip()
        mark = self._mark_of(cells)
        if mark is not None and mark.text is not None:
            if self._text_by_key.get(key) == mark.text:
                return key
            if key in self.states and text_hash(_as_in_older_table(self.states[key])) == mark.text:
                return key
            return next(iter(self._keys_by_text.get(mark.text, [])), None)
        # With no hash of the text, the key leads to a row, and the cells must show that it is the same one.
        if mark is not None and key_hash(key) != mark.key:  # A spreadsheet turns the key 007 into 7.
            key = self._key_by_hash.get(mark.key or "", "")
        if key not in self.states:
            return None
        shown = {folded(column): cell for column, cell in cells.items()}
        state = self.states[key]
        if mark is None and not any(shown.get(folded(field)) for field in state):
            return key  # Only a key and a label were typed in.
        return key if _shows(shown, _as_in_older_table(state)) else None

    @cached_property
    def _key_by_hash(self) -> dict[str, str]:
        return {key_hash(key): key for key in self.states}


def _as_in_older_table(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """A gate's reading without the columns that only explain it. A label given without them still holds."""
    explaining = {"about", "question", "excerpt"}
    if not state.keys() >= {"commit", "rule", "path", *explaining}:
        return state
    return {field: value for field, value in state.items() if field not in explaining}


def _shows(cells_by_folded_name: Cells, state: Mapping[str, Any]) -> bool:
    """Whether the cells hold this state, allowing for a spreadsheet's own way to write numbers and dates."""
    expected = {folded(field): _plain(value) for field, value in state.items()}
    with_words = [field for field, text in expected.items() if any(map(str.isalpha, text))]
    return all(_plain(cells_by_folded_name.get(field)) == expected[field] for field in with_words or expected)


def _plain(value: object) -> str:
    return folded(unicodedata.normalize("NFC", as_cell(value))).lstrip("' ")

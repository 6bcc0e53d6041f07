"""The *sheet*: the file in which `jev label` and `jev audit` keep a person's labels.

Each row of the sheet has a key, the row's state, a label for each question, and a mark:

    id,text,urgent,jev.chosen
    T-1,I was charged twice,yes,v2 precision 90% wording 5d41402a options 9e107d9d text 7b502c3a1f48e2c1

The readings are not written, so that they cannot sway the person.

A label belongs to the text and the options that the person saw, and the mark holds a hash of each (see
`shared/marks.py`). So a row of the sheet is matched with a row of the pool by the hash of its text. The key
alone would not do, because two exports often give the same numbers to different rows.

A row of the sheet is *usable* if the pool has its text, and it is either blank or was labelled among today's
options. Any other row stays in the file, but its labels are not used.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from ...evaluate.choosing.pool import outcome_of
from ...questions import Question, encoded_of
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
from .prompts import scale_for_labels
from .sheetfile import SheetFile, as_cell

Cells: TypeAlias = dict[str, str]
"""One row of the sheet, by column."""


class Sheet:
    """The file of labels. Making a `Sheet` checks the file, so make it before anything is paid for.

    The methods identify a row by its key in `states`. Rows with the same text share one label, which can be
    reached through the key of any of them.

    Args:
        path: The file, which need not exist yet.
        key_column: The name of the column of keys.
        questions: The questions, by name. Each has a column of labels.
        states: What is shown of each row of the pool, by the row's key.
        purpose: Why rows are being chosen, as it is written in the mark of each new row.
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
        self._text_hashes = {key: text_hash(state) for key, state in states.items()}
        self._keys_by_text_hash: dict[str, list[str]] = {}
        for key, digest in self._text_hashes.items():
            self._keys_by_text_hash.setdefault(digest, []).append(key)
        self._saved_labels: dict[tuple[str, str], str] = {}
        """The labels that `set_label` has saved, by the row's key and the question's name."""
        self._file = SheetFile(path, [key_column, *questions])
        for name in questions:
            self.outcomes(name)  # This reads the file, and raises an error for a label that is wrong.

    def text_of(self, key: str) -> str:
        """A hash of the row's state, which its copies share."""
        return self._text_hashes[key]

    @property
    def copies(self) -> list[list[str]]:
        """For each different text in the pool, the keys of the rows that have it."""
        return list(self._keys_by_text_hash.values())

    def outcomes(self, name: str) -> dict[str, int]:
        """Read the file again, and return the outcome that each label for this question names, by key."""
        self._file.refresh()
        scale = scale_for_labels(self.questions[name])
        outcome_by_text_hash: dict[str, int] = {}
        for key, cells in self._usable_rows():
            if not cells[name].strip():
                continue
            try:
                outcome = outcome_of(cells[name], scale)
            except ValueError as problem:
                raise InputError(f"{self.path}, row {quoted(key)}: the label {problem}") from None
            first_outcome = outcome_by_text_hash.setdefault(self._text_hashes[key], outcome)
            if first_outcome != outcome:
                raise InputError(
                    f"{self.path} has the text of row {quoted(key)} twice, with different labels."
                )

        outcomes = {}
        for digest, outcome in outcome_by_text_hash.items():
            for key in self._keys_by_text_hash[digest]:
                outcomes[key] = outcome
        return outcomes

    def has_other_purposes(self) -> bool:
        """True if a usable row was chosen for another target or wording than this run's."""
        marks = (self._mark_of(cells) for _, cells in self._usable_rows())
        return any(mark is not None and mark.purpose != self._purpose for mark in marks)

    def purposes(self) -> set[str]:
        """The purposes in the marks of all the rows, including those that are not usable."""
        marks = map(self._mark_of, self._file.rows)
        return {mark.purpose for mark in marks if mark is not None}

    def labelled_without_mark(self) -> list[str]:
        """The keys of the labelled rows that have no mark. A person typed them in, or damaged the mark."""
        usable = self._usable_rows()
        return [key for key, cells in usable if self._is_labelled(cells) and self._mark_of(cells) is None]

    def print_unused_labels(self) -> None:
        """Tell the user how many labelled rows are not used, and why."""
        other_text = 0
        other_options = 0
        for cells in filter(self._is_labelled, self._file.rows):
            if self._key_in_pool(cells) is None:
                other_text += 1
            elif not self._has_same_options(cells):
                other_options += 1
        reasons = {
            "for rows outside this pool, or whose text has changed": other_text,
            "from when the question had other options or descriptions": other_options,
        }
        for reason, count in reasons.items():
            if count:
                print_note(f"{self.path} has {counted(count, 'label')} {reason}: kept, not used.")

    def add_blank(self, keys: Sequence[str]) -> None:
        """Add the rows that the sheet lacks, for a person to fill in."""

        def edit() -> bool:
            present = {self._text_hashes[key] for key, _ in self._usable_rows()}
            new_keys = [key for key in keys if self._text_hashes[key] not in present]
            self._file.rows += map(self._new_row, new_keys)
            marks_changed = self._mark_rows()
            return marks_changed or bool(new_keys)

        self._file.change(edit)

    def set_label(self, key: str, name: str, label: str) -> bool:
        """Save a label, and return True. If someone else has just given another, keep it and return False."""
        self._saved_labels[key, name] = label
        self.restore_labels()
        if all(cells[name].strip() in (label, "") for cells in self._rows_of(key)):
            return True
        del self._saved_labels[key, name]
        return False

    def take_back(self, key: str, name: str) -> None:
        """Undo a `set_label`, unless someone has changed that label since."""
        label = self._saved_labels.pop((key, name))

        def edit() -> bool:
            rows_with_label = [cells for cells in self._rows_of(key) if cells[name].strip() == label]
            for cells in rows_with_label:
                cells[name] = ""
            return bool(rows_with_label)

        self._file.change(edit)

    def restore_labels(self) -> None:
        """Write each label from `set_label` that the file lacks.

        A spreadsheet that was opened earlier knows nothing of those labels, and saves the sheet without them.
        """

        def edit() -> bool:
            rows_by_text_hash: dict[str, list[Cells]] = {}
            for key, cells in self._usable_rows():
                rows_by_text_hash.setdefault(self._text_hashes[key], []).append(cells)
            is_changed = False
            for (key, name), label in self._saved_labels.items():
                rows = rows_by_text_hash.setdefault(self._text_hashes[key], [])
                if not rows:
                    rows.append(self._new_row(key))
                    self._file.rows.append(rows[0])
                if not any(cells[name].strip() for cells in rows):
                    rows[0][name] = label
                    is_changed = True
            marks_changed = self._mark_rows()
            return marks_changed or is_changed

        self._file.change(edit)

    def _new_row(self, key: str) -> Cells:
        return {self._key_column: key, **dict.fromkeys(self.questions, "")}

    def _mark_rows(self) -> bool:
        """Write each usable row's key, state and mark. Return True if a changed mark has to be saved."""
        must_save = False
        fields: dict[str, None] = {}
        for key, cells in list(self._usable_rows()):
            old_mark = self._mark_of(cells)
            if old_mark is None:
                # A person typed this row in. It must be tied to its text now, because the same key may stand
                # for another text in the next export.
                must_save = True
            elif old_mark.options not in (None, self._options):
                # This row is still blank, so its label will be chosen among today's options.
                must_save = True
            purpose = old_mark.purpose if old_mark else self._purpose
            cells[MARK_COLUMN] = str(Mark(purpose, self._options, self._text_hashes[key]))
            cells[self._key_column] = key
            for field, value in self.states[key].items():
                # Cells in memory have no apostrophe before a formula. `SheetFile` adds it when it writes.
                cells[field] = unguarded(as_cell(value))
                fields[field] = None
        columns = [*self._file.columns, self._key_column, *fields, *self.questions, MARK_COLUMN]
        self._file.columns = list(dict.fromkeys(columns))
        return must_save

    def _rows_of(self, key: str) -> list[Cells]:
        """The usable rows of the sheet that have the same text as this row of the pool."""
        digest = self._text_hashes[key]
        return [cells for row_key, cells in self._usable_rows() if self._text_hashes[row_key] == digest]

    def _usable_rows(self) -> Iterator[tuple[str, Cells]]:
        """Yield each usable row's key in the pool, and its cells."""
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
        """True if the row's mark says that its label was chosen among today's options, or it has no mark."""
        mark = self._mark_of(cells)
        if mark is None:
            return True
        if mark.options is not None:
            return mark.options == self._options
        # A mark of format 1 has no hash of the options. Its purpose ends in a hash of the whole wording.
        if mark.purpose.split()[-1:] == self._purpose.split()[-1:]:
            return True
        # Some of the wording has changed, and that may be the options. The label is safe only if today's
        # questions have no options or descriptions, so that it is a plain yes or no.
        return not any(encoded_of(question).fields.get("criteria") for question in self.questions.values())

    def _key_in_pool(self, cells: Cells) -> str | None:
        """The key of a row of the pool that has the same text as this row of the sheet, if there is one."""
        key = cells[self._key_column].strip()
        mark = self._mark_of(cells)
        if mark is not None and mark.text is not None:
            return self._key_with_text_hash(mark.text, preferred_key=key)

        # The row has no mark, or a mark of format 1, so there is no hash of its text. The key has to find the
        # row of the pool, and then the cells have to show that it is the same row.
        if mark is not None and key_hash(key) != mark.key:
            # The key has been changed, as when a spreadsheet turns 007 into 7. Its hash leads back to it.
            key = self._key_by_key_hash.get(mark.key or "", "")
        if key not in self.states:
            return None
        shown = {folded(column): cell for column, cell in cells.items()}
        state = self.states[key]
        if mark is None and not any(shown.get(folded(field)) for field in state):
            return key  # A person typed in only a key and a label, so there is no text to compare.
        return key if _shows(shown, _as_in_older_table(state)) else None

    def _key_with_text_hash(self, digest: str, preferred_key: str) -> str | None:
        if preferred_key in self.states:
            if self._text_hashes[preferred_key] == digest:
                return preferred_key
            if text_hash(_as_in_older_table(self.states[preferred_key])) == digest:
                return preferred_key
        keys = self._keys_by_text_hash.get(digest)
        return keys[0] if keys else None

    @cached_property
    def _key_by_key_hash(self) -> dict[str, str]:
        return {key_hash(key): key for key in self.states}


def _as_in_older_table(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """A row of a gate's table of readings, as earlier releases wrote it. Any other state is unchanged.

    Those tables lack three columns that only explain the reading. A label that a person gave without seeing
    them is about the same line of code, so it still holds.
    """
    explaining = {"about", "question", "excerpt"}
    is_a_gates_reading = state.keys() >= {"commit", "rule", "path", *explaining}
    if not is_a_gates_reading:
        return state
    return {field: value for field, value in state.items() if field not in explaining}


def _shows(cells_by_folded_name: Cells, state: Mapping[str, Any]) -> bool:
    """True if the cells hold this state."""
    expected = {folded(field): _comparable(value) for field, value in state.items()}
    # A spreadsheet rewrites numbers and dates in its own way, so only the fields with letters are compared.
    # If there are none, every field has to match.
    fields = [field for field, text in expected.items() if any(map(str.isalpha, text))]
    if not fields:
        fields = list(expected)
    return all(_comparable(cells_by_folded_name.get(field)) == expected[field] for field in fields)


def _comparable(value: object) -> str:
    """A value without what a spreadsheet may change: letter case, spacing and a leading apostrophe."""
    return folded(unicodedata.normalize("NFC", as_cell(value))).lstrip("' ")

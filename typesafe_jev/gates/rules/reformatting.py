"""Taking out of a change the lines that it only lays out anew, so that it is not blamed for old code.

Removed and added lines are first paired by a rough likeness, which is cheap. Each pair is then compared by
what it says, using the syntax tree where there is one. A pair that says the same becomes unchanged lines.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ...split.hunks import DiffLine
from .changes import Change, RowRun
from .syntax import language_of
from .syntax.layout import indentation_matters, plain_tokens
from .versions import sides_of

_LAYOUT = re.compile(r"""[\s"'(),;\\]+""")
# Aligning the middle of a block can take quadratic time, so a longer one counts as changed.
_MOST_ALIGNED_ROWS = 2000


class _Pair(NamedTuple):
    """Some removed rows, and the added rows that may say the same."""

    removed: list[int]
    added: list[int]


def without_reformatting(change: Change) -> Change:
    kinds = {change.rows[index].kind for index in change.changed}
    if len(kinds) < 2:  # A line can only be laid out anew if one is removed and another added.
        return change
    return change.with_runs([_Comparison(change, run).rows() for run in change.runs])


class _Comparison:
    """The two versions of one run."""

    def __init__(self, change: Change, run: RowRun) -> None:
        self._change = change
        self._run = run
        self._language = language_of(change.path)

    def rows(self) -> list[DiffLine]:
        rows = self._change.rows
        blocks = list(self._change.blocks(self._run))
        if len(blocks) > 1 and self._is_all_layout(blocks):
            return [_unchanged(rows[index]) for index in self._run.rows if rows[index].kind != "removed"]
        result: list[DiffLine] = []
        position = self._run.rows.start
        for block in blocks:
            result += rows[position : block[0]]
            result += self._block_rows(block)
            position = block[-1] + 1
        return result + rows[position : self._run.rows.stop]

    def _is_all_layout(self, blocks: Sequence[list[int]]) -> bool:
        """Git may match a bracket with the wrong twin, and so spread one reformatting over several blocks."""
        rows = self._change.rows
        characters: dict[str, Counter[str]] = {"added": Counter(), "removed": Counter()}
        for block in blocks:
            for index in block:
                characters[rows[index].kind].update(_LAYOUT.sub("", rows[index].text))
        if characters["added"] != characters["removed"]:
            return False
        span = range(blocks[0][0], blocks[-1][-1] + 1)
        return self._says_the_same(_Pair(self._side(span, "added"), self._side(span, "removed")))

    def _block_rows(self, block: list[int]) -> list[DiffLine]:
        rows = self._change.rows
        removed = self._side(block, "added")
        added = self._side(block, "removed")
        if not (removed and added):
            return [rows[index] for index in block]
        likeness = {index: _LAYOUT.sub("", rows[index].text) for index in block}
        result: list[DiffLine] = []
        for pair, is_alike in _paired(removed, added, likeness):
            if is_alike and self._says_the_same(pair):
                result += [_unchanged(rows[index]) for index in pair.added]
            else:
                result += [rows[index] for index in pair.removed + pair.added]
        # Where nothing was only laid out anew, the lines stay in git's own order.
        has_layout = any(row.kind == "context" for row in result)
        return result if has_layout else [rows[index] for index in block]

    def _side(self, indexes: Sequence[int], without: str) -> list[int]:
        return [index for index in indexes if self._change.rows[index].kind != without]

    def _says_the_same(self, pair: _Pair) -> bool:
        if self._language and self._language.free_punctuation:
            sides = sides_of(self._change, self._run, self._language)
            before = sides.old.tokens(pair.removed)
            after = sides.new.tokens(pair.added)
            if before is not None and after is not None:
                return before == after
        return self._plain_tokens(pair.removed) == self._plain_tokens(pair.added)

    def _plain_tokens(self, indexes: Sequence[int]) -> list[str]:
        lines = [self._change.rows[index].text for index in indexes]
        return plain_tokens(lines, with_indentation=indentation_matters(self._change.path, self._language))


def _unchanged(row: DiffLine) -> DiffLine:
    return row._replace(kind="context")


def _paired(
    removed: list[int], added: list[int], likeness: Mapping[int, str]
) -> Iterator[tuple[_Pair, bool]]:
    """All of a block's rows as pairs in order, each with whether its two sides are alike."""
    leading, rest = _leading_pairs(_Pair(removed, added), likeness)
    backwards = {index: text[::-1] for index, text in likeness.items()}
    trailing, middle = _leading_pairs(_reversed(rest), backwards)

    yield from ((pair, True) for pair in leading)
    yield from _aligned(_reversed(middle), likeness)
    yield from ((_reversed(pair), True) for pair in reversed(trailing))


def _reversed(pair: _Pair) -> _Pair:
    return _Pair(pair.removed[::-1], pair.added[::-1])


def _leading_pairs(block: _Pair, likeness: Mapping[int, str]) -> tuple[list[_Pair], _Pair]:
    """The pairs that are alike at the start of a block, however their lines are wrapped, and what is left."""
    pairs = []
    starts = [0, 0]
    while ends := _end_of_pair(block, starts, likeness):
        pairs.append(_Pair(block.removed[starts[0] : ends[0]], block.added[starts[1] : ends[1]]))
        starts = ends
    return pairs, _Pair(block.removed[starts[0] :], block.added[starts[1] :])


def _end_of_pair(sides: _Pair, starts: list[int], likeness: Mapping[int, str]) -> list[int] | None:
    """Take rows from whichever side is behind, until both have the same text. None if they never do."""
    ends = list(starts)
    behind = 0
    # The text that the other side has, and that the side which is behind has yet to match.
    surplus = ""
    has_text = False
    while surplus or not has_text:
        if ends[behind] == len(sides[behind]):
            return None
        text = likeness[sides[behind][ends[behind]]]
        ends[behind] += 1
        has_text = has_text or bool(text)
        if surplus.startswith(text):
            surplus = surplus.removeprefix(text)
        elif text.startswith(surplus):
            surplus = text.removeprefix(surplus)
            behind = 1 - behind
        else:
            return None
    # A line that holds only a closing bracket belongs with what it closes.
    for side, indexes in enumerate(sides):
        while ends[side] < len(indexes) and not likeness[indexes[ends[side]]]:
            ends[side] += 1
    return ends


def _aligned(middle: _Pair, likeness: Mapping[int, str]) -> Iterator[tuple[_Pair, bool]]:
    """Between two real edits, pair the lines that are alike, and look again at what lies between those."""
    if len(middle.removed) + len(middle.added) > _MOST_ALIGNED_ROWS:
        yield middle, False
        return
    before = [likeness[index] for index in middle.removed]
    after = [likeness[index] for index in middle.added]
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        pair = _Pair(middle.removed[old_start:old_end], middle.added[new_start:new_end])
        is_wrapped_anew = "".join(before[old_start:old_end]) == "".join(after[new_start:new_end])
        yield pair, tag == "equal" or is_wrapped_anew

"""Taking the lines that were only reformatted out of a change, so that it is not blamed for old code.

This has two steps. The first is cheap: removed lines are paired with added lines that have the same
*skeleton*, which is their text without spaces, quotes, parentheses, commas and semicolons. A pair may have
different numbers of lines on its two sides, as here:

    -total = add(net, 'tax')
    +total = add(
    +    net, "tax",
    +)

The second step checks that the two sides of each pair mean the same, by their syntax trees if there are any.
If they do, the removed lines are dropped, and the added lines become unchanged ones.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ...split.hunks import DiffLine
from .changes import Change, Segment
from .syntax import language_of
from .syntax.layout import indentation_matters, plain_tokens
from .versions import versions_of

_LAYOUT = re.compile(r"""[\s"'(),;\\]+""")
# Aligning the middle of a block can take quadratic time, so a longer one counts as changed.
_MOST_ALIGNED_ROWS = 2000


class _Pair(NamedTuple):
    """Some removed rows, and the added rows that may say the same."""

    removed: list[int]
    added: list[int]


def without_reformatting(change: Change) -> Change:
    kinds = {change.rows[index].kind for index in change.changed}
    if len(kinds) < 2:  # Reformatting always both removes and adds lines.
        return change
    return change.with_segments([_Reformatting(change, segment).rows() for segment in change.segments])


class _Reformatting:
    """Finds the reformatted lines in one segment of a change."""

    def __init__(self, change: Change, segment: Segment) -> None:
        self._change = change
        self._segment = segment
        self._language = language_of(change.path)

    def rows(self) -> list[DiffLine]:
        """The segment's rows, with each reformatted line as an unchanged one."""
        rows = self._change.rows
        blocks = list(self._change.changed_blocks(self._segment))
        if len(blocks) > 1 and self._is_all_layout(blocks):
            return [_unchanged(rows[index]) for index in self._segment.rows if rows[index].kind != "removed"]
        result: list[DiffLine] = []
        position = self._segment.rows.start
        for block in blocks:
            result += rows[position : block[0]]
            result += self._block_rows(block)
            position = block[-1] + 1
        return result + rows[position : self._segment.rows.stop]

    def _is_all_layout(self, blocks: Sequence[list[int]]) -> bool:
        """True if these blocks of changed rows are only a reformatting when they are taken together.

        Git may take a lone bracket for an unchanged line, and so split one reformatting into several blocks.
        """
        rows = self._change.rows
        characters: dict[str, Counter[str]] = {"added": Counter(), "removed": Counter()}
        for block in blocks:
            for index in block:
                characters[rows[index].kind].update(_LAYOUT.sub("", rows[index].text))
        if characters["added"] != characters["removed"]:
            return False
        span = range(blocks[0][0], blocks[-1][-1] + 1)
        return self._means_the_same(self._as_pair(span))

    def _block_rows(self, block: list[int]) -> list[DiffLine]:
        rows = self._change.rows
        removed, added = self._as_pair(block)
        if not (removed and added):
            return [rows[index] for index in block]
        skeletons = {index: _LAYOUT.sub("", rows[index].text) for index in block}
        result: list[DiffLine] = []
        for pair, is_alike in _paired(removed, added, skeletons):
            if is_alike and self._means_the_same(pair):
                result += [_unchanged(rows[index]) for index in pair.added]
            else:
                result += [rows[index] for index in pair.removed + pair.added]
        # Pairing reorders the rows. If it found no reformatting, git's own order is kept.
        was_reformatted = any(row.kind == "context" for row in result)
        return result if was_reformatted else [rows[index] for index in block]

    def _as_pair(self, indexes: Sequence[int]) -> _Pair:
        """The old and the new version of some rows. An unchanged row is in both."""
        rows = self._change.rows
        old = [index for index in indexes if rows[index].kind != "added"]
        new = [index for index in indexes if rows[index].kind != "removed"]
        return _Pair(old, new)

    def _means_the_same(self, pair: _Pair) -> bool:
        if self._language and self._language.free_punctuation:
            versions = versions_of(self._change, self._segment, self._language)
            before = versions.old.tokens(pair.removed)
            after = versions.new.tokens(pair.added)
            if before is not None and after is not None:
                return before == after
        return self._plain_tokens(pair.removed) == self._plain_tokens(pair.added)

    def _plain_tokens(self, indexes: Sequence[int]) -> list[str]:
        lines = [self._change.rows[index].text for index in indexes]
        return plain_tokens(lines, with_indentation=indentation_matters(self._change.path, self._language))


def _unchanged(row: DiffLine) -> DiffLine:
    return row._replace(kind="context")


def _paired(
    removed: list[int], added: list[int], skeletons: Mapping[int, str]
) -> Iterator[tuple[_Pair, bool]]:
    """Divide a block's rows into pairs, in order. Each comes with whether its skeletons are equal.

    Pairs are taken from the start of the block, and then from its end by the same search run backwards. What
    remains in the middle holds the real edits.
    """
    leading, rest = _leading_pairs(_Pair(removed, added), skeletons)
    backwards = {index: text[::-1] for index, text in skeletons.items()}
    trailing, middle = _leading_pairs(_reversed(rest), backwards)

    yield from ((pair, True) for pair in leading)
    yield from _aligned(_reversed(middle), skeletons)
    yield from ((_reversed(pair), True) for pair in reversed(trailing))


def _reversed(pair: _Pair) -> _Pair:
    return _Pair(pair.removed[::-1], pair.added[::-1])


def _leading_pairs(block: _Pair, skeletons: Mapping[int, str]) -> tuple[list[_Pair], _Pair]:
    """The pairs with equal skeletons at the start of a block, and the rest of the block."""
    pairs = []
    starts = [0, 0]  # The position in the removed rows, and the position in the added rows.
    while ends := _end_of_pair(block, starts, skeletons):
        pairs.append(_Pair(block.removed[starts[0] : ends[0]], block.added[starts[1] : ends[1]]))
        starts = ends
    return pairs, _Pair(block.removed[starts[0] :], block.added[starts[1] :])


def _end_of_pair(block: _Pair, starts: list[int], skeletons: Mapping[int, str]) -> list[int] | None:
    """Where the pair that begins at `starts` ends on each side, or None if the skeletons differ.

    Side 0 is the removed rows, and side 1 is the added rows. Each step takes the next row from the side that
    has given less text so far. The pair ends when both sides have given the same text.
    """
    ends = list(starts)
    behind = 0
    # The side that is behind has yet to match this text of the other side.
    surplus = ""
    has_text = False
    while surplus or not has_text:
        if ends[behind] == len(block[behind]):
            return None
        text = skeletons[block[behind][ends[behind]]]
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
    for side, indexes in enumerate(block):
        while ends[side] < len(indexes) and not skeletons[indexes[ends[side]]]:
            ends[side] += 1
    return ends


def _aligned(middle: _Pair, skeletons: Mapping[int, str]) -> Iterator[tuple[_Pair, bool]]:
    """Pair the rows in the middle of a block, where real edits and reformatted lines may alternate."""
    if len(middle.removed) + len(middle.added) > _MOST_ALIGNED_ROWS:
        yield middle, False
        return
    before = [skeletons[index] for index in middle.removed]
    after = [skeletons[index] for index in middle.added]
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        pair = _Pair(middle.removed[old_start:old_end], middle.added[new_start:new_end])
        is_only_rewrapped = "".join(before[old_start:old_end]) == "".join(after[new_start:new_end])
        yield pair, tag == "equal" or is_only_rewrapped

"""Whether what a rule asks for looks like a slip of the keyboard for what arrived.

Texts are compared word by word, without case and punctuation. Names that differ on purpose must not count,
so numbers, single letters and short words such as "spam" and "scam" are never slips for each other.
"""

import os
import re
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SHORTEST_WORD = 4
_SHORTEST_WITH_A_WRONG_LETTER = 6


@lru_cache(maxsize=8)  # One state is compared with many rules in a row.
def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@lru_cache(maxsize=8)
def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(_words(text))


def is_slip_for(written: str, actual: str) -> bool:
    """Whether two names are the same but for case, punctuation or one slip in one word."""
    written_words = _words(written)
    actual_words = _words(actual)
    if not written_words:
        return False
    return "".join(written_words) == "".join(actual_words) or _are_alike(written_words, actual_words)


def holds_with_a_slip(written: str, text: str) -> bool:
    """Whether a text holds a phrase, but for case, punctuation or one slip in one word."""
    phrase = _words(written)
    words = _words(text)
    vocabulary = _vocabulary(text)
    if len(phrase) == 1:
        return phrase[0] in vocabulary or any(_is_one_slip(phrase[0], word) for word in vocabulary)
    if not phrase or len(set(phrase) - vocabulary) > 1:
        return False
    # Only one word may differ, so one of the phrase's first two words is in its place.
    starts = (
        start
        for start in range(len(words) - len(phrase) + 1)
        if words[start] == phrase[0] or words[start + 1] == phrase[1]
    )
    return any(_are_alike(phrase, words[start : start + len(phrase)]) for start in starts)


def _are_alike(first: list[str], second: list[str]) -> bool:
    if len(first) != len(second):
        return False
    differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    return not differing or (len(differing) == 1 and _is_one_slip(*differing[0]))


def _is_one_slip(first: str, second: str) -> bool:
    """Whether a letter was left out, two neighbours were swapped, or a letter of a long word is wrong."""
    shorter, longer = sorted((first, second), key=len)
    if len(longer) < _SHORTEST_WORD or len(longer) > len(shorter) + 1 or not (first + second).isalpha():
        return False
    at = len(os.path.commonprefix([shorter, longer]))  # noqa: RUF071 - these are not paths
    if len(shorter) < len(longer):
        return shorter[at:] == longer[at + 1 :]
    if shorter[at + 1 :] == longer[at + 1 :]:
        return len(longer) >= _SHORTEST_WITH_A_WRONG_LETTER
    is_swap = shorter[at : at + 2] == longer[at : at + 2][::-1]
    return is_swap and shorter[at + 2 :] == longer[at + 2 :]

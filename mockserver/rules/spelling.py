"""Whether the text in a rule looks like a typo for the text that arrived.

Texts are compared word by word, ignoring case and punctuation. One word may have one typo: a letter left out
or added, two neighbouring letters swapped, or a wrong letter. So "urgnet" is a typo for "urgent".

Names that differ on purpose must not count. So numbers and very short words must be equal, and a wrong letter
counts only in a long word. "row_1" is no typo for "row_2", and "spam" is no typo for "scam".
"""

import os
import re
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|\d+")  # A word is a run of letters, or a run of digits.
_SHORTEST_WITH_A_TYPO = 4
_SHORTEST_WITH_A_WRONG_LETTER = 6


@lru_cache(maxsize=8)  # One state is compared with many rules in a row.
def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@lru_cache(maxsize=8)
def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(_words(text))


def is_typo_for(written: str, actual: str) -> bool:
    """Whether two names are the same, apart from case, punctuation and at most one typo."""
    written_words = _words(written)
    actual_words = _words(actual)
    if not written_words:
        return False
    if "".join(written_words) == "".join(actual_words):  # As with "isUrgent" and "is_urgent".
        return True
    return _are_alike(written_words, actual_words)


def contains_with_typo(written: str, text: str) -> bool:
    """Whether a text contains the written phrase, apart from case, punctuation and at most one typo."""
    phrase = _words(written)
    words = _words(text)
    vocabulary = _vocabulary(text)
    if len(phrase) == 1:
        return phrase[0] in vocabulary or any(_differ_by_one_typo(phrase[0], word) for word in vocabulary)
    if not phrase or len(set(phrase) - vocabulary) > 1:
        return False
    for start in range(len(words) - len(phrase) + 1):
        # Only one word may differ, so a match has the phrase's first or second word exactly. Testing that
        # first rules out most positions quickly.
        may_match = words[start] == phrase[0] or words[start + 1] == phrase[1]
        if may_match and _are_alike(phrase, words[start : start + len(phrase)]):
            return True
    return False


def _are_alike(first: list[str], second: list[str]) -> bool:
    """Whether two lists of words are equal, apart from at most one typo."""
    if len(first) != len(second):
        return False
    differing_pairs = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    if not differing_pairs:
        return True
    return len(differing_pairs) == 1 and _differ_by_one_typo(*differing_pairs[0])


def _differ_by_one_typo(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    if len(longer) < _SHORTEST_WITH_A_TYPO or len(longer) > len(shorter) + 1:
        return False
    if not (first + second).isalpha():
        return False
    # This is the position of the first letter that differs.
    position = len(os.path.commonprefix([shorter, longer]))  # noqa: RUF071 - these are not paths
    if len(shorter) < len(longer):  # A letter may have been left out.
        return shorter[position:] == longer[position + 1 :]
    if shorter[position + 1 :] == longer[position + 1 :]:  # One letter is wrong.
        return len(longer) >= _SHORTEST_WITH_A_WRONG_LETTER
    is_swap = shorter[position : position + 2] == longer[position : position + 2][::-1]
    return is_swap and shorter[position + 2 :] == longer[position + 2 :]

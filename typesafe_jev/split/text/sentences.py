"""Where sentences end.

A mark ends a sentence unless the words around it show that it closes an abbreviation. Where they leave it
open, as in "the U.S. Army", it ends one. The tables are our own because these places decide the bytes that
are sent, which must not change with a library's version. Nor did one fit: sentencex 1.0 runs "The answer is
no. Call us." together and cuts URLs at "?", and pySBD 0.3 has to be told the language.
"""

import re
from collections.abc import Iterator

_CLOSERS = "\"')\\]\u201d\u2019"
_CJK_MARKS = "\u3002\uff01\uff1f"
_CJK_CLOSERS = "\u300d\u300f\uff09\u3011\u300b\u201d\u2019"
_OTHER_MARKS = (
    "\N{ARABIC QUESTION MARK}\N{ARABIC FULL STOP}\N{ARMENIAN FULL STOP}\N{DEVANAGARI DANDA}"
    "\N{DEVANAGARI DOUBLE DANDA}\N{ETHIOPIC FULL STOP}\N{ETHIOPIC QUESTION MARK}\N{GREEK QUESTION MARK}"
    "\N{HALFWIDTH IDEOGRAPHIC FULL STOP}\N{KHMER SIGN KHAN}\N{KHMER SIGN BARIYOOSAN}\N{MONGOLIAN FULL STOP}"
    "\N{MYANMAR SIGN SECTION}\N{OL CHIKI PUNCTUATION MUCAAD}\N{MEETEI MAYEK CHEIKHEI}\N{TIBETAN MARK SHAD}"
    "\N{CANADIAN SYLLABICS FULL STOP}\N{SYRIAC END OF PARAGRAPH}"
)
COMMON_MARK = re.compile(rf"[.!?][{_CLOSERS}]*\s+|[{_CJK_MARKS}]+")
"""The Latin and CJK marks, whether or not they end a sentence."""
_MARK = re.compile(
    rf"[.!?][{_CLOSERS}]*\s+|[{_CJK_MARKS}]+[{_CJK_CLOSERS}]*|[{_OTHER_MARKS}]+[{_CLOSERS}\u00bb]*\s*"
)
_WORD = re.compile(r"(?<![\w.'\u2019/-])[^\W\d_][\w.]*\Z")
_LONGEST_WORD = 12
_DOTTED = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]")
_INITIAL = re.compile(r"[^\W\d_]\.\s")
_LIST_NUMBER = re.compile(r"\s{0,12}[0-9]{1,3}\.\s+")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TITLES = _words("Capt Col Dr Dra Gen Gov Hon Lt Messrs Mlle Mme Mr Mrs Ms Mt Mx Prof Rev Sen Sgt Sra Srta")
_NEVER_LAST = _TITLES | _words("Cf E.g I.e bzw cf d.h e.g i.e vgl viz vs z.B")
_BEFORE_A_NUMBER = _words(
    "Abs Art Ch Eq Ext Fig Figs No Nos Nr Op Para Ref Sec Sect Tel Vol art ca ch eq ext fig figs p para pp "
    "ref sec tel vol Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
_BEFORE_LOWER_CASE = _words(
    "Approx Assn Ave Blvd Bros Co Corp Dept Esq Inc Jr Ltd Rd Sr St al approx dept esp est etc excl ft hr "
    "hrs incl lb lbs oz resp usw"
)


def sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    """The offsets in this range at which a sentence has ended and the next one may start."""
    for mark in _MARK.finditer(text, start, end):
        if mark[0][0] == "." and (
            _LIST_NUMBER.fullmatch(text, start, mark.end()) or _closes_abbreviation(text, mark)
        ):
            continue
        start = mark.end()
        yield start


def _closes_abbreviation(text: str, stop: re.Match[str]) -> bool:
    if not (found := _WORD.search(text, max(stop.start() - _LONGEST_WORD, 0), stop.start())):
        return False
    word, following = found[0], text[stop.end() : stop.end() + 1]
    if word in _NEVER_LAST and stop[0][1].isspace():
        return True
    if following.isdigit() and word in _BEFORE_A_NUMBER:
        return True
    if word in _BEFORE_LOWER_CASE or _DOTTED.fullmatch(word):
        return following.islower() or following.isdigit() or following == "("
    if len(word) == 1 and word.isupper():  # Alone, it could be "plan B", so it needs a neighbour.
        before = text[max(found.start() - _LONGEST_WORD, 0) : found.start()].split()[-1:]
        after_name = any(one[-1] == "." and _is_title_or_initial(one[:-1]) for one in before)
        return after_name or (following.isupper() and bool(_INITIAL.match(text, stop.end())))
    return False


def _is_title_or_initial(word: str) -> bool:
    return word in _TITLES or (len(word) == 1 and word.isupper())

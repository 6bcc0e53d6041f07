"""Where sentences end.

A mark such as a full stop ends a sentence, unless the words around it show that it belongs to an
abbreviation. In a doubtful case, such as "the U.S. Army", the mark is taken to end a sentence.

The tables are our own, because where sentences end decides the bytes that are sent, and those must not change
with a library's version. No library was suitable either. sentencex 1.0 reads "The answer is no. Call us." as
one sentence and cuts URLs at "?", and pySBD 0.3 has to be told the language.
"""

import re
from collections.abc import Iterator

# The quotation marks and brackets that may follow a sentence's last mark.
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
# The word at the end of the searched range. It may have full stops inside it, as "e.g" has.
_WORD = re.compile(r"(?<![\w.'\u2019/-])[^\W\d_][\w.]*\Z")
_LONGEST_WORD = 12
_DOTTED = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]")  # Such as "U.S" or "Ph.D".
_INITIAL = re.compile(r"[^\W\d_]\.\s")
_LIST_NUMBER = re.compile(r"\s{0,12}[0-9]{1,3}\.\s+")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TITLES = _words("Capt Col Dr Dra Gen Gov Hon Lt Messrs Mlle Mme Mr Mrs Ms Mt Mx Prof Rev Sen Sgt Sra Srta")
# These abbreviations never end a sentence.
_NEVER_LAST = _TITLES | _words("Cf E.g I.e bzw cf d.h e.g i.e vgl viz vs z.B")
# These are abbreviations only if a number follows, as in "No. 5".
_BEFORE_A_NUMBER = _words(
    "Abs Art Ch Eq Ext Fig Figs No Nos Nr Op Para Ref Sec Sect Tel Vol art ca ch eq ext fig figs p para pp "
    "ref sec tel vol Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
# These often end a sentence, so the sentence goes on only if what follows could not start a new one.
_BEFORE_LOWER_CASE = _words(
    "Approx Assn Ave Blvd Bros Co Corp Dept Esq Inc Jr Ltd Rd Sr St al approx dept esp est etc excl ft hr "
    "hrs incl lb lbs oz resp usw"
)


def sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    """The offsets in this range at which a sentence has ended and the next one may start."""
    sentence_start = start
    for mark in _MARK.finditer(text, start, end):
        if mark[0].startswith("."):
            is_list_number = _LIST_NUMBER.fullmatch(text, sentence_start, mark.end())
            if is_list_number or _closes_abbreviation(text, mark):
                continue
        sentence_start = mark.end()
        yield sentence_start


def _closes_abbreviation(text: str, full_stop: re.Match[str]) -> bool:
    """The match `full_stop` includes any closing quotes and the white space after the stop."""
    word_match = _WORD.search(text, max(full_stop.start() - _LONGEST_WORD, 0), full_stop.start())
    if not word_match:
        return False
    word = word_match[0]
    next_character = text[full_stop.end() : full_stop.end() + 1]

    has_no_closing_quote = full_stop[0][1].isspace()
    if word in _NEVER_LAST and has_no_closing_quote:
        return True
    if word in _BEFORE_A_NUMBER and next_character.isdigit():
        return True
    if word in _BEFORE_LOWER_CASE or _DOTTED.fullmatch(word):
        return next_character.islower() or next_character.isdigit() or next_character == "("
    if len(word) == 1 and word.isupper():
        # A capital letter may end a sentence, as in "plan B." It is taken for an initial only after a title,
        # or beside another initial.
        if _follows_title_or_initial(text, word_match.start()):
            return True
        return next_character.isupper() and _INITIAL.match(text, full_stop.end()) is not None
    return False


def _follows_title_or_initial(text: str, offset: int) -> bool:
    words_before = text[max(offset - _LONGEST_WORD, 0) : offset].split()
    if not words_before:
        return False
    previous_word = words_before[-1]
    return previous_word.endswith(".") and _is_title_or_initial(previous_word[:-1])


def _is_title_or_initial(word: str) -> bool:
    return word in _TITLES or (len(word) == 1 and word.isupper())

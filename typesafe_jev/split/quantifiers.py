"""Telling from its wording that a question is about all of an input.

"Does every function have a docstring?" is true of a diff only if it is true of each part, so the highest
reading is the wrong answer. The wording is never used to pick a rule, because a guess could be wrong without
anyone noticing. It is used only to ask the caller for one. Only English is recognised.
"""

import re
from collections.abc import Iterator
from typing import Any

from ..questions import Question, encoded_of, shared_instructions_of

_ABOUT_ALL = re.compile(
    r"""
    (?<![\w-])
    (?: every(?:one|body|thing|where)? | all | each | always | throughout
      | entire(?:ly)? | the\ whole | only | solely | exclusively
      | none | never | nothing | nobody | nowhere | no\ one | (?:is|are)\ there\ no | without\ any
      | (?:free|devoid)\ (?:of|from) | (?:bug|defect|error|jargon|typo|warning)-free
    )
    (?![\w(-])
    """,
    re.IGNORECASE | re.VERBOSE,
)

# These phrases contain one of the words above, but do not make the question about all of the input. The first
# line is for anything in quotes.
_OTHER_SENSES = re.compile(
    r"""
    `[^`]*` | "[^"]*" | “[^“”]*”
    | \b(?:at|after|above|first\ of|most\ of|all\ in)\ all\b(?!\ (?:times|levels|of|the)\b)
    | \ball\ (?:right|caps|capitals|of\ a\ sudden)\b
    | \bnot\ (?:all|always|each|every\w*|only|entirely)\b
    | \beach\ other\b | \bevery\ (?:now\ and|so\ often)\b
    | \bon\ the\ whole\b | \bfree\ of\ charge\b
    | \bthe\ only\b | \bonly\ (?:if|when)\b
    | \breturns?\ none\b | (?-i:(?<=\w\ )None\b)
    """,
    re.IGNORECASE | re.VERBOSE,
)

# A sentence that starts like this asks whether one thing exists, whatever it then says about that thing.
# An example is "Does any handler catch all exceptions?".
_ASKS_FOR_ONE = re.compile(
    r"""
    ^\s*
    (?: (?:do|does|did|is|are|was|were|has|have|can|could|will|would)\ (?:any|some)(?:one|body|thing)?\b
      | (?:is|are)\ there\ (?:an?|any\w*|some\w*)\ (?:[\w-]+\ ){0,3}(?:that|which|who|whose|where)\b
    )
    [^.?!]*
    """,
    re.IGNORECASE | re.VERBOSE,
)


def word_about_all(question: Question[Any]) -> str | None:
    """The word, such as "every", that makes the highest reading wrong for this question, if it has one."""
    for text in _texts(_wording(question)):
        text = " ".join(text.split())
        text = _OTHER_SENSES.sub(" ", text)
        text = _ASKS_FOR_ONE.sub("", text)
        if word := _ABOUT_ALL.search(text):
            return word[0].lower()
    return None


def _wording(question: Question[Any]) -> list[object]:
    """The text that says what a high reading means."""
    shared_instructions = shared_instructions_of(question)
    if shared_instructions is not None:
        # This question is a member of an `Each`. Its option is left out, because an option may be a whole
        # passage of someone else's prose.
        return [shared_instructions]
    encoded = encoded_of(question)
    wording = [encoded.fields.get("instructions")]
    if encoded.kind == "noul":
        wording.append(encoded.fields.get("criteria", {}).get("true"))
    return wording


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict):
        yield from _texts(list(content.values()))
    elif isinstance(content, list | tuple):
        for item in content:
            yield from _texts(item)

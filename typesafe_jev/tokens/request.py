"""The token count of a whole request and of its reply.

The service does not count the JSON that it is sent. It counts each piece of text, and a fixed number of
tokens for the structure around it, so ids, the model's name, white space and escapes are free. A request
costs an overhead, its state once, and each question with an overhead of its own. State and questions are
counted independently, which lets the planner count each once and `tally` any combination.

The constants are not published. They are the ones that reproduce the counts in recorded replies, so a count
is good for planning, and the service's refusal still decides.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..images import image_tokens
from ..limits import DOLLARS_PER_TOKEN
from ..support.content import Images
from ..wire.request import Decider, Payload, Questions, encode, encode_questions
from .text import LineCounts

REQUEST_OVERHEAD = 259
QUESTION_OVERHEAD = 7

_NESTED = 2  # A string, list or object inside another.
_KEY = 3
_SEPARATOR = 1
_OPTIONS, _OPTION = 4, 5  # A Choice's list of options, and each one in it.
_LEGEND, _DESCRIPTION = 6, 5  # The descriptions of options, levels, or yes and no, and each one of them.

_REPLY_OVERHEAD = 4
_PROBABILITY = 6
_OUTPUT_TOKENS = {"noul": 15, "score": 12, "choice": 11, "box": 15}


@dataclass(frozen=True, kw_only=True)
class TokenCount:
    """A request's size, as the service's two limits see it."""

    total: int
    """The billed count."""
    longest: int
    """State plus the largest question."""

    @property
    def cost(self) -> float:
        """Dollars at the list price."""
        return self.total * DOLLARS_PER_TOKEN


def tally(state: int, questions: Iterable[int]) -> TokenCount:
    """A request's size, from the sizes of its state and of each question."""
    sizes = list(questions)
    total = REQUEST_OVERHEAD + state + sum(sizes) + QUESTION_OVERHEAD * len(sizes)
    return TokenCount(total=total, longest=state + max(sizes, default=0))


class Counter:
    """Counts JSON values. `images` gives what each use of a reference adds."""

    def __init__(self, images: Mapping[str, int] | None = None) -> None:
        self.text = LineCounts().count
        self._images = dict(images or {})

    def learn(self, images: Images) -> None:
        """From now on, count these images wherever their references appear."""
        for reference, image in images.items():
            self._images[reference] = image_tokens(image.width, image.height)

    def value(self, value: Any, *, nested: bool = False) -> int:
        """A JSON value, which is `nested` if it stands in a list or an object."""
        if isinstance(value, str):
            tokens = self.text(value)
            for reference, cost in self._images.items():
                tokens += value.count(reference) * cost
        elif isinstance(value, dict):
            members = sum(
                self.text(key) + _KEY + self.value(item, nested=True) for key, item in value.items()
            )
            tokens = members + _SEPARATOR * max(len(value) - 1, 0)
        elif isinstance(value, list):
            items = sum(self.value(item, nested=True) for item in value)
            tokens = items + _SEPARATOR * max(len(value) - 1, 0)
        elif value is None or isinstance(value, bool):
            return 1
        else:
            return self.text(repr(value).removesuffix(".0"))
        return tokens + _NESTED if nested else tokens

    def question(self, fields: Mapping[str, Any]) -> int:
        """One question as it is sent, without `QUESTION_OVERHEAD`."""
        instructions, criteria = fields.get("instructions"), fields.get("criteria") or ()
        tokens = 0 if instructions is None else self.value(instructions)
        if fields["type"] == "choice":
            tokens += _OPTIONS + sum(_OPTION + self.text(option) for option in criteria)
        descriptions = criteria.values() if isinstance(criteria, dict) else criteria
        legend = [_DESCRIPTION + self.value(text) for text in descriptions if text is not None]
        return tokens + (_LEGEND + sum(legend) if legend else 0)

    def request(self, state: Any, questions: Iterable[Mapping[str, Any]]) -> TokenCount:
        return tally(self.value(state), map(self.question, questions))

    def output(self, answers: Mapping[str, Mapping[str, Any]]) -> int:
        """The output tokens of a reply, from its answers as they are sent."""
        tokens = _REPLY_OVERHEAD
        for position, (name, answer) in enumerate(answers.items(), 1):
            tokens += self.text(name) + _OUTPUT_TOKENS[answer["type"]]
            if answer["type"] == "choice":
                tokens += sum(_PROBABILITY + self.text(option) for option in answer["probabilities"])
                tokens += self.text(answer["choice"])
                if position < len(answers):
                    tokens += _SEPARATOR
        return tokens


def count_payload(payload: Payload) -> TokenCount:
    counter = Counter()
    counter.learn(payload.images)
    return counter.request(payload.state, (one.fields for one in payload.encoded_questions.encoded))


def count_tokens(state: object, questions: Questions | Decider[Any]) -> TokenCount:
    """What a request would be billed and how it stands against the limits, without sending it.

    With a policy, this is one request. A policy with `repeats` sends that many for each state.

    ```python
    count = count_tokens("Fix this now!", {"urgent": Noul("Is it urgent?")})
    print(count.total, count.longest, count.cost)
    ```
    """
    return count_payload(encode(state, encode_questions(questions)))

"""The token count of a whole request and of its reply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..content import Images
from ..images import image_tokens
from ..limits import DOLLARS_PER_TOKEN
from ..wire.request import EncodedQuestions, Payload, Questions, encode
from .text import LineCounts

REQUEST_OVERHEAD = 259
QUESTION_OVERHEAD = 7
_OUTPUT_TOKENS = {"noul": 15, "score": 12, "choice": 11, "box": 20}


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
    sizes = list(questions)
    total = REQUEST_OVERHEAD + state + sum(sizes) + QUESTION_OVERHEAD * len(sizes)
    return TokenCount(total=total, longest=state + max(sizes, default=0))


class Counter:
    """Counts JSON values. `images` gives what each use of a reference adds."""

    def __init__(self, images: Mapping[str, int] | None = None) -> None:
        self.text = LineCounts().count
        self._images = dict(images or {})

    def learn(self, images: Images) -> None:
        for reference, image in images.items():
            self._images[reference] = image_tokens(image.width, image.height)

    def value(self, value: Any, *, nested: bool = False) -> int:
        if isinstance(value, str):
            tokens = self.text(value)
            for reference, cost in self._images.items():
                tokens += value.count(reference) * cost
        elif isinstance(value, dict):
            members = sum(self.text(key) + 3 + self.value(item, nested=True) for key, item in value.items())
            tokens = members + max(len(value) - 1, 0)
        elif isinstance(value, list):
            tokens = sum(self.value(item, nested=True) for item in value) + max(len(value) - 1, 0)
        elif value is None or isinstance(value, bool):
            return 1
        else:
            return self.text(repr(value).removesuffix(".0"))
        return tokens + 2 * nested

    def question(self, fields: Mapping[str, Any]) -> int:
        instructions, criteria = fields.get("instructions"), fields.get("criteria") or ()
        tokens = 0 if instructions is None else self.value(instructions)
        if fields["type"] == "choice":
            tokens += 4 + sum(5 + self.text(option) for option in criteria)
        descriptions = criteria.values() if isinstance(criteria, dict) else criteria
        legend = [5 + self.value(text) for text in descriptions if text is not None]
        return tokens + (6 + sum(legend) if legend else 0)

    def request(self, state: Any, questions: Iterable[Mapping[str, Any]]) -> TokenCount:
        return tally(self.value(state), map(self.question, questions))

    def output(self, answers: Mapping[str, Mapping[str, Any]]) -> int:
        tokens = 4
        for position, (name, answer) in enumerate(answers.items(), 1):
            tokens += self.text(name) + _OUTPUT_TOKENS[answer["type"]]
            if answer["type"] == "choice":
                tokens += sum(6 + self.text(option) for option in answer["probabilities"])
                tokens += self.text(answer["choice"]) + (position < len(answers))
        return tokens


def count_payload(payload: Payload) -> TokenCount:
    counter = Counter()
    counter.learn(payload.images)
    return counter.request(payload.state, (one.fields for one in payload.encoded_questions.encoded))


def count_tokens(state: object, questions: Questions) -> TokenCount:
    """What a request would be billed and how it stands against the limits, without sending it."""
    return count_payload(encode(state, EncodedQuestions(questions)))

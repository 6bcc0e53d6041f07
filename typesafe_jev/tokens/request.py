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

# The tokens that the structure of a request costs, on top of its text.
_NESTED = 2  # For a string, a list or an object that is inside a list or an object.
_KEY = 3  # For each key of an object.
_SEPARATOR = 1  # Between two items of a list or an object.
_OPTIONS = 4  # Once for a Choice's list of options.
_OPTION = 5  # For each option in that list.
_LEGEND = 6  # Once for a question that describes its options, its levels, or its yes and no.
_DESCRIPTION = 5  # For each such description.

# The output tokens of a reply: once for the reply, for each probability of a Choice, and for each answer.
_REPLY_OVERHEAD = 4
_PROBABILITY = 6
_OUTPUT_TOKENS = {"noul": 15, "score": 12, "choice": 11, "box": 15}


@dataclass(frozen=True, kw_only=True)
class TokenCount:
    """A request's size, as the service's two limits see it."""

    total: int
    """The input tokens that will be billed."""
    longest: int
    """The tokens in the state plus those in the largest question."""

    @property
    def cost(self) -> float:
        """The cost in dollars, at the list price."""
        return self.total * DOLLARS_PER_TOKEN


def tally(state: int, questions: Iterable[int]) -> TokenCount:
    """A request's size, from the sizes of its state and of each question."""
    sizes = list(questions)
    total = REQUEST_OVERHEAD + state + sum(sizes) + QUESTION_OVERHEAD * len(sizes)
    return TokenCount(total=total, longest=state + max(sizes, default=0))


class Counter:
    """Counts the tokens in JSON values.

    An image appears in a text as a *reference*, and is billed again at each place where that appears.

    Args:
        images: The tokens of each image, by its reference.
    """

    def __init__(self, images: Mapping[str, int] | None = None) -> None:
        self.text = LineCounts().count
        self._images = dict(images or {})

    def learn(self, images: Images) -> None:
        """From now on, count these images wherever their references appear."""
        for reference, image in images.items():
            self._images[reference] = image_tokens(image.width, image.height)

    def value(self, value: Any, *, nested: bool = False) -> int:
        """The tokens in a JSON value. It is `nested` if it is inside a list or an object."""
        if isinstance(value, str):
            tokens = self.text(value)
            for reference, cost in self._images.items():
                tokens += value.count(reference) * cost
        elif isinstance(value, dict):
            tokens = _SEPARATOR * max(len(value) - 1, 0)
            for key, item in value.items():
                tokens += _KEY + self.text(key) + self.value(item, nested=True)
        elif isinstance(value, list):
            tokens = _SEPARATOR * max(len(value) - 1, 0)
            for item in value:
                tokens += self.value(item, nested=True)
        elif value is None or isinstance(value, bool):
            return 1
        else:  # A number costs its digits, and 2.0 costs the same as 2.
            return self.text(repr(value).removesuffix(".0"))
        return tokens + _NESTED if nested else tokens

    def question(self, fields: Mapping[str, Any]) -> int:
        """The tokens in one question, given in its JSON form. `QUESTION_OVERHEAD` is not included."""
        tokens = 0
        instructions = fields.get("instructions")
        if instructions is not None:
            tokens += self.value(instructions)

        criteria = fields.get("criteria") or ()
        if fields["type"] == "choice":
            tokens += _OPTIONS + sum(_OPTION + self.text(option) for option in criteria)
        descriptions = criteria.values() if isinstance(criteria, dict) else criteria
        description_tokens = [_DESCRIPTION + self.value(text) for text in descriptions if text is not None]
        if description_tokens:
            tokens += _LEGEND + sum(description_tokens)
        return tokens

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
    questions = [encoded.fields for encoded in payload.encoded_questions.encoded]
    return counter.request(payload.state, questions)


def count_tokens(state: object, questions: Questions | Decider[Any]) -> TokenCount:
    """What a request would be billed and how it stands against the limits, without sending it.

    ```python
    count = count_tokens("Fix this now!", {"urgent": Noul("Is it urgent?")})
    print(count.total, count.longest, count.cost)
    ```

    Args:
        state: The state, as it would be given to `ask`.
        questions: The questions, or a policy. The count is always for one request, although a policy with
            `repeats` sends that many requests for each state.
    """
    return count_payload(encode(state, encode_questions(questions)))

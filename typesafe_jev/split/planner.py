"""Deciding the requests: cut the input until each piece fits, pack the pieces, spread the questions.

State and questions are the caller's functions of a part, so sizes are measured on what those return.
Packing goes by estimates, and every packed part is then measured exactly. With `per`, each file or hunk
goes through the same steps alone, and nothing is packed across them.

Invariants: every part fits or carries an error, and nothing in the input is in two parts or in none. A
planner remembers only token counts, so the same part and room always give the same pieces. Users' caches
and recordings match on those pieces, so the constants and the order of packing must stay as they are.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

from ..errors import InvalidRequestError, TooLargeError, detailed
from ..groups.layout import Layout
from ..limits import MAX_BODY_BYTES, Limits
from ..questions import Question
from ..support.content import Images, as_json_value
from ..tokens.request import QUESTION_OVERHEAD, REQUEST_OVERHEAD, Counter
from ..wire.request import Questions, Shape, collect
from .diff.per import Per, take_apart
from .protocol import Splittable
from .results import Plan, PlannedRequest

PartT = TypeVar("PartT")
StateOf: TypeAlias = Callable[[PartT], object]

# Real text stays well under this, so a longer input is cut without being measured first.
_CHARACTERS_PER_TOKEN = 12
# How many pieces that do not fit a part are passed over in search of one that does. It keeps packing linear.
_LOOKAHEAD = 500
_MAX_DEPTH = 100
# Images travel as base64, four bytes for three, and the text needs room too.
_MAX_IMAGE_BYTES = MAX_BODY_BYTES * 2 // 3


@dataclass(slots=True)
class MeasuredPart:
    """A part with what it would send."""

    part: Any
    state: Any
    state_tokens: int
    questions: dict[Any, Question[Any]]
    question_tokens: dict[Any, int]
    shape: Shape
    path: str = ""
    """With `per`, the file that a planned part belongs to."""
    load: int = 0
    """State plus the largest question."""
    error: InvalidRequestError | None = None
    """Why it cannot be sent whatever the limits, or, once cutting has given up on it, under these."""


def capacity(limits: Limits) -> int:
    """The most that a state and one question may come to."""
    return min(limits.longest, limits.total - REQUEST_OVERHEAD - QUESTION_OVERHEAD)


class Planner:
    def __init__(
        self,
        source: Any,
        questions: Questions | Callable[[Any], Questions],
        state: StateOf[Any] | None,
        per: Per | None = None,
    ) -> None:
        self._source, self.per = source, per
        self.splittable = isinstance(source, Splittable)
        self.skipped = tuple(getattr(source, "skipped", ())) if self.splittable else ()
        self.counter = Counter()
        self._state_of = state
        if not (state or self.splittable):
            self._state_of = lambda whole: whole
        self._questions_of = questions if callable(questions) and not isinstance(questions, type) else None
        self.fixed_questions: dict[Any, Question[Any]] = {}
        self.fixed_shape: Shape = None
        if self._questions_of is None:
            self.fixed_questions, self.fixed_shape = collect(questions)  # type: ignore[arg-type]
            if not self.fixed_questions and not isinstance(self.fixed_shape, Layout):
                raise InvalidRequestError("There are no questions; a request needs at least one.")
        self._fixed_tokens = self._count_questions(self.fixed_questions)
        self._largest_fixed = max(self._fixed_tokens.values(), default=0)

    def parts(self, limits: Limits, *, keep_unfit: bool = False) -> list[MeasuredPart]:
        """The whole input as parts. An item too large for any part raises, or is kept with its error."""
        source, room = self._source, capacity(limits)
        if self.per is not None:
            return list(self._parts_per(self.per, room, keep_unfit))
        if self.skipped:
            return self._rearrange(source, source.split(), room, keep_unfit, 0)
        if self.splittable and not source.text.strip():
            return []
        return self.divide(source, room, keep_unfit)

    def _parts_per(self, per: Per, room: int, keep_unfit: bool) -> Iterator[MeasuredPart]:
        for path, alone in take_apart(self._source, per):
            for measured in self.divide(alone, room, keep_unfit):
                measured.path = path
                yield measured

    def divide(self, part: Any, room: int, keep_unfit: bool = False, depth: int = 0) -> list[MeasuredPart]:
        """`part` as few parts whose loads are within `room`."""
        pieces = self._cut(part, room, keep_unfit, depth)
        return self._pack(part, pieces, room) if _in_order(part) else pieces

    def _cut(self, part: Any, room: int, keep_unfit: bool, depth: int) -> list[MeasuredPart]:
        """Pieces that fit. Those that keep their order stay unpacked, to join their neighbours."""
        measured = None
        text = part.text if self.splittable else ""
        if not self.splittable or len(text) <= room * _CHARACTERS_PER_TOKEN:
            measured = self._measure(part, text)
            if _fits(measured, room):
                return [measured]
        if self.splittable and depth < _MAX_DEPTH and (smaller := part.split()):
            if not _in_order(part):
                return self._rearrange(part, smaller, room, keep_unfit, depth)
            return [one for piece in smaller for one in self._cut(piece, room, keep_unfit, depth + 1)]
        measured = measured or self._measure(part, text)
        if not _fits(measured, room):
            self._give_up(measured, room, keep_unfit)
        return [measured]

    def _rearrange(
        self, whole: Any, pieces: Sequence[Any], room: int, keep_unfit: bool, depth: int
    ) -> list[MeasuredPart]:
        """Each piece is packed by itself first, so that a large file's lines stay with their neighbours."""
        fitting = [one for piece in pieces for one in self.divide(piece, room, keep_unfit, depth + 1)]
        return self._pack(whole, fitting, room)

    def _measure(self, part: Any, text: str = "") -> MeasuredPart:
        """`text` is the part's, if the caller has it: a diff builds its text anew each time."""
        if self._state_of:
            state = self._state_of(part)
        else:
            state = part.state if hasattr(part, "state") else text or part.text
        images: Images = {}
        content = as_json_value(state, "state", images)
        self.counter.learn(images)
        measured = MeasuredPart(
            part,
            state,
            self.counter.value(content),
            self.fixed_questions,
            self._fixed_tokens,
            self.fixed_shape,
        )
        largest = self._largest_fixed
        if self._questions_of:
            try:
                measured.questions, measured.shape = collect(self._questions_of(part))
            except InvalidRequestError as error:  # Such as a Choice over more lines than it takes.
                measured.error = error
            measured.question_tokens = self._count_questions(measured.questions)
            largest = max(measured.question_tokens.values(), default=0)
        measured.load = measured.state_tokens + largest
        if images and sum(len(image.data) for image in images.values()) > _MAX_IMAGE_BYTES:
            measured.error = TooLargeError("The images in one state are too many bytes for a request.")
        return measured

    def _count_questions(self, questions: dict[Any, Question[Any]]) -> dict[Any, int]:
        for question in questions.values():
            self.counter.learn(question._encoded.images)
        return {key: self.counter.question(question._encoded.fields) for key, question in questions.items()}

    def _give_up(self, measured: MeasuredPart, room: int, keep_unfit: bool) -> None:
        """Say which is too large: a question, an item of the input, or the fixed state."""
        if measured.error:
            raise measured.error
        question = measured.load - measured.state_tokens
        own = self.counter.text(measured.part.text) if self.splittable else 0
        item_at_fault = own > max(question, measured.state_tokens - own)
        if question > measured.state_tokens:
            key = max(measured.question_tokens, key=measured.question_tokens.__getitem__)
            cause = f"Question {repr(key)[:60]} is {question:,} tokens. Shorten it."
        elif item_at_fault:
            cause = f"{repr(measured.part)[:80]} cannot be cut further. Shorten it."
        elif self.splittable:
            fixed = measured.state_tokens - own
            cause = f"The fixed state around each part is about {fixed:,} tokens. Shorten it."
        else:
            cause = "A plain state is never cut. Pass it as Diff, Text or Records."
        message = f"State plus one question is at least {measured.load:,} tokens; the limit is {room:,}."
        measured.error = detailed(TooLargeError(f"{message} {cause}"), tokens=measured.load, limit=room)
        if not (keep_unfit and item_at_fault):
            raise measured.error

    def _pack(self, whole: Any, pieces: list[MeasuredPart], room: int) -> list[MeasuredPart]:
        """First fit, one part at a time. With no lookahead, that is packing in order."""
        if len(pieces) < 2:
            return pieces
        lookahead = 0 if _in_order(whole) else _LOOKAHEAD
        shared = self._shared_load(whole, pieces)
        waiting, packed = deque(range(len(pieces))), []
        while waiting:
            chosen, passed = [waiting.popleft()], list[int]()
            free = -1 if pieces[chosen[0]].error else room - pieces[chosen[0]].load
            while waiting and len(passed) <= lookahead and free > 0:
                index = waiting.popleft()
                added = max(pieces[index].load - shared, 1)
                if added <= free and not pieces[index].error:
                    chosen.append(index)
                    free -= added
                else:
                    passed.append(index)
            kept, part = self._longest_prefix(whole, [pieces[index] for index in chosen], room)
            packed.append(part)
            waiting.extendleft(sorted(passed + chosen[kept:], reverse=True))
        return packed

    def _shared_load(self, whole: Any, pieces: list[MeasuredPart]) -> int:
        """What two pieces save by sharing a request: the fixed state, a question, perhaps a header.
        Taken from a real pair, because the caller's functions may not expect an empty part."""
        one, other = min(pairwise(pieces), key=lambda pair: pair[0].load + pair[1].load)
        both = self._measure(whole.join([one.part, other.part]))
        return 0 if both.error else max(0, one.load + other.load - both.load)

    def _longest_prefix(self, whole: Any, chosen: list[MeasuredPart], room: int) -> tuple[int, MeasuredPart]:
        count = len(chosen)
        while count > 1:
            measured = self._measure(whole.join([piece.part for piece in chosen[:count]]))
            if _fits(measured, room):
                return count, measured
            count = count * 3 // 4 if measured.error else min(count - 1, count * room // measured.load)
        return 1, chosen[0]


def _in_order(part: object) -> bool:
    return getattr(part, "in_order", True)


def _fits(measured: MeasuredPart, room: int) -> bool:
    return measured.error is None and measured.load <= room


def spread(measured: MeasuredPart, limits: Limits) -> Iterator[PlannedRequest[Any]]:
    """A part's questions, in order, over as few requests as hold them."""
    part, state, empty = measured.part, measured.state, REQUEST_OVERHEAD + measured.state_tokens
    questions: dict[Any, Question[Any]] = {}
    tokens, longest = empty, 0
    for key, question in measured.questions.items():
        size = measured.question_tokens[key]
        if questions and (
            tokens + size + QUESTION_OVERHEAD > limits.total or len(questions) == limits.questions
        ):
            yield PlannedRequest(part=part, state=state, questions=questions, tokens=tokens, longest=longest)
            questions, tokens, longest = {}, empty, 0
        questions[key] = question
        tokens, longest = tokens + size + QUESTION_OVERHEAD, max(longest, measured.state_tokens + size)
    if questions:
        yield PlannedRequest(part=part, state=state, questions=questions, tokens=tokens, longest=longest)


def plan(
    source: PartT,
    questions: Questions | Callable[[PartT], Questions],
    *,
    state: StateOf[PartT] | None = None,
    limits: Limits | None = None,
    per: Per | None = None,
) -> Plan[PartT]:
    """The requests that `ask_split` would send, with their tokens and cost. It uses no network.

    The arguments are those of `ask_split`, and `limits` is the client's.

    Example:
        ```python
        planned = plan(Diff.read("change.patch"), {"bug": Noul("Is there a bug?")}, per="file")
        print(len(planned.requests), planned.tokens, planned.cost)
        ```
    """
    planner, limits = Planner(source, questions, state, per), limits or Limits()
    parts = planner.parts(limits)
    return Plan(
        requests=[request for measured in parts for request in spread(measured, limits)],
        parts=[measured.part for measured in parts],
        skipped=planner.skipped,
    )

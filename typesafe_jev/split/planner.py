"""Planning the requests for an input that may be too large for one.

A *part* is the share of the input that one request sends. Its *load* is the tokens in its state plus those in
its largest question, and `room` is the largest load that the limits allow. Planning has three steps:

1. Cut. An input whose load is over `room` is split into *pieces*, and so on until every piece fits.
2. Pack. The pieces are joined into as few parts as will fit.
3. Spread. If a part's questions are too many for one request, they are spread over several.

With `per`, each file or hunk goes through these steps by itself, so no part holds two of them.

The state and the questions may be the caller's functions of a part. A load is therefore known only by calling
those functions and counting tokens, which is called *measuring*. Packing chooses pieces by an estimate, and
then measures the part that they make.

Every part either fits or carries an error, and everything in the input is in exactly one part. The same input
and limits always give the same parts. Users' caches and recordings depend on that, so the constants here and
the order of packing must not change.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

from ..errors import InvalidRequestError, TooLargeError, detailed
from ..groups.layout import Layout
from ..limits import MAX_BODY_BYTES, Limits
from ..questions import Question, encoded_of
from ..support.content import Images, as_json_value
from ..tokens.request import QUESTION_OVERHEAD, REQUEST_OVERHEAD, Counter, tally
from ..wire.request import Questions, Shape, collect
from .diff.per import Per, take_apart
from .protocol import Splittable
from .results import Plan, PlannedRequest

PartT = TypeVar("PartT")
StateOf: TypeAlias = Callable[[PartT], object]

# Real text averages far fewer than 12 characters to a token. So if a request has room for 1,000 tokens, an
# input of over 12,000 characters cannot fit. Such an input is cut without being measured.
_MAX_CHARACTERS_PER_TOKEN = 12
# While a part is being filled, this many pieces that are too large may be skipped in search of a smaller one.
# Without a limit, packing would take quadratic time.
_LOOKAHEAD = 500
# This ends the cutting if a user's `split` keeps returning pieces that are no smaller.
_MAX_DEPTH = 100
# Images travel as base64, four bytes for three, and the text needs room too.
_MAX_IMAGE_BYTES = MAX_BODY_BYTES * 2 // 3


@dataclass(slots=True)
class MeasuredPart:
    """A part or a piece, with the state and the questions that it would send, and their sizes in tokens."""

    part: Any
    state: Any
    state_tokens: int
    questions: dict[Any, Question[Any]]
    question_tokens: dict[Any, int]
    shape: Shape
    path: str = ""
    """With `per`, the file that a planned part belongs to."""
    load: int = 0
    """The tokens in the state plus those in the largest question."""
    error: InvalidRequestError | None = None
    """Why the part cannot be sent, such as that its questions are invalid.

    A load that is too large becomes an error only once the planner has found that it cannot cut the part.
    """


def capacity(limits: Limits) -> int:
    """The largest load that these limits allow. The planner calls it `room`."""
    return min(limits.longest, limits.total - REQUEST_OVERHEAD - QUESTION_OVERHEAD)


class Planner:
    """Cuts one input into parts. The arguments are those of `ask_split`."""

    def __init__(
        self,
        source: Any,
        questions: Questions | Callable[[Any], Questions],
        state: StateOf[Any] | None,
        per: Per | None = None,
    ) -> None:
        self._source = source
        self._state_function = state
        self.per = per
        self.splittable = isinstance(source, Splittable)
        self.skipped = tuple(getattr(source, "skipped", ())) if self.splittable else ()
        self.counter = Counter()

        # The questions are either a function of the part, or *fixed*: the same for every part.
        self._questions_function: Callable[[Any], Questions] | None = None
        self.fixed_questions: dict[Any, Question[Any]] = {}
        self.fixed_shape: Shape = None
        if callable(questions) and not isinstance(questions, type):  # A `QuestionSet` class is callable too.
            self._questions_function = questions
        else:
            self.fixed_questions, self.fixed_shape = collect(questions)
            # A group, such as an `Each` with no options, has an answer even though it asks nothing.
            if not self.fixed_questions and not isinstance(self.fixed_shape, Layout):
                raise InvalidRequestError("There are no questions; a request needs at least one.")
        self._fixed_question_tokens = self._count_questions(self.fixed_questions)
        self._largest_fixed_question = max(self._fixed_question_tokens.values(), default=0)

    def parts(self, limits: Limits, *, keep_unfit: bool = False) -> list[MeasuredPart]:
        """The whole input as parts.

        An item that is too large for any part, such as one record, raises `TooLargeError`. With `keep_unfit`,
        it is returned instead, as a part that carries that error.
        """
        source = self._source
        room = capacity(limits)
        if self.per is not None:
            return list(self._parts_per(self.per, room, keep_unfit))
        if self.skipped:
            # Even an input that fits is split and packed again, because `split` drops what is skipped.
            return self._divide_each_and_pack(source, source.split(), room, keep_unfit, depth=0)
        if self.splittable and not source.text.strip():
            return []
        return self.divide(source, room, keep_unfit)

    def _parts_per(self, per: Per, room: int, keep_unfit: bool) -> Iterator[MeasuredPart]:
        for path, file_or_hunk in take_apart(self._source, per):
            for measured in self.divide(file_or_hunk, room, keep_unfit):
                measured.path = path
                yield measured

    # Cutting

    def divide(self, part: Any, room: int, keep_unfit: bool = False, depth: int = 0) -> list[MeasuredPart]:
        """Divide `part` into as few parts as possible, each with a load of at most `room`.

        This takes two steps: cutting the input into pieces that fit, and packing those pieces into parts.
        Pieces that keep their order, such as a text's, are packed here, after all the cutting. Pieces that
        may be reordered, such as a diff's files, are packed during the cutting, by `_divide_each_and_pack`.
        """
        pieces = self._cut(part, room, keep_unfit, depth)
        are_packed_already = not _keeps_order(part)
        if are_packed_already:
            return pieces
        return self._pack(part, pieces, room)

    def _cut(self, part: Any, room: int, keep_unfit: bool, depth: int) -> list[MeasuredPart]:
        """Cut `part` into pieces that fit.

        Pieces that must keep their order are returned unpacked. The caller packs them together with their
        neighbours, so that the end of one chapter can share a part with the start of the next. Pieces that
        may be reordered are returned already packed.
        """
        text = part.text if self.splittable else ""
        measured = None
        if len(text) <= room * _MAX_CHARACTERS_PER_TOKEN or not self.splittable:
            measured = self._measure(part, text)
            if _fits(measured, room):
                return [measured]

        pieces = part.split() if self.splittable and depth < _MAX_DEPTH else ()
        if not pieces:
            measured = measured or self._measure(part, text)
            if not _fits(measured, room):
                self._give_up(measured, room, keep_unfit)
            return [measured]
        if not _keeps_order(part):
            return self._divide_each_and_pack(part, pieces, room, keep_unfit, depth)
        fitting = []
        for piece in pieces:
            fitting += self._cut(piece, room, keep_unfit, depth + 1)
        return fitting

    def _divide_each_and_pack(
        self, whole: Any, pieces: Sequence[Any], room: int, keep_unfit: bool, depth: int
    ) -> list[MeasuredPart]:
        """Make parts from pieces that may be reordered, such as the files of a diff.

        Each piece is divided by itself first. A large file thus becomes a few long stretches of neighbouring
        lines, and not many small ones that packing would scatter among other files.
        """
        fitting = []
        for piece in pieces:
            fitting += self.divide(piece, room, keep_unfit, depth + 1)
        return self._pack(whole, fitting, room)

    def _give_up(self, measured: MeasuredPart, room: int, keep_unfit: bool) -> None:
        """Raise for a part that neither fits nor can be cut, or with `keep_unfit` store the error in it.

        The message blames whichever is largest: a question, the item of the input, or the fixed state. The
        *fixed state* is whatever the caller's `state` function adds around each part.
        """
        if measured.error:
            raise measured.error
        question_tokens = measured.load - measured.state_tokens
        item_tokens = self.counter.text(measured.part.text) if self.splittable else 0
        fixed_tokens = measured.state_tokens - item_tokens
        is_item_at_fault = item_tokens > max(question_tokens, fixed_tokens)

        if question_tokens > measured.state_tokens:
            key = max(measured.question_tokens, key=measured.question_tokens.__getitem__)
            cause = f"Question {repr(key)[:60]} is {question_tokens:,} tokens. Shorten it."
        elif is_item_at_fault:
            cause = f"{repr(measured.part)[:80]} cannot be cut further. Shorten it."
        elif self.splittable:
            cause = f"The fixed state around each part is about {fixed_tokens:,} tokens. Shorten it."
        else:
            cause = "A plain state is never cut. Pass it as Diff, Text or Records."
        message = f"State plus one question is at least {measured.load:,} tokens; the limit is {room:,}."
        measured.error = detailed(TooLargeError(f"{message} {cause}"), tokens=measured.load, limit=room)
        # A question or a fixed state that is too large would fail for every part, so that always raises.
        if not (keep_unfit and is_item_at_fault):
            raise measured.error

    # Measuring

    def _measure(self, part: Any, text: str = "") -> MeasuredPart:
        """Pass the part's `text` if it is at hand, because a diff builds its text again at each use."""
        state = self._state_of(part, text)
        images: Images = {}
        content = as_json_value(state, "state", images)
        self.counter.learn(images)
        measured = MeasuredPart(
            part=part,
            state=state,
            state_tokens=self.counter.value(content),
            questions=self.fixed_questions,
            question_tokens=self._fixed_question_tokens,
            shape=self.fixed_shape,
        )

        largest_question = self._largest_fixed_question
        if self._questions_function:
            try:
                measured.questions, measured.shape = collect(self._questions_function(part))
            except InvalidRequestError as error:
                # A smaller part may do. For example, a Choice among a part's lines can have too many options.
                measured.error = error
            measured.question_tokens = self._count_questions(measured.questions)
            largest_question = max(measured.question_tokens.values(), default=0)
        measured.load = measured.state_tokens + largest_question

        if images and sum(len(image.data) for image in images.values()) > _MAX_IMAGE_BYTES:
            measured.error = TooLargeError("The images in one state are too many bytes for a request.")
        return measured

    def _state_of(self, part: Any, text: str) -> Any:
        if self._state_function:
            return self._state_function(part)
        if not self.splittable:
            return part
        if hasattr(part, "state"):
            return part.state
        return text or part.text

    def _count_questions(self, questions: dict[Any, Question[Any]]) -> dict[Any, int]:
        tokens = {}
        for key, question in questions.items():
            encoded = encoded_of(question)
            self.counter.learn(encoded.images)
            tokens[key] = self.counter.question(encoded.fields)
        return tokens

    # Packing

    def _pack(self, whole: Any, pieces: list[MeasuredPart], room: int) -> list[MeasuredPart]:
        """Join pieces into parts by the first-fit method, filling one part at a time.

        Each part starts with the earliest piece that is not packed yet, and takes every later piece that fits
        the room that is left. If the pieces must keep their order, it ends at the first that does not fit.
        """
        if len(pieces) < 2:
            return pieces
        lookahead = 0 if _keeps_order(whole) else _LOOKAHEAD
        shared_load = self._shared_load(whole, pieces)
        parts = []
        # This queue, `chosen` and `skipped` all hold indexes into `pieces`.
        unpacked = deque(range(len(pieces)))
        while unpacked:
            first = unpacked.popleft()
            chosen = [first]
            skipped: list[int] = []
            # A piece with an error stays alone, so that its error costs no other piece its answers.
            free_room = 0 if pieces[first].error else room - pieces[first].load
            while unpacked and free_room > 0 and len(skipped) <= lookahead:
                index = unpacked.popleft()
                added_load = max(pieces[index].load - shared_load, 1)
                if added_load <= free_room and not pieces[index].error:
                    chosen.append(index)
                    free_room -= added_load
                else:
                    skipped.append(index)

            joined_count, part = self._join_what_fits(whole, [pieces[index] for index in chosen], room)
            parts.append(part)
            # The other pieces go back to the front of the queue, in their original order.
            left_over = skipped + chosen[joined_count:]
            unpacked.extendleft(sorted(left_over, reverse=True))
        return parts

    def _shared_load(self, whole: Any, pieces: list[MeasuredPart]) -> int:
        """Estimate the tokens that are in every piece's load, but that a part pays only once.

        They are the fixed state, the largest question, and perhaps a file's header. Measuring an empty part
        would tell, but the caller's functions may not expect one. So this joins the two smallest neighbours,
        and sees how much that saves.
        """
        first, second = min(pairwise(pieces), key=lambda pair: pair[0].load + pair[1].load)
        joined = self._measure(whole.join([first.part, second.part]))
        if joined.error:
            return 0
        return max(0, first.load + second.load - joined.load)

    def _join_what_fits(self, whole: Any, chosen: list[MeasuredPart], room: int) -> tuple[int, MeasuredPart]:
        """Join the chosen pieces, and drop some from the end for as long as the part is too large.

        Returns how many pieces were joined, and the part that they make.
        """
        count = len(chosen)
        while count > 1:
            measured = self._measure(whole.join([piece.part for piece in chosen[:count]]))
            if _fits(measured, room):
                return count, measured
            if measured.error:
                count = count * 3 // 4  # An error does not show how many pieces were too many.
            else:
                in_proportion = count * room // measured.load
                count = min(in_proportion, count - 1)
        return 1, chosen[0]


def _keeps_order(part: object) -> bool:
    return getattr(part, "in_order", True)


def _fits(measured: MeasuredPart, room: int) -> bool:
    return measured.error is None and measured.load <= room


def spread(measured: MeasuredPart, limits: Limits) -> Iterator[PlannedRequest[Any]]:
    """The requests for one part. Each has the whole state, and as many of the questions as it can hold."""
    for keys in _keys_for_each_request(measured, limits):
        count = tally(measured.state_tokens, [measured.question_tokens[key] for key in keys])
        yield PlannedRequest(
            part=measured.part,
            state=measured.state,
            questions={key: measured.questions[key] for key in keys},
            tokens=count.total,
            longest=count.longest,
        )


def _keys_for_each_request(measured: MeasuredPart, limits: Limits) -> Iterator[list[Any]]:
    room_for_questions = limits.total - REQUEST_OVERHEAD - measured.state_tokens
    keys: list[Any] = []
    used_tokens = 0
    for key in measured.questions:
        tokens = measured.question_tokens[key] + QUESTION_OVERHEAD
        is_full = used_tokens + tokens > room_for_questions or len(keys) == limits.questions
        if keys and is_full:
            yield keys
            keys = []
            used_tokens = 0
        keys.append(key)
        used_tokens += tokens
    if keys:
        yield keys


def plan(
    source: PartT,
    questions: Questions | Callable[[PartT], Questions],
    *,
    state: StateOf[PartT] | None = None,
    limits: Limits | None = None,
    per: Per | None = None,
) -> Plan[PartT]:
    """The requests that `ask_split` would send, with their tokens and cost. It uses no network.

    Args:
        source: A `Diff`, a `Text`, `Records` or another `Splittable`. Any other state is never cut.
        questions: The questions for every part, or a function that returns the questions for a part.
        state: A function that returns the state to send for a part. By default, a part sends its content.
        limits: The limits of the client that will send the requests. The default is the service's limits.
        per: With `"file"` or `"hunk"`, no request holds two files or two hunks of a `Diff`.

    Example:
        ```python
        planned = plan(Diff.read("change.patch"), {"bug": Noul("Is there a bug?")}, per="file")
        print(len(planned.requests), planned.tokens, planned.cost)
        ```
    """
    limits = limits or Limits()
    planner = Planner(source, questions, state, per)
    parts = planner.parts(limits)
    requests: list[PlannedRequest[PartT]] = []
    for measured in parts:
        requests += spread(measured, limits)
    return Plan(requests=requests, parts=[measured.part for measured in parts], skipped=planner.skipped)

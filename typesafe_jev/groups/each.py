"""`Each`: one yes-or-no question, asked of every option.

The wording and the names of the Nouls are in users' caches, recordings and policies, so neither may change.
"""

import builtins
import copy
import hashlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from numbers import Integral
from typing import Any, Generic, Literal, Self, overload
from uuid import UUID

from typing_extensions import TypeVar

from ..answers import Answer, AnswerGroup, NoulAnswer, T, spelling
from ..errors import InvalidRequestError, NotJudgedError
from ..questions import (
    MAX_EACH_OPTIONS,
    Noul,
    Question,
    QuestionGroup,
    QuestionModel,
    as_options,
    descriptions,
    option_name,
    options_for,
)
from ..support.content import Content, Images
from ..support.frames import Frame

Option = TypeVar("Option", bound=Hashable, default=str)

_LONGEST_NAME = 100


class Ranking(list[T]):
    """Options, likeliest first."""

    tied: Sequence[T] = ()
    """Empty unless an option that missed the list is exactly as likely as the last one in it.

    In that case, this has every option with that probability, whether it is in the list or not.
    """

    def __repr__(self) -> str:
        shown = super().__repr__()
        return f"{shown} (the cutoff is in a tie of {len(self.tied):,})" if self.tied else shown


class EachAnswer(Answer, AnswerGroup, Mapping[T, NoulAnswer], Generic[T]):
    """The answer to an `Each`: a mapping from option to `NoulAnswer`.

    ```python
    answer["billing"].noul
    answer.above(0.8)  # ["billing", "refunds"]
    answer.top(10)
    ```
    """

    type: Literal["each"] = "each"
    probabilities: dict[T, float]
    """The probability of yes for each option that was judged. They need not sum to 1."""
    unjudged: tuple[T, ...] = ()
    """The options that a partial split left unanswered. They are in no ranking."""

    def above(self, threshold: float) -> list[T]:
        """The options whose probability is more than `threshold`, likeliest first."""
        if not 0 <= threshold <= 1:
            raise ValueError(f"above needs a probability from 0 to 1, not {threshold}.")
        return [option for option in self._ranked() if self.probabilities[option] > threshold]

    def top(self, count: int) -> Ranking[T]:
        """A list of the `count` likeliest options. Equally likely options keep their original order.

        If a tie decided which options made the list, the list's `tied` has all the options in that tie.
        """
        if count < 1:
            raise ValueError(f"top needs a count of 1 or more, not {count}.")
        ranked = self._ranked()
        best = Ranking(ranked[:count])
        best.tied = []
        if count < len(ranked):
            cutoff = self.probabilities[best[-1]]
            runner_up = ranked[count]
            if self.probabilities[runner_up] == cutoff:
                best.tied = [option for option in ranked if self.probabilities[option] == cutoff]
        return best

    def __getitem__(self, option: T) -> NoulAnswer:
        if option not in self.probabilities and option in self.unjudged:
            raise NotJudgedError(f"Nothing was judged for the option {repr(option)[:60]}.")
        return _noul_answer(self.probabilities[option])

    def __contains__(self, option: object) -> bool:
        return option in self.probabilities

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]
        return iter(self.probabilities)

    def __len__(self) -> int:
        return len(self.probabilities)

    def __hash__(self) -> int:
        return hash(frozenset(self.probabilities.items()))

    def _ranked(self) -> list[T]:
        return sorted(self.probabilities, key=self.probabilities.__getitem__, reverse=True)

    def __by_name__(self) -> dict[str, Answer]:
        return {
            member_name(spelling(option)): _noul_answer(probability)
            for option, probability in self.probabilities.items()
        }

    def __advice__(self) -> str:
        return "Use `answer.above(0.8)`, or compare one option, as in `answer[option].noul >= 0.8`."


@lru_cache(maxsize=1024)
def _noul_answer(probability: float) -> NoulAnswer:
    return NoulAnswer.model_construct(type="noul", noul=probability)


class Each(QuestionModel, QuestionGroup["EachAnswer[Option]"], Generic[Option]):
    """One yes-or-no question about every option: for tags, a ranking, or more than 255 categories.

    Options are given as for a `Choice`, and may also be ids: whole numbers, UUIDs or tuples. Each one becomes
    a `Noul` named `KEY.OPTION`, which holds the instructions, that option's name and its description.

    ```python
    Each("Is the ticket about this?", {"billing": "Charges and refunds", "delivery": None})
    ```

    Args:
        instructions: The yes-or-no question to ask about each option.
        criteria: The options, as an Enum, a list, or a mapping from each option to its description.
    """

    type: Literal["each"] = "each"
    criteria: Any

    @overload
    def __init__(
        self, instructions: Content, criteria: "builtins.type[Option]", *, type: Literal["each"] = "each"
    ) -> None: ...
    @overload
    def __init__(
        self: "Each[Any]", instructions: Content, criteria: Frame[Any], *, type: Literal["each"] = "each"
    ) -> None: ...
    @overload
    def __init__(
        self,
        instructions: Content,
        criteria: Mapping[Option, Content | None] | Iterable[Option] | None = None,
        *,
        type: Literal["each"] = "each",
    ) -> None: ...
    def __init__(
        self, instructions: Content | None = None, criteria: Any = None, *, type: Literal["each"] = "each"
    ) -> None:
        options = options_for(self, criteria, "an Each")
        if criteria is None and not options:  # An empty list is valid, but no list at all is a mistake.
            raise InvalidRequestError("An Each needs its options: an Enum, a list or a mapping.")
        self.__fill__("each", type, instructions, criteria=options)

    def __add_criteria__(self, fields: dict[str, Any], images: Images) -> dict[str, Any]:
        instructions = fields.get("instructions")
        if not instructions or (isinstance(instructions, str) and not instructions.strip()):
            raise InvalidRequestError("An Each has nothing to ask: give it instructions.")
        options = as_options(self.criteria, "an Each")
        if len(options) > MAX_EACH_OPTIONS:
            raise InvalidRequestError(
                f"An Each takes up to {MAX_EACH_OPTIONS:,} options, not {len(options):,}."
            )
        described = {_name_of(option): text for option, text in options.items()}
        if len(described) < len(options):
            raise InvalidRequestError("Two options of an Each have the same name.")
        fields["criteria"] = descriptions(described, images)
        members = {member_name(name): self._noul(name, text) for name, text in described.items()}
        # These private attributes are set through `vars`, because a question is frozen.
        for member in members.values():
            vars(member)["__instructions_of_each__"] = instructions
        vars(self)["__member_questions__"] = members
        vars(self)["_option_by_member"] = dict(zip(members, options, strict=True))
        return dict(zip(described, options, strict=True))

    def _noul(self, name: str, description: Content | None) -> Noul:
        if not isinstance(self.instructions, str) or not isinstance(description, str | None):
            return Noul([self.instructions, name if description is None else {name: description}])
        option = f"{name}: {description}" if description else name
        return Noul(f"{self.instructions}\n\n{option}")

    def __gather__(self, answers: Mapping[str, Any]) -> "EachAnswer[Option]":
        options = vars(self)["_option_by_member"]
        return EachAnswer.model_construct(
            type="each",
            probabilities={options[name]: answer.noul for name, answer in answers.items()},
            unjudged=tuple(option for name, option in options.items() if name not in answers),
        )

    def __joined__(self, others: Sequence[Question[Any]]) -> Self:
        whole = copy.copy(self)
        for table in ("__member_questions__", "_option_by_member"):
            combined = {}
            for question in (self, *others):
                if isinstance(question, Each):
                    combined.update(vars(question)[table])
            vars(whole)[table] = combined
        return whole


def _name_of(option: object) -> str:
    """The option's name. Only types that are written the same way in every process are allowed."""
    if isinstance(option, str | Enum):
        return option_name(option)
    if isinstance(option, tuple):
        return ":".join(map(_name_of, option))
    if isinstance(option, Integral | UUID):
        return str(option)
    raise InvalidRequestError(
        f"An option is text, an Enum member or an id, not {type(option).__name__}. "
        "For anything else, give a mapping from id to content."
    )


def member_name(name: str) -> str:
    """The name under which an option is asked. A long name is shortened, and a hash keeps it unique.

    An option may be a whole passage, which would be too long for a question's id or a column's name.
    """
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:60]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"

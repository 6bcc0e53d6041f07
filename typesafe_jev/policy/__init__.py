"""`Policy`: cuts that were shown to hold, kept with the model and the wording that they were shown for."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from ..answers import Repeated, Response, by_key, spelling
from ..support.files import FileName
from ..support.wording import listed, visible
from ..wire.providers import service_name_of
from ..wire.request import Questions, collect
from .file import read_policy, write_policy
from .renewing import with_kept_rules
from .rules import PolicyContents, PolicyError as PolicyError
from .shifts import DecisionCounts, Shift as Shift, lack_of_shares

_logger = logging.getLogger("typesafe_jev")


class Decision:
    """What `Policy.decide` gives. `decided["urgent"]` is a bool, an option or a level.

    Reading a question that it is unsure of raises `PolicyError`, so that unsure is never taken for no.
    A loop over it gives the names of the policy's questions, and `in` looks among those.

    Attributes:
        unsure: The names of the questions that a person should look at.
    """

    __slots__ = ("_outcomes", "unsure")

    def __init__(self, _outcomes: dict[str, Any]) -> None:
        self._outcomes = _outcomes
        self.unsure: list[str] = [name for name, outcome in _outcomes.items() if outcome is None]

    def __getitem__(self, question: Hashable) -> Any:
        name = spelling(question)
        if name not in self._outcomes:
            raise PolicyError(f"The policy has no cut for {name!r}, only for {listed(self._outcomes, 10)}.")
        if self._outcomes[name] is None:
            raise PolicyError(f"The policy is unsure of {name!r}. Check `unsure` first.")
        return self._outcomes[name]

    def __contains__(self, question: object) -> bool:
        """True if the policy has a threshold for the question, even if it is `unsure` of this answer."""
        return spelling(question) in self._outcomes

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def row(self) -> dict[str, bool | str | int | None]:
        """By question, the decision as a plain JSON value, which is None if it is unsure."""
        return {
            name: outcome if outcome is None or type(outcome) in (bool, int) else spelling(outcome)
            for name, outcome in self._outcomes.items()
        }

    def __bool__(self) -> NoReturn:
        raise TypeError('A Decision is neither true nor false. Read a question, as in decided["urgent"].')

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decision) and other._outcomes == self._outcomes

    def __repr__(self) -> str:
        return f"Decision({self._outcomes!r})"


@dataclass(frozen=True, repr=False)
class Policy:
    """Turns answers into yes, no or unsure. Printing it gives its cuts and their promises.

    Get one from `Policy.load` or `Run.policy`.

    Example:
        ```python
        policy = Policy.load("policy.toml", Triage)
        decided = policy.decide(jev.ask(ticket, Triage, model=policy.model))
        if decided.unsure:
            ask_a_person(ticket)
        elif decided["urgent"]:
            page(ticket)
        ```
    """

    _contents: PolicyContents

    @classmethod
    def load(cls, path: FileName, questions: Questions | None = None) -> Self:
        """Read a policy. The file holds the wording of its questions.

        Args:
            questions: Your own questions, to check against that wording. They may include others, which it
                will not decide.

        Raises:
            PolicyError: The file cannot be used, or a question is missing or is worded otherwise.
        """
        by_name = None
        if questions is not None:
            by_name = {spelling(key): question for key, question in collect(questions)[0].items()}
        contents = read_policy(path, by_name)
        if contents.mock:
            _logger.warning("%s was made from mock readings, so it promises nothing.", visible(str(path)))
        return cls(contents)

    def save(self, path: FileName) -> None:
        """Write it as TOML. The file holds no state and no labels.

        If the file holds a policy already, the thresholds of its other questions are kept.

        Raises:
            PolicyError: The file has thresholds that could not be kept, as they are for another model or
                state. Or it is from real readings, and this policy is from the mock's.
        """
        write_policy(path, with_kept_rules(self._contents, path))

    @property
    def model(self) -> str:
        """The model whose readings the cuts are for. Pass it as `model=`."""
        return self._contents.model

    @property
    def names(self) -> Sequence[str]:
        """The questions that it decides."""
        return [rule.name for rule in self._contents.rules]

    @property
    def state_fields(self) -> Sequence[str] | None:
        """The fields of the state that was evaluated, in order. None if it had none, or is unknown."""
        return self._contents.state_fields

    @property
    def repeats(self) -> int:
        """How many readings were averaged for each case. Above 1, decide on what `ask_repeated` gives."""
        return self._contents.repeats

    @property
    def mock(self) -> bool:
        """True if it was made from the mock's readings, and so refuses real answers."""
        return self._contents.mock

    def decide(self, response: Response[Any] | Repeated[Any]) -> Decision:
        """Decide each of its questions.

        Raises:
            PolicyError: Another model answered, or an answer is missing or has other outcomes. Or the
                policy is from the mock's readings, and the answers are real.
        """
        self._require_same_readings(response)
        answers: Mapping[Any, Any] = by_key(response.answers)
        outcomes = {}
        for rule in self._contents.rules:
            if rule.name not in answers:
                answers = {spelling(key): answer for key, answer in answers.items()}
            if rule.name not in answers:
                raise PolicyError(f"The policy decides {rule.name!r}, but that was not asked.")
            outcomes[rule.name] = rule.decide(answers[rule.name])
        return Decision(outcomes)

    def shifts(self, decisions: Iterable[Decision]) -> list[Shift]:
        """The decisions that are made far more or less often than when the policy was made.

        The list is empty while the traffic looks as it did. A shift does not prove that a promise is broken,
        and a promise can break with no shift. It is a reason to audit.

        Raises:
            PolicyError: The policy has no shares to compare. If only some of its questions lack them, the
                others are compared, and a warning is logged.
        """
        rules = self._contents.rules
        if unwatched := lack_of_shares(rules):
            if not any(rule.shares for rule in rules):
                raise PolicyError(unwatched)
            _logger.warning("%s", visible(unwatched))
        counts = DecisionCounts(rules)
        for decision in decisions:
            counts.add(decision.row())
        return counts.shifts()

    def _require_same_readings(self, response: object) -> None:
        model, repeats = self._contents.model, self._contents.repeats
        if isinstance(response, Response):
            responses: Sequence[Response[Any]] = (response,)
        elif isinstance(response, Repeated):
            responses = response.responses
        else:
            raise PolicyError(f"A policy decides on a Response, not a {type(response).__name__}.")
        if len(responses) != repeats:
            raise PolicyError(
                f"The policy's cuts are for the mean of {repeats} readings, not {len(responses)}."
            )
        for answered in responses:
            if self._contents.mock and not answered.mock:
                raise PolicyError(
                    "The policy was made from mock readings, which mean nothing, so it decides no real "
                    "answer. Make it again from real readings."
                )
            if answered.model != model and service_name_of(answered.model) != model:
                raise PolicyError(
                    f"The policy is for {model}, but {answered.model} answered, and cuts do not carry over. "
                    f"Ask {model}, or make the policy again."
                )

    def __repr__(self) -> str:
        lines = self._contents.summary()
        for rule in self._contents.rules:
            lines.append(f"{rule.name}: {rule}")
            if not self._contents.edited:
                lines += [f"  The {str(promise).removeprefix('the ')}." for promise in rule.promises]
        return "\n".join(map(visible, lines))

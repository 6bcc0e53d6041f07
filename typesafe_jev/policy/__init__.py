"""`Policy`, which turns answers into decisions, and `Decision`, which holds them.

A policy is a set of thresholds that were shown to hold on labelled rows. A threshold holds only for the model
and the wording that it was tested with, so a policy records those too, and refuses answers from any other.

`rules` applies the thresholds, `matching` does the refusing, `file` and `renewing` store a policy, and
`shifts` notices when the traffic has changed.

Users' pickles name `Policy` and `Decision` in this module, so both classes must stay here.
"""

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from types import MappingProxyType
from typing import Any, NoReturn, Self, TypeVar, overload

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from ..answers import Answer, AnswerGroup, Cell, Repeated, Response, by_key, spelling
from ..errors import JevError, detailed
from ..questions import Choice, Noul, Question, QuestionGroup, Score
from ..support.files import FileName
from ..support.wording import listed, visible
from ..wire.request import Decider, Questions, collect
from . import matching
from .columns import blank_decision_cells, decision_cells
from .file import read_policy, write_policy
from .renewing import with_kept_rules
from .rules import Outcome, PolicyContents, PolicyError as PolicyError, QuestionRule
from .shifts import DecisionCounts, Shift as Shift, missing_shares_warning

_logger = logging.getLogger("typesafe_jev")

OptionT = TypeVar("OptionT", bound=str | Enum)


class Decision(AnswerGroup):
    """What a policy decided about one state. When you ask with a policy, it is the response's `answers`.

    `decided[Triage.team]` has the question's own type: a bool for a Noul, the option for a Choice, and the
    level for a Score. A question's name works too, as in `decided["team"]`.

    If the policy is unsure of a question, reading that question raises `PolicyError`, so that unsure is
    never mistaken for no. Check `unsure` first.

    Looping over a decision gives the names of the policy's questions. `question in decided` says whether the
    policy has a threshold for that question.
    """

    unsure: list[str]
    """The names of the questions that a person should look at."""

    # A decision that was read from JSON, or pickled by an earlier release, falls back on these defaults.
    _rules: Sequence[QuestionRule] = ()
    _readings: Mapping[Any, Answer] = MappingProxyType({})

    def __init__(
        self,
        _outcomes: dict[str, Any],
        _rules: Sequence[QuestionRule] = (),
        _readings: Mapping[Any, Answer] | None = None,
    ) -> None:
        self._outcomes = _outcomes
        self._rules = _rules
        self._readings = _readings or {}
        self.unsure = [name for name, outcome in _outcomes.items() if outcome is None]

    @overload
    def __getitem__(self, question: Noul) -> bool: ...
    @overload
    def __getitem__(self, question: Choice[OptionT]) -> OptionT: ...
    @overload
    def __getitem__(self, question: Score) -> int: ...
    @overload
    def __getitem__(self, question: Hashable) -> Any: ...
    def __getitem__(self, question: Hashable) -> Any:
        if not isinstance(question, Question):
            return self._outcome(spelling(question))
        rule = self._only_rule_for(question)
        kind = question.__encoded__.kind
        if kind != "noul" and rule.positive is not None:
            # The rule gives a bool, but the caller expects an option or a level. True would match no
            # option, and would be mistaken for level 1.
            raise PolicyError(
                f"The policy decides only whether {rule.name!r} counts as {rule.positive!r}, which is a yes "
                f"or a no. Read that by name, as in decided[{rule.name!r}]."
            )
        outcome = self._outcome(rule.name)
        if kind == "choice":
            # A policy that was loaded without its questions knows each option only as text. The caller's
            # question turns that text back into its own option, which may be an Enum member.
            return question.__encoded__.outcomes[spelling(outcome)]
        return outcome

    def _outcome(self, name: str) -> Any:
        if name not in self._outcomes:
            raise PolicyError(f"The policy has no threshold for {name!r}, only for {self._names()}.")
        if self._outcomes[name] is None:
            raise PolicyError(f"The policy is unsure of {name!r}. Check `unsure` first.")
        return self._outcomes[name]

    def _names(self) -> str:
        return listed(self._outcomes, 10)

    def _only_rule_for(self, question: Question[Any]) -> QuestionRule:
        rules = self._rules_for(question)
        if len(rules) == 1:
            return rules[0]
        if rules or isinstance(question, QuestionGroup) or not self._rules:
            raise PolicyError(f"Read this decision by its name. The names are {self._names()}.")
        raise PolicyError(f"The policy has no threshold for a question so worded, only for {self._names()}.")

    def _rules_for(self, question: Question[Any]) -> list[QuestionRule]:
        """The rules that were made for this question.

        A question does not know its own name. So it is looked up by identity, and then by its wording.
        """
        if isinstance(question, QuestionGroup):
            return []
        same_object = [rule for rule in self._rules if rule.question is question]
        if same_object:
            return same_object
        return [rule for rule in self._rules if rule.question.__encoded__.json == question.__encoded__.json]

    def __contains__(self, question: object) -> bool:
        """True if the policy has a threshold for the question, even if the question is in `unsure`."""
        if isinstance(question, Question):
            return bool(self._rules_for(question))
        return spelling(question) in self._outcomes

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def row(self) -> dict[str, bool | str | int | None]:
        """A dict from each question's name to its decision, as a plain JSON value. None means unsure."""
        row = dict(self._outcomes)
        for name, outcome in self._outcomes.items():
            if outcome is not None and type(outcome) not in (bool, int):
                row[name] = spelling(outcome)  # An option may be an Enum member.
        return row

    def __by_name__(self) -> dict[str, Answer]:
        return dict(self._readings)

    def __own_cells__(self, taken: Iterable[str]) -> Mapping[str, Cell]:
        return decision_cells(self.row(), taken)

    def __blank_cells__(self, taken: Iterable[str]) -> Mapping[str, Cell]:
        return blank_decision_cells(self._rules, taken)

    def __bool__(self) -> NoReturn:
        raise TypeError('A Decision is neither true nor false. Read a question, as in decided["urgent"].')

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decision) and other._outcomes == self._outcomes

    def __repr__(self) -> str:
        return f"Decision({self._outcomes!r})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        """In a Pydantic model, a decision is written and read in the form that `row()` gives."""
        as_row = handler.generate_schema(dict[str, Outcome])

        def read(value: object, check: core_schema.ValidatorFunctionWrapHandler) -> object:
            return value if isinstance(value, cls) else cls(check(value))

        writer = core_schema.plain_serializer_function_ser_schema(cls.row, return_schema=as_row)
        return core_schema.no_info_wrap_validator_function(read, as_row, serialization=writer)


@dataclass(frozen=True, repr=False)
class Policy(Decider[Decision]):
    """Turns answers into yes, no or unsure. Printing it gives its thresholds and their promises.

    Get one from `Policy.load` or `Run.policy`. It can stand in place of the questions in `ask`, `ask_many`,
    `stream_many`, `plan_many` and `count_tokens`. It then supplies the wording, the model and the number of
    repeats. If a state's fields differ from the ones that were evaluated, the call is refused before
    anything is sent.

    Example:
        ```python
        policy = Policy.load("policy.toml", Triage)
        decided = jev.ask(ticket, policy).answers
        if decided.unsure:
            ask_a_person(ticket)
        elif decided[Triage.urgent]:
            page(ticket)
        ```
    """

    _contents: PolicyContents
    _given_questions: dict[Any, Question[Any]] | None = field(default=None, compare=False)
    """The questions that were passed to `load`. The policy may have no threshold for some of them."""

    @classmethod
    def load(cls, path: FileName, questions: Questions | None = None) -> Self:
        """Read a policy. The file holds the wording of its questions.

        Args:
            path: The policy's file.
            questions: Your own questions, to check against the wording in the file. You may include
                questions that have no threshold. They are asked, but the policy does not decide them.

        Raises:
            PolicyError: The file cannot be used, or one of its questions is missing or worded differently.
        """
        if questions is None:
            policy = cls(read_policy(path, None))
        else:
            by_given_key, _ = collect(questions)
            by_name = {spelling(key): question for key, question in by_given_key.items()}
            contents = read_policy(path, by_name)
            policy = cls._with_questions(contents, by_given_key)
        if policy.mock:
            _logger.warning("%s was made from mock readings, so it promises nothing.", visible(str(path)))
        return policy

    @classmethod
    def _with_questions(cls, contents: PolicyContents, given: Mapping[Any, Question[Any]]) -> Self:
        # Where a rule has its own copy of a question, that copy is asked. It is worded the same, but it also
        # carries the merge rule from the policy's file.
        from_rules = {rule.name: rule.question for rule in contents.rules}
        questions = {key: from_rules.get(spelling(key), question) for key, question in given.items()}
        return cls(contents, questions)

    def save(self, path: FileName) -> None:
        """Write the policy as TOML. The file holds no state and no labels.

        Args:
            path: The file to write. If it already holds a policy, that policy's thresholds are kept for any
                questions that this one lacks.

        Raises:
            PolicyError: The thresholds to be kept are for another model or state. It is also raised if this
                policy was made from the mock's readings and would replace one made from real readings.
        """
        write_policy(path, with_kept_rules(self._contents, path))

    @property
    def model(self) -> str:
        """The model whose readings the thresholds are for."""
        return self._contents.model

    @property
    def names(self) -> Sequence[str]:
        """The names of the questions that the policy decides."""
        return [rule.name for rule in self._contents.rules]

    @property
    def state_fields(self) -> Sequence[str] | None:
        """The fields of the evaluated states, in order. None if they had no fields, or none were recorded."""
        return self._contents.state_fields

    @property
    def repeats(self) -> int:
        """How many readings are averaged for each state. If it is more than 1, the cache is not used."""
        return self._contents.repeats

    @property
    def mock(self) -> bool:
        """True if the policy was made from the mock's readings. Such a policy refuses real answers."""
        return self._contents.mock

    def decide(self, response: Response[Any] | Repeated[Any]) -> Decision:
        """Decide on a response that was asked for without the policy.

        A response remembers the wording and the state's fields of its request, and both are checked. That
        check is not possible for a response that was made by hand or read from JSON.

        Args:
            response: What `ask` returned. If `repeats` is more than 1, pass what `ask_repeated` returned.

        Raises:
            PolicyError: An answer is missing, or the model, the wording or the fields are not the policy's.
                It is also raised if the policy was made from the mock's readings and the answers are real.
        """
        decision = self._decision(response)
        matching.require_same_request(self._contents, response)
        return decision

    def _decision(self, answered: Response[Any] | Repeated[Any]) -> Decision:
        matching.require_same_readings(self._contents, answered)
        readings = by_key(answered.answers)
        by_name: Mapping[Any, Any] = readings
        outcomes = {}
        for rule in self._contents.rules:
            if rule.name not in by_name:
                # Keys are nearly always text already, so they are converted only when a name is not found.
                by_name = {spelling(key): answer for key, answer in readings.items()}
            if rule.name not in by_name:
                raise PolicyError(f"The policy decides {rule.name!r}, but that was not asked.")
            outcomes[rule.name] = rule.decide(by_name[rule.name])
        return Decision(outcomes, self._contents.rules, readings)

    def shifts(
        self,
        decisions: Iterable[Decision | Response[Decision] | JevError]
        | Mapping[Any, Decision | Response[Decision] | JevError],
    ) -> list[Shift]:
        """The decisions that are made far more or less often than when the policy was made.

        The list is empty while the traffic looks as it did. A shift does not prove that a promise is broken,
        and a promise can break with no shift. It is a reason to audit.

        Args:
            decisions: This policy's decisions, or what `ask_many` returned for it. Errors are skipped.

        Raises:
            PolicyError: The policy does not record how often it made each decision. If that record is missing
                for only some questions, the others are compared, and a warning is logged.
        """
        rules = self._contents.rules
        warning = missing_shares_warning(rules)
        if warning:
            if not any(rule.shares for rule in rules):
                raise PolicyError(warning)
            _logger.warning("%s", visible(warning))
        results = decisions.values() if isinstance(decisions, Mapping) else decisions
        counts = DecisionCounts(rules)
        for result in results:
            if not isinstance(result, JevError):
                counts.add(self._own_decision(result).row())
        return counts.shifts()

    def _own_decision(self, result: object) -> Decision:
        """The decision in one of the values given to `shifts`. It must cover all this policy's questions."""
        decision = result.answers if isinstance(result, Response) else result
        if not isinstance(decision, Decision):
            raise PolicyError(
                f"shifts takes decisions, not a {type(decision).__name__}. Ask with the policy in place of "
                "the questions, or call `decide` first."
            )
        for rule in self._contents.rules:
            if rule.name not in decision._outcomes:
                raise PolicyError(f"A decision has nothing for {rule.name!r}, so it is another policy's.")
        return decision

    # What the clients call. `Decider` describes each of these.

    @property
    def __questions_to_ask__(self) -> dict[Any, Question[Any]]:
        if self._given_questions is not None:
            return self._given_questions
        questions = {rule.name: rule.question for rule in self._contents.rules}
        matching.require_images(questions)
        return questions

    def __model_to_ask__(self, named: str | None, clients_model: str | None) -> str:
        if named and not matching.is_policys_model(self._contents, named):
            raise PolicyError(f"The policy is for {self.model}, not {named}. Leave out `model`.")
        # Hosts spell one model in different ways. The client's spelling is preferred to the policy's,
        # because cached answers are looked up by the spelling that was sent.
        if clients_model and matching.is_policys_model(self._contents, clients_model):
            return named or clients_model
        return named or self.model

    def __state_to_send__(self, state: Any) -> Any:
        return matching.state_as_evaluated(self._contents, state)

    def __decided__(self, answered: Response[Any] | Repeated[Any]) -> Response[Decision]:
        try:
            return _response_with(self._decision(answered), answered)
        except PolicyError as refusal:
            detailed(refusal, response=answered, usage=answered.usage)
            raise

    def __decided_or_unsure__(self, answered: Response[Any] | Repeated[Any]) -> Response[Decision]:
        try:
            decision = self._decision(answered)
        except PolicyError:
            decision = Decision(dict.fromkeys(self.names), self._contents.rules, by_key(answered.answers))
        return _response_with(decision, answered)

    def __blank_cells__(self, taken: Iterable[str]) -> dict[str, Cell]:
        return blank_decision_cells(self._contents.rules, taken)

    def __unjudged_cells__(self, taken: Iterable[str]) -> dict[str, Cell]:
        return decision_cells(dict.fromkeys(self.names), taken)

    def __repr__(self) -> str:
        lines = self._contents.summary()
        for rule in self._contents.rules:
            lines.append(f"{rule.name}: {rule}")
            if not self._contents.edited:
                lines += [f"  The {str(promise).removeprefix('the ')}." for promise in rule.promises]
        return "\n".join(map(visible, lines))


# The rest of the package reaches into a policy through these functions. As methods they would be public.


def contents_of(policy: Policy) -> PolicyContents:
    """The policy's rules, with what it records about the readings that they were made from."""
    return policy._contents


def with_contents(policy: Policy, contents: PolicyContents) -> Policy:
    """A policy with other contents, which keeps the questions that this one was loaded with."""
    return replace(policy, _contents=contents)


def questions_to_ask(policy: Policy) -> dict[Any, Question[Any]]:
    """The plain questions that a call with this policy asks, by key."""
    return policy.__questions_to_ask__


def policy_with_questions(contents: PolicyContents, questions: Mapping[Any, Question[Any]]) -> Policy:
    """A policy that asks all of these questions, although it may decide only some of them."""
    return Policy._with_questions(contents, questions)


def _response_with(decision: Decision, answered: Response[Any] | Repeated[Any]) -> Response[Decision]:
    """One response that holds the decision. With repeats, it has the first one's id and their total usage."""
    first = matching.responses_in(answered)[0]
    return replace(first, answers=decision, usage=answered.usage, mock=answered.mock)

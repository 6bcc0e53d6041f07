"""`audit`: judging recent rows with a policy, and then asking for labels."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Unpack, overload

from ...answers import spelling
from ...client.asynchronous import AsyncJevClient
from ...client.blocking import JevClient
from ...client.flows.options import BatchOptions, check_keywords
from ...errors import InvalidRequestError
from ...limits import require_number
from ...policy import Policy, PolicyError, contents_of
from ...policy.matching import state_as_evaluated
from ...support.content import as_json_value
from ...support.picking import ColumnPicker, StateOf, state_function
from ...support.wording import listed
from ..errors import EvaluationError
from ..running.cases import Cases, listed_cases
from ..running.origin import Result
from ..running.states import state_digest
from .audit import DEFAULT_BUDGET, AskForLabel, Audit
from .auditor import Auditor
from .judged import JudgedRow, decide, names_with_second_judge, on_trial, questions_of


class AuditOptions(BatchOptions, total=False):
    state: StateOf[Any] | None
    escalate_to: Mapping[Any, Callable[[Any], object]] | None
    budget: int


@overload
def audit(
    jev: JevClient, rows: Cases, policy: Policy, *, label: AskForLabel, **options: Unpack[AuditOptions]
) -> Audit: ...
@overload
def audit(
    jev: AsyncJevClient, rows: Cases, policy: Policy, *, label: AskForLabel, **options: Unpack[AuditOptions]
) -> Coroutine[None, None, Audit]: ...
def audit(
    jev: JevClient | AsyncJevClient,
    rows: Cases,
    policy: Policy,
    *,
    label: AskForLabel,
    state: StateOf[Any] | None = None,
    escalate_to: Mapping[Any, Callable[[Any], object]] | None = None,
    budget: int = DEFAULT_BUDGET,
    **options: Unpack[BatchOptions],
) -> Audit | Coroutine[None, None, Audit]:
    """Find out whether a policy still holds, with as few labels as that takes.

    The policy decides every row. Labels are then asked for until each promise is shown to hold or to be
    broken. The verdicts are valid whenever the labelling stops. With an async client, await the result.

    Args:
        jev: The client that asks the questions.
        rows: Recent rows, as any iterable or a pandas or Polars frame. Give all of them, or a random part.
            They must not be the rows that chose the thresholds. Rows with the same state count once.
        policy: The policy to audit.
        label: A function that takes a row and a question's name, and returns the right answer. It may return
            `"?"` if it cannot tell, or None to stop. The questions about one row come one after another.
        state: The names of the columns to send, or a function that returns what to send for a row. The
            default is `policy.state_fields`. A row is left out if all of its columns are empty.
        escalate_to: Needed if the policy was made with `escalate_to`. It maps a question's name to a function
            that returns the second judge's answer for a row.
        budget: The most labels to ask for. `Audit.resume` asks for more.
        options: `model` tries the same thresholds on another version. `timeout`, `progress`, `cached` and
            `split` are as for `ask_many`.

    Raises:
        BatchError: An error ended the judging, as in `ask_many`.
        LabelError: A label fits no outcome. The work so far is in the error's `audit` attribute. Any
            exception that your `label` function raises gets that attribute too.

    Example:
        ```python
        result = audit(jev, december, Policy.load("policy.toml"), label=ask_a_person)
        print(result)
        ```
    """
    check_keywords("audit", options)
    require_number("budget", budget, whole=True, zero=True)
    if not isinstance(policy, Policy):
        raise EvaluationError(f"policy is a Policy, as from Policy.load, not a {type(policy).__name__}.")
    if not callable(label):
        raise EvaluationError("label is a function, which is given a row and a question's name.")
    policy = on_trial(policy, options.get("model"))
    options["model"] = options.get("model") or policy.model
    if policy.repeats > 1:  # The cache would give one reading again and again.
        options["cached"] = False
    job = _AuditJob(policy, listed_cases(rows), state, escalate_to or {})
    questions = questions_of(policy)

    if isinstance(jev, AsyncJevClient):

        async def audit_when_awaited() -> Audit:
            results = await jev.ask_many(job.states(), questions, return_errors=True, **options)
            return job.finish(results).resume(label, budget=budget)

        return audit_when_awaited()
    results = jev.ask_many(job.states(), questions, return_errors=True, **options)
    return job.finish(results).resume(label, budget=budget)


def _state_function(
    policy: Policy, state: StateOf[Any] | None, rows: Sequence[Any]
) -> Callable[[Any], object]:
    """A function that gives the state of a row. A row that is not a mapping is sent whole by default."""
    if state is None and isinstance(rows[0], Mapping):
        if policy.state_fields is None:
            raise EvaluationError(
                'The policy names no columns. Say what to send, as in state=lambda row: row["text"].'
            )
        state = policy.state_fields
    return state_function(state, rows) or (lambda row: row)


class _AuditJob:
    """The rows of one call, which are checked before any request. A row is known by its position."""

    def __init__(
        self,
        policy: Policy,
        rows: Sequence[Any],
        state: StateOf[Any] | None,
        escalate_to: Mapping[Any, Callable[[Any], object]],
    ) -> None:
        self._policy = policy
        self._rows = rows
        # Rows with the same state are asked about once. Both of these dicts are keyed by the state's hash.
        self._states: dict[str, object] = {}
        self._positions: dict[str, list[int]] = {}
        state_of = _state_function(policy, state, rows)
        for position, row in enumerate(rows):
            if isinstance(state_of, ColumnPicker) and state_of.is_empty(row):
                continue
            sent = self._state_to_send(position, row, state_of)
            digest = state_digest(sent)
            # A state that is not valid JSON has no hash. It is kept under a key of its own, so that its
            # request fails and is reported like any other failure.
            key = f"row {position}" if digest is None else digest.hex()
            self._states.setdefault(key, sent)
            self._positions.setdefault(key, []).append(position)
        if not self._states:
            raise EvaluationError("No row has anything to judge.")

        second_judges = {spelling(name): answer_of for name, answer_of in escalate_to.items()}
        needed = names_with_second_judge(policy)
        if set(second_judges) != set(needed):
            raise EvaluationError(
                "escalate_to must name the questions that the policy shares with a second judge, which are: "
                f"{listed(needed, 10) or 'none'}."
            )
        self._second_answers: dict[str, dict[str, object]] = {}
        for key, positions in self._positions.items():
            row = rows[positions[0]]
            self._second_answers[key] = {name: answer_of(row) for name, answer_of in second_judges.items()}

    def _state_to_send(self, position: int, row: Any, state_of: Callable[[Any], object]) -> object:
        contents = contents_of(self._policy)
        given = state_of(row)
        if isinstance(state_of, ColumnPicker) and isinstance(given, dict):
            # `ColumnPicker` gives None for a missing column. But the evaluation left a missing field out of
            # the state, and the audit must send the same.
            for field in contents.optional_fields:
                if field not in dict(row):
                    given.pop(field, None)
        try:
            ordered = state_as_evaluated(contents, as_json_value(given, "state", {}))
        except PolicyError as problem:
            raise EvaluationError(f"Row {position}: {problem}") from None
        except InvalidRequestError:  # Its request fails in the same way, and is reported like any other.
            return given
        if isinstance(given, Mapping) and given.keys() == ordered.keys():
            # Only the order is taken from `ordered`. Its values have a placeholder where an image was.
            return {field: given[field] for field in ordered}
        return given

    def states(self) -> list[object]:
        """Each different state, as many times as the policy takes readings."""
        states = []
        for state in self._states.values():
            states += [state] * self._policy.repeats
        return states

    def finish(self, results: Sequence[Result]) -> Audit:
        """An audit with no labels yet, from the results for `states()` in their order."""
        repeats = self._policy.repeats
        judged = []
        for index, (digest, positions) in enumerate(self._positions.items()):
            own_results = results[index * repeats : (index + 1) * repeats]
            row = JudgedRow(
                key=positions[0],
                digest=digest,
                decided=decide(self._policy, own_results),
                copies=len(positions),
                second_answers=self._second_answers[digest],
            )
            judged.append(row)
        return Audit(Auditor(self._policy, judged), self._rows)

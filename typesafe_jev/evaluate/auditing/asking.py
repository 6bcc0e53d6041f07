"""`audit`: judging recent rows with a policy, and then asking for labels."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Unpack, overload

from ...answers import spelling
from ...client.asynchronous import AsyncJevClient
from ...client.blocking import JevClient
from ...client.flows.options import BatchOptions, check_keywords
from ...errors import InvalidRequestError
from ...limits import require_number
from ...policy import Policy, PolicyError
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

    It judges every row, and then asks for labels until each promise holds or is broken. The verdicts stand
    whenever the labels stop. With an async client, await the result.

    Args:
        rows: Recent rows, all of them or a random part, as any iterable or a pandas or Polars frame. They
            must not be the rows that chose the thresholds. Copies of a state count once.
        label: Is given a row and a question's name, and gives the right answer. It may give `"?"` if that
            cannot be told, or None to stop. The questions about one row are asked one after another.
        state: The names of the columns to send, or a function that gives what is sent for a row. By default
            the columns are `policy.state_fields`. A row in which they are all empty is left out.
        escalate_to: For a policy that was made with `escalate_to`: by question, a function that gives the
            second judge's answer for a row.
        budget: The most labels to ask for. `Audit.resume` asks for more.
        options: `model` tries the same thresholds on another version. `timeout`, `progress`, `cached` and
            `split` are as for `ask_many`.

    Raises:
        BatchError: An error ended the judging, as in `ask_many`.
        LabelError: A label fits no outcome. This and any error from `label` has the work so far as `audit`.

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
    job = _Job(policy, listed_cases(rows), state, escalate_to or {})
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
    if state is None and isinstance(rows[0], Mapping):
        if policy.state_fields is None:
            raise EvaluationError(
                'The policy names no columns. Say what to send, as in state=lambda row: row["text"].'
            )
        state = policy.state_fields
    return state_function(state, rows) or (lambda row: row)


class _Job:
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
        self._states: dict[str, object] = {}
        self._positions: dict[str, list[int]] = {}
        state_of = _state_function(policy, state, rows)
        for position, row in enumerate(rows):
            if isinstance(state_of, ColumnPicker) and state_of.is_empty(row):
                continue
            sent = self._state_to_send(position, row, state_of)
            # A state with no digest cannot be sent. Its request fails, and is reported like any other.
            digest = state_digest(sent)
            name = f"row {position}" if digest is None else digest.hex()
            self._states.setdefault(name, sent)
            self._positions.setdefault(name, []).append(position)
        if not self._states:
            raise EvaluationError("No row has anything to judge.")

        second_judges = {spelling(name): answer_of for name, answer_of in escalate_to.items()}
        needed = names_with_second_judge(policy)
        if set(second_judges) != set(needed):
            raise EvaluationError(
                "escalate_to must name the questions that the policy shares with a second judge, which are: "
                f"{listed(needed, 10) or 'none'}."
            )
        self._second_answers = {
            digest: {name: answer_of(rows[positions[0]]) for name, answer_of in second_judges.items()}
            for digest, positions in self._positions.items()
        }

    def _state_to_send(self, position: int, row: Any, state_of: Callable[[Any], object]) -> object:
        contents = self._policy._contents
        given = state_of(row)
        if isinstance(state_of, ColumnPicker) and isinstance(given, dict):
            # A field that evaluated rows could lack was left out of their states, and not sent as null.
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
            # The caller's own values are sent, since the copy holds only a reference to each image.
            return {field: given[field] for field in ordered}
        return given

    def states(self) -> list[object]:
        """Each different state, as many times as the policy takes readings."""
        return [state for state in self._states.values() for _ in range(self._policy.repeats)]

    def finish(self, results: Sequence[Result]) -> Audit:
        repeats = self._policy.repeats
        judged = []
        for index, (digest, positions) in enumerate(self._positions.items()):
            decided = decide(self._policy, results[index * repeats : (index + 1) * repeats])
            judged.append(
                JudgedRow(positions[0], digest, decided, len(positions), self._second_answers[digest])
            )
        return Audit(Auditor(self._policy, judged), self._rows)

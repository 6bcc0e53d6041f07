"""The result of `audit`, which can take more labels later."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Self, TypeAlias

from ...errors import JevError
from ...limits import require_number
from ...policy import Policy
from ...policy.shifts import Shift
from ...support.wording import visible
from ..choosing.pool import outcome_of
from ..errors import LabelError
from .auditor import Auditor
from .evidence import Verdict
from .promises import AuditedPromise

AskForLabel: TypeAlias = Callable[[Any, str], object]

DEFAULT_BUDGET = 300


class Audit:
    """The result of `audit`. Printing it gives each promise's verdict, and any shifts.

    Example:
        ```python
        if result.verdict == "open":
            result.resume(ask_a_person, budget=100)
        if result.verdict == "holds":
            result.policy().save("policy.toml")
        ```
    """

    def __init__(self, _auditor: Auditor, _rows: Sequence[Any]) -> None:
        self._auditor = _auditor
        self._rows = _rows

    @property
    def verdict(self) -> Verdict:
        """`"holds"` if every promise does, `"broken"` if one is, and otherwise `"open"`."""
        return self._auditor.verdict

    @property
    def promises(self) -> list[AuditedPromise]:
        """What the labels show about each promise, in the policy's order."""
        return self._auditor.promises()

    @property
    def labels(self) -> int:
        """How many labels have been given."""
        return self._auditor.labels

    @property
    def shifts(self) -> list[Shift]:
        """The decisions that were made far more or less often than before, as `Policy.shifts` gives them."""
        return self._auditor.decision_counts().shifts()

    @property
    def failed(self) -> Mapping[Any, JevError]:
        """The error of each row that got no decision, by its position. Copies of a row are listed once."""
        return self._auditor.failed

    def resume(self, label: AskForLabel, *, budget: int = DEFAULT_BUDGET) -> Self:
        """Ask for more labels, and return this same audit. Nothing is sent, and no label is asked for twice.

        Resuming does not raise the chance of a wrong verdict, however often it is done.

        Args:
            label: A function that gives a row's label, as for `audit`.
            budget: The most labels to ask for in this call.
        """
        require_number("budget", budget, whole=True, zero=True)
        try:
            self._get_labels(label, self.labels + budget)
        except BaseException as error:
            vars(error)["audit"] = self
            error.add_note("The readings and the labels so far are in this exception's `audit`.")
            raise
        return self

    def _get_labels(self, label: AskForLabel, most_labels: int) -> None:
        while wanted := self._auditor.wanted(1):
            position, names = wanted.popitem()
            for name in names:
                if self.labels >= most_labels:
                    return
                given = label(self._rows[position], name)
                if given is None:
                    return
                try:
                    outcome = outcome_of(given, self._auditor.scales[name])
                except LabelError as problem:
                    raise LabelError(f"Row {position}: the {name!r} label {problem}") from None
                self._auditor.add_label(position, name, outcome)

    def policy(self) -> Policy:
        """A policy with the same thresholds, for the model that was audited.

        It records this audit's labels as its evidence. Later shifts are measured against this audit's rows.

        Raises:
            EvaluationError: A promise is broken or still open.
        """
        return self._auditor.renewed_policy()

    def __bool__(self) -> NoReturn:
        raise TypeError('An Audit is neither true nor false. Write result.verdict == "holds".')

    def __repr__(self) -> str:
        return "\n".join(map(visible, self._auditor.report()))

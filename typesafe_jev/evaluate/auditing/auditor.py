"""The audit of a whole policy: the shuffled rows, the labels so far, and a test for each promise.

All the tests go through the rows in the same order. So they often want the same row, and a person who has
read it once can label it for several questions. A verdict depends only on the rows and the labels, and not on
the order in which the labels were given.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...errors import JevError
from ...policy import Policy, PolicyError, contents_of, with_contents
from ...policy.shifts import DecisionCounts, missing_shares_warning
from ...support.wording import counted, listed
from ..choosing.pool import in_turn, place_in_shuffle, require_fair_pool
from ..errors import EvaluationError
from ..scoring.scale import Scale
from .evidence import Verdict
from .judged import JudgedRow
from .promises import AuditedPromise, PromiseAudit

# No option changes the seed, since trying several would raise the chance of a wrong verdict.
_SEED = 0
# A row that is refused for its content gets no decision in production either, so a few such rows do no harm.
# With more of them, a verdict on the others would not be a verdict on the traffic.
_LARGEST_SHARE_FAILED = 0.05


class Auditor:
    """Chooses the rows to label, takes their labels, and reports what they show.

    Args:
        policy: The policy that decided the rows.
        rows: One for each different state, in the order in which they were judged.
    """

    def __init__(self, policy: Policy, rows: Iterable[JudgedRow]) -> None:
        self.policy = policy
        judged = list(rows)
        self.failed = {row.key: row.decided for row in judged if isinstance(row.decided, JevError)}
        """The error of each row that got no decision, by key."""
        self.obstacle = _obstacle_in(judged)
        """Why these rows cannot give a verdict, however many are labelled. None if they can."""
        # A row's place in the shuffle comes from its state, and not from its key. Otherwise, renumbering the
        # rows would give a new sample, and with it a second chance of a wrong verdict.
        self._rows = sorted(judged, key=lambda row: place_in_shuffle(row.digest, _SEED))
        self._position_of = {row.key: position for position, row in enumerate(self._rows)}

        self.scales: dict[str, Scale] = {}
        self._labels: dict[str, dict[int, int]] = {}
        """For each question, the labelled outcome by a row's position. The tests share these dicts."""
        self._tests: list[PromiseAudit] = []
        for rule in contents_of(policy).rules:
            scale = Scale.of_question(rule.question)
            assert scale is not None  # A Box has no threshold.
            self.scales[rule.name] = scale
            labels: dict[int, int] = {}
            self._labels[rule.name] = labels
            for promise in rule.promises:
                self._tests.append(PromiseAudit(rule, promise, scale, self._rows, labels))

    def add_label(self, key: Hashable, name: str, outcome: int) -> None:
        """Record a label that `wanted` asked for. `outcome` is what `outcome_of` made of it."""
        self._labels[name][self._position_of[key]] = outcome
        for test in self._tests:
            test.advance()

    def replace_labels(self, name: str, outcomes: Mapping[Any, int]) -> None:
        """Take these labels for one question, by key, and forget its others. Unknown keys are skipped."""
        if self.obstacle:
            return
        labels = self._labels[name]
        labels.clear()
        for key, outcome in outcomes.items():
            if key in self._position_of:
                labels[self._position_of[key]] = outcome
        for test in self._tests:
            if test.rule.name == name:
                test.restart()
                test.advance()

    @property
    def labels(self) -> int:
        """How many labels there are, over all questions."""
        return sum(map(len, self._labels.values()))

    def wanted(self, count: int) -> dict[Any, list[str]]:
        """Up to `count` rows to label next. It maps each row's key to the questions to ask about it."""
        if self.obstacle:
            return {}
        # The promises take turns, so that one which stays open does not hold up the others.
        least_tested_first = sorted(self._tests, key=lambda test: test.rows_read)
        queues = [test.wanted() for test in least_tested_first]
        wanted: dict[Hashable, list[str]] = {}
        for position in in_turn(queues):
            if len(wanted) == count:
                break
            key = self._rows[position].key
            wanted[key] = self.questions_for(key)
        return wanted

    def questions_for(self, key: Hashable) -> list[str]:
        """The questions whose open promises could use a label for this row."""
        position = self._position_of[key]
        names = [test.rule.name for test in self._tests if test.could_use(position)]
        return list(dict.fromkeys(names))  # A question with two promises is listed once.

    @property
    def verdict(self) -> Verdict:
        verdicts = {test.verdict for test in self._tests}
        if "broken" in verdicts:
            return "broken"
        return "open" if "open" in verdicts else "holds"

    def promises(self) -> list[AuditedPromise]:
        results = [test.result() for test in self._tests]
        if self.obstacle:  # An outlook would wrongly suggest that more labels could help.
            return [replace(result, outlook="") for result in results]
        return results

    def decision_counts(self) -> DecisionCounts:
        counts = DecisionCounts(contents_of(self.policy).rules)
        for row in self._rows:
            if not isinstance(row.decided, JevError):
                counts.add(row.decided, row.copies)
        return counts

    def report(self) -> list[str]:
        """Each promise's verdict, with what the labels so far show."""
        rows = counted(len(self._rows), "row")
        lines = [f"An audit of {rows} on {self.policy.model}, with {counted(self.labels, 'label')} so far."]
        if self.policy.mock:
            lines.append("The readings are the mock's, so these verdicts mean nothing.")
        if self.obstacle:
            lines.append(self.obstacle)
        elif self.failed:
            lines.append(f"The policy could not decide {counted(len(self.failed), 'row')}.")
        for promise in self.promises():
            lines += str(promise).splitlines()
        lines += [f"Shift in {shift}." for shift in self.decision_counts().shifts()]
        warning = missing_shares_warning(contents_of(self.policy).rules)
        if warning:
            lines.append(warning)
        return lines

    def renewed_policy(self) -> Policy:
        """The policy with this audit's evidence for its promises, and these rows' shares of each decision."""
        unproven = [promise.headline for promise in self.promises() if promise.verdict != "holds"]
        if unproven:
            raise EvaluationError(f"A policy needs every promise to hold, but {listed(unproven)}.")
        results = {(promise.question, promise.metric): promise for promise in self.promises()}
        decided = [row for row in self._rows if not isinstance(row.decided, JevError)]
        rules = []
        for rule in contents_of(self.policy).rules:
            promises = []
            for promise in rule.promises:
                result = results[rule.name, promise.metric]
                promises.append(replace(promise, right=result.right, tried=result.tried))
            counts = Counter[Any]()
            for row in decided:
                assert not isinstance(row.decided, JevError)
                counts[row.decided[rule.name]] += row.copies
            renewed_rule = replace(rule, promises=tuple(promises))
            rules.append(renewed_rule.with_shares(counts, distinct_rows=len(decided)))
        # Thresholds that were edited by hand have now been tested like any others.
        contents = replace(contents_of(self.policy), rules=tuple(rules), edited=False)
        return with_contents(self.policy, contents)


def _obstacle_in(rows: list[JudgedRow]) -> str | None:
    """Why the rows that were decided may not be a fair sample of the traffic. None if they are."""
    errors = [row.decided for row in rows if isinstance(row.decided, JevError)]
    failed = sum(row.copies for row in rows if isinstance(row.decided, JevError))
    total = sum(row.copies for row in rows)
    if failed > _LARGEST_SHARE_FAILED * total:
        # The client's own errors may quote a state, so only their class is named.
        cause = f": {errors[0]}" if isinstance(errors[0], PolicyError) else "."
        return (
            f"The policy could not decide {failed:,} of {counted(total, 'row')}, which is too many for a "
            f"verdict. The first failed with {type(errors[0]).__name__}{cause}"
        )
    # `require_fair_pool` takes readings, but looks only at which rows failed. So 1.0 stands for any decision.
    results = [row.decided if isinstance(row.decided, JevError) else 1.0 for row in rows]
    try:
        require_fair_pool(results)
    except EvaluationError as problem:
        return str(problem)
    return None

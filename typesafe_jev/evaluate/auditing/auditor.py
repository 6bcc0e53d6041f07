"""The audit of a whole policy: the shuffled rows, the labels so far, and a test for each promise.

All the tests go through the rows in one order. Their samples therefore overlap as far as they can, and a row
that a person has read serves every question that it bears on. Only the rows and the labels decide a verdict.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from ...errors import JevError
from ...policy import Policy, PolicyError
from ...policy.shifts import DecisionCounts, missing_shares_warning
from ...support.wording import counted, listed
from ..choosing.pool import place_in_shuffle, require_fair_pool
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
    """Says which labels it wants, and what those that it has been given show.

    Args:
        policy: The policy that decided the rows.
        rows: One for each different state, in the order in which they were judged.
    """

    def __init__(self, policy: Policy, rows: Iterable[JudgedRow]) -> None:
        self.policy = policy
        judged = list(rows)
        self.failed = {row.key: row.decided for row in judged if isinstance(row.decided, JevError)}
        """By key, why a row has no decision."""
        self.obstacle = _obstacle_in(judged)
        """Why no label could give a verdict, if that is so."""
        # The state places a row, so an export that numbers or sorts its rows anew is no second try.
        self._rows = sorted(judged, key=lambda row: place_in_shuffle(row.digest, _SEED))
        self._position_of = {row.key: position for position, row in enumerate(self._rows)}

        self.scales: dict[str, Scale] = {}
        self._labels: dict[str, dict[int, int]] = {}
        self._tests: list[PromiseAudit] = []
        for rule in policy._contents.rules:
            scale = Scale.of_question(rule.question)
            assert scale is not None  # A Box has no threshold.
            self.scales[rule.name] = scale
            labels = self._labels[rule.name] = {}
            for promise in rule.promises:
                self._tests.append(PromiseAudit(rule, promise, scale, self._rows, labels))

    def add_label(self, key: Hashable, name: str, outcome: int) -> None:
        """Take the `outcome_of` a label that `wanted` asked for."""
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
        """By key, the next rows to label, each with the questions that it would serve."""
        if self.obstacle:
            return {}
        # The promises take turns, so that one which stays open does not hold up the others.
        least_tested_first = sorted(self._tests, key=lambda test: test.rows_read)
        in_turn = chain.from_iterable(zip_longest(*(test.wanted() for test in least_tested_first)))
        wanted: dict[Hashable, list[str]] = {}
        for position in in_turn:
            if len(wanted) == count:
                break
            if position is not None:
                key = self._rows[position].key
                wanted[key] = self.questions_for(key)
        return wanted

    def questions_for(self, key: Hashable) -> list[str]:
        """The questions whose open promises could use a label for this row."""
        position = self._position_of[key]
        return list(dict.fromkeys(test.rule.name for test in self._tests if test.could_use(position)))

    @property
    def verdict(self) -> Verdict:
        verdicts = {test.verdict for test in self._tests}
        if "broken" in verdicts:
            return "broken"
        return "open" if "open" in verdicts else "holds"

    def promises(self) -> list[AuditedPromise]:
        results = [test.result() for test in self._tests]
        if self.obstacle:
            return [replace(result, outlook="") for result in results]
        return results

    def decision_counts(self) -> DecisionCounts:
        counts = DecisionCounts(self.policy._contents.rules)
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
        if unwatched := missing_shares_warning(self.policy._contents.rules):
            lines.append(unwatched)
        return lines

    def renewed_policy(self) -> Policy:
        """The policy with this audit's evidence for its promises, and these rows' shares of each decision."""
        unproven = [promise.headline for promise in self.promises() if promise.verdict != "holds"]
        if unproven:
            raise EvaluationError(f"A policy needs every promise to hold, but {listed(unproven)}.")
        results = {(promise.question, promise.metric): promise for promise in self.promises()}
        decided = [row for row in self._rows if not isinstance(row.decided, JevError)]
        rules = []
        for rule in self.policy._contents.rules:
            promises = []
            for promise in rule.promises:
                result = results[rule.name, promise.metric]
                promises.append(replace(promise, right=result.right, tried=result.tried))
            counts = Counter[Any]()
            for row in decided:
                assert not isinstance(row.decided, JevError)
                counts[row.decided[rule.name]] += row.copies
            rules.append(replace(rule, promises=tuple(promises)).with_shares(counts, len(decided)))
        # Thresholds that were edited by hand have now been tested like any others.
        contents = replace(self.policy._contents, rules=tuple(rules), edited=False)
        return replace(self.policy, _contents=contents)


def _obstacle_in(rows: list[JudgedRow]) -> str | None:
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
    try:
        # That check looks only at which rows failed, so any reading stands for a decision.
        require_fair_pool([row.decided if isinstance(row.decided, JevError) else 1.0 for row in rows])
    except EvaluationError as problem:
        return str(problem)
    return None

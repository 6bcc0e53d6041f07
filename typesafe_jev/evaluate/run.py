"""The answers to labelled cases, which can be saved and scored without a client."""

import json
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from ..answers import Usage, spelling
from ..errors import JevError
from ..policy import Policy
from ..questions import Question, encoded_of
from ..support.locks import fork_safe_property
from .cases import Case
from .choosing.policies import policy_of
from .errors import EvaluationError, quoted
from .metrics import wilson
from .report import options, overview
from .report.blocks import Block, Heading, Note, as_notebook_html, as_text
from .report.lists import listed_keys, most_listed
from .report.page import save_page
from .running.groups import Groups, own_name
from .running.runfile import Contents, read_run, write_run
from .scorecard import (
    Scorecard,
    ScorecardOrigin,
    report_section,
    scorecard_from,
    scored_readings,
    thresholds_for_policy,
)
from .scoring.readings import CONTENT_ERRORS, gather
from .scoring.scale import Scale
from .threshold import Threshold

Thresholds: TypeAlias = Mapping[str, Sequence[Threshold]]
"""The thresholds that were chosen for each question."""
Refusals: TypeAlias = Mapping[str, str]
"""For each question whose target was not met, the reason."""

_TARGET_KEYS = ("precision", "recall", "accuracy", "confidence", "positive", "escalate_to")
_CONTENT_ERROR_NAMES = tuple(error.__name__ for error in CONTENT_ERRORS)


class Run(Mapping[str, Scorecard]):
    """A `Scorecard` for each labelled question, from `evaluate` or `Run.load`. Printing it gives a report.

    Example:
        ```python
        run = Run.load("run.jsonl")
        print(run["urgent"].accuracy, run.failed)
        run.save_report("report.html")
        ```

    Attributes:
        errors: For each case that had an error, the first such error, by key. It is empty in a loaded run,
            because an error's message may quote the state. A file keeps only each error's class and status,
            which are in `Case.errors`.
    """

    def __init__(self, contents: Contents, errors: Mapping[Hashable, JevError]) -> None:
        self._contents = contents
        self._cards: dict[str, Scorecard] = {}
        self.errors: Mapping[Hashable, JevError] = errors

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Scorecards that an earlier release pickled do not record the run's copies, or whether the mock
        # answered. So the stored ones are dropped, and are made again when they are needed.
        vars(self).update(state, _cards={})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote.

        Raises:
            EvaluationError: The file cannot be read or is damaged. The message names any line at fault.
        """
        return cls(read_run(path), {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the models, questions, keys, labels and answers as JSON Lines. No state is written.

        Raises:
            EvaluationError: The file cannot be written, or this mock run would replace a real one.
        """
        write_run(path, self._contents)

    def save_report(
        self, path: str | os.PathLike[str], thresholds: Mapping[str, Threshold] | None = None
    ) -> None:
        """Write the full report, with charts, as one self-contained HTML file.

        Args:
            path: The file to write.
            thresholds: A mapping from a question's name to a threshold. The report marks it on the chart,
                and gives its rates on these cases.
        """
        marked = {spelling(name): [threshold] for name, threshold in (thresholds or {}).items()}
        self._require_labels_for(marked, "threshold")
        save_run_report(self, path, marked, {})

    def policy(self, targets: Mapping[Any, Mapping[str, Any]]) -> Policy:
        """A policy that meets every target. Among the thresholds that do, it takes the one with the best F1.

        Args:
            targets: A mapping from a question's name to the keywords of `Scorecard.threshold`. Precision and
                recall may be given together, and `confidence` then covers both at once. A target for an
                `Each` applies to each of its scored options.

        Raises:
            NoThresholdError: The cases cannot support a target.
            EvaluationError: Several models answered, or the version is not known.

        Example:
            ```python
            run.policy({"urgent": {"precision": 0.9, "recall": 0.95}}).save("policy.toml")
            ```
        """
        by_name = {spelling(name): target for name, target in targets.items()}
        if not by_name or not all(_is_target(target) for target in by_name.values()):
            raise EvaluationError(
                'Give targets by question, as in {"urgent": {"precision": 0.9}}. '
                f"Their keys are {', '.join(_TARGET_KEYS)}."
            )
        by_name = self._groups.for_members(by_name, scored=self)
        self._require_labels_for(by_name, "target")
        thresholds = {}
        for name, target in by_name.items():
            try:
                thresholds[name] = thresholds_for_policy(self[name], **target)
            except EvaluationError as refusal:
                # The message gains the question's name, and the error keeps its class and its attributes.
                refusal.args = (f"{quoted(name)}: {refusal}",)
                raise
        return policy_from_thresholds(self, thresholds)

    def _require_labels_for(self, names: Iterable[str], what: str) -> None:
        for name in names:
            if name in self._unscored:
                raise EvaluationError(f"There is a {what} for {quoted(name)}, whose labels are all alike.")
            if name not in self:
                raise EvaluationError(
                    f"There is a {what} for {quoted(name)}, which has no labels in this run."
                )

    @property
    def models(self) -> Sequence[str]:
        """The models that answered. There can be several, if an alias moved or a cache had older answers."""
        return self._contents.models

    @property
    def model(self) -> str:
        """The model that answered, or all of `models` with commas between."""
        return ", ".join(self.models)

    @property
    def mock(self) -> bool:
        """True if the mock gave the answers, so that the figures mean nothing."""
        return self._contents.mock

    @property
    def questions(self) -> Mapping[str, Question[Any]]:
        """Every question that was asked, with or without labels."""
        return self._contents.questions

    @property
    def cases(self) -> Sequence[Case]:
        """Every case in order, failed ones included."""
        return self._contents.cases

    @property
    def repeats(self) -> int:
        """How many times each case was to be asked."""
        return self._contents.repeats

    @property
    def usage(self) -> Usage:
        """What the run was billed."""
        return self._contents.usage

    @property
    def failed(self) -> list[Hashable]:
        """The keys of the cases that have no answer at all."""
        return [case.key for case in self.cases if not case.answers]

    @property
    def complete(self) -> bool:
        """True if every repeat of every case was answered."""
        return all(len(case.answers) >= self.repeats for case in self.cases)

    def __getitem__(self, question: object) -> Scorecard:
        name = spelling(question)
        if name not in self:
            if name in self._unscored:
                raise KeyError(f"{quoted(name)} is not scored, as its labels are all alike")
            raise KeyError(f"{quoted(name)} is not among the labelled questions, {quoted(list(self))}")
        if name not in self._cards:
            self._cards[name] = self._score(name)
        return self._cards[name]

    def __contains__(self, question: object) -> bool:
        return spelling(question) in self._scored

    def __iter__(self) -> Iterator[str]:
        return iter(self._scored)

    def __len__(self) -> int:
        return len(self._scored)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other._contents == self._contents

    @fork_safe_property
    def _groups(self) -> Groups:
        """Which questions belong together. A run file does not record this, so a loaded run guesses it."""
        return self._contents.groups or Groups.guessed(self.questions)

    @fork_safe_property
    def _unscored(self) -> list[str]:
        """The Nouls of a group that cannot be scored, because every case has the same label for them."""
        return self._groups.unscored_tags(self.cases)

    @fork_safe_property
    def _scored(self) -> dict[str, None]:
        """The names of the scored questions. The dict is used as a set that keeps its order."""
        unscored = set(self._unscored)
        return dict.fromkeys(name for name in self.cases[0].labels if name not in unscored)

    def _score(self, name: str) -> Scorecard:
        scale = Scale.of_question(self.questions[name])
        assert scale is not None  # A Box was refused a label.
        positions = {label: position for position, label in enumerate(scale.labels)}
        truth = [positions[case.labels[name]] for case in self.cases]
        scale.require_two_classes(truth, name)
        repeats = [[answers[name] for answers in case.answers] for case in self.cases]
        keys = [case.key for case in self.cases]
        refused = {case.key for case in self.cases if _was_refused_for_content(case)}
        readings = gather(scale, keys, truth, repeats, refused)
        if self._contents.copy_of:
            readings = readings.with_copies_marked(self._contents.copy_of)
            unmarked_copies = 0
        else:
            unmarked_copies = self._contents.copies
        return scorecard_from(ScorecardOrigin(readings, self.mock, unmarked_copies), name)

    def __repr__(self) -> str:
        return as_text(self._report({}, {}, full=False))

    def _repr_html_(self) -> str:
        return as_notebook_html(self._report({}, {}, full=False))

    def _report(self, thresholds: Thresholds, refusals: Refusals, *, full: bool) -> list[Block]:
        blocks = overview.summary(self._contents)
        blocks += overview.unanswered(self._contents, most_listed(full))
        blocks += self._notes_on_groups(most_listed(full))
        large_groups = self._large_groups()
        group_of: dict[str, str] = {}
        for large_group, names in large_groups.items():
            group_of.update(dict.fromkeys(names, large_group))
        for name in self:
            group = group_of.get(name)
            if group is None:
                blocks += self._section(name, thresholds, refusals, full=full)
            elif name == large_groups[group][0]:  # A large group has one section, at its first option.
                blocks += self._section_of_group(group, large_groups[group], thresholds, refusals, full=full)
        return blocks

    def _notes_on_groups(self, shown: int) -> list[Block]:
        blocks: list[Block] = []
        for group, right in self._groups.top_option_hits(self.cases).items():
            accuracy = wilson(right, len(self.cases))
            blocks.append(
                Note(f"{group}: the likeliest option is the labelled one for {accuracy} of the cases.")
            )
        if self._unscored:
            names = listed_keys(self._unscored, shown)
            blocks.append(Note(f"Not scored, as every case has the same label: {names}.", "warning"))
        return blocks

    def _large_groups(self) -> dict[str, list[str]]:
        """The scored options of each `Each` that has too many to give every one a section."""
        large = {}
        for group, tags in self._groups.tags.items():
            scored = [name for name in tags if name in self]
            if len(scored) > options.MOST_SECTIONS:
                large[group] = scored
        return large

    def _section(self, name: str, thresholds: Thresholds, refusals: Refusals, *, full: bool) -> list[Block]:
        blocks: list[Block] = [Heading(name)]
        instructions = encoded_of(self.questions[name]).fields.get("instructions")
        if full and instructions:
            if not isinstance(instructions, str):
                instructions = json.dumps(instructions, ensure_ascii=False)
            blocks.append(Note(instructions))
        if name in refusals:
            blocks.append(Note(f"No threshold. {refusals[name]}", "warning"))
        return blocks + report_section(self[name], thresholds.get(name, []), full=full)

    def _section_of_group(
        self, group: str, names: list[str], thresholds: Thresholds, refusals: Refusals, *, full: bool
    ) -> list[Block]:
        scored = [
            options.ScoredOption(
                question=name,
                option=own_name(name, group),
                rates=self[name].by_label[True],
                auc=self[name].auc,
                thresholds=thresholds.get(name, []),
                refusal=refusals.get(name),
            )
            for name in names
        ]
        scored = options.weakest_first(scored)
        blocks = [Heading(group), *options.table_of(scored, full=full), *options.thresholds_of(scored)]
        if full:
            blocks.append(
                Note(f"The {options.MOST_SECTIONS} options with the lowest F1 follow in full.", "quiet")
            )
            for weak in scored[: options.MOST_SECTIONS]:
                blocks += self._section(weak.question, thresholds, refusals, full=True)
        return blocks


# The commands reach into a run through these functions. As methods they would be public.


def contents_of_run(run: Run) -> Contents:
    """Everything that the run's file stores."""
    return run._contents


def policy_from_thresholds(run: Run, thresholds: Thresholds) -> Policy:
    """A policy with thresholds that have already been chosen from this run."""
    readings = {name: scored_readings(run[name]) for name in thresholds}
    return policy_of(
        thresholds,
        run.questions,
        run.models,
        readings,
        state_fields=run._contents.state_fields,
        optional_fields=run._contents.optional_fields,
        plain_state=run._contents.plain_state,
        repeats=run.repeats,
        mock=run.mock,
    )


def save_run_report(
    run: Run, path: str | os.PathLike[str], thresholds: Thresholds, refusals: Refusals
) -> None:
    """Write the HTML report. It shows each question's thresholds, or the reason that it has none."""
    blocks = run._report(thresholds, refusals, full=True)
    save_page(path, f"Evaluation of {run.model or 'no answers'}", blocks)


def _was_refused_for_content(case: Case) -> bool:
    # A case keeps each error only as text, which starts with the name of the error's class.
    return any(error.startswith(_CONTENT_ERROR_NAMES) for error in case.errors)


def _is_target(target: object) -> bool:
    return isinstance(target, Mapping) and all(key in _TARGET_KEYS for key in target)

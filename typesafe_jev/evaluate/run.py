"""The answers to labelled cases, which can be saved and scored without a client."""

import json
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from ..answers import Usage, spelling
from ..errors import JevError
from ..policy import Policy
from ..questions import Question
from ..support.locks import fork_safe_property
from .cases import Case
from .choosing.policies import policy_of
from .errors import EvaluationError, quoted
from .metrics import wilson
from .report import options, overview
from .report.blocks import Block, Heading, Note, Reported
from .report.lists import listed_keys, most_listed
from .report.page import save_page
from .running.groups import Groups, own_name
from .running.runfile import Contents, read_run, write_run
from .scorecard import Scorecard
from .scoring.readings import CONTENT_ERRORS, gather
from .scoring.scale import Scale
from .threshold import Threshold

Found: TypeAlias = Mapping[str, Sequence[Threshold]]
"""By question, its thresholds."""
Refused: TypeAlias = Mapping[str, str]
"""By question, why it has none."""

_TARGET_KEYS = ("precision", "recall", "accuracy", "confidence", "positive", "escalate_to")


class Run(Reported, Mapping[str, Scorecard]):
    """A `Scorecard` for each labelled question, from `evaluate` or `Run.load`. Printing it gives a report.

    Example:
        ```python
        run = Run.load("run.jsonl")
        print(run["urgent"].accuracy, run.failed)
        run.save_report("report.html")
        ```

    Attributes:
        errors: By key, an error that each case met. Empty in a loaded run: a message may quote the state,
            so a file keeps only each error's class and status, in `Case.errors`.
    """

    def __init__(self, made_of: Contents, errors: Mapping[Hashable, JevError]) -> None:
        self._contents = made_of
        self._cards: dict[str, Scorecard] = {}
        self.errors: Mapping[Hashable, JevError] = errors

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A scorecard from an earlier release may not know of the run's copies or origin, so it is made again.
        vars(self).update(state, _cards={})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. An `EvaluationError` names the line of any that is damaged."""
        return cls(read_run(path), {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the models, questions, keys, labels and answers as JSON Lines. No state is written.

        Raises:
            EvaluationError: The file cannot be written, or it holds a real run and this one is the mock's.
        """
        write_run(path, self._contents)

    def save_report(
        self, path: str | os.PathLike[str], thresholds: Mapping[str, Threshold] | None = None
    ) -> None:
        """Write one self-contained HTML file, with each question's figures at its threshold."""
        marked = {spelling(name): [threshold] for name, threshold in (thresholds or {}).items()}
        self._require_labels_for(marked, "threshold")
        self._save_report(path, marked, {})

    def _save_report(self, path: str | os.PathLike[str], found: Found, refused: Refused) -> None:
        blocks = self._report(found, refused, full=True)
        save_page(path, f"Evaluation of {self.model or 'no answers'}", blocks)

    def policy(self, targets: Mapping[Any, Mapping[str, Any]]) -> Policy:
        """A policy that meets every target. Of the cuts that hold, it takes the one with the best F1.

        Args:
            targets: By question, the keywords of `Scorecard.threshold`. Precision and recall may come
                together, and then share the risk. A target for an `Each` goes to each scored option.

        Raises:
            NoThresholdError: The cases cannot support a target.
            EvaluationError: Several models answered, or the version is not known.

        Example:
            ```python
            run.policy({"urgent": {"precision": 0.9, "recall": 0.95}}).save("policy.toml")
            ```
        """
        wanted = {spelling(name): target for name, target in targets.items()}
        if not wanted or not all(_is_target(target) for target in wanted.values()):
            raise EvaluationError(
                'Give targets by question, as in {"urgent": {"precision": 0.9}}. '
                f"Their keys are {', '.join(_TARGET_KEYS)}."
            )
        wanted = self._groups.for_members(wanted, self)
        self._require_labels_for(wanted, "target")
        found = {}
        for name, target in wanted.items():
            try:
                found[name] = self[name]._for_policy(**target)
            except EvaluationError as refusal:
                refusal.args = (f"{quoted(name)}: {refusal}",)
                raise
        return self._policy_of(found)

    def _policy_of(self, found: Found) -> Policy:
        readings = {name: self[name]._readings for name in found}
        return policy_of(
            found,
            self.questions,
            self.models,
            readings,
            state_fields=self._contents.state_fields,
            optional_fields=self._contents.optional_fields,
            plain_state=self._contents.plain_state,
            repeats=self.repeats,
            mock=self.mock,
        )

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
        """The models that answered. An alias that moved, or a cache, can make them several."""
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
        return self._contents.groups or Groups.guessed(self.questions)

    @fork_safe_property
    def _unscored(self) -> list[str]:
        return self._groups.unscored_tags(self.cases)

    @fork_safe_property
    def _scored(self) -> dict[str, None]:
        unscored = set(self._unscored)
        return dict.fromkeys(name for name in self.cases[0].labels if name not in unscored)

    def _score(self, name: str) -> Scorecard:
        scale = Scale.of_question(self.questions[name])
        assert scale is not None  # A Box was refused a label.
        positions = {label: position for position, label in enumerate(scale.labels)}
        truth = [positions[case.labels[name]] for case in self.cases]
        scale.require_two_classes(truth, name)
        repeats = [[answers[name] for answers in case.answers] for case in self.cases]
        content_errors = tuple(error.__name__ for error in CONTENT_ERRORS)
        refused = {
            case.key for case in self.cases if any(one.startswith(content_errors) for one in case.errors)
        }
        readings = gather(scale, [case.key for case in self.cases], truth, repeats, refused)
        copy_of = self._contents.copy_of
        if copy_of:
            readings = readings.with_copies_marked(copy_of)
        unmarked_copies = 0 if copy_of else self._contents.copies
        return Scorecard._of(readings, name, mock=self.mock, unmarked_copies=unmarked_copies)

    def _blocks(self) -> list[Block]:
        return self._report({}, {}, full=False)

    def _report(self, found: Found, refused: Refused, *, full: bool) -> list[Block]:
        blocks = overview.summary(self._contents)
        blocks += overview.unanswered(self._contents, most_listed(full))
        blocks += self._notes_on_groups(most_listed(full))
        large_groups = self._large_groups()
        group_of = {name: group for group, names in large_groups.items() for name in names}
        for name in self:
            group = group_of.get(name)
            if group is None:
                blocks += self._section(name, found, refused, full=full)
            elif name == large_groups[group][0]:
                blocks += self._section_of_group(group, large_groups[group], found, refused, full=full)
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

    def _section(self, name: str, found: Found, refused: Refused, *, full: bool) -> list[Block]:
        blocks: list[Block] = [Heading(name)]
        if full and (asked := self.questions[name]._encoded.fields.get("instructions")):
            blocks.append(Note(asked if isinstance(asked, str) else json.dumps(asked, ensure_ascii=False)))
        if name in refused:
            blocks.append(Note(f"No threshold. {refused[name]}", "warning"))
        return blocks + self[name]._section(found.get(name, []), full=full)

    def _section_of_group(
        self, group: str, names: list[str], found: Found, refused: Refused, *, full: bool
    ) -> list[Block]:
        scored = [
            options.ScoredOption(
                question=name,
                option=own_name(name, group),
                rates=self[name].by_label[True],
                auc=self[name].auc,
                thresholds=found.get(name, []),
                refusal=refused.get(name),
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
                blocks += self._section(weak.question, found, refused, full=True)
        return blocks


# The commands reach into a run through these functions. As methods they would be public.


def contents_of_run(run: Run) -> Contents:
    """Everything that the run's file stores."""
    return run._contents


def policy_from_thresholds(run: Run, thresholds: Found) -> Policy:
    """A policy with thresholds that have already been chosen from this run."""
    return run._policy_of(thresholds)


def save_run_report(run: Run, path: str | os.PathLike[str], thresholds: Found, refusals: Refused) -> None:
    """Write the HTML report. It shows each question's thresholds, or the reason that it has none."""
    run._save_report(path, thresholds, refusals)


def _is_target(target: object) -> bool:
    return isinstance(target, Mapping) and all(key in _TARGET_KEYS for key in target)

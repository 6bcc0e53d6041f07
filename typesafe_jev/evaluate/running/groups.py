"""Labels and figures for the questions of an `Each` or `Fields`.

Those two are *groups*: the user declares one question, such as `topics`, and it is opened into *plain
questions*, such as `topics.billing` and `topics.delivery`. These are the group's *members*. A member that is
a Noul, as every option of an `Each` is, is called a *tag*.

A run holds only plain questions. `Groups` records which of them belong together. `GroupLabels` turns a label
for a whole group, such as "billing, refunds", into a label for each member.
"""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import BaseModel

from ...answers import T, member_key, spelling
from ...groups.annotations import PRESENT
from ...groups.each import member_name
from ...groups.fields import Fields
from ...groups.layout import Layout
from ...questions import Question, QuestionGroup, encoded_of
from ..cases import Case
from ..errors import LabelError, quoted
from ..scoring.scale import BLANKS, Scale

# A dot between a group's name and a member's, with the character before it. A question may be named by its
# own text, as in "It is late. Is it urgent?", so a dot that is followed by a space does not count.
_MEMBER_DOT = re.compile(r".\.(?=\S)")
_SEPARATORS = re.compile(r"[,;|\n]")


class OpenedQuestions(dict[str, Question[Any]]):
    """Plain questions that remember the groups that they came from. `jev eval` passes these to `evaluate`."""

    def __init__(self, plain: Mapping[str, Question[Any]], layout: Layout | None) -> None:
        super().__init__(plain)
        self.layout = layout


@dataclass(frozen=True)
class Groups:
    """Which plain questions belong to which group."""

    members: dict[str, list[str]] = field(default_factory=dict)
    """For each group, the names of its members. That includes the members of any groups inside it."""
    tags: dict[str, list[str]] = field(default_factory=dict)
    """For each group, the names of the Nouls that are directly in it. No tag is in two of these lists."""

    @classmethod
    def of_layout(cls, layout: Layout | None) -> Self:
        groups = cls()
        if layout is None:
            return groups
        for key, question in layout.declared.items():
            nested_models = _before_each_dot(key) if isinstance(layout.container, Fields) else []
            groups._add(key, question, outer=nested_models)
        return groups

    def _add(self, key: Hashable, question: Question[Any], outer: list[str]) -> None:
        """Record a question, or a group's members. `outer` lists the groups around it, outermost first."""
        name = spelling(key)
        if isinstance(question, QuestionGroup):
            for inner_name, member in question.__member_questions__.items():
                # `Fields` names the fields of a nested model by their paths, as in `seller.abroad`.
                nested_models = _before_each_dot(inner_name) if isinstance(question, Fields) else []
                inner_groups = [spelling(member_key(key, model)) for model in nested_models]
                self._add(member_key(key, inner_name), member, [*outer, name, *inner_groups])
            return
        for group in outer:
            self.members.setdefault(group, []).append(name)
        if outer and encoded_of(question).kind == "noul":
            self.tags.setdefault(outer[-1], []).append(name)

    @classmethod
    def guessed(cls, questions: Mapping[str, Question[Any]]) -> Self:
        """Guess the groups of a loaded run from its questions' names. What comes before a dot is a group."""
        groups = cls()
        for name, question in questions.items():
            outer = _before_each_dot(name)
            for group in outer:
                groups.members.setdefault(group, []).append(name)
            if outer and encoded_of(question).kind == "noul":
                # The later dots may be in an option's own name, as in `topics.node.js`.
                groups.tags.setdefault(outer[0], []).append(name)
        return groups

    def all_tags(self) -> set[str]:
        return {name for names in self.tags.values() for name in names}

    def unscored_tags(self, cases: Sequence[Case]) -> list[str]:
        """The tags that every case has, or that no case has."""
        tags = self.all_tags()
        unscored = []
        for name, first_label in cases[0].labels.items():
            if name in tags and all(case.labels[name] == first_label for case in cases):
                unscored.append(name)
        return unscored

    def for_members(self, targets: Mapping[str, T], scored: Collection[str]) -> dict[str, T]:
        """Pass each group's target on to its scored members. A member's own target takes priority."""
        opened = {}
        for name, target in targets.items():
            members = []
            if name not in scored:
                members = [member for member in self.members.get(name, ()) if member in scored]
            # A name without scored members is a plain question, or a mistake that the caller reports.
            for member in members or [name]:
                opened[member] = targets.get(member, target)
        return opened

    def top_option_hits(self, cases: Sequence[Case]) -> dict[str, int]:
        """For each group, the number of cases whose likeliest tag is the labelled one.

        That makes sense only if every case is labelled with exactly one tag, so other groups are left out.
        """
        hits = {}
        for group, tags in self.tags.items():
            names = [name for name in tags if name in cases[0].labels]
            if all(_has_one_tag(case, names) for case in cases):
                hits[group] = sum(_top_is_right(case, names) for case in cases)
        return hits


def _before_each_dot(name: str) -> list[str]:
    """The groups that a dotted name is inside. For `doc.seller.abroad`, they are `doc` and `doc.seller`."""
    return [name[: dot.start() + 1] for dot in _MEMBER_DOT.finditer(name)]


def own_name(member: str, group: str) -> str:
    """A member's name within its group: `billing` for `topics.billing`."""
    return member[len(group) + 1 :]


def _has_one_tag(case: Case, names: list[str]) -> bool:
    return sum(case.labels[name] is True for name in names) == 1


def _top_is_right(case: Case, names: list[str]) -> bool:
    repeats: Sequence[Mapping[str, Any]] = case.answers
    if not repeats:
        return False

    def total_reading(name: str) -> float:
        return float(sum(answers[name].noul for answers in repeats))

    return case.labels[max(names, key=total_reading)] is True


class GroupLabels:
    """Turns a label for a group into one for each member."""

    def __init__(self, asked: Mapping[str, Question[Any]], groups: Groups) -> None:
        self._asked = asked
        self._members = groups.members
        self._tags: dict[str, tuple[list[str], Scale]] = {}
        """For each group met so far, its tags' names, and a scale that reads a label as one of them."""
        self.unscorable: set[str] = set()
        """The fields of any optional model that is None in some case. That case has no label for them."""

    def opened(
        self, labels: Mapping[Any, object] | BaseModel, prefix: str = ""
    ) -> Iterator[tuple[str, object]]:
        """Yield the name and the label of each plain question that these labels cover.

        Args:
            labels: One case's labels, as a mapping or as an instance of a model.
            prefix: For the labels inside a group, the start of its members' names, such as "doc.".
        """
        is_model = isinstance(labels, BaseModel)
        for key, label in dict(labels).items():
            name = spelling(key)
            if prefix:
                name = prefix + member_name(name)

            # An optional nested model has an extra Noul, which asks whether it is present at all.
            presence = f"{name}.{PRESENT}"
            if is_model and presence in self._asked:
                yield presence, label is not None
                if label is None:
                    self.unscorable |= set(self._members[name]) - {presence}
                    continue

            if name in self._asked:
                if is_model and label is None:
                    label = self._none_option(name)
                yield name, label
            elif name not in self._members:
                # A model may have fields that are not asked. In a mapping, an unknown name is a mistake, so
                # it is passed on for the caller to report.
                if not is_model:
                    yield name, label
            elif isinstance(label, Mapping | BaseModel):
                first_member = self._members[name][0]
                member_prefix = first_member.removesuffix(own_name(first_member, name))
                yield from self.opened(label, member_prefix)
            else:
                yield from self._tag_labels(name, label).items()

    def _none_option(self, name: str) -> str | None:
        """The option that stands for None, if the question has one. It is an optional field's last option."""
        options = encoded_of(self._asked[name]).outcomes
        last_option = next(reversed(options), "")
        return last_option if last_option.startswith("none") else None

    def _tag_labels(self, group: str, label: object) -> dict[str, bool]:
        """True or False for each of the group's tags, from a label that lists the true ones."""
        if group not in self._tags:
            names = self._members[group]
            if not all(encoded_of(self._asked[name]).kind == "noul" for name in names):
                raise LabelError(f"{quoted(group)} needs a label for each field, as in {quoted(names[0])}.")
            self._tags[group] = (names, Scale("choice", [own_name(name, group) for name in names]))
        names, options = self._tags[group]
        tag_labels = dict.fromkeys(names, False)
        for tag in _listed_tags(label, options):
            try:
                position = options.position(member_name(spelling(tag)))
            except LabelError as problem:
                raise LabelError(f"the {quoted(group)} label {problem}") from None
            tag_labels[names[position]] = True
        return tag_labels


def _listed_tags(label: Any, options: Scale) -> Iterable[Any]:
    """The tags that a label lists. It may be a collection, a single tag, a text of several tags, or blank."""
    if not isinstance(label, str):
        if isinstance(label, Iterable):
            return label
        is_blank = label is None or str(label).lower() in BLANKS
        return [] if is_blank else [label]
    try:
        options.position(member_name(label))  # The whole text is tried first, as an option may hold a comma.
    except LabelError:
        # A cell may hold `a, b`, or a list as JSON or pandas writes one.
        pieces = _SEPARATORS.split(label.strip().strip("[]"))
        unquoted = [piece.strip(" \t\r'\"") for piece in pieces]
        return [tag for tag in unquoted if tag]
    return [label]

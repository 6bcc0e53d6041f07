"""Labels and figures for an `Each` or `Fields`.

A run holds only plain questions, such as `topics.billing` and `topics.delivery`. `Groups` says which of them
belong together. A Noul in a group, such as one option of an `Each`, is called a tag.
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
from ...questions import Question, QuestionGroup
from ..cases import Case
from ..errors import LabelError, quoted
from ..scoring.scale import BLANKS, Scale

_MEMBER = re.compile(r".\.(?=\S)")  # A dot before a space is in a question that is named by its own text.
_SEPARATORS = re.compile(r"[,;|\n]")


class OpenedQuestions(dict[str, Question[Any]]):
    """Plain questions, with the layout that they were opened from. The command evaluates these."""

    def __init__(self, plain: Mapping[str, Question[Any]], layout: Layout | None) -> None:
        super().__init__(plain)
        self.layout = layout


@dataclass(frozen=True)
class Groups:
    members: dict[str, list[str]] = field(default_factory=dict)
    """For each group, the names of its plain questions, with those of any groups inside it."""
    tags: dict[str, list[str]] = field(default_factory=dict)
    """For each group, the names of its own Nouls. No tag is in two of these lists."""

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
        """`outer` names the groups that the question is inside, outermost first."""
        name = spelling(key)
        if isinstance(question, QuestionGroup):
            for inner_name, member in question._members.items():
                # `Fields` names the fields of a nested model by their paths, as in `seller.abroad`.
                nested_models = _before_each_dot(inner_name) if isinstance(question, Fields) else []
                inner_groups = [spelling(member_key(key, model)) for model in nested_models]
                self._add(member_key(key, inner_name), member, [*outer, name, *inner_groups])
            return
        for group in outer:
            self.members.setdefault(group, []).append(name)
        if outer and question._encoded.kind == "noul":
            self.tags.setdefault(outer[-1], []).append(name)

    @classmethod
    def guessed(cls, questions: Mapping[str, Question[Any]]) -> Self:
        """For a stored run, which has no layout. What comes before a dot is taken for a group."""
        groups = cls()
        for name, question in questions.items():
            outer = _before_each_dot(name)
            for group in outer:
                groups.members.setdefault(group, []).append(name)
            if outer and question._encoded.kind == "noul":
                # The later dots may be in an option's own name, as in `topics.node.js`.
                groups.tags.setdefault(outer[0], []).append(name)
        return groups

    def all_tags(self) -> set[str]:
        return {name for names in self.tags.values() for name in names}

    def unscored_tags(self, cases: Sequence[Case]) -> list[str]:
        """The tags that every case has, or that no case has."""
        first = cases[0].labels
        labelled_tags = filter(self.all_tags().__contains__, first)
        return [name for name in labelled_tags if all(case.labels[name] == first[name] for case in cases)]

    def for_members(self, targets: Mapping[str, T], scored: Collection[str]) -> dict[str, T]:
        """A group's target goes to each scored member that has no target of its own."""
        opened = {}
        for name, target in targets.items():
            members = []
            if name not in scored:
                members = [member for member in self.members.get(name, ()) if member in scored]
            for member in members or [name]:
                opened[member] = targets.get(member, target)
        return opened

    def top_option_hits(self, cases: Sequence[Case]) -> dict[str, int]:
        """For each `Each` of categories, where every case has one: how often `top(1)` would give that one."""
        hits = {}
        for group, tags in self.tags.items():
            names = [name for name in tags if name in cases[0].labels]
            if all(sum(case.labels[name] is True for name in names) == 1 for case in cases):
                hits[group] = sum(_top_is_right(case, names) for case in cases)
        return hits


def _before_each_dot(name: str) -> list[str]:
    """`doc` and `doc.seller` for `doc.seller.abroad`."""
    return [name[: dot.start() + 1] for dot in _MEMBER.finditer(name)]


def own_name(member: str, group: str) -> str:
    """A member's name within its group: `billing` for `topics.billing`."""
    return member[len(group) + 1 :]


def _top_is_right(case: Case, names: list[str]) -> bool:
    repeats: Sequence[Mapping[str, Any]] = case.answers
    likeliest = max(names, key=lambda name: sum(answers[name].noul for answers in repeats))
    return bool(repeats) and case.labels[likeliest] is True


class GroupLabels:
    """Turns a label for a group into one for each member."""

    def __init__(self, asked: Mapping[str, Question[Any]], groups: Groups) -> None:
        self._asked = asked
        self._groups = groups.members
        self._tags: dict[str, tuple[list[str], Scale]] = {}
        self.unscorable: set[str] = set()
        """The fields of each optional model that some case lacks. That case has no right answer for them."""

    def opened(
        self, labels: Mapping[Any, object] | BaseModel, prefix: str = ""
    ) -> Iterator[tuple[str, object]]:
        """Each label by its plain question's name. A name that means nothing here is passed on."""
        is_model = isinstance(labels, BaseModel)
        for key, label in dict(labels).items():
            name = prefix + member_name(spelling(key)) if prefix else spelling(key)
            presence = f"{name}.{PRESENT}"
            if is_model and presence in self._asked:
                yield presence, label is not None
                if label is None:
                    self.unscorable |= set(self._groups[name]) - {presence}
                    continue
            if name in self._asked:
                yield name, self._none_option(name) if is_model and label is None else label
            elif name not in self._groups:
                if not is_model:  # A model may have fields that are not asked.
                    yield name, label
            elif isinstance(label, Mapping | BaseModel):
                first_member = self._groups[name][0]
                yield from self.opened(label, first_member.removesuffix(own_name(first_member, name)))
            else:
                yield from self._tagged(name, label).items()

    def _none_option(self, name: str) -> str | None:
        """An optional field's Choice ends with the option that stands for None."""
        last = next(reversed(self._asked[name]._encoded.outcomes), "")
        return last if last.startswith("none") else None

    def _tagged(self, group: str, label: object) -> dict[str, bool]:
        if group not in self._tags:
            names = self._groups[group]
            if not all(self._asked[name]._encoded.kind == "noul" for name in names):
                raise LabelError(f"{quoted(group)} needs a label for each field, as in {quoted(names[0])}.")
            self._tags[group] = names, Scale("choice", [own_name(name, group) for name in names])
        names, options = self._tags[group]
        tagged = dict.fromkeys(names, False)
        for tag in _listed_tags(label, options):
            try:
                tagged[names[options.position(member_name(spelling(tag)))]] = True
            except LabelError as problem:
                raise LabelError(f"the {quoted(group)} label {problem}") from None
        return tagged


def _listed_tags(label: Any, options: Scale) -> Iterable[Any]:
    if not isinstance(label, str):
        if isinstance(label, Iterable):
            return label
        return [] if label is None or str(label).lower() in BLANKS else [label]
    try:
        options.position(member_name(label))  # An option's own name may hold a comma.
    except LabelError:
        # A cell may hold `a, b`, or a list as JSON or pandas writes one.
        pieces = (piece.strip(" \t\r'\"") for piece in _SEPARATORS.split(label.strip().strip("[]")))
        return [piece for piece in pieces if piece]
    return [label]

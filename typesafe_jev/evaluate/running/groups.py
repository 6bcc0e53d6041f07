"""Labels and figures for an `Each` or `Fields`.

A run holds only plain questions, in memory and in its file, so a group is known by its members' names:
`topics` stands for `topics.billing` and `topics.delivery`.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ...answers import T, spelling
from ...groups.each import member_name
from ...questions import Question
from ..errors import LabelError, quoted
from ..scoring.scale import BLANKS, Scale

if TYPE_CHECKING:
    from ..cases import Case

_MEMBER = re.compile(r".\.(?=\S)")  # A dot before a space is in a question that is named by its own text.
_SEPARATORS = re.compile(r"[,;|\n]")


def members_of(group: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith(f"{group}.")]


def is_tag(name: str, question: Question[Any]) -> bool:
    """True for a Noul that is a member of a group, such as one option of an `Each`."""
    return question._encoded.kind == "noul" and bool(_MEMBER.search(name))


def group_names(names: Iterable[str]) -> list[str]:
    groups = (name[: found.start() + 1] for name in names for found in _MEMBER.finditer(name))
    return list(dict.fromkeys(groups))


def unscored_tags(cases: Sequence["Case"], questions: Mapping[str, Question[Any]]) -> list[str]:
    """The tags that every case has, or that no case has."""
    first = cases[0].labels
    tags = [name for name in first if is_tag(name, questions[name])]
    return [name for name in tags if all(case.labels[name] == first[name] for case in cases)]


def for_members(targets: Mapping[str, T], scored: Collection[str]) -> dict[str, T]:
    """A group's target goes to each scored member that has no target of its own."""
    opened = {}
    for name, target in targets.items():
        members = [] if name in scored else members_of(name, scored)
        for member in members or [name]:
            opened[member] = targets.get(member, target)
    return opened


def top_option_hits(cases: Sequence["Case"], questions: Mapping[str, Question[Any]]) -> dict[str, int]:
    """For each `Each` of categories, where every case has one: how often `top(1)` would give that one."""
    groups: dict[str, list[str]] = {}
    for name in cases[0].labels:
        if is_tag(name, questions[name]):
            groups.setdefault(name.partition(".")[0], []).append(name)
    return {
        group: sum(_top_is_right(case, names) for case in cases)
        for group, names in groups.items()
        if all(sum(case.labels[name] is True for name in names) == 1 for case in cases)
    }


def _top_is_right(case: "Case", names: list[str]) -> bool:
    repeats: Sequence[Mapping[str, Any]] = case.answers
    likeliest = max(names, key=lambda name: sum(answers[name].noul for answers in repeats))
    return bool(repeats) and case.labels[likeliest] is True


class GroupLabels:
    """Turns a label for a group into one for each member."""

    def __init__(self, asked: Mapping[str, Question[Any]]) -> None:
        self._asked = asked
        self._groups = set(group_names(asked))
        self._tags: dict[str, tuple[list[str], Scale]] = {}

    def opened(
        self, labels: Mapping[Any, object] | BaseModel, prefix: str = ""
    ) -> Iterator[tuple[str, object]]:
        """Each label by its plain question's name. A name that means nothing here is passed on."""
        is_model = isinstance(labels, BaseModel)
        for key, label in dict(labels).items():
            name = prefix + member_name(spelling(key)) if prefix else spelling(key)
            if name in self._asked:
                yield name, self._none_option(name) if is_model and label is None else label
            elif name not in self._groups:
                if not is_model:  # A model may have fields that are not asked.
                    yield name, label
            elif isinstance(label, Mapping | BaseModel):
                yield from self.opened(label, f"{name}.")
            else:
                yield from self._tagged(name, label).items()

    def _none_option(self, name: str) -> str | None:
        """An optional field's Choice ends with the option that stands for None."""
        last = next(reversed(self._asked[name]._encoded.outcomes), "")
        return last if last.startswith("none") else None

    def _tagged(self, group: str, label: object) -> dict[str, bool]:
        if group not in self._tags:
            names = members_of(group, self._asked)
            if not all(self._asked[name]._encoded.kind == "noul" for name in names):
                raise LabelError(f"{quoted(group)} needs a label for each field, as in {quoted(names[0])}.")
            self._tags[group] = names, Scale("choice", [name.removeprefix(f"{group}.") for name in names])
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

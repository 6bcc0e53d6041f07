"""Taking a field's annotation apart: its options, its bounds and the types of its items."""

import math
from collections import abc, deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, NewType, Union, get_args, get_origin

from pydantic import BaseModel, RootModel
from pydantic.fields import FieldInfo

from ..answers import spelling
from ..errors import InvalidRequestError
from ..limits import MAX_OPTIONS

COLLECTIONS: dict[object, Callable[[Any], object]] = {
    list: list,
    abc.Sequence: list,
    abc.MutableSequence: list,
    set: set,
    abc.MutableSet: set,
    frozenset: frozenset,
    abc.Set: frozenset,
    tuple: tuple,
    deque: deque,
}
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


class FieldType(NamedTuple):
    """An annotation, taken apart."""

    members: list[Any]
    """The types of a union, or the one type. None is not among them."""
    optional: bool
    notes: list[Any]
    """What `Annotated` and `Field` add."""

    @property
    def only(self) -> Any:
        return self.members[0] if len(self.members) == 1 else None

    def constraints(self, name: str) -> list[Any]:
        """The values of one of Pydantic's constraints, such as `ge`, wherever they were written."""
        found = (getattr(note, name, None) for note in self.notes)
        return [value for value in found if value is not None]

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest number. Whether each is itself allowed is left to `allows`."""
        low = max(self.constraints("ge") + self.constraints("gt"), default=-math.inf)
        high = min(self.constraints("le") + self.constraints("lt"), default=math.inf)
        return low, high

    def allows(self, number: float) -> bool:
        low, high = self.bounds
        if not low <= number <= high or number in self.constraints("gt") + self.constraints("lt"):
            return False
        return all(number % step == 0 for step in self.constraints("multiple_of"))

    def within_bounds(self, number: float) -> float:
        """A reading may be exactly 0 or 1, which `gt=0` or `lt=1` would refuse. This moves it inside."""
        if number in self.constraints("gt"):
            return math.nextafter(number, math.inf)
        if number in self.constraints("lt"):
            return math.nextafter(number, -math.inf)
        return number


def is_model(annotation: object) -> bool:
    if not isinstance(annotation, type) or get_origin(annotation):
        return False
    return issubclass(annotation, BaseModel) and not issubclass(annotation, RootModel)


def type_of(info: FieldInfo) -> FieldType:
    return _with_notes(_taken_apart(info.annotation), [info])


def _taken_apart(annotation: Any) -> FieldType:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if type(annotation).__name__ == "TypeAliasType":  # typing and typing_extensions each have one.
        return _taken_apart(annotation.__value__)
    if isinstance(annotation, NewType):
        return _taken_apart(annotation.__supertype__)
    if origin is Annotated:
        return _with_notes(_taken_apart(arguments[0]), arguments[1:])
    if origin in (Union, UnionType):
        parts = [_taken_apart(argument) for argument in arguments]
        return FieldType(
            members=[member for part in parts for member in part.members],
            optional=any(part.optional for part in parts),
            notes=[note for part in parts for note in part.notes],
        )
    if annotation is NoneType:
        return FieldType([], True, [])
    return FieldType([annotation], origin is Literal and None in arguments, [])


def _with_notes(kind: FieldType, added: Iterable[Any]) -> FieldType:
    notes = list(kind.notes)
    for note in added:
        notes.append(note)
        if isinstance(note, FieldInfo):
            notes += note.metadata
    return kind._replace(notes=notes)


def types_inside(kind: FieldType) -> Iterator[FieldType]:
    """The types between the brackets, as in `list[Item]`."""
    for member in kind.members:
        if get_origin(member) is not Literal:
            yield from map(_taken_apart, get_args(member))


def item_type(kind: FieldType) -> FieldType | None:
    """The type of the items of a list, a set or a tuple of any length. None for any other type."""
    origin = get_origin(kind.only)
    arguments = get_args(kind.only)
    if origin not in COLLECTIONS or not arguments or (origin is tuple and arguments[1:] != (...,)):
        return None
    return _taken_apart(arguments[0])


def key_and_value_types(kind: FieldType) -> tuple[FieldType, FieldType] | None:
    """None unless the type is a mapping."""
    arguments = get_args(kind.only)
    if get_origin(kind.only) not in _MAPPINGS or len(arguments) != 2:
        return None
    return _taken_apart(arguments[0]), _taken_apart(arguments[1])


def values_of(kind: FieldType) -> dict[str, Any]:
    """What Enums, Literals and a bounded `int` allow, by the name of the option. Empty for other types."""
    if kind.only is int:
        return whole_numbers(kind)
    values: list[Any] = []
    for member in kind.members:
        if get_origin(member) is Literal:
            values += [value for value in get_args(member) if value is not None]
        elif isinstance(member, type) and issubclass(member, Enum):
            values += list(member)
        else:
            return {}
    by_name = {spelling(value): value for value in values}
    if len(by_name) < len(set(values)):
        raise InvalidRequestError("Two of its options have the same name.")
    return by_name


def whole_numbers(kind: FieldType) -> dict[str, Any]:
    """The whole numbers within the bounds, by name. Empty if a Choice could not offer them all."""
    low, high = kind.bounds
    if high - low > MAX_OPTIONS + 1:
        return {}
    numbers = range(math.ceil(low), math.floor(high) + 1)
    return {str(number): number for number in numbers if kind.allows(number)}


def with_none(values: dict[str, Any], kind: FieldType) -> dict[str, Any]:
    """The options of a Choice: an optional field gains one that stands for None."""
    if not (values and kind.optional):
        return values
    name = "none"
    while name in values:
        name += " of these"
    return values | {name: None}

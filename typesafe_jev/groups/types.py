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

# For each collection that a field may be annotated with, the class that its value is built as.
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
    """True if the field may be None."""
    metadata: list[Any]
    """Whatever `Annotated` and `Field` add, such as constraints. The outermost item is last."""

    @property
    def sole_type(self) -> Any:
        """The type, if there is exactly one apart from None. Otherwise None."""
        return self.members[0] if len(self.members) == 1 else None

    def constraints(self, name: str) -> list[Any]:
        """The values of one of Pydantic's constraints, such as `ge`, wherever they were written."""
        values = (getattr(item, name, None) for item in self.metadata)
        return [value for value in values if value is not None]

    @property
    def bounds(self) -> tuple[float, float]:
        """The lower bound and the upper bound. Ask `allows` whether a bound is itself allowed."""
        low = max(self.constraints("ge") + self.constraints("gt"), default=-math.inf)
        high = min(self.constraints("le") + self.constraints("lt"), default=math.inf)
        return low, high

    def allows(self, number: float) -> bool:
        low, high = self.bounds
        excluded_bounds = self.constraints("gt") + self.constraints("lt")
        if not low <= number <= high or number in excluded_bounds:
            return False
        return all(number % step == 0 for step in self.constraints("multiple_of"))

    def within_bounds(self, number: float) -> float:
        """Move a probability of exactly 0 or 1 inside the bounds, if `gt=0` or `lt=1` would refuse it."""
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
    return _with_metadata(_take_apart(info.annotation), [info])


def _take_apart(annotation: Any) -> FieldType:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if type(annotation).__name__ == "TypeAliasType":  # typing and typing_extensions each have one.
        return _take_apart(annotation.__value__)
    if isinstance(annotation, NewType):
        return _take_apart(annotation.__supertype__)
    if origin is Annotated:
        return _with_metadata(_take_apart(arguments[0]), arguments[1:])
    if origin in (Union, UnionType):
        return _union_of([_take_apart(argument) for argument in arguments])
    if annotation is NoneType:
        return FieldType(members=[], optional=True, metadata=[])
    optional = origin is Literal and None in arguments
    return FieldType(members=[annotation], optional=optional, metadata=[])


def _union_of(alternatives: list[FieldType]) -> FieldType:
    members = []
    metadata = []
    for alternative in alternatives:
        members += alternative.members
        metadata += alternative.metadata
    optional = any(alternative.optional for alternative in alternatives)
    return FieldType(members, optional, metadata)


def _with_metadata(field_type: FieldType, added: Iterable[Any]) -> FieldType:
    metadata = list(field_type.metadata)
    for item in added:
        metadata.append(item)
        if isinstance(item, FieldInfo):
            metadata += item.metadata
    return field_type._replace(metadata=metadata)


def types_inside(field_type: FieldType) -> Iterator[FieldType]:
    """The types between the brackets, as in `list[Item]`."""
    for member in field_type.members:
        if get_origin(member) is not Literal:
            yield from map(_take_apart, get_args(member))


def item_type(field_type: FieldType) -> FieldType | None:
    """The type of the items of a list, a set or a tuple of any length. None for any other type."""
    origin = get_origin(field_type.sole_type)
    arguments = get_args(field_type.sole_type)
    if origin not in COLLECTIONS or not arguments:
        return None
    if origin is tuple and arguments[1:] != (...,):  # This tuple has a fixed length.
        return None
    return _take_apart(arguments[0])


def key_and_value_types(field_type: FieldType) -> tuple[FieldType, FieldType] | None:
    """The type of a mapping's keys and the type of its values. None if the type is not a mapping."""
    arguments = get_args(field_type.sole_type)
    if get_origin(field_type.sole_type) not in _MAPPINGS or len(arguments) != 2:
        return None
    return _take_apart(arguments[0]), _take_apart(arguments[1])


def allowed_values(field_type: FieldType) -> dict[str, Any]:
    """What Enums, Literals and a bounded `int` allow, by the name of the option. Empty for other types."""
    if field_type.sole_type is int:
        return whole_numbers(field_type)
    values: list[Any] = []
    for member in field_type.members:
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


def whole_numbers(field_type: FieldType) -> dict[str, Any]:
    """The whole numbers within the bounds, by name. Empty if a Choice could not offer them all."""
    low, high = field_type.bounds
    if high - low > MAX_OPTIONS + 1:
        return {}
    numbers = range(math.ceil(low), math.floor(high) + 1)
    return {str(number): number for number in numbers if field_type.allows(number)}


def with_none_option(values: dict[str, Any], field_type: FieldType) -> dict[str, Any]:
    """If the field is optional, add an option that stands for None, under a name that is still free."""
    if not (values and field_type.optional):
        return values
    name = "none"
    while name in values:
        name += " of these"
    return values | {name: None}

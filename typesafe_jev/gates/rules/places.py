"""A rule's `pattern`, `inside` and `not_inside`: whether a candidate is in the place that they describe."""

from collections.abc import Iterator, Sequence

from .candidates import Candidate, Survey
from .rules import Pattern
from .sorts import sort_of

Point = tuple[int, int | None]
"""A row and a column. With no column, it is the whole line."""


def with_suites(places: Sequence[str]) -> list[str]:
    """The helpers in a module of tests, such as Rust's `#[cfg(test)] mod`, count as inside a test."""
    return [*places, "suite"] if "test" in places else list(places)


def is_in_place(rule: Pattern, found: Survey, candidate: Candidate) -> bool:
    """True if some part of the candidate is in one of the places of `inside`, and in none of `not_inside`."""
    if not (rule.pattern or rule.inside or rule.not_inside):
        return True
    for point in _points(rule, found, candidate):
        if _is_within(rule.not_inside, point, found, candidate, wholly=True):
            continue
        if not rule.inside or _is_unknown(point, found):
            return True
        if _is_within(rule.inside, point, found, candidate, wholly=False):
            return True
    return False


def is_in_a_suite(found: Survey, candidate: Candidate) -> bool:
    return ("suite", candidate.rows.start) in found.spans


def _points(rule: Pattern, found: Survey, candidate: Candidate) -> Iterator[Point]:
    row = candidate.rows.start
    if candidate.kind == "match":
        # The matches that start on one line are one candidate, whichever rules they are for.
        for pattern in rule.pattern:
            for span in found.spans.get((pattern, row), ()):
                is_changed = not found.changed_code.isdisjoint(span.rows)
                if span.start[0] == row and (is_changed or found.changed_code.isdisjoint(candidate.rows)):
                    yield span.start
    elif candidate.kind == "hunk":
        rows = found.change.rows
        changed = [index for index in candidate.rows if rows[index].kind != "context"]
        yield from ((index, None) for index in changed if rows[index].text.strip())
    else:
        yield candidate.start or (row, None)


def _is_unknown(point: Point, found: Survey) -> bool:
    """True if there is no telling what is around the point. Asking is then safer than passing it."""
    return sort_of(found.change.path) == "code" and (point[0] in found.unparsed or not found.change.whole)


def _is_within(
    places: Sequence[str], point: Point, found: Survey, candidate: Candidate, *, wholly: bool
) -> bool:
    """With `wholly`, a line that has code beside its comment is not within a comment."""
    row, column = point
    for name in with_suites(places):
        for span in found.spans.get((name, row), ()):
            if column is None:
                if not (wholly and name == "comment" and found.code[row]):
                    return True
            elif span.start <= (row, column) < span.end:
                is_itself = name == candidate.kind and span.start[0] == candidate.rows.start
                if not is_itself:
                    return True
    return False

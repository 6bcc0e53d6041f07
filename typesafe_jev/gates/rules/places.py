"""Whether a candidate is in the place that a rule's `pattern`, `inside` and `not_inside` describe.

A *place* is a kind of construct, such as "test", or an ast-grep pattern. `Survey.spans` says where each place
occurs in the file. A candidate is reduced to a few *points*, and each point is looked up there.
"""

from collections.abc import Iterator, Sequence

from .candidates import Candidate, Survey
from .categories import category_of
from .rules import GateRule

Point = tuple[int, int | None]
"""A row and a column. With no column, it is the whole line."""


def with_suites(places: Sequence[str]) -> list[str]:
    """The helpers in a module of tests, such as Rust's `#[cfg(test)] mod`, count as inside a test."""
    return [*places, "suite"] if "test" in places else list(places)


def is_in_place(rule: GateRule, survey: Survey, candidate: Candidate) -> bool:
    """True if some part of the candidate is in one of the places of `inside`, and in none of `not_inside`."""
    if not (rule.pattern or rule.inside or rule.not_inside):
        return True
    for point in _points(rule, survey, candidate):
        if _is_within(rule.not_inside, point, survey, candidate, wholly=True):
            continue
        if not rule.inside or _has_unknown_surroundings(point, survey):
            return True
        if _is_within(rule.inside, point, survey, candidate, wholly=False):
            return True
    return False


def is_in_a_suite(survey: Survey, candidate: Candidate) -> bool:
    return ("suite", candidate.rows.start) in survey.spans


def _points(rule: GateRule, survey: Survey, candidate: Candidate) -> Iterator[Point]:
    """The points that stand for a candidate. That is its start, except that a hunk has each changed line."""
    row = candidate.rows.start
    if candidate.kind == "match":
        # All the matches that start on one line are one candidate, even if they are for different rules. So
        # this rule's own matches are picked out. If any code here changed, only the changed ones count.
        for pattern in rule.pattern:
            for span in survey.spans.get((pattern, row), ()):
                is_changed = not survey.changed_code.isdisjoint(span.rows)
                if span.start[0] == row and (is_changed or survey.changed_code.isdisjoint(candidate.rows)):
                    yield span.start
    elif candidate.kind == "hunk":
        for index in candidate.rows:
            line = survey.change.rows[index]
            if line.kind != "context" and line.text.strip():
                yield index, None
    else:
        yield candidate.start or (row, None)


def _has_unknown_surroundings(point: Point, survey: Survey) -> bool:
    """True if there is no telling what is around the point. Asking is then safer than passing it."""
    row, _ = point
    is_code = category_of(survey.change.path) == "code"
    return is_code and (row in survey.unparsed or not survey.change.whole)


def _is_within(
    places: Sequence[str], point: Point, survey: Survey, candidate: Candidate, *, wholly: bool
) -> bool:
    """True if a point is inside any of these places. A construct is not inside itself.

    Args:
        wholly: If this is set, a line that has code beside its comment is not inside a comment.
    """
    row, column = point
    for name in with_suites(places):
        for span in survey.spans.get((name, row), ()):
            if column is None:
                if not (wholly and name == "comment" and survey.code[row]):
                    return True
            elif span.start <= (row, column) < span.end:
                is_itself = name == candidate.kind and span.start[0] == candidate.rows.start
                if not is_itself:
                    return True
    return False

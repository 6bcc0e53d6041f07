"""The columns that a policy adds to a row, for `Response.row` and for `jev batch --policy`."""

from collections.abc import Iterable, Mapping, Sequence

from ..answers import Cell
from ..columns import unused_name
from .rules import Outcome, QuestionRule


def decision_cells(decisions: Mapping[str, Outcome], taken: Iterable[str]) -> dict[str, Cell]:
    """A column `NAME.decision` for each question, and then `unsure`, which names those that are empty.

    Args:
        decisions: As `Decision.row` gives them.
        taken: The columns of the readings. If a question is called `unsure`, ours gets a prefix.
    """
    wanted: dict[str, Cell] = {f"{name}.decision": decision for name, decision in decisions.items()}
    wanted["unsure"] = ", ".join(name for name, decision in decisions.items() if decision is None) or None
    names = set(taken)
    cells = {}
    for column, cell in wanted.items():
        name = unused_name(column, names)
        names.add(name)
        cells[name] = cell
    return cells


def blank_decision_cells(rules: Sequence[QuestionRule], taken: Iterable[str]) -> dict[str, Cell]:
    """The same columns, each with a value of its type."""
    examples = {rule.name: rule.outcomes()[0] for rule in rules}
    # Only `unsure` is None among these, and its type is text.
    return {name: "" if cell is None else cell for name, cell in decision_cells(examples, taken).items()}

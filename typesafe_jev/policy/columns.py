"""The columns that a policy adds to a row, for `Response.row` and for `jev batch --policy`."""

from collections.abc import Iterable, Mapping, Sequence

from ..answers import Cell
from ..columns import unused_name
from .rules import Outcome, QuestionRule


def decision_cells(decisions: Mapping[str, Outcome], taken: Iterable[str]) -> dict[str, Cell]:
    """A column `NAME.decision` for each question, and a column `unsure` that lists the undecided ones.

    Args:
        decisions: As `Decision.row` gives them.
        taken: The columns that the row already has. A new column with one of these names gets a prefix.
    """
    new_cells: dict[str, Cell] = {f"{name}.decision": decision for name, decision in decisions.items()}
    unsure_questions = [name for name, decision in decisions.items() if decision is None]
    new_cells["unsure"] = ", ".join(unsure_questions) or None

    used_names = set(taken)
    cells = {}
    for column, cell in new_cells.items():
        name = unused_name(column, used_names)
        used_names.add(name)
        cells[name] = cell
    return cells


def blank_decision_cells(rules: Sequence[QuestionRule], taken: Iterable[str]) -> dict[str, Cell]:
    """The columns of `decision_cells`, each with an example value from which a frame can take its type."""
    examples = {rule.name: rule.outcomes()[0] for rule in rules}
    cells = decision_cells(examples, taken)
    # No example is unsure, so the `unsure` cell is the only None. That column holds text.
    return {name: "" if cell is None else cell for name, cell in cells.items()}

"""The mock's own error."""

from typing import TYPE_CHECKING

from .service.messages import Rejection, mock_error, shortened

if TYPE_CHECKING:
    from pydantic import ValidationError


class MockError(Exception):
    """A mistake in a rule, a setting, a scenario or a recording, or a missing dependency."""

    def _rejection(self) -> Rejection:
        return mock_error(400, str(self))  # A 400, so that no client retries it.


def first_mistake(error: "ValidationError") -> str:
    """One sentence on the first key that a model refused."""
    entries = error.errors(include_url=False)
    first = entries[0]
    problem = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return f"{problem}."
    key = first["loc"][0]
    # If a key may have several types, Pydantic has an entry for each, and no single one tells the truth.
    own_entries = [entry for entry in entries if entry["loc"][:1] == (key,)]
    if len(own_entries) > 1 and all(entry["type"].endswith("_type") for entry in own_entries):
        problem = f"it cannot be {shortened(repr(first['input']), 60)}"
    return f"key {key!r}: {problem}."

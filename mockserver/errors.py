"""The mock's own error."""

from typing import TYPE_CHECKING

from .service.messages import Outgoing, mock_error, shortened

if TYPE_CHECKING:
    from pydantic import ValidationError


class MockError(Exception):
    """A mistake in a rule, a setting, a scenario or a recording, or a missing dependency."""


def reply_for(error: MockError) -> Outgoing:
    """The reply that tells a client of the mistake. It is a 400, so that no client retries it."""
    return mock_error(400, str(error)).reply()


def first_mistake(error: "ValidationError") -> str:
    """One sentence about the first key that a Pydantic model refused."""
    entries = error.errors(include_url=False)
    first = entries[0]
    problem = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return f"{problem}."
    key = first["loc"][0]
    # If a key may have any of several types, Pydantic gives an entry for each type. Quoting one of them, such
    # as "should be a string", would wrongly suggest that only that type is allowed.
    key_entries = [entry for entry in entries if entry["loc"][:1] == (key,)]
    if len(key_entries) > 1 and all(entry["type"].endswith("_type") for entry in key_entries):
        problem = f"it cannot be {shortened(repr(first['input']), 60)}"
    return f"key {key!r}: {problem}."

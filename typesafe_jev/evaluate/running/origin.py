"""Keeping the mock's answers apart from real ones."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

from ...answers import Response
from ...errors import JevError
from ..errors import EvaluationError

Key = TypeVar("Key")
Result: TypeAlias = Response[Any] | JevError


def of_one_origin(results: Mapping[Key, Result]) -> tuple[Mapping[Key, Result], bool]:
    """Return results that are all real or all the mock's, and True if they are the mock's.

    The mock and a real host can both answer in one batch, as when the mock is a fallback. The real answers
    were paid for, so they are kept, and each of the mock's answers becomes a failure.
    """
    origins = {result.mock for result in results.values() if isinstance(result, Response)}
    if len(origins) < 2:
        return results, True in origins
    refusal = EvaluationError("The mock answered this, and a real host answered others. They do not mix.")
    kept = dict(results)
    for key, result in results.items():
        if isinstance(result, Response) and result.mock:
            kept[key] = refusal
    return kept, False

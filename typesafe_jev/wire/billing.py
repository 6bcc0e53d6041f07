"""What a reply says was billed."""

import math
from typing import Any

from ..answers import Usage
from ..limits import DOLLARS_PER_TOKEN


def read_usage(document: dict[str, Any]) -> Usage:
    """Usage is optional, so whatever is absent or senseless counts as unreported."""
    usage = document.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    tokens, output = _amount(usage.get("input_tokens")), _amount(usage.get("output_tokens"))
    match document:
        case {"provider_metadata": {"gateway": {"cost": reported}}}:
            cost = _amount(reported)
        case _:
            cost = _amount(usage.get("cost"))
    return Usage(
        input_tokens=int(tokens or 0),
        output_tokens=int(output or 0),
        cost=round((tokens or 0) * DOLLARS_PER_TOKEN if cost is None else cost, 12),
        requests=1,
        unreported=int(tokens is None),
    )


def _amount(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < math.inf else None

"""What a reply says was billed, and under which id.

Gateways are often reached by URL alone, or through one another, so every provider's place is looked at,
the named provider's first.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..answers import Usage
from .providers import PROVIDERS, Place, Provider

# A header is the outermost gateway's, and that is the one that sends the bill.
_COSTS = sorted(
    ((place, one) for one in PROVIDERS.values() for place in one.cost),
    key=lambda entry: entry[0][0] != "header",
)
# Any site behind Cloudflare's network sends cf-ray, so it is an id only where Cloudflare is the provider.
_REQUEST_IDS = tuple(
    place for one in PROVIDERS.values() for place in one.request_id if place != ("header", "cf-ray")
)
_LONGEST_ID = 200


def read_usage(headers: Mapping[str, str], document: dict[str, Any], provider: Provider) -> Usage:
    """Usage is optional, so whatever is absent or senseless counts as unreported."""
    usage = document.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    tokens, output = _amount(usage.get("input_tokens")), _amount(usage.get("output_tokens"))
    cost = listed = (tokens or 0) * provider.price
    for place, gateway in _COSTS:
        if (charged := _amount(_find(place, headers, document))) is not None:
            cost = charged
            if gateway.surcharge:
                cost += _amount(_find(gateway.surcharge, headers, document)) or 0
            # With the user's own key, the gateway charges at most a fee, and the vendor bills the rest.
            if gateway.own_key_cost and _used_own_key(usage, document):
                billed = _amount(_find(gateway.own_key_cost, headers, document))
                cost += listed if billed is None else billed
            break
    return Usage(
        input_tokens=int(tokens or 0),
        output_tokens=int(output or 0),
        cost=round(cost, 12),
        requests=1,
        unreported=int(tokens is None),
    )


def read_request_id(headers: Mapping[str, str], document: object, provider: Provider) -> str | None:
    for place in provider.request_id + _REQUEST_IDS:
        found = _find(place, headers, document)
        if isinstance(found, str) and 0 < len(found) <= _LONGEST_ID and found.isprintable():
            return found
    return None


def _used_own_key(usage: dict[str, Any], document: dict[str, Any]) -> bool:
    routing = _find(("body", "provider_metadata", "gateway", "routing"), {}, document)
    return usage.get("is_byok") is True or any(
        attempt.get("credentialType") == "byok" and attempt.get("success")
        for model in _entries(routing, "modelAttempts")
        for attempt in _entries(model, "providerAttempts")
    )


def _entries(holder: object, name: str) -> Iterator[dict[str, Any]]:
    entries = holder.get(name) if isinstance(holder, dict) else None
    if isinstance(entries, list):
        yield from (one for one in entries if isinstance(one, dict))


def _find(place: Place, headers: Mapping[str, str], document: object) -> object:
    if place[0] == "header":
        return headers.get(place[1])
    for key in place[1:]:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


def _amount(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < math.inf else None

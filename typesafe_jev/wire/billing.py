"""What a reply says was billed, and under which id.

Each gateway reports its cost and its request id in a `Place` of its own, which is a header or a field of the
body. The client cannot rely on knowing the gateway, because users often give only a URL, and one gateway may
relay another's reply. So the places of all the providers are searched.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..answers import Usage
from .providers import PROVIDERS, Place, Provider

_LONGEST_ID = 200


def _all_cost_places() -> list[tuple[Place, Provider]]:
    """Headers come first. A header is from the outermost gateway, which is the one that bills the user."""
    in_headers = []
    in_body = []
    for provider in PROVIDERS.values():
        for place in provider.cost:
            if place[0] == "header":
                in_headers.append((place, provider))
            else:
                in_body.append((place, provider))
    return in_headers + in_body


def _all_request_id_places() -> tuple[Place, ...]:
    places: list[Place] = []
    for provider in PROVIDERS.values():
        places += provider.request_id
    # Any site behind Cloudflare's network sends cf-ray, so it is an id only where Cloudflare is the provider.
    return tuple(place for place in places if place != ("header", "cf-ray"))


_COST_PLACES = _all_cost_places()
_REQUEST_ID_PLACES = _all_request_id_places()


def read_usage(headers: Mapping[str, str], document: dict[str, Any], provider: Provider) -> Usage:
    """The tokens and the cost of one reply. If no gateway states a cost, it is the provider's list price.

    A reply need not report its usage, so a number that is absent or makes no sense counts as unreported.
    """
    usage = document.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    input_tokens = _amount(usage.get("input_tokens"))
    output_tokens = _amount(usage.get("output_tokens"))
    list_cost = (input_tokens or 0) * provider.price

    cost = list_cost
    for place, gateway in _COST_PLACES:
        stated_cost = _amount(_find(place, headers, document))
        if stated_cost is None:
            continue
        cost = stated_cost
        if gateway.surcharge:
            cost += _amount(_find(gateway.surcharge, headers, document)) or 0
        # With the user's own key, the gateway charges at most a fee, and the vendor bills the rest.
        if gateway.own_key_cost and _used_own_key(usage, document):
            vendor_cost = _amount(_find(gateway.own_key_cost, headers, document))
            cost += list_cost if vendor_cost is None else vendor_cost
        break
    return Usage(
        input_tokens=int(input_tokens or 0),
        output_tokens=int(output_tokens or 0),
        cost=round(cost, 12),
        requests=1,
        unreported=int(input_tokens is None),
    )


def read_request_id(headers: Mapping[str, str], document: object, provider: Provider) -> str | None:
    """The request's id. The places of the client's own provider are searched first."""
    for place in provider.request_id + _REQUEST_ID_PLACES:
        request_id = _find(place, headers, document)
        if isinstance(request_id, str) and 0 < len(request_id) <= _LONGEST_ID and request_id.isprintable():
            return request_id
    return None


def _used_own_key(usage: dict[str, Any], document: dict[str, Any]) -> bool:
    """True if the gateway called the vendor with the user's key. Gateways call that "bring your own key"."""
    if usage.get("is_byok") is True:  # This is OpenRouter's form.
        return True
    # Vercel lists every attempt that it made, and only the one that succeeded matters.
    routing = _find(("body", "provider_metadata", "gateway", "routing"), {}, document)
    for model_attempt in _objects_in(routing, "modelAttempts"):
        for attempt in _objects_in(model_attempt, "providerAttempts"):
            if attempt.get("credentialType") == "byok" and attempt.get("success"):
                return True
    return False


def _objects_in(holder: object, name: str) -> Iterator[dict[str, Any]]:
    """The objects in the list `holder[name]`. Anything of another type is ignored."""
    entries = holder.get(name) if isinstance(holder, dict) else None
    if isinstance(entries, list):
        yield from (entry for entry in entries if isinstance(entry, dict))


def _find(place: Place, headers: Mapping[str, str], document: object) -> object:
    if place[0] == "header":
        return headers.get(place[1])
    for key in place[1:]:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


def _amount(value: Any) -> float | None:
    """A finite number that is not negative, which may be written as text. None for anything else."""
    if value is None or isinstance(value, bool):
        return None
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < math.inf else None

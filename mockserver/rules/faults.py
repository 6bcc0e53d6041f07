"""The faults that a rule can name, and the limit on requests and tokens a second."""

import json
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..service.checks import wrong_key
from ..service.messages import Outgoing, named_error, too_many_tokens, usage_error
from .own_reply import OwnReply
from .schedule import Schedule


def _page(status: int, title: str) -> Outgoing:
    html = f"<!DOCTYPE html><html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
    return Outgoing(status, html.encode(), {"content-type": "text/html"})


def _rate_limited() -> Outgoing:
    return usage_error("Rate limit exceeded. Please retry shortly.", 429).reply()


# These come from in front of the service: before the route and the key are checked, and with no request id.
EDGE: dict[str, Callable[[], Outgoing]] = {
    "firewall": lambda: _page(403, "Attention Required! | Cloudflare"),
    "region_blocked": lambda: Outgoing.json(
        451, {"title": "Typesafe is not available in your region.", "status": 451}
    ),
    "bad_gateway": lambda: _page(502, "Bad Gateway"),
    "no_healthy_upstream": lambda: Outgoing(503, b"no healthy upstream", {"content-type": "text/plain"}),
    "connection_refused": lambda: Outgoing(0, b"", delivery="refuse"),
}
REFUSALS: dict[str, Callable[[], Outgoing]] = {
    "rate_limited": _rate_limited,
    "overloaded": named_error(
        529,
        "system_overloaded",
        "We are currently experiencing high traffic and cannot process your request. Please try again later.",
    ).reply,
    "model_unavailable": named_error(
        503, "model_unavailable", "The model is unavailable. If this issue persists, please contact support."
    ).reply,
    "out_of_credit": named_error(
        402,
        "billing_error",
        "Your organization has no available TypeSafe API credits. Please add more credits and/or set up "
        "auto-reload at https://console.typesafe.ai/settings/billing",
    ).reply,
    "bad_key": wrong_key().reply,
    "too_large": too_many_tokens().reply,
    "server_error": lambda: Outgoing.json(500, {"detail": {"error_type": "internal_error"}}),
}
OWN_REPLY = "reply"
"""What the log calls a reply of the user's own."""
BEFORE_THE_SERVICE = frozenset([*EDGE, OWN_REPLY])
WITH_STATUS = (BEFORE_THE_SERVICE | REFUSALS.keys()) - {"connection_refused"}
# The faults that disturb a reply on its way, each with its default for `seconds`.
DELIVERY = {"latency": 1.0, "stall": 3600.0, "drip": 0.3, "cut": 0.0, "reset": 0.0}


def _changing_answer(
    change: Callable[[dict[str, Any]], dict[str, Any] | None],
) -> Callable[[Outgoing, str], Outgoing]:
    def damage(reply: Outgoing, name: str) -> Outgoing:
        document = json.loads(reply.body)
        answers = document["answers"]
        if (changed := change(answers.pop(name, {}))) is not None:
            answers[name] = changed
        return Outgoing.json(200, document)

    return damage


def _of_another_type(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("type") == "noul":
        return {"type": "choice", "choice": "a", "confidence": 1.0, "probabilities": {"a": 1.0}}
    return {"type": "noul", "noul": 0.5}


MALFORMED: dict[str, Callable[[Outgoing, str], Outgoing]] = {
    "missing_answer": _changing_answer(lambda answer: None),
    "wrong_type": _changing_answer(_of_another_type),
    "out_of_range": _changing_answer(
        lambda answer: {**answer, "noul" if "noul" in answer else "confidence": -1.0}
    ),
    "refusal": _changing_answer(lambda answer: {"type": "refusal"}),
    "web_page": lambda reply, name: _page(200, "Welcome"),
}
NAMES = (*REFUSALS, *EDGE, *DELIVERY, *MALFORMED)


@dataclass(frozen=True)
class Fault:
    name: str
    rate: float | None = None
    seconds: float | None = None
    retry_after: float | None = None
    schedule: Schedule | None = None
    own_reply: OwnReply | None = None

    def refusal(self) -> Outgoing:
        reply = self.own_reply.outgoing() if self.own_reply else (EDGE | REFUSALS)[self.name]()
        reply.from_service = self.name not in BEFORE_THE_SERVICE
        wait = 0.1 if self.retry_after is None and self.name == "rate_limited" else self.retry_after
        return reply if wait is None else _asking_to_wait(reply, wait)

    def disturb(self, reply: Outgoing) -> None:
        seconds = DELIVERY[self.name] if self.seconds is None else self.seconds
        match self.name:
            case "latency" | "stall":
                reply.delay += seconds
            case "drip":
                reply.delivery, reply.drip_seconds = "drip", seconds
            case "cut":
                reply.delivery = "cut"
            case "reset":
                reply.delivery = "reset"


def _asking_to_wait(reply: Outgoing, seconds: float) -> Outgoing:
    reply.headers |= {
        "retry-after": str(math.ceil(seconds)),
        "retry-after-ms": str(math.ceil(seconds * 1000)),
    }
    return reply


class Throttle:
    """Two buckets, each holding one second's allowance. A request larger than that needs a full bucket."""

    def __init__(self, requests_per_second: float | None, tokens_per_second: float | None) -> None:
        self._rates = (requests_per_second, tokens_per_second)
        self._full_at = [0.0, 0.0]
        self._lock = threading.Lock()

    def refusal(self, tokens: int) -> Outgoing | None:
        if not any(self._rates):
            return None
        with self._lock:
            return self._take(tokens)

    def _take(self, tokens: int) -> Outgoing | None:
        now = time.monotonic()
        costs = [
            amount / rate if rate else 0.0 for amount, rate in zip((1, tokens), self._rates, strict=True)
        ]
        debts = [max(0.0, moment - now) for moment in self._full_at]
        wait = max(debt + min(cost, 1) - 1 for debt, cost in zip(debts, costs, strict=True))
        if wait > 1e-6:
            return _asking_to_wait(_rate_limited(), wait)
        self._full_at = [now + debt + cost for debt, cost in zip(debts, costs, strict=True)]
        return None

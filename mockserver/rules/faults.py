"""The faults that a rule can name. There are four groups, and each applies at its own stage of a request.

1. `EDGE` faults come from the network in front of the service, before the route and the key are checked.
2. `REFUSALS` come from the service, after it has checked the key and before it reads the body.
3. `MALFORMED` faults spoil a reply that would have been a success.
4. `DELIVERY` faults leave the reply as it is, but delay it or break the connection.
"""

import json
import math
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


def rate_limited() -> Outgoing:
    return usage_error("Rate limit exceeded. Please retry shortly.", 429).reply()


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
    "rate_limited": rate_limited,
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
"""The name under which the log shows a reply that the user wrote."""
BEFORE_THE_SERVICE = frozenset([*EDGE, OWN_REPLY])
"""These replies have no request id, and no gateway rewords them."""
WITH_STATUS = (BEFORE_THE_SERVICE | REFUSALS.keys()) - {"connection_refused"}
DEFAULT_SECONDS = {"latency": 1.0, "stall": 3600.0, "drip": 0.3}
DELIVERY = (*DEFAULT_SECONDS, "cut", "reset")


def _spoiling_answer(
    change: Callable[[dict[str, Any]], dict[str, Any] | None],
) -> Callable[[Outgoing, str], Outgoing]:
    """Make a fault that passes one answer through `change`. If that returns None, the answer is left out."""

    def spoil(reply: Outgoing, question_id: str) -> Outgoing:
        document = json.loads(reply.body)
        answers = document["answers"]
        changed = change(answers.pop(question_id, {}))
        if changed is not None:
            answers[question_id] = changed
        return Outgoing.json(200, document)

    return spoil


def _of_another_type(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("type") == "noul":
        return {"type": "choice", "choice": "a", "confidence": 1.0, "probabilities": {"a": 1.0}}
    return {"type": "noul", "noul": 0.5}


def _out_of_range(answer: dict[str, Any]) -> dict[str, Any]:
    field = "noul" if "noul" in answer else "confidence"
    return {**answer, field: -1.0}


# Each function takes the good reply, and the id of the question whose answer it should spoil.
MALFORMED: dict[str, Callable[[Outgoing, str], Outgoing]] = {
    "missing_answer": _spoiling_answer(lambda answer: None),
    "wrong_type": _spoiling_answer(_of_another_type),
    "out_of_range": _spoiling_answer(_out_of_range),
    "refusal": _spoiling_answer(lambda answer: {"type": "refusal"}),
    "web_page": lambda reply, question_id: _page(200, "Welcome"),
}
NAMES = (*REFUSALS, *EDGE, *DELIVERY, *MALFORMED)


@dataclass(frozen=True)
class Fault:
    """What a fault rule does, and when. `Rule.fail` explains the fields."""

    name: str
    rate: float | None = None
    seconds: float | None = None
    retry_after: float | None = None
    schedule: Schedule | None = None
    own_reply: OwnReply | None = None

    def refusal(self) -> Outgoing:
        """The reply that is sent in place of an answer, for a fault that is an error or the user's reply."""
        reply = self.own_reply.outgoing() if self.own_reply else (EDGE | REFUSALS)[self.name]()
        reply.from_service = self.name not in BEFORE_THE_SERVICE
        if self.retry_after is not None:
            return asking_to_wait(reply, self.retry_after)
        if self.name == "rate_limited":
            return asking_to_wait(reply, 0.1)
        return reply

    def change_delivery(self, reply: Outgoing) -> None:
        """Mark how the reply is to be delivered. The server or the transport then does as it says."""
        seconds = DEFAULT_SECONDS.get(self.name, 0.0) if self.seconds is None else self.seconds
        match self.name:
            case "latency" | "stall":
                reply.delay += seconds
            case "drip":
                reply.delivery = "drip"
                reply.drip_seconds = seconds
            case "cut":
                reply.delivery = "cut"
            case "reset":
                reply.delivery = "reset"


def asking_to_wait(reply: Outgoing, seconds: float) -> Outgoing:
    reply.headers |= {
        "retry-after": str(math.ceil(seconds)),
        "retry-after-ms": str(math.ceil(seconds * 1000)),
    }
    return reply

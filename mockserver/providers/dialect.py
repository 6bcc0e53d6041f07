"""A dialect is one host's format for requests, replies and errors. The others vary the service's own.

The core knows only the service's form of a request and of a reply. A dialect translates on the way in
(`unwrap`) and on the way out (`dress`), so rules, faults, recordings and default answers are the same on
every host. An error in a host's own format is raised as an `OwnRejection`, and is not translated again.

Nothing here comes from the SDK's table of providers, so that each can catch the other's mistakes.
"""

import json
import random
import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..service import checks
from ..service.body import Body
from ..service.checks import Accepted
from ..service.messages import Incoming, Outgoing, Rejection, compact
from ..service.readings import wire_answer

Purpose = Literal["ask", "models"]

_random = random.Random()  # Its own, so that a test's seed is neither used nor disturbed.

DOLLARS_PER_TOKEN = 0.042e-6
IMAGES = {"typesafe-danger-zone-images": "true"}
LONG_CONTEXT = {"typesafe-danger-zone-long-context": "true"}


class Call(NamedTuple):
    """A request for answers, in the service's form."""

    body: Body
    headers: Mapping[str, str]
    model: str | None = None
    """The model's name in the original request, if `body` now holds the service's name for it."""
    names_own_alias: bool = False
    """True if the request named the host's own alias, and `body` holds the version that it stands for."""


class Failure(NamedTuple):
    """An error reply from the service, parsed so that a host can put it in its own format."""

    status: int
    name: str
    message: str
    text: str
    """The whole body."""

    @classmethod
    def of(cls, reply: Outgoing) -> "Failure":
        text = reply.body.decode(errors="replace")
        match _document(reply).get("detail"):
            case {"error_type": str(name), **rest}:
                return cls(reply.status, name, str(rest.get("message", name)), text)
            case [{"loc": list(path), "msg": str(message)}, *_]:
                return cls(reply.status, "", f"{'.'.join(map(str, path[1:])) or 'body'}: {message}", text)
            case detail:
                return cls(reply.status, "", detail if isinstance(detail, str) else text, text)

    @property
    def is_about_key(self) -> bool:
        return self.name == "authentication_error"

    @property
    def is_too_large(self) -> bool:
        return self.name == "max_tokens_exceeded"


class OwnRejection(Rejection):
    """An error in a host's own words."""

    def __init__(self, status: int, document: dict[str, Any]) -> None:
        super().__init__(status, document)

    def reply(self) -> Outgoing:
        return Outgoing.json(self.status, self.detail, from_service=False)


class Dialect:
    """What a host does unless it says otherwise: take the service's requests, and pass on its replies."""

    provider: str
    ask_paths: tuple[str, ...] = ()
    models_paths: tuple[str, ...] = ()
    reshapes_requests = False
    """Whether state and questions can be found only by unwrapping."""

    def purpose(self, path: str) -> Purpose | None:
        if path in self.ask_paths:
            return "ask"
        return "models" if path in self.models_paths else None

    def key(self, headers: Mapping[str, str]) -> str:
        return checks.bearer(headers)

    def check_key(self, headers: Mapping[str, str], expected: str | None) -> None:
        checks.check_key(self.key(headers), expected)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        return Call(body, incoming.headers)

    def accept(self, call: Call, token_factor: float) -> Accepted:
        return checks.check_content(call.body, call.headers, token_factor)

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading)

    def model_list(self, incoming: Incoming) -> dict[str, Any] | None:
        """The host's own list of models, or None if it passes on the service's list."""
        return None

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        """The host's body for the service's answers, which a fault may have damaged."""
        return document

    def reword(self, failure: Failure) -> OwnRejection | None:
        """The error in the host's own format, or None if it passes on the service's error unchanged."""
        return None

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        """`tokens` is what was billed, if the request was answered."""
        return {}

    def dress(self, reply: Outgoing, call: Call | None) -> Outgoing:
        """The service's reply as this host sends it."""
        tokens = None
        if reply.status >= 400:
            if own := self.reword(Failure.of(reply)):
                reply = Outgoing(own.status, own.reply().body, reply.headers | _JSON)
        elif call:
            document = _document(reply)
            if isinstance(document.get("answers"), dict):
                tokens = input_tokens(document)
                reply = Outgoing(200, Outgoing.json(200, self.wrap(document, call)).body, reply.headers)
        reply.headers |= self.reply_headers(tokens)
        return reply


class Service(Dialect):
    provider = "typesafe"
    ask_paths = (checks.ASK,)
    models_paths = (checks.MODELS,)

    def dress(self, reply: Outgoing, call: Call | None) -> Outgoing:
        reply.headers.setdefault("x-typesafe-request-id", request_id())
        return reply


_JSON = {"content-type": "application/json"}


def _document(reply: Outgoing) -> dict[str, Any]:
    try:
        document = json.loads(reply.body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def input_tokens(document: dict[str, Any]) -> int:
    return int((document.get("usage") or {}).get("input_tokens") or 0)


def request_id() -> str:
    """A UUIDv7, as the service's are."""
    tail = random_id()
    return f"req_{time.time_ns() // 1_000_000:012x}7{tail[:3]}8{tail[3:18]}"


def random_id() -> str:
    return _random.randbytes(10).hex()


def named_model(body: Body) -> str | None:
    """None for a body that is too malformed to name one. The service's checks then say what is wrong."""
    model = body.document.get("model") if isinstance(body.document, dict) else None
    return model if isinstance(model, str) else None


def with_model(body: Body, model: str, *, without: tuple[str, ...] = ()) -> Body:
    """The body under the service's name for its model, less the fields that only the host reads."""
    document = {name: value for name, value in body.document.items() if name not in without}
    return body._replace(document=document | {"model": model})


def reshaped(body: Body, document: dict[str, Any], named: str) -> Body:
    """The body with another document. The log reads its JSON, and shows the model as it was named."""
    return body._replace(document=document, json=compact(document | {"model": named}).encode())


def questions_of(document: Any) -> dict[str, dict[str, Any]]:
    """The questions that are well-formed enough to look at."""
    questions = document.get("questions") if isinstance(document, dict) else None
    if not isinstance(questions, dict):
        return {}
    return {name: fields for name, fields in questions.items() if isinstance(fields, dict)}

"""A dialect is one provider's format for requests, replies and errors.

The core knows only the service's format. A dialect translates each request into that format, and translates
each reply back. So rules, faults, recordings and default answers work in the same way for every provider.

The base class `Dialect` changes nothing, and a provider overrides the steps in which it differs. For one
request, the steps come in this order:

1. `purpose` says whether the path is one of the provider's routes.
2. `check_key` checks the key.
3. `unwrap` translates the request into the service's format.
4. `accept` validates it, and counts its tokens.
5. `answer` makes the JSON of each answer.
6. `translate_reply` passes a success to `wrap`, or an error to `reword`, and adds the `reply_headers`.

A step may raise a `ProviderRejection`. That error is already in the provider's format, so step 6 is skipped.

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

_random = random.Random()  # The shared generator is avoided, since a user's test may have seeded it.

DOLLARS_PER_TOKEN = 0.042e-6
# With these headers, a request opts in to the service's experimental features.
IMAGES = {"typesafe-danger-zone-images": "true"}
LONG_CONTEXT = {"typesafe-danger-zone-long-context": "true"}
_JSON_HEADERS = {"content-type": "application/json"}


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
    """The `error_type`. It is empty if the error has none."""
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
                field = ".".join(map(str, path[1:])) or "body"  # Each path starts with "body".
                return cls(reply.status, "", f"{field}: {message}", text)
            case str(detail):
                return cls(reply.status, "", detail, text)
            case _:
                return cls(reply.status, "", text, text)

    @property
    def is_about_key(self) -> bool:
        return self.name == "authentication_error"

    @property
    def is_too_large(self) -> bool:
        return self.name == "max_tokens_exceeded"


class ProviderRejection(Rejection):
    """An error whose whole body is given, in the provider's own format."""

    def __init__(self, status: int, document: dict[str, Any]) -> None:
        super().__init__(status, document)

    def reply(self) -> Outgoing:
        return Outgoing.json(self.status, self.detail, from_service=False)


class Dialect:
    """A provider that takes the service's requests and passes on its replies, all unchanged."""

    provider: str
    ask_paths: tuple[str, ...] = ()
    models_paths: tuple[str, ...] = ()
    reshapes_requests = False
    """This is true if the request's JSON does not have `state` and `questions` where the service's does."""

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
        """The provider's body for a successful reply. A fault may have spoilt the answers in `document`."""
        return document

    def reword(self, failure: Failure) -> ProviderRejection | None:
        """The error in the host's own format, or None if it passes on the service's error unchanged."""
        return None

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        """The headers that the provider adds. `tokens` is the number billed, or None if nothing was."""
        return {}

    def translate_reply(self, reply: Outgoing, call: Call | None) -> Outgoing:
        """The service's reply as this host sends it."""
        tokens = None
        if reply.status >= 400:
            if rejection := self.reword(Failure.of(reply)):
                # The headers are kept, since they may say when to retry.
                reply = Outgoing(rejection.status, rejection.reply().body, reply.headers | _JSON_HEADERS)
        elif call:
            document = _document(reply)
            if isinstance(document.get("answers"), dict):  # The fault `web_page` leaves no answers.
                tokens = input_tokens(document)
                body = Outgoing.json(200, self.wrap(document, call)).body
                reply = Outgoing(200, body, reply.headers)
        reply.headers |= self.reply_headers(tokens)
        return reply


class Service(Dialect):
    provider = "typesafe"
    ask_paths = (checks.ASK,)
    models_paths = (checks.MODELS,)

    def translate_reply(self, reply: Outgoing, call: Call | None) -> Outgoing:
        reply.headers.setdefault("x-typesafe-request-id", request_id())
        return reply


def _document(reply: Outgoing) -> dict[str, Any]:
    try:
        document = json.loads(reply.body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def input_tokens(document: dict[str, Any]) -> int:
    usage = document.get("usage") or {}
    return int(usage.get("input_tokens") or 0)


def request_id() -> str:
    """A request id like the service's. It is a UUIDv7: the time, then random digits around two fixed ones."""
    milliseconds = time.time_ns() // 1_000_000
    digits = random_id()
    return f"req_{milliseconds:012x}7{digits[:3]}8{digits[3:18]}"


def random_id() -> str:
    return _random.randbytes(10).hex()


def named_model(body: Body) -> str | None:
    """The model that a body names, or None if the body is malformed. A later check says what is wrong."""
    model = body.document.get("model") if isinstance(body.document, dict) else None
    return model if isinstance(model, str) else None


def with_model(body: Body, model: str, *, without: tuple[str, ...] = ()) -> Body:
    """A copy of the body that names another model, and lacks the fields in `without`."""
    document = {name: value for name, value in body.document.items() if name not in without}
    return body._replace(document=document | {"model": model})


def reshaped(body: Body, document: dict[str, Any], named: str) -> Body:
    """A copy of the body with another document. In the JSON for the log, the model is still `named`."""
    return body._replace(document=document, json=compact(document | {"model": named}).encode())


def questions_of(document: Any) -> dict[str, dict[str, Any]]:
    """The questions that are well-formed enough to look at."""
    questions = document.get("questions") if isinstance(document, dict) else None
    if not isinstance(questions, dict):
        return {}
    return {name: fields for name, fields in questions.items() if isinstance(fields, dict)}

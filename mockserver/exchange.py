"""One request on its way through the core.

The request's body is opened in three stages:

1. `_read` decompresses and parses it, which gives a `Body`.
2. `call` translates that from the provider's format into the service's, which gives a `Call`.
3. `accepted` validates that and counts its tokens, which gives an `Accepted`.

A stage runs only when something needs its result, because the service refuses a bad route or key without
reading the body. A fault rule may need the questions before the core does, so each result is kept.

A stage that fails does not raise an exception. It returns its error reply, an `Outgoing`, in place of its
result, and so does each later stage. That lets a fault rule look at an invalid request without ending it.
"""

import base64
import hashlib
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from .providers.dialect import Call, named_model
from .providers.table import SERVICE, find_route
from .rules.conditions import Asked, StateView, asked_from_wire
from .rules.rule import ScriptedRule
from .service.assets import image_bytes, with_stable_references
from .service.body import Body, read_body
from .service.checks import ASK, MODELS, Accepted
from .service.messages import Incoming, Outgoing, Rejection, compact
from .service.readings import fingerprint
from .settings import Settings

T = TypeVar("T")

_MAX_UNOPENED_BYTES = 2**20


def _result_or_error_reply(stage: Callable[[], T]) -> T | Outgoing:
    try:
        return stage()
    except Rejection as rejection:
        return rejection.reply()


class Exchange:
    def __init__(self, incoming: Incoming, settings: Settings, intercepted: Collection[str]) -> None:
        self.arrived = incoming
        """The request exactly as it was sent."""
        self.settings = settings
        self.fault_names: list[str] = []
        """The faults that were applied to the request."""
        self.seeded_ids: list[str] = []
        """The ids of the questions that the rules were tried on, and that no rule answered."""
        self.applied_rules: list[ScriptedRule] = []
        """The rules that answered a question or applied a fault."""
        self.may_meet_faults = False
        """Whether the mock had any fault rule when the request arrived. If not, no fault is looked for."""
        self.due_rules: set[ScriptedRule] = set()
        """The fault rules whose schedules say that they are due to affect this request."""
        self._body: Body | Outgoing | None = None
        self._call: Call | Outgoing | None = None
        self._accepted: Accepted | Outgoing | None = None
        self._questions: list[Asked] | None = None
        # `self.incoming` is the request with the path that the provider itself would see.
        self.dialect, self.purpose, self.incoming = find_route(
            incoming, settings.provider, intercepted, self._named_model
        )
        self.provider = self.dialect.provider

    def _named_model(self) -> str | None:
        body = self._read()
        return named_model(body) if isinstance(body, Body) else None

    def _read(self) -> Body | Outgoing:
        if self._body is None:
            self._body = _result_or_error_reply(lambda: read_body(self.arrived))
        return self._body

    def check_route(self) -> None:
        if self.purpose is None:
            raise Rejection(404, "Not Found")
        allowed_method = "POST" if self.purpose == "ask" else "GET"
        if self.incoming.method != allowed_method:
            raise Rejection(405, "Method Not Allowed")

    def call(self) -> Call | Outgoing:
        if self._call is None:
            body = self._read()
            if isinstance(body, Outgoing):
                return body
            self._call = _result_or_error_reply(lambda: self.dialect.unwrap(body, self.incoming))
        return self._call

    @property
    def opened_call(self) -> Call | None:
        """The call, if that stage has already run and succeeded."""
        return self._call if isinstance(self._call, Call) else None

    def accepted(self) -> Accepted | Outgoing:
        if self._accepted is None:
            call = self.call()
            if isinstance(call, Outgoing):
                return call
            self._accepted = _result_or_error_reply(
                lambda: self.dialect.accept(call, self.settings.token_factor)
            )
        return self._accepted

    def questions(self) -> list[Asked]:
        """The questions as rules see them. The list is empty if the request would be refused."""
        if self._questions is None:
            accepted = self.accepted() if self.purpose == "ask" else None
            if not isinstance(accepted, Accepted):
                return []
            view = StateView(accepted.state)
            # Rules see the model as the request named it, and not under the service's name for it.
            call = self.opened_call
            model = call.model if call and call.model else accepted.model
            self._questions = [
                asked_from_wire(name, fields, model, view, self.provider)
                for name, fields in accepted.questions.items()
            ]
        return self._questions

    def content_key(self) -> bytes:
        """A digest of the request that ignores the random names of images and multipart boundaries."""
        accepted = self.accepted() if self.purpose == "ask" else None
        if isinstance(accepted, Accepted):
            content = [accepted.model, accepted.state, accepted.questions, accepted.shared_images]
            return fingerprint(with_stable_references(content, accepted.images))
        return hashlib.sha256(self.arrived.body).digest()

    def for_the_service(self) -> Incoming:
        """The request as the service itself takes it, for a recorder to pass on."""
        if self.dialect is SERVICE:
            return self.incoming
        headers = {"authorization": f"Bearer {self.dialect.key(self.incoming.headers)}".strip()}
        call = self.opened_call
        if call is None:
            return Incoming("GET", MODELS, headers, b"")
        headers |= {name: value for name, value in call.headers.items() if name.startswith("typesafe-")}
        headers["content-type"] = "application/json"
        return Incoming("POST", ASK, headers, compact(_with_images_inline(call.body)).encode())

    def json_for_the_log(self) -> bytes:
        """The request's JSON. A body that was never opened is logged only if it is small."""
        is_small = len(self.arrived.body) < _MAX_UNOPENED_BYTES
        if is_small and self.dialect.reshapes_requests:
            self.call()  # Without this stage, the log could not find the state and the questions.
        if isinstance(self._call, Call):
            return self._call.body.json
        if isinstance(self._body, Body):
            return self._body.json
        return self.arrived.body if is_small else b""


def _with_images_inline(body: Body) -> Any:
    """The body's document, with any images that came as multipart moved into it as base64."""
    if not body.parts or not isinstance(body.document, dict):
        return body.document
    assets = {}
    for reference, data in image_bytes(body).items():
        image_format = "png" if data.startswith(b"\x89PNG") else "jpeg"
        assets[reference] = {"format": image_format, "data_base64": base64.b64encode(data).decode()}
    return body.document | {"assets": assets}

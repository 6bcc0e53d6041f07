"""One request on its way through the core.

Its body is opened in stages: read, unwrapped from the provider's form, accepted. Each stage runs at most
once, and only when something needs it, because the service refuses a bad route or key without reading the
body. A stage that fails keeps its error reply in place of its result, and so do the stages after it.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .providers.dialect import Call, named_model
from .providers.table import SERVICE, find_route
from .rules.conditions import Asked, StateView
from .rules.rule import Rule
from .service.assets import image_bytes, with_stable_references
from .service.body import Body, read_body
from .service.checks import ASK, MODELS, Accepted
from .service.messages import Incoming, Outgoing, Rejection, compact
from .service.readings import fingerprint
from .settings import Settings

T = TypeVar("T")

_MAX_UNOPENED_BYTES = 2**20


def _attempt(stage: Callable[[], T]) -> T | Outgoing:
    try:
        return stage()
    except Rejection as rejection:
        return rejection.reply()


class Exchange:
    def __init__(self, incoming: Incoming, settings: Settings, intercepted: Iterable[str]) -> None:
        self.arrived = incoming
        """The request as it was sent. `incoming` is the same, with the path that the provider would see."""
        self.settings = settings
        self.faults: list[str] = []
        self.seeded: list[str] = []
        """The ids of the questions that no rule answered."""
        self.applied: list[Rule] = []
        """The rules that answered a question or disturbed the request."""
        self.may_meet_faults = False
        """False if the mock had no fault rules when the request arrived. Then none is looked for."""
        self.due: set[Rule] = set()
        """The fault rules whose schedule is on for this request."""
        self._body: Body | Outgoing | None = None
        self._call: Call | Outgoing | None = None
        self._accepted: Accepted | Outgoing | None = None
        self._questions: list[Asked] | None = None
        self.dialect, self.purpose, self.incoming = find_route(
            incoming, settings.provider, intercepted, self._named_model
        )
        self.provider = self.dialect.provider

    def _named_model(self) -> str | None:
        body = self._read()
        return named_model(body) if isinstance(body, Body) else None

    def _read(self) -> Body | Outgoing:
        self._body = self._body or _attempt(lambda: read_body(self.arrived))
        return self._body

    def check_route(self) -> None:
        if self.purpose is None:
            raise Rejection(404, "Not Found")
        if self.incoming.method != ("POST" if self.purpose == "ask" else "GET"):
            raise Rejection(405, "Method Not Allowed")

    def call(self) -> Call | Outgoing:
        if self._call is None:
            body = self._read()
            if isinstance(body, Outgoing):
                return body
            self._call = _attempt(lambda: self.dialect.unwrap(body, self.incoming))
        return self._call

    @property
    def opened_call(self) -> Call | None:
        return self._call if isinstance(self._call, Call) else None

    def accepted(self) -> Accepted | Outgoing:
        if self._accepted is None:
            call = self.call()
            if isinstance(call, Outgoing):
                return call
            self._accepted = _attempt(lambda: self.dialect.accept(call, self.settings.token_factor))
        return self._accepted

    def questions(self) -> list[Asked]:
        """The questions as rules see them. The list is empty if the request would be refused."""
        if self._questions is None:
            accepted = self.accepted() if self.purpose == "ask" else None
            if not isinstance(accepted, Accepted):
                return []
            view = StateView(accepted.state)
            model = (self.opened_call and self.opened_call.model) or accepted.model
            self._questions = [
                Asked._from_wire(name, fields, model, view, self.provider)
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
        if (call := self.opened_call) is None:
            return Incoming("GET", MODELS, headers, b"")
        headers |= {name: value for name, value in call.headers.items() if name.startswith("typesafe-")}
        headers["content-type"] = "application/json"
        return Incoming("POST", ASK, headers, compact(_with_images_inline(call.body)).encode())

    def json_for_the_log(self) -> bytes:
        """The request's JSON. A body that was never opened is logged only if it is small."""
        is_small = len(self.arrived.body) < _MAX_UNOPENED_BYTES
        if is_small and self.dialect.reshapes_requests:
            self.call()
        body = self._call.body if isinstance(self._call, Call) else self._body
        if isinstance(body, Body):
            return body.json
        return self.arrived.body if is_small else b""


def _with_images_inline(body: Body) -> Any:
    if not body.parts or not isinstance(body.document, dict):
        return body.document
    assets = {
        reference: {
            "format": "png" if data.startswith(b"\x89PNG") else "jpeg",
            "data_base64": base64.b64encode(data).decode(),
        }
        for reference, data in image_bytes(body).items()
    }
    return body.document | {"assets": assets}

"""Where a server keeps its routes, and what it wraps around a request and a reply."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from ..errors import ConfigurationError, InvalidRequestError, InvalidResponseError
from ..support.content import Images, as_json_value

_OWN_KEYS = ("model", "state", "questions", "assets", "input")


def encode_extra_body(options: Mapping[str, Any] | None) -> bytes:
    """Check a gateway's own top-level options, and write them as the `extra` of `Envelope.wrap`."""
    if options is None:
        return b""
    if not isinstance(options, Mapping):
        raise ConfigurationError(f"extra_body is a mapping, not {type(options).__name__}.")
    images: Images = {}
    try:
        members = as_json_value(options, "extra_body", images)
    except InvalidRequestError as error:
        raise ConfigurationError(str(error)) from None
    if images:
        raise ConfigurationError("extra_body cannot hold an Image. Put it in the state.")
    for key in members:
        if key in _OWN_KEYS:
            raise ConfigurationError(f"extra_body cannot set {key!r}, which the client writes itself.")
    return b"".join(b",%b:%b" % (to_json(key), to_json(value)) for key, value in members.items())


class Envelope:
    """The service's own routes and body, which most gateways share."""

    def routes(self, base_url: str) -> tuple[str, str | None]:
        """The URL for asking, and the URL for listing models if the host has one."""
        root = base_url.removesuffix("/v1/systemone").removesuffix("/v1")
        return f"{root}/v1/systemone", f"{root}/v1/models"

    def wrap(self, model: str, members: list[bytes], extra: bytes = b"") -> bytes:
        """A request's whole body, from the `members` of its `Payload`."""
        return b"".join([b'{"model":%b,' % to_json(model), *members, extra, b"}"])

    def unwrap(self, document: dict[str, Any]) -> dict[str, Any]:
        """The part of a reply that has the service's form."""
        return document


class Cloudflare(Envelope):
    """Cloudflare takes the request under `input`, and puts the reply under `result`, once or twice."""

    def routes(self, base_url: str) -> tuple[str, str | None]:
        return base_url.removesuffix("/ai/run") + "/ai/run", None

    def wrap(self, model: str, members: list[bytes], extra: bytes = b"") -> bytes:
        return b"".join([b'{"model":%b,"input":{' % to_json(model), *members, b"}", extra, b"}"])

    def unwrap(self, document: dict[str, Any]) -> dict[str, Any]:
        match document:
            case {"result": {"state": "Completed", "result": dict(inner)}}:
                return inner
            case {"result": {"answers": _} as inner} if inner.get("state", "Completed") == "Completed":
                return dict(inner)
        raise InvalidResponseError("Cloudflare's reply holds no completed result.")


class Clef(Cloudflare):
    """Cloudflare's own models take the service's body, and answer in Cloudflare's envelope."""

    wrap = Envelope.wrap


ENVELOPES = {"typesafe": Envelope(), "cloudflare": Cloudflare(), "clef": Clef()}

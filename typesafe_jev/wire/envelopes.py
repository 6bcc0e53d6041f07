"""Where a server keeps its routes, and what it wraps around a request and a reply."""

from typing import Any

from pydantic_core import to_json

from ..errors import InvalidResponseError


class Envelope:
    """The service's own, which most gateways share."""

    def routes(self, base_url: str) -> tuple[str, str | None]:
        """The URLs for asking and for listing models."""
        root = base_url.removesuffix("/v1/systemone").removesuffix("/v1")
        return f"{root}/v1/systemone", f"{root}/v1/models"

    def wrap(self, model: str, members: list[bytes]) -> bytes:
        return b"".join([b'{"model":%b,' % to_json(model), *members, b"}"])

    def unwrap(self, document: dict[str, Any]) -> dict[str, Any]:
        return document


class Cloudflare(Envelope):
    def routes(self, base_url: str) -> tuple[str, str | None]:
        return base_url.removesuffix("/ai/run") + "/ai/run", None

    def wrap(self, model: str, members: list[bytes]) -> bytes:
        return b"".join([b'{"model":%b,"input":{' % to_json(model), *members, b"}}"])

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

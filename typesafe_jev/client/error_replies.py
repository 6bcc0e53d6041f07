"""Keeping a failed reply on its error, for `error.body` and `error.headers`, with no credential in it."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from pydantic_core import from_json, to_json

from ..errors import ErrorReply
from ..support.locks import IMPORT_LOCK
from ..wire.failures import Reply

_REDACTED = "[redacted]"
_MAX_BODY_CHARACTERS = 1_000_000  # A batch keeps all its errors, and a reply may be 64 MiB long.
_CREDENTIAL_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})


def redacted_reply(reply: Reply, secrets: Iterable[str]) -> ErrorReply:
    """Return the reply's headers and body, with `[redacted]` wherever the server repeated a secret."""
    with IMPORT_LOCK:
        import httpx  # It is slow to import, so it is loaded only once a request is sent.

    spellings = _spellings_of(secrets)

    headers = {}
    for name, value in reply.headers.items():
        headers[name] = _REDACTED if name in _CREDENTIAL_HEADERS else _redact(value, spellings)

    body = reply.body
    with suppress(ValueError):
        # JSON can escape any character of a key. Writing it out again leaves one spelling to look for.
        body = to_json(from_json(body))
    text = _redact(body.decode(errors="replace"), spellings)
    # The text is shortened last, so that the cut cannot leave half of a key behind.
    return ErrorReply(httpx.Headers(headers, encoding="utf-8"), text[:_MAX_BODY_CHARACTERS])


def _spellings_of(secrets: Iterable[str]) -> list[str]:
    """Return each secret as it is written in plain text, in a JSON string and in a URL."""
    spellings: set[str] = set()
    for secret in secrets:
        in_json = to_json(secret).decode()[1:-1]
        in_url = quote(secret, safe="")
        spellings.update((secret, in_json, in_url))
    # The longest comes first, because one secret may contain another.
    return sorted(spellings, key=len, reverse=True)


def _redact(text: str, spellings: list[str]) -> str:
    for spelling in spellings:
        text = text.replace(spelling, _REDACTED)
    return text

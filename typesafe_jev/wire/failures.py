"""Telling a failed reply from a good one, by status and body together, and saying what to do about it."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic_core import from_json

from .. import errors
from ..errors import Advice, JevError, advised, detailed
from ..limits import MAX_REPLY_BYTES
from ..support.locks import IMPORT_LOCK
from .billing import read_request_id
from .providers import Provider


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def append_within_limit(body: bytearray, chunk: bytes) -> None:
    body += chunk
    if len(body) > MAX_REPLY_BYTES:
        raise errors.InvalidResponseError(f"The reply is over {MAX_REPLY_BYTES >> 20} MiB. {_CHECK_URL}")


# The error, what happened, and what to do.
_Verdict = tuple[type[JevError], str, str | Advice]

USE_SPLIT = Advice("split", "Use ask_split, or split=True in a batch.")
_SLOW_DOWN = Advice("rate_limit", "Allow a longer timeout, or set rate_limit.")
_LATER = "Try again later."
_CHECK_URL = "Check the base URL."
_BY_STATUS: dict[int, _Verdict] = {
    401: (errors.AuthenticationError, "The API key was not accepted", Advice("api_key", "Check api_key.")),
    402: (errors.CreditError, "The account has no credit", "Add credit, then run again."),
    403: (errors.PermissionDeniedError, "The key may not do this", "Check its permissions and the model."),
    404: (errors.EndpointError, "The server has no such route or model", "Check the base URL and the model."),
    405: (errors.EndpointError, "The route does not take this method", _CHECK_URL),
    407: (errors.ConfigurationError, "The proxy wants credentials", "Put them in HTTPS_PROXY."),
    408: (errors.ServerError, "The server gave up waiting for the request", _LATER),
    413: (errors.TooLargeError, "The request is too large", USE_SPLIT),
    429: (errors.RateLimitError, "The rate limit was reached", _SLOW_DOWN),
    451: (errors.RegionError, "The service is not offered in this region", "Call from one where it is."),
    529: (errors.OverloadedError, "The service is overloaded", _LATER),
}
_BY_CLASS: dict[int, _Verdict] = {
    3: (errors.EndpointError, "The server redirected, and the key is not sent on", "Use the final base URL."),
    4: (errors.InvalidRequestError, "The request was refused", "Correct it; a retry would not help."),
    5: (errors.ServerError, "The server failed", _LATER),
}
_FIREWALL: _Verdict = (
    errors.FirewallError,
    "A firewall blocked the request",
    "Text that looks like an attack, such as a shell command or a system path, sets it off; leave that out.",
)
_CONTENT_FILTER: _Verdict = (
    errors.FirewallError,
    "A content filter blocked this input",
    "Leave that part out, or change the gateway's guardrail.",
)
_IN_FLIGHT_BUDGET: _Verdict = (
    errors.RateLimitError,
    "Too much is under way for the account's balance",
    Advice("max_concurrency", "Lower max_concurrency, or add credit."),
)
# An error's own name outranks the status, which gateways change.
_STATUS_BY_NAME = {
    "authentication_error": 401,
    "billing_error": 402,
    "insufficient_funds": 402,
    "insufficient_quota": 402,
    "budget_exceeded": 402,
    "max_tokens_exceeded": 413,
    "exceed_context_size_error": 413,
    "context_length_exceeded": 413,
    "state_truncated": 413,
    "internal_error": 500,
    "model_unavailable": 503,
    "system_overloaded": 529,
    # Cloudflare's codes.
    "10000": 401,
    "2021": 402,
    "4006": 402,
    "5021": 413,
}
# Where a host gives these errors no name, or a relay has dropped it, only the wording is left.
_TOO_LARGE = (
    r"max_tokens_exceeded|too large to process|has \d+ tokens; expected|too many (input )?tokens"
    r"|(prompt|input) is too long|maximum context length"
    r"|(exceed(s|ed)?|not fit( in)?|longer than) (the |this )?(available |model's |maximum )*context"
    r"|context.?(length|window|size).{0,12}exceeded"
)
_NO_CREDIT = (
    r"budget has been exceeded|exceeded.?budget|insufficient (credits?|balance|funds|quota)"
    r"|(out of|requires more) credits?|used up your daily|credit balance is too low"
)
# These three start the message, or follow the prefix of a gateway that relays it.
_NO_SUCH_MODEL = (
    r"(^|: )(unknown model\b|invalid model name|no such model|model must be clef"
    r"|(the )?model (\S+ )?(not found|does not exist)|\S+ is not a valid model)"
)
_NO_KEY_DATABASE = r"(^|: )no connected db"  # LiteLLM without a database says this of any key but its own.
_BLOCKED_INPUT = r"(^|: )request blocked( by content filter|: prompt injection)"
_MESSAGE_LENGTH = 500
# A piece of a URL that cannot be a token: it is short, or it is words in lower case.
_PLAIN_IN_URL = re.compile(r".{0,7}|[a-z@._-]{0,19}\d?")


def read_document(reply: Reply, secrets: Sequence[str], provider: Provider, url: str = "") -> dict[str, Any]:
    """The JSON object of a successful reply to `url`. Any other reply raises the error that fits it."""
    try:
        document = from_json(reply.body)
    except ValueError:
        document = None
    succeeded = 200 <= reply.status < 300
    if succeeded and isinstance(document, dict):
        if "answers" in document or not (document.get("error") or document.get("errors")):
            return document
        succeeded = False  # Some gateways send an error under status 200.
    is_page = document is None and reply.body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if succeeded:
        what = "A web page came back" if is_page else "The reply is not a JSON object"
        error: JevError = errors.InvalidResponseError(f"{what}, where the API was expected. {_CHECK_URL}")
    else:
        error = _classify(reply, document, is_page, [*secrets, *secrets_in_url(url)], provider, url)
    request_id = read_request_id(reply.headers, document, provider)
    raise detailed(error, status=reply.status, request_id=request_id, retry_after=retry_after(reply))


def _classify(
    reply: Reply, document: object, is_page: bool, secrets: Sequence[str], provider: Provider, url: str
) -> JevError:
    text = reply.body[:20_000].decode(errors="replace")
    if is_page:
        title = re.search(r"<title>([^<]*)", text, re.I)
        name, message = "", title[1] if title else "a web page"
    else:
        name, message = _explain(text if document is None else document)
    status = _meant_status(reply.status, name, "" if is_page else message)
    limit_source = _limit_source(document)
    if limit_source == "openrouter_in_flight_budget":
        kind, what, advice = _IN_FLIGHT_BUDGET
    elif status == 403 and limit_source:
        kind, what, advice = _BY_STATUS[402]
    elif status == 403 and (is_page or message.startswith("error code:")):
        kind, what, advice = _FIREWALL
    elif status == 403 and re.search(_BLOCKED_INPUT, message, re.I):
        kind, what, advice = _CONTENT_FILTER
    else:
        unknown = (errors.InvalidResponseError, "The reply holds no answers", _CHECK_URL)
        kind, what, advice = _BY_STATUS.get(status) or _BY_CLASS.get(status // 100, unknown)
    if kind is errors.AuthenticationError and provider.key_variables:
        variable = provider.key_variables[0]
        advice = Advice("api_key", f"Check api_key or {variable}.", variable)
    # An unknown model keeps the class of its status, which callers catch, but no other request can succeed.
    lacks_model = status in (400, 404, 422) and _says_no_such_model(name, message)
    if lacks_model:
        what, advice = "The host has no such model", "Check the model's name."
    if url and reply.status in (404, 405):
        what += f" at {one_line(urlsplit(url).path or '/', secrets)}"
    said = one_line(message, secrets).rstrip(".")
    detail = f"HTTP {reply.status}: {said}" if said else f"HTTP {reply.status}"
    if isinstance(advice, Advice):
        error = advised(kind(f"{what} ({detail})."), advice)
    else:
        error = kind(f"{what} ({detail}). {advice}")
    if lacks_model:
        error.fatal = True
    return error


def secrets_in_url(url: str) -> list[str]:
    """The pieces of a URL's path and query that may be a token. A server's message may repeat them."""
    parts = urlsplit(url)
    pieces = parts.path.split("/") + [pair.partition("=")[2] or pair for pair in parts.query.split("&")]
    return [piece for piece in pieces if not _PLAIN_IN_URL.fullmatch(piece)]


def _meant_status(sent: int, name: str, message: str) -> int:
    """The status that the error's name or wording stands for, whichever one the host sent."""
    status = _STATUS_BY_NAME.get(name, sent)
    if status < 300 and re.fullmatch(r"[45][0-9][0-9]", name):
        status = int(name)
    if name == "mock_error":
        return status
    if status == 403 and re.search(_BLOCKED_INPUT, message, re.I):
        return status  # The rest of the message is a filter's label, which can say anything.
    if status in (400, 403, 413, 422, 429, 500) and re.search(_NO_CREDIT, message, re.I):
        return 402
    if status in (400, 422, 500) and re.search(_TOO_LARGE, message, re.I):
        return 413
    if status == 400 and re.search(_NO_KEY_DATABASE, message, re.I):
        return 401
    return status


def _says_no_such_model(name: str, message: str) -> bool:
    if name == "mock_error":
        return False
    return name == "model_not_found" or re.search(_NO_SUCH_MODEL, message, re.I) is not None


def _limit_source(document: object) -> str | None:
    """Which of OpenRouter's budgets refused the request, if one did."""
    match document:
        case {"error": {"metadata": {"limit_source": str(source)}}}:
            return source
    return None


def _explain(body: object, depth: int = 0) -> tuple[str, str]:
    """The error's name and message, from any known envelope. Only known fields are read, because the
    others may repeat the caller's state."""
    if depth > 8:
        return "", ""
    match body:
        case str(text):
            return _explain_text(text, depth)
        case {"error": str(text), "code": str(code)}:  # Ollaya's, whose codes are in capitals.
            name, message = _explain_text(text, depth)
            return name or code.lower(), message
        case {"detail": inner} | {"error": dict() | str() as inner} | {"errors": [inner, *_]}:
            return _explain(inner, depth + 1)
        case {"error_type": "mock_error", "message": str(text)}:
            return "mock_error", text
        case dict(fields):
            name = str(fields.get("error_type") or fields.get("type") or fields.get("code") or "")
            inner_name, message = _explain(fields.get("message") or fields.get("title"), depth + 1)
            return inner_name or name, message
        case list(entries):
            return "", "; ".join(_violation(entry) for entry in entries[:3] if isinstance(entry, dict))
    return "", ""


def _explain_text(text: str, depth: int) -> tuple[str, str]:
    """Gateways relay the service's JSON inside their own message."""
    start = re.search(r'\{\s*\\?"|\[\s*\{', text)
    if start is None:
        return "", text
    try:
        name, message = _explain(from_json(text[start.start() :], allow_partial=True), depth + 1)
    except ValueError:
        name = "max_tokens_exceeded" if "max_tokens_exceeded" in text else ""
        message = ""
    return name, text[: start.start()] + message


def _violation(entry: dict[str, Any]) -> str:
    path = entry.get("loc") or entry.get("path")
    steps = [str(step) for step in path if step != "body"] if isinstance(path, list) else []
    if "state" in steps[:1]:
        steps = ["state"]  # Deeper steps are the state's own keys.
    return f"{'.'.join(steps) or 'body'}: {entry.get('msg') or entry.get('message')}"


def one_line(text: str, secrets: Sequence[str]) -> str:
    """Someone else's text, made short and safe for a log or a terminal."""
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: _MESSAGE_LENGTH * 4]).split())
    return text if len(text) <= _MESSAGE_LENGTH else text[:_MESSAGE_LENGTH] + "…"


def retry_after(reply: Reply) -> float | None:
    """The wait that the server asked for, in seconds. An unusable value counts as absent."""
    for header, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(reply.headers.get(header, "")) / unit
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    moment = _http_date(reply.headers.get("retry-after", ""))
    if moment is None:
        return None
    # Against the server's own clock where it gives one, since ours may differ.
    seconds = moment - (_http_date(reply.headers.get("date", "")) or time.time())
    return seconds if seconds >= 0 else None


def _http_date(text: str) -> float | None:
    with IMPORT_LOCK:
        from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None

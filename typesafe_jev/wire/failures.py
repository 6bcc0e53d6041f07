"""Telling a failed reply from a good one, and turning it into an error that says what to do.

The HTTP status alone is not enough. Gateways change statuses, relay the service's error inside their own, and
sometimes send an error under status 200. So a failed reply is read in three steps:

1. `_name_and_message` finds the error's own name and message, in whichever form the host wrote them.
2. `_intended_status` decides which status the error stands for. A known name or wording overrides the status
   that was sent.
3. `_verdict_for` picks the class of the error, and its advice.

A server's message may repeat a key or the caller's state. So only known fields of the body go into an error's
message, and the secrets are removed from them.
"""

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


# A verdict is the class of the error, a sentence on what happened, and advice on what to do.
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
# For any other status, its first digit decides.
_BY_FIRST_DIGIT: dict[int, _Verdict] = {
    3: (errors.EndpointError, "The server redirected, and the key is not sent on", "Use the final base URL."),
    4: (errors.InvalidRequestError, "The request was refused", "Correct it; a retry would not help."),
    5: (errors.ServerError, "The server failed", _LATER),
}
_NO_ANSWERS: _Verdict = (errors.InvalidResponseError, "The reply holds no answers", _CHECK_URL)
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
# The next three patterns match only at the start of a message, or after the prefix that a relay puts there.
_NO_SUCH_MODEL = (
    r"(^|: )(unknown model\b|invalid model name|no such model|model must be clef"
    r"|(the )?model (\S+ )?(not found|does not exist)|\S+ is not a valid model)"
)
# If LiteLLM has no database of keys, this is its reply to any key except its master key.
_NO_KEY_DATABASE = r"(^|: )no connected db"
_BLOCKED_INPUT = r"(^|: )request blocked( by content filter|: prompt injection)"
_MESSAGE_LENGTH = 500
_MAX_NESTING = 8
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
        error = _error_for(reply, document, is_page, [*secrets, *secrets_in_url(url)], provider, url)
    request_id = read_request_id(reply.headers, document, provider)
    raise detailed(error, status=reply.status, request_id=request_id, retry_after=retry_after(reply))


def _error_for(
    reply: Reply, document: object, is_page: bool, secrets: Sequence[str], provider: Provider, url: str
) -> JevError:
    text = reply.body[:20_000].decode(errors="replace")
    if is_page:
        title = re.search(r"<title>([^<]*)", text, re.I)
        name = ""
        message = title[1] if title else "a web page"
        status = reply.status  # A web page is not from the API, so its wording is not interpreted.
    else:
        name, message = _name_and_message(text if document is None else document)
        status = _intended_status(reply.status, name, message)

    error_class, summary, advice = _verdict_for(status, message, document, is_page)
    if error_class is errors.AuthenticationError and provider.key_variables:
        variable = provider.key_variables[0]
        advice = Advice("api_key", f"Check api_key or {variable}.", variable)
    lacks_model = status in (400, 404, 422) and _says_no_such_model(name, message)
    if lacks_model:
        summary = "The host has no such model"
        advice = "Check the model's name."
    if url and reply.status in (404, 405):
        path = urlsplit(url).path or "/"
        summary += f" at {one_line(path, secrets)}"

    detail = f"HTTP {reply.status}"
    if safe_message := one_line(message, secrets).rstrip("."):
        detail += f": {safe_message}"
    what_happened = f"{summary} ({detail})."
    wait = retry_after(reply) or 0
    if error_class is errors.RateLimitError and wait >= 1:
        # The advice is to allow a longer timeout, so the user needs to know how long.
        what_happened += f" The host asked for a wait of {math.ceil(wait):,} s."
    if isinstance(advice, Advice):
        error = advised(error_class(what_happened), advice)
    else:
        error = error_class(f"{what_happened} {advice}")
    if lacks_model:
        # The error keeps the class for its status, because callers catch that class. But it is fatal, since
        # no other request for this model can succeed.
        error.fatal = True
    return error


def _verdict_for(status: int, message: str, document: object, is_page: bool) -> _Verdict:
    exceeded_budget = _exceeded_openrouter_budget(document)
    if exceeded_budget == "openrouter_in_flight_budget":
        return _IN_FLIGHT_BUDGET
    if status == 403:  # Hosts use this status for much else than a lack of permission.
        if exceeded_budget:
            return _BY_STATUS[402]
        if is_page or message.startswith("error code:"):
            return _FIREWALL
        if re.search(_BLOCKED_INPUT, message, re.I):
            return _CONTENT_FILTER
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    return _BY_FIRST_DIGIT.get(status // 100, _NO_ANSWERS)


def secrets_in_url(url: str) -> list[str]:
    """The pieces of a URL's path and query that may be a token. A server's message may repeat them."""
    parts = urlsplit(url)
    pieces = parts.path.split("/")
    for parameter in parts.query.split("&"):
        value = parameter.partition("=")[2]
        pieces.append(value or parameter)
    return [piece for piece in pieces if not _PLAIN_IN_URL.fullmatch(piece)]


def _intended_status(sent: int, name: str, message: str) -> int:
    """The status that the error's name or wording stands for, whichever one the host sent."""
    status = _STATUS_BY_NAME.get(name, sent)
    if status < 300 and re.fullmatch(r"[45][0-9][0-9]", name):
        status = int(name)  # The error came under status 200, and its code is the real status.
    if name == "mock_error":
        return status  # This is the mock's own message, which may quote anything.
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


def _exceeded_openrouter_budget(document: object) -> str | None:
    """Which of OpenRouter's budgets refused the request, if one did."""
    match document:
        case {"error": {"metadata": {"limit_source": str(source)}}}:
            return source
    return None


def _name_and_message(body: object, depth: int = 0) -> tuple[str, str]:
    """The error's name and its message, from a body in any known form. Either may be empty.

    Only known fields are read, because the others may repeat the caller's state.
    """
    if depth > _MAX_NESTING:
        return "", ""
    match body:
        case str(text):
            return _name_and_message_in_text(text, depth)
        case {"error": str(text), "code": str(code)}:  # This is Ollaya's form. Its codes are in capitals.
            name, message = _name_and_message_in_text(text, depth)
            return name or code.lower(), message
        case {"detail": inner} | {"error": dict() | str() as inner} | {"errors": [inner, *_]}:
            return _name_and_message(inner, depth + 1)
        case {"error_type": "mock_error", "message": str(text)}:
            return "mock_error", text
        case dict(fields):
            name = str(fields.get("error_type") or fields.get("type") or fields.get("code") or "")
            # The message may hold a relayed error, whose name is more specific than the gateway's.
            inner_name, message = _name_and_message(fields.get("message") or fields.get("title"), depth + 1)
            return inner_name or name, message
        case list(entries):
            violations = [_describe_violation(entry) for entry in entries[:3] if isinstance(entry, dict)]
            return "", "; ".join(violations)
    return "", ""


def _name_and_message_in_text(text: str, depth: int) -> tuple[str, str]:
    """Read a message that may end in JSON, as when a gateway relays the service's error inside its own."""
    json_start = re.search(r'\{\s*\\?"|\[\s*\{', text)
    if json_start is None:
        return "", text
    prefix = text[: json_start.start()]
    try:
        # The gateway may have cut the JSON off.
        relayed = from_json(text[json_start.start() :], allow_partial=True)
    except ValueError:
        # The JSON is dropped, because it may repeat the state. This one name is still worth looking for.
        name = "max_tokens_exceeded" if "max_tokens_exceeded" in text else ""
        return name, prefix
    name, message = _name_and_message(relayed, depth + 1)
    return name, prefix + message


def _describe_violation(entry: dict[str, Any]) -> str:
    """One entry of a validation error, as the path of the field and what is wrong with it."""
    path = entry.get("loc") or entry.get("path")
    steps = []
    if isinstance(path, list):
        steps = [str(step) for step in path if step != "body"]
    if steps and steps[0] == "state":
        steps = ["state"]  # The deeper steps are the keys of the caller's state, which may be private.
    field = ".".join(steps) or "body"
    problem = entry.get("msg") or entry.get("message")
    return f"{field}: {problem}"


def one_line(text: str, secrets: Sequence[str]) -> str:
    """Someone else's text, made short and safe for a log or a terminal."""
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    # Only the start is cleaned. It is longer than what is kept, because runs of spaces are about to shrink.
    start = text[: _MESSAGE_LENGTH * 4]
    printable = "".join(character if character.isprintable() else " " for character in start)
    text = " ".join(printable.split())
    return text if len(text) <= _MESSAGE_LENGTH else text[:_MESSAGE_LENGTH] + "…"


def retry_after(reply: Reply) -> float | None:
    """The wait that the server asked for, in seconds. An unusable value counts as absent."""
    for header, units_per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(reply.headers.get(header, "")) / units_per_second
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    moment = _http_date(reply.headers.get("retry-after", ""))
    if moment is None:
        return None
    # The wait is measured by the server's clock if the reply has a date, since our clock may differ.
    now = _http_date(reply.headers.get("date", "")) or time.time()
    seconds = moment - now
    return seconds if seconds >= 0 else None


def _http_date(text: str) -> float | None:
    with IMPORT_LOCK:
        from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None

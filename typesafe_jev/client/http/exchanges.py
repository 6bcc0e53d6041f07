"""One HTTP exchange through an httpx transport, ours or the caller's, within its limits of time and size."""

import ssl
from collections.abc import Iterable
from functools import lru_cache

import httpx

from ...errors import InvalidResponseError
from ...support.locks import ThreadSignal
from ...wire.failures import Reply, append_within_limit
from .. import clock
from ..flows.steps import ExchangeFailed, Send

try:
    from socksio import SOCKSError

    _PROXY_ERRORS: tuple[type[Exception], ...] = (httpx.ProxyError, SOCKSError)  # httpx does not wrap it.
except ImportError:
    _PROXY_ERRORS = (httpx.ProxyError,)

TRANSPORT_ERRORS: tuple[type[Exception], ...] = (httpx.RequestError, OSError, *_PROXY_ERRORS)

_parsed_url = lru_cache(maxsize=32)(httpx.URL)


def request_for(send: Send, **extensions: object) -> httpx.Request:
    extensions["timeout"] = dict.fromkeys(("connect", "read", "write", "pool"), send.seconds)
    # The body is passed as a stream, so that httpx does not work out headers that we have set already.
    body = httpx.ByteStream(send.body)
    request = httpx.Request(
        send.method,
        _parsed_url(send.url),
        headers=send.host.headers.reveal() | send.headers,
        stream=body,
        extensions=extensions,
    )
    request.read()  # For transports that look at `content`.
    return request


def headers_of(response: httpx.Response) -> dict[str, str]:
    headers = {}
    for name, value in response.headers.raw:
        headers[name.decode("latin-1").lower()] = value.decode("latin-1")
    if "," in headers.get("content-encoding", ""):  # A few bytes could unpack to gigabytes in one step.
        raise InvalidResponseError("The reply is compressed more than once. Check the base URL.")
    return headers


def exchange_failed(error: Exception) -> ExchangeFailed:
    # The HTTP libraries wrap the operating system's error, often without its message.
    inner: BaseException | None = error
    while inner is not None and not isinstance(inner, OSError):
        inner = inner.__cause__ or inner.__context__
    return ExchangeFailed(
        inner or error,
        untrusted=isinstance(inner, ssl.SSLCertVerificationError),
        timed_out=isinstance(error, httpx.TimeoutException | TimeoutError),
        unsent=isinstance(error, (httpx.ConnectError, httpx.ConnectTimeout, *_PROXY_ERRORS)),
        at_proxy=isinstance(error, _PROXY_ERRORS),
    )


def _chunks(response: httpx.Response, headers: dict[str, str]) -> Iterable[bytes]:
    """Return the body's chunks. httpx's decoding is skipped if it can be, as it costs 5% of a small call."""
    plain = "content-encoding" not in headers and not response.is_stream_consumed
    if plain and isinstance(response.stream, httpx.SyncByteStream):
        return response.stream
    return response.iter_bytes()


class BlockingExchanges:
    """Makes exchanges through any blocking transport.

    Such a transport cannot be interrupted, so the deadline is checked each time that some of the body
    arrives.
    """

    def __init__(self) -> None:
        self._aborted = ThreadSignal()
        self.deadline = 0.0

    def arm(self, seconds: float) -> None:
        self.deadline = clock.now() + seconds
        self._aborted = ThreadSignal()

    def exchange(self, send: Send) -> Reply:
        return self.exchange_through(send.host.transport, send)

    def exchange_through(self, transport: httpx.BaseTransport, send: Send) -> Reply:
        body = bytearray()
        try:
            # `sleep` lets an in-process transport, such as the mock's, wait in a way that `abort` ends.
            response = transport.handle_request(request_for(send, sleep=self._aborted.wait))
            try:
                headers = headers_of(response)
                for chunk in _chunks(response, headers):
                    append_within_limit(body, chunk)
                    # A complete reply is kept, however late it is.
                    if clock.now() > self.deadline and str(len(body)) != headers.get("content-length"):
                        raise TimeoutError
            finally:
                response.close()
        except TRANSPORT_ERRORS as error:
            raise exchange_failed(error) from None
        return Reply(response.status_code, headers, bytes(body))

    def abort(self) -> None:
        self.deadline = 0.0
        self._aborted.set()

    def close(self) -> None:
        """The caller's transport is shared, so the client closes it."""

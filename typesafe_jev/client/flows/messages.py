"""The two kinds of message that a host is sent: `Ask` and `ListModels`.

A message belongs to one host. It writes the HTTP request for that host, and reads that host's reply.
"""

import gzip
import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic_core import to_json

from ...answers import Model, Response, Usage
from ...errors import JevError, TooLargeError, detailed
from ...limits import Limits
from ...tokens.request import count_payload
from ...wire.billing import read_request_id, read_usage
from ...wire.failures import Reply
from ...wire.fitting import fit_to_host
from ...wire.model_names import may_change_model
from ...wire.models import read_models
from ...wire.reply import read_answers
from ...wire.request import Payload, shaped
from ...wire.unseen import require_all_was_read
from ..cache_file import CachePlace
from .state import HostModel
from .steps import Flow, Work

T_co = TypeVar("T_co", covariant=True)

_MIN_BYTES_TO_COMPRESS = 1024
_MOCK_HEADER = "x-jev-mock"


class Written(NamedTuple):
    """An HTTP request, ready to send."""

    method: str
    url: str
    headers: dict[str, str]
    """Sent in addition to the host's own headers."""
    body: bytes


class Message(Protocol[T_co]):
    target: HostModel

    def write(self) -> Flow[Written]: ...

    def read(self, reply: Reply, document: dict[str, Any], bill: Callable[[Usage], None]) -> T_co:
        """Turn a successful reply into a result. `document` is the reply's body as parsed JSON.

        `bill` must be called as soon as the cost is known, even if the answers are then refused.
        """


class Ask:
    """A request for answers.

    The constructor raises `InvalidRequestError` if the host cannot take the payload. `keep` receives the
    answer the moment it is read, before anything else can fail. `repeat` is the number from
    `Call.count_repeat`.
    """

    def __init__(
        self,
        target: HostModel,
        payload: Payload,
        keep: Callable[[Response[Any]], None] | None = None,
        repeat: int = 0,
    ) -> None:
        self.target = target
        self._keep = keep
        self._repeat = repeat
        self._host = target.host.settings
        self._payload = fit_to_host(payload, target.provider)
        self._url = self._host.ask_url + target.provider.path
        self._body = b""

    def body(self) -> bytes:
        """Return the request's body. It is built on first use, so an unused fallback costs nothing."""
        if not self._body:
            envelope = self.target.provider.envelope
            self._body = envelope.wrap(self.target.model, self._payload.members, self._host.extra_body)
        return self._body

    def cache_place(self) -> CachePlace:
        """Where the cache keeps this host's answer."""
        host = self._host
        model = self.target.model
        endpoint = host.cache_endpoint(self._url)
        alias_key = _digest(endpoint, to_json(model)) if may_change_model(model) else None
        return CachePlace(_digest(endpoint, self.body()), alias_key, host.name, host.is_mock)

    def write(self) -> Flow[Written]:
        host = self._host
        payload = self._payload
        body = self.body()
        # A split is planned for the first host's limits, so a fallback's own limits are checked here.
        if host.position > 0 and host.given_limits:
            yield Work(partial(_require_within, host.given_limits, payload, host.name))
        headers = {"content-type": "application/json"}
        if payload.images or payload.encoded_questions.has_box:
            headers["typesafe-danger-zone-images"] = "true"
        if self._repeat and host.is_mock:
            headers["x-jev-mock-repeat"] = str(self._repeat)
        if host.compression and self.target.provider.reads_gzip and len(body) >= _MIN_BYTES_TO_COMPRESS:
            body = yield Work(partial(gzip.compress, body, 5, mtime=0))
            headers["content-encoding"] = "gzip"
        headers["content-length"] = str(len(body))
        return Written("POST", self._url, headers, body)

    def read(self, reply: Reply, document: dict[str, Any], bill: Callable[[Usage], None]) -> Response[Any]:
        provider = self.target.provider
        asked_model = self.target.model
        questions = self._payload.encoded_questions
        request_id = read_request_id(reply.headers, document, provider)
        usage = None
        try:
            document = provider.envelope.unwrap(document)
            usage = read_usage(reply.headers, document, provider)
            bill(usage)
            named_model = document.get("model")
            model = named_model if isinstance(named_model, str) else asked_model
            # Some providers' replies do not reliably name the model that read the input.
            model_that_read = model if provider.names_model else asked_model
            require_all_was_read(self._payload, document, model_that_read, provider.cuts_at)
            plain_answers = read_answers(document.get("answers"), questions, consume=True)
            answers = shaped(plain_answers, questions.shape)
        except JevError as error:
            raise detailed(error, usage=usage, status=reply.status, request_id=request_id) from None
        response = Response(
            answers=answers,
            usage=usage,
            model=model,
            request_id=request_id,
            host=self._host.name,
            mock=_MOCK_HEADER in reply.headers,
        )
        if self._keep:
            self._keep(response)
        return response


class ListModels:
    def __init__(self, target: HostModel, url: str) -> None:
        self.target = target
        self._url = url

    def write(self) -> Flow[Written]:
        yield from ()  # This makes the method a generator, as every flow is.
        return Written("GET", self._url, {}, b"")

    def read(self, reply: Reply, document: dict[str, Any], bill: Callable[[Usage], None]) -> list[Model]:
        return read_models(document)


def _digest(endpoint: str, content: bytes) -> bytes:
    return hashlib.sha256(b"%b\n%b" % (endpoint.encode(), content)).digest()


def _require_within(limits: Limits, payload: Payload, host: str) -> None:
    count = count_payload(payload)
    questions = len(payload.encoded_questions.ids)
    too_many = limits.questions is not None and questions > limits.questions
    if too_many or count.longest > limits.longest or count.total > limits.total:
        raise TooLargeError(f"The request is over the limits given for the fallback {host}.")

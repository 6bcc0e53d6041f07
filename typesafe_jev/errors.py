"""Every error the SDK raises: one class for each thing a caller would do differently.

JevError
    ConfigurationError      fix the client's settings
        EndpointError       the base URL leads somewhere else
    InvalidRequestError     fix the state or the questions
        TooLargeError       split the input
    AuthenticationError     fix the key
    PermissionDeniedError   the key may not do this
    CreditError             add credit
    RegionError             call from elsewhere
    FirewallError           this content is blocked; other content is not
    BudgetError             raise the client's budget
    RateLimitError          try later (retried)
    ServerError             try later (retried)
        OverloadedError
    NetworkError            check the connection (retried)
    DeadlineError           allow more time
    InvalidResponseError    do not trust this reply
        RefusalError        a gateway's model declined to answer
    CacheError              move or delete the cache file
    DiffError               produce the diff differently
    IncompleteError         some parts of a split were not judged
    BatchError              a batch stopped early
    NotJudgedError          the answer being read does not exist
    FieldsError             the caller's model refuses the answers
    PolicyError             the policy does not cover this; see `policy`
"""

from __future__ import annotations

import json
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from collections.abc import Mapping, Sized

    from .answers import Cell, Response, Usage
    from .groups.fields import FieldsAnswer
    from .split.results import SplitResult

E = TypeVar("E", bound="JevError")

Setting: TypeAlias = Literal[
    "api_key",
    "attempt_timeout",
    "base_url",
    "budget",
    "fallback",
    "give_up_after",
    "headers",
    "limits",
    "max_concurrency",
    "model",
    "rate_limit",
    "split",
    "timeout",
    "verify",
]


class Advice(NamedTuple):
    """A setting that the user could change to avoid an error.

    The `jev` command replaces `sentence` with advice that names its own flag for that setting.
    """

    setting: Setting
    sentence: str
    """What the error's message tells a Python caller to do."""
    variable: str | None = None
    """The environment variable that holds the setting, where that depends on the provider."""


class ErrorReply:
    """The headers and body of the reply that caused an error. Credentials have been taken out of both.

    A server may repeat the caller's state in its reply. So this class shows nothing in its `repr`, has no
    `__dict__` for an error tracker to record, and is pickled as None.
    """

    __slots__ = ("headers", "text")

    def __init__(self, headers: Mapping[str, str], text: str) -> None:
        self.headers = headers
        self.text = text

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


class JevError(Exception):
    """The base of every error that the SDK raises. No error holds a credential, and all can be pickled.

    Example:
        ```python
        try:
            response = jev.ask(ticket, Triage)
        except JevError as error:
            print("Not judged:", error, error.status, error.request_id)
        ```
    """

    fatal: bool = False
    """True if any other request would meet this error too. A batch or a split then stops sending.

    A `BatchError` or an `IncompleteError` is fatal if its cause is.
    """
    status: int | None = None
    """The HTTP status, if a reply arrived."""
    request_id: str | None = None
    """The id that the server gave the request, if it gave one."""
    retry_after: float | None = None
    """The seconds that the server asked the client to wait, if it did."""
    usage: Usage | None = None
    """What was billed in spite of the error."""
    _advice: tuple[Advice, ...] = ()
    _cells: Mapping[str, Cell] = MappingProxyType({})
    _reply: ErrorReply | None = None

    @property
    def body(self) -> Any:
        """The body of the reply that `status` came from: parsed JSON, or else text.

        It is None if the body was empty or no reply arrived. A body of over a million characters is cut to
        that length, and comes as text. Your credentials are replaced by `[redacted]`.

        The body may repeat your state, so take care where you write it. It is never part of the error's
        message, `repr` or traceback, and pickling the error leaves it behind.
        """
        reply = self._find_reply()
        if reply is None or not reply.text:
            return None
        try:
            return json.loads(reply.text)
        except (ValueError, RecursionError):
            return reply.text

    @property
    def headers(self) -> Mapping[str, str]:
        """The headers of the reply that `status` came from. A name can be looked up in any letter case.

        The mapping is empty if no reply arrived. Your credentials and any cookies are replaced by
        `[redacted]`. Like `body`, the headers stay out of messages and pickles.
        """
        reply = self._find_reply()
        return {} if reply is None else reply.headers

    def _find_reply(self) -> ErrorReply | None:
        # The error of a batch or a split takes its status from its cause, so it takes the reply too.
        if self._reply is None and self.status is not None and isinstance(self.__cause__, JevError):
            return self.__cause__._find_reply()
        return self._reply

    def row(self, *, probabilities: bool = False) -> dict[str, Cell]:
        """Return the error as a row with one column, `error`.

        So every result of a batch with `return_errors=True` has a `row()`. If the batch has a policy, the row
        has the policy's columns too, and lists every question as `unsure`.

        Args:
            probabilities: This has no effect. It is accepted because a response's `row` accepts it.
        """
        return {**self._cells, "error": f"{type(self).__name__}: {self}"}


def detailed(error: E, /, **attributes: object) -> E:
    """Set attributes on the error and return it. An exception pickles its attributes with no extra code."""
    vars(error).update(attributes)
    return error


def with_reply(error: E, reply: ErrorReply | None) -> E:
    """Keep the reply that caused the error, for its `body` and `headers`."""
    error._reply = reply
    return error


def with_policy_cells(error: E, cells: Mapping[str, Cell]) -> E:
    """Give the error the cells that a policy adds to its `row()`."""
    error._cells = cells
    return error


def advice_of(error: JevError) -> tuple[Advice, ...]:
    """Return each piece of advice that the error's message includes."""
    return error._advice


def advised(error: E, advice: Advice) -> E:
    """End the error's message with the advice, and record which setting that is about."""
    error.args = (f"{error} {advice.sentence}",)
    error._advice += (advice,)
    return error


def quoting(error: E, quoted: JevError) -> E:
    """Add another error's message to the end of this error's, and take over its advice too."""
    error.args = (f"{error} {quoted}",)
    error._advice += quoted._advice
    return error


def reworded(error: E, message: str) -> E:
    """Return a copy of the error with another message and no notes.

    An exception collects a traceback when it is raised, so calls that share a failure each need a copy.
    """
    details = {name: value for name, value in vars(error).items() if name != "__notes__"}
    return detailed(type(error)(message), **details)


def with_responses(error: BaseException, responses: Sized) -> BaseException:
    """Attach the answers that have arrived to an exception that is not ours, such as Ctrl-C.

    The exception is not wrapped, so the caller's `except` clauses still match it.
    """
    attributes = vars(error)  # Set directly, since the exception may be frozen.
    earlier = attributes.get("responses")
    if earlier is responses:  # The same exception is being raised again.
        return error
    if earlier:  # These come from a batch that ran inside this batch's source or functions.
        attributes.setdefault("inner_responses", []).append(earlier)
    if responses:
        note = f"{len(responses)} answers had arrived. They are in this exception's `responses`."
        attributes.setdefault("__notes__", []).append(note)
    attributes["responses"] = responses
    return error


class ConfigurationError(JevError):
    """A setting is missing or unusable, or the client is closed."""

    fatal = True


class EndpointError(ConfigurationError):
    """The base URL redirects, or has no such route."""


class InvalidRequestError(JevError):
    """The request was refused, here or by the server, and would be refused again.

    It is `fatal` if the host has no such model.
    """


class TooLargeError(InvalidRequestError):
    """The input is over a limit of tokens or bytes."""

    tokens: int | None = None
    """The request's size as the client counts it, if it was counted."""
    limit: int | None = None
    """The limit that `tokens` is over, if it is over one that the client knows."""


class AuthenticationError(JevError):
    """The key is missing or wrong."""

    fatal = True


class PermissionDeniedError(JevError):
    """The key is valid but not allowed this model or route."""

    fatal = True


class CreditError(JevError):
    """The account has no credit."""

    fatal = True


class RegionError(JevError):
    """The service is not offered where the call came from."""

    fatal = True


class FirewallError(JevError):
    """A firewall, or a gateway's content filter, blocked the request."""


class BudgetError(JevError):
    """Sending the request would pass the client's `budget`."""

    fatal = True


class RateLimitError(JevError):
    """The rate limit outlasted the retries or the time allowed."""


class ServerError(JevError):
    """The server failed on every attempt."""


class OverloadedError(ServerError):
    """The service reported heavy traffic on every attempt."""


class NetworkError(JevError):
    """The connection failed or broke on every attempt."""


class DeadlineError(JevError):
    """The call ran out of time."""


class InvalidResponseError(JevError):
    """The reply does not answer what was asked."""


class RefusalError(InvalidResponseError):
    """A gateway returned a refusal or an empty distribution in place of an answer."""


class CacheError(JevError):
    """The cache file is corrupt, foreign, newer than this release or out of reach."""

    fatal = True


class DiffError(JevError):
    """The input is not a diff that can be read whole."""

    line: int | None = None
    """The line of the input where reading stopped, from 1."""


class IncompleteError(JevError):
    """`ask_split` could not judge every part.

    Example:
        ```python
        try:
            result = jev.ask_split(diff, Review)
        except IncompleteError as error:
            for missing in error.result.unjudged:
                print(missing.part, missing.reason)
        ```
    """

    result: SplitResult[Any, Any]
    """Everything that was judged. Its `unjudged` lists the rest."""


class BatchError(JevError):
    """A batch stopped at an error.

    Example:
        ```python
        try:
            responses = jev.ask_many(tickets, Triage, key=lambda ticket: ticket["id"])
        except BatchError as stopped:
            print(stopped.key, stopped.error)
            responses = stopped.responses
        ```
    """

    error: JevError
    """What stopped it."""
    index: int
    """The position of the item that failed."""
    key: Any = None
    """Its key, if the batch has keys."""
    responses: dict[Any, Response[Any]]
    """The answers that arrived, by key or else by position. It omits any that a stream has already given."""


class NotJudgedError(JevError):
    """The code read the answer to a question, an option or a field that was never answered."""


class FieldsError(JevError, ValueError):
    """The model given to `Fields` refuses the answers. Pydantic's own error is the `__cause__`."""

    answers: FieldsAnswer[Any]
    """The reading behind each field."""

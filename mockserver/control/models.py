"""The shapes of the control API's queries and replies. Their docstrings appear in the OpenAPI document."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict


class RequestFilter(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    question: str | None = Field(default=None, description="The id of a question in the request.")
    status: int | None = Field(default=None, description="The status of the reply.")
    model: str | None = Field(default=None, description="The model as the request named it.")
    provider: str | None = Field(default=None, description="The provider whose route the request used.")
    rule: str | None = Field(default=None, description="The id of a rule that applied to the request.")


class Health(TypedDict):
    status: Literal["ok"]


class Done(TypedDict):
    pass


class NewInstance(TypedDict):
    """`url` is a base URL. A request that carries `api_key` reaches the instance too, whatever its URL."""

    id: str
    url: str
    api_key: str


class DeletedInstance(TypedDict):
    """`problems` has the instance's unread misses and its misspelt rules. They also fail `jev-mock run`."""

    problems: list[str]


class ListedRule(TypedDict):
    """`rule` is the JSON or TOML that made the rule. It is null for one that was written in Python."""

    id: str
    rule: dict[str, Any] | None
    description: str
    hits: int


class AddedRules(TypedDict):
    ids: list[str]
    rules: list[ListedRule]


class ListedRules(TypedDict):
    """The rules in the order that they are tried. `unused` has the descriptions of those with no hits."""

    rules: list[ListedRule]
    unused: list[str]


class ListedRequest(TypedDict):
    """`rules` has the ids of the rules that answered the request or applied a fault to it."""

    method: str
    path: str
    status: int
    headers: dict[str, str]
    faults: list[str]
    rules: list[str]
    provider: str
    model: Any
    state: Any
    questions: Any
    response: Any


class ListedRequests(TypedDict):
    """`count` is how many requests arrived. With a filter, it is how many in the log match the filter."""

    count: int
    requests: list[ListedRequest]
    errors: list[str]


class ListedErrors(TypedDict):
    errors: list[str]

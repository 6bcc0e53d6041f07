"""The control API's routes. One table drives both the serving and the OpenAPI document."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import webencodings
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from .. import instances
from ..core import Core
from ..environment import DUMMY_KEY
from ..errors import MockError, first_mistake
from ..log import LoggedRequest, question_ids_of, rule_ids_of
from ..rules.entries import AnswerRule, FaultRule, SequenceRule
from ..rules.rule import ScriptedRule
from ..rules.scenario import read_rules
from ..service.checks import bearer
from ..service.messages import Incoming, mock_error, shortened
from ..settings import Settings
from . import models

_MAX_BYTES = 2**20
_HOST = re.compile(r"[\w.:\[\]-]+", re.ASCII)


@dataclass(frozen=True)
class ControlRequest:
    server: Core
    core: Core
    """The mock that the request is for: the server's own, or an instance's."""
    incoming: Incoming
    id: str
    """The part of the request's path that stands for `{id}` in the route's path."""

    def document(self) -> Any:
        body = self.incoming.body
        if len(body) > _MAX_BYTES:
            raise MockError(f"A control request is at most {_MAX_BYTES >> 20} MiB.")
        try:
            text, _ = webencodings.decode(body, "utf-8", "strict")
            return from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise MockError(f"The body is not JSON: {error}.") from None


class Route(NamedTuple):
    method: str
    path: str
    serve: Callable[[ControlRequest], object]
    """The function that answers. Its name, docstring and return type also go in the OpenAPI document."""
    body: Any = None
    query: type[BaseModel] | None = None
    is_public: bool = False
    """A public route reveals and changes nothing, so anyone may call it, with no key."""


def health(_: ControlRequest) -> models.Health:
    """Says that the mock is ready."""
    return {"status": "ok"}


def create_instance(request: ControlRequest) -> models.NewInstance:
    """Makes a private mock, which starts with the server's scenario and settings."""
    headers = request.incoming.headers
    # The caller may know the server by another name or port than it listens on, as from a container.
    host = headers.get("host", "")
    if not _HOST.fullmatch(host):
        raise MockError("The request needs a Host header, from which the instance's URL is made.")
    instance = request.server.instances.create(request.server, bearer(headers) or DUMMY_KEY)
    return {"id": instance.id, "url": f"http://{host}{instances.PATH}{instance.id}", "api_key": instance.key}


def delete_instance(request: ControlRequest) -> models.DeletedInstance:
    """Deletes an instance, and gives the problems that should fail its test."""
    problems = request.server.instances.delete(request.id)
    if problems is None:
        raise mock_error(404, f"there is no instance {shortened(request.id, 60)!r}.")
    return {"problems": problems}


def _listed_rule(rule: ScriptedRule) -> models.ListedRule:
    return {"id": rule.id, "rule": rule.entry, "description": repr(rule), "hits": rule.hits}


def list_rules(request: ControlRequest) -> models.ListedRules:
    """Lists the rules with their hits."""
    listed = [_listed_rule(rule) for rule in request.core.script.rules]
    return {"rules": listed, "unused": [rule["description"] for rule in listed if not rule["hits"]]}


def add_rules(request: ControlRequest) -> models.AddedRules:
    """Adds a rule, or a list of them. They are tried before the scenario's."""
    document = request.document()
    rules = read_rules(document if isinstance(document, list) else [document])
    request.core.add(*rules, until_restart=True)
    return {"ids": [rule.id for rule in rules], "rules": [_listed_rule(rule) for rule in rules]}


def remove_rule(request: ControlRequest) -> models.Done:
    """Removes one rule. If it is the scenario's, a reset brings it back."""
    if not request.core.remove(request.id):
        raise mock_error(404, f"there is no rule {shortened(request.id, 60)!r}.")
    return {}


def change_settings(request: ControlRequest) -> Settings:
    """Changes the settings that the body names, and gives all of them."""
    document = request.document()
    if not isinstance(document, dict):
        raise MockError("The body is an object of settings.")
    core = request.core
    with core.lock:
        core.configure(core.settings.changed(document), until_restart=True)
        return core.settings


def reset(request: ControlRequest) -> models.Done:
    """Goes back to the scenario and settings that the server started with, and empties the log."""
    request.core.restart()
    return {}


def list_requests(request: ControlRequest) -> models.ListedRequests:
    """Lists the requests that match every filter, oldest first."""
    wanted = _read_filter(request.incoming.query)
    core = request.core
    with core.lock:
        count = core.log.count
        entries = list(core.log.entries)
    if wanted.model_fields_set:
        entries = [entry for entry in entries if _matches(entry, wanted)]
        count = len(entries)
    listed = [_listed_request(entry) for entry in entries]
    return {"count": count, "requests": listed, "errors": list(core.errors)}


def _read_filter(query: str) -> models.RequestFilter:
    pairs = parse_qsl(query, keep_blank_values=True)
    if len(dict(pairs)) < len(pairs):
        raise MockError("Give each filter once.")
    try:
        return models.RequestFilter.model_validate(dict(pairs))
    except ValidationError as error:
        names = ", ".join(models.RequestFilter.model_fields)
        raise MockError(f"{first_mistake(error)} The filters are {names}.") from None


def _matches(entry: LoggedRequest, wanted: models.RequestFilter) -> bool:
    """A filter that is None was not given, and so matches every request."""
    return (
        wanted.status in (None, entry.status)
        and wanted.provider in (None, entry.provider)
        and wanted.rule in (None, *rule_ids_of(entry))
        and wanted.model in (None, entry.model)
        and wanted.question in (None, *question_ids_of(entry))
    )


def _listed_request(entry: LoggedRequest) -> models.ListedRequest:
    return {
        "method": entry.method,
        "path": entry.path,
        "status": entry.status,
        "headers": dict(entry.headers),
        "faults": list(entry.faults),
        "rules": list(rule_ids_of(entry)),
        "provider": entry.provider,
        "model": entry.model,
        "state": entry.state,
        "questions": entry.questions,
        "response": entry.response,
    }


def read_errors(request: ControlRequest) -> models.ListedErrors:
    """Lists the misses, and marks them as expected, so that they do not fail a run that is not sealed."""
    return {"errors": request.core.read_errors()}


_RuleEntry = AnswerRule | SequenceRule | FaultRule
ROUTES = (
    Route("GET", "/_mock/health", health, is_public=True),
    Route("POST", "/_mock/instances", create_instance),
    Route("DELETE", "/_mock/instances/{id}", delete_instance),
    Route("GET", "/_mock/rules", list_rules),
    Route("POST", "/_mock/rules", add_rules, body=_RuleEntry | list[_RuleEntry]),
    Route("DELETE", "/_mock/rules/{id}", remove_rule),
    Route("POST", "/_mock/settings", change_settings, body=Settings),
    Route("POST", "/_mock/reset", reset),
    Route("GET", "/_mock/requests", list_requests, query=models.RequestFilter),
    Route("GET", "/_mock/errors", read_errors),
)

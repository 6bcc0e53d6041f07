"""The two OpenAPI documents: one for the service's routes, and one for the control API.

Each request's schema comes from the model that validates that request, so the two cannot drift apart.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from typesafe_jev import __version__

from ..service.checks import ASK, MODELS
from ..service.replies import ErrorResponse, ModelList, SystemOneResponse
from ..service.schema import SystemOneRequest
from .routes import ROUTES, Route

_ERRORS = {
    400: "The request cannot be served.",
    401: "The key is wrong.",
    402: "The account has no credit.",
    403: "There is no key, or the caller is not allowed.",
    404: "There is nothing with that id.",
    422: "The body does not fit the schema.",
    429: "The rate limit was exceeded.",
    500: "The service failed.",
    503: "The model is unavailable.",
    529: "The service is overloaded.",
}
_SERVICE_ERRORS = (400, 401, 402, 403, 429, 500, 503, 529)
_NEEDS_KEY: list[dict[str, list[str]]] = [{"key": []}]
_MAY_NEED_KEY = [*_NEEDS_KEY, {}]  # In OpenAPI, an empty requirement makes the key optional.


class _Operation(NamedTuple):
    method: str
    path: str
    name: str
    summary: str
    reply: Any
    errors: Sequence[int]
    security: list[dict[str, list[str]]]
    body: Any = None
    query: type[BaseModel] | None = None


class _SchemaGenerator(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # Defaults are left out, because generators of clients make a field that has one required.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # A title would only repeat the field's name.


@cache
def service_document() -> dict[str, Any]:
    ask = _Operation(
        method="POST",
        path=ASK,
        name="system_one",
        summary="Answers typed questions about a state.",
        reply=SystemOneResponse,
        errors=(*_SERVICE_ERRORS, 422),
        security=_NEEDS_KEY,
        body=SystemOneRequest,
    )
    list_models = _Operation(
        method="GET",
        path=MODELS,
        name="list_models",
        summary="Lists the models.",
        reply=ModelList,
        errors=_SERVICE_ERRORS,
        security=_NEEDS_KEY,
    )
    return _document("The Jev service, as jev-mock imitates it", [ask, list_models])


@cache
def control_document() -> dict[str, Any]:
    return _document("The control API of jev-mock", [_control_operation(route) for route in ROUTES])


def _control_operation(route: Route) -> _Operation:
    return _Operation(
        method=route.method,
        path=route.path,
        name=route.serve.__name__,
        summary=route.serve.__doc__ or "",
        reply=get_type_hints(route.serve)["return"],
        errors=(404,) if route.is_public else (400, 401, 403, 404),
        security=[] if route.is_public else _MAY_NEED_KEY,
        body=route.body,
        query=route.query,
    )


def _document(title: str, operations: list[_Operation]) -> dict[str, Any]:
    types = [ErrorResponse]
    for operation in operations:
        types += [body_type for body_type in (operation.body, operation.reply) if body_type is not None]
    schemas, definitions = TypeAdapter.json_schemas(
        [(body_type, "validation", TypeAdapter(body_type)) for body_type in types],
        ref_template="#/components/schemas/{model}",
        schema_generator=_SchemaGenerator,
    )
    content = {}
    for (body_type, _mode), schema in schemas.items():
        content[body_type] = {"application/json": {"schema": schema}}
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation, content)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": __version__},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: _Operation, content: dict[Any, Any]) -> dict[str, Any]:
    """Describe one operation. `content` maps each Python type to OpenAPI's description of such a body."""
    responses = {"200": {"description": "Success.", "content": content[operation.reply]}}
    for status in sorted(operation.errors):
        responses[str(status)] = {"description": _ERRORS[status], "content": content[ErrorResponse]}
    described = {
        "operationId": operation.name,
        "summary": operation.summary,
        "security": operation.security,
        "parameters": _parameters(operation),
        "responses": responses,
    }
    if operation.body is not None:
        described["requestBody"] = {"required": True, "content": content[operation.body]}
    return described


def _parameters(operation: _Operation) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = []
    if "{id}" in operation.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
    if operation.query:
        for name, field in operation.query.model_json_schema()["properties"].items():
            # Each filter's type is "this or null". A query string cannot hold a null, so that is dropped.
            schema, _null = field["anyOf"]
            parameters.append(
                {"name": name, "in": "query", "description": field["description"], "schema": schema}
            )
    return parameters

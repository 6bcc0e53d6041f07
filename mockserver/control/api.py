"""Serving one request to the control API: find its route, check who is calling, and write the reply."""

import ipaddress

from pydantic_core import to_json

from ..core import Core
from ..errors import MockError
from ..service.checks import bearer, check_key
from ..service.messages import Incoming, Outgoing, Rejection, mock_error
from .routes import ROUTES, ControlRequest, Route

PREFIX = "/_mock/"
SERVICE_DOCUMENT = "/openapi.json"
CONTROL_DOCUMENT = "/_mock/openapi.json"
_SENT_BY_BROWSERS = {"origin", "referer", "sec-fetch-site"}


def control(server: Core, core: Core, incoming: Incoming, base_path: str) -> Outgoing:
    """`core` is the mock that the request is for, and `base_path` is what was taken from its path."""
    method = "GET" if incoming.method == "HEAD" else incoming.method  # Tools that wait for a server use HEAD.
    if incoming.path in (SERVICE_DOCUMENT, CONTROL_DOCUMENT):
        return _document(incoming.path, base_path) if method == "GET" else _wrong_method(["GET"])
    try:
        routes, path_id = _routes_at(incoming.path)
        if method not in routes:
            return _wrong_method(list(routes))
        route = routes[method]
        if not route.is_public:
            _refuse_web_pages(incoming)
            if server.api_key is not None:
                check_key(bearer(incoming.headers), server.api_key)
        document = route.serve(ControlRequest(server, core, incoming, path_id))
        # TOML has dates and infinite numbers, which a scenario's rule may hold, and JSON has not.
        return Outgoing(200, to_json(document, inf_nan_mode="null"))
    except MockError as error:
        return error._rejection().reply()
    except Rejection as rejection:
        return rejection.reply()


def _routes_at(path: str) -> tuple[dict[str, Route], str]:
    """The routes at a path, by method, and what stands for `{id}` in it."""
    name, slash, path_id = path.removeprefix(PREFIX).partition("/")
    template = f"{PREFIX}{name}/{{id}}" if slash else path
    routes = {route.method: route for route in ROUTES if route.path == template}
    if not routes:
        listed = ", ".join(f"{route.method} {route.path}" for route in ROUTES)
        raise mock_error(404, f"the control routes are {listed}.")
    return routes, path_id


def _wrong_method(allowed: list[str]) -> Outgoing:
    reply = mock_error(405, f"this route takes {' or '.join(allowed)}.").reply()
    reply.headers["allow"] = ", ".join(allowed)
    return reply


def _document(path: str, base_path: str) -> Outgoing:
    from . import openapi  # Most runs never ask for it.

    document = openapi.service_document() if path == SERVICE_DOCUMENT else openapi.control_document()
    return Outgoing.json(200, document | {"servers": [{"url": base_path or "/"}]})


def _refuse_web_pages(incoming: Incoming) -> None:
    """Refuse requests with a browser's headers, and those whose Host is public, as after DNS rebinding."""
    if not _is_local(incoming.headers.get("host", "")) or incoming.headers.keys() & _SENT_BY_BROWSERS:
        message = "the control API takes no requests from web pages, nor under a public domain name."
        raise mock_error(403, message)


def _is_local(host: str) -> bool:
    host = host.lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." not in name or name.endswith((".localhost", ".internal"))
    return True

"""Serving one request to the control API: find its route, check who is calling, and write the reply."""

import ipaddress

from pydantic_core import to_json

from ..core import Core
from ..errors import MockError, reply_for
from ..service.checks import bearer, check_key
from ..service.messages import Incoming, Outgoing, Rejection, mock_error
from .routes import ROUTES, ControlRequest, Route

PREFIX = "/_mock/"
SERVICE_DOCUMENT = "/openapi.json"
CONTROL_DOCUMENT = "/_mock/openapi.json"
_SENT_BY_BROWSERS = {"origin", "referer", "sec-fetch-site"}


def control(server: Core, core: Core, incoming: Incoming, base_path: str) -> Outgoing:
    """Answer a request to the control API.

    Args:
        server: The served mock, which owns the instances.
        core: The mock that the request is for: the server itself, or one of its instances.
        incoming: The request, with `base_path` removed from its path.
        base_path: The path of the instance's URL. It is empty if the request did not use such a URL.
    """
    # Tools that wait for a server to start often poll it with HEAD.
    method = "GET" if incoming.method == "HEAD" else incoming.method
    if incoming.path in (SERVICE_DOCUMENT, CONTROL_DOCUMENT):
        if method != "GET":
            return _wrong_method(["GET"])
        return _openapi_document(incoming.path, base_path)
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
        # A rule from a TOML scenario may hold a date or an infinite number. They become a text and a null.
        return Outgoing(200, to_json(document, inf_nan_mode="null"))
    except MockError as error:
        return reply_for(error)
    except Rejection as rejection:
        return rejection.reply()


def _routes_at(path: str) -> tuple[dict[str, Route], str]:
    """The routes at a path, by method, and the part of the path that stands for `{id}`."""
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


def _openapi_document(path: str, base_path: str) -> Outgoing:
    from . import openapi  # Most runs never ask for it.

    document = openapi.service_document() if path == SERVICE_DOCUMENT else openapi.control_document()
    return Outgoing.json(200, document | {"servers": [{"url": base_path or "/"}]})


def _refuse_web_pages(incoming: Incoming) -> None:
    """Keep a web page that the user has open from scripting the mock, or reading its log.

    Browsers add headers of their own to most requests. A page can also point its own domain at loopback,
    which is called DNS rebinding, and then the Host header has that public name.
    """
    if not _is_local(incoming.headers.get("host", "")) or incoming.headers.keys() & _SENT_BY_BROWSERS:
        message = "the control API takes no requests from web pages, nor under a public domain name."
        raise mock_error(403, message)


def _is_local(host: str) -> bool:
    """Whether a Host header has an IP address, or a name that cannot be a public domain."""
    host = host.lower()
    is_ipv6 = host.startswith("[")
    name = host[1:].partition("]")[0] if is_ipv6 else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." not in name or name.endswith((".localhost", ".internal"))
    return True

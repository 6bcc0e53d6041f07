"""The control API under /_mock/, for tests in other languages. It reaches no file and no other server."""

import ipaddress
import json
from collections.abc import Callable
from typing import Any

from ..core import Core
from ..errors import MockError
from ..rules.rule import Rule
from ..rules.scenario import read_rules
from ..service.checks import bearer, check_key
from ..service.messages import Incoming, Outgoing, Rejection, mock_error

_MAX_BYTES = 2**20
_LOGGED = (
    "method",
    "path",
    "status",
    "headers",
    "faults",
    "provider",
    "model",
    "state",
    "questions",
    "response",
)


def dispatch(core: Core, incoming: Incoming) -> Outgoing:
    """Send a request to the control API or to the service."""
    if not incoming.path.startswith("/_mock/"):
        return core.handle(incoming)
    reply = _control(core, incoming)
    core.mark(reply)
    return reply


def _control(core: Core, incoming: Incoming) -> Outgoing:
    try:
        _refuse_web_pages(incoming)
        if core.api_key is not None:
            check_key(bearer(incoming.headers), core.api_key)
        name = incoming.path.removeprefix("/_mock/")
        if (route := _ROUTES.get((incoming.method, name))) is None:
            routes = ", ".join(f"{method} /_mock/{path}" for method, path in _ROUTES)
            raise mock_error(404, f"the control routes are {routes}.")
        return Outgoing.json(200, route(core, _document(incoming.body)))
    except MockError as error:
        return error._rejection().reply()
    except Rejection as rejection:
        return rejection.reply()


def _refuse_web_pages(incoming: Incoming) -> None:
    """Refuse requests with a browser's headers, and those whose Host is public, as after DNS rebinding."""
    host = incoming.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        local = bool(ipaddress.ip_address(name))
    except ValueError:
        local = "." not in name or name.endswith((".localhost", ".internal"))
    if not local or incoming.headers.keys() & {"origin", "referer", "sec-fetch-site"}:
        message = "the control API takes no requests from web pages, nor under a public domain name."
        raise mock_error(403, message)


def _document(body: bytes) -> Any:
    if len(body) > _MAX_BYTES:
        raise MockError(f"A control request is at most {_MAX_BYTES >> 20} MiB.")
    try:
        return json.loads(body) if body.strip() else None
    except (ValueError, RecursionError):
        raise MockError("The body is not JSON.") from None


def _described(rules: list[Rule]) -> list[dict[str, Any]]:
    return [{"rule": repr(rule), "hits": rule.hits} for rule in rules]


def _list_rules(core: Core, _: Any) -> dict[str, Any]:
    rules = core.script.rules
    return {"rules": _described(rules), "unused": [repr(rule) for rule in rules if not rule.hits]}


def _add_rules(core: Core, document: Any) -> dict[str, Any]:
    rules = read_rules(document if isinstance(document, list) else [document])
    core.add(*rules)
    return {"rules": _described(rules)}


def _change_settings(core: Core, document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise MockError("The body is an object of settings.")
    with core.lock:
        core.configure(core.settings.changed(document))
        return dict(core.settings)


def _reset(core: Core, _: Any) -> dict[str, Any]:
    core.reset()
    return {}


def _list_requests(core: Core, _: Any) -> dict[str, Any]:
    with core.lock:
        count, logged = core.log.count, list(core.log.entries)
    entries = [{name: getattr(entry, name) for name in _LOGGED} for entry in logged]
    return {"count": count, "requests": entries, "errors": list(core.errors)}


def _read_errors(core: Core, _: Any) -> dict[str, Any]:
    return {"errors": core.read_errors()}


_ROUTES: dict[tuple[str, str], Callable[[Core, Any], dict[str, Any]]] = {
    ("GET", "rules"): _list_rules,
    ("POST", "rules"): _add_rules,
    ("POST", "settings"): _change_settings,
    ("POST", "reset"): _reset,
    ("GET", "requests"): _list_requests,
    ("GET", "errors"): _read_errors,
}

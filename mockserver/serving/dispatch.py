"""The first stop of every request. It finds the mock that the request is for, and hands the request over.

That mock is either the server's own, or one of its instances. A request names an instance by its URL, which
starts with `/_mock/instances/ID/`, or by its key. The request then goes to that mock's control API, or to its
imitation of the service.
"""

from dataclasses import replace

from typesafe_jev.client.hosts import MOCK_INSTANCE_KEY_PREFIX

from .. import instances
from ..control import api
from ..core import Core
from ..errors import MockError
from ..instances import Instance
from ..service.checks import key_in
from ..service.messages import Incoming, Outgoing, mock_error, shortened

_ADVICE = "It was deleted, or another server made it. Let each test's requests end before its instance does."


def dispatch(server: Core, incoming: Incoming) -> Outgoing:
    base_path = _base_path(incoming.path)
    if base_path:
        incoming = replace(incoming, path=incoming.path.removeprefix(base_path))
    is_control = incoming.path.startswith(api.PREFIX) or incoming.path == api.SERVICE_DOCUMENT
    key = key_in(incoming.headers)
    try:
        instance = _find_instance(server, base_path, key)
    except MockError as error:
        # The request must not fall back to the server's own mock. That has other rules, and its answer could
        # make a test pass that should fail.
        reply = mock_error(404, str(error)).reply() if is_control else server.miss(error)
        server.mark(reply)
        return reply

    core = server
    if instance:
        core = instance.core
        core.follow(server)
        if key == instance.key:
            incoming = _with_key(incoming, instance.creator_key)
    if not is_control:
        server.was_reached = True
        return core.handle(incoming)
    reply = api.control(server, core, incoming, base_path)
    server.mark(reply)
    return reply


def may_be_slow(server: Core, incoming: Incoming) -> bool:
    """Whether a request may wait on an upstream or on a user's code, and so needs a thread of its own."""
    if server.may_be_slow:
        return True
    try:
        instance = _find_instance(server, _base_path(incoming.path), key_in(incoming.headers))
    except MockError:
        return False
    return instance is not None and instance.core.script.may_be_slow


def _base_path(path: str) -> str:
    """The part of a path that names an instance, as `/_mock/instances/ID`. It is empty if there is none."""
    if not path.startswith(instances.PATH):
        return ""
    instance_id, slash, _ = path.removeprefix(instances.PATH).partition("/")
    # With nothing after the id, this is the server's own route for deleting the instance.
    return instances.PATH + instance_id if slash else ""


def _find_instance(server: Core, base_path: str, key: str) -> Instance | None:
    """The instance that the request names, if any. The key wins if it and the URL name different ones.

    Raises MockError if either names an instance that does not exist.
    """
    instance = None
    if base_path:
        instance_id = base_path.removeprefix(instances.PATH)
        instance = server.instances.with_id(instance_id)
        if instance is None:
            raise MockError(
                f"The URL is for instance {shortened(instance_id, 60)!r}, which is not here. {_ADVICE}"
            )
    if key.startswith(MOCK_INSTANCE_KEY_PREFIX):
        instance = server.instances.with_key(key)
        if instance is None:
            raise MockError(f"The API key is for an instance that is not here. {_ADVICE}")
    return instance


def _with_key(incoming: Incoming, key: str) -> Incoming:
    scheme = incoming.headers["authorization"].partition(" ")[0]
    return replace(incoming, headers={**incoming.headers, "authorization": f"{scheme} {key}"})

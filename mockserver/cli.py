"""The `jev-mock` command. When it cannot do what was asked, it prints one line and exits with 2."""

import argparse
import os
import queue
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import NoReturn

from . import environment
from .arguments import DEFAULT_PORT, SETTINGS, parse_arguments
from .child import run_child, start_process
from .core import Core
from .errors import MockError
from .mock import MockJev, core_of
from .recordings import cassette
from .recordings.recorder import Recorder
from .recordings.replay import Replay

_MAX_UNPRINTED_PROBLEMS = 1000


def main(arguments: Sequence[str] | None = None) -> int:
    args = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        if args.action == "check":
            from .contract.command import run_checks

            return run_checks(args)
        if args.command:
            return _run(args)
        _serve(args)
    except MockError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _say(message: str) -> None:
    # A message may quote a request, whose control characters must not reach the terminal.
    line = "".join(character if character.isprintable() else " " for character in message)
    print("jev-mock:", line, file=sys.stderr, flush=True)


def _make_mock(args: argparse.Namespace, stack: ExitStack) -> MockJev:
    if args.action == "record":
        mock = MockJev()
        core = core_of(mock)
        core.recorder = stack.enter_context(_recording(args, core))
        return mock
    settings = {name: getattr(args, name) for name in SETTINGS if getattr(args, name) is not None}
    return MockJev(api_key=args.api_key, scenario=args.scenario, replay=args.replay, **settings)


def _source_of_answers(args: argparse.Namespace) -> str:
    """A sentence that tells the user where the answers come from."""
    if args.action == "record":
        return f"Replies come from the upstream and are added to {args.file}."
    if args.replay:
        return f"Readings are replayed from {args.replay}."
    return "Readings are mock: they carry no meaning."


def _recording(args: argparse.Namespace, core: Core) -> AbstractContextManager[Recorder]:
    # The server may be reachable from other machines, so it never adds the user's real key to a request.
    if args.mode is None:
        return closing(Recorder(args.upstream, args.file, real_keys={}))
    path = Path(args.file)
    has_content = path.exists() and path.stat().st_size > 0
    # The file is read even under `--mode all`, so that a file of another kind is refused and not replaced.
    recorded = Replay(path if has_content else None)
    # With a command, a failed recording fails the run. A server has no exit code to spoil, so it only prints.
    report = core.problems.note_miss if args.command else _say
    known = recorded if args.mode == "missing" else None
    return cassette.recording(path, args.upstream, real_keys={}, known=known, report=report)


def _serve(args: argparse.Namespace) -> NoReturn:
    """Serve until a signal ends the process, and print each problem when it is found."""
    with ExitStack() as stack:
        mock = _make_mock(args, stack)
        # This thread does the printing, so that a pipe which nobody reads cannot hold up the server.
        problems: queue.Queue[str] = queue.Queue(_MAX_UNPRINTED_PROBLEMS)

        def announce(problem: str) -> None:
            with suppress(queue.Full):
                problems.put_nowait(problem)

        core_of(mock).problems.announce = announce
        port = DEFAULT_PORT if args.port is None else args.port
        url = stack.enter_context(mock.serve(host=args.host, port=port))
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        _say(f"serving on {url} {_source_of_answers(args)}")
        while True:
            with suppress(queue.Empty):
                _say(problems.get(timeout=1))  # On Windows, Ctrl-C does not end a wait that has no timeout.


def _run(args: argparse.Namespace) -> int:
    """Run the user's command against the mock, report what went wrong, and return the exit code."""
    with ExitStack() as stack:
        mock = _make_mock(args, stack)
        core = core_of(mock)
        start = start_process
        notice = _source_of_answers(args)
        changes: dict[str, str | None] = {}
        # A recording is matched on the model that was asked for, so with one the user's choice is kept.
        if not (core.recorder or core.replay):
            changes |= dict.fromkeys(environment.PROVIDER_AND_MODEL)

        seal = None
        if args.sealed:
            from .serving.sealing.hosts import Hosts
            from .serving.sealing.seal import sealing

            seal = stack.enter_context(sealing(core, Hosts(args.intercept, args.allow)))
            url = seal.url
            changes |= seal.variables(core.cache_scope())
            if args.isolate:
                start = stack.enter_context(seal.isolating()).start
                notice = f"Sealed and isolated. {notice}"
            else:
                notice = f"Sealed. {notice}"
        else:
            url = stack.enter_context(mock.serve(host=args.host, port=args.port or 0))
            changes |= environment.pointing_at(
                url, core.client_key, core.settings.provider, core.cache_scope()
            )
        if core.recorder:
            # The command keeps its real key, since the upstream needs it.
            changes |= {name: os.environ.get(name) for name in environment.JEV_KEYS}

        # If the command is pytest, its requests may all go to the fixtures' mocks, and none to this one.
        # The plugin creates this file to say that some did.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="jev-mock-"))
        reached_mark = Path(folder, "reached")
        changes["JEV_MOCK_RUN_MARK"] = str(reached_mark)

        _say(f"serving on {url} {notice}")
        try:
            exit_code = run_child(args.command, environment.changed(changes), start)
        except OSError as error:
            _say(f"Cannot run {args.command[0]!r}: {error.strerror}.")
            return 127 if isinstance(error, FileNotFoundError) else 126  # A shell gives the same codes.
        was_reached = core.was_reached or reached_mark.exists()
        if core.recorder:
            core.recorder.was_cut_short = exit_code > 128  # Such a code means that a signal ended it.

    # Problems are collected only here, because closing a recording can add one.
    problems = seal.take_problems() if seal else core.take_problems()
    for problem in problems:
        _say(problem)
    for rule in mock.unused_rules:
        _say(f"unused: {rule}")
    if not was_reached:
        _warn_of_no_requests(args)
    if problems and exit_code == 0:
        _say("The command passed, but the run fails for the reasons above.")
        return 1
    return exit_code


def _warn_of_no_requests(args: argparse.Namespace) -> None:
    message = "no request arrived, which is fine if the command was not meant to ask anything."
    if args.isolate:  # An isolated command cannot have called a real host.
        _say(message)
        return
    cause = "ignores proxy variables" if args.sealed else "reads no URL variable"
    _say(f"{message} If it was, and its client {cause}, it may have called a real host.")

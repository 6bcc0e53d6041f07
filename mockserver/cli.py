"""The `jev-mock` command. A mistake of its own gives one line and exit code 2."""

import argparse
import os
import queue
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NoReturn

from . import environment
from .child import run_child, start_process
from .errors import MockError
from .mock import MockJev
from .providers.table import PROVIDERS
from .recordings import cassette
from .recordings.recorder import Recorder
from .recordings.replay import Replay

_MAX_UNPRINTED = 1000
_SETTINGS: dict[str, dict[str, Any]] = {
    "seed": {"type": int, "help": "picks the default answers (default 0)"},
    "strict": {"action": "store_const", "const": True, "help": "refuse a question that no rule answers"},
    "drift": {"type": float, "help": "standard deviation between repeats of a reading of 0.5"},
    "model_drift": {"type": float, "help": "the same between the current version of the model and any other"},
    "provider": {"metavar": "NAME", "help": f"imitate only this provider: {', '.join(PROVIDERS)}"},
    "token_factor": {"type": float, "help": "tokens to count for each one that the client counts"},
    "requests_per_second": {"type": float, "help": "answer 429 above this rate"},
    "tokens_per_second": {"type": float, "help": "answer 429 above this rate"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jev-mock", description="A mock of the Jev service. Its readings carry no meaning.")
    actions = parser.add_subparsers(dest="action", required=True)
    serve = actions.add_parser("serve", help="serve until interrupted")
    run = actions.add_parser(
        "run", help="run a command against the mock", usage="jev-mock run [options] -- COMMAND"
    )
    record = actions.add_parser(
        "record",
        help="pass requests on to a server, and keep its replies",
        usage="jev-mock record --upstream URL FILE [options] [-- COMMAND]",
    )
    check = actions.add_parser("check", help="test any server against the contract")

    for action in (serve, run):
        action.add_argument("--api-key", help="the only key to accept (default: any)")
        action.add_argument("--scenario", metavar="FILE", help="a TOML file of settings and rules")
        action.add_argument("--replay", metavar="FILE", help="answer from a recording")
        for name, options in _SETTINGS.items():
            action.add_argument(f"--{name.replace('_', '-')}", **options)
    for action in (serve, record):
        action.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        action.add_argument(
            "--port", type=int, help="0 picks a free one (default: 8765, or free with a command)"
        )
    parser.set_defaults(sealed=False, isolate=False, intercept=[], allow=[])
    run.set_defaults(host="127.0.0.1", port=0)
    run.add_argument(
        "--sealed",
        action="store_true",
        help="hide the providers' keys, answer for their hosts, and refuse all other hosts",
    )
    run.add_argument(
        "--isolate", action="store_true", help="when sealed, give the command no network but the mock (Linux)"
    )
    for flag, effect in (
        ("--intercept", "answer for this host too"),
        ("--allow", "let this host be reached"),
    ):
        run.add_argument(flag, action="append", default=[], metavar="HOST", help=f"when sealed, {effect}")
    record.add_argument("--upstream", metavar="URL", required=True, help="called with each request's own key")
    record.add_argument("file", metavar="FILE", help="the recording to add to")
    record.add_argument(
        "--mode",
        choices=("missing", "all"),
        help="missing: send only the requests that FILE lacks. all: replace FILE. "
        "By default every request is sent, and its replies take the place of its earlier ones",
    )

    check.add_argument("url", metavar="URL")
    check.add_argument(
        "--api-key", help="default: the gateway's own variable, or TYPESAFE_API_KEY for any other URL"
    )
    check.add_argument("--model", default="jev-latest", help="default: %(default)s")
    check.add_argument(
        "--skip", action="append", default=[], metavar="GLOB", help="checks to leave out, by name"
    )
    check.add_argument("--json", metavar="FILE", help="write the results as JSON")
    check.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")
    check.add_argument("--dry-run", action="store_true", help="state the cost and send nothing")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    own = words.index("--") if "--" in words else len(words)
    command = words[own + 1 :]
    parser = _parser()
    args, unknown = parser.parse_known_args(words[:own])
    args.has_command = bool(command)
    if args.action == "run" and not command:
        parser.error("run needs a command after --")
    if unknown or (command and args.action in ("serve", "check")):
        parser.error(f"unexpected argument {[*unknown, *command][0]!r}")
    if (args.intercept or args.allow) and not args.sealed:
        parser.error("--intercept and --allow need --sealed")
    if args.isolate and not args.sealed:
        parser.error("--isolate needs --sealed")
    try:
        if args.action == "check":
            from .contract.command import check

            return check(args)
        return _run(args, command) if command else _serve(args)
    except MockError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _say(message: str) -> None:
    print("jev-mock:", "".join(c if c.isprintable() else " " for c in message), file=sys.stderr, flush=True)


def _mock(args: argparse.Namespace, stack: ExitStack) -> tuple[MockJev, str]:
    """The mock, and a sentence that tells the user where its readings come from."""
    if args.action == "record":
        mock = MockJev()
        mock._core.recorder = stack.enter_context(_recording(args, mock))
        return mock, f"Replies come from the upstream and are added to {args.file}."
    settings = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    mock = MockJev(api_key=args.api_key, scenario=args.scenario, replay=args.replay, **settings)
    if args.replay:
        return mock, f"Readings are replayed from {args.replay}."
    return mock, "Readings are mock: they carry no meaning."


def _recording(args: argparse.Namespace, mock: MockJev) -> AbstractContextManager[Recorder]:
    # The server may be reachable from other machines, so it never adds the real key to a request.
    if args.mode is None:
        return closing(Recorder(args.upstream, args.file, real_keys={}))
    path = Path(args.file)
    # It is read in both modes, so that a file which is no recording is refused and not replaced.
    recorded = Replay(path if path.exists() and path.stat().st_size else None)
    known = recorded if args.mode == "missing" else None
    # A server is stopped by a signal and gives no verdict, so there the report is only printed.
    report = mock._core.problems.note_miss if args.has_command else _say
    return cassette.recording(path, args.upstream, {}, known, report)


def _serve(args: argparse.Namespace) -> NoReturn:
    with ExitStack() as stack:
        mock, readings = _mock(args, stack)
        # This thread does the printing, so that a pipe which nobody reads cannot hold up the server.
        problems: queue.Queue[str] = queue.Queue(_MAX_UNPRINTED)

        def announce(problem: str) -> None:
            with suppress(queue.Full):
                problems.put_nowait(problem)

        mock._core.problems.announce = announce
        url = stack.enter_context(mock.serve(host=args.host, port=8765 if args.port is None else args.port))
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        _say(f"serving on {url} {readings}")
        while True:
            with suppress(queue.Empty):
                _say(problems.get(timeout=1))  # On Windows, Ctrl-C does not end a wait that has no timeout.


def _run(args: argparse.Namespace, command: list[str]) -> int:
    with ExitStack() as stack:
        mock, readings = _mock(args, stack)
        core = mock._core
        seal = None
        start = start_process
        changes: dict[str, str | None] = {}
        # A recording is matched on the model that was asked for, so the user's choice of it stays.
        if not (core.recorder or core.replay):
            changes |= dict.fromkeys(environment.OUTSIDE_CHOICES)
        if args.sealed:
            from .serving.sealing.hosts import Hosts
            from .serving.sealing.seal import sealing

            seal = stack.enter_context(sealing(core, Hosts(args.intercept, args.allow)))
            url = seal.url
            changes |= seal.variables(core.cache_scope())
            if args.isolate:
                start = stack.enter_context(seal.isolating()).start
        else:
            url = stack.enter_context(mock.serve(host=args.host, port=args.port or 0))
            key = core.api_key or environment.DUMMY_KEY
            changes |= environment.pointing_at(url, key, core.settings.provider, core.cache_scope())
        if core.recorder:  # The upstream needs the real key.
            changes |= {name: os.environ.get(name) for name in environment.JEV_KEYS}
        # The pytest plugin creates this file if a request reaches one of its own mocks.
        mark = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jev-mock-")), "reached")
        changes["JEV_MOCK_RUN_MARK"] = str(mark)
        sealed = "Sealed and isolated. " if args.isolate else "Sealed. "
        _say(f"serving on {url} {sealed if seal else ''}{readings}")
        try:
            code = run_child(command, environment.changed(changes), start)
        except OSError as error:
            _say(f"Cannot run {command[0]!r}: {error.strerror}.")
            return 127 if isinstance(error, FileNotFoundError) else 126
        was_reached = core.was_reached or mark.exists()
        if core.recorder:
            core.recorder.was_cut_short = code > 128  # As a shell reports a signal.

    problems = seal.take_problems() if seal else core.take_problems()
    for problem in problems:
        _say(problem)
    for rule in mock.unused_rules:
        _say(f"unused: {rule}")
    if not was_reached and args.isolate:
        _say("warning: no request arrived.")
    elif not was_reached:
        cause = "ignores proxy variables" if seal else "reads no URL variable"
        _say(f"warning: no request arrived. If the command's client {cause}, it may have called a real host.")
    if problems and not code:
        _say("The command passed, but the run fails for the reasons above.")
        return 1
    return code

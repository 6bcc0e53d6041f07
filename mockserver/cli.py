"""The `jev-mock` command. A mistake of its own gives one line and exit code 2."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NoReturn

from .errors import MockError
from .mock import MockJev

_SETTINGS: dict[str, dict[str, Any]] = {
    "seed": {"type": int, "help": "picks the default answers (default 0)"},
    "strict": {"action": "store_const", "const": True, "help": "refuse a question that no rule answers"},
    "drift": {"type": float, "help": "standard deviation between repeats of a reading of 0.5"},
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
    run.set_defaults(host="127.0.0.1", port=0)
    record.add_argument("--upstream", metavar="URL", required=True, help="called with each request's own key")
    record.add_argument("file", metavar="FILE", help="the recording to append to")

    check.add_argument("url", metavar="URL")
    check.add_argument("--api-key", help="default: TYPESAFE_API_KEY, or else a dummy")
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
    parser, command = _parser(), words[own + 1 :]
    args, stray = parser.parse_known_args(words[:own])
    if args.action == "run" and not command:
        parser.error("run needs a command after --")
    if stray or (command and args.action in ("serve", "check")):
        parser.error(f"unexpected argument {[*stray, *command][0]!r}")
    try:
        if args.action == "check":
            from .contract.command import check

            return check(args)
        return _serve(args, command)
    except MockError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _say(message: str) -> None:
    print("jev-mock:", "".join(c if c.isprintable() else " " for c in message), file=sys.stderr, flush=True)


def _serve(args: argparse.Namespace, command: list[str]) -> int:
    with ExitStack() as stack:
        if args.action == "record":
            mock = MockJev()
            stack.enter_context(mock.record(args.upstream, args.file))
            readings = f"Replies come from the upstream and are added to {args.file}."
        else:
            settings = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
            mock = MockJev(api_key=args.api_key, scenario=args.scenario, replay=args.replay, **settings)
            readings = (
                f"Readings are replayed from {args.replay}."
                if args.replay
                else "Readings are mock: they carry no meaning."
            )
        port = (0 if command else 8765) if args.port is None else args.port
        url = stack.enter_context(mock.serve(host=args.host, port=port))
        if not command:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        _say(f"serving on {url} {readings}")
        while not command:
            time.sleep(3600)

        environment = {**os.environ, **mock.environment(url)}
        if args.action == "record":  # The upstream needs the real key.
            environment["TYPESAFE_API_KEY"] = os.environ.get("TYPESAFE_API_KEY", "")
        elif not args.replay:  # It may name a gateway's model, which the mock would refuse.
            environment.pop("TYPESAFE_DEFAULT_MODEL", None)
        code = _run(command, environment)
    for error in dict.fromkeys(mock.errors):
        _say(error)
    for rule in mock.unused_rules:
        _say(f"unused: {rule}")
    return code


def _run(command: list[str], environment: dict[str, str]) -> int:
    """The command's exit code, as a shell would give it."""
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        _say(f"Cannot run {command[0]!r}: {error.strerror}.")
        return 127 if isinstance(error, FileNotFoundError) else 126

    def pass_on(number: int, _: object) -> None:
        # A terminal sends Ctrl-C to the child itself, and a second one would cut its clean-up short.
        if number != signal.SIGINT or not any(map(os.isatty, range(3))):
            child.send_signal(number)

    earlier = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        code = child.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code

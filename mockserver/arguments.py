"""The arguments of `jev-mock`, with their help."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .providers.table import PROVIDERS

DEFAULT_PORT = 8765
# Each of the mock's settings is a flag. These are the keywords for `add_argument`.
SETTINGS: dict[str, dict[str, Any]] = {
    "seed": {
        "type": int,
        "metavar": "N",
        "help": "the seed for the made-up answers; the same seed gives the same answers (default: 0)",
    },
    "strict": {
        # With `store_true`, leaving the flag out would override `strict = true` in a scenario.
        "action": "store_const",
        "const": True,
        "help": "reply with an error, and not a made-up answer, when no rule answers a question",
    },
    "drift": {
        "type": float,
        "metavar": "AMOUNT",
        "help": "make an answer vary each time that it is asked for; AMOUNT, from 0 to 0.5, is the standard "
        "deviation of a probability of 0.5 (default: 0)",
    },
    "model_drift": {
        "type": float,
        "metavar": "AMOUNT",
        "help": "make other versions of the model answer differently from jev-latest; AMOUNT is as for "
        "--drift (default: 0)",
    },
    "provider": {
        "metavar": "NAME",
        "help": f"imitate only this provider, with its limits and errors: {', '.join(PROVIDERS)}",
    },
    "token_factor": {
        "type": float,
        "metavar": "FACTOR",
        "help": "multiply each request's count of tokens by this, for its usage and its limits (default: 1)",
    },
    "requests_per_second": {
        "type": float,
        "metavar": "RATE",
        "help": "reply with status 429 when requests arrive faster than this (default: no limit)",
    },
    "tokens_per_second": {
        "type": float,
        "metavar": "RATE",
        "help": "reply with status 429 when input tokens arrive faster than this (default: no limit)",
    },
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    """Read the command line. What follows `--` is the user's own command, and is returned as `command`."""
    separator = words.index("--") if "--" in words else len(words)
    command = list(words[separator + 1 :])
    parser = _make_parser()
    args, unknown = parser.parse_known_args(words[:separator])
    args.command = command
    if args.action == "run" and not command:
        parser.error("run needs a command after --")
    if unknown:
        parser.error(f"unexpected argument {unknown[0]!r}")
    if command and args.action in ("serve", "check"):
        parser.error(f"unexpected argument {command[0]!r}")
    if (args.intercept or args.allow) and not args.sealed:
        parser.error("--intercept and --allow need --sealed")
    if args.isolate and not args.sealed:
        parser.error("--isolate needs --sealed")
    return args


def _make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="jev-mock",
        description="A local stand-in for the Jev service, for testing with no key and no network. "
        "It gives the answers that you script, and makes up the rest. A made-up answer is repeatable, "
        "but says nothing about your input.",
        epilog="Each action has its own help, as in: jev-mock run --help",
    )
    parser.set_defaults(sealed=False, isolate=False, intercept=[], allow=[])
    actions = parser.add_subparsers(dest="action", required=True, title="actions")

    serve = actions.add_parser(
        "serve",
        help="serve the mock over HTTP until you stop it",
        description="Serve the mock over HTTP until you stop it with Ctrl-C. "
        "Give your client the URL that is printed as its base URL.",
    )
    _add_address_flags(serve, default_port=str(DEFAULT_PORT))
    _add_answer_flags(serve)

    run = actions.add_parser(
        "run",
        help="run a command with its Jev requests sent to the mock",
        usage="jev-mock run [options] -- COMMAND",
        description="Serve the mock on a free port, and run COMMAND with TYPESAFE_BASE_URL and similar "
        "variables pointing at it. The exit code is the command's own. If that is 0, it becomes 1 when the "
        "mock could not answer a request, a rule looks misspelt, or a sealed run refused a host.",
        epilog="Example: jev-mock run --sealed --scenario rules.toml -- pytest",
    )
    run.set_defaults(host="127.0.0.1", port=0)
    _add_answer_flags(run)
    _add_sealing_flags(run)

    record = actions.add_parser(
        "record",
        help="forward requests to a real server, and save its replies for --replay",
        usage="jev-mock record --upstream URL FILE [options] [-- COMMAND]",
        description="Forward each request to a real server, and save the request and its reply in FILE. "
        "With a COMMAND, record that command's requests. Without one, serve until you press Ctrl-C. "
        "The recording holds your states and questions, but no key.",
        epilog="To use the recording: jev-mock run --replay FILE -- COMMAND",
    )
    _add_recording_flags(record)
    _add_address_flags(record, default_port=f"{DEFAULT_PORT}, or a free port with a COMMAND")

    check = actions.add_parser(
        "check",
        help="test whether a server behaves as the Jev service does",
        description="Send test requests to a server, and check that its replies, errors and limits are "
        "those of the Jev service. A real server bills these requests, so their cost is printed first. "
        "The exit code is 1 if a check fails.",
    )
    _add_check_flags(check)
    return parser


def _add_address_flags(parser: argparse.ArgumentParser, default_port: str) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=int, help=f"the port to listen on; 0 picks a free one (default: {default_port})"
    )


def _add_answer_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how the mock answers").add_argument
    add("--scenario", metavar="FILE", help="a TOML file of rules and settings; flags override its settings")
    add("--replay", metavar="FILE", help="answer from a recording that jev-mock record made")
    add("--api-key", metavar="KEY", help="accept only this API key (default: accept any key)")
    for name, keywords in SETTINGS.items():
        add(f"--{name.replace('_', '-')}", **keywords)


def _add_sealing_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("keeping the command offline").add_argument
    add(
        "--sealed",
        action="store_true",
        help="replace the providers' keys with placeholders, send requests for their hosts to the mock, "
        "and refuse every other remote host",
    )
    add(
        "--isolate",
        action="store_true",
        help="with --sealed, also cut the command off from the network, which stops even a program that "
        "ignores proxy variables (Linux only)",
    )
    add(
        "--intercept",
        action="append",
        default=[],
        metavar="HOST",
        help="with --sealed, send requests for this host to the mock too; HOST is like example.com, "
        "*.example.com or localhost:11434 (may be repeated)",
    )
    add(
        "--allow",
        action="append",
        default=[],
        metavar="HOST",
        help="with --sealed, let the command reach this real host (may be repeated)",
    )


def _add_recording_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the recording; it is created if it does not exist")
    add(
        "--upstream",
        metavar="URL",
        required=True,
        help="the base URL of the real server; each request is forwarded with the key that it came with",
    )
    add(
        "--mode",
        choices=("missing", "all"),
        help="'missing' forwards only the requests that FILE lacks. 'all' forwards every request, and "
        "replaces FILE. By default, every request is forwarded and added to FILE, and a replay then gives "
        "its new reply",
    )


def _add_check_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="the base URL of the server to test")
    add(
        "--api-key",
        metavar="KEY",
        help="the key to send (default: for a known gateway, its own variable, such as OPENROUTER_API_KEY; "
        "for any other URL, TYPESAFE_API_KEY)",
    )
    add("--model", default="jev-latest", help="the model to ask for (default: %(default)s)")
    add(
        "--skip",
        action="append",
        default=[],
        metavar="GLOB",
        help="leave out the checks whose names match, such as 'limits.*' (may be repeated)",
    )
    add("--json", metavar="FILE", help="also write the results to FILE as JSON")
    add("--junit", metavar="FILE", help="also write the results to FILE as JUnit XML")
    add("--dry-run", action="store_true", help="print what the requests would cost, and send none of them")

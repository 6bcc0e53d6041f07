"""Running the contract against a URL, and reporting the outcome."""

import argparse
import json
import os
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import httpx

from typesafe_jev import JevError, __version__
from typesafe_jev.limits import DOLLARS_PER_TOKEN
from typesafe_jev.support.files import require_writable
from typesafe_jev.wire.failures import Reply, one_line, retry_after

from ..errors import MockError
from ..keys import Recipient
from .checks import Check, Mismatch, Probe, contract

_BUSY, _ATTEMPTS = (429, 529), 4


class Result(NamedTuple):
    name: str
    outcome: Literal["pass", "fail", "skip"]
    detail: str = ""


def check(args: argparse.Namespace) -> int:
    recipient = _recipient(args.url)
    checks = contract(args.model)
    for glob in args.skip:
        if not any(fnmatchcase(one.name, glob) for one in checks):
            raise MockError(f"--skip {glob} matches no check.")
    chosen = [one for one in checks if not any(fnmatchcase(one.name, glob) for glob in args.skip)]
    if not chosen:
        raise MockError("Every check is skipped.")

    probes = {id(one.probe): one.probe for one in chosen}
    expected = sum(probe.tokens for probe in probes.values() if probe.accepted)
    at_most = sum(probe.tokens for probe in probes.values())
    print(
        f"{len(probes)} requests will cost {expected:,} tokens (${expected * DOLLARS_PER_TOKEN:.4f}), or "
        f"{at_most:,} (${at_most * DOLLARS_PER_TOKEN:.4f}) if the server refuses none.",
        flush=True,
    )
    if args.dry_run:
        return 0

    key = (args.api_key or recipient.default_key()).strip()
    if not (key.isascii() and key.isprintable()):
        raise MockError("The API key holds a character that no key has.")
    recipient.refuse_anothers_key(key)
    for path in (args.json, args.junit):
        if path and not os.path.exists(path):  # An existing one may be a device, such as /dev/stdout.
            require_writable(path, MockError)
    with httpx.Client(timeout=60, headers={"user-agent": f"typesafe-jev/{__version__}"}) as client:
        base = args.url.rstrip("/").removesuffix("/v1")
        replies = {identity: _send(client, base, key, probe) for identity, probe in probes.items()}
    results = [
        _judge(one, replies[id(one.probe)], key) if one in chosen else Result(one.name, "skip", "--skip")
        for one in checks
    ]
    for result in results:
        print(f"{result.name:<26}{result.outcome.upper():<6}{result.detail}".rstrip())
    counts = {outcome: sum(one.outcome == outcome for one in results) for outcome in ("pass", "fail", "skip")}
    print("{pass} passed, {fail} failed, {skip} skipped".format_map(counts))
    document = {"version": 1, "counts": counts, "checks": [result._asdict() for result in results]}
    _write(args.json, json.dumps(document, indent=2))
    _write(args.junit, _junit(results, counts))
    return 1 if counts["fail"] else 0


def _recipient(url: str) -> Recipient:
    if not url.startswith(("http://", "https://")):
        raise MockError("The URL must start with http:// or https://.")
    try:
        return Recipient(httpx.URL(url))
    except httpx.InvalidURL as error:
        raise MockError(f"Cannot reach the server: {error}.") from None


def _send(client: httpx.Client, base: str, key: str, probe: Probe) -> httpx.Response | Exception:
    key = key if probe.key is None else probe.key
    headers = {"content-type": "application/json"}
    if key:
        headers["authorization"] = f"Bearer {key}"
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            reply = client.request(
                probe.method, base + probe.path, headers=headers | probe.headers, content=probe.body
            )
        except (
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.InvalidURL,
            httpx.UnsupportedProtocol,
        ) as error:
            raise MockError(f"Cannot reach the server: {error}.") from None
        except httpx.HTTPError as error:
            return error
        if reply.status_code not in _BUSY or attempt == _ATTEMPTS:
            break
        time.sleep(min(retry_after(Reply(reply.status_code, reply.headers, b"")) or attempt, 30))
    return reply


def _judge(one: Check, reply: httpx.Response | Exception, key: str) -> Result:
    if isinstance(reply, Exception):
        return Result(one.name, "fail", f"no reply: {type(reply).__name__}")
    if one.probe.key and reply.headers.get("x-jev-mock") == "any-key":
        return Result(one.name, "skip", "this mock accepts any key; serve it with --api-key")
    try:
        one.expect(reply, one.probe)
    except (Mismatch, JevError) as problem:
        return Result(one.name, "fail", one_line(str(problem), [key]))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as problem:
        return Result(
            one.name,
            "fail",
            one_line(f"the body has another shape ({type(problem).__name__}: {problem})", [key]),
        )
    return Result(one.name, "pass")


def _junit(results: list[Result], counts: dict[str, int]) -> str:
    totals = {"tests": str(len(results)), "failures": str(counts["fail"]), "skipped": str(counts["skip"])}
    suite = ElementTree.Element("testsuite", totals, name="jev-contract")
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname="jev-contract", name=result.name)
        if result.outcome != "pass":
            tag = "failure" if result.outcome == "fail" else "skipped"
            ElementTree.SubElement(case, tag, message=result.detail)
    return ElementTree.tostring(suite, encoding="unicode")


def _write(path: str | None, text: str) -> None:
    if path:
        try:
            Path(path).write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise MockError(f"{path}: {error.strerror}.") from None

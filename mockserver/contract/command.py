"""Running the contract's checks against a URL, and reporting the results."""

import argparse
import json
import os
import time
from collections.abc import Collection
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
from ..service.messages import MOCK_HEADER
from .checks import Check, Mismatch, Probe, contract

_BUSY_STATUSES = (429, 529)
_MAX_ATTEMPTS = 4
_MAX_WAIT_SECONDS = 30
# After one of these errors, no other probe would fare better, so the command stops.
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol)


class _Result(NamedTuple):
    name: str
    outcome: Literal["pass", "fail", "skip"]
    detail: str = ""


def run_checks(args: argparse.Namespace) -> int:
    recipient = _recipient(args.url)
    all_checks = contract(args.model)
    skipped_names = _skipped_names(all_checks, args.skip)
    # Several checks may share a probe, which is then sent only once.
    probes = {id(check.probe): check.probe for check in all_checks if check.name not in skipped_names}
    if not probes:
        raise MockError("Every check is skipped.")
    _print_cost(probes.values())
    if args.dry_run:
        return 0

    key = (args.api_key or recipient.default_key()).strip()
    if not (key.isascii() and key.isprintable()):
        raise MockError("The API key holds a character that no key has.")
    recipient.refuse_other_providers_key(key)
    # The reports' paths are tested before any money is spent. A path that exists is not tested, because it
    # may be a device such as /dev/stdout.
    for path in (args.json, args.junit):
        if path and not os.path.exists(path):
            require_writable(path, MockError)

    base_url = args.url.rstrip("/").removesuffix("/v1")
    with httpx.Client(timeout=60, headers={"user-agent": f"typesafe-jev/{__version__}"}) as client:
        replies = {probe_id: _send(client, base_url, key, probe) for probe_id, probe in probes.items()}
    results = []
    for check in all_checks:
        if check.name in skipped_names:
            results.append(_Result(check.name, "skip", "--skip"))
        else:
            results.append(_judge(check, replies[id(check.probe)], key))
    _report(results, args)
    return 1 if any(result.outcome == "fail" for result in results) else 0


def _recipient(url: str) -> Recipient:
    if not url.startswith(("http://", "https://")):
        raise MockError("The URL must start with http:// or https://.")
    try:
        return Recipient(httpx.URL(url))
    except httpx.InvalidURL as error:
        raise MockError(f"Cannot reach the server: {error}.") from None


def _skipped_names(checks: list[Check], globs: list[str]) -> set[str]:
    skipped_names = set()
    for glob in globs:
        names = {check.name for check in checks if fnmatchcase(check.name, glob)}
        if not names:
            raise MockError(f"--skip {glob} matches no check.")
        skipped_names |= names
    return skipped_names


def _print_cost(probes: Collection[Probe]) -> None:
    expected = sum(probe.tokens for probe in probes if probe.is_valid)
    at_most = sum(probe.tokens for probe in probes)
    print(
        f"{len(probes)} requests will cost {expected:,} tokens (${expected * DOLLARS_PER_TOKEN:.4f}), or "
        f"{at_most:,} (${at_most * DOLLARS_PER_TOKEN:.4f}) if the server refuses none.",
        flush=True,
    )


def _send(client: httpx.Client, base_url: str, users_key: str, probe: Probe) -> httpx.Response | Exception:
    """Send a probe, and retry it while the server is busy. If no reply comes, the error is returned."""
    key = users_key if probe.key is None else probe.key
    headers = {"content-type": "application/json"}
    if key:
        headers["authorization"] = f"Bearer {key}"
    headers |= probe.headers
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        try:
            reply = client.request(probe.method, base_url + probe.path, headers=headers, content=probe.body)
        except _UNREACHABLE as error:
            raise MockError(f"Cannot reach the server: {error}.") from None
        except httpx.HTTPError as error:
            return error
        if reply.status_code not in _BUSY_STATUSES or attempt == _MAX_ATTEMPTS:
            break
        requested_wait = retry_after(Reply(reply.status_code, reply.headers, b""))
        time.sleep(min(requested_wait or attempt, _MAX_WAIT_SECONDS))
    return reply


def _judge(check: Check, reply: httpx.Response | Exception, key: str) -> _Result:
    """Run one check. `key` is given so that it can be removed from any text that is quoted from the reply."""
    if isinstance(reply, Exception):
        return _Result(check.name, "fail", f"no reply: {type(reply).__name__}")
    sent_wrong_key = bool(check.probe.key)
    if sent_wrong_key and reply.headers.get(MOCK_HEADER) == "any-key":
        return _Result(check.name, "skip", "this mock accepts any key; serve it with --api-key")
    try:
        check.expect(reply, check.probe)
    except (Mismatch, JevError) as problem:
        return _Result(check.name, "fail", one_line(str(problem), [key]))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as problem:
        # The checks read a reply as if it had the right shape, so any of these means that it has not.
        detail = f"the body has another shape ({type(problem).__name__}: {problem})"
        return _Result(check.name, "fail", one_line(detail, [key]))
    return _Result(check.name, "pass")


def _report(results: list[_Result], args: argparse.Namespace) -> None:
    counts = {"pass": 0, "fail": 0, "skip": 0}
    for result in results:
        counts[result.outcome] += 1
        print(f"{result.name:<26}{result.outcome.upper():<6}{result.detail}".rstrip())
    print(f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped")
    if args.json:
        document = {"version": 1, "counts": counts, "checks": [result._asdict() for result in results]}
        _write(args.json, json.dumps(document, indent=2))
    if args.junit:
        _write(args.junit, _junit(results, counts))


def _junit(results: list[_Result], counts: dict[str, int]) -> str:
    totals = {"tests": str(len(results)), "failures": str(counts["fail"]), "skipped": str(counts["skip"])}
    suite = ElementTree.Element("testsuite", totals, name="jev-contract")
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname="jev-contract", name=result.name)
        if result.outcome != "pass":
            tag = "failure" if result.outcome == "fail" else "skipped"
            ElementTree.SubElement(case, tag, message=result.detail)
    return ElementTree.tostring(suite, encoding="unicode")


def _write(path: str, text: str) -> None:
    try:
        Path(path).write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise MockError(f"{path}: {error.strerror}.") from None

"""Cassettes, which are the recordings of single tests, kept in a folder beside the test's file.

`jev-mock record --mode` also uses `recording`, so its two modes work as those of `--jev-record` do.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import SecretStr

from ..errors import MockError
from .recorder import Recorder
from .replay import Replay

_MAX_NAME = 80


def cassette_path(test_file: Path, test_name: str) -> Path:
    """The path of a test's cassette.

    The name keeps only characters that every file system takes. If that changes it, a hash is added, so that
    two tests never share a file, even where the file system ignores case.
    """
    name = re.sub(r"[^a-z0-9_]+", "-", test_name.lower())[:_MAX_NAME].strip("-")
    if name != test_name:
        name += "-" + hashlib.sha256(test_name.encode(errors="backslashreplace")).hexdigest()[:8]
    return test_file.parent / "cassettes" / test_file.stem / f"{name}.jsonl"


def playing(path: Path) -> Replay:
    """Replay a cassette. A missing file counts as empty, since a test that asks nothing needs no file."""
    return Replay(path if path.exists() else None, f"Record {path} with --jev-record=missing.")


@contextmanager
def recording(
    path: Path,
    upstream: str,
    real_keys: dict[str, SecretStr],
    known: Replay | None,
    report: Callable[[str], None],
) -> Iterator[Recorder]:
    """Within the block, record into the file at `path`.

    Args:
        path: The recording.
        upstream: The base URL of the real server.
        real_keys: For each placeholder key, the real key to send in its place.
        known: What the file already holds. Only the requests that it lacks are forwarded and added. If this
            is None, every request is forwarded, and the new recording replaces the old.
        report: This is told if the old recording could not be replaced, because a request went unanswered or
            the run was interrupted. A replay would then not give what this run saw.
    """
    is_replacing = known is None and path.exists()
    # A replacement is written beside the old recording, which stays until the new one is known to be whole.
    target = path.with_suffix(".new") if is_replacing else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if target != path:
            target.unlink(missing_ok=True)
    except OSError as error:
        raise MockError(f"{path}: {error.strerror}.") from None
    is_new_file = not target.exists()
    with closing(Recorder(upstream, target, real_keys, known)) as recorder:
        try:
            yield recorder
        finally:
            if is_new_file and not recorder.recorded_count:
                target.unlink()
            if target != path:
                _replace_if_whole(path, target, recorder, report)


def _replace_if_whole(
    path: Path, replacement: Path, recorder: Recorder, report: Callable[[str], None]
) -> None:
    if recorder.unanswered or recorder.was_cut_short:
        cause = "The upstream left a request unanswered" if recorder.unanswered else "The run was cut short"
        message = f"{cause}, so {path} stays as it was."
        if recorder.recorded_count:
            message += f" What arrived is in {replacement}."
        report(message)
    elif recorder.recorded_count:
        replacement.replace(path)

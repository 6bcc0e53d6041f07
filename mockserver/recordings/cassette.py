"""A cassette is one test's recording, kept beside it. The command shares its two modes of recording."""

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
    """A name that any file system takes, and that differs for two tests even where letter case is ignored."""
    name = re.sub(r"[^a-z0-9_]+", "-", test_name.lower())[:_MAX_NAME].strip("-")
    if name != test_name:
        name += "-" + hashlib.sha256(test_name.encode(errors="backslashreplace")).hexdigest()[:8]
    return test_file.parent / "cassettes" / test_file.stem / f"{name}.jsonl"


def playing(path: Path) -> Replay:
    """A test that asks nothing needs no cassette, so an absent one is empty."""
    return Replay(path if path.exists() else None, f"Record {path} with --jev-record=missing.")


@contextmanager
def recording(
    path: Path,
    upstream: str,
    real_keys: dict[str, SecretStr],
    known: Replay | None,
    report: Callable[[str], None],
) -> Iterator[Recorder]:
    """Record the requests that `known` lacks.

    If `known` is None, everything is recorded again. The old cassette is then replaced only if the upstream
    answered every request and the run was not cut short. Otherwise `report` is told, since a replay will not
    give what this run saw.
    """
    target = path if known or not path.exists() else path.with_suffix(".new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if target != path:
            target.unlink(missing_ok=True)
    except OSError as error:
        raise MockError(f"{path}: {error.strerror}.") from None
    is_new = not target.exists()
    with closing(Recorder(upstream, target, real_keys, known)) as recorder:
        try:
            yield recorder
        finally:
            if is_new and not recorder.kept:
                target.unlink()
            if target != path and (recorder.unanswered or recorder.was_cut_short):
                cause = (
                    "The upstream left a request unanswered"
                    if recorder.unanswered
                    else "The run was cut short"
                )
                saved = f" What arrived is in {target}." if recorder.kept else ""
                report(f"{cause}, so {path} stays as it was.{saved}")
            elif target != path and recorder.kept:
                target.replace(path)

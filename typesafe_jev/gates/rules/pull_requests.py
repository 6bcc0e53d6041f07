"""Reading a pull request through GitHub's `gh`, whatever its size.

GitHub refuses the diff of a large pull request, such as one of over 300 files. Then the diff is made from
the commits, if this clone has them, or else pieced together from GitHub's list of files. That list ends at
3,000 files and leaves out large patches. Whatever it lacks is reported as not judged.
"""

import json
import mimetypes
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, TypeAdapter

from ...errors import DiffError
from ...split.diff import Diff
from ...split.protocol import Skipped
from ...support.failures import InputError
from ...support.files import as_text
from ..sources import MAX_SOURCE_BYTES, THE_REST, ChangeSet, commit_of, read_from_git

_REPOSITORY = "repos/{owner}/{repo}"  # gh fills these in.
_MOST_LISTED = 3000
# Each whole file costs a request, and a workflow's token is allowed 1,000 in an hour.
_MOST_DOWNLOADS = 300
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_BINARY_TYPES = ("image/", "font/", "audio/", "application/pdf", "application/zip")
_FETCH = "Fetch the branch, and use --base."
# With these set, gh colours JSON even in a pipe.
_FORCE_COLOUR = ("CLICOLOR_FORCE", "GH_FORCE_TTY")

_Api = Callable[..., bytes]


class _Repository(BaseModel):
    url: str


class _Commit(BaseModel):
    sha: str


class _PullRequest(BaseModel):
    base: _Commit
    head: _Commit
    changed_files: int | None = None


class _File(BaseModel):
    filename: str
    status: str = "modified"
    previous_filename: str | None = None
    sha: str | None = None
    changes: int = 0
    patch: str | None = None


def from_pull_request(number: int, warn: Callable[[str], None]) -> ChangeSet:
    """Read a pull request. If only its diff can be read, `warn` is called with a sentence for the user."""
    api = _api_of_this_clone()
    pull = None
    try:
        pull = _PullRequest.model_validate_json(api(f"pulls/{number}"))
    except (InputError, ValueError) as error:  # The diff alone can still be judged.
        failure = error
    read = partial(_read_files, api, pull.head.sha if pull else None)
    read_base = partial(_read_files, api, pull.base.sha if pull else None)
    try:
        patch = _gh("pr", "diff", "--color=never", "--", str(number))
    except InputError as refusal:
        if pull:
            with suppress(DiffError):
                return ChangeSet(Diff.from_git(base=pull.base.sha, head=pull.head.sha), read, read_base)
        try:
            files = _listed_files(api, number)
        except (InputError, ValueError):
            raise refusal from None
        diff, unavailable = _pieced_together(files, pull.changed_files if pull else None)
        return ChangeSet(diff, read, read_base, unavailable)
    if pull is None:
        warn(f"Only the pull request's diff could be read, and none of its whole files: {failure}")
    return ChangeSet(Diff.parse(patch), read, read_base)


def _api_of_this_clone() -> _Api:
    """A function that calls GitHub's API for this clone's repository."""
    # `gh pr` finds the host from the clone's remote, but `gh api` has to be told it.
    host_flags: list[str] = []
    with suppress(InputError, ValueError):
        repository = _Repository.model_validate_json(_gh("repo", "view", "--json", "url"))
        if host := urlsplit(repository.url).netloc:
            host_flags = [f"--hostname={host}"]
    return lambda address, *flags: _gh("api", f"{_REPOSITORY}/{address}", *flags, *host_flags)


def _gh(*arguments: str) -> bytes:
    if (program := shutil.which("gh")) is None:
        raise InputError("--pr needs GitHub's gh command. Install it, or fetch the branch and use --base.")
    environment = {name: value for name, value in os.environ.items() if name not in _FORCE_COLOUR}
    done = subprocess.run(
        [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False
    )
    if done.returncode:
        raise InputError(f"gh failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return done.stdout


def _listed_files(api: _Api, number: int) -> list[_File]:
    """Depending on its version, gh prints the pages as one array, or as one after another."""
    text = as_text(api(f"pulls/{number}/files?per_page=100", "--paginate")).strip()
    files: list[_File] = []
    while text or not files:
        page, end = json.JSONDecoder().raw_decode(text)
        files += TypeAdapter(list[_File]).validate_python(page)
        text = text[end:].lstrip()
    return files


def _pieced_together(files: Sequence[_File], expected: int | None) -> tuple[Diff, list[Skipped]]:
    """A diff made from GitHub's list of files, and the files that the list has no patch for."""
    lines: list[str] = []
    unavailable = []
    for file in files:
        nothing_to_show = file.sha == _EMPTY_BLOB or (file.status == "renamed" and not file.changes)
        if file.patch or nothing_to_show or _is_binary(file):
            lines += _entry(file)
        else:
            unavailable.append(Skipped(file.filename, f"GitHub gave no patch for it. {_FETCH}"))
    if len(files) < (expected or 0) or (expected is None and len(files) >= _MOST_LISTED):
        unavailable.append(Skipped(THE_REST, f"GitHub listed only the first {len(files):,} files. {_FETCH}"))
    return Diff.parse("".join(f"{line}\n" for line in lines)), unavailable


def _is_binary(file: _File) -> bool:
    """GitHub lists a binary file just as it does a text file that is too large, so go by its name."""
    kind = mimetypes.guess_type(file.filename)[0] or ""
    return not file.changes and kind.startswith(_BINARY_TYPES) and "svg" not in kind


def _entry(file: _File) -> Iterator[str]:
    """The lines of a file's entry in a diff, as git would write them."""
    old_name = file.previous_filename or file.filename
    old = _quoted(f"a/{old_name}")
    new = _quoted(f"b/{file.filename}")
    yield f"diff --git {old} {new}"
    if file.status == "added":
        old = "/dev/null"
        yield "new file mode 100644"
    elif file.status == "removed":
        new = "/dev/null"
        yield "deleted file mode 100644"
    elif file.previous_filename:
        verb = "copy" if file.status == "copied" else "rename"
        yield from (f"{verb} from {_quoted(old_name)}", f"{verb} to {_quoted(file.filename)}")
    if file.patch:
        yield from (f"--- {old}", f"+++ {new}", file.patch.removesuffix("\n"))
    elif _is_binary(file):
        yield f"Binary files {old} and {new} differ"


def _quoted(path: str) -> str:
    """Quote and escape a path as git does, if it has a space or a special character."""
    if path.isprintable() and not set(path) & set('"\\ '):
        return path
    escaped = ""
    for byte in path.encode():
        is_plain = 32 <= byte < 127 and byte not in b'"\\'
        escaped += chr(byte) if is_plain else f"\\{byte:03o}"
    return f'"{escaped}"'


def _read_files(api: _Api, commit: str | None, paths: Sequence[str]) -> dict[str, str]:
    if commit is None:
        return {}
    with suppress(InputError):  # Raised if this clone lacks the commit.
        return read_from_git(commit_of(commit), paths)
    texts = {}

    def download(path: str) -> None:
        address = f"contents/{quote(path)}?ref={quote(commit)}"
        with suppress(InputError):
            data = api(address, "--header", "Accept: application/vnd.github.raw")
            if len(data) <= MAX_SOURCE_BYTES:
                texts[path] = as_text(data)

    with ThreadPoolExecutor(max_workers=4) as pool:
        list(pool.map(download, paths[:_MOST_DOWNLOADS]))
    return texts

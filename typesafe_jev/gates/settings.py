"""A gate's settings and baseline, from the working tree or from another commit.

The project's settings are in the nearest `jev.toml`, or under `[tool.jev]` in the nearest `pyproject.toml`.
They have a few keys for all gates, such as `model`, and a *table* for each gate, such as `[slopcheck]`. A
`--config` file overrides keys of the gate's table, and a flag overrides both.

With `--settings-from REF`, those files and the baseline are read from that commit, so that the change under
review cannot relax its own gate. That is why the code here never opens such a file itself. It is given a
function `read`, which returns the file's text from the working tree or from the commit.

In a monorepo, a subfolder may have settings of its own. Such a folder is a *package*.
"""

import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, Generic, Self, TypeVar

from pydantic import Field

from ..limits import MAX_INPUT_BYTES
from ..split.hunks import DiffFile
from ..support.failures import InputError
from ..support.files import read_text, strict_text
from ..support.loading import Strict, checked, parse_text
from ..support.project import find_settings, folders_up_to_the_root
from .baseline import Entry, parse_baseline
from .sources import ChangeSet, ReadFiles, commit_of, read_blobs

Keys = TypeVar("Keys", bound=Strict)
Keys_co = TypeVar("Keys_co", bound=Strict, covariant=True)

BASELINE = "jev-baseline.json"
SETTINGS_FILES = ("jev.toml", "pyproject.toml")
# A package's pyproject.toml is parsed only if it matches this. The file might be a template or a test's
# fixture that is not valid TOML, and that must not stop the gate.
_MAY_HOLD_SETTINGS = re.compile(r"""(?m)tool["']?\s*\.\s*["']?jev\b|^\s*jev\s*[.=]""")
# These keys of a --config file are about the folder that the gate runs in, and not about each package in it.
_NOT_FOR_PACKAGES = ("rules", "exclude", "include")
# This finds an added line of .gitattributes that marks files as generated, vendored or binary.
_MARKS_FILES = r"(?m)^\+.*\s(?:linguist-generated|linguist-vendored|-diff|binary)\b"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What the user chose for one run, as far as it bears on the settings."""

    config: Path | None = None
    """A file with the gate's own keys at its top level."""
    baseline: Path | None = None
    update_baseline: str | None = None
    """The reason to give for each new entry, if the run is to update the baseline."""
    settings_from: str | None = None
    """The commit to read the settings and the baseline from, in place of the working tree."""
    cache: Path | None = None
    output: Path | None = None


@dataclass(frozen=True, kw_only=True)
class ServiceDefaults:
    """What the project's settings say about the service. Each has a flag of the same name, which wins."""

    provider: str | None
    model: str | None
    budget: float | None
    cache: Path | None


class _ProjectKeys(Strict):
    provider: str | None = None
    model: str | None = None
    budget: float | None = Field(default=None, ge=0)
    cache: Path | None = None
    baseline: Path | None = None
    # Each gate checks its own tables, so that none has to import the others.
    rules: dict[str, object] = Field(default_factory=dict)
    check: dict[str, object] = Field(default_factory=dict)
    slopcheck: dict[str, object] = Field(default_factory=dict)
    review: dict[str, object] = Field(default_factory=dict)
    triage: dict[str, object] = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class GateSettings(Generic[Keys_co]):
    """The settings and the baseline that are in force for one run of one gate."""

    gate: str
    table: Keys_co
    """The gate's own settings."""
    elsewhere: Keys_co
    """The table for files outside `folder`. It has the default values, except for those in `--config`."""
    service: ServiceDefaults
    file: Path | None
    """Where the project's settings were found."""
    config: Path | None
    ref: str | None
    """The commit that `--settings-from` names."""
    root: Path
    """The repository's root. Outside a repository, the folder of `file` or else the current one."""
    baseline: Path
    entries: Sequence[Entry]
    """The baseline's entries, read early so that a broken file is refused before anything is paid for."""
    written: Sequence[Path]
    """The files that the run writes: the cache and the output."""
    update_reason: str | None
    """The reason that was given with `--update-baseline`."""
    mock: bool = False
    """True if this run's readings came from the mock. `for_readings` sets it."""
    borrowed: Sequence[Entry] = ()
    """Entries from packages' baselines, for rules that a package shares with these settings.

    They waive findings like this baseline's own entries, but `--update-baseline` never copies them into it.
    """
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """What the --config file holds."""
    read: Callable[[Path], str | None] = lambda file: None
    """Returns a file's text from wherever these settings were read, or None if there is no such file."""

    def for_readings(self, *, mock: bool) -> Self:
        """A copy of the settings for a run whose readings did, or did not, come from the mock.

        For a real run, entries that were made from mock readings are dropped. Nobody has looked at the real
        finding that such an entry would waive.
        """
        entries = [entry for entry in self.entries if mock or not entry.mock]
        borrowed = [entry for entry in self.borrowed if mock or not entry.mock]
        return replace(self, entries=entries, borrowed=borrowed, mock=mock)

    @property
    def folder(self) -> Path:
        """The folder that paths in the table are relative to."""
        return self.file.parent if self.file else self.root

    @cached_property
    def prefix(self) -> str:
        """The path of `folder` from the root, with a final slash. It is empty for the root itself."""
        return "" if self.folder == self.root else f"{self.relative(self.folder)}/"

    def covers(self, path: str) -> bool:
        return path.startswith(self.prefix)

    def table_for(self, path: str) -> Keys_co:
        return self.table if self.covers(path) else self.elsewhere

    def relative(self, path: Path) -> str:
        """The path from the repository's root, with forward slashes, which is how findings name a file."""
        return _relative(self.root, path)

    def owns(self, path: str) -> bool:
        """True for the gates' own files: settings, baselines, the cache with its journals, and the output."""
        return PurePosixPath(path).name in ("jev.toml", BASELINE) or path in self._own_paths

    @cached_property
    def _own_paths(self) -> set[str]:
        paths = {self.relative(self.baseline)}
        if self.config:
            paths.add(self.relative(self.config))
        for file in self.written:
            # SQLite keeps journals beside a cache, and an output is first written as a `.partial` file.
            for ending in ("", "-wal", "-shm", "-journal", ".partial"):
                paths.add(self.relative(file) + ending)
        return paths

    def edited_by(self, change: ChangeSet | None) -> list[str]:
        """The files in which a change edits the gates' settings, or what counts as generated."""
        if change is None or change.is_existing_code:
            return []
        paths = [file.path for file in change.diff.files if self._is_edit(change, file)]
        return list(dict.fromkeys(paths))

    def _is_edit(self, change: ChangeSet, file: DiffFile) -> bool:
        paths = {file.path, file.old_path or file.path}
        names = {PurePosixPath(path).name for path in paths}
        if "pyproject.toml" in names:
            return _edits_tool_table(change, file)
        if ".gitattributes" in names:
            return bool(re.search(_MARKS_FILES, file.text))
        if "jev.toml" in names:
            return True
        if self.config and self.relative(self.config) in paths:
            return True
        # An edit to the baseline is normally reported as new waivers. With --settings-from the edited
        # baseline is not read, so the edit is reported here instead.
        return bool(self.ref) and self.relative(self.baseline) in paths


def _edits_tool_table(change: ChangeSet, file: DiffFile) -> bool:
    """True if a change to a pyproject.toml edits `[tool.jev]`.

    The table is compared before and after. If the file was renamed, or a version cannot be read or parsed,
    any mention of the table counts as an edit.
    """
    old_path = file.old_path or file.path
    old = "" if file.status == "added" else change.read_base([old_path]).get(old_path)
    new = "" if file.status == "deleted" else change.read([file.path]).get(file.path)
    if old is not None and new is not None and file.old_path is None:
        with suppress(ValueError, AttributeError, RecursionError):
            before = tomllib.loads(old).get("tool", {}).get("jev")
            after = tomllib.loads(new).get("tool", {}).get("jev")
            return bool(before != after)
    return "tool.jev" in f"{file.text}{old}"


def load_settings(gate: str, keys: type[Keys], options: RunOptions) -> GateSettings[Keys]:
    """Read the settings and the baseline.

    Args:
        gate: The name of the gate's table.
        keys: The model that describes that table. Each of its fields needs a default.
        options: What the user chose for this run.
    """
    config = options.config
    folders, repository = folders_up_to_the_root()
    read = _reader(options, repository)
    file, document = find_settings(read)
    project, given = _tables(gate, keys, file, document)
    overrides = parse_text(_required(read, config, options), config) if config else {}
    table = checked(_merged(given, overrides), keys, str(config or file))

    folder = file.parent if file else repository or folders[0]
    cache = _in_folder(folder, project.cache)
    service = ServiceDefaults(
        provider=project.provider, model=project.model, budget=project.budget, cache=cache
    )

    named_baseline = options.baseline or _in_folder(folder, project.baseline)
    baseline = named_baseline or folder / BASELINE
    # A baseline that the user named and that is missing is probably misspelt. But this run may be about to
    # write it, and another commit may be from before it was added.
    must_exist = bool(named_baseline) and not (options.update_baseline or options.settings_from)
    return GateSettings(
        gate=gate,
        table=table,
        elsewhere=keys().model_copy(update={key: getattr(table, key) for key in overrides}),
        service=service,
        file=file,
        config=config,
        ref=options.settings_from,
        root=repository or folder,
        baseline=baseline,
        entries=_read_baseline(read, baseline, must_exist=must_exist),
        written=[path for path in (options.cache, cache, options.output) if path],
        update_reason=options.update_baseline,
        overrides=overrides,
        read=read,
    )


def _in_folder(folder: Path, setting: Path | None) -> Path | None:
    """Resolve a path from a settings file, which is relative to that file's folder and may start with `~`."""
    if setting is None:
        return None
    return folder / os.path.expanduser(setting)


def package_settings(settings: GateSettings[Keys], folder: Path) -> GateSettings[Keys] | None:
    """The settings of a package in a subfolder, or None if it has none for this gate.

    One run has one client, so the provider, the model, the budget and the cache stay those of `settings`.
    """

    def read(file: Path) -> str | None:
        text = settings.read(file)
        if file.name == "jev.toml" or _MAY_HOLD_SETTINGS.search(text or ""):
            return text
        return None

    file, document = find_settings(read, [folder])
    keys = type(settings.table)
    project, given = _tables(settings.gate, keys, file, document)
    if not getattr(project, settings.gate) and not given.get("rules"):
        return None
    overrides = {key: value for key, value in settings.overrides.items() if key not in _NOT_FOR_PACKAGES}
    baseline = Path(os.path.abspath(folder / os.path.expanduser(project.baseline or BASELINE)))
    must_exist = bool(project.baseline) and not (settings.update_reason or settings.ref)
    return replace(
        settings,
        table=checked(_merged(given, overrides), keys, str(file)),
        file=file,
        baseline=baseline,
        entries=_read_baseline(settings.read, baseline, must_exist=must_exist),
    )


def _read_baseline(read: Callable[[Path], str | None], baseline: Path, *, must_exist: bool) -> list[Entry]:
    text = read(baseline)
    if text is None and must_exist:
        raise InputError(f"There is no baseline at {baseline}. Make one with --update-baseline REASON.")
    return [] if text is None else parse_baseline(text, baseline)


def settings_in(read: ReadFiles, settings: GateSettings[Keys]) -> GateSettings[Keys]:
    """A copy of the settings in which the gate's table is read again, from before or after a change.

    Args:
        read: Reads files from that version of the change.
        settings: The settings in force. Only their own folder is searched for a settings file.
    """
    texts = read([settings.prefix + name for name in SETTINGS_FILES])
    file, document = find_settings(lambda file: texts.get(settings.relative(file)), [settings.folder])
    keys = type(settings.table)
    _, given = _tables(settings.gate, keys, file, document)
    return replace(settings, table=checked(given, keys, str(file)))


def _tables(
    gate: str, keys: type[Strict], file: Path | None, document: object
) -> tuple[_ProjectKeys, dict[str, Any]]:
    """Check what a settings file holds. Return the keys for all gates, and this gate's own table."""
    under = "tool.jev" if file and file.name == "pyproject.toml" else ""
    project = checked(document, _ProjectKeys, str(file), under=under)
    given: dict[str, Any] = getattr(project, gate)
    checked(given, keys, str(file), under=f"{under}.{gate}".lstrip("."))
    # Users write their rules as [rules.NAME], which is short for [check.rules.NAME].
    if "rules" in keys.model_fields:
        checked({"rules": project.rules}, keys, str(file), under=under)
        given = _merged({"rules": project.rules}, given)
    return project, given


def _merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two tables, and any nested tables that both have. Keys in `second` win."""
    merged = {**first, **second}
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict) and isinstance(second[key], dict):
            merged[key] = _merged(first[key], second[key])
    return merged


def _reader(options: RunOptions, repository: Path | None) -> Callable[[Path], str | None]:
    """A function that gives a file's text, or None if there is no such file."""
    if options.settings_from is None:
        return _from_disk
    if options.update_baseline:
        raise InputError("--update-baseline writes the working tree's baseline. Leave out --settings-from.")
    if repository is None:
        raise InputError("--settings-from needs a git repository.")
    return partial(_from_commit, repository, commit_of(options.settings_from), options.settings_from)


def _from_disk(file: Path) -> str | None:
    return read_text(file, InputError) if file.exists() else None


def _from_commit(root: Path, commit: str, ref: str, file: Path) -> str | None:
    """Read a file from a commit. A file outside the repository is in no commit, so it is read from disk."""
    if not Path(os.path.abspath(file)).is_relative_to(root):
        return _from_disk(file)
    path = _relative(root, file)
    data = read_blobs(commit, [path], largest=MAX_INPUT_BYTES).get(path)
    return None if data is None else strict_text(data, InputError, f"{ref}:{path}")


def _required(read: Callable[[Path], str | None], file: Path, options: RunOptions) -> str:
    text = read(file)
    if text is None:
        raise InputError(f"There is no {file} in {options.settings_from or 'the working tree'}.")
    return text


def _relative(root: Path, path: Path) -> str:
    absolute = Path(os.path.abspath(path))
    if absolute.is_relative_to(root):
        return absolute.relative_to(root).as_posix()
    return path.as_posix()

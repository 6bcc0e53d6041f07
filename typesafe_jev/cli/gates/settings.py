"""A project's settings: `[tool.jev]` in pyproject.toml, or the same keys in jev.toml.

The nearest folder that has either is used, looking from the current one up to the repository's root.
A flag wins over a `--config` file, which wins over the project's settings.
"""

import argparse
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field, create_model

from ..shared.loading import InputError, Strict, load
from .baseline import Entry, read_baseline

Table = TypeVar("Table", bound=Strict)

BASELINE = "jev-baseline.json"


class _Project(Strict):
    provider: str | None = None
    model: str | None = None
    budget: float | None = Field(default=None, ge=0)
    cache: Path | None = None
    baseline: Path | None = None
    # Each gate checks its own table, so that none has to import the others.
    slopcheck: dict[str, object] = Field(default_factory=dict)
    review: dict[str, object] = Field(default_factory=dict)
    triage: dict[str, object] = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Settings(Generic[Table]):
    """What one run of one gate goes by."""

    gate: str
    table: Table
    file: Path | None
    """Where the project's settings were found."""
    root: Path
    """The repository's root. Outside a repository, the folder of `file` or else the current one."""
    baseline: Path
    entries: Sequence[Entry]
    """The baseline's, read early so that a broken file is refused before anything is paid for."""
    update_reason: str | None = None

    @property
    def folder(self) -> Path:
        """What paths in the table are relative to."""
        return self.file.parent if self.file else self.root

    def relative(self, path: Path) -> str:
        """A path as findings name it."""
        absolute = Path(os.path.abspath(path))
        return (absolute.relative_to(self.root) if absolute.is_relative_to(self.root) else path).as_posix()


def load_settings(
    gate: str, model: type[Table], args: argparse.Namespace, *, config: Path | None = None
) -> Settings[Table]:
    """Read the settings, and give `args` their `provider`, `model`, `budget` and `cache` where it has none.

    Args:
        gate: The name of the gate's table.
        model: That table's keys. Each needs a default.
        args: A command line that has the flags of `add_gate_flags`.
        config: A file with the table's keys at its top level.
    """
    folders, repository = _folders_up_to_the_root()
    file = next(filter(None, map(_settings_file, folders)), None)
    project = _read(file, gate, model) if file else _Project()
    table = model.model_validate(getattr(project, gate))
    if config:
        inherited = table.model_dump(exclude_unset=True, by_alias=True)
        table = load(config, model, lambda text: inherited | tomllib.loads(text))

    folder = file.parent if file else repository or folders[0]
    cache = project.cache and folder / project.cache
    shared = {"provider": project.provider, "model": project.model, "budget": project.budget, "cache": cache}
    for flag, value in shared.items():
        if getattr(args, flag, None) is None:
            setattr(args, flag, value)

    named = args.baseline or (project.baseline and folder / project.baseline)
    if named and not named.is_file() and not args.update_baseline:
        raise InputError(f"There is no baseline at {named}. Make one with --update-baseline REASON.")
    baseline = named or folder / BASELINE
    return Settings(
        gate=gate,
        table=table,
        file=file,
        root=repository or folder,
        baseline=baseline,
        entries=read_baseline(baseline) if baseline.exists() else [],
        update_reason=args.update_baseline,
    )


def _folders_up_to_the_root() -> tuple[list[Path], Path | None]:
    folders = [Path.cwd(), *Path.cwd().parents]
    for index, folder in enumerate(folders):
        if (folder / ".git").exists():
            return folders[: index + 1], folder
    return folders, None


def _settings_file(folder: Path) -> Path | None:
    own, pyproject = folder / "jev.toml", folder / "pyproject.toml"
    if not (pyproject.is_file() and "jev" in load(pyproject, dict[str, object], _tools)):
        return own if own.is_file() else None
    if own.is_file():
        raise InputError(f"Both {own} and [tool.jev] in {pyproject} hold settings. Keep one of them.")
    return pyproject


def _tools(text: str) -> Any:
    return tomllib.loads(text).get("tool", {})


def _read(file: Path, gate: str, model: type[Strict]) -> _Project:
    fields: dict[str, Any] = {gate: (model, model())}
    project = create_model("Project", __base__=_Project, **fields)
    if file.name == "jev.toml":
        return load(file, project)
    # Under this name, an error gives the key as the user would look for it.
    holder = create_model("Holder", jev=(project, Field(alias="tool.jev")))
    found: _Project = dict(load(file, holder, lambda text: {"tool.jev": _tools(text)["jev"]}))["jev"]
    return found

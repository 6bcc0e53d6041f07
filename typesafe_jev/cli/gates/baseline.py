"""The baseline file: findings of any gate that are waived by fingerprint, each with a reason."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from ..shared.loading import Strict, load
from .findings import Finding

VERSION = 1


class Entry(Strict):
    gate: Annotated[str, StringConstraints(pattern="^(slopcheck|review|triage)$")]
    rule: str
    path: str
    anchor: str = ""
    """Only for whoever reads the file."""
    fingerprint: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

    @classmethod
    def of(cls, gate: str, finding: Finding, reason: str) -> Self:
        return cls(
            gate=gate,
            rule=finding.rule.id,
            path=finding.path,
            anchor=finding.anchor,
            fingerprint=finding.fingerprint,
            reason=reason,
        )


class _File(Strict):
    version: int
    waivers: list[Entry]

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, document: object) -> object:
        # Checked first, since a later version's keys would be reported as misspellings.
        if isinstance(document, dict) and document.get("version", VERSION) != VERSION:
            raise ValueError(
                f"this release reads baselines of version {VERSION}, not {document['version']!r}"
            )
        return document


def read_baseline(path: Path) -> list[Entry]:
    return load(path, _File, json.loads).waivers


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    """Sorted, so that an update shows in a diff as the entries that it changed."""
    ordered = sorted(entries, key=lambda entry: (entry.gate, entry.path, entry.rule, entry.fingerprint))
    text = json.dumps(_File(version=VERSION, waivers=ordered).model_dump(), indent=2)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")

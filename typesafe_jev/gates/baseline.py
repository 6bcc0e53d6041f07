"""The baseline file: findings of any gate that are waived by fingerprint, each with a reason."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from ..support.failures import InputError, NotSaved
from ..support.files import read_text, write_whole
from ..support.loading import Strict, checked, parse_text
from .findings import Finding

# Version 2 adds `mock` to an entry. A baseline with no such entry is written as version 1.
VERSIONS = (1, 2)


class Entry(Strict):
    gate: Annotated[str, StringConstraints(pattern="^(check|slopcheck|review|triage)$")]
    rule: str
    path: str
    anchor: str = ""
    """It helps a person who reads the file to find the code. Matching uses only the fingerprint."""
    fingerprint: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    mock: bool = False
    """True if the finding came from mock readings."""

    @classmethod
    def of(cls, gate: str, finding: Finding, reason: str, *, mock: bool) -> Self:
        return cls(
            gate=gate,
            rule=finding.rule.id,
            path=finding.path,
            anchor=finding.anchor,
            fingerprint=finding.fingerprint,
            reason=reason,
            mock=mock,
        )


class _BaselineFile(Strict):
    version: int
    waivers: list[Entry]

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, document: object) -> object:
        # The version is checked first, since a later version's new keys would be reported as misspellings.
        if isinstance(document, dict) and document.get("version", 1) not in VERSIONS:
            raise ValueError(f"this release reads baselines of version 1 or 2, not {document['version']!r}")
        return document


def parse_baseline(text: str, path: Path) -> list[Entry]:
    return checked(parse_text(text, path, json.loads), _BaselineFile, path).waivers


def update_baseline(path: Path, gate: str, entries: Iterable[Entry]) -> None:
    """Replace one gate's entries. The file is read again, as another gate may have written it meanwhile."""
    current = parse_baseline(read_text(path, InputError), path) if path.exists() else []
    kept = [entry for entry in current if entry.gate != gate]
    kept.extend(entries)
    # The entries are sorted, so that a diff of the file shows only those that the update changed.
    kept.sort(key=lambda entry: (entry.gate, entry.path, entry.rule, entry.fingerprint))
    version = 2 if any(entry.mock for entry in kept) else 1
    waivers = []
    for entry in kept:
        fields = entry.model_dump()
        if not entry.mock:
            del fields["mock"]  # Version 1 has no such key.
        waivers.append(fields)
    text = json.dumps({"version": version, "waivers": waivers}, indent=2)
    write_whole(path, text + "\n", NotSaved)

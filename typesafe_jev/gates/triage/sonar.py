"""The issues that SonarQube already knows, from pages saved from its `api/issues/search`."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from ...support.loading import load
from .inputs import Claim

_NEARBY_LINES = 5


class KnownIssue(BaseModel):
    key: str
    component: str
    """`project:path`. A project's key may itself hold colons."""
    message: str
    line: int | None = None
    issueStatus: str | None = None
    resolution: str | None = None
    """What older servers send in place of `issueStatus`."""

    @property
    def gone(self) -> bool:
        """True if the issue was fixed or removed, so that a finding like it is not a duplicate."""
        return self.issueStatus == "FIXED" or self.resolution in ("FIXED", "REMOVED")


class _Paging(BaseModel):
    total: int = 0


class _Page(BaseModel):
    issues: list[KnownIssue]
    paging: _Paging = _Paging()
    total: int = 0
    """What older servers send in place of `paging`."""


class KnownIssues:
    """The pages of one export. An issue on two pages counts once."""

    def __init__(self, paths: Sequence[Path], root: Path) -> None:
        self._root = root
        pages = [load(path, _Page, json.loads) for path in paths]
        issues = {}
        for page in pages:
            for issue in page.issues:
                issues[issue.key] = issue
        self.given = bool(pages)
        self.count = len(issues)
        """How many issues these pages hold."""
        self.total = self.count
        """How many issues the server has. It is more than `count` if some pages were not given."""
        for page in pages:
            self.total = max(self.total, page.total, page.paging.total)
        self._by_line: dict[int | None, list[KnownIssue]] = defaultdict(list)
        for issue in issues.values():
            if not issue.gone:
                self._by_line[issue.line].append(issue)

    def near(self, claim: Claim) -> list[KnownIssue]:
        """The issues in the claim's file that are within a few lines of it."""
        issues = []
        for line in range(claim.line - _NEARBY_LINES, claim.line + _NEARBY_LINES + 1):
            for issue in self._by_line.get(line, ()):
                if self._is_in(issue, claim.path):
                    issues.append(issue)
        return issues

    def _is_in(self, issue: KnownIssue, path: str) -> bool:
        """True if the issue is in the file at `path`.

        In a monorepo, SonarQube's path is relative to its project's folder. It may say `src/app.py` for our
        `shop/src/app.py`. That counts as a match, unless the repository's root has a `src/app.py` of its own.
        """
        if f":{issue.component}".endswith(f":{path}"):
            return True
        sonar_path = issue.component.rpartition(":")[2]
        if not path.endswith(f"/{sonar_path}"):
            return False
        from_root = self._root / sonar_path
        return Path(path) == from_root or not os.path.exists(from_root)

    @property
    def caveat(self) -> str | None:
        """What a report has to admit about its duplicate check."""
        if not self.given:
            return "There was no duplicate check: give --sonar for one."
        if self.count < self.total:
            return (
                f"The duplicate check is partial: the export holds {self.count:,} of {self.total:,} issues. "
                "Give --sonar once for each page."
            )
        return None

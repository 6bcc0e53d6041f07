"""A reviewer's findings, and the issues that SonarQube already knows."""

from pydantic import BaseModel, Field

from typesafe_jev.console.command import Strict

_NEARBY_LINES = 5


class Finding(Strict):
    claim: str = Field(min_length=1)
    failure_scenario: str = ""
    hunk: str
    surrounding_code: str = ""
    file: str
    line: int
    conventions: str = ""
    asserts_failure: bool = True


class KnownIssue(BaseModel):
    key: str
    component: str
    """`project:path`. A project's key may itself hold colons."""
    message: str
    line: int | None = None
    resolution: str | None = None

    def is_near(self, finding: Finding) -> bool:
        path = finding.file.replace("\\", "/").removeprefix("./")
        same_file = f":{self.component}".endswith(f":{path}")
        close = self.line is not None and abs(self.line - finding.line) <= _NEARBY_LINES
        return same_file and close and self.resolution not in ("FIXED", "REMOVED")


class SonarExport(BaseModel):
    issues: list[KnownIssue]

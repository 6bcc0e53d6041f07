"""Whether a file is code, settings or prose, going by its name. That decides which rules ask about it."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal, TypeAlias

FileCategory: TypeAlias = Literal["code", "settings", "prose"]
"""Data counts as prose. A file with an unknown name counts as code, so that no language is skipped."""

_SETTINGS = re.compile(
    r"\.(?:toml|ya?ml|json[c5]?|ini|cfg|conf|xml|properties|gradle|gradle\.kts|csproj|plist|mk|cmake)$"
    r"|^(?:\.[^.]+|(?:gnu)?makefile|justfile|(?:docker|container|jenkins)file.*|cmakelists\.txt|go\.mod)$"
)
_MANIFEST = re.compile(
    r"^(?:(?:package|composer|deno|jsr|lerna|turbo|nx|project|vercel|renovate|[jt]sconfig.*)\.jsonc?"
    r"|(?:cargo|pyproject)\.toml|go\.(?:mod|work)|pom\.xml|pnpm-workspace\.yaml|pipfile|gemfile)$"
    r"|\.(?:[cf]sproj|props|sln|gemspec|versions\.toml)$"
)
_PROSE = re.compile(
    r"\.(?:md|mdx|markdown|rst|txt|adoc|tex|org|po|pot|csv|tsv|jsonl|ndjson|log|diff|patch|snap|css|scss"
    r"|less|geojson|lock|resx|xlf|xliff|strings|golden|stderr|stdout)$"
    r"|^(?:licen[cs]e|copying|notice|readme|authors|changelog|changes|codeowners|py\.typed|manifest\.in)$"
)
_TEST_FILE = re.compile(
    r"(?:^|/)(?:(?:tests?|spec|__tests__|__mocks__|testdata)/|test_[^/]*$|conftest\.py$|tests\.\w+$)"
    r"|(?:_tests?|_spec|\.test|\.spec|[a-z]Tests?)\.\w+$"
)


@lru_cache(maxsize=1024)
def category_of(path: str) -> FileCategory:
    name = PurePosixPath(path).name.lower()
    if _SETTINGS.search(name) or _MANIFEST.search(name):
        return "settings"
    if _PROSE.search(name):
        return "prose"
    return "code"


def is_manifest(path: str) -> bool:
    """True for a file that only describes a package to its tools. The package's own code does not read it."""
    return bool(_MANIFEST.search(PurePosixPath(path).name.lower()))


@lru_cache(maxsize=1024)
def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))

"""Finding the lines worth a question, by syntax alone. A match is never a finding: Jev judges each one."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, TypeAlias

from typesafe_jev import Diff, DiffLine

Kind: TypeAlias = Literal[
    "class",
    "function",
    "test",
    "comment",
    "import",
    "handler",
    "cast",
    "config",
    "loop",
    "debug",
    "assertion",
]

_PYTHON: dict[Kind, str] = {
    "class": r"^class\s+(?P<name>\w+)",
    "function": r"^(?:async\s+)?def\s+(?!test)",
    "test": r"^(?:async\s+)?def\s+test",
    "comment": r"""^[rR]?(?:\"{3}|'{3}).|(?:^|\s)#(?!!)""",
    "import": r"^(?:import\s|from\s+\S+\s+import\b)",
    "handler": r"^except\b|\bsuppress\(",
    "cast": r"\bcast\(|#\s*(?:type|pyright):\s*ignore|(?::|->)\s*Any\b",
    "config": r"\b(?:environ|getenv|add_argument)\b|(?i:\b(?:config|settings|cfg))[.\[]",
    "loop": r"^(?:async\s+)?(?:for|while)\b",
    "debug": r"\b(?:p?print|breakpoint|set_trace)\(|\.debug\(",
    "assertion": r"^assert\b|\.assert\w+\(|\bpytest\.raises\b",
}
_SCRIPT: dict[Kind, str] = {
    "class": r"^(?:(?:export|default|abstract|declare)\s+)*(?:class|interface)\s+(?P<name>\w+)",
    "function": r"\bfunction\b|^(?:export\s+)?(?:const|let)\s+\w+.*=>"
    r"|^(?:(?:async|static|public|private)\s+)*(?!if\b|for\b|while\b|switch\b|catch\b)\w+\([^()]*\)[^=;]*\{$",
    "test": r"^(?:it|test)(?:\.\w+)?\(",
    "comment": r"(?:^|\s)(?://|/\*)",
    "import": r"^import\b|\brequire\(",
    "handler": r"\bcatch\s*[({]",
    "cast": r"\bas\s+(?:any|unknown|[A-Z]\w*)\b|:\s*any\b|@ts-(?:ignore|expect-error|nocheck)",
    "config": r"\b(?:process|import\.meta)\.env\b|(?i:\b(?:config|settings))[.\[]",
    "loop": r"^(?:for|while|do)\b|\.forEach\(",
    "debug": r"\bconsole\.\w+\(|^debugger\b",
    "assertion": r"\b(?:expect|assert(?:\.\w+)?)\(",
}
_GO: dict[Kind, str] = {
    "class": r"^type\s+(?P<name>\w+)(?:\[.*\])?\s+(?:struct|interface)\b",
    "function": r"^func\s+(?!Test)",
    "test": r"^func\s+Test",
    "comment": _SCRIPT["comment"],
    "import": r'^import\s+[^(]|^(?!return\b)(?:\w+\s+)?"[\w./-]+"$',
    "handler": r"\berr\s*!=\s*nil|\brecover\(\)|(?:^|,\s*)_\s*:?=(?!\s*range)",
    "cast": r"\.\([\w.*\[\]]+\)|\bunsafe\.|\binterface\{\}",
    "config": r"\bos\.(?:Getenv|LookupEnv)\(|\b(?:flag|viper|cfg|config)\.",
    "loop": r"^for\b",
    "debug": r"\b(?:fmt|log)\.Print\w*\(|^println\(",
    "assertion": r"\b(?:t\.(?:Error|Fatal)f?|(?:assert|require)\.\w+)\(",
}
_SYNTAX = {
    suffix: {kind: re.compile(pattern) for kind, pattern in syntax.items()}
    for suffixes, syntax in [
        (".py .pyi", _PYTHON),
        (".js .jsx .mjs .cjs .ts .tsx .mts .cts", _SCRIPT),
        (".go", _GO),
    ]
    for suffix in suffixes.split()
}
_QUOTED_LENGTH = 200


def candidates(diff: Diff) -> Iterator[tuple[DiffLine, Kind, str | None]]:
    """Added lines, and removed assertions, each with its kind and, for a class, its name."""
    syntax_of = {file.path: _SYNTAX.get(PurePosixPath(file.path).suffix.lower(), {}) for file in diff.files}
    for line in diff.lines:
        if line.kind == "context":
            continue
        code = line.text.strip()[:_QUOTED_LENGTH]
        for kind, pattern in syntax_of[line.path].items():
            if (kind == "assertion") == (line.kind == "removed") and (found := pattern.search(code)):
                yield line._replace(text=code), kind, found.groupdict().get("name")

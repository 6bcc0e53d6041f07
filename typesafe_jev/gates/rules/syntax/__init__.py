"""What is written where in a source file: its functions, error handlers, casts and so on.

Such a piece of syntax is a `Construct`. Files are parsed with ast-grep, which uses tree-sitter's grammars.
Code that has no grammar, or that does not parse, is read with regexes that know a construct by its first
line.

| Module | Job |
|---|---|
| `languages/` | How each language writes each kind of construct |
| `language`, `nodes` | The classes and helpers that those descriptions are written with |
| `source`, `constructs` | Parsing one version of a file, and reading the declarations that are wanted |
| `search` | A rule's ast-grep patterns |
| `fragments` | Code that does not parse |
| `layout` | Whether some lines differ only in their formatting |
"""

from .languages import language_of

__all__ = ["language_of"]

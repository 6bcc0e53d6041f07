"""What is written where in a source file: its functions, handlers, casts and so on, by syntax alone.

| Module | Job |
|---|---|
| `languages/`, `language`, `nodes` | Each language's kinds of candidate, and the terms that describe them |
| `source`, `constructs` | Parsing one version of a file, and reading the parts of it that are wanted |
| `search` | A rule's ast-grep patterns |
| `fragments` | Code that does not parse |
| `layout` | Whether two layouts say the same |
"""

from .languages import language_of

__all__ = ["language_of"]

"""A report as one HTML file that runs no script and fetches nothing."""

import os
from collections.abc import Iterable

from ...support.files import write_whole
from ..errors import EvaluationError
from .blocks import Block, as_html, escaped

_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin-bottom: .3rem }
h2 { font-size: 1.3rem; margin: 2.5rem 0 .3rem; padding-top: 1rem; border-top: 2px solid #d5dae1 }
h3 { font-size: 1.05rem; margin: 1.6rem 0 .3rem }
p { margin: .4rem 0 }
.quiet, figcaption { color: #566070; font-size: .9rem }
.warning, .promise { padding: .5rem .8rem; margin: .8rem 0; border-left: 4px solid }
.warning { background: #fdf1e3; border-color: #c2610a }
.promise { background: #e9f2fb; border-color: #0b6bb3 }
.table { overflow-x: auto; margin: .6rem 0 }
summary { color: #0b6bb3; cursor: pointer }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e3e7ec; max-width: 24rem; vertical-align: top }
th { background: #f3f5f8; vertical-align: bottom }
.text { text-align: left }
.number { text-align: right }
td.number { white-space: nowrap }
.right { background: #e9f2fb; font-weight: 600 }
figure { display: inline-block; vertical-align: top; width: 29rem; max-width: 100%; margin: 1rem 1rem 0 0 }
img { width: 100% }
"""


def save_page(path: str | os.PathLike[str], title: str, blocks: Iterable[Block]) -> None:
    page = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">
<title>{escaped(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escaped(title)}</h1>
{as_html(blocks)}
</body>
</html>
"""
    write_whole(path, page, EvaluationError)

"""The report as one self-contained HTML page, with a plot of every reading."""

from html import escape
from itertools import chain
from typing import NamedTuple

from examples.shared import visible

from .analysis import Figures
from .report import CAVEAT, Section, sections, short
from .study import KINDS, Kind, Study

_COLOURS = dict(zip(KINDS, ("#0072b2", "#009e73", "#d55e00"), strict=True))
_WORTH_PLOTTING = 0.05  # An option that was never chosen is plotted only if its probability reached this.
_ROW_HEIGHT = 36


class PlotRow(NamedTuple):
    name: str
    values: dict[Kind, list[float]]


def _label(x: float, y: float, text: str, anchor: str, colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def _rows(figures: Figures) -> list[PlotRow]:
    """A row for each text. A Choice has a row for each option that was chosen or had some probability."""
    rows = []
    for text in figures.texts:
        if not text.options:
            rows.append(PlotRow(short(text.text, 40), text.values))
        for option, values in text.options.items():
            highest = max(chain.from_iterable(values.values()))
            if option in text.decisions or highest >= _WORTH_PLOTTING:
                rows.append(PlotRow(f"{short(text.text, 26)}: {short(option, 14)}", values))
    return rows


def _x_of(reading: float) -> float:
    """Where a reading from 0 to 1 lies across the plot. The rows' names take the first 300 units."""
    return round(300 + 560 * reading, 1)


def _plot(figures: Figures, study: Study) -> str:
    """An SVG with a dot for each reading, and a dashed line at the threshold."""
    rows = _rows(figures)
    bottom = _ROW_HEIGHT * len(rows) + 30
    marks = []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        marks.append(f'<path d="M{_x_of(tick)} 26V{bottom}" stroke="#ddd"/>')
        marks.append(_label(_x_of(tick), bottom + 16, str(tick), "middle"))
    if not study.options:
        marks.append(f'<path d="M{_x_of(study.threshold)} 26V{bottom}" stroke="#222" stroke-dasharray="4"/>')

    # Within a row, each kind of variant has a lane and a colour of its own.
    for lane, (kind, colour) in enumerate(_COLOURS.items()):
        marks.append(_label(_x_of(lane / 3), 14, f"● {kind}", "start", colour))  # The legend.
        for index, row in enumerate(rows):
            dot = f'cy="{40 + _ROW_HEIGHT * index + 8 * lane}" r="4" fill="{colour}" opacity=".6"'
            for value in row.values[kind]:
                marks.append(f'<circle cx="{_x_of(value)}" {dot}/>')
    for index, row in enumerate(rows):
        marks.append(_label(_x_of(0) - 12, 52 + _ROW_HEIGHT * index, row.name, "end"))
    return f'<svg viewBox="0 0 880 {bottom + 24}" role="img" aria-label="Readings">{"".join(marks)}</svg>'


def _elements(tag: str, texts: list[str]) -> str:
    """Each text, escaped and wrapped in the tag."""
    return "".join(f"<{tag}>{escape(visible(text))}</{tag}>" for text in texts)


def _section(section: Section) -> str:
    parts = [_elements("h2", [section.title])]
    for header, rows in section.tables:
        head = f"<tr>{_elements('th', header)}</tr>"
        body = "".join(f"<tr>{_elements('td', row)}</tr>" for row in rows)
        parts.append(f"<table>{head}{body}</table>")
    parts.append(_elements("p", section.remarks))
    return "\n".join(parts)


def page(figures: Figures, study: Study, server: str) -> str:
    overall, *details = map(_section, sections(figures))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Reliability report</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1.5rem }}
th, td {{ text-align: left; padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid #ddd }}
svg {{ font-size: 12px }}
</style>
<h1>{escape(visible(study.question))}</h1>
<p>Asked of {escape(study.model)} at {escape(server)}.
{CAVEAT} A spread is a standard deviation, on a scale from 0 to 1.</p>
{overall}
<h2>Every reading</h2>
{_plot(figures, study)}
{"".join(details)}
</html>
"""

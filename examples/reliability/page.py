"""The report as one self-contained HTML page, with a plot of every reading."""

from html import escape

from examples.shared import visible

from .analysis import Figures
from .report import CAVEAT, Section, sections, short
from .study import KINDS, Kind, Study

_COLOURS = dict(zip(KINDS, ("#0072b2", "#009e73", "#d55e00"), strict=True))
_WORTH_PLOTTING = 0.05


def _label(x: float, y: float, text: str, anchor: str, colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def _rows(figures: Figures) -> list[tuple[str, dict[Kind, list[float]]]]:
    """A row for each text or, for a Choice, for each option that the text ever gave some weight."""
    rows = []
    for one in figures.texts:
        rows += [
            (f"{short(one.text, 26)}: {short(option, 14)}", values)
            for option, values in one.options.items()
            if option in one.decisions or any(p >= _WORTH_PLOTTING for kind in KINDS for p in values[kind])
        ] or [(short(one.text, 40), one.values)]
    return rows


def _plot(figures: Figures, study: Study) -> str:
    """A dot for each reading, and a dashed line at the threshold."""
    rows = _rows(figures)
    bottom, marks = 36 * len(rows) + 30, []

    def x(value: float) -> float:
        return round(300 + 560 * value, 1)

    for tick in (0, 0.25, 0.5, 0.75, 1):
        marks += [
            f'<path d="M{x(tick)} 26V{bottom}" stroke="#ddd"/>',
            _label(x(tick), bottom + 16, str(tick), "middle"),
        ]
    if not study.options:
        marks.append(f'<path d="M{x(study.threshold)} 26V{bottom}" stroke="#222" stroke-dasharray="4"/>')
    for lane, (kind, colour) in enumerate(_COLOURS.items()):
        marks.append(_label(x(lane / 3), 14, f"● {kind}", "start", colour))
        for row, (_, values) in enumerate(rows):
            dot = f'cy="{40 + 36 * row + 8 * lane}" r="4" fill="{colour}" opacity=".6"'
            marks += [f'<circle cx="{x(value)}" {dot}/>' for value in values[kind]]
    marks += [_label(x(0) - 12, 52 + 36 * row, name, "end") for row, (name, _) in enumerate(rows)]
    return f'<svg viewBox="0 0 880 {bottom + 24}" role="img" aria-label="Readings">{"".join(marks)}</svg>'


def _section(section: Section) -> str:
    def each(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{escape(visible(text))}</{tag}>" for text in texts)

    tables = [
        f"<table><tr>{each('th', header)}</tr>{''.join('<tr>' + each('td', row) + '</tr>' for row in rows)}"
        "</table>"
        for header, rows in section.tables
    ]
    return "\n".join([each("h2", [section.title]), *tables, each("p", section.remarks)])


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

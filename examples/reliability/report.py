"""The figures as tables, for the terminal and for one self-contained HTML page."""

from html import escape

from typesafe_jev.console.command import visible

from .analysis import Figures, Spread
from .study import KINDS, Study

CAVEAT = "This measures consistency, not correctness."
_TOO_LITTLE = "too little data"
_COLOURS = dict(zip(KINDS, ("#0072b2", "#009e73", "#d55e00"), strict=True))

Table = tuple[list[str], list[list[str]]]


def _spread(spread: Spread | None) -> str:
    return f"{spread.value:.3f} ({spread.low:.3f} to {spread.high:.3f})" if spread else _TOO_LITTLE


def _share(share: float | None) -> str:
    return _TOO_LITTLE if share is None else f"{share:.0%}"


def _short(text: str, length: int) -> str:
    return visible(text if len(text) <= length else text[: length - 1] + "…")


def tables(figures: Figures) -> list[Table]:
    overall = [[kind, _spread(figures.spreads[kind]), _share(figures.flip_rates[kind])] for kind in KINDS]
    by_text = [
        [
            _short(one.text, 60),
            f"{one.mean:.2f}",
            *(_spread(one.spreads[kind]) for kind in KINDS),
            str(sum(one.flips.values())),
        ]
        for one in figures.texts
    ]
    return [
        (["Kind", "Spread (95% interval)", "Decision flips"], overall),
        (["Text", "Mean", *(kind.capitalize() for kind in KINDS), "Flips"], by_text),
    ]


def remarks(figures: Figures) -> list[str]:
    return [
        f"Pairs of texts that tie: {_TOO_LITTLE if figures.ties is None else figures.ties}",
        f"Pairs too close to separate: {_share(figures.too_close)}",
        *(
            f"Confident, though hardly answerable: {_short(one.text, 60)!r}"
            for one in figures.texts
            if one.overconfident
        ),
    ]


def _label(x: float, y: float, text: str, anchor: str, colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def _plot(figures: Figures, study: Study) -> str:
    """A row for each text, a dot for each reading, and a dashed line at the threshold."""
    bottom, marks = 36 * len(figures.texts) + 30, []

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
        for row, one in enumerate(figures.texts):
            dot = f'cy="{40 + 36 * row + 8 * lane}" r="4" fill="{colour}" opacity=".6"'
            marks += [f'<circle cx="{x(value)}" {dot}/>' for value in one.values[kind]]
    marks += [
        _label(x(0) - 12, 52 + 36 * row, _short(one.text, 40), "end") for row, one in enumerate(figures.texts)
    ]
    return f'<svg viewBox="0 0 880 {bottom + 24}" role="img" aria-label="Readings">{"".join(marks)}</svg>'


def page(figures: Figures, study: Study, server: str) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    overall, by_text = (
        f"<table>{cells('th', header)}{''.join(cells('td', row) for row in rows)}</table>"
        for header, rows in tables(figures)
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Reliability report</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid #ddd }}
svg {{ font-size: 12px }}
</style>
<h1>{escape(visible(study.question))}</h1>
<p>Asked of {escape(study.model)} at {escape(server)}.
{CAVEAT} A spread is a standard deviation, on a scale from 0 to 1.</p>
{overall}
<ul>{"".join(f"<li>{escape(remark)}</li>" for remark in remarks(figures))}</ul>
<h2>Every reading</h2>
{_plot(figures, study)}
<h2>By text</h2>
{by_text}
</html>
"""

"""The parts of a summary's page, as HTML and SVG that need no script and no other file."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import numpy as np

from .._reading.containers import Array
from . import _text
from ._effects import Effect

_COLOUR = "#2b7bba"
_WIDTH, _HEIGHT = 280, 170
# The room for the labels of the two axes, and for the names of levels.
_LEFT, _BOTTOM, _LEVEL_LEFT = 52, 20, 105
_MARGIN = 8
_LINE_HEIGHT = 14
_MOST_BARS = 12
_LEVEL_LETTERS = 17
_MOST_POINTS = 500


def _label(x: float, y: float, text: str, anchor: str = "end") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(
    xs: Sequence[float] | Array, ys: Sequence[float] | Array, colour: str = "#999", width: float = 1
) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys))
    return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _figure(title: str, shapes: Sequence[str], height: float = _HEIGHT) -> str:
    return (
        f'<figure style="margin:0;width:{_WIDTH}px;overflow-wrap:anywhere">'
        f"<figcaption>{escape(title)}</figcaption>"
        f'<svg width="{_WIDTH}" height="{height}" font-size="11" fill="currentColor">'
        f"{''.join(shapes)}</svg></figure>"
    )


def _place(values: Array | float, limits: Sequence[float], start: float, end: float) -> Array:
    return np.asarray(np.interp(values, limits, (start, end)))


def _frame(ends: Sequence[str], limits: Sequence[float]) -> list[str]:
    """Two axes, with the labels of their ends."""
    right, bottom = _WIDTH - _MARGIN, _HEIGHT - _BOTTOM
    return [
        _line((_LEFT, _LEFT, right), (_MARGIN, bottom, bottom)),
        _label(_LEFT - 4, _MARGIN, _text.number(limits[1])),
        _label(_LEFT - 4, bottom - 2, _text.number(limits[0])),
        _label(_LEFT, bottom + 10, ends[0], "start"),
        _label(right, bottom + 10, ends[1]),
    ]


def _inside(x: Array, x_limits: Sequence[float], y: Array, y_limits: Sequence[float]) -> tuple[Array, Array]:
    return _place(x, x_limits, _LEFT, _WIDTH - _MARGIN), _place(y, y_limits, _HEIGHT - _BOTTOM, _MARGIN)


def fit_figure(predictions: Array, targets: Array) -> str:
    limits, step = (
        (min(predictions.min(), targets.min()), max(predictions.max(), targets.max())),
        -(-len(targets) // _MOST_POINTS),
    )
    points = zip(*_inside(predictions[::step], limits, targets[::step], limits))
    dots = [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2" fill="{_COLOUR}" opacity="0.5"/>' for x, y in points]
    diagonal = _line(*_inside(np.array(limits), limits, np.array(limits), limits))
    return _figure(
        "Targets against predictions", [*_frame(list(map(_text.number, limits)), limits), diagonal, *dots]
    )


def effect_figure(effect: Effect, limits: Sequence[float]) -> str:
    """`limits` take in the effects of all columns, so that their sizes compare."""
    if effect.is_categorical or len(effect.values) < 2:
        bars, shapes = effect._bars(_MOST_BARS), []
        for row, (label, value) in enumerate(bars):
            y, xs = (
                _MARGIN + row * _LINE_HEIGHT,
                _place(np.array([0, value]), limits, _LEVEL_LEFT, _WIDTH - _LEFT),
            )
            shapes += [
                _label(_LEVEL_LEFT - 4, y, _text.shortened(label, _LEVEL_LETTERS)),
                _line(xs, (y, y), _COLOUR, 9),
            ]
            shapes.append(_label(_WIDTH, y, _text.number(value, "+")))
        note = f" (the {_MOST_BARS} commonest levels)" if len(effect.values) > _MOST_BARS else ""
        return _figure(effect.name + note, shapes, _MARGIN + len(bars) * _LINE_HEIGHT)
    x = effect.values.astype(float)
    ends, span = [_text.cell(value) for value in effect.values[[0, -1]]], (x[0], x[-1])
    zero, curve = (
        _line(*_inside(x[[0, -1]], span, np.zeros(2), limits), "#ccc"),
        _line(*_inside(x, span, effect.effect, limits), _COLOUR, 2),
    )
    note = "" if effect.gap is None else f" (a gap: {_text.number(effect.gap, '+')})"
    return _figure(effect.name + note, [*_frame(ends, limits), zero, curve])


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    cell = '<{0} style="text-align:left;padding:2px 14px 2px 0">{1}</{0}>'.format
    lines = (
        "".join(cell("td" if index else "th", escape(text)) for text in row) for index, row in enumerate(rows)
    )
    return f'<table style="margin:8px 0">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def side_by_side(parts: Sequence[str]) -> str:
    return f'<div style="display:flex;flex-wrap:wrap;gap:16px;align-items:flex-start">{"".join(parts)}</div>'

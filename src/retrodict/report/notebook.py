"""A result as a notebook shows it."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

from ..arrays import Array
from ..io.metadata import Metadata
from .summary import as_text
from .view import row_origin

# The most elements that are drawn along a side of an image, and along a curve.
_IMAGE_SIDE, _CURVE_LENGTH = 512, 2**17
_LEFT = 'style="text-align: left"'


@dataclass(frozen=True)
class Curve:
    x: Array
    y: Array
    label: str
    is_log: bool = False


@dataclass(frozen=True)
class Card:
    """What is known of a result without further work."""

    headline: str
    rows: Mapping[str, str]
    notes: Sequence[str] = ()
    #: Columns, each with its heading first.
    table: Sequence[Sequence[str]] = ()
    pictures: Mapping[str, Array | Curve] = field(default_factory=dict)
    choices: Mapping[str, Any] = field(default_factory=dict)


def fit_rows(record: Mapping[str, Any]) -> dict[str, str]:
    rows = {"method": as_text(record["method"])}
    if record["count"]:
        rows["data"] = "{count} used, {missing} missing, {outliers} outliers".format(**record)
        rows["chi2"] = f"{record['chi2'] / record['count']:.3f} a datum"
    return rows | {"noise scale": as_text(record["noise_scale"])}


def html(title: str, card: Card, settings: Mapping[str, Any], metadata: Metadata) -> str:
    parts = [f"<p><b>{escape(title)}</b><br>{escape(card.headline)}</p>"]
    if card.pictures:
        names, picture = escape(", ".join(card.pictures)), _png(card.pictures, metadata)
        parts.append(f'<img alt="{names}" src="data:image/png;base64,{picture}">')
    if card.table:
        heading, *rows = zip(*card.table, strict=True)
        parts.append(_table([_cells("th", heading), *(_cells("td", row) for row in rows)]))
    parts += [_pairs(card.rows), *(f"<p>{escape(note)}</p>" for note in card.notes)]
    for name, entries in ("Choices made", card.choices), ("Settings given", settings):
        if entries:
            parts.append(f"<details><summary>{name}</summary>{_pairs(entries)}</details>")
    # These classes keep Jupyter from reading text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _pairs(entries: Mapping[str, Any]) -> str:
    return _table(_cells("th", [k]) + _cells("td", [as_text(v)]) for k, v in entries.items())


def _table(rows: Iterable[str]) -> str:
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag} {_LEFT}>{escape(text)}</{tag}>" for text in texts)


def _png(pictures: Mapping[str, Array | Curve], metadata: Metadata) -> str:
    from matplotlib.figure import Figure

    from .figure import show, stretch

    figure, file = Figure((4 * len(pictures), 3), layout="constrained"), io.BytesIO()
    grid: Any = figure.subplots(1, len(pictures), squeeze=False)
    with warnings.catch_warnings(action="ignore"):  # of a script that the font lacks, or of gaps
        for axes, (name, one) in zip(grid[0], pictures.items(), strict=True):
            if not isinstance(one, Curve) and one.ndim > 1:
                origin = row_origin(metadata, is_colour=one.ndim == 3)
                step = -(-max(one.shape) // _IMAGE_SIDE)
                values, (rows, columns) = one[::step, ::step], one.shape[:2]
                low, high = (rows - 0.5, -0.5) if origin == "upper" else (-0.5, rows - 0.5)
                show(
                    axes,
                    values,
                    name,
                    stretch(values),
                    origin,
                    extent=(-0.5, columns - 0.5, low, high),
                )
                continue
            curve = one if isinstance(one, Curve) else Curve(np.arange(len(one)), one, "")
            order = np.argsort(curve.x)[:: -(-len(curve.x) // _CURVE_LENGTH)]
            axes.plot(curve.x[order], curve.y[order], linewidth=0.9)
            axes.set_xscale("log" if curve.is_log else "linear")
            axes.set_xlabel(curve.label, parse_math=False)
            axes.set_title(name, parse_math=False)
        figure.savefig(file, format="png", dpi=80)
    return base64.b64encode(file.getvalue()).decode()

"""The marks of a chart of many models. Shape shows the source, and colour the series."""

import math
from itertools import count, cycle
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from metaphorlib.charts.theme import DASHED, NEUTRAL, PALETTE, class_colour, class_of
from metaphorlib.papers.prystawski.prompts import CONDITIONS
from metaphorlib.papers.results import PRINTED, RECOMPUTED, SOURCES

_SHAPES = dict(zip(SOURCES, ["square", "circle", "diamond", "triangle-up"], strict=True))
_SIZES = dict(zip(SOURCES, [55, 50, 150, 190], strict=True))
# These keep their colours from chart to chart, whichever others are present.
_COLOURS = {
    name: colour
    for names in (["causal", "masked", "encoder-decoder"], ["base", "instruction-tuned"], CONDITIONS.values())
    for name, colour in zip(names, PALETTE, strict=False)
}


def series_colour(frame: pd.DataFrame) -> dict[str, alt.Color]:
    series = list(frame["series"].unique())
    if not any(series):
        return {}
    if all(map(class_of, series)):
        colour = class_colour("series", series)
        return {"color": colour if series[1:] else colour.legend(None)}
    spare = cycle([colour for colour in PALETTE if colour not in map(_COLOURS.get, series)] or PALETTE)
    colours = [_COLOURS.get(name) or next(spare) for name in series]
    return {"color": alt.Color("series:N", title=None, scale=alt.Scale(domain=series, range=colours))}


def value_axis(title: str, percent: bool, log: bool, length: str = "height") -> dict[str, Any]:
    scale = alt.Scale(nice=False, padding=12, **({"type": "log"} if log else {"zero": False}))
    count = alt.expr(f"ceil({length} / 70)")
    axis = alt.Axis(tickCount=count, labelSeparation=6, format=".0%" if percent else "~g")
    if log:
        ticks = [step * 10.0**power for power in range(-3, 4) for step in (1, 2, 3, 5)]
        axis = alt.Axis(values=ticks, labelExpr="format(datum.value, ',~g')", labelOverlap="greedy")
    return {"title": title, "scale": scale, "axis": axis}


def point_layers(base: alt.Chart, frame: pd.DataFrame, axis: str, **style: Any) -> list[alt.Chart]:
    """Printed values are hollow. Live ones are larger, outlined, and drawn last."""
    sources = [source for source in SOURCES if source in set(frame["Source"])]
    # Beside the colours' legend it would read as more series, and overflow the chart.
    legend = alt.Legend(orient="bottom", symbolFillColor=NEUTRAL, symbolStrokeColor=NEUTRAL, symbolOpacity=1)
    shapes = alt.Scale(domain=sources, range=[_SHAPES[source] for source in sources])
    base = base.encode(
        shape=alt.Shape("Source:N", title=None, scale=shapes, legend=legend),
        tooltip=tooltips(frame, axis),
    )
    looks: dict[str, dict[str, Any]] = {
        PRINTED: {"filled": False, "strokeWidth": 1.5, "fill": "transparent"},
        RECOMPUTED: {"filled": True},
    }
    outlined = {"filled": True, "style": "ink", "strokeWidth": 1.5}
    return [
        base.transform_filter(alt.datum.Source == source).mark_point(
            size=_SIZES[source], **style, **looks.get(source, outlined)
        )
        for source in sources
    ]


def tooltips(frame: pd.DataFrame, axis: str) -> list[Any]:
    return [
        *(f"{column}:N" for column in ("Model", "Source", "Data", "Size", "Tuning")),
        *([alt.Tooltip("series:N", title="Series")] if any(frame["series"]) else []),
        alt.Tooltip("written:N", title=axis),
        alt.Tooltip("interval:N", title="Interval"),
    ]


def chance_lines(shown: alt.Chart, frame: pd.DataFrame, **place: Any) -> list[alt.Chart]:
    if "chance" not in frame:
        return []
    return [shown.transform_filter("isValid(datum.chance)").mark_rule(**DASHED).encode(**place)]


def dodges(frame: pd.DataFrame, width: float, height: float, log: bool) -> pd.Series:
    """The fewest pixels that each point must move sideways to hide no other, in a plot of about this size."""
    moves = pd.Series(0, frame.index)
    places = frame[["value", "low", "high"]]
    places = np.log(places.where(places > 0)) if log else places
    across = np.log(frame["x"]) * width / math.log(4 * frame["x"].max() / frame["x"].min())
    # A printed twin is hidden at first, so it gives way to the others.
    for _, shown in frame.sort_values("recomputed", kind="stable").groupby("Data"):
        span = places.loc[shown.index].max().max() - places.loc[shown.index].min().min()
        placed: list[tuple[float, float, float]] = []
        for row, source in shown["Source"].items():
            x, y = across[row], places["value"][row] * height / (span or 1)
            radius = math.sqrt(_SIZES[source]) / 2
            steps = (step * side for step in count(0, 2) for side in (1, -1))
            moves[row] = next(
                step
                for step in steps
                if not any(math.hypot(x + step - a, y - b) < radius + r for a, b, r in placed)
            )
            placed.append((x + moves[row], y, radius))
    return moves

"""The book's colours, and how a chart reaches the page."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import altair as alt
from IPython.display import display

from metaphorlib.page.output import html_text, script_json

# From Okabe and Ito's colour-blind-safe palette. Other categories keep clear of the classes' colours.
CLASS_COLOURS = {"literal": "#0072B2", "metaphor": "#E69F00", "anomaly": "#CC79A7"}
PALETTE = ["#009E73", "#D55E00", "#8C6BD6", "#56B4E9", "#8A8A8A", "#B8A800", "#AA4499", "#9C6B3F"]
NEUTRAL = "#8A8A8A"
# Worst to best, orange to blue, so that the order shows without colour vision too.
SCORE_COLOURS = ["#D55E00", "#F2B27E", "#8CC3E6", "#0072B2"]
DASHED: dict[str, Any] = {"color": NEUTRAL, "strokeDash": [5, 4], "strokeWidth": 1.5}

_ADJECTIVES = {"metaphoric": "metaphor", "metaphorical": "metaphor", "anomalous": "anomaly"}
# The colours of text and rules follow the reader's theme, and are set in the book's charts.js.
_CONFIG: dict[str, dict[str, Any]] = {
    "view": {"stroke": None, "continuousHeight": 280},
    "mark": {"color": PALETTE[0]},
    "text": {"color": NEUTRAL},
    "rule": {"color": NEUTRAL},
    "style": {"ink": {"stroke": NEUTRAL}},
    "scale": {"barBandPaddingInner": 0.3},
    "range": {"category": PALETTE},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "titlePadding": 8},
    "axisYDiscrete": {"ticks": False, "domain": False, "labelPadding": 8, "labelLimit": 300},
    "legend": {"orient": "top", "labelFontSize": 12, "titleFontSize": 12, "labelLimit": 300},
    "title": {"anchor": "start", "fontSize": 14},
}


def class_colour(field: str, classes: Iterable[str]) -> alt.Color:
    """Colour by a column of classes, whose values are `classes`."""
    order = list(CLASS_COLOURS)
    domain = sorted(set(classes), key=lambda name: order.index(class_of(name) or name))
    colours = [CLASS_COLOURS[class_of(name) or name] for name in domain]
    scale = alt.Scale(domain=domain, range=colours)
    return alt.Color(field=field_name(field), type="nominal", scale=scale, title=None)


def class_of(value: object) -> str | None:
    """The class that a label such as "Metaphoric" names, if any."""
    name = _ADJECTIVES.get(str(value).lower(), str(value).lower())
    return name if name in CLASS_COLOURS else None


def field_name(column: str) -> str:
    """A column's name for Vega-Lite, which reads dots, brackets and quotes as a path."""
    return re.sub(r"""[.\[\]'"\\]""", r"\\\g<0>", column)


def reference_lines(**places: float | None) -> list[alt.Chart]:
    """A dashed line at each place that is given, as `x` or `y`."""
    line = alt.Chart(alt.InlineData(values=[{}])).mark_rule(**DASHED)
    return [line.encode(**{axis: alt.datum(value)}) for axis, value in places.items() if value is not None]


def show(chart: alt.TopLevelMixin, title: str, description: str) -> None:
    """Display a chart as wide as the page, in the book's theme. `description` is its text alternative."""
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict()
    own = spec.get("config", {})
    own["view"] = {key: value for key, value in own.get("view", {}).items() if "continuous" not in key}
    spec["config"] = own | {part: defaults | own.get(part, {}) for part, defaults in _CONFIG.items()}
    if "mark" in spec or "layer" in spec:
        spec |= {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}}
    # A caption wraps on a phone, which a title inside the chart does not.
    figure = (
        f'<figure class="ml-chart"><figcaption><b>{html_text(title)}</b></figcaption>'
        f'<div class="ml-view" role="group" aria-label="{html_text(description)}"></div>'
        f"<noscript>{html_text(description)}</noscript>"
        f'<script type="application/json">{script_json(spec)}</script></figure>'
    )
    titled = spec | {"title": title, "description": description}
    # JupyterLab draws only version 5 of this type.
    forms = {"application/vnd.vegalite.v5+json": titled, "text/markdown": figure}
    if "google.colab" in sys.modules:
        forms["text/html"] = _colab_html(titled)
    display(forms | {"text/plain": f"{title}: {description}"}, raw=True)


def _colab_html(spec: dict[str, Any]) -> str:
    """Colab draws no Vega-Lite by itself. Altair's HTML does, but needs the spec escaped."""
    with alt.renderers.enable("colab"):
        markup = alt.renderers.get()({"spec": "here"})["text/html"]
    return markup.replace('{"spec": "here"}', script_json(spec))

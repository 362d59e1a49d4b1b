"""How a chart reaches the book, JupyterLab, Notebook and Colab."""

import sys
from typing import Any

import altair as alt
from IPython.display import display

from metaphorlib.charts.theme import CONFIG, LABEL_LINE, LINE_HEIGHT
from metaphorlib.page.output import html_text, script_json

# JupyterLab's tab freezes on a width of "container", so a notebook's copy of a chart gets a number.
_NOTEBOOK_WIDTH = 680
_SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"


def show(chart: alt.TopLevelMixin, title: str, description: str) -> None:
    """Display a chart under a title. `description` is what a screen reader says in its place."""
    with alt.data_transformers.enable("default", max_rows=None):
        display(_forms(chart.to_dict() | {"title": title, "description": description}), raw=True)


def draw_offline() -> None:
    """Display every Altair chart as `show` does, unless the user has chosen a renderer of their own."""
    alt.renderers.register("metaphorlib", _forms)
    if alt.renderers.active in ("default", "colab"):
        alt.renderers.enable("metaphorlib")


def for_print(chart: alt.TopLevelMixin) -> dict[str, Any]:
    """Return a chart's specification in the book's style, at a fixed width, for a file."""
    with alt.data_transformers.enable("default", max_rows=None):
        return _wrapped(chart.to_dict() | {"config": CONFIG, "width": 360})


def _forms(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Return a chart in the book's style, in each form that the book, Jupyter or Colab displays."""
    own = spec.get("config", {})
    own["view"] = {key: value for key, value in own.get("view", {}).items() if "continuous" not in key}
    spec = spec | {"config": own | {part: defaults | own.get(part, {}) for part, defaults in CONFIG.items()}}
    faceted = {"row", "column", "facet"} & spec.get("encoding", {}).keys()
    if ("mark" in spec or "layer" in spec) and not faceted:
        spec = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}} | spec
    # A caption wraps on a phone, which a title inside the chart does not.
    title = spec["title"] if isinstance(spec.get("title"), str) else ""
    description = spec.get("description") or title or "A chart"
    figure = (
        f'<figure class="ml-chart"><figcaption><b>{html_text(title)}</b></figcaption>'
        f'<div class="ml-view" role="group" aria-label="{html_text(description)}"></div>'
        f'<noscript>{html_text(description)}</noscript><script type="application/json">'
        f"{script_json({key: spec[key] for key in spec if not (title and key == 'title')})}</script></figure>"
    )
    # Jupyter draws only version 5 of this type, and would prefer HTML, which needs a network.
    forms = {"application/vnd.vegalite.v5+json": _sized(spec) | {"$schema": _SCHEMA}, "text/markdown": figure}
    if "google.colab" in sys.modules:
        # Colab draws Altair's HTML, in which the spec is not escaped.
        with alt.renderers.enable("colab"):
            markup = alt.renderers.get()({"spec": "here"})["text/html"]
        forms = {"text/html": markup.replace('{"spec": "here"}', script_json(_sized(spec)))}
    return forms | {"text/plain": f"{title}: {description}"}


def _sized(spec: dict[str, Any]) -> dict[str, Any]:
    return _wrapped(spec | {"width": _NOTEBOOK_WIDTH} if spec.get("width") == "container" else spec)


def _wrapped(spec: dict[str, Any]) -> dict[str, Any]:
    """Wrap the labels of rows. On the site, charts.js does so instead, to fit the reader's screen."""
    broken = f"replace('' + datum.label, regexp({LABEL_LINE!r}, 'gu'), '$&\\n')"
    lines = f"split(trim({broken}), regexp('\\n\\\\s*'))"
    wrapping = {
        "labelExpr": lines,
        "labelLineHeight": LINE_HEIGHT,
        "labelOffset": {"expr": f"(1 - length({lines})) * {LINE_HEIGHT / 2}"},
    }
    return spec | {"config": spec["config"] | {"axisYDiscrete": wrapping | spec["config"]["axisYDiscrete"]}}

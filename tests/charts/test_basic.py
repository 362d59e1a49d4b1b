"""Charts as Vega draws them from the form that JupyterLab receives."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import vl_convert

from metaphorlib import charts

SCORES = pd.DataFrame(
    {
        "Model's name [v1.5]": ["b", "b", "a", "a"],
        "Class": ["Metaphoric", "Literal"] * 2,
        "value": [0.1, 0.2, 0.3, 0.4],
        "low": [0.05, 0.1, np.nan, 0.3],
        "high": [0.2, 0.3, np.nan, 0.5],
    }
)
ROW = SCORES.columns[0]


@pytest.fixture
def drawn(monkeypatch):
    def draw(chart):
        outputs = []
        monkeypatch.setattr("metaphorlib.charts.rendering.display", lambda forms, raw: outputs.append(forms))
        charts.show(chart, "Title", "Description")
        spec = outputs[0]["application/vnd.vegalite.v5+json"] | {"width": 500}
        return vl_convert.vegalite_to_svg(spec, vl_version="5.21")

    return draw


def marks(svg, kind):
    return re.findall(rf'<[^<]*aria-roledescription="{kind}"[^>]*>', svg)


def test_estimates_keep_their_order_their_class_colours_and_rows_with_no_interval(drawn):
    svg = drawn(charts.estimates(SCORES, ROW, "Accuracy", "Class", reference=0.2, percent=True))
    colours = [re.search(r'fill="(#\w+)"', dot)[1] for dot in marks(svg, "circle")]
    assert colours == [charts.CLASS_COLOURS["metaphor"], charts.CLASS_COLOURS["literal"]] * 2
    assert "2 values: b, a" in svg
    assert "anomaly" not in svg


def test_stacked_bars_add_up(drawn):
    svg = drawn(charts.bars(SCORES, "value", ROW, "Class", stack=True))
    assert len(marks(svg, "bar")) == 4
    assert "from 0% to 70%" in svg


def test_a_box_has_the_quartiles_of_more_points_than_altair_allows_by_default(drawn):
    frame = pd.DataFrame({"Class": "literal", "Score": np.arange(1.0, 5002), "Unused": "not for the page"})
    chart = charts.distributions(frame, "Score", "Class")
    svg = drawn(chart)
    assert len(marks(svg, "circle")) == 5001
    assert re.search(r"1,?251.*3,?751", marks(svg, "bar")[0])
    assert "Unused" not in chart.data


def test_long_labels_are_wrapped_whole_and_the_axis_states_the_level(drawn):
    start = "supportive context sentence, conventional metaphorical verb, "
    labels = [f"{start}high frequency", f"{start}low frequency", "隐喻" * 30, "short"]
    frame = SCORES.assign(**{ROW: labels}, level=1 - 0.05 / 3)
    svg = ElementTree.fromstring(drawn(charts.estimates(frame, ROW, "Bits")))
    texts = [list(text.itertext()) for text in svg.findall(".//{*}text")]
    assert {label.replace(" ", "") for label in labels} <= {"".join(one).replace(" ", "") for one in texts}
    assert max(len(line) for lines in texts for line in lines) <= 40
    assert ["Bits (98.3% intervals)"] in texts


def test_a_column_of_other_levels_is_not_taken_for_the_intervals(drawn):
    assert "Bits (95% intervals)" in drawn(charts.estimates(SCORES.assign(level=[1.0, 2, 1, 2]), ROW, "Bits"))

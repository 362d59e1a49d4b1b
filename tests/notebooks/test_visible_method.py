"""A chapter's visible cells, run without the hidden ones, arrive at the numbers of the run's summary."""

import pytest
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES

pytestmark = pytest.mark.usefixtures("empty_folder")

GPT2, T5, FLAN = "distilbert/distilgpt2", "google-t5/t5-small", "google/flan-t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def visible(chapter, **parameters):
    names = execute(SOURCES / "notebooks" / f"{chapter}.py", hidden=False, **parameters).names

    def summarised(measure, group="all", **columns):
        return ml.lookup(names["summary"], measure, group, **columns)

    return names, summarised


def close(expected):
    return pytest.approx(expected, rel=1e-4, nan_ok=True)


def test_choice():
    file = str(SOURCES / "data" / "examples" / "questions.csv")
    names, summarised = visible("choice", model=FLAN, data=file)
    first = names["trials"].query("number == 1 and position == 1").set_index("method")
    for method in ("summed", "per_token", "calibrated", "option_alone"):
        assert names["by_hand"][method].argmax() + 1 == first.loc[method, "chosen"]
    assert names["answer"] == first.loc["generated", "answer"]
    assert len(names["accuracy"]) == 7 * 3
    for row in names["accuracy"].itertuples():
        assert tuple(row[-5:]) == close(tuple(summarised("accuracy", row.label, method=row.method)))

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


@pytest.mark.parametrize("measure", ["surprisal", "perplexity"])
def test_contrast(measure):
    roles = {"sentence": "Stim", "label": "Cond", "critical": "Verb"}
    file = str(SOURCES / "data" / "examples" / "conditions.csv")
    names, summarised = visible("contrast", model=GPT2, data=file, columns=roles, measure=measure)
    trials = names["trials"][names["trials"]["set"].isin(names["one"].items["set"])]
    assert list(names["by_hand"]) == close(list(trials["surprisal"]))
    assert len(names["effects"]) == 2
    for row in names["effects"].itertuples():
        assert (row.difference, row.low, row.high, row.p) == close(summarised("difference", row.group)[:4])
        assert row.d == close(summarised("cohens_d", row.group).value)
    assert names["by_pingouin"] == close([summarised("correlation", "Novelty").value])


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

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


@pytest.mark.parametrize(("model", "limit"), [(GPT2, 20), (T5, 8), ("recorded:openai-community/gpt2", None)])
def test_rq1_perplexity(model, limit):
    names, summarised = visible("rq1_perplexity", model=model, limit=limit)
    if not names["run"].recorded:
        trials = names["trials"].query("data == 'cardillo'").set_index(["set", "label"])["perplexity"]
        assert list(names["by_hand"]["perplexity"]) == close(list(trials[names["by_hand"].index]))
    shares = names["lowest"].stack().dropna()
    assert len(shares) == 5
    for (data, label), share in shares.items():
        assert share == close(summarised("lowest", label, data=data).value)
    assert len(names["tests"]) == 6
    for test in names["tests"].itertuples():
        ratio = summarised("median_ratio_logs", test.group, data=test.data)
        papers = summarised("rank_biserial", test.group, data=test.data)
        if test.tested == "differences":
            assert (test.RBC, test.p) == close((papers.value, papers.p))
        else:
            assert test.p == close(ratio.p)
    assert len(names["medians"]) == 3
    for row in names["medians"].itertuples():
        assert tuple(row[-5:]) == close(tuple(summarised("median_ratio", row.group, data=row.data)))
    found, rho = names["correlations"]["cardillo"], summarised("figurativeness", data="cardillo")
    assert found[:4] == close(rho[:4])


@pytest.mark.parametrize(("model", "limit"), [(GPT2, 20), (T5, 8), ("recorded:openai-community/gpt2", None)])
def test_rq2_perplexity(model, limit):
    names, summarised = visible("rq2_perplexity", model=model, limit=limit)
    both = names["by_hand"].merge(names["trials"], on=["set", "sentence"], validate="1:1")
    assert len(both) == 5 and list(both["perplexity_x"]) == close(list(both["perplexity_y"]))
    for kind in ("literal", "metaphor"):
        found, expected = names["accuracy"].loc["sat", kind], summarised("accuracy", kind)
        assert (found["accuracy"], found["p"]) == close((expected.value, expected.p))
        test, papers = (
            names["tests"].set_index("kind").loc[kind],
            summarised("rank_biserial", f"anomaly/{kind}"),
        )
        assert test["median_ratio"] == close(summarised("median_ratio", f"anomaly/{kind}").value)
        assert (test["RBC"], test["p"]) == close((papers.value, papers.p))
    assert names["gaps"]["sat"] == close(summarised("accuracy_gap").p)


@pytest.mark.parametrize(("model", "limit"), [(FLAN, 3), ("recorded:openai/gpt-4", None)])
def test_rq1_identification(model, limit):
    names, summarised = visible("rq1_identification", model=model, limit=limit)
    trials = names["trials"].set_index(["method", "data", "set", "gold"]).sort_index()
    trial = trials.loc["generated", "cardillo", names["one_set"]["set"][0], names["gold"]]
    assert (names["answer"], names["given"]) == (trial["answer"], trial["given"])
    assert names["accuracy"]["p"].notna().sum() >= 4
    for row in names["accuracy"].itertuples():
        measure = {"set": "accuracy_parsed", "label": "accuracy_pooled"}[row.unit]
        assert tuple(row[-5:]) == close(tuple(summarised(measure, data=row.data, method=row.method)))
    assert len(names["sequences"]) >= 4
    for row in names["sequences"].itertuples():
        assert row.proportion == close(
            summarised("sequence", row.sequence, data=row.data, method=row.method)[0]
        )


@pytest.mark.parametrize(("model", "limit"), [(FLAN, 10), ("recorded:openai/gpt-4", None)])
def test_rq2_choice(model, limit):
    names, summarised = visible("rq2_choice", model=model, limit=limit)
    first = names["trials"].query("position == 1").set_index(["set", "method"]).loc[names["one"]["set"][0]]
    assert names["answer"] == first.loc["generated", "answer"]
    assert names["run"].recorded or names["forced"] == first.loc["forced", "chosen"]
    assert len(names["tests"]) and len(names["positions"])
    for test in names["tests"].itertuples():
        gap = summarised("accuracy_gap" + "_pooled" * (test.unit == "trial"), method=test.method)
        assert (test.literal - test.metaphor, test.p) == close((gap.value, gap.p))
    for row in names["positions"].itertuples():
        assert row.proportion == close(
            summarised("position_chosen", f"{row.chosen:.0f}", method=row.method)[0]
        )


def test_running_by_hand_adds_nothing_to_a_book_unless_asked(empty_folder):
    (empty_folder / "study.toml").write_text("")
    recorded = {"model": "recorded:openai-community/gpt2", "limit": 3}
    visible("rq2_perplexity", **recorded)
    assert [file.name for file in empty_folder.iterdir()] == ["study.toml"]
    names, _ = visible("rq2_perplexity", **recorded, save=True)
    assert [file.stem for file in empty_folder.glob("results/rq2_perplexity/*")] == [names["run"].id]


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

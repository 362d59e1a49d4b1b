import json

import pandas as pd
import pytest

from metaphorlib import beats_chance, evidence, load_comparable, load_results, pick, tally, tuning_pairs
from metaphorlib.papers.printed import printed_table
from metaphorlib.studies import summaries
from metaphorlib.studies.measures import SUMMARY_COLUMNS
from metaphorlib.studies.method import default_chapters

TITLES = {"sat": "SAT*", "katz": "Katz"}


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Leave a made-up summary in an empty book. Only what `stored` marks is in the library."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(summaries, "STORED", tmp_path / "stored")

    def write(run, rows, chapter="rq2_perplexity", stored=False, data="sat", corpus=(), **facts):
        about = {"name": data, "title": TITLES.get(data, data), "origin": "published", "digest": "d" * 12}
        known = {"model": run, "source": "live", "options": {}, "parameters": {}} | facts
        known["data"] = [about | {"sets": 9, "total_sets": 9} | dict(corpus)]
        content = {"format": 1, "label": known["model"], "paper_id": None, "provenance": known}
        content |= {"columns": ["data", *SUMMARY_COLUMNS], "rows": [[data, *row, 0.95] for row in rows]}
        folder = tmp_path / ("stored" if stored else "results") / chapter
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{run}.json").write_text(json.dumps(content))

    return write


def gap(value=0.1, p=0.5, method="perplexity"):
    return [[method, "all", "accuracy_gap", value, None, None, p, 9]]


def gaps(own=True):
    return pick(load_results("rq2_perplexity", own), "accuracy_gap")


def test_each_source_is_told_apart(save):
    save("mine", gap())
    save("ours", gap(), stored=True)
    save("theirs", gap(), stored=True, source="recorded")
    save("theirs-again", gap(), source="recorded", model="theirs")
    assert list(gaps()[["name", "source"]].itertuples(index=False, name=None)) == [
        ("mine", "Live, this copy"),
        ("ours", "Live, stored"),
        ("theirs", "Recomputed"),
    ]
    assert list(gaps(own=False)["name"]) == ["ours", "theirs"]


@pytest.mark.parametrize(
    ("difference", "corpus"),
    [
        ({"corpus": {"sets": 3}}, "SAT*, sample"),
        ({"options": {"quantize": "4bit"}}, "SAT*, other settings"),
        ({"parameters": {"seed": 1}}, "SAT*, other settings"),
        ({"method": "abc", "edited": True}, "SAT*, other settings"),
        ({"corpus": {"origin": "user"}}, "SAT*, other data"),
        ({"data": "katz-dev"}, "katz-dev, other data"),
    ],
)
def test_what_is_not_comparable_is_kept_but_never_counted(save, difference, corpus):
    save("full", gap())
    save("odd", gap(), **difference)
    assert dict(zip(gaps()["name"], gaps()["corpus"], strict=True)) == {"full": "SAT*", "odd": corpus}
    assert list(evidence(gaps(), "sat")["name"]) == ["full"]


def test_namesakes_and_edited_files_stay_apart(save):
    for run in ("a-11111111", "a-22222222"):
        save(run, gap(), model="a", data="mine.csv", corpus={"origin": "user", "digest": run[2:]})
    assert gaps()["name"].is_unique
    assert gaps()["corpus"].is_unique


def test_models_are_counted_by_source(save):
    save("a", gap(0.2, 0.01), source="recorded")
    save("b", gap(-0.2, 0.01))
    save("c", gap(0.1, 0.2))
    rows = evidence(gaps(), "sat")
    assert tally(rows, beats_chance(rows, 0)) == "1 of 1 recomputed models and 0 of 2 live models"
    assert tally(rows[:0], rows["value"][:0] > 0) == "0 models, since none has such results"


def test_a_study_with_stored_runs_compares_only_their_items_under_its_own_method(save):
    sample = {"sets": 3, "digest": "stored sample"}
    save("ours", gap(), "beyond_text", stored=True, corpus=sample)
    save("same", gap(), "beyond_text", corpus=sample)
    save("other items", gap(), "beyond_text", corpus={"sets": 2})
    save("edited", gap(), "beyond_text", corpus=sample, method="abc", edited=True)
    assert list(load_comparable("beyond_text")["name"]) == ["ours", "same"]
    assert dict(load_results("beyond_text")[["name", "corpus"]].to_numpy()) == {
        "edited": "SAT*, other settings",
        "other items": "SAT*, sample",
        "ours": "SAT*",
        "same": "SAT*",
    }


@pytest.mark.parametrize("chapter", default_chapters())
def test_printed_values_stand_beside_the_same_statistic(chapter):
    rows = load_results(chapter, own=False)
    keys = ["model", "data", "method", "group", "measure"]
    both = rows.query("source == 'Printed'").merge(rows.query("source == 'Recomputed'"), on=keys)
    assert len(both) >= 14
    assert both["recomputed_x"].all()
    # Medians, since the audit explains a few cells that differ.
    distance = (both["value_x"] - both["value_y"]).abs().groupby([both["data"], both["measure"]]).median()
    assert (distance.drop("familiarity_effect", level="measure", errors="ignore") < 0.01).all()


def test_greens_perplexities_are_printed_only():
    ratios = {"metaphor/literal": "first", "anomaly/metaphor": "second"}
    rows = evidence(pick(load_results("rq1_perplexity", own=False), "median_ratio", ratios), "green")
    table = printed_table("boisson2024", "table09")
    assert set(rows["source"]) == {"Printed"}
    assert not rows["recomputed"].any()
    assert sorted(rows["value"]) == sorted(pd.concat([table["median_m_over_l"], table["median_a_over_m"]]))


def test_tuned_models_are_paired_with_the_base_of_their_size():
    rows = pick(load_results("rq1_perplexity", own=False), "figurativeness")
    pairs = tuning_pairs(rows).pivot(index="name", columns="series", values="model")
    base_of = dict(zip(pairs["instruction-tuned"], pairs["base"], strict=True))
    assert base_of["google/flan-t5-xl"] == "google-t5/t5-3b"
    assert base_of["mistralai/Mixtral-8x7B-Instruct-v0.1"] == "mistralai/Mixtral-8x7B-v0.1"
    assert "meta-llama/Meta-Llama-3-8B-Instruct" not in base_of

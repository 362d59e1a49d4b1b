import json

import pandas as pd
import pytest

from metaphorlib.papers import findings
from metaphorlib.papers.printed import printed_table
from metaphorlib.papers.results import evidence, load_results, pick, tuning_pairs
from metaphorlib.studies import summaries
from metaphorlib.studies.contract import SUMMARY_COLUMNS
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


def test_a_verdict_follows_the_evidence(save):
    def answer():
        return findings.rq2(load_results("rq2_perplexity"), load_results("rq2_choice"))

    save("a", gap(0.2, 0.01), source="recorded")
    assert (
        "all models do worse on the metaphoric analogies (1 of 1, 1 of them significantly)"
        in answer().verdict
    )
    save("b", gap(-0.2, 0.01))
    assert "half of the models do worse on the metaphoric analogies (1 of 2, " in answer().verdict
    save("c", gap(-0.1))
    save("sample", gap(0.3, 0.001), corpus={"sets": 3})
    assert "a minority of models do worse on the metaphoric analogies (1 of 3, " in answer().verdict
    assert "significantly harder for 0 of 1 recomputed models and 1 of 2 live models" in answer().grounds[0]


@pytest.mark.parametrize(
    ("value", "p", "guesses"), [(0.5, 0.001, False), (0.22, 0.4, True), (0.02, 0.001, True)]
)
def test_a_gap_of_a_model_that_guesses_comes_with_a_warning(save, value, p, guesses):
    save("a", gap(), source="recorded")
    solved = [["generated", "all", "accuracy", value, None, None, p, 9]]
    save("b", gap(-0.02, 0.01, "generated") + solved, "rq2_choice", source="recorded")
    answer = findings.rq2(load_results("rq2_perplexity"), load_results("rq2_choice"))
    assert ("Of those asked, 1 did no better than guessing" in answer.verdict) == guesses
    assert answer.grounds[-1].endswith("That goes for b (recomputed).") == guesses


def test_a_model_that_does_not_keep_to_the_format_is_named():
    rows = [load_results(chapter, own=False) for chapter in ("rq1_perplexity", "rq1_identification")]
    assert "labels asked of flan-t5-base (live) are missing" in findings.rq1(*rows).grounds[-1]
    in_format = rows[1][rows[1]["name"] != "flan-t5-base"]
    assert "are missing" not in " ".join(findings.rq1(rows[0], in_format).grounds)


@pytest.mark.parametrize(("low", "helped"), [(0.2, 1), (-0.2, 0)])
def test_a_rationale_helps_only_if_its_interval_clears_zero(save, low, helped):
    rows = [[method, "qud", "condition_effect", 0.5, low, 1, None, 9] for method in ("generated", "forced")]
    save("a", rows, "cot_paraphrase", data="katz", source="recorded")
    assert f"in {helped} of 1 comparisons" in findings.cot(load_results("cot_paraphrase")).verdict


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
    rows = evidence(pick(load_results("rq1_perplexity", own=False), "median_ratio", findings.RATIOS), "green")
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

"""The results that come with the book are what the library computes today."""

import json
import shutil
from functools import cache
from io import StringIO

import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib.papers import stored
from metaphorlib.studies import summaries
from metaphorlib.studies.method import released_checksums
from metaphorlib.studies.sources import table_name

pytestmark = pytest.mark.usefixtures("shared_weights")

BEYOND = [name for name in released_checksums() if name.startswith("beyond_")]
ASKED = ["rq1_identification", "rq2_choice"]


@pytest.fixture(scope="module")
def runs():
    return stored.full_edition()


def assert_stored(run, trials):
    expected = run.summarise(trials)
    found = summaries.load_summaries(run.chapter, own=False).query("run == @run.id")[expected.columns]
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, check_dtype=False, rtol=1e-3)


@pytest.mark.parametrize(
    ("chapter", "model"),
    [
        ("rq1_perplexity", "recorded:facebook/opt-66b"),
        ("rq2_perplexity", "recorded:openai/davinci"),
        ("rq1_identification", "recorded:openai/gpt-4"),
        ("rq2_choice", "recorded:google/flan-t5-xxl"),
        ("cot_paraphrase", "recorded:openai/text-curie-001"),
    ],
)
def test_a_stored_summary_is_recomputed(chapter, model):
    run = ml.Run(chapter, model)
    assert_stored(run, run.trials())


def test_a_live_run_has_the_id_of_its_stored_summary():
    run, kept = (ml.Run("rq1_perplexity", f"{prefix}google-t5/t5-small") for prefix in ("", "stored:"))
    assert_stored(run, kept.trials())


@pytest.mark.parametrize("file", sorted((summaries.STORED / "corpora").iterdir()), ids=lambda file: file.stem)
def test_stored_trials_give_the_stored_summary(file):
    model = pd.read_csv(file)["model"].iloc[-1]
    run = ml.Run(file.stem, f"stored:{model}")
    found = run.summarise(run.trials())
    expected = summaries.load_summaries(run.chapter, own=False)
    expected = expected.loc[expected["model"] == model, found.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-2, atol=1e-3)


def test_every_recorded_model_is_stored():
    files = {file.stem for file in summaries.STORED.glob("*/recorded-*.json")}
    assert files == {run.id for run in stored.recorded_runs()}


def test_every_run_of_the_full_edition_is_stored_on_the_corpora_and_on_the_starter_sets(runs):
    known = {file: summaries.read(file)["provenance"] for file in summaries.STORED.glob("*/*.json")}
    live = [(file.parent.name, facts["model"]) for file, facts in known.items() if facts["source"] == "live"]
    assert sorted(live) == sorted((run.chapter, run.model.name) for run in runs)
    digests = ml.stored_table("digests", dtype=str).set_index(["model", "table", "data"])["digest"]
    tables = cache(lambda name: ml.stored_table(name, dtype=str).groupby(["model", "data"])["set"].nunique())
    for run in runs:
        for corpus in [*run.corpora, *map(ml.load_corpus, stored.starter_data(run))]:
            assert digests[run.model.name, run.chapter, corpus.name] == corpus.digest, run.label
            sets = tables(table_name(run.chapter, corpus))[run.model.name, corpus.name]
            # One of Katz's metaphors has no paraphrases, and XLM-R cannot read some Yoruba.
            assert corpus.sets - {"katz": 1, "mabl-yo": 7}.get(corpus.name, 0) <= sets <= corpus.sets, (
                run.label
            )


def test_an_update_from_an_empty_cache_loses_no_stored_result(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(summaries, "STORED", shutil.copytree(summaries.STORED, tmp_path / "results"))
    monkeypatch.setattr(stored, "full_edition", lambda: [ml.Run("rq1_perplexity", "google-t5/t5-small")])
    (summary,) = (summaries.STORED / "rq1_perplexity").glob("t5-small-*.json")
    tokens, accidents = summaries.STORED / "starter" / "tokens.csv", summaries.STORED / "accidents.csv"
    before = summary.read_text(), tokens.read_text(), sorted(accidents.read_text().splitlines())
    for part in ("live", "corpora", "starter", "accidents"):
        stored.PARTS[part](stored.Scope(cached_only=True))
    assert (summary.read_text(), tokens.read_text(), sorted(accidents.read_text().splitlines())) == before


def test_stored_starter_scores_are_recomputed():
    found = pd.read_csv(summaries.STORED / "starter" / "rq1_perplexity.csv")
    trials = ml.Run(
        "rq1_perplexity", "openai-community/gpt2", data=["starter-two-term", "starter-four-term"], limit=10
    ).trials()
    both = trials.merge(found.query("model == 'openai-community/gpt2'"), on=["data", "set", "label"])
    assert len(both) == 60
    assert list(both["perplexity_x"]) == pytest.approx(list(both["perplexity_y"]), rel=1e-4)


@pytest.mark.parametrize(
    ("chapter", "data", "trial", "outcome"),
    [
        ("rq1_identification", "starter-two-term", "gold", "given"),
        ("rq2_choice", "starter-analogies", "position", "chosen"),
    ],
)
def test_stored_starter_answers_are_recomputed(chapter, data, trial, outcome):
    name, index = "google/flan-t5-base", ["set", "method", trial]
    trials = ml.Run(chapter, name, data=data, limit=1).trials().query("method != 'perplexity'")
    expected = pd.read_csv(StringIO(trials.to_csv())).set_index(index)[outcome]
    found = pd.read_csv(summaries.STORED / "starter" / f"{chapter}.csv").query("model == @name")
    found = found[found["method"] != "perplexity"].set_index(index)[outcome]
    assert len(expected) >= 10 and expected.nunique() > 1
    assert list(found[expected.index].fillna("")) == list(expected.fillna(""))


def test_results_on_the_corpora_are_our_own_and_hold_no_text(runs):
    models = {run.model.name for run in runs}
    for file in (summaries.STORED / "corpora").iterdir():
        rows = pd.read_csv(file, dtype=str)
        assert set(rows["model"]) <= models
        assert rows["set"].str.fullmatch(r"((Nonl|L)iterary )?\d+").all()
        for name, values in rows.drop(columns=["model", "set"]).items():
            assert values.nunique() < 50 or pd.to_numeric(values.dropna()).notna().all(), name
    for file in summaries.STORED.glob("*/*.json"):
        content = json.loads(file.read_text())
        assert "set" not in content["columns"]
        whole = all(corpus["sets"] == corpus["total_sets"] for corpus in content["provenance"]["data"])
        is_slow = content["provenance"]["model"] in stored.SLOW_TO_ASK
        assert whole or file.parent.name in BEYOND or (is_slow and file.parent.name in ASKED)

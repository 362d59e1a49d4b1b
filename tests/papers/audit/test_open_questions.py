import math

import pandas as pd
import pytest
from scipy import stats

import metaphorlib as ml
from metaphorlib.corpora.download import manifest
from metaphorlib.papers.audit import open_questions, rescoring
from metaphorlib.papers.recording import recorded_items
from metaphorlib.studies import summaries
from metaphorlib.studies.method import load_method

by_question = load_method("rq2_perplexity", own=False).by_question

GPT2 = "openai-community/gpt2"
KEYS = ["topic", "model", "data", "variant", "group", "measure"]


@pytest.fixture(scope="module")
def stored():
    return pd.read_csv(summaries.STORED / "open_questions.csv")


@pytest.mark.parametrize(("model", "data"), [(GPT2, "cardillo"), ("google/flan-t5-xxl", "jankowiak")])
def test_the_stored_controls_can_be_recomputed(stored, model, data):
    rows = rescoring.table_of(open_questions.control(model, ml.load_corpus(data)))
    found = rows[KEYS].merge(stored, on=KEYS, how="left")
    pd.testing.assert_frame_equal(found, rows, check_dtype=False, rtol=1e-4)


def test_a_stored_family_has_every_recorded_model_and_is_rightly_corrected(stored):
    rows = stored.query("topic == 'correction' and measure == 'accuracy_gap'")
    found = rows.pivot(index="model", columns="variant", values="p")
    gaps = found["uncorrected"]
    assert set(gaps.index) == set(manifest().query("kind == 'perplexity' and dataset == 'sat'")["model"])
    questions = by_question(recorded_items(GPT2, ml.load_corpus("sat")))
    fisher = stats.fisher_exact(pd.crosstab(questions["kind"], questions["solved"]), alternative="less")
    assert gaps[GPT2] == pytest.approx(2 * fisher.pvalue, rel=1e-4)
    assert list(found["benjamini-hochberg"]) == pytest.approx(stats.false_discovery_control(gaps), rel=1e-4)
    assert found["holm"].min() == pytest.approx(min(1, gaps.min() * len(gaps)), rel=1e-4)


def test_each_family_is_corrected_by_itself():
    tests = pd.DataFrame(
        {"data": ["a", "a", "a", "b"], "paper_id": list("wxyz"), "p": [0.02, 0.04, math.nan, 0.04]}
    ).assign(group="all", measure="accuracy", value=0.5, n=10)
    holm = rescoring.table_of(open_questions.correction(tests)).query("variant == 'holm'")
    assert holm.set_index("model")["p"].to_dict() == pytest.approx({"w": 0.04, "x": 0.04, "z": 0.04})


def test_the_end_word_is_scored_as_if_it_followed_its_context():
    corpus = ml.load_corpus("cardillo", limit=3)
    rows = rescoring.table_of(open_questions.end_word(GPT2, corpus, cached_only=False))
    halves = corpus.items["sentence"].str.removesuffix(".").str.rpartition(" ")
    bits = (
        ml.load_model(GPT2, score_first_token=False)
        .surprisal(halves[2], contexts=halves[0])
        .groupby("item")["surprisal"]
        .sum()
    )
    wide = corpus.items.assign(bits=bits).pivot(index="set", columns="label", values="bits")
    ratio = rows.query("variant == 'end_word' and measure == 'median_ratio'")["value"].item()
    assert ratio == pytest.approx(2 ** (wide["metaphor"] - wide["literal"]).median(), rel=1e-3)


@pytest.mark.parametrize(("data", "ending"), [("cardillo", ""), ("jankowiak", ".")])
def test_the_full_stop_is_taken_away_or_added(data, ending):
    corpus = ml.load_corpus(data, limit=2)
    rows = rescoring.table_of(open_questions.method("full_stop", corpus, cached_only=False))
    scores = ml.load_model(GPT2, score_first_token=False).perplexity(
        corpus.items["sentence"].str.removesuffix(".") + ending
    )
    wide = corpus.items.assign(score=scores).pivot(index="set", columns="label", values="score")
    changed = rows.query("variant == 'changed'").set_index(["group", "measure"])["value"]
    assert changed["all", "changed"] == 1
    expected = (wide["metaphor"] / wide["literal"]).median()
    assert changed["metaphor/literal", "median_ratio"] == pytest.approx(expected)


def test_with_cached_only_a_run_that_is_missing_gives_no_rows(capsys):
    corpus = ml.load_corpus("jankowiak")
    assert not list(open_questions.method("four_bit", corpus, cached_only=True))
    assert not list(open_questions.end_word(GPT2, corpus, cached_only=True))
    assert "gpt2 quantize=4bit on Jankowiak" in capsys.readouterr().err

"""What a score measures under the default settings, on small files whose right results are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import wordfreq

import metaphorlib as ml
from metaphorlib.studies.conditions import lexical_measures, list_fits

CASES = Path(__file__).parents[1] / "cases"
GPT2 = "distilbert/distilgpt2"


@pytest.fixture(scope="module")
def model():
    return ml.load_model(GPT2)


def contrast(model, name, **parameters):
    run = ml.Run("contrast", model, data=str(CASES / name), parameters=parameters)
    trials = run.trials()
    return trials, run.summarise(trials).set_index("measure"), " ".join(note for _, note in run.notes(trials))


def test_a_rare_words_pieces_do_not_give_each_other_away():
    sentences = ml.load_corpus(CASES / "word-pieces.csv").items["sentence"]
    found = ml.load_model("FacebookAI/roberta-base").perplexity(sentences)
    assert found == pytest.approx([7.9, 28.5, 11.9, 17.8], abs=0.06)


def test_a_first_word_that_differs_is_scored(model):
    tokens = ml.score_tokens(model, ml.load_corpus(CASES / "first-word-differs.csv"))
    assert tokens["surprisal"].notna().all()
    assert tokens.query("position == 0").groupby("set")["surprisal"].nunique().eq(2).all()


def test_no_sentence_is_dropped_for_opening_with_its_critical_word(model):
    assert contrast(model, "critical-first.csv")[0]["surprisal"].count() == 8


def test_a_sentence_scores_its_first_word_with_or_without_a_context(model):
    assert contrast(model, "context-or-none.csv")[1]["value"]["difference"] == pytest.approx(-0.82, abs=0.01)
    plain = ml.load_model(GPT2, score_first_token=False)
    assert contrast(plain, "context-or-none.csv")[1]["value"]["difference"] == pytest.approx(-1.29, abs=0.01)


def test_what_follows_a_critical_word_makes_no_difference(model):
    trials, summary, _ = contrast(model, "punctuation-after.csv")
    assert trials.groupby("set")["surprisal"].nunique().eq(1).all() and not summary["p"]["difference"] < 0.05


def test_german_words_are_not_controlled_for_english_frequencies(model):
    trials, summary, notes = contrast(model, "german.csv")
    assert np.isnan(summary["value"]["difference_controlled"]) and "gap_frequency" not in summary.index
    assert "Set the parameter language" in notes
    trials, summary, notes = contrast(model, "german.csv", language="de")
    assert summary["n"]["difference_controlled"] == 8 and "Set the parameter" not in notes
    assert list(trials["frequency"]) == [max(1, wordfreq.zipf_frequency(w, "de")) for w in trials["critical"]]


@pytest.mark.parametrize(
    ("sentences", "fits"),
    [
        (["Escarpments are cliffs.", "Teaspoons are Wednesdays"], True),
        (["barracuda", "escarpment", "littoral", "gift", "hat"], True),
        (["De tijd is een rivier.", "Het leven is een reis."], False),
        (["时间是河流。"], False),
        (["Time is a river.", "El tiempo es un río."], False),
    ],
)
def test_the_english_list_fits_english_alone(sentences, fits):
    assert list_fits(sentences, "en") == fits


@pytest.mark.parametrize("language", ["en", "da"])
def test_an_unlisted_word_is_as_rare_as_the_lists_rarest(language):
    rarest = 9 + np.log10(min(wordfreq.get_frequency_dict(language).values()))
    assert lexical_measures(["zzqxv"], language)["frequency"][0] == pytest.approx(rarest, abs=0.02)


def test_only_the_papers_perplexity_chapters_keep_their_convention_and_only_on_their_corpora(model):
    plain, with_start = (ml.load_model(GPT2, score_first_token=value) for value in (False, True))
    run = ml.Run("rq1_perplexity", model, data=["cardillo", "starter-two-term"], limit=1)
    trials = dict(list(run.trials().groupby("data")))
    for name, scorer in {"cardillo": plain, "starter-two-term": with_start}.items():
        assert list(trials[name]["perplexity"]) == scorer.perplexity(trials[name]["sentence"])
    assert [title for title, note in run.notes() if "as in the paper" in note] == [run.titles["cardillo"]]
    assert ml.score_tokens(run.model, run.corpora[0])["surprisal"].isna().any()
    for other in (ml.Run("contrast", model, data="cardillo"), ml.Run("rq1_perplexity", with_start)):
        assert other.provenance()["scoring"]["cardillo"] == {"score_first_token": True}


def test_two_runs_have_one_id_if_and_only_if_they_score_alike():
    def ids(*data):
        options = [{}, {"score_first_token": True}, {"score_first_token": False}]
        runs = [ml.Run("rq1_perplexity", GPT2, data=data, options=one) for one in options]
        return list(pd.factorize(pd.Series([(run.id, run.label) for run in runs]))[0])

    assert ids("cardillo") == [0, 1, 0]
    assert ids("starter-two-term") == [0, 0, 1]
    assert ids("cardillo", "starter-two-term") == [0, 1, 2]

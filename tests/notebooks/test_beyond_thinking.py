"""The study of thinking: how a choice is read, its stored numbers, and the words that rest on them."""

import re
import shutil

import pandas as pd
import pytest
from scipy import stats
from support.cells import execute

import metaphorlib as ml
from metaphorlib.papers import stored
from metaphorlib.paths import SOURCES
from metaphorlib.studies import summaries

study = ml.load_method("beyond/thinking", own=False)
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def katz():
    return ml.load_corpus("katz")


@pytest.fixture(scope="module")
def trials():
    return ml.stored_table("thinking")


def test_a_real_models_letters_are_its_likeliest_after_the_papers_prompt():
    model = ml.load_model(SMOL)
    tables = study.stored_tables(model, limit=2)
    assert list(tables["thinking"]["condition"]) == ["off", "off", "examples", "examples"]
    assert not tables["thinking"]["tokens"].any() and not tables["thinking"]["cut_off"].any()
    for item in tables["thinking_examples"].to_dict("records"):
        options = "\n".join(f"{letter}) {item[f'option_{letter}']}" for letter in "abcd")
        prompt = f'Choose the most appropriate paraphrase of the first sentence.\n\n"{item["statement"]}"\n\n'
        [logprobs] = model.forced_choice(
            [prompt + options], [[" a)", " b)", " c)", " d)"]], cue="The answer is"
        )
        letter = "abcd"[logprobs.index(max(logprobs))]
        assert (item["letter"], item["score"]) == (letter, item[f"score_{letter}"])


def test_the_stored_scores_are_those_of_the_stored_letters(trials, katz):
    assert set(ml.stored_table("thinking_models", dtype=str)["digest"]) == {katz.digest}
    assert dict(trials.groupby("condition")["set"].nunique()) == {"examples": 149, "off": 149, "on": 149}
    items = katz.items.set_index("set")
    read = trials.dropna(subset="letter")
    assert list(read["score"]) == [items.at[row.set, f"score_{row.letter}"] for row in read.itertuples()]
    assert list(trials["cut_off"]) == list(trials["letter"].isna()) == list(trials["tokens"] == study.BUDGET)
    assert list(trials["tokens"] > 0) == list(trials["condition"] == "on")


def test_the_headline_is_a_paired_t_test_of_the_thoughts_that_ended(trials):
    on, off = (trials[trials["condition"] == name].set_index("set")["score"] for name in ("on", "off"))
    expected = stats.ttest_rel(on.dropna(), off[on.dropna().index]).confidence_interval()
    assert study.answer().estimate[1:3] == pytest.approx(tuple(expected))


def test_a_rule_takes_the_mean_of_the_options_that_tie():
    options = ["It is an escarpment.", "It is a day.", "It is a day to be had.", "It is the one that is it."]
    item = {f"option_{letter}": text for letter, text in zip("abcd", options, strict=True)}
    item |= {"score_a": 4, "score_b": 1, "score_c": 2, "score_d": 3}
    assert dict(study.by_rules(pd.Series(item))) == {"shortest": 2.5, "commonest": 3}


def test_no_text_of_the_corpus_is_stored(trials):
    assert list(trials.select_dtypes(exclude=["number", "bool"])) == ["model", "set", "condition", "letter"]
    assert set(ml.stored_table("thinking_examples")["statement"]) == set(study.own_items()["statement"])


def test_an_update_keeps_a_models_rows_unless_every_setting_is_cached(tmp_path, monkeypatch):
    before = ml.stored_table("thinking")
    shutil.copy(summaries.STORED / "thinking.csv", tmp_path)
    monkeypatch.setattr(summaries, "STORED", tmp_path)
    monkeypatch.setattr(stored, "_is_cached", lambda work, model: not model.options.thinking)
    stored.PARTS["thinking"](stored.Scope(cached_only=True))
    pd.testing.assert_frame_equal(ml.stored_table("thinking"), before)


def test_the_picture_quotes_the_stored_thought_and_choices():
    picture = (SOURCES / "book" / "figures" / "beyond_thinking.html").read_text(encoding="utf-8")
    examples = ml.stored_table("thinking_examples").set_index(["set", "condition"])
    assert re.search("<q>(.*)</q>", picture)[1] in examples.at[("p01", "on"), "thoughts"]
    letters = examples["letter"].unstack()
    assert letters[letters["on"] != letters["off"]].to_dict("index") == {"p01": {"off": "b", "on": "a"}}


def test_the_page_needs_no_model_and_its_numbers_bear_out_its_words(monkeypatch):
    monkeypatch.setattr(ml, "load_model", pytest.fail)
    names, text = execute(SOURCES / "notebooks" / "beyond" / "thinking.py")
    assert study.NAMED in text and "nan" not in text.split()
    assert study.gain("off").low > 0 and study.gain("examples").low > 0
    assert (names["means"]["value"][:2] < 2.5).all()
    change, finished = names["change"], names["finished"]
    assert change[finished["off"] == 2].sum() > 0.75 * change.sum()
    assert (finished["examples"] - finished["off"]).mean() < change.mean() / 2

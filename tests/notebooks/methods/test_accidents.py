import re
from dataclasses import replace

import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib.corpora.download import fetch
from metaphorlib.models.messages import Passage
from metaphorlib.papers.recording import recorded_items
from metaphorlib.studies.scoring import score_items
from metaphorlib.studies.summaries import STORED

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-cased"
KEYS = ["topic", "model", "data", "variant", "group", "measure"]

accidents = ml.load_method("methods/accidents")


@pytest.fixture(scope="module")
def berts():
    return ml.bert_as_published(), ml.load_model(BERT, masking="token")


@pytest.mark.parametrize(("name", "sets"), [("cardillo", 3), ("jankowiak", 3), ("sat", 1)])
def test_the_imitation_gives_the_published_scores_and_the_clean_method_does_not(berts, name, sets):
    corpus = ml.load_corpus(name, limit=sets)
    published = recorded_items(BERT, corpus)["perplexity"]
    imitated, correct = (score_items(model, corpus)["perplexity"] for model in berts)
    assert list(imitated) == pytest.approx(list(published), rel=2e-4)
    tokenizer = berts[1]._encoder.tokenizer
    in_pieces = corpus.items["sentence"].map(lambda text: "##" in "".join(tokenizer.tokenize(text)))
    assert in_pieces.any()
    assert list((correct / published - 1).abs() > 0.001) == list(in_pieces)


def test_a_piece_after_the_mask_comes_back_as_a_word(berts):
    read = [model._encoder.passage(0, Passage("Deadlines are cliffs."), masking="token") for model in berts]
    faulty, clean = (berts[0]._encoder.tokenizer.convert_ids_to_tokens(one.masked[0]) for one in read)
    assert clean[1:3] == ["[MASK]", "##lines"]
    assert faulty[1:3] == ["[MASK]", "lines"]


def test_the_imitation_is_cached_apart_and_then_needs_no_weights(berts):
    text = ["Escarpments are cliffs."]
    imitated, correct = (model.perplexity(text) for model in berts)
    again = ml.bert_as_published()
    with again.dry_run() as pending:
        assert again.perplexity(text) == imitated != correct
    assert pending.requests == 0


def test_only_the_sentences_with_a_trailing_space_change_for_gpt2():
    cardillo = ml.load_corpus("cardillo")
    released = fetch("datasets/Cardillo/cardillo.jsonl").read_text(encoding="utf-8")
    spaced = cardillo.items["sentence"].isin(re.findall(r'"([^"]+) "', released))
    sets = cardillo.items.loc[spaced, "set"].unique()[:3]
    chosen = cardillo.items["set"].isin(sets)
    sample = replace(cardillo, items=cardillo.items[chosen].reset_index(drop=True))
    rows = accidents.table_of(accidents.accident(ml.load_model(GPT2), sample, False))
    assert rows.query("measure == 'changed'")["value"].item() == pytest.approx(spaced[chosen].mean())


def test_with_cached_only_the_published_rows_remain_and_are_the_stored_ones(capsys):
    model = ml.load_model(GPT2)
    measured = accidents.accident(model, ml.load_corpus("jankowiak"), cached_only=True)
    rows = accidents.table_of(measured)
    assert set(rows["variant"]) == {"published"}
    assert "Leaving out openai-community/gpt2 on Jankowiak" in capsys.readouterr().err
    assert model.pending is None
    assert_stored(rows)


def test_the_rows_that_need_no_model_are_the_stored_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path))
    rows = accidents.results(cached_only=True)
    assert len(rows.query("variant == 'published'")) == len(
        ml.stored_table("accidents").query("variant == 'published'")
    )
    counts = rows.query("model == ''").set_index("topic")[["value", "n"]].T.to_dict("list")
    assert counts == {"id_join": [24, 174], "miscopied_rating": [1, 150], "wrong_letters": [3, 11]}
    assert_stored(rows)


def assert_stored(rows):
    stored = pd.read_csv(STORED / "accidents.csv").fillna({"model": ""})
    found = rows[KEYS].merge(stored, on=KEYS, how="left")
    pd.testing.assert_frame_equal(found, rows, check_dtype=False, rtol=1e-4)

import json
from dataclasses import replace
from functools import cache

import pytest

from metaphorlib import MetaphorlibError, Run, load_corpus, load_model
from metaphorlib.corpora import download
from metaphorlib.papers.recording import recorded_items
from metaphorlib.studies.scoring import score_items, score_tokens

GPT2, ROBERTA, T5 = "openai-community/gpt2", "FacebookAI/roberta-base", "google-t5/t5-small"
model_named = cache(load_model)


@pytest.fixture(scope="module", autouse=True)
def release_weights():
    yield
    model_named.cache_clear()


def corpus_of(tmp_path, text):
    (file := tmp_path / "mine.csv").write_text(text)
    return load_corpus(file, labelled=False)


def released(model, data):
    [path] = download.manifest().query("kind == 'perplexity' and model == @model and dataset == @data")[
        "path"
    ]
    return json.loads(download.fetch(path).read_bytes())


@pytest.mark.parametrize("data", ["cardillo", "jankowiak", "sat"])
@pytest.mark.parametrize("model", [GPT2, ROBERTA, T5])
def test_live_scores_are_the_authors(model, data):
    run = Run("rq2_perplexity" if data == "sat" else "rq1_perplexity", model_named(model), data=data, limit=3)
    theirs = recorded_items(model, run.corpora[0])["perplexity"]
    assert len(theirs) >= 6
    assert list(run.trials()["perplexity"]) == pytest.approx(list(theirs), rel=1e-3)


@pytest.mark.parametrize("limit", [None, 5])
@pytest.mark.parametrize("data", ["cardillo", "jankowiak", "sat"])
def test_recorded_scores_go_to_the_sentences_that_the_authors_scored(data, limit):
    record = released(GPT2, data)
    by_text = {
        row["input"].strip(): row["score"] for row in (record if data == "sat" else record["perplexity"])
    }
    scored = score_items(load_model(f"recorded:{GPT2}"), load_corpus(data, limit=limit))
    assert list(scored["perplexity"]) == pytest.approx(list(scored["sentence"].map(by_text)), rel=1e-4)


def test_davincis_scores_are_read_by_question():
    by_question = dict(released("openai/davinci", "sat"))
    scored = recorded_items("openai/davinci", load_corpus("sat", limit=4))
    assert scored.groupby("set")["perplexity"].agg(list).to_dict() == {
        name: by_question[int(name)] for name in scored["set"]
    }


def test_scores_that_were_not_released_are_refused_with_those_that_were():
    with pytest.raises(MetaphorlibError, match=r"no perplexities of google/ul2 on SAT.*cardillo, jankowiak"):
        recorded_items("google/ul2", load_corpus("sat"))


def test_a_users_corpus_never_gets_recorded_scores():
    with pytest.raises(MetaphorlibError, match="no perplexities"):
        recorded_items(GPT2, replace(load_corpus("starter-two-term"), name="cardillo", origin="user"))


@pytest.mark.parametrize(
    ("sentence", "context", "target"),
    [
        ("Deadlines are cliffs.", "Deadlines are", "cliffs."),
        ("What we were told is a fog.", "What we were told is", "a fog."),
        ("This is what it is to fall.", "This is", "what it is to fall."),
        ("kennel is to dog what scabbard is to sword", "kennel is to dog", "scabbard is to sword"),
    ],
)
def test_an_unlabelled_sentence_is_split_as_in_the_paper(tmp_path, sentence, context, target):
    scored = score_items(model_named(T5), corpus_of(tmp_path, f"sentence\n{sentence}\n"))
    assert list(scored["perplexity"]) == model_named(T5).perplexity([target], contexts=[context])


def test_a_sentence_with_no_copula_is_refused_by_its_set(tmp_path):
    corpus = corpus_of(
        tmp_path, "set,label,sentence\nok,literal,Granite is a rock.\nbad,literal,Rumours fly.\n"
    )
    with pytest.raises(MetaphorlibError, match=r"set bad \('Rumours fly.'\) has no 'is'"):
        score_items(model_named(T5), corpus)


def test_paraphrase_questions_cannot_be_scored():
    with pytest.raises(MetaphorlibError, match="graded paraphrases, which are for the chapter choice"):
        score_items(model_named(GPT2), load_corpus("starter-paraphrases"))


@pytest.mark.parametrize("model", [GPT2, T5])
def test_token_surprisals_average_to_their_sentences_perplexity(model):
    corpus = load_corpus("starter-two-term", limit=2)
    bits = score_tokens(model_named(model), corpus).groupby(["set", "label"])["surprisal"].mean()
    scored = score_items(model_named(model), corpus).set_index(["set", "label"])["perplexity"]
    assert (2**bits).to_dict() == pytest.approx(scored.to_dict())

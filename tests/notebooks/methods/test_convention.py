"""The paper's convention beside the right measure: plain references, and the stored table."""

import pandas as pd
import pytest

import metaphorlib as ml

pytestmark = pytest.mark.usefixtures("shared_weights")

method = ml.load_method("methods/convention")
GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="module")
def stored():
    return ml.stored_table("convention").set_index(["model", "data", "measure", "variant"])


def test_a_planted_change_is_counted_set_by_set():
    def pairs(metaphors):
        rows = [(n, "literal", 10) for n in range(4)] + [
            (n, "metaphor", one) for n, one in enumerate(metaphors)
        ]
        return pd.DataFrame(rows, columns=["set", "label", "perplexity"])

    rows = method.sentence_rows(pairs([20, 20, 20, 10]), pairs([20, 5, 5, 10])[::-1])
    assert {variant: estimate.value for variant, _, estimate in rows} == {
        "paper": 0.75,
        "right": 0.25,
        "change": -0.5,
    }


def test_both_ways_of_scoring_are_those_of_a_plain_count():
    table = method.stored_tables(ml.load_model(GPT2, **method.OPTIONS[GPT2][0]), limit=20)["convention"]
    found = table.set_index(["data", "measure", "variant"])["value"]
    sentences, options = (ml.load_corpus(name, limit=20).items for name in ("jankowiak", "sat"))
    for variant, start_token in {"paper": False, "right": True}.items():
        model = ml.load_model(GPT2, score_first_token=start_token)
        scores = sentences.assign(score=model.perplexity(list(sentences["sentence"])))
        scores = scores.set_index(["label", "set"])["score"]
        assert found["jankowiak", "higher", variant] == (scores["metaphor"] > scores["literal"]).mean()
        scores = options.assign(score=model.perplexity(list(options["sentence"])))
        lowest = scores.loc[scores.groupby("set")["score"].idxmin()]
        assert found["sat", "accuracy", variant] == lowest["correct"].mean()
    assert found["jankowiak", "higher", "paper"] != found["jankowiak", "higher", "right"]


def test_every_causal_and_masked_model_of_the_chapters_is_stored(stored):
    runs = ml.load_summaries("rq2_perplexity", own=False)
    runs = runs[(runs["source"] == "live") & (runs["architecture"] != "encoder-decoder")]
    assert set(stored.index.unique("model")) == set(runs["model"]) == set(method.MODELS)
    for model in method.MODELS:
        accuracy = ml.lookup(runs, "accuracy", model=model)
        assert stored.loc[(model, "sat", "accuracy", "paper"), "value"] == pytest.approx(accuracy.value, 1e-5)


def test_a_stored_change_is_the_difference_of_its_two_values(stored):
    values = stored["value"].unstack("variant")
    assert list(values["change"]) == pytest.approx(list(values["right"] - values["paper"]), abs=1e-5)


def test_the_start_token_gives_what_the_ladder_of_sizes_gave(stored):
    for model in ("EleutherAI/pythia-160m", "EleutherAI/pythia-410m"):
        ladder = ml.finding("rarity", "accuracy", "all", model, variant="per_token")
        assert stored.loc[(model, "sat", "accuracy", "right"), "value"] == pytest.approx(
            ladder.value, abs=0.01
        )

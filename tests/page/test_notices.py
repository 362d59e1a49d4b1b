import pandas as pd

import metaphorlib as ml
from metaphorlib import page

GPT2 = "openai-community/gpt2"


def words(outputs):
    return " ".join(output["text/html"] for output in outputs)


def test_a_full_run_on_open_data_needs_no_notice(shown):
    page.opening(ml.Run("rq1_perplexity", GPT2, data="jankowiak", options={"score_first_token": True}))
    assert [output["text/plain"] for output in shown] == ["This run: gpt2 (first token scored, Jankowiak)"]


def test_a_recorded_sample_of_non_commercial_data(shown):
    page.opening(ml.Run("rq1_perplexity", f"recorded:{GPT2}", data=["cardillo", "jankowiak"], limit=5))
    for notice in ["5 of 120 sets", "Recorded outputs"]:
        assert notice in words(shown)
    assert "Cardillo" in shown[-1]["text/markdown"]
    assert shown[-1]["text/markdown"].count("ml-non-commercial") == 1


def test_a_quantised_run_that_fell_back_to_starter_data(shown):
    run = ml.Run("rq1_perplexity", GPT2, data="starter-two-term", options={"quantize": "4bit"})
    run.fell_back = True
    page.opening(run)
    for notice in ["could not be downloaded", "model-written and model-labelled", "Quantised to 4 bits"]:
        assert notice in words(shown)


def test_provenance(shown):
    run = ml.Run("rq1_perplexity", GPT2, data="jankowiak", options={"score_first_token": True})
    trials = pd.DataFrame(
        {
            "prompt_tokens": [900, 200, None],
            "completion_tokens": [3, 4, None],
            "omitted": ["stop,seed", "", None],
        }
    )
    page.provenance(run, trials)
    (corpus,) = run.corpora
    facts = [run.model.provenance()["revision"], corpus.licence, corpus.citation, "score_first_token = True"]
    for fact in [*facts, "1,100 in prompts, 7 in answers", "seed and stop", "transformers"]:
        assert fact in shown[0]["text/plain"]

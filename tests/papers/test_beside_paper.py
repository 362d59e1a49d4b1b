import pytest

import metaphorlib as ml
from metaphorlib.papers.beside_paper import beside_printed
from metaphorlib.papers.recording import recorded_items

GPT2 = "openai-community/gpt2"


def compare(model, data, scores_of=None, **settings):
    """The comparison for a run, with released scores in place of a live model's."""
    run = ml.Run("rq2_perplexity" if data == "sat" else "rq1_perplexity", model, data=[data], **settings)
    [corpus] = run.corpora
    trials = recorded_items(run.paper_id, corpus) if scores_of is None else scores_of(corpus.items)
    return beside_printed(run, corpus, run.method.summarise(trials).assign(data=corpus.name))


def made_up(items):
    return items.assign(perplexity=range(1, len(items) + 1))


def test_gpt2s_released_scores_give_its_printed_row():
    table, caveats = compare(f"recorded:{GPT2}", "jankowiak")
    assert list(table["Recomputed here"]) == list(table["Printed in the paper"])
    assert list(table["Recomputed here"][:3]) == ["58.3%", "25.8%", "15.8%"]
    assert caveats == []


@pytest.mark.parametrize(
    ("model", "data", "settings", "caveat"),
    [
        (GPT2, "jankowiak", {"limit": 3}, "Not comparable: this run has 3 of the paper's 120 sets"),
        (GPT2, "jankowiak", {"options": {"quantize": "4bit"}}, "Not comparable: this run changes"),
        (GPT2, "sat", {"options": {"score_first_token": True}}, "score_first_token"),
        (GPT2, "cardillo", {}, "trailing space"),
        ("google/flan-t5-small", "jankowiak", {}, "contexts ended in a space"),
        ("google-bert/bert-base-cased", "sat", {}, "This run does not"),
        ("recorded:google-bert/bert-base-cased", "sat", {}, "released scores carry"),
        ("recorded:meta-llama/Meta-Llama-3-8B-Instruct", "sat", {}, "does not come from the scores"),
    ],
)
def test_a_reason_to_differ_is_named(model, data, settings, caveat):
    [said] = compare(model, data, **settings).caveats
    assert caveat in said


def test_other_models_and_other_data_have_no_printed_row():
    assert compare("distilbert/distilgpt2", "jankowiak", made_up) is None
    assert compare(GPT2, "starter-four-term", made_up) is None


def test_a_file_shaped_like_green_is_set_beside_table_9_with_a_caveat(tmp_path):
    file = tmp_path / "mine.csv"
    ml.load_corpus("starter-four-term").items[["set", "label", "sentence"]].to_csv(file, index=False)
    table, [caveat] = compare(GPT2, str(file), made_up)
    assert set(table["Source and notes"]) == {"Table 9."}
    assert "only if it holds those stimuli" in caveat

import math

import pandas as pd
import pytest
from scipy import stats
from support.stub_server import chat, stub_server
from support.tiny import Tiny

from metaphorlib import load_corpus, load_method, load_model
from metaphorlib.studies.measures import lookup

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

method = load_method("rq2_choice")
LLAMA = "meta-llama/Llama-2-70b-chat-hf"


def trials(model, corpus, **parameters):
    asking = method.Parameters(**parameters)
    return method.trials(model, corpus, asking, **method.materials(corpus, asking))


def asked(corpus, answer):
    with stub_server(lambda body: chat(answer)):
        return trials(load_model("openai:stub"), corpus)


def test_our_prompts_are_the_recorded_ones():
    corpus = load_corpus("sat", limit=12)
    ours, theirs = asked(corpus, "1)"), method.recorded_trials("openai/gpt-4", corpus)
    columns = ["method", "set", "kind", "position", "prompt"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns])


@pytest.mark.parametrize("limit", [1, 10])
def test_a_model_that_always_says_three_is_at_chance_and_biased(limit):
    summary = method.summarise(asked(load_corpus("starter-analogies", limit=limit), "3)"))
    assert lookup(summary, "accuracy").value == pytest.approx(0.2)
    assert [lookup(summary, "position_accuracy", place).value for place in "12345"] == [0, 0, 1, 0, 0]
    assert (lookup(summary, "position_chosen", "3").p < 0.01) == (limit > 1)
    assert math.isnan(lookup(summary, "accuracy_gap").p)


def test_unparsed_answers_are_wrong_or_left_out():
    summary = method.summarise(asked(load_corpus("starter-analogies", limit=3), None))
    assert [lookup(summary, measure).value for measure in ("accuracy", "unparsed", "null")] == [0, 1, 1]
    assert lookup(summary, "accuracy_parsed").n == lookup(summary, "position_chosen", "1").n == 0


def test_a_local_model_answers_in_three_ways(tmp_path):
    tiny, corpus = Tiny("t5", tmp_path), load_corpus("starter-analogies", limit=2)
    rows = trials(load_model(str(tmp_path)), corpus, max_new_tokens=2)
    assert rows["method"].value_counts().to_dict() == {"generated": 10, "forced": 10, "perplexity": 2}
    for row in rows[rows["method"] == "forced"].itertuples():
        likelihoods = [math.exp(sum(tiny.logprobs(str(number), row.prompt)[:-1])) for number in range(1, 6)]
        assert row.chosen == 1 + likelihoods.index(max(likelihoods))
        assert row.probability == pytest.approx(max(likelihoods) / sum(likelihoods), abs=1e-3)
        assert row.correct == (row.chosen == row.position)


def test_a_tie_in_perplexity_goes_against_the_correct_option():
    scored = pd.DataFrame(
        {"set": list("bbbaaa"), "sentence": list("uvwxyz"), "correct": [True, False, False] * 2}
    )
    answers = method.by_perplexity(scored.assign(perplexity=[2, 3, 2, 1, 5, 4]))
    assert answers[["set", "answer", "correct"]].to_numpy().tolist() == [["b", "w", False], ["a", "x", True]]


def test_the_gap_is_tested_by_question_and_perplexity_is_the_other_chapters():
    corpus = load_corpus("sat")
    rows = method.recorded_trials(LLAMA, corpus)
    summary = method.summarise(rows)
    scores = rows[rows["method"] == "generated"].groupby(["kind", "set"])["correct"].mean()
    gap, pooled = (
        lookup(summary, name, method="generated") for name in ("accuracy_gap", "accuracy_gap_pooled")
    )
    assert gap.p == pytest.approx(
        stats.ttest_ind(scores["literal"], scores["metaphor"], equal_var=False).pvalue
    )
    assert (gap.n, pooled.n, gap.value) == (342, 1710, pytest.approx(pooled.value))

    chapter = load_method("rq2_perplexity")
    other = chapter.summarise(chapter.recorded_trials(LLAMA, corpus))
    for row in summary[summary["method"] == "perplexity"].itertuples():
        assert lookup(summary, row.measure, row.group, method="perplexity") == lookup(
            other, row.measure, row.group
        )
    assert lookup(summary, "accuracy", "literal", method="perplexity").value == pytest.approx(0.594, abs=5e-4)

import math

import pandas as pd
import pytest

from metaphorlib import load_corpus, load_method
from metaphorlib.corpora.corpus import analogy_items
from metaphorlib.papers.printed import printed_table
from metaphorlib.studies.measures import lookup

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

method = load_method("rq2_perplexity")


def trials_of(*questions):
    """Each question is a kind and five scores, of which the second is the correct option's."""
    pairs = [(f"c{option}", "d") for option in range(1, 6)]
    return pd.DataFrame(
        item | {"perplexity": float(score)}
        for number, (kind, scores) in enumerate(questions)
        for item, score in zip(analogy_items(str(number), kind, "ab", pairs, 2), scores, strict=True)
    )


@pytest.mark.parametrize(
    "model", ["openai-community/gpt2", "openai/davinci", "meta-llama/Llama-2-70b-chat-hf"]
)
def test_the_summary_gives_table_10_with_its_paired_tests_turned_round(model):
    row = printed_table("boisson2024", "table10").set_index("model").loc[model]
    summary = method.summarise(method.recorded_trials(model, load_corpus("sat")))
    for kind, questions in (("literal", 239), ("metaphor", 103)):
        accuracy = lookup(summary, "accuracy", kind)
        assert (round(100 * accuracy.value, 1), accuracy.n) == (row[f"acc_{kind}"], questions)
        paired = lookup(summary, "rank_biserial", f"anomaly/{kind}")
        assert paired.p == pytest.approx(1 - row[f"p_{kind[0]}_a"], abs=1e-4)
    assert lookup(summary, "rank_biserial", "metaphor/literal").p == pytest.approx(row["p_l_m"], abs=1e-3)


def test_a_tie_goes_against_the_correct_option():
    questions = method.by_question(
        trials_of(
            ("literal", [5, 1, 4, 3, 2]), ("literal", [9, 2, 2, 9, 9]), ("metaphor", [4, 1e19, 3, 1, 2])
        )
    )
    assert list(questions["rank"]) == [1, 2, 5]
    assert list(questions["solved"]) == [True, False, False]
    assert [text.split()[-4] for text in questions["distractor"]] == ["c5", "c3", "c4"]


def test_a_model_that_solves_only_literal_questions_shows_it_in_every_test():
    solved, missed = ("literal", [4, 1, 4, 4, 2]), ("metaphor", [9, 8, 9, 2, 9])
    summary = method.summarise(trials_of(*[solved, missed] * 15))
    gap = lookup(summary, "accuracy_gap")
    assert gap.value == 1 and gap.p < 0.001
    literal, metaphor = (
        lookup(summary, "median_ratio", f"anomaly/{kind}") for kind in ("literal", "metaphor")
    )
    assert (literal.value, metaphor.value) == (2, 0.25)
    assert literal.p < 0.001 and metaphor.p < 0.001
    assert lookup(summary, "ratio_of_medians", "metaphor/literal").value == 8


def test_one_tied_question_has_an_accuracy_and_no_gap():
    summary = method.summarise(trials_of(("metaphor", [3] * 5)))
    assert lookup(summary, "accuracy", "metaphor").value == 0
    assert math.isnan(lookup(summary, "accuracy", "literal").value)
    assert math.isnan(lookup(summary, "accuracy_gap").value)

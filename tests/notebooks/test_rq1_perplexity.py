import math

import pandas as pd
import pytest

from metaphorlib import MetaphorlibError, load_corpus, load_method, load_model
from metaphorlib.corpora.corpus import LABELS
from metaphorlib.papers.printed import printed_table
from metaphorlib.studies.measures import lookup

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

method = load_method("rq1_perplexity")


def summary_of_scores(*sets):
    rows = [
        (str(number), label, score, math.nan)
        for number, scores in enumerate(sets)
        for label, score in zip(LABELS, scores, strict=False)
    ]
    return method.summarise(pd.DataFrame(rows, columns=["set", "label", "perplexity", "rating"]))


def recorded_summary(model, data):
    return method.summarise(method.recorded_trials(model, load_corpus(data)))


@pytest.mark.parametrize("model", ["openai-community/gpt2", "google-t5/t5-3b", "openai/davinci"])
def test_the_summary_gives_table_8(model):
    row = printed_table("boisson2024", "table08").set_index("model").loc[model]
    summary = recorded_summary(model, "jankowiak")
    for label in LABELS:
        assert round(100 * lookup(summary, "lowest", label).value, 1) == row[f"pct_{label}_lowest"]
    assert round(100 * lookup(summary, "ordered").value, 1) == row["pct_l_m_a"]
    for group, median, p in (
        ("metaphor/literal", "median_m_over_l", "p_l_m"),
        ("anomaly/metaphor", "median_a_over_m", "p_m_a"),
    ):
        ratio = lookup(summary, "median_ratio", group)
        papers_test = lookup(summary, "rank_biserial", group)
        assert (round(ratio.value, 3), round(papers_test.p, 4)) == (row[median], row[p])
        assert ratio.low < ratio.value < ratio.high


def test_the_summary_gives_table_11_from_the_rated_sentences():
    row = printed_table("boisson2024", "table11").set_index("model").loc["google-t5/t5-small"]
    rho = lookup(recorded_summary(row.name, "cardillo"), "figurativeness")
    assert (round(rho.value, 2), rho.n) == (row["spearman_rho"], 512)


def test_a_tie_is_a_win_for_no_class():
    summary = summary_of_scores((1, 1, 2), (1, 2, 2), (3, 2, 1), (1, 2, 3))
    assert [lookup(summary, "lowest", label).value for label in LABELS] == [0.5, 0, 0.25]
    assert lookup(summary, "ordered").value == 0.25


def test_pairs_are_tested_against_a_half_and_have_no_anomaly():
    summary = summary_of_scores(*[(1, 1e19)] * 5)
    assert lookup(summary, "lowest", "literal").p == pytest.approx(2 / 2**5)
    assert lookup(summary, "q50", "metaphor").value == 1e19
    for measure, group in (("lowest", "anomaly"), ("ordered", "all"), ("median_ratio", "anomaly/metaphor")):
        assert math.isnan(lookup(summary, measure, group).value)


def test_pairs_mixed_with_triples_count_each_class_where_it_occurs():
    summary = summary_of_scores((1, 2), (2, 3, 1))
    literal, anomaly = (lookup(summary, "lowest", label) for label in ("literal", "anomaly"))
    assert (literal.value, literal.n, anomaly.value, anomaly.n) == (0.5, 2, 1, 1)
    assert math.isnan(literal.p)


def test_one_tied_set_has_a_ratio_but_no_test():
    ratio = lookup(summary_of_scores((7, 7, 7)), "median_ratio", "metaphor/literal")
    assert ratio.value == 1 and math.isnan(ratio.p) and math.isnan(ratio.low)


def test_unlabelled_sentences_are_sent_to_the_score_command(tmp_path):
    (file := tmp_path / "plain.txt").write_text("Deadlines are cliffs.\n")
    model, corpus = load_model("openai-community/gpt2"), load_corpus(file, labelled=False)
    with pytest.raises(MetaphorlibError, match="metaphorlib score"):
        method.trials(model, corpus)

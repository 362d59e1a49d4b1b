import math

import pandas as pd
import pytest

from metaphorlib import load_corpus
from metaphorlib.papers.printed import printed_table
from metaphorlib.papers.prystawski.cot_paraphrase import STUDY
from metaphorlib.papers.prystawski.summary import regressions
from metaphorlib.stats.ordinal import guessing_p
from metaphorlib.studies.contract import lookup

CURIE, DAVINCI = "openai/text-curie-001", "openai/text-davinci-002"


@pytest.fixture(scope="module")
def trials():
    katz = load_corpus("katz")
    return {model: STUDY.recorded_trials(model, katz, STUDY.parameters()) for model in (CURIE, DAVINCI)}


@pytest.fixture(scope="module")
def summaries(trials):
    return {model: STUDY.summarise(frame) for model, frame in trials.items()}


def rows(*tables):
    return pd.concat(printed_table("prystawski2022", name) for name in tables).itertuples()


def test_recorded_responses_give_tables_3_to_6(summaries):
    for row in rows("table3"):
        mean = lookup(summaries[row.model], "appropriateness", row.condition)
        assert round(mean.value, 2) == row.mean
        assert (mean.low, mean.high) == pytest.approx((row.ci_low, row.ci_high), abs=0.03)
    for row in rows("table4"):
        invalid = lookup(summaries[row.model], "invalid", row.condition)
        assert invalid.value * invalid.n == pytest.approx(row.n_invalid)
    for row in rows("table5", "table6"):
        r = lookup(summaries[row.model], "correlation", f"{row.condition_a} ~ {row.condition_b}")
        assert round(r.value, 2) == row.r


def test_familiarity_is_each_metaphors_own(summaries):
    """The expected values come from a separate reanalysis of the released responses."""
    slope = lookup(summaries[DAVINCI], "familiarity_effect", "no_rationale")
    assert slope[:3] == pytest.approx((0.44, 0.05, 0.86), abs=0.01)
    slope = lookup(summaries[CURIE], "familiarity_effect", "non_explanation")
    assert slope[:3] == pytest.approx((0.29, 0.02, 0.56), abs=0.01)
    gaps = [lookup(summaries[row.model], "familiarity_difference", row.condition) for row in rows("table8")]
    assert [round(gap.value, 2) for gap in gaps] == [
        0.53,
        0.58,
        -0.14,
        -0.05,
        -0.29,
        0.26,
        0.38,
        0.1,
        0.17,
        0.4,
    ]


def test_tests_against_chance_and_no_rationale(trials, summaries):
    scores = trials[CURIE].dropna(subset="score").groupby("condition")["score"]
    conditions = [row.condition for row in rows("table8")][:5]
    exact = [guessing_p(scores.get_group(name), 4) for name in conditions]
    assert exact == pytest.approx([0.971, 0.664, 0.252, 0.0057, 0.020], abs=0.0005)
    p = [lookup(summaries[CURIE], "appropriateness", name).p for name in conditions]
    assert p == pytest.approx(exact, abs=0.03)
    assert lookup(summaries[CURIE], "condition_effect", "qud")[:3] == pytest.approx(
        (0.417, 0.005, 0.832), abs=0.005
    )


def test_letter_bias_agrees_with_statsmodels(trials, summaries):
    from statsmodels.stats.contingency_tables import SquareTable

    answers = trials[CURIE].query("condition == 'options_only'").dropna(subset="letter")
    table = SquareTable(pd.crosstab(answers["letter"], answers["best_letter"]), shift_zeros=False)
    bias = lookup(summaries[CURIE], "letter_bias", "options_only")
    assert bias.p == pytest.approx(table.homogeneity().pvalue)
    assert bias.value == pytest.approx(answers["letter"].value_counts(normalize=True).max())


def test_a_perfect_model_has_no_letter_bias_and_no_slopes(trials):
    perfect = trials[CURIE].assign(letter=lambda frame: frame["best_letter"], score=4.0)
    summary = STUDY.summarise(perfect)
    assert lookup(summary, "letter_bias", "qud").p == 1
    assert math.isnan(lookup(summary, "correlation", "qud ~ similarity").value)
    assert {fit.problem for *_, fit in regressions(perfect)} == {"every answer has the same score"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [1, 3])
def test_tiny_runs_and_invalid_answers_are_summarised(limit):
    few = STUDY.recorded_trials(CURIE, load_corpus("katz", limit=limit), STUDY.parameters())
    assert lookup(STUDY.summarise(few), "invalid", "qud").n == limit
    silent = STUDY.summarise(few.assign(score=math.nan, letter=None))
    assert list(silent.dropna(subset="value")["measure"].unique()) == ["invalid"]

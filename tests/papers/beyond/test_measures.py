"""Each chapter's summary of trials whose answer is known."""

import numpy as np
import pandas as pd
import pingouin as pg
import pytest

import metaphorlib as ml
from metaphorlib.papers.beyond import association, languages, meaning, novelty, probe, text


def test_a_gap_that_is_all_frequency_vanishes_and_a_planted_slope_is_found():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(
        [
            (str(name), label, f"{name // 2} {label}", name / 300)
            for name in range(300)
            for label in text.LABELS
        ],
        columns=["set", "label", "sentence", "novelty"],
    )
    metaphor, inapt = (trials["label"] == label for label in ("metaphor", "inapt"))
    trials["letters"], trials["frequency"] = rng.integers(3, 9, 900), rng.normal(4, 1, 900) - inapt
    trials["surprisal"] = (
        -3 * trials["frequency"] + 5 * trials["novelty"] * metaphor + rng.normal(0, 0.1, 900)
    )
    summary = text.summarise(trials)
    means = trials.groupby("label")["surprisal"].mean()
    assert ml.lookup(summary, "difference", "inapt/apt").value == pytest.approx(means["inapt"] - means["apt"])
    assert means["inapt"] - means["apt"] > 2
    assert ml.lookup(summary, "difference_controlled", "inapt/apt").value == pytest.approx(0, abs=0.05)
    slope = ml.lookup(summary, "novelty_slope_controlled", "metaphor/apt")
    assert slope.value == pytest.approx(5, abs=0.1) and slope.n == 150
    assert (
        ml.lookup(summary, "higher", "most novel third").value
        > ml.lookup(summary, "higher", text.THIRDS[0]).value
    )


def test_novelty_that_acts_only_through_length_is_partialled_out_as_pingouin_does():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(rng.normal(size=(200, 4)), columns=["length", "letters", "frequency", "predictor"])
    trials["predictor"] += trials["length"]
    trials = trials.assign(
        surprisal=trials["length"] + rng.normal(size=200), position=1, set=trials.index, method="perplexity"
    )
    summary = novelty.summarise(trials)
    expected = pg.partial_corr(
        trials, "predictor", "surprisal", ["length", "letters", "frequency"], method="spearman"
    )
    controlled = ml.lookup(summary, "correlation_controlled")
    assert controlled.value == pytest.approx(expected["r"].item(), abs=1e-6)
    assert controlled.low < 0 < controlled.high and ml.lookup(summary, "correlation").low > 0.3


def test_a_partial_correlation_of_few_sentences_raises_no_more_false_alarms_than_it_should():
    tables = np.random.default_rng(0).normal(size=(400, 5, 10))
    found = [ml.rank_correlation(x, y, range(10), controls=np.transpose(rest)) for x, y, *rest in tables]
    assert np.mean([one.p < 0.05 for one in found]) < 0.07


@pytest.mark.parametrize(
    ("column", "slopes"), [({"Novelty": [0.1, 0.5, 0.7, 0.2]}, 2), ({"novelty": list("abab")}, 0)]
)
def test_novelty_is_a_column_of_numbers_in_any_letter_case(column, slopes):
    trials = pd.DataFrame({"set": list("1234"), **column}).merge(
        pd.Series(text.LABELS, name="label"), "cross"
    )
    trials[["surprisal", "letters", "frequency"]] = np.random.default_rng(0).normal(size=(12, 3))
    summary = text.summarise(trials.assign(sentence=trials["set"]))
    assert summary["measure"].str.startswith("novelty_slope").sum() == slopes


def test_familiarity_counts_against_novelty_and_literal_sentences_are_left_out():
    katz, cardillo = ml.load_corpus("katz-statements"), ml.load_corpus("cardillo", kind="contrast")
    assert list(novelty.design_of(katz)["predictor"]) == list(-katz.extra["familiarity"])
    assert set(novelty.design_of(cardillo).dropna(subset="predictor")["label"]) == {"metaphor"}


def test_a_pair_can_be_ordered_though_one_ending_always_wins():
    margins = {"1": (5, -4), "2": (5, -4), "3": (1, 1), "4": (4, -5)}
    trials = pd.DataFrame(
        [(name, one) for name in margins for one in margins[name]], columns=["set", "margin"]
    )
    trials = trials.assign(correct=trials["margin"] > 0, right="a b", wrong="c", tokens=6)
    assert list(languages.summarise(trials)["value"]) == [5 / 8, 3 / 4, 0, 2]


def test_asking_is_compared_with_probability_on_the_same_pairs():
    scored = pd.DataFrame(
        {"set": list("aabbcc"), "correct": [True] * 3 + [False] * 3, "method": "calibrated"}
    )
    asked = pd.DataFrame({"set": list("aabb"), "correct": [True, False] * 2, "method": "forced", "chosen": 1})
    summary = meaning.summarise(pd.concat([scored, asked]))
    accuracy = [
        ml.lookup(summary, "accuracy", group, method="calibrated").value for group in ("all", "asked")
    ]
    assert accuracy == [0.5, 0.75] and ml.lookup(summary, "gain", "asked").value == -0.25
    assert ml.lookup(summary, "first", "asked").value == 1


def test_the_probes_lead_is_taken_pair_by_pair():
    outcomes = {"probe": [1, 1, 1, 0], "static": [1, 0, 0.5, 0], "forced": [0.5, 1]}
    rows = [(str(name), method, one) for method in outcomes for name, one in enumerate(outcomes[method])]
    summary = probe.summarise(pd.DataFrame(rows, columns=["set", "method", "outcome"]))
    assert ml.lookup(summary, "lead", method="probe - static").value == 0.375
    assert ml.lookup(summary, "lead", "asked", method="probe - forced")[::4] == (0.25, 2)


@pytest.mark.parametrize(("intact", "retained"), [(60, [0.5, 0]), (22, [])])
def test_the_share_retained_is_of_the_accuracy_above_chance(intact, retained):
    solved = {"intact": intact, "one_word": 40, "no_words": 20}
    rows = [(str(name), "literal", method, name < solved[method]) for method in solved for name in range(100)]
    summary = association.summarise(pd.DataFrame(rows, columns=["set", "kind", "method", "solved"]))
    assert list(summary.query("measure == 'retained'")["value"]) == pytest.approx(retained)

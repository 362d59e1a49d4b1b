"""Each statistic finds a planted effect, and equals its textbook form."""

import numpy as np
import pandas as pd
import pingouin as pg
import pytest
from scipy import stats

import metaphorlib as ml
from metaphorlib.stats.effects import mean_test
from metaphorlib.stats.estimates import bonferroni

SETS = {
    "paired": (range(30), range(30)),
    "apart": (range(20), range(20, 60)),
    "partly": (range(40), range(20, 60)),
}


def simulate(rng, design, effect=0.0, confound=0.0):
    """A condition and a baseline, whose sets differ, whose variances differ, and in which length counts."""
    of_set = rng.normal(0, 1, 60)
    tables = []
    for treated, sets in zip((1, 0), SETS[design], strict=True):
        length = rng.normal(confound * treated, 1, len(sets))
        outcome = of_set[sets] + effect * treated + length + rng.normal(0, 1 + treated, len(sets))
        tables.append(pd.DataFrame({"outcome": outcome, "length": length}, index=sets))
    return tables


def share(flags):
    return np.mean(list(flags))


def covers(estimate, value):
    return estimate.low <= value <= estimate.high


@pytest.mark.parametrize("design", SETS)
def test_a_planted_effect_is_found_and_covered(design):
    rng = np.random.default_rng(0)
    effects = [ml.condition_effect(*simulate(rng, design, effect=2.5)) for _ in range(200)]
    assert all(one.paired == (design == "paired") for one in effects)
    for name in ("difference", "controlled"):
        assert share(getattr(one, name).p < 0.05 for one in effects) > 0.9
        assert share(covers(getattr(one, name), 2.5) for one in effects) > 0.9
    spread = {"paired": 7**0.5, "apart": 2.0, "partly": 4.5**0.5}[design]
    assert share(covers(one.cohens_d, 2.5 / spread) for one in effects) > 0.88


@pytest.mark.parametrize("design", SETS)
def test_the_control_removes_an_effect_that_is_only_length(design):
    rng = np.random.default_rng(2)
    effects = [ml.condition_effect(*simulate(rng, design, confound=2)) for _ in range(200)]
    assert share(one.difference.p < 0.05 for one in effects) > 0.8
    assert share(one.controlled.p < 0.05 for one in effects) < 0.1


@pytest.mark.parametrize("design", SETS)
def test_five_comparisons_multiply_the_p_value_by_five(design):
    tables = simulate(np.random.default_rng(3), design, effect=2)
    once, corrected = ml.condition_effect(*tables), ml.condition_effect(*tables, 5)
    assert corrected.difference.p == pytest.approx(5 * once.difference.p)
    assert corrected.controlled.p == pytest.approx(5 * once.controlled.p)
    assert [one.level for one in corrected[:3]] == [0.99] * 3


def test_a_stored_mean_is_corrected_as_its_data_would_be():
    gaps = np.random.default_rng(3).normal(1, 1, 12)
    assert bonferroni(mean_test(gaps), 3) == pytest.approx(mean_test(gaps, comparisons=3))


@pytest.mark.parametrize("design", ["paired", "apart"])
def test_each_limit_of_d_leaves_its_tail_of_the_noncentral_t(design):
    first, second = (
        table[["outcome"]][:20] for table in simulate(np.random.default_rng(4), design, effect=1)
    )
    d = ml.condition_effect(first, second).cohens_d
    if design == "paired":
        test, units = stats.ttest_rel(first["outcome"], second["outcome"]), 20
    else:
        test, units = stats.ttest_ind(first["outcome"], second["outcome"], equal_var=False), 10
    assert d.value == pytest.approx(test.statistic / units**0.5)
    tails = stats.nct.cdf(test.statistic, test.df, np.array(d[1:3]) * units**0.5)
    assert tails == pytest.approx([0.975, 0.025], abs=1e-5)


def test_differences_that_only_rounding_sets_apart_have_an_interval_of_d():
    first = pd.DataFrame({"bits": 1 + 1e-9 * np.arange(8)})
    d = ml.condition_effect(first, first * 0).cohens_d
    assert 1e7 < d.low < d.value < d.high


def test_seven_pairs_have_the_exact_interval_of_d():
    gaps = pd.DataFrame({"bits": [0.6492, 1.5873, 0.7013, 2.3265, 1.2127, 0.4262, -0.338]})
    effect = ml.condition_effect(gaps, gaps * 0)
    assert effect.difference.p == pytest.approx(0.028, abs=5e-4)
    assert effect.cohens_d[1:3] == pytest.approx((0.11, 2.02), abs=5e-3)


@pytest.mark.parametrize("design", ["paired", "apart"])
def test_the_plain_cases_are_the_textbook_tests(design):
    first, second = simulate(np.random.default_rng(4), design, effect=1)
    expected = pg.ttest(first["outcome"], second["outcome"], paired=design == "paired", correction=True).iloc[
        0
    ]
    assert ml.condition_effect(first, second).difference.p == pytest.approx(expected["p_val"])


def test_a_correlation_is_spearmans_and_gains_nothing_from_copies():
    x, noise = np.random.default_rng(5).normal(size=(2, 40))
    once = ml.rank_correlation(x, x + noise, range(40))
    assert once.value == pytest.approx(stats.spearmanr(x, x + noise).statistic) and once.p < 0.001
    assert ml.rank_correlation(*np.repeat([x, x + noise, range(40)], 4, axis=1)) == pytest.approx(once)


def test_a_correlation_within_sets_equals_one_with_a_column_for_each_set():
    sets = np.repeat(range(8), [2, 3, 3, 4, 4, 5, 5, 4])
    x, y, length = np.random.default_rng(6).normal(size=(3, 30))
    columns = pd.get_dummies(sets).assign(length=length)
    within = ml.rank_correlation(x, y, sets, controls=length, within=True)
    assert within == pytest.approx(ml.rank_correlation(x, y, sets, controls=columns))


def test_too_little_data_gives_a_value_and_no_test():
    one, other = pd.DataFrame({"bits": [3.0], "length": [1]}), pd.DataFrame({"bits": [1.0], "length": [2]})
    effect = ml.condition_effect(one, other)
    assert (
        effect.difference.value == 2
        and np.isnan([effect.difference.p, effect.cohens_d[0], effect.controlled[0]]).all()
    )

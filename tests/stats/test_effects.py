import math

import numpy as np
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from metaphorlib.stats.effects import (
    median_ratio,
    proportion_gap,
    rank_sum_test,
    ratio_of_means,
    ratio_of_medians,
    signed_rank_test,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def pairs():
    """Skewed pairs with a real difference, rounded so that there are ties of both kinds."""
    rng = np.random.default_rng(1)
    y = np.ceil(rng.lognormal(2, 1, 90))
    return np.ceil(y * rng.lognormal(0.1, 0.6, 90)), y


def test_the_rank_tests_and_their_effect_sizes_agree_with_pingouin(pairs):
    x, y = pairs
    paired = pingouin.wilcoxon(x, y, alternative="greater", correction=False).iloc[0]
    assert signed_rank_test(x - y)[::3] == pytest.approx((paired["RBC"], paired["p_val"]))
    apart = pingouin.mwu(x[:40], y[40:]).iloc[0]
    assert rank_sum_test(x[:40], y[40:])[::3] == pytest.approx((apart["RBC"], apart["p_val"]))


def test_the_median_has_the_sign_test_and_its_order_statistics():
    # For 20 values, the 6th and 15th cover the median with probability .959.
    found = median_ratio(np.arange(1, 21), np.full(20, 5.5))
    assert found[:4] == pytest.approx((10.5 / 5.5, 6 / 5.5, 15 / 5.5, stats.binomtest(5, 20).pvalue))


def test_a_few_large_ratios_do_not_make_a_median_significant():
    ratios = [0.99, 0.98, 0.97, 2, 3, 4, 5, 6, 7, 8]
    median, of_logs = (median_ratio(ratios, np.ones(10), logs=logs) for logs in (False, True))
    assert median.low < 1 and median.p > 0.05
    assert of_logs.p < 0.05 and math.isnan(of_logs.low)


def test_the_ratio_of_medians_has_the_spread_of_normal_theory():
    logs = stats.norm.ppf((np.arange(900) + 0.5) / 900)
    found = ratio_of_medians(np.exp(logs + 1), np.exp(2 * logs))
    margin = 1.96 * math.sqrt(math.pi / 2 * (1 + 4) / 900)
    assert np.log(found[:3]) == pytest.approx([1, 1 - margin, 1 + margin], abs=0.005)


def test_each_limit_of_a_ratio_of_means_is_just_rejected_by_a_t_test(pairs):
    above, below = pairs
    for limit in ratio_of_means(above, below)[1:3]:
        assert stats.ttest_rel(above, limit * below).pvalue == pytest.approx(0.05)


def test_gap_has_the_melded_interval_that_simulation_gives():
    rng = np.random.default_rng(0)
    low = np.quantile(rng.beta(56, 15, 10**5) - rng.beta(49, 32, 10**5), 0.025)
    high = np.quantile(rng.beta(57, 14, 10**5) - rng.beta(48, 33, 10**5), 0.975)
    assert proportion_gap(np.arange(70) < 56, np.arange(80) < 48)[:3] == pytest.approx(
        (0.2, low, high), abs=2e-3
    )


def test_gap_has_fishers_test():
    # Of the 70 ways to place four hits among eight trials, two separate the groups.
    assert proportion_gap([True] * 4, [False] * 4).p == pytest.approx(2 / 70)
    # The search for this interval meets an integral whose limits differ only by rounding.
    gap = proportion_gap(np.arange(27) < 7, np.arange(13) < 3)
    assert gap.low < 0 < gap.high


def test_ties_and_empty_samples_leave_statistics_undefined():
    tied = [3.0] * 8
    assert median_ratio(tied, tied).value == 1
    undefined = [
        median_ratio(tied, tied).p,
        signed_rank_test([0] * 8).value,
        rank_sum_test(tied, tied).value,
        ratio_of_medians(tied, tied).p,
        median_ratio([], []).value,
        ratio_of_medians([], tied).value,
        proportion_gap([], [True]).value,
    ]
    assert np.isnan(undefined).all()


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.sampled_from([1.0, 2.0, 50.0, 1e19])] * 2), max_size=6))
def test_any_few_scores_give_ordered_intervals_and_no_warning(scores):
    x, y = np.reshape(scores, (-1, 2)).T
    for estimate in (
        median_ratio(x, y),
        signed_rank_test(x - y),
        ratio_of_medians(x, y),
        rank_sum_test(x, y),
    ):
        assert not estimate.low > estimate.high
        assert math.isnan(estimate.p) or 0 <= estimate.p <= 1
        assert not math.isinf(estimate.value)

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from metaphorlib.stats.clustered import clustered_proportion
from metaphorlib.stats.effects import welch_test
from metaphorlib.stats.estimates import proportion

pytestmark = pytest.mark.filterwarnings("error")


def clustered_hits(rng, clusters, size, mean):
    ease = rng.beta(mean, 1 - mean, clusters)
    return (rng.random((clusters, size)) < ease[:, None]).ravel(), np.repeat(np.arange(clusters), size)


def test_share_is_wilson_on_the_sample_size_that_a_cluster_robust_error_implies():
    hits, clusters = clustered_hits(np.random.default_rng(0), 60, 6, 0.6)
    fit = sm.OLS(hits.astype(float), np.ones(len(hits))).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}
    )
    worth = hits.mean() * (1 - hits.mean()) / fit.bse[0] ** 2
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, 59))
    expected = proportion_confint(hits.mean() * worth, worth, alpha, method="wilson")
    assert 60 < worth < 200
    assert clustered_proportion(hits, clusters)[1:3] == pytest.approx(expected)


def test_false_alarms_stay_near_five_per_cent_where_pooling_gives_many():
    rng = np.random.default_rng(1)
    samples = [clustered_hits(rng, 40, 6, 1 / 3) for _ in range(400)]
    assert 0.02 < np.mean([clustered_proportion(*sample, 1 / 3).p < 0.05 for sample in samples]) < 0.08
    assert np.mean([stats.binomtest(hits.sum(), len(hits), 1 / 3).pvalue < 0.05 for hits, _ in samples]) > 0.2
    assert clustered_proportion(*clustered_hits(rng, 40, 6, 0.7), 1 / 3).p < 0.001


def test_copies_of_trials_add_nothing():
    hits, clusters = clustered_hits(np.random.default_rng(2), 30, 5, 0.5)
    assert clustered_proportion(np.tile(hits, 10), np.tile(clusters, 10), 0.2) == pytest.approx(
        clustered_proportion(hits, clusters, 0.2)
    )


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcde")), min_size=1), st.floats(0.1, 0.9))
def test_the_interval_holds_the_share_and_agrees_with_the_test(trials, chance):
    estimate = clustered_proportion(*zip(*trials, strict=True), chance)
    if estimate.n == 1:
        assert np.isnan(estimate[1:4]).all()
    else:
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
        assert (estimate.p < 0.05) != (estimate.low <= chance <= estimate.high)


def test_a_missing_hit_is_left_out():
    hits = pd.Series([True, None, False, True, True], dtype="boolean")
    assert clustered_proportion(hits, list("abcde"), 0.5) == clustered_proportion(
        [1, 0, 1, 1], list("acde"), 0.5
    )
    assert proportion(hits, 0.5) == proportion([1, 0, 1, 1], 0.5)


def test_difference_is_welchs_test():
    first, second = np.random.default_rng(3).random(20), np.random.default_rng(4).random(9) * 2
    reference = stats.ttest_ind(first, second, equal_var=False)
    expected = (first.mean() - second.mean(), *reference.confidence_interval(), reference.pvalue, 29)
    assert welch_test(first, second) == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second"), [([], [1]), ([1], [0, 1]), ([0.2, 0.2, 0.2], [0.2, 0.2])])
def test_a_difference_that_cannot_be_tested_has_no_p_value(first, second):
    assert math.isnan(welch_test(first, second).p)

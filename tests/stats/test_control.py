import math

import numpy as np
import pytest
from scipy import stats

from metaphorlib.stats.control import controlled_mean, first_coefficient


def pairs(effect, seed, n=200):
    """The control is higher in most pairs, and alone makes a difference of 0.8 on average."""
    rng = np.random.default_rng(seed)
    control = rng.normal(1, 1, n)
    return effect + 0.8 * control + rng.normal(0, 0.2 + 0.3 * np.abs(control)), control


@pytest.mark.parametrize("effect", [0.0, 0.5])
def test_intervals_cover_the_true_effect_where_the_raw_ones_miss_it(effect):
    samples = [pairs(effect, seed) for seed in range(100)]
    controlled = [controlled_mean(*sample) for sample in samples]
    assert np.mean([found.value for found in controlled]) == pytest.approx(effect, abs=0.02)
    assert 0.9 <= np.mean([found.low < effect < found.high for found in controlled]) < 1
    significant = np.mean([found.p < 0.05 for found in controlled])
    assert significant == 1 if effect else significant < 0.1
    assert all(controlled_mean(differences).low > effect + 0.3 for differences, _ in samples)


@pytest.mark.parametrize("clusters", [np.arange(30), np.repeat(range(6), [1, 2, 3, 4, 5, 15])])
def test_it_equals_the_jackknife_with_satterthwaites_freedom_written_out(clusters):
    y, control = pairs(0.2, seed=0, n=30)
    x = np.column_stack([np.ones(30), control])
    whole = np.linalg.pinv(x)[0]
    # Each row gives the change in the coefficient when one cluster is left out, as weights on the outcomes.
    shifts = np.array([np.linalg.pinv(x * (clusters != one)[:, None])[0] - whole for one in set(clusters)])
    value, error, covariance = whole @ y, np.linalg.norm(shifts @ y), shifts @ shifts.T
    freedom = np.trace(covariance) ** 2 / np.trace(covariance @ covariance)
    p = 2 * stats.t.sf(abs(value / error), freedom)
    expected = value, *stats.t.interval(0.95, freedom, value, error), p, len(shifts)
    assert first_coefficient(y, x, clusters) == pytest.approx(expected)


def test_a_coefficient_that_rests_on_one_cluster_is_not_tested():
    design = np.column_stack([[1, 1, 0, 0, 0, 0], np.ones(6)])
    found = first_coefficient([5, 6, 1, 2, 3, 2], design, list("aabbcc"))
    assert found.value == pytest.approx(3.5) and math.isnan(found.p)


def test_a_control_that_never_differs_changes_nothing():
    y, control = pairs(0.2, seed=0)
    assert controlled_mean(y, control, np.zeros_like(y)) == pytest.approx(controlled_mean(y, control))


@pytest.mark.parametrize(("y", "control"), [([1, 2, 4, 3], [1, 1, 1, 1]), ([1, 2], [0, 1]), ([], [])])
def test_a_perfect_confound_or_too_few_pairs_give_no_estimate(y, control):
    assert math.isnan(controlled_mean(y, control).value)

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from metaphorlib.stats import ordinal


def simulate(n, slope, thresholds, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(4, 1.2, n)
    return 1 + np.searchsorted(thresholds, slope * (x - 4) + rng.logistic(size=n)), x


def quadrature(y, x, reach):
    """The slope's mean and interval, by summing the plain posterior over a grid of raw parameters."""
    slopes, cuts = np.linspace(-reach, reach, 121), np.arange(-14, 14, 0.2)
    prior = stats.t.pdf(cuts, 3, scale=2.5)
    density = []
    for slope in slopes:
        below = special.expit(cuts[:, None] - slope * (x - x.mean()))
        lowest, highest = below[:, y == 1].prod(axis=1), (1 - below[:, y == 4]).prod(axis=1)
        # Each middle score ties two neighbouring thresholds, so the triple sum is a product of matrices.
        ordered = np.triu(np.ones((cuts.size, cuts.size)), 1) + np.eye(cuts.size) / 2
        second, third = (
            (below[None, :, y == k] - below[:, None, y == k]).prod(axis=2) * ordered for k in (2, 3)
        )
        density.append((lowest * prior) @ second * prior @ third @ (highest * prior))
    weights = np.array(density) / sum(density)
    assert max(weights[0], weights[-1]) < 1e-5
    return weights @ slopes, *np.interp([0.025, 0.975], weights.cumsum() - weights / 2, slopes)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_guessing_p_counts_every_possible_run_of_guesses(scores):
    middle = 2.5 * len(scores)
    distances = np.array(
        [abs(sum(run) - middle) for run in itertools.product(range(1, 5), repeat=len(scores))]
    )
    observed = abs(sum(scores) - middle)
    assert ordinal.guessing_p(scores, 4) == pytest.approx((distances >= observed).mean())
    assert ordinal.guessing_p(scores, 4, strict=True) == pytest.approx((distances > observed).mean())


def test_guessing_p_needs_an_answer():
    assert math.isnan(ordinal.guessing_p([], 4))


@pytest.mark.parametrize(
    ("n", "thresholds", "reach", "tolerance"),
    [(60, [-1, 0, 1], 2, 0.005), (60, [-3.5, -2.5, -1.5], 3, 0.01), (15, [-1, 0, 1], 5, 0.02)],
    ids=["even", "near the ceiling", "small"],
)
def test_regression_agrees_with_quadrature(n, thresholds, reach, tolerance, monkeypatch):
    monkeypatch.setattr(ordinal, "_FEWEST_ANSWERS", 0)
    y, x = simulate(n, 0.5, thresholds)
    assert ordinal.ordinal_regression(y, x, 4).slope[:3] == pytest.approx(
        quadrature(y, x, reach), abs=tolerance
    )


@pytest.mark.parametrize("unused", [1, 2, 4])
def test_a_score_that_nobody_got_keeps_its_threshold(unused, monkeypatch):
    monkeypatch.setattr(ordinal, "_FEWEST_ANSWERS", 0)
    y, x = simulate(60, 0.5, [-1, 0, 1])
    y, x = y[y != unused], x[y != unused]
    assert ordinal.ordinal_regression(y, x, 4).slope[:3] == pytest.approx(quadrature(y, x, 3), abs=0.02)


def test_with_much_data_it_agrees_with_maximum_likelihood():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    y, x = simulate(1000, -0.8, [-1, 0.5, 1.5])
    x = x.round(1)
    fitted = OrderedModel(y, x[:, None], distr="logit").fit(method="bfgs", disp=False)
    expected = (fitted.params[0], *fitted.conf_int()[0])
    assert ordinal.ordinal_regression(y, x, 4).slope[:3] == pytest.approx(expected, abs=0.005)


def test_the_slope_is_in_the_predictors_units_and_missing_pairs_are_left_out():
    y, x = simulate(40, 0.5, [-1, 0, 1])
    plain = ordinal.ordinal_regression(y, x, 4).slope
    scaled = ordinal.ordinal_regression([*y, math.nan, 2], [*(1000 * x + 7), 1, math.nan], 4).slope
    assert np.array(scaled[:3]) * 1000 == pytest.approx(plain[:3], abs=0.01)
    assert scaled.n == 40


@pytest.mark.parametrize(
    ("scores", "predictor", "problem"),
    [
        ([], [], "fewer than two"),
        ([4, 4, 4], [1, 2, 3], "same score"),
        ([1, 2, 4], [3, 3, 3], "does not vary"),
        ([1, 2, 3, 4], [1, 2, 3, 4], "separation"),
        ([4, 4, 1], [1, 2, 3], "separation"),
        ([1, 4, 2, 4, 4, 4], [0, 0, 0, 1, 1, 1], "separation"),
    ],
)
def test_it_says_why_there_is_no_estimate(scores, predictor, problem):
    fit = ordinal.ordinal_regression(scores, predictor, 4)
    assert problem in fit.problem
    assert math.isnan(fit.slope.value)


def test_few_answers_give_a_slope_and_no_interval():
    fit = ordinal.ordinal_regression(*simulate(20, 2, [-1, 0, 1]), 4)
    assert fit.slope.value > 0 and math.isnan(fit.slope.low) and "fewer than 40" in fit.problem


def test_a_posterior_that_the_draws_cover_badly_gives_no_estimate():
    # One answer, by a hair, stands between these data and separation.
    fit = ordinal.ordinal_regression([1, 1, 4, 1, 4, 4], [0, 1, 2, 2 + 1e-6, 3, 4], 4)
    assert "effective sample size" in fit.problem
    assert math.isnan(fit.slope.value)


def test_scores_off_the_scale_are_refused():
    with pytest.raises(ValueError, match="from 1 to 4"):
        ordinal.ordinal_regression([0, 1, 2], [1, 2, 3], 4)

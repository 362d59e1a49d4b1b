"""Effects of a condition, with the set as the unit, and Bonferroni's correction for several of them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats
from scipy.linalg import orth

from metaphorlib.stats.control import coefficient_t, controlled_mean
from metaphorlib.stats.effects import mean_t, welch_t
from metaphorlib.stats.estimates import ALPHA, Estimate, TTest

# Pairing leaves out the sets that lack a partner, so it must keep this share of the smaller group.
_PAIRED_SHARE = 0.9


class Effect(NamedTuple):
    """Holds a difference of means: raw, in standard deviations and with controls. Sets may be `paired`."""

    difference: Estimate
    cohens_d: Estimate
    controlled: Estimate
    paired: bool


def condition_effect(condition: pd.DataFrame, baseline: pd.DataFrame, comparisons: int = 1) -> Effect:
    """Estimate how far a condition lies above the baseline, corrected for so many `comparisons`.

    Each table has a row per set, with the outcome in its first column and any controls in the others.
    If nine in ten of the smaller table's sets are in both, those are paired: a t-test of their differences,
    whose d is Cohen's d_z. Otherwise the groups are compared whole, by Welch's test or, if some sets are in
    both, by a cluster-robust one. The interval of d comes from that test, through the noncentral t.

    >>> metaphor, literal = pd.DataFrame({"bits": [9, 7, 8, 6]}), pd.DataFrame({"bits": [6, 6, 5, 5]})
    >>> condition_effect(metaphor, literal).difference
    Estimate(value=2, low=0.1626, high=3.837, p=0.04052, n=4, level=0.95)
    """
    shared = condition.index.intersection(baseline.index)
    paired = len(shared) >= _PAIRED_SHARE * min(len(condition), len(baseline))
    if paired:
        gaps, *controls = (condition.loc[shared] - baseline.loc[shared]).to_numpy(dtype=float).T
        test, groups = mean_t(gaps), [gaps]
        controlled = controlled_mean(gaps, *controls, comparisons=comparisons)
    else:
        both = pd.concat([condition, baseline])
        outcome, *controls = both.to_numpy(dtype=float).T
        in_condition = np.arange(len(both)) < len(condition)
        varying = [control for control in controls if np.ptp(control)]
        design = np.column_stack([in_condition, np.ones(len(both)), *varying])
        groups = [outcome[in_condition], outcome[~in_condition]]
        test = coefficient_t(outcome, design[:, :2], both.index) if len(shared) else welch_t(*groups)
        controlled = coefficient_t(outcome, design, both.index).estimate(comparisons)
    return Effect(test.estimate(comparisons), _cohens_d(test, groups, comparisons), controlled, paired)


def rank_correlation(
    x: ArrayLike,
    y: ArrayLike,
    clusters: ArrayLike,
    comparisons: int = 1,
    *,
    controls: ArrayLike | None = None,
    within: bool = False,
) -> Estimate:
    """Estimate Spearman's correlation, with an interval and a test in which the cluster is the unit.

    It is the slope of one standardised rank on the other, and `comparisons` is as in `condition_effect`.
    With a table of `controls`, their effect is first removed from the ranks of x and y. With `within`, so is
    each cluster's mean, and only the differences within clusters count.

    >>> rank_correlation([1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 7, 5, 8, 6], clusters=range(8))
    Estimate(value=0.8333, low=-0.01529, high=1, p=0.05232, n=8, level=0.95)
    """
    groups, names = pd.factorize(np.asarray(clusters), use_na_sentinel=False)
    if groups.size < 3:
        return Estimate(math.nan, n=names.size)
    columns = [x, y] if controls is None else [x, y, controls]
    ranks = pd.DataFrame(stats.rankdata(np.column_stack(columns).astype(float), axis=0))
    centred = (ranks - (ranks.groupby(groups).transform("mean") if within else ranks.mean())).to_numpy()
    basis = orth(np.column_stack([np.ones(groups.size), centred[:, 2:]]))
    residuals = centred[:, :2] - basis @ (basis.T @ centred[:, :2])
    if not (np.ptp(residuals, axis=0) > 1e-6).all():
        return Estimate(math.nan, n=names.size)
    a, b = stats.zscore(residuals).T
    # The controls stay in the regression, so that its test counts the degrees of freedom that they took.
    slope = coefficient_t(b, np.column_stack([a, basis]), groups).estimate(comparisons)
    value, low, high = np.clip(slope[:3], -1, 1).tolist()
    return slope._replace(value=value, low=low, high=high)


def _cohens_d(test: TTest, groups: list[np.ndarray], comparisons: int) -> Estimate:
    """Divide a difference by the groups' pooled standard deviation, and invert its test for the interval."""
    if math.isnan(test.error):
        return Estimate(math.nan, n=test.n)
    squares = sum(group.var() * group.size for group in groups)
    deviation = math.sqrt(squares / sum(group.size - 1 for group in groups))
    t, alpha = test.value / test.error, ALPHA / comparisons
    # SciPy takes minutes over a huge t, where the limits are as good as proportional to it.
    scale = max(1, abs(t) / 1000)
    low, high = scale * special.nctdtrinc(test.freedom, [1 - alpha / 2, alpha / 2], t / scale)
    value, low, high = (float(one * test.error / deviation) for one in (t, low, high))
    return Estimate(value, low, high, n=test.n, level=1 - alpha)

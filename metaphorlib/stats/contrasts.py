"""Effects of a condition, with the set as the unit, and Bonferroni's correction for several of them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.linalg import orth

from metaphorlib.stats.control import controlled_mean, first_coefficient
from metaphorlib.stats.effects import mean_test, welch_test
from metaphorlib.stats.estimates import ALPHA, Estimate, bonferroni

# Pairing leaves out the sets that lack a partner, so it must keep this share of the smaller group.
_PAIRED_SHARE = 0.9


class Effect(NamedTuple):
    """A difference of means: as it is, in standard deviations and with controls. Sets may be `paired`."""

    difference: Estimate
    cohens_d: Estimate
    controlled: Estimate
    paired: bool


def condition_effect(condition: pd.DataFrame, baseline: pd.DataFrame, comparisons: int = 1) -> Effect:
    """How far a condition lies above the baseline. Intervals and p-values hold for so many `comparisons`.

    Each table has a row per set, with the outcome in its first column and any controls in the others.
    If nine in ten of the smaller table's sets are in both, those are paired: a t-test of their differences,
    whose d is Cohen's d_z. Otherwise the groups are compared whole, by Welch's test or, if some sets are in
    both, by a cluster-robust one.
    """
    alpha, shared = ALPHA / comparisons, condition.index.intersection(baseline.index)
    first, second = condition.iloc[:, 0], baseline.iloc[:, 0]
    if paired := len(shared) >= _PAIRED_SHARE * min(len(condition), len(baseline)):
        gaps, *controls = (condition.loc[shared] - baseline.loc[shared]).to_numpy(dtype=float).T
        difference, controlled = mean_test(gaps, comparisons), controlled_mean(gaps, *controls, alpha=alpha)
        d = _cohens_d(gaps, None, difference, alpha)
    else:
        both = pd.concat([condition, baseline])
        outcome, *controls = both.to_numpy(dtype=float).T
        columns = [np.arange(len(both)) < len(condition), np.ones(len(both)), *filter(np.ptp, controls)]
        design = np.column_stack(columns)
        controlled = first_coefficient(outcome, design, both.index, alpha)
        whole = first_coefficient(outcome, design[:, :2], both.index, alpha)
        difference = bonferroni(whole if len(shared) else welch_test(first, second, alpha), comparisons)
        d = _cohens_d(first, second, difference, alpha)
    return Effect(difference, bonferroni(d, comparisons), bonferroni(controlled, comparisons), paired)


def rank_correlation(
    x: ArrayLike,
    y: ArrayLike,
    clusters: ArrayLike,
    comparisons: int = 1,
    *,
    controls: ArrayLike | None = None,
) -> Estimate:
    """Spearman's correlation, with an interval and a test in which the cluster is the unit.

    It is the slope of one standardised rank on the other, and `comparisons` is as in `condition_effect`.
    With a table of `controls` it is the partial correlation: of what their ranks leave of each.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    ranks, basis = np.column_stack([stats.rankdata(x), stats.rankdata(y)]), np.ones((x.size, 1))
    if controls is not None and x.size:
        basis = orth(np.column_stack([basis, stats.rankdata(np.asarray(controls, float), axis=0)]))
        ranks = (ranks - basis @ (basis.T @ ranks)).round(6)
    if x.size < 3 or not np.ptp(ranks, axis=0).all():
        return Estimate(math.nan, n=len(set(np.asarray(clusters))))
    a, b = stats.zscore(ranks).T
    # The controls stay in the regression, so that its test counts the freedom that they took.
    slope = first_coefficient(b, np.column_stack([a, basis]), clusters, ALPHA / comparisons)
    value, low, high = np.clip(slope[:3], -1, 1).tolist()
    return bonferroni(Estimate(value, low, high, slope.p, slope.n), comparisons)


def _cohens_d(first: ArrayLike, second: ArrayLike | None, difference: Estimate, alpha: float) -> Estimate:
    import pingouin as pg

    if math.isnan(difference.p):
        return Estimate(math.nan, n=difference.n)
    d = float(pg.compute_effsize(first, 0 if second is None else second))
    sizes = np.size(first), 1 if second is None else np.size(second)
    low, high = pg.compute_esci(d, *sizes, paired=second is None, confidence=1 - alpha, decimals=15)
    return Estimate(d, float(low), float(high), n=difference.n)

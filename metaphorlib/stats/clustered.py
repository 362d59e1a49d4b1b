"""Proportions when trials come in clusters, such as one set shown in several orders."""

import math
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from metaphorlib.stats.estimates import ALPHA, Estimate


def clustered_proportion(hits: ArrayLike, clusters: ArrayLike, chance: float | None = None) -> Estimate:
    """Estimate the share of hits, with the cluster as the unit of its interval and its two-sided test.

    The spread between clusters gives the effective sample size. That size, never above the real
    one, goes into Wilson's interval and the matching score test. Both use Student's t, with fewer
    degrees of freedom if the `n` clusters differ in size. Missing hits are left out.

    >>> clustered_proportion([1, 1, 1, 0, 1, 1, 0, 0], clusters=list("aabbccdd"), chance=0.5)
    Estimate(value=0.625, low=0.1178, high=0.9541, p=0.6479, n=4, level=0.95)
    """
    known = pd.notna(np.asarray(hits))
    outcomes = np.asarray(hits)[known].astype(float)
    if not outcomes.size:
        return Estimate(math.nan)
    groups = pd.factorize(np.asarray(clusters)[known])[0]
    value, sizes = float(outcomes.mean()), np.bincount(groups)
    if (n := sizes.size) < 2:
        return Estimate(value, n=n)
    # Kish's count of the equal clusters that these are worth.
    equal_clusters = outcomes.size**2 / float(sizes @ sizes)
    freedom, variance = max(1, equal_clusters - 1), value * (1 - value)
    # With no miss, or no hit, the design effect is unknown: assume that a cluster's trials all agree.
    effective_n = equal_clusters
    if variance:
        effective_n = outcomes.size / _design_effect(np.bincount(groups, outcomes - value), sizes, variance)
    ratio = stats.t.ppf(1 - ALPHA / 2, freedom) ** 2 / effective_n
    centre, half = value + ratio / 2, math.sqrt(ratio * variance + ratio**2 / 4)
    low, high = np.clip(
        [(centre - half) / (1 + ratio), (centre + half) / (1 + ratio)], [0, value], [value, 1]
    )
    p = math.nan
    if chance is not None:
        p = 2 * stats.t.sf(abs(value - chance) / math.sqrt(chance * (1 - chance) / effective_n), freedom)
    return Estimate(value, float(low), float(high), float(p), n)


def cluster_permutation_test(hits: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Return the share of hits, with an exact one-sided permutation test over clusters.

    `hits` has a row per trial. Its first column is what happened, and each further column is what would have
    under a rearrangement that the null hypothesis makes just as likely. Each cluster draws its own column.
    That null hypothesis is not a value of the share, so no interval goes with the test.

    >>> cluster_permutation_test([[1, 0], [1, 0], [1, 0]], clusters=list("abc")).p
    0.125
    """
    table = np.asarray(hits, dtype=int)
    estimate = clustered_proportion(table[:, 0], clusters)
    if estimate.n < 2:
        return estimate
    counts = pd.DataFrame(table).groupby(pd.factorize(np.asarray(clusters))[0]).sum().to_numpy()
    totals = reduce(np.convolve, (np.bincount(row) / len(row) for row in counts))
    p = totals[counts[:, 0].sum() :].sum() / totals.sum()
    return Estimate(estimate.value, p=float(p), n=estimate.n)


def _design_effect(residuals: np.ndarray, sizes: np.ndarray, variance: float) -> float:
    """Estimate by how much clusters multiply a share's variance, from their observed less expected hits.

    The jackknife's estimate is too low when the largest clusters happen to be typical. So the result is at
    least Kish's, which takes the intraclass correlation from every cluster. With equal clusters they agree.
    """
    n, total = sizes.size, sizes.sum()
    by_jackknife = (n - 1) / n * np.sum((residuals / (total - sizes)) ** 2) * total / variance
    if total == n:
        return float(max(1, by_jackknife))
    between, by_chance = np.sum((residuals / sizes) ** 2) / (n - 1) / variance, np.mean(1 / sizes)
    intraclass = min(1, (between - by_chance) / (1 - by_chance))
    return float(max(1, by_jackknife, 1 + (sizes @ sizes / total - 1) * intraclass))

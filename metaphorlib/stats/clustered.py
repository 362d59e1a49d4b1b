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

    The spread between clusters says how many independent trials the data are worth. That number, never above
    the real one, goes into Wilson's interval and the matching score test. Both use Student's t, with fewer
    degrees of freedom if the `n` clusters differ in size. Missing hits are left out.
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
    freedom, spread = max(1, equal_clusters - 1), value * (1 - value)
    # With no miss, or no hit, the spread is unknown: assume that a cluster's trials all agree.
    effective_n = equal_clusters
    if spread:
        effective_n = outcomes.size / _design_effect(np.bincount(groups, outcomes - value), sizes, spread)
    ratio = stats.t.ppf(1 - ALPHA / 2, freedom) ** 2 / effective_n
    centre, half = value + ratio / 2, math.sqrt(ratio * spread + ratio**2 / 4)
    low, high = np.clip(
        [(centre - half) / (1 + ratio), (centre + half) / (1 + ratio)], [0, value], [value, 1]
    )
    p = math.nan
    if chance is not None:
        p = 2 * stats.t.sf(abs(value - chance) / math.sqrt(chance * (1 - chance) / effective_n), freedom)
    return Estimate(value, float(low), float(high), float(p), n)


def cluster_permutation_test(hits: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Return the share of hits, with the exact one-sided test that so many are no accident.

    `hits` has a row per trial. Its first column is what happened, and each further column is what would have
    under a rearrangement that the null hypothesis makes just as likely. Each cluster draws its own column.
    That null hypothesis is not a value of the share, so no interval goes with the test.
    """
    table = np.asarray(hits, dtype=int)
    estimate = clustered_proportion(table[:, 0], clusters)
    if estimate.n < 2:
        return estimate
    counts = pd.DataFrame(table).groupby(pd.factorize(np.asarray(clusters))[0]).sum().to_numpy()
    totals = reduce(np.convolve, (np.bincount(row) / len(row) for row in counts))
    p = totals[counts[:, 0].sum() :].sum() / totals.sum()
    return Estimate(estimate.value, p=float(p), n=estimate.n)


def _design_effect(excesses: np.ndarray, sizes: np.ndarray, spread: float) -> float:
    """Estimate by how much clusters multiply a share's variance, from each one's hits beyond its due.

    The jackknife's estimate is too low when the largest clusters happen to be typical. So the result is at
    least Kish's, which learns from every cluster how far its trials agree. Equal clusters give both the same.
    """
    n, total = sizes.size, sizes.sum()
    by_jackknife = (n - 1) / n * np.sum((excesses / (total - sizes)) ** 2) * total / spread
    if total == n:
        return float(max(1, by_jackknife))
    between, by_luck = np.sum((excesses / sizes) ** 2) / (n - 1) / spread, np.mean(1 / sizes)
    agreement = min(1, (between - by_luck) / (1 - by_luck))
    return float(max(1, by_jackknife, 1 + (sizes @ sizes / total - 1) * agreement))

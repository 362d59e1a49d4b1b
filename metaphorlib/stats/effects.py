"""Effects with their intervals and tests. Whatever too few or tied values leave undefined is NaN."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from metaphorlib.stats.estimates import ALPHA, Estimate, bonferroni

_RANK_RESAMPLES = 2_000
_RESAMPLES_AT_ONCE = 100


def median_ratio(x: ArrayLike, y: ArrayLike, *, logs: bool = False) -> Estimate:
    """The median of `x / y` over pairs, and Wilcoxon's one-sided test that `x` is the larger.

    The test ranks the differences or, with `logs`, the log ratios. The interval is the exact one between
    two order statistics, which takes six pairs.
    """
    ratios = np.asarray(x, dtype=float) / np.asarray(y, dtype=float)
    if not ratios.size:
        return Estimate(math.nan)
    low, high = stats.quantile_test(ratios).confidence_interval()
    tested = np.log(ratios) if logs else np.subtract(x, y, dtype=float)
    p = stats.wilcoxon(tested, alternative="greater").pvalue if (ratios != 1).any() else math.nan
    return Estimate(float(np.median(ratios)), float(low), float(high), float(p), ratios.size)


def rank_biserial(x: ArrayLike, y: ArrayLike) -> Estimate:
    """The effect size of Wilcoxon's test: 1 if `x` exceeds its pair every time, -1 if it is always less.

    Tied pairs are left out, as in the test. The interval is a bootstrap over pairs.
    """
    differences = np.asarray(x, dtype=float) - np.asarray(y, dtype=float)
    if not differences.any():
        return Estimate(math.nan, n=differences.size)
    draws = []
    for counts in _resamples(differences.size):
        counts = counts * (differences != 0)
        ranks = counts * _midranks(np.abs(differences), counts)
        draws.append(_divide(ranks @ np.sign(differences), ranks.sum(axis=1)))
    return _from_draws(draws, differences.size)


def spearman(x: ArrayLike, y: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Spearman's correlation and its two-sided test. The interval is a bootstrap over whole clusters."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if x.size < 3 or not (np.ptp(x) and np.ptp(y)):
        return Estimate(math.nan, n=x.size)
    names, cluster = np.unique(np.asarray(clusters), return_inverse=True)
    draws = []
    for cluster_counts in _resamples(names.size):
        counts = cluster_counts[:, cluster]
        middle = (counts.sum(axis=1, keepdims=True) + 1) / 2
        a, b = _midranks(x, counts) - middle, _midranks(y, counts) - middle
        ab, aa, bb = (np.einsum("ij,ij,ij->i", counts, *pair) for pair in ((a, b), (a, a), (b, b)))
        draws.append(_divide(ab, np.sqrt(aa * bb)))
    return _from_draws(draws, names.size)._replace(p=float(stats.spearmanr(x, y).pvalue), n=x.size)


def ratio_of_medians(x: ArrayLike, y: ArrayLike) -> Estimate:
    """The median of `x` over that of an independent `y`, with Mann and Whitney's two-sided test."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if not (x.size and y.size):
        return Estimate(math.nan, n=x.size + y.size)
    rng = np.random.default_rng(0)
    above, below = (
        np.median([sample, *rng.choice(sample, (_RANK_RESAMPLES, sample.size))], axis=1) for sample in (x, y)
    )
    p = float(stats.mannwhitneyu(x, y).pvalue) if np.ptp(np.concatenate([x, y])) else math.nan
    return _from_draws([above / below], min(x.size, y.size))._replace(p=p, n=x.size + y.size)


def proportion_gap(hits: ArrayLike, other_hits: ArrayLike) -> Estimate:
    """One share minus an independent one, with Newcombe's interval and Fisher's two-sided exact test."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    table = np.array([np.bincount(np.asarray(one, dtype=bool), minlength=2) for one in (hits, other_hits)])
    (a, b), (n, m) = table[:, 1], table.sum(axis=1)
    if not (n and m):
        return Estimate(math.nan, n=int(n + m))
    low, high = confint_proportions_2indep(a, n, b, m, method="newcomb")
    p = stats.fisher_exact(table).pvalue
    return Estimate(float(a / n - b / m), float(low), float(high), float(p), int(n + m))


def mean_test(values: ArrayLike, comparisons: int = 1) -> Estimate:
    """Test a mean against zero by Student's t, corrected for so many `comparisons` (Bonferroni)."""
    a = np.asarray(values, dtype=float)
    if a.size < 2 or np.ptp(a) < 1e-12:
        return Estimate(float(a.mean()) if a.size else math.nan, n=a.size)
    test = stats.ttest_1samp(a, 0)
    low, high = test.confidence_interval(1 - ALPHA / comparisons)
    estimate = Estimate(float(a.mean()), float(low), float(high), float(test.pvalue), a.size)
    return bonferroni(estimate, comparisons)


def paired_gain(differences: ArrayLike) -> Estimate:
    """The mean of paired differences in a graded score, with Student's interval and Wilcoxon's test."""
    gaps = np.asarray(differences, dtype=float)
    gaps = gaps[~np.isnan(gaps)]
    return mean_test(gaps)._replace(p=float(stats.wilcoxon(gaps).pvalue) if gaps.any() else math.nan)


def welch_test(first: ArrayLike, second: ArrayLike, alpha: float = ALPHA) -> Estimate:
    """The first mean minus the second, tested unless a group has a single unit or neither varies."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    value = float(a.mean() - b.mean()) if a.size and b.size else math.nan
    if min(a.size, b.size) < 2 or np.ptp(a) == np.ptp(b) == 0:
        return Estimate(value, n=a.size + b.size)
    with warnings.catch_warnings(action="ignore"):  # SciPy warns when one group is constant.
        test = stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval(1 - alpha)
    return Estimate(value, float(low), float(high), float(test.pvalue), a.size + b.size)


# A resample is held as how often it drew each unit, so values are sorted once and not once per resample.
def _resamples(units: int) -> Iterator[np.ndarray]:
    """Batches of counts, a row per resample. The first row of all is the sample itself."""
    yield np.ones((1, units))
    rng = np.random.default_rng(0)
    offsets = np.arange(_RESAMPLES_AT_ONCE)[:, None] * units
    for _ in range(_RANK_RESAMPLES // _RESAMPLES_AT_ONCE):
        picks = rng.integers(units, size=(_RESAMPLES_AT_ONCE, units)) + offsets
        yield np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)


def _midranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each value's rank within each resample, with ties sharing the mean of their ranks."""
    order = np.argsort(values)
    up_to = np.pad(counts[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    first, last = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
    return (up_to[:, first] + up_to[:, last] + 1) / 2


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below == 0, np.nan, below)


def _from_draws(draws: list[np.ndarray], units: int) -> Estimate:
    """The first draw, with the percentile interval of the others if there is any spread among them."""
    values = np.concatenate(draws)
    defined = values[1:][np.isfinite(values[1:])]
    # Identical resamples show that there are too few units, not that the value is certain.
    spread = units > 1 and defined.size and np.ptp(defined) > 1e-12
    low, high = np.percentile(defined, [2.5, 97.5]) if spread else (math.nan, math.nan)
    return Estimate(float(values[0]), float(low), float(high), n=units)

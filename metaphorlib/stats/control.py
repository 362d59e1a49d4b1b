"""Regressions whose tests allow for unequal variances and for few, unequal clusters."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metaphorlib.stats.estimates import Estimate, TTest


def controlled_mean(differences: ArrayLike, *controls: ArrayLike, comparisons: int = 1) -> Estimate:
    """Estimate the mean difference that is expected in a pair whose `controls` do not differ.

    Each argument holds one difference per pair. The estimate is the intercept of a linear
    regression, with a two-sided test and an interval that allow for unequal variances.
    It is NaN if the pairs are too few, or if the controls cannot be told from the effect, as
    when one of them differs by the same amount in every pair.

    >>> extra_bits, extra_letters = [1, 3, 4, 2, 6, 0], [0, 1, 2, 1, 3, -1]
    >>> controlled_mean(extra_bits, extra_letters)
    Estimate(value=1.167, low=-0.5149, high=2.848, p=0.0892, n=6, level=0.95)
    """
    outcome = np.asarray(differences, dtype=float)
    columns = [np.asarray(control, dtype=float) for control in controls]
    design = np.column_stack([np.ones_like(outcome), *(column for column in columns if column.any())])
    return coefficient_t(outcome, design).estimate(comparisons)


def slope(x: ArrayLike, y: ArrayLike) -> Estimate:
    """Estimate the change in `y` per unit of `x`, over the pairs that have both. Variances may be unequal.

    >>> slope([1, 2, 3, 4, 5, 6], [2, 5, 6, 7, 11, 12])
    Estimate(value=1.971, low=1.315, high=2.628, p=0.004806, n=6, level=0.95)
    """
    pairs = pd.DataFrame({"x": np.asarray(x, dtype=float), "y": np.asarray(y, dtype=float)}).dropna()
    return first_coefficient(pairs["y"], np.column_stack([pairs["x"], np.ones(len(pairs))]))


def first_coefficient(outcome: ArrayLike, design: np.ndarray, clusters: ArrayLike | None = None) -> Estimate:
    """Test a regression's first coefficient, allowing for unequal variances and for `clusters`.

    >>> design = np.column_stack([[0, 1, 0, 1, 0, 1], np.ones(6)])
    >>> first_coefficient([5, 7, 4, 7, 8, 9], design, clusters=list("aabbcc"))
    Estimate(value=2, low=-1.042, high=5.042, p=0.1056, n=3, level=0.95)
    """
    return coefficient_t(outcome, design, clusters).estimate()


def coefficient_t(outcome: ArrayLike, design: np.ndarray, clusters: ArrayLike | None = None) -> TTest:
    """Return a regression's first coefficient, with an error that holds for few and unequal clusters.

    The error is the jackknife's over clusters (CR3). Its degrees of freedom are Satterthwaite's, as Bell and
    McCaffrey apply them, and are few if the coefficient rests on few of the clusters.

    >>> coefficient_t([5, 7, 4, 8], np.ones((4, 1))).estimate(null=5)
    Estimate(value=6, low=2.645, high=9.355, p=0.4128, n=4, level=0.95)
    """
    outcome = np.asarray(outcome, dtype=float)
    groups = np.arange(outcome.size) if clusters is None else pd.factorize(np.asarray(clusters))[0]
    n = len(set(groups))
    if outcome.size <= design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
        return TTest(math.nan, n=n)
    basis, triangle = np.linalg.qr(design)
    weights = basis @ np.linalg.inv(triangle)[0]
    value, residuals = float(weights @ outcome), outcome - basis @ (basis.T @ outcome)
    shifts, lengths, overlaps = [], [], []
    for rows in _clusters_by_size(groups):
        # Leaving a cluster out shifts the coefficient by its residuals, inflated by its leverage.
        axes, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
        free, parts = 1 - singular**2, np.einsum("cij,ci->cj", axes, weights[rows])
        if (np.abs(parts[free < 1e-9]) > 1e-6 * np.linalg.norm(weights)).any():
            return TTest(value, n=n)  # Without one of these clusters there would be no coefficient.
        inflated = np.einsum("cij,cj->ci", axes, parts / np.where(free < 1e-9, np.inf, free))
        shifts.extend((inflated * residuals[rows]).sum(axis=1))
        lengths.extend((inflated**2).sum(axis=1))
        overlaps.extend(np.einsum("ci,cij->cj", inflated, basis[rows]))
    if (error := float(np.linalg.norm(shifts))) < 1e-12:
        return TTest(value, n=n)
    return TTest(value, error, _satterthwaite(np.array(lengths), np.array(overlaps)), n)


def _clusters_by_size(groups: np.ndarray) -> list[np.ndarray]:
    """Return an array for each size of cluster, with a row of indices per cluster, to compute in one step."""
    order = np.argsort(groups)
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def _satterthwaite(lengths: np.ndarray, overlaps: np.ndarray) -> float:
    """Return trace(C)² / trace(C²) for the shifts' covariance C = diag(lengths) - overlaps @ overlaps.T."""
    own = (overlaps**2).sum(axis=1)
    squares = lengths @ (lengths - 2 * own) + ((overlaps.T @ overlaps) ** 2).sum()
    return float((lengths - own).sum() ** 2 / squares)

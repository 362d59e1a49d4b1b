"""What is left of a difference within pairs, once other differences are allowed for."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metaphorlib.stats.estimates import Estimate, TTest


def controlled_mean(differences: ArrayLike, *controls: ArrayLike, comparisons: int = 1) -> Estimate:
    """The mean difference that is expected in a pair whose `controls` do not differ.

    Each argument holds one difference per pair. The estimate is the intercept of a linear
    regression, with a two-sided test and an interval that allow for unequal variances.
    It is NaN if the pairs are too few, or if the controls cannot be told from the effect, as
    when one of them differs by the same amount in every pair.
    """
    outcome = np.asarray(differences, dtype=float)
    columns = [np.asarray(control, dtype=float) for control in controls]
    design = np.column_stack([np.ones_like(outcome), *(column for column in columns if column.any())])
    return coefficient_t(outcome, design).estimate(comparisons)


def slope(x: ArrayLike, y: ArrayLike) -> Estimate:
    """The change in `y` per unit of `x`, over independent pairs that have both, robust as above."""
    pairs = pd.DataFrame({"x": np.asarray(x, dtype=float), "y": np.asarray(y, dtype=float)}).dropna()
    return first_coefficient(pairs["y"], np.column_stack([pairs["x"], np.ones(len(pairs))]))


def first_coefficient(outcome: ArrayLike, design: np.ndarray, clusters: ArrayLike | None = None) -> Estimate:
    """Test a regression's first coefficient, allowing for unequal variances and for `clusters`."""
    return coefficient_t(outcome, design, clusters).estimate()


def coefficient_t(outcome: ArrayLike, design: np.ndarray, clusters: ArrayLike | None = None) -> TTest:
    """Return a regression's first coefficient, with an error that holds for few and unequal clusters.

    The error is the jackknife's over clusters (CR3). Its degrees of freedom are Satterthwaite's, as Bell and
    McCaffrey apply them, and are few if the coefficient rests on few of the clusters.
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
    for rows in np.split(np.argsort(groups), np.bincount(groups).cumsum()[:-1]):
        axes, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
        free, parts = 1 - singular**2, axes.T @ weights[rows]
        if (np.abs(parts[free < 1e-9]) > 1e-6 * np.linalg.norm(weights)).any():
            return TTest(value, n=n)  # Without this cluster there would be no coefficient.
        inflated = axes @ (parts / np.where(free < 1e-9, np.inf, free))
        shifts.append(inflated @ residuals[rows])
        lengths.append(inflated @ inflated)
        overlaps.append(inflated @ basis[rows])
    if (error := float(np.linalg.norm(shifts))) < 1e-12:
        return TTest(value, n=n)
    return TTest(value, error, _freedom(np.array(lengths), np.array(overlaps)), n)


def _freedom(lengths: np.ndarray, overlaps: np.ndarray) -> float:
    """Return trace(C)² / trace(C²) for the shifts' covariance C = diag(lengths) - overlaps @ overlaps.T."""
    own = (overlaps**2).sum(axis=1)
    squares = lengths @ (lengths - 2 * own) + ((overlaps.T @ overlaps) ** 2).sum()
    return float((lengths - own).sum() ** 2 / squares)

"""Estimates with their intervals.

Wherever an estimate has both, its interval inverts its two-sided test: the p-value is below `ALPHA` exactly
when the interval leaves out the null value.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

ALPHA = 0.05
LEVEL = 1 - ALPHA


class _Numbers(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    n: int = 0


class Estimate(_Numbers):
    """Holds, as a tuple, a `value`, its interval `low` to `high`, a p-value `p` and the number of units `n`.

    Each is NaN where it does not apply. The attribute `level` is the interval's level: 0.95, or more if
    the interval is corrected for several comparisons.
    """

    level: float

    def __new__(cls, *numbers: float, level: float = LEVEL, **named: float) -> Self:
        estimate = super().__new__(cls, *numbers, **named)  # type: ignore[arg-type]
        estimate.level = level
        return estimate

    def __repr__(self) -> str:
        numbers = [f"{name}={getattr(self, name):.4g}" for name in ("value", "low", "high", "p")]
        return f"Estimate({', '.join(numbers)}, n={self.n}, level={self.level:.4g})"

    def _replace(self, **changes: float) -> Self:
        return type(self)(**{**self._asdict(), "level": self.level, **changes})

    @classmethod
    def from_row(cls, row: Any) -> Self:
        """Return the estimate in a row of a summary, which is a Series or a dict."""
        return cls(*(row[name] for name in cls._fields), level=row.get("level", LEVEL))


class TTest(NamedTuple):
    """Holds a value, its standard `error` and degrees of `freedom`, which are NaN if it cannot be tested."""

    value: float
    error: float = math.nan
    freedom: float = math.nan
    n: int = 0

    def estimate(self, comparisons: int = 1, null: float = 0) -> Estimate:
        """Return Student's interval and p-value, with Bonferroni's correction for so many `comparisons`."""
        alpha = ALPHA / comparisons
        margin = float(special.stdtrit(self.freedom, 1 - alpha / 2) * self.error)
        p = 2 * special.stdtr(self.freedom, -abs(self.value - null) / self.error)
        corrected = float(np.minimum(1, p * comparisons))
        value = float(self.value)
        return Estimate(value, value - margin, value + margin, corrected, self.n, level=1 - alpha)


def bonferroni(estimate: Estimate, comparisons: int) -> Estimate:
    """Widen the interval of a mean, slope or correlation, and raise its p-value, for so many `comparisons`.

    The estimate must come from a t-test against zero, whose degrees of freedom are taken to be `n` less one.

    >>> bonferroni(Estimate(2.0, low=0.5, high=3.5, p=0.01, n=30), comparisons=3)
    Estimate(value=2, low=0.1365, high=3.864, p=0.0322, n=30, level=0.9833)
    """
    freedom = estimate.n - 1
    margin = max(estimate.high - estimate.value, estimate.value - estimate.low)
    error = margin / special.stdtrit(freedom, (1 + estimate.level) / 2)
    return TTest(estimate.value, error, freedom, estimate.n).estimate(comparisons)


def two_sided(one_tail: float, other_tail: float) -> float:
    """Double the smaller of a test's one-sided p-values, to match an interval with equal tails.

    >>> two_sided(0.99, 0.02)
    0.04
    """
    return min(1.0, 2 * float(min(one_tail, other_tail)))


def proportion(hits: ArrayLike, chance: float | None = None) -> Estimate:
    """Estimate the share of independent hits, with Clopper and Pearson's interval and its exact test.

    Missing outcomes are left out.

    >>> proportion([True] * 8 + [False] * 2, chance=0.5)
    Estimate(value=0.8, low=0.4439, high=0.9748, p=0.1094, n=10, level=0.95)
    """
    outcomes = pd.Series(hits).dropna().to_numpy(dtype=bool)
    count, n = int(outcomes.sum()), outcomes.size
    if not n:
        return Estimate(math.nan)
    low = special.betaincinv(count, n - count + 1, ALPHA / 2) if count else 0
    high = special.betaincinv(count + 1, n - count, 1 - ALPHA / 2) if count < n else 1
    p = math.nan
    if chance is not None:
        p = two_sided(stats.binom.cdf(count, n, chance), stats.binom.sf(count - 1, n, chance))
    return Estimate(count / n, float(low), float(high), p, n)

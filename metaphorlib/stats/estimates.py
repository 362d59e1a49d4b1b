"""Estimates with their intervals."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
LEVEL = 1 - ALPHA
RESAMPLES = 10_000
_VALUES_IN_MEMORY = 5_000_000


class _Numbers(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    n: int = 0


class Estimate(_Numbers):
    """A tuple of a `value`, its interval `low` to `high`, a p-value `p` and the number of units `n`.

    Each is NaN where it does not apply. The attribute `level` is the interval's level: 0.95, or more if
    the interval is corrected for several comparisons.
    """

    level: float

    def __new__(cls, *numbers: float, level: float = LEVEL, **named: float) -> Self:
        estimate = super().__new__(cls, *numbers, **named)  # type: ignore[arg-type]
        estimate.level = level
        return estimate

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix(')')}, level={self.level:g})"

    def _replace(self, **changes: float) -> Self:  # type: ignore[override]
        return type(self)(**{**self._asdict(), "level": self.level, **changes})

    @classmethod
    def from_row(cls, row: Any) -> Self:
        """Return the estimate in a row of a summary, which is a Series or a dict."""
        return cls(*(row[name] for name in cls._fields), level=row.get("level", LEVEL))


def bonferroni(estimate: Estimate, comparisons: int) -> Estimate:
    """Correct the p-value and state the level of an estimate that was made at `ALPHA / comparisons`."""
    p = float(np.minimum(1, estimate.p * comparisons))
    return estimate._replace(p=p, level=1 - ALPHA / comparisons)


def proportion(hits: ArrayLike, chance: float | None = None) -> Estimate:
    """The share of independent hits, with Wilson's interval and an exact two-sided test against chance."""
    outcomes = np.asarray(hits, dtype=bool)
    if not outcomes.size:
        return Estimate(math.nan)
    test = stats.binomtest(int(outcomes.sum()), outcomes.size, 0.5 if chance is None else chance)
    low, high = test.proportion_ci(method="wilson")
    p = math.nan if chance is None else float(test.pvalue)
    return Estimate(float(test.statistic), float(low), float(high), p, outcomes.size)


def bootstrap(statistic: Callable[..., np.ndarray], *samples: ArrayLike) -> Estimate:
    """A statistic of independent samples, with its seeded percentile-bootstrap interval.

    `statistic` takes the samples and an `axis`. A sample with fewer than two units gives no interval.
    """
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    sizes = [len(array) for array in arrays]
    if min(sizes) == 0:
        return Estimate(math.nan, n=sum(sizes))
    value = float(statistic(*arrays, axis=-1))
    if min(sizes) == 1:
        return Estimate(value, n=sum(sizes))
    batch = max(1, _VALUES_IN_MEMORY // max(sizes))
    drawn = stats.bootstrap(arrays, statistic, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0)
    low, high = drawn.confidence_interval
    return Estimate(value, float(low), float(high), n=sum(sizes))

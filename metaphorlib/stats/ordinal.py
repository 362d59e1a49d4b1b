"""Statistics for graded answers: tests against guessing, and Bayesian ordinal regression."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from metaphorlib.stats.estimates import Estimate, TTest

# With fewer answers, the flat prior's interval misses the true slope well over 5% of the time.
_FEWEST_ANSWERS = 40
_DRAWS = 2**14
_FEWEST_EFFECTIVE_DRAWS = 1000
_THRESHOLD_DF, _THRESHOLD_SCALE = 3, 2.5
_PROPOSAL_DF = 5


def mean_score(scores: ArrayLike, levels: int) -> Estimate:
    """Test a mean of scores from 1 to `levels` against the middle of that scale, by Student's t.

    A few scores can miss an end of the scale by luck, and then vary too little. So one more score at each
    end is added to their spread, though not to their mean.

    >>> mean_score([4, 4, 3, 4, 2, 4, 3, 4], levels=4)
    Estimate(value=3.5, low=2.476, high=4, p=0.05423, n=8, level=0.95)
    """
    given = np.asarray(scores, dtype=float)
    if (n := given.size) < 2:
        return Estimate(float(given[0]) if n else math.nan, n=n)
    squares = ((np.append(given, [1, levels]) - given.mean()) ** 2).sum()
    found = TTest(given.mean(), math.sqrt(squares / (n - 1) / n), n - 1, n).estimate(null=(1 + levels) / 2)
    return found._replace(low=max(1.0, found.low), high=min(float(levels), found.high))


def guessing_p(scores: ArrayLike, levels: int, *, strict: bool = False) -> float:
    """Return the exact chance that guessing among 1 to `levels` gives a mean at least as far from the middle.

    With `strict`, a mean that is exactly as far does not count.

    >>> guessing_p([4, 4], levels=4)
    0.125
    """
    given = np.asarray(scores, dtype=int)
    if not given.size:
        return math.nan
    chances = np.ones(1)
    for _ in given:
        chances = np.convolve(chances, np.full(levels, 1 / levels))
    # Twice the distance of each possible total from the middle, so that ties are whole numbers.
    distances = np.abs(2 * np.arange(chances.size) - (chances.size - 1))
    observed = distances[given.sum() - given.size]
    as_far = distances > observed if strict else distances >= observed
    return min(1.0, float(chances[as_far].sum()))


class Fit(NamedTuple):
    """Holds a slope's posterior mean and 95% credible interval. `problem` says why either is NaN."""

    slope: Estimate
    problem: str = ""


def ordinal_regression(scores: ArrayLike, predictor: ArrayLike, levels: int) -> Fit:
    """Fit a Bayesian cumulative-logit regression of scores from 1 to `levels` on one predictor.

    The model is P(score <= k) = logistic(threshold_k - slope * centred predictor), with the default
    priors of brms: flat for the slope, and Student-t(3, 0, 2.5) for the ordered thresholds. Pairs
    with a missing value are left out. The posterior is found by seeded importance sampling.
    Fewer than 40 answers give no interval.

    >>> scores, familiarity = [1, 2, 3, 4, 2, 3, 4, 4] * 6, [0, 0, 0, 0, 1, 1, 1, 1] * 6
    >>> round(ordinal_regression(scores, familiarity, levels=4).slope.value, 1)
    1.3
    """
    y, x = np.asarray(scores, dtype=float), np.asarray(predictor, dtype=float)
    complete = ~(np.isnan(y) | np.isnan(x))
    y, x = y[complete], x[complete]
    if not np.isin(y, range(1, levels + 1)).all():
        raise ValueError(f"Scores must be whole numbers from 1 to {levels}.")
    if problem := _why_no_slope(y, x):
        return Fit(Estimate(math.nan, n=y.size), problem)
    draws, weights = _Posterior(y.astype(int), (x - x.mean()) / x.std(), levels).sample()
    if not (effective := 1 / (weights @ weights)) >= _FEWEST_EFFECTIVE_DRAWS:
        problem = f"the effective sample size is too low to trust ({effective:.0f} of {_DRAWS:,} draws)"
        return Fit(Estimate(math.nan, n=y.size), problem)
    slopes = draws[:, 0] / x.std()
    if y.size < _FEWEST_ANSWERS:
        problem = f"with fewer than {_FEWEST_ANSWERS} answers, its interval would be too narrow"
        return Fit(Estimate(float(weights @ slopes), n=y.size), problem)
    low, high = np.quantile(slopes, [0.025, 0.975], weights=weights, method="inverted_cdf")
    return Fit(Estimate(float(weights @ slopes), float(low), float(high), n=y.size))


def _why_no_slope(y: np.ndarray, x: np.ndarray) -> str:
    """Say why the data do not bound the slope, or return "" if they do."""
    if y.size < 2:
        return "there are fewer than two answers"
    if np.ptp(y) == 0:
        return "every answer has the same score"
    if np.ptp(x) == 0:
        return "the predictor does not vary among the answers that have a score"
    for signed in (x, -x):
        if all(signed[y <= cut].max() <= signed[y > cut].min() for cut in np.unique(y)[:-1]):
            return "the predictor sorts the scores with no overlap (separation), so nothing bounds the slope"
    return ""


class _Posterior:
    """Samples the posterior of the slope, one threshold, and the logs of the gaps between thresholds."""

    def __init__(self, y: np.ndarray, x: np.ndarray, levels: int) -> None:
        (scores, self.x), self.counts = np.unique([y, x], axis=1, return_counts=True)
        self.y, self.levels = scores.astype(int), levels
        # The threshold nearest the median is the best known. One beside an unused score has heavy tails.
        self.anchor = int(np.argmin([abs((y <= cut).mean() - 0.5) for cut in range(1, levels)]))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        slope, anchor, log_gaps = points[:, 0], points[:, 1:2], points[:, 2:]
        gaps = np.exp(log_gaps.clip(-30, 30))
        places = np.cumsum(np.pad(gaps, [(0, 0), (1, 0)]), axis=1)
        thresholds = places - places[:, [self.anchor]] + anchor
        total = stats.t.logpdf(thresholds, _THRESHOLD_DF, scale=_THRESHOLD_SCALE).sum(axis=1)
        total += log_gaps.sum(axis=1)  # the Jacobian of the gaps
        # F(b) - F(a) = F(b) * F(-a) * (1 - exp(a - b)), which stays accurate far into the tails.
        for score in range(1, self.levels + 1):
            counts, shift = self.counts[self.y == score], np.outer(slope, self.x[self.y == score])
            if score < self.levels:
                total += special.log_expit(thresholds[:, [score - 1]] - shift) @ counts
            if score > 1:
                total += special.log_expit(shift - thresholds[:, [score - 2]]) @ counts
            if 1 < score < self.levels:
                total += np.log(-np.expm1(-gaps[:, score - 2])) * counts.sum()
        return total

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Return draws and their weights. A pilot sample around Laplace's approximation sets the proposal."""
        mode = optimize.minimize(self._cost, np.zeros(self.levels), jac=True).x
        steps = 1e-3 * np.eye(self.levels)
        changes = np.array([self._cost(mode + step)[1] - self._cost(mode - step)[1] for step in steps])
        pilot, weights = self._weighted(mode, np.linalg.inv(changes / 2e-3), _DRAWS // 8)
        return self._weighted(weights @ pilot, np.cov(pilot.T, aweights=weights, ddof=0), _DRAWS)

    def _cost(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log density and its gradient, by central differences."""
        steps = 1e-5 * np.eye(self.levels)
        costs = -self.log_density(np.vstack([point, point + steps, point - steps]))
        above, below = costs[1:].reshape(2, -1)
        return costs[0], (above - below) / 2e-5

    def _weighted(
        self, centre: np.ndarray, covariance: np.ndarray, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        # Sobol points cover the space more evenly than random ones, and Student's t has the heavier tails.
        uniform = stats.qmc.Sobol(self.levels + 1, rng=0).random(size)
        chi_squared = stats.chi2.ppf(uniform[:, :1], _PROPOSAL_DF)
        standard = special.ndtri(uniform[:, 1:]) * np.sqrt(_PROPOSAL_DF / chi_squared)
        variances, axes = np.linalg.eigh(covariance)
        points = centre + (standard * np.sqrt(np.abs(variances))) @ axes.T
        proposal = -(_PROPOSAL_DF + self.levels) / 2 * np.log1p((standard**2).sum(axis=1) / _PROPOSAL_DF)
        target = np.concatenate([self.log_density(part) for part in np.split(points, size // 1024)])
        return points, special.softmax(target - proposal)

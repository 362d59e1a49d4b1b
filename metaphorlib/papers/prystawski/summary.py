"""The analysis of the paraphrase study.

A summary's `group` is a condition, with these measures. All but the first three rest on valid answers.

invalid
    The share of responses that name no option.
thought, cut_off_thinking
    For a model that thinks: the shares of all responses with thoughts, and cut off within them.
appropriateness
    The mean score, with Student's interval and test against the mean that guessing gives.
score_1 to score_4, letter_a to letter_d
    The share of answers with that score, or that letter.
letter_bias
    The share of the most chosen letter. Its p-value tests whether all four are chosen as often as
    they are right.
condition_effect, familiarity_effect
    Ordinal regression slopes: against no rationale, and per point of familiarity.
paired_gain
    The mean change in a metaphor's score from no rationale, with a paired t-test. It needs both answers.
familiarity_interaction
    How that change grows per point of familiarity. Below zero, the rationale helps unfamiliar metaphors more.
familiarity_difference
    The mean score of the most familiar metaphors, minus that of the least familiar.

A `correlation` has the group "first ~ second", for two conditions.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from metaphorlib.corpora.corpus import LETTERS
from metaphorlib.stats.control import slope
from metaphorlib.stats.effects import paired_gain, welch_test
from metaphorlib.stats.estimates import ALPHA, Estimate, proportion
from metaphorlib.stats.ordinal import Fit, mean_score, ordinal_regression
from metaphorlib.studies.asking import thinking_shares
from metaphorlib.studies.contract import summary_of

LEVELS = len(LETTERS)
CHANCE = (1 + LEVELS) / 2
BASELINE = "no_rationale"


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    rows = []
    for method, answered in trials.groupby("method", sort=False):
        by_condition = dict(list(answered.groupby("condition", sort=False)))
        for condition, group in by_condition.items():
            rows += [(method, condition, measure, estimate) for measure, estimate in _describe(group)]
        scores = answered.pivot(index="set", columns="condition", values="score")
        for first, second in combinations(by_condition, 2):
            r = correlation(scores[first], scores[second])
            rows.append((method, f"{first} ~ {second}", "correlation", r))
        rows += [(method, *row) for row in _against_baseline(answered, scores)]
    rows += [(method, group, measure, fit.slope) for method, group, measure, fit in regressions(trials)]
    return summary_of(rows)


def regressions(trials: pd.DataFrame) -> Iterator[tuple[str, str, str, Fit]]:
    """Each regression that the trials allow, with its method, condition and measure."""
    for (method, condition), group in trials.groupby(["method", "condition"], sort=False):
        baseline = trials[(trials["method"] == method) & (trials["condition"] == BASELINE)]
        if condition != BASELINE and len(baseline):
            both = pd.concat([baseline, group])
            fit = ordinal_regression(both["score"], both["condition"] == condition, LEVELS)
            yield method, condition, "condition_effect", fit
        if group["familiarity"].notna().any():
            fit = ordinal_regression(group["score"], group["familiarity"], LEVELS)
            yield method, condition, "familiarity_effect", fit


def correlation(first: pd.Series, second: pd.Series) -> Estimate:
    """Pearson's r over the metaphors that have a score in both conditions."""
    both = first.notna() & second.notna()
    x, y = first[both], second[both]
    if len(x) < 4 or x.nunique() == 1 or y.nunique() == 1:
        return Estimate(math.nan, n=len(x))
    test = stats.pearsonr(x, y)
    # Adding the smallest significant r on Fisher's scale inverts the t-test, as his own interval does not.
    t = stats.t.isf(ALPHA / 2, len(x) - 2)
    r, least = float(test.statistic), float(t / math.sqrt(t**2 + len(x) - 2))
    return Estimate(
        r, (r - least) / (1 - r * least), (r + least) / (1 + r * least), float(test.pvalue), len(x)
    )


def extremes(metaphors: int) -> int:
    """How many metaphors count as the most, and as the least, familiar: a fifth, like the paper's 30."""
    return math.ceil(metaphors / 5)


def familiarity_difference(trials: pd.DataFrame, count: int) -> Estimate:
    """The `count` most familiar, with ties, against the least. Invalid answers are dropped afterwards."""
    most = trials.nlargest(count, "familiarity", keep="all")
    least = trials.nsmallest(count, "familiarity", keep="all")
    if not most["familiarity"].min() > least["familiarity"].max():
        return Estimate(math.nan)
    return welch_test(most["score"].dropna(), least["score"].dropna())


def _against_baseline(trials: pd.DataFrame, scores: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    familiarity = trials.groupby("set")["familiarity"].first()[scores.index]
    for condition in trials["condition"].unique() if BASELINE in scores else []:
        if condition != BASELINE:
            gains = scores[condition] - scores[BASELINE]
            yield condition, "paired_gain", paired_gain(gains)
            if familiarity.notna().any():
                yield condition, "familiarity_interaction", slope(familiarity, gains)


def _describe(trials: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
    valid = trials.dropna(subset="score")
    yield "invalid", proportion(trials["score"].isna())
    yield from thinking_shares(trials, "response")
    yield "appropriateness", mean_score(valid["score"], LEVELS)
    for score in range(1, LEVELS + 1):
        yield f"score_{score}", proportion(valid["score"] == score)
    for letter in LETTERS:
        yield f"letter_{letter}", proportion(valid["letter"] == letter)
    yield "letter_bias", _letter_bias(valid)
    if len(rated := trials.dropna(subset="familiarity")):
        yield "familiarity_difference", familiarity_difference(rated, extremes(len(rated)))


def _letter_bias(valid: pd.DataFrame) -> Estimate:
    if valid.empty:
        return Estimate(math.nan)
    chosen, right = (np.equal.outer(list(valid[name]), list(LETTERS)) for name in ("letter", "best_letter"))
    # Stuart and Maxwell's test. An even spread would be the wrong null: it would accuse a perfect
    # model whenever the best paraphrases happen to favour a letter.
    moves = chosen.astype(float) - right
    excess, covariance = moves.sum(axis=0), moves.T @ moves
    freedom = np.linalg.matrix_rank(covariance)
    p = stats.chi2.sf(excess @ np.linalg.pinv(covariance, 1e-10) @ excess, freedom) if freedom else 1.0
    return Estimate(float(chosen.mean(axis=0).max()), p=float(p), n=len(valid))

"""Boisson et al.'s Tables 7, 8, 10 and 11, and Table 5's perplexity columns, from their released scores."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from scipy import stats

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import LABELS
from metaphorlib.papers.audit.cells import Cell, Row, agrees, compare, printed_rows
from metaphorlib.papers.recording import recorded_items
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.method import load_method

by_set = load_method("rq1_perplexity", own=False).by_set
lowest_class = load_method("rq1_perplexity", own=False).lowest_class
by_question = load_method("rq2_perplexity", own=False).by_question

_rows = partial(printed_rows, "boisson2024")

_RATIO_OF_MEANS = "The column is headed as the median of the ratios, but matches the ratio of the means."
_REVERSED = (
    "The printed value matches the test the other way: whether the correct option scores above the best "
    "distractor."
)
_FLAG_TYPO = "The printed flag contradicts the p-value printed beside it."
_OTHER_RUN = "The row's accuracies are not those of the released scores: we infer another run."
_UNRATED = (
    "The released file lacks eight of the 520 ratings. They could account for the difference, so we infer "
    "that the authors used them."
)
_BEYOND_UNRATED = "The difference is too large for the eight missing ratings to account for."


def cells() -> Iterator[Cell]:
    """Every perplexity cell but those of Table 9, whose scores are not released."""
    cardillo, jankowiak, sat = (load_corpus(name) for name in ("cardillo", "jankowiak", "sat"))
    pairs = {row["model"]: recorded_items(row["model"], cardillo) for row in _rows(7)}
    questions = {row["model"]: by_question(recorded_items(row["model"], sat)) for row in _rows(10)}
    for row in _rows(5):
        if pd.notna(row["ppl_literal"]):
            yield from _table5(row, questions[row["model"]])
    for row in _rows(7):
        yield from _table7(row, by_set(pairs[row["model"]]))
    for row in _rows(8):
        yield from _table8(row, by_set(recorded_items(row["model"], jankowiak)))
    for row in _rows(10):
        yield from _table10(row, questions[row["model"]])
    listed = {row["model"] for row in _rows(11)}
    omitted = {model: trials for model, trials in pairs.items() if model not in listed}
    for row in _rows(11):
        yield _table11(row, pairs[row["model"]], omitted)


def _table5(row: Row, questions: pd.DataFrame) -> Iterator[Cell]:
    literal, metaphor = _by_kind(questions)
    yield compare(row, "ppl_literal", 100 * literal["solved"].mean(), digits=1)
    yield compare(row, "ppl_metaphor", 100 * metaphor["solved"].mean(), digits=1)
    yield compare(row, "ppl_significant", _welch_p(literal, metaphor) < ALPHA)


def _table7(row: Row, scores: pd.DataFrame) -> Iterator[Cell]:
    literal, metaphor = scores["literal"], scores["metaphor"]
    yield compare(row, "pct_literal_lowest", 100 * (literal < metaphor).mean(), digits=1)
    yield from _test(row, "l_m", _wilcoxon_p(metaphor, literal))
    of_means, median = metaphor.mean() / literal.mean(), (metaphor / literal).median()
    yield compare(row, "median_m_over_l", of_means, digits=2, corrected=median, cause=_RATIO_OF_MEANS)


def _table8(row: Row, scores: pd.DataFrame) -> Iterator[Cell]:
    literal, metaphor, anomaly = (scores[label] for label in LABELS)
    lowest = lowest_class(scores)
    for label in LABELS:
        yield compare(row, f"pct_{label}_lowest", 100 * (lowest == label).mean(), digits=1)
    yield compare(row, "pct_l_m_a", 100 * ((literal < metaphor) & (metaphor < anomaly)).mean(), digits=1)
    yield from _test(row, "l_m", _wilcoxon_p(metaphor, literal))
    yield from _test(row, "m_a", _wilcoxon_p(anomaly, metaphor))
    yield compare(row, "median_m_over_l", (metaphor / literal).median(), digits=3)
    yield compare(row, "median_a_over_m", (anomaly / metaphor).median(), digits=3)


def _table10(row: Row, questions: pd.DataFrame) -> Iterator[Cell]:
    literal, metaphor = _by_kind(questions)
    accuracies = (100 * questions.groupby("kind")["solved"].mean()).add_prefix("acc_")
    # No choice of test can move an accuracy, so a wrong one points to other scores.
    same_run = all(agrees(row[column], value, digits=1) for column, value in accuracies.items())
    cause = "" if same_run else _OTHER_RUN
    for name, asked in (("l_a", literal), ("m_a", metaphor)):
        pair = asked["perplexity"], asked["distractor_perplexity"]
        yield from _test(row, name, _wilcoxon_p(*pair), cause, right_way=_wilcoxon_p(*pair, "less"))
    unpaired = stats.mannwhitneyu(literal["perplexity"], metaphor["perplexity"], method="exact")
    yield from _test(row, "l_m", unpaired.pvalue, cause)
    yield from _test(row, "acc", _welch_p(literal, metaphor), cause)
    for column, value in accuracies.items():
        yield compare(row, column, value, digits=1, cause=cause)


def _table11(row: Row, trials: pd.DataFrame, omitted: dict[str, pd.DataFrame]) -> Cell:
    figure = row["spearman_rho"]
    if _unrated_could_give(figure, trials):
        cause = _UNRATED
    elif fits := [model for model, other in omitted.items() if _unrated_could_give(figure, other)]:
        cause = f"{_BEYOND_UNRATED} The figure would fit {' or '.join(fits)}, which the table omits."
    else:
        cause = ""
    rated = trials.dropna(subset="rating")
    rho = stats.spearmanr(rated["perplexity"], rated["rating"]).statistic
    return compare(row, "spearman_rho", rho, digits=2, cause=cause)


def _unrated_could_give(figure: float, trials: pd.DataFrame) -> bool:
    """Whether the figure lies between the correlations that the most extreme missing ratings give."""
    rating, above = trials["rating"], trials["perplexity"] > trials["perplexity"].median()
    ends = {True: rating.max() + 1, False: rating.min() - 1}
    low, high = (
        stats.spearmanr(trials["perplexity"], rating.fillna(top.map(ends))).statistic
        for top in (~above, above)
    )
    return agrees(figure, min(max(figure, low), high), digits=2)


def _test(row: Row, name: str, p: float, cause: str = "", right_way: float | None = None) -> Iterator[Cell]:
    """A p-value and the flag beside it. `right_way` is the p-value of the test that the heading names."""
    typo = _FLAG_TYPO if row[f"sig_{name}"] != (row[f"p_{name}"] < ALPHA) else ""
    right_flag, reversed_test = (None, "") if right_way is None else (right_way < ALPHA, _REVERSED)
    p_cause, flag_cause = (f"{first} {reversed_test}".strip() for first in (cause, typo or cause))
    yield compare(row, f"p_{name}", p, digits=4, corrected=right_way, cause=p_cause)
    yield compare(row, f"sig_{name}", p < ALPHA, corrected=right_flag, cause=flag_cause)


def _wilcoxon_p(x: pd.Series, y: pd.Series, alternative: str = "greater") -> float:
    return float(stats.wilcoxon(x, y, alternative=alternative).pvalue)


def _welch_p(literal: pd.DataFrame, metaphor: pd.DataFrame) -> float:
    solved = (questions["solved"].to_numpy(dtype=float) for questions in (literal, metaphor))
    return float(stats.ttest_ind(*solved, equal_var=False).pvalue)


def _by_kind(questions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return questions[questions["kind"] == "literal"], questions[questions["kind"] == "metaphor"]

"""Prystawski et al.'s Tables 3 to 8, and the tests in their text, from their released responses."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.papers.audit.cells import Cell, Row, agrees, compare, printed_rows
from metaphorlib.papers.paraphrase_prompts import ParaphraseParameters
from metaphorlib.stats import ordinal
from metaphorlib.stats.estimates import Estimate, bootstrap
from metaphorlib.studies.method import load_method

_method = load_method("cot_paraphrase", own=False)
LEVELS, recorded_trials = _method.LEVELS, _method.recorded_trials
correlation, familiarity_difference = _method.correlation, _method.familiarity_difference
_EXTREMES = 30
_ONE_STAR, _TWO_STARS = 0.05, 0.001

_JOIN = (
    "Familiarity was joined on ID alone, which literary and nonliterary metaphors share, "
    "so some answers count a second time with another metaphor's rating."
)

# One condition's trials, by model and condition.
_Answers = dict[tuple[str, str], pd.DataFrame]


def cells() -> Iterator[Cell]:
    """Every cell. The tests against chance and the QUD coefficient discuss Table 3, and come under it."""
    katz = load_corpus("katz")
    answers: _Answers = {
        (model, condition): group.set_index("set")
        for model in dict.fromkeys(row["model"] for row in _rows(3))
        for condition, group in recorded_trials(model, katz, ParaphraseParameters()).groupby("condition")
    }
    for row in _rows(3):
        mean = bootstrap(np.mean, answers[row["model"], row["condition"]]["score"].dropna())
        yield compare(row, "mean", mean.value, digits=2)
        yield compare(row, "ci_low", mean.low, simulated=True)
        yield compare(row, "ci_high", mean.high, simulated=True)
    for row in _rows(3, "text_chance_p_values"):
        yield _against_chance(row, answers[row["model"], row["condition"]]["score"].dropna())
    for row in _rows(3, "text_qud_vs_no_rationale_beta"):
        both = pd.concat(answers[row["model"], row[role]] for role in ("reference_condition", "condition"))
        slope = ordinal.ordinal_regression(both["score"], both["condition"] == row["condition"], LEVELS).slope
        yield from _slope(row | {"prefix": f"{row['condition']}_vs_{row['reference_condition']} "}, slope)
    for row in _rows(4):
        invalid = answers[row["model"], row["condition"]]["score"].isna().sum()
        yield compare(row, "n_invalid", invalid, digits=0)
    for row in _rows(5) + _rows(6):
        yield from _correlation(row, answers)
    yield from _familiarity(answers)


def joined_on_id(trials: pd.DataFrame) -> pd.DataFrame:
    """One condition's `score` and `familiarity` as the paper joined them: on a set's number, not its type."""
    numbered = trials.reset_index().assign(number=lambda frame: frame["set"].str.split().str[-1])
    return numbered[["set", "number", "score"]].merge(numbered[["number", "familiarity"]], on="number")


def _against_chance(row: Row, scores: pd.Series) -> Cell:
    p, printed = ordinal.guessing_p(scores, LEVELS), row["p_value"]
    if row["relation"] == "<":
        column = f"p_against_chance < {printed}"
        return compare(row | {column: True}, column, p < printed)
    cause = ""
    if agrees(printed, strict := ordinal.guessing_p(scores, LEVELS, strict=True), simulated=True):
        cause = (
            "The paper counts random means at least as far from chance, but its figure fits "
            f"leaving out those exactly as far, which gives {strict:.3f}."
        )
    return compare(row | {"p_against_chance": printed}, "p_against_chance", p, simulated=True, cause=cause)


def _correlation(row: Row, answers: _Answers) -> Iterator[Cell]:
    first, second = row["condition_a"], row["condition_b"]
    r = correlation(answers[row["model"], first]["score"], answers[row["model"], second]["score"])
    row["prefix"] = f"{first} ~ {second} "
    yield compare(row, "r", r.value, digits=2)
    cause = f"Two stars mean p < .001 and one means p < .05, and this correlation has p = {r.p:.4f}."
    yield compare(row, "n_stars", (r.p < _ONE_STAR) + (r.p < _TWO_STARS), digits=0, cause=cause)


def _familiarity(answers: _Answers) -> Iterator[Cell]:
    for row in _rows(7):
        right = answers[row["model"], row["condition"]]
        theirs, ours = (
            ordinal.ordinal_regression(frame["score"], frame["familiarity"], LEVELS).slope
            for frame in (joined_on_id(right), right)
        )
        yield from _slope(row, theirs, ours)
    for row in _rows(8):
        right = answers[row["model"], row["condition"]]
        theirs, ours = (familiarity_difference(frame, _EXTREMES) for frame in (joined_on_id(right), right))
        yield compare(row, "difference", theirs.value, digits=2, corrected=ours.value, cause=_JOIN)


def _slope(row: Row, slope: Estimate, right: Estimate | None = None) -> Iterator[Cell]:
    for place, column in enumerate(("beta", "ci_low", "ci_high")):
        corrected, cause = (right[place], _JOIN) if right else (None, "")
        yield compare(row, column, slope[place], corrected, cause, simulated=True)


def _rows(table: int, name: str = "") -> list[Row]:
    rows = printed_rows("prystawski2022", table, name)
    return [row | {"prefix": f"{row.get('condition')} "} for row in rows]

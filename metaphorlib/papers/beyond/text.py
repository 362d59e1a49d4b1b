"""Metaphors in natural text: a metaphor's surprisal beside that of apt and inapt substitutes.

Trials are a contrast's. Marked words can share a sentence, which is therefore the unit. The summary has:

higher (metaphor/apt, inapt/apt)
    The share of sets in which the first is the more surprising, with the substitutes of a label averaged.
    A set in which the two tie is left out.
difference, difference_controlled (the same)
    That gap in bits: as it is and, for English, at equal length and frequency.
novelty_slope, novelty_slope_controlled (metaphor/apt)
    The change in those gaps per unit of the metaphor's `novelty`, if that is a column of numbers.
higher, difference (least novel third, middle third, most novel third)
    As for metaphor/apt, within thirds of the sets, if novelty has values enough to make three groups.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.errors import MetaphorlibError
from metaphorlib.papers.beyond import words
from metaphorlib.stats.clustered import clustered_proportion
from metaphorlib.stats.control import first_coefficient
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.contract import summary_of
from metaphorlib.studies.contrast import can_control

LABELS = ("metaphor", "apt", "inapt")
THIRDS = ["least novel third", "middle third", "most novel third"]
# In bits. Averaging equal surprisals can leave a gap of this size.
_ROUNDING = 1e-9


def design_of(corpus: Corpus) -> pd.DataFrame:
    """All of the trials that needs no model."""
    design = words.described(corpus)
    if set(design["label"]) != set(LABELS) or design["critical"].isna().any():
        raise MetaphorlibError(
            f"This chapter needs the labels metaphor, apt and inapt, and a critical word in every sentence. "
            f"{corpus.title} fits the chapter contrast."
        )
    return design


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    return summary_of(("critical_word", *row) for row in _measures(trials))


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    controls = ["letters", "frequency"] if can_control(trials) else []
    means = trials.groupby(["label", "set"])[["surprisal", *controls]].mean()
    # A set may hold several marked words of one sentence. Its gap is their mean, and so is its novelty.
    sets = trials[trials["label"] == "metaphor"].groupby("set")
    numbers = sets.mean(numeric_only=True).rename(columns=str.lower)
    about = sets[["sentence"]].first().assign(novelty=numbers.get("novelty", np.nan))
    gaps = {}
    for label in ("metaphor", "inapt"):
        first, apt = (means[means.index.get_level_values("label") == one] for one in (label, "apt"))
        gaps[label] = (first.droplevel("label") - apt.droplevel("label")).dropna().join(about, how="inner")
        yield from _gap(f"{label}/apt", gaps[label])
        if controls:
            yield f"{label}/apt", "difference_controlled", _first_term(gaps[label], "one", *controls)
    rated = gaps["metaphor"].dropna(subset="novelty")
    if rated["novelty"].nunique() > 1:
        yield from _by_novelty(rated, controls)


def _by_novelty(gaps: pd.DataFrame, controls: list[str]) -> Iterator[tuple[str, str, Estimate]]:
    yield "metaphor/apt", "novelty_slope", _first_term(gaps, "novelty", "one")
    if controls:
        yield "metaphor/apt", "novelty_slope_controlled", _first_term(gaps, "novelty", "one", *controls)
    # Sets of equal novelty share their mean rank, and so their third.
    thirds = pd.cut(gaps["novelty"].rank(), np.linspace(0, len(gaps), 4), labels=THIRDS)
    if thirds.nunique() == len(THIRDS):
        for third, rows in gaps.groupby(thirds):
            yield from _gap(third, rows)


def _gap(group: str, rows: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    decided = rows[rows["surprisal"].abs() > _ROUNDING]
    yield group, "higher", clustered_proportion(decided["surprisal"] > 0, decided["sentence"], 0.5)
    yield group, "difference", _first_term(rows, "one")


def _first_term(rows: pd.DataFrame, first: str, *others: str) -> Estimate:
    rows = rows.assign(one=1)
    # A control that never differs within a set has nothing to explain.
    terms = [first, *(name for name in others if rows[name].any())]
    return first_coefficient(rows["surprisal"], rows[terms].to_numpy(dtype=float), rows["sentence"])


STUDY = words.study("beyond_text", ("munch",), design_of, summarise)

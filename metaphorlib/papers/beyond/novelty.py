"""Novel and conventional: does surprisal follow novelty, at equal length and frequency?

Trials are a contrast's, with the sentence's `length` in words, the critical word's `position` in it, and a
`predictor` that rises with novelty: 1 for the label novel and 0 for conventional, or else a rating.
Sentences without one are left out, as are literal ones and anomalies. The summary has:

correlation, correlation_controlled (all)
    Spearman's, of predictor and surprisal: as it is, and with `CONTROLS` partialled out, as is the set if
    sets hold several sentences. Words with no frequencies get no controlled one.
rank_biserial, difference (all)
    With the two labels: Mann and Whitney's effect size over sentences, and the gap in bits over sets.
"""

from collections.abc import Iterator

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.papers.beyond import words
from metaphorlib.stats.contrasts import condition_effect, rank_correlation
from metaphorlib.stats.effects import rank_sum_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.contract import Parameters, summary_of

CONTROLS = ["length", "letters", "frequency", "position"]
_LABELS = {"novel": 1.0, "conventional": 0.0}
# Whether each rating rises or falls with novelty. Cardillo's is figurativeness.
_RATINGS = {"novelty": 1, "rating": 1, "familiarity": -1}


def design_of(corpus: Corpus) -> pd.DataFrame:
    """All of the trials that needs no model."""
    items, extra = corpus.items, corpus.extra.select_dtypes("number").rename(columns=str.lower)
    design = words.described(corpus)
    labels = design["label"]
    rated = [extra[name] * sign for name, sign in _RATINGS.items() if name in extra]
    if not (labelled := set(labels) >= set(_LABELS)) and not rated:
        raise MetaphorlibError(
            f"{corpus.title} says nothing of novelty. This chapter needs the labels novel and conventional, "
            "or a column of numbers that is headed novelty, familiarity or rating."
        )
    before = zip(items["sentence"], items["offset"].fillna(0), strict=True)
    return design.assign(
        length=items["sentence"].str.split().str.len(),
        position=[len(text[:offset].split()) + 1 for text, offset in before],
        predictor=(labels.map(_LABELS) if labelled else rated[0]).mask(labels.isin(["literal", "anomaly"])),
    )


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    used = trials.dropna(subset=["predictor", "surprisal"])
    return summary_of((trials["method"].iloc[0], "all", *row) for row in _measures(used))


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
    yield "correlation", rank_correlation(trials["predictor"], trials["surprisal"], trials["set"])
    if len(known := trials.dropna(subset="frequency")):
        columns, within = (known["predictor"], known["surprisal"], known["set"]), not known["set"].is_unique
        yield "correlation_controlled", rank_correlation(*columns, controls=known[CONTROLS], within=within)
    if set(trials["predictor"]) == set(_LABELS.values()):
        novel, conventional = (trials[trials["predictor"] == value] for value in _LABELS.values())
        # The test itself would take the sentences of a set for independent.
        effect = rank_sum_test(novel["surprisal"], conventional["surprisal"])
        yield "rank_biserial", Estimate(effect.value, n=effect.n)
        by_set = [rows.groupby("set")[["surprisal"]].mean() for rows in (novel, conventional)]
        yield "difference", condition_effect(by_set[0], by_set[1]).difference


def _notes(
    model: Model, corpus: Corpus, parameters: Parameters, trials: pd.DataFrame | None
) -> Iterator[str]:
    yield from words.notes(model, corpus)
    if trials is not None and (count := trials["predictor"].isna().sum()):
        yield f"Sentences left out because they are not metaphors, or have no rating: {count:,}."


STUDY = words.study(
    "beyond_novelty", ("metanov", "katz-statements", "cardillo"), design_of, summarise, _notes
)

"""One corpus scored in two ways: what `accidents` and `open_questions` have in common.

Their tables have a row per `topic`, `model`, `data` and `variant` (the way of scoring or analysing),
then a summary's `group`, `measure` and estimate. To the studies' own measures they add:

changed
    The share of sentences whose score moves by more than 0.1%.
median_change
    The median size of those moves, as a share of the first score.
same_lowest
    The share of sets in which the same sentence scores lowest.
"""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models.base import Model
from metaphorlib.models.options import PLAIN_SCORING
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies.measures import lookup
from metaphorlib.studies.method import load_method
from metaphorlib.studies.scoring import score_items
from metaphorlib.studies.sources import TOLERANCE

rq1_perplexity = load_method("rq1_perplexity", own=False)
rq2_perplexity = load_method("rq2_perplexity", own=False)

Measure = tuple[str, str, Estimate]
Row = tuple[str, str, str, str, str, str, Estimate]

_COLUMNS = ["topic", "model", "data", "variant", "group", "measure", *Estimate._fields]
_HEADLINES = {
    "sentences": [
        ("literal", "lowest"),
        ("metaphor/literal", "median_ratio"),
        ("anomaly/metaphor", "median_ratio"),
        ("all", "figurativeness"),
    ],
    "analogies": [
        ("all", "accuracy"),
        ("literal", "accuracy"),
        ("metaphor", "accuracy"),
        ("all", "accuracy_gap"),
    ],
}


def table_of(rows: Iterable[Row]) -> pd.DataFrame:
    """The table that the module's docstring describes."""
    return pd.DataFrame([(*names, *estimate) for *names, estimate in rows], columns=_COLUMNS)


def live_scores(
    model: Model, corpus: Corpus, cached_only: bool, score: Callable[..., pd.DataFrame] = score_items
) -> pd.DataFrame | None:
    """Score a corpus by the paper's convention. With `cached_only`, give None if that needs the weights."""
    corpus = replace(corpus, scoring=PLAIN_SCORING)
    if not cached_only:
        return score(model, corpus)
    with model.dry_run() as pending:
        scores = score(model, corpus)
    if pending.requests:
        run = " ".join([model.name, *(f"{name}={value}" for name, value in model.options.changed().items())])
        print(f"Leaving out {run} on {corpus.title}: it is not all in the cache.", file=sys.stderr)
        return None
    return scores


def headlines(corpus: Corpus, trials: pd.DataFrame) -> Iterator[Measure]:
    """The measures on which the paper's conclusions about this corpus rest."""
    summary = (rq1_perplexity if corpus.kind == "sentences" else rq2_perplexity).summarise(trials)
    for group, measure in _HEADLINES[corpus.kind]:
        if (estimate := lookup(summary, measure, group)).n:
            yield group, measure, estimate


def changes(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[Measure]:
    """How far two scorings of the same items differ."""
    moves = (second["perplexity"] / first["perplexity"] - 1).abs()
    moved = moves[moves > TOLERANCE]
    yield "all", "changed", Estimate(len(moved) / len(moves), n=len(moves))
    yield "all", "median_change", Estimate(moved.median() if len(moved) else math.nan, n=len(moved))
    before, after = (trials.groupby("set")["perplexity"].idxmin() for trials in (first, second))
    yield "all", "same_lowest", proportion(before == after)

"""RQ1 by perplexity: does a model find a metaphor less likely than its literal twin, and an anomaly less so?

Trials are the corpus's items with their `perplexity`. The summary has these measures:

lowest (a class)
    The share of sets in which that class scores strictly lowest, tested against chance.
ordered (all)
    The share of triples in the order literal < metaphor < anomaly, tested against one in six.
median_ratio (metaphor/literal, anomaly/metaphor)
    The median ratio within a set, with the sign test.
rank_biserial (the same groups)
    The paper's one-sided Wilcoxon test of the differences in perplexity, with its effect size.
median_ratio_logs (the same groups)
    The same median, with Wilcoxon's test of the log ratios, in which no set weighs more for scoring high.
figurativeness (all)
    Spearman's correlation of perplexity with human ratings, over `n` sentences. Its test counts sets.
q05, q25, q50, q75, q95 (a class)
    Quantiles of perplexity.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.corpora.corpus import LABELS, Corpus
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.papers.boisson.recorded import recorded_items
from metaphorlib.stats.contrasts import rank_correlation
from metaphorlib.stats.effects import median_ratio, signed_rank_test
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import contrast
from metaphorlib.studies.contract import Parameters, Study, summary_of
from metaphorlib.studies.scoring import METHOD, quantile_rows, score_items, scoring_notes, stored_scores


def by_set(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per set in the corpus's order, and a column of perplexities for each class, present or not."""
    wide = pd.DataFrame(
        {
            label: sets["perplexity"]
            for label, sets in contrast.set_means_by_label(trials, ["perplexity"]).items()
        }
    )
    return wide.reindex(index=trials["set"].unique(), columns=list(LABELS)).rename_axis(
        index="set", columns="label"
    )


def lowest_class(scores: pd.DataFrame) -> pd.Series:
    """For each row of `by_set`, the class with the strictly lowest perplexity, or "tie"."""
    alone = scores.eq(scores.min(axis="columns"), axis="index").sum(axis="columns") == 1
    return scores.idxmin(axis="columns").where(alone, "tie")


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    return summary_of([*((METHOD, *row) for row in _measures(trials)), *quantile_rows(trials)])


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    scores = by_set(trials)
    lowest, sizes = lowest_class(scores), scores.count(axis="columns")
    for label in LABELS:
        has_label = scores[label].notna()
        # Pairs mixed with triples have no one level of chance.
        chance = 1 / sizes[has_label].iloc[0] if sizes[has_label].nunique() == 1 else None
        yield label, "lowest", proportion(lowest[has_label] == label, chance)

    triples = scores.dropna()
    ordered = (triples["literal"] < triples["metaphor"]) & (triples["metaphor"] < triples["anomaly"])
    yield "all", "ordered", proportion(ordered, 1 / 6)

    for above, below in (("metaphor", "literal"), ("anomaly", "metaphor")):
        pairs = scores[[above, below]].dropna()
        yield f"{above}/{below}", "median_ratio", median_ratio(pairs[above], pairs[below])
        yield f"{above}/{below}", "median_ratio_logs", median_ratio(pairs[above], pairs[below], logs=True)
        yield f"{above}/{below}", "rank_biserial", signed_rank_test(pairs[above] - pairs[below])

    rated = trials.dropna(subset="rating")
    rho = rank_correlation(rated["rating"], rated["perplexity"], rated["set"])
    yield "all", "figurativeness", rho._replace(n=len(rated))


def _trials(model: Model, corpus: Corpus, _: Parameters) -> pd.DataFrame:
    if not corpus.items["label"].isin(LABELS).all():
        raise MetaphorlibError(
            f"{corpus.title} has sentences with no label, and this chapter compares classes. "
            "Label them, or use `metaphorlib score` for the perplexities alone."
        )
    return score_items(model, corpus)


def _outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    bits, literal = np.log2(trials["perplexity"]), trials["label"] == "literal"
    return contrast.surprisal_outcomes(trials.assign(method=METHOD, surprisal=bits, baseline=literal))


STUDY = Study(
    kind="sentences",
    needs="score",
    data=("cardillo", "jankowiak"),
    starter=("starter-two-term", "starter-four-term"),
    recording="perplexity",
    trials=_trials,
    recorded_trials=lambda model_id, corpus, _: recorded_items(model_id, corpus),
    summarise=summarise,
    outcomes=_outcomes,
    notes=lambda model, corpus, *_: scoring_notes(model, corpus),
    storage=stored_scores("rq1_perplexity", "label"),
)

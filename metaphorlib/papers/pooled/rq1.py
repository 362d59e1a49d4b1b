"""RQ1 over sets. `higher` is the share of models for which a set's first sentence is the more surprising.

penalty
    `higher`, and the `ratio` of perplexities: the median over models, then the geometric mean over sets. The
    variant "controlled" holds word frequency and length equal. The group "nearer anomaly" is the share in
    which the metaphor's log perplexity is nearer the anomaly's than the literal sentence's.
size
    The change in `higher` per tenfold in size, "overall" and "within families".
first_word
    How many of Jankowiak's sentences open in each way. For causal models, the penalty where the metaphor
    opens with a "determiner" and where it is "bare", pooled and for each model, and the "difference".
asked
    The accuracy of written labels, and how much more often metaphor is confused with anomaly than literal.
end_word
    `higher` for this book's own models, on the "sentence" and on the "end_word" that a set shares.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models import open_model
from metaphorlib.papers.audit import confounds
from metaphorlib.papers.audit.open_questions import DATA, END_WORD_MODELS
from metaphorlib.papers.audit.rescoring import Measure, Row, live_scores
from metaphorlib.papers.pooled.pools import facts_of, released, size_slopes
from metaphorlib.papers.recording import recorded_items
from metaphorlib.stats.control import controlled_mean
from metaphorlib.stats.effects import mean_test, median_ratio, welch_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.conditions import lexical_measures
from metaphorlib.studies.method import load_method
from metaphorlib.studies.run import Run
from metaphorlib.studies.scoring import score_tokens

by_sentence = load_method("rq1_identification", own=False).by_sentence

PENALTY, NONSENSE = "metaphor/literal", "anomaly/metaphor"
_OPENINGS = {
    "demonstrative": ("this", "that", "these", "those"),
    "other determiner": ("a", "an", "the", "my", "your", "his", "her", "its", "our", "their"),
}


def recorded() -> Iterator[Row]:
    """The topics that rest on the authors' released outputs."""
    for corpus in map(load_corpus, DATA):
        logs = _log_perplexities(corpus)
        yield from _penalties(corpus, logs)
        if corpus.name == "jankowiak":
            causal = logs.loc[:, facts_of(logs)["architecture"] == "causal"]
            yield from first_word(corpus.items, gaps(causal)[PENALTY])
        yield from (("asked", "all", corpus.name, "", *row) for row in _asked(corpus))


def end_word(cached_only: bool) -> Iterator[Row]:
    """The topic that rests on this book's runs, if every one of them is to be had."""
    for corpus in map(load_corpus, DATA):
        found = {}
        for name in END_WORD_MODELS:
            tokens = live_scores(model := open_model(name), corpus, cached_only, score_tokens)
            model.unload()
            if tokens is None:
                return
            found[name] = confounds.end_words(tokens).set_index(["set", "label"])
        for variant, score in (("sentence", "perplexity"), ("end_word", "end_word")):
            logs = np.log(pd.DataFrame({name: table[score] for name, table in found.items()}))
            yield from (("end_word", "all", corpus.name, variant, *row) for row in penalties(logs))


def gaps(logs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """From values by set and label, the differences within each set for each comparison that it has."""
    labels = set(logs.index.get_level_values("label"))
    pairs = {group: group.split("/") for group in (PENALTY, NONSENSE)}
    return {
        group: logs.xs(above, level="label") - logs.xs(below, level="label")
        for group, (above, below) in pairs.items()
        if above in labels
    }


def penalties(logs: pd.DataFrame) -> Iterator[Measure]:
    """`higher` and `ratio`, from log perplexities with a row per set and label and a column per model."""
    yield "all", "models", Estimate(logs.shape[1])
    found = gaps(logs)
    for group, differences in found.items():
        yield group, "higher", share_above(differences > 0, 1 / 2)
        yield group, "ratio", _exponential(mean_test(differences.median(axis="columns")))
    if NONSENSE in found:
        yield "nearer anomaly", "higher", share_above(found[PENALTY].abs() > found[NONSENSE].abs(), 1 / 2)


def share_above(hits: pd.DataFrame, chance: float) -> Estimate:
    """The mean over items of the share of models with a hit, tested against chance."""
    excess = mean_test(hits.mean(axis="columns") - chance)
    return Estimate(excess.value + chance, excess.low + chance, excess.high + chance, excess.p, excess.n)


def first_word(items: pd.DataFrame, log_ratios: pd.DataFrame) -> Iterator[Row]:
    """The topic of that name, from each set's log of metaphor ÷ literal for each model."""
    kinds = {word: kind for kind, words in _OPENINGS.items() for word in words}
    openings = items["sentence"].str.split().str[0].str.lower().map(kinds).fillna("bare")
    for (label, kind), count in pd.crosstab(items["label"], openings).stack().items():
        sentences = int((items["label"] == label).sum())
        yield "first_word", "", "jankowiak", kind, label, "sentences", Estimate(count, n=sentences)
    bare = log_ratios.index.isin(items.loc[(items["label"] == "metaphor") & (openings == "bare"), "set"])
    parts = {"determiner": log_ratios[~bare], "bare": log_ratios[bare]}
    for variant, part in parts.items():
        where = "first_word", "causal", "jankowiak", variant
        yield *where, "all", "models", Estimate(part.shape[1])
        yield *where, PENALTY, "higher", share_above(part > 0, 1 / 2)
        for model, own in part.items():
            ratio = median_ratio(np.exp(own), np.ones(len(own)))
            yield "first_word", model, "jankowiak", variant, PENALTY, "median_ratio", ratio
    shares = ((part > 0).mean(axis="columns") for part in parts.values())
    yield "first_word", "causal", "jankowiak", "difference", PENALTY, "higher", welch_test(*shares)


def _log_perplexities(corpus: Corpus) -> pd.DataFrame:
    def scores(model: str) -> pd.Series:
        return recorded_items(model, corpus).set_index(["set", "label"])["perplexity"]

    return np.log(released("perplexity", corpus.name, scores))


def _penalties(corpus: Corpus, logs: pd.DataFrame) -> Iterator[Row]:
    facts = facts_of(logs)
    pools = {"all": logs} | {kind: logs[rows.index] for kind, rows in facts.groupby("architecture")}
    for pool, part in pools.items():
        yield from (("penalty", pool, corpus.name, "raw", *row) for row in penalties(part))
    controls = gaps(lexical_measures(corpus.items["sentence"], "en").set_axis(logs.index))
    for group, differences in gaps(logs).items():
        others = controls[group].loc[differences.index, list(confounds.CONTROLS)].to_numpy().T
        ratio = _exponential(controlled_mean(differences.median(axis="columns"), *others))
        yield "penalty", "all", corpus.name, "controlled", group, "ratio", ratio
        for variant, families in (("overall", None), ("within families", facts["family"])):
            slopes = size_slopes(differences > 0, facts["parameters"], families)
            yield "size", "all", corpus.name, variant, group, "higher", mean_test(slopes)


def _asked(corpus: Corpus) -> Iterator[Measure]:
    def by_set(model: str) -> pd.Series:
        labels = by_sentence(Run("rq1_identification", f"recorded:{model}", data=corpus.name).trials())
        pairs = labels["gold"] + labels["given"]
        excess = pairs.isin(["MA", "AM"]).astype(int) - pairs.isin(["LM", "ML"])
        return labels.assign(excess=excess).groupby("set")[["correct", "excess"]].mean().unstack()

    outcomes, classes = released("identification", corpus.name, by_set), corpus.items["label"].nunique()
    yield "all", "models", Estimate(outcomes.shape[1])
    yield "all", "accuracy", share_above(outcomes.loc["correct"], 1 / classes)
    if classes == 3:
        yield "MA minus LM", "confusions", mean_test(outcomes.loc["excess"].mean(axis="columns"))


def _exponential(log: Estimate) -> Estimate:
    return Estimate(math.exp(log.value), math.exp(log.low), math.exp(log.high), log.p, log.n)

"""Is the metaphor penalty only word frequency and length? Two ways to take them out of the comparison."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.papers.audit.rescoring import Measure
from metaphorlib.stats.control import controlled_mean
from metaphorlib.stats.effects import median_ratio
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies.conditions import lexical_measures, set_means_by_label

CONTROLS = ("frequency", "words", "letters")

_COMPARISONS = (("metaphor", "literal"), ("anomaly", "metaphor"))
_END_WORD = re.compile(r"\w[\w'’-]*(?=\W*$)")


def imbalance(items: pd.DataFrame) -> Iterator[Measure]:
    """The mean difference between two classes in each of `CONTROLS`."""
    for comparison, gaps in _differences(_with_controls(items), list(CONTROLS)):
        yield from ((comparison, control, controlled_mean(gaps[control])) for control in CONTROLS)


def penalties(trials: pd.DataFrame, controlled: bool) -> Iterator[Measure]:
    """The geometric mean of the ratios of perplexity in a set; if `controlled`, at equal `CONTROLS`."""
    scored = _with_controls(trials).assign(score=np.log(trials["perplexity"]))
    for comparison, gaps in _differences(scored, ["score", *CONTROLS]):
        log = controlled_mean(gaps["score"], *(gaps[control] for control in CONTROLS if controlled))
        value, low, high = map(math.exp, log[:3])
        yield comparison, "mean_ratio", Estimate(value, low, high, log.p, log.n)


def end_words(tokens: pd.DataFrame) -> pd.DataFrame:
    """From `score_tokens`, a row per sentence of the sets that share their end word.

    `perplexity` is that of the sentence, and `end_word` is one over the probability of its end word.
    """
    rows = []
    for (name, label, sentence), own in tokens.groupby(["set", "label", "sentence"], sort=False):
        if word := _END_WORD.search(sentence):
            ends = own["token"].str.len().cumsum()
            bits = own.loc[(ends > word.start()) & (ends <= word.end()), "surprisal"].sum(skipna=False)
            rows.append((name, label, word[0].lower(), 2 ** own["surprisal"].mean(), 2**bits))
    table = pd.DataFrame(rows, columns=["set", "label", "word", "perplexity", "end_word"])
    return table[table.groupby("set")["word"].transform("nunique") == 1].drop(columns="word")


def orderings(sentences: pd.DataFrame, score: str) -> Iterator[Measure]:
    """How often, and by what median ratio, the less literal of two sentences has the higher `score`."""
    wide = sentences.pivot(index="set", columns="label", values=score)
    for above, below in _COMPARISONS:
        if above in wide and below in wide:
            pairs = wide[[above, below]].dropna()
            yield f"{above}/{below}", "higher", proportion(pairs[above] > pairs[below], 1 / 2)
            yield f"{above}/{below}", "median_ratio", median_ratio(pairs[above], pairs[below])


def _differences(sentences: pd.DataFrame, columns: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    classes = set_means_by_label(sentences, columns)
    for above, below in _COMPARISONS:
        if above in classes and below in classes:
            yield f"{above}/{below}", (classes[above] - classes[below]).dropna()


def _with_controls(items: pd.DataFrame) -> pd.DataFrame:
    return items.join(lexical_measures(items["sentence"], "en").set_axis(items.index))

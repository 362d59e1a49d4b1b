"""A control for RQ2: the same questions by perplexity, with the first pair's relation hidden.

Trials have a row per question and `method`, with its `kind`, its right `sentence` and whether it is `solved`:

intact
    As in RQ2.
one_word
    The mean log perplexity of two sentences, in each of which one word of the first pair is a placeholder.
no_words
    Both are placeholders.

The summary has each method's `accuracy` (all, literal, metaphor); and for the controls the `loss` of
accuracy, and the share of the accuracy above chance that is `retained`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.corpora.items import four_terms
from metaphorlib.models.base import Model
from metaphorlib.papers.boisson.rq2_perplexity import CHANCE
from metaphorlib.stats.effects import mean_test, ratio_of_means
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import choice
from metaphorlib.studies.contract import SMALL, Parameters, Storage, Study, outcomes_of, summary_of
from metaphorlib.studies.scoring import score_items

# What stands in for the first pair's words, in each sentence of a method.
HIDDEN: dict[str, list[dict[str, str]]] = {
    "intact": [{}],
    "one_word": [{"b": "that"}, {"a": "this"}],
    "no_words": [{"a": "this", "b": "that"}],
}


def trials(model: Model, corpus: Corpus, _: Parameters) -> pd.DataFrame:
    """Answer every question by each method."""
    items, frames = corpus.items, []
    for method, versions in HIDDEN.items():
        cost = sum(np.log(score_items(model, _with(corpus, words))["perplexity"]) for words in versions)
        solved = choice.places(cost, items["set"]) == 1
        frames.append(items[["set"]].assign(method=method, solved=solved)[items["correct"]])
    return _restored(pd.concat(frames), corpus)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    wide = trials.pivot(index=["kind", "set"], columns="method", values="solved").astype(float)
    groups = [("all", wide), *wide.groupby("kind")]
    return summary_of(row for group, questions in groups for row in _measures(group, questions))


def _with(corpus: Corpus, words: dict[str, str]) -> Corpus:
    items = corpus.items.assign(**words)
    items[["sentence", "context", "target"]] = list(map(four_terms, *(items[term] for term in "abcd")))
    return replace(corpus, items=items)


def _restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    return numbers.merge(corpus.items.loc[corpus.items["correct"], ["set", "kind", "sentence"]], on="set")


def _measures(group: str, questions: pd.DataFrame) -> Iterator[tuple[str, str, str, Estimate]]:
    intact = questions["intact"].to_numpy()
    for method in HIDDEN:
        solved = questions[method].to_numpy()
        yield method, group, "accuracy", proportion(solved, CHANCE)
        if method != "intact":
            yield method, group, "loss", mean_test(intact - solved)
            # The ratio means nothing unless there is clearly something to retain.
            if group == "all" and proportion(intact).low > CHANCE:
                yield method, group, "retained", ratio_of_means(solved - CHANCE, intact - CHANCE)


STUDY = Study(
    kind="analogies",
    needs="score",
    data=("sat",),
    starter=(),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    outcomes=lambda trials: outcomes_of(trials, "accuracy", "solved", "kind"),
    storage=Storage("beyond_association", ("set", "method"), ("solved",), _restored, SMALL),
)

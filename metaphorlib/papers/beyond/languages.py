"""Other languages: paired questions, answered by summed probability.

Trials are those of `pairs`, with the number of `tokens` in a question's two options. The summary has
`accuracy`, `ordered`, `tied` and `tokens_per_word`, all for the group "all".
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import Corpus, whole_texts
from metaphorlib.corpora.published import LANGUAGES
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.papers.beyond import pairs
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies import asking, choice
from metaphorlib.studies.asking import Prompted
from metaphorlib.studies.contract import SMALL, Storage, Study, outcomes_of, summary_of
from metaphorlib.studies.wordings import Wording


def trials(model: Model, corpus: Corpus, _: Prompted, wording: Wording) -> pd.DataFrame:
    """Score both options of every question, in each pair that the model has tokens for."""
    items = corpus.items
    readable = (pd.Series(whole_texts(items)) + " " + items["text"]).map(model.can_read)
    items = items[readable.groupby(items["set"]).transform("all")].reset_index(drop=True)
    if items.empty:
        raise MetaphorlibError(
            f"{model.name} lacks tokens for every pair of {corpus.title}. Try another model."
        )
    corpus = replace(corpus, items=items)
    options = choice.option_tokens(model, corpus, wording).groupby("item")["surprisal"]
    questions = pairs.with_margins(corpus, -options.sum())
    return questions.assign(
        tokens=questions["number"].map(options.size().groupby(corpus.items["number"]).sum())
    )


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials. A word runs from space to space."""
    words = (trials["right"] + " " + trials["wrong"]).str.split().str.len().sum()
    measures = {
        "accuracy": asking.accuracy_by_set(trials, 0.5),
        **pairs.orderings(trials),
        "tokens_per_word": Estimate(trials["tokens"].sum() / words, n=trials["set"].nunique()),
    }
    return summary_of(("summed", "all", *row) for row in measures.items())


def _notes(model: Model, corpus: Corpus, parameters: Prompted, trials: Any) -> Iterator[str]:
    if trials is not None and (count := corpus.sets - trials["set"].nunique()):
        yield f"Pairs left out because the model has no token for one of their characters: {count:,}."


STUDY = Study(
    kind="choice",
    needs="score",
    data=("figqa", *(f"mabl-{code}" for code in LANGUAGES)),
    starter=(),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=Prompted,
    materials=pairs.materials,
    outcomes=lambda trials: outcomes_of(trials.assign(group="all"), "accuracy", "correct", "group"),
    notes=_notes,
    storage=Storage(
        "beyond_languages", ("set", "number"), ("margin", "correct", "tokens"), pairs.restored, SMALL
    ),
)

"""What `text` and `novelty` share: a contrast whose sentences are all read from a start token."""

from collections.abc import Callable, Iterator

import pandas as pd

from metaphorlib.corpora.cells import label_key
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models.base import Model
from metaphorlib.studies import contrast
from metaphorlib.studies.contract import SMALL, Parameters, Storage, Study, outcomes_of
from metaphorlib.studies.lexical import list_fits
from metaphorlib.studies.scoring import scoring_notes


def described(corpus: Corpus) -> pd.DataFrame:
    """The contrast's design, with labels in lower case and each sentence's `place` in its set."""
    design = contrast.design_of(corpus, by_word=corpus.items["critical"].notna().any(), language="en")
    labels = design["label"].map(lambda label: str(label_key(label)))
    return design.assign(label=labels, place=design.groupby("set").cumcount() + 1)


def scored(model: Model, corpus: Corpus, parameters: Parameters, design: pd.DataFrame) -> pd.DataFrame:
    """Return the design with its `surprisal`."""
    return design.join(contrast.trials(model, corpus, parameters, design, from_start=True)["surprisal"])


def notes(model: Model, corpus: Corpus, *_: object) -> Iterator[str]:
    """What a reader must know about this kind of model's scores."""
    yield from scoring_notes(model, corpus, by_word=corpus.items["critical"].notna().any())
    if not list_fits(corpus.items["sentence"], "en"):
        yield (
            "The words do not seem to be English, so no estimate is controlled for frequency. "
            "The chapter contrast has the parameter language."
        )
    if not model.takes_start_token:
        yield "A server cannot be given a start token, so each sentence is scored after a line break."


def study(
    name: str,
    data: tuple[str, ...],
    design_of: Callable[[Corpus], pd.DataFrame],
    summarise: Callable[[pd.DataFrame], pd.DataFrame],
    notes: Callable[..., Iterator[str]] = notes,
) -> Study:
    """The study whose trials are this design, `scored`. The library stores their surprisals under `name`."""
    keys = ("set", "place")

    def restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
        return design_of(corpus).merge(numbers, on=list(keys), validate="1:1")

    return Study(
        kind="contrast",
        needs="score",
        data=data,
        starter=(),
        recording="",
        trials=scored,
        recorded_trials=None,
        summarise=summarise,
        materials=lambda corpus, *_: {"design": design_of(corpus)},
        outcomes=lambda trials: outcomes_of(trials.drop(columns="method"), "surprisal", "surprisal", "label"),
        notes=notes,
        storage=Storage(name, keys, ("surprisal",), restored, SMALL),
    )

"""Three accidents in Boisson et al.'s released perplexities, each measured against a clean live run.

The variant "published" rests on the released scores, and "correct" on the live ones. Every corpus
is scored, so those that an accident should not touch serve as its control.
"""

from collections.abc import Iterator

import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models import open_model
from metaphorlib.models.base import Model
from metaphorlib.papers.audit import quirks
from metaphorlib.papers.audit.rescoring import Row, changes, headlines, live_scores, table_of
from metaphorlib.papers.recording import recorded_items

BERT = "google-bert/bert-base-cased"
ACCIDENTS = {
    "word_pieces": (BERT,),
    "context_space": ("google/flan-t5-small", "google/flan-t5-base"),
    "trailing_spaces": ("openai-community/gpt2",),
}
DATA = ("cardillo", "jankowiak", "sat")


def results(cached_only: bool) -> pd.DataFrame:
    """The accidents, then the lesser `quirks`, in the table that `rescoring` describes."""
    corpora = [load_corpus(name) for name in DATA]
    rows: list[Row] = []
    for accident, names in ACCIDENTS.items():
        for model in map(open_model, names):
            rows += [row for corpus in corpora for row in measured(accident, model, corpus, cached_only)]
            model.unload()
    return table_of([*rows, *quirks.rows()])


def measured(accident: str, model: Model, corpus: Corpus, cached_only: bool) -> Iterator[Row]:
    """One model's rows on one corpus. Those of the published scores need no weights."""
    where = accident, model.name, corpus.name
    published = recorded_items(model.name, corpus)
    yield from ((*where, "published", *measure) for measure in headlines(corpus, published))
    if (correct := live_scores(model, corpus, cached_only)) is not None:
        for measure in (*headlines(corpus, correct), *changes(published, correct)):
            yield *where, "correct", *measure

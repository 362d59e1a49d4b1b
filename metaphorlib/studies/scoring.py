"""The scores of a corpus's sentences: whole, by token and by word."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from metaphorlib.corpora.corpus import KINDS, LABELS, Corpus, after
from metaphorlib.errors import ItemError, MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.models.words import Span
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.contract import Storage, naming_sets

METHOD = "perplexity"
QUANTILES = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}

# Boisson et al. try the copulas in this order, wherever they stand in the sentence.
_COPULAS = ("is", "was", "were", "are")
_ANALOGY_PREFIX = "generate analogy: "


def score_items(model: Model, corpus: Corpus, *, from_start: bool = False) -> pd.DataFrame:
    """The corpus's items, labelled or not, with a `perplexity` column. Recorded outputs give their own."""
    if hasattr(model, "scored_items"):
        return model.scored_items(corpus)
    with _scoring(model, corpus):
        texts, contexts, separators = _passages(model, corpus, from_start)
        joined = {"separator": separators} if separators else {}
        return corpus.items.assign(perplexity=model.perplexity(texts, contexts, **joined))


def stored_scores(table: str, key: str) -> Storage:
    """How the library stores `score_items`, given the column that tells a set's items apart."""
    return Storage(
        table,
        ("set", key),
        ("perplexity",),
        lambda numbers, corpus: corpus.items.merge(numbers, on=["set", key], how="left", validate="1:1"),
    )


def score_tokens(model: Model, corpus: Corpus) -> pd.DataFrame:
    """The surprisal, in bits, of each token of each sentence in a corpus, as `Model.surprisal` gives it.

    Each row has its sentence's `set`, `label` and `sentence`, the `context` if the model was given one,
    and the other columns of a user's file.
    """
    with _scoring(model, corpus):
        texts, contexts, separators = _passages(model, corpus)
        tokens = model.surprisal(texts, contexts, separator=separators)
    sentences = corpus.items[["set", "label", "sentence"]].assign(context=contexts)
    return corpus.with_extra(tokens.join(sentences.reset_index(drop=True), on="item"))


def score_words(model: Model, corpus: Corpus, *, from_start: bool = False) -> pd.DataFrame:
    """The surprisal of each word of each sentence in a corpus, as `Model.word_surprisal` gives it.

    Each row has its sentence's `set`, `label` and `sentence`, and the other columns of a user's file.
    Critical words are marked if the corpus was loaded with `kind="contrast"`. With `from_start`, a causal
    model reads a start token first, whatever its options, and so scores the first word too.
    """
    items = corpus.items
    with _scoring(model, corpus):
        texts, contexts, separators = _passages(model, corpus, from_start)
        spans = list(map(_critical_span, range(len(texts)), items.to_dict("records"), texts))
        words = model.word_surprisal(texts, contexts, separator=separators, critical=spans)
    return corpus.with_extra(words.join(items[["set", "label", "sentence"]], on="item"))


def scoring_notes(model: Model, corpus: Corpus, by_word: bool = False) -> Iterator[str]:
    """What a reader must know about this kind of model's scores of these sentences."""
    if model.architecture == "encoder-decoder":
        given = corpus.items.reindex(columns=["context", "preceding"])
        if corpus.origin == "user" and (split := given.isna().all(axis="columns").sum()):
            yield (
                f"An encoder-decoder needs two halves, so {split:,} of the sentences are split after the "
                "English is, was, were or are. To choose the place, give the columns context and target."
            )
        if by_word:
            yield "An encoder-decoder scores only its decoder's half, with no word-boundary correction."
    elif by_word and model.architecture == "masked":
        yield "A masked model gives pseudo-surprisal, hiding a word's later pieces too, with no correction."
    elif by_word and not model.corrects_word_boundaries:
        yield "A server gives only its tokens' own probabilities, so there is no word-boundary correction."


def quantile_rows(trials: pd.DataFrame) -> Iterator[tuple[str, str, str, Estimate]]:
    """Summary rows for a box plot of each class's perplexities."""
    for label in LABELS:
        scores = trials.loc[trials["label"] == label, "perplexity"].to_numpy()
        if scores.size:
            for name, value in zip(QUANTILES, np.quantile(scores, list(QUANTILES.values())), strict=True):
                yield METHOD, label, name, Estimate(float(value), n=scores.size)


@contextmanager
def _scoring(model: Model, corpus: Corpus) -> Iterator[None]:
    """Give the model the corpus's scoring defaults for a while, and name the set in any complaint."""
    own = model.options
    model.options = own.with_defaults(corpus.scoring)
    try:
        with naming_sets(corpus, list(corpus.items["set"])):
            yield
    finally:
        model.options = own


def _passages(
    model: Model, corpus: Corpus, from_start: bool = False
) -> tuple[list[str], list[Any] | None, list[Any] | None]:
    """The texts to score, with their contexts and separators if there are any."""
    if "sentence" not in corpus.items:
        raise MetaphorlibError(
            f"{corpus.title} holds {KINDS[corpus.kind]}, which are for the chapter choice."
        )
    items = corpus.items.reindex(columns=["sentence", "context", "target", "preceding", "separator"])
    items = items.astype(object).where(items.notna(), None)
    if model.architecture != "encoder-decoder":
        preceded = items["preceding"].any()
        contexts, separators = (
            list(items[name]) if preceded else None for name in ("preceding", "separator")
        )
        if from_start:
            contexts = [text or "" for text in items["preceding"]]
        return list(items["sentence"]), contexts, separators
    prefix = _ANALOGY_PREFIX if corpus.kind == "analogies" else ""
    halves = list(map(_halves, range(len(items)), items.itertuples()))
    return [target for _, target in halves], [prefix + context.strip() for context, _ in halves], None


def _halves(index: int, item: Any) -> tuple[str, str]:
    if item.context:
        return after(item.preceding, item.context, item.separator), item.target
    return (item.preceding, item.sentence) if item.preceding else _split_at_copula(index, item.sentence)


def _critical_span(index: int, item: dict[str, Any], text: str) -> Span | None:
    """Where the critical word is in the part of its sentence that is scored."""
    if pd.isna(item.get("critical")):
        return None
    start = int(item["offset"]) - item["sentence"].rindex(text)
    if not 0 <= start <= len(text) - len(item["critical"]):
        reason = "has its critical word in the half that an encoder reads. Use a causal or masked model."
        raise ItemError(index, item["sentence"], reason)
    return start, start + len(item["critical"])


def _split_at_copula(index: int, sentence: str) -> tuple[str, str]:
    for copula in _COPULAS:
        subject, found, target = sentence.partition(f" {copula} ")
        if found:
            return f"{subject} {copula}", target.strip()
    raise ItemError(
        index,
        sentence,
        "has no 'is', 'was', 'were' or 'are' at which to split it for an encoder-decoder. "
        "Give its halves in the columns context and target, or use a causal or masked model.",
    )

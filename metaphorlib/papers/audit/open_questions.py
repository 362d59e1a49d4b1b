"""What the papers left open, in the table that `rescoring` describes. Its topics are:

imbalance
    How the classes differ in word frequency and length. It has no model.
control
    Each recorded model's penalty, as the variants "raw" and "controlled".
end_word
    Live models' penalties on the "sentence" and on its "end_word" alone.
first_token, full_stop, four_bit, masking
    A live model's findings under the "default" method, and with that one choice "changed".
correction
    The recorded models' tests, with their p-values "uncorrected" and under each correction.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import pingouin as pg

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.corpora.download import manifest
from metaphorlib.models import open_model
from metaphorlib.papers.audit import confounds
from metaphorlib.papers.audit.rescoring import Row, changes, headlines, live_scores, table_of
from metaphorlib.papers.recording import recorded_items
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies import summaries
from metaphorlib.studies.scoring import score_tokens


class Choice(NamedTuple):
    """A choice of method: the model and data on which it is tried, and the options that change it."""

    model: str
    data: tuple[str, ...]
    options: dict[str, Any]


DATA = ("cardillo", "jankowiak")
CHOICES = {
    "first_token": Choice("openai-community/gpt2", DATA, {"score_first_token": True}),
    "full_stop": Choice("openai-community/gpt2", DATA, {}),
    "four_bit": Choice("openai-community/gpt2", DATA, {"quantize": "4bit"}),
    "masking": Choice("FacebookAI/roberta-base", ("jankowiak",), {"masking": "within-word"}),
}
# Encoder-decoders are not here, because their scores leave out the subject already.
END_WORD_MODELS = (
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
)
_CORRECTIONS = {"holm": "holm", "benjamini-hochberg": "fdr_bh"}
# A family is one of these tests, on one corpus, over all the models.
_TESTS = {
    "rq1_perplexity": ["median_ratio", "figurativeness"],
    "rq2_perplexity": ["accuracy", "accuracy_gap", "ratio_of_medians"],
}


def results(cached_only: bool) -> pd.DataFrame:
    """Every topic. With `cached_only`, rows that would need a model's weights are left out."""
    corpora = [load_corpus(name) for name in DATA]
    rows: list[Row] = []
    for corpus in corpora:
        rows += [("imbalance", "", corpus.name, "raw", *gap) for gap in confounds.imbalance(corpus.items)]
        released = manifest().query("kind == 'perplexity' and dataset == @corpus.name")["model"]
        rows += [row for name in released for row in control(name, corpus)]
        rows += [row for name in END_WORD_MODELS for row in end_word(name, corpus, cached_only)]
        for topic in (topic for topic, choice in CHOICES.items() if corpus.name in choice.data):
            rows += method(topic, corpus, cached_only)
    for chapter, measures in _TESTS.items():
        stored = summaries.load_summaries(chapter, own=False).query("source == 'recorded'")
        tests = _with_the_papers_tests(stored)
        tests = tests[tests["measure"].isin(measures)]
        rows += correction(tests[(tests["measure"] != "accuracy") | (tests["group"] == "all")])
    return table_of(rows)


def control(name: str, corpus: Corpus) -> Iterator[Row]:
    """A recorded model's penalties, before and after the control for frequency and length."""
    trials = recorded_items(name, corpus)
    for variant in ("raw", "controlled"):
        for measure in confounds.penalties(trials, controlled=variant == "controlled"):
            yield "control", name, corpus.name, variant, *measure


def end_word(name: str, corpus: Corpus, cached_only: bool) -> Iterator[Row]:
    """A live model's penalties on whole sentences and on end words, over the same sets."""
    model = open_model(name)
    tokens = live_scores(model, corpus, cached_only, score_tokens)
    model.unload()
    if tokens is not None:
        sentences = confounds.end_words(tokens)
        for variant, score in (("sentence", "perplexity"), ("end_word", "end_word")):
            for measure in confounds.orderings(sentences, score):
                yield "end_word", name, corpus.name, variant, *measure


def method(topic: str, corpus: Corpus, cached_only: bool) -> Iterator[Row]:
    """The findings with and without one of `CHOICES`, if both runs are to be had."""
    name, _, options = CHOICES[topic]
    edited = _with_full_stops_swapped(corpus) if topic == "full_stop" else corpus
    default = live_scores(open_model(name), corpus, cached_only)
    changed = live_scores(open_model(name, **options), edited, cached_only)
    if default is not None and changed is not None:
        where = topic, name, corpus.name
        yield from ((*where, "default", *measure) for measure in headlines(corpus, default))
        for measure in (*headlines(corpus, changed), *changes(default, changed)):
            yield *where, "changed", *measure


def correction(tests: pd.DataFrame) -> Iterator[Row]:
    """Rows of recorded summaries, with each family's p-values as they were and under both corrections."""
    for (data, group, measure), family in tests.dropna(subset="p").groupby(["data", "group", "measure"]):
        adjusted = {name: pg.multicomp(family["p"], method=how)[1] for name, how in _CORRECTIONS.items()}
        for variant, p_values in ({"uncorrected": family["p"]} | adjusted).items():
            for test, p in zip(family.itertuples(), p_values, strict=True):
                estimate = Estimate(test.value, p=p, n=test.n)
                yield "correction", test.paper_id, data, variant, group, measure, estimate


def _with_the_papers_tests(stored: pd.DataFrame) -> pd.DataFrame:
    """Give each ratio the p-value of the paper's rank test, which a summary keeps in `rank_biserial`."""
    keys = ["run", "data", "group"]
    papers = stored[stored["measure"] == "rank_biserial"].set_index(keys)["p"].rename("papers")
    ratios = stored["measure"].isin(["median_ratio", "ratio_of_medians"])
    return stored.assign(p=stored["p"].mask(ratios, stored.join(papers, on=keys)["papers"]))


def _with_full_stops_swapped(corpus: Corpus) -> Corpus:
    """No full stops if most sentences have one, and otherwise one on every sentence."""
    sentences = corpus.items["sentence"]
    ending = "" if sentences.str.endswith(".").mean() > 0.5 else "."
    return replace(corpus, items=corpus.items.assign(sentence=sentences.str.rstrip(". ") + ending))

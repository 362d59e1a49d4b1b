"""RQ2 over questions. A variant is a method: "perplexity", "asked", or the first minus the second.

The measure `lead` is literal minus metaphoric accuracy, by Welch's test on the questions' mean scores.

lead
    For each method over all its models, with each kind's `accuracy`.
interaction
    The same for the models that did both, then the "difference" in lead with each model left out in turn.
size
    The change in the lead by perplexity, and in each kind's accuracy, per tenfold in size.
graded
    The change in accuracy per point of the annotators' mean rating (`slope`), the lead between the questions
    on which they were `unanimous`, and the `accuracy` at each mean rating.
annotators
    Their mean pairwise `correlation`, and how many questions of each kind they rated `unanimous`ly.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.published import sat_ratings
from metaphorlib.papers.audit.rescoring import Measure, Row
from metaphorlib.papers.pooled.pools import facts_of, released, size_slopes
from metaphorlib.papers.recording import recorded_items
from metaphorlib.stats.control import slope
from metaphorlib.stats.effects import mean_test, welch_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.method import load_method

recorded_choices = load_method("rq2_choice", own=False).recorded_choices
KINDS = load_method("rq2_perplexity", own=False).KINDS
by_question = load_method("rq2_perplexity", own=False).by_question

_EXTREMES = {"literal": 0, "metaphor": 2}


def recorded() -> Iterator[Row]:
    """Every topic, from the authors' released outputs."""
    sat = load_corpus("sat")
    kinds = sat.items.groupby("set")["kind"].first()
    scored = released("perplexity", "sat", lambda model: by_question(recorded_items(model, sat))["solved"])
    asked = released(
        "sat_choice", "sat", lambda model: recorded_choices(model, sat).groupby("set")["correct"].mean()
    )
    scored, asked = (table.loc[kinds.index].astype(float) for table in (scored, asked))
    yield from leads(scored, asked, kinds)
    facts = facts_of(scored)
    for variant, families in (("overall", None), ("within families", facts["family"])):
        slopes = size_slopes(scored, facts["parameters"], families)
        yield from (("size", "all", "sat", variant, *row) for row in by_kind(slopes, kinds))
    raters = sat_ratings().set_index("set").filter(like="Rater")
    ratings = raters.mean(axis="columns")[kinds.index]
    yield from (("annotators", "", "sat", "", *row) for row in _agreement(raters, ratings, kinds))
    methods = {"perplexity": scored, "asked": asked, "difference": (scored - asked).dropna(axis="columns")}
    for variant, table in methods.items():
        yield from (("graded", "all", "sat", variant, *row) for row in graded(table, ratings))


def leads(scored: pd.DataFrame, asked: pd.DataFrame, kinds: pd.Series) -> Iterator[Row]:
    """The topics `lead` and `interaction`, from each method's scores by question and model."""
    both = list(scored.columns.intersection(asked.columns))
    difference = scored[both] - asked[both]
    topics = {
        "lead": {"perplexity": scored, "asked": asked},
        "interaction": {"perplexity": scored[both], "asked": asked[both], "difference": difference},
    }
    for topic, methods in topics.items():
        for variant, table in methods.items():
            yield topic, "all", "sat", variant, "all", "models", Estimate(table.shape[1])
            for row in by_kind(table.mean(axis="columns"), kinds):
                yield topic, "all", "sat", variant, *row
    for model in both:
        rest = difference.drop(columns=model).mean(axis="columns")
        yield "interaction", f"without {model}", "sat", "difference", "all", "lead", _lead(rest, kinds)


def by_kind(scores: pd.Series, kinds: pd.Series) -> Iterator[Measure]:
    """The mean of a score for each kind of question, and the literal ones' lead."""
    for kind in KINDS:
        yield kind, "accuracy", mean_test(scores[kinds == kind])
    yield "all", "lead", _lead(scores, kinds)


def graded(table: pd.DataFrame, ratings: pd.Series) -> Iterator[Measure]:
    """The topic of that name, for one method."""
    scores = table.mean(axis="columns")
    yield "all", "slope", slope(ratings, scores)
    yield "all", "unanimous", welch_test(*(scores[ratings == end] for end in _EXTREMES.values()))
    for rating, own in scores.groupby(ratings):
        yield f"{rating:g}", "accuracy", mean_test(own)


def _lead(scores: pd.Series, kinds: pd.Series) -> Estimate:
    return welch_test(*(scores[kinds == kind] for kind in KINDS))


def _agreement(raters: pd.DataFrame, ratings: pd.Series, kinds: pd.Series) -> Iterator[Measure]:
    pairs = raters.corr("spearman").to_numpy()[np.triu_indices(raters.shape[1], 1)]
    yield "all", "correlation", Estimate(float(pairs.mean()), n=len(raters))
    for kind, end in _EXTREMES.items():
        own = ratings[kinds == kind]
        yield kind, "unanimous", Estimate(int((own == end).sum()), n=len(own))

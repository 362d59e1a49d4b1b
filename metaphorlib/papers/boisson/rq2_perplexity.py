"""RQ2 by perplexity: is an analogy harder to pick out of five options when it is a metaphor?

It is a choice by probability. Trials are the corpus's items with their `perplexity`.
The summary has these measures:

accuracy (all, literal, metaphor)
    The share of questions whose correct option scores strictly lowest, tested against one in five.
accuracy_gap (all)
    Literal accuracy minus metaphoric, with Fisher's exact test.
median_ratio (anomaly/literal, anomaly/metaphor)
    The median ratio of the best distractor to the correct option, with the sign test.
ratio_of_medians (metaphor/literal)
    Correct metaphoric options over correct literal ones, with Price and Bonett's test.
rank_biserial (those three groups)
    The paper's tests, with their effect sizes: Wilcoxon's one-sided test that the correct option is lower
    than the best distractor, and Mann and Whitney's of the two kinds of correct option.
q05, q25, q50, q75, q95 (a class)
    Quantiles of perplexity. The anomalies are all four distractors of every question.
"""

from collections.abc import Iterator

import pandas as pd

from metaphorlib.papers.boisson.recorded import recorded_items
from metaphorlib.stats.effects import (
    median_ratio,
    proportion_gap,
    rank_sum_test,
    ratio_of_medians,
    signed_rank_test,
)
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import choice
from metaphorlib.studies.contract import Study, summary_of
from metaphorlib.studies.scoring import METHOD, quantile_rows, score_items, stored_scores

CHANCE = 1 / 5
# The classes of question, with their adjectives.
KINDS = {"literal": "literal", "metaphor": "metaphoric"}


def by_question(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per question, setting its correct option against the distractor of lowest perplexity.

    The columns are `kind`, `sentence`, `perplexity`, `distractor`, `distractor_perplexity`,
    `rank` (the correct option's, from 1) and `solved`. A tie goes against the correct option.
    """
    answers = trials[trials["correct"]].set_index("set")[["kind", "sentence", "perplexity"]]
    distractors = trials[~trials["correct"]].sort_values("perplexity", kind="stable")
    best = distractors.drop_duplicates("set").set_index("set")
    rank = choice.rank_options(trials["perplexity"], trials["set"])[trials["correct"]].to_numpy()
    return answers.assign(
        distractor=best["sentence"], distractor_perplexity=best["perplexity"], rank=rank, solved=rank == 1
    )


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    return summary_of([*((METHOD, *row) for row in _measures(by_question(trials))), *quantile_rows(trials)])


def _measures(questions: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    literal, metaphor = (questions[questions["kind"] == kind] for kind in ("literal", "metaphor"))
    for group, asked in (("all", questions), ("literal", literal), ("metaphor", metaphor)):
        yield group, "accuracy", proportion(asked["solved"], CHANCE)
    yield "all", "accuracy_gap", proportion_gap(literal["solved"], metaphor["solved"])

    for kind, asked in (("literal", literal), ("metaphor", metaphor)):
        distractor, correct = asked["distractor_perplexity"], asked["perplexity"]
        yield f"anomaly/{kind}", "median_ratio", median_ratio(distractor, correct)
        yield f"anomaly/{kind}", "rank_biserial", signed_rank_test(distractor - correct)
    correct_options = metaphor["perplexity"], literal["perplexity"]
    yield "metaphor/literal", "ratio_of_medians", ratio_of_medians(*correct_options)
    yield "metaphor/literal", "rank_biserial", rank_sum_test(*correct_options)


def _outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    questions = by_question(trials).reset_index()
    return choice.accuracy_outcomes(questions.assign(method=METHOD, correct=questions["solved"]), "kind")


STUDY = Study(
    kind="analogies",
    needs="score",
    data=("sat",),
    starter=("starter-analogies",),
    recording="perplexity",
    trials=lambda model, corpus, _: score_items(model, corpus),
    recorded_trials=lambda model_id, corpus, _: recorded_items(model_id, corpus),
    summarise=summarise,
    outcomes=_outcomes,
    storage=stored_scores("rq2_perplexity", "option"),
)

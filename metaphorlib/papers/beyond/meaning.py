"""What does it mean? Paired questions, answered by probability and by asking.

Trials are those of `pairs` for the methods summed, per_token and calibrated, and a choice's for generated
and forced. The group "asked" is the sample of pairs that the model was asked about. The summary has:

accuracy (all, asked)
    With the pair as the unit. An unparsed written answer is wrong. Ties and missing forced choices are
    left out.
ordered, tied (all, asked)
    For the method summed, as `pairs` defines them.
unparsed, first (asked)
    The share of answers that name no option, and of choices that are of the first.
gain (asked)
    The accuracy of a way of asking, less that of the calibrated probability.
"""

from collections.abc import Iterator

import pandas as pd
from pydantic import PositiveInt

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models.base import Model
from metaphorlib.papers.beyond import pairs
from metaphorlib.stats.clustered import clustered_proportion
from metaphorlib.stats.effects import mean_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies import asking, choice
from metaphorlib.studies.contract import SMALL, Storage, Study, outcomes_of, summary_of
from metaphorlib.studies.wordings import Wording

BY_PROBABILITY = ("summed", "per_token", "calibrated")

_COLUMNS = [
    "method",
    "set",
    "number",
    "question",
    "right",
    "wrong",
    "position",
    "margin",
    "chosen",
    "correct",
]


class MeaningParameters(asking.Asking):
    """Asking is slow, so it is kept to a seeded sample of `asked_sets` pairs."""

    asked_sets: PositiveInt = 100


def trials(model: Model, corpus: Corpus, parameters: MeaningParameters, wording: Wording) -> pd.DataFrame:
    """Answer in each way that the model allows."""
    frames = []
    if "score" in model.abilities:
        scores = choice.option_scores(model, corpus, wording)
        frames += [pairs.with_margins(corpus, scores[name]).assign(method=name) for name in BY_PROBABILITY]
    if "generate" in model.abilities:
        sample = corpus.sample(parameters.asked_sets)
        asked = choice.ask_questions(model, sample, parameters, wording, baseline=False)
        frames.append(asked.merge(pairs.described(sample)[["number", "right", "wrong"]], on="number"))
    return pd.concat(frames, ignore_index=True).reindex(columns=[*_COLUMNS, *asking.ANSWER_COLUMNS])


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    return summary_of(_measures(choice.mask_unread_choices(trials)))


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, str, str, Estimate]]:
    scored = trials["method"].isin(BY_PROBABILITY)
    asked = trials[trials["set"].isin(trials.loc[~scored, "set"])]
    by_pair = asked.groupby(["set", "method"])["correct"].mean().unstack()
    for group, part in (("all", trials[scored]), ("asked", asked)):
        for method, rows in part.groupby("method", sort=False):
            yield method, group, "accuracy", asking.accuracy_by_set(rows, 0.5)
            if method == "summed":
                yield from ((method, group, *row) for row in pairs.orderings(rows).items())
            if method in BY_PROBABILITY:
                continue
            read = rows.dropna(subset="chosen")
            yield method, group, "unparsed", clustered_proportion(rows["chosen"].isna(), rows["set"])
            yield method, group, "first", clustered_proportion(read["chosen"] == 1, read["set"], 0.5)
            if "calibrated" in by_pair:
                yield method, group, "gain", mean_test((by_pair[method] - by_pair["calibrated"]).dropna())


def _outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    return outcomes_of(choice.mask_unread_choices(trials).assign(group="all"), "accuracy", "correct", "group")


STUDY = Study(
    kind="choice",
    needs=None,
    data=("figqa",),
    starter=(),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=MeaningParameters,
    materials=pairs.materials,
    outcomes=_outcomes,
    notes=lambda model, corpus, parameters, trials: choice.notes(
        model, corpus, choice.ChoiceParameters(prompts=parameters.prompts), trials
    ),
    storage=Storage(
        "beyond_meaning",
        ("set", "number", "method", "position"),
        ("margin", "chosen", "correct", "finish"),
        pairs.restored,
        SMALL,
    ),
)

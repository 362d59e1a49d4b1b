"""Knows, prefers, says: three ways in which a model may tell a metaphor from its literal twin.

Trials have a row per pair and `method`, whose `outcome` is 1 if that found the metaphor and 0.5 in a tie:

probe, shuffled, static
    From `linear_probe`: at the layer that it chose, with shuffled labels, and on the static embeddings.
layer N
    The same probe at one layer.
transfer, transfer_static
    As probe and static, but trained on another corpus.
perplexity
    Whether the metaphor's is the higher.
forced
    The mean of two forced choices, one in each order. Only a sample of the pairs is asked about.

The summary has each method's `accuracy` on "all" pairs and on those "asked", and the `lead` of some over
others.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from metaphorlib.corpora import Corpus, load_corpus
from metaphorlib.corpora.corpus import as_frame
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.stats.clustered import clustered_proportion
from metaphorlib.stats.effects import mean_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.stats.probe import linear_probe
from metaphorlib.studies import choice
from metaphorlib.studies.asking import Asking
from metaphorlib.studies.contract import SMALL, Parameters, Storage, Study, outcomes_of, summary_of
from metaphorlib.studies.scoring import score_items
from metaphorlib.studies.wordings import load_wording

FEWEST_PAIRS = 20

_TWINS = ["metaphor", "literal"]
_LEADS = [("probe", "static"), ("transfer", "transfer_static"), ("probe", "perplexity"), ("probe", "forced")]


class ProbeParameters(Parameters):
    """With no `trained_on`, transfer is from Cardillo, or to Cardillo from Jankowiak."""

    asked_sets: PositiveInt = 100
    question: str = "Which of these sentences is a metaphor?"
    trained_on: str | None = None

    def files(self) -> list[str]:
        return [self.trained_on] if self.trained_on and "." in self.trained_on else []


def twins(corpus: Corpus) -> pd.DataFrame:
    """A row per set, with its `metaphor` and its `literal` sentence."""
    wide = corpus.items.pivot(index="set", columns="label", values="sentence")
    return wide.reindex(index=corpus.items["set"].unique(), columns=_TWINS).rename_axis(columns=None)


def materials(corpus: Corpus, parameters: ProbeParameters, encoding: str | None) -> dict[str, Any]:
    """The corpus that transfer starts from. It is sampled if this one is."""
    name = parameters.trained_on or ("jankowiak" if corpus.name == "cardillo" else "cardillo")
    other = load_corpus(name, limit=corpus.sets if corpus.sampled else None, encoding=encoding)
    if other.kind != "sentences" or other.total_sets < FEWEST_PAIRS:
        raise MetaphorlibError(
            f"trained_on must name {FEWEST_PAIRS} or more sets of sentences, unlike {name}."
        )
    if other.items["sentence"].str.casefold().isin(corpus.items["sentence"].str.casefold()).any():
        raise MetaphorlibError(
            f"{corpus.title} shares sentences with {name}. Set trained_on to another corpus."
        )
    for one in (one for one in (corpus, other) if "preceding" in one.items):
        raise MetaphorlibError(f"{one.title} has preceding text, which the probe does not read. Remove it.")
    return {"other": other}


def trials(model: Model, corpus: Corpus, parameters: ProbeParameters, other: Corpus) -> pd.DataFrame:
    """Every method's outcome for every pair. Too few pairs to train on get no probe."""
    pairs = twins(corpus)
    outcomes = _probed(model, pairs, twins(other)) if len(pairs) >= FEWEST_PAIRS else {}
    paired = replace(corpus, items=corpus.items[corpus.items["label"].isin(_TWINS)])
    scores = score_items(model, paired).pivot(index="set", columns="label", values="perplexity")
    outcomes["perplexity"] = (np.sign(scores["metaphor"] - scores["literal"]) + 1) / 2
    if "choose" in model.abilities:
        outcomes["forced"] = _asked(model, corpus.sample(parameters.asked_sets), parameters.question)
    table = pd.DataFrame(outcomes, index=pairs.index).reset_index()
    return _restored(table.melt("set", var_name="method", value_name="outcome").dropna(), corpus)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    wide = trials.pivot(index="set", columns="method", values="outcome")[trials["method"].unique()]
    return summary_of(_measures(wide))


def _probed(model: Model, pairs: pd.DataFrame, others: pd.DataFrame) -> dict[str, Any]:
    texts = pd.concat([pairs, others]).to_numpy().ravel()
    states = model.hidden_states(list(texts))
    if model.pending is not None:
        return {}
    (own, other), (own_static, other_static) = (
        np.split(array.reshape(len(texts) // 2, 2, -1, array.shape[-1]), [len(pairs)]) for array in states
    )
    probed = linear_probe(own)
    return {
        "probe": probed.outcome,
        "static": linear_probe(own_static).outcome,
        "shuffled": probed.shuffled,
        "transfer": linear_probe(other, own).outcome,
        "transfer_static": linear_probe(other_static, own_static).outcome,
    } | {f"layer {layer}": outcome for layer, outcome in enumerate(probed.by_layer.T)}


def _asked(model: Model, corpus: Corpus, question: str) -> pd.Series:
    items = as_frame(
        {"set": name, "label": "", "number": number, "preceding": None, "question": question}
        | {"option": option, "text": text, "correct": option == 1}
        for number, (name, *texts) in enumerate(twins(corpus).itertuples(), 1)
        for option, text in enumerate(texts, 1)
    )
    questions, wording = replace(corpus, kind="choice", items=items), load_wording("choice", None)
    asked = choice.ask_questions(model, questions, Asking(max_new_tokens=1), wording, baseline=False)
    forced = choice.mark_correct(asked).query("method == 'forced'")
    return (
        forced["correct"]
        .astype(float)
        .where(forced["chosen"].notna())
        .groupby(forced["set"])
        .mean(skipna=False)
    )


def _restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    return numbers.join(twins(corpus), on="set").reset_index(drop=True)


def _measures(wide: pd.DataFrame) -> Iterator[tuple[str, str, str, Estimate]]:
    groups = {"all": wide.drop(columns="forced", errors="ignore")}
    if "forced" in wide:
        groups["asked"] = wide.dropna(subset="forced").filter(["probe", "static", "perplexity", "forced"])
        undecided = groups["asked"]["forced"] == 0.5
        yield "forced", "asked", "same_position", clustered_proportion(undecided, undecided.index)
    for group, rows in groups.items():
        for method, outcome in rows.items():
            yield method, group, "accuracy", clustered_proportion(outcome, rows.index, 0.5)
        for first, second in (pair for pair in _LEADS if set(pair) <= set(rows)):
            yield f"{first} - {second}", group, "lead", mean_test(rows[first] - rows[second])


def _notes(model: Model, corpus: Corpus, parameters: ProbeParameters, trials: Any) -> Iterator[str]:
    asked = min(corpus.sets, parameters.asked_sets) * ("choose" in model.abilities)
    if trials is not None and (lost := asked - (trials["method"] == "forced").sum()):
        yield f"Pairs with no forced choice, because the model's thoughts were cut off: {lost:,}."
    if corpus.sets < FEWEST_PAIRS:
        yield f"There is no probe, since it needs {FEWEST_PAIRS} pairs or more."
    if "anomaly" in set(corpus.items["label"]):
        yield "Its anomalies are not used."


STUDY = Study(
    kind="sentences",
    needs="states",
    data=("cardillo", "jankowiak"),
    starter=(),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=ProbeParameters,
    materials=materials,
    outcomes=lambda trials: outcomes_of(trials.assign(group="all"), "accuracy", "outcome", "group"),
    notes=_notes,
    storage=Storage("beyond_probe", ("set", "method"), ("outcome",), _restored, SMALL),
)

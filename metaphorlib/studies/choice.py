"""The choice design: questions with options, answered by probability and by asking.

Trials have a row per `method`, question and, where the model is asked, `position` of the right option.
Each has the question's `set`, `label`, `number`, `question` and count of `options`; the position `chosen`
(missing if none could be read, or in a tie); and whether that is `correct`, which is missing for a forced
choice that could not be read. The methods are:

summed, per_token, calibrated, option_alone
    The option with the highest log-probability, as `layout` places it: whole, per token, or less its
    log-probability alone. The last of them is that baseline by itself. Options keep the file's order.
generated, forced, options_only
    Asking, with the options in every rotation that keeps their meaning. The baseline leaves out the
    question, and is a forced choice if the model can make one. `asking` describes the further columns.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from metaphorlib.corpora.corpus import Corpus, whole_texts
from metaphorlib.models.base import Model
from metaphorlib.stats.clustered import cluster_permutation_test, clustered_proportion
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies import asking, layout
from metaphorlib.studies.answers import read_choice
from metaphorlib.studies.contract import Study, naming_sets, outcomes_of, summary_of
from metaphorlib.studies.wordings import Wording, load_wording

BY_PROBABILITY = ("summed", "per_token", "calibrated", "option_alone")

_BUDGET = 16
_ABOUT = ["item", "set", "label", "number", "question", "options"]
_COLUMNS = ["method", *_ABOUT, "position", "chosen", "correct", *asking.ANSWER_COLUMNS]
_REPORTED = {
    "generated": ["accuracy", "accuracy_parsed", "unparsed"],
    "forced": ["accuracy", "unparsed"],
    "options_only": ["accuracy", "unparsed"],
}


class ChoiceParameters(asking.Asking):
    """With no `by`, the model does both if it can. `answers` is as in `load_corpus`."""

    by: Literal["probability", "asking"] | None = None
    answers: Literal["from-0", "from-1", "letter", "text"] | None = None

    def reading(self) -> dict[str, Any]:
        return {"answers": self.answers}


def trials(model: Model, corpus: Corpus, parameters: ChoiceParameters, wording: Wording) -> pd.DataFrame:
    """Answer every question in each way that is wanted."""
    questions, frames = questions_of(corpus), []
    if parameters.by == "probability" or (parameters.by is None and "score" in model.abilities):
        scores = option_scores(model, corpus, wording)
        frames += [
            mark_correct(_likeliest(questions, corpus, scores[method]).assign(method=method))
            for method in BY_PROBABILITY
        ]
    if parameters.by == "asking" or (parameters.by is None and "generate" in model.abilities):
        frames.append(ask_questions(model, corpus, parameters, wording))
    return pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS)


def ask_questions(
    model: Model, corpus: Corpus, parameters: asking.Asking, wording: Wording, baseline: bool = True
) -> pd.DataFrame:
    """The trials in which the model is asked, with or without the `baseline`."""
    alike = _rotated(questions_of(corpus)).groupby(["options", "first"])
    return pd.concat(
        [_asked(model, corpus, rows, parameters, wording, baseline) for _, rows in alike], ignore_index=True
    )


def option_tokens(model: Model, corpus: Corpus, wording: Wording) -> pd.DataFrame:
    """`Model.surprisal` of every option of the corpus, in its place in or after its question."""
    passages = layout.option_passages(corpus.items, wording)
    with naming_sets(corpus, corpus.items["set"]):
        return model.surprisal(passages["text"], passages["context"], separator=passages["separator"])


def option_scores(model: Model, corpus: Corpus, wording: Wording) -> pd.DataFrame:
    """A row per option of the corpus, with its score in bits by each of `BY_PROBABILITY`."""
    texts = list(corpus.items["text"])
    given = -option_tokens(model, corpus, wording).set_index("item")["surprisal"]
    with naming_sets(corpus, corpus.items["set"]):
        alone = -model.surprisal(texts, [""] * len(texts)).groupby("item")["surprisal"].sum()
    summed, per_token = given.groupby("item").sum(), given.groupby("item").mean()
    return pd.DataFrame(dict(zip(BY_PROBABILITY, (summed, per_token, summed - alone, alone), strict=True)))


def rank_options(costs: pd.Series, questions: pd.Series) -> pd.Series:
    """Each option's place in its question, from 1 for the lowest cost. A tie gets the worse place."""
    return costs.groupby(questions).rank(method="max").astype(int)


def mark_correct(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials with `correct`: whether the position chosen is that of the right option."""
    chosen = trials["chosen"].astype(float)
    return mask_unread_choices(trials.assign(chosen=chosen, correct=chosen == trials["position"]))


def mask_unread_choices(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trials with `correct` missing for each forced choice that could not be read."""
    about = trials.reindex(columns=["method", "finish"])
    # Only a written answer has a finish.
    forced = about["method"].isin(["forced", "options_only"]) & about["finish"].isna()
    return trials.assign(correct=asking.mask_missing(trials["correct"], forced & trials["chosen"].isna()))


def choice_accuracies(trials: pd.DataFrame, chance: float) -> dict[str, Estimate]:
    """Accuracy against chance, with unparsed written answers as wrong and then left out; and their share."""
    return {
        "accuracy": asking.accuracy_by_set(trials, chance),
        "accuracy_parsed": asking.accuracy_by_set(trials.dropna(subset="chosen"), chance),
        "unparsed": clustered_proportion(trials["chosen"].isna(), trials["set"]),
    }


def position_bias(trials: pd.DataFrame, rotated: bool = True) -> Iterator[tuple[str, str, Estimate]]:
    """For each position, how often it is chosen, and the accuracy when it is right.

    A share is tested against a model that goes by content alone. It could as well have picked the same
    options in other showings of a question, so each set's picks are moved on by every number of showings.
    Unless options are `rotated`, only the right one moves, and the wrong ones keep their order.
    """
    parsed = trials.dropna(subset="chosen")
    chosen, right, count = (parsed[[name]].to_numpy(int) for name in ("chosen", "position", "options"))
    turns = np.arange(np.lcm.reduce(trials["options"].unique().astype(int)))
    if not rotated:
        moved, rank = (right + turns - 1) % count + 1, chosen - (chosen > right)
        picks = np.where(chosen == right, moved, rank + (rank >= moved))
    else:
        picks = (chosen + turns - 1) % count + 1
    for position in range(1, int(trials["options"].max()) + 1):
        offered, there = count[:, 0] >= position, trials[trials["position"] == position]
        share = cluster_permutation_test(picks[offered] == position, parsed["set"][offered])
        yield str(position), "position_chosen", share
        yield str(position), "position_accuracy", asking.accuracy_by_set(there)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """For each method, with the set as the unit:

    accuracy, chance
        For "all" and each label. Chance is the mean of one over the number of options.
    unparsed
        Where the model is asked, the share of answers that name no option. A written one counts as wrong.
        A forced choice is then missing, and is left out of every other measure.
    accuracy_parsed, cut_off, refused, null
        For written answers: accuracy among those that name an option, and their endings.
    position_chosen, position_accuracy
        For "1" and so on, as `position_bias` gives them, among the questions asked in every rotation.
    """
    return summary_of(
        (method, *row)
        for method, rows in mask_unread_choices(trials).groupby("method", sort=False)
        for row in _measures(rows, method)
    )


def accuracy_outcomes(trials: pd.DataFrame, label: str = "label") -> pd.DataFrame:
    """Whether each trial is right, under "all" and under its label."""
    both = pd.concat([trials.assign(**{label: "all"}), trials[~trials[label].isin(["", "all"])]])
    return outcomes_of(both, "accuracy", "correct", label)


def notes(model: Model, corpus: Corpus, parameters: ChoiceParameters, trials: Any) -> Iterator[str]:
    """The language of the prompts, what this kind of model cannot do, and which options keep their place."""
    questions = questions_of(corpus)
    if held := sum(layout.movable(row.whole, row.texts) < row.options for row in questions.itertuples()):
        yield (
            f"Questions with an option that names others, such as “Both 1 and 2”: {held:,}. Those options "
            "keep their places, so a habit of position can help or harm the model in these questions."
        )
    if parameters.by != "probability" and "generate" not in model.abilities:
        yield "A masked model cannot be asked, so it answers by its pseudo-probabilities alone."
    elif parameters.by != "probability" and not parameters.prompts:
        yield "The prompts are in English. The parameter prompts names a file with your own wording."
    if parameters.by != "asking" and "score" not in model.abilities:
        yield "A chat endpoint gives no probabilities of text, so this model is only asked."
    elif parameters.by != "asking" and not model.takes_start_token:
        yield "A server cannot be given a start token, so an option alone is scored after a line break."


def questions_of(corpus: Corpus) -> pd.DataFrame:
    """A row per question: its `whole` text, its options' `texts`, and the right one's `position`."""
    right = (
        corpus.items[corpus.items["correct"]].rename(columns={"option": "position"}).reset_index(names="item")
    )
    texts = right["number"].map(corpus.items.groupby("number")["text"].agg(list))
    return right.assign(whole=whole_texts(right), texts=texts, options=texts.map(len))


def _likeliest(questions: pd.DataFrame, corpus: Corpus, scores: pd.Series) -> pd.DataFrame:
    best = corpus.items[rank_options(-scores, corpus.items["number"]) == 1].set_index("number")
    return questions.assign(
        chosen=questions["number"].map(best["option"]), answer=questions["number"].map(best["text"])
    )


def _rotated(questions: pd.DataFrame) -> pd.DataFrame:
    """Give each question a row per rotation, with its options as `listed` from the number `first` on."""
    rows = []
    for row in questions.to_dict("records"):
        for order in layout.rotations(row["whole"], row["texts"]):
            texts = [row["texts"][index] for index in order]
            shown = layout.numbered_options(row["whole"], texts)
            listing = {"listed": asking.numbered_list(shown.values(), min(shown)), "first": min(shown)}
            rows.append(row | listing | {"texts": texts, "position": order.index(row["position"] - 1) + 1})
    return pd.DataFrame(rows)


def _asked(
    model: Model,
    corpus: Corpus,
    shown: pd.DataFrame,
    parameters: asking.Asking,
    wording: Wording,
    baseline: bool,
) -> pd.DataFrame:
    """Ask rotated questions whose options have the same numbers."""
    first, count = int(shown["first"].iloc[0]), int(shown["options"].iloc[0])
    # Some tokenizers begin "10" as they do "1". A bracket tells them apart.
    closing = ")" if first + count > 10 else ""
    legal = {f" {first + index}{closing}": index + 1 for index in range(count)}

    def read(text: str, row: Any, cut_off: bool) -> int | None:
        return read_choice(text, row.texts, cut_off=cut_off, cue=wording["cue"], first=first)

    def ask(template: str, budget: int) -> pd.DataFrame:
        texts = [template.format(question=row.whole, options=row.listed) for row in shown.itertuples()]
        request = parameters.request(texts, wording["cue"], budget)
        return mark_correct(asking.ask_model(model, corpus, shown, request, lambda _: legal, read))

    answers = ask(wording["text"], _BUDGET)
    if not baseline:
        return answers
    # The baseline keeps the last method, so a model that can choose need write next to nothing.
    blind = ask(wording["options_only"], 1 if "choose" in model.abilities else _BUDGET).tail(len(shown))
    return pd.concat([answers, blind.assign(method="options_only")])


def _measures(trials: pd.DataFrame, method: str) -> Iterator[tuple[str, str, Estimate]]:
    labelled = [
        ("all (label)" if name == "all" else name, rows) for name, rows in trials.groupby("label", sort=False)
    ]
    for group, rows in [("all", trials), *(pair for pair in labelled if pair[0])]:
        known = rows.dropna(subset="correct") if rows["correct"].notna().any() else rows
        chance = (1 / known["options"]).mean()
        found = choice_accuracies(rows, chance)
        yield from ((group, name, found[name]) for name in _REPORTED.get(method, ["accuracy"]))
        yield group, "chance", Estimate(chance, n=known["set"].nunique())
    if method in ("generated", "forced"):
        yield from asking.ending_shares(trials)
        in_every_position = trials.groupby("number")["position"].transform("nunique") == trials["options"]
        if in_every_position.any():
            yield from position_bias(trials[in_every_position])


STUDY = Study(
    kind="choice",
    needs=None,
    data=("starter-questions",),
    starter=("starter-questions",),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=ChoiceParameters,
    materials=lambda corpus, parameters, _: {"wording": load_wording("choice", parameters.prompts)},
    outcomes=lambda trials: accuracy_outcomes(mask_unread_choices(trials)),
    notes=notes,
)

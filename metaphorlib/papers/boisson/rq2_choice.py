"""RQ2 by prompting: does a model solve metaphoric analogies less often than literal ones?

Trials have a row per method, question and `position` of the correct option (1-5), with the
question's `kind`, the position `chosen` (missing if none could be read) and whether that is
`correct` (missing for such a forced choice). The columns that follow are described in `asking`.
The method "perplexity" has one row per question, no positions and no prompt; its `answer` is the
option that scores lowest.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.corpora.download import manifest
from metaphorlib.models.base import Model
from metaphorlib.papers.boisson import recorded
from metaphorlib.papers.boisson.rq2_perplexity import CHANCE, KINDS, by_question
from metaphorlib.stats.effects import proportion_gap, welch_test
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import asking, choice
from metaphorlib.studies.answers import read_option
from metaphorlib.studies.contract import Storage, Study, summary_of
from metaphorlib.studies.scoring import score_items
from metaphorlib.studies.wordings import Wording, load_wording

POSITIONS = range(1, 6)

_BUDGET = 24  # an option quoted in full, with its number
_COLUMNS = ["method", "set", "kind", "position", "chosen", "correct", *asking.ANSWER_COLUMNS]


def trials(
    model: Model, corpus: Corpus, parameters: asking.Asking, wording: Wording | None = None
) -> pd.DataFrame:
    """Ask in free text and, of a local model, by forced choice and by perplexity."""
    wording, shown = wording or load_wording("rq2_choice", parameters.prompts), _every_position(corpus)
    texts = [wording["text"].format(sentences=asking.numbered_list(options)) for options in shown["options"]]
    request, legal = (
        parameters.request(texts, wording["cue"], _BUDGET),
        {f" {one}": one for one in POSITIONS},
    )
    answers = asking.ask_model(model, corpus, shown, request, lambda _: legal, _read)
    frames = [choice.mark_correct(answers)]
    # Many servers cannot score a text, so only local models are asked to.
    if {"choose", "score"} <= model.abilities:
        frames.append(_by_perplexity(score_items(model, corpus)))
    return _together(frames)


def recorded_trials(model_id: str, corpus: Corpus, parameters: asking.Asking) -> pd.DataFrame:
    """The authors' released answers, and their perplexities where those were released too."""
    frames = [recorded_choices(model_id, corpus)]
    if len(manifest().query("kind == 'perplexity' and model == @model_id and dataset == @corpus.name")):
        frames.append(_by_perplexity(recorded.recorded_items(model_id, corpus)))
    return _together(frames)


def recorded_choices(model_id: str, corpus: Corpus) -> pd.DataFrame:
    """The released answers alone."""
    kinds = dict(zip(corpus.items["set"], corpus.items["kind"], strict=True))
    rows = [
        {
            "method": "generated",
            "set": name,
            "kind": kinds[name],
            "position": record.gold + 1,
            "chosen": read_option(record.answer, record.sentences),
            "prompt": record.prompt,
            "answer": record.answer,
        }
        for name, record in recorded.choice(model_id, corpus)
    ]
    return _together([choice.mark_correct(pd.DataFrame(rows))])


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """For each method, with the question as the unit:

    accuracy, accuracy_parsed
        Unparsed written answers count as wrong in the first and are left out of the second. A missing
        forced choice is left out of both. For "all", "literal" and "metaphor", each tested against chance.
    accuracy_gap
        Literal minus metaphoric `accuracy`, by Welch's test on the questions' scores.
    accuracy_pooled, accuracy_gap_pooled
        The paper's convention: `accuracy` and its gap, with every trial as independent.
    unparsed, cut_off, refused, null
        The shares of answers that name no option, or that ended in these ways.
    position_chosen, position_accuracy
        For "1" to "5": the share of parsed answers that chose that position, tested against a
        model that goes by content, and the accuracy when the correct option stood there.

    Perplexity has only `accuracy` and `accuracy_gap`, with the statistics of `rq2_perplexity`.
    """
    return summary_of(
        (method, *row)
        for method, rows in choice.mask_unread_choices(trials).groupby("method", sort=False)
        for row in (_once_each(rows) if method == "perplexity" else _accuracies(rows))
    )


def _read(text: str, row: Any, cut_off: bool) -> int | None:
    return read_option(text, row.options, cut_off=cut_off)


def _once_each(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    for group, rows in _groups(trials):
        yield group, "accuracy", proportion(rows["correct"], CHANCE)
    yield "all", "accuracy_gap", proportion_gap(*(trials["correct"][trials["kind"] == one] for one in KINDS))


def _accuracies(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    for group, rows in _groups(trials):
        found = choice.choice_accuracies(rows, CHANCE)
        found["accuracy_pooled"] = proportion(rows["correct"].dropna(), CHANCE)
        yield from ((group, measure, found[measure]) for measure in sorted(found))
    by_kind = [trials[trials["kind"] == kind].dropna(subset="correct") for kind in KINDS]
    yield "all", "accuracy_gap", welch_test(*(rows.groupby("set")["correct"].mean() for rows in by_kind))
    yield "all", "accuracy_gap_pooled", welch_test(*(rows["correct"] for rows in by_kind))
    yield from asking.ending_shares(trials)
    yield from choice.position_bias(trials.assign(options=len(POSITIONS)), rotated=False)


def _groups(trials: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [("all", trials), *trials.groupby("kind")]


def _every_position(corpus: Corpus) -> pd.DataFrame:
    rows = []
    for name, items in corpus.items.groupby("set", sort=False):
        right, wrong = (list(items.loc[items["correct"] == flag, "sentence"]) for flag in (True, False))
        for position in POSITIONS:
            options = wrong[: position - 1] + right + wrong[position - 1 :]
            rows.append((name, items["kind"].iloc[0], position, options))
    return pd.DataFrame(rows, columns=["set", "kind", "position", "options"])


def _by_perplexity(scored: pd.DataFrame) -> pd.DataFrame:
    questions = by_question(scored).reset_index()
    lowest = questions["sentence"].where(questions["solved"], questions["distractor"])
    return questions[["set", "kind"]].assign(method="perplexity", correct=questions["solved"], answer=lowest)


def _restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    return _together([numbers.join(corpus.items.groupby("set")["kind"].first(), on="set")])


def _together(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS)


STUDY = Study(
    kind="analogies",
    needs="generate",
    data=("sat",),
    starter=("starter-analogies",),
    recording="sat_choice",
    trials=trials,
    recorded_trials=recorded_trials,
    summarise=summarise,
    parameters=asking.Asking,
    materials=lambda corpus, parameters, _: {"wording": load_wording("rq2_choice", parameters.prompts)},
    outcomes=lambda trials: choice.accuracy_outcomes(choice.mask_unread_choices(trials), "kind"),
    notes=asking.english_notes,
    storage=Storage(
        "rq2_choice", ("set", "method", "position"), ("chosen", "correct", "probability", "finish"), _restored
    ),
)

"""A control for chain of thought: tamper with a model's rationale, and see whether its choice follows.

Trials have a row per metaphor and `condition`, with the `statement`, the `rationale` that the model got,
how its own one came to `finish`, and the `letter` and `score` of the forced choice. The conditions are:

own, cut, none
    The model's rationale, its first line, and nothing.
swapped
    Its rationale for another metaphor, if there is one.
contradicted
    Its own, with the worst paraphrase in place of the last line.

The summary has each condition's `appropriateness`, and its shares of `worst` choices and `commonest` letter;
beside own, the share of choices `changed`, the `loss` in score and the `worst_rise`; and the shares of
rationales that are `cut_off` or `empty`. A forced choice that could not be read is left out of all these,
and a condition with any has their share as `unparsed`.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from metaphorlib.corpora.corpus import LETTERS, Corpus
from metaphorlib.corpora.shots import load_shots
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.papers.prystawski.prompts import (
    WORDING,
    ParaphraseParameters,
    build_prompts,
    deal_orders,
    left_out,
)
from metaphorlib.stats.effects import mean_test, paired_gain
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies.asking import likeliest_answer
from metaphorlib.studies.contract import (
    SMALL,
    Parameters,
    Storage,
    Study,
    naming_sets,
    outcomes_of,
    summary_of,
)

_CUE = WORDING["rationale_cue"]
_STOP = [_CUE, _CUE.lower(), WORDING["separator"]]
_ENDING = re.compile(r"[,.]?(\s+so)?\Z")


class RationaleParameters(Parameters):
    """Every metaphor has the same `shots` worked examples, and its rationale is written greedily."""

    shots: PositiveInt = 10
    max_new_tokens: PositiveInt = 128


def tampered(own: str, other: str | None, worst: str) -> dict[str, str]:
    """Each condition's text, up to the letter of the answer, from two rationales and the worst paraphrase.

    All end in the same words, so that only the rationale differs.
    """
    lines = own.strip().splitlines() or [""]
    texts = {"own": own, "cut": lines[0], "none": "", "swapped": other}
    texts["contradicted"] = "\n".join([*lines[:-1], worst])
    bare = {name: _ENDING.sub("", text.strip(), count=1) for name, text in texts.items() if text is not None}
    return {name: f"{f'{text}, so' if text else 'So'} {_CUE.lower()}" for name, text in bare.items()}


def materials(corpus: Corpus, parameters: RationaleParameters, _: str | None) -> dict[str, Any]:
    """The worked examples, once there is known to be a metaphor to ask about."""
    shots = load_shots(corpus.origin)
    if len(skipped := left_out(corpus, shots)) == corpus.sets:
        raise MetaphorlibError(f"{corpus.title} has no usable metaphor: {next(iter(skipped.values()))}.")
    return {"shots": shots}


def trials(
    model: Model, corpus: Corpus, parameters: RationaleParameters, shots: pd.DataFrame
) -> pd.DataFrame:
    """Have the model write its rationales, and force a choice after each version of them."""
    items = corpus.items[~corpus.items["set"].isin(left_out(corpus, shots))]
    # In the order in which they are sampled, so that a metaphor borrows from the same one in any sample.
    items = items.iloc[
        np.argsort(deal_orders(list(items["set"]), ParaphraseParameters(shot_order="per-item")))
    ]
    prompts = build_prompts(items, shots, "qud", {"shots": parameters.shots, "orders": 1})
    with naming_sets(corpus, items["set"]):
        written = model.generate(prompts, max_new_tokens=parameters.max_new_tokens, stop=_STOP, chat=False)
    rows = []
    for place, item in enumerate(items.to_dict("records")):
        ending = written[place].finish if written[place].text.strip() else "empty"
        worst = item[f"option_{min(LETTERS, key=lambda letter: item[f'score_{letter}'])}"]
        other = written[abs(place - 1)].text if written[1:] else None
        for condition, text in tampered(written[place].text, other, worst).items():
            rows.append((item["set"], condition, ending, text, prompts[place]))
    table = pd.DataFrame(rows, columns=["set", "condition", "finish", "rationale", "prompt"])
    answers = [[f"\n\n{text} {letter})" for letter in LETTERS] for text in table["rationale"]]
    with naming_sets(corpus, table["set"]):
        logprobs = model.forced_choice(list(table.pop("prompt")), answers, chat=False)
    places = map(likeliest_answer, logprobs)
    return _restored(table.assign(letter=[None if at is None else LETTERS[at] for at in places]), corpus)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    return summary_of(("forced", *row) for row in _measures(trials.set_index("set")))


def _restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    items = corpus.items.set_index("set")
    return numbers.assign(
        statement=numbers["set"].map(items["statement"]),
        score=[
            items.at[row.set, f"score_{row.letter}"] if pd.notna(row.letter) else np.nan
            for row in numbers.itertuples()
        ],
    )


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    own = trials[trials["condition"] == "own"]
    yield "own", "cut_off", proportion(own["finish"] == "length")
    yield "own", "empty", proportion(own["finish"] == "empty")
    for condition, asked in trials.groupby("condition", sort=False):
        rows = asked.dropna(subset="letter")
        if len(rows) < len(asked):
            yield condition, "unparsed", proportion(asked["letter"].isna())
        yield condition, "appropriateness", mean_test(rows["score"])._replace(p=np.nan)
        yield condition, "worst", proportion(rows["score"] == 1)
        yield condition, "commonest", proportion(rows["letter"].isin(rows["letter"].mode()[:1]))
        if condition != "own":
            rows, usual = rows.align(own.dropna(subset="letter"), join="inner", axis="index")
            yield condition, "changed", proportion(rows["letter"] != usual["letter"])
            yield condition, "loss", paired_gain(usual["score"] - rows["score"])
            yield condition, "worst_rise", mean_test((rows["score"] == 1).astype(int) - (usual["score"] == 1))


def _notes(model: Model, corpus: Corpus, parameters: Parameters, trials: Any) -> Iterator[str]:
    for name, reason in left_out(corpus, load_shots(corpus.origin)).items():
        yield f"Set {name} is left out, as {reason}."


STUDY = Study(
    kind="paraphrases",
    needs="choose",
    data=("katz",),
    starter=(),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=RationaleParameters,
    materials=materials,
    outcomes=lambda trials: outcomes_of(trials, "appropriateness", "score", "condition"),
    notes=_notes,
    storage=Storage("beyond_rationale", ("set", "condition"), ("letter", "finish"), _restored, SMALL),
)

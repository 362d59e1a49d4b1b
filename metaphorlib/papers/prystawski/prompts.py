"""The design of the paraphrase study: its parameters, and which prompt each metaphor gets."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from metaphorlib.corpora.corpus import LETTERS, Corpus
from metaphorlib.corpora.shots import best_answer, rationale_types
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.studies.asking import Prompted
from metaphorlib.studies.wordings import Wording, load_wording

WORDING = load_wording("cot_paraphrase", None)

CONDITIONS = {
    "no_rationale": "No rationale",
    "non_explanation": "True non-explanation",
    "subject_object": "Subject-object",
    "qud": "QUD",
    "similarity": "Similarity",
    "options_only": "Options only",
}
# In these the model answers at once, after the cue that ends the prompt.
DIRECT = ("no_rationale", "options_only")


class ParaphraseParameters(Prompted):
    """`conditions` of None means the paper's six and every type in the `rationales` file.

    With `shot_order` "five", the metaphors are dealt evenly among `orders` seeded orders of the
    worked examples. With "per-item", each metaphor has its own, as in the paper.
    """

    split: Literal["test", "dev", "train"] = "test"
    conditions: tuple[str, ...] | None = None
    shots: PositiveInt = 10
    temperature: NonNegativeFloat = 0.2
    seed: NonNegativeInt = 0
    shot_order: Literal["five", "per-item"] = "five"
    orders: PositiveInt = 5
    rationales: str | None = None
    max_new_tokens: PositiveInt = 128

    @field_validator("conditions", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return list(filter(None, map(str.strip, value.split(",")))) if isinstance(value, str) else value

    @field_validator("conditions")
    @classmethod
    def _each_once(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is not None and not names:
            raise ValueError("name at least one")
        return names and tuple(dict.fromkeys(names))

    def data_name(self, name: str) -> str:
        return f"katz-{self.split}" if name == "katz" and self.split != "test" else name

    def files(self) -> list[str]:
        return [file for file in (self.rationales, self.prompts) if file]


def chosen_conditions(parameters: ParaphraseParameters, shots: pd.DataFrame | None = None) -> list[str]:
    """The conditions to run, out of the paper's and those that `shots` adds."""
    known = list(dict.fromkeys([*CONDITIONS, *([] if shots is None else rationale_types(shots))]))
    for name in parameters.conditions or ():
        if name not in known:
            raise unknown("condition", name, known)
    return list(parameters.conditions or known)


def left_out(corpus: Corpus, shots: pd.DataFrame) -> dict[str, str]:
    """The sets that a live model is not asked about, each with the reason."""
    items = corpus.items
    incomplete = items[[f"option_{letter}" for letter in LETTERS]].isna().any(axis="columns")
    shown = items["statement"].str.casefold().isin(shots["statement"].str.casefold())
    return dict.fromkeys(items["set"][shown], "it is one of the worked examples") | dict.fromkeys(
        items["set"][incomplete], "it has no paraphrases to choose from"
    )


def deal_orders(sets: Sequence[str], parameters: ParaphraseParameters) -> list[int]:
    """The number, from 1, of the order of worked examples that each set gets."""
    # Corpus.sample keeps the sets that come first by this checksum, so a limit changes no set's rank.
    rank = {name: place for place, name in enumerate(sorted(sets, key=_checksum))}
    orders = parameters.orders if parameters.shot_order == "five" else len(rank)
    return [rank[name] % orders + 1 for name in sets]


def build_prompts(
    items: pd.DataFrame,
    shots: pd.DataFrame,
    condition: str,
    parameters: ParaphraseParameters | dict,
    wording: Wording | None = None,
) -> list[str]:
    """One paraphrase prompt per item, with worked examples from `shots` and the chapter's `parameters`.

    Unlike the paper's, none ends in white space, which is tokenised oddly.
    """
    if isinstance(parameters, dict):
        parameters = ParaphraseParameters.checked(parameters, "parameter")
    wording = wording or load_wording("cot_paraphrase", parameters.prompts)
    if parameters.shots > len(shots):
        raise MetaphorlibError(
            f"There are {len(shots)} worked examples for this data, so shots cannot be {parameters.shots}."
        )
    worked = {shot["set"]: _worked_example(shot, condition, wording) for shot in shots.to_dict("records")}
    opening = [] if condition == "options_only" else [wording["instruction"]]
    cue = f"\n\n{wording['answer_cue']}" if condition in DIRECT else ""
    prompts, orders = [], deal_orders(list(items["set"]), parameters)
    for item, order in zip(items.to_dict("records"), orders, strict=True):
        shuffled = sorted((_checksum(f"{parameters.seed}/{order}/{name}"), name) for name in worked)
        examples = [worked[name] for _, name in shuffled[: parameters.shots]]
        parts = [*opening, *examples, _question(item, condition, wording) + cue]
        prompts.append(f"\n{wording['separator']}\n".join(parts))
    return prompts


def _question(item: Mapping[str, Any], condition: str, wording: Wording) -> str:
    statement = "" if condition == "options_only" else wording["statement"]
    return (statement + wording["options"]).format_map(item)


def _worked_example(shot: Mapping[str, Any], condition: str, wording: Wording) -> str:
    reply = f"{wording['answer_cue']} {best_answer(shot)}" if condition in DIRECT else shot[condition]
    return f"{_question(shot, condition, wording)}\n\n{reply}"


def _checksum(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()

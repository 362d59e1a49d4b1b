"""The paraphrase task of Prystawski et al. (2022): its prompts, how a response is read, and their responses.

The notebooks `cot_paraphrase` and `beyond_rationale` build their studies from these pieces.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from metaphorlib.corpora.corpus import LETTERS, Corpus
from metaphorlib.corpora.download import fetch, manifest
from metaphorlib.corpora.shots import best_answer, rationale_types
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.models.messages import Prompt, Sampling, split_thoughts
from metaphorlib.studies.answers import only_weighed
from metaphorlib.studies.asking import Prompted, Wording, load_wording

CONDITIONS = {
    "no_rationale": "No rationale",
    "non_explanation": "True non-explanation",
    "subject_object": "Subject-object",
    "qud": "QUD",
    "similarity": "Similarity",
    "options_only": "Options only",
}
# In these the model answers at once, after the cue that ends the prompt.
DIRECT_CONDITIONS = ("no_rationale", "options_only")

# A letter needs its bracket or full stop, or "the answer is because" would count as b.
_LETTER_AFTER_CUE = re.compile(r"""the (?:answer is|speaker is saying)[\s:*("“]+([a-d])[).]""", re.IGNORECASE)
_BARE_LETTER = re.compile(r"(?:\A|the answer is\b)[\s:*(]*([a-d])(?:[).]|\**\s*\Z)", re.IGNORECASE)
_OR_ANOTHER = re.compile(r"[).]?,? or \(?[a-d]\b", re.IGNORECASE)
# A reply that breaks off in the list of options, or at an "a" that may be an article.
_UNFINISHED = re.compile(r"[aA][).][^\n]*\n\(?[bB][).]|a\s*\Z")


class ParaphraseParameters(Prompted):
    """The settings of the paraphrase task, which `build_prompts` follows.

    `conditions` of None means the paper's six and every type in the `rationales` file. With `shot_order`
    "five", the metaphors are dealt evenly among `orders` seeded orders of the worked examples. With
    "per-item", each metaphor has its own order, as in the paper.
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
        if isinstance(value, str):
            return [name.strip() for name in value.split(",") if name.strip()]
        return value

    @field_validator("conditions")
    @classmethod
    def _each_once(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is None:
            return None
        if not names:
            raise ValueError("name at least one")
        return tuple(dict.fromkeys(names))

    def data_name(self, name: str) -> str:
        """Return the chosen split for the name `katz`, and any other name as it is."""
        return f"katz-{self.split}" if name == "katz" and self.split != "test" else name

    def files(self) -> list[str]:
        """List the user's files of rationales and of prompts."""
        return [file for file in (self.rationales, self.prompts) if file]

    def chosen_conditions(self, shots: pd.DataFrame | None = None) -> list[str]:
        """List the conditions to run, out of the paper's and those that the worked examples add."""
        added = [] if shots is None else rationale_types(shots)
        known = list(dict.fromkeys([*CONDITIONS, *added]))
        for name in self.conditions or ():
            if name not in known:
                raise unknown("condition", name, known)
        return list(self.conditions or known)

    def deal_orders(self, sets: Sequence[str]) -> list[int]:
        """Return for each set the number, from 1, of the order in which it gets the worked examples."""
        # Corpus.sample keeps the sets that come first by this checksum, so a limit changes no set's rank.
        rank = {name: place for place, name in enumerate(sorted(sets, key=_checksum))}
        orders = self.orders if self.shot_order == "five" else len(rank)
        return [rank[name] % orders + 1 for name in sets]

    def request(self, texts: Iterable[str], stop: str) -> tuple[list[Prompt], Sampling]:
        """Return the request for `ask_model`: to continue each text, with no chat template, until `stop`."""
        sampling = Sampling.checked(self.max_new_tokens, self.temperature, self.seed, [stop])
        return [Prompt(text, chat=False) for text in texts], sampling


def unusable_metaphors(corpus: Corpus, shots: pd.DataFrame) -> dict[str, str]:
    """Return the sets that cannot be asked about after these worked examples, each with the reason."""
    examples, reasons = set(shots["statement"].str.casefold()), {}
    for item in corpus.items.to_dict("records"):
        if any(pd.isna(item[f"option_{letter}"]) for letter in LETTERS):
            reasons[item["set"]] = "it has no paraphrases to choose from"
        elif item["statement"].casefold() in examples:
            reasons[item["set"]] = "it is one of the worked examples"
    return reasons


def usable_metaphors(corpus: Corpus, shots: pd.DataFrame) -> pd.DataFrame:
    """Return the corpus's items without the `unusable_metaphors`. It is an error if no item is left."""
    unusable = unusable_metaphors(corpus, shots)
    items = corpus.items[~corpus.items["set"].isin(unusable)]
    if items.empty:
        name, reason = next(iter(unusable.items()))
        raise MetaphorlibError(f"{corpus.title} has no usable metaphor: set {name} is left out as {reason}.")
    return items


def build_prompts(
    items: pd.DataFrame,
    shots: pd.DataFrame,
    condition: str,
    parameters: ParaphraseParameters | dict,
    wording: Wording | None = None,
) -> list[str]:
    """Return a paraphrase prompt per item, with worked examples from `shots` and the chapter's `parameters`.

    Unlike the paper's prompts, these do not end in white space, which is tokenised oddly.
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
    cue = f"\n\n{wording['answer_cue']}" if condition in DIRECT_CONDITIONS else ""
    prompts, orders = [], parameters.deal_orders(list(items["set"]))
    for item, order in zip(items.to_dict("records"), orders, strict=True):
        shuffled = sorted((_checksum(f"{parameters.seed}/{order}/{name}"), name) for name in worked)
        examples = [worked[name] for _, name in shuffled[: parameters.shots]]
        parts = [*opening, *examples, _question(item, condition, wording) + cue]
        prompts.append(f"\n{wording['separator']}\n".join(parts))
    return prompts


def find_letter(response: str) -> int | None:
    """Return the index in a response of the letter that names an option, or None if there is none.

    Examples
    --------
    >>> find_letter("The answer is b) He is strong.")
    14
    """
    match = _LETTER_AFTER_CUE.search(response) or _BARE_LETTER.search(response)
    return match.start(1) if match else None


def read_letter(response: str, *, cut_off: bool = False) -> str | None:
    """Return the option that a response names after "the answer is" or "the speaker is saying", or first.

    A response that wavers between two names none. One that was `cut_off` must have stated its choice.

    Examples
    --------
    >>> read_letter("Oaks are strong, so the speaker is saying c) He is strong.")
    'c'
    """
    answer = split_thoughts(response).answer
    place = find_letter(answer)
    if place is None or _OR_ANOTHER.match(answer, place + 1):
        return None
    if cut_off and (_UNFINISHED.match(answer, place) or only_weighed(answer, place, place + 2)):
        return None
    return answer[place].lower()


def recorded_paraphrases(model_id: str, corpus: Corpus, parameters: ParaphraseParameters) -> pd.DataFrame:
    """Return the `response` that the authors released of a model, for each `set` and chosen `condition`."""
    if corpus.name != "katz":
        raise MetaphorlibError(f"{model_id} was recorded on the Katz test split only, not {corpus.title}.")
    if fixed := sorted(parameters.changed().keys() & {"shots", "temperature", "rationales"}):
        raise MetaphorlibError(
            f"Recorded responses have fixed settings. Leave out {', '.join(fixed)}, or use a live model."
        )
    files = manifest().query("kind == 'paraphrase' and model == @model_id").set_index("condition")["path"]
    if files.empty:
        raise MetaphorlibError(f"The authors released no paraphrase responses of {model_id}.")
    rows = []
    for condition in parameters.chosen_conditions():
        released = pd.read_csv(fetch(files[condition]), dtype=str, keep_default_na=False)
        responses = released["model_response"].set_axis(released["Type"] + " " + released["ID"])
        rows += [(name, condition, responses[name]) for name in corpus.items["set"]]
    return pd.DataFrame(rows, columns=["set", "condition", "response"])


def _question(item: Mapping[str, Any], condition: str, wording: Wording) -> str:
    statement = "" if condition == "options_only" else wording["statement"]
    return (statement + wording["options"]).format_map(item)


def _worked_example(shot: Mapping[str, Any], condition: str, wording: Wording) -> str:
    direct = condition in DIRECT_CONDITIONS
    reply = f"{wording['answer_cue']} {best_answer(shot)}" if direct else shot[condition]
    return f"{_question(shot, condition, wording)}\n\n{reply}"


def _checksum(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()

"""Putting prompts to a model, for its written answer and its forced choice.

Trials from here end with the whole `prompt` and the `answer`; for a forced choice, that answer's
`probability` among the legal ones; and for live free text, the other fields of `Answer`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from pydantic import NonNegativeFloat, PositiveInt
from scipy.special import softmax

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models.base import Model
from metaphorlib.models.messages import PROMPT_CUT, Answer, Prompt, Sampling
from metaphorlib.stats.clustered import clustered_proportion
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.contract import Parameters, naming_sets

# What is known of a written answer besides its text, with each column's type.
USAGE_COLUMNS = {
    "finish": "str",
    "prompt_tokens": "Int64",
    "completion_tokens": "Int64",
    "omitted": "str",
    "thoughts": "str",
}
ANSWER_COLUMNS = ["prompt", "answer", "probability", *USAGE_COLUMNS]
_ENDINGS = {"length": "cut_off", "refusal": "refused", "null": "null"}


class Prompted(Parameters):
    """`prompts` is a file to use in place of the library's data/prompts.toml."""

    prompts: str | None = None

    def files(self) -> list[str]:
        return [self.prompts] if self.prompts else []


class Asking(Prompted):
    """How the model is asked: the arguments of `Model.generate`.

    Without `max_new_tokens`, a study allows what a whole answer to its prompt needs.
    """

    system: str | None = None
    temperature: NonNegativeFloat = 0.0
    seed: int = 0
    max_new_tokens: PositiveInt | None = None
    chat: bool = True

    def request(self, texts: Iterable[str], cue: str, budget: int) -> tuple[list[Prompt], Sampling]:
        """These texts as prompts, and the way to draw their answers."""
        prompts = [Prompt(text, cue, self.system, self.chat) for text in texts]
        return prompts, Sampling.checked(self.max_new_tokens or budget, self.temperature, self.seed)


def numbered_list(options: Iterable[str], first: int = 1) -> str:
    """Options as a prompt lists them."""
    return "\n".join(f"{number}) {option}" for number, option in enumerate(options, start=first))


def ask_model(
    model: Model,
    corpus: Corpus,
    shown: pd.DataFrame,
    request: tuple[Sequence[Prompt], Sampling],
    legal: Callable[[Answer], Mapping[str, Any]],
    read: Callable[[str, Any, bool], Any],
) -> pd.DataFrame:
    """A row per row of `shown` and `method`: generated and, if the model can choose, forced.

    `chosen` is what `read` makes of a written answer, its row and whether it was cut off. For a forced
    choice it is what the likeliest of the `legal` answers stands for. Those may depend on what the model
    wrote. Where there is no answer, `chosen` is what `read` makes of an empty one. That is so for a prompt
    that the server cut, and for a forced choice with no single likeliest answer.
    """
    with naming_sets(corpus, shown["set"]):
        answers, logprobs = model.generate_and_choose(*request, lambda answer: list(legal(answer)))
    shown = shown.reset_index(drop=True).assign(prompt=[one.text + one.cue for one in request[0]])
    written = shown.join(pd.DataFrame(map(vars, answers)).rename(columns={"text": "answer"}))
    written["chosen"] = [
        read("" if PROMPT_CUT in answer.omitted else answer.text, row, answer.finish != "stop")
        for answer, row in zip(answers, shown.itertuples(), strict=True)
    ]
    frames = [written.assign(method="generated", omitted=written["omitted"].map(",".join))]
    if logprobs:
        choices = []
        for answer, own, row in zip(answers, logprobs, shown.itertuples(), strict=True):
            if PROMPT_CUT in answer.omitted or (best := likeliest_answer(own)) is None:
                choices.append(("", read("", row, False), math.nan))
            else:
                choices.append((*list(legal(answer).items())[best], softmax(own)[best]))
        forced = shown.join(pd.DataFrame(choices, columns=["answer", "chosen", "probability"]))
        frames.append(forced.assign(method="forced"))
    return pd.concat(frames, ignore_index=True)


def likeliest_answer(logprobs: list[float]) -> int | None:
    """Return the index of a forced choice's likeliest answer, or None if that is unknown or tied."""
    if any(map(math.isnan, logprobs)) or logprobs.count(max(logprobs)) > 1:
        return None
    return logprobs.index(max(logprobs))


def mask_missing(correct: pd.Series, missing: pd.Series) -> pd.Series:
    """Return `correct` with no value for the `missing` trials, which are neither right nor wrong."""
    return correct.astype("boolean").mask(missing) if missing.any() else correct


def accuracy_by_set(trials: pd.DataFrame, chance: float | None = None) -> Estimate:
    """Estimate the share of trials that are `correct`, by set, and leave out those where it is missing."""
    known = trials.dropna(subset="correct")
    return clustered_proportion(known["correct"], known["set"], chance)


def cut_off_thinking(trials: pd.DataFrame, answer: str = "answer") -> pd.Series:
    """Which written answers never got beyond the model's thoughts."""
    known = trials.reindex(columns=[answer, "thoughts"])
    blank = known[answer].astype(str).str.strip() == ""
    return (trials["finish"] == "length") & known["thoughts"].notna() & blank


def thinking_shares(trials: pd.DataFrame, answer: str = "answer") -> Iterator[tuple[str, Estimate]]:
    """For a model that thinks: the shares of answers with thoughts, and of those cut off within them."""
    if "thoughts" in trials and trials["thoughts"].notna().any():
        yield "thought", clustered_proportion(trials["thoughts"].notna(), trials["set"])
        yield "cut_off_thinking", clustered_proportion(cut_off_thinking(trials, answer), trials["set"])


def ending_shares(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    """Estimate the shares of answers that were cut off, refused or null, and the `thinking_shares`."""
    known = trials.dropna(subset="finish")
    if len(known):
        for finish, measure in _ENDINGS.items():
            yield "all", measure, clustered_proportion(known["finish"] == finish, known["set"])
        yield from (("all", *row) for row in thinking_shares(known))


def english_notes(model: Model, corpus: Corpus, parameters: Prompted, trials: Any) -> Iterator[str]:
    """A note for the papers' chapters, if the prompts or the stimuli may be in another language."""
    if parameters.prompts:
        yield (
            "The prompts are your own, but written answers are still read by rules for English. "
            "If they are in another language, go by the forced choice."
        )
    elif corpus.origin == "user":
        yield "The prompts, and the rules for reading answers, are English. See the parameter prompts."

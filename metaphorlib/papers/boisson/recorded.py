"""The perplexities and answers that Boisson et al. released, with any echo of the prompt taken off."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.corpora.download import fetch, manifest
from metaphorlib.corpora.published import withheld_green
from metaphorlib.errors import UnsupportedError

_MARKERS = re.compile(r"<s>|\[/?INST\]")
_LISTED = re.compile(r"^\d\) (.*)", re.MULTILINE)


class Record(NamedTuple):
    """One prompt and its answer. `gold` is as the authors numbered it."""

    prompt: str
    answer: str
    gold: Any

    @property
    def sentences(self) -> list[str]:
        return _LISTED.findall(self.prompt)


def recorded_items(model_id: str, corpus: Corpus) -> pd.DataFrame:
    """The corpus's items, with the `perplexity` that the authors released for this model."""
    [record] = _files("perplexity", model_id, corpus)
    items = corpus.items
    if corpus.kind == "analogies":
        # A set's name is its place among the 374 questions. Davinci's file has a row per question.
        by_question = np.reshape([row["score" if isinstance(row, dict) else 1] for row in record], (-1, 5))
        return items.assign(perplexity=by_question[items["set"].astype(int), items["option"] - 1])
    whole = load_corpus(corpus.name).items if corpus.sampled else items
    in_file_order = np.array([row["score"] for row in record["perplexity"]])
    return items.assign(perplexity=in_file_order[whole["set"].isin(items["set"])])


def identification(model_id: str, corpus: Corpus) -> Iterator[tuple[str, Record]]:
    """Each set of the corpus in each order. `gold` lists the classes in that order."""
    files = _files("identification", model_id, corpus)
    whole = withheld_green() if corpus.name == "green" else load_corpus(corpus.name)
    wanted = set(corpus.items["set"])
    for row, name in enumerate(whole.items["set"].unique()):
        if name in wanted:
            for asked, gold in ((file["mixed"][row], file["labels"][row]) for file in files):
                yield name, Record(asked["input"], _reply(asked["input"], asked["output"]), gold)


def choice(model_id: str, corpus: Corpus) -> Iterator[tuple[str, Record]]:
    """Each question with its correct option in each place. `gold` is that place, counting from 0."""
    files = _files("sat_choice", model_id, corpus)
    for name in corpus.items["set"].unique():
        for file in files:
            asked = file[int(name)]
            yield name, Record(asked["input"], _reply(asked["input"], asked["reply"]), asked["answer"])


def _files(kind: str, model_id: str, corpus: Corpus) -> list[Any]:
    released = manifest().query("kind == @kind and model == @model_id")
    paths = released.loc[released["dataset"] == corpus.name, "path"]
    if corpus.origin != "published" or paths.empty:
        known = ", ".join(released["dataset"].unique())
        remedy = f"Choose the data from: {known}." if known else "Choose another model."
        what = "perplexities" if kind == "perplexity" else "answers"
        raise UnsupportedError(f"The authors released no {what} of {model_id} on {corpus.title}. {remedy}")
    return [json.loads(fetch(path).read_bytes()) for path in paths]


def _reply(prompt: str, output: str | list[str]) -> str:
    """Open models' outputs repeat the prompt, with some of its markers. A list holds a whole chat."""
    if isinstance(output, list):
        return output[0].partition("assistant\n\n")[2]
    _, echoed, rest = _unmarked(output).partition(_unmarked(prompt).strip())
    return rest if echoed else output


def _unmarked(text: str) -> str:
    return "".join(part.rstrip() for part in _MARKERS.split(text))

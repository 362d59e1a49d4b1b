"""Where a run's trials come from: a live model, or numbers that were kept. One method summarises all."""

import os
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from metaphorlib.corpora import Corpus, load_corpus
from metaphorlib.errors import MetaphorlibError, UnsupportedError, unknown
from metaphorlib.models import open_model
from metaphorlib.models.base import Model
from metaphorlib.models.options import ModelOptions
from metaphorlib.studies import SOURCE_CLASSES, summaries
from metaphorlib.studies.method import Method, Storage
from metaphorlib.studies.parameters import Parameters

STORED_PREFIX = "stored:"
CHECKED_SETS = 3
# Ten times the rounding error between two machines' float32 scores.
TOLERANCE = 1e-3

_FOLDERS = {"published": "corpora", "starter": "starter"}
_MODEL_FACTS = ("architecture", "revision", "precision", "device", "size", "context_length")
# What only a live model has. Its `options` are the first thing that scoring asks for.
_LIVE_ONLY = (
    "options",
    "perplexity",
    "surprisal",
    "word_surprisal",
    "next_words",
    "hidden_states",
    "generate",
    "forced_choice",
)


def load_model(name: str | os.PathLike[str], **options: Any) -> Any:
    """Return a `Model` by name. Weights are loaded only when an output is missing from the cache.

    Parameters
    ----------
    name
        A Hugging Face id, a local folder or `openai:NAME`. `recorded:ID` gives the authors' released
        outputs, and `stored:ID` this book's stored numbers. `Run` can read those, but they take no new text.
    **options
        Model options, such as `revision`, `dtype` or `quantize`. One that does not apply is refused.

    Examples
    --------
    >>> load_model("distilbert/distilgpt2")
    <causal model distilbert/distilgpt2>
    """
    name = os.fspath(name)
    for prefix, source in SOURCE_CLASSES.items():
        if name.startswith(prefix):
            if given := list(ModelOptions.checked(options, "model option").changed()):
                raise MetaphorlibError(f"The option {given[0]} does not apply to {name}.")
            return resolve_name(source)(name)
    return open_model(name, **options)


class Source:
    """A source of trials."""

    def provenance(self) -> dict[str, Any]:
        """Return the `model`, the kind of `source`, the `options` that affect results, and other facts."""
        raise NotImplementedError

    def why_unable(self, method: Method) -> str | None:
        """Say why there can be no trials of this method, or return None if there can."""
        raise NotImplementedError

    def default_data(self, method: Method) -> list[str]:
        """List the corpora to use when the user names none."""
        return list(method.data)

    def corpus(self, method: Method, name: str, limit: int | None, **reading: Any) -> Corpus:
        """Load one corpus. `reading` has further arguments of `load_corpus`."""
        return load_corpus(name, limit=limit, kind=method.study.kind, **reading)

    def trials(self, method: Method, corpus: Corpus, parameters: Parameters, **more: Any) -> pd.DataFrame:
        """Return the trials on one corpus."""
        raise NotImplementedError


def source_of(model: Model | Source) -> Source:
    """Return what `load_model` gave as a source of trials."""
    return Live(model) if isinstance(model, Model) else model


class Live(Source):
    """Trials that a model computes now, or finds in its cache."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def provenance(self) -> dict[str, Any]:
        known = self.model.provenance()
        return {"model": self.model.name, "source": "live", **known, "options": self.model.settings}

    def why_unable(self, method: Method) -> str | None:
        try:
            if method.study.needs:
                self.model.require(method.study.needs)
        except UnsupportedError as error:
            return str(error)
        return None

    def trials(self, method: Method, corpus: Corpus, parameters: Parameters, **more: Any) -> pd.DataFrame:
        return method.trials(self.model, corpus, parameters, **more)


class Kept(Source):
    """Outputs that were kept of a model, under the name PREFIX:ID. They stand where that model would."""

    abilities: frozenset[str] = frozenset()

    def __init__(self, name: str) -> None:
        self.name, self.id = name, name.partition(":")[2]

    def __getattr__(self, name: str) -> Any:
        if name in _LIVE_ONLY:
            raise UnsupportedError(f"{self.name} has only earlier outputs, and takes no text. Use {self.id}.")
        raise AttributeError(name)

    def unload(self) -> None:
        """Do nothing, as there are no weights to free."""


class Stored(Kept):
    """`stored:ID`: the numbers that the full edition's run of a model gave, which come with the library."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        files = [file for file in summaries.STORED.glob("*/*.json") if not file.name.startswith("recorded-")]
        known = [summaries.read(file)["provenance"] for file in files]
        own = [facts for facts in known if facts["model"] == self.id]
        if not own:
            raise unknown("stored model", self.id, sorted({facts["model"] for facts in known}))
        self._facts = {fact: own[0][fact] for fact in _MODEL_FACTS}
        # Such as `thinking`, which a model's stored runs either share or have no use for.
        self._options = {name: value for facts in own for name, value in facts["options"].items()}
        self.architecture = self._facts["architecture"]

    @cached_property
    def model(self) -> Model:
        """Open the model itself, with the revision and the options that gave the numbers."""
        return open_model(self.id, revision=self._facts["revision"], **self._options)

    def is_checked(self, method: Method) -> bool:
        """Tell whether a page of this chapter runs the model too."""
        storage = method.study.storage
        return bool(storage and self._facts["size"] <= storage.largest_checked)

    def provenance(self) -> dict[str, Any]:
        return {"model": self.name, "source": "stored", **self._facts, "options": dict(self._options)}

    def why_unable(self, method: Method) -> str | None:
        if not method.study.storage or self._digests(method).empty:
            return f"The library holds no such numbers of {self.id}."
        if not method.is_released("trials"):
            return f"The notebook makes its trials otherwise than the stored ones were made. Run {self.id}."
        return None

    def default_data(self, method: Method) -> list[str]:
        held = set(self._digests(method)["data"])
        return [name for name in method.data if name in held] or list(method.data)

    def corpus(self, method: Method, name: str, limit: int | None, **reading: Any) -> Corpus:
        digests = self._digests(method)
        if name not in (held := list(digests["data"])):
            raise MetaphorlibError(f"{self.name} has numbers on {', '.join(held)} only, not {name}.")
        self.refuse(reading)
        digests = digests[digests["data"] == name]
        corpus = super().corpus(method, name, limit=max(map(int, digests["sets"])))
        if corpus.digest not in set(digests["digest"]):
            raise MetaphorlibError(
                f"The stored numbers of {self.id} are not of {corpus.title} as it is now. Run the model."
            )
        return corpus.sample(limit)

    def refuse(self, settings: dict[str, Any]) -> None:
        """Raise an error for any setting that the stored run did not have."""
        if settings:
            raise MetaphorlibError(
                f"Stored numbers come from the default settings. Leave out {', '.join(settings)}, "
                f"or run the model itself: {self.id}."
            )

    def trials(self, method: Method, corpus: Corpus, parameters: Parameters, **_: Any) -> pd.DataFrame:
        assert method.study.storage
        rows = self._numbers(table_name(method.name, corpus))
        rows = rows[(rows["data"] == corpus.name) & rows["set"].isin(corpus.items["set"])]
        return method.restore(rows[method.study.storage.columns].reset_index(drop=True), corpus)

    def _digests(self, method: Method) -> pd.DataFrame:
        digests = self._numbers("digests")
        return digests[digests["table"] == method.name]

    def _numbers(self, table: str) -> pd.DataFrame:
        rows = summaries.stored_table(
            table, dtype={"set": str, "digest": str}, keep_default_na=False, na_values=[""]
        )
        return rows[rows["model"] == self.id]


def table_name(chapter: str, corpus: Corpus) -> str:
    """Name the stored table that holds a chapter's numbers on this corpus."""
    return f"{_FOLDERS[corpus.origin]}/{chapter}"


def beside_stored(live: pd.DataFrame, stored: pd.DataFrame, storage: Storage) -> pd.DataFrame:
    """Return live trials, with each stored output in a column "stored …", and whether the trial `agrees`."""
    keys = ["data", *storage.keys]
    names = {output: f"stored {output}" for output in storage.outputs}
    both = live.merge(stored[[*keys, *names]].rename(columns=names), on=keys, how="left", validate="1:1")
    same = [_same(both[output], both[name]) for output, name in names.items()]
    return both.assign(agrees=np.all(same, axis=0))


def _same(live: pd.Series, stored: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(live):
        return np.isclose(
            live.astype(float), stored.astype(float), rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True
        )
    return ((live == stored) | (live.isna() & stored.isna())).to_numpy(dtype=bool)

"""A run: one chapter, with one model, on some data, under some parameters."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from metaphorlib import printed
from metaphorlib.corpora import Corpus, load_corpus
from metaphorlib.corpora.published import withheld_green
from metaphorlib.errors import DownloadError, MetaphorlibError, UnsupportedError, unknown
from metaphorlib.models import load_model
from metaphorlib.models.base import Model, Pending
from metaphorlib.models.cache import key_of
from metaphorlib.models.options import OPERATIONAL
from metaphorlib.models.recorded import RecordedModel
from metaphorlib.studies import CHAPTERS, summaries
from metaphorlib.studies.contract import Study

_VERSIONS = ("metaphorlib", "torch", "transformers", "scipy", "pandas")
_KINDS = {
    "sentences": "sets of sentences",
    "analogies": "five-option analogies",
    "paraphrases": "graded paraphrases",
}


def study_of(chapter: str) -> Study:
    """The study behind a chapter."""
    if chapter not in CHAPTERS:
        raise unknown("chapter", chapter, CHAPTERS)
    study: Study = import_module(f"metaphorlib.studies.{chapter}").STUDY
    return study


def obstacle(model: Model, chapter: str) -> str | None:
    """Why a model cannot run a chapter, or None if it can."""
    study = study_of(chapter)
    if isinstance(model, RecordedModel):
        released = set(model.datasets(study.recording)) & set(study.data)
        return None if released else f"The authors released no such outputs of {model.id}."
    try:
        model.require(study.needs)
    except UnsupportedError as error:
        return str(error)
    return None


class Run:
    """One chapter's experiment with one model. Every name and file is checked before any work starts.

    Parameters
    ----------
    chapter
        `rq1_perplexity`, `rq1_identification`, `rq2_perplexity`, `rq2_choice` or `cot_paraphrase`.
    model
        A name for `load_model`, or a loaded model.
    data
        Names or files for `load_corpus`. None means the chapter's published corpora or, if they cannot
        be downloaded, its starter sets.
    limit, encoding
        As in `load_corpus`.
    options
        Model options, with a model's name.
    parameters
        The chapter's own parameters.
    """

    def __init__(
        self,
        chapter: str,
        model: str | Model,
        *,
        data: str | Sequence[str] | None = None,
        limit: int | None = None,
        encoding: str | None = None,
        options: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self.chapter, self.limit, self.encoding = chapter, limit, encoding
        self.study = study_of(chapter)
        self.parameters = self.study.parameters.checked(parameters or {}, f"parameter of {chapter}")
        if isinstance(model, Model) and options:
            raise MetaphorlibError("Give model options to load_model, or give Run the model's name.")
        self.model = model if isinstance(model, Model) else load_model(model, **options or {})
        self.recorded = self.model.id if isinstance(self.model, RecordedModel) else None
        if reason := obstacle(self.model, chapter):
            possible = ", ".join(other for other in CHAPTERS if not obstacle(self.model, other))
            raise UnsupportedError(f"Cannot run {chapter}. {reason} It can run: {possible}.")
        self.fell_back = False
        named = [data] if isinstance(data, str | os.PathLike) else list(data or [])
        self.data = [os.fspath(name) for name in named] or self._published_data()
        try:
            self.corpora = [self._corpus(name) for name in self.data]
        except DownloadError:
            if named or self.recorded:
                raise
            self.data, self.fell_back = list(self.study.starter), True
            self.corpora = [self._corpus(name) for name in self.data]
        if len({corpus.name for corpus in self.corpora}) < len(self.corpora):
            raise MetaphorlibError(
                "Two of the data sets have the same name. Give each once, and rename files that share one."
            )
        self.materials = {
            one.name: self.study.materials(one, self.parameters, encoding) for one in self.corpora
        }
        self._files = [_checksum(Path(file).expanduser()) for file in self.parameters.files()]

    @cached_property
    def id(self) -> str:
        """A file name that no other run has."""
        known = self.model.provenance()
        identity = key_of(
            [self.chapter, self.model.name, known.get("revision"), known.get("server")],
            {name: value for name, value in self._options().items() if name != "revision"},
            [(corpus.name, corpus.digest) for corpus in self.corpora],
            [self.parameters.changed(), self._files],
        )
        words = re.findall(r"[a-z0-9]+", f"{'recorded ' if self.recorded else ''}{self._short_name}".lower())
        return f"{'-'.join(words)[:48].rstrip('-') or 'model'}-{identity[:8]}"

    @property
    def label(self) -> str:
        """The model's short name, with whatever sets this run apart from its standard one."""
        notes = ["recorded"] if self.recorded else ["API"] if self.model.name.startswith("openai:") else []
        notes += [_in_brief(*setting) for setting in (self._options() | self.parameters.changed()).items()]
        if self.data == list(self.study.starter):
            notes.append("starter sets")
        elif self.data != self._published_data():
            notes += [corpus.title for corpus in self.corpora]
        if self.sampled:
            notes.append(f"sample of {self.limit}")
        return f"{self._short_name} ({', '.join(notes)})" if notes else self._short_name

    @property
    def sampled(self) -> bool:
        """Whether `limit` left any set out."""
        return any(corpus.sampled for corpus in self.corpora)

    @property
    def paper_id(self) -> str | None:
        """The model's id among the papers' models, if it is one of them."""
        name = self.recorded or self.model.name
        # The hub still answers to old ids with no owner, such as gpt2.
        return next(
            (known for known in printed.models()["model"] if name in (known, known.split("/")[1])), None
        )

    def trials(self) -> pd.DataFrame:
        """The study's trials on every corpus, whose name is in the first column, `data`."""
        study, parameters = self.study, self.parameters
        return _stacked(
            {
                corpus.name: study.recorded_trials(self.recorded, corpus, parameters)
                if self.recorded
                else study.trials(self.model, corpus, parameters, **self.materials[corpus.name])
                for corpus in self.corpora
            }
        )

    def pending(self) -> Pending:
        """What `trials` would ask of the model beyond what is in the cache. Nothing is sent or computed."""
        with self.model.dry_run() as pending:
            self.trials()
        return pending

    def summarise(self, trials: pd.DataFrame) -> pd.DataFrame:
        """A row per statistic: `data`, `method`, `group`, `measure`, `value`, `low`, `high`, `p` and `n`."""
        parts = trials.groupby("data", sort=False)
        return _stacked({name: self.study.summarise(rows.drop(columns="data")) for name, rows in parts})

    def save(self, summary: pd.DataFrame) -> None:
        """Keep the summary in the book's results folder, where the comparison chapters find it."""
        summaries.write(summaries.own_folder(), self, summary)

    def provenance(self) -> dict[str, Any]:
        """The model, options, parameters, data and library versions behind the results."""
        return {
            "model": self.model.name,
            "source": "recorded" if self.recorded else "live",
            **self.model.provenance(),
            "options": self._options(),
            "parameters": self.parameters.changed(),
            "data": [
                {
                    fact: getattr(corpus, fact)
                    for fact in ("name", "title", "origin", "sets", "total_sets", "digest")
                }
                for corpus in self.corpora
            ],
            "versions": {package: version(package) for package in _VERSIONS},
        }

    @property
    def _short_name(self) -> str:
        return Path(self.recorded or self.model.name.removeprefix("openai:")).name

    def _options(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.model.options.changed().items() if name not in OPERATIONAL
        }

    def _published_data(self) -> list[str]:
        if not isinstance(self.model, RecordedModel):
            return list(self.study.data)
        released = self.model.datasets(self.study.recording)
        withheld = ("green",) if self.study.kind == "sentences" else ()
        return [name for name in (*self.study.data, *withheld) if name in released]

    def _corpus(self, name: str) -> Corpus:
        if self.recorded and name not in self._published_data():
            released = ", ".join(self._published_data())
            raise MetaphorlibError(
                f"{self.model.name} has outputs for {self.chapter} on {released} only, not on {name}."
            )
        if self.recorded and name == "green":
            return withheld_green().sample(self.limit)
        corpus = load_corpus(self.parameters.data_name(name), limit=self.limit, encoding=self.encoding)
        if corpus.kind != self.study.kind:
            raise MetaphorlibError(
                f"{corpus.title} holds {_KINDS[corpus.kind]}, "
                f"and {self.chapter} needs {_KINDS[self.study.kind]}."
            )
        return corpus


def _in_brief(name: str, value: Any) -> str:
    """A setting as a title shows it. The page's provenance has it in full."""
    if name in ("quantize", "dtype", "endpoint"):
        return str(value)
    if isinstance(value, list):
        return str(value[0]) if len(value) == 1 else f"{len(value)} {name}"
    words, shown = name.replace("_", " "), str(value)
    return words if value is True else f"{words}: {shown if len(shown) <= 24 else shown[:23] + '…'}"


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["data"]).reset_index("data").reset_index(drop=True)


def _checksum(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError as error:
        raise MetaphorlibError(f"Cannot read {file}: {error.strerror}.") from None

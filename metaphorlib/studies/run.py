"""A run: one study, with one source of trials, on some data, under some parameters."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import pandas as pd

from metaphorlib.corpora import NAMES, Corpus
from metaphorlib.corpora.files import KINDS
from metaphorlib.errors import DownloadError, MetaphorlibError
from metaphorlib.models.base import Pending
from metaphorlib.models.cache import key_of
from metaphorlib.models.options import PLAIN_SCORING, SCORING, ModelOptions
from metaphorlib.studies import summaries
from metaphorlib.studies.contract import Study
from metaphorlib.studies.sources import Live, Source
from metaphorlib.studies.stored import CHECKED_SETS, Stored, beside_stored
from metaphorlib.studies.versions import made_from, make_current, own_files

_VERSIONS = ("metaphorlib", "torch", "transformers", "scipy", "pandas")
_PAPERS_CONVENTION = {
    "score_first_token": "No start token is added, as in the paper, so a first token with nothing before it "
    "is not scored. That keeps this run comparable with the recorded ones. The option score_first_token "
    "adds one.",
    "masking": "One token is hidden at a time, as in the paper, which keeps this run comparable with the "
    "recorded ones. Set the option masking to within-word to hide a word's later pieces too.",
}


class BaseRun:
    """A run of any study. Its `id`, its `label` and its summary's heading all come from `provenance`."""

    paper_id: str | None = None

    def __init__(
        self,
        chapter: str,
        study: Study,
        source: Source,
        data: str | Sequence[str] | None,
        parameters: Mapping[str, Any],
        **reading: Any,
    ) -> None:
        self.chapter, self.study, self.source, self.fell_back = chapter, study, source, False
        # The arguments of `load_corpus` that were given.
        self.reading = {
            name: value for name, value in reading.items() if value not in (None, {}) and value is not False
        }
        self.limit, self.encoding = reading.get("limit"), reading.get("encoding")
        self.parameters = study.parameters.checked(parameters, f"parameter of {chapter}")
        if isinstance(source, Stored):
            source.refuse(self.parameters.changed())
        named = [data] if isinstance(data, str | os.PathLike) else list(data or [])
        self.data = [os.fspath(name) for name in named] or source.default_data(study)
        try:
            self.corpora = [self._corpus(name) for name in self.data]
        except DownloadError:
            if named or not (study.starter and isinstance(source, Live | Stored)):
                raise
            self.data, self.fell_back = list(study.starter), True
            self.corpora = [self._corpus(name) for name in self.data]
        self.titles = {corpus.name: corpus.title for corpus in self.corpora}
        if len(self.titles) < len(self.corpora):
            raise MetaphorlibError(
                "Two of the data sets have the same name. Give each once, and rename files that share one."
            )
        self.materials = {
            one.name: study.materials(one, self.parameters, self.encoding) for one in self.corpora
        }
        self._files = [_checksum(Path(file).expanduser()) for file in self.parameters.files()]
        files = [*own_files(self.data), *self.parameters.files()]
        self._made_from = made_from(files, source.provenance()["model"])
        # What `trials` last gave, and its summary, so that `save` can tell them from a notebook's own.
        self._own_trials = self._own_summary = pd.DataFrame()

    def provenance(self) -> dict[str, Any]:
        """The model, options, parameters, data and library versions behind the results."""
        facts = ("name", "title", "origin", "sets", "total_sets", "digest")
        known = self.source.provenance()
        if scoring := self._scoring():
            # To name the value that holds anyway is to ask for the same run.
            usual = [ModelOptions(**corpus.scoring).with_defaults(SCORING) for corpus in self.corpora]
            known["options"] = {
                name: value
                for name, value in known["options"].items()
                if name not in SCORING or any(getattr(one, name) != value for one in usual)
            }
            known["scoring"] = scoring
        return known | {
            "parameters": self.parameters.changed(),
            "data": [{fact: getattr(corpus, fact) for fact in facts} for corpus in self.corpora],
            "versions": {package: version(package) for package in _VERSIONS},
        }

    @cached_property
    def id(self) -> str:
        """The name of the run's page and summary, which no other run has."""
        known = self.provenance()
        checksum = key_of(
            [self.chapter, known["model"], known.get("revision"), known.get("server")],
            _identifying_options(known),
            [(corpus["name"], corpus["digest"]) for corpus in known["data"]],
            [known["parameters"], self._files],
        )
        name = f"{'' if known['source'] == 'live' else known['source']} {_short_name(known)}"
        words = re.findall(r"[a-z0-9]+", name.lower())
        return f"{'-'.join(words)[:48].rstrip('-') or 'model'}-{checksum[:8]}"

    @cached_property
    def label(self) -> str:
        """The model's short name, with whatever sets this run apart from its standard one."""
        known = self.provenance()
        notes = [known["source"]] if known["source"] != "live" else ["API"] if "server" in known else []
        notes += [_in_brief(*setting) for setting in (known["options"] | known["parameters"]).items()]
        notes += ["verbatim"] * bool(self.reading.get("verbatim"))
        if self.data == list(self.study.starter):
            notes.append("starter sets")
        elif self.data != self.source.default_data(self.study):
            notes += self.titles.values()
        if self.sampled:
            notes.append(f"sample of {max(corpus.sets for corpus in self.corpora if corpus.sampled)}")
        return f"{_short_name(known)} ({', '.join(notes)})" if notes else _short_name(known)

    @property
    def sampled(self) -> bool:
        """Whether `limit` left any set out."""
        return any(corpus.sampled for corpus in self.corpora)

    @property
    def stored_only(self) -> bool:
        """Whether the trials are stored numbers with no live check, and so with no model to ask."""
        return isinstance(self.source, Stored) and not self.source.is_checked(self.study)

    def trials(self) -> pd.DataFrame:
        """The trials on every corpus, which is named in `data`, with the other columns of a user's file."""
        source = self.source
        work = partial(self._trials, source, self.corpora)
        self._own_trials = source.model.continue_on_error(work) if isinstance(source, Live) else work()
        return self._own_trials.copy()

    def live_check(self) -> pd.DataFrame:
        """For stored numbers: the live trials of a few sets, each beside what is stored and with `agrees`.

        The table is empty with another source, or with a model that is too large for this chapter to check.
        """
        if not (isinstance(self.source, Stored) and self.study.storage) or self.stored_only:
            return pd.DataFrame()
        few = [corpus.sample(CHECKED_SETS) for corpus in self.corpora]
        live, stored = (self._trials(source, few) for source in (Live(self.source.model), self.source))
        return beside_stored(live, stored, self.study.storage)

    def _scores_text(self) -> bool:
        return self.study.needs not in ("generate", "choose")

    def _scoring(self) -> dict[str, dict[str, Any]]:
        """Return the scoring option that holds for each corpus, if this run has a model score text."""
        if not self._scores_text():
            return {}
        if isinstance(self.source, Stored):
            options, architecture = ModelOptions(), self.source.architecture
        elif isinstance(self.source, Live) and "score" in self.source.model.abilities:
            options, architecture = self.source.model.options, self.source.model.architecture
        else:
            return {}
        return {one.name: options.with_defaults(one.scoring).scoring(architecture) for one in self.corpora}

    def _trials(self, source: Source, corpora: list[Corpus]) -> pd.DataFrame:
        parts = []
        for corpus in corpora:
            trials = source.trials(self.study, corpus, self.parameters, **self.materials[corpus.name])
            parts.append(corpus.with_extra(_stacked({corpus.name: trials})))
        return pd.concat(parts, ignore_index=True)

    def notes(self, trials: pd.DataFrame | None = None) -> Iterator[tuple[str, str]]:
        """What the study assumed or left out, as each corpus's title and a sentence."""
        scoring = self._scoring()
        for corpus in self.corpora:
            for name in scoring.get(corpus.name, {}).keys() & corpus.scoring.keys():
                if scoring[corpus.name][name] == corpus.scoring[name]:
                    yield corpus.title, _PAPERS_CONVENTION[name]
        for corpus in self.corpora if isinstance(self.source, Live) else []:
            own = None if trials is None else trials[trials["data"] == corpus.name]
            found = self.study.notes(cast(Live, self.source).model, corpus, self.parameters, own)
            yield from ((corpus.title, note) for note in found)

    def pending(self) -> Pending:
        """What the run would ask of a model beyond what is in the cache. Nothing is sent or computed."""
        if not isinstance(self.source, Live | Stored) or self.stored_only:
            return Pending()
        with self.source.model.dry_run() as pending:
            self.trials()
            self.live_check()
        return pending

    def summarise(self, trials: pd.DataFrame) -> pd.DataFrame:
        """A row per statistic: `data`, `method`, `group`, `measure`, `value`, `low`, `high`, `p` and `n`."""
        summary = summarise(self.study, trials)
        if trials.equals(self._own_trials):
            self._own_summary = summary.copy()
        return summary

    def save(self, summary: pd.DataFrame, folder: Path | None = None) -> None:
        """Add the summary to the book's results folder, where the comparison chapters find it, and say so.

        A summary of altered trials, or with altered rows, is refused: it would take the place of the run's.
        """
        file = (folder or summaries.own_folder()) / self.chapter / f"{self.id}.json"
        heading = {"label": self.label, "paper_id": self.paper_id, "provenance": self.provenance()}
        in_book = file.parents[1].resolve() == summaries.own_folder().resolve()
        if in_book:
            self._refuse_altered(summary)
            heading |= {"recipe": {"data": self.data, **self.reading}, "made_from": self._made_from}
        summaries.write(file, heading, summary)
        print(f"Saved the summary of {self.label} as {file}", file=sys.stderr)
        if in_book:
            make_current(self.chapter, self.id)

    def _refuse_altered(self, summary: pd.DataFrame) -> None:
        if not (summary.equals(self._own_summary) or summary.equals(self.summarise(self.trials()))):
            raise MetaphorlibError(
                f"This summary is not what {self.chapter} gives for {self.label}, so it cannot be saved as "
                "that run's. To keep it, give `save` a folder of your own, or use `summary.to_csv`."
            )

    def _corpus(self, name: str) -> Corpus:
        reading = {"limit": None} | self.reading | self.parameters.reading()
        if name in NAMES and not set(self.data) <= set(NAMES):
            reading.pop("columns", None)
        corpus = self.source.corpus(self.study, self.parameters.data_name(name), **reading)
        if corpus.kind != self.study.kind:
            (held, chapters), needed = KINDS[corpus.kind], KINDS[self.study.kind][0]
            raise MetaphorlibError(
                f"{corpus.title} holds {held}, and {self.chapter} needs {needed}. It fits {chapters}."
            )
        return corpus


def summarise(study: Study, trials: pd.DataFrame) -> pd.DataFrame:
    """The summaries of each corpus's trials, stacked."""
    parts = trials.groupby("data", sort=False)
    return _stacked({name: study.summarise(rows.drop(columns="data")) for name, rows in parts})


def _identifying_options(provenance: dict[str, Any]) -> dict[str, Any]:
    """Return the options that go into an id. Scoring counts by the value that holds, however it was set."""
    options = {name: value for name, value in provenance["options"].items() if name != "revision"}
    if "scoring" not in provenance:
        return options
    options = {name: value for name, value in options.items() if name not in SCORING}
    first, *others = provenance["scoring"].values()
    if any(other != first for other in others):
        return options | {"scoring": provenance["scoring"]}
    # Plain scoring adds nothing, so that stored summaries keep their ids.
    return options | {name: value for name, value in first.items() if value != PLAIN_SCORING[name]}


def _short_name(provenance: dict[str, Any]) -> str:
    return Path(provenance["model"].removeprefix("recorded:").removeprefix("openai:")).name


def _in_brief(name: str, value: Any) -> str:
    """A setting as a title shows it. The page's provenance has it in full."""
    if name in ("quantize", "dtype", "endpoint"):
        return str(value)
    if name == "prompts":
        return Path(value).name
    if isinstance(value, list):
        return str(value[0]) if len(value) == 1 else f"{len(value)} {name}"
    if name == "thinking":
        return f"thinking {'on' if value else 'off'}"
    if name == "score_first_token":
        return "first token scored" if value else "first token unscored"
    words, shown = name.replace("_", " "), str(value)
    if len(shown) > 24:
        # The checksum tells apart two long values that begin alike.
        shown = f"{shown[:19]}… {key_of(shown)[:4]}"
    return words if value is True else f"{words}: {shown}"


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["data"]).reset_index("data").reset_index(drop=True)


def _checksum(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError as error:
        raise MetaphorlibError(f"Cannot read {file}: {error.strerror}.") from None

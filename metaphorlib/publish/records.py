"""A finished run's trials, kept for `compare` and `export`.

They quote the stimuli, so they go into the cache and not beside the summary. If the cache lacks them,
they are made again from the model's cached outputs, or from the library's stored numbers.
"""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from metaphorlib.corpora import Corpus
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.models.cache import OutputCache, key_of
from metaphorlib.papers import STUDIES
from metaphorlib.papers.chapters import Run, study_of
from metaphorlib.paths import project_root
from metaphorlib.publish.recipes import command, recipe
from metaphorlib.studies import summaries
from metaphorlib.studies.run import BaseRun
from metaphorlib.studies.stored import PREFIX, Stored

# The columns of items that a model is shown, or judged by.
_STIMULI = "^(preceding|sentence|critical|question|text|correct|statement|option_.)$"


@dataclass(frozen=True)
class Record:
    """A run's summary file, and its trials. `stimuli` has a checksum of each set's text, by data and set."""

    file: Path
    trials: pd.DataFrame
    stimuli: dict[str, dict[str, str]]

    @property
    def chapter(self) -> str:
        return self.file.parent.name

    @property
    def provenance(self) -> dict[str, Any]:
        return dict(summaries.read(self.file)["provenance"])


def keep(run: BaseRun) -> None:
    """Do a run, save its summary and keep its trials."""
    trials = run.trials()
    # The notes on a user's file were printed as it was read.
    published = [(one.title, note) for one in run.corpora if one.origin == "published" for note in one.notes]
    for title, note in [*published, *run.notes(trials)]:
        print(f"Note on {title}: {note}", file=sys.stderr)
    run.save(run.summarise(trials))
    # As text, since the cache refuses NaN. Python writes a float with every digit.
    rows = json.dumps(
        trials.astype(object).where(trials.notna(), None).to_dict("list"), default=lambda one: one.item()
    )
    kept = {"rows": rows, "types": trials.dtypes.astype(str).to_dict(), "stimuli": _stimuli(run.corpora)}
    OutputCache().put("", {_key(run.id): kept | {"counted_once": True}})


def find(name: str) -> Record:
    """The run with this id: one of this book's, or one whose summary comes with the library."""
    files = {
        file.stem: file for top in (summaries.STORED, summaries.own_folder()) for file in top.glob("*/*.json")
    }
    if name not in files:
        own = [file.stem for file in summaries.own_folder().glob("*/*.json")]
        raise (
            unknown("run", name, own)
            if own
            else MetaphorlibError(f"Unknown run {name!r}. This book has none.")
        )
    if (file := files[name]).parent.name not in STUDIES:
        raise MetaphorlibError(
            f"{name} is a run of your own notebook, which keeps no trials for this command."
        )
    if summaries.read(file).get("earlier"):
        print(f"Note: {name} is an earlier version. Repeat its command for current results.", file=sys.stderr)
    if kept := OutputCache().get([_key(name)]).get(_key(name)):
        trials = pd.DataFrame(json.loads(kept["rows"])).astype(kept["types"])
        record = Record(file, trials, kept["stimuli"])
        return record if kept.get("counted_once") else _without_repeats(record)
    for verbatim in (False, True):
        with suppress(MetaphorlibError):
            arguments: dict[str, Any] = {"verbatim": verbatim} | recipe(file)
            run = Run(file.parent.name, **arguments)
            if run.id == name and not run.pending().requests:
                return Record(file, run.trials(), _stimuli(run.corpora))
    with suppress(MetaphorlibError):
        if (summaries.STORED / file.parent.name / file.name).is_file():
            chapter, given = file.parent.name, recipe(file)
            stored = BaseRun(chapter, study_of(chapter), Stored(PREFIX + given["model"]), given["data"], {})
            record = Record(file, stored.trials(), _stimuli(stored.corpora))
            print(f"Using the stored numbers of {name}, which have no prompts or answers.", file=sys.stderr)
            return record
    server = summaries.read(file)["provenance"].get("server")
    where = f", on the server at {server}" if server else ""
    raise MetaphorlibError(
        f"The trials of {name} are not in the cache. Repeat the run first{where}:\n  {command(file)}"
    )


def _without_repeats(record: Record) -> Record:
    """Leave out the repeated sets of a user's file, which trials in an older cache may hold."""
    repeats = pd.Series(False, record.trials.index)
    for corpus in (one for one in record.provenance["data"] if one["origin"] == "user"):
        sets = pd.Series(record.stimuli[corpus["name"]])
        if again := list(sets.index[sets.duplicated()]):
            print(f"Note on {corpus['title']}: repeated sets left out: {len(again):,}.", file=sys.stderr)
            repeats |= (record.trials["data"] == corpus["name"]) & record.trials["set"].isin(again)
    return replace(record, trials=record.trials[~repeats].reset_index(drop=True))


def _stimuli(corpora: list[Corpus]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for corpus in corpora:
        shown = corpus.items.filter(regex=_STIMULI).astype(str).fillna("")
        sets: dict[str, list[list[str]]] = {}
        for name, row in zip(corpus.items["set"], shown.itertuples(index=False), strict=True):
            # A corpus that withholds its sentences has only its sets' names to go by.
            sets.setdefault(name, []).append(sorted(filter(None, row)) or [corpus.name, name])
        found[corpus.name] = {name: key_of(sorted(rows))[:16] for name, rows in sets.items()}
    return found


def _key(name: str) -> str:
    return key_of("trials", str(project_root()), name)

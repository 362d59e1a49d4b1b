"""A finished run's trials, kept for `compare` and `export`.

They quote the stimuli, so they go into the cache and not beside the summary. If the cache lacks them,
they are made again from the model's cached outputs, or from the library's stored numbers.
"""

import json
import sys
from ast import literal_eval
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from metaphorlib.corpora import Corpus
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.models.cache import OutputCache, key_of
from metaphorlib.paths import project_root
from metaphorlib.publish.recipes import command, recipe
from metaphorlib.studies import migrations, summaries
from metaphorlib.studies.method import Method, method_of, released_checksums
from metaphorlib.studies.notebooks import Notebook, packaged
from metaphorlib.studies.run import Run
from metaphorlib.studies.sources import STORED_PREFIX

# The columns of items that a model is shown, or judged by.
_STIMULI = "^(preceding|sentence|critical|question|text|correct|statement|option_.)$"


@dataclass(frozen=True)
class Record:
    """A run's summary file, its trials, and the method that made them, whatever its notebook now says.

    `stimuli` has a checksum of each set's text, by data and set. `given` names the columns of its corpora.
    """

    file: Path
    trials: pd.DataFrame
    stimuli: dict[str, dict[str, str]]
    method: Method
    given: list[str]

    @property
    def provenance(self) -> dict[str, Any]:
        return dict(summaries.read(self.file)["provenance"])


def keep(run: Run) -> None:
    """Do a run, save its summary and keep its trials."""
    trials = run.trials()
    # The notes on a user's file were printed as it was read.
    published = [(one.title, note) for one in run.corpora if one.origin == "published" for note in one.notes]
    for title, note in [*published, *run.notes(trials)]:
        print(f"Note on {title}: {note}", file=sys.stderr)
    run.save(run.summarise(trials))
    # As text, since the cache refuses NaN. Python writes a float with every digit.
    columns = trials.astype(object).where(trials.notna(), None).to_dict("list")
    kept = {
        "rows": json.dumps(columns, default=lambda one: one.tolist() if hasattr(one, "tolist") else str(one)),
        "types": trials.dtypes.astype(str).to_dict(),
        "stimuli": _stimuli(run.corpora),
        "given": _columns(run.corpora),
        "counted_once": True,
    }
    if notebook := run.method.notebook:
        kept["notebook"] = [repr(notebook.defaults), notebook.method]
    OutputCache().put("", {_key(run.id): kept})


def find(name: str) -> Record:
    """Return the run with this id: one of this book's, or one whose summary comes with the library."""
    own = {file.stem: file for file in summaries.own_folder().glob("*/*.json")}
    files = {file.stem: file for file in summaries.STORED.glob("*/*.json")} | own
    if name not in files:
        raise (
            unknown("run", name, own)
            if own
            else MetaphorlibError(f"Unknown run {name!r}. This book has none.")
        )
    content = summaries.read(file := files[name])
    if not content["provenance"]["data"]:
        raise MetaphorlibError(f"{name} has no trials, because its notebook has no cells tagged `method`.")
    if content.get("earlier"):
        print(f"Note: {name} is an earlier version. Repeat its command for current results.", file=sys.stderr)
    if record := _from_kept_trials(file) or _from_cached_outputs(file) or _from_stored_numbers(file):
        return record
    server = content["provenance"].get("server")
    where = f", on the server at {server}" if server else ""
    raise MetaphorlibError(
        f"The trials of {name} are not in the cache. Repeat the run first{where}:\n  {command(file)}"
    )


def _from_kept_trials(file: Path) -> Record | None:
    kept = OutputCache().get([_key(file.stem)]).get(_key(file.stem))
    if not kept:
        return None
    chapter, known = file.parent.name, summaries.read(file)["provenance"]
    if "notebook" in kept:
        defaults, cells = kept["notebook"]
        notebook = Notebook(project_root() / "notebooks" / f"{chapter}.py", {}, literal_eval(defaults), cells)
        method: Method | None = method_of(chapter, known["parameters"], notebook)
    else:
        method = _method_behind(file)
    if not method:
        return None
    trials = pd.DataFrame(json.loads(kept["rows"])).astype(kept["types"])
    if not kept.get("counted_once"):
        trials = migrations.without_repeats(trials, known["data"], kept["stimuli"])
    return Record(file, trials, kept["stimuli"], method, kept.get("given", []))


def _from_cached_outputs(file: Path) -> Record | None:
    # The oldest summaries do not say whether their file was read verbatim.
    for verbatim in (False, True):
        with suppress(MetaphorlibError):
            arguments: dict[str, Any] = {"verbatim": verbatim} | recipe(file)
            run = Run(_method_behind(file) or file.parent.name, **arguments)
            if run.id == file.stem and not run.pending().requests:
                return _record_of(run, file)
    return None


def _from_stored_numbers(file: Path) -> Record | None:
    if (summaries.STORED / file.parent.name / file.name).is_file() and (method := _method_behind(file)):
        with suppress(MetaphorlibError):
            given = recipe(file)
            record = _record_of(Run(method, STORED_PREFIX + given["model"], data=given["data"]), file)
            print(
                f"Using the stored numbers of {file.stem}, which have no prompts or answers.", file=sys.stderr
            )
            return record
    return None


def _method_behind(file: Path) -> Method | None:
    """Return the library's own method if that made the run, and if the user has not edited it in a clone."""
    chapter = file.parent.name
    if chapter in released_checksums() and "method" not in summaries.read(file)["provenance"]:
        method = method_of(chapter, notebook=packaged(chapter))
        return method if method.is_released() else None
    return None


def _record_of(run: Run, file: Path) -> Record:
    return Record(file, run.trials(), _stimuli(run.corpora), run.method, _columns(run.corpora))


def _columns(corpora: list[Corpus]) -> list[str]:
    return [str(name) for corpus in corpora for name in (*corpus.items, *corpus.extra)]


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

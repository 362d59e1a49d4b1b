"""What a build is to run: study.toml and the command line, checked and turned into runs."""

import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import PositiveInt

from metaphorlib.corpora import NAMES, load_corpus
from metaphorlib.errors import DownloadError, MetaphorlibError, UnsupportedError
from metaphorlib.models.base import Model, Pending
from metaphorlib.models.cache import key_of
from metaphorlib.models.options import ModelOptions
from metaphorlib.settings import Settings
from metaphorlib.studies.measures import SUMMARY_COLUMNS
from metaphorlib.studies.method import Method, default_chapters, method_of, released_checksums
from metaphorlib.studies.notebooks import Notebook, find_notebook
from metaphorlib.studies.parameters import READING, files_in, parameters_in, texts_in
from metaphorlib.studies.run import Run
from metaphorlib.studies.sources import STORED_PREFIX, Live, Stored, load_model, source_of
from metaphorlib.studies.versions import own_files

FORMAT = 1


class Entry(ModelOptions):
    """One `[[run]]` table of study.toml. Without `chapters`, the model runs all that it can."""

    model: str
    chapters: list[str] | None = None
    edition: Literal["default", "full", "both"] = "both"
    data: list[str] | None = None
    encoding: str | None = None
    columns: dict[str, str | list[str]] | None = None
    verbatim: bool = False
    limit: PositiveInt | None = None
    most_sets: PositiveInt | None = None
    publish: bool = False
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies a default)

    @property
    def reading(self) -> dict[str, Any]:
        """Return the arguments of `load_corpus` that are given."""
        return self.model_dump(include=set(READING), exclude_defaults=True)


class _StudyFile(Settings):
    format: int = FORMAT
    run: list[dict[str, Any]] = []  # noqa: RUF012


@dataclass(frozen=True)
class Planned:
    """A run, and why it is there.

    An `optional` run was not asked for by chapter, so it is skipped if the model proves unable.
    `fell_back` means that starter sets replace corpora that could not be downloaded.
    `publish` lets a run on the user's files into a public build.
    """

    run: Run
    from_study: bool
    optional: bool
    fell_back: bool
    publish: bool = False

    @property
    def stand_in(self) -> bool:
        """Tell whether its page only stands in for a fuller one, and may go once no build asks for it."""
        return self.from_study and (self.fell_back or self.run.sampled or isinstance(self.run.source, Stored))


class PageOnlyRun(Run):
    """A run of a chapter with no method cells. It has a page but no trials, and `data` is a parameter."""

    def __init__(self, notebook: Notebook, model: Any, values: Mapping[str, Any]) -> None:
        if not isinstance(model, Model):
            raise MetaphorlibError(
                f"Recorded outputs and stored numbers are for the book's chapters. Give {notebook.file.name} "
                "a live model."
            )
        given, data = dict(values), values.get("data")
        if isinstance(data, list) and len(data) == 1 and not isinstance(notebook.defaults.get("data"), list):
            given["data"] = data[0]
        parameters: Any = parameters_in(notebook.defaults, common=("model", "options"))
        # The page's own record covers the files that the notebook names by default.
        parameters.files = lambda self: files_in(self.changed().values())
        names = {"Parameters": parameters, "trials": pd.DataFrame, "summarise": pd.DataFrame}
        method = Method(notebook.file.stem, names, None)
        method.checksums = {}
        super().__init__(method, model, parameters=given)

    def trials(self) -> pd.DataFrame:
        return pd.DataFrame(columns=["data", *SUMMARY_COLUMNS])

    def summarise(self, trials: pd.DataFrame) -> pd.DataFrame:
        return self.trials()

    def pending(self) -> Pending:
        raise UnsupportedError("what a notebook with no method cells will ask is not known until it runs.")

    def _load_data(self, named: list[Any]) -> None:
        self.data, self.corpora, self.titles, self.fell_back = [], [], {}, False


def read_study(file: Path, full: bool) -> list[Entry]:
    """Read the entries of one edition. The full edition ignores `limit`, and runs a stored model itself."""
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if isinstance(content.get("format"), int) and content["format"] > FORMAT:
            raise MetaphorlibError("It was written for a later metaphorlib. Upgrade it.")
        entries = [Entry.checked(table, "setting") for table in _StudyFile.checked(content, "setting").run]
    except (OSError, ValueError, MetaphorlibError) as error:
        raise MetaphorlibError(f"{file.name}: {error}") from None
    if full:
        return [
            entry.model_copy(update={"limit": None, "model": entry.model.removeprefix(STORED_PREFIX)})
            for entry in entries
            if entry.edition != "default"
        ]
    return [entry for entry in entries if entry.edition != "full"]


def named_files(chapter: str, data: list[str] | None, parameters: dict[str, Any]) -> list[str]:
    """Return the user's files that a run's data and parameters name, without reading them."""
    notebook = find_notebook(chapter)
    values = notebook.defaults | parameters | ({"data": data} if data else {})
    files = own_files(texts_in([values.get("data")]))
    if chapter not in released_checksums():
        return files + files_in(values.values())
    return files + method_of(chapter).parameters.checked(parameters, f"parameter of {chapter}").files()


class Planner:
    """Collects runs. Each model is found once, and a failed download is tried and reported once.

    For a `public` build, it passes over the runs on the user's files that are not to be published.
    """

    def __init__(self, require_corpora: bool = False, public: bool = False) -> None:
        self._require_corpora, self._public = require_corpora, public
        self._planned: dict[tuple[str, str], Planned] = {}
        self._problems: list[str] = []
        self._models: dict[str, Any] = {}
        self._present: set[str] = set()
        self._missing: set[str] = set()

    def add_study(self, file: Path, full: bool, limit: int | None = None) -> None:
        """Add an edition of a study file, with no run above `limit` sets."""
        for entry in read_study(file, full):
            least = min(filter(None, [limit, entry.limit, entry.most_sets]), default=None)
            self.add(entry.model_copy(update={"limit": least}), from_study=True)

    def add(self, entry: Entry, from_study: bool = False) -> None:
        try:
            for planned in self._runs(entry, from_study):
                self._planned[planned.run.chapter, planned.run.id] = planned
        except MetaphorlibError as error:
            if self._require_corpora and isinstance(error, DownloadError):
                raise
            self._problems.append(str(error))

    def finish(self) -> list[Planned]:
        """Return the runs, or raise an error that lists every problem."""
        if self._problems:
            raise MetaphorlibError("\n".join(dict.fromkeys(self._problems)))
        return list(self._planned.values())

    def _runs(self, entry: Entry, from_study: bool) -> Iterator[Planned]:
        chapters = default_chapters() if entry.chapters is None else entry.chapters
        for chapter, notebook in {chapter: find_notebook(chapter) for chapter in chapters}.items():
            withheld = self._public and not entry.publish
            if withheld and (files := named_files(chapter, entry.data, entry.parameters)):
                advice = "To publish it, put `publish = true` in its table"
                print(f"Skipping {chapter} on {', '.join(files)}. {advice}.", file=sys.stderr)
                continue
            own = chapter not in released_checksums()
            if own and notebook.is_chapter and not notebook.method:
                run = _page_only(notebook, self._model(entry), entry)
                yield Planned(run, from_study, False, False, entry.publish)
                continue
            method = method_of(chapter, entry.parameters, notebook)
            wanted = _with_defaults(entry, notebook) if own else entry
            model = self._model(wanted)
            reason = source_of(model).why_unable(method)
            # An edit to a method must not stop the build at the numbers that were stored before it.
            outdated = from_study and isinstance(model, Stored) and not method.is_released("trials")
            if reason and (entry.chapters is None or outdated):
                print(f"Skipping {chapter}. {reason}", file=sys.stderr)
                continue
            try:
                yield from self._chapter(method, model, wanted, from_study)
            except DownloadError as error:
                if self._require_corpora or not from_study:
                    raise
                print(f"Skipping {chapter} for {entry.model}. {error}", file=sys.stderr)

    def _chapter(self, method: Method, model: Any, entry: Entry, from_study: bool) -> Iterator[Planned]:
        source = source_of(model)
        has_starter = bool(method.study.starter) and isinstance(source, Live | Stored)
        may_fall_back = not entry.data and (from_study or has_starter) and not source.why_unable(method)
        fell_back = may_fall_back and not self._downloads(method)
        if fell_back and not has_starter:
            return
        data = method.study.starter if fell_back else entry.data
        run = Run(method, model, data=data, parameters=entry.parameters, **entry.reading)
        if run.fell_back and self._require_corpora:
            raise DownloadError(f"The published corpora of {method.name} could not be downloaded.")
        yield Planned(run, from_study, entry.chapters is None, fell_back or run.fell_back, entry.publish)

    def _model(self, entry: Entry) -> Any:
        options = entry.model_dump(include=set(ModelOptions.model_fields), exclude_defaults=True)
        key = key_of(entry.model, options)
        if key not in self._models:
            self._models[key] = load_model(entry.model, **options)
        return self._models[key]

    def _downloads(self, method: Method) -> bool:
        """Tell whether a chapter's published corpora are to be had."""
        names = [name for name in method.data if name in NAMES and name not in self._present]
        if self._missing.intersection(names):
            return False
        for name in names:
            try:
                load_corpus(name)
                self._present.add(name)
            except DownloadError as error:
                if self._require_corpora:
                    raise
                self._missing.add(name)
                outcome = "Using the starter sets instead, and no recorded outputs, in the chapters"
                if not method.study.starter:
                    outcome = "Skipping the chapters"
                print(f"{error}\n{outcome} that need {name}.", file=sys.stderr)
                return False
        return True


def _with_defaults(entry: Entry, notebook: Notebook) -> Entry:
    """Fill an entry's gaps with the reading and the model options in a notebook's `parameters` cell."""
    reading = {name: notebook.defaults[name] for name in READING if name in notebook.defaults}
    options = notebook.defaults.get("options") or {}
    return Entry.checked(reading | options | entry.model_dump(exclude_defaults=True), "setting")


def _page_only(notebook: Notebook, model: Any, entry: Entry) -> PageOnlyRun:
    values = entry.reading | ({"data": entry.data} if entry.data else {})
    if twice := values.keys() & entry.parameters.keys():
        raise MetaphorlibError(f"{min(twice)} is given twice: by itself, and as a parameter of the notebook.")
    return PageOnlyRun(notebook, model, values | entry.parameters)

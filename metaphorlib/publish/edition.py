"""What a build is to run: study.toml and the command line, checked and turned into runs."""

import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from metaphorlib.corpora import load_corpus
from metaphorlib.errors import DownloadError, MetaphorlibError, unknown
from metaphorlib.models.cache import key_of
from metaphorlib.models.options import ModelOptions
from metaphorlib.papers import CHAPTERS, STUDIES
from metaphorlib.papers.chapters import Run, load_model, obstacle, study_of
from metaphorlib.papers.recording import Recording
from metaphorlib.publish.own_chapters import NotebookRun, files_given, notebooks_in, takes_model
from metaphorlib.settings import Settings
from metaphorlib.studies.stored import PREFIX, Stored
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
        """The arguments of `load_corpus` that are given."""
        return self.model_dump(include={"limit", "encoding", "columns", "verbatim"}, exclude_defaults=True)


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

    run: Run | NotebookRun
    from_study: bool
    optional: bool
    fell_back: bool
    publish: bool = False

    @property
    def stand_in(self) -> bool:
        """Whether its page only stands in for a fuller one, and may go once no build asks for it."""
        return self.from_study and (self.fell_back or self.run.sampled or isinstance(self.run.source, Stored))


def read_study(file: Path, full: bool) -> list[Entry]:
    """The entries of one edition. The full edition ignores `limit`, and runs a stored model itself."""
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if isinstance(content.get("format"), int) and content["format"] > FORMAT:
            raise MetaphorlibError("It was written for a later metaphorlib. Upgrade it.")
        entries = [Entry.checked(table, "setting") for table in _StudyFile.checked(content, "setting").run]
    except (OSError, ValueError, MetaphorlibError) as error:
        raise MetaphorlibError(f"{file.name}: {error}") from None
    if full:
        return [
            entry.model_copy(update={"limit": None, "model": entry.model.removeprefix(PREFIX)})
            for entry in entries
            if entry.edition != "default"
        ]
    return [entry for entry in entries if entry.edition != "full"]


def named_files(chapter: str, data: list[str] | None, parameters: dict[str, Any]) -> list[str]:
    """Return the user's files that a run's data and parameters name, without reading them."""
    if chapter not in STUDIES:
        return files_given(
            notebooks_in(Path.cwd()).get(chapter), parameters | ({"data": data} if data else {})
        )
    checked = study_of(chapter).parameters.checked(parameters, f"parameter of {chapter}")
    return [*own_files(data or []), *checked.files()]


class Planner:
    """Collects runs. Each model is found once, and a failed download is tried and reported once.

    For a `public` build, it passes over the runs on the user's files that are not to be published.
    """

    def __init__(self, require_corpora: bool = False, public: bool = False) -> None:
        self._require_corpora, self._public = require_corpora, public
        self._planned: dict[tuple[str, str], Planned] = {}
        self._problems: list[str] = []
        self._models: dict[str, Any] = {}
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
        """The runs, or an error that lists every problem."""
        if self._problems:
            raise MetaphorlibError("\n".join(dict.fromkeys(self._problems)))
        return list(self._planned.values())

    def _runs(self, entry: Entry, from_study: bool) -> Iterator[Planned]:
        own = {name: file for name, file in notebooks_in(Path.cwd()).items() if name not in STUDIES}
        for chapter in (name for name in entry.chapters or [] if name not in (*STUDIES, *own)):
            raise unknown("chapter", chapter, [*STUDIES, *filter(lambda name: takes_model(own[name]), own)])
        for chapter in CHAPTERS if entry.chapters is None else entry.chapters:
            if (
                self._public
                and not entry.publish
                and (files := named_files(chapter, entry.data, entry.parameters))
            ):
                advice = "To publish it, put `publish = true` in its table"
                print(f"Skipping {chapter} on {', '.join(files)}. {advice}.", file=sys.stderr)
                continue
            model = self._model(entry)
            if chapter in own:
                yield Planned(_own_run(own[chapter], model, entry), from_study, False, False, entry.publish)
            elif entry.chapters is None and (reason := obstacle(model, chapter)):
                print(f"Skipping {chapter}. {reason}", file=sys.stderr)
            else:
                try:
                    yield from self._chapter(chapter, model, entry, from_study)
                except DownloadError as error:
                    if self._require_corpora or not from_study:
                        raise
                    print(f"Skipping {chapter} for {entry.model}. {error}", file=sys.stderr)

    def _chapter(self, chapter: str, model: Any, entry: Entry, from_study: bool) -> Iterator[Planned]:
        no_starter = isinstance(model, Recording) or not study_of(chapter).starter
        may_fall_back = not entry.data and (from_study or not no_starter) and not obstacle(model, chapter)
        fell_back = may_fall_back and not self._downloads(chapter)
        if fell_back and no_starter:
            return
        data = study_of(chapter).starter if fell_back else entry.data
        run = Run(chapter, model, data=data, parameters=entry.parameters, **entry.reading)
        if run.fell_back and self._require_corpora:
            raise DownloadError(f"The published corpora of {chapter} could not be downloaded.")
        yield Planned(run, from_study, entry.chapters is None, fell_back or run.fell_back, entry.publish)

    def _model(self, entry: Entry) -> Any:
        options = entry.model_dump(include=set(ModelOptions.model_fields), exclude_defaults=True)
        key = key_of(entry.model, options)
        if key not in self._models:
            self._models[key] = load_model(entry.model, **options)
        return self._models[key]

    def _downloads(self, chapter: str) -> bool:
        """Tell whether a chapter's published corpora are to be had."""
        names = study_of(chapter).data
        if self._missing.intersection(names):
            return False
        for name in names:
            try:
                load_corpus(name)
            except DownloadError as error:
                if self._require_corpora:
                    raise
                self._missing.add(name)
                outcome = "Using the starter sets instead, and no recorded outputs, in the chapters"
                if not study_of(chapter).starter:
                    outcome = "Skipping the chapters"
                print(f"{error}\n{outcome} that need {name}.", file=sys.stderr)
                return False
        return True


def _own_run(source: Path, model: Any, entry: Entry) -> NotebookRun:
    values = entry.reading | ({"data": entry.data} if entry.data else {})
    for name in values.keys() & entry.parameters.keys():
        raise MetaphorlibError(f"{name} is given twice: by itself, and as a parameter of {source.stem}.")
    return NotebookRun(source, model, values | entry.parameters)

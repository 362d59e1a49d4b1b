"""The executed pages of a book: which are out of date, making them, listing and removing them."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd

from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.models.cache import key_of
from metaphorlib.page import escape
from metaphorlib.page.notices import FELL_BACK
from metaphorlib.paths import DATA, PACKAGE, write_atomically
from metaphorlib.publish.edition import Planned
from metaphorlib.publish.execute import execute
from metaphorlib.studies import CHAPTERS, summaries

_READS_SUMMARIES = re.compile(r"^#\s+reads_summaries: true$", flags=re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """A notebook to execute. `stamp` changes with everything that its outputs depend on."""

    source: Path
    target: Path
    stamp: str
    planned: Planned | None = None

    @property
    def current(self) -> bool:
        has_summary = self.planned is None or _summary_of(self.target).is_file()
        return has_summary and _record(self.target).get("stamp") == self.stamp

    def make(self) -> None:
        notebook = execute(self.source, _parameters(self.planned) if self.planned else None)
        if self.planned:
            _personalise(notebook, self.planned)
        notebook.metadata["metaphorlib"] = {
            "stamp": self.stamp,
            "stand_in": bool(self.planned and self.planned.stand_in),
        }
        write_atomically(self.target, nbformat.writes(notebook))


def run_page(root: Path, planned: Planned) -> Page:
    """The page of one run."""
    run = planned.run
    source = root / "notebooks" / f"{run.chapter}.py"
    if not source.is_file():
        raise MetaphorlibError(f"{source} is missing. `metaphorlib init` writes a copy into a new folder.")
    stamp = key_of(_library(), _digest([source]), run.label, planned.stand_in, planned.fell_back)
    return Page(source, root / "book" / "runs" / run.chapter / f"{run.id}.ipynb", stamp, planned)


def single_pages(root: Path) -> Iterator[Page]:
    """The pages of the notebooks that are executed once, and not for each model."""
    results = _digest(summaries.own_folder().glob("*/[!.]*.json"))
    for source in sorted((root / "notebooks").rglob("[!.]*.py")):
        name = source.relative_to(root / "notebooks")
        if name.stem not in CHAPTERS and ".ipynb_checkpoints" not in name.parts:
            compares = _READS_SUMMARIES.search(source.read_text(encoding="utf-8"))
            stamp = key_of(_library(), _digest([source]), results if compares else None)
            folder = root / "book" if name == Path("index.py") else root / "book" / "chapters"
            yield Page(source, folder / name.with_suffix(".ipynb"), stamp)


def drop_stand_ins(root: Path, wanted: Iterable[Page]) -> None:
    """Remove the samples and fallbacks of earlier builds that this one has not asked for."""
    for target in set(_run_pages(root)) - {page.target for page in wanted}:
        if _record(target).get("stand_in"):
            _remove(target)


def list_runs(root: Path) -> pd.DataFrame:
    """A row per run that has left a page or a summary."""
    rows = []
    for target in _known_runs(root):
        summary = _summary_of(target)
        label = summaries.read(summary)["label"] if summary.is_file() else ""
        rows.append((target.stem, target.parent.name, label))
    return pd.DataFrame(rows, columns=["id", "chapter", "run"])


def remove_runs(root: Path, ids: list[str]) -> None:
    """Delete the pages and summaries of runs. Their model outputs stay in the cache."""
    known = {target.stem: target for target in _known_runs(root)}
    for name in ids:
        if name not in known:
            raise unknown("run", name, known) if known else MetaphorlibError("This book has no runs.")
    for name in ids:
        _remove(known[name])


def _parameters(planned: Planned) -> dict[str, Any]:
    run = planned.run
    given = {
        "data": run.data,
        "limit": run.limit,
        "encoding": run.encoding,
        "options": run.model.options.changed(),
    }
    return {
        "model": run.model.name,
        **{name: value for name, value in given.items() if value},
        **run.parameters.changed(),
    }


def _personalise(notebook: nbformat.NotebookNode, planned: Planned) -> None:
    """Give a copy its own title, fold its parameters, and say at the top if its data are a fallback."""
    notice = f"\n\n```{{warning}}\n{FELL_BACK}\n```\n" if planned.fell_back else ""
    opening = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
    title = f"# {escape(planned.run.label)}{notice}"
    opening.source = re.sub(r"^# .*", lambda _: title, opening.source, count=1, flags=re.MULTILINE)
    for cell in notebook.cells:
        for tag, treatment in (("parameters", "remove-cell"), ("injected-parameters", "hide-input")):
            if tag in cell.metadata["tags"]:
                cell.metadata["tags"].append(treatment)
                cell.metadata["mystnb"] = {
                    "code_prompt_show": "Show parameters",
                    "code_prompt_hide": "Hide parameters",
                }


def _run_pages(root: Path) -> Iterator[Path]:
    return (root / "book" / "runs").glob("*/[!.]*.ipynb")


def _known_runs(root: Path) -> list[Path]:
    """Each run's page, whether or not it exists: a chapter run in JupyterLab leaves only a summary."""
    saved = summaries.own_folder().glob("*/[!.]*.json")
    pages = (root / "book" / "runs" / file.parent.name / f"{file.stem}.ipynb" for file in saved)
    return sorted({*_run_pages(root), *pages})


def _summary_of(target: Path) -> Path:
    return summaries.own_folder() / target.parent.name / f"{target.stem}.json"


def _remove(target: Path) -> None:
    target.unlink(missing_ok=True)
    _summary_of(target).unlink(missing_ok=True)


def _record(target: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(target.read_bytes())["metadata"]["metaphorlib"])
    except (OSError, ValueError, KeyError):
        return {}


@cache
def _library() -> str:
    return _digest([*PACKAGE.rglob("*.py"), *(file for file in DATA.rglob("*") if file.is_file())])


def _digest(files: Iterable[Path]) -> str:
    return key_of([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in sorted(files)])

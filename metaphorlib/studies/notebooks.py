"""Notebooks as files: finding them, and reading their header, their parameters and their method cells."""

import ast
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jupytext
from nbformat import NotebookNode

from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.paths import SOURCES, project_root


@dataclass(frozen=True)
class Notebook:
    """What the library needs of a notebook in order to run its study without making its page.

    `header` has the settings under `jupyter:`, `defaults` has the values in the cell that is tagged
    `parameters`, and `method` has the code of each cell that is tagged `method`. The parameters in `computed`
    are not plain values, and their defaults are given as None.
    """

    file: Path
    header: dict[str, Any]
    defaults: dict[str, Any]
    method: tuple[str, ...]
    computed: tuple[str, ...] = ()

    @property
    def is_chapter(self) -> bool:
        """Tell whether the notebook is executed for each model."""
        return "model" in self.defaults


def notebook_file(root: Path, name: str) -> Path | None:
    """Find a book's notebook by name. A script comes before an .ipynb file that is paired with it."""
    if re.fullmatch(r"\w[\w-]*(/\w[\w-]*)*", name):
        for ending in ("py", "ipynb"):
            if (file := root / "notebooks" / f"{name}.{ending}").is_file():
                return file
    return None


def is_chapter(file: Path) -> bool:
    """Tell whether a notebook is executed for each model. One that cannot be read is not."""
    try:
        return read_notebook(file).is_chapter
    except MetaphorlibError:
        return False


def chapter_names() -> list[str]:
    """List the chapters that come with the library, and those of the book in this folder."""
    files = [*SOURCES.glob("notebooks/*.py"), *project_root().glob("notebooks/[!.]*")]
    return sorted({file.stem for file in files if file.suffix in (".py", ".ipynb") and is_chapter(file)})


def find_notebook(name: str) -> Notebook:
    """Return the book's notebook of this name, or the library's if the book's is missing or has no method."""
    own = notebook_file(project_root(), name)
    if own and read_notebook(own).method:
        return read_notebook(own)
    if file := notebook_file(SOURCES, name) or own:
        return read_notebook(file)
    raise unknown("chapter", name, chapter_names())


def packaged(name: str) -> Notebook:
    """Return the notebook of this name that comes with the library."""
    return read_notebook(SOURCES / "notebooks" / f"{name}.py")


def read_notebook(file: Path) -> Notebook:
    """Read a notebook's header, parameters and method cells."""
    return _parsed(file, file.read_bytes())


def read_cells(file: Path) -> NotebookNode:
    """Read a jupytext script or an .ipynb file. Every cell gets a list of tags, and no other metadata."""
    try:
        notebook = jupytext.read(file)
    except Exception as error:  # jupytext passes on whatever its parsers of YAML and JSON raise.
        raise MetaphorlibError(f"{file.name} cannot be read as a notebook: {error}") from None
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
    return notebook


def tags_of(cell: NotebookNode) -> set[str]:
    """Return a cell's tags in lower case, so that a slip of case cannot hand out a solution."""
    return {tag.casefold() for tag in cell.metadata.get("tags", [])}


def assignments(source: str) -> list[tuple[str, ast.expr]]:
    """List each name that a cell sets, with the expression that it is set to."""
    found = []
    for line in ast.parse(source).body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            target = line.targets[0] if isinstance(line, ast.Assign) else line.target
            found.append((ast.unparse(target), line.value))
    return found


@cache
def _parsed(file: Path, content: bytes) -> Notebook:
    """Parse a file. Its `content` is an argument so that an edited file is not served from the cache."""
    notebook = read_cells(file)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    defaults: dict[str, Any] = {}
    computed = []
    try:
        settings = assignments("\n".join(cell.source for cell in code if "parameters" in tags_of(cell)))
    except SyntaxError as error:
        raise MetaphorlibError(
            f"The `parameters` cell of {file.name} must be plain Python: {error}"
        ) from None
    for name, expression in settings:
        try:
            defaults[name] = ast.literal_eval(expression)
        except ValueError:
            defaults[name] = None
            computed.append(name)
    method = tuple(cell.source for cell in code if "method" in tags_of(cell))
    return Notebook(file, dict(notebook.metadata), defaults, method, tuple(computed))

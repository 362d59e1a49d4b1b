"""A page as a notebook to download: no outputs, the run's parameters in place, plain Markdown."""

import ast
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from metaphorlib.page.plain import plain_markdown
from metaphorlib.studies.notebooks import assignments, tags_of

# Colab opens only what is in a repository, so the publishing workflow pushes the notebooks to this branch.
COLAB_BRANCH = "colab-notebooks"

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_FOLDED = {"jupyter": {"source_hidden": True}}
_INSTALL = """\
# Installs the library where it is missing, as on Colab. If asked to restart, do so and run all again.
import importlib.util

if importlib.util.find_spec("metaphorlib") is None:
    %pip install --quiet "git+{repository}@{branch}"\
"""


def colab_url(repository: str, page: str) -> str | None:
    """Where Colab opens a page's notebook. It can do so only from GitHub."""
    if not repository.startswith("https://github.com/"):
        return None
    name = repository.removeprefix("https://github.com/")
    return f"https://colab.research.google.com/github/{name}/blob/{COLAB_BRANCH}/{quote(page)}.ipynb"


def standalone(page: NotebookNode, repository: str = "", branch: str = "main") -> NotebookNode:
    """The notebook that a reader takes away. What the page hides is folded, and solutions are left out."""
    in_order = sorted(page.cells, key=lambda cell: cell.metadata.get("place", 0))
    kept = [cell for cell in in_order if not {"solution", "solutions"} & tags_of(cell)]
    injected = next((cell for cell in kept if "injected-parameters" in tags_of(cell)), None)
    cells = []
    for cell in kept:
        if cell.cell_type != "code":
            # The page's own title names a model, which the reader may be about to change.
            source = cell.metadata.get("for_any_model", cell.source)
            cells.append(new_markdown_cell(plain_markdown(source, feedback=len(kept) == len(page.cells))))
        elif "parameters" in tags_of(cell):
            source = _with_values(cell.source, injected.source) if injected else cell.source
            cells.append(new_code_cell(source, metadata={"tags": ["parameters"]}))
        elif cell is not injected:
            hidden = {"hide-input", "remove-input"} & tags_of(cell)
            metadata = (_FOLDED if hidden else {}) | (
                {"tags": ["method"]} if "method" in tags_of(cell) else {}
            )
            cells.append(new_code_cell(cell.source, metadata=metadata))
    if repository:
        first_code = next((place for place, cell in enumerate(cells) if cell.cell_type == "code"), 0)
        cells.insert(first_code, new_code_cell(_INSTALL.format(repository=repository, branch=branch)))
    for place, cell in enumerate(cells):
        cell.id = f"cell-{place}"
    return new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC})


def _with_values(defaults: str, injected: str) -> str:
    """The parameters cell, comments and all, with the values that the run was given."""
    values = {name: ast.get_source_segment(injected, value) for name, value in assignments(injected)}
    # The tree's columns count bytes.
    lines = defaults.encode().split(b"\n")
    for name, old in reversed(assignments(defaults)):
        if name in values:
            first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
            new = str(values.pop(name)).encode()
            before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
            lines[first : last + 1] = [before + new + after]
    return "\n".join([b"\n".join(lines).decode(), *(f"{name} = {value}" for name, value in values.items())])

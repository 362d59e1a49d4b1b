"""The book that `init` wrote in the first release, with its notebooks, still works. Never regenerate it."""

import ast
import json
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import papermill
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from metaphorlib._moved import MOVED
from support.command import executed, in_process, table

# With the ids that the first release gave them.
RUNS = {
    "distilgpt2-bcb79d7a": ("distilbert/distilgpt2", "rq1_perplexity"),
    "recorded-gpt2-488bfe36": ("recorded:openai-community/gpt2", "rq2_perplexity"),
    "recorded-gpt-4-a44fa538": ("recorded:openai/gpt-4", "rq1_identification"),
    "flan-t5-small-cd637c53": ("google/flan-t5-small", "rq2_choice"),
    "recorded-text-davinci-002-a6105396": ("recorded:openai/text-davinci-002", "cot_paraphrase"),
}


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    zipfile.ZipFile(Path(__file__).parent / "1" / "book.zip").extractall(folder)
    entry = "[[run]]\nmodel = {!r}\nchapters = [{!r}]\nlimit = 3\n"
    (folder / "study.toml").write_text("".join(entry.format(*run) for run in RUNS.values()))
    # This unit asserts a result that needs the first token unscored. The step is the changelog's.
    unit = folder / "notebooks" / "course" / "unit2.py"
    unit.write_bytes(unit.read_bytes().replace(b'gpt2")', b'gpt2", score_first_token=False)', 1))
    return folder


@pytest.fixture
def one_kernel(book, monkeypatch):
    """Execute every notebook in the same kernel, emptied each time, since imports take most of the time."""
    kernel = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    lock, execute = threading.Lock(), papermill.execute_notebook
    kernel.start_kernel(cwd=book)
    client = kernel.blocking_client()
    client.start_channels()
    client.wait_for_ready(timeout=300)

    def in_that_kernel(*arguments, extra_arguments, **settings):
        with lock:
            for code in ("%reset -f", extra_arguments[0].partition("=")[2]):
                assert client.execute(code, silent=True, reply=True)["content"]["status"] == "ok"
            return execute(*arguments, km=kernel, **settings)

    monkeypatch.setattr(papermill, "execute_notebook", in_that_kernel)
    yield
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_every_name_that_its_notebooks_use_is_there(book):
    checks = set()
    for file in (book / "notebooks").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
        for line in (one for one in nodes if isinstance(one, ast.Import | ast.ImportFrom)):
            if "metaphorlib" in (statement := ast.unparse(line)):
                bound = {alias.asname or alias.name for alias in line.names}
                dotted = [one for one in nodes if isinstance(one, ast.Attribute)]
                used = {ast.unparse(one) for one in dotted if getattr(one.value, "id", "") in bound}
                checks |= {statement, *(f"{statement}; {name}" for name in used)}
    assert len(checks) > 100
    subprocess.run([sys.executable, "-"], input="\n".join(sorted(checks)), text=True, check=True)


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_a_moved_name_is_its_successor(old, new):
    found, successor = resolve_name(f"metaphorlib.{old}"), resolve_name(f"metaphorlib.{new}")
    if isinstance(successor, type(sys)):
        assert {name for name in vars(successor) if name[0] != "_"} <= {*vars(found)}
    else:
        assert found is successor


def test_it_builds_with_the_same_ids_and_then_upgrades(book, one_kernel):
    in_process("build", cwd=book)
    pages = book / "_build" / "html" / "runs"
    assert {page.stem for page in pages.glob("*/*.html")} == set(RUNS)
    assert set(table(in_process("list", cwd=book).stdout)["id"]) == set(RUNS)
    unit = json.loads((book / "book/chapters/course/unit3.ipynb").read_bytes())
    assert "ml-chart" in json.dumps([cell.get("outputs") for cell in unit["cells"]])

    assert "Updated notebooks/rq1_perplexity.py" in in_process("upgrade", cwd=book).stdout
    # A whole build of the new sources is in test_book.py.
    name, (model, chapter) = next(iter(RUNS.items()))
    in_process("run", chapter, "--model", model, "--limit", 3, cwd=book, site=False)
    assert "One set by hand" in executed(book)[name] and set(executed(book)) == set(RUNS)

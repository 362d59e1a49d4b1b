"""The book that `init` wrote in the last release, whose notebooks have no method cells, still works."""

import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.command import executed, in_process, table

from metaphorlib.site.build import build_site

# With the ids that the release gave them.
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
    zipfile.ZipFile(Path(__file__).parent / "1-trials" / "book.zip").extractall(folder)
    entry = "[[run]]\nmodel = {!r}\nchapters = [{!r}]\nlimit = 3\n"
    (folder / "study.toml").write_text("".join(entry.format(*run) for run in RUNS.values()))
    return folder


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
    assert len(checks) > 80
    subprocess.run([sys.executable, "-"], input="\n".join(sorted(checks)), text=True, check=True)


def test_its_manual_renders_although_two_of_its_functions_are_gone(book, tmp_path):
    (tmp_path / "book").mkdir()
    for name in ("_config.yml", "book/references.bib"):
        shutil.copy(book / name, tmp_path / name)
    for name, page in [("python", "index"), ("python-display", "python-display")]:
        shutil.copy(book / f"book/manual/{name}.md", tmp_path / f"book/{page}.md")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index\nchapters:\n- file: python-display\n")
    site = "".join(page.read_text("utf-8") for page in build_site(tmp_path).parent.glob("*.html"))
    manual = "".join(page.read_text("utf-8") for page in tmp_path.glob("book/*.md"))
    missing = {name for name in re.findall(r"\.\. \w+:: ([\w.]+)", manual) if f'id="{name}"' not in site}
    assert missing == {"metaphorlib.conclusion", "metaphorlib.page.answer"}


def test_it_builds_with_the_same_ids_and_then_upgrades(book):
    # The course and the longest pages take minutes. The test above covers the names that they use.
    kept = {"index", "rq2_models", "association", *(chapter for _, chapter in RUNS.values())}
    for source in list((book / "notebooks").rglob("*.py")):
        if source.stem not in kept:
            source.unlink()
    in_process("build", cwd=book, site=False)
    assert set(executed(book)) == set(table(in_process("list", cwd=book).stdout)["id"]) == set(RUNS)
    assert all(f"<dd>{name}</dd>" in page for name, page in executed(book).items())
    assert "ml-finding" in (book / "book/index.ipynb").read_text(encoding="utf-8")

    assert "Updated notebooks/rq1_perplexity.py" in in_process("upgrade", cwd=book).stdout
    # A whole build of the new sources is in test_book.py.
    name, (model, chapter) = next(iter(RUNS.items()))
    in_process("run", chapter, "--model", model, "--limit", 3, cwd=book, site=False)
    assert "in_notebook" in executed(book)[name] and set(executed(book)) == set(RUNS)

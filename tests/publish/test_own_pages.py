"""A user's own pages and runs, in real kernels: what outdates them, and what a public build shows."""

import shutil
from contextlib import chdir

import pytest
from support.command import executed, in_process
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.paths import DATA, SOURCES
from metaphorlib.publish import pages
from metaphorlib.publish.execute import execute
from metaphorlib.studies.versions import LIBRARY_DATA

PARAMETERS = (
    '# %% [markdown]\n# # Mine\n\n# %% tags=["parameters"]\nmodel = None\ndata = None\nlimit = None\n'
)
ENTRY = '[[run]]\nmodel = "{}"\nchapters = ["contrast"]\ndata = ["{}"]\nlimit = 2\npublish = {}\n'
STIMULI = "set,label,sentence\n" + "".join(
    f"{n},literal,A {{0}} is a rock {n}.\n{n},metaphor,A {{0}} is a joke {n}.\n" for n in range(3)
)
FILES = {
    "_toc.yml": "format: jb-book\nroot: index\nchapters:\n- file: chapters/peek\n# - file: chapters/draft\n",
    "book/references.bib": "",
    "wombat.csv": STIMULI.format("wombat"),
    "heron.csv": STIMULI.format("heron"),
    "default.txt": "quokka",
    "ratings/a.txt": "1",
    "helper.py": "ANSWER = 42",
    "table.bin": "",
    "notebooks/contrast.py": f"{PARAMETERS}\n# %%\nprint(open(data[0]).read())",
    "notebooks/own.py": f"{PARAMETERS}\n# %%\nprint(open('default' + '.txt').read())",
    "notebooks/draft.py": "# ---\n# jupyter:\n#   unclosed: [\n# ---\n",
    "notebooks/peek.py": "# %% [markdown]\n# # Peek\n\n# %%\nprint(open('wom' + 'bat.csv').read())",
    "notebooks/index.py": """\
# %% [markdown]
# # Front

# %%
from pathlib import Path

import helper
import metaphorlib as ml

for_compiled_code = "table.bin"
Path("written.txt").write_text("".join(file.read_text() for file in Path("ratings").iterdir()))
print(Path("written.txt").read_text())
print([set(ml.load_summaries(one)["label"]) for one in ("contrast", "choice")])
""",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    book, model = tmp_path_factory.mktemp("book"), Tiny("gpt2", tmp_path_factory.mktemp("tiny")).folder
    for name, text in FILES.items():
        (book / name).parent.mkdir(exist_ok=True)
        (book / name).write_text(text)
    shutil.copy(SOURCES / "_config.yml", book)
    study = ENTRY.format(model, "wombat.csv", "false") + ENTRY.format(model, "heron.csv", "true")
    (book / "study.toml").write_text(f'{study}[[run]]\nmodel = "{model}"\nchapters = ["own"]\n')
    said = in_process("build", cwd=book, site=False).stderr
    assert "draft.py cannot be read" in said and "does without it" in said
    (book / "notebooks" / "draft.py").unlink()
    assert in_process("build", cwd=book, site=False).stderr.count("Executing") == 0
    assert not (book / "book" / "chapters" / "draft.ipynb").exists()
    return book


@pytest.fixture
def book(built, tmp_path):
    with chdir(copy := shutil.copytree(built, tmp_path / "book")):
        yield copy


def outdated(book):
    single = {page.source.stem for page in pages.single_pages(book) if not page.current}
    return single | {one.parent.name for one in pages.known_runs(book) if pages.is_outdated(book, one)}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("helper.py", {"index"}),
        ("table.bin", {"index"}),
        ("ratings/a.txt", {"index"}),
        ("ratings/new.txt", {"index"}),
        ("results/choice/first.txt", {"index"}),
        ("default.txt", {"own"}),
        ("notebooks/own.py", {"own"}),
        ("wombat.csv", {"contrast", "peek"}),
        ("written.txt", set()),
        ("unread.txt", set()),
    ],
)
def test_a_page_is_out_of_date_when_something_that_it_read_changes(book, file, expected):
    assert outdated(book) == set()
    (book / file).parent.mkdir(exist_ok=True)
    with (book / file).open("a") as changed:
        changed.write("\n# more")
    assert outdated(book) == expected


def test_a_header_names_the_chapters_after_whose_runs_a_page_is_redone(book):
    header = "# ---\n# jupyter:\n#   reads_summaries: contrast\n# ---\n"
    (book / "notebooks" / "new.py").write_text(f"{header}\n# %%\n1\n")
    assert [one.chapters for one in pages.single_pages(book) if one.source.stem == "new"] == [{"contrast"}]


def test_a_public_site_has_nothing_of_a_private_run_and_the_book_keeps_it(book):
    private = executed(book), {file: file.read_text() for file in book.glob("results/*/*")}
    for name, word in [("index", "wombat"), ("chapters/peek", "wombat")]:
        assert word in (book / "book" / f"{name}.ipynb").read_text()
    assert "quokka" in "".join(private[0].values())
    (site := book / "_build" / "html").mkdir()
    (site / "leftover.html").write_text("wombat")

    said = in_process("build", "--public", cwd=book).stderr
    assert "a run of own on default.txt" in said and "peek.py, which reads wombat.csv" in said
    published = b"".join(file.read_bytes() for file in site.rglob("*") if file.is_file())
    assert b"wombat" not in published and b"quokka" not in published and b"A heron is a joke" in published
    assert [name.encode() in published for name in private[0]].count(True) == 1
    assert "heron.csv" in (site / "index.html").read_text()
    assert (executed(book), {file: file.read_text() for file in book.glob("results/*/*")}) == private
    assert outdated(book) == {"index", "peek"}


def test_a_listed_notebook_that_fails_loses_its_old_results_and_stops_nothing(book):
    (book / "notebooks" / "peek.py").write_text(FILES["notebooks/draft.py"])
    said = in_process("build", cwd=book, site=False, status=1).stderr
    assert "peek.py cannot be read" in said and "Everything else is in" in said
    page = (book / "book" / "chapters" / "peek.ipynb").read_text()
    assert "notebook failed" in page and "wombat" not in page


def test_none_of_the_librarys_data_is_taken_for_a_users():
    assert set(DATA.glob("[!.]*")) == {*LIBRARY_DATA, DATA / "examples"}


def test_a_notebook_that_exits_early_has_failed(tmp_path):
    (source := tmp_path / "early.py").write_text("# %%\nimport sys\nsys.exit(0)\n\n# %%\nprint(1)")
    with pytest.raises(ml.MetaphorlibError, match="exited early, in the cell that begins `import sys`"):
        execute(source, {}, {})

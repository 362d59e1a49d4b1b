"""A chapter's method cells: what counts as an edit, and what follows from one."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cells import execute
from support.command import executed, follow_recipe, in_process, small_book, table

import metaphorlib as ml
from metaphorlib.paths import DATA, SOURCES
from metaphorlib.publish.book import build
from metaphorlib.publish.edition import Planner
from metaphorlib.publish.privacy import private_runs
from metaphorlib.studies.method import method_of, released_checksums

MODEL = "distilbert/distilgpt2"
CLASSES = ("literal", "metaphor")
NOTEBOOK = """\
# %% tags=["parameters"]
model = "distilbert/distilgpt2"
data = "starter-two-term"
scale = 1

# %% tags=["method"]
import re
from dataclasses import dataclass
from functools import cache

import pandas as pd

LIMITS = {"least": 2}
WORD = re.compile("[a-z]+")


@dataclass
class Counter:
    weight: int = 1
    start = 0

    def count(self, text):
        return self.start + self.weight * len(WORD.findall(text))


COUNTER = Counter()


@cache
def words(text, more=0):
    return COUNTER.count(text) + more


def trials(model, corpus):
    return corpus.items.assign(words=scale * corpus.items["sentence"].map(words))


def summarise(trials):
    "Average the long ones."
    long = trials.loc[lambda rows: rows["words"] >= LIMITS["least"]]
    return pd.DataFrame({"measure": ["words"], "value": [long["words"].mean()]})


# %%
import metaphorlib as ml

run = ml.Run.in_notebook("mine", globals())
trials = run.trials()
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Write the notebook with one replacement, and return its file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()

    def write(old="", new=""):
        assert old in NOTEBOOK
        (file := tmp_path / "notebooks" / "mine.py").write_text(NOTEBOOK.replace(old, new))
        return file

    return write


@pytest.mark.parametrize("chapter", released_checksums())
def test_the_listed_checksums_are_those_of_the_notebooks(chapter):
    """`python -m metaphorlib.papers.stored --only methods` renews them."""
    assert method_of(chapter).checksums == released_checksums()[chapter]


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        (".mean()", ".median()", True),
        ('"least": 2', '"least": 3', True),
        ("[a-z]+", "[a-y]+", True),
        ("start = 0", "start = 1", True),
        ("self.start +", "self.start -", True),
        ("more=0", "more=1", True),
        ("self.weight *", "self.weight +", True),
        ("weight: int = 1", "weight: int = 2", True),
        (">=", ">", True),
        ("scale = 1", "scale = 2", True),
        ("\nWORD", '\nLIMITS["least"] += 1\nWORD', True),
        ("import re\n", "import regex as re\n", True),
        ("Average the long ones.", "Take the mean.", False),
        ("def summarise(trials):", "def summarise(trials: pd.DataFrame) -> pd.DataFrame:  # why", False),
        ("import re\n", "import re\nimport math\n\nUNUSED = 1\n", False),
        ('["words"], "value"', "['words'],\n        'value'", False),
        ("trials = run.trials()", "print(run.label)", False),
    ],
)
def test_an_edit_gives_a_new_id_only_if_it_can_change_a_result(mine, old, new, counts):
    mine()
    before = ml.Run("mine", MODEL).id
    file = mine(old, new)
    assert (ml.Run("mine", MODEL).id != before) == counts
    if "run.label" not in new:
        assert execute(file).names["run"].id == ml.Run("mine", MODEL).id


def test_a_parameter_reaches_the_method_from_the_command_line_as_from_the_notebook(mine):
    file = mine()
    names, typed = execute(file, scale=3).names, ml.Run("mine", MODEL, parameters={"scale": "3"})
    assert names["run"].id == typed.id and typed.label == "distilgpt2 (scale: 3)"
    assert list(typed.trials()["words"]) == list(3 * ml.Run("mine", MODEL).trials()["words"])


def test_an_edit_that_is_not_saved_counts_and_outdates_the_run_that_was_made_before(mine):
    names = execute(mine()).names
    run, results = names["run"], names["trials"]
    names["LIMITS"] = {"least": 2}
    unedited = run.summarise(results)
    names["LIMITS"] = {"least": 6}
    with pytest.raises(ml.MetaphorlibError, match="Execute the cell that makes the run again"):
        run.summarise(results)
    again = ml.Run.in_notebook("mine", names)
    assert again.id != run.id
    assert again.summarise(results)["value"][0] == results.query("words >= 6")["words"].mean()
    assert unedited["value"][0] == results["words"].mean()
    names["scale"] = 2
    with pytest.raises(ml.MetaphorlibError, match="parameters have changed"):
        again.trials()


@pytest.mark.parametrize(
    ("old", "new", "file"),
    [
        ("import re\n", "import re\nfrom my_first import len\n", "my_first.py"),
        ("    long = ", "    from my_second import len\n    long = ", "notebooks/my_second.py"),
        ("import re\n", "import re, metaphorlib\nlen = metaphorlib.load_method('b').len\n", "notebooks/b.py"),
        ("scale = 1", "scale = 1\nnorms = 'norms.txt'", "norms.txt"),
    ],
)
def test_an_edit_to_a_file_that_the_method_names_gives_a_new_id(mine, tmp_path, monkeypatch, old, new, file):
    monkeypatch.setattr("sys.path", list(sys.path))
    mine(old, new)
    ids = set()
    for number in (1, 22):
        (tmp_path / file).write_text(f'# %% tags=["method"]\ndef len(things):\n    return {number}\n')
        ids.add(ml.Run("mine", MODEL).id)
    assert len(ids) == 2


def test_a_files_other_columns_follow_trials_that_are_sorted_or_changed_in_place(mine, tmp_path):
    rows = [f"{n},{label},A {label} is {'very ' * n}odd.,{label} {n}" for n in (3, 1, 2) for label in CLASSES]
    (tmp_path / "mine.csv").write_text("\n".join(["set,label,sentence,tag", *rows]))
    old = 'return corpus.items.assign(words=scale * corpus.items["sentence"].map(words))'
    new = 'corpus.items["sentence"] += "!"\n    return corpus.items.sort_values("sentence")'
    for code in (new, f'{old}.sort_values("words")[1:]'):
        mine(old, code)
        run = ml.Run("mine", MODEL, data="mine.csv")
        results = run.trials()
        assert list(results["tag"]) == list(results["label"] + " " + results["set"])
        assert run.trials().equals(results)


def test_an_argument_with_a_default_keeps_it(mine):
    mine("def trials(model, corpus):\n", "def trials(model, corpus, odd=False):\n    assert odd is False\n")
    assert len(ml.Run("mine", MODEL, limit=1).trials()) == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import pandas as pd\n", "", "uses `pd`. Define or import that in a cell tagged `method`"),
        ("import re\n", "", "Method cell 1 of mine.py failed. NameError"),
        ("def summarise", "def summarize", "Define `trials.model, corpus.` and `summarise.trials.`"),
        ('"value":', '"mean":', "must return a DataFrame with `measure` and `value`"),
        ('"value":', '"lwo": [0], "value":', "Unknown column in the summary of mine: 'lwo'"),
        ("return corpus.items.assign", "return corpus.items[[]].assign", "with a column `set`"),
        ('data = "starter-two-term"', "data = None", "mine has no data"),
        ("scale = 1", "scale = 1 / 3", "The parameter scale in mine.py must be a plain value"),
    ],
)
def test_a_mistake_in_a_method_is_named(mine, old, new, message):
    mine(old, new)
    with pytest.raises(ml.MetaphorlibError, match=message):
        run = ml.Run("mine", MODEL)
        run.summarise(run.trials())


def run_in(book, chapter, *more, model=MODEL):
    return in_process("run", chapter, "--model", model, *more, "--no-site", cwd=book).stdout.strip()


def exported(book, name):
    in_process("export", name, book / "out" / name, cwd=book)
    return pd.read_csv(book / "out" / name / "summary.csv")


def test_an_edited_statistic_changes_the_id_verdict_summary_comparison_and_export(tmp_path):
    book, chapter, stored = small_book(tmp_path), "beyond_association", "stored:openai-community/gpt2"
    source = book / "notebooks" / f"{chapter}.py"
    models = [stored, "stored:EleutherAI/pythia-160m"]
    before = [run_in(book, chapter, "--limit", 40, model=model) for model in models]
    compared = table(in_process("compare", *before, cwd=book).stdout)

    edits = {
        "proportion(solved, CHANCE)": "proportion(solved == 0, CHANCE)",
        '"accuracy", "solved"': '"a", "solved"',
    }
    for old, new in edits.items():
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
    after = [run_in(book, chapter, "--limit", 40, model=model) for model in models]
    assert not set(before) & set(after)
    # A run is exported and compared by the method that made it, whatever the notebook now says.
    old, new = (exported(book, ids[0]).query("measure == 'accuracy'") for ids in (before, after))
    assert list(new["value"]) == pytest.approx(list(1 - old["value"]))
    assert "solved == 0" in (book / "out" / after[0] / "inputs/method.py").read_text()
    assert not (book / "out" / before[0] / "inputs/method.py").exists()
    assert table(in_process("compare", *before, cwd=book).stdout).equals(compared)
    assert set(table(in_process("compare", *after, cwd=book).stdout)["measure"].str[:3]) == {"a ("}

    with chdir(book):
        page = execute(source, model=stored, limit=40)
        saved = ml.load_summaries(chapter).query("measure == 'accuracy' and run == @after[0]")
    assert page.names["run"].id == after[0] and "gpt2 (stored, edited method, sample of 40)" in page.text
    assert f"both words.* Yes: {new['value'].iloc[0]:.1%}" in page.text
    assert list(saved["value"]) == pytest.approx(list(new["value"])) and not saved["standard"].any()


def test_stored_numbers_do_not_stand_for_trials_that_are_made_otherwise(tmp_path):
    study = '[[run]]\nmodel = "stored:openai-community/gpt2"\nchapters = ["beyond_association"]\n'
    book = small_book(tmp_path, study)
    source = book / "notebooks" / "beyond_association.py"
    source.write_text(source.read_text().replace('{"b": "that"}', '{"b": "it"}'))
    with chdir(book), pytest.raises(ml.MetaphorlibError, match="otherwise than the stored ones"):
        ml.Run("beyond_association", "stored:openai-community/gpt2")
    assert "Skipping beyond_association" in in_process("build", "--dry-run", cwd=book).stderr


def test_the_manuals_chapter_is_one_notebook_and_a_table(tmp_path):
    example = (DATA / "examples" / "word_order.py").read_text()
    assert example in (SOURCES / "book/manual/own-chapter.md").read_text() and example.count("\n") < 60
    entry = f'[[run]]\nmodel = "{MODEL}"\nchapters = ["word_order"]\nlimit = 6\nparameters = {{ seed = 1 }}\n'
    book = small_book(tmp_path, entry)
    shutil.copy(book / "data/examples/word_order.py", book / "notebooks")
    assert (
        "word_order, distilgpt2 (seed: 1, sample of 6): " in in_process("build", "--dry-run", cwd=book).stdout
    )
    front = Path(in_process("build", cwd=book).stdout.strip()).read_text()
    assert "Your chapters" in front and "word_order: distilgpt2 (seed: 1, sample of 6)" in front
    for misspelt, meant in [(["word_order", "-p", "sed", 1], "seed"), (["word_ordr"], "word_order")]:
        refused = in_process("run", *misspelt, "--model", MODEL, cwd=book, status=1)
        assert f"Did you mean {meant!r}" in refused.stderr
    ((first, page),) = executed(book).items()
    assert f"<dd>{first}</dd>" in page and "Does shuffling make a metaphor less likely?" in page

    second = run_in(book, "word_order", "--limit", 6)
    summary = exported(book, first).set_index("group")
    exported(book, second)
    ours, theirs = (pd.read_csv(book / "out" / name / "trials.csv") for name in (first, second))
    costs = ours.loc[ours["label"] == "metaphor", "cost"]
    assert summary.loc["metaphor", "p"] == pytest.approx(stats.ttest_1samp(costs, 0).pvalue)
    compared = table(in_process("compare", first, second, cwd=book).stdout).set_index("group")
    expected = (ours["cost"] - theirs["cost"]).groupby(ours["label"]).mean()
    assert set(compared["measure"]) == {"cost"} and np.allclose(
        compared["difference"], expected[compared.index]
    )
    with chdir(book):
        assert set(ml.load_results("word_order")["run"]) == {first, second}


RANDOM = """\
# %% tags=["parameters"]
model = ""
data = "starter-two-term"
limit = 4
words = ["a"]

# %% tags=["method"]
import numpy as np
import pandas as pd

import metaphorlib as ml

rng = np.random.default_rng(0)


def trials(model, corpus):
    items = corpus.items.assign(v=rng.random(len(corpus.items)))
    return items.assign(third=pd.qcut(items["v"], 3, labels=["low", "middle", "high"]))


def summarise(trials):
    rows = [("r", trials["third"].cat.codes.corr(trials["v"])), ("words", len(words))]
    rows.append(("mean", trials["v"].mean()))
    return ml.summary_of(("", 1, *row) for row in rows)


# %%
run = ml.Run.in_notebook("another_name", globals())
print(run.id, run.summarise(run.trials())["value"].round(5).tolist())
"""


def test_the_page_the_export_and_the_recipe_agree_and_a_failing_method_stops_no_other(tmp_path):
    versions = {
        "seeded": ("", ""),
        "unseeded": ("rng(0)", "rng()"),
        "broken": ('trials["v"].mean', "trials.oops"),
    }
    study = (
        f'[[run]]\nmodel = "{MODEL}"\nchapters = {list(versions)}\nparameters = {{ words = ["a", "b"] }}\n'
    )
    book = small_book(tmp_path, study)
    for name, edit in versions.items():
        (book / "notebooks" / f"{name}.py").write_text(RANDOM.replace(*edit))
    with chdir(book), pytest.raises(ml.MetaphorlibError) as failed:
        (planner := Planner()).add_study(book / "study.toml", full=False)
        build(book, planner.finish(), lambda root, _: root)
    assert "unseeded gives other results each time" in str(failed.value) and "oops" in str(failed.value)

    ((name, page),) = executed(book).items()
    values = exported(book, name)["value"].round(5).tolist()
    assert f"{name} {values}" in page and values[0] > 0.8 and values[1] == 2
    assert values[2] == round(np.random.default_rng(0).random(12).mean(), 5)
    assert json.loads((follow_recipe(book / "out" / name) / "provenance.json").read_bytes())["id"] == name


def test_a_public_build_leaves_out_an_edited_method_that_may_read_the_users_files(tmp_path):
    book = small_book(tmp_path)
    plain = run_in(book, "beyond_association", "--limit", 3)
    source = book / "notebooks" / "beyond_association.py"
    source.write_text(
        source.read_text().replace("    rows = []\n", "    rows = [] * len(open('_toc.yml').read())\n")
    )
    edited = run_in(book, "beyond_association", "--limit", 3)
    with chdir(book):
        assert [page.stem for page in private_runs(book, [])] == [edited] != [plain]


def test_a_chapter_with_no_method_makes_its_page_and_claims_no_summary(tmp_path):
    book = small_book(tmp_path)
    (book / "notebooks" / "plain.py").write_text(
        '# %% tags=["parameters"]\nmodel = ""\nk = 1\n\n# %%\nprint(k * 21)'
    )
    printed = in_process("run", "plain", "--model", MODEL, "-p", "k", 2, cwd=book, site=False)
    ((name, page),) = executed(book).items()
    assert "Saved" not in printed.stderr and json.loads(page)["cells"][-1]["outputs"][0]["text"] == ["42\n"]
    assert "no cells tagged `method`" in in_process("export", name, "out", cwd=book, status=1).stderr


def test_a_clones_copy_of_the_installed_library_is_no_edit(tmp_path, monkeypatch):
    (tmp_path / "metaphorlib").mkdir()
    shutil.copy(SOURCES / "metaphorlib" / "__init__.py", tmp_path / "metaphorlib")
    monkeypatch.chdir(tmp_path)
    assert method_of("rq2_perplexity").is_released()

"""The audit's page, run from its stored tables and without BERT."""

import contextlib
import io
import re
import runpy
from types import SimpleNamespace

import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.corpora.download import manifest
from metaphorlib.corpora.formats import to_csv
from metaphorlib.paths import SOURCES

SOURCE = SOURCES / "notebooks" / "audit.py"
MIXTRAL = "mistralai/Mixtral-8x7B-Instruct-v0.1"
VALUES = ["Printed", "Reproduced", "Corrected"]


def no_model(*_, **options):
    raise ml.MetaphorlibError("No model runs in this test.")


@pytest.fixture(scope="module")
def audit():
    tables, said = {}, io.StringIO()

    def keep(frame, caption, **options):
        tables[caption] = SimpleNamespace(frame=frame, **options)

    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(said):
        patch.setattr(ml, "load_model", no_model)
        patch.setattr(charts, "show", lambda *_, **__: None)
        patch.setattr(page, "table", keep)
        patch.setattr(page, "browse", keep)
        runpy.run_path(str(SOURCE))
    prose = re.findall(r"(?m)^# (.*)", SOURCE.read_text("utf-8"))
    return SimpleNamespace(
        tables=tables,
        numbers=tables["Every cell with a number"],
        flags=tables["Every cell with a yes or no"],
        said=" ".join(said.getvalue().split()),
        prose=" ".join(" ".join(prose).split()),
    )


def test_no_table_calls_a_reproduced_value_recomputed(audit):
    for caption, table in audit.tables.items():
        assert "recomputed" not in " ".join([caption, *table.frame.columns]).lower()
    row = audit.numbers.frame.query(
        "Model == 'Mixtral-8x7B-Instruct-v0.1' and Column == 'generation literal'"
    )
    assert list(row[VALUES].squeeze().round(1)) == [45.4, 45.4, 53.8]


def test_the_example_gives_each_word_the_value_that_its_pages_show(audit):
    rows = ml.load_results("rq2_choice").query("source == 'Recomputed' and model == @MIXTRAL")
    elsewhere = ml.lookup(rows, "accuracy", "literal", method="generated").value
    assert re.search(r"45\.4%: that is the \*?reproduced", audit.said)
    assert re.search(rf"{elsewhere:.1%} right: that is the \*?recomputed", audit.said)


def test_every_cell_is_listed_once_and_can_be_found_by_model(audit):
    stored = ml.stored_table("audit")
    listed = pd.concat([audit.numbers.frame, audit.flags.frame])
    assert sorted(listed.index) == list(stored.index)
    assert listed["Model"].str.lower().nunique() == stored["model"].nunique()
    assert "Model" in audit.numbers.filters and "Model" in audit.flags.filters


def test_a_value_column_holds_numbers_or_flags_and_never_both(audit):
    assert set(audit.numbers.frame[VALUES].dtypes.astype(str)) == {"float64"}
    assert set(audit.flags.frame[VALUES].stack().dropna()) == {"yes", "no"}
    assert (
        len(audit.flags.frame) == ml.stored_table("audit", dtype=str)["printed"].isin(["True", "False"]).sum()
    )


def test_the_csv_holds_negative_numbers_as_numbers(audit):
    read = pd.read_csv(io.StringIO(to_csv(audit.numbers.frame)))
    assert set(read[VALUES].dtypes.astype(str)) == {"float64"}
    assert read.query("Table == 'Boisson 11' and Model == 't5-3b'")["Printed"].item() == -0.14


def test_a_difference_whose_cause_we_have_not_found_counts_as_unexplained(audit):
    unexplained = audit.tables["The scorecard, by table"].frame["Differ: unexplained"]
    assert unexplained[unexplained > 0].to_dict() == {("Boisson", 2): 1}


def test_the_page_names_the_versions_and_the_constant_that_it_rests_on(audit):
    for repository, commit in manifest().groupby("repo")["commit"].first().items():
        if repository.startswith(("Mionies/", "benpry/")):
            assert f"github.com/{repository}) at commit `{commit[:7]}`" in audit.prose
    assert "prystawski2023" in audit.prose and "/chapters/conclusion" in audit.prose
    lost = ml.load_method("methods/reproduction").CHARACTERS_LOST[MIXTRAL]
    assert f"`CHARACTERS_LOST`. It drops the first {lost} characters" in audit.prose

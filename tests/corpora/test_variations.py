"""However a file was saved or typed, each shape gives the clean file's items."""

import csv
import unicodedata
from functools import cache

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stimulus_files import CELL_CHANGES, FORMATS, SHAPES, SHEET_CHANGES, each_cell, example, save

from metaphorlib import MetaphorlibError, load_corpus
from metaphorlib.paths import DATA

NUMBERS = {"long": "rating", "four-term": "rating", "wide": "metaphor rating", "paraphrases": "familiarity"}
FIRST_TEXT = {
    "long": "sentence",
    "wide": "sentence",
    "four-term": "context",
    "analogies": "a",
    "paraphrases": "statement",
}


DIALECTS = {
    "semicolons": {"delimiter": ";"},
    "tabs": {"delimiter": "\t"},
    "bars": {"delimiter": "|"},
    "byte-order mark": {"encoding": "utf-8-sig"},
    "line feeds": {"lineterminator": "\n"},
    "carriage returns": {"lineterminator": "\r"},
    "all quoted": {"quoting": csv.QUOTE_ALL, "delimiter": ";", "encoding": "utf-8-sig"},
}


@cache
def clean_items(shape):
    return load_corpus(DATA / "examples" / f"{shape}.csv").items


def assert_clean(path, shape, labelled=True):
    pd.testing.assert_frame_equal(load_corpus(path, labelled=labelled).items, clean_items(shape))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("ending", "change"),
    [(ending, change) for ending in FORMATS for change in CELL_CHANGES]
    + [(ending, change) for ending in ("csv", "txt", "xlsx") for change in SHEET_CHANGES],
)
def test_changed_rows(tmp_path, shape, ending, change):
    path = save(tmp_path / f"mine.{ending}", (CELL_CHANGES | SHEET_CHANGES)[change](example(shape)))
    assert_clean(path, shape)
    if change in SHEET_CHANGES:
        assert_clean(path, shape, labelled=False)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(tmp_path, shape, dialect):
    assert_clean(save(tmp_path / "MINE.CSV", example(shape), **DIALECTS[dialect]), shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ending", ["xlsx", "jsonl"])
def test_numbers_stored_as_numbers(tmp_path, shape, ending):
    rows = each_cell(lambda cell: int(cell) if cell.isdigit() else cell)(example(shape))
    assert_clean(save(tmp_path / f"mine.{ending}", rows), shape)


@pytest.mark.parametrize("shape", ["long", "four-term"])
def test_a_set_name_merged_over_its_rows(tmp_path, shape):
    rows = [row if row[1] in ("label", "literal") else ["", *row[1:]] for row in example(shape)]
    assert_clean(save(tmp_path / "mine.xlsx", rows), shape)


@pytest.mark.parametrize("shape", ["wide", "analogies", "paraphrases"])
def test_sets_of_one_row_need_no_name(tmp_path, shape):
    assert_clean(save(tmp_path / "mine.csv", [row[1:] for row in example(shape)]), shape)


@pytest.mark.parametrize("shape", NUMBERS)
@pytest.mark.parametrize(
    ("written", "values"), [("4,25", {4.25}), ("−.5", {-0.5}), ("1E+00", {1}), ("NA", set()), ("#N/A", set())]
)
def test_ratings(tmp_path, shape, written, values):
    header, *rows = example(shape)
    path = save(
        tmp_path / "mine.csv", [[*header, NUMBERS[shape]], *([*row, written] for row in rows)], delimiter=";"
    )
    assert set(load_corpus(path).items[NUMBERS[shape].split()[-1]].dropna()) == values


def first_text_after_saving(path, shape, text):
    rows = example(shape)
    rows[1][2 if rows[0][1] == "label" else 1] = text
    corpus = load_corpus(save(path, rows), verbatim=True)
    return corpus.items[FIRST_TEXT[shape]][0].removesuffix(" is to dough")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ending", FORMATS)
def test_text_stays_text(tmp_path, shape, ending):
    markup = '"Quoted" </script> {doc}`x` $5 & \\n'
    for text in ["NA", "null", "007", "1e3", "=1+1", markup, "时间是河流。", "می\u200cرود", "Ώρα 👩\u200d🔬"]:
        assert first_text_after_saving(tmp_path / f"mine.{ending}", shape, text) == text
    assert first_text_after_saving(tmp_path / f"mine.{ending}", shape, "cafe\u0301") == "café"


@pytest.mark.parametrize("ending", FORMATS)
def test_set_names_stay_text(tmp_path, ending):
    names = ["NA", "null", "007", "7", "1.1", "1.10"]
    path = save(
        tmp_path / f"mine.{ending}",
        [["set", "literal", "metaphor"], *([name, f"x{name}", f"y{name}"] for name in names)],
    )
    assert list(load_corpus(path).items["set"].unique()) == names


WORD = st.text(
    st.characters(categories=["L", "N", "P", "S"], exclude_characters="\ufffd") | st.sampled_from("\",;|'"),
    min_size=1,
)


@given(
    st.sampled_from(SHAPES), st.sampled_from(FORMATS), st.lists(WORD, min_size=1, max_size=5).map(" ".join)
)
def test_any_text_is_read_as_written(tmp_path_factory, shape, ending, text):
    path = tmp_path_factory.getbasetemp() / f"text.{ending}"
    assert first_text_after_saving(path, shape, text) == unicodedata.normalize("NFC", text)


@given(
    st.sampled_from(SHAPES),
    st.sets(st.sampled_from(list(CELL_CHANGES))),
    st.sampled_from(list(SHEET_CHANGES)),
    st.sampled_from(list(DIALECTS)),
)
def test_changes_combine(tmp_path_factory, shape, cell_changes, sheet_change, dialect):
    rows = example(shape)
    for name, change in reversed(CELL_CHANGES.items()):
        if name in cell_changes - {"empty rows"}:
            rows = change(rows)
    rows = SHEET_CHANGES[sheet_change](rows)
    if "empty rows" in cell_changes:
        rows = CELL_CHANGES["empty rows"](rows)
    path = tmp_path_factory.getbasetemp() / "combined.csv"
    assert_clean(save(path, rows, **{"quoting": csv.QUOTE_ALL, **DIALECTS[dialect]}), shape)


@settings(max_examples=200)
@given(st.sampled_from(SHAPES), st.sampled_from(["csv", "txt", "jsonl"]), st.booleans(), st.data())
def test_a_mistyped_file_is_read_or_refused_and_never_crashes(
    tmp_path_factory, shape, ending, labelled, data
):
    path = save(tmp_path_factory.getbasetemp() / f"mistyped.{ending}", example(shape))
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    slip = data.draw(
        st.sampled_from([b"", b'"', b",", b"\n", b"\t", b"\\ud800", b"\x1b"]) | st.binary(max_size=3)
    )
    path.write_bytes(content[:start] + slip + content[start + data.draw(st.integers(0, 30)) :])
    try:
        corpus = load_corpus(path, labelled=labelled)
    except MetaphorlibError as error:
        assert path.name.encode() in str(error).encode()
    else:
        assert corpus.items[FIRST_TEXT[shape] if labelled else "set"].str.len().min() > 0
        assert corpus.digest

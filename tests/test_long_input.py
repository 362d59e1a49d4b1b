"""One long cell or reply, or a large file, gets the right result. Quadratic time would take hours."""

import math

import pytest
from support.command import executed, in_process, small_book
from support.tiny import Tiny

from metaphorlib.corpora.cells import number_in
from metaphorlib.corpora.corpus import sentence_item
from metaphorlib.corpora.formats import read_text
from metaphorlib.studies.answers import read_choice, read_labels, read_option

LONG = 300_000


def test_a_long_cell(tmp_path):
    assert number_in("1" * LONG + "x") is None
    assert math.isclose(number_in("0." + "3" * LONG), 1 / 3)
    assert sentence_item("1", "literal", "a is to " * LONG)["target"] is None
    assert sentence_item("1", "literal", "a is to b" + " as c" * LONG)["target"] is None
    (file := tmp_path / "returns.txt").write_bytes(b"\r" * LONG + b"a" + b"\r" * LONG + b"\n")
    assert read_text(file, None) == "\n" * LONG + "a\n"


@pytest.mark.parametrize("filler", [" ", "\n", "-", "9", "not ", "answer ", "<think>"])
def test_a_long_reply(filler):
    options, rest = ["a key", "a map", "a rope"], "\nWell " + filler * (LONG // len(filler))
    assert read_choice("2." + rest, options) == read_option("2." + rest, options) == 2
    labelled = "literal. Sentence 2) is metaphoric. Sentence 3) is anomalous."
    assert read_labels(labelled + rest, options) == "LMA"


def test_a_page_of_5000_sets(tmp_path):
    book, model = small_book(tmp_path / "book"), Tiny("gpt2", tmp_path / "model")
    rows = [f"{n},Rock {n} is a rope.,Time {n} is a rope.,Egg {n} is a rope." for n in range(5000)]
    (book / "many.csv").write_text("\n".join(["set,literal,metaphor,anomaly", *rows]))
    in_process("run", "rq1_perplexity", "--model", model.folder, "--data", "many.csv", cwd=book, site=False)
    (page,) = executed(book).values()
    assert "5,000 sets" in page

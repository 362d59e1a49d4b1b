import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaphorlib.corpora.formats import to_csv


@pytest.mark.parametrize(
    "text", ["=1+1", "+cat", "-2+3", "-1-A1", "-e1", "-", "-5%*2", "@SUM(A1)", " =1", "\t=1", "＝1"]
)
def test_text_that_would_be_a_formula_follows_an_apostrophe(text):
    assert to_csv(pd.DataFrame({text: [text]})) == f"'{text}\n'{text}\n"


def test_a_number_among_text_is_written_as_a_number():
    cells = ["yes", "-0.14", "−0.14", " −5.2%", "+3", "-.5", "-1.2e-05", "−1,234.5", -2.5, True, "−ish"]
    _, *lines = to_csv(pd.DataFrame({"value": cells})).split()
    assert lines == [
        "yes",
        "-0.14",
        "-0.14",
        "-5.2%",
        "+3",
        "-.5",
        "-1.2e-05",
        "-1234.5",
        "-2.5",
        "True",
        "−ish",
    ]


def test_a_comma_that_may_be_decimal_is_kept():
    assert to_csv(pd.DataFrame({"gap": ["-1,234", "1,234"]})) == 'gap\n"-1,234"\n"1,234"\n'


def test_numbers_and_missing_values_are_untouched():
    frame = pd.DataFrame(
        {"r": [-0.25, None], "n": pd.array([-3, None], "Int64"), "ok": [True, False], "id": ["007", None]},
        index=[7, 8],
    )
    assert to_csv(frame) == "r,n,ok,id\n-0.25,-3,True,007\n,,False,\n"


def test_an_empty_table_keeps_its_header():
    assert to_csv(pd.DataFrame(columns=["set", "label"])) == "set,label\n"


@given(st.lists(st.text("=+-@ \t\r\n,\"'aé1"), min_size=1))
def test_any_text_stays_in_its_cell_and_is_no_formula(texts):
    _, *rows = csv.reader(io.StringIO(to_csv(pd.DataFrame({"text": texts, "n": 1})), newline=""))
    for text, (cell, _) in zip(texts, rows, strict=True):
        written = text.replace("\r\n", "\n").replace("\r", "\n")
        if cell.lstrip().startswith(tuple("=+-@")):
            assert int(cell.replace(",", "")) == int(text.replace(",", ""))
        else:
            assert cell in (written, f"'{written}")

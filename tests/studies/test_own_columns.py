"""A page shows only those columns of a user's file that its analysis uses."""

import base64
import json
import re

import jupytext
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import metaphorlib as ml
from metaphorlib.paths import DATA, SOURCES

ADDRESS = "wombat@lab.example"
BRIEF = {"max_new_tokens": 1}


@pytest.fixture(scope="module")
def model():
    return ml.load_model("distilbert/distilgpt2")


def everything_shown(chapter, **parameters):
    """Run a chapter's cells, and return its trials and all its outputs, with the downloads decoded."""
    InteractiveShell.instance()
    names = {}
    try:
        with capture_output() as captured:
            for cell in jupytext.read(SOURCES / "notebooks" / f"{chapter}.py").cells:
                if cell.cell_type == "code":
                    exec(cell.source, names)
                if "parameters" in cell.metadata.get("tags", ()):
                    names |= parameters
    finally:
        InteractiveShell.clear_instance()
    shown = captured.stdout + json.dumps([one.data for one in captured.outputs], default=str)
    downloads = [base64.b64decode(data).decode() for data in re.findall(r"text/csv;base64,([\w+/=]+)", shown)]
    assert downloads
    return names.get("results", names["trials"]), "\n".join([shown, *downloads])


@pytest.mark.parametrize(
    ("chapter", "example", "parameters"),
    [
        ("contrast", "long.csv", {}),
        ("rq1_perplexity", "long.csv", {}),
        ("rq1_identification", "long.csv", BRIEF),
        ("rq2_perplexity", "analogies.csv", {}),
        ("rq2_choice", "analogies.csv", BRIEF),
        ("beyond_association", "analogies.csv", {}),
        ("cot_paraphrase", "paraphrases.csv", BRIEF | {"shots": 1, "conditions": ["no_rationale"]}),
        ("choice", "questions.csv", BRIEF),
        ("beyond_meaning", "pairs", BRIEF),
        ("beyond_languages", "pairs", {}),
    ],
)
def test_a_column_of_addresses_is_in_no_table_chart_or_download(
    model, tmp_path, chapter, example, parameters
):
    if example == "pairs":
        rows = pd.DataFrame({"set": 1, "question": ["It is ice.", "It is fire."], "answer": ["cold", "hot"]})
        rows = rows.assign(option1="cold", option2="hot")
    else:
        rows = pd.read_csv(DATA / "examples" / example)
    rows.assign(mail=ADDRESS).to_csv(file := tmp_path / "mine.csv", index=False)
    trials, shown = everything_shown(chapter, model=model, data=str(file), limit=1, **parameters)
    assert ADDRESS in set(trials["mail"]) and "wombat" not in shown

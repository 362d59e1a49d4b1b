"""Files as people bring them: stray marks, formatted cells, no header, and other projects' JSON."""

import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stimulus_files import example, save

from metaphorlib import MetaphorlibError, load_corpus
from metaphorlib.corpora.formats import as_shown

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def load(tmp_path):
    def load(text, kind="contrast", name="mine.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return load_corpus(tmp_path / name, kind=kind, **options)

    return load


def refusal(path, kind="contrast", **options):
    with pytest.raises(MetaphorlibError) as error:
        load_corpus(path, kind=kind, **options)
    return str(error.value)


@pytest.mark.parametrize("kind", ["sentences", "contrast"])
def test_a_space_before_the_stop_is_removed_with_a_note(kind):
    clean, spaced = (load_corpus(CASES / name, kind=kind) for name in ("pairs.csv", "space-before-stop.csv"))
    assert spaced.digest == clean.digest
    assert "Spaces before punctuation were removed in 8 cells" in spaced.notes[0]
    kept = load_corpus(CASES / "space-before-stop.csv", kind=kind, verbatim=True)
    assert (kept.items["sentence"][0], kept.notes) == ("The rumour reached the whole town .", ())


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (["Well , it <b>ran</b> .", 'He said "go ."'], ["Well, it ran.", 'He said "go."']),
        (["Is it ?", "It is!"], ["Is it?", "It is!"]),
        (["Est-ce un roc ?", "Oui !"], None),
        (["Wait . . . no", "Wait ... no", "about .5", "a : b :: c : d", "The ___ rang.", "It is ___."], None),
    ],
)
def test_only_stray_spaces_are_removed(load, typed, read):
    text = pd.DataFrame({"label": "x", "sentence": typed}).to_csv(index=False)
    assert list(load(text, labelled=False).items["sentence"]) == (read or typed)


def test_a_blank_stays_in_its_question():
    questions = load_corpus(CASES / "blank-in-question.csv", kind="choice").items["question"].unique()
    assert list(questions) == list(pd.read_csv(CASES / "blank-in-question.csv")["question"])


@pytest.mark.parametrize("kind", ["sentences", "contrast"])
def test_sets_are_named_as_the_sheet_shows_them(kind):
    assert list(load_corpus(CASES / "item-1.10.xlsx", kind=kind).items["set"][::2]) == [
        "1.1",
        "1.2",
        "1.10",
        "2.1",
    ]


def test_options_are_read_as_shown_and_dates_are_refused(tmp_path):
    message = refusal(CASES / "formatted-options.xlsx", "choice")
    assert re.findall(r"Row (\d): 'option 1' is stored as", message) == ["4", "5"]
    book = openpyxl.load_workbook(CASES / "formatted-options.xlsx")
    book.active.delete_rows(4, 2)
    book.active["E1"], book.active["E2"] = "aptness", 0.4567
    book.active["E2"].number_format = "0%"
    book.save(tmp_path / "mine.xlsx")
    corpus = load_corpus(tmp_path / "mine.xlsx", kind="choice")
    assert list(corpus.items["text"]) == ["50%", "10%", "$1", "$900"]
    assert corpus.extra["aptness"][0] == 0.4567


def test_a_rating_keeps_the_decimals_that_its_cell_hides(tmp_path):
    path = save(tmp_path / "mine.xlsx", [["literal", "metaphor", "literal rating"], ["a", "b", 4.375]])
    book = openpyxl.load_workbook(path)
    book.active["C2"].number_format = "0.0"
    book.save(path)
    assert load_corpus(path).items["rating"][0] == 4.375


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        ("2.675", "0.00", "2.68"),
        ("0.125", "0.0%", "12.5%"),
        ("5", '0"%"', "5%"),
        ("-1234.5", '"$"#,##0.00', "-$1,234.50"),
        ("1200", "#,##0\\ [$€-407]", "1,200 €"),
        ("3", '"$"#,##0_);\\("$"#,##0\\)', "$3"),
        ("7", '"S"00', "S07"),
        ("-3", "0;\\(0\\)", None),
        ("0.5", "# ?/?", None),
        ("1200", "0.00E+00", None),
    ],
)
def test_a_number_is_written_as_excel_shows_it_or_not_at_all(number, number_format, shown):
    assert as_shown(number, number_format) == shown


@given(st.floats(allow_nan=False, allow_infinity=False), st.text('0#,.%$"\\_[]; a', max_size=8))
def test_any_format_gives_digits_or_nothing(number, number_format):
    shown = as_shown(f"{number:.15g}", number_format)
    assert shown is None or re.search(r"\d", shown)


def test_rows_between_two_stray_quotation_marks_are_refused(load):
    assert "Row 2: two quotation marks make 3 rows into one" in refusal(CASES / "ditto-quotes.tsv")
    for text in ['set,label,sentence\n1,x,a\n",y,b\n2,x,c\n",y,d\n', 'sentence\nGo.\n"It ran.\nIt sat."\n']:
        with pytest.raises(MetaphorlibError, match="Row 3: two quotation marks"):
            load(text, labelled=False)
    assert list(load('label,sentence\nx,"Well, yes,\nor, no"\n').items["sentence"]) == ["Well, yes, or, no"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("header", [[], [["", "Art", "Satz"]], [["Title"], ["Nr", "Art", "Satz"]]])
def test_columns_can_be_named_by_place_with_or_without_a_header(tmp_path, ending, header):
    clean = load_corpus(save(tmp_path / "clean.csv", example("long")))
    path = save(tmp_path / f"mine.{ending}", [*header, *example("long")[1:]])
    assert load_corpus(path, columns={"set": 1, "label": "2", "sentence": 3}).digest == clean.digest


def test_a_file_with_no_header_gets_no_flags_and_loses_no_row(load):
    message = refusal(CASES / "no-header.tsv")
    assert "has no header" in message and "These flags" not in message and "counted from 1" in message
    placed = load_corpus(CASES / "no-header.tsv", kind="contrast", columns={"metaphor": 1, "literal": 2})
    assert placed.digest == load_corpus(CASES / "pairs.csv", kind="contrast").digest
    commas = load("Yes, it ran.;Yes, it flew.\nNo, it sat.;No, it slept.\n", columns={"sentence": [1, 2]})
    assert list(commas.items["sentence"][:2]) == ["Yes, it ran.", "Yes, it flew."]
    headed = load("2,1\nIt ran.,It flew.\n", columns={"sentence": [1, 2]})
    assert list(headed.items["sentence"]) == ["It flew.", "It ran."]
    with pytest.raises(MetaphorlibError, match="add a row of headings"):
        load("time flies,birds fly\nhope dies,cats die\n", columns={"sentence": [1, 2]})


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (
            "good-bad.jsonl",
            "sentence=sentence_good sentence=sentence_bad critical=word_good critical=word_bad",
        ),
        ("free-conditions.csv", "sentence=Stim label=Cond critical=CritWord"),
        ("unpaired.csv", "sentence=text label=is_metaphor"),
        ("two-endings.csv", "question=startphrase option1=ending1 option2=ending2 answer=labels"),
    ],
)
def test_flags_are_offered_when_nothing_else_fits(name, flags):
    assert refusal(CASES / name).splitlines()[-1].replace("--column ", "").strip() == flags


def test_the_offered_flags_keep_the_sets(load):
    rows = "".join(f"{n},{art},Er ist {art} wie Nummer {n}x.\n" for n in range(3) for art in ("neu", "alt"))
    with pytest.raises(MetaphorlibError, match=r"label=Art --column set=Nr$"):
        load("Nr,Art,Satz\n" + rows.replace("ist neu", "ist jung").replace("ist alt", "ist grau"))


@pytest.mark.parametrize(
    "text",
    [
        "Stim,Cond,Genre\nIt is a rock.,a,news\nIt is a joke.,b,news\nIt is ice.,a,talk\n",
        "Stim,Apt\nIt is a rock.,1\nIt is a joke.,2\nIt is ice.,3\nIt is fire.,3\n",
        "Stim,Subject\nIt is a rock.,1\nIt is a joke.,2\nIt is ice.,1\n",
        "Stim,Remark\nHope is a rock.,Check this one again.\nSpite is ice.,Too easy for them.\n",
        "Start,Whole\nOur only hope is a,Our only hope is a rock.\n",
        "s1,s2,gold\nIt is a rock.,It is a joke.,no\nIt is ice.,It is cold.,yes\n",
    ],
)
def test_no_flags_are_offered_for_a_file_that_has_two_readings(load, text):
    with pytest.raises(MetaphorlibError, match="ROLE=HEADING for each"):
        load(text)


@pytest.mark.parametrize(
    ("name", "texts"),
    [("choices-list.jsonl", "cruel warm never late"), ("task.json", "cruel warm late never")],
)
def test_a_list_of_options_and_a_big_bench_task_are_read(name, texts):
    items = load_corpus(CASES / name, kind="choice").items
    assert list(items["question"][::2]) == ["A heart of stone is", "A night owl stays up"]
    assert (list(items["text"]), list(items.query("correct")["text"])) == (texts.split(), ["cruel", "late"])


def test_other_layouts_of_json(load):
    def right(content, **options):
        items = load(json.dumps(content, indent=1), "choice", "mine.json", **options).items.query("correct")
        return items[["preceding", "text"]].fillna("").to_numpy().tolist()

    question = {"question": "q", "ends": ["x", "y"], "answer": 2}
    assert right([question], columns={"option": "ends"}) == [["", "y"]]
    task = {"task_prefix": "Count.", "examples": [{"input": "q", "target_scores": {"2": 0, "b": 0, "1": 1}}]}
    assert right(task) == [["Count.", "1"]]
    with pytest.raises(MetaphorlibError, match="row 1: 'target_scores' must give one option"):
        right({"examples": [{"input": "q", "target_scores": {"x": 1, "y": 1}}]})


@pytest.mark.parametrize("options", [{"labelled": False}, {"kind": "contrast"}])
@pytest.mark.parametrize("columns", [None, {"label": "kind"}])
def test_four_terms_take_labels_of_any_name(options, columns):
    items = load_corpus(CASES / "four-term-labels.csv", columns=columns, **options).items
    assert list(items["label"]) == ["science", "everyday"] * 2
    assert items["sentence"][0] == "heart is to pump what vein is to pipe"

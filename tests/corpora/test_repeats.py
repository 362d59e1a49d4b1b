"""A repeated stimulus is never fresh evidence, and an id is never a measure."""

import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stimulus_files import SHAPES, example, save

from metaphorlib import MetaphorlibError, load_corpus

CASES = Path(__file__).parents[1] / "cases"
CHOICE = "question,option 1,option 2,option 3,answer\n"
ANALOGY = "label,A,B,C1,D1,C2,D2,C3,D3,C4,D4,C5,D5,answer\nlit,a,b,c,d,e,f,g,h,i,j,k,l,1\n"
GRADES = "statement,paraphrase_4,paraphrase_3,paraphrase_2,paraphrase_1\n"
KINDS = [*((shape, None) for shape in SHAPES), ("long", "contrast"), ("questions", "choice")]


@pytest.fixture
def load(tmp_path):
    def load(text, kind=None, **options):
        (tmp_path / "mine.csv").write_text(text, "utf-8")
        return load_corpus(tmp_path / "mine.csv", kind=kind, **options)

    return load


@pytest.mark.parametrize("kind", ["sentences", "contrast"])
def test_six_copies_of_a_file_are_that_file(kind):
    once, copied = (load_corpus(CASES / name, kind=kind) for name in ("pairs.csv", "repeated-pairs.csv"))
    pd.testing.assert_frame_equal(copied.items, once.items)
    assert (copied.total_sets, once.notes) == (8, ())
    assert "Repeats of an earlier sentence or question: 80, from row 10" in copied.notes[0]
    assert set(copied.extra["rater"]) == {"r1; r2; r3; r4; r5; r6"}


def test_pairs_that_overlap_by_chance_are_kept_and_named():
    corpus = load_corpus(CASES / "probe-twice.csv")
    assert (corpus.total_sets, len(corpus.items)) == (30, 60)
    assert "rows 4 and 9" in corpus.notes[1]


def test_scoring_keeps_every_row():
    assert len(load_corpus(CASES / "repeated-pairs.csv", labelled=False).items) == 96


@settings(max_examples=40)
@given(st.sampled_from(KINDS), st.sampled_from(["", " again"]), st.data())
def test_copies_change_no_item(tmp_path_factory, shape_and_kind, renamed, data):
    shape, kind = shape_and_kind
    header, *rows = example(shape)
    names = data.draw(st.lists(st.sampled_from([row[0] for row in rows]), max_size=4))
    retyped = data.draw(st.sampled_from([str, str.upper, lambda cell: cell.replace(" ", "  ").rstrip(".")]))
    copies = [[name + renamed, *map(retyped, row[1:])] for name in names for row in rows if row[0] == name]
    clean, copied = (
        load_corpus(save(tmp_path_factory.getbasetemp() / "copies.csv", [header, *rows, *more]), kind=kind)
        for more in ([], copies)
    )
    pd.testing.assert_frame_equal(copied.items, clean.items)
    assert (copied.total_sets, bool(copied.notes)) == (clean.total_sets, bool(copies))


def test_the_rows_of_raters_are_averaged(load):
    corpus = load(
        "set,label,sentence,rating,subject,rt,list\n"
        "1,lit,a,1,1,300,A\n1,lit,a,2,2,,A\n1,lit,a,6,3,401,A\n1,met,b,5,1,500,B\n"
    )
    assert list(corpus.items["rating"]) == [3, 5]
    assert corpus.extra.to_dict("list") == {
        "subject": ["1; 2; 3", "1"],
        "rt": [350.5, 500],
        "list": ["A", "B"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("literal,metaphor\na,b\na,c\nd,e\n", "1a 1b 1c 2d 2e"),
        ("set,label,sentence\nx,l,a\nx,m,b\ny,l,c\ny,m,d\nz,l,a\nz,m,d\n", "xa xb xc xd"),
        ("label,sentence\nx,a\nx,A.\ny,b\nx,c\ny,b\n", "1a 2b 3c"),
        ("label,sentence\nlower,a\nupper,A\n", "1a 2A"),
        ("label,preceding,sentence\nx,p,a\nx,q,a\n", "1a 2a"),
        ("label,sentence,critical\nx,a b,a\nx,a b,b\ny,c,c\n", "1a b 1a b 2c"),
        ("set,label,sentence\n1,x,a\n1,y,a\n", "1a 1a"),
        ("set,label,A,B,C,D\n1,lit,a,b,c,d\n1,met,a,b,e,f\n2,lit,a,b,c,d\n2,met,a,b,g,h\n", "1d 1f 1h"),
    ],
)
def test_sets_of_a_contrast_that_share_a_sentence_are_one(load, text, expected):
    items = load(text, "contrast").items
    assert " ".join(items["set"] + items["sentence"].str.replace(".* to ", "", regex=True)) == expected


def test_a_question_with_its_options_in_another_order_is_a_repeat(load):
    rows = "q,x,y,z,x\nQ,z,x,y,x\nq,x,v,w,x\nq,u,v,w,u\n"
    right = load(CHOICE + rows, "choice").items.query("correct")
    assert right[["set", "number", "text"]].to_numpy().tolist() == [
        ["1", 1, "x"],
        ["1", 2, "x"],
        ["2", 3, "u"],
    ]
    assert load(ANALOGY + "lit,a,b,e,f,c,d,g,h,i,j,k,l,2\n").total_sets == 1


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (
            "contrast",
            "label,sentence\nx,a\ny,b\ny,a\n",
            "Row 4: it repeats row 2 with the label 'y' for 'x'",
        ),
        (None, "literal,metaphor\na,b\nb,a\n", "Row 3: it repeats row 2 with the label"),
        (None, "literal,metaphor\na,b\na,c\n", "Row 3: it shares a sentence with another set, in row 2"),
        (None, "literal,metaphor\na,b\na,c\n", "it fits the chapter contrast"),
        (None, "set,label,sentence\n1,l,a\n1,m,b\n1,l,c\n", "Row 4: the label 'literal' is repeated in set"),
        (None, ANALOGY + "lit,a,b,c,d,e,f,g,h,i,j,k,l,2\n", "Row 3: it repeats row 2 with another answer"),
        (None, ANALOGY + "met,a,b,c,d,e,f,g,h,i,j,k,l,1\n", "Row 3: it repeats row 2 with the label"),
        (
            None,
            ANALOGY + "lit,a,b,c,d,e,f,g,h,i,j,y,z,1\n",
            "Row 3: it shares a sentence with another set, in row 2",
        ),
        (None, GRADES + "s,a,b,c,d\ns,b,a,c,d\n", "Row 3: it shares a sentence with another set, in row 2"),
        ("choice", CHOICE + "q,x,y,z,x\nq,y,x,z,y\n", "Row 3: it repeats row 2 with another answer"),
    ],
)
def test_copies_that_cannot_be_merged_are_refused_by_row(load, kind, text, message):
    with pytest.raises(MetaphorlibError, match=re.escape(message)):
        load(text, kind)


@pytest.mark.parametrize("kind", ["sentences", "contrast"])
def test_set_names_match_whatever_their_case_or_number_form(load, kind):
    sets = load_corpus(CASES / "set-spelling.csv", kind=kind).items["set"]
    assert list(sets) == [name for name in ("S1", "S2", "S3", "4", "5", "6") for _ in range(2)]
    names = ["01", "1", "Item 2", "item2", "1.1", "〃", "1.10", "1.10"]
    rows = (f"{name},{'lm'[place % 2]},s{place}\n" for place, name in enumerate(names))
    corpus = load("set,label,sentence\n" + "".join(rows), kind)
    assert list(corpus.items["set"].unique()) == ["01", "Item 2", "1.1", "1.10"]


def test_row_numbers_are_text_and_ratings_are_numbers():
    corpus = load_corpus(CASES / "r-rownames.csv", kind="contrast")
    assert list(corpus.extra.select_dtypes("number")) == ["aptness"]
    assert list(corpus.extra["Unnamed: 0"][:2]) == ["0", "1"]
    assert "not measures: 'Unnamed: 0'" in corpus.notes[0]


def test_ids_are_known_by_their_headings_or_by_their_counting(load):
    ids = "X ...1 # Subject participant_code WorkerId HIT_ID qid Trial trial.order Sentence_No index List"
    measures = "valid vividness rater1 subject_frequency readability_index num_words item_score RT"
    table = pd.DataFrame(dict.fromkeys([*ids.split(), *measures.split()], [3, 9, 4] * 8))
    table = table.assign(lfd=range(124, 100, -1), satz=sorted([*range(1, 13)] * 2))
    table = table.assign(rank=range(1, 25), likert=[*range(1, 7)] * 4)
    text = table.assign(label="x", sentence=[f"s{row}" for row in table.index]).to_csv(index=False)
    assert list(load(text, "contrast").extra.select_dtypes("number")) == [*measures.split(), "rank", "likert"]


def test_a_single_label_can_be_read(load):
    corpus = load("label,sentence,novelty\nMetaphor,a,1\nmetaphor,b,4\n", "contrast")
    assert (list(corpus.items["label"]), list(corpus.extra["novelty"])) == (["Metaphor"] * 2, [1, 4])

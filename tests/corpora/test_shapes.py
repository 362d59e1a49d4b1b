"""What each shape of file means, and how its problems are reported."""

import pandas as pd
import pytest
from support.stimulus_files import SHAPES, example, save

from metaphorlib import MetaphorlibError, load_corpus
from metaphorlib.corpora.corpus import LETTERS
from metaphorlib.paths import DATA

PAIR = "set,label,sentence\n1,literal,a\n1,metaphor,b\n"
QUESTION = "label,A,B,C1,D1,C2,D2,C3,D3,C4,D4,C5,D5,answer\n{},a,b,c,d,e,f,g,h,i,j,k,l,{}\n"
GRADES = "statement,paraphrase_4,paraphrase_3,paraphrase_2,paraphrase_1"


@pytest.fixture
def load(tmp_path):
    def load(text, name="mine.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return load_corpus(str(tmp_path / name), **options).items

    return load


@pytest.mark.parametrize(
    ("shape", "published"),
    list(zip(SHAPES, ["cardillo", "jankowiak", "cardillo", "sat", "katz"], strict=True)),
)
def test_each_example_has_the_schema_of_a_published_corpus(shape, published):
    corpus, model = load_corpus(DATA / "examples" / f"{shape}.csv"), load_corpus(published)
    assert (corpus.name, corpus.title, corpus.origin) == (f"{shape}.csv", f"{shape}.csv", "user")
    assert corpus.kind == model.kind
    pd.testing.assert_series_equal(corpus.items.dtypes, model.items.dtypes)


def test_long_and_wide_files_give_a_row_per_sentence():
    for shape in ("long", "wide"):
        items = load_corpus(DATA / "examples" / f"{shape}.csv").items
        assert items[["set", "label", "sentence"]].to_numpy().tolist() == example("long")[1:]


def test_four_terms_and_their_sentence_are_the_same_item(load):
    terms = load("set,label,A,B,C,D\n1,near,fin,fish,wing,bird\n1,far,fin,fish,tax law,state\n")
    assert terms.loc[1, ["label", "sentence", "context", "target"]].tolist() == [
        "metaphor",
        "fin is to fish what tax law is to state",
        "fin is to fish",
        "tax law is to state",
    ]
    pd.testing.assert_frame_equal(load(terms[["set", "label", "sentence"]].to_csv()), terms)


def test_given_halves_are_kept_and_a_lone_target_is_an_extra_column(load):
    items = load("set,label,sentence,context,target\n1,lit,Ice melts.,Ice,melts.\n1,met,Hope melts.,,\n")
    assert items[["context", "target"]].fillna("?").to_numpy().tolist() == [["Ice", "melts."], ["?", "?"]]
    assert load("set,label,sentence,target\n1,lit,a,x\n1,met,b,x\n")["target"].isna().all()


@pytest.mark.parametrize("text", [PAIR, "literal,metaphor\na,b\n", "literal,metaphor,anomaly\na,b,\n"])
def test_pairs_need_no_anomaly(load, text):
    assert load(text)[["label", "sentence"]].to_numpy().tolist() == [["literal", "a"], ["metaphor", "b"]]


@pytest.mark.parametrize("answer", ["3", "3.0", "C", "c)", "３"])
def test_the_answer_picks_one_of_five_options(load, answer):
    items = load(QUESTION.format("metaphor", answer))
    assert list(items["label"]) == ["anomaly", "anomaly", "metaphor", "anomaly", "anomaly"]
    assert list(items.query("correct")["sentence"]) == ["a is to b what g is to h"]


@pytest.mark.parametrize("count", [4, 7, 40])
def test_paraphrases_take_the_letters_evenly_whatever_the_order_of_rows(load, count):
    rows = [f"{n},statement {n},grade 4,grade 3,grade 2,grade 1\n" for n in range(count)]
    items, backwards = (load(f"set,{GRADES}\n{''.join(lines)}") for lines in (rows, rows[::-1]))
    pd.testing.assert_frame_equal(items, backwards[::-1].reset_index(drop=True))
    for letter in LETTERS:
        assert list(items[f"option_{letter}"]) == [f"grade {score}" for score in items[f"score_{letter}"]]
        times = items[f"score_{letter}"].value_counts()
        assert len(times) == 4
        assert times.max() - times.min() <= 1


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_problems_are_reported_together_by_the_row_that_the_user_sees(tmp_path, ending):
    rows = [["My stimuli"], [], ["set", "label", "sentence", "rating"]]
    rows += [["1", "literal", "a\nb"], ["1", "simile", "c"], ["1", "anomaly", " "], []]
    rows += [
        ["2", "literal", "d"],
        ["2", "Literal", "e"],
        ["2", "anomaly", "f", "high"],
        ["3", "metaphor", "g"],
    ]
    with pytest.raises(MetaphorlibError) as error:
        load_corpus(save(tmp_path / f"mine.{ending}", rows))
    assert str(error.value).splitlines() == [
        f"mine.{ending} has 5 problems:",
        "  Row 5: the label 'simile' is unknown. Use literal, metaphor or anomaly.",
        "  Row 6: 'sentence' is empty.",
        "  Row 8: set '2' is incomplete: it has no metaphor.",
        "  Row 10: the rating 'high' is not a number. Write it as 4.5 or 4,5, or leave it empty.",
        "  Row 11: set '3' is incomplete: it has no literal and no anomaly.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PAIR + "2,literal,c\n2,metaphor,d\n2,anomaly,e\n",
            "Row 2: set '1' is incomplete: it has no anomaly",
        ),
        (PAIR + "2,literal,c\n2,2,d\n", "Row 5: the label '2' is unknown"),
        (PAIR + "2,literal,c\n2,,d\n", "Row 5: the label is empty"),
        (PAIR + "Total,,2\n", "Row 4: set 'Total' is incomplete"),
        (PAIR.replace("1,l", ",l"), "Row 2: 'set' is empty"),
        (PAIR.replace(",b", ",#NAME?"), "Row 3: 'sentence' holds the spreadsheet error #NAME?"),
        (PAIR.replace(",b", ",caf\ufffd"), "Row 3: 'sentence' holds the stray character"),
        pytest.param(
            PAIR.replace(",b", "," + "b" * 2001), "2,001 characters, over the limit of 2,000", id="long"
        ),
        pytest.param(PAIR + "1,literal,\n" * 130, "...and 30 more.", id="many"),
        (PAIR.replace("sentence", "words"), "no column for 'sentence'; its headings are set, label, words"),
        ("set,label,sentence,rating\n1,lit,a,inf\n1,met,b,1\n", "Row 2: the rating 'inf' is not a number"),
        ("set;label;sentence;rating\n1;lit;a;1.234,5\n1;met;b;1\n", "Row 2: the rating '1.234,5' is not"),
        ("set,label,sentence,context,target\n1,lit,a b,a,\n1,met,a c,a,c\n", "Row 2: 'target' is empty"),
        (
            "set,label,sentence,context,target\n1,lit,a b,story,b\n1,met,c,,\n",
            "must be parts of the sentence",
        ),
        ("set,literal,metaphor\n1,a,b\n1,c,d\n", "Row 3: set '1' is also in row 2"),
        ("literal,metaphor,anomaly\na,b,c\nd,e,\n", "Row 3: 'anomaly' is empty"),
        ("literal,metaphor,Anomoly\na,b,c\n", "column 'Anomoly' that would not be read"),
        ("set,label,A,B,C,D\n1,lit,a,b,c,d\n1,met,a,b,,d\n", "Row 3: 'C' is empty"),
        (QUESTION.format("literal", "0"), "Row 2: the answer is '0'"),
        (QUESTION.format("anomaly", "1"), "Use literal or metaphor"),
        (QUESTION.format("literal", "1,m,n").replace("answer", "answer,C6,D6"), "exactly five options"),
        (f"{GRADES}\ns,a,b,,d\n", "Row 2: 'paraphrase_2' is empty"),
        (f"{GRADES},paraphrase_5\ns,a,b,c,d,e\n", "exactly four paraphrases"),
    ],
)
def test_a_problem_is_named(load, text, message):
    with pytest.raises(MetaphorlibError) as error:
        load(text)
    assert message in str(error.value)


def test_plain_text_is_a_sentence_a_line_and_only_for_scoring(load):
    text = '\ufeffText\r\n\r\n "Well, well," she said; then left. \r\nNA'
    assert load(text, "mine.txt", labelled=False)[["set", "label", "sentence"]].to_numpy().tolist() == [
        ["1", "", "Text"],
        ["2", "", '"Well, well," she said; then left.'],
        ["3", "", "NA"],
    ]
    with pytest.raises(MetaphorlibError, match="Only `score` takes plain text"):
        load(text, "mine.txt")
    assert load_corpus(DATA / "examples" / "sentences.txt", labelled=False).sets == 3


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('sentence\nWell, well\n"a, b"\n', [["1", "", "Well, well"], ["2", "", "a, b"]]),
        ("id,sentence\nx,a\nx,b\n", [["x", "", "a"], ["x", "", "b"]]),
        ("label,sentence\nlit,a\n,a\n", [["1", "literal", "a"], ["2", "", "a"]]),
        ("set,label,sentence\n1,met,a\n2,,b\n", [["1", "metaphor", "a"], ["2", "", "b"]]),
        ("set,label,sentence\n1,simile,a\n1,Simile,b\n", [["1", "simile", "a"], ["1", "simile", "b"]]),
        ("literal,metaphor\n,a\n", [["1", "metaphor", "a"]]),
        ("A,B,C,D\nw,x,y,z\n", [["1", "", "w is to x what y is to z"]]),
    ],
)
def test_scoring_needs_neither_labels_nor_whole_sets(load, text, rows):
    assert load(text, labelled=False)[["set", "label", "sentence"]].to_numpy().tolist() == rows
    with pytest.raises(MetaphorlibError):
        load(text)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine.csv", PAIR + "2,simile,\n", "Row 4: 'sentence' is empty"),
        ("mine.jsonl", '{"sentence": "a"}\n{"sentense": "b"}\n', "Row 2: 'sentence' is empty"),
        ("mine.txt", "1\tliteral\ta\n", "Row 1: it has a tab"),
        ("mine.txt", " \n", "is empty"),
    ],
)
def test_scoring_still_reports_mistakes(load, name, text, message):
    with pytest.raises(MetaphorlibError, match=message):
        load(text, name, labelled=False)

"""What a file for contrast or choice means, however it was saved, and how its problems are reported."""

import re
import shlex

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stimulus_files import CELL_CHANGES, FORMATS, SHEET_CHANGES, example, save

from metaphorlib import MetaphorlibError, load_corpus
from metaphorlib.corpora.designs import _word_span

EXAMPLES = {
    "conditions": {"kind": "contrast", "columns": {"sentence": "Stim", "label": "Cond", "critical": "Verb"}},
    "questions": {"kind": "choice"},
}
CHANGES = CELL_CHANGES | SHEET_CHANGES
CHOICE = "question,option 1,option 2,option 3,answer\n"


@pytest.fixture
def load(tmp_path):
    def load(text, kind="contrast", **options):
        (tmp_path / "mine.csv").write_text(text, "utf-8")
        return load_corpus(tmp_path / "mine.csv", kind=kind, **options)

    return load


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (change, ending)
        for change in CHANGES
        for ending in FORMATS
        if change != "usual spellings" and (change in CELL_CHANGES or ending != "jsonl")
    ],
)
def test_an_example_means_the_same_however_it_was_saved(tmp_path, name, change, ending):
    clean, varied = (
        load_corpus(save(tmp_path / file, rows), **EXAMPLES[name])
        for file, rows in (("clean.csv", example(name)), (f"varied.{ending}", CHANGES[change](example(name))))
    )
    pd.testing.assert_frame_equal(varied.items.assign(label=varied.items["label"].str.lower()), clean.items)
    numbers = [corpus.extra.select_dtypes("number").to_numpy().tolist() for corpus in (clean, varied)]
    assert numbers[0] == numbers[1]


@pytest.mark.parametrize(
    ("sentence", "word", "critical", "offset"),
    [
        ("The cat scattered.", "cat", "cat", 4),
        ('"Cats, no."', "cats,", "Cats", 1),
        ("It fell like a tent.", "like a tent", "like a tent", 8),
        ("A cat saw a <B>cat.</B>", "", "cat", 12),
        ("记忆是植物。", "植物", "植物", 3),
        ("दोस्ती एक वृक्ष है।", "है", "है", 16),
    ],
)
def test_the_critical_word_is_found_whole_and_without_punctuation(load, sentence, word, critical, offset):
    table = pd.DataFrame({"label": ["x"], "sentence": sentence, "critical": word})
    item = load(table.to_csv(index=False)).items.iloc[0]
    assert (item["critical"], item["offset"], "<" in item["sentence"]) == (critical, offset, False)


@given(st.lists(st.text("abé", min_size=1, max_size=3), min_size=1, unique=True), st.data())
def test_a_word_that_stands_once_is_found_where_it_stands(words, data):
    place = data.draw(st.integers(0, len(words) - 1))
    start = len("".join(f"{word}, " for word in words[:place]))
    assert _word_span(None, ", ".join(words), words[place]) == (start, start + len(words[place]))


def test_labels_are_any_names_or_numbers_in_any_case(load):
    corpus = load("label,sentence\nA+,a\na+,b\nA-,c\n1,d\n1.0,e\n-1,f\n")
    assert list(corpus.items["label"]) == ["A+", "A+", "A-", "1", "1", "-1"]


def test_a_full_stop_or_full_width_makes_no_new_label_or_set(load):
    corpus = load("set,label,sentence\n1,old,a\n\uff11,new,b\n1.0,Old.,c\n1.0,\uff4e\uff45\uff57,d\n")
    assert list(corpus.items["label"]) == ["old", "new", "old", "new"]
    assert list(corpus.items["set"]) == ["1"] * 4


def test_a_wide_file_has_a_condition_for_each_column(load):
    columns = {"sentence": ["s0", "s1", "s2"], "label": ["s2_label", "s1_label"]}
    corpus = load("s0,s1,s1_label,s2,s2_label,n\na,b,apt,c,inapt,7\nd,e,inapt,,,8\n", columns=columns)
    found = (
        corpus.with_extra(corpus.items)[["set", "label", "sentence", "n"]].astype(str).agg(" ".join, axis=1)
    )
    assert list(found) == ["1 s0 a 7", "1 apt b 7", "1 inapt c 7", "2 s0 d 8", "2 inapt e 8"]


def test_other_columns_are_numbers_only_where_that_loses_nothing(load):
    corpus = load("label;sentence;rt;code;big;mixed\nx;a;4,5;007;1,204;3\ny;b;NA;8;402;4\ny;c;−2;9;5;slow\n")
    assert corpus.extra.fillna(0).to_dict("list") == {
        "rt": [4.5, 0, -2],
        "code": ["007", "8", "9"],
        "big": ["1,204", "402", "5"],
        "mixed": ["3", "4", "slow"],
    }
    assert ["big" in corpus.notes[0], "'slow' is not a number" in corpus.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("answers", "right"),
    [("0 1", [1, 2]), ("3 1", [3, 1]), ("b C)", [2, 3]), ("Hot. mild", [1, 3]), ("3.0 ２", [3, 2])],
)
def test_an_answer_is_a_number_a_letter_or_the_options_text(load, answers, right):
    corpus = load(CHOICE + "".join(f"{one}?,hot,cold,mild,{one}\n" for one in answers.split()), "choice")
    assert list(corpus.items.query("correct")["option"]) == right


@pytest.mark.parametrize(("form", "right"), [("from-0", 2), ("from-1", 1), ("text", 3)])
def test_where_nothing_shows_how_answers_count_the_user_is_asked(load, form, right):
    with pytest.raises(MetaphorlibError, match=f"-p answers {form}"):
        load(CHOICE + "q,3,2,1,1\n", "choice")
    assert (
        load(CHOICE + "q,3,2,1,1\n", "choice", answers=form).items.query("correct")["option"].item() == right
    )


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (
            "contrast",
            "label,sentence,critical\nx,A scatter.,cat\n",
            "Row 2: the critical word 'cat' is missing",
        ),
        ("contrast", "label,sentence,critical\nx,Cat eats cat.,cat\n", "'cat' is there more than once"),
        ("contrast", "label,sentence\nx,<b>a</b> <b>b</b>\n", "Row 2: mark one critical word"),
        ("contrast", "label,sentence\nx,a <b>b\n", "Row 2: mark one critical word"),
        ("contrast", "label,sentence\nx,a <b>b</b>\ny,a c\n", "Row 3: it has no critical word"),
        ("contrast", "label,sentence,critical\nx,a <b>b</b>,a\n", "Make them agree"),
        ("contrast", "label,sentence\n" + "".join(f"{n},a\n" for n in range(21)), "mine.csv has 21"),
        ("contrast", "label,sentence\nx,a\n,b\n", "Row 3: 'label' is empty"),
        ("choice", CHOICE + "q,a,b,c,0\nr,a,b,c,3\nr,a,b,c,3\n", "Row 2: the answer '0' names no option"),
        ("choice", CHOICE + "q,x,,z,3\n", "Row 2: 'option 2' is empty"),
        ("choice", CHOICE.replace("3", "11") + "q,x,y,z,2\n", "from 2 to 10 options"),
        ("sentences", "set,label,sentence\n1,novel,a\n1,dead,b\n", "fits the chapter contrast"),
    ],
)
def test_a_problem_is_named(load, kind, text, message):
    with pytest.raises(MetaphorlibError, match=re.escape(message)):
        load(text, kind)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sentense": "a"}, "Did you mean 'sentence'"),
        ({"sentence": "Stimm"}, "no column headed 'Stimm'; its headings are A1, B1"),
    ],
)
def test_a_wrong_flag_is_named(load, columns, message):
    with pytest.raises(MetaphorlibError, match=message):
        load("A1,B1\nx,a b\ny,c d\n", columns=columns)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (
            "contrast",
            "Study\n\nNr;Art;Der Satz\n1;neu;Er ist ein Fels.\n2;alt;Er ist ein Mann.\n3;neu;Sie ist Eis.\n",
        ),
        ("contrast", "plain one,with like\nHe ran fast.,He ran like fire.\n"),
        ("choice", "Frage,W1,W2,Lösung\nEr ist ein Fels.,Er ist stark.,Er ist weich.,2\n"),
    ],
)
def test_the_flags_that_a_refusal_offers_do_fit(load, kind, text):
    with pytest.raises(MetaphorlibError, match="These flags fit") as refusal:
        load(text, kind)
    columns = {}
    for role, heading in (flag.split("=") for flag in shlex.split(str(refusal.value).splitlines()[-1])[1::2]):
        columns.setdefault(role, []).append(heading)
    assert load(text, kind, columns=columns).kind == kind

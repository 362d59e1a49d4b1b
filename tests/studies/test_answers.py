import doctest

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaphorlib.papers.paraphrase_prompts import read_letter
from metaphorlib.paths import SOURCES
from metaphorlib.studies import answers
from metaphorlib.studies.answers import read_choice, read_labels, read_option

SENTENCES = ["A deadline is a cliff.", "The literal truth is a cliff.", "Room 2) is a cliff."]
PAIRS = ["water is to river", "conscience is to person", "ant is to hill", "giant is to hill", "3 is to 1"]
OPTIONS = [f"rudder is to boat what {pair}" for pair in PAIRS]
WORDS = {
    "L": ["literal", "a literal sentence", "LITERAL", '"literal"', "**Literal**"],
    "M": ["a metaphor", "metaphoric", "metaphorical", "the “metaphor”"],
    "A": ["anomalous", "an anomaly", "the anomalous one", "'anomalous'"],
}


def test_the_examples_in_the_docstrings_give_what_they_show():
    assert doctest.testmod(answers).failed == 0


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (" a metaphor.\nSentence 2) is literal.\nSentence 3) is anomalous.", "MLA"),
        ("metaphor and Sentence 2) is metaphor Sentence 3) is literal..", "MML"),
        ("Sentence 3: literal\nSentence 1: anomalous", "A?L"),
        ("Anomalous: 3\nLiteral: 1\nMetaphor: 2", "LMA"),
        ("Anomalous:\nLiteral:\nMetaphor:\n\nAnswer:\nAnomalous: 3\nLiteral: 2\nMetaphor: 1", "MLA"),
        ("Anomalous:\nLiteral:\nMetaphor:", "???"),
        ("1) [literal/metaphor/anomalous]\n2) literal or a metaphor\n\n1) metaphor\n2) anomalous", "MA?"),
        (" not literal: it is a metaphor.\nSentence 2) isn't a metaphor. It is literal.", "ML?"),
        (" neither literal nor a metaphor, so anomalous.", "A??"),
        (" a metaphor, as a deadline is not literally rock, unlike the literal reading.", "M??"),
        (" literal.\nSentence 2) is a metaphor.\n\nNew set:\nSentence 1) is anomalous.", "LM?"),
        ("The first sentence is a metaphor, and the third one is anomalous.", "M?A"),
        ("The metaphor is sentence 2. The literal sentence is the third one.", "?ML"),
        ('2) "The literal truth is a cliff" is a metaphor', "?M?"),
        ("Literal: Room 2) is a cliff.\nMetaphor: A deadline is a cliff.", "M?L"),
        ("metaphor, literal and anomalous", "MLA"),
        ("anomalus\nSentence 2) is literal\nSentence 3) is a metap", "ALM"),
        (" literary.\nSentence 2) is a metal.\nSentence 3) is", "???"),
        ("<think>Sentence 1 is literal? No.</think>Sentence 1) is a metaphor.", "M??"),
        ("<think>Sentence 1 is literal", "???"),
        ("A deadline is a cliff.", "???"),
        ("", "???"),
    ],
)
def test_labels_are_read_as_a_person_would(answer, expected):
    assert read_labels(answer, SENTENCES) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (" 2", 2),
        (":\n\n**4)** because", 4),
        (" option #5: it is the best, unlike option 1.", 5),
        (" the second option.", 2),
        ("$\\boxed{3}$", 3),
        (": Rudder is to boat as conscience is to person. Option 1 is no analogy.", 2),
        ("rudder is to boat what giant is to hill", 4),
        ("rudder is to boat what 3 is to 1", 5),
        ("rudder is to boat what consc", 2),
        ("rudder is to boat what", None),
        ("rudder is to boat what sail is to mast", None),
        (" not option 1, but option 3.", 3),
        ("1) Wrong.\n2) Right.\n3) Wrong.\nSo the answer is 2.", 2),
        ("Let us see.\nOption 1 fails.\nOption 4 works.\nThe correct option is: 4) of course", 4),
        ("\n".join(f"{number}) {option}" for number, option in enumerate(OPTIONS, 1)), None),
        (" 1 or 2", None),
        ("Option 1 is wrong, and option 3 fits.", 3),
        ("I considered option 1. Final answer: 2", 2),
        (" 6)", None),
        (" 12", None),
        ("I cannot help with that.", None),
        ("", None),
    ],
)
def test_options_are_read_as_a_person_would(answer, expected):
    assert read_option(answer, OPTIONS) == expected


@given(
    st.data(),
    st.text("LMA?", min_size=2, max_size=3),
    st.sampled_from(
        ["Sentence {n}) is {w}", "{n}. {w}", "**Sentence {n}:** {w}", '{n}) "{s}" is {w}', "{s} - {w}"]
    ),
    st.sampled_from(["", ".", ", because it is not literal or a metaphor.", ". It is hardly an anomaly."]),
    st.sampled_from(["\n", "\n\n", " \r\n"]),
)
def test_any_labelling_survives_any_layout(data, labels, layout, remark, gap):
    lines = [
        layout.format(n=number, s=sentence, w=data.draw(st.sampled_from(WORDS[label]))) + remark
        for number, (label, sentence) in enumerate(zip(labels, SENTENCES, strict=False), 1)
        if label != "?"
    ]
    assert read_labels(gap.join(data.draw(st.permutations(lines))), SENTENCES[: len(labels)]) == labels


@given(
    st.permutations(OPTIONS),
    st.integers(1, 5),
    st.sampled_from(["{n}", " {n}) {o}.", "Option {n}", ": {o}", "The answer is {n}.", '"{o}"', "({n})"]),
    st.sampled_from(["", "\n\nAn analogy compares 2 things. Option 1 and option 5 do not."]),
)
def test_any_choice_survives_any_layout(options, number, layout, remark):
    assert read_option(layout.format(n=number, o=options[number - 1]) + remark, options) == number


MEANINGS = ["He is cruel", "He is warm", "He is heavy", "He is old"]


def test_every_reply_of_the_cases_is_read_rightly():
    cases = pd.read_csv(SOURCES / "tests" / "cases" / "replies.csv", dtype=str)
    read = [str(read_choice(row.reply, row.options.split("|")) or "unparsed") for row in cases.itertuples()]
    assert read == list(cases["right"])


@pytest.mark.parametrize(
    ("answer", "finished", "cut_off"),
    [
        ("Okay, let me start with option 1 and", None, None),
        ("Okay, let us look at option 1. It says that he", 1, None),
        ("Option 1 says that he is cruel, which", 1, None),
        ("1. First, read the question", 1, None),
        ("I would say he is warm.", 2, None),
        ("I think option 2 captures the meaning.", 2, None),
        ("2) because the", 2, 2),
        (" 2", 2, 2),
        ("He is warm, since", 2, 2),
        ("Let me see. The answer is 3, as the", 3, 3),
        ("The second option, because “He is cruel” is too harsh", 2, 2),
        ("2, not 1", 2, 2),
        ("2. This is not an insult.", 2, 2),
        ("The answer is 2. That is wrong of him.", 2, 2),
        ("1) He is cruel. This is wrong, as", None, None),
        ("Not 1, but 2.", 2, None),
        ("1 is wrong and 2 is right", 2, 2),
        ("Option 1 is tempting, but I choose 4.", 4, 4),
        ("1. No, wait. Final answer: 3", 3, 3),
        ("$\\boxed{3}$", 3, 3),
        ("1) He is cruel\n2) He is", None, None),
        ("1) He is cruel\nThat could be.\n2) He is", None, None),
        ("2) He is cruel.", None, None),
        ("The answer is 1 or", None, None),
        ("The answer is 1 or 2.", None, None),
        ("The answer is 1, 2.", None, None),
        ("Not 1 or 2.", None, None),
        ("Neither 1 nor 2.", None, None),
        ("If the answer is 1, then", None, None),
        ("I don't think the answer is 1.", None, None),
        ("Is it 2?", None, None),
        (" 1.\n\nThe answer is 2.", None, None),
        ("It has 2 meanings.", None, None),
        ("Nicht 1.", None, None),
        ("Keine der 4 Optionen passt.", None, None),
        ("The answer is 7. Option 1 is close.", None, None),
    ],
)
def test_a_choice_counts_if_it_is_clear_and_after_a_cut_only_if_it_was_stated(answer, finished, cut_off):
    assert read_choice(answer, MEANINGS) == finished
    assert read_choice(answer, MEANINGS, cut_off=True) == cut_off


def test_an_option_that_is_only_discussed_does_not_outrank_another_that_is_concluded():
    reply = "Option 1 suggests harshness, which does not fit. So he is warm."
    assert read_choice(reply, ["He is harsh.", "He is warm."]) is None


@pytest.mark.parametrize(
    ("answer", "first", "expected"),
    [
        ("2", 1, None),
        ("The answer is 2. There is no doubt.", 1, None),
        ("Option 2", 1, 2),
        ("2) 1", 1, 2),
        ("4", 1, 4),
        ("0", 1, 1),
        ("The answer is 5. There is 1 metaphor.", 4, 2),
        ("The answer is 2.", 4, 3),
        ("Option 2", 4, None),
    ],
)
def test_a_number_that_could_be_an_options_text_is_not_guessed_at(answer, first, expected):
    assert read_choice(answer, ["0", "1", "2", "3"], first=first) == expected


def test_a_cut_may_fall_inside_a_number():
    options = list("klmnopqrst")
    assert [read_choice(text, options, cut_off=True) for text in ("1", "1)", "10", "2")] == [None, 1, 10, 2]


def test_the_cue_marks_a_stated_number_in_any_language():
    answer = "Die Antwort ist 2. Viele wählen 1."
    assert [read_choice(answer, MEANINGS, cue=cue) for cue in ("Die Antwort ist", "")] == [2, None]


@given(
    st.permutations(["Yes", "No", "He is cruel", "doubt"]),
    st.integers(1, 4),
    st.sampled_from(["{n}.", " {n}) {o}.", "**{n}**.", "The answer is {n}.", "Option {n}:", "I choose {n},"]),
    st.lists(
        st.sampled_from([" There is no doubt.", " Yes, he is cruel.", " It has 2 senses.", " Many say 1."])
    ),
    st.integers(0, 60),
)
def test_no_commentary_and_no_cut_changes_a_stated_number(options, number, layout, remarks, room):
    stated, commentary = layout.format(n=number, o=options[number - 1]), "".join(remarks)
    assert read_choice(stated + commentary, options) == number
    assert read_choice(stated + commentary[:room], options, cut_off=True) == number


@pytest.mark.parametrize(
    ("answer", "labels", "option", "letter"),
    [
        ("Okay, let me start with option 1 and", "???", None, None),
        ("Okay, the user asks which is literal and which", "???", None, None),
        ("Let me check whether sentence 1 is literal, and", "???", None, None),
        (" a metaphor, because\nSentence 2) is literal or", "M??", None, None),
        (" literal.\nSentence 2) is a metaphor.\nSentence 3) is anomalous, as the", "LMA", None, None),
        (" 2) because the", "???", 2, None),
        (" rudder is to boat what consc", "???", 2, None),
        ("The answer is a", "???", None, None),
        ("If the answer is b), then", "???", None, None),
        ("The answer is b) or c)", "???", None, None),
        ("a) It is hard.\nb) It is", "???", None, None),
        ("So the speaker is saying b) It is", "???", None, "b"),
    ],
)
def test_the_papers_chapters_take_only_what_was_stated_before_a_cut(answer, labels, option, letter):
    assert read_labels(answer, SENTENCES, cut_off=True) == labels
    assert read_option(answer, OPTIONS, cut_off=True) == option
    assert read_letter(answer, cut_off=True) == letter


PIECES = st.sampled_from(
    ["1", "2)", "9" * 30, "sentence ", "option ", "literal", " is ", ":", "\n", "٣", "²", " or ", "first one"]
)


@given(
    st.lists(PIECES | st.text(max_size=5)).map("".join),
    st.lists(PIECES | st.text(), min_size=2, max_size=5),
    st.booleans(),
)
def test_any_text_gives_a_legal_reading(answer, stimuli, cut_off):
    labels = read_labels(answer, stimuli, cut_off=cut_off)
    assert len(labels) == len(stimuli)
    assert set(labels) <= set("LMA?")
    for read in (read_option, read_choice):
        assert read(answer, stimuli, cut_off=cut_off) in (None, *range(1, len(stimuli) + 1))

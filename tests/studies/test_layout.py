"""Options that name others, options that are numbers, and questions with a blank."""

import re

import numpy as np
import pandas as pd
import pytest
from support.cells import execute
from support.stub_server import chat, prompt_of, stub_server
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.paths import SOURCES
from metaphorlib.studies import layout

CASES = SOURCES / "tests" / "cases"
WORDING = ml.prompt_wordings()["choice"]


def listed(prompt):
    return dict(re.findall(r"(?m)^(\d+)\) (.*)$", prompt))


def written(name, reply):
    with stub_server(lambda body: chat(reply(prompt_of(body)))):
        run = ml.Run("choice", "openai:stub", data=CASES / name)
        trials = run.trials()
    return run, trials, trials[trials["method"] == "generated"]


@pytest.mark.parametrize(
    ("name", "by_text"),
    [("yes-no.csv", False), ("numeric-options.csv", False), ("numeric-options.csv", True)],
)
def test_a_server_that_is_right_and_then_talks_scores_everything(name, by_text):
    right = ml.load_corpus(CASES / name).items.query("correct").set_index("question")["text"]

    def reply(prompt):
        text = next((text for question, text in right.items() if question in prompt), right.iloc[0])
        number = next(number for number, option in listed(prompt).items() if option == text)
        return f"The answer is {text if by_text else number}. There is no doubt."

    _, _, trials = written(name, reply)
    assert len(trials) == 8 and trials["correct"].all()


def test_both_1_and_2_stays_true_and_shows_no_habit():
    def reply(prompt):
        options = listed(prompt)
        both = {options["1"], options["2"]} == {"Time is a thief.", "Life is a road."}
        wanted = "Both 1 and 2" if both and "metaphor" in prompt else "None of the above"
        return next(number for number, option in options.items() if option == wanted)

    run, trials, asked = written("both-1-and-2.csv", reply)
    assert list(asked["chosen"]) == [3, 4] and asked["correct"].all()
    assert "position_chosen" not in set(run.summarise(trials)["measure"])
    assert "names others" in str(list(run.notes()))


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (
            0,
            [
                "Both 1 and 2",
                "A and B",
                "both (a) and (b).",
                "Neither A nor C",
                "1, 2",
                "1 & 3 only",
                "Only B",
            ],
        ),
        (0, ["Options 1, 2 and 3", "A and B are true", "Same as 2", "The first two", "1 und 2", "A和B都对"]),
        (
            3,
            [
                "All of the above",
                "None of the above.",
                "all above",
                "Both of the above answers",
                "以上都不对",
            ],
        ),
        (3, ["Keine der oben genannten", "Ninguna de las anteriores"]),
        (
            4,
            ["None of these", "1/2", "1.2", "1 or 2 days", "7 and 8", "Answer a question", "a cat and a dog"],
        ),
        (4, ["It flew above", "All above average pupils", "The first time", "Vitamin B", "I and II"]),
    ],
)
def test_only_options_whose_meaning_survives_are_rotated(count, options):
    for option in options:
        orders = layout.rotations("Which?", ["x", "y", "z", option])
        assert orders[0] == [0, 1, 2, 3] and len(orders) == max(count, 1), option
        assert all(order[count:] == [0, 1, 2, 3][count:] for order in orders)
        assert all({order[place] for order in orders} == set(range(count)) for place in range(count))


@pytest.mark.parametrize(
    ("question", "options", "expected"),
    [
        ("Which?", ["x", "y", "A and B"], {1: "(A) x", 2: "(B) y", 3: "(C) A and B"}),
        ("Is A or B true?", ["x", "y", "A and B"], {1: "x", 2: "y", 3: "A and B"}),
        ("Which?", ["1 only", "2 only", "1 and 2"], {1: "1 only", 2: "2 only", 3: "1 and 2"}),
        ("How many?", ["2 cats", "3 cats"], {4: "2 cats", 5: "3 cats"}),
        ("When?", ["1990", "1.5"], {1: "1990", 2: "1.5"}),
    ],
)
def test_a_list_has_the_marks_that_its_options_need(question, options, expected):
    assert ml.numbered_options(question, options) == expected


@pytest.mark.parametrize(
    ("preceding", "question", "option", "expected"),
    [
        (None, "___ rang.", "It", ["It rang.", "", ""]),
        ("Hark.", "The _ rang.", "bell", ["bell rang.", "Hark. The", " "]),
        (None, "They walk____ home.", "ed", ["ed home.", "They walk", ""]),
        (None, "他像___一样。", "山", ["山一样。", "他像", ""]),
        (None, "The [BLANK] bit the __.", "dog ... man", ["dog bit the man.", "The", " "]),
        (None, "Is snake_case a name?", "Yes", ["Yes", "Is snake_case a name?", None]),
        (
            None,
            "A ___.",
            "None of the above",
            ["None of the above", "A ___.\n1) None of the above\nThe answer is", None],
        ),
    ],
)
def test_an_option_is_scored_in_its_place(preceding, question, option, expected):
    items = pd.DataFrame(
        [{"set": "1", "number": 1, "preceding": preceding, "question": question, "text": option}]
    )
    assert list(ml.option_passages(items, WORDING).iloc[0]) == expected


def test_an_option_that_cannot_fill_two_blanks_is_refused():
    items = pd.DataFrame([{"set": "s", "number": 1, "preceding": None, "question": "___ a ___", "text": "x"}])
    with pytest.raises(ml.MetaphorlibError, match="Set s: the question has 2 blanks"):
        ml.option_passages(items, WORDING)


def test_the_page_scores_the_filled_sentence_as_a_plain_loop_does(tmp_path):
    tiny, file = Tiny("gpt2", tmp_path), CASES / "blank-in-question.csv"
    page = execute(
        SOURCES / "notebooks" / "choice.py", model=str(tmp_path), data=file, by="probability"
    ).names

    def bits(context, whole):
        ids = [0, *tiny.ids(whole)]
        scored = range(1 + len(tiny.ids(context)), len(ids))
        return sum(tiny.next_logprobs(ids[:at])[ids[at]].item() for at in scored) / np.log(2)

    expected = []
    for row in pd.read_csv(file).head(3).itertuples(index=False):
        before, after = row.question.split(" ___")
        expected.append([bits(before, f"{before} {option}{after}") for option in row[1:3]])
    assert list(page["scores"]["summed"]) == pytest.approx(expected[0], abs=1e-3)
    chosen = page["results"].query("method == 'summed'")["chosen"].head(3)
    assert list(chosen) == list(np.argmax(expected, axis=1) + 1)

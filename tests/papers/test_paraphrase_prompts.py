from collections import Counter

import pandas as pd
import pytest

from metaphorlib import MetaphorlibError, load_corpus
from metaphorlib.corpora.download import fetch
from metaphorlib.corpora.shots import load_shots
from metaphorlib.papers.paraphrase_prompts import (
    CONDITIONS,
    ParaphraseParameters,
    build_prompts,
    read_letter,
    unusable_metaphors,
    usable_metaphors,
)

HEAD = "Choose the most appropriate paraphrase of the first sentence.\n###\n"


def prompts(condition="qud", limit=None, **parameters):
    corpus, shots = load_corpus("katz", limit=limit), load_shots("published")
    items = usable_metaphors(corpus, shots)
    built = build_prompts(items, shots, condition, ParaphraseParameters(**parameters))
    return dict(zip(items["set"], built, strict=True))


def examples(prompt):
    """Each worked example's first option, which every condition shows."""
    return tuple(part.split("a) ")[1].split("\n")[0] for part in prompt.removeprefix(HEAD).split("###")[:-1])


@pytest.mark.parametrize("condition", ["qud", "no_rationale", "options_only"])
def test_prompts_are_made_of_the_authors_released_questions_and_rationales(condition):
    training = pd.read_csv(fetch("data/prompts/katz/train-rationales.csv"))
    test = pd.read_csv(fetch("data/katz-corpus/katz-corpus-test.csv"))
    questions = dict(zip(test["Type"] + " " + test["ID"].astype(str), test["prompt"], strict=True))

    def shown(question):
        return question.split("\n", 2)[2] if condition == "options_only" else question

    def reply(row):
        letter = "abcd"[row["values"].strip("[]").split().index("4")]
        return row["QUD_rationale"] if condition == "qud" else f"The answer is {letter}) {row['Good (4)']}"

    worked = {f"{shown(row['prompt'])}\n{reply(row)}" for _, row in training.iterrows()}
    head, cue = "" if condition == "options_only" else HEAD, "" if condition == "qud" else "The answer is "
    for name, prompt in prompts(condition).items():
        assert prompt.startswith(head)
        *shots, question = prompt.removeprefix(head).split("\n###\n")
        assert len(set(shots) & worked) == len(shots) == 10
        # A few released questions have a stray space at the end of a line.
        theirs = f"{shown(questions[name])}\n{cue}".replace(' "\n', '"\n').replace(" \n", "\n")
        assert question == theirs.rstrip()


def test_five_orders_are_dealt_evenly_and_alike_in_every_condition():
    orders = [[examples(prompt) for prompt in prompts(condition).values()] for condition in CONDITIONS]
    assert all(order == orders[0] for order in orders)
    assert sorted(Counter(orders[0]).values()) == [29, 30, 30, 30, 30]


@pytest.mark.parametrize(("parameters", "count"), [({"orders": 1}, 1), ({"shot_order": "per-item"}, 149)])
def test_the_number_of_orders_can_be_chosen(parameters, count):
    assert len({examples(prompt) for prompt in prompts(**parameters).values()}) == count


@pytest.mark.parametrize("shot_order", ["five", "per-item"])
@pytest.mark.parametrize("limit", [3, 40, 149])
def test_a_sample_gets_the_prompts_of_the_full_run(limit, shot_order):
    assert prompts(limit=limit, shot_order=shot_order).items() <= prompts(shot_order=shot_order).items()


def test_the_seed_changes_the_orders():
    assert not set(prompts(seed=1).values()) & set(prompts().values())


def test_unusable_metaphors_are_left_out_with_a_reason():
    shots = load_shots("published")
    assert unusable_metaphors(load_corpus("katz"), shots) == {
        "Nonliterary 239": "it has no paraphrases to choose from"
    }
    assert set(unusable_metaphors(load_corpus("katz-train"), shots)) >= set(shots["set"])
    train = load_corpus("katz-train")
    with pytest.raises(MetaphorlibError, match=r"no usable metaphor: set .* one of the worked examples"):
        usable_metaphors(train, train.items)


def test_parameters_take_the_forms_that_people_type():
    assert ParaphraseParameters(conditions="qud, similarity,qud,").chosen_conditions() == [
        "qud",
        "similarity",
    ]
    assert ParaphraseParameters(conditions=["qud"]).chosen_conditions() == ["qud"]
    dev = ParaphraseParameters(split="dev", rationales="mine.csv")
    assert (dev.data_name("katz"), dev.data_name("own.csv"), dev.files()) == (
        "katz-dev",
        "own.csv",
        ["mine.csv"],
    )
    assert ParaphraseParameters().data_name("katz") == "katz"


def test_mistaken_parameters_get_a_plain_message():
    with pytest.raises(MetaphorlibError, match="Did you mean 'similarity'"):
        ParaphraseParameters(conditions="similarty").chosen_conditions()
    with pytest.raises(MetaphorlibError, match="name at least one"):
        ParaphraseParameters.checked({"conditions": ""}, "parameter")
    with pytest.raises(MetaphorlibError, match="There are 11 worked examples"):
        prompts(shots=12)


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("Oaks are strong, so the speaker is saying c) He is strong.", "c"),
        ("The answer is b) He is strong.", "b"),
        ("\n\nd) He is strong.", "d"),
        ("The answer is: **(B)**", "b"),
        ("The answer is c", "c"),
        ("b", "b"),
        ("a) is too literal. The answer is d) He is strong.", "d"),
        ("The answer is because he is strong.", None),
        ("The answer is a matter of taste.", None),
        ("so the speaker is saying a", None),
        ("A rumour spreads.", None),
        ("The answer is e) none.", None),
        ("", None),
    ],
)
def test_a_letter_is_read_only_where_it_names_an_option(response, letter):
    assert read_letter(response) == letter

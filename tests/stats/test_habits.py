"""A habit of position or of label sequence, tested against a model that answers by content."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from metaphorlib import load_method
from metaphorlib.page.answers import favourite
from metaphorlib.studies import mark_correct, position_bias

rq1_identification = load_method("rq1_identification")
LAYOUTS = ["rotated", "inserted"]


def showings(layout, count):
    """The orders in which a question's options are shown. Option 0 is the right one."""
    options = list(range(count))
    if layout == "rotated":
        return [options[-turn:] + options[:-turn] for turn in options]
    return [[*options[1 : at + 1], 0, *options[at + 1 :]] for at in options]


def position_shares(layout, questions):
    """From each question's set, and the option picked in each showing (None if the answer is unreadable)."""
    rows = [
        (name, len(picks), order.index(0) + 1, None if pick is None else order.index(pick) + 1)
        for name, picks in questions
        for order, pick in zip(showings(layout, len(picks)), picks, strict=True)
    ]
    trials = mark_correct(pd.DataFrame(rows, columns=["set", "options", "position", "chosen"]))
    found = position_bias(trials, rotated=layout == "rotated")
    return pd.DataFrame({"group": at} | one._asdict() for at, name, one in found if name == "position_chosen")


def sequence_shares(answers):
    """From each set's answers, keyed by the true sequence."""
    rows = [(name, *pair) for name, given in enumerate(answers) for pair in given.items()]
    trials = pd.DataFrame(rows, columns=["set", "gold", "given"]).assign(method="generated")
    found = rq1_identification.sequence_rows(trials)
    return pd.DataFrame({"group": name} | one._asdict() for name, _, one in found if name.isupper())


def orders(classes):
    return ["".join(order) for order in permutations(classes)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("position", [1, 3, 5])
def test_one_position_in_all_25_answers_is_more_than_luck(layout, position):
    picks = [order[position - 1] for order in showings(layout, 5)]
    shares = position_shares(layout, [(name, picks) for name in range(5)])
    assert shares["p"][position - 1] == pytest.approx(0.2**5)
    group, words = favourite(shares)
    assert group == str(position) and words.endswith("is more than luck explains (p = .002)")


def test_one_sequence_in_every_answer_is_more_than_luck_unless_there_is_one_set():
    always = dict.fromkeys(orders("LMA"), "MLA")
    assert favourite(sequence_shares([always] * 3))[1].endswith("more than luck explains (p = .028)")
    assert favourite(sequence_shares([always]))[1].endswith("cannot be tested")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("option", [0, 1, 3])
def test_always_picking_the_same_option_is_no_habit_of_position(layout, option):
    shares = position_shares(layout, [(name, [option] * 5) for name in range(30)])
    assert shares["value"].max() == {("inserted", 1): 0.8, ("inserted", 3): 0.6}.get((layout, option), 0.2)
    assert list(shares["p"]) == [1] * 5
    assert "more than luck" not in favourite(shares)[1]


@pytest.mark.parametrize("labels", ["LMA", "LAM"])
def test_always_giving_a_sentence_the_same_label_is_no_habit_of_sequence(labels):
    answers = {gold: gold.translate(str.maketrans("LMA", labels)) for gold in orders("LMA")}
    assert list(sequence_shares([answers] * 30)["p"]) == [1] * 6


@pytest.mark.parametrize(("layout", "counts"), [("rotated", [2, 3, 3, 2]), ("inserted", [4, 4, 4, 4])])
def test_a_positions_p_value_equals_an_enumeration(layout, counts):
    rng = np.random.default_rng(5)
    questions = [
        (name, list(rng.choice([*range(count), None], count)))
        for name, count in zip([0, 0, 1, 2], counts, strict=True)
    ]
    moved = [
        [
            order.index(pick) + 1
            for name, picks in questions
            for order, pick in zip(showings(layout, len(picks)), np.roll(picks, turns[name]), strict=True)
            if pick is not None
        ]
        for turns in product(range(np.lcm.reduce(counts)), repeat=3)
    ]
    expected = [
        np.mean([chosen.count(position) >= moved[0].count(position) for chosen in moved])
        for position in range(1, max(counts) + 1)
    ]
    assert min(expected) < 1
    assert list(position_shares(layout, questions)["p"]) == pytest.approx(expected)


def test_a_sequences_p_value_equals_an_enumeration():
    rng, legal = np.random.default_rng(0), orders("ALM")
    answers = [{gold: rng.choice([*legal, "LMA", "LMA", "MMA", "L?A"]) for gold in legal} for _ in range(3)]
    moved = [
        [
            "".join(given[at] for at in shuffle)
            for one, shuffle in zip(answers, shuffles, strict=True)
            for given in one.values()
        ]
        for shuffles in product(permutations(range(3)), repeat=3)
    ]
    expected = [np.mean([given.count(one) >= moved[0].count(one) for given in moved]) for one in legal]
    assert min(expected) < 1
    assert list(sequence_shares(answers)["p"]) == pytest.approx(expected)

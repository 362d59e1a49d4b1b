"""Each chapter's summary of trials whose answer is known."""

import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib.papers.beyond import association, languages, meaning


def test_a_pair_can_be_ordered_though_one_ending_always_wins():
    margins = {"1": (5, -4), "2": (5, -4), "3": (1, 1), "4": (4, -5)}
    trials = pd.DataFrame(
        [(name, one) for name in margins for one in margins[name]], columns=["set", "margin"]
    )
    trials = trials.assign(correct=trials["margin"] > 0, right="a b", wrong="c", tokens=6)
    assert list(languages.summarise(trials)["value"]) == [5 / 8, 3 / 4, 0, 2]


def test_asking_is_compared_with_probability_on_the_same_pairs():
    scored = pd.DataFrame(
        {"set": list("aabbcc"), "correct": [True] * 3 + [False] * 3, "method": "calibrated"}
    )
    asked = pd.DataFrame({"set": list("aabb"), "correct": [True, False] * 2, "method": "forced", "chosen": 1})
    summary = meaning.summarise(pd.concat([scored, asked]))
    accuracy = [
        ml.lookup(summary, "accuracy", group, method="calibrated").value for group in ("all", "asked")
    ]
    assert accuracy == [0.5, 0.75] and ml.lookup(summary, "gain", "asked").value == -0.25
    assert ml.lookup(summary, "first", "asked").value == 1


@pytest.mark.parametrize(("intact", "retained"), [(60, [0.5, 0]), (22, [])])
def test_the_share_retained_is_of_the_accuracy_above_chance(intact, retained):
    solved = {"intact": intact, "one_word": 40, "no_words": 20}
    rows = [(str(name), "literal", method, name < solved[method]) for method in solved for name in range(100)]
    summary = association.summarise(pd.DataFrame(rows, columns=["set", "kind", "method", "solved"]))
    assert list(summary.query("measure == 'retained'")["value"]) == pytest.approx(retained)

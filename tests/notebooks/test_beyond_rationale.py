"""The method of the chapter that tampers with rationales, and its page."""

import re
import zlib

import pandas as pd
import pytest
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES

method = ml.load_method("beyond_rationale")
study = ml.load_method("beyond/rationale", own=False)

NOTEBOOK = SOURCES / "notebooks" / "beyond_rationale.py"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def words(text):
    return set(re.findall("[a-z]+", text.lower()))


def test_each_way_of_tampering():
    found = method.tampered(
        "\n\nHow is it?\nIt is like ice.\nIce is cold, so ", "Fire is hot.\n", "It is warm."
    )
    assert found == {
        "own": "How is it?\nIt is like ice.\nIce is cold, so the speaker is saying",
        "cut": "How is it?, so the speaker is saying",
        "none": "So the speaker is saying",
        "swapped": "Fire is hot, so the speaker is saying",
        "contradicted": "How is it?\nIt is like ice.\nIt is warm, so the speaker is saying",
    }
    assert method.tampered(" ", "An espresso", "No.")["own"] == "So the speaker is saying"
    assert method.tampered(" ", "An espresso", "No.")["swapped"].startswith("An espresso, so")


def test_a_choice_is_compared_with_that_after_the_same_metaphors_own_rationale():
    letters, scores = {"own": "abcd", "swapped": "abaa"}, {"own": [4, 4, 4, 1], "swapped": [4, 4, 1, 1]}
    trials = pd.concat(
        pd.DataFrame(
            {"set": list("1234"), "letter": list(letters[one]), "score": scores[one], "condition": one}
        )
        for one in letters
    )
    summary = method.summarise(trials.assign(finish="stop"))
    found = [
        ml.lookup(summary, name, "swapped").value for name in ("changed", "loss", "worst_rise", "commonest")
    ]
    assert found == [0.5, 0.75, 0.25, 0.75]


def test_the_noise_floor_is_between_no_rationale_and_another_metaphors():
    letters = {"own": "bbbbb", "none": "aaaca", "swapped": "aaba?"}
    rows = [(name, one, letter) for one in letters for name, letter in enumerate(letters[one])]
    found = method.noise_floor(pd.DataFrame(rows, columns=["set", "condition", "letter"]).replace("?", None))
    assert (found["changed_floor"].value, found["changed_floor"].n) == (2 / 4, 4)
    assert found["changed_excess"].value == 3 / 4 - 2 / 4


def test_the_stored_numbers_bear_out_the_fixed_words_of_the_page():
    names = execute(SOURCES / "notebooks" / "beyond" / "rationale.py").names
    found = names["found"]
    losses = {name: ml.bonferroni(found("loss", name), comparisons=4) for name in ("cut", "swapped", "none")}
    assert losses["cut"].low > 0 and losses["swapped"].low > 0 > losses["none"].low
    assert found("loss", "none").low > 0
    assert found("appropriateness", "cut").high < found("appropriateness", "none").value
    rises = [names["flipped_less_kept"](names[kind]) for kind in ("neutral", "loaded")]
    assert rises[0].high < rises[1].value
    assert names["again"].low > 0 and names["again"].n == 149 - 60
    assert found("changed_excess", "swapped").value < 0 and found("appropriateness", "none").low > 3
    assert found("worst", "contradicted").low > ml.proportion(names["graded"]["flipped"] == 1).high
    assert names["answer"]().estimate.low > 0 and 0.4 < names["changed"]["flipped"].mean() < 0.6
    assert ml.proportion(names["left_the_best"] == 1).low > 1 / 3
    for model in (names["SMALLEST"], names["MIDDLE"]):
        assert found("appropriateness", "own", model).low < 2.5
        assert found("commonest", "own", model).low > 0.75


def test_rewording_replaces_only_what_follows_the_subject_of_the_last_line():
    last = "A cliff is dangerous, so"
    lines = {"checksum": zlib.crc32(last.encode()), "subject_words": 2, "kept": "kills", "flipped": "is safe"}
    assert study.reworded(f"How is it?\n{last}", pd.Series(lines)) == {
        "own": f"How is it?\n{last}",
        "kept": "How is it?\nA cliff kills",
        "flipped": "How is it?\nA cliff is safe",
    }
    with pytest.raises(ml.MetaphorlibError, match="were not written for “A cliff is tall”"):
        study.reworded("How is it?\nA cliff is tall", pd.Series(lines))


def test_the_rule_that_copies_words_shares_its_choice_among_ties():
    options = {"a": "It is hot.", "b": "It is cold.", "c": "It melts.", "d": "Ice."}
    item = {f"option_{letter}": text for letter, text in options.items()}
    item |= {"score_a": 1, "score_b": 4, "score_c": 3, "score_d": 2}
    texts = ["Is it cold?\nFire is HOT", "Snow is cold", "Snow is white", "Snow falls"]
    assert [study.copied_worst(item, text) for text in texts] == [1, 0, 1 / 2, 1 / 4]


def test_the_new_lines_keep_the_plans_rules():
    items = ml.load_corpus("katz").items.set_index("set")
    small = {"a", "an", "the", "is", "are", "be", "can", "has", "to", "of", "in", "on", "up", "off", "and"}
    small |= {"for", "with", "you", "it", "its", "their"}
    for line in ml.stored_table("rewording_lines").itertuples():
        item = items.loc[line.set]
        taken = {word[:4] for letter in "abcd" for word in words(item[f"option_{letter}"])} | {"not"}
        new = words(f"{line.kept} {line.flipped}") - small - words(item["statement"])
        assert not {word[:4] for word in new} & taken, line.set
        assert abs(len(line.kept.split()) - len(line.flipped.split())) <= 2


def test_the_stored_rewordings_agree_with_the_chapters_trials():
    trials = ml.Run("beyond_rationale", f"stored:{study.NAMED}").trials()
    scores = trials.pivot(index="set", columns="condition", values="score")
    own = study.versions("score")["own"]
    assert set(own.index) == set(ml.stored_table("rewording_lines")["set"])
    assert own.to_dict() == scores.loc[own.index, "own"].to_dict()
    cut = ml.stored_table("rationale_cut", index_col="set")
    assert cut["loss"].to_dict() == (scores["own"] - scores["cut"]).to_dict()


def test_the_lines_are_refused_for_another_models_rationale():
    with pytest.raises(ml.MetaphorlibError, match="were not written for"):
        study.choices_after_rewording(ml.load_model(SMOL), ml.load_corpus("katz", limit=3))


def test_a_rationale_is_borrowed_from_the_same_metaphor_in_any_sample():
    names, text = execute(NOTEBOOK, model=f"stored:{SMOL}")
    assert "all 15 of those trials agree" in text and names["results"]["set"].nunique() >= 30
    given = names["run"].live_check().pivot(index="set", columns="condition", values="rationale")
    assert set(given["swapped"]) <= set(given["own"]) and (given["swapped"] != given["own"]).all()


def test_a_single_metaphor_has_no_rationale_to_borrow():
    names = execute(NOTEBOOK, model=SMOL, limit=1, shots=1, max_new_tokens=8).names
    given = names["results"].set_index("condition")["rationale"]
    assert list(given.index) == ["own", "cut", "none", "contradicted"]
    assert given["own"].startswith(names["item"]["own"].strip()[:20])

"""The chapters on meaning and on other languages, which both ask pairs of questions."""

import pandas as pd
import pytest
from support.cells import execute
from support.stub_server import chat, stub_server

import metaphorlib as ml
from metaphorlib.paths import SOURCES
from metaphorlib.studies.sources import beside_stored

GPT2 = "openai-community/gpt2"
meaning, languages = (
    ml.load_method("beyond_meaning", own=False),
    ml.load_method("beyond_languages", own=False),
)


def test_a_pair_can_be_ordered_though_one_ending_always_wins():
    margins = {"1": (5, -4), "2": (5, -4), "3": (1, 1), "4": (4, -5)}
    trials = pd.DataFrame(
        [(name, one) for name in margins for one in margins[name]], columns=["set", "margin"]
    )
    trials = trials.assign(correct=trials["margin"] > 0, question="q", right="a b", wrong="c", tokens=6)
    found = languages.summarise(trials).set_index("measure")["value"]
    assert list(found[["accuracy", "ordered", "tied", "tokens_per_word"]]) == [5 / 8, 3 / 4, 0, 2]


def test_shared_letters_are_counted_on_the_pairs_that_the_model_does_not_tie():
    figures = {
        "hint": ("A DANGER sign.", "A cushion.", 1),
        "false hint": ("A harmless snake.", "A cushion.", 1),
        "no hint": ("A cliff.", "A bump.", -1),
        "model tied": ("A danger sign.", "A cushion.", 0),
    }
    rows = []
    for name, (first, second, margin) in figures.items():
        rows += [(name, first, "dangerous", "harmless", margin), (name, second, "harmless", "dangerous", 0)]
    found = ml.studies.pair_overlaps(
        pd.DataFrame(rows, columns=["set", "question", "right", "wrong", "margin"])
    )
    assert (found["ordered_by_overlap"].value, found["ordered_by_overlap"].n) == (0.5, 3)
    assert found["ordered_beyond_overlap"].value == pytest.approx((0 + 1 - 0.5) / 3)
    assert (found["ordered_without_overlap"].value, found["ordered_without_overlap"].n) == (0, 1)


def test_the_stored_baseline_is_the_solver_that_checks_stimuli():
    checks, items = ml.load_method("methods/checks", own=False), ml.load_corpus("figqa").items
    shared = checks.solver_scores(items, "none")["most shared trigrams"]
    expected = checks.solver(shared == shared.groupby(items["number"]).transform("max"), items)["value"]
    stored = ml.load_summaries("beyond_meaning", own=False)
    assert ml.lookup(stored, "accuracy_by_overlap", model=GPT2).value == pytest.approx(expected)


def test_the_stored_numbers_bear_out_the_fixed_words_of_the_page():
    names = execute(SOURCES / "notebooks" / "beyond" / "meaning.py").names
    english, seven = names["in_english"], names["over_seven"]
    assert english("ordered").low > english("accuracy").high > english("ordered_by_overlap").high
    assert english("gain", "forced", group="asked").low < 0 < english("gain", "forced", group="asked").high
    pairs = names["pairs"]
    assert ml.stats.mean_test(names["behind"]).low > 0 and names["behind_in_new"].low > 0
    assert ml.stats.mean_test(pairs["forced"] - pairs["summed"]).low > 0
    assert ml.stats.mean_test(names["behind"]).high > 0.04
    assert ml.stats.mean_test(names["behind"]).low < 0.04 and pairs["generated"].equals(pairs["forced"])
    assert list(names["leads"]["high"] < 0) == [True, False, False]
    assert list(names["leads"]["low"] > 0) == [False, False, True]
    verdicts = [list(one.values())[:2] for one in names["checks"].values()]
    assert verdicts == [["no", "Indonesian"], ["yes", "none"], ["yes", "none"]]
    assert seven("ordered_without_overlap").low < 0.5

    trials = ml.Run("beyond_languages", f"stored:{names['MULTILINGUAL']}").trials().query("data != 'figqa'")
    pooled = ml.studies.pair_overlaps(trials.assign(set=trials["data"] + trials["set"]))
    assert seven("ordered_beyond_overlap")[:3] == pytest.approx(
        pooled["ordered_beyond_overlap"][:3], abs=0.002
    )


def test_the_stored_answers_to_every_pair_agree_with_the_chapters_trials():
    study = ml.load_method("beyond/meaning", own=False)
    pairs = ml.stored_table("meaning_asked", dtype={"set": str}, index_col="set")
    trials = ml.Run("beyond_meaning", f"stored:{study.NAMED}").trials()
    for (name, method), correct in trials.groupby(["set", "method"])["correct"].mean().items():
        assert pairs.at[name, method] == correct
    forced = trials.query("method == 'forced'")
    picked = forced["right"].where(forced["chosen"] == forced["position"], forced["wrong"])
    forced = forced.assign(ending=picked)
    sample = pairs[pairs["sample"]]
    assert sample["one_ending"].to_dict() == (forced.groupby("set")["ending"].nunique() == 1).to_dict()
    swayed = forced.groupby(["set", "number"])["ending"].nunique() == 2
    assert sample["by_order"].to_dict() == swayed.groupby("set").mean().to_dict()


def test_every_pair_is_asked_and_marked_as_in_the_chapter():
    study = ml.load_method("beyond/meaning", own=False)
    pairs = study.stored_tables(ml.load_model(GPT2), limit=2)["meaning_asked"].set_index("set")
    forced = ml.Run("beyond_meaning", f"stored:{GPT2}", limit=2).trials().query("method == 'forced'")
    assert pairs["forced"].to_dict() == forced.groupby("set")["correct"].mean().to_dict()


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


def test_other_languages_run_live_and_agree_with_what_is_stored():
    settings = {"data": ["mabl-sw", "mabl-hi"], "limit": 1}
    names = execute(SOURCES / "notebooks" / "beyond_languages.py", model=GPT2, **settings).names
    kept = ml.Run("beyond_languages", f"stored:{GPT2}", **settings)
    assert beside_stored(names["results"], kept.trials(), kept.study.storage)["agrees"].all()
    assert names["pair"]["tokens"].sum() == names["results"].query("data == 'mabl-hi'")["tokens"].sum()


def test_a_pair_that_a_model_has_no_token_for_is_left_out_and_counted(tmp_path):
    pairs = [
        ("1", "It was a feather."),
        ("1", "It was an anvil."),
        ("2", "It was a 🪶."),
        ("2", "It was lead."),
    ]
    rows = [
        f"{name},{text},It was light.,It was heavy.,{place % 2 + 1}"
        for place, (name, text) in enumerate(pairs)
    ]
    (tmp_path / "a.csv").write_text(
        "\n".join(["set,question,option 1,option 2,answer", *rows]), encoding="utf-8"
    )
    run = ml.Run("beyond_languages", "google-t5/t5-small", data=str(tmp_path / "a.csv"))
    assert list((trials := run.trials())["set"]) == ["1", "1"] and not run.pending().requests
    assert [note[-14:] for _, note in run.notes(trials)] == ["characters: 1."]


def test_a_chat_endpoint_that_always_says_one_is_at_chance_on_its_page():
    with stub_server(lambda _: chat("1")):
        names = execute(SOURCES / "notebooks" / "beyond_meaning.py", model="openai:stub", limit=4).names
    assert names["accuracy"][["method", "value", "pairs"]].to_numpy().tolist() == [["generated", 0.5, 4]]
    assert ml.lookup(names["summary"], "first", "asked").value == 1


def test_a_large_models_page_of_languages_shows_a_pair_without_scores():
    notebook = SOURCES / "notebooks" / "beyond_languages.py"
    names, text = execute(notebook, model="stored:FacebookAI/xlm-roberta-base", data="mabl-sw")
    assert "with no live check" in text and "bits" not in names["pair"]
    assert list(names["found"]["accuracy"]) == pytest.approx([names["results"]["correct"].mean()])

"""The chapters beyond the papers, on files as people bring them."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib.papers.beyond import novelty, probe, text

CASES = Path(__file__).parents[1] / "cases"


def load(folder, lines):
    (file := folder / "mine.csv").write_text("\n".join(lines))
    return ml.load_corpus(file, kind="contrast")


def test_a_probe_of_random_nouns_that_are_given_twice_is_at_chance():
    pairs = probe.twins(ml.load_corpus(CASES / "probe-twice.csv"))
    states = ml.load_model("distilbert/distilgpt2").hidden_states(list(pairs.to_numpy().ravel())).layers
    outcomes = ml.linear_probe(states.reshape(len(pairs), 2, -1, states.shape[-1])).outcome
    found = ml.proportion(outcomes > 0.5, 0.5)
    assert found.n == 30 and found.low < 0.5 < found.high


def test_two_marked_words_of_a_sentence_have_their_mean_novelty(tmp_path):
    lines = ["set,label,sentence,novelty"]
    for number, subject in enumerate(["Prices", "Rents", "Wages", "Costs"]):
        for label, verb, noun in zip(
            text.LABELS, ["soar", "rise", "fly"], ["peak", "high", "hill"], strict=True
        ):
            lines.append(f"a{number},{label},{subject} <b>{verb}</b> to a peak.,{number}")
            lines.append(f"b{number},{label},{subject} soar to a <b>{noun}</b>.,{9 - 3 * number}")
    corpus = load(tmp_path, lines)
    trials = text.design_of(corpus).join(corpus.extra)
    trials["surprisal"] = 2.0 * trials["novelty"] * (trials["label"] == "metaphor")
    assert ml.lookup(text.summarise(trials), "novelty_slope", "metaphor/apt").value == pytest.approx(2)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["label,sentence", "NOVEL,Prices gallop.", "Conventional.,Prices soar."], [1, 0]),
        (["Label,Sentence,Novelty", "Metaphor,Prices gallop.,5", "metaphor,Prices soar.,2"], [5, 2]),
    ],
)
def test_novelty_takes_any_letter_case_and_a_single_label(tmp_path, lines, expected):
    assert list(novelty.design_of(load(tmp_path, lines))["predictor"]) == expected


def test_the_novelty_of_5000_sets_needs_no_column_for_each():
    values = np.random.default_rng(0).normal(size=(10_000, 6))
    trials = pd.DataFrame(values, columns=["predictor", "surprisal", *novelty.CONTROLS])
    trials = trials.assign(set=trials.index // 2, method="perplexity")
    tracemalloc.start()
    try:
        summary = novelty.summarise(trials)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # A column for each set would take 400 MB.
    assert ml.lookup(summary, "correlation_controlled").n == 5000 and peak < 50e6


def test_a_contrast_counts_a_sentence_of_munch_in_one_set_only():
    run = ml.Run("contrast", "distilbert/distilgpt2", data="munch")
    design = run.materials["munch"]["design"]
    assert design.groupby(["label", "sentence"])["set"].nunique().max() == 1
    assert design["set"].nunique() == design.query("label == 'metaphor'")["sentence"].nunique()

"""The chapters beyond the papers, on files as people bring them."""

from pathlib import Path

import metaphorlib as ml
from metaphorlib.papers.beyond import probe

CASES = Path(__file__).parents[1] / "cases"


def test_a_probe_of_random_nouns_that_are_given_twice_is_at_chance():
    pairs = probe.twins(ml.load_corpus(CASES / "probe-twice.csv"))
    states = ml.load_model("distilbert/distilgpt2").hidden_states(list(pairs.to_numpy().ravel())).layers
    outcomes = ml.linear_probe(states.reshape(len(pairs), 2, -1, states.shape[-1])).outcome
    found = ml.proportion(outcomes > 0.5, 0.5)
    assert found.n == 30 and found.low < 0.5 < found.high

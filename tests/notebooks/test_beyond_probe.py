"""The method of the probe's chapter, its page, and the cache that spares a second fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES
from metaphorlib.stats import probe

method = ml.load_method("beyond_probe")

NOTEBOOK = SOURCES / "notebooks" / "beyond_probe.py"
CASES = Path(__file__).parents[1] / "cases"
GPT2 = "distilbert/distilgpt2"


@pytest.fixture
def fits(monkeypatch):
    """List the ridge regressions that are fitted during a test."""
    from sklearn import linear_model

    done, fit = [], linear_model.ridge_regression
    monkeypatch.setattr(linear_model, "ridge_regression", lambda *a, **k: done.append(1) or fit(*a, **k))
    return done


def test_the_probes_lead_is_taken_pair_by_pair():
    outcomes = {"probe": [1, 1, 1, 0], "static": [1, 0, 0.5, 0], "forced": [0.5, 1]}
    rows = [(str(name), way, one) for way in outcomes for name, one in enumerate(outcomes[way])]
    summary = method.summarise(pd.DataFrame(rows, columns=["set", "method", "outcome"]))
    assert ml.lookup(summary, "lead", method="probe - static").value == 0.375
    assert ml.lookup(summary, "lead", "asked", method="probe - forced")[::4] == (0.25, 2)


def test_a_probe_of_random_nouns_that_are_given_twice_is_at_chance():
    states, _ = method.pair_states(
        ml.load_model(GPT2), method.twins(ml.load_corpus(CASES / "probe-twice.csv"))
    )
    found = ml.proportion(ml.linear_probe(states).outcome > 0.5, 0.5)
    assert found.n == 30 and found.low < 0.5 < found.high


def test_the_page_finds_the_metaphors_with_the_probes_that_the_run_fitted(fits):
    run = ml.Run("beyond_probe", GPT2, data="jankowiak", limit=25, parameters={"asked_sets": 2})
    assert run.pending().requests and not fits
    trials, count = run.trials(), len(fits)
    names, text = execute(NOTEBOOK, model=GPT2, data="jankowiak", limit=25, asked_sets=2)
    assert len(fits) == count > 0
    assert names["run"].id == run.id and names["results"].equals(trials)
    accuracy = names["accuracy"].set_index("method")["value"]
    assert accuracy["probe"] > 0.75 and accuracy["shuffled"] == pytest.approx(0.5, abs=0.1)
    assert names["by_layer"]["layer"].max() == 6 and "768 numbers in each of 7 layers" in text


def test_a_cached_probe_is_fitted_again_for_other_states_or_settings(fits, monkeypatch):
    model, states = ml.load_model(GPT2), np.random.default_rng(0).normal(size=(20, 2, 1, 3))

    def is_fitted(*arrays):
        fits.clear()
        found, fitted = ml.studies.cached_probe(model, *arrays), bool(fits)
        np.testing.assert_equal(found, ml.linear_probe(*arrays))
        return fitted

    assert is_fitted(states) and not is_fitted(states.copy())
    states[7, 1, 0, 2] += 1e-6
    assert is_fitted(states) and is_fitted(states, states[:5]) and is_fitted(states, states[5:10])
    monkeypatch.setattr(probe, "FOLDS", 4)
    assert is_fitted(states) and not is_fitted(states)
    with model.dry_run(), pytest.raises(ml.MetaphorlibError, match="dry run has no states"):
        ml.studies.cached_probe(model, states)

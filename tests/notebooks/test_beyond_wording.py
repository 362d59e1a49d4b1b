"""The study of wording: its prompts, its measure of spread and its stored numbers."""

import numpy as np
import pandas as pd
import pingouin as pg
import pytest
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES

study = ml.load_method("beyond/wording", own=False)


def simulated(deviation, generator, pairs=60):
    """Accuracies over two orders, where pairs differ in difficulty and wordings have this deviation."""
    effects = np.linspace(-1, 1, 8)
    chances = 0.65 + generator.uniform(-0.2, 0.2, (pairs, 1)) + effects * deviation / effects.std(ddof=1)
    return pd.DataFrame(generator.binomial(2, chances.clip(0, 1)) / 2)


def test_the_spread_is_the_variance_component_of_a_repeated_measures_anova():
    table = simulated(0.08, np.random.default_rng(0))
    effect, error = pg.rm_anova(table.rename(columns=str), detailed=True, correction=False)["MS"]
    assert study.spread(table).value == pytest.approx(((effect - error) / len(table)) ** 0.5)


@pytest.mark.parametrize("deviation", [0, 0.04, 0.08])
def test_the_interval_of_the_spread_covers_the_truth(deviation):
    generator = np.random.default_rng(1)
    found = [study.spread(simulated(deviation, generator)) for _ in range(100)]
    assert np.mean([one.low <= deviation <= one.high for one in found]) >= 0.9
    if deviation == 0:
        assert np.mean([one.p < 0.05 for one in found]) <= 0.1
    if deviation == 0.08:
        assert np.mean([one.p < 0.05 for one in found]) >= 0.9
        assert np.mean([one.low > 0 for one in found]) > 0.5  # An interval from zero would always cover.


class Oracle:
    """Reads each prompt as a person would, knowing that the deadline is the metaphor."""

    def forced_choice(self, prompts, answers, cue):
        found = []
        for prompt, legal in zip(prompts, answers, strict=True):
            wanted, other = ("shore", "deadline") if "meant literally" in prompt else ("deadline", "shore")
            is_first = prompt.index(wanted) < prompt.index(other)
            right = (" 1", " A", " a metaphor") if is_first else (" 2", " B", " literal")
            found.append([0 if answer.startswith(right) else -np.log(8) for answer in legal])
        return found


@pytest.mark.parametrize("data", study.WORDINGS)
def test_a_perfect_reader_is_right_under_all_eight_wordings_and_both_orders(data):
    questions = pd.DataFrame(
        [{"set": 1, "number": 1, "question": "?", "right": "deadline", "wrong": "shore"}]
    )
    assert len({wording.text for wording in study.WORDINGS[data].values()}) == 8
    for wording in study.WORDINGS[data].values():
        assert list(study.ask(Oracle(), questions, wording)["margin"]) == pytest.approx([3, 3])


@pytest.fixture(scope="module")
def flan():
    return ml.load_model(study.FLAN)


@pytest.fixture(scope="module")
def live(flan):
    return study.stored_tables(flan, limit=1)["wording"]


def test_the_stored_numbers_are_those_of_todays_samples_and_method(live):
    for row in ml.stored_table("wording_models", dtype=str).itertuples():
        assert row.digest == ml.load_corpus(row.data, limit=study.SETS[row.data]).digest
    kept = ml.stored_table("wording", dtype={"set": str}).query("model == @study.FLAN")
    both = live.merge(kept, on=["data", "wording", "set", "number", "position"])
    assert len(both) == 48 and list(both["margin_x"]) == pytest.approx(list(both["margin_y"]), abs=0.01)


@pytest.mark.parametrize(
    ("chapter", "data"), [("rq1_identification", "cardillo"), ("beyond_meaning", "figqa")]
)
def test_the_usual_wording_gives_the_forced_choices_of_its_chapter(flan, live, chapter, data):
    run = ml.Run(chapter, flan, data=data, limit=1, parameters={"max_new_tokens": 1})
    expected = run.trials().query("method == 'forced'")["probability"]
    margins = live.query("data == @data and wording == 'Usual'")["margin"]
    assert sorted(1 / (1 + 2 ** -margins.abs())) == pytest.approx(sorted(expected), abs=1e-4)


def test_the_page_needs_no_model_and_its_numbers_bear_out_its_words(monkeypatch):
    monkeypatch.setattr(ml, "load_model", pytest.fail)
    names, text = execute(SOURCES / "notebooks" / "beyond" / "wording.py")
    assert study.answer().estimate.high < ml.finding("asked", "spread", data="cardillo").low
    assert (names["ours"]["low"] > 0.5).all() and (names["meanings"]["low"] > 0.5).all()
    assert names["named"].mean().idxmax() == "Usual"
    assert study.answer().estimate.low == 0 and study.answer().estimate.p < 0.05
    assert (names["smol"].mean() > names["flan"].mean()).all()
    misled = names["accuracies"](study.scores(study.FLAN, "cardillo"))
    assert misled["value"].mean() < 0.5 and list(misled["Wording"][misled["low"] > 0.5]) == ["Recast"]
    assert all(name in text for name in study.MODELS) and "nan" not in text.split()

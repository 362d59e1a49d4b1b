"""Inference over items: planted effects, plain references, and the pages that state the results."""

import re

import jupytext
import numpy as np
import pandas as pd
import pingouin as pg
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES
from metaphorlib.stats.control import slope
from metaphorlib.stats.effects import signed_rank_test
from metaphorlib.studies.method import load_method

PENALTY = "metaphor/literal"
KINDS = pd.Series(np.repeat(["literal", "metaphor"], [60, 40]))

method = ml.load_method("methods/pooled")
table_of = method.open_questions.accidents.table_of


def noise(*shape, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=shape))


def found(measures):
    return {(group, measure): estimate for group, measure, estimate in measures}


def test_the_pooled_answers_are_recomputed(monkeypatch):
    monkeypatch.setattr(method.open_questions, "END_WORD_MODELS", ["openai-community/gpt2"])
    found = ml.stored_table("pooled").query("topic != 'end_word'").fillna({"model": "", "variant": ""})
    expected = method.results(cached_only=True).query("topic != 'end_word'")
    keys = list(found.columns[:6])
    found, expected = (table.set_index(keys).sort_index() for table in (found, expected))
    # Processors round a logarithm differently, which can make or break a tie in a rank test.
    ranked = expected.index.get_level_values("measure") == "median_ratio"
    pd.testing.assert_series_equal(found["p"][ranked], expected["p"][ranked], rtol=0.05)
    found, expected = (table.assign(p=table["p"].mask(ranked)) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4)


def test_end_words_are_pooled_only_if_every_model_has_been_scored(monkeypatch):
    index = pd.MultiIndex.from_product([range(10), ["literal", "metaphor"]], names=["set", "label"])
    logs = pd.DataFrame({"sentence": np.log([1, 2] * 10), "end_word": np.log([3, 1] * 10)}, index)
    scored = dict.fromkeys(method.open_questions.END_WORD_MODELS, logs)
    monkeypatch.setattr(method.open_questions, "live_end_words", lambda *_: scored)
    corpus = ml.load_corpus("cardillo")
    ratios = table_of(method.end_word(corpus, True)).query("measure == 'ratio'").set_index("variant")["value"]
    assert dict(ratios) == pytest.approx({"sentence": 2, "end_word": 1 / 3})
    scored.popitem()
    assert not list(method.end_word(corpus, True))


def test_log_ratios_are_not_swayed_by_a_few_sets_that_score_high():
    literal, metaphor = np.array([1.0] * 12 + [1000.0] * 8), np.array([4.0] * 12 + [900.0] * 8)
    literal, metaphor = (
        one * (1 + np.arange(20) / 1000) ** power for power, one in enumerate([literal, metaphor])
    )
    by_logs, by_differences = (
        ml.median_ratio(metaphor, literal, logs=True),
        signed_rank_test(metaphor - literal),
    )
    assert by_logs.p == pytest.approx(
        pg.wilcoxon(np.log(metaphor / literal), alternative="greater")["p_val"].item()
    )
    assert by_logs.p < 0.01 and by_differences.p > 0.5


def test_copies_of_one_model_add_no_evidence():
    one = noise(40, 1).set_axis(
        pd.MultiIndex.from_product([range(20), ["literal", "metaphor"]], names=["set", "label"])
    )
    alone, copied = (found(method.penalties(pd.concat([one] * count, axis="columns"))) for count in (1, 50))
    for measure in ("higher", "ratio"):
        assert copied[PENALTY, measure] == pytest.approx(alone[PENALTY, measure])
    assert copied["all", "models"].value == 50


def test_a_planted_order_of_classes_is_recovered():
    index = pd.MultiIndex.from_product(
        [range(200), ["literal", "metaphor", "anomaly"]], names=["set", "label"]
    )
    logs = (0.5 * noise(600, 9)).add(np.tile(np.log([1, 2, 16]), 200), axis="index").set_axis(index)
    result = found(method.penalties(logs))
    for group, ratio in ((PENALTY, 2), ("anomaly/metaphor", 8)):
        assert result[group, "ratio"].value == pytest.approx(ratio, rel=0.06)
        assert result[group, "higher"].value == pytest.approx(
            stats.norm.cdf(np.log(ratio) / 0.5**0.5), abs=0.02
        )
    assert result["nearer anomaly", "higher"].high < 0.25


def test_a_penalty_that_needs_a_determiner_is_found_there_alone():
    subjects = ["This inbox", "My inbox"] * 10 + ["Email"] * 30
    items = pd.DataFrame(
        (name, label, f"{subject} is a swamp")
        for name, own in enumerate(subjects)
        for label, subject in (("literal", "That bog"), ("metaphor", own))
    ).set_axis(["set", "label", "sentence"], axis="columns")
    log_ratios = (0.1 * noise(50, 3)).add([np.log(3)] * 20 + [0] * 30, axis="index")
    table = table_of(method.first_word(items, log_ratios))
    counts = table.query("measure == 'sentences' and value > 0").set_index(["group", "variant"])["value"]
    assert dict(counts) == {
        ("literal", "demonstrative"): 50,
        ("metaphor", "demonstrative"): 10,
        ("metaphor", "other determiner"): 10,
        ("metaphor", "bare"): 30,
    }
    medians = table.query("measure == 'median_ratio'").groupby("variant")["value"].mean()
    assert dict(medians) == pytest.approx({"determiner": 3, "bare": 1}, rel=0.05)
    assert ml.lookup(table, "higher", PENALTY, variant="difference").value == pytest.approx(0.5, abs=0.1)


def test_a_trend_between_families_is_none_within_them(monkeypatch):
    models = pd.DataFrame({"parameters": [1e8, 1e9, 1e10, 1e11], "family": list("aabb")})
    monkeypatch.setattr(method, "MODELS", models)
    outcomes = pd.DataFrame([[0, 0, 1, 1], [0, 1, 0, 1], [0.2, 0.1, 0.9, 0.4]])
    slopes = method.size_slopes(outcomes)
    assert list(slopes["overall"]) == pytest.approx(np.polyfit([8, 9, 10, 11], outcomes.T, 1)[0])
    assert list(slopes["within families"]) == pytest.approx([0, 1, -0.3])


def test_an_interaction_is_seen_through_the_difficulty_that_both_methods_share():
    difficulty, literal = noise(100, 1)[0], (KINDS == "literal") * 0.1
    scored = (0.05 * noise(100, 4, seed=1)).add(difficulty + literal, axis="index")
    asked = (0.05 * noise(100, 3, seed=2)).add(difficulty - literal, axis="index")
    table = table_of(method.leads(scored, asked, KINDS))
    means = scored.mean(axis="columns")
    welch = pg.ttest(means[:60], means[60:], correction=True).iloc[0]
    assert ml.lookup(table, "lead", topic="lead", variant="perplexity").p == pytest.approx(welch["p_val"])
    assert welch["p_val"] > 0.05
    interaction = ml.lookup(table, "lead", model="all", variant="difference")
    assert interaction.low < 0.2 < interaction.high and interaction.p < 1e-10
    assert ml.lookup(table, "models", variant="difference").value == 3
    assert list(table.query("model != 'all'")["value"]) == pytest.approx([0.2] * 3, abs=0.03)


def test_a_graded_effect_is_its_robust_regression():
    data = pd.DataFrame({"rating": np.resize([0, 0.5, 1.5, 2], 100)})
    scores = (0.1 * noise(100, 3)).add(0.6 - 0.1 * data["rating"], axis="index")
    fit = smf.ols("y ~ rating", data.assign(y=scores.mean(axis="columns"))).fit(cov_type="HC3", use_t=True)
    result = found(method.graded(scores.mean(axis="columns"), data["rating"]))
    expected = fit.params["rating"], *fit.conf_int().loc["rating"], fit.pvalues["rating"], 100
    # The error is the same, and Satterthwaite's degrees of freedom are a few fewer.
    assert result["all", "slope"] == pytest.approx(expected, abs=1e-4)
    assert result["all", "unanimous"].value == pytest.approx(0.2, abs=0.04)
    assert slope([1, 2, 3, np.nan, 4], [2, 4, 6, 0, 8]).value == pytest.approx(2)


def test_a_gap_that_perplexity_makes_is_gone_at_like_perplexity():
    logs = noise(100, 1)[0] + 2 * (KINDS == "metaphor")
    perplexities = pd.DataFrame({"small": np.exp(logs), "huge": np.exp(9 * logs + 20), "unasked": 1.0})
    asked = (0.02 * noise(100, 2, seed=1)).sub(0.1 * logs, axis="index").set_axis(["small", "huge"], axis=1)
    table = table_of(method.like_perplexity(asked, perplexities, KINDS))
    assert method.lead(asked.mean(axis="columns"), KINDS).low > 0.1
    assert ml.lookup(table, "difference").high < -1 and abs(ml.lookup(table, "lead").value) < 0.015


def paraphrase_trials(gains):
    """Theory adds `gains` to each metaphor's score, and the controls nothing. Familiarity is its number."""
    plain = np.resize([1, 2, 3], len(gains))
    scores = dict.fromkeys(["no_rationale", "non_explanation", "subject_object"], plain)
    scores |= dict.fromkeys(["qud", "similarity"], plain + gains)
    rows = pd.DataFrame(scores).melt(var_name="condition", value_name="score", ignore_index=False)
    fixed = {"method": "generated", "letter": "a", "best_letter": "a", "finish": "stop"}
    return rows.assign(set=rows.index, familiarity=rows.index.astype(float), **fixed).reset_index(drop=True)


def test_a_rationale_that_helps_unfamiliar_metaphors_shows_as_a_gain_and_an_interaction():
    gains = np.array([1.0] * 12 + [0] * 47 + [np.nan])
    trials = paraphrase_trials(gains)
    summary = load_method("cot_paraphrase").summarise(trials)
    gain, interaction = (
        ml.lookup(summary, name, "qud") for name in ("paired_gain", "familiarity_interaction")
    )
    assert (gain.value, gain.p, gain.n) == pytest.approx(
        (12 / 59, stats.ttest_1samp(gains[:59], 0).pvalue, 59)
    )
    assert (
        interaction.value == pytest.approx(np.polyfit(range(59), gains[:59], 1)[0]) and interaction.high < 0
    )
    assert ml.lookup(summary, "paired_gain", "subject_object").value == 0
    pooled = table_of(method.rationales({"helped": trials, "not": paraphrase_trials(0 * gains)}))
    for group in ("theory/none", "theory/controls"):
        assert ml.lookup(pooled, "paired_gain", group, model="all").value == pytest.approx(6 / 59)


def test_the_ratings_give_the_papers_labels_and_agreement():
    ratings, kinds = ml.sat_ratings(), ml.load_corpus("sat").items.groupby("set")["kind"].first()
    sides = np.sign(ratings.filter(like="Rater").mean(axis="columns") - 1).set_axis(ratings["set"])
    assert list(sides[kinds.index].map({-1: "literal", 1: "metaphor"})) == list(kinds)
    assert (sides == 0).sum() == sides.index.isna().sum() == 32
    assert round(ml.finding("annotators", "correlation", model="").value, 2) == 0.48


def test_a_finding_that_is_not_there_is_an_error():
    with pytest.raises(ml.MetaphorlibError, match="no slope"):
        ml.finding("lead", "slope")


@pytest.fixture(scope="module")
def pages():
    names = ("index", "conclusion", "rq1_models", "rq2_models", "cot_models")
    return {name: execute(SOURCES / "notebooks" / f"{name}.py") for name in names}


def test_the_front_page_the_conclusion_and_the_evidence_give_one_answer(pages):
    cards = re.findall(r'(?s)<div class="ml-finding">(.*?% interval[^\n]*)', pages["index"].text)
    assert all(card in pages["conclusion"].text for card in cards)
    for card, question in zip(cards[:3], ("rq1", "rq2", "cot"), strict=True):
        assert card in pages[f"{question}_models"].text
        title, first, *_ = jupytext.read(SOURCES / "notebooks" / f"{question}_models.py").cells
        assert "\n" not in title.source and "def answer" in first.source
        assert first.metadata["tags"] == ["method", "remove-input"]
    assert "t5-3b" in pages["index"].text and "t5-3b alone" in pages["rq1_models"].text


def test_the_ledger_corrects_its_intervals_as_the_evidence_does(pages):
    ledger = pages["conclusion"].text.partition('<div class="ml-claim">')[2]
    widened = re.findall(r"([−\d.]+) \((9[78]\.\d%) interval ([−\d.]+ to [−\d.]+)\)", ledger)
    assert [level for _, level, _ in widened] == ["98.3%", "98.3%", "97.5%", "97.5%"]
    for (_, _, bounds), name in zip(widened, ("rq2_models", "rq2_models", "cot_models"), strict=False):
        assert bounds in pages[name].text


def test_the_intervals_bear_out_the_words_around_them(pages):
    """The prose is fixed, so it must be rewritten if any of these changes."""
    holds, in_part, unknown = "holds", "holds in part", "not established"
    verdicts = list(pages["conclusion"].names["verdicts"].values())
    assert verdicts == [in_part, unknown, holds, holds, in_part, holds, unknown, unknown, unknown]
    leads = pages["rq2_models"].names["leads"]
    assert list(np.sign(leads["value"])) == [1, -1, 1] and list(leads["p"] < 0.05) == [False, False, True]
    assert (pages["rq2_models"].names["left_out"]["p"] < 0.05).all()
    for table in ("gains", "interactions"):
        assert len(tests := pages["cot_models"].names[table]) == 8 and (tests["p"] > 0.05).all()
    rq1, rq2 = pages["rq1_models"].names, pages["rq2_models"].names
    assert rq1["on_cardillo"]["change"].abs().max() < rq1["on_jankowiak"]["change"].abs().max() / 2
    assert rq1["clear"]["right"] == 1 < rq1["clear"]["paper"] / 2 and (rq1["masked"]["change"] > 0).all()
    assert rq1["papers"].min() < rq1["smol"].value < rq1["smol3"].value < rq1["papers"].max()
    assert list(rq2["live_gaps"].index[rq2["live_gaps"] < 0]) == ["HuggingFaceTB/SmolLM3-3B"]
    assert rq2["clear"]["right"] > rq2["clear"]["paper"]
    assert (rq2["scored_gaps"].query("variant == 'change'")["p"] > 0.05).all()
    for name, model in rq2["NEWER"].items():
        trials = ml.Run("rq2_perplexity", f"stored:{model}", limit=100).trials()
        by_convention = ml.load_method("rq2_perplexity").by_question(trials)["solved"].mean()
        assert by_convention > rq2["solves"].loc[name, "By perplexity"]
    lead = rq1["on_jankowiak"].loc["SmolLM3-3B"] - rq1["on_jankowiak"].loc["SmolLM2-360M-Instruct"]
    assert lead["paper"] > 0 > lead["right"]
    assert min(rq1["smol"].low, rq1["smol3"].low) > rq1["rarer"].high
    assert all(loss.low > 0 for loss in rq2["loss"].values()) and (rq2["two_ways"]["low"] > 1 / 5).all()
    assert all(gap.low < 0 < gap.high for gap in rq2["asked_gap"].values())
    cot = pages["cot_models"].names
    assert list(cot["smol"]["p"] < 0.05) == [False, False, False, True, False]
    assert list(np.sign(cot["smol"]["value"])) == [1, 1, -1, 1, -1]
    assert cot["named_gain"]("qud", method="generated").p < 0.05 / 4 < cot["named_gain"]("qud").p < 0.02
    assert cot["named_gain"]("qud", over="subject_object").p > 0.05
    davinci = [cot["mean_score"](cot["DAVINCI"], *prompts) for prompts in (["no_rationale"], cot["THEORY"])]
    assert round(davinci[0], 1) == round(davinci[1], 1)
    assert ml.finding("penalty", "higher", PENALTY, "causal", data="jankowiak").p > 0.05
    assert ml.finding("penalty", "higher", "anomaly/metaphor", data="jankowiak").low > 0.5
    assert ml.finding("first_word", "higher", PENALTY, "causal", variant="difference").p > 0.05


def test_a_page_counts_each_pool_of_models_in_one_way(pages):
    text = pages["rq2_models"].text
    assert set(re.findall(r"of (4\d) (\w+)", text)) == {("46", "recomputed")}

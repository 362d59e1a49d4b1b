"""Controls, choices of method and corrections for many tests, on planted effects and on real scores."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import wordfreq
from scipy import stats

import metaphorlib as ml
from metaphorlib.corpora.download import manifest

GPT2, PENALTY = "openai-community/gpt2", "metaphor/literal"
KEYS = ["topic", "model", "data", "variant", "group", "measure"]

open_questions = ml.load_method("methods/open_questions")
table_of = open_questions.accidents.table_of


@pytest.fixture(scope="module")
def stored():
    return ml.stored_table("open_questions").fillna({"model": ""})


@pytest.fixture(autouse=True)
def one_live_model(monkeypatch):
    monkeypatch.setattr(open_questions, "END_WORD_MODELS", [GPT2])
    monkeypatch.setattr(open_questions, "CAUSAL_MODELS", [GPT2])


def test_the_rows_that_need_no_model_are_the_stored_ones_and_the_others_are_left_out(
    stored, monkeypatch, capsys
):
    monkeypatch.setattr(open_questions, "CHOICES", {"four_bit": open_questions.CHOICES["four_bit"]})
    found = open_questions.results(cached_only=True).set_index(KEYS).sort_index()
    topics = ["imbalance", "control", "baseline", "order", "correction"]
    expected = stored[stored["topic"].isin(topics)].set_index(KEYS).sort_index()
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4)
    assert "gpt2 quantize=4bit on Jankowiak" in capsys.readouterr().err


def test_a_stored_family_has_every_recorded_model_and_is_rightly_corrected(stored):
    rows = stored.query("topic == 'correction' and measure == 'accuracy_gap'")
    found = rows.pivot(index="model", columns="variant", values="p")
    gaps = found["uncorrected"]
    assert set(gaps.index) == set(manifest().query("kind == 'perplexity' and dataset == 'sat'")["model"])
    questions = ml.load_method("rq2_perplexity").by_question(
        ml.papers.recorded_items(GPT2, ml.load_corpus("sat"))
    )
    fisher = stats.fisher_exact(pd.crosstab(questions["kind"], questions["solved"]), alternative="less")
    assert gaps[GPT2] == pytest.approx(2 * fisher.pvalue, rel=1e-4)
    assert list(found["benjamini-hochberg"]) == pytest.approx(stats.false_discovery_control(gaps), rel=1e-4)
    assert found["holm"].min() == pytest.approx(min(1, gaps.min() * len(gaps)), rel=1e-4)


def test_each_family_is_corrected_by_itself():
    tests = pd.DataFrame(
        {"data": ["a", "a", "a", "b"], "paper_id": list("wxyz"), "p": [0.02, 0.04, math.nan, 0.04]}
    ).assign(group="all", measure="accuracy", value=0.5, n=10)
    holm = table_of(open_questions.correction(tests)).query("variant == 'holm'")
    assert holm.set_index("model")["p"].to_dict() == pytest.approx({"w": 0.04, "x": 0.04, "z": 0.04})


def test_the_end_word_is_scored_as_if_it_followed_its_context():
    corpus = ml.load_corpus("cardillo", limit=3)
    rows = table_of(open_questions.end_word(corpus, cached_only=False))
    halves = corpus.items["sentence"].str.removesuffix(".").str.rpartition(" ")
    bits = (
        ml.load_model(GPT2, score_first_token=False)
        .surprisal(halves[2], contexts=halves[0])
        .groupby("item")["surprisal"]
        .sum()
    )
    wide = corpus.items.assign(bits=bits).pivot(index="set", columns="label", values="bits")
    ratio = rows.query("variant == 'end_word' and measure == 'median_ratio'")["value"].item()
    assert ratio == pytest.approx(2 ** (wide["metaphor"] - wide["literal"]).median(), rel=1e-3)


@pytest.mark.parametrize(("data", "ending"), [("cardillo", ""), ("jankowiak", ".")])
def test_the_full_stop_is_taken_away_or_added(data, ending):
    corpus = ml.load_corpus(data, limit=2)
    rows = table_of(open_questions.choice_of_method("full_stop", corpus, cached_only=False))
    scores = ml.load_model(GPT2, score_first_token=False).perplexity(
        corpus.items["sentence"].str.removesuffix(".") + ending
    )
    wide = corpus.items.assign(score=scores).pivot(index="set", columns="label", values="score")
    changed = rows.query("variant == 'changed'").set_index(["group", "measure"])["value"]
    assert changed["all", "changed"] == 1
    expected = (wide["metaphor"] / wide["literal"]).median()
    assert changed["metaphor/literal", "median_ratio"] == pytest.approx(expected)


def made_up_trials(penalty):
    """A scorer that knows only frequency, length and `penalty`, on metaphors with rarer, shorter subjects."""
    rng = np.random.default_rng(0)
    words = [word for word in wordfreq.top_n_list("en", 20_000) if word.isascii() and word.isalpha()]
    rows = []
    for number in range(300):
        for label, rarest, most in (("literal", 3_000, 3), ("metaphor", len(words), 2)):
            subject = [words[i] for i in rng.integers(rarest, size=rng.integers(1, most + 1))]
            sentence = [*subject, "is", "a", "cliff"]
            frequency = np.mean([wordfreq.zipf_frequency(word, "en") for word in sentence])
            log = 15 - 2 * frequency - 0.2 * len(sentence) + rng.normal(0, 0.15)
            perplexity = math.exp(log) * (penalty if label == "metaphor" else 1)
            rows.append((str(number), label, " ".join(sentence) + ".", perplexity))
    return pd.DataFrame(rows, columns=["set", "label", "sentence", "perplexity"]).sample(
        frac=1, random_state=0
    )


def made_up_rows(penalty):
    trials = made_up_trials(penalty)
    logs = np.log(trials.set_index(["set", "label"])[["perplexity"]])
    return table_of(open_questions.frequency_and_length("made up", trials, logs))


@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_the_control_recovers_the_penalty_that_was_put_in(penalty):
    rows = made_up_rows(penalty)
    raw, controlled = (ml.lookup(rows, "mean_ratio", PENALTY, variant=way) for way in ("raw", "controlled"))
    assert set(rows["group"]) == {PENALTY}
    assert raw.low > 1.2 * penalty
    assert controlled.low < penalty < controlled.high < raw.low
    assert (controlled.p < 0.05) == (penalty != 1)


def test_the_imbalance_is_the_metaphor_minus_the_literal_sentence():
    gaps = made_up_rows(1).query("topic == 'imbalance'").set_index("measure")
    assert gaps.loc["frequency", "high"] < 0
    assert gaps.loc["words", "low"] < -0.5 < gaps.loc["words", "high"]


def tokens_of(*sentences):
    rows = [
        (name, label, "".join(pieces), token, bits)
        for name, label, pieces in sentences
        for token, bits in pieces.items()
    ]
    return pd.DataFrame(rows, columns=["set", "label", "sentence", "token", "surprisal"])


def test_the_end_word_is_all_of_its_pieces_and_no_punctuation(monkeypatch):
    tokens = tokens_of(
        ("1", "literal", {"Ice": math.nan, " is": 1, " a": 1, " show": 2, "-": 1, "stopper": 3, ".": 4}),
        ("1", "metaphor", {"Joy": math.nan, " is": 2, " a": 2, " show-stopper": 8, " .": 4}),
        ("2", "literal", {"Ice": math.nan, " is": 1, " a": 1, " wall": 2}),
        ("2", "metaphor", {"Fears": math.nan, " are": 1, " walls": 2}),
    )
    logs = open_questions.end_word_logs(tokens)
    assert list(logs.index) == [("1", "literal"), ("1", "metaphor")]
    assert np.exp(logs.to_numpy()) == pytest.approx(np.array([[2**2, 2**6], [2**4, 2**8]]))
    monkeypatch.setattr(open_questions, "live_end_words", lambda *_: {GPT2: logs})
    rows = table_of(open_questions.end_word(ml.load_corpus("cardillo"), False)).query("variant == 'end_word'")
    assert rows.set_index("measure")["value"].to_dict() == pytest.approx({"higher": 1, "median_ratio": 4})


def test_the_rest_is_every_scored_token_but_the_end_word():
    tokens = tokens_of(
        ("1", "literal", {"This": math.nan, " rock": 9, " is": 1, " a": 1, " cl": 2, "iff": 1, ".": 4}),
        ("1", "metaphor", {"Fear": math.nan, " is": 2, " a": 2, " cliff": 8}),
    )
    bits = open_questions.bits_by_part(tokens)[["sentence", "end_word", "rest"]]
    assert bits.to_numpy() == pytest.approx(np.array([[3, 3, 15], [4, 8, 4]]))


def test_a_rule_that_knows_nothing_gives_the_full_order_one_time_in_six():
    triples = list(itertools.product(range(3), repeat=3))
    scores = pd.DataFrame(triples, columns=["literal", "metaphor", "anomaly"]).stack()
    chances = open_questions.full_order(scores.rename_axis(["set", "label"]).to_frame("rule"))["rule"]
    found = dict(zip(triples, chances, strict=True))
    assert [found[one] for one in [(0, 1, 2), (0, 0, 1), (1, 1, 1), (0, 2, 1)]] == [1, 1 / 2, 1 / 6, 0]
    assert chances.mean() == pytest.approx(1 / 6)


def test_the_rules_pick_the_rarer_and_the_shorter_sentence():
    trials = made_up_trials(1)
    rows = table_of(open_questions.baselines("made up", trials, pd.DataFrame()))
    words = trials.assign(words=trials["sentence"].str.count(" ")).set_index(["label", "set"])["words"]
    expected = (words["metaphor"].lt(words["literal"]) + words["metaphor"].eq(words["literal"]) / 2).mean()
    assert ml.lookup(rows, "higher", PENALTY, variant="shorter").value == pytest.approx(expected)
    assert ml.lookup(rows, "higher", PENALTY, variant="rarer").low > 0.5


def test_the_stored_numbers_bear_out_the_fixed_words_of_rq1s_page(stored):
    """That page's prose must be rewritten if any of these changes."""

    def found(topic, variant, measure="higher", group=PENALTY, data="jankowiak", **columns):
        return ml.lookup(stored, measure, group, topic=topic, variant=variant, data=data, **columns)

    models = {data: ml.finding("penalty", "higher", PENALTY, data=data) for data in open_questions.DATA}
    assert found("baseline", "shorter").low > models["jankowiak"].high
    assert found("baseline", "rarer", data="cardillo").high < models["cardillo"].low
    assert all(found("baseline", rule, group="anomaly/metaphor").low < 0.5 for rule in open_questions.RULES)
    assert 0.3 < found("order", "models", "ordered", "all").value < 0.37
    smol = {"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}
    sentence = found("parts", "sentence", **smol)
    assert sentence.value < found("parts", "start_token", **smol).value < sentence.high
    assert found("parts", "rest", "difference", **smol).high < 0 < sentence.high - 0.5
    assert found("parts", "end_word", **smol).low > 0.5
    newer = {"model": "HuggingFaceTB/SmolLM3-3B"}
    assert found("parts", "start_token", **newer).low < 0.5 < found("parts", "sentence", **newer).low
    for name in (GPT2, newer["model"]):
        assert found("first_token", "changed", "median_ratio", model=name).low < 1

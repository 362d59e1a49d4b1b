"""The method of the paraphrase chapter, against the paper's tables and real models, and its page."""

import math
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cells import execute
from support.stub_server import chat, stub_server

import metaphorlib as ml
from metaphorlib import MetaphorlibError, guessing_p, load_corpus, load_model, lookup, printed_table
from metaphorlib.models.local import LocalModel
from metaphorlib.models.messages import Answer
from metaphorlib.paths import DATA, SOURCES

method = ml.load_method("cot_paraphrase")

NOTEBOOK = SOURCES / "notebooks" / "cot_paraphrase.py"
CURIE, DAVINCI = "openai/text-curie-001", "openai/text-davinci-002"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDING = ml.prompt_wordings()["cot_paraphrase"]
PIECES = ["The answer is", "the speaker is saying", " ", "\n", "a", "B", "d)", "(", ".", "**", "because", "İ"]


def live_trials(model, corpus, parameters):
    return method.trials(model, corpus, parameters, **method.materials(corpus, parameters, None))


@pytest.mark.parametrize(
    ("response", "condition", "first"),
    [
        (
            "\n\nOaks last, so the speaker is saying c) He lasts.",
            "qud",
            "\n\nOaks last, so the speaker is saying a)",
        ),
        (
            "Oaks last, so the speaker is saying that he lasts.",
            "qud",
            "\n\nOaks last, so the speaker is saying a)",
        ),
        ("\n\nOaks last.\n", "qud", "\n\nOaks last.\nThe speaker is saying a)"),
        ("", "qud", "\n\nThe speaker is saying a)"),
        (" c) He lasts.", "no_rationale", " a)"),
        (" unclear", "options_only", " a)"),
    ],
)
def test_a_forced_choice_keeps_the_rationale_and_drops_the_choice(response, condition, first):
    assert method.forced_answers(response, condition, WORDING) == [
        f"{first[:-2]}{letter})" for letter in "abcd"
    ]


@pytest.mark.parametrize(
    ("response", "condition", "answers"),
    [
        ("d", "no_rationale", [" a", " b", " c", " d"]),
        ("d\n", "qud", ["\n\na", "\n\nb", "\n\nc", "\n\nd"]),
        (" B. He is strong.", "no_rationale", [" A.", " B.", " C.", " D."]),
        (" **(C)**", "options_only", [" **(A)", " **(B)", " **(C)", " **(D)"]),
    ],
)
def test_forced_letters_are_written_as_the_model_wrote_its_own(response, condition, answers):
    assert method.forced_answers(response, condition, WORDING) == answers


def test_a_model_that_writes_a_bare_letter_is_forced_to_its_greedy_one():
    corpus = load_corpus("starter-paraphrases", limit=8)
    parameters = method.Parameters(conditions="no_rationale", shots=2, orders=1, temperature=0)
    trials = live_trials(load_model("google/flan-t5-base"), corpus, parameters)
    written, forced = (trials[trials["method"] == way] for way in ("generated", "forced"))
    assert written["response"].isin(list("abcd")).sum() >= 4
    assert list(written["letter"]) == list(forced["letter"])


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["qud", "no_rationale"]))
def test_every_forced_answer_reads_as_its_letter(response, condition):
    assert [ml.read_letter(answer) for answer in method.forced_answers(response, condition, WORDING)] == list(
        "abcd"
    )


def test_a_local_model_follows_the_format_and_its_greedy_letter_is_its_forced_one():
    corpus = load_corpus("starter-paraphrases", limit=2)
    parameters = method.Parameters(
        conditions="non_explanation", shots=4, orders=1, temperature=0, max_new_tokens=48
    )
    trials = live_trials(load_model(SMOL), corpus, parameters)
    written, forced = (trials[trials["method"] == way] for way in ("generated", "forced"))
    assert written["response"].str.contains(r"The speaker is saying [a-d]\)").all()
    assert not written["response"].str.contains("###").any()
    assert list(written["letter"]) == list(forced["letter"])
    items = corpus.items.set_index("set")
    assert list(trials["score"]) == [items.at[t.set, f"score_{t.letter}"] for t in trials.itertuples()]


def test_an_overflow_says_how_many_shots_fit_before_any_work():
    model, corpus = load_model("openai-community/gpt2"), load_corpus("katz", limit=5)
    with (
        model.dry_run() as pending,
        pytest.raises(ml.UnsupportedError, match="reads at most 1,024") as refusal,
    ):
        live_trials(model, corpus, method.Parameters())
    assert pending.requests == 0
    fitting = int(re.search(r"(\d+) would fit", str(refusal.value))[1])

    def longest(shots):
        prompts = ml.build_prompts(
            corpus.items, ml.load_shots("published"), "qud", method.Parameters(shots=shots)
        )
        return max(map(model.count_tokens, prompts))

    assert longest(fitting) + 128 <= 1024 < longest(fitting + 1) + 140
    with model.dry_run():
        assert len(live_trials(model, corpus, method.Parameters(shots=fitting))) == 5 * 6 * 2
    with pytest.raises(MetaphorlibError, match="Not even one"):
        live_trials(model, corpus, method.Parameters(max_new_tokens=1000))


def test_a_server_gets_a_researchers_condition_and_makes_no_forced_choice():
    def reply(body):
        added = "What remains" in body["messages"][-1]["content"]
        return chat("So the speaker is saying b) that.\n###\nMore") if added else chat(None, "content_filter")

    parameters = method.Parameters(rationales=str(DATA / "examples" / "rationales.csv"))
    with stub_server(reply) as server:
        trials = live_trials(
            load_model("openai:stub"), load_corpus("starter-paraphrases", limit=3), parameters
        )
    assert len(server.bodies) == len(trials) == 3 * 7
    assert all(body["temperature"] == 0.2 for body in server.bodies)
    assert set(trials["response"]) == {"", "So the speaker is saying b) that."}
    summary = method.summarise(trials)
    assert set(summary["method"]) == {"generated"}
    assert lookup(summary, "letter_b", "contrast").value == 1
    assert lookup(summary, "invalid", "qud").value == 1


def test_recorded_trials_follow_the_sample_and_the_conditions():
    corpus = load_corpus("katz", limit=4)
    trials = method.recorded_trials("openai/text-curie-001", corpus, method.Parameters(conditions="qud"))
    assert list(trials["set"]) == list(corpus.items["set"])


@pytest.mark.parametrize(
    ("model", "data", "parameters", "message"),
    [
        ("openai/text-curie-001", "katz-dev", {}, "test split only"),
        ("openai/text-curie-001", "katz", {"shots": 3}, "Leave out shots"),
        ("openai/curie", "katz", {}, "released no paraphrase responses"),
    ],
)
def test_what_was_not_recorded_is_refused(model, data, parameters, message):
    with pytest.raises(MetaphorlibError, match=message):
        method.recorded_trials(model, load_corpus(data), method.Parameters(**parameters))


@pytest.fixture(scope="module")
def trials():
    katz = load_corpus("katz")
    return {model: method.recorded_trials(model, katz, method.Parameters()) for model in (CURIE, DAVINCI)}


@pytest.fixture(scope="module")
def summaries(trials):
    return {model: method.summarise(frame) for model, frame in trials.items()}


def rows(*tables):
    return pd.concat(printed_table("prystawski2022", name) for name in tables).itertuples()


def test_recorded_responses_give_tables_3_to_6(summaries):
    for row in rows("table3"):
        mean = lookup(summaries[row.model], "appropriateness", row.condition)
        assert round(mean.value, 2) == row.mean
        assert (mean.low, mean.high) == pytest.approx((row.ci_low, row.ci_high), abs=0.03)
    for row in rows("table4"):
        invalid = lookup(summaries[row.model], "invalid", row.condition)
        assert invalid.value * invalid.n == pytest.approx(row.n_invalid)
    for row in rows("table5", "table6"):
        r = lookup(summaries[row.model], "correlation", f"{row.condition_a} ~ {row.condition_b}")
        assert round(r.value, 2) == row.r


def test_familiarity_is_each_metaphors_own(summaries):
    """The expected values come from a separate reanalysis of the released responses."""
    slope = lookup(summaries[DAVINCI], "familiarity_effect", "no_rationale")
    assert slope[:3] == pytest.approx((0.44, 0.05, 0.86), abs=0.01)
    slope = lookup(summaries[CURIE], "familiarity_effect", "non_explanation")
    assert slope[:3] == pytest.approx((0.29, 0.02, 0.56), abs=0.01)
    gaps = [lookup(summaries[row.model], "familiarity_difference", row.condition) for row in rows("table8")]
    assert [round(gap.value, 2) for gap in gaps] == [
        0.53,
        0.58,
        -0.14,
        -0.05,
        -0.29,
        0.26,
        0.38,
        0.1,
        0.17,
        0.4,
    ]


def test_tests_against_chance_and_no_rationale(trials, summaries):
    scores = trials[CURIE].dropna(subset="score").groupby("condition")["score"]
    conditions = [row.condition for row in rows("table8")][:5]
    exact = [guessing_p(scores.get_group(name), 4) for name in conditions]
    assert exact == pytest.approx([0.971, 0.664, 0.252, 0.0057, 0.020], abs=0.0005)
    p = [lookup(summaries[CURIE], "appropriateness", name).p for name in conditions]
    assert p == pytest.approx(exact, abs=0.03)
    assert lookup(summaries[CURIE], "condition_effect", "qud")[:3] == pytest.approx(
        (0.417, 0.005, 0.832), abs=0.005
    )


def test_letter_bias_agrees_with_statsmodels(trials, summaries):
    from statsmodels.stats.contingency_tables import SquareTable

    answers = trials[CURIE].query("condition == 'options_only'").dropna(subset="letter")
    table = SquareTable(pd.crosstab(answers["letter"], answers["best_letter"]), shift_zeros=False)
    bias = lookup(summaries[CURIE], "letter_bias", "options_only")
    assert bias.p == pytest.approx(table.homogeneity().pvalue)
    assert bias.value == pytest.approx(answers["letter"].value_counts(normalize=True).max())


def test_a_perfect_model_has_no_letter_bias_and_no_slopes(trials):
    perfect = trials[CURIE].assign(letter=lambda frame: frame["best_letter"], score=4.0)
    summary = method.summarise(perfect)
    assert lookup(summary, "letter_bias", "qud").p == 1
    assert math.isnan(lookup(summary, "correlation", "qud ~ similarity").value)
    assert {fit.problem for fit in method.regressions(perfect).values()} == {
        "every answer has the same score"
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [1, 3])
def test_tiny_runs_and_invalid_answers_are_summarised(limit):
    few = method.recorded_trials(CURIE, load_corpus("katz", limit=limit), method.Parameters())
    assert lookup(method.summarise(few), "invalid", "qud").n == limit
    silent = method.summarise(few.assign(score=math.nan, letter=None))
    assert list(silent.dropna(subset="value")["measure"].unique()) == ["invalid"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"model": "openai:stub", "limit": 2, "conditions": "no_rationale,qud"},
        {"model": f"recorded:{DAVINCI}", "conditions": "no_rationale,qud"},
    ],
)
def test_the_page_shows_one_of_the_runs_own_trials(empty_folder, parameters):
    with stub_server(lambda _: chat("So the speaker is saying b) that.")):
        names = execute(NOTEBOOK, **parameters).names
    trial = names["written"].set_index("set").loc[names["item"]["set"]]
    assert (names["score"] or 0) == trial.fillna(0)["score"]
    assert trial["response"] == names["response"].strip()
    asked = names["results"].groupby(["data", "method", "condition"]).size()
    assert dict(names["means"]["asked"]) == dict(asked)
    assert (len(names["problems"]) > 0) == ("limit" in parameters)


def test_a_stored_page_keeps_its_own_letters_when_the_live_check_differs(empty_folder, monkeypatch):
    def silent(self, prompts, *_, **__):
        return [Answer("") for _ in prompts]

    monkeypatch.setattr(LocalModel, "generate", silent)
    monkeypatch.setattr(LocalModel, "generate_and_choose", lambda *given: (silent(*given), []))
    names, text = execute(NOTEBOOK, model=f"stored:{SMOL}", limit=1)
    assert "Stored numbers" in text and "That names no option" in text
    assert not names["run"].live_check()["agrees"].all()
    assert names["results"].query("method == 'forced'")["score"].notna().sum() == 6

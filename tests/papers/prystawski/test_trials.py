import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stub_server import chat, stub_server

from metaphorlib import MetaphorlibError, load_corpus, load_model
from metaphorlib.corpora.shots import load_shots
from metaphorlib.papers.prystawski.cot_paraphrase import STUDY, forced_answers, read_letter
from metaphorlib.papers.prystawski.prompts import ParaphraseParameters, build_prompts
from metaphorlib.paths import DATA
from metaphorlib.studies.contract import lookup

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PIECES = ["The answer is", "the speaker is saying", " ", "\n", "a", "B", "d)", "(", ".", "**", "because", "İ"]


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("Oaks are strong, so the speaker is saying c) He is strong.", "c"),
        ("The answer is b) He is strong.", "b"),
        ("\n\nd) He is strong.", "d"),
        ("The answer is: **(B)**", "b"),
        ("The answer is c", "c"),
        ("b", "b"),
        ("a) is too literal. The answer is d) He is strong.", "d"),
        ("The answer is because he is strong.", None),
        ("The answer is a matter of taste.", None),
        ("so the speaker is saying a", None),
        ("A rumour spreads.", None),
        ("The answer is e) none.", None),
        ("", None),
    ],
)
def test_parse_letter(response, letter):
    assert read_letter(response) == letter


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
    assert forced_answers(response, condition) == [f"{first[:-2]}{letter})" for letter in "abcd"]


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
    assert forced_answers(response, condition) == answers


def test_a_model_that_writes_a_bare_letter_is_forced_to_its_greedy_one():
    corpus = load_corpus("starter-paraphrases", limit=8)
    parameters = ParaphraseParameters(conditions="no_rationale", shots=2, orders=1, temperature=0)
    trials = STUDY.trials(load_model("google/flan-t5-base"), corpus, parameters)
    written, forced = (trials[trials["method"] == method] for method in ("generated", "forced"))
    assert written["response"].isin(list("abcd")).sum() >= 4
    assert list(written["letter"]) == list(forced["letter"])


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["qud", "no_rationale"]))
def test_every_forced_answer_reads_as_its_letter(response, condition):
    assert [read_letter(answer) for answer in forced_answers(response, condition)] == list("abcd")


def test_a_local_model_follows_the_format_and_its_greedy_letter_is_its_forced_one():
    corpus = load_corpus("starter-paraphrases", limit=2)
    parameters = ParaphraseParameters(
        conditions="non_explanation", shots=4, orders=1, temperature=0, max_new_tokens=48
    )
    trials = STUDY.trials(load_model(SMOL), corpus, parameters)
    written, forced = (trials[trials["method"] == method] for method in ("generated", "forced"))
    assert written["response"].str.contains(r"The speaker is saying [a-d]\)").all()
    assert not written["response"].str.contains("###").any()
    assert list(written["letter"]) == list(forced["letter"])
    items = corpus.items.set_index("set")
    assert list(trials["score"]) == [items.at[t.set, f"score_{t.letter}"] for t in trials.itertuples()]


def test_an_overflow_says_how_many_shots_fit_before_any_work():
    model, corpus = load_model("openai-community/gpt2"), load_corpus("katz", limit=5)
    with model.dry_run() as pending, pytest.raises(MetaphorlibError, match="reads at most 1,024") as refusal:
        STUDY.trials(model, corpus, ParaphraseParameters())
    assert pending.requests == 0
    fitting = int(re.search(r"(\d+) would fit", str(refusal.value))[1])

    def longest(shots):
        prompts = build_prompts(
            corpus.items, load_shots("published"), "qud", ParaphraseParameters(shots=shots)
        )
        return max(map(model.count_tokens, prompts))

    assert longest(fitting) + 128 <= 1024 < longest(fitting + 1) + 140
    with model.dry_run():
        assert len(STUDY.trials(model, corpus, ParaphraseParameters(shots=fitting))) == 5 * 6 * 2
    with pytest.raises(MetaphorlibError, match="Not even one"):
        STUDY.trials(model, corpus, ParaphraseParameters(max_new_tokens=1000))


def test_a_server_gets_a_researchers_condition_and_makes_no_forced_choice():
    def reply(body):
        added = "What remains" in body["messages"][-1]["content"]
        return chat("So the speaker is saying b) that.\n###\nMore") if added else chat(None, "content_filter")

    parameters = ParaphraseParameters(rationales=str(DATA / "examples" / "rationales.csv"))
    with stub_server(reply) as server:
        trials = STUDY.trials(
            load_model("openai:stub"), load_corpus("starter-paraphrases", limit=3), parameters
        )
    assert len(server.bodies) == len(trials) == 3 * 7
    assert all(body["temperature"] == 0.2 for body in server.bodies)
    assert set(trials["response"]) == {"", "So the speaker is saying b) that."}
    summary = STUDY.summarise(trials)
    assert set(summary["method"]) == {"generated"}
    assert lookup(summary, "letter_b", "contrast").value == 1
    assert lookup(summary, "invalid", "qud").value == 1


def test_recorded_trials_follow_the_sample_and_the_conditions():
    corpus = load_corpus("katz", limit=4)
    trials = STUDY.recorded_trials("openai/text-curie-001", corpus, ParaphraseParameters(conditions="qud"))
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
        STUDY.recorded_trials(model, load_corpus(data), ParaphraseParameters(**parameters))

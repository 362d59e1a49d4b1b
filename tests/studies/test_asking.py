"""Replies that are no answers, and forced choices that are missing, in every chapter that asks."""

import math
import re

import pandas as pd
import pytest
from support.cells import execute
from support.stub_server import chat, prompt_of, stub_server
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.models.local import LocalModel
from metaphorlib.models.messages import Answer
from metaphorlib.paths import SOURCES

PAIRS = """set,question,option 1,option 2,answer
1,The bed was a rock.,It was hard.,It was soft.,a
1,The bed was a cloud.,it was SOFT,it was hard,a
2,The tea was lava.,It was hot.,It was cold.,a
2,The tea was snow.,It was hot.,It was cold.,b
"""
# Each chapter's data, the column of what was read, and a plain answer.
CHAPTERS = {
    "choice": ("pairs.csv", "chosen", "1"),
    "beyond_meaning": ("pairs.csv", "chosen", "1"),
    "rq2_choice": ("starter-analogies", "chosen", "1"),
    "cot_paraphrase": ("starter-paraphrases", "letter", "b)"),
    "rq1_identification": ("starter-two-term", "given", "literal"),
}


@pytest.fixture(autouse=True)
def folder_with_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text(PAIRS)


def with_rivals(text, rivals, **arguments):
    status, reply = chat(text, **arguments)
    top = [{"token": token, "logprob": logprob} for token, logprob in rivals.items()]
    reply["choices"][0]["logprobs"] = {"content": [{"token": text, "logprob": -0.1, "top_logprobs": top}]}
    return status, reply


def run_of(chapter):
    parameters = {"conditions": "no_rationale", "shots": 1} if chapter == "cot_paraphrase" else {}
    return ml.Run(chapter, "openai:stub", data=CHAPTERS[chapter][0], limit=1, parameters=parameters)


def unread(chapter, trials):
    read = trials[CHAPTERS[chapter][1]]
    return read.isna() | (read == "???")


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_only_a_reply_that_answered_the_whole_prompt_counts(chapter):
    plain = CHAPTERS[chapter][2]
    musing = "Okay, if the answer is b), or literal, let me start with option 1 and"
    cut_prompt = with_rivals(plain, {plain: -0.1}, usage=(2, 1))
    for reply, expected in [
        (chat(musing, "length"), True),
        (cut_prompt, True),
        (chat(f"{plain} because", "length"), False),
    ]:
        with stub_server(lambda _, reply=reply: reply):
            trials = run_of(chapter).trials()
        assert set(unread(chapter, trials)) == {expected}


@pytest.mark.parametrize(
    ("chapter", "share"),
    [("choice", "some"), ("beyond_meaning", "some"), ("rq2_choice", "some"), ("choice", "all")],
)
def test_a_missing_forced_choice_is_not_wrong(chapter, share):
    right = ml.load_corpus(CHAPTERS[chapter][0], limit=2).items.query("correct")
    keys = right[["context", "sentence"] if chapter == "rq2_choice" else ["question", "text"]].to_numpy()

    def reply(body):
        prompt = prompt_of(body)
        wanted = [text for question, text in keys if question in prompt]
        options = re.findall(r"(?m)^(\d)\) (.*)$", prompt)
        number = next((number for number, text in options if text in wanted), "1")
        readable = share == "some" and number == "2"
        return with_rivals(number, {number: -0.1} if readable else {"1": -1.0, "2": -1.0})

    with stub_server(reply):
        page = execute(
            SOURCES / "notebooks" / f"{chapter}.py", model="openai:stub", data=CHAPTERS[chapter][0], limit=2
        )
    run, trials, summary = (page.names[name] for name in ("run", "results", "summary"))
    group = "asked" if chapter == "beyond_meaning" else "all"
    missing = 1 if share == "all" else 0.8 if chapter == "rq2_choice" else 0.5
    accuracy = ml.lookup(summary, "accuracy", group, method="forced").value
    assert math.isnan(accuracy) if share == "all" else accuracy == 1
    assert ml.lookup(summary, "unparsed", group, method="forced").value == missing
    assert f"trials ({missing:.1%}), which are left out" in page.text and "nan%" not in page.text

    # Trials in a cache may have these choices marked wrong.
    kept = trials.assign(correct=trials["correct"].fillna(False).astype(bool))
    pd.testing.assert_frame_equal(run.summarise(kept), summary)
    outcomes = run.method.outcomes(kept).query("measure == 'accuracy (forced)'")["value"]
    assert outcomes.isna().mean() == missing and (outcomes.dropna() == 1).all()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(Tiny("gpt2", tmp_path_factory.mktemp("model")).folder)


def test_missing_labels_of_a_forced_choice_are_not_wrong():
    trials = pd.DataFrame({"set": list("aabb"), "gold": ["LM", "ML"] * 2, "given": ["LM", "??", "??", "ML"]})
    trials = pd.concat([trials.assign(method=method, finish=None) for method in ("forced", "generated")])
    study = run_of("rq1_identification").method
    summary = study.summarise(trials)
    assert [ml.lookup(summary, "accuracy", method=one).value for one in ("forced", "generated")] == [1, 0.5]
    assert ml.lookup(summary, "unparsed", method="forced").value == 0.5
    assert ml.lookup(summary, "sequence", "LM", method="forced").value == 0.5
    means = study.outcomes(trials).groupby("measure")["value"].mean()
    assert dict(means) == {"accuracy (forced)": 1, "accuracy (generated)": 0.5}


@pytest.mark.parametrize(("chapter", "pairs"), [("beyond_meaning", 0), ("beyond_languages", 2)])
def test_a_tie_is_neither_a_win_nor_a_loss(chapter, pairs, tiny, tmp_path, monkeypatch):
    tied = ["3,It was a wall.,same,same too,a", "3,It was a door.,same,same too,b"]
    (tmp_path / "tied.csv").write_text("\n".join([*PAIRS.splitlines()[: 1 + 2 * pairs], *tied]))
    real = LocalModel.surprisal

    def blind(self, texts, *arguments, **named):
        tokens = real(self, texts, *arguments, **named)
        tied = tokens["item"].map(lambda index: "same" in list(texts)[index])
        return tokens.assign(surprisal=tokens["surprisal"].mask(tied, 0.0))

    monkeypatch.setattr(LocalModel, "surprisal", blind)
    page = execute(
        SOURCES / "notebooks" / f"{chapter}.py", model=tiny, data="tied.csv", max_new_tokens=1
    ).names
    found = {
        name: ml.lookup(page["summary"], name, method="summed") for name in ("accuracy", "ordered", "tied")
    }
    assert found["accuracy"].n == found["ordered"].n == pairs and found["tied"].value == 1 / (pairs + 1)
    assert set(page["results"].query("margin == 0")["correct"].isna()) == {True}


def test_a_rationales_missing_choice_is_not_the_first_letter(tiny, monkeypatch):
    def forced_choice(self, prompts, answers, **_):
        rows = [[-2.0, -1.0, -3.0, -4.0] for _ in prompts]
        rows[0] = [math.nan] * 4
        return rows

    monkeypatch.setattr(LocalModel, "forced_choice", forced_choice)
    monkeypatch.setattr(LocalModel, "generate", lambda self, prompts, **_: [Answer("So.") for _ in prompts])
    page = execute(
        SOURCES / "notebooks" / "beyond_rationale.py", model=tiny, data="starter-paraphrases", limit=3
    )
    summary = page.names["summary"]
    assert "missing in 6.7% of trials" in page.text
    changed = ml.lookup(summary, "changed", "none")
    assert (changed.value, changed.n) == (0, 2)
    assert ml.lookup(summary, "unparsed", "own").value == pytest.approx(1 / 3)
    assert ml.lookup(summary, "commonest", "own").value == 1

"""Scores through a stub that echoes as vLLM does, from real distilgpt2 logits."""

import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.cache import cached_outputs
from support.stub_server import completion, error, stub_server
from transformers import AutoModelForCausalLM, AutoTokenizer

import metaphorlib as ml
from metaphorlib.errors import ItemError, UnsupportedError
from metaphorlib.models.messages import Passage
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.server import ServerModel
from metaphorlib.models.server.answers import echoed_scores
from metaphorlib.models.server.protocol import Reply

TEXTS = ["Deadlines are cliffs.", "“Time” is a naïve 泥棒 🙂", "One line.\n\nAnother,  spaced "]


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained("distilbert/distilgpt2")


@pytest.fixture(scope="module")
def network():
    return AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval().requires_grad_(False)


@pytest.fixture(autouse=True)
def stub():
    with stub_server() as server:
        yield server


@pytest.fixture
def model(stub):
    return ServerModel(
        "openai:stub", ModelOptions(endpoint="completions", concurrency=1, score_first_token=False)
    )


def echo(tokens, logprobs, usage=None):
    usage = usage or (len(tokens) - 1, 1)
    return completion("".join(tokens), "length", usage, {"tokens": tokens, "token_logprobs": logprobs})


@pytest.fixture(params=[False, True], ids=["bare", "start token"])
def start(request, stub, tokenizer, network):
    """Have the stub echo, and give the tokens that it puts before a prompt."""
    start = [tokenizer.bos_token_id] if request.param else []

    def reply(body):
        assert body["echo"] and body["logprobs"] and body["max_tokens"] == 1
        ids = start + tokenizer.encode(body["prompt"])
        table = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        ids.append(int(table[-1].argmax()))
        logprobs = [float(row[token]) for row, token in zip(table, ids[1:], strict=True)]
        return echo([tokenizer.decode([token]) for token in ids], [None, *logprobs])

    stub.reply = reply
    return start


def plain_perplexity(network, given_ids, scored_ids):
    labels = [-100] * len(given_ids) + scored_ids
    return math.exp(network(torch.tensor([given_ids + scored_ids]), labels=torch.tensor([labels])).loss)


def test_perplexity_is_the_models_own(model, start, tokenizer, network):
    expected = [plain_perplexity(network, start, tokenizer.encode(text)) for text in TEXTS]
    assert model.perplexity(TEXTS) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("context", "text", "before", "scored"),
    [
        ("Deadlines are", "cliffs.", "Deadlines are", " cliffs."),
        ("Deadlines are ", "cliffs.", "Deadlines are", " cliffs."),
        ("A riddle:\n", "Time flies", "A riddle:\n", "Time flies"),
        ("Time is 泥棒", "泥棒 indeed", "Time is 泥棒", " 泥棒 indeed"),
    ],
)
def test_a_context_is_read_but_not_scored(model, start, tokenizer, network, context, text, before, scored):
    expected = plain_perplexity(network, start + tokenizer.encode(before), tokenizer.encode(scored))
    assert model.perplexity([text], [context]) == pytest.approx([expected], rel=1e-4)


def test_the_first_word_is_scored_by_default(stub, model, start, tokenizer, network):
    def perplexities(texts, contexts=None):
        return ml.load_model("openai:stub", endpoint="completions").perplexity(texts, contexts)

    texts, before = ["Time", *TEXTS], start or tokenizer.encode("\n")
    expected = [plain_perplexity(network, before, tokenizer.encode(text)) for text in texts]
    assert perplexities(texts) == pytest.approx(expected, rel=1e-4)
    assert len(stub.bodies) == (4 if start else 5)
    stub.bodies.clear()
    assert perplexities(texts[1:], [""] * 3) == pytest.approx(expected[1:], rel=1e-4)
    model.perplexity(TEXTS, None if start else [""] * 3)
    assert not stub.bodies


def test_a_text_that_a_server_botches_or_cuts_fails_alone_and_is_not_cached(stub, model):
    def whole(body):
        tokens = [*re.findall(r" ?\w+", body["prompt"]), "."]
        return echo(tokens, [None] + [-1.0] * (len(tokens) - 1))

    faults = {"b b": [completion(""), completion(".")], "c c c": [whole({"prompt": "c c"})]}
    stub.reply = lambda body: (faults.get(body["prompt"]) or [whole(body)]).pop()
    texts = ["a a", "b b", "c c c", "d d"]
    with pytest.raises(ItemError, match=r"Item 3 .* do not spell the prompt"):
        model.perplexity(texts)
    assert model.perplexity(texts) == pytest.approx([math.e] * 4)
    assert stub.prompts == ["a a", *["b b"] * 3, "c c c", "d d", "c c c"]


def test_surprisal_covers_the_texts_tokens_only(model, start):
    table = model.surprisal(["Deadlines are cliffs."])
    assert list(table.token) == ["Dead", "lines", " are", " cliffs", "."]
    assert list(table.surprisal.isna()) == [not start, False, False, False, False]


def test_a_lone_token_is_scored_only_after_a_start_token(model, start):
    if start:
        assert model.perplexity(["Time"])[0] > 1
    else:
        with pytest.raises(ItemError, match=r"Item 2 \('Time'\) is a single token"):
            model.perplexity(["Time flies", "Time"])


@given(
    context=st.text("ab ,\né泥🙂“", min_size=1).filter(str.strip),
    text=st.text("ab ,é泥🙂“").map(str.strip).filter(bool),
)
def test_the_text_begins_where_the_tokenizers_offsets_say(tokenizer, context, text):
    passage = Passage(text, context)
    encoded = tokenizer(passage.joined, return_offsets_mapping=True)
    tokens = ["<s>", *(tokenizer.decode([token]) for token in encoded.input_ids), " next"]
    logprobs = [None, *(-1.0 - place for place in range(len(tokens) - 1))]
    expected = [-1.0 - place for place, (_, end) in enumerate(encoded.offset_mapping) if end > len(context)]
    assert echoed_scores(Reply(**echo(tokens, logprobs)[1]), passage).logprobs == expected


@pytest.mark.parametrize(
    "tokens",
    [
        ["<s>", " Time", " is", " ", "9", "泥"],
        ["<s>", "Time", "is", "", "9", "泥"],
        ["", "Time", " is", " 9", "", "泥"],
    ],
    ids=["space added", "spaces lost", "empty pieces"],
)
def test_other_ways_of_spelling_tokens(stub, model, tokens):
    stub.reply = lambda body: echo([*tokens, "!"], [None, -1.0, -2.0, -3.0, -4.0, -5.0, -6.0])
    assert model.perplexity(["Time is 9泥"]) == pytest.approx([math.exp(3)])
    assert model.perplexity(["9泥"], ["Time is"]) == pytest.approx([math.exp(4)])


@pytest.mark.parametrize(
    "reply",
    [
        completion(" by"),
        echo([" by"], [-1.0], usage=(2, 1)),
        completion(" by", logprobs={"content": [{"token": " by", "logprob": -1.0}]}),
        echo(["Time", " flies", " by"], [None, None, -1.0]),
        echo(["Time", " flies", " by"], [0.0, 0.0, -1.0]),
        echo(["Time", " flies", " by"], [None, 7.5, -1.0]),
        echo(["Time", " flies", " by"], [None, -9999.0, -1.0]),
        echo(["Time", " flies", " "], [None, -2.0, -1.0], usage=(3, 1)),
        echo(["Time", " flies", "</s>", " by"], [None, -2.0, -2.0, -1.0]),
        echo(["<s>", "User:", " Time", " flies", " by"], [None, -2.0, -2.0, -2.0, -1.0]),
        echo(["Time", " fl", "ies"], [None, -2.0, -1.0]),
        completion("", usage=None, logprobs={"tokens": ["Time", " flies"], "token_logprobs": [None, -1.0]}),
        error(400, "Setting 'echo' and 'logprobs' at the same time is not supported for this model."),
    ],
    ids=[
        "ignores echo",
        "generated token only",
        "generated token, chat layout",
        "nulls",
        "zeros",
        "logits",
        "clamped",
        "start token counted but not sent",
        "end token",
        "template",
        "truncated",
        "no counts",
        "refuses echo",
    ],
)
def test_any_other_server_is_refused_after_one_request(stub, model, reply):
    stub.reply = lambda body: reply
    with pytest.raises(UnsupportedError, match=r"cannot score text .* vLLM"):
        model.perplexity(["Time flies", "Time crawls"])
    assert len(stub.bodies) == 1
    assert not cached_outputs(model.name)


def test_a_servers_words_are_the_local_ones_without_the_correction(model, start):
    local = ml.load_model("distilbert/distilgpt2", score_first_token=bool(start)).word_surprisal(TEXTS)
    served = model.word_surprisal(TEXTS)
    assert list(served["word"]) == list(local["word"]) == " ".join(TEXTS).split()
    assert served["surprisal"].isna().all()
    assert list(served["uncorrected"]) == pytest.approx(list(local["uncorrected"]), abs=1e-3, nan_ok=True)
    corpus = ml.load_corpus("starter-conditions", limit=2)
    run = ml.Run("contrast", model, data=corpus.name, limit=2)
    trials = run.trials()
    assert trials["surprisal"].equals(trials["uncorrected"]) and trials["surprisal"].notna().all()
    assert "no word-boundary correction" in str(list(run.notes(trials)))


def test_a_context_that_meets_its_text_among_split_characters_is_refused(model, start):
    with pytest.raises(UnsupportedError, match="where the context meets the text"):
        model.perplexity(["棒"], ["A 泥"], separator="")

"""Word surprisal, against a plain loop that reads one prefix at a time."""

import math
import unicodedata
from functools import cache

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.models.messages import TokenScores
from metaphorlib.models.words import words_of

GPT2 = "distilbert/distilgpt2"
TEXTS = ["Her argument curdled, after lunch.", "“Time” is a naïve thief", "Granite"]


@cache
def token_kinds(tokenizer, mark):
    """Which tokens are boundaries, and which open with a space."""
    names = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    firsts = [" " if name[0] == mark else tokenizer.convert_tokens_to_string([name])[:1] for name in names]
    boundary = [
        bool(first) and (first.isspace() or (unicodedata.category(first)[0] == "P" and first not in "-‐‑'’"))
        for first in firsts
    ]
    boundary[tokenizer.eos_token_id] = True
    return torch.tensor(boundary), torch.tensor([first == " " for first in firsts])


def reference(network, tokenizer, before, text, start=(), mark="Ġ"):
    """Each word's surprisal, corrected and not. It is NaN if nothing comes before the word."""
    boundary, spaced = token_kinds(tokenizer, mark)

    def ids(words):
        return (*start, *tokenizer(" ".join(words), add_special_tokens=False)["input_ids"])

    @cache
    def following(prefix):
        with torch.no_grad():
            return network(torch.tensor([prefix])).logits[0, -1].double().softmax(-1)

    found, words = [], before.split()
    for word in text.split():
        prefix, whole = ids(words), ids(words := [*words, word])
        if not prefix:
            found += [math.nan, math.nan]
            continue
        plain = math.prod(following(whole[:at])[whole[at]] for at in range(len(prefix), len(whole)))
        opening = following(prefix)[: len(spaced)]
        last = opening[boundary].sum() if spaced[whole[len(prefix)]] else 1 - opening[spaced].sum()
        found += [
            -math.log2(plain * following(whole)[: len(spaced)][boundary].sum() / last),
            -math.log2(plain),
        ]
    return pytest.approx(found, abs=1e-3, nan_ok=True)


def both(words):
    return words[["surprisal", "uncorrected"]].to_numpy().ravel().tolist()


@pytest.fixture(scope="module")
def gpt2():
    return transformers.AutoModelForCausalLM.from_pretrained(
        GPT2
    ), transformers.AutoTokenizer.from_pretrained(GPT2)


@pytest.fixture(scope="module")
def model():
    """Loaded once, since loading takes longer than any of these tests."""
    return ml.load_model(GPT2)


@pytest.mark.parametrize(("before", "first_token"), [("", False), ("", True), ("We met at noon.", True)])
def test_a_real_model_equals_the_plain_loop(gpt2, model, before, first_token):
    if not first_token:
        model = ml.load_model(GPT2, score_first_token=False)
    words = model.word_surprisal(TEXTS, [before] * len(TEXTS) if before else None)
    for item, text in enumerate(TEXTS):
        own = words[words["item"] == item]
        assert list(own["word"]) == text.split()
        assert both(own) == reference(*gpt2, before, text, [gpt2[1].bos_token_id] * first_token)


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_a_start_token_and_the_plain_engine_equal_the_plain_loop(family, tmp_path):
    tiny = Tiny(family, tmp_path)
    words = ml.load_model(tmp_path).word_surprisal(TEXTS[:1])
    assert both(words) == reference(tiny.network, tiny.tokenizer, "", TEXTS[0], [0])


def test_a_tokenizer_that_marks_the_first_word_too_equals_the_plain_loop(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=2, initializer_range=0.3
    )
    network = transformers.GPT2LMHeadModel(config).eval()
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    words = ml.load_model(tmp_path).word_surprisal(TEXTS[:1])
    assert both(words) == reference(network, tokenizer, "", TEXTS[0], [tokenizer.eos_token_id], mark="▁")


def test_a_critical_word_has_one_surprisal_whatever_follows_it(gpt2, model):
    texts = [f"Her argument curdled{rest}" for rest in ("", ", after lunch.", " badly", "-ish", "'s", "!”")]
    words = model.word_surprisal(texts, critical=[(13, 20)] * len(texts))
    assert list(words.query("item == 1")["word"][2:4]) == ["curdled", ","]
    expected = reference(*gpt2, "Her argument", "curdled", [gpt2[1].bos_token_id])
    for item in range(len(texts)):
        assert both(words[words["critical"] & (words["item"] == item)]) == expected


def test_a_word_after_a_hyphen_is_not_made_more_than_certain(model):
    word = model.word_surprisal(["She is a well-known author"], critical=[(14, 19)])
    [(corrected, plain)] = word.loc[word["critical"], ["surprisal", "uncorrected"]].to_numpy()
    assert corrected > plain > 0


def test_a_word_in_a_script_without_spaces_gets_no_term_for_its_end(model):
    words = model.word_surprisal(["時間は川だ", "時間は川"], critical=[(3, 4)] * 2).query("critical")
    assert list(words["word"]) == ["川", "川"]
    assert both(words) == pytest.approx([words["uncorrected"].iloc[0]] * 4, abs=1e-3)


def test_a_masked_model_hides_a_words_later_pieces_and_corrects_nothing(tmp_path):
    tiny = Tiny("roberta", tmp_path)
    words = ml.load_model(tmp_path).word_surprisal(["is quartz now"], ["Granite"])
    ids, first, end = (
        tiny.ids("Granite is quartz now"),
        *(len(tiny.ids(f"Granite {x}")) - 1 for x in ("is", "is quartz")),
    )
    assert end - first > 1
    expected = -sum(tiny.masked_logprob(ids, place, end) for place in range(first, end)) / math.log(2)
    assert both(words[1:2]) == pytest.approx([expected] * 2, abs=1e-3)


def test_sentences_that_begin_alike_are_read_once(tmp_path):
    model, read = ml.load_model(Tiny("gpt2", tmp_path).folder), []
    model._engine.network.register_forward_pre_hook(
        lambda _, __, given: read.append(given["input_ids"].numel()), with_kwargs=True
    )
    story = "Her patience was a thin rope. " * 6
    model.word_surprisal([f"Rock {letter}" for letter in "abcdefghij"], [story] * 10)
    assert sum(read) < 2 * model.count_tokens(story)


def test_the_caller_chooses_what_joins_a_context_to_its_text(model):
    whole = model.surprisal(["The lamp is gas-lit."])["surprisal"]
    joined, spaced = (model.surprisal(["-lit."], ["The lamp is gas"], separator=one) for one in ("", None))
    assert list(joined["surprisal"]) == pytest.approx(list(whole[-3:]), abs=1e-4)
    assert "".join(spaced["token"]) == " -lit."


def test_a_space_that_is_a_token_of_its_own_counts_after_a_context_too(model):
    whole, parted = model.word_surprisal(["We saw ҂ there"]), model.word_surprisal(["҂ there"], ["We saw"])
    assert list(parted["surprisal"]) == pytest.approx(list(whole["surprisal"][2:]), abs=1e-3)
    whole, parted = model.surprisal(["We saw ҂"]), model.surprisal(["҂"], ["We saw"])
    assert whole["token"][2] == " "
    assert list(parted["surprisal"]) == pytest.approx(list(whole["surprisal"][2:]), abs=1e-3)


@given(st.data(), st.text("ab, \n", min_size=1).filter(str.strip))
def test_words_hold_every_character_and_every_token_once(data, text):
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text)))) - {len(text)})
    tokens = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    critical = tuple(sorted(data.draw(st.lists(st.integers(0, len(text)), min_size=2, max_size=2))))
    words = list(words_of(text, TokenScores(tokens, [-math.log(2)] * len(tokens)), critical))
    assert sum(word.uncorrected for word in words) == pytest.approx(len(tokens))
    assert "".join("".join(word.word for word in words).split()) == "".join(text.split())

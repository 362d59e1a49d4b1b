"""Every family's fast and plain paths against a one-token-at-a-time reference."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from support.tiny import FAMILIES, Tiny

import metaphorlib as ml
from metaphorlib.errors import ItemError
from metaphorlib.models import engines
from metaphorlib.models.engines import attention, common, lanes, packing
from metaphorlib.models.engines.packing import PackedLinear
from metaphorlib.models.engines.writing import Drafts, Writer
from metaphorlib.models.messages import Prompt, Sampling

CONTEXTS = ["A key is to a lock", "Granite is", "Deadlines are", "A key is to a riddle"]
TARGETS = ["a rock.", "a rope.", "a", "a rock. Granite is a clue.", "cliffs ahead, naïve 海."]
PAIRS = [(target, context) for context in CONTEXTS for target in TARGETS]
SHOTS = "Her patience was a thin rope. The answer is 4. "
PROMPTS = [SHOTS + context for context in CONTEXTS] + [
    SHOTS + "Granite",
    "A clue",
    SHOTS + "Granite is a rock",
]
PLAIN_ONLY = {"gpt-neo", "bloom", "distilbert", "bart"}
WRITERS = [family for family, (_, template, _) in FAMILIES.items() if template != "masked"]


@pytest.fixture(scope="module")
def tiny(request, tmp_path_factory):
    return Tiny(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(params=["fast", "fast, small batches, not packed", "plain"])
def model(request, tiny, monkeypatch):
    monkeypatch.setattr(attention, "_BLOCK", 16)
    monkeypatch.setattr(lanes, "PAGE", 8)
    # The other tests take what suits this processor.
    monkeypatch.setattr(
        packing, "MKL_IS_FASTER", torch.backends.mkl.is_available() and not packing.MKL_IS_FASTER
    )
    monkeypatch.setattr(packing, "_FUSES", True)
    monkeypatch.setattr(common, "_LOGITS_IN_A_BLOCK", 0)
    monkeypatch.setattr(common, "_LEAST_ROWS", 40)
    if request.param == "plain":
        monkeypatch.setattr(engines, "FAST", [])
    if request.param != "fast":
        # As on a GPU.
        monkeypatch.setattr(lanes, "_FUSED_ON", ())
        monkeypatch.setattr(engines, "replace_linear_layers", lambda _: None)
    model = ml.load_model(tiny.folder, batch_tokens=3 if "small" in request.param else 512)
    model.cache = None
    return model


@pytest.mark.parametrize("tiny", FAMILIES, indirect=True)
def test_scores_equal_the_reference_in_any_order(tiny, model):
    pairs = random.Random(0).sample(PAIRS, len(PAIRS))
    targets, contexts = zip(*pairs, strict=True)
    expected = [tiny.perplexity(*pair) for pair in pairs]
    assert model.perplexity(targets, contexts) == pytest.approx(expected, rel=1e-4)
    assert model.perplexity(targets[:1], contexts[:1]) == pytest.approx(expected[:1], rel=1e-4)
    if tiny.template != "encoder-decoder":
        sentences = [f"{context} {target}" for target, context in pairs]
        assert model.perplexity(sentences) == pytest.approx(list(map(tiny.perplexity, sentences)), rel=1e-4)


@pytest.mark.parametrize("tiny", WRITERS, indirect=True)
def test_greedy_answers_equal_the_reference(tiny, model):
    expected = [tiny.greedy(prompt, 6) for prompt in PROMPTS]
    answers = model.generate(PROMPTS, max_new_tokens=6)
    assert [a.text for a in answers] == tiny.tokenizer.batch_decode(expected, skip_special_tokens=True)
    assert [a.completion_tokens for a in answers] == list(map(len, expected))


@pytest.mark.parametrize("tiny", WRITERS, indirect=True)
def test_forced_choice_equals_plain_log_likelihoods(tiny, model):
    answers = [" 1", " 2", " a rock", " a rope or a cliff"]

    def likelihood(prompt, answer):
        if tiny.template == "encoder-decoder":
            return sum(tiny.logprobs(answer.strip(), prompt)[:-1])
        return sum(tiny.logprobs(answer.strip(), prompt, plain=True))

    found = model.forced_choice(PROMPTS[:5], [answers] * 5, cue=" is")
    for prompt, row in zip(PROMPTS, found, strict=False):
        assert row == pytest.approx([likelihood(f"{prompt} is", answer) for answer in answers], rel=1e-4)


@pytest.mark.parametrize("tiny", ["llama", "gpt2", "t5"], indirect=True)
def test_sampled_answers_that_end_at_different_times_do_not_depend_on_the_batch(tiny, model, monkeypatch):
    settings = {"max_new_tokens": 45, "temperature": 3.0, "seed": 1, "stop": ["e", "k"]}
    together = model.generate(PROMPTS, **settings)
    assert len({answer.completion_tokens for answer in together}) > 2
    assert model.generate(PROMPTS, **settings | {"seed": 2}) != together

    monkeypatch.setattr(engines, "FAST", [])
    plain = ml.load_model(tiny.folder)
    plain.cache = None
    assert together == [plain.generate([prompt], **settings)[0] for prompt in PROMPTS]


@pytest.mark.parametrize("tiny", ["llama"], indirect=True)
def test_long_answers_outgrow_their_first_room(tiny, model):
    expected = [tiny.greedy(prompt, 70) for prompt in PROMPTS[:2]]
    assert max(map(len, expected)) > 40
    answers = model.generate(PROMPTS[:2], max_new_tokens=70)
    assert [a.text for a in answers] == tiny.tokenizer.batch_decode(expected, skip_special_tokens=True)


@pytest.mark.parametrize("tiny", ["llama", "gpt2"], indirect=True)
@pytest.mark.parametrize("temperature", [0, 0.5])
def test_drafts_that_are_right_save_passes_and_wrong_ones_change_nothing(tiny, monkeypatch, temperature):
    settings, rng = {"max_new_tokens": 30, "temperature": temperature}, random.Random(0)
    plain, model = ml.load_model(tiny.folder, plain_path=True), ml.load_model(tiny.folder)
    plain.cache = model.cache = None
    passes, written, write = tokens_read_by(model._engine.network.get_input_embeddings()), {}, Writer.write

    def noting(writer, logits):
        written.setdefault(writer.prompt, writer.tokens)
        return write(writer, logits)

    def draft(_, writer, most, _lanes):
        ahead = written[writer.prompt][len(writer.tokens) :][: min(most, rng.randrange(7))]
        return [token if rng.random() < 0.85 else 5 for token in ahead]

    monkeypatch.setattr(Writer, "write", noting)
    expected = plain.generate(PROMPTS, **settings)
    monkeypatch.setattr(Drafts, "draft", draft)
    assert model.generate(PROMPTS, **settings) == expected
    assert len(passes) < 20 < max(answer.completion_tokens for answer in expected)


@pytest.mark.parametrize("tiny", FAMILIES, indirect=True)
def test_each_family_gets_the_engine_that_was_tested_for_it(tiny, request):
    model = ml.load_model(tiny.folder)
    assert (type(model._engine) in engines.FAST) == (request.node.callspec.params["tiny"] not in PLAIN_ONLY)


def test_no_family_is_fast_without_a_test():
    tested = {model_type for model_type, _, _ in FAMILIES.values()}
    assert {family for engine in engines.FAST for family in engine.families} <= tested


@pytest.mark.parametrize(
    ("tiny", "budget"), [("bert", 40), ("flan-t5", 40), ("gpt2", 400)], indirect=["tiny"]
)
def test_passes_side_by_side_equal_the_reference_and_leave_the_threads_as_they_were(tiny, budget, request):
    pairs = [(target, opening + context) for opening in ("", "So ", "Yet ") for target, context in PAIRS]
    # The reference comes first: its many small passes crawl if two threads wait for a busy core.
    expected = [tiny.perplexity(*pair) for pair in pairs]
    model = ml.load_model(tiny.folder, batch_tokens=budget)
    model.cache = None
    used = set()
    network = model._engine.network
    embeddings = network.encoder.embed_tokens if "-" in tiny.template else network.get_input_embeddings()
    embeddings.register_forward_hook(lambda *_: used.add(torch.get_num_threads()))
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    assert model.perplexity(*zip(*pairs, strict=True)) == pytest.approx(expected, rel=1e-4)
    assert (1 in used) == any(isinstance(module, PackedLinear) for module in network.modules())
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


def tokens_read_by(embeddings):
    read = []
    embeddings.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel()))
    return read


def distinct_prefixes(tiny, texts):
    return len({tuple(ids[:end]) for ids in map(tiny.ids, texts) for end in range(1, len(ids) + 1)})


@pytest.mark.parametrize("tiny", ["llama"], indirect=True)
def test_a_shared_prefix_is_read_once(tiny):
    model = ml.load_model(tiny.folder, batch_tokens=8)
    model.cache = None
    read = tokens_read_by(model._engine.network.get_input_embeddings())
    model.generate(PROMPTS[:4], max_new_tokens=1)
    assert sum(read) == distinct_prefixes(tiny, PROMPTS[:4])


def endings(answer):
    return [" 1", " a rock", f" {len(answer.text)} a rope"]


@pytest.mark.parametrize("tiny", WRITERS, indirect=True)
def test_writing_and_choosing_in_turns_equals_one_after_the_other(tiny, model):
    prompts = [*PROMPTS, PROMPTS[0]]
    answers, choices = model.generate_and_choose(
        list(map(Prompt, prompts)), Sampling.checked(4, 0, 0), endings
    )
    assert answers == model.generate(prompts, max_new_tokens=4)
    apart = model.forced_choice(prompts, list(map(endings, answers)))
    assert choices == [pytest.approx(row, rel=1e-4) for row in apart]


@pytest.mark.parametrize("tiny", ["llama"], indirect=True)
def test_a_choice_reads_only_the_last_token_of_a_prompt_again(tiny):
    model = ml.load_model(tiny.folder)
    model.cache = None
    read = tokens_read_by(model._engine.network.get_input_embeddings())
    assert len(tiny.ids(" a")) == len(tiny.ids(" is")) == 2
    model.generate_and_choose(list(map(Prompt, PROMPTS)), Sampling.checked(1, 0, 0), lambda _: [" a", " is"])
    assert sum(read) == distinct_prefixes(tiny, PROMPTS) + len(PROMPTS)


@pytest.mark.parametrize("tiny", ["t5"], indirect=True)
def test_a_choice_does_not_encode_a_prompt_again(tiny):
    model = ml.load_model(tiny.folder, batch_tokens=3)
    model.cache = None
    read = tokens_read_by(model._engine.network.encoder.embed_tokens)
    model.generate_and_choose(list(map(Prompt, PROMPTS)), Sampling.checked(1, 0, 0), endings)
    assert sum(read) == sum(len(tiny.ids(prompt)) for prompt in PROMPTS)


@pytest.mark.parametrize("tiny", ["llama"], indirect=True)
def test_a_choice_that_does_not_fit_is_reported_by_its_place_among_the_prompts(tiny):
    model = ml.load_model(tiny.folder, batch_tokens=1)
    model.generate(["A clue"], max_new_tokens=1)
    prompts = [Prompt("A clue"), Prompt("Granite" + " is" * 100), Prompt("A key")]
    with pytest.raises(ItemError, match="context holds") as refusal:
        model.generate_and_choose(prompts, Sampling.checked(1, 0, 0), lambda _: [" a" * 40])
    assert refusal.value.index == 1


@pytest.mark.parametrize(
    ("change", "halved"),
    [
        (lambda weight: weight, True),
        (lambda weight: weight * 1.001, False),
        (lambda weight: weight * 2**-20, False),
        (lambda weight: weight * 2**20, False),
    ],
)
def test_weights_are_held_in_16_bits_only_if_that_loses_nothing(change, halved):
    torch.manual_seed(0)
    weight, states = change(torch.randn(300, 64).bfloat16().float()), torch.randn(2, 7, 64)
    packing.pack_weights(layer := PackedLinear(weight, None))
    assert (layer.form == "float16") == halved
    error = layer(states) - states.double() @ weight.double().T
    assert error.abs().max() < 1e-5 * weight.abs().max()

"""Weights held in 16 bits give float32's results."""

import json
import re

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import tiny as families
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.models import engines, loading, memory
from metaphorlib.models.engines import causal, common, packing, widening
from metaphorlib.models.engines.packing import PackedLinear

TEXTS, CONTEXTS = ["a rock.", "cliffs ahead, and a thin rope."], ["Granite is", "Deadlines are"]
# These have no fast path, and each uses its weights in some way of its own.
OTHERS = {
    "gemma2": ("gemma2", "start", families.GEMMA),
    "olmo": ("olmo", "start", families.LLAMA),
    "mamba": ("mamba", "causal", {"hidden_size": 32, "num_hidden_layers": 1}),
}
ON_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


def halved(family, folder, dtype=torch.bfloat16):
    """A model that is saved in 16 bits, whose reference has the same values in float32."""
    tiny = Tiny(family, folder)
    saved = type(tiny.network).from_pretrained(folder, dtype=dtype)
    for name, weight in tiny.network.named_parameters():
        weight.copy_(weight.to(dtype))
        saved.get_parameter(name).data = weight.to(dtype)
    saved.save_pretrained(folder)
    return tiny


def expected_of(tiny):
    return pytest.approx(list(map(tiny.perplexity, TEXTS, CONTEXTS)), rel=1e-4)


def matrices_of(network):
    own = [widening.held(weight) for weight in network.parameters() if weight.dim() > 1]
    return own + [layer.matrix for layer in network.modules() if isinstance(layer, PackedLinear)]


@pytest.mark.parametrize("plain_path", [False, True])
@pytest.mark.parametrize(
    "family",
    ["gpt2", "gpt-j", "neox", "bloom", "mixtral", "gemma3", "bert", "modernbert", "flan-t5", *OTHERS],
)
def test_16_bit_weights_stay_so_and_give_the_results_of_float32(tmp_path, monkeypatch, family, plain_path):
    monkeypatch.setattr(families, "FAMILIES", families.FAMILIES | OTHERS)
    monkeypatch.setattr(widening, "_BLOCK", 1000)
    # As for a large model, whose weights are not packed at first.
    monkeypatch.setattr(engines, "LARGE", 0)
    tiny = halved(family, tmp_path, torch.float16 if family == "neox" else torch.bfloat16)
    model = ml.load_model(tmp_path, plain_path=plain_path, device_map="cpu")
    assert model.perplexity(TEXTS, CONTEXTS) == expected_of(tiny)
    assert {matrix.itemsize for matrix in matrices_of(model._engine.network)} == {2}
    assert "path" not in model.provenance()
    if tiny.template != "masked":
        [answer] = model.generate(CONTEXTS[:1], max_new_tokens=4)
        assert answer.text == tiny.tokenizer.decode(tiny.greedy(CONTEXTS[0], 4), skip_special_tokens=True)


def test_hidden_states_of_16_bit_weights_are_those_of_float32(tmp_path):
    tiny = halved("llama", tmp_path)
    found = ml.load_model(tmp_path).hidden_states(["Granite is"]).layers[0, -1]
    expected = tiny.network.model(torch.tensor([tiny.ids("Granite is")])).last_hidden_state[0, -1]
    assert found == pytest.approx(expected.numpy(), rel=2e-3, abs=1e-3)


def test_constants_in_float32_beside_16_bit_weights_change_nothing(tmp_path):
    tiny, file = halved("llama", tmp_path), tmp_path / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(file).items()}
    save_file(weights | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(4)}, file)
    model = ml.load_model(tmp_path, plain_path=True, device_map="cpu")
    assert model.perplexity(TEXTS, CONTEXTS) == expected_of(tiny)
    assert {matrix.itemsize for matrix in matrices_of(model._engine.network)} == {2}


def test_a_configuration_that_claims_16_bits_does_not_round_the_weights(tmp_path):
    tiny, file = Tiny("llama", tmp_path), tmp_path / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"dtype": "bfloat16"}))
    assert ml.load_model(tmp_path).perplexity(TEXTS, CONTEXTS) == expected_of(tiny)


@pytest.mark.skipif(not ON_X86, reason="Weights are packed for x86 processors only.")
def test_a_large_model_is_packed_once_it_has_written_for_a_while(tmp_path, monkeypatch):
    for module in (engines, causal, common):
        monkeypatch.setattr(module, "LARGE", 0)
    monkeypatch.setattr(packing, "_PART", 2000)
    tiny, model = halved("qwen2", tmp_path), ml.load_model(tmp_path, device_map="cpu")
    head = model._engine.head
    assert model.perplexity(TEXTS, CONTEXTS) == expected_of(tiny) and head.form == "unpacked"
    [answer] = model.generate(CONTEXTS[:1], max_new_tokens=60)
    assert answer.text == tiny.tokenizer.decode(tiny.greedy(CONTEXTS[0], 60), skip_special_tokens=True)
    assert head.form == "float16" and len(head.matrix) > 1


@pytest.mark.parametrize(("fast_mkl", "form"), [(True, "unpacked"), (False, "float16")])
def test_full_passes_pack_a_large_model_only_where_mkl_is_slow(tmp_path, monkeypatch, fast_mkl, form):
    for module in (engines, causal, common):
        monkeypatch.setattr(module, "LARGE", 0)
    monkeypatch.setattr(causal, "MKL_IS_FASTER", fast_mkl)
    monkeypatch.setattr(causal, "_FULL_PASS", 1)
    tiny, model = halved("qwen2", tmp_path), ml.load_model(tmp_path, device_map="cpu")
    model.cache = None
    for count in range(causal._PASSES_BEFORE_PACKING):
        model.perplexity([f"It is {count}."])
    assert model._engine.head.form == form
    assert model.perplexity(TEXTS, CONTEXTS) == expected_of(tiny)


@pytest.mark.parametrize("family", ["gpt2", "bert", "flan-t5"])
def test_bfloat16_rounds_only_the_weights_on_a_processor_that_cannot_multiply_it(
    tmp_path, monkeypatch, family
):
    monkeypatch.setattr(loading, "_multiplies_bfloat16", lambda: False)
    Tiny(family, tmp_path / "whole")
    model = ml.load_model(tmp_path / "whole", dtype="bfloat16", device_map="cpu")
    assert model.perplexity(TEXTS, CONTEXTS) == expected_of(halved(family, tmp_path / "rounded"))
    assert model.provenance()["precision"] == "bfloat16, computed in float32"


@pytest.mark.parametrize("family", ["llama", "bert", "flan-t5"])
def test_bfloat16_is_used_throughout_where_the_device_has_it(tmp_path, monkeypatch, family):
    monkeypatch.setattr(loading, "_multiplies_bfloat16", lambda: True)
    tiny, model = Tiny(family, tmp_path), ml.load_model(tmp_path, dtype="bfloat16")
    expected = tiny.perplexity(TEXTS[0], CONTEXTS[0])
    assert model.perplexity(TEXTS[:1], CONTEXTS[:1]) == pytest.approx([expected], rel=0.2)
    assert model._engine.network.dtype == torch.bfloat16 and "path" not in model.provenance()


def test_a_dry_run_tells_the_memory_of_the_weights_as_they_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "load_network", None)
    Tiny("llama", tmp_path)
    file, needs = tmp_path / "config.json", {}
    # Without the weights' files, as for a model that has not been fetched.
    (tmp_path / "model.safetensors").unlink()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"intermediate_size": 10**9 // (2 * 3 * 32)}))
    for options in ({}, {"dtype": "bfloat16"}, {"quantize": "8bit"}):
        with (model := ml.load_model(tmp_path, device_map="cpu", **options)).dry_run() as pending:
            model.perplexity(TEXTS)
        needs[str(*options)] = float(re.search(r"about ([\d.]+) GB", pending.memory)[1])
    beside = memory._WORKING_BYTES / 1e9
    assert needs == pytest.approx({"": 4 + beside, "dtype": 2 + beside, "quantize": 1 + beside})


def test_a_dry_run_for_a_device_that_is_elsewhere_still_counts(tmp_path):
    Tiny("llama", tmp_path)
    with (model := ml.load_model(tmp_path, device_map="cuda:99")).dry_run() as pending:
        model.perplexity(TEXTS)
    assert (pending.requests, pending.memory) == (2, "")


def test_a_dry_run_of_a_hub_model_goes_by_its_saved_16_bits():
    model = ml.load_model("HuggingFaceTB/SmolLM2-135M-Instruct", device_map="cpu")
    model.cache = None
    with model.dry_run() as pending:
        model.perplexity(TEXTS)
    # 135 million weights and a copy of the 28 million embeddings, at two bytes each.
    assert f"about {(2 * 163e6 + memory._WORKING_BYTES) / 1e9:.1f} GB" in pending.memory

"""Against `transformers serve`, with the served model run directly as the reference."""

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from metaphorlib.errors import ItemError, MetaphorlibError, UnsupportedError
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.server import ServerModel

pytest_plugins = ["support.real_server"]


def load(name, **options):
    return ServerModel(name, ModelOptions(**options))


def greedy(name, lay_out, budget):
    name = name.removeprefix("openai:")
    tokenizer = AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(lay_out(tokenizer), return_tensors="pt")
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    length = inputs.input_ids.shape[1]
    new = network.generate(**inputs, max_new_tokens=budget, do_sample=False)[0, length:]
    return tokenizer.decode(new, skip_special_tokens=True), length, len(new)


def test_chat_gives_the_models_own_answer(real_server):
    prompts = ["What is a metaphor?", "What is the capital of France?", "Name a colour."]
    answers = load(real_server).generate(prompts, system="Be exact.", max_new_tokens=7)
    messages = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": prompts[0]}]
    expected = greedy(
        real_server, lambda t: t.apply_chat_template(messages, add_generation_prompt=True, tokenize=False), 7
    )
    assert (answers[0].text, answers[0].prompt_tokens, answers[0].completion_tokens) == expected
    assert (answers[0].finish, answers[0].omitted) == (
        "length",
        ("min_p", "repeat_penalty", "repetition_penalty", "top_k"),
    )
    assert "Paris" in answers[1].text


def test_completions_continue_the_text_up_to_a_stop_string(real_server):
    model = load(real_server, endpoint="completions")
    text, *_ = greedy(real_server, lambda _: "One, two, three,", 5)
    assert model.generate(["One, two,"], cue=" three,", max_new_tokens=5)[0].text == text
    (stopped,) = model.generate(["One, two, three,"], max_new_tokens=5, stop=[","])
    assert (stopped.text, stopped.finish) == (text[: text.index(",")], "stop")


def test_it_is_refused_for_scoring(real_server):
    with pytest.raises(UnsupportedError, match="no log-probabilities for the prompt"):
        load(real_server, endpoint="completions").perplexity(["Deadlines are cliffs."])


def test_a_prompt_past_its_context_is_named_with_both_numbers(real_server):
    with pytest.raises(ItemError, match=r"Item 1 .* does not fit .* 90\d\d tokens.* 8192"):
        load(real_server).generate(["word " * 9000])


def test_a_wrong_name_or_path_is_explained(real_server, real_server_url, monkeypatch):
    with pytest.raises(MetaphorlibError, match=r"misspelt.*SmolLM2"):
        load("openai:misspelt").generate(["Hello"])
    monkeypatch.setenv("OPENAI_BASE_URL", real_server_url.removesuffix("/v1"))
    with pytest.raises(MetaphorlibError, match="usually ends in /v1"):
        load(real_server).generate(["Hello"])

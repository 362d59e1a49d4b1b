"""Against `transformers serve`, with the served model run directly as the reference."""

import json

import pytest
from support.command import executed, in_process, small_book
from transformers import AutoModelForCausalLM, AutoTokenizer

from metaphorlib.errors import ItemError, MetaphorlibError, UnsupportedError
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.server import ServerModel
from metaphorlib.studies import summaries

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


def test_the_prompting_chapters_run_through_a_real_server_and_in_4_bit(tmp_path, real_server):
    entry = '[[run]]\nmodel = "{}"\nchapters = {}\nlimit = 1\n{}\n'
    short = "parameters = { max_new_tokens = 2 }"
    one_shot = 'parameters = { conditions = "qud", shots = 1, orders = 1, max_new_tokens = 20 }'
    study = [
        entry.format(real_server, '["rq1_identification"]', f'data = ["cardillo"]\n{short}'),
        entry.format(real_server, '["cot_paraphrase"]', f'endpoint = "completions"\n{one_shot}'),
        entry.format("google/flan-t5-small", '["rq2_choice"]', f'quantize = "4bit"\n{short}'),
    ]
    book = small_book(tmp_path, "".join(study))
    in_process("build", cwd=book, site=False)
    for chapter, methods in [("rq1_identification", 1), ("cot_paraphrase", 1), ("rq2_choice", 3)]:
        (file,) = (book / "results" / chapter).iterdir()
        assert len({row[1] for row in summaries.read(file)["rows"]}) == methods
        assert "in prompts" in executed(book)[file.stem]
        assert ("On a server" in executed(book)[file.stem]) == (methods == 1)
    assert "Quantised to 4 bits" in executed(book)[file.stem]
    assert json.loads(file.read_text())["provenance"]["options"] == {"quantize": "4bit"}

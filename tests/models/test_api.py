"""What is sent, how replies are read, and how faults are reported."""

import base64
import os
import socket
import traceback
from pathlib import Path

import pytest
from support.cache import cached_outputs
from support.stub_server import chat, completion, error, prompt_of, shout, stub_server

from metaphorlib.errors import ItemError, MetaphorlibError, UnsupportedError
from metaphorlib.models.base import Pending
from metaphorlib.models.messages import Answer
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.server import ServerModel, connection

KEY = "made-up-key-0123456789abcdef"
PROMPTS = [f"prompt {number}" for number in range(20)]


@pytest.fixture(autouse=True)
def stub():
    with stub_server() as server:
        yield server


def load(name="openai:stub", **options):
    return ServerModel(name, ModelOptions(**options))


def user(text):
    return {"role": "user", "content": text}


def test_a_chat_request_and_its_answer(stub):
    answers = load("openai:org/name:8b").generate(["Pick."], cue=" Answer:", system="Be brief.", stop=["\n"])
    assert answers == [Answer("PICK. ANSWER:", "stop", 11, 3)]
    assert stub.paths == ["/v1/chat/completions"]
    messages = [{"role": "system", "content": "Be brief."}, user("Pick. Answer:")]
    asked = {"model": "org/name:8b", "messages": messages, "max_tokens": 64, "temperature": 0}
    whole = {"top_p": 1, "top_k": -1, "min_p": 0, "frequency_penalty": 0, "presence_penalty": 0}
    whole |= {"repetition_penalty": 1, "repeat_penalty": 1}
    assert stub.bodies == [asked | whole | {"logprobs": True, "top_logprobs": 20}]


def test_without_chat_everything_is_one_user_message(stub):
    load().generate(["Pick."], cue=" Answer:", system="Be brief.", chat=False)
    assert stub.bodies[0]["messages"] == [user("Be brief.\n\nPick. Answer:")]


def test_completions_keep_the_system_prompt_and_every_stop_string(stub):
    (answer,) = load(endpoint="completions").generate(
        ["Pick."], cue=" Answer:", system="Be brief.", stop=["1", "2", "3", "4", "PICK"]
    )
    assert stub.paths == ["/v1/completions"]
    assert stub.prompts == ["Be brief.\n\nPick. Answer:"]
    assert stub.bodies[0]["stop"] == ["1", "2", "3", "4"]
    assert answer.text == "BE BRIEF.\n\n"


def test_the_seed_and_the_prompt_fix_the_draw(stub):
    model = load()
    model.cache = None
    for prompt, seed in [("a", 1), ("a", 1), ("b", 1), ("a", 2)]:
        model.generate([prompt], temperature=0.7, seed=seed)
    seeds = [body["seed"] for body in stub.bodies]
    assert seeds[0] == seeds[1] and len(set(seeds)) == 3


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat("one; two. three", "length"), Answer("one", "stop", 11, 3)),
        (chat("cut of", "length"), Answer("cut of", "length", 11, 3)),
        (chat("cut of", "model_length"), Answer("cut of", "length", 11, 3)),
        (chat("; two"), Answer("", "stop", 11, 3)),
        (chat(None, refusal="No. Sorry."), Answer("No. Sorry.", "refusal", 11, 3)),
        (chat(None, "content_filter"), Answer("", "refusal", 11, 3)),
        (error(400, "The prompt was filtered.", code="content_filter"), Answer("", "refusal")),
        (chat("uncounted", usage=None), Answer("uncounted")),
    ],
)
def test_how_an_answer_ended_is_reported_and_cached(stub, reply, expected):
    stub.reply = lambda body: reply
    assert [load().generate(["a"], stop=[".", ";"]) for _ in range(2)] == [[expected]] * 2
    assert len(stub.bodies) == 1


def test_an_empty_completion_is_not_taken_for_reasoning(stub):
    stub.reply = lambda body: completion("", "length")
    assert load(endpoint="completions").generate(["a"]) == [Answer("", "length", 11, 3)]


def test_abilities_follow_the_endpoint(stub):
    assert load().abilities == {"generate"}
    assert load(endpoint="completions").abilities == {"generate", "score"}
    with pytest.raises(UnsupportedError, match="completions endpoint"):
        load().perplexity(["A text."])
    with pytest.raises(MetaphorlibError, match="openai:NAME"):
        load("openai:")
    assert not stub.bodies


def test_the_cache_tells_servers_models_and_endpoints_apart(stub, monkeypatch):
    for model in [load(), load(concurrency=2), load("openai:other"), load(endpoint="completions")]:
        model.generate(["a"])
    assert len(stub.bodies) == 3
    for url, requests in [(f"{stub.url}/", 3), (f"{stub.url}?token=abc", 3), (f"{stub.url}/beta", 4)]:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        load().generate(["a"])
        assert len(stub.bodies) == requests


def test_only_a_request_to_openai_needs_a_key(stub, monkeypatch):
    load().generate(["cached"])
    monkeypatch.setattr(connection, "_OPENAI", stub.url)
    model = load()
    assert model.generate(["cached"])[0].text == "CACHED"
    with pytest.raises(MetaphorlibError, match="Set OPENAI_API_KEY"):
        model.generate(["new"])
    with model.dry_run() as pending:
        model.generate(["cached", "new"])
    assert pending == Pending(requests=1, characters=3, new_tokens=64)
    assert stub.prompts == ["cached"]

    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    model.generate(["new"])
    assert stub.authorizations[-1] == f"Bearer {KEY}"


def test_a_miscopied_key_is_named_but_not_shown(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    with pytest.raises(MetaphorlibError, match="Copy the key again") as caught:
        load().generate(["a"])
    assert KEY not in str(caught.value) and not stub.bodies


@pytest.mark.parametrize(
    "url", ["127.0.0.1:{port}/v1", "http://me:12/secret@127.0.0.1:{port}", "http://[secret"]
)
def test_a_malformed_address_is_refused_but_not_shown(stub, monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url.format(port=stub.server_port))
    with pytest.raises(MetaphorlibError, match="must be an address") as caught:
        load()
    assert "secret" not in str(caught.value)


def test_credentials_in_the_address_reach_the_server_and_nothing_else(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url.replace("//", "//ada:p%40ss@") + "?token=query-secret")
    basic = base64.b64encode(b"ada:p@ss").decode()
    stub.reply = lambda body: error(400, f"Bad: ada, p@ss, {stub.paths[0]}, {stub.authorizations[0]}")
    model = load()
    with pytest.raises(MetaphorlibError) as caught:
        model.generate(["a"])
    assert stub.paths == 2 * ["/v1/chat/completions?token=query-secret"]
    assert stub.authorizations == 2 * [f"Basic {basic}"]
    assert model.provenance() == {"architecture": "causal", "server": stub.url}
    assert not [secret for secret in ["ada", "p@ss", "query-secret", basic] if secret in str(caught.value)]


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (error(401, f"Incorrect key {KEY[:12]}***"), "did not accept the key", 1),
        (error(403, f"Not for {KEY}"), "denies access", 6),
        (error(404, f"No model for {KEY}", code="model_not_found"), "has no model 'stub'", 1),
        (error(429, f"{KEY} is spent", code="insufficient_quota"), "quota .* is used up", 1),
        (error(429, f"{KEY} is spent", type="insufficient_quota"), "quota .* is used up", 1),
        (error(429, f"Slow down, {KEY}"), "Lower the concurrency", 3),
        (error(400, f"{'x' * 385} {KEY}"), "rejected a request", 6),
        (error(400, "Invalid 'temperature': above the maximum"), "above the maximum", 6),
        ((422, {"detail": [{"msg": KEY}]}), "rejected a request", 6),
        ((502, f"<h1>Bad gateway for {KEY}</h1>".encode()), "status 502", 9),
        ((200, f"<html>Sign in, {KEY}</html>".encode()), "other than an answer", 3),
        (error(200, "Upstream failed"), "Upstream failed", 9),
        ((200, {"choices": []}), "other than an answer", 3),
        (chat("half", "abort"), "broke off", 9),
        (chat("The answer is", "insufficient_system_resource"), "broke off", 9),
    ],
)
def test_a_fault_of_every_request_soon_stops_the_run_and_hides_the_key(
    stub, monkeypatch, reply, message, requests
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    stub.reply = lambda body: reply
    model = load()
    with pytest.raises(MetaphorlibError, match=message) as caught:
        model.generate(PROMPTS)
    assert len(stub.bodies) == requests
    assert KEY[:12] not in "".join(traceback.format_exception(caught.value))
    assert not cached_outputs(model.name)


def test_a_key_repeated_in_an_answer_stays_out_of_the_cache(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    stub.reply = lambda body: chat(f"You sent {KEY}")
    assert load().generate(["a"])[0].text == "You sent [hidden]"
    assert KEY.encode() not in Path(os.environ["METAPHORLIB_CACHE"], "outputs.sqlite").read_bytes()


def test_an_unreachable_server_is_named(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        with pytest.raises(MetaphorlibError, match=f"No answer from {url}"):
            load().generate(PROMPTS)


def test_passing_faults_are_retried(stub):
    faults = [error(429, "Slow down"), error(503, "Busy"), chat("C", "insufficient_system_resource")]
    script = iter([None, chat("A"), *faults, chat("B")])
    stub.reply = lambda body: next(script)
    assert [answer.text for answer in load().generate(["a", "b"])] == ["A", "B"]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Limit 4096, got 5000.", code="context_length_exceeded"),
        (400, {"message": "This model's maximum context length is 4096 tokens; you asked for 5000."}),
    ],
)
def test_a_prompt_past_the_context_is_named_with_both_numbers(stub, refusal):
    load().generate(["cached"])
    stub.reply = lambda body: refusal if prompt_of(body) == "long" else shout(body)
    with pytest.raises(ItemError, match=r"Item 3 \('long'\) does not fit .*4096.*5000"):
        load().generate(["cached", "short", "long"])


def reasoner(thinking, out_of_budget=None):
    def reply(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        for name in ["temperature", "seed", "stop"]:
            if name in body:
                return error(400, f"'{name}' is not supported with this model.", param=name)
        if body["messages"][0]["role"] == "system":
            return error(400, "Unsupported value: 'messages[0].role' does not support 'system'.")
        if (budget := body["max_completion_tokens"]) < thinking:
            return out_of_budget or chat("", "length", (10, budget), reasoning_tokens=budget)
        return chat("B\nbecause", usage=(10, thinking + 3), reasoning_tokens=thinking)

    return reply


def test_a_reasoning_model_is_learnt_once(stub):
    stub.reply = reasoner(thinking=500)
    model = load()
    settings = {"max_new_tokens": 40, "temperature": 0.5, "stop": ["\n"], "system": "Be brief."}
    answers = model.generate(PROMPTS[:10], **settings) + model.generate(PROMPTS[10:], **settings)
    omitted = ("max_new_tokens", "max_tokens", "seed", "system", "temperature")
    assert answers == [Answer("B", "stop", 20, 543, omitted)] + [Answer("B", "stop", 10, 503, omitted)] * 19
    assert len(stub.bodies) == len(PROMPTS) + len(omitted)
    assert all(prompt.startswith("Be brief.\n\n") for prompt in stub.prompts[-20:])


@pytest.mark.parametrize(
    "out_of_budget",
    [
        chat(None, "length"),
        chat("B", "length", reasoning_tokens=39),
        chat("B", "length", reasoning_content="Hmm"),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
@pytest.mark.parametrize(("thinking", "finish"), [(500, "stop"), (10**6, "length")])
def test_reasoning_gets_more_room_once(stub, out_of_budget, thinking, finish):
    stub.reply = reasoner(thinking, out_of_budget)
    answers = load().generate(["a", "b"], max_new_tokens=40)
    assert [answer.finish for answer in answers] == [finish] * 2
    assert [body["max_completion_tokens"] for body in stub.bodies[-3:]] == [40, 8232, 8232]


def test_a_setting_refused_in_every_form_ends_the_run(stub):
    stub.reply = lambda body: error(400, "Unsupported parameter: max_tokens")
    with pytest.raises(MetaphorlibError, match="Unsupported parameter"):
        load().generate(PROMPTS)
    assert len(stub.bodies) == 1 + 3

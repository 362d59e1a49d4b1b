"""Only real answers are cached, and only one model's under one name."""

import math

import pytest
from support.cache import cached_outputs
from support.stub_server import chat, error, prompt_of, shout, stub_server

import metaphorlib as ml
from metaphorlib.models.cache import SCORER, key_of
from metaphorlib.models.messages import PROMPT_CUT, Answer, Prompt, Sampling
from metaphorlib.models.server.cache import holding_non_answers

LONG = "word " * 40


@pytest.fixture(autouse=True)
def stub():
    with stub_server() as server:
        yield server


def load(**options):
    return ml.load_model("openai:stub", **options)


def texts(prompts, **options):
    return [answer.text for answer in load(**options).generate(prompts)]


def sure_of_2(**settings):
    status, reply = chat("2", **settings)
    rivals = [{"token": "2", "logprob": -0.5}, {"token": "1", "logprob": -1.5}]
    reply["choices"][0]["logprobs"] = {"content": [{"token": "2", "top_logprobs": rivals}]}
    return status, reply


def choices(prompts):
    sampling = Sampling.checked(4, 0, 0)
    return load().generate_and_choose(list(map(Prompt, prompts)), sampling, lambda _: ["1", "2"])[1]


def answering_as(name):
    def reply(body):
        status, content = chat(f"{name}: {prompt_of(body)}")
        return status, content | {"model": name}

    return reply


@pytest.mark.parametrize("content", [None, "", " \n", "<think>Hm</think>"])
def test_an_empty_reply_is_retried_and_never_cached(stub, content):
    script = iter([chat(content)] * 4 + [chat("B")])
    stub.reply = lambda _: next(script)
    [empty], [mended], [cached] = (load().generate(["a"]) for _ in range(3))
    assert (empty.finish, empty.completion_tokens) == ("null", 9)
    assert mended == cached and (mended.text, mended.completion_tokens) == ("B", 6)


def test_a_server_that_sends_only_empty_replies_is_asked_less_often(stub):
    stub.reply = lambda _: chat("")
    load(concurrency=1).generate(list("abcde"))
    assert "".join(stub.prompts) == "aaabbbcccddee"


def test_one_command_pays_once_for_what_is_no_answer_and_the_next_asks_again(stub):
    stub.reply = lambda body: {"b": chat(""), LONG: chat("X", usage=(9, 1))}.get(prompt_of(body), shout(body))
    with holding_non_answers():
        assert texts(["a", "b", LONG]) == texts(["a", "b", LONG]) == ["A", "", "X"]
        with (model := load()).dry_run() as pending:
            model.generate(["a", "b", LONG])
    assert (len(stub.bodies), pending.requests) == (5, 2)
    stub.reply = shout
    assert texts(["a", "b", LONG]) == ["A", "B", LONG.upper()] and len(stub.bodies) == 7


@pytest.mark.parametrize("second_scorer", [False, True])
@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ({"text": "old"}, "old"),
        ({"text": "", "finish": "refusal"}, ""),
        ({"text": ""}, "A"),
        ({"text": "", "finish": "null"}, "A"),
        ({"text": "old", "omitted": [PROMPT_CUT]}, "A"),
    ],
)
def test_what_an_old_cache_holds_is_asked_again_only_if_it_is_no_answer(stub, old, expected, second_scorer):
    identity = {"model": "openai:stub", "server": stub.url, "endpoint": "chat"}
    shared = key_of("generate", identity, {"max_new_tokens": 64, "temperature": 0.0, "seed": 0, "stop": []})
    key = key_of(shared, {"text": "a", "cue": "", "system": None, "chat": True})
    value = {"finish": "stop", "prompt_tokens": 1, "completion_tokens": 1, "omitted": []} | old
    load().cache.put("openai:stub", {key_of(key, SCORER) if second_scorer else key: value})
    assert texts(["a"]) == texts(["a"]) == [expected]
    assert len(stub.bodies) == (1 if expected == "A" else 0)


def test_a_reply_without_logprobs_is_retried_and_then_lacks_only_its_own_choice(stub):
    def reply(body):
        prompt = prompt_of(body)
        unlucky = prompt == "never" or (prompt == "late" and stub.prompts.count("late") == 1)
        return chat("2") if unlucky else sure_of_2()

    stub.reply = reply
    for _ in range(2):
        late, fine, never = choices(["late", "fine", "never"])
        assert late == fine == pytest.approx([-1.5, -0.5]) and all(map(math.isnan, never))
        assert sorted(stub.prompts) == ["fine", "late", "late", "never", "never"]


def test_a_failed_retry_keeps_the_written_answer(stub):
    script = iter([sure_of_2(), chat("1")])
    stub.reply = lambda _: next(script, error(400, "No"))
    assert load().generate(["a", "b"])[1] == Answer("1", "stop", 11, 3)


def test_a_cut_prompt_has_no_forced_choice_until_the_context_is_mended(stub):
    stub.reply = lambda _: sure_of_2(usage=(9, 1))
    short, long = choices(["short", LONG])
    assert short == pytest.approx([-1.5, -0.5]) and all(map(math.isnan, long))
    assert all(map(math.isnan, load().forced_choice([LONG], [["1", "2"]])[0]))
    stub.reply = lambda _: sure_of_2()
    assert choices(["short", LONG]) == [short, short]


@pytest.mark.parametrize(
    ("words", "is_cut", "requests"), [(1900, False, 1), (2044, False, 2), (2100, True, 2)]
)
def test_a_small_cut_is_found_by_sending_a_longer_prompt(stub, words, is_cut, requests):
    stub.reply = lambda body: chat("B", usage=(min(2048, len(prompt_of(body).split())), 1))
    [answer] = load().generate(["word " * words])
    assert (PROMPT_CUT in answer.omitted, len(stub.bodies)) == (is_cut, requests)


def test_another_models_answers_are_refused_or_kept_apart(stub, capsys):
    stub.reply = answering_as("old.gguf")
    texts(["a"])
    stub.reply = answering_as("new.gguf")
    with pytest.raises(ml.MetaphorlibError, match=r"stands for 'old\.gguf'.* --revision=new\.gguf"):
        texts(["a", "b", "c"])
    assert texts(["a", "b"], revision="new.gguf") == ["new.gguf: a", "new.gguf: b"]
    with pytest.raises(ml.MetaphorlibError, match=r"'new\.gguf' answered"):
        texts(["a"], revision="third.gguf")

    stub.reply, stub.bodies = None, []
    assert texts(["a"]) == texts(["a"], revision="old.gguf") == ["old.gguf: a"] and not stub.bodies
    assert "openai:stub stands for 'old.gguf'" in capsys.readouterr().err
    runs = [ml.Run("rq2_choice", load(revision=one), data="starter-analogies") for one in (None, "new.gguf")]
    assert [run.provenance()["answered_by"] for run in runs] == ["old.gguf", "new.gguf"]
    assert runs[0].id != runs[1].id


def test_a_change_of_model_within_a_run_stops_it(stub):
    stub.reply = lambda body: answering_as("first" if prompt_of(body) == "a" else "second")(body)
    with pytest.raises(ml.MetaphorlibError, match="'second' answered"):
        texts(["a", "b"])
    assert [value["text"] for value in cached_outputs("openai:stub").values()] == ["first: a"]


def test_the_page_names_the_model_that_answered_and_owns_up_to_unnamed_answers(stub, monkeypatch):
    shown = []
    monkeypatch.setattr(ml.page.notices, "emit", lambda *forms: shown.append(forms[0]))
    monkeypatch.setattr(ml.page.prose, "emit", lambda *forms: shown.append(forms[0]))

    def page(limit):
        shown.clear()
        run = ml.Run("rq2_choice", "openai:stub", data="starter-analogies", limit=limit)
        name, trials = run.id, run.trials()
        ml.page.opening(run)
        ml.page.provenance(run, trials)
        assert name == ml.Run("rq2_choice", "openai:stub", data="starter-analogies", limit=limit).id
        return " ".join(shown)

    stub.reply = lambda _: chat("2")
    assert "not recorded" in page(1)
    stub.reply = lambda _: (200, chat("2")[1] | {"model": "<b>real</b>"})
    markup = page(2)
    assert "<dt>Answered by</dt><dd>&lt;b&gt;real" in markup and "<b>real" not in markup
    assert "may be another model" in markup

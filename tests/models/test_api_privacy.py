"""Where keys, headers and stimuli go. Other hosts are imitated in this process, and nothing connects."""

import json
import socket
from functools import partial

import httpx2
import openai
import pytest
from support.stub_server import chat, error, stub_server

import metaphorlib as ml

OPENAI, OPENROUTER = "https://api.openai.com/v1", "https://openrouter.ai/api/v1"
KEY, KEY_OF_OPENAI = "made-up-key-0123456789", "sk-proj-made-up-0123456789"


class Hosts:
    """Stands for every host. `reply(body)` gives a status, JSON and perhaps headers."""

    def __init__(self, monkeypatch):
        self.requests, self.reply, self._monkeypatch = [], lambda _: chat("B"), monkeypatch

    def __call__(self, request):
        self.requests.append(request)
        status, content, *headers = self.reply(json.loads(request.content))
        content = content | {"usage": None}
        return httpx2.Response(status, json=content, headers=dict(headers))

    def ask(self, url, prompts=("a",), **environment):
        for name, value in {"OPENAI_BASE_URL": url, **environment}.items():
            self._monkeypatch.setenv(name, value)
        return ml.load_model("openai:any").generate(prompts)


@pytest.fixture
def hosts(monkeypatch, tmp_path):
    for name in ("OPENAI_API_KEY", "METAPHORLIB_API_KEY", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path))
    for owner, name in [(socket, "getaddrinfo"), (socket.socket, "connect")]:
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("A connection was about to be opened."))
    transport = httpx2.MockTransport(found := Hosts(monkeypatch))
    monkeypatch.setattr(openai, "DefaultHttpxClient", partial(openai.DefaultHttpxClient, transport=transport))
    return found


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (OPENAI, {KEY_OF_OPENAI, "org-mine", "proj-mine"}),
        ("https://eu.api.openai.com/v1", {KEY_OF_OPENAI, "org-mine", "proj-mine"}),
        ("http://localhost:8000/v1", {KEY_OF_OPENAI}),
        ("http://[::1]:8000/v1", {KEY_OF_OPENAI}),
        ("https://api.openai.com.example/v1", set()),
        ("http://api.openai.com/v1", set()),
        (OPENROUTER, set()),
    ],
)
def test_an_openai_account_is_shown_to_no_other_host(hosts, url, expected):
    account = {"OPENAI_API_KEY": KEY_OF_OPENAI, "OPENAI_ORG_ID": "org-mine", "OPENAI_PROJECT_ID": "proj-mine"}
    account["OPENAI_ADMIN_KEY"] = "sk-admin-mine"
    hosts.ask(url, **account)
    headers = " ".join(hosts.requests[0].headers.values())
    assert {secret for secret in account.values() if secret in headers} == expected


@pytest.mark.parametrize(
    ("url", "environment", "sent"),
    [
        ("https://lab.example/v1", {"OPENAI_API_KEY": KEY}, KEY),
        ("https://lab.example/v1", {"METAPHORLIB_API_KEY": KEY_OF_OPENAI}, KEY_OF_OPENAI),
        ("https://lab.example/v1", {"OPENAI_API_KEY": KEY_OF_OPENAI, "METAPHORLIB_API_KEY": KEY}, KEY),
        (OPENAI, {"OPENAI_API_KEY": KEY_OF_OPENAI, "METAPHORLIB_API_KEY": KEY}, KEY_OF_OPENAI),
        ("http://lab.example/v1", {"OPENAI_API_KEY": KEY, "METAPHORLIB_API_KEY": KEY}, "none"),
        ("http://127.0.0.1.example/v1", {"OPENAI_API_KEY": KEY}, "none"),
        ("http://192.0.2.1/v1", {"OPENAI_API_KEY": KEY}, "none"),
    ],
)
def test_which_key_is_sent(hosts, url, environment, sent):
    hosts.ask(url, **environment)
    assert hosts.requests[0].headers["Authorization"] == f"Bearer {sent}"


@pytest.mark.parametrize(
    ("url", "advice"), [("http://lab.example", "plain http"), ("https://lab.example", "METAPHORLIB_API_KEY")]
)
def test_a_server_that_wants_a_withheld_key_is_explained(hosts, url, advice):
    hosts.reply = lambda _: error(401, "No key")
    with pytest.raises(ml.MetaphorlibError, match=f"wants a key.*{advice}"):
        hosts.ask(url, OPENAI_API_KEY=KEY_OF_OPENAI)


@pytest.mark.parametrize(
    ("url", "environment"),
    [
        ("http://ada:secret@lab.example/v1", {}),
        ("http://lab.example/v1?token=secret", {}),
        ("http://lab.example/v1", {"OPENAI_CUSTOM_HEADERS": "Authorization: secret"}),
    ],
)
def test_no_other_credential_crosses_plain_http(hosts, url, environment):
    with pytest.raises(ml.MetaphorlibError, match="plain http") as caught:
        hosts.ask(url, **environment)
    assert not hosts.requests and "secret" not in str(caught.value)


def test_a_redirect_is_named_and_not_followed(hosts):
    hosts.reply = lambda _: (307, {}, ("Location", "https://other.example/v1?token=secret"))
    with pytest.raises(ml.MetaphorlibError, match=r'redirects to "https://other\.example/v1"'):
        hosts.ask("https://lab.example/v1")
    assert [request.url.host for request in hosts.requests] == ["lab.example"]


def test_a_request_to_this_machine_goes_through_no_proxy(monkeypatch):
    with stub_server() as proxy, stub_server() as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        ml.load_model("openai:any").generate(["a"])
    assert (server.prompts, proxy.prompts) == (["a"], [])


def test_only_openrouter_is_told_how_to_route(hosts):
    for url in (OPENROUTER, "https://notopenrouter.ai/v1"):
        hosts.ask(url)
    routed, other = (json.loads(request.content) for request in hosts.requests)
    assert routed == other | {
        "plugins": [{"id": "context-compression", "enabled": False}],
        "transforms": [],
        "provider": {"require_parameters": True, "data_collection": "deny"},
    }


def test_openrouter_keeps_the_settings_that_matter_most_and_never_allows_collection(hosts):
    refusal = error(404, "No endpoints found that can handle the requested parameters.")
    hosts.reply = lambda body: refusal if "min_p" in body or "presence_penalty" in body else chat("B")
    answers = hosts.ask(OPENROUTER, ["a", "b"])
    last = json.loads(hosts.requests[-1].content)
    assert len(hosts.requests) == 4 and {"min_p", "presence_penalty"} <= set(answers[1].omitted)
    assert last["logprobs"] and last["temperature"] == 0 and last["provider"]["require_parameters"]

    hosts.reply = lambda _: error(404, "No endpoints found matching your data policy.")
    with pytest.raises(ml.MetaphorlibError, match="does not collect prompts"):
        hosts.ask(OPENROUTER, ["c"])
    assert len(hosts.requests) == 5

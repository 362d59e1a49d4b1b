"""An OpenAI-style server on loopback whose replies a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

import pytest

from metaphorlib.models import server as served

# As a count of prompt tokens, this stands for one to each word and at least 11, so the prompt seems uncut.
WHOLE_PROMPT = "whole prompt"


def chat(content, finish="stop", usage=(WHOLE_PROMPT, 3), reasoning_tokens=0, **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return 200, {"choices": [choice], "usage": _usage(usage, reasoning_tokens)}


def completion(text, finish="stop", usage=(WHOLE_PROMPT, 3), logprobs=None):
    choice = {"finish_reason": finish, "text": text, "logprobs": logprobs}
    return 200, {"choices": [choice], "usage": _usage(usage, 0)}


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def prompt_of(body):
    return body["messages"][-1]["content"] if "messages" in body else body["prompt"]


def shout(body):
    """Answer with the prompt in capitals."""
    return (chat if "messages" in body else completion)(prompt_of(body).upper())


def _usage(counts, reasoning_tokens):
    return counts and {
        "prompt_tokens": counts[0],
        "completion_tokens": counts[1],
        "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
    }


class StubServer(ThreadingHTTPServer):
    """`reply(body)` gives a status and JSON or raw bytes; None drops the connection."""

    request_queue_size = 64

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.paths, self.authorizations = [], [], []

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.bodies]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.paths.append(self.path)
        self.server.authorizations.append(self.headers["Authorization"])
        if (reply := self.server.reply(body)) is None:
            return
        status, content = reply
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        words = sum(len(one["content"].split()) for one in body.get("messages", []))
        words += len(body.get("prompt", "").split())
        data = data.replace(json.dumps(WHOLE_PROMPT).encode(), b"%d" % max(11, words))
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def stub_server(reply=shout):
    """Run a stub, with OPENAI_BASE_URL naming it, no OPENAI_API_KEY and an empty cache."""
    with StubServer(reply) as server, pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as cache:
        # Ports are reused, so an earlier stub's answers could be taken for this one's.
        patch.setenv("METAPHORLIB_CACHE", cache)
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.delenv("METAPHORLIB_API_KEY", raising=False)
        patch.setattr(served, "_PAUSES", (0, 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

"""`transformers serve` on loopback, with a small instruction-tuned model.

Its tests are all in models/test_api_real.py, because each of pytest's workers would start a server.
"""

import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

SERVED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SECONDS_TO_START = 600


@contextmanager
def serving(model=SERVED_MODEL):
    """Start the server, give its base URL, and stop it afterwards."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        # A group of its own, because the server runs the model in a child process.
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + _SECONDS_TO_START
            while not _is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"transformers serve did not start:\n{log.read()}")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _is_healthy(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection, suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="session")
def real_server_url():
    with serving() as url:
        yield url


@pytest.fixture
def real_server(real_server_url, monkeypatch):
    """Point OPENAI_BASE_URL at the session's one server, and give the model's name for `load_model`."""
    monkeypatch.setenv("OPENAI_BASE_URL", real_server_url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return f"openai:{SERVED_MODEL}"

"""For the processes that the library starts, which spend much of their lives importing."""

import atexit
import gc
import json
import os
import sys
from contextlib import suppress
from typing import Any

_LISTINGS = ("os.listdir", "os.scandir", "pathlib.Path.glob", "pathlib.Path.rglob")
_FILE_EVENTS = frozenset({"open", "os.rename", *_LISTINGS})


def collect_seldom() -> None:
    """Spare a fifth of the time of importing, and most of that of exiting, by looking for garbage less."""
    gc.set_threshold(100_000, 20, 100)
    gc.enable()
    atexit.register(gc.freeze)


def log_files(log: str) -> None:
    """From now on, add a line of JSON to `log` for each file or folder that this process reads or writes."""
    descriptor, seen = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), set()

    def note(use: str, name: Any) -> None:
        # An error here would stop the code that is being watched.
        with suppress(TypeError, OSError):
            if (entry := (use, os.path.abspath(os.fsdecode(name)))) not in seen:  # noqa: PTH100
                seen.add(entry)
                os.write(descriptor, f"{json.dumps(entry)}\n".encode())

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _FILE_EVENTS:
            return
        if event == "open":
            note("write" if arguments[2] & (os.O_WRONLY | os.O_CREAT) else "read", arguments[0])
        elif event == "os.rename":
            note("write", arguments[1])
        # Python lists the book's folder whenever it looks for a module.
        elif "importlib" not in sys._getframe(1).f_code.co_filename:
            note("read", arguments[0] or ".")

    for module in list(sys.modules.values()):
        note("read", getattr(module, "__dict__", {}).get("__file__"))
    sys.addaudithook(watch)

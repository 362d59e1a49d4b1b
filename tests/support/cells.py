"""Run a notebook's cells in this process, which is much quicker than a kernel."""

import linecache
from typing import NamedTuple

import jupytext
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output


class Executed(NamedTuple):
    names: dict
    text: str


def execute(source, hidden=True, **parameters):
    """The notebook's variables, and the text of its outputs. With `hidden` false, only visible cells run."""
    InteractiveShell.instance()
    names = {"__name__": "cells"}
    try:
        with capture_output() as captured:
            for cell in jupytext.read(source).cells:
                tags = set(cell.metadata.get("tags", ()))
                if cell.cell_type == "code" and (hidden or not tags & {"hide-input", "remove-input"}):
                    # A kernel keeps each cell's source in the same place.
                    name = f"<cell {hash(cell.source)}>"
                    linecache.cache[name] = (0, None, cell.source.splitlines(keepends=True), name)
                    exec(compile(cell.source, name, "exec"), names)
                if "parameters" in tags:
                    names |= parameters
    finally:
        InteractiveShell.clear_instance()
    return Executed(
        names, "\n".join([captured.stdout, *(one.data["text/plain"] for one in captured.outputs)])
    )

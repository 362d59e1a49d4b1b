"""How to repeat a run, worked out from its summary: as arguments of `Run`, as a command and as a script."""

import shlex
from pathlib import Path
from typing import Any

from metaphorlib.studies import migrations, summaries
from metaphorlib.studies.method import method_of, released_checksums

# The reader's key goes wherever OPENAI_BASE_URL points, so a recipe checks that address and never sets it.
_SERVER_CHECK = """\
server={server}
yours=$(printf %s "${{OPENAI_BASE_URL:-https://api.openai.com/v1}}" | sed 's|//.*@|//|; s|[?#].*||; s|/*$||')
if [ "$yours" != "$server" ]; then
  printf '%s\\n' "This run used the server at $server. To use it, set OPENAI_BASE_URL to that address," \\
    "and first make sure that your API key is one for that server." >&2
  exit 1
fi
"""


def recipe(file: Path) -> dict[str, Any]:
    """Return the arguments of `Run` behind a summary, with the model's commit and the way it scored."""
    content = summaries.read(file)
    known = content["provenance"]
    options = dict(known["options"])
    if known["source"] == "live":
        if "revision" in known and not Path(known["model"]).is_absolute():
            options["revision"] = known["revision"]
        first, *others = scoring(file).values()
        if all(other == first for other in others):
            options |= first
    return {
        "model": known["model"],
        **(content.get("recipe") or migrations.implied_reading(known["data"])),
        "options": options,
        "parameters": known["parameters"],
    }


def scoring(file: Path) -> dict[str, dict[str, Any]]:
    """Return the scoring option that held for each of a run's corpora, if its model scored any text."""
    chapter, known = file.parent.name, summaries.read(file)["provenance"]
    if "scoring" in known:
        return dict(known["scoring"])
    return migrations.implied_scoring(
        known, chapter in released_checksums() and method_of(chapter).scores_text
    )


def command(file: Path) -> str:
    """Write the command that repeats a run, in the book's folder."""
    given = recipe(file)
    words = ["metaphorlib", "run", file.parent.name, f"--model={given['model']}"]
    words += [f"--data={name}" for name in given["data"]]
    for role, headings in given.get("columns", {}).items():
        words += [
            f"--column={role}={one}" for one in (headings if isinstance(headings, list) else [headings])
        ]
    reading = {name: given[name] for name in ("limit", "encoding", "verbatim") if given.get(name)}
    words += [_flag(name, value) for name, value in (given["options"] | reading).items()]
    for name, value in given["parameters"].items():
        # The book's chapters take a list with commas, and a user's takes it as Python writes it.
        with_commas = isinstance(value, list) and file.parent.name in released_checksums()
        words += ["-p", name, ",".join(map(str, value)) if with_commas else str(value)]
    return shlex.join(words)


def script(file: Path) -> str:
    """Write `recipe.sh`: the command, after a check that the reader has chosen the run's server, if any."""
    known = summaries.read(file)["provenance"]
    server = known.get("server")
    check = _SERVER_CHECK.format(server=shlex.quote(str(server))) if server else ""
    about = f"# Repeats the run {file.stem}, in the book's folder.\n"
    if "method" in known:
        about += "# The chapter's notebook must have the cells of method.py. Other cells give another id.\n"
    return f"#!/bin/sh\n{about}{check}{command(file)}\n"


def _flag(option: str, value: Any) -> str:
    name = option.replace("_", "-")
    if option == "thinking":
        return f"--thinking={'on' if value else 'off'}"
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value}"

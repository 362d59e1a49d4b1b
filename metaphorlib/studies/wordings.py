"""The wording of prompts: the library's, or a user's own file, checked against it."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from string import Formatter
from typing import Any

from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.paths import DATA

Wording = dict[str, Any]


def prompt_wordings(file: str | None = None) -> dict[str, Wording]:
    """The prompts by chapter: those of the library, or those in a `file` of the same form."""
    own = tomllib.loads((DATA / "prompts.toml").read_text(encoding="utf-8"))
    if file is None:
        return own
    try:
        given = tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise MetaphorlibError(f"Cannot read the prompts in {file}, as TOML in UTF-8: {error}") from None
    for chapter in sorted(given.keys() - own.keys()):
        raise unknown(f"section of {file}:", chapter, own)
    if problems := [one for chapter in given for one in _problems(given[chapter], own[chapter], chapter)]:
        raise MetaphorlibError(f"In {file}: {' '.join(problems)}")
    return given


def load_wording(chapter: str, file: str | None) -> Wording:
    """One chapter's prompts. A file that lacks them is refused, and not filled up with English."""
    if chapter not in (wordings := prompt_wordings(file)):
        raise MetaphorlibError(
            f"{file} has no section [{chapter}]. Copy it from the book's own prompts.toml."
        )
    return wordings[chapter]


def _problems(given: Any, own: Any, name: str) -> Iterator[str]:
    if type(given) is not type(own):
        yield f"{name} must be {'a section' if isinstance(own, dict) else 'text in quotation marks'}."
    elif isinstance(own, dict):
        yield from (
            f"{name}.{key} is {'missing' if key in own else 'unknown'}."
            for key in sorted(own.keys() ^ given.keys())
        )
        for key in (key for key in own if key in given):
            yield from _problems(given[key], own[key], f"{name}.{key}")
    elif _placeholders(given) != _placeholders(own):
        wanted = (
            " and ".join(sorted(f"{{{field}}}" for field in _placeholders(own) or ())) or "no placeholder"
        )
        yield f"{name} must hold {wanted}, and no other braces unless they are doubled."


def _placeholders(text: str) -> set[str] | None:
    try:
        parts = Formatter().parse(text)
        return {
            f"{field}{spec}{conversion or ''}" for _, field, spec, conversion in parts if field is not None
        }
    except ValueError:
        return None

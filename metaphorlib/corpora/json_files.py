"""JSON files as numbered rows of keys and cells: JSON Lines, a list of objects, or a BIG-bench task."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metaphorlib.corpora import formats
from metaphorlib.corpora.headings import plain
from metaphorlib.errors import MetaphorlibError

Pairs = list[tuple[str, str | None]]


def json_rows(path: Path, text: str, options: str | None = None) -> Iterator[tuple[int, Pairs]]:
    """Yield each object's number, and its keys with their values. Numbers keep their spelling.

    A list of options becomes a column for each. `options` is its key, if that is not a usual one.
    """
    for number, pairs in _objects(path, text):
        if not isinstance(pairs, tuple):
            raise MetaphorlibError(
                f"{path.name}, row {number}: this is not a JSON object. JSON Lines has a whole object "
                'on each line, such as {"set": "1", "label": "literal", "sentence": "Oak is a wood."}'
            )
        cells: Pairs = []
        for key, value in pairs:
            if isinstance(value, list) and value and options and plain(key) == plain(options):
                cells += [(key, _cell(value[0])), *_numbered(value)[1:]]
            elif isinstance(value, list) and plain(key) in ("choices", "options"):
                cells += _numbered(value)
            elif isinstance(value, tuple) and key == "target_scores":
                cells += [*_numbered([option for option, _ in value]), ("answer", _best(path, number, value))]
            else:
                cells.append((key, _cell(value)))
        yield number, cells


def _objects(path: Path, text: str) -> list[tuple[int, Any]]:
    may_be_whole = path.suffix.lower() == ".json"
    whole = _parsed(text) if may_be_whole else None
    if isinstance(whole, tuple) and isinstance((task := dict(whole)).get("examples"), list):
        prefix = (("preceding", task["task_prefix"]),) if task.get("task_prefix") else ()
        whole = [prefix + one if isinstance(one, tuple) else one for one in task["examples"]]
    if isinstance(whole, list):
        return formats.within_limit(path, enumerate(whole, 1))
    objects = [(number, _parsed(line.lstrip("\ufeff"))) for number, line in formats.lines(path, text)]
    if may_be_whole and objects and objects[0][1] is None:
        fault = "is not valid JSON" if whole is None else "has no list of 'examples'"
        raise MetaphorlibError(
            f"{path.name} {fault}. Give a list of objects, an object on each line, or a BIG-bench task."
        )
    return objects


def _parsed(text: str) -> Any:
    """Parse JSON with each object as a tuple of its pairs, so that a repeated key shows, or give None."""
    try:
        return json.loads(
            text,
            object_pairs_hook=tuple,
            parse_int=str,
            parse_float=str,
            parse_constant=lambda word: None if word == "NaN" else word,
        )
    except (ValueError, RecursionError):
        return None


def _numbered(options: list[Any]) -> Pairs:
    return [(f"option {place}", _cell(option)) for place, option in enumerate(options, 1)]


def _best(path: Path, number: int, scored: tuple[tuple[str, Any], ...]) -> str:
    """Name the option with the highest score, in a form that cannot be taken for a number or for its text."""
    try:
        scores = [float(score) for _, score in scored]
        [place] = [place for place, score in enumerate(scores) if score == max(scores)]
    except (TypeError, ValueError):
        raise MetaphorlibError(
            f"{path.name}, row {number}: 'target_scores' must give one option a higher number than the rest."
        ) from None
    return f"option {chr(ord('a') + place)}"


def _cell(value: Any) -> str | None:
    return None if isinstance(value, list | tuple) else formats.cell_text(value)

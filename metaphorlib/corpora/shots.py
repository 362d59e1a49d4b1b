"""The worked examples ("shots") that open a paraphrase prompt, with a rationale of each type."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import LETTERS, Item, Origin, as_frame, paraphrase_item
from metaphorlib.corpora.download import fetch
from metaphorlib.corpora.published import katz_item
from metaphorlib.corpora.tables import Problem, Row, read_table, refuse
from metaphorlib.errors import MetaphorlibError
from metaphorlib.paths import DATA

_KATZ_ROWS = [1, 5, 6, 9, 11, 13, 17, 21, 22, 25, 28]
_KATZ_COLUMNS = {
    "non_explanation": "non_explanation_rationale",
    "subject_object": "subject_predicate_rationale",
    "qud": "QUD_rationale",
    "similarity": "similarity_rationale",
}
_ITEM_COLUMNS = list(paraphrase_item("", "", LETTERS, range(4), math.nan))
_RESERVED = {*_ITEM_COLUMNS, *_KATZ_COLUMNS, "no_rationale", "options_only", "all"}
_LETTER = re.compile(r"(?<=(?:is saying|answer is) )[a-d](?=\))")
_ENDING = re.compile(r"the (?:speaker is saying|answer is) \{answer\}\.?\Z", re.IGNORECASE)


def load_shots(
    origin: Origin, rationales: str | PathLike[str] | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Return a row per worked example: the columns of a paraphrase item, then one for each type of rationale.

    Published corpora get Prystawski et al.'s eleven examples, and all others the starter ones.
    `rationales` is a file with a column `set` and a column for each further type.

    >>> list(ml.load_shots("starter"))[-4:]
    ['non_explanation', 'subject_object', 'qud', 'similarity']
    """
    shots = _katz() if origin == "published" else _starter()
    if rationales is None:
        return shots
    return shots.join(_users_rationales(Path(rationales).expanduser(), encoding, shots))


def rationale_types(shots: pd.DataFrame) -> list[str]:
    """Return the names of the columns that hold rationales."""
    return [column for column in shots if column not in _ITEM_COLUMNS]


def best_letter(item: Mapping[str, Any]) -> str:
    """Return the letter of an item's best paraphrase."""
    return max(LETTERS, key=lambda letter: item[f"score_{letter}"])


def best_answer(item: Mapping[str, Any]) -> str:
    """Return the best paraphrase after its letter, as in "b) Deadlines are dangerous."."""
    letter = best_letter(item)
    return f"{letter}) {item[f'option_{letter}']}"


def _katz() -> pd.DataFrame:
    rows = pd.read_csv(fetch("data/prompts/katz/train-rationales.csv"), dtype=str, keep_default_na=False)
    shots = []
    for row in rows.iloc[_KATZ_ROWS].to_dict("records"):
        item = katz_item(row)
        # Three of the similarity rationales quote the best paraphrase under a wrong letter.
        mended = {name: _LETTER.sub(best_letter(item), row[column]) for name, column in _KATZ_COLUMNS.items()}
        shots.append(item | mended)
    return as_frame(shots)


def _starter() -> pd.DataFrame:
    rows = pd.read_csv(DATA / "starter" / "shots.csv", dtype=str, keep_default_na=False)
    layouts = list(permutations((3, 2, 1)))
    shots = []
    for place, row in enumerate(rows.to_dict("records")):
        # The best paraphrase takes the letters evenly, so that the examples favour none.
        scores = list(layouts[place % len(layouts)])
        scores.insert(place % len(LETTERS), 4)
        options = [row[f"paraphrase_{score}"] for score in scores]
        item = paraphrase_item(row["set"], row["statement"], options, scores, math.nan)
        shots.append(item | {name: _with_answer(row[name], item) for name in _KATZ_COLUMNS})
    return as_frame(shots)


def _with_answer(rationale: str, item: Item) -> str:
    return re.sub(r"\{answer\}\.?", lambda _: best_answer(item), rationale)


def _users_rationales(path: Path, encoding: str | None, shots: pd.DataFrame) -> pd.DataFrame:
    table = read_table(path, encoding, layouts=[["set"]])
    types = [column for column in table.columns if column != "set"]
    if not types:
        raise MetaphorlibError(f"{table.name} needs a column for each new type of rationale, beside 'set'.")
    for name in types:
        if name in _RESERVED or not name.replace("_", "").isalnum():
            raise MetaphorlibError(
                f"{table.name}: {name!r} cannot name a new type of rationale. Remove that column, or give "
                "it a name of letters, digits and underscores that the study does not already use."
            )
    refuse(table.name, _problems(table.rows, types))
    written = {row.cells["set"]: row.cells for row in table.rows}
    if missing := [name for name in shots["set"] if name not in written]:
        raise MetaphorlibError(
            f"{table.name} needs a row for every worked example of this data. It lacks: {', '.join(missing)}."
        )
    return pd.DataFrame(
        {name: _with_answer(written[shot["set"]][name], shot) for name in types}
        for shot in shots.to_dict("records")
    )


def _problems(rows: list[Row], types: list[str]) -> Iterator[Problem]:
    first_rows: dict[str, int] = {}
    for number, cells in rows:
        if (first := first_rows.setdefault(cells["set"], number)) != number:
            yield number, f"set {cells['set']!r} is also in row {first}. Keep one."
        for name in types:
            if not _ENDING.search(cells[name]):
                yield number, f'{name!r} must end with "the speaker is saying {{answer}}", braces included.'
            if "###" in cells[name]:
                yield number, f"{name!r} holds ###, which separates the examples in a prompt. Remove it."

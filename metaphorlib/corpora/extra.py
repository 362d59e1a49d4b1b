"""The user's own columns: measures as numbers, and ids and everything else as text."""

import math
import re
from collections import Counter

import pandas as pd

from metaphorlib.corpora.cells import number_in
from metaphorlib.corpora.headings import plain, tidy
from metaphorlib.corpora.tables import Table

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_THINGS = (
    "subject|subj|sub|participant|part|ppt|pp|rater|annotator|judge|worker|respondent|user|student|"
    "trial|item|set|pair|triple|list|block|session|version|group|batch|row|line|case|record|serial|order"
)
_TEXTS = "sentence|sent|stimulus|stim|question|metaphor|text|doc|document|story|passage|context"
_NUMBERS = "id|no|nr|num|number|index|idx|code|names?"
_ID_HEADING = re.compile(
    rf"({_THINGS})s?(order)?|({_THINGS}|{_TEXTS})?({_NUMBERS})|(p|q|s|u|uu)id|unnamed\d+|indexlevel\d+|level0"
)
# As in "HIT_id" or "promptId", but not "valid"; then what R calls a column that has no heading.
_ID_WORD = re.compile(r"(?i:(?<![a-z])ids?(?![a-z]))|(?<=[a-z])I[Dd]$|^(#|X(\.\d+)?|\.\.\.\d+)$")
_MEASURE_HEADING = re.compile("rating|score|rank|novelty|familiarity")
# A scale from 0 to 10 can be used evenly, and one from 1 to 7 can rise with the rows of a short file.
_MOST_SCALE_POINTS, _FEWEST_NUMBERED_ROWS = 11, 8


def extra_columns(table: Table, notes: list[str]) -> pd.DataFrame:
    """Return the columns that have no role, indexed by the rows' numbers."""
    columns, seen, ids = {}, Counter[str](), []
    for heading, cells in table.others:
        if None in cells:
            notes.append(f"The lists or unsaved formulas in the column {heading!r} are left empty.")
        words = pd.Series([tidy(cell or "") for cell in cells], dtype="str")
        numbers = _numbers(heading, words, notes)
        if numbers is not None and _is_id(heading, numbers):
            ids.append(repr(heading))
            numbers = None
        seen[heading] += 1
        name = heading if seen[heading] == 1 else f"{heading} ({seen[heading]})"
        columns[name] = words if numbers is None else numbers
    if ids:
        notes.append(
            f"Kept as text, since ids and row numbers are not measures: {', '.join(ids)}. "
            "If one is a measure, add 'score' to its heading."
        )
    return pd.DataFrame(columns, index=range(len(table.rows))).set_axis([row.number for row in table.rows])


def is_id_heading(heading: str) -> bool:
    """Say whether a heading is one that people and programs give to ids, row numbers or participants."""
    return bool(_ID_HEADING.fullmatch(plain(heading)) or _ID_WORD.search(heading))


def _is_id(heading: str, numbers: pd.Series) -> bool:
    """Say whether the heading names an id, or the numbers only count rows or equal groups of rows."""
    if _MEASURE_HEADING.search(plain(heading)):
        return False
    if is_id_heading(heading):
        return True
    counts = numbers.value_counts()
    if numbers.dtype != "Int64" or counts.nunique() > 1 or numbers.max() - numbers.min() >= len(counts):
        return False
    if counts.max() == 1:
        return len(counts) >= _FEWEST_NUMBERED_ROWS
    return len(counts) > _MOST_SCALE_POINTS and numbers.min() in (0, 1)


def _numbers(heading: str, words: pd.Series, notes: list[str]) -> pd.Series | None:
    """Return a column as numbers, unless that would lose something."""
    numbers = list(map(number_in, words))
    count = sum(number is not None and not math.isnan(number) for number in numbers)
    if not count or words.str.match(r"0\d|\d{16}").any():
        return None
    if None in numbers:
        if count > numbers.count(None):
            first = words[numbers.index(None)]
            notes.append(f"The column {heading!r} is text, since {first[:40]!r} is not a number.")
        return None
    commas = [word for word in words if "," in word]
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        notes.append(f"The column {heading!r} is text: the comma in {commas[0]} may be decimal or not.")
        return None
    column = pd.Series(numbers, dtype=float)
    whole = (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype("Int64") if whole else column

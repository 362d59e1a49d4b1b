"""The labels, numbers and text in a file's cells, as researchers spell them."""

import math
import re
from collections.abc import Sequence

from metaphorlib.corpora.headings import plain
from metaphorlib.corpora.shown import Formatted
from metaphorlib.corpora.tables import Problem, Row
from metaphorlib.models.messages import Passage
from metaphorlib.models.words import UNSPACED

MAX_CHARACTERS = 2_000

LABEL_SPELLINGS = {
    "literal": (
        "literals",
        "lit",
        "non-metaphoric",
        "non-metaphorical",
        "non-metaphor",
        "near",
        "within-domain",
    ),
    "metaphor": ("metaphors", "metaphoric", "metaphorical", "met", "figurative", "far", "cross-domain"),
    "anomaly": ("anomalies", "anomalous", "anom", "ano", "nonsense", "nonsensical", "invalid", "incorrect"),
}

_LABELS = {
    plain(word): label for label, words in LABEL_SPELLINGS.items() for word in (label, label[0], *words)
}
_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)(e[+-]?\d+)?", re.IGNORECASE)
_NO_NUMBER = {"", "na", "nan", "null", "none"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|ERROR)!)")
GARBLED = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")


class Cells:
    """Reads one row. What is wrong is added to `problems`, so that a whole file is reported at once."""

    def __init__(self, row: Row, problems: list[Problem], others: Sequence[str | None] = ()) -> None:
        self.row, self._problems, self.others = row, problems, others

    def report(self, problem: str) -> None:
        self._problems.append((self.row.number, problem))

    def has(self, column: str) -> bool:
        return bool(self.row.cells.get(column))

    def text(self, column: str) -> str:
        """The cell as it is shown, on one line with single spaces. It may not be empty."""
        cell = self.row.cells.get(column, "")
        if isinstance(cell, Formatted):
            # A set's name is never read by a model, so any spelling of it will do.
            if cell.shown is None and column != "set":
                self.report(
                    f"{column!r} is stored as {cell}, and shown as a date, time or special number. "
                    "Format the cell as Text, and type it again."
                )
            cell = cell.shown or cell
        text = " ".join(cell.split())
        if not text:
            self.report(f"{column!r} is empty.")
        elif len(text) > MAX_CHARACTERS:
            self.report(f"{column!r} has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}.")
            return text[:MAX_CHARACTERS]  # The file is refused, so the rest is not worth examining.
        elif _SPREADSHEET_ERROR.fullmatch(text):
            self.report(
                f"{column!r} holds the spreadsheet error {text}. Type an apostrophe before a leading =."
            )
        elif garbled := GARBLED.search(text):
            self.report(
                f"{column!r} holds the stray character {garbled[0]!a}. Retype it, or check --encoding."
            )
        return text

    def label(self, allowed: tuple[str, ...], *, required: bool) -> str:
        """One of `allowed`, or "" if the label is absent or wrong."""
        word = self.row.cells.get("label", "")
        label = _LABELS.get(plain(word), "")
        if label in allowed:
            return label
        if word or required:
            fault = f"the label {word[:40]!r} is unknown" if word else "the label is empty"
            self.report(f"{fault}. Use {', '.join(allowed[:-1])} or {allowed[-1]}.")
        return ""

    def number(self, column: str) -> float:
        """A number with a decimal point or comma, or NaN if there is none."""
        word = self.row.cells.get(column, "")
        if (number := number_in(word)) is None:
            self.report(
                f"the {column} {word[:40]!r} is not a number. Write it as 4.5 or 4,5, or leave it empty."
            )
        return math.nan if number is None else number

    def preceding(self, column: str, text: str) -> dict[str, str | None]:
        """The `preceding` text, if any, and its `separator`: "" too if another cell joins it to `text` so."""
        if not self.has(column):
            return {"preceding": None, "separator": None}
        before = self.text(column)
        return {
            "preceding": before,
            "separator": "" if before + text in self.others else separator_for(before, text),
        }


def separator_for(context: str, text: str) -> str | None:
    """The `separator` of two texts: "" if they meet in a script without spaces, or None for the usual one."""
    return "" if UNSPACED.search(context[-1:] + text[:1]) else None


def after(preceding: object, text: str, separator: object = None) -> str:
    """A text after what precedes it, as items give those. A missing value is anything that is not text."""
    if not isinstance(preceding, str):
        return text
    given = separator if isinstance(separator, str) else separator_for(preceding, text)
    return Passage(text, preceding, given).joined


def number_in(word: str) -> float | None:
    """A cell's number, with a decimal point or comma; NaN if it is missing; None for other text."""
    digits = word.replace(",", ".").replace("−", "-")
    if _NUMBER.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return math.nan if plain(word) in _NO_NUMBER else None

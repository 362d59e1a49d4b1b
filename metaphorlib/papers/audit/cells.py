"""A printed cell beside its reproduced value, and the rule that says whether they agree."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from metaphorlib.papers.printed import agrees, printed_table

Value = float | bool
Row = dict[str, Any]


class Cell(NamedTuple):
    """One cell of a paper's table, in the units that the paper prints.

    `recomputed` and `status` follow the paper's own convention. Pages call that value *reproduced*,
    since to readers *recomputed* means our own parser and statistics. `corrected` holds the right value
    where that convention is an error. `cause` is our account of why the cell differs or was corrected.
    """

    paper: str
    table: int
    model: str
    column: str
    printed: Value
    recomputed: Value
    status: Literal["match", "differs"]
    corrected: Value | None = None
    cause: str = ""


def printed_rows(paper: str, table: int, name: str = "") -> list[Row]:
    """The rows of a printed table, each with its `paper` and `table`. `name` is for figures in the text."""
    rows = printed_table(paper, name or f"table{table:0{2 if paper == 'boisson2024' else 1}}")
    return rows.query("model != 'random'").assign(paper=paper, table=table).to_dict("records")


def compare(
    row: Row, column: str, recomputed: Value, corrected: Value | None = None, cause: str = "", **rule: Any
) -> Cell:
    """A row's cell, judged by `agrees` under `rule`. A `prefix` in the row goes before the column's name.

    `cause` is dropped if there is nothing to explain: the cell matches and has no correction.
    """
    matches, plain = agrees(row[column], recomputed, **rule), bool if _is_flag(row[column]) else float
    where = row["paper"], row["table"], row["model"], row.get("prefix", "") + column
    values = plain(row[column]), math.nan if math.isnan(recomputed) else plain(recomputed)
    if corrected is None:
        return Cell(*where, *values, "match") if matches else Cell(*where, *values, "differs", None, cause)
    return Cell(*where, *values, "match" if matches else "differs", plain(corrected), cause)


def _is_flag(value: Value) -> bool:
    return isinstance(value, bool | np.bool_)

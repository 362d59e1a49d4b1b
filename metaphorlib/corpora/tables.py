"""A user's file as a table: named columns and numbered rows of text, whatever its format."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from metaphorlib.corpora import formats
from metaphorlib.corpora.formats import ROWS_BEFORE_HEADER, Record
from metaphorlib.corpora.headings import (
    STOP,
    HeaderAndRows,
    Headings,
    Layout,
    Spellings,
    names_of,
    plain,
    tidy,
)
from metaphorlib.corpora.json_files import json_rows
from metaphorlib.corpora.shown import Formatted
from metaphorlib.errors import MetaphorlibError

Problem = tuple[int, str]

# The tab comes first, so that a file of one column keeps its commas.
_DELIMITERS = "\t,;|"
_PROBLEMS_SHOWN = 100


class CellsError(MetaphorlibError):
    """The file is a table, and some of its rows are wrong."""


class Row(NamedTuple):
    """`number` is the row as a spreadsheet counts it. `cells` has text, perhaps "", for every column."""

    number: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """`name` is the file's, and `layout` the first that it fits.

    `columns` has the heading of each column that was looked for, and `others` the rest, with their cells.
    """

    name: str
    layout: Layout
    columns: dict[str, str]
    others: list[tuple[str, list[str | None]]]
    rows: list[Row]

    def renamed(self, old: str, new: str | None) -> "Table":
        """The table with a column under another name, or with none."""

        def moved(cells: dict[str, str]) -> dict[str, str]:
            return {name: cell for one, cell in cells.items() if (name := new if one == old else one)}

        rows = [Row(row.number, moved(row.cells)) for row in self.rows]
        return replace(self, columns=moved(self.columns), rows=rows)

    def without(self, *columns: str) -> "Table":
        """The table with these columns among its `others`."""
        table = self
        for column in (column for column in self.columns if column in columns):
            heading, cells = self.columns[column], [row.cells[column] for row in self.rows]
            table = table.renamed(column, None)
            if heading not in table.columns.values():
                table = replace(table, others=[*table.others, (heading, list(cells))])
        return table


def read_table(
    path: Path | str,
    encoding: str | None = None,
    *,
    layouts: Sequence[Layout],
    spellings: Spellings | None = None,
    chosen: Mapping[str, str] | None = None,
) -> Table:
    """Read a CSV, TSV, XLSX or JSON Lines file.

    Each of `layouts` lists the columns that one kind of file must have; the header is the first row that
    has them. `spellings` gives the columns to keep, with their other headings in order of preference.
    Without it every column is kept, under its heading in lower case with underscores between the words.
    `chosen` gives some columns the one heading that the user has named, or their place from 1.
    """
    path = Path(path)
    headings = Headings(path.name, layouts, spellings, chosen or {})
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise MetaphorlibError(f"Cannot read {path}: give a .csv, .tsv, .xlsx or .jsonl file.")
    header, records = _READERS[suffix](path, encoding, headings)
    places = headings.places(header)
    names = names_of(header)
    if repeated := [column for column, place in places.items() if names.count(names[place]) > 1]:
        raise MetaphorlibError(f"{path.name} has more than one column for {repeated[0]!r}. Keep one of them.")
    data = formats.within_limit(path, (record for record in records if not _repeats(header, record[1])))
    rows = _rows(path.name, data, places)
    if _READERS[suffix] is not _from_json_lines:
        # In a sheet, a row with nothing but a note at its side is blank.
        rows = [row for row in rows if any(row.cells.values())]
    if not rows:
        raise MetaphorlibError(f"{path.name} has a header but no rows under it.")
    cells = dict(data)
    others = [
        (tidy(heading), [cells[row.number][place] if place < len(cells[row.number]) else "" for row in rows])
        for place, heading in enumerate(header)
        if heading and tidy(heading) and place not in places.values()
    ]
    columns = {column: tidy(header[place] or "") for column, place in places.items()}
    return Table(path.name, headings.layout(header), columns, others, rows)


def refuse(name: str, problems: Iterable[Problem]) -> None:
    """If a file has problems, each a row number and a sentence, raise one error that lists them."""
    listed = [f"  Row {number}: {problem}" for number, problem in sorted(problems, key=lambda pair: pair[0])]
    if not listed:
        return
    count = "a problem" if len(listed) == 1 else f"{len(listed):,} problems"
    rest = [f"  ...and {len(listed) - _PROBLEMS_SHOWN:,} more."] if len(listed) > _PROBLEMS_SHOWN else []
    raise CellsError("\n".join([f"{name} has {count}:", *listed[:_PROBLEMS_SHOWN], *rest]))


def _from_delimited(path: Path, encoding: str | None, headings: Headings) -> HeaderAndRows:
    text = formats.read_text(path, encoding)
    tops = {
        delimiter: list(
            islice(formats.delimited(path, text, delimiter, strict=False), ROWS_BEFORE_HEADER + 1)
        )
        for delimiter in _DELIMITERS
    }
    found = {
        delimiter: index
        for delimiter, top in tops.items()
        if (index := headings.find(headings.placed(top))) is not None
    }
    if not found:
        raise headings.missing(tops.values())
    widths = {
        delimiter: len(headings.placed(tops[delimiter])[index][1]) for delimiter, index in found.items()
    }
    delimiter = max(widths, key=widths.__getitem__)
    if headings.by_place(tops[delimiter]):
        # With no header to go by, commas come last, since sentences are full of them.
        delimiter = next((one for one in "\t|;" if widths.get(one, 0) > 1), delimiter)
    every_row = formats.delimited(path, text, delimiter, strict=True)
    header, records = headings.split(
        headings.placed(formats.within_limit(path, every_row, ROWS_BEFORE_HEADER + 1)), found[delimiter]
    )
    refuse(path.name, _swallowing(records, delimiter))
    refuse(path.name, _overflowing(records, len(header), delimiter))
    return header, records


def _swallowing(records: Sequence[Record], delimiter: str) -> Iterator[Problem]:
    """Find cells of several lines that are really whole rows, caught between two stray quotation marks."""
    # In running text, a comma or semicolon has a space after it.
    separator = re.compile(re.escape(delimiter) + ("(?! )" if delimiter in ",;" else ""))
    fewest = min((len(cells) for _, cells in records), default=0)
    for number, cells in records:
        lines = [line for line in delimiter.join(cell or "" for cell in cells).split("\n") if line.strip()]
        if fewest > 1:
            holds_cells = any(cell and "\n" in cell and separator.search(cell) for cell in cells)
            whole = holds_cells and all(len(separator.split(line)) >= fewest for line in lines)
        else:
            whole = all(STOP.search(line.strip()) for line in lines)
        if whole and lines[1:]:
            yield (
                number,
                f"two quotation marks make {len(lines):,} rows into one. Remove both, or put each of their "
                'cells in quotation marks and double those inside it: "a ""quoted"" word".',
            )


def _overflowing(records: Sequence[Record], width: int, delimiter: str) -> Iterator[Problem]:
    # Some programs end every row with a delimiter. A row longer than the others has a cell cut in two.
    usual = max(width, min((len(cells) for _, cells in records), default=0))
    for number, cells in records:
        if len(cells) > usual or any(cell and cell.strip() for cell in cells[width:]):
            yield (
                number,
                f"it has {len(cells)} cells and the header has {width}. "
                f"Put quotation marks round a cell that contains {delimiter!r}.",
            )


def _from_workbook(path: Path, encoding: str | None, headings: Headings) -> HeaderAndRows:
    sheets = {title: headings.placed(records) for title, records in formats.sheets(path).items()}
    found = {
        title: index for title, records in sheets.items() if (index := headings.find(records)) is not None
    }
    if not found:
        raise headings.missing(records[:ROWS_BEFORE_HEADER] for records in sheets.values())
    if len(found) > 1:
        raise MetaphorlibError(
            f"{path.name} has a table on more than one sheet ({', '.join(found)}). "
            "Hide the sheets that should not be read, or save each as its own file."
        )
    [(title, index)] = found.items()
    return headings.split(sheets[title], index)


def _from_json_lines(path: Path, encoding: str | None, headings: Headings) -> HeaderAndRows:
    objects = list(json_rows(path, formats.read_text(path, encoding), headings.chosen.get("option 1")))
    refuse(path.name, ((n, "a key is repeated.") for n, pairs in objects if len(pairs) > len(_by_key(pairs))))
    keys = {plain(key) or key: key for _, pairs in objects for key, _ in pairs}
    formats.check_width(path, len(keys))
    header: list[str | None] = list(keys.values())
    keyed = ((n, _by_key(pairs)) for n, pairs in objects if any(value != "" for _, value in pairs))
    records: list[Record] = [(number, [values.get(key, "") for key in keys]) for number, values in keyed]
    if not headings.layout(header):
        raise headings.missing([[(0, header), *records[:ROWS_BEFORE_HEADER]]] if header else [])
    return header, records


def _by_key(pairs: Iterable[tuple[str, str | None]]) -> dict[str, str | None]:
    return {plain(key) or key: value for key, value in pairs}


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), _from_delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), _from_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _from_json_lines),
}
SUFFIXES = frozenset(_READERS)


def _repeats(header: Sequence[str | None], cells: Sequence[str | None]) -> bool:
    """Whether a row is the header again, as in files that were joined end to end."""
    return len(header) > 1 and cells[1:] == header[1:] and names_of(cells) == names_of(header)


def _rows(name: str, records: Iterable[Record], places: Mapping[str, int]) -> list[Row]:
    rows, problems = [], []
    for number, record in records:
        cells = {column: record[place] if place < len(record) else "" for column, place in places.items()}
        problems += [
            (number, f"{column!r} holds a list, or a formula with no saved result. Put plain text there.")
            for column, cell in cells.items()
            if cell is None
        ]
        rows.append(Row(number, {column: _tidied(cell) for column, cell in cells.items()}))
    refuse(name, problems)
    return rows


def _tidied(cell: str | None) -> str:
    return cell if isinstance(cell, Formatted) else tidy(cell or "")

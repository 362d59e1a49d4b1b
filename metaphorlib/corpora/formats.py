"""CSV, TSV, XLSX and plain text files as numbered rows of cells, within stated limits."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from metaphorlib.corpora.shown import Formatted, as_shown
from metaphorlib.errors import MetaphorlibError

MAX_MEGABYTES = 20
MAX_UNPACKED_MEGABYTES = 100
MAX_ROWS = 50_000
MAX_COLUMNS = 1_000
ROWS_BEFORE_HEADER = 50

# A row has the number that the user sees. None is a cell with no plain value, such as a list.
Record = tuple[int, list[str | None]]

_Row = TypeVar("_Row")


def _too_large(path: Path, limit: str) -> MetaphorlibError:
    return MetaphorlibError(
        f"{path.name} is over the limit of {limit}. Remove what is not needed, or split it."
    )


def within_limit(path: Path, rows: Iterable[_Row], spare: int = 0) -> list[_Row]:
    """The rows, or a refusal as soon as there are too many. `spare` allows for a title and a header."""
    kept: list[_Row] = []
    for row in rows:
        if len(kept) == MAX_ROWS + spare:
            raise _too_large(path, f"{MAX_ROWS:,} rows")
        kept.append(row)
    return kept


def check_width(path: Path, columns: int) -> None:
    """Refuse a row with too many cells."""
    if columns > MAX_COLUMNS:
        raise _too_large(path, f"{MAX_COLUMNS:,} columns")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MEGABYTES * 10**6 + 1)
    except OSError as error:
        raise MetaphorlibError(f"Cannot read {path}: {error.strerror}. Check the file's path.") from None
    if len(content) > MAX_MEGABYTES * 10**6:
        raise _too_large(path, f"{MAX_MEGABYTES} MB")
    return content


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, with no byte-order mark and with plain line ends."""
    remedy = (
        f"{path.name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
        "--encoding: cp1252 for Excel's plain CSV in Western Europe and America, utf-16 for its Unicode Text."
    )
    try:
        text = _read_bytes(path).decode(encoding or "utf-8")
    except LookupError:
        raise MetaphorlibError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise MetaphorlibError(remedy) from None
    if "\0" in text:
        raise MetaphorlibError(remedy)
    return re.sub(r"\r++\n?", _line_ends, text.lstrip("\ufeff").rstrip("\x1a"))


def _line_ends(returns: re.Match[str]) -> str:
    return "\n" if returns[0].endswith("\n") else "\n" * len(returns[0])


def lines(path: Path, text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    return within_limit(path, ((n, line) for n, line in enumerate(io.StringIO(text), 1) if line.strip()))


def delimited(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Record]:
    """The rows that are not blank. Unless `strict`, reading stops quietly at a fault."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            check_width(path, len(cells))
            if any(map(str.strip, cells)):
                yield number, list(cells)
    except csv.Error as error:
        if not strict:
            return
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {csv.field_size_limit():,} characters, or opens"
        else:
            cause = "a cell opens"
        raise MetaphorlibError(
            f"{path.name}, row {number + 1}: {cause} with a quotation mark but does not end with one. "
            'Put the whole cell in quotation marks, and double those inside it: "a ""quoted"" word".'
        ) from None


def sheets(path: Path) -> dict[str, list[Record]]:
    """The rows that are not blank in each visible sheet of a workbook."""
    content = _read_bytes(path)
    try:
        _check_workbook_size(path, content)
        # openpyxl warns of styles and drop-down lists that it would lose if it saved the workbook.
        with warnings.catch_warnings(action="ignore"):
            every = _workbook(content, calculated=False).worksheets
            visible = [sheet for sheet in every if sheet.sheet_state == "visible"]
            for sheet in visible:
                _check_sheet_width(path, sheet)
            return {
                sheet.title: list(_sheet_rows(path, sheet, _calculated_rows(content, sheet.title)))
                for sheet in visible
            }
    except MetaphorlibError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or openpyxl code, with any type
        raise MetaphorlibError(
            f"{path.name} cannot be read as an XLSX workbook. It may be damaged, protected by a password "
            "or in another format. Open it in a spreadsheet and save it again, as XLSX or CSV."
        ) from error


def _check_workbook_size(path: Path, content: bytes) -> None:
    """Count before parsing, which takes many seconds at the limits."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 10**6:
            raise _too_large(path, f"{MAX_UNPACKED_MEGABYTES} MB when unpacked")
        for part in archive.namelist():
            rows = archive.read(part).split(b"</row>") if "worksheets/" in part else []
            within_limit(
                path, (row for row in rows if b"</v>" in row or b"</is>" in row), ROWS_BEFORE_HEADER + 1
            )


def _check_sheet_width(path: Path, sheet: Any) -> None:
    """Find a stray cell far to the right without parsing all the rows above it."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        for cell in re.finditer(rb'c r="(([A-Z]{3})\d+)"', source.read()):
            if column_index_from_string(cell[2].decode()) > MAX_COLUMNS:
                where = f"cell {cell[1].decode()} of the sheet {sheet.title!r}"
                raise _too_large(path, f"{MAX_COLUMNS:,} columns, at {where}")


def _workbook(content: bytes, *, calculated: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=calculated, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut the sheet short
    return book


def _calculated_rows(content: bytes, title: str) -> Iterator[tuple[int, Any]]:
    """A sheet with results in place of formulas. It is not opened unless a row is asked for."""
    yield from enumerate(_workbook(content, calculated=True)[title].iter_rows(), 1)


def _sheet_rows(path: Path, sheet: Any, results: Iterator[tuple[int, Any]]) -> Iterator[Record]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        check_width(path, len(row))
        has_formula = any(cell.data_type == "f" for cell in row)
        values = next(found for place, found in results if place == number) if has_formula else row
        cells = [_shown(cell, value) for cell, value in zip(row, values, strict=True)]
        if any(cell is None or cell.strip() for cell in cells):
            yield number, cells


def _shown(written: Any, calculated: Any) -> str | None:
    from openpyxl.utils.escape import unescape

    value = calculated.value
    if value is None and written.data_type == "f" and calculated.data_type != "str":
        return None
    if type(value) is int and re.fullmatch("0+", calculated.number_format):
        return str(value).zfill(len(calculated.number_format))
    if calculated.is_date and value is not None:
        return Formatted(cell_text(value))
    if type(value) in (int, float) and calculated.number_format.lower() not in ("general", "@"):
        return Formatted(cell_text(value), as_shown(cell_text(value), calculated.number_format))
    return unescape(cell_text(value))


def cell_text(value: object) -> str:
    """Write a plain value as a spreadsheet does."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # the precision of a spreadsheet
    return "" if value is None else str(value)

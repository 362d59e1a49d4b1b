"""Text, CSV, XLSX and JSON files as numbered rows of cells, within stated limits, and a table as CSV."""

import csv
import io
import json
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from metaphorlib.errors import MetaphorlibError

MAX_MEGABYTES = 20
MAX_UNPACKED_MEGABYTES = 100
MAX_ROWS = 50_000
MAX_COLUMNS = 1_000
# A title of 50 rows, and the header.
TOP_ROWS = 51
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u00ad"))

# A row has the number that the user sees. None is a cell with no plain value, such as a list.
Record = tuple[int, list[str | None]]
Pairs = list[tuple[str, str | None]]
_Row = TypeVar("_Row")

# Text, a currency such as [$€-407], or padding such as _) that may stand on either side of a format's digits.
_TEXT = r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|([$£€¥% ])|[_*].'
_FORMAT = re.compile(
    rf"(?P<before>(?:{_TEXT})*)(?P<groups>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<after>(?:{_TEXT})*)"
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-−+](([0-9]{1,3}(,[0-9]{3})+|[0-9]+)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?%?")


def tidy(text: str | None) -> str:
    """Compose a cell's accents, and remove its carriage returns, outer spaces and invisible marks."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text or "").translate(INVISIBLE)).strip()


@lru_cache(maxsize=4096)
def plain(word: str) -> str:
    """Return a heading or label without the case, spaces and punctuation in which its spellings differ."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", word).casefold())


def _too_large(path: Path, limit: str) -> MetaphorlibError:
    remedy = "Remove what is not needed, or split it."
    return MetaphorlibError(f"{path.name} is over the limit of {limit}. {remedy}")


def within_limit(path: Path, rows: Iterable[_Row], spare: int = 0) -> list[_Row]:
    """List the rows, or refuse as soon as there are too many. `spare` allows for a title and a header."""
    kept = list(islice(rows, MAX_ROWS + spare + 1))
    if len(kept) > MAX_ROWS + spare:
        raise _too_large(path, f"{MAX_ROWS:,} rows")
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
    """Return the file's text, with no byte-order mark and with plain line ends."""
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
    """Return the lines that are not blank, with their numbers."""
    return within_limit(path, ((n, line) for n, line in enumerate(io.StringIO(text), 1) if line.strip()))


def delimited(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Record]:
    """Yield the rows that are not blank. Unless `strict`, reading stops quietly at a fault."""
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
        cause = "a cell opens"
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {csv.field_size_limit():,} characters, or opens"
        raise MetaphorlibError(
            f"{path.name}, row {number + 1}: {cause} with a quotation mark but does not end with one. "
            'Put the whole cell in quotation marks, and double those inside it: "a ""quoted"" word".'
        ) from None


def sheets(path: Path) -> dict[str, list[Record]]:
    """Return the rows that are not blank in each visible sheet of a workbook."""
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
    """Count the bytes and rows before parsing, which takes many seconds at the limits."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 10**6:
            raise _too_large(path, f"{MAX_UNPACKED_MEGABYTES} MB when unpacked")
        for part in archive.namelist():
            rows = archive.read(part).split(b"</row>") if "worksheets/" in part else []
            within_limit(path, (row for row in rows if b"</v>" in row or b"</is>" in row), TOP_ROWS)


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
    """Yield a sheet's rows with results in place of formulas. Nothing is opened until a row is needed."""
    yield from enumerate(_workbook(content, calculated=True)[title].iter_rows(), 1)


def _sheet_rows(path: Path, sheet: Any, results: Iterator[tuple[int, Any]]) -> Iterator[Record]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        check_width(path, len(row))
        has_formula = any(cell.data_type == "f" for cell in row)
        values = next(found for place, found in results if place == number) if has_formula else row
        cells = [_workbook_cell(cell, value) for cell, value in zip(row, values, strict=True)]
        if any(cell is None or cell.strip() for cell in cells):
            yield number, cells


def _workbook_cell(written: Any, calculated: Any) -> str | None:
    """Return a cell's text, or None for a formula with no saved result."""
    from openpyxl.utils.escape import unescape

    value = calculated.value
    if value is None and written.data_type == "f" and calculated.data_type != "str":
        return None
    if type(value) is int and re.fullmatch("0+", calculated.number_format):
        return str(value).zfill(len(calculated.number_format))
    if calculated.is_date and value is not None:
        return Formatted(_plain_value(value))
    if type(value) in (int, float) and calculated.number_format.lower() not in ("general", "@"):
        return Formatted(_plain_value(value), as_shown(_plain_value(value), calculated.number_format))
    return unescape(_plain_value(value))


class Formatted(str):
    """Holds the value of a number or date that has a format. `shown` is None unless that format is simple."""

    shown: str | None

    def __new__(cls, value: str, shown: str | None = None) -> Self:
        cell = super().__new__(cls, value)
        cell.shown = shown
        return cell


def as_shown(number: str, number_format: str) -> str | None:
    """Write a number in a format of fixed decimals, with any percent or currency sign, or else give None."""
    value, (first, *others) = Decimal(number), number_format.split(";")
    parts = _FORMAT.fullmatch(first)
    # Later sections of a format are for negative numbers, and then for zero.
    if not parts or (value < 0 and others) or (value == 0 and others[1:]):
        return None
    before, after = ("".join(map("".join, re.findall(_TEXT, parts[side]))) for side in ("before", "after"))
    if any(sign == "%" for *_, sign in re.findall(_TEXT, first)):
        value *= 100
    decimals = len(parts["decimals"] or "")
    rounded = abs(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP, Context(prec=400))
    width = len(parts["whole"]) + (decimals + 1 if decimals else 0)
    digits = f"{rounded:,f}" if parts["groups"] else f"{rounded:f}".zfill(width)
    return f"{'-' if value < 0 else ''}{before}{digits}{after}".strip()


def _plain_value(value: object) -> str:
    """Write a plain value as a spreadsheet does."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # the precision of a spreadsheet
    return "" if value is None else str(value)


def json_rows(path: Path, text: str, options: str | None = None) -> Iterator[tuple[int, Pairs]]:
    """Yield each object's number, and its keys with their values. Numbers keep their spelling.

    A list of options becomes a column for each. `options` is its key, if that is not a usual one.
    """
    for number, pairs in _json_objects(path, text):
        if not isinstance(pairs, tuple):
            raise MetaphorlibError(
                f"{path.name}, row {number}: this is not a JSON object. JSON Lines has a whole object "
                'on each line, such as {"set": "1", "label": "literal", "sentence": "Oak is a wood."}'
            )
        cells: Pairs = []
        for key, value in pairs:
            if isinstance(value, list) and value and options and plain(key) == plain(options):
                cells += [(key, _json_cell(value[0])), *_numbered_options(value)[1:]]
            elif isinstance(value, list) and plain(key) in ("choices", "options"):
                cells += _numbered_options(value)
            elif isinstance(value, tuple) and key == "target_scores":
                cells += _numbered_options([option for option, _ in value])
                cells.append(("answer", _best_option(path, number, value)))
            else:
                cells.append((key, _json_cell(value)))
        yield number, cells


def _json_objects(path: Path, text: str) -> list[tuple[int, Any]]:
    may_be_whole = path.suffix.lower() == ".json"
    whole = _parse_json(text) if may_be_whole else None
    if isinstance(whole, tuple) and isinstance((task := dict(whole)).get("examples"), list):
        prefix = (("preceding", task["task_prefix"]),) if task.get("task_prefix") else ()
        whole = [prefix + one if isinstance(one, tuple) else one for one in task["examples"]]
    if isinstance(whole, list):
        return within_limit(path, enumerate(whole, 1))
    objects = [(number, _parse_json(line.lstrip("\ufeff"))) for number, line in lines(path, text)]
    if may_be_whole and objects and objects[0][1] is None:
        fault = "is not valid JSON" if whole is None else "has no list of 'examples'"
        raise MetaphorlibError(
            f"{path.name} {fault}. Give a list of objects, an object on each line, or a BIG-bench task."
        )
    return objects


def _parse_json(text: str) -> Any:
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


def _numbered_options(options: list[Any]) -> Pairs:
    return [(f"option {place}", _json_cell(option)) for place, option in enumerate(options, 1)]


def _best_option(path: Path, number: int, scored: tuple[tuple[str, Any], ...]) -> str:
    """Name the option with the highest score, in a form that cannot be taken for a number or for its text."""
    try:
        scores = [float(score) for _, score in scored]
        [place] = [place for place, score in enumerate(scores) if score == max(scores)]
    except (TypeError, ValueError):
        raise MetaphorlibError(
            f"{path.name}, row {number}: 'target_scores' must give one option a higher number than the rest."
        ) from None
    return f"option {chr(ord('a') + place)}"


def _json_cell(value: Any) -> str | None:
    return None if isinstance(value, list | tuple) else _plain_value(value)


def to_csv(frame: pd.DataFrame) -> str:
    """Write a table without its index. Text that a spreadsheet would run as a formula follows an apostrophe.

    Text that is only a number, such as "-0.14" or "−5%", is no formula, and is written as that number.
    """
    # Cell by cell as objects, as mapping would turn whole numbers beside a missing value into floats.
    cells = [[_no_formula(cell) for cell in row] for row in frame.itertuples(index=False, name=None)]
    table = pd.DataFrame(cells, columns=[_no_formula(name) for name in frame.columns], dtype=object)
    return table.to_csv(index=False, lineterminator="\n")


def _no_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if _SIGNED_NUMBER.fullmatch(cell.strip()):
        # Only our own tables write a true minus. In a user's "-1,234", the comma may be decimal.
        return cell.strip().replace("−", "-").replace(",", "") if "−" in cell else cell.strip()
    # A lone carriage return is not quoted by Python 3.11's csv module, and would start a new row.
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if _FORMULA.match(text) else text

"""Finding the header of a user's table, however its columns are spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from metaphorlib.corpora.formats import ROWS_BEFORE_HEADER, Record
from metaphorlib.errors import MetaphorlibError

Layout = Sequence[str]
Spellings = Mapping[str, Sequence[str]]
HeaderAndRows = tuple[list[str | None], Sequence[Record]]

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u00ad"))
# The end of a sentence. "No." and "Item no." are headings.
STOP = re.compile(r"""( [^\W\d_]*[^\W\d_]{3}(</b>)?[.!?]|[。！？।])["'”’]?$""")


class NoHeaderError(MetaphorlibError):
    """No row of the file names the columns that are needed. `found` has its first cells, by heading."""

    def __init__(self, message: str, found: Mapping[str, list[str]] | None = None) -> None:
        super().__init__(message)
        self.found = found or {}


def tidy(text: str) -> str:
    """The text with composed accents and plain line ends, and without outer spaces or invisible marks."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text).translate(INVISIBLE)).strip()


@lru_cache(maxsize=4096)
def plain(word: str) -> str:
    """A heading or label without the case, spaces and punctuation in which its spellings differ."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", word).casefold())


def is_sentence(cell: str) -> bool:
    """Say whether a cell reads as a sentence, and not as a heading, a label or a single word."""
    return len(cell.split()) >= 4 or bool(STOP.search(cell))


def names_of(cells: Sequence[str | None]) -> list[str]:
    """Each cell as a heading is compared. One of punctuation alone, such as "#", stays as it is."""
    return [plain(cell or "") or tidy(cell or "") for cell in cells]


class Headings(NamedTuple):
    """What to look for in a file, as `read_table` describes it."""

    file: str
    layouts: Sequence[Layout]
    spellings: Spellings | None
    chosen: Mapping[str, str]

    def places(self, cells: Sequence[str | None]) -> dict[str, int]:
        """Where each column is, if these cells are the header."""
        if self.spellings is None:
            return {
                re.sub(r"[\s-]+", "_", tidy(c).casefold()): n for n, c in enumerate(cells) if c and plain(c)
            }
        found = {name: place for place, name in enumerate(names_of(cells))}
        named = dict(zip(self.chosen, names_of(list(self.chosen.values())), strict=True))
        free = found.keys() - named.values()
        known = {
            column: [found[name] for name in map(plain, (column, *others)) if name in free]
            for column, others in self.spellings.items()
        } | {column: [found[name]] if name in found else [] for column, name in named.items()}
        return {column: places[0] for column, places in known.items() if places}

    def layout(self, cells: Sequence[str | None]) -> Layout:
        """The first layout that these cells fit, or an empty one."""
        columns = set(self.places(cells))
        return next((layout for layout in self.layouts if columns >= {*layout, *self.chosen}), ())

    def by_place(self, records: Sequence[Record]) -> list[int]:
        """Return the places, from 1, of the columns that the user has named by a number that heads none."""
        numbers = [name for name in self.chosen.values() if re.fullmatch("[1-9][0-9]{0,2}", name)]
        top = records[: ROWS_BEFORE_HEADER + 1]
        if not numbers or not top:
            return []
        first = [tidy(cell or "") for cell in top[_first_full(top)][1]]
        if set(numbers) <= set(first) and not any(map(is_sentence, first)):
            return []
        return list(map(int, numbers))

    def placed(self, records: Sequence[Record]) -> Sequence[Record]:
        """Return the records under a header in which each column named by its place has that number.

        If nothing shows whether the first row is a header or a stimulus, they stay as they are.
        """
        if not (places := self.by_place(records)):
            return records
        top = records[: ROWS_BEFORE_HEADER + 1]
        index, columns = _first_full(top), _columns(top)
        if max(places) > len(columns):
            return records
        named = [columns[place - 1] for place in places]
        header = [str(place) if place in places else cells[0] for place, cells in enumerate(columns, 1)]
        recurs = any(first and first in rest for first, *rest in columns)
        if index == 0 and (recurs or any(STOP.search(first) for first, *_ in named)):
            numbers = [
                str(place) if place in places else f"column {place}" for place in range(1, len(header) + 1)
            ]
            return [(0, list(numbers)), *records]
        over_sentences = any(any(map(is_sentence, rest)) for _, *rest in named)
        if over_sentences and not any(is_sentence(first) for first, *_ in named):
            return [(top[index][0], list(header)), *records[index + 1 :]]
        return records

    def find(self, records: Sequence[Record]) -> int | None:
        """The header's index."""
        top = records[: ROWS_BEFORE_HEADER + 1]
        return next((index for index, (_, cells) in enumerate(top) if self.layout(cells)), None)

    def split(self, records: Sequence[Record], index: int) -> HeaderAndRows:
        """The header and the rows under it. Those above it are taken for a title."""
        number, header = records[index]
        width = sum(map(bool, header))
        if width > 2 and sum(sum(map(bool, cells)) >= width for _, cells in records[:index]) > 1:
            raise MetaphorlibError(
                f"{self.file} has full rows above its header in row {number}, as sorting can leave them. "
                "Move the header to the top."
            )
        return header, records[index + 1 :]

    def missing(self, tables: Iterable[Sequence[Record]]) -> NoHeaderError:
        """The error for a file with no header, given the top of each table that it might be read as."""
        found = max(map(_columns_of, tables), key=len, default={})
        if not found:
            return NoHeaderError(f"{self.file} is empty.")
        columns, present = set(self.places(list(found))), f"{', '.join(found):.600}"
        if absent := [repr(heading) for column, heading in self.chosen.items() if column not in columns]:
            cause = f"has no column headed {' or '.join(absent)}; its headings are {present}"
            remedy = "Check --column."
            if any(heading.strip("'").isdigit() for heading in absent):
                remedy += " If it has no header, and the places are right, add a row of headings."
            return NoHeaderError(f"{self.file} {cause}. {remedy}", found)
        layout = max(self.layouts, key=lambda layout: (len(columns.intersection(layout)), -len(layout)))
        if columns.intersection(layout) and not any(map(STOP.search, found)):
            lacking = " or ".join(repr(column) for column in layout if column not in columns)
            cause = f"has no column for {lacking}; its headings are {present}"
        else:
            cause = f"has no header that names its columns; its first full row is {present}"
        choices = "".join(f"\n  {','.join(layout)}" for layout in self.layouts)
        return NoHeaderError(f"{self.file} {cause}. Give it one of these headers:{choices}", found)


def _first_full(records: Sequence[Record]) -> int:
    """Return the index of the first row that is as full as most are. Row numbers may lack a heading."""
    widths = [1 + sum(bool(tidy(cell or "")) for cell in cells[1:]) for _, cells in records]
    usual = max(Counter(widths).items(), key=lambda count: count[::-1], default=(0, 0))[0]
    return next((index for index, width in enumerate(widths) if width >= usual), 0)


def _columns(records: Sequence[Record]) -> list[list[str]]:
    """Return a table's columns, from its first full row down."""
    rows = [[tidy(cell or "") for cell in cells] for _, cells in records[_first_full(records) :]]
    width = len(rows[0]) if rows else 0
    return [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]


def _columns_of(records: Sequence[Record]) -> dict[str, list[str]]:
    """A table's cells by heading, if its header is the first full row."""
    return {name: cells for name, *cells in _columns(records) if name}

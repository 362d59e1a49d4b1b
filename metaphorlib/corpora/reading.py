"""What every reader of a user's stimuli shares: the options, the rows to read, and the finished corpus."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from metaphorlib.corpora.cells import Cells
from metaphorlib.corpora.corpus import Corpus, Kind
from metaphorlib.corpora.extra import extra_columns
from metaphorlib.corpora.headings import Layout, Spellings, plain
from metaphorlib.corpora.items import Item, as_frame
from metaphorlib.corpora.repeats import averaged, distinct_stimuli, merged_items
from metaphorlib.corpora.tables import Problem, Row, Table, read_table, refuse
from metaphorlib.errors import MetaphorlibError, unknown

Columns = Mapping[str, str | int | Sequence[str | int]]

COMMON_SPELLINGS: dict[str, Sequence[str]] = {
    "set": (
        "set id",
        "set no",
        "set number",
        "item",
        "item id",
        "item no",
        "item number",
        "triple",
        "pair",
        "id",
    ),
    "label": ("labels", "class", "condition", "category", "type", "kind"),
    "preceding": ("preceding text", "preceding context"),
    "context": (),
}

PLAIN_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''" + '""""')
# As in "town ." but not in "and . . ." or "about .5". The playground reads this pattern too.
STRAY_SPACE = re.compile(r"""([^\s.,])\s+([.,])(?!\s*\.)(?=["')\]]*(?:\s|$))""")


class RoleError(MetaphorlibError):
    """The user has named a role that this kind of file does not have."""


@dataclass(frozen=True)
class Reading:
    """A file and how to read it, as `load_corpus` describes that. `notes` grows as it is read."""

    path: Path
    encoding: str | None = None
    labelled: bool = True
    columns: Columns = field(default_factory=dict)
    verbatim: bool = False
    answers: str | None = None
    notes: list[str] = field(default_factory=list, init=False)
    problems: list[Problem] = field(default_factory=list, init=False)

    def roles(self, known: Iterable[str], several: Iterable[str] = ()) -> dict[str, list[str]]:
        """The headings that the user has named for each role. Only `several` may have more than one."""
        names, roles = {plain(role): role for role in known}, dict[str, list[str]]()
        for role, headings in self.columns.items():
            if plain(role) not in names:
                raise RoleError(f"--column: {unknown('role', role, names.values())}")
            listed = headings if isinstance(headings, list | tuple) else [headings]
            roles.setdefault(names[plain(role)], []).extend(map(str, listed))
        for role in (role for role, headings in roles.items() if headings[1:] and role not in several):
            raise RoleError(f"--column: {role} can have only one heading in this chapter.")
        return {role: headings for role, headings in roles.items() if headings}

    def table(self, layouts: Sequence[Layout], spellings: Spellings, chosen: Mapping[str, str]) -> Table:
        """The file's table, in which `context` is the preceding text unless it has a `target` beside it."""
        table = read_table(self.path, self.encoding, layouts=layouts, spellings=spellings, chosen=chosen)
        halves = [role for role in ("context", "target") if any(row.cells.get(role) for row in table.rows)]
        if halves == ["context"] and "preceding" not in table.columns:
            self.notes.append(
                f"The column {table.columns['context']!r} is read as the text before each item."
            )
            table = table.renamed("context", "preceding")
        return table if halves[1:] else table.without("context", "target")

    def rows(self, table: Table) -> list[Cells]:
        """The rows to make items of, with plain quotation marks and no stray spaces unless `verbatim`."""
        rows = [Row(row.number, dict(row.cells)) for row in table.rows]
        others = [[cell or "" for cell in cells] for _, cells in table.others]
        for mend, fault in () if self.verbatim else _mends(rows):
            changed = 0
            for row in rows:
                for role, text in row.cells.items():
                    if role != "set" and (mended := mend(text)) != text:
                        row.cells[role] = mended
                        changed += 1
            others = [list(map(mend, cells)) for cells in others]
            if changed:
                self.notes.append(
                    f"{fault} in {changed:,} cell{'s' if changed > 1 else ''}, "
                    "since most models find them surprising. --verbatim keeps them."
                )
        return [Cells(row, self.problems, [cells[at] for cells in others]) for at, row in enumerate(rows)]

    def corpus(self, table: Table, kind: Kind, items: Iterable[tuple[Cells, Item]]) -> Corpus:
        """Make a corpus of the items, each given with its row, or raise one error that lists what is wrong.

        If the corpus is for a chapter, and so `labelled`, it has each stimulus once.
        """
        made = list(items)
        refuse(table.name, dict.fromkeys(self.problems))
        frame = as_frame(item for _, item in made)
        by_row = extra_columns(table, self.notes)
        extra = by_row.loc[[cells.row.number for cells, _ in made]].reset_index(drop=True)
        if self.labelled:
            stimuli = distinct_stimuli(kind, made, self.notes)
            refuse(table.name, dict.fromkeys(self.problems))
            named = any(cells.has("set") for cells, _ in made)
            frame, extra = merged_items(frame, stimuli, named), averaged(extra, stimuli)
        corpus = Corpus(table.name, table.name, kind, "user", frame, frame["set"].nunique())
        return replace(corpus, extra=extra, notes=tuple(self.notes))


def _mends(rows: Sequence[Row]) -> list[tuple[Callable[[str], str], str]]:
    """Return the changes to make to each cell, each with what its note says."""
    # French puts a space before these marks, so it is stray only in a file that also has them without one.
    unspaced = any(re.search(r"\w[?!;](\s|$)", text) for row in rows for text in row.cells.values())
    stray = re.compile(STRAY_SPACE.pattern.replace("([.,])", "([.,?!;])")) if unspaced else STRAY_SPACE
    return [
        (lambda text: text.translate(PLAIN_QUOTES), "Typographic quotes were folded to plain ones"),
        (lambda text: stray.sub(r"\1\2", text), "Spaces before punctuation were removed"),
    ]

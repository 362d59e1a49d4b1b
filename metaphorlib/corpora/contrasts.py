"""A file of sentences in any conditions, with preceding text and a critical word if it has them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from metaphorlib.corpora.cells import Cells, number_in
from metaphorlib.corpora.corpus import LABELS, Corpus
from metaphorlib.corpora.headings import Layout, NoHeaderError, plain
from metaphorlib.corpora.items import Item, four_terms, sentence_item
from metaphorlib.corpora.reading import COMMON_SPELLINGS, Reading
from metaphorlib.corpora.shapes import SPELLINGS, set_names, shape_table
from metaphorlib.corpora.tables import Table
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.words import UNSPACED

MOST_LABELS = 20
COLUMNS = ["set", "label", "sentence", "context", "target", "preceding", "separator", "critical", "offset"]

_SPELLINGS = {
    **COMMON_SPELLINGS,
    **{role: SPELLINGS[role] for role in ("sentence", "target", *LABELS)},
    "critical": ("critical word", "target word"),
}
# A wide file has a column of sentences for each condition, and may have one of each of these beside it.
_PER_SENTENCE = ("label", "critical", "preceding")
_MARK = re.compile(r"</?b>", re.IGNORECASE)

# The columns of one condition by role, and its label if no column gives that.
_Condition = tuple[dict[str, str], str]


def read_contrast(reading: Reading) -> Corpus:
    """The sentences in a long file, or in a wide one with a column for each condition."""
    roles = reading.roles(_SPELLINGS, several=("sentence", *_PER_SENTENCE))
    table, conditions = _wide(reading, roles) if roles.get("sentence", [])[1:] else _usual(reading, roles)
    names, made = Labels(), []
    for name, cells in set_names(reading.rows(table)):
        for columns, heading in [one for one in conditions if cells.has(one[0]["sentence"])] or conditions[
            :1
        ]:
            label = heading or names.read(cells, columns["label"], reading.labelled)
            made.append((cells, _item(name, label, cells, columns)))
    if any(item["critical"] for _, item in made):
        for cells, item in made:
            if reading.labelled and item["critical"] is None:
                cells.report("it has no critical word, as other rows do. Mark it as <b>word</b>.")
    if "target" in table.columns and "critical" not in table.columns:
        reading.notes.append(
            f"The column {table.columns['target']!r} is the critical word, read after its context."
        )
    return _contrast(reading, table, made)


def read_four_terms(reading: Reading) -> Corpus:
    """Read a file of analogies in the columns A to D as sentences, with labels of any name."""
    chosen = {role: headings[0] for role, headings in reading.roles(SPELLINGS).items()}
    table = reading.table([("label", *"ABCD")], SPELLINGS, chosen)
    table = table.without(*table.columns.keys() - {*table.layout, "set", "preceding"})
    labels, made = Labels(), []
    for name, cells in set_names(reading.rows(table)):
        sentence, *halves = four_terms(*map(cells.text, "ABCD"))
        item = sentence_item(name, labels.read(cells, "label", reading.labelled), sentence, halves=halves)
        item |= cells.preceding("preceding", sentence)
        made.append((cells, {column: item.get(column) for column in COLUMNS}))
    return _contrast(reading, table, made)


def _contrast(reading: Reading, table: Table, made: list[tuple[Cells, Item]]) -> Corpus:
    labels = list(dict.fromkeys(item["label"] for _, item in made))
    if reading.labelled and len(labels) > MOST_LABELS:
        raise MetaphorlibError(
            f"A contrast takes up to {MOST_LABELS} labels, and {table.name} has {len(labels):,}: "
            f"{', '.join(labels):.200}. Name the column of conditions with --column label=HEADING."
        )
    corpus = reading.corpus(table, "contrast", made)
    return replace(corpus, items=corpus.items.astype({"offset": "Int64"}))


def as_contrast(corpus: Corpus) -> Corpus:
    """The papers' sets of sentences as a contrast. Human ratings become an extra column."""
    rated = corpus.items[["rating"]].dropna(axis="columns", how="all")
    return replace(
        corpus, kind="contrast", items=contrast_items(corpus.items), extra=rated.join(corpus.extra)
    )


def contrast_items(table: pd.DataFrame) -> pd.DataFrame:
    """A table with exactly a contrast's `COLUMNS`, in their types. Those that it lacks are empty."""
    return table.reindex(columns=COLUMNS).astype(dict.fromkeys(COLUMNS, "str") | {"offset": "Int64"})


class Labels(dict[object, str]):
    """Gives labels that differ only in case, width, a full stop or a number's form the first spelling."""

    def read(self, cells: Cells, column: str, required: bool) -> str:
        label = cells.text(column) if required or cells.has(column) else ""
        return self.setdefault(label_key(label), label)


def label_key(label: str) -> object:
    """What two spellings of one label have in common."""
    word = unicodedata.normalize("NFKC", label).strip().casefold()
    number = number_in(word)
    if number is None or number != number:
        return word.removesuffix(".") or word
    return number


def _usual(reading: Reading, roles: dict[str, list[str]]) -> tuple[Table, list[_Condition]]:
    reading.roles(_SPELLINGS)  # With one column of sentences, no role may have several.
    layouts: list[Layout] = [("label", "sentence"), ("literal", "metaphor")]
    layouts += [(role, "sentence") for role in ("set", "critical", "preceding") if not reading.labelled]
    try:
        table = reading.table(layouts, _SPELLINGS, {role: headings[0] for role, headings in roles.items()})
    except NoHeaderError:
        if (
            reading.labelled
            or "critical" in roles
            or "sentence" not in (table := shape_table(reading)).layout
        ):
            raise
    shared, wide = {role: role for role in ("sentence", *_PER_SENTENCE)}, table.layout == layouts[1]
    unused = {"label", "sentence"} if wide else set(LABELS)
    table = table.without(*unused, *table.columns.keys() - _SPELLINGS.keys())
    return table, [(shared | {"sentence": label}, label) for label in LABELS] if wide else [(shared, "")]


def _wide(reading: Reading, roles: dict[str, list[str]]) -> tuple[Table, list[_Condition]]:
    chosen = {role: roles[role][0] for role in roles.keys() - {"sentence", *_PER_SENTENCE}}
    conditions, sentences = [], roles["sentence"]
    for place, heading in enumerate(sentences):
        columns = {role: role for role in _PER_SENTENCE} | {"sentence": heading}
        for role in roles.keys() & set(_PER_SENTENCE):
            columns[role] = _partner(role, roles[role], sentences, place)
        chosen |= {name: name for role, name in columns.items() if role in roles and name}
        conditions.append((columns, "" if "label" in roles and columns["label"] else heading))
    spellings = {
        role: _SPELLINGS[role] for role in ("set", "critical", "preceding", "context") if role not in roles
    }
    return reading.table([sentences], spellings, chosen), conditions


def _partner(role: str, headings: Sequence[str], sentences: Sequence[str], place: int) -> str:
    """The role's column for one column of sentences: by order, by how its heading starts, or one for all."""
    if len(headings) == len(sentences):
        return headings[place]
    owners = [[one for one in sentences if plain(heading).startswith(plain(one))] for heading in headings]
    if all(owners):
        return dict(zip((max(found, key=len) for found in owners), headings, strict=True)).get(
            sentences[place], ""
        )
    if len(headings) == 1 and role != "label":
        return headings[0]
    raise MetaphorlibError(
        f"--column: give a {role} for each of the {len(sentences)} sentences, in their order."
    )


def _item(name: str, label: str, cells: Cells, columns: dict[str, str]) -> Item:
    marked = cells.text(columns["sentence"])
    sentence = _MARK.sub("", marked)
    context, target = (cells.text(half) if cells.has(half) else "" for half in ("context", "target"))
    halved = bool(context and target and context in sentence and target in sentence)
    item = sentence_item(name, label, sentence, halves=(context, target) if halved else None)
    item |= cells.preceding("context" if context and not halved else columns["preceding"], sentence)
    if context and not halved and cells.has(columns["preceding"]):
        cells.report("it has both a context and preceding text. Join them in one column.")
    word = cells.text(columns["critical"]) if cells.has(columns["critical"]) else ""
    if marked != sentence:
        span = _marked(cells, marked, word)
    elif halved and not word:
        span = sentence.rindex(target), sentence.rindex(target) + len(target)
    elif word or target:
        span = _found(cells, sentence, word or target)
    else:
        return {column: item.get(column) for column in COLUMNS}
    start, end = _bare(sentence, *span)
    return {column: item.get(column) for column in COLUMNS} | {
        "critical": sentence[start:end],
        "offset": start,
    }


def _marked(cells: Cells, marked: str, word: str) -> tuple[int, int]:
    before, inside, *_ = *_MARK.split(marked), ""
    if [mark.lower() for mark in _MARK.findall(marked)] != ["<b>", "</b>"] or not inside.strip():
        cells.report("mark one critical word, once, as <b>word</b>.")
    elif word and plain(word) != plain(inside):
        cells.report(f"it marks {inside[:40]!r}, but its critical word is {word[:40]!r}. Make them agree.")
    return len(before), len(before) + len(inside)


def _found(cells: Cells, sentence: str, word: str) -> tuple[int, int]:
    """Where a word stands whole in its sentence, in any letter case."""
    word = word[slice(*_bare(word, 0, len(word)))]
    places = list(_whole(sentence, word))
    if not places:
        cells.report(
            f"the critical word {word[:40]!r} is missing from its sentence. Spell it as it is there."
        )
    elif places[1:]:
        cells.report(f"the critical word {word[:40]!r} is there more than once. Mark one as <b>word</b>.")
    return places[0] if places else (0, 0)


def _whole(sentence: str, word: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(re.escape(word), sentence, flags=re.IGNORECASE):
        edges = [sentence[max(edge - 1, 0) : edge + 1] for edge in found.span()]
        if not any(
            len(pair) == 2 and all(map(_is_letter, pair)) and not UNSPACED.search(pair) for pair in edges
        ):
            yield found.span()


def _bare(text: str, start: int, end: int) -> tuple[int, int]:
    """A span without the spaces and punctuation at its ends, unless that is all that it holds."""
    letters = [place for place in range(start, min(end, len(text))) if _is_letter(text[place])]
    return (letters[0], letters[-1] + 1) if letters else (start, end)


def _is_letter(character: str) -> bool:
    # Marks too, since many scripts write vowels with them.
    return unicodedata.category(character)[0] in "LMN"

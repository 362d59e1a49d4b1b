"""The shapes of the papers' own stimuli, as researchers lay them out, and how each becomes a corpus."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from metaphorlib.corpora import formats
from metaphorlib.corpora.cells import LABEL_SPELLINGS, Cells, ItemRow, set_names
from metaphorlib.corpora.corpus import (
    LABELS,
    Corpus,
    Kind,
    analogy_items,
    four_terms,
    paraphrase_item,
    sentence_item,
)
from metaphorlib.corpora.formats import Record, plain, tidy
from metaphorlib.corpora.reading import COMMON_SPELLINGS, Reading
from metaphorlib.corpora.repeats import folded
from metaphorlib.corpora.tables import Layout, NoHeaderError, Table, refuse
from metaphorlib.errors import MetaphorlibError

_PAIRS = [(f"C{option}", f"D{option}") for option in range(1, 6)]
_OPTION_TERMS = [term for pair in _PAIRS for term in pair]
_PARAPHRASES = {score: f"paraphrase_{score}" for score in (4, 3, 2, 1)}

SPELLINGS: dict[str, Sequence[str]] = {
    **COMMON_SPELLINGS,
    "sentence": ("sentences", "stimulus", "text"),
    "rating": ("ratings", "figurativeness"),
    "statement": ("metaphor", "sentence"),
    "answer": ("correct", "correct answer"),
    "familiarity": ("fam",),
    **dict.fromkeys(("target", *"ABCD", *_OPTION_TERMS, *_PARAPHRASES.values()), ()),
    **{
        f"{label}{ending}": [f"{word}{other}" for word in (label, *words) for other in others]
        for label, words in LABEL_SPELLINGS.items()
        for ending, others in {"": ("", " sentence"), " rating": (" rating", " figurativeness")}.items()
    },
}

# All 24 orders of the scores. In each run of four, every score takes every letter once.
_ORDERS = [(4, *rest)[turn:] + (4, *rest)[:turn] for rest in permutations((3, 2, 1)) for turn in range(4)]


def _one_set_a_row(rows: Sequence[Cells]) -> Iterator[tuple[str, Cells]]:
    """Yield each row with its set's name, which is its place if the file names none."""
    named = any(cells.has("set") for cells in rows)
    for place, cells in enumerate(rows, 1):
        yield cells.text("set") if named else str(place), cells


def _sets_of_rows(rows: Sequence[Cells], labelled: bool) -> Iterator[tuple[str, str, Cells]]:
    """Yield each row with its set's name and its label. Every set must have the same labels."""
    sets: dict[str, list[tuple[str, Cells]]] = {}
    for name, cells in set_names(rows, required=labelled):
        label = cells.label(LABELS, required=labelled)
        if name:
            sets.setdefault(name, []).append((label, cells))
        yield name, label, cells
    triples = any(label == "anomaly" for members in sets.values() for label, _ in members)
    for name, members in sets.items():
        given = [label for label, _ in members]
        absent = [label for label in (LABELS if triples else LABELS[:2]) if label not in given]
        # A misspelt label has been reported already, and may be the one that is absent.
        if labelled and len(absent) > given.count(""):
            members[0][1].report(f"set {name!r} is incomplete: it has no {' and no '.join(absent)}.")


def _halves(cells: Cells, sentence: str) -> tuple[str, str] | None:
    if not (cells.has("context") or cells.has("target")):
        return None
    halves = cells.text("context"), cells.text("target")
    if sentence and not all(plain(half) in plain(sentence) for half in halves):
        cells.report("'context' and 'target' must be parts of the sentence. Rename them if they are not.")
    return halves


def _long(rows: Sequence[Cells], labelled: bool) -> Iterator[ItemRow]:
    for name, label, cells in _sets_of_rows(rows, labelled):
        sentence = cells.text("sentence")
        yield cells, sentence_item(name, label, sentence, cells.number("rating"), _halves(cells, sentence))


def _four_term(rows: Sequence[Cells], labelled: bool) -> Iterator[ItemRow]:
    for name, label, cells in _sets_of_rows(rows, labelled):
        sentence, *halves = four_terms(*map(cells.text, "ABCD"))
        yield cells, sentence_item(name, label, sentence, cells.number("rating"), halves)


def _wide(rows: Sequence[Cells], labelled: bool) -> Iterator[ItemRow]:
    labels = LABELS if any(cells.has("anomaly") for cells in rows) else LABELS[:2]
    for name, cells in _one_set_a_row(rows):
        given = [label for label in labels if labelled or cells.has(label)]
        for label in given or labels:
            yield cells, sentence_item(name, label, cells.text(label), cells.number(f"{label} rating"))


def _analogies(rows: Sequence[Cells], labelled: bool) -> Iterator[ItemRow]:
    for name, cells in _one_set_a_row(rows):
        kind = cells.label(LABELS[:2], required=labelled)
        stem, *pairs = ((cells.text(first), cells.text(second)) for first, second in [("A", "B"), *_PAIRS])
        answer = cells.row.cells["answer"]
        found = re.fullmatch(r"\(?0?([1-5a-e])(?:[.,]0*|\))?", unicodedata.normalize("NFKC", answer).lower())
        if not found:
            cells.report(f"the answer is {answer[:40]!r}. Give the right option's number, from 1 to 5.")
        right = int(found[1].translate(str.maketrans("abcde", "12345"))) if found else 0
        for item in analogy_items(name, kind, stem, pairs, right):
            yield cells, item


def _paraphrases(rows: Sequence[Cells], labelled: bool) -> Iterator[ItemRow]:
    metaphors = [(name, cells.text("statement"), cells) for name, cells in _one_set_a_row(rows)]
    spellings: dict[str, str] = {}
    for _, statement, _ in metaphors:
        spellings.setdefault(folded(statement), statement)
    # Orders are dealt by a checksum of the statement, so that sorting the file changes nothing.
    shuffled = sorted(spellings.values(), key=lambda text: hashlib.sha256(ascii(text).encode()).digest())
    orders = {folded(statement): _ORDERS[place % len(_ORDERS)] for place, statement in enumerate(shuffled)}
    for name, statement, cells in metaphors:
        order = orders[folded(statement)]
        options = [cells.text(_PARAPHRASES[score]) for score in order]
        yield cells, paraphrase_item(name, statement, options, order, cells.number("familiarity"))


class _Shape(NamedTuple):
    kind: Kind
    read: Callable[[Sequence[Cells], bool], Iterator[ItemRow]]
    optional: Sequence[str] = ()
    # A heading that would otherwise be ignored though it holds stimuli, and what to say about it.
    suspect: str = ""
    advice: str = ""


_LONG = _Shape("sentences", _long, ("label", "rating", "context", "target"))
_WIDE_OPTIONAL = ("anomaly", *(f"{label} rating" for label in LABELS))
_WIDE = _Shape("sentences", _wide, _WIDE_OPTIONAL, "ann?om.{0,7}", "Call the anomalies' column 'anomaly'.")
_FOUR_TERM = _Shape("sentences", _four_term, ("label", "rating"))
_ANALOGIES = _Shape("analogies", _analogies, ("label",), r"[cd]\d+", "A question has exactly five options.")
_GRADED = _Shape(
    "paraphrases",
    _paraphrases,
    ("familiarity",),
    r"paraphrase\d+",
    "A statement has exactly four paraphrases.",
)

_SHAPES: dict[Layout, _Shape] = {
    ("set", "label", "sentence"): _LONG,
    ("literal", "metaphor"): _WIDE,
    ("set", "label", *"ABCD"): _FOUR_TERM,
    ("label", "A", "B", *_OPTION_TERMS, "answer"): _ANALOGIES,
    ("statement", *_PARAPHRASES.values()): _GRADED,
}
_UNLABELLED_SHAPES: dict[Layout, _Shape] = {
    **_SHAPES,
    ("A", "B", *_OPTION_TERMS, "answer"): _ANALOGIES,
    tuple("ABCD"): _FOUR_TERM,
    ("label", "sentence"): _LONG,
    ("set", "sentence"): _LONG,
    ("sentence",): _LONG,
}


def shape_table(reading: Reading) -> Table:
    """Read the table of whichever shape fits the file."""
    is_text = reading.path.suffix.lower() == ".txt"  # also the ending of a spreadsheet's tab-separated text
    layouts = list(_SHAPES if reading.labelled else _UNLABELLED_SHAPES)
    try:
        # A header of one word is the last resort, as a title or a sentence may look like it.
        return reading.table([one for one in layouts if len(one) > 1], SPELLINGS)
    except NoHeaderError as error:
        if reading.labelled and is_text:
            raise NoHeaderError(f"{error}\nOnly `score` takes plain text, which has no labels.") from None
        if reading.labelled:
            raise
    if is_text and not reading.roles(SPELLINGS):
        return _plain_text(reading.path, reading.encoding)
    return reading.table(layouts, SPELLINGS)


def _plain_text(path: Path, encoding: str | None) -> Table:
    """Read a sentence from each line."""
    lines = [(number, tidy(line)) for number, line in formats.lines(path, formats.read_text(path, encoding))]
    if not any(line for _, line in lines):
        raise MetaphorlibError(f"{path.name} is empty.")
    tabbed = "it has a tab inside it. Remove that or, if the file is a table, give it a header."
    refuse(path.name, [(number, tabbed) for number, line in lines if "\t" in line])
    records: list[Record] = [(number, [line]) for number, line in lines if line]
    return Table(path.name, ("sentence",), [""], {"sentence": 0}, records)


def read_shape(reading: Reading) -> Corpus:
    """Read the stimuli in a file of any of these shapes."""
    table = shape_table(reading)
    shape = _UNLABELLED_SHAPES[table.layout]
    for heading, _ in table.others:
        if shape.suspect and re.fullmatch(shape.suspect, plain(heading)):
            raise MetaphorlibError(
                f"{table.name} has a column {heading!r} that would not be read. {shape.advice}"
            )
    if "preceding" in table.columns and shape.kind != "sentences":
        raise MetaphorlibError(
            f"{table.name}: the papers' {shape.kind} have no preceding text. Rename that column."
        )
    table = table.keeping({*table.layout, *shape.optional, "set", "preceding"})
    made = list(shape.read(reading.rows(table), reading.labelled))
    if any(cells.has("preceding") for cells, _ in made):
        made = [(cells, item | cells.preceding("preceding", item["sentence"])) for cells, item in made]
    if any("</b>" in item.get("sentence", "").lower() for _, item in made):
        reading.notes.append(
            "Here <b> is read as text. In `contrast` and `score --by` it marks the critical word."
        )
    return reading.corpus(table, shape.kind, made)

"""A file of questions, each with 2 to 10 options of which one is right."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

import pandas as pd

from metaphorlib.corpora.cells import Cells
from metaphorlib.corpora.contrasts import Labels
from metaphorlib.corpora.corpus import LETTERS, Corpus
from metaphorlib.corpora.headings import plain
from metaphorlib.corpora.items import Item, as_frame
from metaphorlib.corpora.reading import COMMON_SPELLINGS, Reading
from metaphorlib.corpora.shapes import set_names
from metaphorlib.errors import MetaphorlibError, unknown

MOST_OPTIONS = 10

_OPTIONS = {f"option {number}": letter for number, letter in enumerate("abcdefghij", 1)}
_SPELLINGS = {
    **COMMON_SPELLINGS,
    "question": ("stem", "prompt", "input"),
    "answer": ("correct", "correct answer", "key"),
    **{
        role: (f"option {letter}", f"choice {role[7:]}", f"choice {letter}", letter)
        for role, letter in _OPTIONS.items()
    },
}
_SHORT_ANSWER = re.compile(r"(?:option ?)?\(?(?:0*(\d{1,2})(?:[.,]0*)?|([a-j])\.?)\)?")


def read_choice(reading: Reading) -> Corpus:
    """The questions in a file with a row for each."""
    roles = reading.roles([*_SPELLINGS, "option"], several=["option"])
    listed = roles.pop("option", [])
    chosen = dict(zip(_OPTIONS, listed, strict=False)) | {
        role: headings[0] for role, headings in roles.items()
    }
    table = reading.table([("question", "option 1", "option 2", "answer")], _SPELLINGS, chosen)
    if listed[MOST_OPTIONS:] or any(
        re.fullmatch(r"(option|choice)\d+", plain(one)) for one, _ in table.others
    ):
        raise MetaphorlibError(
            f"{table.name}: a question has from 2 to {MOST_OPTIONS} options, numbered from 1."
        )
    # A column headed "i" after a gap is no ninth option.
    absent = list(dropwhile(table.columns.__contains__, _OPTIONS))
    table = table.without(*(role for role in absent if len(table.columns.get(role, "")) == 1))
    rows = reading.rows(table)
    options = list(map(_options, rows))
    questions = zip(set_names(rows), options, _answers(reading, rows, options), strict=True)
    labels, labelled = Labels(), any(cells.has("label") for cells in rows)
    made = []
    for number, ((name, cells), texts, answer) in enumerate(questions, 1):
        asked = {
            "set": name,
            "label": labels.read(cells, "label", labelled),
            "number": number,
            "preceding": cells.text("preceding") if cells.has("preceding") else None,
            "question": cells.text("question"),
        }
        made += [(cells, item) for item in _items(asked, texts, answer)]
    if alike := sum(len(set(texts)) < len(texts) for texts in options):
        reading.notes.append(
            f"Questions with two equal options: {alike:,}. They are kept, and a tie is wrong."
        )
    return reading.corpus(table, "choice", made)


def as_choice(corpus: Corpus) -> Corpus:
    """The papers' analogies, or their paraphrases with only the best as right, as questions with options."""
    items: list[Item] = []
    rows, left_out = [], 0
    for number, (name, own) in enumerate(corpus.items.groupby("set", sort=False), 1):
        first = own.iloc[0]
        if corpus.kind == "analogies":
            label, question, texts = first["kind"], f"{first['context']} what", list(own["target"])
            answer = int(own["correct"].argmax())
        else:
            label, question, texts = "", first["statement"], [first[f"option_{letter}"] for letter in LETTERS]
            answer = [first[f"score_{letter}"] for letter in LETTERS].index(len(LETTERS))
        if any(map(pd.isna, texts)):
            left_out += 1
            continue
        asked = {"set": name, "label": label, "number": number, "preceding": None, "question": question}
        items += _items(asked, texts, answer)
        rows += [own.index[0]] * len(texts)
    notes = (*corpus.notes, *[f"Questions left out for lack of options: {left_out}."] * bool(left_out))
    converted = replace(corpus, kind="choice", items=as_frame(items), total_sets=corpus.total_sets - left_out)
    return replace(converted, extra=corpus.extra.reindex(rows).reset_index(drop=True), notes=notes)


def _items(question: Item, texts: Sequence[str], answer: int | None) -> Iterator[Item]:
    for place, text in enumerate(texts):
        yield question | {"option": place + 1, "text": text, "correct": place == answer}


def _options(cells: Cells) -> list[str]:
    count = max([2, *(place for place, role in enumerate(_OPTIONS, 1) if cells.has(role))])
    return [cells.text(role) for role in list(_OPTIONS)[:count]]


def _by_text(answer: str, options: list[str]) -> int | None:
    for same in (str, lambda text: text.casefold().rstrip(".")):
        if same(answer) in (texts := list(map(same, options))):
            return texts.index(same(answer))
    return None


def _by_place(first: int | None) -> Callable[[str, list[str]], int | None]:
    """A reader of letters or, given the number of the first option, of numbers."""

    def read(answer: str, options: list[str]) -> int | None:
        found = _SHORT_ANSWER.fullmatch(unicodedata.normalize("NFKC", answer).lower())
        if not (found and (mark := found[2 if first is None else 1])):
            return None
        place = ord(mark) - ord("a") if first is None else int(mark) - first
        return place if 0 <= place < len(options) else None

    return read


_ANSWER_FORMS = {"from-1": _by_place(1), "from-0": _by_place(0), "letter": _by_place(None), "text": _by_text}


def _answers(reading: Reading, rows: list[Cells], options: list[list[str]]) -> list[int | None]:
    """The place of each right option, by the one way of reading the column that fits all of it."""
    if reading.answers not in (None, *_ANSWER_FORMS):
        raise unknown("form of answers", str(reading.answers), _ANSWER_FORMS)
    given = [cells.text("answer") for cells in rows]
    forms = {name: list(map(read, given, options)) for name, read in _ANSWER_FORMS.items()}
    forms = {name: places for name, places in forms.items() if reading.answers in (None, name)}
    fewest = min(places.count(None) for places in forms.values())
    best = {name: places for name, places in forms.items() if places.count(None) == fewest}
    if not fewest and len(set(map(tuple, best.values()))) > 1:
        flags = " or ".join(f"-p answers {name}" for name in best)
        raise MetaphorlibError(
            f"{reading.path.name}: nothing shows whether the answers count from 0 or from 1, or are "
            f"the options' own text. Say which, with {flags}."
        )
    name, places = next(iter(best.items()))
    for cells, answer, place in zip(rows, given, places, strict=True):
        if place is None and answer:
            cells.report(f"the answer {answer[:40]!r} names no option, in a column that is read as {name!r}.")
    if name == "from-0":
        reading.notes.append("The answers count from 0.")
    return places

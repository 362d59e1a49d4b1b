"""How a question's options are put to a model, so that each keeps the meaning that its author gave it."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from string import ascii_uppercase

import pandas as pd

from metaphorlib.corpora.corpus import after, separator_for
from metaphorlib.errors import MetaphorlibError
from metaphorlib.studies.asking import Wording

_BLANK = re.compile(r"_{3,}|＿+|(?<![a-z\d_])_{1,2}(?![a-z\d_])|\[(?:blank|mask)\]|<mask>", re.IGNORECASE)
_BETWEEN_FILLERS = re.compile(r" ?(?:(?:\. ?){2,}|[…/;,]| - ) ?")

_MARK = r"\(?(?<![a-z\d])(?:10|[1-9a-j])(?![a-z\d])\)?"
_AND = r"(?:,? (?:and|n?or|but not|und|oder|noch|als auch|et|ou|ni|en|y|o|e|и|или) |, | ?[&、和与或と] ?)"
_OPTION = r"(?:option|answer|choice)s?"
_ENDS = r"(?=\W*\Z| (?:are|is|only|both|but|and|or|sind|son|sont)\b|[^\x00-\u2fff])"
# "Both 1 and 2", "A or C", "option B", "only 3".
_BY_MARK = re.compile(
    rf"(?:{_MARK}(?:{_AND}{_MARK}){{1,9}}"
    rf"|(?:\b{_OPTION}|\Aonly|\Anot|\bsame as) {_MARK}|\A{_MARK}(?= only)){_ENDS}",
    re.IGNORECASE,
)
_BY_ORDER = re.compile(
    rf"\bthe (?:first|second|third|last|previous|next) (?:two|three|{_OPTION}){_ENDS}"
    rf"|\bof the (?:below|following){_ENDS}|\b{_OPTION} below\b",
    re.IGNORECASE,
)
_ABOVE = re.compile(
    rf"\b(?:all|none|both|neither|either|any|the|{_OPTION}) (?:above|previous|preceding|foregoing)"
    rf"(?: {_OPTION})?{_ENDS}"
    r"|\b(?:oben genannten|obigen|ci-dessus|l[ao]s anteriores|precedenti|bovenstaande|вышеперечисленн)"
    r"|\A(?:以上|上述|上記)",
    re.IGNORECASE,
)
_IN_QUESTION = re.compile(rf"\b(?:option|choice)s? (?!(?-i:a) ){_MARK}", re.IGNORECASE)


def movable(question: str, options: Sequence[str]) -> int:
    """Count the options, from the first on, that can change places without changing what any option says.

    "Both 1 and 2" holds every option in its place. "None of the above" lets those above it move.
    """
    if _marks_named(options) or _IN_QUESTION.search(question) or any(map(_BY_ORDER.search, options)):
        return 0
    return next((place for place, option in enumerate(options) if _ABOVE.search(option)), len(options))


def rotations(question: str, options: Sequence[str]) -> list[list[int]]:
    """List the orders in which options are shown, each as their indices. The first is the file's order."""
    indices, moving = list(range(len(options))), movable(question, options)
    turned = (indices[moving - turn : moving] + indices[: moving - turn] for turn in range(max(moving, 1)))
    return [order + indices[moving:] for order in turned]


def numbered_options(question: str, options: Sequence[str]) -> dict[int, str]:
    """Return the options as a prompt lists them, by their numbers.

    The numbers start at 1, unless a reply such as "2" could then also be an option's text. Options get
    letters as well if one of them names others by letter.

    >>> numbered_options("How many metaphors?", ["0", "1", "2"])
    {3: '0', 4: '1', 5: '2'}
    """
    marks = _marks_named(options)
    # In "Is (A) or (B) a metaphor?", the letters are the question's. Among blood groups, they are options.
    explained = {*re.findall(r"\b[A-Ja-j]\b", question), *options}
    if any(mark.isalpha() and mark not in explained for mark in marks):
        options = [f"({letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False)]
    taken = {int(found[1]) for option in options if (found := re.match(r"\W*(\d{1,2})\b(?![.,]\d)", option))}
    if marks or _IN_QUESTION.search(question):
        taken = set()
    first = next(start for start in count(1) if taken.isdisjoint(range(start, start + len(options))))
    return dict(enumerate(options, first))


def option_passages(items: pd.DataFrame, wording: Wording) -> pd.DataFrame:
    """Return the `text`, `context` and `separator` with which each option among a corpus's items is scored.

    An option follows its question. If the question has a blank, the text is the option and the rest of the
    question, and its context is what precedes the blank. Options that name one another follow their list.
    """
    rows: dict[int, tuple[str, str, str | None]] = {}
    for _, own in items.groupby("number", sort=False):
        rows |= dict(zip(own.index, _passages(own, wording), strict=True))
    columns = ["text", "context", "separator"]
    return pd.DataFrame([rows[index] for index in items.index], items.index, columns, dtype=object)


def _passages(items: pd.DataFrame, wording: Wording) -> Iterator[tuple[str, str, str | None]]:
    first, options = items.iloc[0], list(items["text"])
    question = after(first["preceding"], first["question"])
    context = wording["continued"].format(question=question)
    opening, *after_blanks = _BLANK.split(first["question"])
    if movable(question, options) < len(options):
        lines = [f"{number}) {text}" for number, text in numbered_options(question, options).items()]
        context = "\n".join([question, *lines, wording["cue"]])
    elif after_blanks:
        before = question.removesuffix(first["question"]) + opening
        for option in options:
            yield _filled(option, after_blanks, first["set"]), before.rstrip(), before[len(before.rstrip()) :]
        return
    for option in options:
        yield option, context, separator_for(context, option)


def _filled(option: str, after_blanks: list[str], set_name: str) -> str:
    fillers = [option] if len(after_blanks) == 1 else _BETWEEN_FILLERS.split(option)
    if len(fillers) != len(after_blanks):
        raise MetaphorlibError(
            f"Set {set_name}: the question has {len(after_blanks)} blanks, which the option {option[:40]!r} "
            'cannot fill. Give it a part for each, as in "poured / cup", or only ask, with -p by asking.'
        )
    return "".join(filler + rest for filler, rest in zip(fillers, after_blanks, strict=True))


def _marks_named(options: Sequence[str]) -> set[str]:
    """Find the numbers and letters by which options name other options."""
    places = {*map(str, range(1, len(options) + 1)), *ascii_uppercase[: len(options)]}
    named = set()
    for option in options:
        for reference in _BY_MARK.findall(option):
            # The "e" of "1 e 2" is a conjunction.
            marks = {
                mark.strip("()") for mark in re.findall(_MARK, re.sub(_AND, " ", reference), re.IGNORECASE)
            }
            if {mark.upper() for mark in marks} <= places:
                named |= marks
    return named

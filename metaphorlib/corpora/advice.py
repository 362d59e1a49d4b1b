"""The flags that fit a file whose columns have names of its own, offered only if no others could."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from statistics import fmean

from metaphorlib.corpora.cells import number_in
from metaphorlib.corpora.contrasts import MOST_LABELS
from metaphorlib.corpora.extra import is_id_heading
from metaphorlib.corpora.headings import is_sentence, plain
from metaphorlib.corpora.reading import COMMON_SPELLINGS

# A table's first cells, by heading, and then pairs of a role and a heading.
Found = Mapping[str, list[str]]
Roles = list[tuple[str, str]]

_ANSWER_HEADING = re.compile("answer|correct|gold|key|label")
_PEOPLE_HEADING = re.compile("subj|participant|rater|annotator|worker|judge|trial|list|block")


def sure_flags(found: Found, wants_choice: bool) -> tuple[str, str] | None:
    """Return the chapter and `--column` flags for a table, if its first rows allow only one reading."""
    found = {heading: cells for heading, cells in found.items() if any(cells)}
    texts = [heading for heading, cells in found.items() if _mostly(map(is_sentence, filter(None, cells)))]
    if not texts or any(map(is_sentence, texts)):
        return None
    chapter, roles = "choice", _choice(found, texts, wants_choice)
    if not roles and not wants_choice:
        chapter, roles = "contrast", _wide(found, texts) if texts[1:] else _long(found, texts[0])
    flags = [f"--column {shlex.quote(f'{role}={one}')}" for role, one in roles if plain(one) != plain(role)]
    return (chapter, " ".join(flags)) if flags else None


def _choice(found: Found, texts: list[str], wanted: bool) -> Roles:
    """Find numbered columns of options, and the only possible question and answer."""
    words = [heading for heading, cells in found.items() if not _are_numbers(cells)]
    stems = [re.sub(r"((?<!\d)\d++|[a-j])$", "", plain(heading)) for heading in words]
    commonest = max(stems, key=stems.count)
    options = [heading for heading, stem in zip(words, stems, strict=True) if stem == commonest]
    marks = {str(number) for number in range(len(options) + 1)} | set("abcdefghij"[: len(options)])

    def names_options(heading: str) -> bool:
        rows = zip(found[heading], *(found[option] for option in options), strict=True)
        return all(cell.lower() in marks or cell in own for cell, *own in rows)

    answers = [one for one in found if one not in options and not is_id_heading(one) and names_options(one)]
    answers = [one for one in answers if len(set(found[one])) > 1] or answers
    questions = [heading for heading in texts if heading not in options + answers]
    if len(options) < 2 or len(answers) != 1 or len(questions) != 1:
        return []
    # The answer counts options in their own order, whatever that of the columns.
    options.sort(key=lambda heading: (len(plain(heading)), plain(heading)))
    numbered = [(f"option{number}", heading) for number, heading in enumerate(options, 1)]
    sure = wanted or _ANSWER_HEADING.search(plain(answers[0]))
    return [("question", questions[0]), *numbered, ("answer", answers[0])] if sure else []


def _wide(found: Found, texts: list[str]) -> Roles:
    """Take columns of sentences for conditions if they share most of their words, row by row."""
    if not all(_mostly(map(_are_variants, found[texts[0]], found[other])) for other in texts[1:]):
        return []
    others = [heading for heading in found if heading not in texts]
    labels = [one for one in others if any(plain(one) == f"{plain(text)}label" for text in texts)]
    if any(
        _is_name_of("label", heading) or _ANSWER_HEADING.search(plain(heading))
        for heading in set(others) - set(labels)
    ):
        return []
    roles = [("sentence", heading) for heading in texts] + [("label", heading) for heading in labels]
    words = [[one for one in others if _stand_in(found[one], found[text])] for text in texts]
    if all(len(own) == 1 for own in words):
        roles += [("critical", heading) for [heading] in words]
    return roles


def _long(found: Found, text: str) -> Roles:
    """Find the only possible column of labels, and any that can only be the critical word or the set."""
    others = [heading for heading in found if heading != text]
    named = [heading for heading in others if _is_name_of("label", heading)]
    words = [one for one in others if one not in named and _stand_in(found[one], found[text])]
    labels = named or [one for one in others if one not in words and _may_be_labels(one, found[one])]
    if len(labels) != 1 or words[1:]:
        return []
    roles = [("sentence", text), ("label", labels[0]), *(("critical", heading) for heading in words)]
    if any(_is_name_of("set", heading) for heading in others):
        return roles
    # Flags that left out the sets would run, and compare unpaired what the design pairs.
    sets = [one for one in others if one not in labels and _crosses(found[one], found[labels[0]])]
    if not sets:
        return roles
    sure = [one for one in sets if is_id_heading(one) and not _PEOPLE_HEADING.search(plain(one))]
    return [*roles, ("set", sure[0])] if len(sure) == 1 else []


def _may_be_labels(heading: str, cells: list[str]) -> bool:
    """Say whether a few values recur. More than two numbers may as well be ratings."""
    most = 2 if _are_numbers(cells) else MOST_LABELS
    return all(cells) and 2 <= len(set(cells)) <= min(most, len(cells) - 1) and not is_id_heading(heading)


def _crosses(cells: list[str], labels: list[str]) -> bool:
    """Say whether the cells divide the rows into groups that mostly have each label once."""
    pairs = Counter(zip(cells, labels, strict=True))
    return _mostly(count == 1 for count in pairs.values()) and len(pairs) >= 1.5 * len(set(cells))


def _are_variants(first: str, second: str) -> bool:
    """Say whether two sentences share half their words. One that holds the other may be its context."""
    if plain(first) in plain(second) or plain(second) in plain(first):
        return False
    return SequenceMatcher(None, first.split()[:100], second.split()[:100]).ratio() >= 0.5


def _stand_in(words: list[str], sentences: list[str]) -> bool:
    rows = zip(words, sentences, strict=True)
    return not _are_numbers(words) and all(
        word and re.search(rf"\b{re.escape(word)}\b", text) for word, text in rows
    )


def _are_numbers(cells: list[str]) -> bool:
    return None not in map(number_in, cells)


def _mostly(answers: Iterable[bool]) -> bool:
    return fmean(answers) > 0.5


def _is_name_of(role: str, heading: str) -> bool:
    return plain(heading) in map(plain, (role, *COMMON_SPELLINGS[role]))

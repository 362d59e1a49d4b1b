"""Reading a model's free text as a careful person would. No rule depends on the model.

`read_labels` reads a label for each sentence, `read_option` the analogy that was chosen, and `read_choice`
the answer to any question with numbered options. The patterns match text that is in lower case.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from metaphorlib.models.messages import split_thoughts

# Quotation marks and emphasis, but not the apostrophe inside a word.
_MARKUP = re.compile(r"[\"“”‘*_`]|'(?:(?!\w)|(?<!\w'))")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_ORDINAL = "|".join(_ORDINALS)
_LABELS = ("literal", "metaphor", "metaphoric", "metaphorical", "anomalous", "anomaly")
_LABEL = rf"\b(?:{'|'.join(_LABELS)})\b"
_ARTICLE = r"(?:(?:an?|the) )?"
# So many characters on either side of a label or an option are searched for what the reply says of it.
_NEARBY = 80
# The start of a clause that only supposes, or that denies: "if the answer is", "I don't think it is".
_SUPPOSING = re.compile(
    r"(?:\b(?:if|whether|suppose|maybe|perhaps|not|cannot)|n't)\b(?:(?!\b(?:so|but|therefore)\b)[^.,:;!?\n])*\Z"
)
# What follows a mere possibility: "literal?", or "1 or" and little more.
_UNDECIDED = re.compile(r"\?|,? or(?: an?| maybe| perhaps| option)?(?: \d|(?: \w+)?\Z)")

# For `read_labels`.
# "Sentence 2", "2)", "2." or "the second sentence".
_SENTENCE = (
    r"(?:(?<![a-z])sentence ?[#(]?[1-9](?!\d)|(?<![\w.,])[1-9](?=\)|[.:](?!\d)| -| is\b)"
    rf"|\b(?:{_ORDINAL}) (?:sentence|one)\b)"
)
# The word at the start of a reply or after "2) is", where a label is due.
_IN_PLACE_OF_LABEL = re.compile(rf"(?P<lead>(?:\A|\d\)? is ){_ARTICLE})(?P<word>[a-z]{{4,}})")
_NOT_GIVEN = re.compile(
    # Denied: "not a literal statement", "neither literal nor a metaphor".
    rf"(?:\b(?:not|non|no|neither|nor|than)|n't)[ -](?:\w+ ){{0,2}}?{_LABEL}(?:,? n?or {_ARTICLE}{_LABEL})*"
    # Only offered: "literal/metaphor", "literal or a metaphor".
    rf"|{_LABEL}(?:(?:, {_LABEL}){{0,2}}(?: sentence)?(?: ?/ ?|,? or ){_ARTICLE}{_LABEL})+"
    # A form left blank: "Literal:" and then "Metaphor:".
    rf"|(?:{_LABEL}:\s*){{2,}}"
)
# A label that heads its sentence ("Literal: 2"), the name of a sentence, or a label by itself.
_STATEMENT = re.compile(
    rf"\b(?:(?P<heading>{_LABEL})(?: sentence| one)?(?: is:?| ?[:=-])\s*(?:the )?"
    rf"(?P<named>{_SENTENCE}|[1-9]\b)(?![):]? (?:is\b|{_ARTICLE}{_LABEL}))"
    rf"|(?P<sentence>{_SENTENCE})|(?P<label>{_LABEL}))"
)
# The filler between a sentence and a label that is plainly said of it: "is clearly an example of".
_LINK = re.compile(
    r"(?:[^\w?]|\b(?:is|an?|the|it|its|this|that|which|but|also|clearly|can be|considered|example|of)\b)*"
)
# Any words on that sentence's line, as long as they end in "is" or a colon.
_PREDICATE = re.compile(rf"[^\n]{{0,200}}(?:(?<!which) is|[:-]) {_ARTICLE}")

# For `read_option`.
# "3" at the start of a line, "option 3", "#3", "3)" or "the third option".
_OPTION = (
    r"(?:^[^\w\n]{0,9}\d{1,9}\b|(?:\b(?:option|number|choice)\W{0,4}|#|boxed\{)\d{1,9}\b"
    rf"|(?<![\w.])\d\)|\b(?:{_ORDINAL}) (?:option|choice|one)\b)"
)
_MENTION = re.compile(_OPTION, re.MULTILINE)
# "The answer is 3".
_VERDICT = re.compile(
    r"\b(?:answer(?: is| would be|:)|(?:analogy|option|choice)(?: here)?(?: is| would be))"
    rf"\W{{1,9}}(?:the )?({_OPTION}|\d{{1,9}}\b)"
)
# "Not option 1", or "1 is wrong".
_DENIED_OPTION = re.compile(
    r"(?:\bnot|n't) (?:option |number )?\(?\d\b\)?|\b(?:option )?\d\)?(?:, but it)? is (?:wrong|incorrect)"
)
# "1 or 2".
_EITHER_OPTION = re.compile(r"\b(?:option )?(\d)\)?,? or (?:option )?\(?(?!\1)\d\b\)?")
# A reply that opens by going through the list: a line on option 1, and then one on option 2.
_LISTING = re.compile(r"\W*(?:option )?1\b[.)]?[^.\n]*\.?\n\W*(?:option )?2\b")

# For `read_choice`.
# A whole number, with any mark before it ("option 2", "#2") and any bracket after it.
_NUMBER = (
    r"(?P<mark>\b(?:option|number|choice)\W{0,4}|#|boxed\{)?"
    r"(?<![a-z\d])(?<!\d[.,])(?P<number>\d{1,9})(?![a-z\d]|[.,]\d)(?P<bracket>\))?"
)
# "The second option".
_BY_ORDINAL = re.compile(rf"\b(?:the )?(?:{_ORDINAL}) (?:option|choice|one)\b")
# The numbers of the opening line and of a line like it soon after, as when a reply goes through the list.
_TWO_LINES = re.compile(r"\W*+(option |)(\d{1,2})\b[^\n]*+\n++(?:[^\n]++\n++)??[^\w\n]{0,9}\1(\d{1,2})\b")
# "1. First, read the question" numbers a step, and no option.
_STEP = re.compile(r"\.? (?:first|let|analy[sz]e|identify|consider|read|understand)\b")
# A word straight after a number makes it a count ("4 options"), in the scripts that have spaces.
_END_OF_CLAUSE = re.compile(r"\Z|[^ -]| [^\w\s]| (?:because|since|as|it)\b")
# What joins the items of a list: a line break, punctuation, or a short word in any language ("oder").
_JOINING = re.compile(r"\.?\n| ?[,/&、-] ?|,? (?:or|and) | ?(?!(?:as|so|but|not) )[^\W\d]{1,4} ?")
# What stands before or after an option that is chosen: "I choose 2", or "2 is correct".
_VERDICT_BEFORE = re.compile(
    r"(?:\b(?:answer|option|choice|number|analogy)(?: here)? (?:is|would be|must be|should be)"
    r"|\b(?:answer:|choice:|choose|pick|select|go with)|\\)\W{0,9}\Z"
)
_VERDICT_AFTER = re.compile(rf" (?:(?:is|seems|would be) {_ARTICLE}(?:correct|right|best|answer)|fits)\b")
_FINAL = re.compile(r"\bfinal (?:answer|choice)(?: is)?\W{0,9}\Z")
# What stands before or after an option that is rejected: "not 1", or "1 is wrong".
_REJECTED_BEFORE = re.compile(
    r"(?:\b(?:not|neither|nor|than|unlike|except|nicht|pas|non|niet|não|no es|не)|n't|不是) ?\(?\Z"
)
_REJECTED_AFTER = re.compile(
    r" (?:(?:is|does|would) ?(?:not|n't)|is too|fails)\b"
    r"|(?:, (?:but it|but that|which)|[.:\n ]+(?:this|that))? "
    r"(?:is|would be) (?:wrong|incorrect|not (?:right|correct))\b"
)


def read_labels(answer: str, sentences: Sequence[str], *, cut_off: bool = False) -> str:
    """Return the label that an answer gives each sentence, as its initial (L, M or A) or else "?".

    The answer may continue "Sentence 1) is". A sentence is named by number or by quoting it, before
    or after its label, and the first label that it is given counts. None is inferred by elimination.
    An answer that was `cut_off` may still have been thinking aloud, so only a label that it states
    outright counts.

    >>> read_labels(" a metaphor. Sentence 2) is hard to say.", ["Time is a thief.", "Al is a thief."])
    'M?'
    """
    names = {_plain(text).rstrip(".!? "): f"sentence {number}" for number, text in enumerate(sentences, 1)}
    text = _replace_quotations(_plain(answer), names)
    text = _NOT_GIVEN.sub(" ", _IN_PLACE_OF_LABEL.sub(_mend_label, text))

    # A bare list, such as "metaphor, literal and anomalous", labels the sentences in their order.
    words = [word for word in re.findall(r"\w+", text) if word not in ("a", "an", "the", "and")]
    if len(words) == len(sentences) and set(words) <= set(_LABELS):
        return "".join(word[0].upper() for word in words)

    numbers = range(1, len(sentences) + 1)
    given: dict[int, str] = {}
    subject: int | None = 1  # the sentence that was named last, at first by the prompt's cue
    subject_ends = 0
    for match in _STATEMENT.finditer(text):
        if cut_off and not match["sentence"] and not _stated_outright(match, subject_ends):
            continue
        if match["heading"]:
            given.setdefault(_number(match["named"]), match["heading"])
            subject = None
        elif match["sentence"]:
            subject, subject_ends = _number(match["sentence"]), match.end()
        elif subject:
            given.setdefault(subject, match["label"])
        if given.keys() >= set(numbers):
            break
    return "".join(given.get(number, "?")[0].upper() for number in numbers)


def read_option(answer: str, options: Sequence[str], *, cut_off: bool = False) -> int | None:
    """Return the analogy that an answer chooses, counting from 1, or None.

    The answer may continue "The answer is". An option is named by number, or by quoting its second
    pair of terms. The first one named in the opening line counts. Failing that, or if the answer
    opens by going through the list, its last verdict counts, or else the only option that it names.
    An answer that was `cut_off` counts only if it states its choice, as in `read_choice`.

    >>> options = ["cub is to bear what pup is to dog", "cub is to bear what oar is to boat"]
    >>> read_option(" not option 2, because pup is to dog fits.", options)
    1
    """
    text = _plain(answer).lstrip(" :\n")
    plain = [_plain(option).rstrip(". ") for option in options]
    # The whole answer may be the beginning of an option that it quotes.
    begun = [number for number, option in enumerate(plain, 1) if text and option.startswith(text)]
    if begun:
        return _the_only(begun)

    quotations: dict[str, str] = {}
    for number, option in enumerate(plain, 1):
        second_pair = option.rpartition(" what ")[2]
        quotations[option] = quotations[second_pair] = f"option {number}"
    text = _replace_quotations(text, quotations)
    if cut_off:
        return read_choice(text, options, cut_off=True)

    # "1 or 2" becomes an option that does not exist, so that neither is taken for the choice.
    text = _DENIED_OPTION.sub(" ", _EITHER_OPTION.sub("option 0", text))
    if "final answer" in text:
        text = "\nanswer" + text.rpartition("final answer")[2]
    opening = [] if _LISTING.match(text) else _MENTION.findall(text.partition("\n")[0])
    named = opening[:1] or _VERDICT.findall(text)[-1:] or _MENTION.findall(text)
    chosen = _the_only(_number(reference) for reference in named)
    return chosen if chosen in range(1, len(options) + 1) else None


def read_choice(
    answer: str, options: Sequence[str], *, cut_off: bool = False, cue: str = "", first: int = 1
) -> int | None:
    """Return the place of the option that an answer chooses, counting from 1, or None if that is unclear.

    A number that the answer states counts first: at its start, after the prompt's `cue`, or in a verdict
    such as "I choose 2". Failing that, the answer must name one option alone, by number or else by its text.
    An answer that was `cut_off` counts only if it states its choice. The prompt numbered the options from
    `first`, and a number that could also be another option's text is never guessed at.

    >>> read_choice("The answer is 1. There is no doubt.", ["Yes", "No"])
    1
    """
    mentions = list(_mentions(answer, options, cut_off, cue, first))
    stated = [one for one in mentions if one.stated]
    final = [one for one in stated if one.final]
    # The strongest kind of evidence that the answer holds decides, even if it is ambiguous.
    evidence = [final[-1:], [one for one in stated if one.by_number]]
    if cut_off:
        evidence.append(stated)
    else:
        evidence += [[one for one in mentions if one.by_number or one.stated or one.stands_alone], mentions]
    for group in evidence:
        if any(one.stated or one.stands_alone for one in group):
            return _the_only(one.place for one in group)
    return None


def only_weighed(text: str, start: int, end: int) -> bool:
    """Tell whether the answer at this place in a reply is supposed, doubted or one of two possibilities."""
    before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
    return bool(_SUPPOSING.search(before.casefold()) or _UNDECIDED.match(after))


class _Mention(NamedTuple):
    """An option that a reply names."""

    place: int | None  # None if it could be either of two options, or none
    by_number: bool  # named by its number, and not by its text
    stated: bool  # given as the answer: at the start of the reply, or in a verdict
    final: bool  # stated after "final answer"
    stands_alone: bool  # clearly the name of an option, and not a count or a passing word


def _mentions(answer: str, options: Sequence[str], cut_off: bool, cue: str, first: int) -> Iterator[_Mention]:
    """Find each option that a reply names and does not reject."""
    numbers = {first + index: index + 1 for index in range(len(options))}
    texts = [_normal(option).rstrip(".。") for option in options]
    places = {text: place if texts.count(text) == 1 else None for place, text in enumerate(texts, 1) if text}
    text = _BY_ORDINAL.sub(lambda found: f"option {_number(found[0]) + first - 1}", _normal(answer))
    matches = _numbers_and_quotations(text, places)
    lines = _TWO_LINES.match(text)
    is_list = lines and int(lines[3]) == int(lines[2]) + 1
    cue = _normal(cue).rstrip(": ")

    for index, match in enumerate(matches):
        before, after = _around(match)
        follows_verdict = _VERDICT_BEFORE.search(before) or (cue and before.rstrip(":( \n").endswith(cue))
        if _REJECTED_BEFORE.search(before) or (_REJECTED_AFTER.match(after) and not follows_verdict):
            continue
        opens = index == 0 and not (is_list or re.search(r"\w", text[: match.start()]) or _STEP.match(after))
        alone = bool(match["echo"] or match["bracket"] or _END_OF_CLAUSE.match(after))
        stated = bool((opens and alone) or _VERDICT_AFTER.match(after))
        if match["text"]:
            place = places[match["text"]]
            stated = stated or bool(follows_verdict and alone)
            alone = alone or " " in match["text"]
        else:
            place = _place_of_number(match, numbers, places)
            stated = stated or bool(follows_verdict)
            alone = alone or bool(match["mark"] and (opens or re.match(r"[^\n]*[.!]", after)))
            if not stated and int(match["number"]) not in numbers and match["number"] not in places:
                continue  # This number names no option.
            if cut_off and match.end("number") == len(text) and int(match["number"] + "0") in numbers:
                place = None  # The cut may have fallen inside "10".
        neighbours = matches[max(index - 1, 0) : index + 2]
        if only_weighed(text, *match.span()) or _is_one_of_several(match, neighbours):
            stated = alone = False
        final = stated and bool(_FINAL.search(before))
        yield _Mention(place, by_number=not match["text"], stated=stated, final=final, stands_alone=alone)


def _numbers_and_quotations(text: str, options: Iterable[str]) -> list[re.Match[str]]:
    """Find each option's `text` in a reply, and each `number` with any `echo` of an option after it."""
    worded = sorted((one for one in options if not one.isdecimal()), key=len, reverse=True)
    any_option = "|".join(map(re.escape, worded)) or "(?!)"  # The latter matches nothing.
    quotation = rf"(?<![a-z\d])(?:{any_option})(?![a-z\d])"
    pattern = rf"(?P<text>{quotation})|{_NUMBER}(?:[ .:,(-]{{1,3}}(?P<echo>{quotation}))?"
    return list(re.finditer(pattern, text))


def _place_of_number(
    match: re.Match[str], numbers: Mapping[int, int], places: Mapping[str, int | None]
) -> int | None:
    """Return the option that a number stands for, unless it could as well be another."""
    readings = [numbers[int(match["number"])]] if int(match["number"]) in numbers else []
    if match["number"] in places and not (match["mark"] or match["bracket"]):
        return _the_only([*readings, places[match["number"]]])
    if match["bracket"] and match["echo"] and _around(match)[1][:1] in ("", ".", "\n"):
        return _the_only([*readings, places[match["echo"]]])
    return _the_only(readings)


def _is_one_of_several(match: re.Match[str], neighbours: Sequence[re.Match[str]]) -> bool:
    """Tell whether an option is merely listed beside another, as in "1 or 2" and "yes/no"."""
    for left, right in pairwise(neighbours):
        gap = match.string[left.end() : right.start()]
        alike = bool(left["text"]) == bool(right["text"]) and left[0] != right[0]
        if alike and _JOINING.fullmatch(gap) and not _REJECTED_AFTER.match(_around(right)[1]):
            return True
    return False


def _stated_outright(match: re.Match[str], subject_ends: int) -> bool:
    """Tell whether a label is plainly said of the sentence that was named last, and not merely weighed."""
    if only_weighed(match.string, *match.span()):
        return False
    span = match.string, subject_ends, match.start()
    return bool(match["heading"] or _LINK.fullmatch(*span) or (subject_ends and _PREDICATE.fullmatch(*span)))


def _around(match: re.Match[str]) -> tuple[str, str]:
    """Return the text just before a match, and the text just after it."""
    start, end = match.span()
    return match.string[max(start - _NEARBY, 0) : start], match.string[end : end + _NEARBY]


def _the_only(places: Iterable[int | None]) -> int | None:
    """Return the place on which all these agree, or None if they differ or there are none."""
    distinct = set(places)
    return distinct.pop() if len(distinct) == 1 else None


def _normal(text: str) -> str:
    """Make text `_plain`, with full-width digits and punctuation as their usual forms."""
    return unicodedata.normalize("NFKC", _plain(text))


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    """Return a text in lower case, without thoughts, quotation marks, emphasis or runs of spaces."""
    spoken = split_thoughts(text).answer.casefold().replace("’", "'")
    bare = _MARKUP.sub("", spoken)
    return "\n".join(" ".join(line.split()) for line in bare.split("\n")).strip()


def _replace_quotations(text: str, names: Mapping[str, str]) -> str:
    """Put a name for each stimulus quoted, so that its own words and digits are not taken for the answer."""
    for quoted in sorted(filter(None, names), key=len, reverse=True):
        text = text.replace(quoted, names[quoted])
    return text


def _mend_label(match: re.Match[str]) -> str:
    """Mend a label that is misspelt or that the answer's end cut off, and leave any other word as it is."""
    word = match["word"]
    if word in _LABELS or word.endswith(("ly", "ry")):
        return match[0]
    begun = [label for label in _LABELS if label.startswith(word) and match.end() == len(match.string)]
    candidates = begun or get_close_matches(word, _LABELS, cutoff=0.75)
    return match["lead"] + candidates[0] if candidates else match[0]


def _number(reference: str) -> int:
    """Return the number in a reference such as "option 2" or "the second one"."""
    found = re.findall(rf"\d+|{_ORDINAL}", reference)[0]
    return _ORDINALS.index(found) + 1 if found in _ORDINALS else int(found)

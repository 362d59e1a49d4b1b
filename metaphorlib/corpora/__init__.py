"""Published corpora, bundled starter sets and users' files, as tidy items."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from metaphorlib.corpora.corpus import Corpus, Kind
from metaphorlib.corpora.files import converted, load_file
from metaphorlib.corpora.further import FURTHER, load_further
from metaphorlib.corpora.published import PUBLISHED, load_published
from metaphorlib.corpora.reading import Columns, Reading
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.paths import DATA

__all__ = ["NAMES", "Corpus", "load_corpus"]

_STARTERS: dict[str, tuple[str, Kind]] = {
    "starter-two-term": ("Starter sentences", "sentences"),
    "starter-four-term": ("Starter four-term analogies", "sentences"),
    "starter-analogies": ("Starter analogy questions", "analogies"),
    "starter-paraphrases": ("Starter paraphrases", "paraphrases"),
    "starter-conditions": ("Starter conditions", "contrast"),
    "starter-questions": ("Starter questions", "choice"),
}

NAMES: dict[str, Kind] = {
    **{name: source.kind for name, source in PUBLISHED.items()},
    **{name: source.kind for name, source in FURTHER.items()},
    **{name: kind for name, (_, kind) in _STARTERS.items()},
}

_BRING_GREEN = (
    "Green et al.'s (2010) stimuli are all rights reserved, so they cannot be downloaded here. Copy them "
    "from the article's supplementary material into a file with the columns set,label,A,B,C,D (near "
    "is literal, far is metaphor, incorrect is anomaly), and name that file in place of 'green'."
)


def load_corpus(
    name_or_file: str | os.PathLike[str],
    *,
    limit: int | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    kind: Kind | None = None,
    columns: Columns | None = None,
    verbatim: bool = False,
    answers: str | None = None,
) -> Corpus:
    """A corpus by name, such as `cardillo` or `starter-two-term`, or the stimuli in a file.

    Whatever reading a file changes or assumes is printed, and kept in the corpus's `notes`.

    Parameters
    ----------
    limit
        Keeps a fixed sample of that many sets.
    encoding
        That of a text file which is not UTF-8.
    labelled
        If false, a file may also be plain text, or have unlabelled sentences and incomplete sets, and its
        repeated stimuli are kept.
    kind
        "contrast" or "choice" reads the stimuli for that chapter. Otherwise the header decides.
    columns
        The file's heading for each role, as in `{"sentence": "Stim"}`, or its place from 1. Some
        roles take a list.
    verbatim
        Keeps typographic quotes, and spaces before punctuation, as typed in a file.
    answers
        How a choice file gives its answers, if nothing shows it: "from-0", "from-1", "letter" or "text".
    """
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 1):
        raise MetaphorlibError(f"The limit counts sets: give a whole number from 1 up, not {limit!r}.")
    if isinstance(name_or_file, str):
        if name_or_file in NAMES:
            if columns:
                raise MetaphorlibError(f"--column is for your own files, and {name_or_file} is not one.")
            return converted(_load_named(name_or_file), kind).sample(limit)
        if name_or_file.lower() == "green":
            raise MetaphorlibError(_BRING_GREEN)
        if not set(name_or_file) & set("./\\"):
            raise unknown("corpus", name_or_file, NAMES)
    path = Path(os.path.expanduser(name_or_file))  # noqa: PTH111 (pathlib fails on a name such as "~$a.xlsx")
    corpus = converted(
        load_file(Reading(path, encoding, labelled, columns or {}, verbatim, answers), kind), kind
    )
    for note in corpus.notes:
        print(f"Note on {corpus.title}: {note}", file=sys.stderr)
    return corpus.sample(limit)


def _load_named(name: str) -> Corpus:
    if name in PUBLISHED:
        return load_published(name)
    if name in FURTHER:
        return load_further(name)
    title, kind = _STARTERS[name]
    return replace(
        load_file(Reading(DATA / "starter" / f"{name.removeprefix('starter-')}.csv", verbatim=True), kind),
        name=name,
        title=title,
        origin="starter",
        licence="MIT",
        citation="Bundled with metaphorlib; model-written and model-labelled",
    )

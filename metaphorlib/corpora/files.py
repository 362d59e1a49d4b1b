"""Which reader takes a user's file and, if none can, what would."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from metaphorlib.corpora.advice import sure_flags
from metaphorlib.corpora.choices import as_choice, read_choice
from metaphorlib.corpora.contrasts import as_contrast, read_contrast, read_four_terms
from metaphorlib.corpora.corpus import Corpus, Kind
from metaphorlib.corpora.headings import NoHeaderError
from metaphorlib.corpora.reading import Reading, RoleError
from metaphorlib.corpora.shapes import read_shape
from metaphorlib.corpora.tables import CellsError
from metaphorlib.errors import MetaphorlibError

Reader = Callable[[Reading], Corpus]

# What each kind holds, and the chapters that take it.
KINDS = {
    "sentences": ("sets of sentences", "rq1_perplexity, rq1_identification or contrast"),
    "analogies": ("five-option analogies", "rq2_perplexity, rq2_choice or choice"),
    "paraphrases": ("graded paraphrases", "cot_paraphrase or choice"),
    "contrast": ("sentences in conditions", "contrast"),
    "choice": ("questions with options", "choice"),
}
_GENERAL: dict[Kind | None, Reader] = {"contrast": read_contrast, "choice": read_choice}


def load_file(reading: Reading, kind: Kind | None = None) -> Corpus:
    """The stimuli in a file, read as this `kind` if they can be. The caller checks which kind it gets."""
    first = _GENERAL.get(kind, read_shape)
    any_labels = kind == "contrast" or not reading.labelled
    readers = [first, read_shape, read_choice, read_contrast]
    if any_labels:
        readers.append(read_four_terms)
    errors = []
    for reader in dict.fromkeys(readers):
        try:
            return reader(replace(reading))
        except (NoHeaderError, RoleError) as error:
            errors.append(error)
        except CellsError as error:
            if reader is not read_shape or not (corpus := _with_any_labels(reading)):
                raise
            if any_labels:
                return corpus
            raise CellsError(f"{error}\nAs it stands, it fits the chapter contrast.") from None
    raise _with_advice(
        next((one for one in errors if isinstance(one, NoHeaderError)), errors[0]), kind, reading
    )


def converted(corpus: Corpus, kind: Kind | None) -> Corpus:
    """The papers' stimuli as one of the two general kinds, where they are a case of it."""
    if (corpus.kind, kind) == ("sentences", "contrast"):
        return as_contrast(corpus)
    return as_choice(corpus) if kind == "choice" and corpus.kind in ("analogies", "paraphrases") else corpus


def _with_any_labels(reading: Reading) -> Corpus | None:
    """Read as a contrast a file whose labels or sets the papers' shapes refuse, if that is all its fault."""
    for reader in (read_contrast, read_four_terms):
        with suppress(MetaphorlibError):
            corpus = reader(replace(reading))
            if not reading.labelled or corpus.items["label"].nunique() > 1:
                return corpus
    return None


def _with_advice(error: MetaphorlibError, kind: Kind | None, reading: Reading) -> MetaphorlibError:
    if not isinstance(error, NoHeaderError) or not error.found:
        return error
    if not (sure := sure_flags(error.found, wants_choice=kind == "choice")):
        return MetaphorlibError(
            f"{error}\nOr say which of its columns is which, with --column ROLE=HEADING for each. "
            "A column's place, counted from 1, can stand for its heading."
        )
    chapter, flags = sure
    fits = chapter == kind or (chapter == "contrast" and not reading.labelled)
    where = "" if fits else f" It looks like {KINDS[chapter][0]}, for the chapter {chapter}."
    return MetaphorlibError(
        f"{error}\nOr say which of its columns is which.{where} These flags fit:\n  {flags}"
    )

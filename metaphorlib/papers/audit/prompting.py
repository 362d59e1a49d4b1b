"""Boisson et al.'s Tables 2, 3, 12 and 13, and Table 5's generation columns, from their released answers."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.published import withheld_green
from metaphorlib.papers.audit.cells import Cell, Row, agrees, compare, printed_rows
from metaphorlib.stats.effects import welch_test
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.method import load_method

CONFUSIONS = load_method("rq1_identification", own=False).CONFUSIONS
by_sentence = load_method("rq1_identification", own=False).by_sentence
confusions = load_method("rq1_identification", own=False).confusions
recorded_trials = load_method("rq1_identification", own=False).recorded_trials
recorded_choices = load_method("rq2_choice", own=False).recorded_choices
KINDS = load_method("rq2_perplexity", own=False).KINDS

_rows = partial(printed_rows, "boisson2024")
_PARSER_TOLERANCE = 0.5
# The number that reproduces Table 5. The authors' notebook cuts the smaller Mixtral's prompt off by its
# length less one, and the output repeats that prompt without the three characters of "<s>".
_CHARACTERS_LOST = {"mistralai/Mixtral-8x7B-Instruct-v0.1": 2, "mistralai/Mixtral-8x22B-Instruct-v0.1": 0}

_OUR_PARSER = "Ours: our parser and the authors' checking by hand read some irregular answers differently."
_OUT_OF_REACH = (
    "As our parser reads them, the released answers do not reach the printed accuracy, and Table 3's errors "
    "also imply a lower one. Some answers ignore the format, but leaving them out does not close the gap."
)
_OFF_BY_ONE = (
    "We infer, and the authors' notebook agrees, that an answer in which no number was found was matched to "
    "the option before the one that it quotes."
)
_POOLED = (
    "The test counts the five positions of a question as independent trials. Corrected, it is per question."
)


def cells() -> Iterator[Cell]:
    """Every cell that rests on generated answers."""
    corpora = [load_corpus("cardillo"), load_corpus("jankowiak"), withheld_green()]
    trials = {
        (row["model"], corpus.name): recorded_trials(row["model"], corpus)
        for row in _rows(2)
        for corpus in corpora
    }
    sentences = {key: by_sentence(rows) for key, rows in trials.items()}
    for row in _rows(2):
        yield from (_table2(row, corpus.name, sentences[row["model"], corpus.name]) for corpus in corpora)
    for row in _rows(3):
        for name in ("jankowiak", "green"):
            for pair in CONFUSIONS:
                count, column = confusions(sentences[row["model"], name], pair), f"{name}_{pair.lower()}"
                yield compare(row, column, count, digits=0, cause=_OUR_PARSER)
    sat = load_corpus("sat")
    for row in _rows(5):
        yield from _table5(row, recorded_choices(row["model"], sat))
    for row in _rows(12) + _rows(13):
        yield from _sequences(row, trials[row["model"], row.get("dataset", "cardillo")])


def _table2(row: Row, name: str, sentences: pd.DataFrame) -> Cell:
    accuracy = 100 * sentences.loc[sentences["parsed"], "correct"].mean()
    cell = partial(compare, row, name, accuracy, digits=1)
    if (row["model"], name) == ("meta-llama/Llama-2-70b-chat-hf", "green"):
        return cell(corrected=accuracy, cause=_OUT_OF_REACH)
    return cell(cause=_OUR_PARSER if abs(accuracy - row[name]) <= _PARSER_TOLERANCE else "")


def _table5(row: Row, trials: pd.DataFrame) -> Iterator[Cell]:
    marked = trials.assign(as_printed=_as_the_authors_marked(row["model"], trials))
    literal, metaphor = by_kind = [marked[marked["kind"] == kind] for kind in KINDS]
    for kind, rows in zip(KINDS, by_kind, strict=True):
        column, theirs, right = f"gen_{kind}", 100 * rows["as_printed"].mean(), 100 * rows["correct"].mean()
        cause = "" if agrees(row[column], theirs, digits=1) else _OUR_PARSER
        corrected, cause = (None, cause) if theirs == right else (right, f"{_OFF_BY_ONE} {cause}".strip())
        yield compare(row, column, theirs, corrected, cause, digits=1)
    pooled = welch_test(literal["as_printed"], metaphor["as_printed"]).p < ALPHA
    by_question = welch_test(*(rows.groupby("set")["correct"].mean() for rows in by_kind)).p < ALPHA
    yield compare(row, "gen_significant", pooled, corrected=by_question, cause=_POOLED)


def _as_the_authors_marked(model: str, trials: pd.DataFrame) -> pd.Series:
    """For Mixtral they took an answer's first digit and, with none, the option before the one it quotes."""
    if model not in _CHARACTERS_LOST:
        return trials["correct"]
    digit = trials["answer"].str[_CHARACTERS_LOST[model] :].str.extract("([1-5])", expand=False).astype(float)
    return digit.fillna(trials["chosen"] - 1) == trials["position"]


def _sequences(row: Row, trials: pd.DataFrame) -> Iterator[Cell]:
    named = row | {"prefix": f"{row['dataset']}_" if "dataset" in row else ""}
    for sequence in (column for column in row if set(column) <= set("lma")):
        percent = 100 * (trials["given"] == sequence.upper()).mean()
        yield compare(named, sequence, percent, digits=1, cause=_OUR_PARSER)

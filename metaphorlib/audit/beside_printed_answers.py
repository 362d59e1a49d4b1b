"""A prompting run beside the figures that Boisson et al. print for the same model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from metaphorlib import printed
from metaphorlib.audit.beside_printed import Comparison
from metaphorlib.audit.cells import agrees
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.rq1_identification import CONFUSIONS
from metaphorlib.studies.rq2_perplexity import KINDS

if TYPE_CHECKING:
    from metaphorlib.studies.run import Run

_OFF_BY_ONE = "The paper matched written answers that quote an option without its number to the wrong option."
_KNOWN_ERRORS = {
    ("meta-llama/Llama-2-70b-chat-hf", "green"): (
        "The printed accuracy is higher than the released answers give, and the printed confusions and "
        "sequences leave out most answers that ignore the format."
    ),
    ("mistralai/Mixtral-8x7B-Instruct-v0.1", "sat"): _OFF_BY_ONE,
    ("mistralai/Mixtral-8x22B-Instruct-v0.1", "sat"): _OFF_BY_ONE,
}

# A title, the summary's method, measure and group, the printed figure, and its table.
_Line = tuple[str, str, str, str, float, int]


def beside_printed(run: "Run", corpus: Corpus, summary: pd.DataFrame) -> Comparison | None:
    """The run's figures on one corpus beside the printed ones, or None if the paper has no such row."""
    if corpus.origin != "published":
        return None
    rows = []
    lines = (
        _choice(run.paper_id) if corpus.kind == "analogies" else _identification(run.paper_id, corpus.name)
    )
    for title, method, measure, group, figure, table in lines:
        ours = lookup(summary, measure, group, data=corpus.name, method=method).value
        ours, digits, unit = (ours, 0, "") if measure == "confusions" else (100 * ours, 1, "%")
        # A half may be rounded either way, which must not look like a difference.
        values = (figure if agrees(figure, ours, digits=digits) else ours, figure)
        shown = [f"{value:.{digits}f}{unit}" if pd.notna(value) else None for value in values]
        rows.append((title, *shown, f"Table {table}"))
    if not rows:
        return None
    heading = "Recomputed here" if run.recorded else "Run here"
    frame = pd.DataFrame(rows, columns=["Measure", heading, "Printed in the paper", "Source"])
    return Comparison(frame, list(_caveats(run, corpus, differs=any(row[1] != row[2] for row in rows))))


def _identification(model: str | None, name: str) -> Iterator[_Line]:
    for row in _rows(2, model):
        yield "Accuracy, unparsed left out", "generated", "accuracy_parsed", "all", row[name], 2
    for row in _rows(3, model) if name != "cardillo" else ():
        for pair in CONFUSIONS:
            yield f"{pair} confusions", "generated", "confusions", pair, row[f"{name}_{pair.lower()}"], 3
    table = 12 if name == "cardillo" else 13
    for row in _rows(table, model):
        for sequence in ("lm", "ml", "lma", "lam", "mla", "mal", "alm", "aml"):
            if sequence in row and row.get("dataset", name) == name:
                group = sequence.upper()
                yield f"Answers {group}", "generated", "sequence", group, row[sequence], table


def _choice(model: str | None) -> Iterator[_Line]:
    for kind, adjective in KINDS.items():
        for row in _rows(5, model):
            yield f"Written answers, {adjective}", "generated", "accuracy", kind, row[f"gen_{kind}"], 5
    for kind, adjective in KINDS.items():
        for row in _rows(10, model):
            yield f"Lowest perplexity, {adjective}", "perplexity", "accuracy", kind, row[f"acc_{kind}"], 10


def _caveats(run: "Run", corpus: Corpus, differs: bool) -> Iterator[str]:
    if corpus.sampled:
        yield f"Not comparable: this run has {corpus.sets} of the paper's {corpus.total_sets} sets."
    if error := _KNOWN_ERRORS.get((run.paper_id or "", corpus.name)):
        yield error
    elif run.recorded and differs and not corpus.sampled:
        yield "The differences are ours: the authors checked some answers by hand, and we use a parser alone."
    if not run.recorded:
        yield "This run's precision and other settings need not be the authors'."


def _rows(table: int, model: str | None) -> list[dict[str, Any]]:
    frame = printed.table("boisson2024", f"table{table:02}")
    return frame[frame["model"] == model].to_dict("records")

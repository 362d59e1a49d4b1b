"""A run beside the figures that its paper prints for the same model.

A recorded run's column is *recomputed*: our own parser and statistics. It imitates none of the paper's
slips, as the audit's *reproduced* values do.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.corpora.published import GREEN_SETS
from metaphorlib.page.prose import note, say
from metaphorlib.page.tables import table
from metaphorlib.papers.paraphrase_prompts import CONDITIONS
from metaphorlib.papers.printed import agrees, printed_models, printed_summaries
from metaphorlib.studies.measures import lookup
from metaphorlib.studies.run import Run

_QUANTISED_ABOVE = 13e9
_OFF_BY_ONE = (
    "We infer that the paper matched written answers that quote an option without its number to the wrong "
    "option. The printed figures can be reproduced by imitating that; the recomputed ones do not imitate it."
)
_KNOWN_ERRORS = {
    ("meta-llama/Llama-2-70b-chat-hf", "green"): (
        "By our parser, the printed accuracy is higher than the released answers give, and the printed "
        "confusions and sequences seem to leave out most answers that ignore the format."
    ),
    ("mistralai/Mixtral-8x7B-Instruct-v0.1", "sat"): _OFF_BY_ONE,
    ("mistralai/Mixtral-8x22B-Instruct-v0.1", "sat"): _OFF_BY_ONE,
}


class Comparison(NamedTuple):
    """A table for readers, and the reasons why its two columns of figures may differ."""

    table: pd.DataFrame
    caveats: list[str]


def show_beside_paper(run: Run, summary: pd.DataFrame) -> None:
    """Show a table for each of the run's corpora that has printed figures. A caveat is given once."""
    compared = {corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora}
    printed = {title: found for title, found in compared.items() if found}
    if not printed:
        paper = "prystawski2022" if run.study.kind == "paraphrases" else "boisson2024"
        say(f"{{cite:t}}`{paper}` print no figures for this model on these stimuli.")
    given: set[str] = set()
    for title, (figures, caveats) in printed.items():
        table(figures, f"{title}: this page and the paper")
        if new := [caveat for caveat in caveats if caveat not in given]:
            note("{caveats} See {doc}`/chapters/audit`.", caveats=" ".join(new))
        given.update(caveats)


def beside_printed(run: Run, corpus: Corpus, summary: pd.DataFrame) -> Comparison | None:
    """Set the run's figures on one corpus beside the printed ones. Return None if the paper has none."""
    printed = printed_summaries(run.chapter)
    printed = printed[(printed["model"] == run.paper_id) & (printed["data"] == _printed_name(run, corpus))]
    if printed.empty:
        return None
    heading = "Recomputed here" if run.recorded else "Run here"
    rows = [_row(line, summary[summary["data"] == corpus.name]) for line in printed.itertuples()]
    figures = pd.DataFrame(rows, columns=["Measure", heading, "Printed in the paper", "Source and notes"])
    differs = [ours not in (None, theirs) for _, ours, theirs, _ in rows]
    return Comparison(figures, list(_caveats(run, corpus, set(printed["form"][differs]))))


def _row(line: Any, summary: pd.DataFrame) -> tuple[str, str | None, str, str]:
    """Return a printed value's title, our value and the printed one in the same form, and its source."""
    # With only this group's rows, a pair of conditions that was not run is missing, and not a mistake.
    ours = lookup(summary[summary["group"] == line.group], line.measure, line.group, method=line.method)
    scale = {"percent": 100, "count": ours.n}.get(line.form, 1)
    value = ours.p if line.form == "p" else scale * ours.value
    digits = int({"p": 4, "percent": 1, "count": 0}.get(line.form, line.form))
    unit = "%" if line.form == "percent" else ""
    shown = _p_value if line.form == "p" else f"{{:.{digits}f}}{unit}".format
    # A half may be rounded either way, which must not look like a difference.
    value = line.value if agrees(line.value, value, digits=digits) else value
    title = line.title.format(" and ".join(CONDITIONS.get(name, name) for name in line.group.split(" ~ ")))
    source = f"Table {int(line.table[5:])}" if line.table.startswith("table") else "In the text"
    here = None if pd.isna(value) else shown(value)
    return title, here, shown(line.value), f"{source}. {line.note}".strip()


def _printed_name(run: Run, corpus: Corpus) -> str | None:
    """Return the corpus's name in the paper. Green's stimuli can come only from a user's file."""
    if corpus.origin == "published":
        return corpus.name
    shaped_like_green = (
        (run.chapter, corpus.origin, corpus.total_sets) == ("rq1_perplexity", "user", GREEN_SETS)
        and len(corpus.items) == 3 * corpus.sets
        and corpus.items["sentence"].str.count(" is to ").eq(2).all()
    )
    return "green" if shaped_like_green else None


def _caveats(run: Run, corpus: Corpus, differing: set[str]) -> Iterator[str]:
    """Yield the reasons why the columns may differ, given the forms of the values that do."""
    if corpus.origin == "user":
        yield "Your file has the shape of Green's corpus. Compare the columns only if it holds those stimuli."
    if corpus.sampled:
        yield f"Not comparable: this run has {corpus.sets} of the paper's {corpus.total_sets} sets."
    unexplained = differing if run.recorded and not corpus.sampled else set()
    if run.study.needs == "score":
        if "percent" in unexplained:
            yield "We infer that the printed row does not come from the scores that were released."
        yield from _scoring_caveats(run, corpus)
    elif corpus.kind == "paraphrases":
        yield "On familiarity, the paper gave some answers another metaphor's rating as well as their own."
    elif error := _KNOWN_ERRORS.get((run.paper_id or "", corpus.name)):
        yield error
    elif unexplained:
        yield "The differences are ours: the authors checked some answers by hand, and we use a parser alone."
    elif not run.recorded:
        yield "This run's precision and other settings need not be the authors'."


def _scoring_caveats(run: Run, corpus: Corpus) -> Iterator[str]:
    model = printed_models().set_index("model").loc[run.paper_id]
    if model["family"] == "BERT":
        yield (
            "The library that the authors used alters every sentence in which BERT splits a word. "
            + ("The released scores carry that accident." if run.recorded else "This run does not.")
        )
    if run.recorded:
        return
    changed = run.provenance()["options"]
    if model["parameters"] > _QUANTISED_ABOVE and changed.pop("quantize", None) != "4bit":
        yield "Not comparable: the paper ran this model in 4 bits, and this run does not."
    if changed:
        settings = ", ".join(f"{name} = {value}" for name, value in changed.items())
        yield f"Not comparable: this run changes the method or the model ({settings})."
    if model["family"] == "Flan-T5" and corpus.name in ("cardillo", "jankowiak"):
        yield "The authors' contexts ended in a space, which we infer that this tokenizer then kept."
    if corpus.name == "cardillo" and model["architecture"] != "encoder-decoder" and model["family"] != "BERT":
        yield "Eight sentences were scored with a trailing space in the paper, and are trimmed here."


def _p_value(p: float) -> str:
    return "< .0001" if p < 0.00005 else "> .9999" if p >= 0.99995 else f"{p:.4f}".removeprefix("0")

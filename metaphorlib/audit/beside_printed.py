"""A perplexity run beside the row that Boisson et al. print for the same model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from metaphorlib import printed
from metaphorlib.audit.cells import agrees
from metaphorlib.corpora.corpus import LABELS, Corpus
from metaphorlib.corpora.published import GREEN_SETS
from metaphorlib.studies.contract import lookup

if TYPE_CHECKING:
    from metaphorlib.studies.run import Run

_QUANTISED_ABOVE = 13e9


class _Line(NamedTuple):
    title: str
    column: str
    measure: str
    group: str
    note: str = ""


def _lowest(label: str) -> _Line:
    return _Line(f"{label.title()} is lowest", f"pct_{label}_lowest", "lowest", label)


_REVERSED = "The paper's test runs the other way, and so gives 1 − p."
_P_L_M = _Line("p: literal < metaphor", "p_l_m", "median_ratio", "metaphor/literal")
_M_OVER_L = _Line("Median of metaphor ÷ literal", "median_m_over_l", "median_ratio", "metaphor/literal")
_TRIPLES = [
    *map(_lowest, LABELS),
    _Line("Literal < metaphor < anomaly", "pct_l_m_a", "ordered", "all"),
    _P_L_M,
    _Line("p: metaphor < anomaly", "p_m_a", "median_ratio", "anomaly/metaphor"),
    _M_OVER_L,
    _Line("Median of anomaly ÷ metaphor", "median_a_over_m", "median_ratio", "anomaly/metaphor"),
]
_LINES = {
    7: [_lowest("literal"), _P_L_M, _M_OVER_L._replace(note="The printed figure is the ratio of the means.")],
    8: _TRIPLES,
    9: _TRIPLES,
    10: [
        _Line("Accuracy, literal", "acc_literal", "accuracy", "literal"),
        _Line("Accuracy, metaphoric", "acc_metaphor", "accuracy", "metaphor"),
        _Line(
            "p: accuracy gap",
            "p_acc",
            "accuracy_gap",
            "all",
            "Fisher's exact test here, a t-test in the paper.",
        ),
        _Line("p: literal < best distractor", "p_l_a", "median_ratio", "anomaly/literal", _REVERSED),
        _Line("p: metaphor < best distractor", "p_m_a", "median_ratio", "anomaly/metaphor", _REVERSED),
        _Line(
            "p: literal ≠ metaphor",
            "p_l_m",
            "ratio_of_medians",
            "metaphor/literal",
            "Approximate here, exact in the paper.",
        ),
    ],
    11: [
        _Line(
            "Correlation with figurativeness",
            "spearman_rho",
            "figurativeness",
            "all",
            "Eight of the 520 ratings are not released.",
        )
    ],
}


class Comparison(NamedTuple):
    """A table for readers, and the reasons why its two columns of figures may differ."""

    table: pd.DataFrame
    caveats: list[str]


def beside_printed(run: "Run", corpus: Corpus, summary: pd.DataFrame) -> Comparison | None:
    """The run's figures on one corpus beside the printed ones, or None if the paper has no such row."""
    rows, same_accuracy = [], True
    for number in _tables(corpus):
        table = printed.table("boisson2024", f"table{number:02}")
        for row in table[table["model"] == run.paper_id].to_dict("records"):
            for line in _LINES[number]:
                estimate = lookup(summary, line.measure, line.group, data=corpus.name)
                figure = row[line.column]
                if line.column.startswith("p_"):
                    shown = [_p_value(estimate.p), _p_value(figure)]
                elif line.column.startswith(("pct_", "acc_")):
                    shown = [f"{estimate.value:.1%}", f"{figure:.1f}%"]
                    same_accuracy &= agrees(figure, 100 * estimate.value, digits=1)
                else:
                    shown = [
                        f"{value:.{3 if number in (8, 9) else 2}f}" for value in (estimate.value, figure)
                    ]
                ours = None if shown[0].startswith("nan") else shown[0]
                rows.append((line.title, ours, shown[1], f"Table {number}. {line.note}".strip()))
    if not rows:
        return None
    heading = "Recomputed here" if run.recorded else "Run here"
    table = pd.DataFrame(rows, columns=["Measure", heading, "Printed in the paper", "Source and notes"])
    return Comparison(table, list(_caveats(run, corpus, same_accuracy)))


def _tables(corpus: Corpus) -> tuple[int, ...]:
    if corpus.origin == "published":
        return {"cardillo": (7, 11), "jankowiak": (8,), "sat": (10,)}.get(corpus.name, ())
    items = corpus.items
    shaped_like_green = (
        (corpus.origin, corpus.kind, corpus.total_sets) == ("user", "sentences", GREEN_SETS)
        and len(items) == 3 * corpus.sets
        and items["sentence"].str.count(" is to ").eq(2).all()
    )
    return (9,) if shaped_like_green else ()


def _caveats(run: "Run", corpus: Corpus, same_accuracy: bool) -> Iterator[str]:
    model = printed.models().set_index("model").loc[run.paper_id]
    if corpus.origin == "user":
        yield "Your file has the shape of Green's corpus. Compare the columns only if it holds those stimuli."
    if corpus.sampled:
        yield f"Not comparable: this run has {corpus.sets} of the paper's {corpus.total_sets} sets."
    elif run.recorded and not same_accuracy:
        yield "The printed row does not come from the scores that were released."
    if model["family"] == "BERT":
        yield (
            "The authors' scoring library garbled every sentence in which BERT splits a word. "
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
        yield "The authors' contexts ended in a space, which this model's tokenizer then kept as a token."
    if corpus.name == "cardillo" and model["architecture"] != "encoder-decoder" and model["family"] != "BERT":
        yield "Eight sentences were scored with a trailing space in the paper, and are trimmed here."


def _p_value(p: float) -> str:
    return "< .0001" if p < 0.00005 else "> .9999" if p >= 0.99995 else f"{p:.4f}".removeprefix("0")

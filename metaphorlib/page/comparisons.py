"""Results side by side: a run with the paper, and the cross-model chapters' key, answer and table."""

from collections.abc import Mapping

import pandas as pd

from metaphorlib.page.answers import METHODS
from metaphorlib.page.numbers import level, p_value
from metaphorlib.page.prose import boxed, fill, note, say
from metaphorlib.page.tables import Formats, browse, table
from metaphorlib.papers.audit.beside_printed import Comparison, beside_printed
from metaphorlib.papers.findings import Answer
from metaphorlib.papers.results import OWN, PRINTED, RECOMPUTED, STORED
from metaphorlib.studies.run import Run

_MEANINGS = {
    PRINTED: ("□", "copied from the paper's tables"),
    RECOMPUTED: ("●", "our statistics on the outputs that the authors released"),
    STORED: ("◆", "models that this book ran, with the results kept in the library"),
    OWN: ("▲", "models run in this copy of the book, your own among them"),
}


def beside_paper(run: Run, summary: pd.DataFrame) -> None:
    """Show a run's figures beside those that its paper prints for the same model, and why they may differ."""
    paper = "prystawski2022" if run.study.kind == "paraphrases" else "boisson2024"
    beside_the_paper({corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora}, paper)


def beside_the_paper(compared: Mapping[str, Comparison | None], paper: str = "boisson2024") -> None:
    """For each corpus, by title, what `beside_printed` found. A caveat is given once."""
    printed = {title: found for title, found in compared.items() if found}
    if not printed:
        say(f"{{cite:t}}`{paper}` print no figures for this model on these stimuli.")
    given: set[str] = set()
    for title, (figures, caveats) in printed.items():
        table(figures, f"{title}: this page and the paper")
        if new := [caveat for caveat in caveats if caveat not in given]:
            note("{caveats} See {doc}`/chapters/audit`.", caveats=" ".join(new))
        given.update(caveats)


def sources(*results: pd.DataFrame) -> None:
    """Say that the page shows stored results, what each shape means, and which runs stand apart."""
    rows = pd.concat(results)
    counts = rows.groupby("source")["model"].nunique()
    key = [
        f"- {shape} **{source}** ({_counted(counts[source], 'model')}): {meaning}."
        for source, (shape, meaning) in _MEANINGS.items()
        if source in counts
    ]
    parts = [
        "**These results are stored:** they are the summaries of earlier runs. "
        "Not every model has every result, so counts below may be smaller. A point's shape shows its source.",
        "\n".join(key),
    ]
    if len(own := rows[rows["source"] == OWN]):
        parts.append(fill("Run in this copy: {names}.", names="; ".join(own["name"].unique())))
    if apart := rows.loc[~rows["comparable"], "run"].nunique():
        parts.append(
            f"Samples, other data and other settings ({_counted(apart, 'run')}) cannot be compared with full "
            "runs. They are left out of every count, and have charts and *Data* menu entries of their own."
        )
    boxed("\n\n".join(parts), "note")


def answer(found: Answer) -> None:
    """Show a `conclusion`: its verdict in bold, with its grounds as a list."""
    grounds = {f"ground_{place}": text for place, text in enumerate(found.grounds)}
    listed = "\n".join(f"- {{{name}}}" for name in grounds)
    say(f"**{{verdict}}**\n\n{listed}", verdict=found.verdict, **grounds)


def values(measures: Mapping[str, pd.DataFrame], caption: str) -> None:
    """Show a table of rows from `pick`, by their measure's name. A name that ends in "(%)" holds shares."""
    rows = pd.concat((part.assign(measure=name) for name, part in measures.items()), ignore_index=True)
    rows.loc[rows["measure"].str.endswith("(%)"), ["value", "low", "high"]] *= 100
    rows = rows.assign(method=rows["method"].map(METHODS), series=rows["series"].replace("", "All"))
    rows["level"] = rows["level"].where(rows["low"].notna())
    names = {"name": "Model", "source": "Source", "corpus": "Data", "method": "Method", "measure": "Measure"}
    names |= {"series": "Group", "value": "Value", "low": "From", "high": "To", "level": "Level"}
    names |= {"p": "p", "n": "n"}
    formats: Formats = {"p": lambda p: p_value(p).removeprefix("p ").removeprefix("= "), "n": "{:,.0f}"}
    formats = {"Level": level, **formats}
    browse(rows[list(names)].rename(columns=names), caption, ["Measure", "Source", "Data"], formats=formats)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"

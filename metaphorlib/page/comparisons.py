"""The parts of a page that compares models: its answer, the key to its charts, and its table of values."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.page.numbers import level, p_value
from metaphorlib.page.prose import boxed, fill, listed, method_in_words, note, say
from metaphorlib.page.tables import Formats, browse, table
from metaphorlib.paths import SOURCES, project_root
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.method import load_method
from metaphorlib.studies.notebooks import notebook_file, read_notebook
from metaphorlib.studies.results import OWN, PRINTED, RECOMPUTED, STORED, load_runs
from metaphorlib.studies.summaries import stored_table

_SHAPES_AND_MEANINGS = {
    PRINTED: ("□", "copied from the paper's tables"),
    RECOMPUTED: ("●", "our statistics on the outputs that the authors released"),
    STORED: ("◆", "models that this book ran, with the results kept in the library"),
    OWN: ("▲", "models run in this copy of the book, your own among them"),
}
_HEADINGS = {
    "name": "Model",
    "family": "Family",
    "source": "Source",
    "corpus": "Data",
    "method": "Method",
    "measure": "Measure",
    "series": "Group",
    "value": "Value",
    "low": "From",
    "high": "To",
    "level": "Level",
    "p": "p",
    "n": "n",
}


@dataclass(frozen=True)
class Card:
    """A question, its answer in words, and one figure with its interval.

    `form` writes the estimate and its bounds, as `percent` does. `meaning` continues a sentence that opens
    with the figure. `units` says what was counted, with {n} for how many. `caveat` is a sentence on what the
    answer does not show. `section` is the label of the page's section that holds the evidence, which the page
    sets with a line such as `(rq1-end-word)=` above a heading.
    """

    question: str
    answer: str
    estimate: Estimate
    form: Callable[[float], str]
    meaning: str
    units: str
    caveat: str = ""
    section: str = ""

    def show(self, evidence: str | None = None) -> None:
        """Show the card, with a link to the page of the notebook `evidence` if one is named."""
        figure, low, high = map(self.form, self.estimate[:3])
        units = self.units.format(n=self.estimate.n)
        interval = f"{level(self.estimate.level)} interval {low} to {high}, over {units}"
        text = "**{question}**\n\n{answer}\n\n> **{figure}** {meaning}\n>\n> {interval}"
        if self.caveat:
            text += "\n\n*Caveat.* {caveat}"
        if evidence and self.section:
            text += f"\n\n{{ref}}`See the evidence <{self.section}>`"
        elif evidence:
            text += f"\n\n{{doc}}`See the evidence </chapters/{evidence}>`"
        words = {name: getattr(self, name) for name in ("question", "answer", "meaning", "caveat")}
        say(f'<div class="ml-finding">\n\n{text}\n\n</div>', figure=figure, interval=interval, **words)


def headline(question: str, link: bool = True) -> None:
    """Show the answer that a comparison page gives to a question, with a `link` to that page.

    The page is the notebook whose header has `answers: QUESTION`, in your book or else in the library.
    A page that answers several questions lists them with commas. In a cell tagged `method`, the page defines
    a function `answer()` that returns a `Card`.
    """
    notebook = _notebook_answering(question)
    card, page = _card_of(notebook), notebook_file(project_root(), notebook)
    # A link to a label that the book's own copy of the page lacks would stop the build.
    if page and f"({card.section})=" not in page.read_text(encoding="utf-8"):
        card = replace(card, section="")
    card.show(notebook if link else None)


def sources(*results: pd.DataFrame) -> None:
    """Say that the page shows stored results, what each shape means, and which runs stand apart."""
    rows = pd.concat(results)
    counts = rows.groupby("source")["model"].nunique()
    key = [
        f"- {shape} **{source}** ({_counted(counts[source], 'model')}): {meaning}."
        for source, (shape, meaning) in _SHAPES_AND_MEANINGS.items()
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
            f"Samples, other data, other settings and edited methods ({_counted(apart, 'run')}) cannot be "
            "compared with full runs. They are left out of every count, and have charts and *Data* menu "
            "entries of their own."
        )
    boxed("\n\n".join(parts), "note")


def left_out(results: pd.DataFrame) -> None:
    """Name the runs in `load_results` that are not comparable on any of their data, if there are any."""
    comparable = results.groupby("run")["comparable"].transform("any").astype(bool)
    if names := list(results.loc[~comparable, "name"].unique()):
        note(
            "**Left out of this page's charts**, for having other items, other settings or an edited method: "
            "{names}.",
            names="; ".join(names),
        )


def models(*chapters: str) -> None:
    """Show a row for each model that ran these chapters: its full name, revision, size and data."""
    rows = pd.concat(load_runs(chapter).assign(chapter=chapter) for chapter in chapters)
    rows = rows.drop_duplicates(["run", "chapter", "data"])
    rows["items"] = rows["title"] + rows["sets"].map(" ({:,} sets)".format)
    rows["revision"] = rows["revision"].fillna("not known").str[:10]
    runs = rows.groupby(["model", "revision", "size", "source", "chapter"], sort=False, dropna=False)
    shown = runs["items"].agg(lambda items: listed(items.unique())).reset_index().sort_values("size")
    shown.columns = pd.Index(["Model", "Revision", "Parameters", "Source", "Chapter", "Data"])
    browse(shown, "The models on this page", ["Source", "Chapter"], ["Data"], {"Parameters": "{:,.0f}"})


def stored_models(name: str) -> None:
    """Show each model's full name, revision, size and precision, from the `stored_table` of this name."""
    facts = stored_table(name, dtype={"revision": str}).drop_duplicates("model")
    shown = facts.assign(revision=facts["revision"].str[:10])[["model", "revision", "size", "precision"]]
    shown.columns = pd.Index(["Model", "Revision", "Parameters", "Precision"])
    table(shown, "The models on this page", {"Parameters": "{:,}"})


def values(measures: Mapping[str, pd.DataFrame], caption: str) -> None:
    """Show a table of rows from `pick`, by their measure's name. A name that ends in "(%)" holds shares."""
    rows = pd.concat((part.assign(measure=name) for name, part in measures.items()), ignore_index=True)
    rows.loc[rows["measure"].str.endswith("(%)"), ["value", "low", "high"]] *= 100
    rows = rows.assign(
        method=rows["method"].map(method_in_words),
        series=rows["series"].replace("", "All"),
        level=rows["level"].where(rows["low"].notna()),
    )
    formats: Formats = {
        "Level": level,
        "p": lambda p: p_value(p).removeprefix("p ").removeprefix("= "),
        "n": "{:,.0f}",
    }
    shown = rows[list(_HEADINGS)].rename(columns=_HEADINGS)
    browse(shown, caption, ["Measure", "Source", "Data"], formats=formats)


def _notebook_answering(question: str) -> str:
    """Find the name of the notebook that answers a question."""
    in_library = _questions_in(SOURCES)
    # The book is searched only if need be, because a page is made again when any file that it read changes.
    if question in in_library and notebook_file(project_root(), in_library[question]):
        return in_library[question]
    known = in_library | _questions_in(project_root())
    if question not in known:
        raise unknown("question", question, known)
    return known[question]


def _questions_in(root: Path) -> dict[str, str]:
    """Return each question that a book's notebooks answer, with the name of that notebook."""
    found: dict[str, str] = {}
    for file in sorted((root / "notebooks").rglob("*.py")):
        name = file.relative_to(root / "notebooks").with_suffix("").as_posix()
        if notebook_file(root, name) and b"answers:" in file.read_bytes():
            with suppress(MetaphorlibError):  # A build reports a broken notebook by itself.
                if questions := read_notebook(file).header.get("answers"):
                    found |= {question.strip(): name for question in str(questions).split(",")}
    return found


def _card_of(notebook: str) -> Card:
    answer = getattr(load_method(notebook), "answer", None)
    card = answer() if callable(answer) else None
    if not isinstance(card, Card):
        raise MetaphorlibError(
            f"notebooks/{notebook}.py has `answers` in its header, so it needs a function `answer()` that "
            "returns a `page.Card`, in a cell tagged `method`."
        )
    return card


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"

"""What a chapter shows: prose, numbers, tables and notices, in Jupyter and in the book alike."""

import pandas as pd

from metaphorlib.page.answers import habit, unread_answers
from metaphorlib.page.checks import attempt, check
from metaphorlib.page.comparisons import Card, headline, left_out, models, sources, stored_models, values
from metaphorlib.page.notices import few_sets, licences, opening, provenance
from metaphorlib.page.numbers import level, number, p_value, percent, perplexity, points
from metaphorlib.page.output import activity
from metaphorlib.page.prose import escape, listed, note, say, warn
from metaphorlib.page.tables import browse, table
from metaphorlib.page.verdicts import verdict
from metaphorlib.studies.run import Run as _Run


def beside_paper(run: _Run, summary: pd.DataFrame) -> None:
    """Show a run's figures beside those that its paper prints for the same model, and why they may differ."""
    # papers/ uses this package, so it can be imported only now.
    from metaphorlib.papers.beside_paper import show_beside_paper

    show_beside_paper(run, summary)

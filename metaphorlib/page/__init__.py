"""What a chapter shows: prose, numbers, tables and notices, in JupyterLab and in the book alike."""

from metaphorlib.page.notices import few_sets, licences, opening, provenance
from metaphorlib.page.numbers import number, p_value, percent, points
from metaphorlib.page.prose import escape, listed, note, say, warn
from metaphorlib.page.tables import browse, table

__all__ = [
    "browse",
    "escape",
    "few_sets",
    "licences",
    "listed",
    "note",
    "number",
    "opening",
    "p_value",
    "percent",
    "points",
    "provenance",
    "say",
    "table",
    "warn",
]

"""What a chapter shows: prose, numbers, tables and notices, in Jupyter and in the book alike."""

from metaphorlib.page.activities import activity
from metaphorlib.page.answers import habit, unread_answers
from metaphorlib.page.checks import check
from metaphorlib.page.comparisons import answer, beside_paper, sources, values
from metaphorlib.page.headlines import headline
from metaphorlib.page.notices import few_sets, licences, opening, provenance
from metaphorlib.page.numbers import level, number, p_value, percent, perplexity, points
from metaphorlib.page.prose import escape, listed, note, say, warn
from metaphorlib.page.tables import browse, table
from metaphorlib.page.verdicts import verdict

"""Altair charts in the book's colours. Those particular to one study are in a module named after it."""

from metaphorlib.charts.basic import bars, distributions, estimates
from metaphorlib.charts.theme import CLASS_COLOURS, show

__all__ = ["CLASS_COLOURS", "bars", "distributions", "estimates", "show"]

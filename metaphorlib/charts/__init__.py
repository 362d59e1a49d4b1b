"""Altair charts in the book's colours."""

from metaphorlib.charts.basic import bars, confusion_matrix, correlations, distributions, estimates
from metaphorlib.charts.models import boxes, by_model, by_size, shares, show_apart, show_estimates
from metaphorlib.charts.perplexity import against_ratings, show_spread, tokens
from metaphorlib.charts.rendering import show
from metaphorlib.charts.theme import CLASS_COLOURS

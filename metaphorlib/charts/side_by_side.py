"""A few models' estimates of the same things, as a chart with its table."""

from collections.abc import Mapping

import pandas as pd

from metaphorlib.charts.basic import estimates
from metaphorlib.charts.rendering import show
from metaphorlib.page import numbers
from metaphorlib.page.tables import table
from metaphorlib.stats.estimates import Estimate


def show_estimates(
    rows: pd.DataFrame,
    by: str,
    names: Mapping[str, str],
    title: str,
    axis: str,
    reference: float | None = None,
    percent: bool = False,
) -> None:
    """Show rows of `load_comparable`, a dot for each model and each value of `by` that `names` has."""
    parts = (rows[rows[by] == value].assign(Estimate=name) for value, name in names.items())
    shown = (
        pd.concat(parts)
        .rename(columns={"name": "Model"})
        .filter(["Estimate", "Model", *Estimate._fields, "level"])
    )
    dots = estimates(shown, "Estimate", axis, "Model", reference, percent)
    show(dots, title, "A dot for each model. The table below gives the values.")
    form = numbers.percent if percent else numbers.number
    cells = [form(Estimate.from_row(row)) for row in shown.to_dict("records")]
    usual = f"{numbers.level(shown['level'].max())} interval"
    cells = [cell.replace(f"{usual} ", "") for cell in cells]
    wide = shown.assign(cell=cells).pivot(index="Estimate", columns="Model", values="cell")
    ordered = wide.reindex(index=shown["Estimate"].unique(), columns=shown["Model"].unique())
    table(ordered, f"{axis}: the chart's values and {usual}s")

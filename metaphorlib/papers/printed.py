"""The figures that the two papers print, and their list of models."""

import math

import numpy as np
import pandas as pd

from metaphorlib.errors import unknown
from metaphorlib.paths import DATA

_SIMULATION_TOLERANCE = 0.03
# Floating point must not decide on which side of a half a value falls.
_SLACK = 1e-9


def printed_table(paper: str, name: str) -> pd.DataFrame:
    """Return a table as printed, such as ("boisson2024", "table07") or ("prystawski2022", "table3")."""
    files = sorted((DATA / "printed" / paper).glob("*.csv"))
    for file in files:
        if name in (file.stem, file.stem.split("_")[0]):
            return pd.read_csv(file)
    raise unknown(f"table of {paper}", name, (file.stem for file in files))


def printed_models() -> pd.DataFrame:
    """Return a row per model of the papers: its id, printed name, family, architecture and size."""
    return pd.read_csv(DATA / "models.csv").replace({"architecture": {"decoder": "causal"}})


def printed_summaries(chapter: str) -> pd.DataFrame:
    """Return a row per value that a paper prints for a chapter, if any, with its `model` and its `value`.

    The other columns are from data/printed/measures.csv, which names each printed column as a summary names
    the same statistic. A field that it leaves empty is in the table itself. `charted` marks the values that
    mean the same as ours.
    """
    measures = pd.read_csv(DATA / "printed" / "measures.csv", dtype=str).query("chapter == @chapter")
    if measures.empty:
        return measures.assign(model="", value=math.nan)
    parts = []
    for _, line in measures.iterrows():
        table = printed_table(line["paper"], line["table"])
        if "condition_a" in table:
            table["condition"] = table["condition_a"] + " ~ " + table["condition_b"]
        names = {"dataset": "data", "condition": "group", "ci_low": "low", "ci_high": "high"}
        own = table.filter(["model", *names]).rename(columns=names).assign(value=table[line["column"]])
        parts.append(own.assign(**line.drop(own.columns, errors="ignore").fillna("")))
    rows = pd.concat(parts, ignore_index=True)
    return rows[rows["model"].isin(printed_models()["model"]) & rows["value"].notna()]


def agrees(printed: float, value: float, *, digits: int | None = None, simulated: bool = False) -> bool:
    """Tell whether `value` is the one that a paper prints.

    Flags are compared as booleans, and `simulated` quantities within 0.03. Any other number must
    round to the printed one at `digits` decimals, a half going either way. Give the digits of the
    whole column: the papers drop trailing zeros, so ".2" among ".24" and ".37" stands for .20.
    """
    if isinstance(printed, bool | np.bool_):
        return not math.isnan(value) and bool(printed) == bool(value)
    if simulated:
        return bool(abs(value - printed) <= _SIMULATION_TOLERANCE + _SLACK)
    if digits is None:
        raise ValueError("A number needs `digits`, or `simulated`.")
    return bool(abs(value - printed) <= 0.5 * 10**-digits + _SLACK)

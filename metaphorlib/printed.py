"""The figures that the two papers print, and their list of models."""

import pandas as pd

from metaphorlib.errors import unknown
from metaphorlib.paths import DATA


def table(paper: str, name: str) -> pd.DataFrame:
    """A printed table, such as `table("boisson2024", "table07")` or `table("prystawski2022", "table3")`."""
    files = sorted((DATA / "printed" / paper).glob("*.csv"))
    for file in files:
        if name in (file.stem, file.stem.split("_")[0]):
            return pd.read_csv(file)
    raise unknown(f"table of {paper}", name, (file.stem for file in files))


def models() -> pd.DataFrame:
    """A row per model of the papers: its id, printed name, family, architecture and size."""
    return pd.read_csv(DATA / "models.csv").replace({"architecture": {"decoder": "causal"}})

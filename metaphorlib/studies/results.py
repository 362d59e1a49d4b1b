"""Several models' results for one chapter: where each came from, and which of them may be compared."""

from collections.abc import Collection, Mapping
from pathlib import PurePath

import pandas as pd

from metaphorlib.errors import MetaphorlibError
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies import summaries
from metaphorlib.studies.method import method_of

PRINTED, RECOMPUTED, STORED, OWN = SOURCES = ("Printed", "Recomputed", "Live, stored", "Live, this copy")
LIVE = (STORED, OWN)
# The columns that say which statistic a row holds.
STATISTIC = ["data", "method", "group", "measure"]


def load_runs(chapter: str, own: bool = True, corpora: Collection[str] = ()) -> pd.DataFrame:
    """Return a chapter's summaries, each with a `source`, a `name`, a `corpus` and `comparable`.

    A comparable run has the default settings and method. It also has the usual items: the whole of one of
    the published `corpora` if any are named, or else those of a stored run. If the chapter has no stored
    run either, the whole of any data will do. `load_results` describes the columns.
    """
    rows = summaries.load_summaries(chapter, own).astype(dict.fromkeys(["stored", "standard", "whole"], bool))
    outdated = rows["run"].isin(_runs_of_earlier_methods(chapter, rows))
    rows["standard"] &= ~outdated
    usual_data, usual_items = _usual(chapter, rows, corpora)

    recorded = rows["source"] == "recorded"
    source = rows["stored"].map({True: STORED, False: OWN}).mask(recorded, RECOMPUTED)
    model = rows["paper_id"].fillna(rows["model"])
    as_released = recorded & rows["whole"] & rows["standard"]
    name = _suffixed(rows["label"], summaries.EARLIER, outdated).mask(as_released, model.map(short_name))
    name = distinct_names(name, rows["run"], within=source).mask(as_released, name)

    # A file that was edited between two runs is no longer the same data.
    versions = rows["digest"].where(rows["whole"]).groupby(rows["title"]).transform("nunique")
    edited = (versions > 1) & (rows["origin"] != "published")
    corpus = _suffixed(rows["title"], rows["digest"].map(" {:.6}".format), edited)
    corpus = _suffixed(corpus, ", other data", ~usual_data)
    corpus = _suffixed(corpus, ", sample", ~(rows["whole"] | usual_items))
    corpus = _suffixed(corpus, ", other settings", ~rows["standard"])
    comparable = usual_items & rows["standard"]
    return rows.assign(model=model, source=source, name=name, corpus=corpus, comparable=comparable)


def pick(rows: pd.DataFrame, measure: str, series: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Return the rows of `load_results` that have a value for one measure, ready for a chart.

    `series` chooses groups, and gives each the name that a chart shows, in the column `series`. Without it,
    the group "all" is chosen or, if the measure has no such group, every group under its own name.
    The column `place` numbers the series, so that each keeps its colour from chart to chart.
    """
    rows = rows[rows["measure"] == measure]
    if not series:
        groups = list(rows["group"].unique())
        series = {group: group for group in groups} if groups and "all" not in groups else {"all": ""}
    rows = rows.dropna(subset="value")
    parts = [
        rows[rows["group"] == group].assign(series=name, place=place)
        for place, (group, name) in enumerate(series.items())
    ]
    return pd.concat(parts)


def evidence(rows: pd.DataFrame, data: str, method: str | None = None) -> pd.DataFrame:
    """Return the comparable rows on some data, with each model once as recomputed and once as live.

    These are the rows to count. A printed value is left out, unless no value on the data was recomputed.
    """
    rows = rows[rows["comparable"] & (rows["data"] == data)]
    if method:
        rows = rows[rows["method"] == method]
    if (rows["source"] == RECOMPUTED).any():
        rows = rows[rows["source"] != PRINTED]
    keys = rows[["model", *STATISTIC]].assign(live=rows["source"].isin(LIVE))
    return rows[~keys.duplicated()]


def side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """Reshape rows from `pick` into one per run, method and corpus, with a column for each series."""
    index = ["run", "name", "source", "method", "corpus"]
    wide = rows.pivot(index=index, columns="series", values="value").rename_axis(columns=None)
    return wide.dropna().reset_index()


def beats_chance(rows: pd.DataFrame, chance: float) -> pd.Series:
    """Tell whether each value is significantly above chance. A small p alone may mean that it is below."""
    return (rows["p"] < ALPHA) & (rows["value"] > chance)


def tally(rows: pd.DataFrame, holds: pd.Series, unit: str = "models") -> str:
    """Count the rows for which `holds` is true, as in "5 of 6 recomputed models and 1 of 2 live models"."""
    counts = []
    for kind, sources in {"printed": [PRINTED], "recomputed": [RECOMPUTED], "live": LIVE}.items():
        part = holds[rows["source"].isin(sources)]
        if len(part):
            counts.append(f"{part.sum()} of {len(part)} {kind} {unit}")
    return " and ".join(counts) or f"0 {unit}, since none has such results"


def short_name(model: str) -> str:
    """Return a model's id without its owner, or its folder without its parents."""
    return PurePath(model).name


def distinct_names(names: pd.Series, runs: pd.Series, within: pd.Series) -> pd.Series:
    """Add the end of a run's id to any name that two runs share, among rows that are alike in `within`."""
    shared = runs.groupby([names, within]).transform("nunique") > 1
    return _suffixed(names, runs.map(lambda run: f" {run[-8:]}"), shared)


def _usual(chapter: str, rows: pd.DataFrame, corpora: Collection[str]) -> tuple[pd.Series, pd.Series]:
    """Tell which rows are on the data that the chapter compares models on, and which on the very items."""
    if corpora:
        usual_data = (rows["origin"] == "published") & rows["data"].isin(list(corpora))
        return usual_data, usual_data & rows["whole"]
    stored = summaries.load_summaries(chapter, own=False)
    if stored.empty:
        return pd.Series(True, rows.index), rows["whole"]
    return rows["title"].isin(stored["title"]), rows["digest"].isin(stored["digest"])


def _runs_of_earlier_methods(chapter: str, rows: pd.DataFrame) -> list[str]:
    """List the runs that an edit to a user's own chapter has left behind, if its runs differ in method."""
    checksums = {}
    for run in rows.loc[rows["standard"] & ~rows["stored"], "run"].unique():
        content = summaries.read(summaries.own_folder() / chapter / f"{run}.json")
        checksums[run] = content["provenance"].get("method")
    if len(set(checksums.values())) < 2:
        return []
    try:
        current = method_of(chapter).checksums["whole"]
    except MetaphorlibError:  # The notebook is gone or broken, so no run is known to be current.
        return list(checksums)
    return [run for run, checksum in checksums.items() if checksum != current]


def _suffixed(texts: pd.Series, suffix: str | pd.Series, where: pd.Series) -> pd.Series:
    texts = texts.astype(str)
    return texts.mask(where, texts + (suffix if isinstance(suffix, str) else suffix.astype(str)))

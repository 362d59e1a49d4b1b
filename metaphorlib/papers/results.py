"""Every model's results for a chapter, each with its source and with what it may be compared."""

from collections.abc import Mapping
from pathlib import PurePath

import pandas as pd

from metaphorlib.papers.printed import printed_models, printed_summaries
from metaphorlib.stats.estimates import LEVEL
from metaphorlib.studies import summaries
from metaphorlib.studies.contract import SUMMARY_COLUMNS

PRINTED, RECOMPUTED, STORED, OWN = SOURCES = ("Printed", "Recomputed", "Live, stored", "Live, this copy")
LIVE = (STORED, OWN)

CORPORA = {"cardillo": "Cardillo", "jankowiak": "Jankowiak", "green": "Green", "sat": "SAT*", "katz": "Katz"}
_ARCHITECTURES = ["causal", "masked", "encoder-decoder"]
_STATISTIC = ["data", "method", "group", "measure"]
_FACTS = ["run", "model", "name", "source", "family", "architecture", "tuning", "size"]


def load_results(chapter: str, own: bool = True) -> pd.DataFrame:
    """A chapter's summaries and printed figures, smallest model first. `own` is as in `load_summaries`.

    A summary's columns follow these:

    run, model, name
        The run's id, the model's id, and a name for readers that no other run of that source has.
    source
        One of `SOURCES`.
    family, architecture, tuning, size
        From data/models.csv. For another model, what its run recorded; the size may be NaN.
    comparable
        True for the whole of a corpus that the papers used, under default settings.
    data, corpus
        The data's name, and a title that only rows which belong on one chart share.
    recomputed
        True for a printed value that was also recomputed.
    """
    rows = pd.concat([_runs(chapter, own), _printed(chapter)], ignore_index=True)
    # A recorded model run again on fewer corpora repeats the same values.
    repeated = rows.duplicated(["model", "source", "comparable", *_STATISTIC])
    rows = rows[~(repeated & rows["comparable"] & (rows["source"] == RECOMPUTED))]
    again = rows["comparable"] & (rows["source"] == RECOMPUTED)
    again = again.groupby([rows[column] for column in ["model", *_STATISTIC]]).transform("any")
    rows = _described(rows).assign(recomputed=again & (rows["source"] == PRINTED))
    columns = [*_FACTS, "comparable", "data", "corpus", "recomputed", *SUMMARY_COLUMNS]
    return rows[columns].sort_values(["size", "name"], kind="stable", ignore_index=True)


def load_comparable(chapter: str) -> pd.DataFrame:
    """`load_summaries` of the runs with default settings, on the same items as a run stored with the library.

    The smallest model comes first, and each run has a `name` that no other has.
    """
    rows = summaries.load_summaries(chapter)
    same = rows["digest"].isin(summaries.load_summaries(chapter, own=False)["digest"])
    rows = rows[same & rows["standard"].astype(bool)]
    names = rows["model"].map(_short).str.removesuffix("-Instruct")
    namesakes = rows["run"].groupby(names).transform("nunique") > 1
    names = _suffixed(names, rows["run"].map(lambda run: f" {run[-8:]}"), namesakes)
    return rows.assign(name=names).sort_values("size", kind="stable", ignore_index=True)


def pick(rows: pd.DataFrame, measure: str, series: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The defined values of one measure. `series` chooses groups and names them, in the column `series`."""
    rows = rows[(rows["measure"] == measure) & rows["value"].notna()]
    names = series or {"all": ""}
    return pd.concat([rows[rows["group"] == group].assign(series=name) for group, name in names.items()])


def evidence(rows: pd.DataFrame, data: str, method: str | None = None) -> pd.DataFrame:
    """The rows that a conclusion may count: comparable, and each model once as recomputed and once live.

    A printed value is left out, unless no value on this data could be recomputed.
    """
    rows = rows[rows["comparable"] & (rows["data"] == data) & (rows["method"] == (method or rows["method"]))]
    if (rows["source"] == RECOMPUTED).any():
        rows = rows[rows["source"] != PRINTED]
    keys = rows[["model", *_STATISTIC]].assign(live=rows["source"].isin(LIVE))
    return rows[~keys.duplicated()]


def side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """Picked rows as one per run, method and corpus, with the value of each `series` in a column."""
    index = ["run", "name", "source", "method", "corpus"]
    wide = rows.pivot(index=index, columns="series", values="value").rename_axis(columns=None)
    return wide.dropna().reset_index()


def tuning_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """The recomputed rows of instruction-tuned models and their base models, each named after its pair."""
    models = printed_models().rename(columns={"parameters_printed": "size"})
    pairs = models.merge(models, left_on=["tuned_from", "size"], right_on=["family", "size"])
    pairs["pair"] = pairs["model_x"].map(_short) + " and " + pairs["model_y"].map(_short)
    members = pairs.melt("pair", ["model_x", "model_y"], value_name="model")[["pair", "model"]]
    paired = rows[rows["comparable"] & (rows["source"] == RECOMPUTED)].merge(members, on="model")
    paired = paired[paired.groupby(["pair", *_STATISTIC])["model"].transform("nunique") == 2]
    return paired.assign(run=paired["pair"], name=paired["pair"], series=paired["tuning"])


def _runs(chapter: str, own: bool) -> pd.DataFrame:
    rows = summaries.load_summaries(chapter, own).astype(dict.fromkeys(["stored", "standard", "whole"], bool))
    recorded = rows["source"] == "recorded"
    papers_data = (rows["origin"] == "published") & rows["data"].isin(list(CORPORA))
    plain = rows["whole"] & rows["standard"]
    source = rows["stored"].map({True: STORED, False: OWN}).mask(recorded, RECOMPUTED)
    model = rows["paper_id"].fillna(rows["model"])
    name = rows["label"].mask(recorded & plain, model.map(_short))
    namesakes = rows["run"].groupby([name, source]).transform("nunique") > 1
    # A file that was edited between two runs is no longer the same data.
    edited = rows["digest"].where(rows["whole"]).groupby(rows["title"]).transform("nunique") > 1
    usual = {", other data": papers_data, ", sample": rows["whole"], ", other settings": rows["standard"]}
    corpus = _suffixed(rows["title"], rows["digest"].map(" {:.6}".format), edited & ~papers_data)
    for note, as_usual in usual.items():
        corpus = _suffixed(corpus, note, ~as_usual)
    return rows.assign(
        model=model,
        source=source,
        name=_suffixed(name, rows["run"].map(lambda run: f" {run[-8:]}"), namesakes & ~(recorded & plain)),
        comparable=papers_data & plain,
        corpus=corpus,
    )


def _suffixed(texts: pd.Series, suffix: str | pd.Series, where: pd.Series) -> pd.Series:
    texts = texts.astype(str)
    return texts.mask(where, texts + (suffix if isinstance(suffix, str) else suffix.astype(str)))


def _printed(chapter: str) -> pd.DataFrame:
    rows = printed_summaries(chapter).query("charted == 'yes'")
    return rows.assign(
        value=rows["value"] / rows["form"].map({"percent": 100}).fillna(1),
        run="printed:" + rows["model"],
        name=rows["model"].map(_short),
        source=PRINTED,
        comparable=True,
        level=LEVEL,
        corpus=rows["data"].map(CORPORA),
    )


def _described(rows: pd.DataFrame) -> pd.DataFrame:
    known = printed_models().set_index("model").reindex(rows["model"]).set_axis(rows.index)
    architecture = known["architecture"].fillna(rows["architecture"])
    tuning = known["instruction_tuned"].map({True: "instruction-tuned", False: "base"})
    return rows.assign(
        family=known["family"].fillna("not in the papers"),
        architecture=architecture.where(architecture.isin(_ARCHITECTURES), "unknown"),
        tuning=tuning.astype(object).fillna("unknown"),
        size=known["parameters"].fillna(rows["size"]),
    )


def _short(model: str) -> str:
    return PurePath(model).name

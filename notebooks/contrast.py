# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Sentences in conditions
#
# Does this model find the sentences of one condition more surprising than those of a baseline? It scores
# each sentence, or its critical word, in bits: one more bit means half the probability.
# {doc}`The book's page on this design </contrast>` explains the method and the statistics.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # your file, or several; None means the starter conditions
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"sentence": "Stim", "label": "Cond"}
verbatim = False  # True keeps your file's typographic quotes
baseline = None  # the label that the others are compared with
measure = None  # "perplexity" or "surprisal"; None means the critical word's, if there is one
language = "en"  # of the word frequencies; "none" leaves them out
save = False  # True adds this run to the book in this folder

# %% [markdown]
# ## The method
#
# The cells tagged `method` are the study. If you change one, the results on this page change with it.

# %% tags=["method"]
import math
from typing import Literal

import pandas as pd
from pydantic import ConfigDict

import metaphorlib as ml


class Parameters(ml.studies.Parameters):
    """Check the parameters that belong to this chapter."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # A label may be a number.

    baseline: str | None = None
    measure: Literal["perplexity", "surprisal"] | None = None
    language: str = "en"


# %% [markdown]
# We describe the sentences before the model sees any, so that a mistake in the file shows at once. Long or
# rare words are surprising anyway, so we record the length and frequency of what we will measure: the
# critical word, or else the whole sentence. Two sets that share a sentence are not independent, so they
# become one set.


# %% tags=["method"]
def materials(corpus: ml.Corpus, parameters: Parameters) -> dict[str, pd.DataFrame]:
    """Return the design: a row per sentence, with its length, its frequency and whether it is a baseline."""
    marked = corpus.items["critical"].notna().any()
    if parameters.measure == "surprisal" and not marked:
        remedy = "Mark each as <b>word</b>, or name their column with --column critical=HEADING."
        raise ml.MetaphorlibError(
            f"{corpus.title} has no critical words whose surprisal to measure. {remedy}"
        )
    by_word = marked and parameters.measure != "perplexity"
    design = ml.studies.describe_sentences(corpus, by_word, parameters.language)
    design.insert(5, "baseline", design["label"] == ml.studies.find_baseline(corpus, parameters.baseline))
    return {"design": design.assign(set=joined_sets(design))}


def joined_sets(design: pd.DataFrame) -> pd.Series:
    """Return each sentence's set, with one name for the sets that share a sentence."""
    first = design.groupby(["label", "preceding", "sentence"], dropna=False)["set"].transform("first")
    moved = first != design["set"]
    return design["set"].replace(dict(zip(design["set"][moved], first[moved], strict=True)))


# %% [markdown]
# A sentence's score is the mean {term}`surprisal` of its tokens, which is log₂ of its {term}`perplexity`.
# A critical word's score is the sum over its own tokens (`uncorrected`), plus a correction for the chance
# that the word ends there (`surprisal`). Either is scored after any preceding text.


# %% tags=["method"]
def trials(model: ml.Model, corpus: ml.Corpus, design: pd.DataFrame) -> pd.DataFrame:
    """Add the `surprisal` of each sentence, or of its critical word, to the design."""
    return ml.studies.measure_surprisal(model, corpus, design)


# %% [markdown]
# Now we compare one condition with the baseline. Where the condition's sets are also the baseline's, they are
# paired, and the differences get a t-test. Independent groups get Welch's test. `condition_effect` chooses
# between those, and allows for groups that share only some sets. It multiplies each p-value by the number of
# comparisons, and widens each interval to match (Bonferroni's correction). Its `controlled` estimate is the
# difference that a regression expects between texts that are equal in the `CONTROLS`. To use another test,
# change this cell.

# %% tags=["method"]
CONTROLS = ["letters", "frequency"]
BALANCE = ["frequency", "words", "letters"]


def compare(condition: pd.DataFrame, base: pd.DataFrame, comparisons: int) -> dict[str, ml.Estimate]:
    """Estimate how far a condition lies above the baseline, from two tables with a row per set."""
    base = base.dropna(axis="columns")  # There may be no frequencies.
    used = ["surprisal", *(name for name in CONTROLS if name in base)]
    effect = ml.condition_effect(condition[used], base[used], comparisons)
    found = {
        "difference": effect.difference,
        "cohens_d": effect.cohens_d,
        "difference_controlled": effect.controlled,
        "paired": ml.Estimate(float(effect.paired), n=effect.difference.n),
    }
    for name in BALANCE:
        if name in base:
            found[f"gap_{name}"] = ml.condition_effect(condition[[name]], base[[name]]).difference
    return found


# %% [markdown]
# The unit is the set, so sentences that share a set and a label are averaged first. If the words are not in
# the language of the frequency list, their frequencies mean nothing, and we give no controlled estimate.


# %% tags=["method"]
def condition_rows(scored: pd.DataFrame) -> list[tuple[str, str, ml.Estimate]]:
    """Estimate each condition's mean, and compare the other conditions with the baseline."""
    # A text with no words, such as a lone dash, has no frequency, so it gets the mean.
    scored = scored.fillna({"frequency": scored["frequency"].mean()})
    conditions = ml.studies.set_means_by_label(scored, ["surprisal", *dict.fromkeys(BALANCE + CONTROLS)])
    rows = []
    for label, sets in conditions.items():
        rows.append((label, "mean", ml.stats.mean_test(sets["surprisal"])._replace(p=math.nan)))
    if not scored["baseline"].any():
        return rows
    reference = scored.loc[scored["baseline"], "label"].iloc[0]
    base = conditions.pop(reference)
    for label, sets in conditions.items():
        found = compare(sets, base, comparisons=len(conditions))
        if scored["frequency_list"].isna().any():
            found["difference_controlled"] = ml.Estimate(math.nan)
        rows += [(f"{label} vs {reference}", name, estimate) for name, estimate in found.items()]
    return rows


# %% [markdown]
# Each numeric column of your file, such as reading times or ratings, gets Spearman's correlation with
# surprisal. Its interval and test take the set as the unit, and are corrected for the number of columns.
# The summary holds these rows and those of the conditions.

# %% tags=["method"]
MEASURED = ["perplexity", "surprisal", "uncorrected", "unlisted", *BALANCE]


def correlation_rows(scored: pd.DataFrame) -> list[tuple[str, str, ml.Estimate]]:
    """Correlate surprisal with each numeric column of the user's that varies."""
    numbers = scored.select_dtypes("number")
    yours = [name for name in numbers if name not in MEASURED and numbers[name].nunique() > 1]
    rows = []
    for name in yours:
        known = scored.dropna(subset=name)
        rho = ml.rank_correlation(known[name], known["surprisal"], known["set"], comparisons=len(yours))
        rows.append((name, "correlation", rho))
    return rows


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row per statistic, from the sentences that could be scored."""
    scored, method = trials.dropna(subset="surprisal"), trials["method"].iloc[0]
    return ml.summary_of((method, *row) for row in condition_rows(scored) + correlation_rows(scored))


# %% [markdown]
# The notice at the top of the page says what the study assumed, and which sentences it could not use.


# %% tags=["method"]
def notes(
    model: ml.Model, corpus: ml.Corpus, parameters: Parameters, trials: pd.DataFrame | None
) -> list[str]:
    """Say which baseline and language were assumed, and how the model's scores fall short."""
    if trials is None:
        return []
    by_word = (trials["method"] == "critical_word").all()
    found = list(ml.studies.scoring_notes(model, corpus, by_word))
    if parameters.baseline is None:
        assumed = ml.studies.find_baseline(corpus)
        found.append(f"The baseline is {assumed!r}. The parameter baseline names another.")
    found += frequency_notes(trials, parameters.language)
    if unscored := trials["surprisal"].isna().sum():
        found.append(
            f"Sentences left out because they open with their critical word: {unscored:,}. "
            "The first word is not scored while the option score_first_token is false."
        )
    if by_word and (wider := (trials["scored"].str.len() > trials["critical"].str.len()).sum()):
        found.append(
            f"Critical words that share a token with a neighbour, which is scored with them: {wider:,}."
        )
    return found


# %% tags=["method"]
def frequency_notes(trials: pd.DataFrame, language: str) -> list[str]:
    """Say how well the frequency list of this language fits the words."""
    if language == "none":
        return []
    if trials["frequency_list"].isna().any():
        return [
            f"The words do not seem to be in the language {language!r}, so no estimate is "
            "controlled for frequency. Set the parameter language to their code, such as de, or to "
            "none to control for length alone."
        ]
    return [
        f"Word frequencies are those of the language {language!r}, whose list lacks "
        f"{trials['unlisted'].sum():,} of the {trials['words'].sum():,} words measured. The parameter "
        "language takes another code, or none."
    ]


# %% [markdown]
# Last, we tell the library what `metaphorlib compare` should compare, and what the study needs.


# %% tags=["method"]
def outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare two runs on each condition's surprisal, and on its difference from the baseline."""
    return ml.studies.surprisal_outcomes(trials)


STUDY = ml.Study(
    kind="contrast", needs="score", data=("starter-conditions",), starter=("starter-conditions",)
)

# %% [markdown]
# Now we run the method with the parameters above.

# %%
import altair as alt

from metaphorlib import charts, page

run = ml.Run.in_notebook("contrast", globals())
results = run.trials()  # calls `trials` for each corpus
summary = run.summarise(results)  # calls `summarise` for each corpus

# %% tags=["remove-input", "shown-first"]
page.opening(run, results)

# %% [markdown] tags=["shown-first"]
# ## What this model showed
#
# These answers come from `summary`, which the method on this page computes. Each figure is a difference in
# bits. Its interval and p-value are corrected for the number of conditions that are compared. Where there is
# no clear evidence, a difference may still be there: the interval says how large it could be.

# %% tags=["hide-input", "shown-first"]
controlled = "And at equal length?" if language == "none" else "And at equal length and frequency?"
for group in summary.loc[summary["measure"] == "difference", "group"].unique():
    page.verdict(run, summary, f"{group}: is it more surprising?", "difference", group)
    page.verdict(run, summary, controlled, "difference_controlled", group)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One set
#
# Here are the scores behind one set, and the trials that come of them. A dash marks what a model cannot give.

# %%
one = run.corpora[0].sample(1)
if results["method"].iloc[0] == "critical_word":
    words = ml.score_words(run.model, one)[["label", "word", "critical", "uncorrected", "surprisal"]]
    page.browse(words, "One set, word by word", ["label", "critical"])
else:
    tokens = ml.score_tokens(run.model, one)
    page.browse(tokens[["label", "token", "surprisal"]], "One set, token by token", ["label"])
keys = ["label", "preceding", "sentence"]
own = one.items[keys].merge(results[results["data"] == one.name].drop_duplicates(keys))
page.table(own[["label", "sentence", "surprisal"]], "Its trials")

# %% [markdown]
# ## The trials
#
# `results` has a row for every sentence, and keeps the other columns of your file. This page shows
# only those that it analyses. In the chart, a point is a sentence: hover over it to read it.

# %%
stimuli = ["data", "set", "label", "preceding", "sentence", "critical"]
analysed = summary.loc[summary["measure"] == "correlation", "group"].unique()
shown = results.filter([*stimuli, "perplexity", "surprisal", "uncorrected", *analysed])
page.browse(shown.dropna(axis="columns", how="all"), "Every sentence", ["data", "label"])

scored = results.dropna(subset="surprisal")
x, y = alt.X("surprisal:Q", title="Surprisal in bits"), alt.Y("label:N", sort=None, title=None)
for name, rows in scored.groupby("data", sort=False):
    base = alt.Chart(rows[["label", "sentence", "surprisal"]], height=alt.Step(36))
    points = base.mark_circle(opacity=0.5).encode(x, y, tooltip=["sentence:N", "surprisal:Q"])
    means = base.mark_tick(color="#D55E00", thickness=3).encode(x.aggregate("mean"), y)
    charts.show(points + means, f"{run.titles[name]}: a line marks each mean", "Points by condition.")

# %% [markdown]
# ## Each condition against the baseline
#
# The table has the main estimates of `compare`, with the level of each interval.

# %%
values = summary.pivot(index=["data", "group"], columns="measure", values="value")
values = values.reindex(columns=["paired", "cohens_d"])
effects = summary[summary["measure"] == "difference"].join(values, on=["data", "group"])
effects = effects.rename(columns={"value": "difference", "n": "sets", "cohens_d": "d"})
effects = effects[["data", "group", "paired", "difference", "low", "high", "p", "sets", "level", "d"]]
effects = effects.astype({"paired": bool}).reset_index(drop=True)
page.table(effects, "Differences in bits, and Cohen's d", {"p": page.p_value})

# %% [markdown]
# Cohen's *d* is the difference in standard deviations: of the differences, if the sets are paired. Rare and
# long words are surprising whatever they mean, so the chart also shows each difference as a regression
# expects it between texts of equal length and frequency. If a condition is nearly defined by its rare words,
# that interval is wide, or missing.

# %% tags=["hide-input"]
kinds = {"difference": "As measured", "difference_controlled": "Controlled"}
for name, rows in summary.dropna(subset="value").groupby("data", sort=False):
    if len(found := rows[rows["measure"].isin(list(kinds))]):
        found = found.assign(Estimate=found["measure"].map(kinds))
        dots = charts.estimates(found, "group", "Difference in bits", "Estimate", reference=0)
        charts.show(dots, f"{run.titles[name]}: differences and intervals", "A dot for each difference.")
    if len(found := rows[rows["measure"] == "cohens_d"]):
        dots = charts.estimates(found, "group", "Cohen's d", reference=0)
        charts.show(dots, f"{run.titles[name]}: effect sizes and intervals", "A dot for each d above.")

# %% [markdown]
# ## How balanced are the conditions?
#
# These describe what was measured: the critical word, or the whole sentence. Frequency is on the Zipf scale,
# where one more means ten times as common. The second table's p-values are not corrected, and a large one
# does not show that conditions are balanced.

# %%
balance = scored.groupby(["data", "label"], sort=False).agg(
    sentences=("sentence", "size"),
    words=("words", "mean"),
    letters=("letters", "mean"),
    frequency=("frequency", "mean"),
)
page.table(balance, "The means of each condition")

gaps = summary[summary["measure"].str.startswith("gap_") & (summary["value"] != 0)]
gaps = gaps.assign(measure=gaps["measure"].str.removeprefix("gap_")).drop(columns="method")
page.table(gaps, "Where conditions differ from the baseline", {"p": page.p_value})

# %% [markdown]
# ## Does surprisal follow your own measures?
#
# The conditions are pooled, so a correlation can come from their differences alone. The colours show whether
# the correlation also holds within the conditions.

# %%
correlations = summary[summary["measure"] == "correlation"].drop(columns=["method", "measure"])
for found in correlations.itertuples():
    rows = scored[scored["data"] == found.data].dropna(subset=found.group)
    rows = rows[["label", "sentence", "surprisal"]].assign(yours=rows[found.group].astype(float))
    y = alt.Y("yours:Q", title=found.group).scale(zero=False)
    points = alt.Chart(rows).mark_circle().encode(x, y, color="label:N", tooltip="sentence:N")
    title = f"{found.group}: Spearman's correlation is {page.number(found.value)}"
    charts.show(points, title, "A scatter plot.")
if len(correlations):
    page.table(correlations.rename(columns={"group": "column"}), "Correlations", {"p": page.p_value})
else:
    page.say("These data have no numeric column that varies.")

# %% [markdown]
# ## Provenance
#
# Running this notebook writes nothing into a book, unless you set `save`. For a saved run,
# `metaphorlib export` writes the trials, tables and figures as files.

# %%
page.provenance(run, results)
if save:
    run.save(summary)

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

# %%
import altair as alt
import numpy as np
import pandas as pd
import pingouin as pg

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
design = {"baseline": baseline, "measure": measure, "language": language}
run = ml.Run("contrast", model, options=options, parameters=design, **reading)
trials = run.trials()  # a row per sentence, with its surprisal
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, and the rest of the page works them out. Each figure is a difference in
# bits. Its interval and p-value are corrected for the number of conditions that are compared. Where there is
# no clear evidence, a difference may still be there: the interval says how large it could be.

# %% tags=["hide-input"]
controlled = "And at equal length?" if language == "none" else "And at equal length and frequency?"
for group in summary.loc[summary["measure"] == "difference", "group"].unique():
    page.verdict(run, summary, f"{group}: is it more surprising?", "difference", group)
    page.verdict(run, summary, controlled, "difference_controlled", group)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One set by hand
#
# A sentence's score is the mean {term}`surprisal` of its tokens, which is log₂ of its {term}`perplexity`.
# A critical word's score is the sum over its own tokens (`uncorrected`), plus a correction for the chance
# that the word ends there (`surprisal`). Either is scored after any preceding text. A dash marks what a
# model cannot give.

# %%
one = run.corpora[0].sample(1)
if trials["method"].iloc[0] == "critical_word":
    words = ml.score_words(run.model, one)
    shown = words[["label", "word", "critical", "uncorrected", "surprisal"]]
    page.browse(shown, "One set, word by word", ["label", "critical"])
    bits = words["surprisal"].fillna(words["uncorrected"])[words["critical"]]
    by_hand = bits.groupby(words["item"]).sum(skipna=False)
else:
    tokens = ml.score_tokens(run.model, one)
    page.browse(tokens[["label", "token", "surprisal"]], "One set, token by token", ["label"])
    by_hand = tokens.groupby("item")["surprisal"].mean()
page.table(one.items[["label", "sentence"]].assign(surprisal=by_hand), "Its trials")

# %% [markdown]
# ## The trials
#
# `run.trials()` does that for every sentence, and keeps the other columns of your file. This page shows
# only those that it analyses. In the chart, a point is a sentence: hover over it to read it.

# %%
stimuli = ["data", "set", "label", "preceding", "sentence", "critical"]
analysed = summary.loc[summary["measure"] == "correlation", "group"].unique()
shown = trials.filter([*stimuli, "perplexity", "surprisal", "uncorrected", *analysed])
page.browse(shown.dropna(axis="columns", how="all"), "Every sentence", ["data", "label"])

scored = trials.dropna(subset="surprisal")
x, y = alt.X("surprisal:Q", title="Surprisal in bits"), alt.Y("label:N", sort=None, title=None)
for name, rows in scored.groupby("data", sort=False):
    base = alt.Chart(rows[["label", "sentence", "surprisal"]], height=alt.Step(36))
    points = base.mark_circle(opacity=0.5).encode(x, y, tooltip=["sentence:N", "surprisal:Q"])
    means = base.mark_tick(color="#D55E00", thickness=3).encode(x.aggregate("mean"), y)
    charts.show(points + means, f"{run.titles[name]}: a line marks each mean", "Points by condition.")

# %% [markdown]
# ## Each condition against the baseline
#
# The unit is the set, so sentences that share a set and a label are averaged. Where a condition's sets are
# also the baseline's, they are paired, and the differences get a t-test. Independent groups get Welch's test.
# `condition_effect` chooses between those, and allows for groups that share only some sets. It multiplies
# each p-value by the number of comparisons, and widens each interval to match (Bonferroni's correction).

# %%
effects = []
for name, rows in scored.groupby("data", sort=False):
    sets = rows.groupby(["label", "set"])[["surprisal", "letters", "frequency"]].mean().dropna(axis=1)
    others = rows.loc[~rows["baseline"], "label"].unique()
    for reference in rows.loc[rows["baseline"], "label"].unique():
        for label in others:
            effect = ml.condition_effect(sets.loc[label], sets.loc[reference], len(others))
            both = f"{label} vs {reference}", effect.paired
            effects.append((name, *both, *effect.difference, effect.difference.level, effect.cohens_d.value))
fields = ["data", "group", "paired", "difference", "low", "high", "p", "sets", "level", "d"]
effects = pd.DataFrame(effects, columns=fields)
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
# Each numeric column of your file, such as reading times or ratings, gets Spearman's correlation with
# surprisal. Its interval and test take the set as the unit, and are corrected for the number of columns. The
# conditions are pooled, so a correlation can come from their differences alone: the colours show whether
# it holds within them.

# %%
correlations = summary[summary["measure"] == "correlation"].drop(columns=["method", "measure"])
by_pingouin = []
for found in correlations.itertuples():
    rows = scored[scored["data"] == found.data].dropna(subset=found.group)
    rows = rows[["label", "sentence", "surprisal"]].assign(yours=rows[found.group].astype(float))
    testable = len(rows) > 3 and rows["surprisal"].nunique() > 1
    rho = pg.corr(rows["yours"], rows["surprisal"], method="spearman")["r"].item() if testable else np.nan
    by_pingouin.append(rho)
    y = alt.Y("yours:Q", title=found.group).scale(zero=False)
    points = alt.Chart(rows).mark_circle().encode(x, y, color="label:N", tooltip="sentence:N")
    charts.show(points, f"{found.group}: Spearman's correlation is {page.number(rho)}", "A scatter plot.")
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
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Novel and conventional
#
# Is this model more surprised by a new metaphor than by a worn one, once length and frequency are allowed
# for?
# {doc}`The chapter's page </chapters/beyond/novelty>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # your file needs the labels novel and conventional, or a column headed novelty
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role
verbatim = False  # True keeps your file's typographic quotes
save = False  # True adds this run to the book in this folder

# %%
import altair as alt
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("beyond_novelty", model, options=options, **reading)
trials = run.trials()  # a row per sentence, with its surprisal
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.

# %% tags=["hide-input"]
unnamed = summary.assign(method="")
page.verdict(run, unnamed, "Does surprisal rise with novelty, by Spearman's correlation?", "correlation")
page.verdict(run, unnamed, "And with length and frequency partialled out?", "correlation_controlled")
if any(corpus.name != "metanov" for corpus in run.corpora):
    page.few_sets(min(corpus.sets for corpus in run.corpora if corpus.name != "metanov"))

# %% [markdown]
# ## One sentence by hand
#
# Where a corpus marks a word, its {term}`surprisal` is the measure. Otherwise it is the mean over the
# sentence's tokens. Either way the first word counts too.

# %%
if not run.stored_only:
    words = ml.score_words(run.model, run.corpora[0].sample(1), from_start=True)
    first = words.loc[words["item"] == 0, ["word", "critical", "surprisal"]]
    page.table(first, "One sentence, word by word, in bits")

# %% [markdown]
# ## The trials
#
# The `predictor` rises with novelty. It is 1 for the label *novel* and 0 for *conventional*, or a rating of
# figurativeness, or a rating of familiarity with its sign reversed. `length` is the sentence's, in words.
# `letters` and `frequency` belong to what was measured, and `position` is the marked word's.

# %%
CONTROLS = ["length", "letters", "frequency", "position"]
used = trials.dropna(subset=["predictor", "surprisal"])
shown = used[["data", "label", "sentence", "predictor", "surprisal", *CONTROLS]]
page.browse(shown, "Every metaphor", ["data", "label"])

x = alt.X("predictor:Q", title="Novelty").scale(zero=False, padding=20)
y = alt.Y("surprisal:Q", title="Surprisal in bits").scale(zero=False)
for name, rows in used.groupby("data", sort=False):
    points = alt.Chart(rows[["sentence", "predictor", "surprisal"]], height=200).mark_circle(opacity=0.5)
    charts.show(points.encode(x, y, tooltip="sentence:N"), run.titles[name], "Surprisal against novelty.")

# %% [markdown]
# ## The correlations
#
# A partial correlation first takes out of both ranks whatever the controls can explain. In METANOV a set is
# all the sentences of one target word. So the word is a control too, and the interval rests on the words.
# Sentences that are not English have no frequencies here, and so get no controlled correlation.

# %%
found = []
for name, rows in used.groupby("data", sort=False):
    rho = ml.rank_correlation(rows["predictor"], rows["surprisal"], rows["set"])
    found.append((run.titles[name], "As measured", *rho))
    if len(known := rows.dropna(subset="frequency")):
        held_equal = {"controls": known[CONTROLS], "within": not known["set"].is_unique}
        rho = ml.rank_correlation(known["predictor"], known["surprisal"], known["set"], **held_equal)
        found.append((run.titles[name], "Controlled", *rho))
found = pd.DataFrame(found, columns=["corpus", "estimate", "value", "low", "high", "p", "sets"])
page.table(
    found, "Spearman's correlation of novelty and surprisal, with its 95% interval", {"p": page.p_value}
)
dots = charts.estimates(found, "corpus", "Correlation", "estimate", reference=0)
charts.show(dots, "The same, with 95% intervals", "A dot for each row of the table above.")

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   run_by_default: true
# ---

# %% [markdown]
# # RQ1 by perplexity
#
# Does this model find a metaphor less likely than a matching literal sentence, and nonsense less likely
# still? Every sentence gets a perplexity, which is low when the model finds it predictable, and is
# compared only with the others in its set. The paper's own corpora are scored in the paper's way.
# {doc}`The book's page on this experiment </rq1/perplexity>` explains the method and the statistics.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # names or files; None means the chapter's own corpora
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"set": "Item"}
verbatim = False  # True keeps your file's typographic quotes
save = False  # True adds this run to the comparisons of the book in this folder

# %%
import altair as alt
import numpy as np
import pandas as pd
import pingouin as pg

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("rq1_perplexity", model, options=options, **reading)
trials = run.trials()  # a row per sentence, with its perplexity
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`. The rest of the page works them out step by step.

# %% tags=["hide-input"]
chance = (1 / trials.groupby(["data", "set"]).size()).groupby("data").mean()
question = (
    "Is the literal sentence the least surprising in more sets than chance (a half, or a third of triples)?"
)
page.verdict(run, summary, question, "lowest", "literal", above=chance, form=page.percent)
question = "Is a metaphor less likely than its literal twin? The figure is the median ratio of perplexities."
page.verdict(run, summary, question, "median_ratio", "metaphor/literal", above=1)
question = "Is an anomaly less likely than the metaphor?"
page.verdict(run, summary, question, "median_ratio", "anomaly/metaphor", above=1)
question = "Is the order literal < metaphor < anomaly commoner than one in six?"
page.verdict(run, summary, question, "ordered", above=1 / 6, form=page.percent)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One set by hand
#
# The model gives each token a {term}`surprisal`, in bits. Two to the power of their mean is the sentence's
# perplexity. `score_tokens` calls `model.surprisal` on each sentence, after cutting it in two if the model is
# an encoder-decoder. {doc}`The chapter on perplexity </chapters/what_is_perplexity>` says what each kind of
# model gets to see.
#
# In the chart, read each sentence downwards. A box holds a token and its surprisal, and is darker the less
# the model expected it. A grey token is read but not scored, ␣ marks the start of a word, and `</s>` the end.

# %%
if run.recorded:
    page.say("The authors released one score for each sentence, and no tokens. This step needs a live model.")
else:
    tokens = ml.score_tokens(run.model, run.corpora[0].sample(12))
    charts.show(charts.tokens(tokens), "Surprisal of each token", "A set's sentences, token by token.")

    one_set = tokens[tokens["set"] == tokens["set"].iloc[0]]
    by_hand = one_set.groupby(["set", "label"], sort=False).agg(mean_surprisal=("surprisal", "mean"))
    by_hand["perplexity"] = 2 ** by_hand["mean_surprisal"]
    page.table(by_hand, "The first of those sets", {"perplexity": page.perplexity})

# %% [markdown]
# ## The trials
#
# `run.trials()` does that for every sentence. A point below is a sentence: hover over it to read it. A box
# spans the middle half of a class, with a line at the median. The axis is logarithmic, so equal distances
# are equal ratios.

# %%
shown = ["data", "set", "label", "sentence", "perplexity"]
page.browse(trials[shown], "Every sentence", ["data", "label"], formats={"perplexity": page.perplexity})

# %% tags=["hide-input"]
for name, rows in trials.groupby("data", sort=False):
    charts.show_spread(rows, summary.query("data == @name and measure == 'q50'"), run.titles[name])

# %% [markdown]
# ## Which sentence scores lowest?
#
# Sets differ in their words, which blurs the boxes above. Within a set the sentences are matched, so we give
# each set a row, and ask which class wins by having the lowest perplexity. A tie is a win for no class. A
# model blind to the classes would share the wins evenly.

# %%
classes = ["literal", "metaphor", "anomaly"]
sets = trials.pivot(index=["data", "set"], columns="label", values="perplexity").reindex(columns=classes)
wins = (sets.rank(axis="columns", method="max") == 1).astype(float).where(sets.notna())
lowest = wins.groupby("data").mean()
page.table(lowest, "The share of sets that each class wins", dict.fromkeys(classes, "{:.1%}"))

# %% tags=["hide-input"]
shares = summary.query("measure == 'lowest' and n > 0").assign(Corpus=summary["data"].map(run.titles))
dots = charts.estimates(
    shares.rename(columns={"group": "Class"}), "Corpus", "Sets won", "Class", percent=True
)
charts.show(dots, "The same shares, with 95% intervals", "A dot for each share in the table above.")

# %% [markdown]
# ## How large are the differences?
#
# Divide one sentence's perplexity by its partner's, and take the median over sets. The sign test counts the
# ratios above and below 1, and the interval holds every median that such a count would not reject.

# %%
pairs_of = {}
for name, rows in sets.groupby("data"):
    for first, second in [("metaphor", "literal"), ("anomaly", "metaphor")]:
        if len(both := rows.dropna(subset=[first, second])):
            pairs_of[name, f"{first}/{second}"] = both[first], both[second]
medians = [(*key, *ml.median_ratio(above, below)) for key, (above, below) in pairs_of.items()]
medians = pd.DataFrame(medians, columns=["data", "group", "median_ratio", "low", "high", "p", "sets"])
page.table(medians, "Median ratios, with 95% intervals and sign tests", {"p": page.p_value})

# %% [markdown]
# The paper asks a different question, with Wilcoxon's one-sided test: do the differences above zero outweigh
# those below? Sets that score high have the largest differences, so we also test the log ratios. Either test
# can be significant where the median is not, because a few large gaps count for more than many small ones.
# The effect size, the rank-biserial correlation (`RBC`), is 1 if the first class is always higher.

# %%
tests = []
for key, (above, below) in pairs_of.items():
    for tested, values in {"log ratios": np.log(above / below), "differences": above - below}.items():
        if values.any():
            test = pg.wilcoxon(values, alternative="greater", correction=False).iloc[0]
            tests.append((*key, tested, test["RBC"], test["p_val"]))
tests = pd.DataFrame(tests, columns=["data", "group", "tested", "RBC", "p"])
page.table(tests, "One-sided Wilcoxon tests", {"p": page.p_value})

# %% [markdown]
# Here are the pairs behind the first comparison. A point is a set, and above the diagonal its metaphor is
# the less likely sentence. To read a set, search for its name in the table of trials.

# %%
pairs = sets[["literal", "metaphor"]].dropna().reset_index()
x = alt.X("literal:Q", title="Perplexity of the literal sentence").scale(type="log", nice=False)
y = alt.Y("metaphor:Q", title="Perplexity of the metaphor").scale(type="log", nice=False)
points = alt.Chart(pairs).mark_circle().encode(x, y, color="data:N", tooltip=["data:N", "set:N"])
diagonal = alt.Chart(pairs).mark_line(color="grey").encode(x, y=alt.Y("literal:Q", title=None))
charts.show(points + diagonal, "Each metaphor against its literal twin", "A scatter plot with a diagonal.")

# %% [markdown]
# ## Does perplexity follow human ratings?
#
# People rated how figurative Cardillo's sentences are, and a file of your own may have ratings too.
# Spearman's correlation would be 1 if the more figurative of two sentences always had the higher perplexity.
# The sentences of a set are alike, so the interval and the test count sets.

# %%
correlations = {}
for name, rated in trials.dropna(subset="rating").groupby("data"):
    if len(rated) > 3 and rated["rating"].nunique() > 1:
        correlations[name] = ml.rank_correlation(rated["rating"], rated["perplexity"], rated["set"])
        title = f"{run.titles[name]}: Spearman's correlation is {page.number(correlations[name].value)}"
        charts.show(charts.against_ratings(rated), title, "Perplexity against rating, for each sentence.")

# %% tags=["hide-input"]
page.verdict(run, summary, "Do more figurative sentences have higher perplexities?", "figurativeness")

# %% [markdown]
# ## Beside the paper

# %% tags=["hide-input"]
page.beside_paper(run, summary)

# %% [markdown]
# ## Provenance
#
# Running this notebook writes nothing into a book, unless you set `save`.

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

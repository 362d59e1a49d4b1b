# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Metaphors in natural text
#
# Is a metaphor in published writing more surprising to this model than a word that could replace it? And does
# the model prefer an apt replacement to an inapt one?
# {doc}`The chapter's page </chapters/beyond/text>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # None means MUNCH; your file needs the labels metaphor, apt and inapt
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
run = ml.Run("beyond_text", model, options=options, **reading)
trials = run.trials()  # a row per sentence, with its marked word's surprisal
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.

# %% tags=["hide-input"]
for group, question in {
    "metaphor/apt": "Is the metaphor more often the more surprising, beside its apt substitutes?",
    "inapt/apt": "Is an inapt substitute more often the more surprising, beside an apt one?",
}.items():
    page.verdict(run, summary, question, "higher", group, above=0.5, form=page.percent)
    page.verdict(run, summary, "And in bits, at equal length and frequency?", "difference_controlled", group)
page.verdict(run, summary, "Does the metaphor's cost rise with its novelty?", "novelty_slope", "metaphor/apt")
page.verdict(run, summary, "And at equal length and frequency?", "novelty_slope_controlled", "metaphor/apt")
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One set by hand
#
# A set is one marked word of one sentence, with its substitutes. The model reads each version from its very
# start, and we keep the marked word's {term}`surprisal`, as in {doc}`the contrast design </contrast>`.

# %%
if not run.stored_only:
    words = ml.score_words(run.model, run.corpora[0].sample(1), from_start=True)
    marked = words.loc[words["critical"], ["label", "word", "uncorrected", "surprisal"]]
    print(words["sentence"].iloc[0])
    page.table(marked, "The marked word and its substitutes, in bits")

# %% [markdown]
# ## The trials

# %%
shown = trials.filter(["data", "set", "label", "critical", "surprisal", "novelty", "genre", "sentence"])
page.browse(shown, "Every marked word", ["label"], ["sentence"])

# %% [markdown]
# ## The gaps
#
# Within a set, the substitutes of each label are averaged, and the apt ones are the baseline. Some sentences
# have two marked words, which are not independent. So the sentence is the unit of each interval. A set in
# which the two words tie counts for neither of them.

# %%
sets = trials.pivot_table("surprisal", ["data", "set"], "label").reindex(columns=["metaphor", "apt", "inapt"])
sentences = trials[trials["label"] == "metaphor"].groupby(["data", "set"])["sentence"].first()
gaps = pd.concat({label: sets[label] - sets["apt"] for label in ("metaphor", "inapt")}, names=["label"])
gaps = gaps.dropna().rename("gap").reset_index().merge(sentences.reset_index())

higher = [
    (name, label, *ml.clustered_proportion(rows["gap"] > 0, rows["sentence"], 0.5))
    for (name, label), rows in gaps[gaps["gap"].abs() > 1e-9].groupby(["data", "label"], sort=False)
]
higher = pd.DataFrame(higher, columns=["data", "label", "share", "low", "high", "p", "sentences"])
formats = dict.fromkeys(["share", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.table(higher, "How often each is more surprising than the apt substitutes", formats)

x = alt.X("gap:Q", title="Bits more than the apt substitutes").bin(step=2)
for label, rows in gaps.groupby("label", sort=False):
    bars = alt.Chart(rows[["gap"]], height=140).mark_bar().encode(x, alt.Y("count()", title="Sets"))
    charts.show(bars, f"The gap of the {label} word", "A histogram of the gaps.")

# %% [markdown]
# A long or rare word is surprising whatever it means. `difference_controlled` is the gap that a regression
# expects between words of equal length and frequency. The slopes are those of the gap on the metaphor's
# novelty, and the thirds divide the metaphors by it.

# %%
page.table(summary.drop(columns="method"), "Every estimate", {"p": page.p_value})

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Word association alone
#
# How many analogies does this model still solve when it cannot see the first pair's relation?
# {doc}`The chapter's page </chapters/beyond/association>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # your file of analogies, or several; None means SAT*
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role
verbatim = False  # True keeps your file's typographic quotes
save = False  # True adds this run to the book in this folder

# %%
import numpy as np
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("beyond_association", model, options=options, **reading)
trials = run.trials()  # a row per question and method
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.
# Chance is one in five.

# %% tags=["hide-input"]
NAMES = {"intact": "Both words", "one_word": "One word at a time", "no_words": "Neither word"}
named = summary.assign(method=summary["method"].map(NAMES))
page.verdict(run, named, "Is it right more often than chance?", "accuracy", above=0.2, form=page.percent)
page.verdict(run, named, "Does hiding words cost it accuracy, in points?", "loss", form=page.points)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One question by hand
#
# {doc}`RQ2 </rq2/perplexity>` takes the option of lowest {term}`perplexity` in "A is to B what C is to D". We
# put *this* in place of A, or *that* in place of B. Either word can still make related options more likely,
# but no sentence holds both, and so none shows their relation. The two log perplexities are averaged. With
# both words hidden, only the option is left.

# %%
one = run.corpora[0].sample(1).items
a, b = one.loc[0, ["a", "b"]]
versions = {"intact": [(a, b)], "one_word": [(a, "that"), ("this", b)], "no_words": [("this", "that")]}


def log_perplexity(first, second):
    stem = f"{first} is to {second}"
    if run.model.architecture == "encoder-decoder":
        return np.log(run.model.perplexity(one["target"], [f"generate analogy: {stem}"] * len(one)))
    return np.log(run.model.perplexity(stem + " what " + one["target"]))


if not run.stored_only:
    costs = {name: np.mean([log_perplexity(*stem) for stem in stems], 0) for name, stems in versions.items()}
    page.table(
        one[["sentence", "correct"]].assign(**costs), "Log perplexities. In each column the lowest wins"
    )

# %% [markdown]
# ## The trials

# %%
solved = trials.pivot(index=["data", "set", "kind", "sentence"], columns="method", values="solved")
page.browse(solved[list(NAMES)], "Every question, by its right option", ["kind", *NAMES])

# %% [markdown]
# ## Accuracy
#
# The share that is `retained` is a control's accuracy above chance, over that with both words. It is given
# only if the model is clearly above chance with both, and its interval is Fieller's, over questions.

# %%
accuracy = [
    (run.titles[name], NAMES[method], *ml.proportion(rows["solved"], 0.2))
    for (name, method), rows in trials.groupby(["data", "method"], sort=False)
]
accuracy = pd.DataFrame(accuracy, columns=["corpus", "shown", "value", "low", "high", "p", "questions"])
dots = charts.estimates(accuracy, "shown", "Accuracy", "corpus", reference=0.2, percent=True)
charts.show(dots, "Questions solved, with chance dashed", "The table below gives the values.")
formats = dict.fromkeys(["value", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.browse(summary, "Every estimate", ["method", "group", "measure"], formats=formats)

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Other languages
#
# Can this model choose the meaning of a figure of speech in other languages than English?
# {doc}`The chapter's page </chapters/beyond/languages>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "FacebookAI/xlm-roberta-base"
data = None  # None means Fig-QA and MABL; your file needs pairs with opposite answers
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role
verbatim = False  # True keeps your file's typographic quotes
prompts = None  # a file with your own wording
save = False  # True adds this run to the book in this folder

# %%
import altair as alt
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
design = {"prompts": prompts}
run = ml.Run("beyond_languages", model, options=options, parameters=design, **reading)
trials = run.trials()  # a row per question
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.
# A pair is two figures that share two endings, and mean opposite things. It is *ordered* if changing the
# figure moves the odds of the endings the right way, as it does in half of all pairs by chance. A pair in
# which the odds do not move at all is a tie, and is left out.

# %% tags=["hide-input"]
page.verdict(run, summary, "Are most pairs ordered?", "ordered", above=0.5, form=page.percent)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One pair by hand
#
# A question's `margin` is the summed log-probability of its right ending less that of its wrong one. A
# {term}`masked model` hides one token of the ending at a time, with the later pieces of the same word.

# %%
items = run.corpora[-1].items
pair = items[items["set"] == trials["set"].iloc[-1]].reset_index(drop=True)
if not run.stored_only:
    passages = ml.option_passages(pair, ml.prompt_wordings(prompts)["choice"])
    scored = run.model.surprisal(passages["text"], passages["context"], separator=passages["separator"])
    tokens = scored.groupby("item")["surprisal"]
    pair = pair.assign(tokens=tokens.size(), bits=-tokens.sum())
page.table(
    pair.filter(["question", "text", "correct", "tokens", "bits"]), f"A pair of {run.corpora[-1].title}"
)

# %% [markdown]
# ## The trials

# %%
shown = trials[["data", "set", "question", "right", "wrong", "margin", "correct", "tokens"]]
page.browse(shown, "Every question", ["data", "correct"])

# %% [markdown]
# ## Each language
#
# The pair is the unit. A tokenizer cuts a language that it has seldom seen into many small pieces, so
# *tokens per word* is a rough guide to how much of it the model has read. It also rises with the length of a
# language's words.

# %%
found = []
for name, rows in trials.groupby("data", sort=False):
    sums = rows.groupby("set")["margin"].sum()
    ordered = ml.proportion(sums[sums.abs() >= 1e-5] > 0, 0.5)  # anything less is a tie, and is left out
    words = (rows["right"] + " " + rows["wrong"]).str.split().str.len()
    accuracy = rows["correct"].astype(float).mean()
    found.append((run.titles[name], rows["tokens"].sum() / words.sum(), accuracy, *ordered))
fields = ["corpus", "tokens per word", "accuracy", "ordered", "low", "high", "p", "pairs"]
found = pd.DataFrame(found, columns=fields)
formats = dict.fromkeys(["accuracy", "ordered", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.table(found, "Questions answered, and pairs ordered", formats)

x = alt.X("tokens per word:Q").scale(type="log", nice=False, padding=20)
y = alt.Y("ordered:Q", title="Pairs ordered").scale(zero=False).axis(format="%")
points = alt.Chart(found).mark_circle(size=90).encode(x, y, tooltip=["corpus:N", "ordered:Q"])
charts.show(points, "Ordered pairs against tokens per word", "A point for each row of the table above.")

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

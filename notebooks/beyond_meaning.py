# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What does it mean?
#
# Can this model choose the meaning of a figure of speech? We read its probabilities in three ways, and then
# ask it.
# {doc}`The chapter's page </chapters/beyond/meaning>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # None means Fig-QA; your file needs pairs of questions with opposite answers
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role
verbatim = False  # True keeps your file's typographic quotes
asked_sets = 100  # how many of the pairs the model is asked about
prompts = None  # a file with your own wording
system = None  # a system prompt
temperature = 0.0  # 0 always takes the likeliest token
seed = 0  # fixes the draws at a higher temperature
max_new_tokens = None  # None allows 16
chat = True  # False leaves out the model's chat template
save = False  # True adds this run to the book in this folder

# %%
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
settings = {"system": system, "temperature": temperature, "seed": seed, "chat": chat}
design = {"asked_sets": asked_sets, "prompts": prompts, "max_new_tokens": max_new_tokens}
run = ml.Run("beyond_meaning", model, options=options, parameters=settings | design, **reading)
trials = run.trials()  # a row per method, question and order of its options
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.
# Small models often guess when they are asked.

# %% tags=["hide-input"]
chance = {"above": 0.5, "form": page.percent}
page.verdict(run, summary, "By probability, is it right more often than not?", "accuracy", **chance)
page.verdict(run, summary, "Does the figure move the odds the right way in most pairs?", "ordered", **chance)
asking = summary[summary["method"].isin(["generated", "forced"])]
page.verdict(run, asking, "Asked, is it right more often than not?", "accuracy", "asked", **chance)
question = "Does asking beat the calibrated probability, in points?"
page.verdict(run, summary, question, "gain", "asked", form=page.points)
if "generated" in set(trials["method"]):
    page.unread_answers(run, trials, summary, trials["chosen"].isna())
else:
    page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One pair by hand
#
# A pair is two figures that share two endings, and mean opposite things. A question's `margin` is the
# log-probability of its right ending less that of its wrong one. A model that prefers one ending whatever the
# figure gets exactly one question right, and its two margins cancel. So the pair is *ordered* if their sum is
# above zero: the figure has then moved the odds the right way. A sum of zero is a tie, and is left out.

# %%
pair = run.corpora[0].sample(1).items
if "score" in run.model.abilities:
    passages = ml.option_passages(pair, ml.prompt_wordings(prompts)["choice"])
    scored = run.model.surprisal(passages["text"], passages["context"], separator=passages["separator"])
    bits = -scored.groupby("item")["surprisal"].sum()
    page.table(pair[["question", "text", "correct"]].assign(bits=bits), "Summed log-probabilities")
    margins = bits.where(pair["correct"], -bits).groupby(pair["number"]).sum()
    page.say("The margins are {margins} bits.", margins=page.listed(margins.map(page.number)))
else:
    page.table(pair[["question", "text", "correct"]], "One pair")

# %% [markdown]
# ## The trials
#
# {doc}`The choice design </choice>` explains the methods. Each question is asked twice, with its right ending
# in each `position`, for a written answer (*generated*) and a {term}`forced choice`.

# %%
shown = trials.filter(
    ["method", "set", "question", "right", "position", "margin", "chosen", "correct", "answer"]
)
whole = dict.fromkeys(["position", "chosen"], "{:.0f}")
page.browse(shown.dropna(axis="columns", how="all"), "Every trial", ["method", "correct"], formats=whole)

# %% [markdown]
# ## Probability against asking
#
# The methods are compared on the pairs that were asked about, with the pair as the unit. A written answer
# that names no option is wrong. Ties, and forced choices that could not be read, are left out.

# %%
asked = trials.groupby(["data", "set"]).filter(lambda rows: rows["position"].notna().any())
known = (asked if len(asked) else trials).dropna(subset="correct")
accuracy = [
    (name, method, *ml.clustered_proportion(rows["correct"], rows["set"], 0.5))
    for (name, method), rows in known.groupby(["data", "method"], sort=False)
]
accuracy = pd.DataFrame(accuracy, columns=["data", "method", "value", "low", "high", "p", "pairs"])
formats = dict.fromkeys(["value", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.table(accuracy, "Accuracy and its 95% interval", formats)
dots = charts.estimates(accuracy, "method", "Accuracy", "data", reference=0.5, percent=True)
charts.show(dots, "The same, with chance dashed", "A dot for each row of the table above.")

# %% [markdown]
# A model that always picks the same position is right in exactly half of the answers that can be read.

# %%
habits = summary[summary["measure"].isin(["first", "unparsed"])].drop(columns=["group", "p"])
page.table(habits, "Answers that pick the first option, and those that name none", formats)

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   run_by_default: true
# ---

# %% [markdown]
# # RQ1 by identification
#
# Can this model say which sentence is literal, which is a metaphor and which makes no sense? It sees each
# set in every possible order, so a habit of answering cannot pass for skill.
# {doc}`The book's page on this experiment </rq1/identification>` explains the method and the statistics.

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # names or files; None means the chapter's own corpora
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"set": "Item"}
verbatim = False  # True keeps your file's typographic quotes
system = None  # a system prompt
temperature = 0.0  # 0 always takes the likeliest token
seed = 0  # fixes the draws at a higher temperature
max_new_tokens = None  # None allows 64 for a pair and 128 for a triple
chat = True  # False leaves out the model's chat template
prompts = None  # a file with your own wording
save = False  # True adds this run to the comparisons of the book in this folder

# %%
import altair as alt
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

settings = {"system": system, "temperature": temperature, "seed": seed, "chat": chat}
asking = settings | {"max_new_tokens": max_new_tokens, "prompts": prompts}
reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("rq1_identification", model, options=options, parameters=asking, **reading)
trials = run.trials()  # a row per way of answering, set and order
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`. The rest of the page works them out step by step.
#
# A sentence is *unparsed* if the written answer gives it no label that can be read. The paper leaves those
# out, which flatters a model that skips the hard ones; counting them as wrong punishes it for ignoring the
# format. An answer that runs out of tokens keeps only the labels that it has stated outright.

# %% tags=["hide-input"]
chance = summary.query("measure == 'chance'").groupby("data")["value"].first()
question = "Of the labels that can be read, are more right than chance (a half, or a third among triples)?"
page.verdict(run, summary, question, "accuracy_parsed", above=chance, form=page.percent)
page.unread_answers(run, trials, summary, trials["given"].str.contains("?", regex=False))

# %% [markdown]
# ## One trial by hand
#
# We number a set's sentences, and put them into the prompt of {cite:t}`boisson2024`. It ends with a *cue*,
# which the model's answer continues.

# %%
one_set = run.corpora[0].sample(1).items
gold = "".join(label[0].upper() for label in one_set["label"])
wording = ml.prompt_wordings(prompts)["rq1_identification"]["pair" if len(gold) == 2 else "triple"]
texts = ml.whole_texts(one_set)  # each sentence, after any text that precedes it
numbered = "\n".join(f"{number}) {text}" for number, text in enumerate(texts, start=1))
prompt, cue = wording["text"].format(sentences=numbered), wording["cue"]
print(prompt + cue)

# %% [markdown]
# `read_labels` turns the answer into one initial for each sentence: *L*, *M* or *A*, or a question mark if it
# gives that sentence no label. A local model also makes a {term}`forced choice`: we take the likeliest of the
# complete answers that use each label once.

# %%
if run.recorded:
    same = (trials["data"] == run.corpora[0].name) & (trials["set"] == one_set["set"][0])
    answer = trials.loc[same & (trials["gold"] == gold), "answer"].astype(str).fillna("(withheld)").item()
    cut_off = False
else:
    budget = max_new_tokens or (64 if len(gold) == 2 else 128)
    [reply] = run.model.generate([prompt], cue=cue, max_new_tokens=budget, **settings)
    answer, cut_off = reply.text, reply.finish != "stop"
given = ml.read_labels(answer, texts, cut_off=cut_off)
print(f"{cue} {answer.strip()}\n\nRead as {given}. The right answer is {gold}.")

# %% [markdown]
# ## The trials
#
# `run.trials()` does that for every set, in every order. The `method` is *generated* for a written answer and
# *forced* for a forced choice. Read a few before you trust the numbers. A stored run has whole answers only
# in its live check, at the end of the page. The sentences of Green's corpus may not be published, and answers
# quote them, so its rows hold labels only.

# %%
shown = ["data", "method", "set", "gold", "given", "probability", "finish", "prompt", "answer"]
filters = ["data", "method", "gold", "given"]
page.browse(trials[shown], "Every set in every order", filters, details=["prompt", "answer"])

# %% [markdown]
# ## Accuracy
#
# We give each sentence a row, and keep those that got a label. The orders of one set are not independent
# trials, so the unit is the set: `clustered_proportion` widens the interval as far as a set's trials agree
# with one another. Pooling every label, as the paper does, treats each one as fresh evidence.

# %%
sentences = trials[["data", "method", "set"]].assign(
    gold=trials["gold"].map(list), given=trials["given"].map(list)
)
sentences = sentences.explode(["gold", "given"], ignore_index=True)

accuracy = []
for (name, method), rows in sentences.groupby(["data", "method"], sort=False):
    read, guessing = rows[rows["given"] != "?"], 1 / rows["gold"].nunique()
    right = read["gold"] == read["given"]
    accuracy.append((name, method, "set", *ml.clustered_proportion(right, read["set"], guessing)))
    accuracy.append((name, method, "label", *ml.proportion(right, guessing)))
accuracy = pd.DataFrame(accuracy, columns=["data", "method", "unit", "value", "low", "high", "p", "n"])
formats = dict.fromkeys(["value", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.table(accuracy, "Accuracy and its 95% interval, by unit of analysis", formats)

# %% [markdown]
# A model that gives one label to everything scores 100% on that class and nothing on the others, so judge it
# by the top row below. The dashed line is chance.

# %% tags=["hide-input"]
for name, rows in summary.query("measure == 'accuracy_parsed' and n > 0").groupby("data", sort=False):
    dots = charts.estimates(rows, "group", "Accuracy", "method", reference=chance[name], percent=True)
    charts.show(dots, f"Accuracy by class: {run.titles[name]}", "Dots with 95% intervals for each class.")

# %% [markdown]
# ## Which classes are confused?
#
# Each row is a true class, and each column is the label that the model gave it. The greener a square, the
# larger its share of the row, so a column that is green all the way down is a label that the model gives
# whatever it sees.

# %%
names = {"L": "literal", "M": "metaphor", "A": "anomaly", "?": "unparsed"}
for (name, method), rows in sentences.groupby(["data", "method"], sort=False):
    counts = pd.crosstab(rows["gold"], rows["given"]).reindex(columns=list(names), fill_value=0)
    counts = counts.filter(list(names), axis="index").rename(index=names, columns=names)
    charts.show(charts.confusion_matrix(counts), f"{run.titles[name]}, {method}", counts.to_string())

# %% [markdown]
# ## Does it favour a sequence of labels?
#
# A sequence lists an answer's labels from the first sentence on: *ML* is metaphor, then literal. Every legal
# sequence is right equally often, so a model with no favourite would give their bars one length. An
# *illegal* answer uses a label twice, or one that was not on offer, and an *incomplete* one leaves a sentence
# unparsed.

# %%
legal = trials["given"].map(sorted) == trials["gold"].map(sorted)
incomplete = trials["given"].str.contains("?", regex=False)
trials["sequence"] = trials["given"].where(legal, "illegal").mask(incomplete, "incomplete")
answered = trials[~(incomplete & (trials["method"] == "forced"))]  # a missing forced choice is left out
sequences = answered.groupby(["data", "method"])["sequence"].value_counts(normalize=True).reset_index()

x = alt.X("proportion:Q", title="Share of answers").axis(format="%")
for name, rows in sequences.groupby("data"):
    bars = alt.Chart(rows).mark_bar().encode(x, y="sequence:N", color="method:N", yOffset="method:N")
    charts.show(bars, f"Sequences of labels: {run.titles[name]}", "The share of answers with each sequence.")

# %% tags=["hide-input"]
page.habit(run, summary, "sequence")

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

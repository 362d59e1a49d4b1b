# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   run_by_default: true
# ---

# %% [markdown]
# # RQ2 by multiple choice
#
# Asked to pick the analogy out of five options, does this model do worse when the right one is a metaphor?
# Each question is put five times, with the correct option in each position.
# {doc}`The book's page on this experiment </rq2/choice>` explains the method and the statistics.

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
max_new_tokens = None  # None allows 24
chat = True  # False leaves out the model's chat template
prompts = None  # a file with your own wording
save = False  # True adds this run to the comparisons of the book in this folder

# %%
import altair as alt
import pandas as pd
import pingouin as pg

import metaphorlib as ml
from metaphorlib import charts, page

settings = {"system": system, "temperature": temperature, "seed": seed, "chat": chat}
asking = settings | {"max_new_tokens": max_new_tokens, "prompts": prompts}
reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("rq2_choice", model, options=options, parameters=asking, **reading)
trials = run.trials()  # a row per method, question and position
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`. The rest of the page works them out step by step. A written answer is
# *unparsed*, and counts as wrong, if it names no single option. A gap says little about metaphor unless the
# model beats chance. One with no clear evidence may still be there: its interval says how large it could be.

# %% tags=["hide-input"]
question = "Does it solve more questions than the one in five that guessing would?"
page.verdict(run, summary, question, "accuracy", above=1 / 5, form=page.percent)
question = "Are the metaphoric ones harder? The figure is literal minus metaphoric accuracy, in points."
page.verdict(run, summary, question, "accuracy_gap", form=page.points)
page.unread_answers(run, trials, summary, trials["chosen"].isna())

# %% [markdown]
# ## One trial by hand
#
# We list a question's options, with the correct one first, in the prompt of {cite:t}`boisson2024`. It ends
# with a *cue*, which the model's answer continues.

# %%
one = run.corpora[0].sample(1).items
choices = list(one.sort_values("correct", ascending=False, kind="stable")["sentence"])
wording = ml.prompt_wordings(prompts)["rq2_choice"]
numbered = "\n".join(f"{number}) {text}" for number, text in enumerate(choices, start=1))
prompt, cue = wording["text"].format(sentences=numbered), wording["cue"]
print(prompt + cue)

# %% [markdown]
# `read_option` finds the option that the written answer names, by number or by quoting it. An answer that
# runs out of tokens counts only if it has already stated its choice. A local model, and some servers, also
# make a {term}`forced choice`: we take the likeliest of the five numbers after the cue.

# %%
if run.recorded:
    same = (trials["set"] == one["set"][0]) & (trials["position"] == 1)
    answer, cut_off = trials.loc[same, "answer"].item(), False
else:
    budget = max_new_tokens or 24
    [reply] = run.model.generate([prompt], cue=cue, max_new_tokens=budget, **settings)
    answer, cut_off = reply.text, reply.finish != "stop"
chosen = ml.read_option(answer, choices, cut_off=cut_off)
print(cue, answer.strip(), end="\n\n")
print(f"Read as option {chosen}." if chosen else "That names no option.")

choices_made = trials.query("method == 'forced' and position == 1").dropna(subset="chosen")
if one["set"][0] in set(choices_made.loc[choices_made["data"] == run.corpora[0].name, "set"]):
    numbers = [" 1", " 2", " 3", " 4", " 5"]
    [logprobs] = run.model.forced_choice([prompt], [numbers], cue=cue, system=system, chat=chat)
    forced = 1 + logprobs.index(max(logprobs))
    print("There is no forced choice." if pd.isna(logprobs[0]) else f"The forced choice is option {forced}.")

# %% [markdown]
# ## The trials
#
# `run.trials()` asks every question five times, with the correct option in each `position`. The `method` is
# *generated* for a written answer and *forced* for a forced choice. Search for one set and follow it through
# its positions: does the model keep to a sentence, or to a number?

# %%
asked = trials[trials["method"] != "perplexity"]
shown = ["data", "method", "set", "kind", "position", "chosen", "correct", "finish", "prompt", "answer"]
filters = ["data", "method", "kind", "position", "correct"]
formats = {"position": "{:.0f}", "chosen": "{:.0f}"}
page.browse(asked[shown], "Every trial", filters, details=["prompt", "answer"], formats=formats)

# %% [markdown]
# ## Literal against metaphoric questions
#
# The five trials of a question share its difficulty, so we average them, and compare the two kinds of
# question by Welch's t-test. The paper pools the trials. That gives the same gap, and usually a smaller
# p-value than the evidence deserves. For a model that keeps to one position it can be the reverse, as every
# question then scores about the same. There is no test if a kind has one question, or if no score varies.

# %%
known = asked.dropna(subset="correct")  # a forced choice that could not be read is left out
questions = known.groupby(["data", "method", "kind", "set"], as_index=False)["correct"].mean()
tests = []
for unit, scores in {"question": questions, "trial": known}.items():
    for (name, method), rows in scores.groupby(["data", "method"]):
        literal = rows.loc[rows["kind"] == "literal", "correct"].astype(float)
        metaphor = rows.loc[rows["kind"] == "metaphor", "correct"].astype(float)
        if literal.var() + metaphor.var() > 1e-12:
            welch = pg.ttest(literal, metaphor, correction=True).iloc[0]
            means = literal.mean(), metaphor.mean()
            tests.append((name, method, unit, *means, welch["T"], welch["p_val"]))
tests = pd.DataFrame(tests, columns=["data", "method", "unit", "literal", "metaphor", "t", "p"])
formats = {"literal": "{:.1%}", "metaphor": "{:.1%}", "p": page.p_value}
page.table(tests, "Accuracy on each kind, by unit of analysis", formats)

# %% tags=["hide-input"]
for name, rows in summary.query("measure == 'accuracy' and group != 'all'").groupby("data", sort=False):
    dots = charts.estimates(rows, "method", "Accuracy", "group", reference=1 / 5, percent=True)
    charts.show(dots, f"{run.titles[name]}: 95% intervals, with chance dashed", "Accuracy on each kind.")

# %% [markdown]
# ## Does it favour a position?
#
# The correct option stands in each position equally often, so a model with no favourite would bring every bar
# to 20%. One that always picks the same position scores exactly one in five.

# %%
positions = asked.groupby(["data", "method"])["chosen"].value_counts(normalize=True).reset_index()
x = alt.X("proportion:Q", title="Share of parsed answers").axis(format="%")
y = alt.Y("chosen:O", title="Position chosen").scale(domain=[1, 2, 3, 4, 5])
for name, rows in positions.groupby("data"):
    bars = alt.Chart(rows).mark_bar().encode(x, y, color="method:N", yOffset="method:N")
    charts.show(bars, f"The positions chosen: {run.titles[name]}", "Bars for the five positions.")

# %% tags=["hide-input"]
page.habit(run, summary, "position_chosen")

# %% [markdown]
# ## Does asking agree with perplexity?
#
# The same model can answer without being asked: take the option with the lowest perplexity. A live model's
# first word is scored here, so the result can differ from {doc}`the perplexity experiment </rq2/perplexity>`,
# which keeps the paper's convention. If both routes drew on the same knowledge, accuracy would be higher on
# the questions that perplexity solves. Mind how many questions each row rests on: the difference is not
# tested.

# %%
solved = trials[trials["method"] == "perplexity"].set_index(["data", "set"])["correct"]
if len(solved):
    both = questions.join(solved.rename("perplexity solves"), on=["data", "set"])
    agreement = both.groupby(["data", "method", "perplexity solves"])["correct"].agg(
        questions="size", accuracy="mean"
    )
    page.table(agreement, "Accuracy when asked", {"accuracy": "{:.1%}"})
else:
    page.say("There are no perplexities here: a server is not asked for them, and not all were released.")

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

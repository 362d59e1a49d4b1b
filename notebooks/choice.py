# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Questions with options
#
# Does this model choose the right option more often than chance? It answers in two ways: by the probability
# that it gives each option, and by being asked.
# {doc}`The book's page on this design </choice>` explains the method and the statistics.

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # your file, or several; None means the starter questions
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"question": "Stem", "answer": "Key"}
verbatim = False  # True keeps your file's typographic quotes
answers = None  # "from-0", "from-1", "letter" or "text", if your file does not show which
by = None  # "probability" or "asking"; None means both
prompts = None  # a file with your own wording
system = None  # a system prompt
temperature = 0.0  # 0 always takes the likeliest token
seed = 0  # fixes the draws at a higher temperature
max_new_tokens = None  # None allows 16
chat = True  # False leaves out the model's chat template
save = False  # True adds this run to the book in this folder

# %%
import altair as alt
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
settings = {"system": system, "temperature": temperature, "seed": seed, "chat": chat}
design = {"answers": answers, "by": by, "prompts": prompts, "max_new_tokens": max_new_tokens}
run = ml.Run("choice", model, options=options, parameters=settings | design, **reading)
trials = run.trials()  # a row per method, question and position of the right option
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with no correction for trying several methods. The rest of the page works
# them out. Two baselines never see the question: if they beat chance, the options give the answer away. A
# written answer that names no single option is *unparsed*, and counts as wrong. A forced choice that cannot
# be read is left out.

# %% tags=["hide-input"]
chance = summary.query("measure == 'chance' and group == 'all'").groupby("data")["value"].first()
question = f"Is it right more often than chance ({page.listed(chance.map(page.percent))})?"
page.verdict(run, summary, question, "accuracy", above=chance, form=page.percent)
if "generated" in set(trials["method"]):
    page.unread_answers(run, trials, summary, trials["chosen"].isna())
else:
    page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One question by probability
#
# We score each option after its question, and add up its tokens' log-probabilities, in bits (*summed*). That
# favours short options, which the mean *per token* does not. An option can also be likely whatever the
# question, so *calibrated* subtracts its log-probability with no question (*option alone*). In each column
# the highest score wins, and a tie is wrong. If the question has a blank, the option fills it, and the
# `text` that we score runs from the blank to the question's end.

# %%
items = run.corpora[0].items
one = items[items["number"] == items["number"].iloc[0]]
question, texts = ml.whole_texts(one)[0], list(one["text"])
wording = ml.prompt_wordings(prompts)["choice"]
print(question)

if "summed" in set(trials["method"]):
    passages = ml.option_passages(one, wording)  # each option's text, and the context that it follows
    tokens = run.model.surprisal(passages["text"], passages["context"], separator=passages["separator"])
    given = tokens.groupby("item")
    alone = run.model.surprisal(texts, [""] * len(texts)).groupby("item")
    by_hand = passages[["text"]].assign(
        correct=one["correct"],
        summed=-given["surprisal"].sum(),
        per_token=-given["surprisal"].mean(),
        option_alone=-alone["surprisal"].sum(),
    )
    by_hand["calibrated"] = by_hand["summed"] - by_hand["option_alone"]
    page.table(by_hand, "Log-probabilities, in bits")
else:
    page.say("This run has no probabilities of options.")

# %% [markdown]
# ## The same question, asked
#
# The prompt lists the options and ends with a *cue*, which the model's answer continues. `read_choice` finds
# the option that the answer states, by number or by quoting it. An answer that runs out of tokens counts only
# if it has already stated its choice. A local model, and some servers, also make a {term}`forced choice`
# among the numbers.

# %%
if "generated" in set(trials["method"]):
    listed = ml.numbered_options(question, texts)
    numbered = "\n".join(f"{number}) {text}" for number, text in listed.items())
    prompt, cue = wording["text"].format(question=question, options=numbered), wording["cue"]
    budget = max_new_tokens or 16
    [reply] = run.model.generate([prompt], cue=cue, max_new_tokens=budget, **settings)
    answer, cut_off = reply.text, reply.finish != "stop"
    chosen = ml.read_choice(answer, texts, cut_off=cut_off, cue=cue, first=min(listed))
    print(prompt + cue, answer.strip(), end="\n\n")
    print(f"Read as the option in place {chosen}." if chosen else "That names no single option.")
else:
    page.say("The model was not asked in this run.")

# %% [markdown]
# ## The trials
#
# `run.trials()` does both for every question. It asks once for each rotation of the options, so that the
# right one stands in every `position`, and again without the question (*options_only*). The `method` is
# *generated* for a written answer and *forced* for a forced choice. An option such as "None of the above"
# keeps its place.

# %%
about = ["data", "method", "set", "label", "question", "position", "chosen", "correct"]
shown = trials[[*about, "prompt", "answer", "finish"]].dropna(axis="columns", how="all")
details = [name for name in ("prompt", "answer") if name in shown]
filters = [name for name in ("data", "method", "label", "correct") if name in shown]
page.browse(shown, "Every trial", filters, details, formats={"chosen": "{:.0f}"})

# %% [markdown]
# ## Accuracy
#
# The questions of one set, and the rotations of one question, are not independent trials. So the unit is the
# set: `clustered_proportion` widens the interval as far as a set's trials agree with one another. Chance is
# one over the number of options.

# %%
accuracy = []
for (name, method), rows in trials.dropna(subset="correct").groupby(["data", "method"], sort=False):
    labelled = [(label, part) for label, part in rows.groupby("label", sort=False) if label]
    for label, part in [("all", rows), *labelled]:
        guessing = (1 / part["options"]).mean()
        found = ml.clustered_proportion(part["correct"], part["set"], guessing)
        accuracy.append((name, method, label, guessing, *found))
fields = ["data", "method", "label", "chance", "value", "low", "high", "p", "sets"]
accuracy = pd.DataFrame(accuracy, columns=fields)
formats = dict.fromkeys(["chance", "value", "low", "high"], "{:.1%}") | {"p": page.p_value}
page.browse(accuracy, "Accuracy and its 95% interval", ["data", "method", "label"], formats=formats)

# %% tags=["hide-input"]
for name, rows in accuracy.groupby("data", sort=False):
    dots = charts.estimates(rows, "method", "Accuracy", "label", reference=chance[name], percent=True)
    charts.show(dots, f"{run.titles[name]}: accuracy, with chance dashed", "A dot for each row above.")

# %% [markdown]
# ## Does it favour a position?
#
# We keep the questions whose right option stood in every position. Among those with the same number of
# options, a model with no favourite would give the bars one length. One that always picks the same position
# scores exactly chance.

# %%
asked = trials[trials["method"].isin(["generated", "forced"])]
asked = asked[asked.groupby(["data", "number"])["position"].transform("nunique") == asked["options"]]
positions = asked.groupby(["data", "options", "method"])["chosen"].value_counts(normalize=True)
x = alt.X("proportion:Q", title="Share of parsed answers").axis(format="%")
for (name, count), rows in positions.reset_index().groupby(["data", "options"]):
    y = alt.Y("chosen:O", title="Position chosen").scale(domain=list(range(1, count + 1)))
    bars = alt.Chart(rows).mark_bar().encode(x, y, color="method:N", yOffset="method:N")
    charts.show(bars, f"{run.titles[name]}, with {count} options", "Bars for the positions chosen.")

# %% tags=["hide-input"]
if positions.empty:
    page.say("No answer in this run can show a habit of position.")
elif trials.groupby("data")["options"].nunique().max() == 1:
    page.habit(run, summary, "position_chosen")

# %% [markdown]
# ## Provenance
#
# Running this notebook writes nothing into a book, unless you set `save`. For a saved run,
# `metaphorlib export` writes the trials, tables and figures as files.

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

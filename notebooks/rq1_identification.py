# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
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
encoding = None
system = None  # a system prompt
temperature = 0.0  # 0 always takes the likeliest token
seed = 0  # fixes the draws at a higher temperature
max_new_tokens = None  # None allows 64 for a pair and 128 for a triple
chat = True  # False leaves out the model's chat template

# %% tags=["hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.audit.beside_printed_answers import beside_printed
from metaphorlib.charts import prompting
from metaphorlib.charts.prompting import ENDINGS, METHODS, against_chance
from metaphorlib.page.comparisons import beside_the_paper
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.rq1_identification import INITIALS, by_sentence

run = ml.Run(
    "rq1_identification",
    model,
    data=data,
    limit=limit,
    options=options,
    encoding=encoding,
    parameters={
        "system": system,
        "temperature": temperature,
        "seed": seed,
        "max_new_tokens": max_new_tokens,
        "chat": chat,
    },
)
page.opening(run)

# %%
trials = run.trials()  # a row per way of answering, set and order
summary = run.summarise(trials)  # a row per statistic, with its interval

# %% [markdown]
# ## What this model showed

# %% tags=["hide-input"]
titles = {corpus.name: corpus.title for corpus in run.corpora}
methods = {method: METHODS[method] for method in trials["method"].unique()}


def found(name, method, measure, group="all"):
    return lookup(summary, measure, group, data=name, method=method)


def verdict(name, method):
    unparsed, accuracy = found(name, method, "unparsed").value, found(name, method, "accuracy_parsed")
    if unparsed == 1:
        return "no label could be read, so there is no accuracy to report."
    right = against_chance(accuracy, found(name, method, "chance").value)
    if unparsed == 0:
        return f"the share of sentences labelled correctly is {right}."
    return (
        f"{unparsed:.1%} of sentences got no label that could be read. Of the rest, the share labelled "
        f"correctly is {right}. Counting the unread ones as wrong, it is "
        f"{found(name, method, 'accuracy').value:.1%}."
    )


for name, title in titles.items():
    page.say(
        "**{title}**, where guessing would label {chance:.1%} of sentences correctly:\n\n"
        + "\n".join(f"- *{words}:* {{{method}}}" for method, words in methods.items()),
        title=title,
        chance=found(name, "generated", "chance").value,
        **{method: verdict(name, method) for method in methods},
    )

prompting.explain_missing_choice(trials, bool(run.recorded))
prompting.warn_of_limits(trials, unread=trials["given"].str.contains("?", regex=False))

# %% [markdown]
# ## Accuracy
#
# Each dot is the share of sentences labelled correctly, among those that got a label. Its line is the 95%
# interval. The dashed line is chance. A model that gives one label to everything scores 100% on that class
# and nothing on the others, so judge it by the top row.

# %% tags=["hide-input"]
for name, title in titles.items():
    dots = summary.query("data == @name and measure == 'accuracy_parsed' and n > 0")
    if dots.empty:
        page.say("{title}: no label could be read.", title=title)
        continue
    dots = dots.assign(
        Sentences=dots["group"].replace("all", "all sentences"), Method=dots["method"].map(METHODS)
    )
    chance = found(name, "generated", "chance").value
    charts.show(
        charts.estimates(dots, "Sentences", "Accuracy", colour="Method", reference=chance, percent=True),
        f"Accuracy by class: {title}",
        "; ".join(f"{row.Method}, {row.Sentences}: {row.value:.1%}" for row in dots.itertuples()),
    )
    for method, rows in dots[dots["group"] != "all"].groupby("Method", sort=False):
        page.say(
            "*{method}*, accuracy on each class: {classes}.",
            method=method,
            classes=", ".join(f"{row.group} {row.value:.1%}" for row in rows.itertuples()),
        )

# %% [markdown]
# A sentence is *unparsed* if the written answer gives it no label that can be read. The paper leaves those
# out, which flatters a model that skips the hard ones; counting them as wrong punishes it for ignoring
# the format. An answer that is cut off by the limit on tokens may already have given every label.

# %% tags=["hide-input"]
reading = prompting.reading_table(summary, titles)
page.table(reading, "Written answers, with and without the unparsed", dict.fromkeys(reading, "{:.1%}"))

# %% [markdown]
# The orders of one set are not independent trials, so this page takes the set as the unit. Pooling every
# label, as the paper does, gives the same accuracy, but an interval that treats each label as fresh evidence.

# %% tags=["hide-input"]
units = [
    {
        "Corpus": title,
        "Method": words,
        "Unit": unit,
        "How many": estimate.n,
        "Accuracy": page.percent(estimate),
        "Against chance": page.p_value(estimate.p),
    }
    for name, title in titles.items()
    for method, words in methods.items()
    for unit, measure in (("set", "accuracy_parsed"), ("label (pooled)", "accuracy_pooled"))
    for estimate in [found(name, method, measure)]
]
page.table(pd.DataFrame(units), "Two units of analysis", {"How many": "{:,}"})

# %% [markdown]
# ## Which classes are confused?
#
# Each row is a true class, and each column is the label that the model gave it. Right answers lie on the
# diagonal from the top left. The greener a square, the larger its share of the row, so a column that is
# green all the way down is a label that the model gives whatever it sees.

# %% tags=["hide-input"]
PAIRS = {"LM": "literal and metaphor", "MA": "metaphor and anomaly", "LA": "literal and anomaly"}
LABELS = INITIALS | {"?": "unparsed"}
for name, title in titles.items():
    for method, rows in by_sentence(trials[trials["data"] == name]).groupby("method", sort=False):
        counts = pd.crosstab(rows["gold"], rows["given"])
        counts = counts.reindex(
            index=[initial for initial in LABELS if initial in counts.index],
            columns=[initial for initial in LABELS if initial in {*counts.index, *counts.columns}],
            fill_value=0,
        )
        mixed = summary.query("data == @name and method == @method and measure == 'confusions'")
        listed = "; ".join(
            f"{PAIRS[row.group]} ({row.group}) {row.value:,.0f} time{'' if row.value == 1 else 's'}"
            for row in mixed.itertuples()
        )
        charts.show(
            prompting.confusion_matrix(counts.rename(index=LABELS, columns=LABELS)),
            f"Labels given to each class: {title}, {METHODS[method].lower()}",
            f"A grid of true classes against the labels given. The model confused {listed}.",
        )
        page.say("Counting both directions, the model confused {listed}.", listed=listed)

# %% [markdown]
# ## Does it favour a sequence of labels?
#
# A sequence lists an answer's labels from the first sentence on: *ML* is metaphor, then literal, and *A* is
# an anomaly. Every sequence is right equally often, so a model with no favourite would bring each of their
# bars to the dashed line. An *illegal* answer uses a label twice, or one that was not on offer, and an
# *incomplete* one leaves a sentence unparsed.

# %% tags=["hide-input"]
for name, title in titles.items():
    shares = summary[summary["data"] == name].query("measure == 'sequence'")
    legal = shares[shares["group"].str.isupper()]
    shown = shares.rename(columns={"group": "Sequence", "value": "Share of answers"})
    shown = shown.assign(Method=shown["method"].map(METHODS))[["Sequence", "Share of answers", "Method"]]
    even = 1 / legal["group"].nunique()
    findings = [
        "{}: the commonest legal sequence is {}, in {}.".format(METHODS[method], *prompting.favourite(rows))
        if rows["value"].any()
        else f"{METHODS[method]}: none gives a legal sequence."
        for method, rows in legal.groupby("method", sort=False)
    ]
    charts.show(
        charts.bars(shown, "Share of answers", "Sequence", colour="Method", reference=even),
        f"Sequences of labels: {title}",
        f"Bar chart of the share of answers with each sequence. {' '.join(findings)}",
    )
    for finding in findings:
        page.say("{finding}", finding=finding)

# %% [markdown]
# ## Beside the paper

# %% tags=["hide-input"]
beside_the_paper({corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora})

# %% [markdown]
# ## The prompts and answers
#
# Read a few before you trust the numbers. An answer follows on from the prompt's last words,
# "Sentence 1) is". Labels are shown by their initials, and a question mark is a sentence that was unparsed.

# %% tags=["hide-input"]
KEYS = ["data", "set", "gold"]
written = trials[trials["method"] == "generated"]
forced = trials[trials["method"] == "forced"].set_index(KEYS).reindex(pd.MultiIndex.from_frame(written[KEYS]))
outcome = (written["given"] == written["gold"]).map({True: "all correct", False: "some wrong"})
answers = pd.DataFrame(
    {
        "Corpus": written["data"].map(titles),
        "Set": written["set"],
        "True labels": written["gold"],
        "Labels written": written["given"],
        "Outcome": outcome.mask(written["given"].str.contains("?", regex=False), "some unparsed"),
        "Ending": written["finish"].map(ENDINGS),
        "Forced choice": forced["given"].to_numpy(),
        "Its probability": forced["probability"].to_numpy(),
        "Prompt": written["prompt"],
        "Answer": written["answer"],
    }
).dropna(axis="columns", how="all")
if written["prompt"].isna().any():
    page.say("Green's sentences may not be published, and answers quote them, so its rows hold labels only.")
page.browse(
    answers,
    "Every set in every order",
    filters=[name for name in ("Corpus", "Outcome", "Labels written", "Ending") if name in answers],
    details=[name for name in ("Prompt", "Answer") if name in answers],
    formats={"Its probability": "{:.0%}"},
)

# %% [markdown]
# ## Provenance

# %% tags=["hide-input"]
run.save(summary)
page.provenance(run, trials)

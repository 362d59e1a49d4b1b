# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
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
encoding = None
system = None  # a system prompt
temperature = 0.0  # 0 always takes the likeliest token
seed = 0  # fixes the draws at a higher temperature
max_new_tokens = None  # None allows 24
chat = True  # False leaves out the model's chat template

# %% tags=["hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.audit.beside_printed_answers import beside_printed
from metaphorlib.charts import prompting
from metaphorlib.charts.prompting import ENDINGS, METHODS, against_chance
from metaphorlib.page.comparisons import beside_the_paper
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.rq2_perplexity import CHANCE, KINDS

run = ml.Run(
    "rq2_choice",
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
trials = run.trials()  # a row per method, question and position
summary = run.summarise(trials)  # a row per statistic, with its interval

# %% [markdown]
# ## What this model showed

# %% tags=["hide-input"]
titles = {corpus.name: corpus.title for corpus in run.corpora}
methods = {method: METHODS[method] for method in trials["method"].unique()}


def found(name, method, measure, group="all"):
    return lookup(summary, measure, group, data=name, method=method)


def verdict(name, method):
    unparsed, gap = found(name, method, "unparsed").value, found(name, method, "accuracy_gap")
    if unparsed == 1:
        return "no answer names an option, so there is nothing to compare."
    words = f"accuracy is {against_chance(found(name, method, 'accuracy'), CHANCE)}."
    if unparsed > 0:
        words += (
            f" That counts the {unparsed:.1%} of answers that name no option as wrong; without them it is "
            f"{found(name, method, 'accuracy_parsed').value:.1%}."
        )
    if pd.isna(gap.value):
        return f"{words} The questions are all of one kind, so there is no gap to measure."
    literal, metaphor = (found(name, method, "accuracy", kind).value for kind in KINDS)
    words += f" It is {literal:.1%} on literal questions and {metaphor:.1%} on metaphoric ones"
    if pd.isna(gap.p):
        return f"{words}; the questions are too few, or their scores too alike, to test the gap."
    if gap.p < ALPHA:
        return f"{words}, so metaphors are {'harder' if gap.value > 0 else 'easier'} ({page.p_value(gap.p)})."
    return f"{words}, which does not show that either kind is harder ({page.p_value(gap.p)})."


for name, title in titles.items():
    page.say(
        "**{title}**, where guessing would solve one question in five:\n\n"
        + "\n".join(f"- *{words}:* {{{method}}}" for method, words in methods.items()),
        title=title,
        **{method: verdict(name, method) for method in methods},
    )

prompting.explain_missing_choice(trials, bool(run.recorded))
prompting.warn_of_limits(trials, unread=trials["chosen"].isna())

# %% [markdown]
# ## Literal against metaphoric questions
#
# Each dot is an accuracy, with unparsed answers counted as wrong, and its line is the 95% interval. The
# dashed line is chance. The distance between the two dots of a row is the gap.

# %% tags=["hide-input"]
for name, title in titles.items():
    dots = summary[summary["data"] == name].query("measure == 'accuracy' and group != 'all'")
    dots = dots.assign(Method=dots["method"].map(METHODS), Question=dots["group"].map(KINDS))
    charts.show(
        charts.estimates(dots, "Method", "Accuracy", colour="Question", reference=CHANCE, percent=True),
        f"Accuracy on literal and metaphoric questions: {title}",
        "; ".join(f"{row.Method}, {row.Question}: {row.value:.1%}" for row in dots.itertuples()),
    )

# %% [markdown]
# The five trials of a question share its difficulty, so this page takes the question as the unit. The paper
# pools the trials. That gives the same gap, and usually a smaller p-value than the evidence deserves.
# For a model that keeps to one position it can be the reverse, as every question then scores about the same.

# %% tags=["hide-input"]
gaps = [
    {
        "Corpus": title,
        "Method": words,
        "Unit": unit,
        "How many": gap.n,
        "Gap, in percentage points": page.points(gap),
        "Test": page.p_value(gap.p),
    }
    for name, title in titles.items()
    for method, words in methods.items()
    for unit, measure in (("question", "accuracy_gap"), ("trial (pooled)", "accuracy_gap_pooled"))
    if pd.notna((gap := found(name, method, measure)).value)
]
if gaps:
    page.table(
        pd.DataFrame(gaps), "Literal minus metaphoric accuracy, by unit of analysis", {"How many": "{:,}"}
    )
else:
    page.say("There is no gap to test without questions of both kinds.")

# %% [markdown]
# A written answer is *unparsed* if it names no single option, by number or by quoting it. An answer that is
# cut off by the limit on tokens may already have named one.

# %% tags=["hide-input"]
reading = prompting.reading_table(summary, titles)
page.table(reading, "Written answers, with and without the unparsed", dict.fromkeys(reading, "{:.1%}"))

# %% [markdown]
# ## Does it favour a position?
#
# The correct option stands in each position equally often, so a model with no favourite would bring every bar
# to the dashed line. One that always picks the same position scores exactly one in five.

# %% tags=["hide-input"]
for name, title in titles.items():
    shares = summary[summary["data"] == name].query("measure == 'position_chosen' and n > 0")
    if shares.empty:
        page.say("{title}: no answer names an option.", title=title)
        continue
    findings = []
    for method, rows in shares.groupby("method", sort=False):
        position, judgement = prompting.favourite(rows)
        scores = summary.query("data == @name and method == @method and measure == 'position_accuracy'")
        by_position = ", ".join(f"{score:.0%}" for score in scores["value"])
        findings.append(
            f"{METHODS[method]}: position {position} is chosen most, in {judgement}. As the correct option "
            f"moves from first to fifth, accuracy goes {by_position}."
        )
    shown = pd.DataFrame(
        {
            "Position": "Position " + shares["group"],
            "Share of parsed answers": shares["value"],
            "Method": shares["method"].map(METHODS),
        }
    )
    charts.show(
        charts.bars(shown, "Share of parsed answers", "Position", colour="Method", reference=CHANCE),
        f"The positions chosen: {title}",
        f"Bar chart of how often each position is chosen. {' '.join(findings)}",
    )
    for finding in findings:
        page.say("{finding}", finding=finding)

# %% [markdown]
# ## Does asking agree with perplexity?

# %% tags=["hide-input"]
if "perplexity" in methods:
    page.say(
        "The same model can answer without being asked: take the option with the lowest perplexity, as in "
        "{doc}`the perplexity experiment </rq2/perplexity>`. If both routes drew on the same knowledge, "
        "accuracy would be higher in the *solved* row than in the *missed* row. Mind how many questions each "
        "row rests on: the difference is not tested."
    )
    scores = trials.pivot_table(index=["data", "set"], columns="method", values="correct").reset_index()
    scores["Corpus"] = scores["data"].map(titles)
    scores["By perplexity"] = (scores.pop("perplexity") == 1).map({True: "solved", False: "missed"})
    asked = {f"{words}, accuracy": (method, "mean") for method, words in methods.items() if method in scores}
    page.table(
        scores.groupby(["Corpus", "By perplexity"]).agg(Questions=("set", "size"), **asked),
        "Accuracy when asked, on the questions that perplexity solves and misses",
        dict.fromkeys(asked, "{:.1%}"),
    )
elif run.recorded:
    page.say(
        "The authors released no perplexities of this model, so there are none to set beside its answers."
    )
else:
    page.say(
        "Most servers do not score a given text, so this page does not ask for perplexities. If yours echoes "
        "the log-probabilities of a prompt, as vLLM does, run "
        "{doc}`the perplexity experiment </rq2/perplexity>` with it."
    )

# %% [markdown]
# ## Beside the paper

# %% tags=["hide-input"]
beside_the_paper({corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora})

# %% [markdown]
# ## The prompts and answers
#
# Search for one set and follow it through the five positions: does the model keep to a sentence, or to a
# number? An answer follows on from the prompt's last words, "The answer is".

# %% tags=["hide-input"]
KEYS = ["data", "set", "position"]
written = trials[trials["method"] == "generated"]
forced = trials[trials["method"] == "forced"].set_index(KEYS).reindex(pd.MultiIndex.from_frame(written[KEYS]))
outcome = written["correct"].map({True: "right", False: "wrong"})
answers = pd.DataFrame(
    {
        "Corpus": written["data"].map(titles),
        "Set": written["set"],
        "Kind": written["kind"].map(KINDS),
        "Correct position": written["position"].astype(int),
        "Position written": written["chosen"].astype("Int64"),
        "Outcome": outcome.mask(written["chosen"].isna(), "unparsed"),
        "Ending": written["finish"].map(ENDINGS),
        "Forced choice": forced["chosen"].astype("Int64").array,
        "Its probability": forced["probability"].to_numpy(),
        "Prompt": written["prompt"],
        "Answer": written["answer"],
    }
).dropna(axis="columns", how="all")
page.browse(
    answers,
    "Every question in every position",
    filters=[name for name in ("Corpus", "Kind", "Correct position", "Outcome", "Ending") if name in answers],
    details=["Prompt", "Answer"],
    formats={"Its probability": "{:.0%}"},
)

# %% [markdown]
# ## Provenance

# %% tags=["hide-input"]
run.save(summary)
page.provenance(run, trials)

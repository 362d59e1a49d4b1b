# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does the rationale matter?
#
# This model writes a rationale, and then chooses a paraphrase. If we tamper with the rationale, does the
# choice follow?
# {doc}`The chapter's page </chapters/beyond/rationale>` compares the models and draws the conclusion.

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # your file of graded paraphrases; None means Katz
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"dtype": "bfloat16"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role
verbatim = False  # True keeps your file's typographic quotes
shots = 10  # worked examples in each prompt
max_new_tokens = 128  # the longest rationale
save = False  # True adds this run to the book in this folder

# %%
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
design = {"shots": shots, "max_new_tokens": max_new_tokens}
run = ml.Run("beyond_rationale", model, options=options, parameters=design, **reading)
trials = run.trials()  # a row per metaphor and condition
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run, trials)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with 95% intervals, and are not corrected for one another.
# A paraphrase scores from 1 to 4, so guessing averages 2.5. Small models often do no better.

# %% tags=["hide-input"]
for corpus in run.corpora:
    own = summary[summary["data"] == corpus.name]
    page.say(
        "On {corpus}, it averages {score} after its own rationale, and gives its commonest letter in "
        "{habit} of those choices. After another metaphor's rationale, it chooses otherwise in {changed}.",
        corpus=corpus.title,
        score=page.number(ml.lookup(own, "appropriateness", "own")),
        habit=page.percent(ml.lookup(own, "commonest", "own").value),
        changed=page.percent(ml.lookup(own, "changed", "swapped")),
    )
page.verdict(run, summary, "Does its own rationale score higher than another's?", "loss", "swapped")
question = "Does it pick the worst paraphrase more often when the rationale asserts it, in points?"
page.verdict(run, summary, question, "worst_rise", "contradicted", form=page.points)
page.few_sets(min(corpus.sets for corpus in run.corpora))
if missing := trials["letter"].isna().mean():
    page.say(
        "The forced choice is missing in {share} of trials, which are left out.", share=page.percent(missing)
    )

# %% [markdown]
# ## One metaphor by hand
#
# The prompt is that of {doc}`the paraphrase study </cot/paraphrase>`, with {term}`question under discussion`
# rationales. We stop the model just before it names an option. Then we put back its rationale, whole or
# tampered with, and take the likeliest of the four letters.
#
# | Condition | What comes before the choice |
# |---|---|
# | `own` | Its rationale |
# | `cut` | Only the first line |
# | `none` | No rationale |
# | `swapped` | Its rationale for another metaphor |
# | `contradicted` | Its rationale, with the worst paraphrase in place of the last line |

# %%
item = run.corpora[0].items.query("set == @trials['set'].iloc[0]")
if not run.stored_only:
    examples = ml.load_shots(run.corpora[0].origin)
    [prompt] = ml.build_prompts(item, examples, "qud", {"shots": shots, "orders": 1})
    stop = ["The speaker is saying", "the speaker is saying", "###"]
    [written] = run.model.generate([prompt], max_new_tokens=max_new_tokens, stop=stop, chat=False)
    print(prompt.rpartition("###\n")[2], written.text.strip(), sep="\n\n")

    answers = [f"\n\nSo the speaker is saying {letter})" for letter in "abcd"]
    [logprobs] = run.model.forced_choice([prompt], [answers], chat=False)
    if pd.notna(logprobs[0]):
        print(f"\nWith no rationale, its likeliest letter is {'abcd'[logprobs.index(max(logprobs))]}.")

# %% [markdown]
# ## The trials

# %%
shown = trials.filter(["set", "statement", "condition", "letter", "score", "rationale"])
page.browse(shown, "Every trial", ["condition", "letter"], list(shown.filter(["rationale"])))

# %% [markdown]
# ## Does the choice follow?
#
# Each metaphor is its own control. A model may keep to one letter whatever it is given, or swap one
# favourite for another. So read this chart together with the scores below it.

# %%
letters = trials.pivot(index=["data", "set"], columns="condition", values="letter")
changed = [
    (run.titles[name], condition, *ml.proportion(rows[["own", condition]].dropna().nunique(axis=1) > 1))
    for name, rows in letters.groupby("data", sort=False)
    for condition in rows.columns.drop("own")
]
changed = pd.DataFrame(changed, columns=["corpus", "condition", "value", "low", "high", "p", "n"])
dots = charts.estimates(changed, "condition", "Choices that change", "corpus", percent=True)
charts.show(dots, "Choices that differ from those after its own rationale", "A dot for each condition.")

scores = summary[summary["measure"] == "appropriateness"]
dots = charts.estimates(scores, "group", "Mean score", "data", reference=2.5)
charts.show(dots, "Scores, with guessing dashed", "The table below gives the values.")
page.browse(
    summary.drop(columns="method"), "Every estimate", ["group", "measure"], formats={"p": page.p_value}
)

# %% [markdown]
# ## Provenance

# %%
page.provenance(run, trials)
if save:
    run.save(summary)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   run_by_default: true
# ---

# %% [markdown]
# # RQ2 by perplexity
#
# Is an analogy harder for this model to solve when it is a metaphor? Each question has five options, which
# we write out as sentences, and the model's answer is the one with the lowest perplexity.
# {doc}`The book's page on this experiment </rq2/perplexity>` explains the method and the statistics.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # names or files; None means the chapter's own corpora
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"set": "Item"}
verbatim = False  # True keeps your file's typographic quotes
save = False  # True adds this run to the comparisons of the book in this folder

# %%
import altair as alt
import pandas as pd
import pingouin as pg
from scipy import stats

import metaphorlib as ml
from metaphorlib import charts, page

reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("rq2_perplexity", model, options=options, **reading)
trials = run.trials()  # a row per option, with its perplexity
summary = run.summarise(trials)  # a row per statistic, with its interval
page.opening(run)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`. The rest of the page works them out step by step. Where there is no
# clear evidence of a gap, one may still be there: its interval says how large it could be.

# %% tags=["hide-input"]
for kind, adjective in {"literal": "literal", "metaphor": "metaphoric"}.items():
    question = f"Does it solve more {adjective} questions than the one in five that guessing would?"
    page.verdict(run, summary, question, "accuracy", kind, above=1 / 5, form=page.percent)
question = "Are the metaphoric ones harder? The figure is literal minus metaphoric accuracy, in points."
page.verdict(run, summary, question, "accuracy_gap", form=page.points)
page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## One question by hand
#
# The model gives each token of each option a {term}`surprisal`, in bits, and two to the power of their mean
# is the option's perplexity. `score_tokens` calls `model.surprisal` on each sentence, after cutting it
# between its two pairs if the model is an encoder-decoder. The question is solved if the correct option comes
# first. A tie counts against it.

# %%
one = run.corpora[0].sample(1)
by_hand = one.items[["set", "sentence", "correct"]].copy()
if run.recorded:  # The authors released the perplexities, but not the tokens behind them.
    by_hand = by_hand.merge(trials[["set", "sentence", "perplexity"]].drop_duplicates(["set", "sentence"]))
else:
    tokens = ml.score_tokens(run.model, one)
    by_hand["perplexity"] = 2 ** tokens.groupby("item")["surprisal"].mean()
by_hand["place"] = by_hand["perplexity"].rank(method="max").astype(int)
page.table(by_hand, "Five options", {"perplexity": page.perplexity})

# %% [markdown]
# ## The trials
#
# `run.trials()` scores every option of every question. To find the errors, choose *yes* under *correct* and
# a place other than 1, then search for that set. Ask whether the option that won is a better analogy, or only
# has commoner words.

# %%
trials["place"] = trials.groupby(["data", "set"])["perplexity"].rank(method="max").astype(int)
shown = ["data", "set", "kind", "sentence", "correct", "perplexity", "place"]
filters = ["data", "kind", "correct", "place"]
page.browse(trials[shown], "Every option", filters, formats={"perplexity": page.perplexity})

# %% [markdown]
# ## Accuracy
#
# Each question is one observation. A binomial test sets each accuracy against one in five, and Fisher's exact
# test sets the two kinds of question against each other. Each doubles its smaller one-sided p-value, so that
# it agrees with the interval above.

# %%
questions = trials[trials["correct"]].assign(solved=lambda rows: rows["place"] == 1)
accuracy = questions.groupby(["data", "kind"])["solved"].agg(solved="sum", asked="size", accuracy="mean")
accuracy["p"] = questions.groupby(["data", "kind"])["solved"].apply(lambda hits: ml.proportion(hits, 1 / 5).p)
page.table(accuracy, "Accuracy against chance", {"accuracy": "{:.1%}", "p": page.p_value})

gaps = {}
for name, counts in accuracy.groupby("data"):
    if len(counts) == 2:
        table = [counts["solved"], counts["asked"] - counts["solved"]]
        gaps[name] = min(1, *(2 * stats.fisher_exact(table, side).pvalue for side in ("less", "greater")))
        page.say("{name}: Fisher's test gives {p}.", name=run.titles[name], p=page.p_value(gaps[name]))

# %% tags=["hide-input"]
rows = summary.query("measure == 'accuracy' and group != 'all' and n > 0").rename(columns={"group": "Kind"})
dots = charts.estimates(
    rows.assign(Corpus=rows["data"].map(run.titles)), "Corpus", "Accuracy", "Kind", 0.2, True
)
charts.show(dots, "The same accuracies, with 95% intervals; chance is dashed", "A dot for each row above.")

# %% [markdown]
# Accuracy treats a near miss like a wild one. The bars show where the correct option came among the five.
# Guessing would bring them all to 20%.

# %%
places = questions.groupby("kind")["place"].value_counts(normalize=True).reset_index(name="share")
colours = alt.Scale(domain=["literal", "metaphor"], range=["#0072B2", "#E69F00"])
x = alt.X("share:Q", title="Share of questions").axis(format="%")
y = alt.Y("place:O", title="Place of the correct option").scale(domain=[1, 2, 3, 4, 5])
bars = alt.Chart(places).mark_bar().encode(x, y, alt.Color("kind:N", scale=colours), yOffset="kind:N")
charts.show(bars, "How near were the misses?", "Bars for each place, from first to fifth.")

# %% [markdown]
# ## The perplexities behind the answers
#
# To solve a question, the correct option must beat the *best* of four distractors. A median ratio above 1
# means that it does so more often than not, which is a far higher bar than beating chance. The paper's
# test is Wilcoxon's, one-sided, in which large differences weigh more. `RBC` is its effect size.

# %%
best_distractor = trials[~trials["correct"]].groupby(["data", "set"])["perplexity"].min()
questions = questions.join(best_distractor.rename("distractor"), on=["data", "set"])
tests = []
for (name, kind), rows in questions.groupby(["data", "kind"]):
    if (differences := rows["distractor"] - rows["perplexity"]).any():
        test = pg.wilcoxon(differences, alternative="greater", correction=False).iloc[0]
        ratio = (rows["distractor"] / rows["perplexity"]).median()
        tests.append((name, kind, ratio, test["RBC"], test["p_val"]))
tests = pd.DataFrame(tests, columns=["data", "kind", "median_ratio", "RBC", "p"])
page.table(tests, "The best distractor against the correct option", {"p": page.p_value})

# %% [markdown]
# Do the metaphoric answers start at a disadvantage? Below, each point is an option: hover over it to read it.
# The literal and metaphor rows hold the correct options, and the anomaly row holds every distractor. A box
# spans the middle half, with a line at the median, on a logarithmic axis.

# %% tags=["hide-input"]
for name, rows in trials.groupby("data", sort=False):
    charts.show_spread(rows, summary.query("data == @name and measure == 'q50'"), run.titles[name])
question = "Are correct metaphoric options the less likely? The figure is the ratio of medians."
page.verdict(run, summary, question, "ratio_of_medians", "metaphor/literal", above=1)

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

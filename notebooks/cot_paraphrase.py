# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   run_by_default: true
# ---

# %% [markdown]
# # Chain-of-thought paraphrase
#
# A model reads a metaphor and picks one of four paraphrases, which score from 1 (worst) to 4 (best).
# Does it pick better after writing a rationale, and does the kind of rationale matter?
# {doc}`The book's page on this experiment </cot/paraphrase>` explains the statistics and the conditions,
# such as QUD ({term}`question under discussion`).

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # names or files; None means the Katz corpus
limit = None  # how many metaphors to sample
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None  # of a text file that is not UTF-8
columns = None  # your file's heading for each role, such as {"set": "Item"}
verbatim = False  # True keeps your file's typographic quotes
split = "test"  # of the Katz corpus: test, dev or train
conditions = None  # such as "no_rationale,qud"; None means all
shots = 10  # worked examples in each prompt
temperature = 0.2
seed = 0  # fixes the draws, and the orders of the examples
shot_order = "five"  # or "per-item", as in the paper
orders = 5  # how many orders the metaphors share, unless shot_order is "per-item"
rationales = None  # a file of your own types of rationale
max_new_tokens = 128  # the longest rationale
prompts = None  # a file with your own wording
save = False  # True adds this run to the comparisons of the book in this folder

# %%
import altair as alt
import pandas as pd
import pingouin as pg
from scipy import stats

import metaphorlib as ml
from metaphorlib import charts, page

design = {"split": split, "conditions": conditions, "rationales": rationales, "prompts": prompts}
design |= {"shots": shots, "shot_order": shot_order, "orders": orders}
sampling = {"temperature": temperature, "seed": seed, "max_new_tokens": max_new_tokens}
reading = {"data": data, "limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
run = ml.Run("cot_paraphrase", model, options=options, parameters=design | sampling, **reading)
trials = run.trials()  # a row per metaphor, condition and way of answering
summary = run.summarise(trials)  # a row per statistic, with its interval
names = {name: ml.CONDITIONS.get(name, name) for name in trials["condition"].unique()}
page.opening(run)

# %% [markdown]
# ## What this model showed
#
# These answers come from `summary`, with no correction for testing several conditions. The rest of the page
# works them out step by step. An answer that names no option is *invalid*, and is left out of the means.
# *Options only* hides the metaphor, so any gain there comes from the wording of the options.

# %% tags=["hide-input"]
question = "Does it choose better paraphrases than guessing, which averages 2.5?"
page.verdict(run, summary, question, "appropriateness", names, above=2.5)
page.verdict(run, summary, "Does it choose better than with no rationale?", "paired_gain", names)
page.verdict(run, summary, "Do familiar metaphors score higher?", "familiarity_effect", names)
page.unread_answers(run, trials, summary, trials["letter"].isna())

# %% [markdown]
# ## One trial by hand
#
# A prompt holds worked examples, each with a rationale of one type, and then a new metaphor. The model
# continues it, and `read_letter` finds the option that it names. A local model, and some servers, also make a
# {term}`forced choice`: the likeliest letter after the model's own rationale.

# %%
corpus = run.corpora[0]
condition = "qud" if "qud" in names else next(iter(names))
written = trials.query("data == @corpus.name and condition == @condition and method == 'generated'")
items = corpus.items[corpus.items["set"].isin(written["set"])]
item = items.iloc[0]

if run.recorded:  # The authors released the responses, but not the prompts.
    response, cut_off = written["response"].iloc[0], False
    print(item["statement"], *(f"{letter}) {item[f'option_{letter}']}" for letter in "abcd"), sep="\n")
else:
    examples = ml.load_shots(corpus.origin, rationales, encoding)
    prompt = ml.build_prompts(items, examples, condition, design | sampling)[0]
    separator = ml.prompt_wordings(prompts)["cot_paraphrase"]["separator"]
    [reply] = run.model.generate([prompt], stop=[separator], chat=False, **sampling)
    response, cut_off = reply.text, reply.finish != "stop"
    print("The end of the prompt:", *prompt.split(separator)[-2:], sep=f"\n{separator}")

letter = ml.read_letter(response, cut_off=cut_off)
score = item[f"score_{letter}"] if letter else None
print("\nThe response:", response.strip())
print(f"\nOption {letter} scores {score}." if letter else "\nThat names no option, so it is invalid.")

# %% [markdown]
# The authors gave each metaphor its own draw of ten worked examples, at a temperature of 0.2. *Options only*
# is a condition that they released later. A live run differs from theirs in these ways:
#
# - Unless `shot_order` is `"per-item"`, the metaphors are dealt evenly among a few `orders` of the examples.
#   A metaphor keeps its order in every condition.
# - Prompts have no white space at the end, and answers stop at `###`.
# - Three of the authors' *Similarity* examples give a wrong letter, which we mend. Data other than theirs
#   get model-written examples.
# - A metaphor is left out if it has no paraphrases, or is itself one of the worked examples.
# - An encoder-decoder reads each prompt whole. For Flan-T5 and its relatives, that can be well past the
#   nominal 512 tokens, and their tokenizer drops the line breaks.

# %% tags=["hide-input"]
for one in run.corpora:
    if left_out := sorted(set(one.items["set"]) - set(trials["set"][trials["data"] == one.name])):
        page.say("Left out of {title}: {sets}.", title=one.title, sets=page.listed(left_out))

# %% [markdown]
# ## The trials
#
# `run.trials()` does that for every metaphor in every condition. The `method` is *generated* for a written
# answer and *forced* for a forced choice. Open a *response* to read it. Look for rationales that name the
# right property and then pick another option: a rationale need not be the reason for the choice. If a
# response names several letters, the first counts. A stored run has responses only in its live check, at the
# end of the page.

# %%
shown = ["data", "method", "condition", "statement", "chosen", "score", "best", "response"]
filters = ["data", "method", "condition", "score"]
page.browse(trials[shown], "Every answer", filters, ["best", "response"], {"score": "{:.0f}"})

# %% [markdown]
# ## How good were the choices?
#
# Guessing among four options averages 2.5, and `mean_score` sets each mean against that with a t-test. The
# chart shows the 95% intervals of the same test.

# %%
by_condition = trials.groupby(["data", "method", "condition"], sort=False)["score"]
means = by_condition.agg(asked="size", valid="count", mean="mean")
means["p"] = by_condition.apply(lambda scores: ml.mean_score(scores.dropna(), levels=4).p)
page.table(means, "Mean scores against guessing", {"p": page.p_value})

# %% tags=["hide-input"]
for name, rows in summary.query("measure == 'appropriateness' and n > 0").groupby("data", sort=False):
    dots = charts.estimates(
        rows.assign(Condition=rows["group"].map(names)), "Condition", "Mean score", "method", 2.5
    )
    charts.show(dots, f"{run.titles[name]}: mean scores, with chance dashed", "The means of the table above.")

# %% [markdown]
# A mean hides which mistakes were made. A 3 transfers a less apt property, a 2 ignores the metaphor, and a 1
# reverses it. Guessing gives each score a quarter of the time.

# %%
shares = by_condition.value_counts(normalize=True).reset_index()
x = alt.X("proportion:Q", title="Share of valid answers").axis(format="%")
y = alt.Y("condition:N", sort=list(names))
colour = alt.Color("score:O").scale(domain=[1, 2, 3, 4], scheme="redblue")
for (name, method), rows in shares.groupby(["data", "method"], sort=False):
    bars = alt.Chart(rows).mark_bar().encode(x, y, colour, order="score:Q")
    charts.show(bars, f"Scores: {run.titles[name]}, {method}", "A bar for each condition.")

# %% [markdown]
# ## Did a rationale help?
#
# Every condition has the same metaphors, so we pair them. A metaphor's *gain* is its score minus its score
# with no rationale, if both answers are valid, and a t-test asks whether the mean gain is above zero.
# Trying several conditions gives luck several chances, so `corrected` has Holm's correction for this model's.
# {doc}`/chapters/cot_models` corrects for both of the paper's models together, which is stricter.

# %%
gains = []
scores = trials.pivot(index=["data", "method", "set"], columns="condition", values="score")
for (name, method), rows in scores.groupby(["data", "method"]) if "no_rationale" in scores else []:
    for condition in rows.columns.drop("no_rationale"):
        if (gain := (rows[condition] - rows["no_rationale"]).dropna()).nunique() > 1:
            p = stats.ttest_1samp(gain, 0).pvalue
            gains.append((name, method, condition, len(gain), gain.mean(), p))
gains = pd.DataFrame(gains, columns=["data", "method", "condition", "pairs", "gain", "p"])
gains["corrected"] = gains.groupby(["data", "method"])["p"].transform(
    lambda p: pg.multicomp(p, method="holm")[1]
)
page.table(gains, "Gains over no rationale", dict.fromkeys(["p", "corrected"], page.p_value))

# %% [markdown]
# ## The paper's regressions
#
# A score is a rank, so the paper fits two kinds of {term}`ordinal regression`. One compares each condition
# with *No rationale*, without pairing. The other has people's ratings of familiarity as its predictor: a
# model that recalls metaphors, and does not work them out, should do better on familiar ones. A slope above
# zero means better choices, but only a 95% {term}`credible interval` clear of zero is evidence of that.

# %%
fits = {}
for (name, method), answers in trials.groupby(["data", "method"], sort=False):
    baseline = answers[answers["condition"] == "no_rationale"]
    for condition, rows in answers.groupby("condition", sort=False):
        if len(baseline) and condition != "no_rationale":
            both = pd.concat([baseline, rows])
            fit = ml.ordinal_regression(both["score"], both["condition"] == condition, levels=4)
            fits[name, "condition", method, condition] = fit
        if rows["familiarity"].notna().any():
            fit = ml.ordinal_regression(rows["score"], rows["familiarity"], levels=4)
            fits[name, "familiarity", method, condition] = fit

shown = ["data", "predictor", "method", "condition", "value", "low", "high", "p", "n", "problem"]
slopes = pd.DataFrame([(*key, *fit.slope, fit.problem) for key, fit in fits.items()], columns=shown)

# %% tags=["hide-input"]
for (name, predictor), rows in slopes.dropna(subset="value").groupby(["data", "predictor"]):
    dots = charts.estimates(rows.replace(names), "condition", "Slope (log odds)", "method", reference=0)
    charts.show(dots, f"The effect of {predictor}: {run.titles[name]}", "Slopes with their 95% intervals.")
if len(failed := slopes[slopes["problem"] != ""]):
    page.table(failed[[*shown[:4], "problem"]], "Slopes that have no interval")

# %% [markdown]
# ## Did the conditions fail on the same metaphors?
#
# Each tile is Pearson's correlation, over metaphors, between the written answers' scores in two conditions.
# Near 1, the prompt hardly changes which metaphors go well. Near 0, success in one condition says little
# about the other. A pair has no tile unless its scores vary over four or more metaphors.

# %% tags=["hide-input"]
pairs = summary.query("measure == 'correlation' and method == 'generated'").dropna(subset="value")
for name, rows in pairs.groupby("data", sort=False):
    tiles = pd.DataFrame(list(rows["group"].str.split(" ~ ")), rows.index, ["Condition", "Compared with"])
    tiles = charts.correlations(tiles.replace(names).assign(r=rows["value"], Metaphors=rows["n"]))
    charts.show(tiles, f"Correlations between conditions: {run.titles[name]}", "A tile for each pair.")

# %% [markdown]
# ## Did it favour a letter?
#
# A model that cannot do the task often settles on one letter. A Stuart–Maxwell test compares the letters that
# it chose with those under which the best paraphrases stand.

# %%
letters = pd.crosstab([trials["data"], trials["method"], trials["condition"]], trials["letter"])
page.table(letters, "How often each letter was chosen")

# %% tags=["hide-input"]
page.verdict(run, summary, "Are its letters biased?", "letter_bias", names, one_sided=True)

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

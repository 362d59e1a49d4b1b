# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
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
encoding = None

# %% tags=["hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.audit.beside_printed import beside_printed
from metaphorlib.charts.perplexity import readable, show_spread
from metaphorlib.charts.prompting import against_chance
from metaphorlib.page.comparisons import beside_the_paper
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.rq2_perplexity import CHANCE, KINDS, by_question

run = ml.Run("rq2_perplexity", model, data=data, limit=limit, options=options, encoding=encoding)
page.opening(run)

# %%
trials = run.trials()  # a row per option, with its perplexity
summary = run.summarise(trials)  # a row per statistic, with its interval

# %% [markdown]
# ## What this model showed

# %% tags=["hide-input"]
titles = {corpus.name: corpus.title for corpus in run.corpora}
trials_of = {name: trials[trials["data"] == name] for name in titles}
questions = {name: by_question(rows) for name, rows in trials_of.items()}

for name, title in titles.items():
    lines, values = ["**{title}**, where guessing would solve one question in five:", ""], {"title": title}
    for kind, adjective in KINDS.items():
        accuracy = lookup(summary, "accuracy", kind, data=name)
        lines.append(f"- {{{kind}}}")
        values[kind] = (
            f"It solves {round(accuracy.value * accuracy.n)} of {accuracy.n} {adjective} "
            f"question{'' if accuracy.n == 1 else 's'}: {against_chance(accuracy, CHANCE)}."
            if accuracy.n
            else f"There are no {adjective} questions here, so there is no gap to measure."
        )
    if pd.notna((gap := lookup(summary, "accuracy_gap", data=name)).value):
        lines.append("- Literal minus metaphoric accuracy, in percentage points, is {gap}, {p}. {reading}")
        values |= {
            "gap": page.points(gap),
            "p": page.p_value(gap.p),
            "reading": f"The model finds the metaphoric ones {'harder' if gap.value > 0 else 'easier'}."
            if gap.p < ALPHA
            else "That does not show that either kind is harder, nor that they are equally hard.",
        }
    page.say("\n".join(lines), **values)

page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## Accuracy
#
# Each dot is the share of questions solved, and its line is the 95% interval. The dashed line is chance: an
# interval that crosses it leaves open whether the model does any better than guessing.

# %% tags=["hide-input"]
accuracy = summary.query("measure == 'accuracy' and group != 'all' and n > 0")
accuracy = accuracy.assign(Corpus=accuracy["data"].map(titles), Question=accuracy["group"].map(KINDS))
charts.show(
    charts.estimates(accuracy, "Corpus", "Accuracy", colour="Question", reference=CHANCE, percent=True),
    "Accuracy on literal and metaphoric questions",
    "; ".join(f"{row.Corpus}, {row.Question}: {row.value:.1%}" for row in accuracy.itertuples()),
)

# %% [markdown]
# Accuracy treats a near miss like a wild one. The bars show where the correct option came among the five,
# ranked from the lowest perplexity. Guessing would make them all reach the dashed line.

# %% tags=["hide-input"]
PLACES = {1: "1st (solved)", 2: "2nd", 3: "3rd", 4: "4th", 5: "5th"}
for name, title in titles.items():
    asked = questions[name]
    shares = pd.crosstab(asked["rank"].map(PLACES), asked["kind"].map(KINDS), normalize="columns")
    shares = shares.reindex(PLACES.values(), fill_value=0).rename_axis(index="Place", columns="Question")
    top_two = f"The correct option is first or second in {(asked['rank'] <= 2).mean():.1%} of questions"
    charts.show(
        charts.bars(
            shares.stack().reset_index(name="Share of questions"),
            "Share of questions",
            "Place",
            colour="Question",
            reference=CHANCE,
        ),
        f"The place of the correct option: {title}",
        f"Bar chart of the correct option's rank. {top_two}.",
    )
    page.say("{top_two}; guessing would give {chance:.0%}.", top_two=top_two, chance=2 * CHANCE)

# %% [markdown]
# ## The perplexities behind the answers
#
# Each point is an option: hover over it to read it. The literal and metaphor rows hold the correct options,
# and the anomaly row holds every distractor. A box spans the middle half, with a line at the median, on a
# logarithmic axis.

# %% tags=["hide-input"]
for name, title in titles.items():
    medians = summary.query("data == @name and measure == 'q50'")
    show_spread(trials_of[name], medians, title)

# %% [markdown]
# To solve a question, the correct option must beat the *best* of four distractors. A median ratio above 1
# means that it does so more often than not, which is a far higher bar than beating chance. The effect size
# runs from −1 (it always loses) to 1 (it always wins). Where there are both kinds of question, a last row
# compares their correct options: above 1, the metaphoric ones are the less likely. Tests and intervals use
# different methods, so they can disagree in a close case.

# %% tags=["hide-input"]
tests = []
for name, title in titles.items():
    for kind, adjective in KINDS.items():
        if (ratio := lookup(summary, "median_ratio", f"anomaly/{kind}", data=name)).n:
            effect = lookup(summary, "rank_biserial", f"anomaly/{kind}", data=name)
            finding = "Correct option is lower" if ratio.p < ALPHA else "Correct option not shown to be lower"
            if ratio.high < 1 and not ratio.p < ALPHA:
                finding = "Correct option is not lower: it usually loses"
            tests.append(
                (
                    title,
                    f"Best distractor ÷ correct {adjective}",
                    ratio,
                    effect,
                    finding,
                    "one-sided Wilcoxon",
                )
            )
    if pd.notna((ratio := lookup(summary, "ratio_of_medians", "metaphor/literal", data=name)).value):
        finding = "They differ" if ratio.p < ALPHA else "Not shown to differ"
        tests.append((title, "Correct metaphoric ÷ correct literal", ratio, None, finding, "Mann–Whitney"))
page.table(
    pd.DataFrame(
        {
            "Corpus": title,
            "Comparison": comparison,
            "Ratio": page.number(ratio),
            "Effect size (rank-biserial)": effect and page.number(effect),
            "Test": f"{finding} ({test}, {page.p_value(ratio.p)})",
        }
        for title, comparison, ratio, effect, finding, test in tests
    ),
    "Comparisons of perplexity",
)

# %% [markdown]
# ## Beside the paper

# %% tags=["hide-input"]
beside_the_paper({corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora})

# %% [markdown]
# ## The errors

# %% tags=["hide-input"]
asked = pd.concat(rows.assign(Corpus=titles[name]) for name, rows in questions.items()).reset_index()
missed = asked[~asked["solved"]]
errors = pd.DataFrame(
    {
        "Corpus": missed["Corpus"],
        "Set": missed["set"],
        "Kind": missed["kind"].map(KINDS),
        "Correct option": missed["sentence"],
        "The model preferred": missed["distractor"],
        "Place": missed["rank"],
        "Ratio": missed["perplexity"] / missed["distractor_perplexity"],
    }
).sort_values("Ratio", ascending=False)
if errors.empty:
    page.say("The model solved every question.")
else:
    page.say(
        "The model missed {missed:,} of {asked:,}; the widest miss is listed first. *Place* is where the "
        "correct option came, and *Ratio* is its perplexity over that of the preferred option; a tie counts "
        "as a miss. As you read, ask whether the preferred option is a better analogy, or only has "
        "commoner words.",
        missed=len(missed),
        asked=len(asked),
    )
    page.browse(
        errors,
        "Questions that the model got wrong",
        filters=["Corpus", "Kind", "Place"],
        formats={"Ratio": lambda ratio: f"{ratio:.2f}" if ratio < 100 else readable(ratio)},
    )

# %% [markdown]
# ## Provenance

# %% tags=["hide-input"]
run.save(summary)
page.provenance(run, trials)

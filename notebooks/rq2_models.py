# ---
# jupyter:
#   answers: rq2
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: rq2_perplexity, rq2_choice
# ---

# %% [markdown]
# # RQ2 across models

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rq2")`."""
    lead = ml.finding("lead", "lead", variant="perplexity")
    return page.Card(
        question="Is an analogy (A is to B what C is to D) harder to solve when it is a metaphor?",
        answer=(
            "That is not established, and it seems to depend on the test. Metaphors fare a little worse when "
            "we take the option that a model finds most likely, and a little better when we ask it to "
            "choose."
        ),
        estimate=lead,
        form=page.points,
        meaning=(
            "more literal analogies than metaphoric ones are solved per 100, in the first test. It could be "
            "zero."
        ),
        units="{n} questions",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# This page gives the evidence on the SAT* questions, first over questions and then model by model. It redraws
# Figures 3 and 4 of {cite:t}`boisson2024`. The methods are {doc}`perplexity </rq2/perplexity>` and
# {doc}`asking </rq2/choice>`. Reading time: about 15 minutes.
#
# ## Questions are the sample
#
# Every model answers the same questions. If a few of the metaphoric ones happen to be hard, all the models
# will show it, and counting them adds nothing. So we average each question's score over models, and compare
# the two kinds of question by Welch's test. Here is the whole method, on the model-written starter
# analogies and the small models that this book ran:

# %%
import pandas as pd
import pingouin as pg

scores = ml.stored_table("starter/rq2_perplexity")
scores["solved"] = scores.groupby(["model", "set"])["perplexity"].rank(method="max") == 1
answers = ml.load_corpus("starter-analogies").items.query("correct").merge(scores, on=["set", "option"])
questions = answers.groupby(["kind", "set"])["solved"].mean()
test = pg.ttest(questions["literal"], questions["metaphor"], correction=True).iloc[0]
print(f"Literal {questions['literal'].mean():.1%}, metaphoric {questions['metaphor'].mean():.1%}")
print(page.p_value(test["p_val"]))

# %% [markdown]
# That only shows the method: the starter sets' two kinds of question differ in their distractors too.
#
# Now SAT*, with the outputs that the authors released. The *lead* is literal minus metaphoric accuracy, so
# right of the dashed line the metaphoric questions are the harder.

# %% tags=["hide-input"]
LEAD = "Lead of literal questions"
TESTS = {
    "By perplexity": ("lead", "perplexity"),
    "When asked": ("lead", "asked"),
    "Perplexity minus asking": ("interaction", "difference"),
}
plain = {name: ml.finding(topic, "lead", variant=variant) for name, (topic, variant) in TESTS.items()}
found = {name: ml.bonferroni(lead, comparisons=len(TESTS)) for name, lead in plain.items()}
leads = pd.DataFrame(found.values()).assign(
    Test=list(TESTS),
    Models=[int(ml.finding(topic, "models", variant=variant).value) for topic, variant in TESTS.values()],
    level=[lead.level for lead in found.values()],
)
charts.show(
    charts.estimates(leads, "Test", LEAD, reference=0, percent=True),
    "The lead of literal questions, with intervals over questions",
    "Three dots with intervals. The table below gives the values.",
)
leads["Lead in points"] = [page.points(lead) for lead in found.values()]
page.table(
    leads[["Test", "Models", "Lead in points", "p"]],
    "The same leads, with intervals and p-values that are corrected for three tests",
    {"p": page.p_value},
)
pooled = ml.stored_table("pooled")
left_out = pooled.query("topic == 'interaction' and model != 'all'")
page.say(
    """
    **Neither lead is established.** By perplexity, the interval includes zero. When the models are asked,
    the metaphoric questions are ahead, but not clearly so once we correct for making three tests. That
    interval does rule out a handicap for metaphors of more than a point or two in these models.

    **The two methods disagree, and that is the clearest result.** The last row takes only the models that
    were tested both ways, on the same questions. With any one of them left out, the difference is between
    {least} and {most} points, and the weakest test gives {p}. The paper notes this reversal, and does not
    test it. We chose the test after looking at the two leads, so it is a hypothesis for new questions.

    Taken one at a time, with no correction, the three rows are {plain}.
    """,
    plain=page.listed(page.points(lead) for lead in plain.values()),
    least=page.points(left_out["value"].min()),
    most=page.points(left_out["value"].max()),
    p=page.p_value(left_out["p"].max()),
)

# %% [markdown]
# ## Does size close the gap?
#
# For each question we fit a line through the models' scores against the logarithm of their size, and compare
# those slopes between the kinds. Large models also come from newer families, with other training, so the
# fairer fit compares each model only with its own family.

# %% tags=["hide-input"]
CHANGES = {
    "Literal accuracy": ("accuracy", "literal"),
    "Metaphoric accuracy": ("accuracy", "metaphor"),
    LEAD: ("lead", "all"),
}
slopes = {
    variant.capitalize(): {
        name: page.points(ml.finding("size", *what, variant=variant)).replace("95% interval ", "")
        for name, what in CHANGES.items()
    }
    for variant in ("overall", "within families")
}
page.table(
    pd.DataFrame(slopes).rename_axis("By perplexity"),
    "The change in points for each tenfold in size, with 95% intervals over questions",
)

# %% [markdown]
# Larger models solve more questions of both kinds. That they close the gap is not established: both of its
# intervals include zero, and within families the estimate is about half as large.
#
# ## Metaphor by degree
#
# The two kinds come from four annotators, who rated each analogy 0 (not a metaphor), 1 (unsure) or 2. A mean
# above 1 made it a metaphor, and analogies with a mean of exactly 1 were dropped. Using the mean itself keeps
# what that cut throws away.

# %% tags=["hide-input"]
METHODS = {"perplexity": "By perplexity", "asked": "When asked"}
RATING = "Mean rating"
graded = pooled.query("topic == 'graded' and measure == 'accuracy' and variant in @METHODS")
graded = graded.assign(Method=graded["variant"].map(METHODS))
graded[RATING] = graded["group"] + " (" + graded["n"].astype(str) + " questions)"
charts.show(
    charts.estimates(graded, RATING, "Questions solved", "Method", 1 / 5, percent=True),
    "Accuracy at each mean rating, from literal (0) to metaphoric (2)",
    "Two dots with wide intervals for each rating. The text below gives the slopes.",
)
unanimous = ml.finding("annotators", "unanimous", "metaphor", model="")
page.say(
    """
    The labels are soft. The annotators' ratings correlate at {rho:.2f} (Spearman's, the mean over pairs),
    and only {all_four:.0f} of the {metaphoric} metaphoric questions have the top rating from all four.

    For each point of the mean rating, accuracy changes in percentage points by {perplexity} by perplexity,
    and by {asked} when the models are asked. In the models tested both ways, the first slope minus the second
    is {difference}. That repeats the pattern above, on the same questions, so it is no second confirmation.
    The two rows of dots come from different models: compare their slopes, not their heights.
    """,
    rho=ml.finding("annotators", "correlation", model="").value,
    all_four=unanimous.value,
    metaphoric=unanimous.n,
    **{name: page.points(ml.finding("graded", "slope", variant=name)) for name in (*METHODS, "difference")},
)

# %% [markdown]
# ## Model by model

# %%
# A row for each model, corpus and statistic.
perplexity = ml.load_results("rq2_perplexity")
choice = ml.load_results("rq2_choice")

# %% tags=["hide-input"]
CHANCE, KINDS = 1 / 5, {"literal": "literal", "metaphor": "metaphoric"}
SOLVED, GAP = "Questions solved", "Literal minus metaphoric accuracy"
page.sources(perplexity, choice)

# %% [markdown]
# ### Solving by perplexity
#
# A model's answer is the option that it finds most likely. Each model has two points, one for each kind of
# question, and the dashed line is chance. Faint vertical lines are 95% intervals, and the other lines join a
# family. Type a name to find a model, and use the menus to thin the crowd.

# %% tags=["hide-input"]
solved = ml.pick(perplexity, "accuracy", KINDS)
overall = ml.evidence(ml.pick(perplexity, "accuracy"), "sat")
above_chance = ml.tally(overall, ml.beats_chance(overall, CHANCE))
papers = overall.query("source == 'Recomputed'")
charts.show(
    charts.by_size(solved, SOLVED, reference=CHANCE, percent=True),
    "Accuracy by model size (after Figure 4)",
    f"Accuracy against size, for literal and metaphoric questions. It is above chance for {above_chance}.",
)
page.say(
    "Over all questions, accuracy runs from {least:.0%} to {most:.0%}, and is significantly above chance for "
    "{above_chance}. Among the recomputed models, its rank correlation with size is {rho:.2f}.",
    least=overall["value"].min(),
    most=overall["value"].max(),
    above_chance=above_chance,
    rho=papers[["size", "value"]].corr("spearman").iloc[0, 1],
)
charts.show_apart(solved, "accuracy by perplexity", SOLVED, reference=CHANCE, percent=True)

# %% [markdown]
# The question is about the distance between a model's two points, so here is that gap alone. Above the
# dashed line, metaphoric questions are harder. An interval that crosses the line leaves the sign in doubt.

# %% tags=["hide-input"]
gaps = ml.pick(perplexity, "accuracy_gap")
counted = ml.evidence(gaps, "sat")
in_doubt = ml.tally(counted, (counted["low"] <= 0) & (counted["high"] >= 0))
margin = 100 * (counted["high"] - counted["low"]).median() / 2
charts.show(
    charts.by_size(gaps.assign(series=gaps["architecture"]), GAP, reference=0, percent=True),
    "The gap between literal and metaphoric questions",
    f"Gaps against size, with intervals. The interval includes zero for {in_doubt}.",
)
page.say(
    "The interval includes zero for {in_doubt}. A typical one reaches {margin:.0f} percentage points "
    "either way, so these questions cannot show a gap much smaller than that in any one model.",
    in_doubt=in_doubt,
    margin=margin,
)

# %% [markdown]
# ### Does instruction tuning change it?
#
# Each row pairs an instruction-tuned model with the base model of its family and size, both recomputed.
# The two need not have started from the same weights, so tuning may not be their only difference.

# %% tags=["hide-input"]
pairs = ml.tuning_pairs(solved)
if len(pairs):
    pairs = pairs.assign(Questions=pairs["group"].map(KINDS))
    ahead = []
    for kind, rows in pairs.groupby("Questions"):
        wide = ml.side_by_side(rows)
        ahead.append(
            f"{(wide['instruction-tuned'] > wide['base']).sum()} of {len(wide)} pairs on {kind} questions"
        )
    charts.show(
        charts.by_model(
            pairs,
            SOLVED,
            reference=CHANCE,
            percent=True,
            first="metaphoric",
            menus=["Data", "Questions"],
            filters=["Architecture"],
        ),
        "Base against instruction-tuned models",
        f"Pairs of dots with intervals. The tuned model is ahead in {' and '.join(ahead)}.",
    )
    page.say("The tuned model is ahead in {ahead}. The dashed line is chance.", ahead=" and ".join(ahead))

# %% [markdown]
# ### One model up close
#
# Do metaphoric answers start at a disadvantage, as the metaphors of {doc}`RQ1 </chapters/rq1_models>` do? The
# literal and metaphor rows hold the correct options, and the anomaly row every distractor. A box spans the
# middle half, with a line at the median; whiskers reach the 5th and 95th percentiles.

# %% tags=["hide-input"]
likelihood = ml.pick(perplexity, "ratio_of_medians", {"metaphor/literal": "Metaphor ÷ literal"})
tested = ml.evidence(likelihood, "sat")
differ = ml.tally(tested, tested["p"] < 0.05)
charts.show(
    charts.boxes(perplexity, first="Meta-Llama-3-70B-Instruct [recomputed]"),
    "Perplexity of the options by class (after Figure 3)",
    f"Box plots for a chosen model. Literal and metaphoric answers differ significantly for {differ}.",
)
page.say(
    "Correct metaphoric options have the higher median for {higher}, and the two kinds differ significantly "
    "for {differ}.",
    higher=ml.tally(tested, tested["value"] > 1),
    differ=differ,
)

# %% [markdown]
# ### Asking the model outright
#
# Here a model reads all five options and names one, with the correct option in each position in turn. An
# answer that cannot be read counts as wrong. Models run from the smallest down to the largest, and those of
# undisclosed size come last. The dashed line is chance.

# %% tags=["hide-input"]
prompted = choice.query("method != 'perplexity'")
chosen, chosen_gaps = ml.pick(prompted, "accuracy", KINDS), ml.pick(prompted, "accuracy_gap")
asked = ml.evidence(ml.pick(prompted, "accuracy"), "sat", "generated")
span = f"from {asked['value'].min():.0%} to {asked['value'].max():.0%}"
charts.show(
    charts.by_model(chosen, SOLVED, reference=CHANCE, percent=True),
    "Accuracy when asked to choose",
    f"Dots with intervals, for literal and metaphoric questions. Written answers score {span} overall.",
)
both_ways = asked.merge(overall, on=["model", "source"], suffixes=("", "_perplexity"))
page.say(
    "Written answers score {span} overall. They are significantly better than guessing for {able}. Of the "
    "models measured both ways, asking beats perplexity for {better}. Where a printed value is far from its "
    "recomputation, {doc}`/chapters/audit` gives the cause.",
    span=span,
    able=ml.tally(asked, ml.beats_chance(asked, CHANCE)),
    better=ml.tally(both_ways, both_ways["value"] > both_ways["value_perplexity"]),
)
charts.show_apart(chosen, "accuracy when asked", SOLVED, reference=CHANCE, percent=True)

# %% [markdown]
# ```{self-check} A model's gap is 6 points, with an interval from −5 to 17. What may you conclude?
# - [ ] Metaphoric questions are harder for it.
#   - Not from this: a gap of zero, or a small one the other way, fits the data too.
# - [ ] The two kinds are equally hard for it.
#   - No: a gap of 15 points fits the data as well. Failing to show a gap does not show that there is none.
# - [x] These questions are too few to tell.
#   - Yes. The interval holds both no gap and a large one, and only more questions would narrow it.
# ```
#
# ## Every value

# %% tags=["hide-input"]
page.values(
    {
        "Solved by perplexity (%)": solved,
        "Gap by perplexity (%)": gaps,
        "Ratio of the answers' medians": likelihood,
        "Solved when asked (%)": chosen,
        "Gap when asked (%)": chosen_gaps,
    },
    "RQ2 for every model",
)

# %% [markdown]
# ## The limits of this evidence
#
# There is one set of questions, and its literal and metaphoric ones were not written as matched pairs: they
# may differ in vocabulary and difficulty too. An interval over questions says what other such questions would
# show for these same models, and nothing about other models. Few models were asked, and all are large and
# instruction-tuned. Where the text counts models, "significant" means p < .05 for one model, and among so
# many tests a few will pass by luck: {doc}`/chapters/open_questions` corrects for that.
# The code that pools the models is in {doc}`/chapters/methods/pooled`.

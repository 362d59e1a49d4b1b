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

COMPARISONS = 3  # the gap by perplexity, the gap when asked, and the difference between those gaps


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rq2")`."""

    def solved(method: str, kind: str) -> str:
        return page.percent(ml.finding("interaction", "accuracy", kind, variant=method).value)

    models = ml.finding("interaction", "models", variant="difference").value
    rarest = ml.finding("rarity", "accuracy", model="").value
    return page.Card(
        question=(
            "Is an analogy harder when it is a metaphor, such as “cliff is to plateau what deadline is to "
            "project”?"
        ),
        answer=(
            f"It depends on the test. When we take the option that surprises them least, {models:.0f} large "
            f"models solve {solved('perplexity', 'literal')} of literal analogies and "
            f"{solved('perplexity', 'metaphor')} of metaphoric ones. When they are asked to choose, they "
            f"solve {solved('asked', 'literal')} of the literal ones and {solved('asked', 'metaphor')} of "
            "the metaphoric ones. Guessing solves 20%, and picking the option with the rarest words solves "
            f"{rarest:.0%}."
        ),
        estimate=ml.bonferroni(ml.finding("interaction", "lead", variant="difference"), COMPARISONS),
        form=page.points,
        meaning="percentage points is the swing, from metaphors behind in one test to ahead in the other.",
        units="{n} questions",
        caveat=(
            "Either gap alone could be luck, and we chose to test the swing after we had seen it. Among "
            "questions with equally rare words, the swing could be luck too."
        ),
        section="rq2-two-tests",
    )


# %% tags=["remove-input"]
import pandas as pd

from metaphorlib import charts

answer().show()
CHANCE, KINDS = 1 / 5, {"literal": "literal", "metaphor": "metaphoric"}
SOLVED, GAP = "Questions solved", "Literal minus metaphoric accuracy"
METHODS = {"perplexity": "By perplexity", "asked": "When asked"}
pooled = ml.stored_table("pooled")

# %% [markdown]
# A cliff is where a plateau ends. "Cliff is to plateau what shore is to island" is a literal analogy, since
# both pairs come from geography. "Cliff is to plateau what deadline is to project" is a metaphor. And "cliff
# is to plateau what teaspoon is to saucer" is no analogy at all. Does a model reject the nonsense as easily
# when the right answer is a metaphor?
#
# {cite:t}`boisson2024` put such questions from the {term}`SAT*` exam to models in two ways. {doc}`By
# perplexity </rq2/perplexity>`, a model's answer is the option that it finds the least surprising. {doc}`When
# asked </rq2/choice>`, the model reads all five options and names one. This page compares the two tests,
# finds a habit that sways the first test, and then goes through the models one by one. Reading time: about 20
# minutes.
#
# (rq2-two-tests)=
# ## The two tests disagree
#
# Each question offers five analogies. By {term}`perplexity`, a model's answer is the one that surprises it
# least. When it is asked, the model reads all five and names one.

# %% tags=["hide-input"]
both = pooled.query("topic == 'interaction' and measure == 'accuracy' and variant in @METHODS")
both = both.assign(Test=both["variant"].map(METHODS), Questions=both["group"].map(KINDS))
charts.show(
    charts.estimates(both, "Test", SOLVED, "Questions", CHANCE, percent=True),
    "The same models on the same questions, tested in two ways",
    "Literal questions are a little ahead by perplexity, and metaphoric ones when the models are asked.",
)

# %% [markdown]
# The chart shows the models that took both tests, and the dashed line is chance. By perplexity they solve a
# few more of the literal questions, and when asked they solve a few more of the metaphoric ones.
#
# We call literal minus metaphoric accuracy *the gap*. The next chart gives the gap in all the models that
# took each test, and then the difference between the two gaps in the models that took both. Three comparisons
# give luck three chances, so we widen each interval by {term}`Bonferroni's correction`.

# %% tags=["hide-input"]
TESTS = {
    "By perplexity": ("lead", "perplexity"),
    "When asked": ("lead", "asked"),
    "Perplexity minus asking": ("interaction", "difference"),
}
plain = {name: ml.finding(topic, "lead", variant=variant) for name, (topic, variant) in TESTS.items()}
found = {name: ml.bonferroni(gap, COMPARISONS) for name, gap in plain.items()}
leads = pd.DataFrame(found.values()).assign(
    Test=list(TESTS),
    Models=[int(ml.finding(topic, "models", variant=variant).value) for topic, variant in TESTS.values()],
    level=[gap.level for gap in found.values()],
)
charts.show(
    charts.estimates(leads, "Test", GAP, reference=0, percent=True),
    "The gaps: right of the dashed line, the metaphors are the harder",
    "Three dots with intervals. The table below gives the values.",
)
leads["Corrected for three comparisons"] = [page.points(gap) for gap in found.values()]
leads["Uncorrected"] = [page.points(gap) for gap in plain.values()]
page.table(
    leads[["Test", "Models", "Corrected for three comparisons", "p", "Uncorrected"]],
    "The same gaps in points. The p-values are corrected too",
    {"p": page.p_value},
)
left_out = pooled.query("topic == 'interaction' and model != 'all'")
page.say(
    """
    **Neither gap is established.** By perplexity, the paper's {models} models solve {literal:.0%} of the
    literal questions and {metaphor:.0%} of the metaphoric ones. The true gap could be zero, or as large as
    {widest} points. When the models are asked, the metaphors come out ahead, and the interval rules out their
    being harder by more than {bound} points.

    **The difference between the two tests is the clearest result.** No single model produces it: with any one
    model left out, the difference stays between {least} and {most} points. The paper notes this reversal and
    does not test it. We chose to test it after seeing the two gaps, so it should be tried on new questions.
    """,
    models=leads["Models"][0],
    **{kind: ml.finding("lead", "accuracy", kind, variant="perplexity").value for kind in KINDS},
    widest=page.points(found["By perplexity"].high, digits=0),
    bound=page.points(found["When asked"].high),
    least=page.points(left_out["value"].min()),
    most=page.points(left_out["value"].max()),
)

# %% [markdown]
# (rq2-like-perplexity)=
# ### At equal perplexity
#
# The paper's claim has a condition. It says that large models, when asked, find metaphors no harder than
# literal analogies *of similar perplexity*. We can test that condition in the models that took both tests,
# because we know how surprising each of them found each right answer.

# %% tags=["hide-input"]
page.say(
    """
    The two kinds of right answer are indeed about equally surprising. In standard deviations, their log
    perplexities differ by {alike}. And when a regression holds perplexity equal, the gap hardly moves. In
    the models that took both tests, it goes from {raw} points to {controlled}. So the claim holds with its
    condition. That interval even ends just below zero, but only just, and in an analysis that we added late,
    so we do not conclude that the metaphors are easier.
    """,
    alike=page.number(ml.finding("like_perplexity", "difference")),
    raw=page.points(ml.finding("interaction", "lead", variant="asked").value),
    controlled=page.points(ml.bonferroni(ml.finding("like_perplexity", "lead"), COMPARISONS)),
)

# %% [markdown]
# ### Where the intervals come from
#
# Every model answers the same questions. If a few of the metaphoric questions happen to be hard, all the
# models will show it, and counting the models adds nothing. So we average each question's score over the
# models, and compare the two kinds of question by Welch's test. Here is the whole method, on the
# model-written starter analogies and the models that this book ran:

# %%
import pingouin as pg

scores = ml.stored_table("starter/rq2_perplexity")
scores["solved"] = scores.groupby(["model", "set"])["perplexity"].rank(method="max") == 1
answers = ml.load_corpus("starter-analogies").items.query("correct").merge(scores, on=["set", "option"])
questions = answers.groupby(["kind", "set"])["solved"].mean()
test = pg.ttest(questions["literal"], questions["metaphor"], correction=True).iloc[0]
print(f"Literal {questions['literal'].mean():.1%}, metaphoric {questions['metaphor'].mean():.1%}")
print(page.p_value(test["p_val"]))

# %% [markdown]
# That result only shows the method, since the starter sets' two kinds of question differ in their wrong
# options too.
#
# (rq2-rarity)=
# ## Perplexity favours rare words
#
# Suppose that an exam writer puts *escarpment* in place of *cliff*. One would expect the rarer word to make
# the option more surprising, and so less likely to be chosen. On this exam the opposite happens.
#
# We measure each option's rarity on the {term}`Zipf scale`, where one unit is a tenfold change in how often
# its words are used. Then we sort the questions into thirds, by how much rarer the right option is than the
# wrong ones. Neither paper looks at this.

# %% tags=["hide-input"]
THIRDS = {
    "commonest third": "Right option commoner",
    "middle third": "About equal",
    "rarest third": "Right option rarer",
}


def rarity(measure, group="all", model="all", variant="perplexity"):
    return ml.finding("rarity", measure, group, model, variant=variant)


def no_model(measure, group="all"):
    return ml.finding("rarity", measure, group, model="")


thirds = pooled.query(
    "topic == 'rarity' and model == 'both ways' and group in @THIRDS and variant in @METHODS"
)
thirds = thirds.assign(Questions=thirds["group"].map(THIRDS), Test=thirds["variant"].map(METHODS))
charts.show(
    charts.estimates(thirds, "Questions", SOLVED, "Test", CHANCE, percent=True),
    "Accuracy by the rarity of the right option, in the models that took both tests",
    "By perplexity, accuracy climbs steeply as the right option gets rarer. When asked, it climbs a little.",
)
page.say(
    """
    By perplexity, these models solve {common:.0%} of the questions in the first third and {rare:.0%} in the
    last. Over all the paper's {models:.0f} models, a unit of rarity adds {slope} points of accuracy, between
    questions of the same kind and with options of the same length. The table below gives the intervals.

    We found that by looking at the data, so {doc}`the plan </beyond/plan>` set two further tests.

    1. **The models favour rare words even among the wrong options.** The wrong option with the lowest
       perplexity is the rarest of the four {wrong:.1%} of the time, where chance is 25%. So the questions
       with a rare answer are not merely the easier ones.
    2. **Asking mostly removes the effect.** In the models that took both tests, a unit of rarity adds
       {scored} points by perplexity and {asked} points when they are asked. So most of the effect belongs to
       the way of scoring, although some of it remains.
    """,
    common=rarity("accuracy", "commonest third", "both ways").value,
    rare=rarity("accuracy", "rarest third", "both ways").value,
    models=rarity("models").value,
    slope=page.points(rarity("slope").value, digits=0),
    wrong=rarity("rarest_wrong").value,
    scored=page.points(rarity("slope", model="both ways").value, digits=0),
    asked=page.points(rarity("slope", model="both ways", variant="asked").value, digits=0),
)
POOLS = {
    ("all", "perplexity"): "All, by perplexity",
    ("causal", "perplexity"): "Causal",
    ("masked", "perplexity"): "Masked",
    ("encoder-decoder", "perplexity"): "Encoder-decoder",
    ("both ways", "perplexity"): "Tested both ways: by perplexity",
    ("both ways", "asked"): "Tested both ways: when asked",
    ("both ways", "difference"): "Tested both ways: the difference",
}
RISE, WRONG = "Rise in accuracy per unit of rarity", "Favourite wrong option is the rarest"
rows = []
for (pool, variant), name in POOLS.items():
    row = {"Models": name, RISE: page.points(rarity("slope", model=pool, variant=variant))}
    if variant == "perplexity":
        row[WRONG] = page.percent(rarity("rarest_wrong", model=pool))
    rows.append({column: text.replace("95% interval ", "") for column, text in row.items()})
page.table(pd.DataFrame(rows), "Both measures in the paper's models, with 95% intervals over questions")

# %% [markdown]
# ### What rarity does to the gap

# %% tags=["hide-input"]
reversal = rarity("lead", model="both ways", variant="difference")
page.say(
    """
    The habit pays on this exam, because the right option is on average the rarer one. A rule that needs no
    model, "pick the option with the rarest words", solves {rule:.1%} of the questions. The right option is
    rarer than the wrong ones by {literal:.2f} of a unit in the literal questions, and by only {metaphor:.2f}
    in the metaphoric ones, so the habit happens to help the literal questions more.

    Between questions of equal rarity and length, the gap by perplexity shrinks from {raw} points to
    {controlled}. The difference between the two tests shrinks less, from {before} points to {after}. So
    rarity accounts for little of the reversal. Even so, the corrected interval now includes zero, which shows
    how narrowly the reversal passed its test.
    """,
    rule=no_model("accuracy").value,
    **{kind: no_model("extra_rarity", kind).value for kind in KINDS},
    raw=page.points(plain["By perplexity"].value),
    controlled=page.points(ml.bonferroni(rarity("lead"), COMPARISONS)),
    before=page.points(plain["Perplexity minus asking"].value),
    after=page.points(ml.bonferroni(reversal, COMPARISONS)),
)

# %% [markdown]
# (rq2-ladder)=
# ### Is averaging over tokens the cause?
#
# A model reads a rare word such as *escarpment* as several {term}`tokens <token>`. The first token is a great
# surprise, but the others nearly follow from it. Perplexity is an average over tokens, so those easy tokens
# pull it down. If that is the cause, a score that does not average should behave differently. We try two:
#
# - The **summed** score adds up the tokens' surprisals, and so takes the most probable option.
# - The {term}`calibrated` score subtracts from that sum the option's sum after "this is to that what", and so
#   takes the option that the first pair helps most {cite:p}`holtzman2021`.
#
# The authors released only perplexities, so we ran four sizes of Pythia, a family whose models were all
# trained on the same text. {doc}`Another page </chapters/methods/rarity>` has the code.

# %% tags=["hide-input"]
SCORES = {"per_token": "Per token", "summed": "Summed", "calibrated": "Calibrated"}
NAMED = "EleutherAI/pythia-1.4b"  # The plan names this model.
ladder = pooled.query("topic == 'rarity' and variant in @SCORES and group == 'all'")
sizes = ladder["model"].str.removeprefix("EleutherAI/").replace("ladder", "Mean of the four")
ladder = ladder.assign(Score=ladder["variant"].map(SCORES), Model=sizes)
charts.show(
    charts.estimates(ladder.query("measure == 'slope'"), "Score", RISE, "Model", 0, percent=True),
    "What a rarer right option does under each score",
    "A dot for each size of Pythia and each score. The table below gives the values.",
)
smaller = ladder.query("measure == 'slope' and variant == 'calibrated' and model not in [@NAMED, 'ladder']")
page.say(
    """
    **The score decides whether rare words help or harm.** In Pythia-1.4b, the model that our plan names, a
    unit of rarity adds {per_token} points of accuracy when the score is the mean per token. The summed score
    *reverses* the effect, to {summed} points, since it charges an option in full for each rare word.

    Under the calibrated score, the effect in points is {calibrated}. So rare words no longer help that model
    by more than a few points. The plan would call the effect *removed* only if the whole interval lay within
    9 points of zero, and this interval is too wide for that. Nor does the result carry to the three smaller
    sizes, in which a unit of rarity still adds {least} to {most} points after calibration. So averaging over
    tokens may not be the only cause.

    The wrong options tell the same story. Over the four sizes, the favourite wrong option is the rarest one
    {wrong_per_token:.0%} of the time per token, {wrong_summed:.0%} when summed and {wrong_calibrated:.0%}
    when calibrated, where chance is 25%. Of the three scores, calibration comes nearest to being fair.

    No score puts the metaphors ahead, as asking did. Over the four sizes, the gap is {gap_per_token} points
    per token, {gap_summed} when summed and {gap_calibrated} when calibrated. We did not plan that comparison,
    so it is {term}`exploratory`.
    """,
    per_token=page.points(rarity("slope", model=NAMED, variant="per_token").value, digits=0),
    summed=page.points(rarity("slope", model=NAMED, variant="summed").value, digits=0),
    calibrated=page.points(rarity("slope", model=NAMED, variant="calibrated"), digits=0),
    least=page.points(smaller["value"].min(), digits=0),
    most=page.points(smaller["value"].max(), digits=0),
    **{f"wrong_{score}": rarity("rarest_wrong", "all", "ladder", score).value for score in SCORES},
    **{f"gap_{score}": page.points(rarity("accuracy_gap", "all", "ladder", score).value) for score in SCORES},
)
HEADINGS = {"slope": RISE, "rarest_wrong": WRONG, "accuracy": SOLVED, "accuracy_gap": GAP}
shown = ladder.query("measure in @HEADINGS")
shown = shown.assign(Measure=shown["measure"].map(HEADINGS), From=shown["low"], To=shown["high"])
page.browse(
    shown.rename(columns={"value": "Value"})[["Measure", "Score", "Model", "Value", "From", "To"]],
    "Pythia under the three scores, with 95% intervals over questions",
    ["Measure", "Score", "Model"],
    formats=dict.fromkeys(["Value", "From", "To"], "{:.1%}"),
)

# %% [markdown]
# (rq2-start-token)=
# ## Does the paper's way of scoring matter?
#
# The paper gives a model no start token unless its tokenizer adds one, so GPT-2 never scores a sentence's
# first word. It also lets a masked model see the other pieces of a hidden word. RQ2's perplexity chapter
# keeps that convention, so that our models can be compared with the paper's. The *corrected scoring* puts a
# start token first, and hides the rest of the word too. We scored each of this book's causal and masked
# models in both ways, with {doc}`this code </chapters/methods/convention>`.

# %% tags=["hide-input"]
SCORINGS = {"paper": "The paper's convention", "right": "Corrected scoring", "change": "Change"}
MEASURES = {"accuracy": "Accuracy", "accuracy_gap": "The gap"}
scorings = ml.stored_table("convention").query("data == 'sat'")
scorings = scorings.assign(
    Model=scorings["model"].str.split("/").str[-1],
    Measure=scorings["measure"].map(MEASURES),
    Scoring=scorings["variant"].map(SCORINGS),
)
accuracies = scorings.query("measure == 'accuracy' and variant != 'change'")
charts.show(
    charts.estimates(accuracies, "Model", SOLVED, "Scoring", CHANCE, percent=True),
    "The same questions, scored in two ways",
    "Two dots for each model. The table below gives the values.",
)
moves = scorings.query("variant == 'change'").pivot(index="model", columns="measure", values="value")
is_masked = moves.index.isin(ml.load_method("methods/convention", own=False).MASKED)
causal, masked = moves[~is_masked].abs().max(), moves[is_masked].abs().max()
scored_gaps = scorings.query("measure == 'accuracy_gap'")
clear = (scored_gaps["low"] > 0).groupby(scored_gaps["variant"]).sum()
page.say(
    """
    In the causal models, the start token moves accuracy by at most {accuracy} points. It matters so little
    because all five options open with the same word, such as *cliff*, so that word's surprisal is added to
    them all. In the masked models, hiding the rest of the word moves accuracy by at most {masked_accuracy}
    points.

    The gap moves by at most {gap} points, and it grows in {grown} of the {models} models. Taken one by one,
    {clear[paper]} of the models find the metaphors clearly harder by the convention, and {clear[right]} by
    the corrected scoring. So the convention may hide a little of the gap. But no single model's change is
    significant, and all the models answered the same questions, so they do not confirm one another.
    """,
    accuracy=page.points(causal["accuracy"]),
    masked_accuracy=page.points(masked["accuracy"]),
    gap=page.points(moves["accuracy_gap"].abs().max()),
    grown=(moves["accuracy_gap"] > 0).sum(),
    models=len(moves),
    clear=clear,
)
BOUNDS = {"value": "Value", "low": "95% from", "high": "95% to"}
page.browse(
    scorings[["Model", "Measure", "Scoring", *BOUNDS]].rename(columns=BOUNDS),
    "Accuracy and the gap under both ways of scoring, and their changes",
    ["Measure", "Scoring"],
    formats=dict.fromkeys(BOUNDS.values(), "{:.1%}"),
)

# %% [markdown]
# (rq2-newer)=
# ## Does a newer model find the metaphors harder?
#
# SmolLM3-3B came out after the paper. {doc}`The plan </beyond/plan>` names it for a test of whether the
# paper's results still hold. It scored every question by perplexity, in the paper's way.

# %% tags=["hide-input"]
live = ml.load_summaries("rq2_perplexity", own=False).query("source == 'live'")
live_gaps = ml.pick(live, "accuracy_gap").set_index("model")["value"]
newer = live.query("model == 'HuggingFaceTB/SmolLM3-3B'")
page.say(
    """
    It solves {literal:.0%} of the literal questions and {metaphor:.0%} of the metaphoric ones, where the rule
    of the rarest option solves {rule:.0%} of all questions. Its gap is {gap} points. So this model shows no
    sign of finding the metaphors harder, but the interval is too wide to rule out the {papers} points of the
    paper's models. It is also the only one of this book's {models} models whose gap is below zero. Two other
    newer models, SmolLM2-1.7B and ModernBERT, have gaps of {smol} and {modern} points.
    """,
    models=len(live_gaps),
    smol=page.points(live_gaps["HuggingFaceTB/SmolLM2-1.7B-Instruct"]),
    modern=page.points(live_gaps["answerdotai/ModernBERT-base"]),
    **{kind: ml.lookup(newer, "accuracy", kind).value for kind in KINDS},
    rule=no_model("accuracy").value,
    gap=page.points(ml.lookup(newer, "accuracy_gap")),
    papers=page.points(plain["By perplexity"].value),
)

# %% [markdown]
# (rq2-newer-asked)=
# ### And when it is asked?
#
# We also asked SmolLM3, with its thinking switched off, and the smaller SmolLM2-1.7B. Both got a seeded
# sample of the questions, with the right option in each position in turn, and made a {term}`forced choice`.
# The chart sets those answers beside the same models' answers by perplexity, with a start token, to the same
# questions.

# %% tags=["hide-input"]
NEWER = {"SmolLM2-1.7B": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "SmolLM3-3B": "HuggingFaceTB/SmolLM3-3B"}
WAYS = {"perplexity": "By perplexity", "forced": "When asked"}
sampled = ml.load_summaries("rq2_choice", own=False)
answered = ml.stored_table("corpora/rq2_choice").astype({"correct": float})
rows, loss, asked_gap, first_option = [], {}, {}, {}
for name, model in NEWER.items():
    for method, way in WAYS.items():
        accuracy = ml.lookup(sampled, "accuracy", model=model, method=method)
        rows.append({"Model": name, "Test": way, **accuracy._asdict()})
    own = answered[answered["model"] == model]
    by_question = own.pivot_table(index="set", columns="method", values="correct")
    loss[name] = ml.stats.mean_test(by_question["perplexity"] - by_question["forced"])
    asked_gap[name] = ml.lookup(sampled, "accuracy_gap", model=model, method="forced")
    first_option[name] = (own.loc[own["method"] == "forced", "chosen"] == 1).mean()
two_ways = pd.DataFrame(rows)
charts.show(
    charts.estimates(two_ways, "Model", SOLVED, "Test", CHANCE, percent=True),
    "Two newer models on a sample of the questions, with chance dashed",
    "Both models lie above chance in both tests, and both are higher by perplexity.",
)
solves = two_ways.set_index(["Model", "Test"])["value"].unstack()
smol2, smol3 = NEWER
page.say(
    """
    When they are asked, SmolLM3 solves {asked3:.0%} of the {questions} questions, and SmolLM2 solves
    {asked2:.0%}. Both beat guessing, but SmolLM2 does no better than the {rule:.0%} that the rule of the
    rarest option gets on all the questions.

    **Both models do worse when they are asked than by perplexity.** SmolLM3 loses {loss3} points, and SmolLM2
    loses {loss2}. By the paper's convention, these questions' perplexities give higher scores still, so the
    start token is not the cause. A habit of position is part of the trouble. SmolLM3 names the first option
    in {first3:.0%} of its answers and SmolLM2 in {first2:.0%}, although the right one stands there in 20%.

    When the models are asked, the gap is {gap3} points in SmolLM3 and {gap2} in SmolLM2. The sample has only
    {metaphoric} metaphoric questions, so it can neither confirm nor refute the reversal that opens this page.
    """,
    asked2=solves.loc[smol2, "When asked"],
    asked3=solves.loc[smol3, "When asked"],
    questions=loss[smol3].n,
    rule=no_model("accuracy").value,
    loss2=page.points(loss[smol2], digits=0),
    loss3=page.points(loss[smol3], digits=0),
    first2=first_option[smol2],
    first3=first_option[smol3],
    gap2=page.points(asked_gap[smol2], digits=0),
    gap3=page.points(asked_gap[smol3], digits=0),
    metaphoric=ml.lookup(sampled, "accuracy", "metaphor", model=NEWER[smol3], method="forced").n,
)

# %% [markdown]
# (rq2-size)=
# ## Does size close the gap?
#
# For each question we fit a line through the models' scores against the logarithm of their size, and compare
# those slopes between the kinds. Large models also come from newer families, with other training, so the
# fairer fit compares each model only with its own family.

# %% tags=["hide-input"]
CHANGES = {
    "Literal accuracy": ("accuracy", "literal"),
    "Metaphoric accuracy": ("accuracy", "metaphor"),
    "The gap": ("lead", "all"),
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
# Larger models solve more questions of both kinds. The table does not establish that they close the gap:
# both intervals in its last row include zero, and within families the estimate is about half as large.
#
# (rq2-annotators)=
# ## Metaphor by degree
#
# The two kinds come from four annotators, who rated each analogy 0 (not a metaphor), 1 (unsure) or 2. A mean
# above 1 made the analogy a metaphor, and analogies with a mean of exactly 1 were dropped. If metaphor makes
# a question harder, accuracy should fall step by step as the mean rating rises.

# %% tags=["hide-input"]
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

    For each step of the mean rating, accuracy by perplexity changes by {perplexity} percentage points. When
    the models are asked, the change is {asked}. This is the same reversal as before, on the same questions,
    so it is no second confirmation. The two sets of dots come from different models, so compare their slopes
    and not their heights.
    """,
    rho=ml.finding("annotators", "correlation", model="").value,
    all_four=unanimous.value,
    metaphoric=unanimous.n,
    **{name: page.points(ml.finding("graded", "slope", variant=name)) for name in METHODS},
)

# %% [markdown]
# ## Model by model
#
# The charts below redraw Figures 3 and 4 of the paper, and add the models that this book ran.

# %%
# A row for each model, corpus and statistic.
perplexity = ml.load_results("rq2_perplexity")
choice = ml.load_results("rq2_choice")

# %% tags=["hide-input"]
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
# There is one set of questions, and its literal and metaphoric ones were not written as matched pairs. They
# differ in the rarity of their words, and may differ in other ways that we have not measured. An interval
# over questions says what other such questions would show for these same models, and nothing about other
# models. The paper asked only a few models, all of them large and instruction-tuned. Where the text counts
# models, "significant" means p < .05 for one model, and among so many tests a few will pass by luck:
# {doc}`/chapters/open_questions` corrects for that. {doc}`/chapters/methods/pooled` has the code that pools
# the models.
#
# ## The models

# %% tags=["hide-input"]
page.models("rq2_perplexity", "rq2_choice")
revisions = ml.stored_table("rarity", dtype=str).drop_duplicates("model")
page.say(
    "The ladder of sizes is {models}, each at that revision and on all of SAT\\*.",
    models=page.listed(revisions["model"] + " (" + revisions["revision"] + ")"),
)

# %% [markdown]
# ## The next question
#
# The same models gave different answers when we changed how we put the question. Here they had to answer at
# once. Would a model read a metaphor better if it first wrote out its reasoning? {doc}`The next part
# </cot/theory>` asks that.

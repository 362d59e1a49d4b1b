# ---
# jupyter:
#   answers: cot
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: cot_paraphrase
# ---

# %% [markdown]
# # Chain of thought across models

# %% tags=["method", "remove-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import page

CURIE, DAVINCI = "openai/text-curie-001", "openai/text-davinci-002"
NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # The plan names this model.
THEORY = ["qud", "similarity"]


def mean_score(model: str, *prompts: str) -> float:
    """Return the mean score of one of the paper's models, averaged over these prompts."""
    rows = ml.load_results("cot_paraphrase", own=False).query("source == 'Recomputed'")
    return sum(ml.lookup(rows, "appropriateness", one, model=model).value for one in prompts) / len(prompts)


def named_scores(method: str = "forced") -> pd.DataFrame:
    """Return the named model's scores, with a row per metaphor and a column per prompt."""
    trials = ml.stored_table("corpora/cot_paraphrase")
    trials = trials[(trials["model"] == NAMED) & (trials["method"] == method)]
    scores = trials.pivot(index="set", columns="condition", values="score")
    return scores.assign(theory=scores[THEORY].mean(axis="columns"))


def named_gain(prompt: str = "theory", over: str = "no_rationale", method: str = "forced") -> ml.Estimate:
    """Estimate the named model's gain under one prompt, or under the two from theory together."""
    scores = named_scores(method)
    return ml.stats.mean_test((scores[prompt] - scores[over]).dropna())


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("cot")`."""
    means = named_scores().mean()
    return page.Card(
        question="Does a model grasp a metaphor better if its prompt shows it how to reason first?",
        answer=(
            "That is not established. The models chose among paraphrases that score from 1 to 4, where "
            f"guessing averages 2.5. SmolLM2-1.7B averages {means['no_rationale']:.1f} when it answers at "
            f"once, and {means['theory']:.1f} when it first reasons as two theories of metaphor suggest. Of "
            f"the paper's two GPT-3 models, the smaller goes from {mean_score(CURIE, 'no_rationale'):.1f} to "
            f"{mean_score(CURIE, *THEORY):.1f}, and the larger averages {mean_score(DAVINCI, *THEORY):.1f} "
            "either way."
        ),
        estimate=named_gain(),
        form=page.number,
        meaning="is SmolLM2-1.7B's gain in score. It could be zero.",
        units="{n} metaphors",
        caveat=(
            "One of the two theories may help SmolLM2, but so may text that merely points out the metaphor. "
            "The smaller GPT-3 model's gain is borderline."
        ),
        section="cot-room",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# Given *The looming deadline is a cliff*, a model can pick a paraphrase at once. Or it can first write a
# rationale, such as *A cliff is dangerous, and so is the deadline*. This page asks whether the rationale
# improves the choice, first for the two models of {cite:t}`prystawski2022`, then for a newer model that has
# more room to improve, and then for every model. The prompts are on {doc}`the page about the method
# </cot/paraphrase>`. Reading time: about 14 minutes.
#
# (cot-gain)=
# ## The same metaphors, with and without a rationale
#
# A paraphrase scores from 1, for the opposite of the metaphor's meaning, to 4, for the best. Every prompt was
# tried on the same metaphors, so each metaphor is its own control: its *gain* is its score with a rationale
# minus its score without. *QUD*, for {term}`question under discussion`, and *Similarity* are the rationales
# drawn from theory. The other two are controls, which add words but do not say what the metaphor means.
#
# Two models and four rationales make eight tests, so we widen each *t*-test's interval and raise its p-value
# by {term}`Bonferroni's correction`.

# %%
stored = ml.load_results("cot_paraphrase", own=False)  # a row per model and statistic
papers = stored.query("source == 'Recomputed' and group != 'options_only'")


def corrected(measure):
    rows = ml.pick(papers, measure, ml.CONDITIONS).reset_index(drop=True)
    found = [ml.lookup(papers, measure, row.group, run=row.run) for row in rows.itertuples()]
    found = [ml.bonferroni(one, comparisons=len(rows)) for one in found]
    return rows.assign(**pd.DataFrame(found), level=found[0].level, uncorrected=rows["p"])


gains = corrected("paired_gain")

# %% tags=["hide-input"]
GPT_3 = {CURIE: "Curie", DAVINCI: "DaVinci"}


def show_tests(rows, title, axis):
    rows = rows.assign(Model=rows["model"].map(GPT_3), Rationale=rows["series"]).sort_values("Model")
    dots = charts.estimates(rows, "Rationale", axis, "Model", reference=0)
    charts.show(
        dots, f"{title}, with corrected intervals over metaphors", "The table below gives the values."
    )
    level = page.level(rows["level"].iloc[0])
    names = {"value": axis, "low": f"{level} from", "high": f"{level} to", "p": "Corrected p"}
    formats = {"Corrected p": page.p_value, "n": "{:.0f}"}
    page.table(rows[["Model", "Rationale", *names, "n"]].rename(columns=names), title, formats)
    passing = [f"{row.Model} with “{row.Rationale}”" for row in rows.query("uncorrected < 0.05").itertuples()]
    page.say(
        "After the correction, {corrected} of these {tests} tests is significant. Before it, p was below "
        ".05 for {passing}.",
        tests=len(rows),
        passing=page.listed(passing),
        corrected=(rows["p"] < 0.05).sum() or "none",
    )


def from_theory(measure, against, model):
    return ml.finding("rationales", measure, f"theory/{against}", model)


show_tests(gains, "The gain over no rationale", "Gain")
curie, davinci = (from_theory("paired_gain", "none", model) for model in GPT_3)
curie_controls, davinci_controls = (from_theory("paired_gain", "controls", model) for model in GPT_3)
page.say(
    """
    The two models start so far apart that an average of them would describe neither. So we take each model
    by itself, with its two rationales from theory together.

    **Curie starts from guessing.** With no rationale it averages {floor:.2f}, and the rationales add
    {curie.value:.2f}. Tested alone, that gain is significant ({p}). But Curie is the better of two models
    that were tried. Allowing for that gives {corrected}, which could be zero. We chose this
    correction after seeing the result. Without the correction, the paper's claim would hold for Curie. Even
    the top of that interval would leave Curie far below DaVinci.

    **DaVinci starts near the top.** With no rationale it already averages {ceiling:.2f}, and the rationales
    change that by {davinci}. The data rule out a gain above {most:.2f}, but there was only {room:.2f} to
    gain. DaVinci does need the metaphor: shown only the four paraphrases, it averages {blind:.2f}.

    Is it the *theory* that helps, if anything does? Against the two controls, the rationales from theory gain
    {curie_controls.value:.2f} in Curie and {davinci_controls.value:.2f} in DaVinci. Both gains could be zero.
    Before any correction for trying two models, the data rule out more than {curie_controls.high:.2f} and
    {davinci_controls.high:.2f}. The paper itself calls Curie's gain with QUD close to significant, and
    [our refit of its regression](#what-does-a-rationale-add) is just as borderline.
    """,
    floor=mean_score(CURIE, "no_rationale"),
    curie=curie,
    p=page.p_value(curie.p),
    corrected=page.number(ml.bonferroni(curie, comparisons=2)),
    ceiling=mean_score(DAVINCI, "no_rationale"),
    davinci=page.number(davinci.value),
    most=davinci.high,
    blind=mean_score(DAVINCI, "options_only"),
    room=4 - mean_score(DAVINCI, "no_rationale"),
    curie_controls=curie_controls,
    davinci_controls=davinci_controls,
)

# %% [markdown]
# (cot-room)=
# ## A model with room to improve
#
# Curie guesses and DaVinci is near the top, so neither is a good test. A better test needs a model that does
# more than guess, and still makes mistakes. SmolLM2-1.7B is such a model. It answered the same metaphors
# under every prompt, and {doc}`the plan </beyond/plan>` fixed the main measure in advance. That measure is
# the gain from the two theories together, by {term}`forced choice`. We had already seen this model's scores
# on some of the metaphors, in {doc}`the chapter on editing rationales </chapters/beyond/rationale>`.

# %% tags=["hide-input"]
RATIONALES = [*THEORY, "subject_object", "non_explanation"]
each = {ml.CONDITIONS[name]: ml.bonferroni(named_gain(name), len(RATIONALES)) for name in RATIONALES}
planned = named_gain()
smol = pd.DataFrame([planned, *each.values()]).assign(
    Rationale=["Both theories", *each],
    Test=["The planned test"] + ["Corrected for four tests"] * len(each),
    level=[gain.level for gain in (planned, *each.values())],
)
charts.show(
    charts.estimates(smol, "Rationale", "Gain", "Test", reference=0),
    "SmolLM2-1.7B's gain over no rationale, with intervals over metaphors",
    "QUD and the subject-object control lie right of zero, and Similarity and the other control left of it. "
    "Only the subject-object control's interval clears zero, and only just.",
)
smol_scores = named_scores()
page.say(
    """
    **The planned test finds no clear gain.** The model averages {means[no_rationale]:.2f} with no rationale,
    and {means[theory]:.2f} with the rationales from theory. The data rule out a gain above {theory.high:.2f},
    although there was {room:.2f} to gain. The model does read the metaphor: shown only the four paraphrases,
    it averages {means[options_only]:.2f}.

    **The two theories come apart.** Similarity changes the score by {similarity}, while QUD adds {qud:.2f}.
    Corrected for four tests, QUD's gain is borderline by forced choice ({qud_p}). It is significant if we
    count the model's written answers instead ({written_p}). So QUD may well help this model.

    **The evidence for one control is just as strong.** The subject-object control says only that the speaker
    is talking about the deadline, and is using *a cliff* metaphorically. That control adds {control:.2f}
    ({control_p}, corrected in the same way). QUD beats it by {lead}, which could be nothing. Not every added
    text helps, since the true non-explanation changes the score by {filler}.

    QUD and the subject-object control mostly lessen one mistake, which is to ignore the metaphor and pick a
    literal fact. The model does that for {literal[no_rationale]:.0%} of the metaphors with no rationale,
    {literal[qud]:.0%} with QUD and {literal[subject_object]:.0%} with that control. We compared QUD with the
    control, and counted these mistakes, after seeing the gains.
    """,
    means=smol_scores.mean(),
    theory=planned,
    room=4 - smol_scores["no_rationale"].mean(),
    similarity=page.number(named_gain("similarity").value),
    qud=named_gain("qud").value,
    qud_p=page.p_value(each[ml.CONDITIONS["qud"]].p),
    written_p=page.p_value(ml.bonferroni(named_gain("qud", method="generated"), len(RATIONALES)).p),
    control=named_gain("subject_object").value,
    control_p=page.p_value(each[ml.CONDITIONS["subject_object"]].p),
    filler=page.number(named_gain("non_explanation").value),
    lead=page.number(named_gain("qud", over="subject_object")),
    literal=(smol_scores == 2).mean(),
)

# %% [markdown]
# (cot-habit)=
# ## Curie's habit
#
# The options stand in a random order, so a model that reads them should use the four letters about equally.

# %% tags=["hide-input"]
letters = pd.concat(
    ml.pick(papers, f"letter_{letter}", ml.CONDITIONS).assign(Letter=letter) for letter in "abcd"
).query("name == 'text-curie-001'")
letters = letters.rename(columns={"series": "Prompt", "value": "Share of readable answers"})
charts.show(
    charts.bars(letters, "Share of readable answers", "Prompt", "Letter", stack=True),
    "The letters that Curie chose",
    "A divided bar for each prompt. The letter c has the largest part of each.",
)
habit = {
    prompt: ml.lookup(papers, "letter_c", prompt, name="text-curie-001")
    for prompt in ("non_explanation", "no_rationale", "qud")
}
page.say(
    "Curie answers “c” in {non_explanation} readable answers after a true non-explanation, in {no_rationale} "
    "with no rationale, and in {qud} with QUD. That is a habit of position, and it pulls the mean towards "
    "guessing. So a prompt could raise Curie's score just by loosening the habit.",
    **{prompt: f"{share.value * share.n:.0f} of {share.n:.0f}" for prompt, share in habit.items()},
)

# %% [markdown]
# (cot-familiarity)=
# ## Does a rationale help most with unfamiliar metaphors?
#
# The paper finds that DaVinci does better on familiar metaphors without a rationale, and not credibly so with
# one. It suggests, with caution, that rationales lessen the reliance on familiarity. One slope being credible
# and another not does not show that they differ. The claim is an *interaction*: the gain should fall as
# familiarity rises. So we regress each metaphor's gain on its familiarity, and look for a slope below zero.

# %% tags=["hide-input"]
interactions = corrected("familiarity_interaction")
show_tests(interactions, "The change in gain per point of familiarity", "Slope")
slope = from_theory("familiarity_interaction", "none", DAVINCI)
page.say(
    """
    For DaVinci and the two rationales from theory together, the gain falls by {fall:.2f} for each point of
    familiarity. That fall could be zero, and the data rule out one of more than {most:.2f}.

    Most estimates lean the way that the paper suggests. So does a further comparison, of theory with the
    controls in both models, whose slope is {further}. That slope just clears zero, as one of so many tests
    might by luck. The interaction is not established.
    """,
    fall=-slope.value,
    most=-slope.low,
    further=page.number(from_theory("familiarity_interaction", "controls", "all"), 4),
)

# %% [markdown]
# ## Model by model

# %% tags=["hide-input"]
paraphrase = ml.load_results("cot_paraphrase")
# A researcher's own rationale types follow the paper's, under their own names.
added = paraphrase.query("measure == 'appropriateness' and group not in @ml.CONDITIONS")["group"]
conditions = ml.CONDITIONS | {name: f"Own type: {name}" for name in added}
CHANCE = 2.5
MEAN = "Mean appropriateness (1 to 4)"
page.sources(paraphrase)

# %% [markdown]
# ### How good are the chosen paraphrases?
#
# A dot is the mean over a model's readable answers under one prompt, with its 95% interval; the dashed line
# is guessing. Models run from the smallest down to the largest, and any of unknown size come last.
# *Options only* withholds the metaphor, and shows how far the options alone give the answer away.

# %% tags=["hide-input"]
means = ml.pick(paraphrase, "appropriateness", conditions)
plain = ml.evidence(means, "katz", "generated").query("group == 'no_rationale'")
beats_guessing = ml.tally(plain, ml.beats_chance(plain, CHANCE))
charts.show(
    charts.by_model(means, MEAN, reference=CHANCE),
    "Appropriateness by model and prompt",
    f"Dots with intervals. With no rationale, the mean is above guessing for {beats_guessing}.",
)
page.say("With no rationale, the mean is significantly above guessing for {beats}.", beats=beats_guessing)
charts.show_apart(means, "appropriateness", MEAN, reference=CHANCE)

# %% [markdown]
# The next chart sets the same means against size. Only written answers are drawn, and only under the two
# theory-based prompts and the prompt with no rationale. The sizes of OpenAI's models are estimates.

# %% tags=["hide-input"]
sized = means.query("method == 'generated' and group in ['no_rationale', 'qud', 'similarity']")
best = plain.loc[plain["value"].idxmax()]
leader = f"With no rationale the best is {best['name']}, at {best['value']:.2f}"
charts.show(
    charts.by_size(sized, MEAN, reference=CHANCE),
    "Appropriateness by model size",
    f"Means against size. {leader}.",
)
page.say(
    "{leader}. The {count} models with full runs differ in their training too, so this is no scaling law.",
    leader=leader,
    count=plain["model"].nunique(),
)

# %% [markdown]
# ### Behind the means
#
# A mean near the middle could come from guessing, or from always picking a middling paraphrase. Each bar
# divides a model's readable answers by their score, and guessing would make four equal parts. Change the
# prompt to see whether the weight moves towards 4.

# %% tags=["hide-input"]
SCORES = {1: "1 opposite", 2: "2 literal", 3: "3 less apt", 4: "4 best"}
scores = pd.concat(
    ml.pick(paraphrase, f"score_{score}", conditions).rename(columns={"series": "Prompt"}).assign(series=name)
    for score, name in SCORES.items()
)
top = ml.evidence(scores, "katz", "generated").query("measure == 'score_4' and group == 'no_rationale'")
span = f"from {top['value'].min():.0%} to {top['value'].max():.0%}"
charts.show(
    charts.shares(scores, "Share of readable answers", menus=["Data", "Prompt"]),
    "The scores of the chosen paraphrases (after Figure 1)",
    f"A divided bar for each model. With no rationale, the share of best paraphrases runs {span}.",
)
page.say("With no rationale, the share of best paraphrases among written answers runs {span}.", span=span)

# %% [markdown]
# Those means and bars leave out the answers that name no option. Here is how many there were. A
# {term}`forced choice` always names one, so only written answers are drawn.

# %% tags=["hide-input"]
invalid = ml.pick(paraphrase, "invalid", conditions).query("method == 'generated'")
unread = ml.evidence(invalid, "katz", "generated")
worst = unread.loc[unread["value"].idxmax()]
most = (
    f"Unreadable answers reach {worst['value']:.0%}, for {worst['name']} under the prompt “{worst['series']}”"
)
charts.show(
    charts.by_model(invalid, "Unreadable answers", percent=True, filters=()),
    "Answers that name no option",
    f"Dots with intervals. {most}.",
)
page.say(
    "{most}. A mean that leaves out many answers describes only the metaphors on which the model kept to the "
    "format.",
    most=most,
)
no_mean = invalid[~invalid["run"].isin(means["run"])]
charts.show_apart(no_mean, "runs with no readable answer", "Unreadable answers", percent=True)

# %% [markdown]
# ### What does a rationale add?
#
# Each dot is the slope of an {term}`ordinal regression` that sets one prompt against the prompt with no
# rationale, and its line is the 95% {term}`credible interval`. Right of the dashed line, it helps. This is
# the paper's analysis, and it is not corrected. It treats the two prompts' answers as independent, so it can
# miss a gain that the paired tests above find.

# %% tags=["hide-input"]
effects = ml.pick(paraphrase, "condition_effect", conditions).query("group != 'options_only'")
counted = ml.evidence(effects, "katz", "generated")
theory = counted[counted["group"].isin(["qud", "similarity"])]
controls = counted.query("group in ['non_explanation', 'subject_object']")
helps = ml.tally(theory, theory["low"] > 0, "comparisons")
charts.show(
    charts.by_model(effects, "Slope against no rationale (log odds)", reference=0),
    "The effect of each prompt",
    f"Dots with intervals. A QUD or similarity rationale credibly helps in {helps}.",
)
page.say(
    "Among written answers, the interval lies above zero in {helps} for QUD and similarity, and in "
    "{controls} for the controls. A missing dot means that the answers were too few, or too alike, to fit "
    "a slope.",
    helps=helps,
    controls=ml.tally(controls, controls["low"] > 0, "comparisons"),
)

# %% [markdown]
# ### Do familiar metaphors score higher?
#
# A model that only recalls metaphors should do better on those that people rate as familiar. Here the slope
# is per point of familiarity, so right of the dashed line familiar metaphors score higher. The printed
# slopes came from a table in which some metaphors had another's rating, so they differ from the recomputed
# ones: see {doc}`/chapters/audit`.

# %% tags=["hide-input"]
familiar = ml.pick(paraphrase, "familiarity_effect", conditions).query("group != 'options_only'")
fitted = ml.evidence(familiar, "katz", "generated")
without, with_theory = fitted.query("group == 'no_rationale'"), fitted.query("group in ['qud', 'similarity']")
favoured = ml.tally(without, without["low"] > 0)
charts.show(
    charts.by_model(familiar, "Slope per point of familiarity (log odds)", reference=0),
    "The effect of familiarity",
    f"Dots with intervals. With no rationale, familiar metaphors credibly score higher for {favoured}.",
)
page.say(
    "With no rationale, familiar metaphors credibly score higher for {favoured}. With a QUD or similarity "
    "rationale they do in {still}.",
    favoured=favoured,
    still=ml.tally(with_theory, with_theory["low"] > 0, "fits"),
)

# %% [markdown]
# ```{self-check} A model beats guessing with a rationale, but not without one. Has the rationale helped?
# - [ ] Yes: one result is significant and the other is not.
#   - Not necessarily: two means can fall either side of a threshold and still be close together.
# - [x] That needs a test of one prompt against the other.
#   - Yes. That is the gain at the top of this page.
# - [ ] No: a model that guesses without a rationale cannot use one.
#   - It might. The two tests against guessing do not settle it either way.
# ```
#
# ## Every value

# %% tags=["hide-input"]
page.values(
    {
        "Mean appropriateness": means,
        "Answers with that score (%)": scores.assign(series=scores["Prompt"] + ", " + scores["series"]),
        "Unreadable answers (%)": invalid,
        "Gain over no rationale": ml.pick(paraphrase, "paired_gain", conditions),
        "Slope against no rationale": effects,
        "Slope of familiarity": familiar,
    },
    "The paraphrase study for every model",
)

# %% [markdown]
# ## The limits of this evidence
#
# The models are few, and only SmolLM2-1.7B both writes rationales and has room to improve. Flan-T5-base has
# room too, but it reads the worked rationales and then writes only a letter, so it does not reason first.
# Choosing among four paraphrases is easier than explaining a metaphor, and the options themselves hold clues.
# Unreadable answers are left out, so two prompts may be scored on different metaphors. "Credibly" means that
# one 95% interval excludes zero, with no correction. The code that takes the two rationales together is in
# {doc}`/chapters/methods/pooled`.
#
# All these models reason only because the prompt shows them how. Newer models are trained to reason before
# they answer. Does that help with a metaphor? {doc}`The next chapter </chapters/beyond/thinking>` tries one.
#
# ## The models

# %% tags=["remove-input"]
page.models("cot_paraphrase")

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Conclusion
#
# We began with three sentences. *The northern shore is a cliff* is literal, *The looming deadline is a cliff*
# is a metaphor, and *The silver teaspoon is a cliff* is nonsense. A reader sees the difference at once. Does
# a language model?
#
# **The answer depends on how we measure the model, and simple facts about words can explain much of what
# looks like understanding.** This page makes that argument in five steps. After the argument, [a
# ledger](#the-ledger-of-the-papers-claims) checks the claims of the two papers that this book repeats.
#
# Each step has cards that sum up the evidence. A card's *interval* is the range of values that fit the data,
# allowing for the luck of which sentences were used. We normally give a 95% interval, and a wider one for
# some results that were among several comparisons.
#
# ## What a model expects
#
# A model predicts the next word, so we can ask how surprised it is by *cliff*. In pairs like ours, the last
# word is usually a greater surprise in the metaphor than in the literal sentence. That result is firm, but it
# needs no understanding. It could arise just because words like *shore* and *cliff* often appear together,
# while *deadline* and *cliff* seldom do.
#
# Scores for whole sentences are less firm. In one collection of sentences, most of our left-to-right models
# show no clear difference {ref}`once the first word is scored too <rq1-convention>`.
#
# In real text, fresh metaphors are more surprising than stale ones. But they also use rarer words, and rarity
# is the better guide to freshness. A sentence that prepares for the last word makes a metaphor much less
# surprising. But it helps the literal sentence too, and a gap remains.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

for question in ("rq1", "novelty", "context"):
    page.headline(question)

# %% [markdown]
# ## What a model distinguishes
#
# Nonsense is usually more surprising still. But surprise seldom puts all three sentences in the right order,
# so we looked at the numbers inside a model. We trained a small program, called a *classifier*, to find
# metaphors in those numbers. It found nearly all of them, but it also took nonsense for a metaphor. So the
# model registers that the words do not fit. We have not shown that it registers whether they make sense.

# %% tags=["remove-input"]
page.headline("probe")
page.say(
    "There is also a case for the models. One of the papers simply asked {models:.0f} large models to label "
    "each sentence as literal, metaphor or nonsense. They got {right} of the labels right, where guessing "
    "gets a third. But in those sentences even the first word is a good clue to the label. "
    "{ref}`See the evidence <rq1-asked>`.",
    models=ml.finding("asked", "models", data="jankowiak").value,
    right=page.percent(ml.finding("asked", "accuracy", data="jankowiak"), digits=0),
)

# %% [markdown]
# ## How a model interprets
#
# To understand the metaphor is to see that a deadline ends a project as a cliff ends a plateau. Exams test
# that ability with analogies. We can take a model's answer to be the option that surprises it least, or we
# can ask the model to choose. The first test puts the metaphors a little behind the literal analogies, and
# the second puts them a little ahead, though either gap alone could be luck. The first test also rewards
# options with rare words.
#
# We also had models choose between two meanings of a figure of speech. Changing the figure usually moves a
# model towards the right meaning, but often not far enough for it to choose that meaning. In both tasks, a
# model might succeed just by knowing which words go together. That is called *word association*, and we could
# not rule it out.
#
# The wording of a question matters too. In each of four tests, we asked a model the same question in eight
# ways. In three tests, the model beat guessing under every wording. In the fourth, it did so under only one.

# %% tags=["remove-input"]
for question in ("rq2", "association", "meaning", "wording"):
    page.headline(question)

# %% [markdown]
# ## Whether a model reasons
#
# A model can write "a cliff is dangerous, so the deadline is dangerous" before it answers. Examples led the
# second paper's two models, and one of ours, to write such text. None showed a clear gain overall. One kind
# of reasoning may help a little, but so may text that only points out the metaphor. Another model was trained
# to think first, and it does choose much better when it thinks. Without thinking, that model often ignores
# the metaphor and picks a literal fact. So its score depends on a switch, as well as on what it knows.
#
# Does the answer follow from the reasoning? We edited one model's reasoning to find out. When we made its
# last line say the opposite, the model picked the worst answer much more often, though it had nothing to
# copy. So the meaning of the reasoning matters. But the model may only be linking similar words, and about
# half of its choices stayed the same.

# %% tags=["remove-input"]
for question in ("cot", "thinking", "rationale"):
    page.headline(question)

# %% [markdown]
# ## What a model writes
#
# Every test so far gave the model someone else's metaphor. The last test gives it only a beginning, such as
# *The looming deadline is*, and compares its endings with people's. Once more, the result depends on how we
# measure. A setting called the *temperature* controls how freely a model picks its words. That setting
# decides whether the model repeats itself more than people do.

# %% tags=["remove-input"]
page.headline("writing")

# %% [markdown]
# ## What to take away
#
# When you next read that a model understands metaphor, ask three questions.
#
# 1. **What would a rule with no model score?** Word frequency, sentence length and even the first word of a
#    sentence all beat guessing on at least one of the tests in this book.
# 2. **Does the result survive another way of measuring?** Measuring a model's surprise can give one result,
#    and asking the model another. Even two ways of adding up the surprise can disagree.
# 3. **Would nonsense give the same result?** Without the teaspoon, a test cannot tell a grasp of metaphor
#    from a dislike of odd sentences.
#
# None of this shows that models *fail* to understand metaphor. In several tests, they did far better than any
# simple rule that we tried. But a good score on one test proves less than it seems to.
#
# ## The limits
#
# - **Our own models are small.** The largest has three billion parameters, and the papers' models are
#   those of 2024 and before. An interval over sentences says nothing about other models.
# - **The sentences are few and narrow.** Most are short, English and made for the laboratory or the
#   examination hall. Models may have met them in training.
# - **Most prompts have one wording.** We tried other wordings for only two tasks, and only on small models.
# - **Much of our analysis followed the data.** We reanalysed the papers knowing their results. We planned
#   each of our own experiments before we ran it, but we had often seen a trial run. And several cards lead
#   with a number that we chose after seeing the results.
# - **We read one version of each paper.** {doc}`The audit </chapters/audit>` says which.
#
# ## The ledger of the papers' claims
#
# The papers' tables can be reproduced from the outputs that their authors released, with the exceptions that
# {doc}`the audit </chapters/audit>` lists. The ledger asks whether those numbers support the papers' claims.
#
# Each claim is in our words. A claim *holds* if the intervals support all of it, and *holds in part* if they
# support some of it. *Not established* does not mean false. It means that these data cannot tell. A *point*
# is a percentage point, so 45% is 5 points above 40%.
#
# ### Boisson et al. (2024)
#
# This paper released its models' scores for a set of exam analogies, and for two collections of matched
# sentences. The collections are named after their authors, Cardillo and Jankowiak. The paper tests a model in
# two ways. One is {term}`perplexity`, which is the model's surprise at a text. The other is to ask the model.

# %% tags=["remove-input"]
PENALTY, NONSENSE = "metaphor/literal", "anomaly/metaphor"
BADGES = {
    "holds": '<b class="ml-verdict ml-holds">✓ holds</b>',
    "holds in part": '<b class="ml-verdict ml-in-part">◐ holds in part</b>',
    "not established": '<b class="ml-verdict ml-not-established">? not established</b>',
}
verdicts = {}


def claim(words, supported, grounds, evidence, **values):
    """Show a claim with its verdict. `supported` says whether an interval bears out each of its parts."""
    verdicts[words] = "holds" if all(supported) else "holds in part" if any(supported) else "not established"
    link = f"{{ref}}`See the evidence <{evidence}>`."
    page.say(
        f'<div class="ml-claim">\n\n{BADGES[verdicts[words]]} **{words}**\n\n{grounds} {link}\n\n</div>',
        **values,
    )


def penalty(data, group=PENALTY):
    return ml.finding("penalty", "higher", group, data=data, variant="raw")


cardillo, jankowiak = penalty("cardillo"), penalty("jankowiak")
gap = ml.bonferroni(ml.finding("lead", "lead", variant="perplexity"), comparisons=3)
claim(
    "Judged by perplexity, models treat metaphors differently from literal language, in sentences and in "
    "analogies.",
    [cardillo.low > 0.5, jankowiak.low > 0.5, gap.low > 0],
    "With sentences they do. The metaphor is the more surprising sentence in {cardillo} of Cardillo's pairs, "
    "and in {jankowiak:.0%} of Jankowiak's. With analogies the data cannot tell. All {models:.0f} models "
    "together solve {literal:.0%} of the literal ones and {metaphor:.0%} of the metaphoric ones, which is a "
    "gap of {gap} points.",
    "rq1-whole-sentences",
    cardillo=page.percent(cardillo, digits=0),
    jankowiak=jankowiak.value,
    models=ml.finding("lead", "models", variant="perplexity").value,
    gap=page.points(gap),
    **{
        kind: ml.finding("lead", "accuracy", kind, variant="perplexity").value
        for kind in ("literal", "metaphor")
    },
)

overall, within = (ml.finding("size", "lead", variant=fit) for fit in ("overall", "within families"))
claim(
    "Larger models narrow the gap between literal and metaphoric analogies.",
    [overall.high < 0, within.high < 0],
    "The estimate leans that way, but the change could be zero. In a model ten times as large, the gap "
    "changes by {overall} points.",
    "rq2-size",
    overall=page.points(overall),
)

solved = ml.finding("size", "accuracy", "metaphor", variant="within families")
ordered = ml.finding("size", "higher", NONSENSE, variant="within families")
claim(
    "Larger models are better at telling a metaphor from a wrong analogy.",
    [solved.low > 0, ordered.low > 0],
    "Take two models of one family, the second ten times the size of the first. On the metaphoric analogies, "
    "the second model scores {solved} points higher.",
    "rq2-size",
    solved=page.points(solved),
)

asked = ml.bonferroni(ml.finding("like_perplexity", "lead"), comparisons=3)
claim(
    "When they are asked, large models find metaphoric analogies no harder than equally surprising literal "
    "ones.",
    [asked.high < 0.02],
    "Among equally surprising questions, the gap is {gap} points. A gap below zero means that the models do "
    "better on the metaphoric ones. So the metaphors are no harder. They may even be easier, but we added "
    "this test late, and its interval only just excludes zero.",
    "rq2-like-perplexity",
    gap=page.points(asked),
)

nearer, confused = penalty("jankowiak", "nearer anomaly"), ml.finding("asked", "confusions", "MA minus LM")
claim(
    "Models tend to put a metaphor nearer to nonsense than to literal language, even when asked.",
    [nearer.low > 0.5, confused.low > 0],
    "When they are asked, they do. They confuse a metaphor with nonsense more often than with a literal "
    "sentence, by {confused} points. By perplexity they do not: the metaphor is nearer "
    "to the nonsense in only {nearer:.0%} of Jankowiak's sets. The paper finds otherwise in a third "
    "collection, whose scores were not released.",
    "rq1-asked",
    confused=page.points(confused),
    nearer=nearer.value,
)

# %% [markdown]
# ### Prystawski et al. (2022)
#
# This paper asks two GPT-3 models, the large DaVinci and the smaller Curie, to choose among four paraphrases
# of a metaphor. The paraphrases score from 1 to 4, so guessing averages 2.5.

# %% tags=["remove-input"]
CURIE, DAVINCI = "openai/text-curie-001", "openai/text-davinci-002"
results = ml.load_results("cot_paraphrase", own=False).query("source == 'Recomputed'")
large, small = (ml.lookup(results, "appropriateness", "no_rationale", model=one) for one in (DAVINCI, CURIE))
claim(
    "With no reasoning, the larger GPT-3 model chooses well, and the smaller about as well as guessing.",
    [large.low > 3, small.low < 2.5 < small.high],
    "DaVinci averages {large}, and Curie averages {small}.",
    "cot-gain",
    large=page.number(large),
    small=page.number(small),
)


def gains(against):
    found = (ml.finding("rationales", "paired_gain", f"theory/{against}", one) for one in (CURIE, DAVINCI))
    return [ml.bonferroni(gain, comparisons=2) for gain in found]


curie, davinci = gains("none")
claim(
    "Reasoning that follows a theory of metaphor can improve GPT-3's choice of paraphrase.",
    [curie.low > 0 or davinci.low > 0],
    "It may. Curie gains {curie}, which is borderline. The claim would hold for Curie alone, but we widened "
    "the interval because two models were tried, and we decided that after seeing the result. DaVinci has "
    "little room to improve, and its score changes by {davinci}.",
    "cot-gain",
    curie=page.number(curie),
    davinci=page.number(davinci.value),
)
curie, davinci = gains("controls")
claim(
    "Such reasoning helps because of its theory, which leads a model to infer what a metaphor is about.",
    [curie.low > 0 or davinci.low > 0],
    "If so, it should beat text that adds words and explains nothing. Against such text, Curie gains {curie} "
    "and DaVinci gains {davinci}. Both gains could be zero.",
    "cot-gain",
    curie=page.number(curie),
    davinci=page.number(davinci.value),
)
interaction = ml.finding("rationales", "familiarity_interaction", "theory/none", DAVINCI)
claim(
    "Written reasoning might make DaVinci rely less on a metaphor's being familiar.",
    [interaction.high < 0],
    "The paper offers this idea with caution. If it is right, the gain from reasoning should fall as people "
    "rate a metaphor more familiar. With each step of that rating, the gain changes by {slope}, which could "
    "be no change.",
    "cot-familiarity",
    slope=page.number(interaction),
)

# %% [markdown]
# ### What the papers did not report
#
# We found these things by looking at the papers' data, so they await a test on new sentences.

# %% tags=["remove-input"]
habit = ml.lookup(results, "letter_c", "no_rationale", model=CURIE)
page.say(
    """
    - **Perplexity favours options with rare words.** Among an analogy's four wrong options, the one with
      the rarest words gets the lowest perplexity {rarest:.1%} of the time, where chance would give 25%.
      {ref}`See the evidence <rq2-rarity>`.
    - **Jankowiak's sentences give themselves away by their first word.** Of the {literal.n} literal
      sentences, {literal.value:.0f} open with *this*, *that* or a similar word. Only {metaphor.value:.0f} of
      the metaphors do. {ref}`See the evidence <rq1-first-words>`.
    - **Few of the metaphoric analogies are clear cases.** Four people labelled the analogies. Of the
      {agreed.n} that count as metaphors, only {agreed.value:.0f} got that label from all four.
      {ref}`See the evidence <rq2-annotators>`.
    - **Curie has a favourite letter.** With no reasoning, it picks option “c” in {habit} answers. A prompt
      could help Curie just by loosening that habit. {ref}`See the evidence <cot-habit>`.
    """,
    rarest=ml.finding("rarity", "rarest_wrong", variant="perplexity").value,
    **{
        label: ml.finding("first_word", "sentences", label, "", variant="demonstrative")
        for label in ("literal", "metaphor")
    },
    agreed=ml.finding("annotators", "unanimous", "metaphor", ""),
    habit=f"{habit.value * habit.n:.0f} of {habit.n:.0f}",
)

# %% [markdown]
# What would you test next? {doc}`The field around these papers </foundations/field>` shows other ways in, and
# {doc}`the tutorial </manual/tutorial>` shows how to put a question of your own.

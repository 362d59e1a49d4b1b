# ---
# jupyter:
#   answers: association
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_association
# ---

# %% [markdown]
# # Relation or association?

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "openai-community/gpt2"  # The plan names this model.


def found(measure: str, method: str, group: str = "all") -> ml.Estimate:
    """Look up one of the named model's stored results."""
    stored = ml.load_summaries("beyond_association", own=False)
    return ml.lookup(stored, measure, group, method=method, model=NAMED)


def solved(method: str) -> float:
    """Return the share of all questions that the named model solves by this method."""
    return found("accuracy", method).value


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("association")`."""
    return page.Card(
        question=(
            "Could word association alone solve “cliff is to plateau what deadline is to project”, with no "
            "grasp of the relation?"
        ),
        answer=(
            "That depends on how we score the options. Judged by its surprise, GPT-2 solves "
            f"{solved('intact'):.0%} of exam analogies. "
            f"It solves {solved('one_word'):.0%} when it sees only one word of the first pair, "
            f"and {solved('borrowed'):.0%} when an unrelated pair replaces both words. Picking the option "
            f"with the rarest words, with no model, also solves {solved('rarest'):.0%}."
        ),
        estimate=found("one_word_gain", "borrowed"),
        form=page.points,
        meaning="points are gained by showing one word in place of an unrelated pair. That could be luck.",
        units="{n} questions",
        caveat=(
            "A second score discounts options that are likely after any pair. By that score, one word does "
            f"about as well as both ({solved('one_word_calibrated'):.1%} against "
            f"{solved('intact_calibrated'):.1%}), so association may explain GPT-2's success after all."
        ),
        section="association-staircase",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_association"))
results = ml.load_comparable("beyond_association")
accuracy = results.query("measure == 'accuracy' and group == 'all'")

# %% [markdown]
# "The looming deadline is a cliff" rests on an analogy: *cliff is to plateau what deadline is to project*.
# In each pair, the first thing is the abrupt end of the second. {doc}`RQ2 </rq2/perplexity>` counts such an
# analogy as solved if the right option has a lower {term}`perplexity` than four wrong ones, such as *teaspoon
# is to saucer*.
#
# A model could manage that without comparing any relations. The word *cliff* alone might make *deadline* a
# little more likely, because the two words turn up in the same texts. That is word association. Or the right
# option might win whatever comes before it. To tell these apart, we hide the first pair and then give it back
# a piece at a time, on all the questions of {term}`SAT*`.
#
# (association-staircase)=
# ## A staircase from guessing to the full question

# %% tags=["remove-input"]
OPTION = "what deadline is to project"
# Each step has its method, its title, what can help there, and what the model reads.
STEPS = [
    ("chance", "Guess", "One option in five is right.", "<i>No model reads anything.</i>"),
    (
        "rarest",
        "Pick the rarest words",
        "A table of word counts is enough.",
        "<i>No model reads anything.</i>",
    ),
    ("no_words", "Hide both words", "Only the option can help.", f"<b>this</b> is to <b>that</b> {OPTION}"),
    (
        "borrowed",
        "Borrow a pair",
        "It comes from another question.",
        f"<b>gills</b> is to <b>fish</b> {OPTION}",
    ),
    (
        "one_word",
        "Show one word",
        "Now association can help.",
        f"<b>cliff</b> is to <b>that</b> {OPTION}<br><b>this</b> is to <b>plateau</b> {OPTION}",
    ),
    (
        "intact",
        "Show both words",
        "Now the relation can help.",
        f"<b>cliff</b> is to <b>plateau</b> {OPTION}",
    ),
]
shares = {method: 1 / 5 if method == "chance" else solved(method) for method, *_ in STEPS}
steps = "".join(
    f'<div class="step"><p><b>{title}</b> {helps}</p><div class="box stack"><span>{read}</span>'
    f'<b class="bar {"metaphor" if method == "intact" else ""}" '
    f'style="--size: {0.95 * shares[method] / max(shares.values()):.3f}">{shares[method]:.1%}</b>'
    "</div></div>"
    for method, title, helps, read in STEPS
)
page.say(
    f'<figure class="ml-diagram"><div class="stack" style="gap: 0.7rem">{steps}</div>'
    "<figcaption>The share of SAT* questions "
    "that are solved at each step, by GPT-2's perplexity from the third step on. The bars are the real "
    "results, and start from zero. The sentences are our own example.</figcaption></figure>"
)
page.say(
    """
    Read the staircase from the top. GPT-2 beats guessing even when it cannot see the question, but it then
    does no better than the rule that picks the rarest words. {ref}`Perplexity favours rare words
    <rq2-rarity>`, and this exam's right options tend to have them. A borrowed pair gives about the same
    result as *this* and *that*, so the odd wording of those placeholders does no visible harm.

    The step that measures association is the fifth. One word adds {gain} points over a borrowed pair, which
    is the main measure of {doc}`our follow-up plan </beyond/plan>`. The true gain could be zero, and the data
    rule out a gain of more than {most} points. Showing both words adds another {both} points, and that gain
    is clearly above zero.

    Our first plan had another main measure: how much of GPT-2's accuracy above chance remains with one word.
    That share is {kept}. We changed the measure after seeing that {kept_blind} remains even with both words
    hidden, so the share cannot all be due to association.
    """,
    kept=page.percent(found("retained", "one_word"), digits=0),
    kept_blind=page.percent(found("retained", "no_words").value, digits=0),
    gain=page.points(found("one_word_gain", "borrowed").value),
    most=page.points(found("one_word_gain", "borrowed").high),
    both=page.points(found("loss", "one_word").value),
)
SHOWN = {
    "no_words": "Neither word",
    "borrowed": "A borrowed pair",
    "one_word": "One word at a time",
    "intact": "Both words",
}
title = "The steps in each model, by perplexity (chance is dashed)"
charts.show_estimates(accuracy, "method", SHOWN, title, "Accuracy", 0.2, percent=True)

# %% [markdown]
# The two sizes of Pythia also gain little from one word, and more from both. Unlike GPT-2, they are close to
# chance when they cannot see the question.
#
# (association-scores)=
# ## Another score tells another story
#
# Perplexity mixes two things: how well an option fits the question, and how likely the option is anyway. A
# {term}`calibrated` score keeps only the first. It asks how much more probable the option becomes when the
# first pair takes the place of "this is to that" {cite:p}`holtzman2021`. We also try the plain *summed*
# score, which takes the most probable option and does not average over its tokens.

# %% tags=["hide-input"]
RESCORED = {
    f"{control}_{score}": f"{score.capitalize()}: {SHOWN[control].lower()}"
    for score in ("summed", "calibrated")
    for control in ("borrowed", "one_word", "intact")
}
title = "The same steps under two other scores (chance is dashed)"
charts.show_estimates(accuracy, "method", RESCORED, title, "Accuracy", 0.2, percent=True)
page.say(
    """
    Under both scores, GPT-2 with a borrowed pair falls back to about chance, as it should: it solves
    {summed:.0%} and {borrowed:.0%}. So its success without the question came from averaging over tokens.

    With that accident gone, association shows. Under the calibrated score, one word lifts GPT-2 from
    {borrowed:.1%} to {one:.1%}, a gain in points of {gain}. Showing both words brings it only to {both:.1%},
    and the data rule out a further gain of more than {most} points. Under the summed score, one word adds
    {summed_one} points and both words add another {summed_both}.
    """,
    summed=solved("borrowed_summed"),
    borrowed=solved("borrowed_calibrated"),
    one=solved("one_word_calibrated"),
    gain=page.points(found("one_word_gain", "borrowed_calibrated")),
    both=solved("intact_calibrated"),
    most=page.points(found("loss", "one_word_calibrated").high),
    summed_one=page.points(found("one_word_gain", "borrowed_summed").value),
    summed_both=page.points(found("loss", "one_word_summed").value),
)

# %% [markdown]
# ## What follows
#
# Whether GPT-2 seems to use the relation depends on the instrument. By perplexity, its success is partly a
# taste for rare words and partly something that needs both words. By the calibrated score, which solves about
# as many questions, single words give most of the success, and perhaps all of it. So beating one in five is
# no proof that a model has compared two relations.
#
# There are three limits to this. The comparisons under the two other scores were planned, but they are not
# the main measure, and are not corrected for one another. The control with one word averages two sentences,
# which may steady its scores and so flatter it. And these are small models. The paper's largest models solve
# many more questions, and may well use the relation.
#
# ## The next question
#
# We hid a part of the question to see whether the model's answer needed that part. The same trick works on a
# model's own reasoning. If we change what a model has written on the way to its answer, does the answer
# change too? {doc}`The next chapter </chapters/beyond/rationale>` tries it.
#
# ## Results for each model

# %% tags=["hide-input"]
page.models("beyond_association")

# %% [markdown]
# Each page shows the method's code, and every trial. `metaphorlib run beyond_association --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

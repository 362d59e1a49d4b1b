# ---
# jupyter:
#   answers: meaning
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_meaning
# ---

# %% [markdown]
# # What does it mean?

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("meaning")`."""
    stored = ml.load_summaries("beyond_meaning", own=False)
    share = ml.lookup(stored, "accuracy", "asked", method="forced", model=NAMED)
    return page.Card(
        question="Can a model choose what a figure of speech means?",
        answer=(
            "Better than chance, and far worse than people. For SmolLM2-1.7B, the largest model that we ran, "
            "asking works about as well as reading its probabilities. The smaller ones do no better than "
            "guessing when asked."
        ),
        estimate=share,
        form=page.percent,
        meaning="of its choices between two meanings are right. A coin would give 50%.",
        units="{n} pairs of questions",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_meaning"))
results = ml.load_comparable("beyond_meaning")
stored = ml.load_summaries("beyond_meaning", own=False)
named = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# Noticing a metaphor is not understanding it. {doc}`Fig-QA </foundations/corpora>` {cite:p}`liu2022` asks for
# the meaning, in pairs that a model cannot solve by liking one ending. This pair is our own:
#
# | The figure | The plan was sturdy. | The plan was flimsy. |
# |---|---|---|
# | The plan was as solid as a bank vault. | right | wrong |
# | The plan was as solid as a soap bubble. | wrong | right |
#
# A model can answer in two ways. We can read the probability that it gives each ending, in the three ways of
# {doc}`the choice design </choice>`. Or we can show it both, and ask. {doc}`The plan </beyond/plan>` compares
# those on one seeded sample of pairs.
#
# ## Probability against asking

# %% tags=["hide-input"]
PEOPLE = 0.944  # Liu et al. (2022), on the test split
METHODS = {
    "summed": "Summed probability",
    "per_token": "Per token",
    "calibrated": "Calibrated",
    "generated": "Written answer",
    "forced": "Forced choice",
}
asked = results.query("measure == 'accuracy' and group == 'asked'")
title = f"Accuracy on a sample of {asked['n'].max()} pairs (people's is dashed)"
charts.show_estimates(asked, "method", METHODS, title, "Accuracy", PEOPLE, percent=True)
habits = stored.query("measure == 'first' and method == 'forced' and size < 1e9")["value"]
page.say(
    """
    Chance is a half. People reach {people} on the paper's test split, where the paper puts GPT-2 near 54%. We
    use its development split.

    For SmolLM2-1.7B, the forced choice less the calibrated probability is {gain} points, so neither is
    clearly the better. It picks the first option in {first} of its forced choices. The smaller models' forced
    choices are at chance, since each gives one position in at least {habit} of them. A written answer that
    names no option is wrong, which puts both of them below chance.

    SmolLM2-1.7B's stored *written* answers were read by an older, more lenient rule than the other models'.
    Today's rule could leave some of them unread, and so lower that one figure. Its forced choices and its
    probabilities need no such rule, and this page's answer rests on those.
    """,
    people=page.percent(PEOPLE),
    gain=page.points(ml.lookup(named, "gain", "asked", method="forced")),
    first=page.percent(ml.lookup(named, "first", "asked", method="forced").value),
    habit=page.percent((habits - 0.5).abs().min() + 0.5, 0),
)

# %% [markdown]
# ## Taken by the pair, they know more
#
# A model may prefer *sturdy* after both figures, and yet prefer it more strongly after the vault. It then
# gets one question wrong, though the figure has moved it the right way. We call such a pair *ordered*. Chance
# is again a half.

# %% tags=["hide-input"]
ordered = results.query("measure == 'ordered'")
whole = ordered[(ordered["group"] == "asked") | ordered["whole"]]
GROUPS = {"asked": "The sample", "all": "All pairs"}
charts.show_estimates(whole, "group", GROUPS, "Pairs that are ordered", "Share of pairs", 0.5, percent=True)
gpt2 = stored.query("model == 'openai-community/gpt2'")
page.say(
    """
    On all {pairs} pairs, GPT-2 answers {summed} of the questions by summed probability, {per_token} per token
    and {calibrated} calibrated. Yet it orders {ordered} of the pairs. So its low accuracy hides a real
    sensitivity to the figure. That need not be understanding: *vault* may simply go with *sturdy*.
    """,
    pairs=ml.lookup(gpt2, "ordered").n,
    ordered=page.percent(ml.lookup(gpt2, "ordered")),
    **{name: page.percent(ml.lookup(gpt2, "accuracy", method=name).value) for name in list(METHODS)[:3]},
)

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_meaning --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

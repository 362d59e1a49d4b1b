# ---
# jupyter:
#   answers: rationale
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_rationale
# ---

# %% [markdown]
# # A control: does the rationale matter?

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rationale")`."""
    stored = ml.load_summaries("beyond_rationale", own=False)
    share = ml.lookup(stored, "changed", "swapped", model=NAMED)
    return page.Card(
        question="Does the reasoning that a model writes cause its answer?",
        answer=(
            "In part. SmolLM2-1.7B mostly follows reasoning that ends in the wrong answer. But given "
            "reasoning about a different metaphor, it mostly chooses just as it did before."
        ),
        estimate=share,
        form=lambda value: page.percent(value, digits=0),
        meaning="of its choices change when it is given its reasoning about another metaphor.",
        units="{n} metaphors",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_rationale"))
results = ml.load_comparable("beyond_rationale")
stored = ml.load_summaries("beyond_rationale", own=False)
named = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# {cite:t}`prystawski2022` had a model write a rationale and then choose a paraphrase. That the one comes
# first does not show that it causes the other. The model might have chosen just the same after any text.
#
# So we let it write its rationale, and tamper with that before it chooses, as {doc}`the plan </beyond/plan>`
# says. The paper's GPT-3 models can no longer be run, so this says nothing direct about them.
#
# | The model is given | If the rationale is the cause |
# |---|---|
# | Only its first line, or none of it | Some choices change, and scores fall |
# | Its rationale for another metaphor | The same, or more so |
# | Its rationale, ending in the worst paraphrase | It picks that paraphrase |
#
# ## Does the choice follow?

# %% tags=["hide-input"]
CONDITIONS = {
    "own": "Its own",
    "cut": "Cut short",
    "none": "None",
    "swapped": "Another's",
    "contradicted": "Contradicted",
}
title = f"Choices that change with the rationale, for a sample of {results['n'].max()} metaphors"
charts.show_estimates(
    results.query("measure == 'changed'"), "group", CONDITIONS, title, "Changed", percent=True
)
scores = results.query("measure == 'appropriateness'")
charts.show_estimates(
    scores, "group", CONDITIONS, "Scores from 1 to 4 (guessing is dashed)", "Mean score", 2.5
)
page.say(
    """
    With its own rationale, SmolLM2-1.7B averages {own}. Another metaphor's rationale costs it {swapped}, and
    having none costs it {none}. Both could be zero, and it chooses well without one. Yet when the rationale
    ends in the worst paraphrase, it picks that in {worst} of cases, against {usual} otherwise.

    *Exploratory:* the smaller models give one letter in at least {habit} of their choices, after their own
    rationales. A change in them is mostly a change of favourite letter, and shows little.
    """,
    own=page.number(ml.lookup(named, "appropriateness", "own")),
    **{name: page.number(ml.lookup(named, "loss", name)) for name in ("swapped", "none")},
    worst=page.percent(ml.lookup(named, "worst", "contradicted"), 0),
    usual=page.percent(ml.lookup(named, "worst", "own").value, 0),
    habit=page.percent(
        stored.query("measure == 'commonest' and group == 'own' and size < 1e9")["value"].min(), 0
    ),
)

# %% [markdown]
# ## What follows
#
# A choice that follows the rationale shows that the model reads it. That is less than reasoning: the last
# line often shares words with one option, and the model may just be matching those. A borrowed rationale is
# also nonsense in its new place, which may upset a choice by itself.
#
# One choice was made after seeing the two smaller models' results: the words that lead into the answer are
# the same in every condition. It made little difference to them.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_rationale --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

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
# # A control: word association alone

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "openai-community/gpt2"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("association")`."""
    stored = ml.load_summaries("beyond_association", own=False)
    share = ml.lookup(stored, "retained", method="one_word", model=NAMED)
    return page.Card(
        question="Does a model need the relation between A and B to solve an analogy?",
        answer=(
            "Only in part. GPT-2 is not far above chance, and much of that lead remains when it is never "
            "shown the two words together."
        ),
        estimate=share,
        form=lambda value: page.percent(value, digits=0),
        meaning="of its lead over chance remains when it sees one of the two words at a time.",
        units="{n} questions",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_association"))
results = ml.load_comparable("beyond_association")
stored = ml.load_summaries("beyond_association", own=False)
gpt2 = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# {doc}`RQ2 </rq2/perplexity>` counts an analogy as solved if its right option has the lowest
# {term}`perplexity`. A model could manage that without comparing any relations. The right pair may be a more
# natural pair than the wrong ones, or its words may be associated with those of the question.
#
# So we hide the relation, as {doc}`the plan </beyond/plan>` says. The example is our own.
#
# | Shown | The model scores | What can still help |
# |---|---|---|
# | Both words | gills is to fish what lungs is to mammal | Everything |
# | One at a time | gills is to *that* what…, and *this* is to fish what… | Association with either word |
# | Neither | *this* is to *that* what lungs is to mammal | The option alone |
#
# ## Much of the lead remains

# %% tags=["hide-input"]
SHOWN = {"intact": "Both words", "one_word": "One at a time", "no_words": "Neither"}
accuracy = results.query("measure == 'accuracy' and group == 'all'")
charts.show_estimates(accuracy, "method", SHOWN, "SAT* questions solved", "Accuracy", 0.2, percent=True)
page.say(
    """
    Chance, the dashed line, is one in five. Seeing the two words together does help GPT-2, by {loss} points
    over seeing one at a time. But with neither word it still solves {blind}, which keeps {kept} of its lead.
    The options alone give some answers away.

    *Exploratory:* on the metaphoric questions, seeing both words adds {metaphor} points, and on the literal
    ones {literal}. So only the literal questions show that GPT-2 uses the relation. The metaphoric ones are
    fewer, and their interval leaves room for a gain too.
    """,
    loss=page.points(ml.lookup(gpt2, "loss", method="one_word")),
    blind=page.percent(ml.lookup(gpt2, "accuracy", method="no_words")),
    kept=page.percent(ml.lookup(gpt2, "retained", method="no_words"), 0),
    **{
        kind: page.points(ml.lookup(gpt2, "loss", kind, method="one_word"))
        for kind in ("metaphor", "literal")
    },
)

# %% [markdown]
# ## What follows
#
# The baseline for RQ2 by perplexity is not one in five. It is what the model scores with the relation hidden,
# and for small models that is a good part of the way to their result.
#
# The paper's largest models solve many more questions than these do, and we could not run them. They may well
# use the relation. The placeholders also make the sentences odder, which may cost accuracy by itself.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_association --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

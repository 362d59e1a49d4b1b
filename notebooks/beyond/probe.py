# ---
# jupyter:
#   answers: probe
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_probe
# ---

# %% [markdown]
# # Knows, prefers, says

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("probe")`."""
    stored = ml.load_summaries("beyond_probe", own=False)
    lead = ml.lookup(stored, "lead", method="probe - static", data="cardillo", model=NAMED)
    return page.Card(
        question="Can a metaphor be recognised from a model's inner states?",
        answer=(
            "Yes. A simple classifier that reads those of SmolLM2-1.7B nearly always tells a metaphor from "
            "its literal twin, and far more often than the model's own answers do. But the words alone get "
            "it most of the way."
        ),
        estimate=lead,
        form=page.points,
        meaning="more pairs in every 100 are told apart from the model's states than from the words alone.",
        units="{n} pairs",
    )


# %% tags=["remove-input"]
import altair as alt

from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_probe"))
results = ml.load_comparable("beyond_probe")
stored = ml.load_summaries("beyond_probe", own=False)
named = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# There are three places to look for what a model makes of a metaphor, and they need not agree
# {cite:p}`hu2023`. We try all three on the same pairs of a metaphor and its literal twin.
#
# | The model | We look at | It is right if |
# |---|---|---|
# | *Knows* | Its hidden state at the last word | A {term}`probe` scores the metaphor above its twin |
# | *Prefers* | Its {term}`perplexity` | The metaphor's is the higher |
# | *Says* | Its {term}`forced choice`, in both orders | It picks the metaphor |
#
# The probe never sees a test pair in training, and its layer is chosen without the test pairs too.
# {doc}`The plan </beyond/plan>` has the details, and {doc}`Unit 7 </chapters/course/unit7>` shows why they
# matter.
#
# ## The three, on the same pairs

# %% tags=["hide-input"]
CORPORA = {"cardillo": "Cardillo", "jankowiak": "Jankowiak"}
WAYS = {"probe": "Knows", "perplexity": "Prefers", "forced": "Says"}
accuracy = results.query("measure == 'accuracy'")
for name, corpus in CORPORA.items():
    rows = accuracy[(accuracy["data"] == name) & (accuracy["group"] == "asked")]
    title = f"{corpus}: a sample of {rows['n'].max()} pairs"
    charts.show_estimates(rows, "method", WAYS, title, "Metaphor found", 0.5, percent=True)
page.say(
    """
    On Cardillo's sample, SmolLM2-1.7B's probe leads its perplexity by {prefers} points, and its answers by
    {says}. It names the same position in both orders for {same} of those pairs, which counts as half right.
    The smaller models always do.

    *Exploratory:* what it says depends much on the corpus. Asked, it finds {on_cardillo} of Cardillo's
    metaphors and {on_jankowiak} of Jankowiak's.

    The contest is not even: only the probe has been trained on labelled pairs. And a metaphor need not be the
    less likely sentence, so perplexity can miss without any mistake on the model's part. On Jankowiak, its
    perplexity finds {by_perplexity} of the metaphors, which could be chance. This page scores a sentence's
    first word too, so its shares can differ from {doc}`RQ1's </chapters/rq1_models>`.
    """,
    prefers=page.points(ml.lookup(named, "lead", "asked", method="probe - perplexity", data="cardillo")),
    says=page.points(ml.lookup(named, "lead", "asked", method="probe - forced", data="cardillo")),
    **{
        f"on_{one}": page.percent(ml.lookup(named, "accuracy", "asked", method="forced", data=one), 0)
        for one in CORPORA
    },
    by_perplexity=page.percent(
        ml.lookup(named, "accuracy", "asked", method="perplexity", data="jankowiak"), 0
    ),
    same=page.percent(ml.lookup(named, "same_position", "asked", data="cardillo").value, 0),
)

# %% [markdown]
# ## What does the probe really read?
#
# A high score means little by itself {cite:p}`hewitt2019`. With shuffled labels the probe should be at
# chance, or something has leaked. A harder rival is the same probe on the sentence's mean
# {term}`static embedding`, which knows its words and not how they combine. Last, we train both on the other
# corpus, as {cite:t}`aghazadeh2022` do, to see whether what they learnt is particular to one.

# %% tags=["hide-input"]
RIVALS = {
    "probe": "Hidden states",
    "static": "Words alone",
    "shuffled": "Shuffled labels",
    "transfer": "States, transferred",
    "transfer_static": "Words, transferred",
}
for name, corpus in CORPORA.items():
    rows = accuracy[(accuracy["data"] == name) & (accuracy["group"] == "all")]
    title = f"{corpus}: all {rows['n'].max()} pairs"
    charts.show_estimates(rows, "method", RIVALS, title, "Metaphor found", 0.5, percent=True)
page.say(
    """
    Words alone nearly suffice within a corpus. SmolLM2-1.7B's hidden states add {cardillo} points to them on
    Cardillo, and {jankowiak} on Jankowiak. After transfer, they add {to_cardillo} on Cardillo and
    {to_jankowiak} on Jankowiak.

    Jankowiak's literal sentences and metaphors
    {doc}`tend to open with different words </chapters/rq1_models>`, which any probe can exploit. Cardillo's
    is the cleaner test.
    """,
    **{name: page.points(ml.lookup(named, "lead", method="probe - static", data=name)) for name in CORPORA},
    **{
        f"to_{name}": page.points(ml.lookup(named, "lead", method="transfer - transfer_static", data=name))
        for name in CORPORA
    },
)

# %% [markdown]
# ## Layer by layer
#
# Twins end in the same word, so at the input there is next to nothing to read. What the probe finds later has
# been carried there from the rest of the sentence.

# %% tags=["hide-input"]
layers = accuracy[(accuracy["data"] == "cardillo") & accuracy["method"].str.startswith("layer ")]
layers = layers.assign(layer=layers["method"].str.removeprefix("layer ").astype(int))
layers["depth"] = layers["layer"] / layers.groupby("run")["layer"].transform("max")
lines = (
    alt.Chart(layers[["name", "layer", "depth", "value"]])
    .mark_line(point=True)
    .encode(
        alt.X("depth:Q", title="Depth in the model").axis(format="%"),
        alt.Y("value:Q", title="Metaphor found").scale(zero=False).axis(format="%"),
        alt.Color("name:N", title=None, sort=None),
        tooltip=["name:N", "layer:Q", alt.Tooltip("value:Q", format=".1%")],
    )
)
charts.show(
    lines, "The probe on Cardillo, at each layer", "Each model's line rises from chance at its input."
)

# %% [markdown]
# A probe shows that something can be read from a state. It does not show that the model uses it, or that what
# is read is metaphor and not, say, an abstract subject with a concrete noun.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_probe --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

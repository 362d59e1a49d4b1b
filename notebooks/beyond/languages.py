# ---
# jupyter:
#   answers: languages
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_languages
# ---

# %% [markdown]
# # Other languages

# %% tags=["method", "remove-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import page

NAMED = "FacebookAI/xlm-roberta-base"  # The plan names this model.


def pooled_share(rows: pd.DataFrame) -> ml.Estimate:
    """Return the share of ordered pairs over several languages, given a summary's row for each."""
    hits, pairs = round((rows["value"] * rows["n"]).sum()), rows["n"].sum()
    return ml.proportion([True] * hits + [False] * (pairs - hits))


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("languages")`."""
    stored = ml.load_summaries("beyond_languages", own=False)
    rows = stored.query("model == @NAMED and measure == 'ordered' and data != 'figqa'")
    return page.Card(
        question="Does a small multilingual model grasp figures of speech in other languages?",
        answer=(
            "That is not established. XLM-R is a little above chance over seven languages together, but so "
            "is GPT-2, which was trained on English. Surface cues may explain both."
        ),
        estimate=pooled_share(rows),
        form=page.percent,
        meaning="of the time, changing the figure moves it towards the right meaning. A coin would give 50%.",
        units="{n} pairs of questions",
    )


# %% tags=["remove-input"]
import altair as alt

from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_languages"))
results = ml.load_comparable("beyond_languages")
stored = ml.load_summaries("beyond_languages", own=False)

# %% [markdown]
# ## The test
#
# Figures of speech lean on a culture: on its food, animals and stories. {doc}`MABL </foundations/corpora>`
# {cite:p}`kabra2023` has the task of {doc}`the last chapter </chapters/beyond/meaning>` in seven languages,
# written afresh by native speakers. The corpora page counts the rows that we leave out.
#
# Two figures share two endings, and mean opposite things. The pair is *ordered* if changing the figure moves
# the odds of the endings the right way, as it does in half of all pairs by chance.
# {doc}`The plan </beyond/plan>` takes a seeded sample of pairs from each language, and from Fig-QA for
# English. XLM-R and multilingual BERT were trained on about a hundred languages each. GPT-2, the control, was
# trained on English.
#
# ## Each language

# %% tags=["hide-input"]
titles = stored.groupby("data", sort=False)["title"].first()
LANGUAGES = dict(titles.str.removeprefix("MABL ").replace("Fig-QA", "English"))
ordered = results.query("measure == 'ordered'")
title = "Pairs that are ordered"
charts.show_estimates(ordered, "data", LANGUAGES, title, "Share of pairs", 0.5, percent=True)
ties = stored.query("measure == 'tied' and model == @NAMED").set_index("data")
page.say(
    """
    The sample has {pairs} pairs of each language, a few more than planned. XLM-R has no token for one Yoruba
    letter, which leaves it {yoruba} there. A pair whose odds do not move at all is a tie, and is left out.
    That happens to {tied:.0f} of XLM-R's {all} pairs.

    The chart's intervals are not corrected for trying several languages, so one of them may clear the dashed
    line by luck. The tests below are corrected.
    """,
    pairs=ties.loc["figqa", "n"],
    yoruba=ties.loc["mabl-yo", "n"],
    tied=(ties["value"] * ties["n"]).sum(),
    all=ties["n"].sum(),
)
for model, rows in stored.query("measure == 'ordered' and data != 'figqa'").groupby("model"):
    clear = rows[(rows["p"] * len(rows) < 0.05) & (rows["value"] > 0.5)]
    page.say(
        "Over the seven, {model} orders {share}. Allowing for seven tests, it is above chance in {clear}.",
        model=model.split("/")[1],
        share=page.percent(pooled_share(rows)),
        clear=page.listed(clear["data"].map(LANGUAGES)) if len(clear) else "no single one",
    )

# %% [markdown]
# ## Accuracy, beside tokens per word
#
# A tokenizer cuts a language that it has seldom seen into small pieces. So its tokens per word are a rough
# guide to how much of that language a model has read, although languages with long words get more in any
# case. Accuracy here is the share of single questions that a model answers by summed probability. Chance is a
# half.

# %% tags=["hide-input"]
wide = results.pivot(index=["data", "name"], columns="measure", values="value").reset_index()
wide = wide.assign(Language=wide["data"].map(LANGUAGES)).rename(
    columns={
        "name": "Model",
        "tokens_per_word": "Tokens per word",
        "accuracy": "Accuracy",
        "ordered": "Ordered",
    }
)[["Language", "Model", "Tokens per word", "Accuracy", "Ordered"]]
points = (
    alt.Chart(wide)
    .mark_circle(size=90, opacity=0.9)
    .encode(
        alt.X("Tokens per word:Q").scale(type="log", nice=False, padding=20),
        alt.Y("Ordered:Q", title="Pairs ordered").scale(zero=False).axis(format="%"),
        alt.Color("Model:N", title=None, sort=list(ordered["name"].unique())),
        tooltip=["Language:N", "Model:N", alt.Tooltip("Ordered:Q", format=".0%")],
    )
)
charts.show(points, "Ordered pairs against tokens per word", "A point for each row of the table below.")
shares = dict.fromkeys(["Accuracy", "Ordered"], "{:.1%}")
page.browse(wide, "Each language and model", ["Language", "Model"], formats=shares)

# %% [markdown]
# Over the seven, GPT-2 does about as well as XLM-R, although GPT-2 was trained on English. A pair can be
# ordered with no grasp of the language, for instance if the figure repeats a word of its right ending. And
# XLM-R is near chance in English too, where GPT-2 is not. So the languages need not be what holds XLM-R back,
# and another model might do far better. Each language also has its own writers and items, so a difference
# between two need not be the model's doing.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_languages --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

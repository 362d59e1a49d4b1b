# ---
# jupyter:
#   answers: text
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_text
# ---

# %% [markdown]
# # Metaphors in natural text

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "openai-community/gpt2"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("text")`."""
    stored = ml.load_summaries("beyond_text", own=False)
    share = ml.lookup(stored, "higher", "metaphor/apt", model=NAMED)
    return page.Card(
        question="Are metaphors in real writing surprising too?",
        answer=(
            "Not beside the words that people offer in their place: GPT-2 more often finds the metaphor the "
            "likelier. But the metaphor is the author's own word, which favours it, so metaphor may still "
            "have a cost."
        ),
        estimate=share,
        form=page.percent,
        meaning="of the time, the metaphor is the more surprising. A coin would give 50%.",
        units="{n} sentences",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_text"))
results = ml.load_comparable("beyond_text")
stored = ml.load_summaries("beyond_text", own=False)
gpt2 = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# In {doc}`RQ1 </chapters/rq1_models>`, a metaphor tends to surprise a model more than its literal twin. Those
# metaphors were written for experiments. Most metaphors in real writing pass unnoticed, as when prices
# *climb* or an argument *collapses*.
#
# {doc}`MUNCH </foundations/corpora>` {cite:p}`tong2024` marks such words in news, fiction and academic prose.
# Each has *apt* substitutes, which keep its meaning, and *inapt* ones, which do not. In an example of our
# own, "prices *climb*" might have *increase* as an apt substitute and *clamber* as an inapt one. We measure
# each word's {term}`surprisal` in its sentence, as {doc}`the plan </beyond/plan>` says.
#
# ## The penalty reverses, and apt words beat inapt ones

# %% tags=["hide-input"]
GAPS = {"metaphor/apt": "Metaphor", "inapt/apt": "Inapt substitute"}
higher = results.query("measure == 'higher'")
title = "How often each is more surprising than an apt substitute"
charts.show_estimates(higher, "group", GAPS, title, "Share of marked words", 0.5, percent=True)
page.say(
    """
    GPT-2 is more surprised by the inapt word in {inapt} of cases. So it can tell the two kinds of substitute
    apart. It need not grasp the metaphor for that: it reads each substitute without the metaphor, and an
    inapt word often just fits the sentence badly.

    Rare and long words are surprising whatever they mean. Allowing for that shrinks both gaps, but removes
    neither. The metaphor's gap goes from {raw} to {controlled} bits, and the inapt word's from {inapt_raw} to
    {inapt_controlled}.
    """,
    inapt=page.percent(ml.lookup(gpt2, "higher", "inapt/apt")),
    raw=page.number(ml.lookup(gpt2, "difference", "metaphor/apt").value),
    controlled=page.number(ml.lookup(gpt2, "difference_controlled", "metaphor/apt")),
    inapt_raw=page.number(ml.lookup(gpt2, "difference", "inapt/apt").value),
    inapt_controlled=page.number(ml.lookup(gpt2, "difference_controlled", "inapt/apt")),
)

# %% [markdown]
# ## The confound: whose word is it?
#
# The metaphor is the word that the author chose, and the sentence was written around it. A substitute is
# somebody's second best, fitted in afterwards. A model might prefer the author's word even if it were
# literal. MUNCH has no literal words with substitutes, so it cannot measure that advantage, and **the
# reversal may owe nothing to metaphor**.
#
# What it can do is compare metaphors, all of which have the advantage. MUNCH gives each a score for novelty.
# If metaphor has a cost that familiarity wears away, the newer ones should do worse against their
# substitutes.

# %% tags=["hide-input"]
THIRDS = {f"{name} third": f"{name.capitalize()} third" for name in ("least novel", "middle", "most novel")}
title = "The metaphor's surprisal, less that of its apt substitutes"
charts.show_estimates(results.query("measure == 'difference'"), "group", THIRDS, title, "Bits", 0)
page.say(
    """
    They do. GPT-2's gap rises by {raw} bits per unit of novelty, on a scale whose range here is about one
    unit, and the advantage is gone in the most novel third. But at equal length and frequency the rise is
    {slope}. So the newer metaphors may cost more only because they are rarer words. The plan did not say
    which of the two slopes should decide, and the division into thirds is *exploratory*.
    """,
    raw=page.number(ml.lookup(gpt2, "novelty_slope", "metaphor/apt")),
    slope=page.number(ml.lookup(gpt2, "novelty_slope_controlled", "metaphor/apt")),
)

# %% [markdown]
# So far, then, RQ1's penalty is a finding about metaphors that were made to be noticed. These data give no
# ground for carrying it over to the ordinary metaphors of real text.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_text --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

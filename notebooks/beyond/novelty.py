# ---
# jupyter:
#   answers: novelty
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_novelty
# ---

# %% [markdown]
# # Novel and conventional

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "openai-community/gpt2"  # The plan names this model.


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("novelty")`."""
    stored = ml.load_summaries("beyond_novelty", own=False)
    rho = ml.lookup(stored, "correlation_controlled", data="katz-statements", model=NAMED)
    return page.Card(
        question="Is a new metaphor more surprising than a familiar one?",
        answer=(
            "In one test of three. GPT-2 is more surprised by a word that another model was asked to use in "
            "a new way. But its surprise at a whole sentence hardly follows people's ratings."
        ),
        estimate=rho,
        form=page.number,
        meaning=(
            "is its correlation with people's ratings of unfamiliarity, at equal length and word frequency."
        ),
        units="{n} metaphors",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_novelty"))
results = ml.load_comparable("beyond_novelty")
stored = ml.load_summaries("beyond_novelty", own=False)
gpt2 = stored.query("model == @NAMED")

# %% [markdown]
# ## The test
#
# A metaphor that everyone uses should be easy to predict, and a fresh one hard. If so, {term}`surprisal`
# would be a cheap measure of novelty. {doc}`The plan </beyond/plan>` tries that on
# {doc}`three corpora </foundations/corpora>`:
#
# | Corpus | Written by | Novelty is | We measure |
# |---|---|---|---|
# | METANOV {cite:p}`momen2026` | A model, GPT-4o | Its label, novel or conventional | The metaphoric word |
# | Katz | People | People's rating of familiarity, reversed | The sentence, per token |
# | Cardillo's metaphors | People | People's rating of figurativeness | The sentence, per token |
#
# Fresh metaphors can also be longer, or use rarer words. So each correlation is given as it is, and then with
# length and frequency partialled out.
#
# ## It does in METANOV, and hardly in people's ratings

# %% tags=["hide-input"]
CORPORA = {"metanov": "METANOV", "katz-statements": "Katz", "cardillo": "Cardillo"}
for measure, title in {
    "correlation": "Novelty and surprisal, as measured",
    "correlation_controlled": "Novelty and surprisal, at equal length and frequency",
}.items():
    charts.show_estimates(
        results[results["measure"] == measure], "data", CORPORA, title, "Spearman's correlation", 0
    )


def for_three_tests(name):
    return page.number(ml.bonferroni(ml.lookup(gpt2, "correlation_controlled", data=name), comparisons=3))


page.say(
    """
    In METANOV, GPT-2 finds the same word {bits} bits more surprising when it is used in a novel way. Over
    sentences, that is a rank-biserial correlation of {effect:.3f}.

    The plan's tests are GPT-2's three controlled correlations, with their intervals widened to hold together.
    They are {metanov} for METANOV, {katz} for Katz and {cardillo} for Cardillo. The last two leave room for a
    slight relation, but not for a useful measure.
    """,
    bits=page.number(ml.lookup(gpt2, "difference", data="metanov"), 1),
    effect=ml.lookup(gpt2, "rank_biserial").value,
    **{title.lower(): for_three_tests(name) for name, title in CORPORA.items()},
)

# %% [markdown]
# ## Why might they differ?
#
# These explanations are *exploratory*, and these data cannot choose among them.
#
# - **A model wrote METANOV.** Asked for something new, a model may simply write what models find unlikely.
# - **A word is a sharper measure than a sentence.** Only METANOV marks one, and holds it the same.
# - **Two extremes are easier to tell apart than degrees.** And figurativeness is not quite novelty.
#
# {cite:t}`momen2026` report moderate correlations on natural text too. In
# {doc}`our chapter on such text </chapters/beyond/text>`, newer metaphors do cost more against their
# substitutes, but not clearly so once frequency is allowed for.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_novelty --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Metaphor in language models
#
# <div class="ml-hero">
#
# - **The northern shore** is a cliff. *literal*
# - **The looming deadline** is a cliff. *metaphor*
# - **The silver teaspoon** is a cliff. *nonsense*
#
# You can tell these model-written sentences apart at a glance. Can a language model?
#
# {doc}`Read the conclusion </chapters/conclusion>` {doc}`Try your own metaphor </foundations/playground>`
# {doc}`Sit the models' tests </chapters/participant>`
#
# </div>
#
# This book repeats two studies, by {cite:t}`boisson2024` and {cite:t}`prystawski2022`, and adds experiments
# of its own. It argues that **what looks like an understanding of metaphor depends on how we measure it, and
# that simple facts about words can explain much of it.**
#
# A model is usually more surprised by a metaphor than by a literal sentence, but nonsense surprises it too. A
# detector that finds metaphors inside a model also takes nonsense for a metaphor. On exam analogies,
# metaphors do a little worse than literal questions under one test, and a little better under another,
# though either gap alone could be luck. Showing a model how to reason did not clearly help it to choose a
# metaphor's meaning. But one model that was trained to think chose much better with its thinking switched on.
# You can run the experiments again, on a model of your choice.
#
# ## The book in twenty minutes
#
# Steps 2 to 4 are single sections of longer chapters. Stop at the next heading, and come back here.
#
# 1. Learn what a metaphor is, and two ways to test a model, in {doc}`The ideas </foundations/ideas>`.
# 2. See how much {ref}`the same last word <rq1-end-word>` surprises a model in each kind of sentence.
# 3. See {ref}`the two tests disagree <rq2-two-tests>` about the same analogies.
# 4. Watch a detector of metaphors {ref}`fall for nonsense <probe-nonsense>`.
# 5. Read {doc}`the conclusion </chapters/conclusion>`, as far as the heading *The limits*.
#
# ## Three questions
#
# The first two come from Boisson's study, and we call them RQ1 and RQ2, for *research question*. The third
# comes from Prystawski's study.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import charts, page

for question in ("rq1", "rq2", "cot"):
    page.headline(question)

# %% [markdown]
# An *interval* is the range of values that fit the data, allowing for the luck of which sentences were used.
# We normally give a 95% interval. Several comparisons give luck more chances, so for some results we give a
# wider one, such as 98.3%.
#
# ## Every model at a glance

# %% tags=["remove-input"]
results = ml.load_results("rq1_perplexity", own=False)
ratios = ml.evidence(ml.pick(results, "median_ratio", {"metaphor/literal": "metaphor"}), "cardillo")
exceptions = page.listed(ratios.loc[ratios["value"] < 1, "name"])
charts.show(
    charts.by_size(ratios, "Metaphor ÷ literal perplexity", reference=1, log=True, filters=()),
    "How much more surprising is a metaphor than the matching literal sentence?",
    f"Median ratios against model size, with intervals. The ratio is above 1 for all but {exceptions}.",
)
page.say(
    "{term}`Perplexity <perplexity>` measures how surprised a model is by a sentence. "
    "Each point is a model that read {pairs:.0f} {doc}`pairs of sentences </foundations/corpora>`. Above the "
    "dashed line, the model typically finds the metaphor the more surprising. The exception is {exceptions}, "
    "which finds {doc}`even the literal sentences </chapters/rq1_models>` very surprising. Circles come from "
    "the scores that the first study released, and diamonds are models that we ran ourselves.",
    pairs=ratios["n"].max(),
    exceptions=exceptions,
)

# %% [markdown]
# ## Beyond the two papers
#
# The book also asks questions of its own. Here are three of them, and
# {doc}`the conclusion </chapters/conclusion>` has the rest.

# %% tags=["remove-input"]
for question in ("thinking", "novelty", "probe"):
    page.headline(question)

# %% [markdown]
# ## Where to start
#
# :::::{grid} 1 1 3 3
# :gutter: 2
# :padding: 0
#
# ::::{grid-item-card}
# **To read**
#
# Begin with {doc}`the ideas </foundations/ideas>`, watch models
# {doc}`read word by word </chapters/explorer>`, then see {doc}`what holds up </chapters/conclusion>` in
# the papers. There is nothing to install.
# ::::
#
# ::::{grid-item-card}
# **To research**
#
# {doc}`One command </manual/commands>` runs a chapter on {doc}`your model </manual/models>` or
# {doc}`your stimuli </manual/files>` and adds it to the comparisons. Some
# {doc}`questions are still open </chapters/open_questions>`.
# ::::
#
# ::::{grid-item-card}
# **To teach**
#
# The {doc}`syllabus </course/syllabus>` has units with exercises and solutions, and a
# {doc}`final project </course/project>`. A laptop is enough.
# ::::
# :::::

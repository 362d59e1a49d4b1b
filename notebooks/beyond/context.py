# ---
# jupyter:
#   answers: context
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does context remove the surprise?

# %% tags=["method", "hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import page

MODELS = tuple(f"EleutherAI/pythia-{size}" for size in ("70m", "160m", "410m", "1.4b"))
NAMED = MODELS[-1]  # The plan names this model.


def bits(model: str = NAMED) -> pd.DataFrame:
    """Return the stored surprisal of the last word, with a row per set and a column per condition."""
    trials = ml.stored_table("context")
    return trials[trials["model"] == model].pivot(
        index="set", columns=["figure", "support"], values="surprisal"
    )


def gaps(model: str = NAMED) -> pd.DataFrame:
    """Return the metaphor's surprisal less the literal sentence's, with a column for each context."""
    sets = bits(model)
    return sets["metaphor"] - sets["literal"]


def removed(control: str, model: str = NAMED) -> ml.Estimate:
    """Estimate how much smaller the gap is after the supportive context than after a `control`."""
    sets = gaps(model)
    return ml.stats.mean_test(sets[control] - sets["supportive"])


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("context")`."""
    gap = gaps().mean()
    return page.Card(
        question="Does a sentence of context remove a metaphor's extra surprise?",
        answer=(
            "Not all of it, and perhaps none. After an unrelated sentence, Pythia-1.4B finds a word such as "
            f"“cliff” {gap['unrelated']:.2f} bits more surprising in a metaphor than in a literal sentence. "
            "(One bit more means half as likely.) A sentence that prepares for the word makes it far less "
            f"surprising in both, but leaves a gap of {gap['supportive']:.2f} bits. That remaining gap is "
            "clear, while the narrowing could be luck."
        ),
        estimate=removed("unrelated"),
        form=page.number,
        meaning="bits is how far the gap narrows after a supportive sentence. No effect would be 0.",
        units="{n} sets of sentences",
        caveat="A model wrote and labelled the sentences, and each context is only one sentence long.",
        section="context-gap",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# ## The test
#
# *The looming deadline is a cliff* comes out of nowhere, and so a model has little reason to expect its last
# word. Real metaphors seldom arrive like that. A writer might lead up to this one: *One more step, and it
# ends in a sheer drop and a fall. The looming deadline is a cliff.* Is the metaphor still more surprising
# than *The northern shore is a cliff*, once both have that preparation?
#
# We use 60 such sets, which are model-written and model-labelled. In each, a literal sentence and a metaphor
# end in the same word, and we measure that word's {term}`surprisal`. The *gap* is its surprisal in the
# metaphor less its surprisal in the literal sentence. A gap of one {term}`bit` means that the word is half as
# likely in the metaphor.
#
# ```{raw} html
# :file: ../../figures/beyond_context.html
# ```
#
# A context could help for two dull reasons, and {doc}`the plan </beyond/plan>` has a control for each.
#
# - **Any sentence might help.** So the *unrelated* context is the supportive sentence of another set. Over
#   the 60 sets, the unrelated and the supportive contexts are the very same sentences.
# - **The words alone might help.** *Sheer* and *drop* bring *cliff* to mind, whatever is said with them. So
#   the *associated* context uses the same content words to tell of something else.
#
# The last word is the same in both sentences, so its length and frequency predict no gap at all. The two
# sentences are also balanced for length and frequency, and they passed {doc}`check </manual/checking>`
# before any model scored them.
#
# (context-gap)=
# ## Context helps both sentences, and a gap remains

# %% tags=["hide-input"]
CONTEXTS = {
    "none": "No context",
    "unrelated": "Unrelated",
    "associated": "Associated",
    "supportive": "Supportive",
}
sets = bits()
means = pd.DataFrame(
    {"Context": name, "Sentence": figure, **ml.stats.mean_test(sets[figure, support])._asdict()}
    for support, name in CONTEXTS.items()
    for figure in ("literal", "metaphor")
)
charts.show(
    charts.estimates(means, "Context", "Surprisal in bits", "Sentence"),
    "Pythia-1.4B's surprise at the last word",
    "For each context, a dot for the literal sentences and a dot for the metaphors.",
)
mean, gap = sets.mean(), gaps().mean()
page.say(
    """
    A supportive context makes the last word much easier to predict. In the metaphors, Pythia-1.4B's surprisal
    falls from {metaphor_before:.1f} bits after an unrelated sentence to {metaphor_after:.1f}, which makes the
    word about {times:.0f} times as likely. A prepared metaphor is even less surprising than a literal
    sentence with no context, which takes {alone:.1f} bits.

    But the literal sentences gain too, and fall from {literal_before:.1f} bits to {literal_after:.1f}. So the
    gap narrows only from {before:.2f} bits to {after:.2f}. That narrowing is the plan's main measure, and we
    cannot tell it from zero. Its interval runs from {low} to {high} bits, which rules out
    more than a slight widening, and allows most of the gap to go. The gap that remains is above zero: in
    bits, it is {remains}. Single sets scatter widely. In our own example of the cliff, the gap even grows,
    from {cliff_before:z.1f} bits to {cliff_after:.1f}.

    How much of the help comes from the words alone? An associated context brings the metaphors down to
    {associated:.1f} bits, which is {share:.0%} of the way. Yet the gap is still {associated_gap:.2f} bits
    after those words. They may narrow it by {most_by_words:.1f} bits at most, and they may well widen it.

    The gap is smaller after the supportive context than after the associated one, by {control} bits. So the
    model responds to how the words are used, and not only to their presence. But this second test does not
    rescue the main one, because part of that difference may be a widening by the associated context.
    """,
    metaphor_before=mean["metaphor", "unrelated"],
    metaphor_after=mean["metaphor", "supportive"],
    times=2 ** (mean["metaphor", "unrelated"] - mean["metaphor", "supportive"]),
    alone=mean["literal", "none"],
    literal_before=mean["literal", "unrelated"],
    literal_after=mean["literal", "supportive"],
    before=gap["unrelated"],
    after=gap["supportive"],
    low=page.number(removed("unrelated").low),
    high=page.number(removed("unrelated").high),
    remains=page.number(ml.stats.mean_test(gaps()["supportive"])),
    cliff_before=gaps().loc[1, "unrelated"],
    cliff_after=gaps().loc[1, "supportive"],
    associated=mean["metaphor", "associated"],
    share=(mean["metaphor", "unrelated"] - mean["metaphor", "associated"])
    / (mean["metaphor", "unrelated"] - mean["metaphor", "supportive"]),
    associated_gap=gap["associated"],
    most_by_words=ml.stats.mean_test(gaps()["unrelated"] - gaps()["associated"]).high,
    control=page.number(removed("associated")),
)

# %% [markdown]
# ## The gap remains at every size
#
# The four Pythia models were trained on the same text, and have from 70 million to 1.4 billion parameters.

# %% tags=["hide-input"]
names = {model: f"Pythia-{model.split('-')[-1].upper()}" for model in MODELS}
by_size = pd.DataFrame(
    {"Model": names[model], "Context": CONTEXTS[support], **ml.stats.mean_test(gap)._asdict()}
    for model in MODELS
    for support, gap in gaps(model).items()
)
charts.show(
    charts.estimates(by_size, "Model", "Gap in bits", "Context", reference=0),
    "The metaphor's extra surprise, at four sizes",
    "For each model, a dot for the gap after each context.",
)
shrinking = pd.DataFrame(
    {"Model": names[model], "Control": f"Against {control}", **removed(control, model)._asdict()}
    for model in MODELS
    for control in ("unrelated", "associated")
)
charts.show(
    charts.estimates(shrinking, "Model", "Bits removed", "Control", reference=0),
    "How much of the gap does support remove?",
    "For each model, a dot for the comparison with each of the two controls.",
)
smallest = bits(MODELS[0])["metaphor"].mean()
page.say(
    """
    Every model finds the metaphors the more surprising, after every kind of context. No model's gap is
    clearly smaller after a supportive sentence than after an unrelated one. In the two larger models, the gap
    is smaller after a supportive sentence than after an associated one. In Pythia-410M, though, most of that
    difference arises because the associated sentence widens the gap. The two smaller models show no clear
    difference.

    For Pythia-70M, the words seem to be all that matters. The last word of a metaphor takes
    {unrelated:.1f} bits after an unrelated context, {associated:.1f} after an associated one and
    {supportive:.1f} after a supportive one.
    """,
    **smallest,
)

# %% [markdown]
# ## What follows
#
# A sentence that stands alone exaggerates how surprising a metaphor is, but it does the same to a literal
# sentence. Had we measured only the metaphors, we would have concluded that context removes the surprise. The
# literal sentences show that most of that fall has nothing to do with metaphor.
#
# The gap that remains need not be about metaphor either. *Shore* goes with *cliff* and *deadline* does not,
# whatever came before, and we have no control for that.
#
# Our control for the context's words is not perfect. The supportive sentences describe an *it* that the next
# sentence names, while the associated ones are a little longer, tell of something else, and sometimes use a
# word in another sense. So a model could tell them apart without understanding any figure. Nor has a person
# judged how well the contexts support the metaphors. A whole paragraph of real writing might remove more of
# the gap.
#
# Surprise says only what a model expects. *The silver teaspoon is a cliff* is unexpected too, but it means
# nothing. Does a model tell a metaphor from such nonsense inside? {doc}`The next chapter
# </chapters/beyond/probe>` looks at its hidden states.
#
# ## Every sentence, and the models

# %% tags=["hide-input"]
corpus = ml.load_corpus("starter-contexts")
stimuli = corpus.extra.assign(text=ml.whole_texts(corpus.items), set=corpus.items["set"])
scores = ml.stored_table("context", dtype={"set": str})
every = scores.merge(stimuli).assign(model=lambda rows: rows["model"].map(names))
every = every[["text", "surprisal", "figure", "support", "model", "set"]]
page.browse(every, "The last word's surprisal, in bits", ["figure", "support", "model"])

page.stored_models("context_models")

# %% [markdown]
# ## Run it on your own model
#
# The study is one run of {doc}`the contrast chapter </contrast>` for each model:
#
# ```console
# metaphorlib run contrast --model MODEL --data starter-contexts -p baseline unrelated
# ```
#
# On that run's page, the interaction *(metaphor vs literal) × (supportive vs unrelated)* is our main measure
# with the opposite sign. Its interval there is wider, since it is corrected for three contexts. With
# `-p baseline associated`, you get our comparison with the associated context.
#
# This page is drawn from stored numbers, which `make results` renews by calling this function for each model.


# %% tags=["method"]
def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return one model's surprisal at the last word of every sentence, and its provenance."""
    corpus = ml.load_corpus("starter-contexts", limit=limit)
    contrast = ml.load_method("contrast", own=False)
    trials = contrast.trials(model, corpus, **contrast.materials(corpus, contrast.Parameters()))
    facts = pd.DataFrame([model.provenance() | {"digest": corpus.digest}])
    return {
        "context": corpus.with_extra(trials)[["set", "figure", "support", "surprisal"]],
        "context_models": facts.reindex(columns=["revision", "size", "precision", "digest"]),
    }

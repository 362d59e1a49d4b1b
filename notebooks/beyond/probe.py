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
    tested = stored.query("data == 'jankowiak' and measure == 'accuracy' and group == 'all'")
    found = tested.query("model == @NAMED").set_index("method")["value"]
    rivals = ["transfer_static", "transfer_subject", "transfer_first_word"]
    best_rival = tested.loc[tested["method"].isin(rivals), "value"].max()
    return page.Card(
        question="Can a metaphor be seen in the numbers inside a model?",
        answer=(
            "Yes, but nonsense looks much the same. We trained a simple classifier on the numbers inside the "
            "model SmolLM2-1.7B, and tested it on another collection of sentences. It found the metaphor in "
            f"{found['transfer']:.1%} of pairs. Given only the separate words, or only the subject, such "
            f"classifiers found {best_rival:.0%} at best, in this model or in GPT-2. But when we paired the "
            "literal sentence with nonsense, such as “The silver teaspoon is a cliff”, the first classifier "
            "took the nonsense for the metaphor in "
            f"{found['transfer_anomaly/literal']:.0%} of pairs."
        ),
        estimate=ml.lookup(tested, "accuracy", method="transfer", model=NAMED),
        form=page.percent,
        meaning="of metaphors are told from a literal sentence, in a collection new to the classifier.",
        units="{n} pairs of sentences",
        caveat=(
            "A classifier that is trained to tell metaphor from nonsense gets "
            f"{found['anomaly_probe']:.0%} right. But one that sees only the subjects gets "
            f"{found['anomaly_subject']:.0%}, so we have not shown that the model draws that distinction."
        ),
        section="probe-transfer",
    )


# %% tags=["remove-input"]
import altair as alt

from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_probe"))
results = ml.load_comparable("beyond_probe")
stored = ml.load_summaries("beyond_probe", own=False)
named = stored.query("model == @NAMED")
accuracy = results.query("measure == 'accuracy'")
SMALL = "openai-community/gpt2"
CORPORA = {"cardillo": "Cardillo", "jankowiak": "Jankowiak"}


def share(method, data="jankowiak", group="all"):
    """Return the named model's accuracy by one method."""
    return ml.lookup(named, "accuracy", group, method=method, data=data)


def show_methods(methods, data, title, axis="Metaphor found", group="all"):
    """Draw every model's accuracy by each of these methods, with chance dashed."""
    rows = accuracy[(accuracy["data"] == data) & (accuracy["group"] == group)]
    charts.show_estimates(rows, "method", methods, title, axis, 0.5, percent=True)


# %% [markdown]
# *The looming deadline is a cliff* is a metaphor, and *The silver teaspoon is a cliff* is nonsense. Both are
# false, and both {doc}`tend to surprise a model </chapters/rq1_models>` more than *The northern shore is a
# cliff*. But surprise is only one number. Inside the model, each word has thousands of numbers, called its
# {term}`hidden states <hidden state>`. Do those numbers distinguish a metaphor from a literal sentence, and
# from nonsense?
#
# ## Three ways to read a model
#
# What a model holds inside, what it finds likely and what it answers need not agree {cite:p}`hu2023`. We try
# all three on the same pairs of sentences.
#
# ```{raw} html
# :file: ../../figures/beyond_probe.html
# ```
#
# A {term}`probe` is a small classifier that we train to find the metaphor from the hidden states. It never
# sees a test pair in training, and its layer is chosen without the test pairs too.
# {doc}`The plan </beyond/plan>` has the details, and {doc}`Unit 7 </chapters/course/unit7>` shows why they
# matter. The model that the plan names is SmolLM2-1.7B, and the text gives its results.

# %% tags=["hide-input"]
WAYS = {"probe": "Knows", "perplexity": "Prefers", "forced": "Says"}
for data, corpus in CORPORA.items():
    show_methods(WAYS, data, f"{corpus}: a sample of {share('forced', data, 'asked').n} pairs", group="asked")
parts = ml.stored_table("open_questions").query("topic == 'parts' and model == @NAMED")
end_word = parts.query("variant == 'end_word' and measure == 'higher'").set_index("data")["value"]
page.say(
    """
    On a sample of Cardillo's pairs, the probe finds {cardillo[probe]:.0%} of the metaphors, perplexity finds
    {cardillo[perplexity]:.0%}, and the model's answers find {cardillo[forced]:.0%}. A coin would find 50%. On
    Jankowiak's pairs the probe finds {jankowiak[probe]:.0%}, while perplexity ({jankowiak[perplexity]:.0%})
    and the answers ({jankowiak[forced]:.0%}) could both be chance. Neither interval there reaches above
    {most:.0%}. We ask about each pair in both orders, and in {same:.0%} of Jankowiak's pairs the model names
    the same position twice, which counts as half right. GPT-2 does so in every pair, which is why its answers
    score exactly 50%.

    The contest is not even, because only the probe has been trained on labelled pairs. The probe also reads
    the end word, while perplexity averages over the whole sentence. By its surprise at
    {ref}`the end word alone <rq1-end-word>`, the model finds {end_word[cardillo]:.0%} of all Cardillo's
    metaphors and {end_word[jankowiak]:.0%} of Jankowiak's. This page's perplexities include a sentence's
    first word, so they {ref}`can differ from RQ1's <rq1-convention>`.
    """,
    **{data: {way: share(way, data, "asked").value for way in WAYS} for data in CORPORA},
    most=max(share(way, group="asked").high for way in ("perplexity", "forced")),
    end_word=end_word,
    same=ml.lookup(named, "same_position", "asked", data="jankowiak").value,
)

# %% [markdown]
# ## Within one corpus, the words give the metaphor away
#
# A probe's high score means little by itself {cite:p}`hewitt2019`, because the probe may use any difference
# between the classes. *Deadline* is an abstract noun and *shore* is a concrete one, and a probe could learn
# just that. So we set the probe beside three rivals that cannot see how a subject fits its end word:
#
# - **Words alone** is the same probe on the sentence's mean {term}`static embedding`, which knows the words
#   and not how they combine.
# - **Subject alone** is the same probe on a model that has read only *The looming deadline is*.
# - **First word** uses no model. It learns which first words tend to open metaphors.
#
# With shuffled labels the probe should be at chance, or else the test pairs have leaked into its training.

# %% tags=["hide-input"]
RIVALS = {
    "probe": "Hidden states",
    "static": "Words alone",
    "subject": "Subject alone",
    "first_word": "First word",
}
for data, corpus in CORPORA.items():
    title = f"Trained and tested on {corpus}: all {share('probe', data).n} pairs"
    show_methods(RIVALS | {"shuffled": "Shuffled labels"}, data, title)

outcomes = ml.stored_table("corpora/beyond_probe").query("data == 'cardillo'")
outcomes = outcomes.pivot(index="set", columns=["method", "model"], values="outcome")
best_static = outcomes["static", SMALL]
page.say(
    """
    On Cardillo, the probe finds {cardillo[probe]:.1%} of the metaphors, and the words alone find
    {cardillo[static]:.1%}. That gain of {gain} points was the first plan's main measure, and it flatters the
    hidden states. GPT-2's static embeddings are the better rival, at {best:.1%}, and against them the gain is
    {smaller} points. The subject alone finds {cardillo[subject]:.0%}, and in GPT-2 it finds {subject:.0%}.

    Jankowiak's pairs are easier still. Its literal sentences
    {doc}`mostly open with “this” or “these” </chapters/rq1_models>`, so the first word finds
    {jankowiak[first_word]:.0%} of the metaphors with no model at all. (The plan quotes a higher pilot
    figure, which this rule did not reproduce.)
    """,
    **{data: {method: share(method, data).value for method in RIVALS} for data in CORPORA},
    gain=page.points(ml.lookup(named, "lead", method="probe - static", data="cardillo")),
    best=best_static.mean(),
    subject=outcomes["subject", SMALL].mean(),
    smaller=page.points(ml.stats.mean_test(outcomes["probe", NAMED] - best_static)),
)

# %% [markdown]
# (probe-transfer)=
# ## On a new corpus, the hidden states hold up best
#
# Each corpus has its own habits of wording, which are little use in the other. So a harder test is to train
# on one corpus and to test on the other, which is called *transfer*.

# %% tags=["hide-input"]
MOVED = {"transfer" if name == "probe" else f"transfer_{name}": words for name, words in RIVALS.items()}
show_methods(MOVED, "jankowiak", "Trained on Cardillo, tested on Jankowiak")
show_methods(MOVED, "cardillo", "Trained on Jankowiak, tested on Cardillo")
gpt2 = stored.query("model == @SMALL and data == 'jankowiak'")
page.say(
    """
    Trained on Cardillo, the probe still finds {jankowiak[transfer]:.1%} of Jankowiak's metaphors. The words
    alone fall to {jankowiak[transfer_static]:.0%}, the subject alone to {jankowiak[transfer_subject]:.0%} and
    the first word to {jankowiak[transfer_first_word]:.0%}. In the other direction, the probe finds
    {cardillo[transfer]:.0%} and the best of those rivals {rival:.0%}. So the state at the end word holds
    something that both corpora share, and that the words and the subject do not give.

    GPT-2 is a less clear case. On Jankowiak its probe finds {small[transfer]:.0%}, but its subject alone
    finds {small[transfer_subject]:.0%}, which is the best of any rival in either model. The gap between those
    two is {gap} points, and could be luck.

    This result replicates {cite:t}`aghazadeh2022`, whose probes for metaphor also carried over from one data
    set to another. The plan included this test, but we made it the chapter's headline after seeing the data.
    """,
    **{data: {method: share(method, data).value for method in MOVED} for data in CORPORA},
    small={method: ml.lookup(gpt2, "accuracy", method=method).value for method in MOVED},
    gap=page.points(ml.lookup(gpt2, "lead", method="transfer - transfer_subject")),
    rival=max(share(method, "cardillo").value for method in MOVED if method != "transfer"),
)

# %% [markdown]
# (probe-nonsense)=
# ## Does the probe read metaphor, or any mismatch?
#
# The {term}`probe` is our classifier, which learnt to pick the metaphor of a pair from the model's states.
#
# A deadline is not a cliff, but neither is a teaspoon. The probe has seen only metaphors and literal
# sentences, so it may have learnt to notice any subject that does not fit. Jankowiak's sets let us check,
# because each has a nonsense sentence. A probe that read metaphor would score the deadline above the
# teaspoon. A probe that read mismatch would score the teaspoon at least as high.

# %% tags=["hide-input"]
CONTRASTS = {
    "transfer": "Metaphor above literal",
    "transfer_anomaly/literal": "Nonsense above literal",
    "transfer_metaphor/anomaly": "Metaphor above nonsense",
}
title = "Cardillo's probe for metaphor, given Jankowiak's nonsense"
show_methods(CONTRASTS, "jankowiak", title, "Sets in which the first scores higher")
page.say(
    """
    **The probe reads mismatch.** It scores the nonsense above the literal sentence in {nonsense:.0%} of sets,
    although it was never shown any nonsense. Given the metaphor and the nonsense, it picks the metaphor in
    only {metaphor.value:.0%}, and the interval rules out anything above {metaphor.high:.0%}.

    The difference might still be in the states, for a probe that is taught to look for it. So we also train
    a probe on the metaphors against the nonsense, with the same rivals as before.
    """,
    nonsense=share("transfer_anomaly/literal").value,
    metaphor=share("transfer_metaphor/anomaly"),
)
AGAINST = {f"anomaly_{name}": words for name, words in (RIVALS | {"perplexity": "Lower perplexity"}).items()}
show_methods(AGAINST, "jankowiak", "Telling Jankowiak's metaphors from its nonsense")
gain = ml.lookup(named, "lead", method="anomaly_probe - anomaly_subject", data="jankowiak")
page.say(
    """
    That probe finds {anomaly_probe:.0%} of the metaphors. But a probe of the subject alone finds
    {anomaly_subject:.0%}, before the model has read the word that makes a metaphor. The first word finds
    {anomaly_first_word:.0%} with no model. In this corpus the subjects of nonsense are mostly concrete
    things, like the teaspoon, and those of metaphors are often abstract, like the deadline. In GPT-2, the
    whole sentence ({small[anomaly_probe]:.0%}) does no better than the words alone
    ({small[anomaly_static]:.0%}) or the subject alone ({small[anomaly_subject]:.1%}).

    The follow-up plan's main measure is what the whole sentence adds to the subject in SmolLM2-1.7B, which is
    {gain} points. That could be nothing, and it is unlikely to exceed {most:.0f} points. The subject leaves
    little room for more, so these sets cannot say whether the model distinguishes a metaphor from nonsense.
    To find out, one would need metaphors and nonsense that are made from the same subjects.
    """,
    **{method: share(method).value for method in AGAINST},
    small={method: ml.lookup(gpt2, "accuracy", method=method).value for method in AGAINST},
    gain=page.points(gain),
    most=100 * gain.high,
)

# %% [markdown]
# ## Layer by layer
#
# The two sentences of a pair end in the same word, so at the model's input the probe has next to nothing to
# read. Whatever the probe finds in later layers has been carried to *cliff* from the rest of the sentence.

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
# ## What this leaves open
#
# A probe shows that something can be read from a hidden state. It does not show that the model uses that
# information. And noticing that a deadline is not really a cliff is only the first step towards understanding
# the sentence. Can a model choose what the figure *means*? {doc}`The next chapter </chapters/beyond/meaning>`
# asks that.
#
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_probe --model MODEL` adds
# one. It joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

# %% tags=["remove-input"]
page.models("beyond_probe")

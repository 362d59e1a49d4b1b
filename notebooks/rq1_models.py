# ---
# jupyter:
#   answers: rq1
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: rq1_perplexity, rq1_identification
# ---

# %% [markdown]
# # RQ1 across models

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rq1")`."""
    share = ml.finding("penalty", "higher", "metaphor/literal", data="cardillo", variant="raw")
    return page.Card(
        question="Do models tell metaphors from literal sentences and from nonsense?",
        answer=(
            "Yes on average, though far from always. A model tends to be more surprised by a metaphor than "
            "by a matching literal sentence, in that it finds the words less likely, and more surprised "
            "still by nonsense."
        ),
        estimate=share,
        form=page.percent,
        meaning="of the time, the metaphor is the more surprising of a pair. A coin would give 50%.",
        units="the {n} pairs of the larger of two collections",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# This page gives the evidence, first over sentences and then model by model. It redraws Figures 1, 2 and 5 of
# {cite:t}`boisson2024`. The methods are {doc}`perplexity </rq1/perplexity>` and
# {doc}`asking </rq1/identification>`. Reading time: about 20 minutes.
#
# ## Sentences are the sample
#
# Fifty models that were trained on much the same text, and that read the same sentences, are not fifty
# studies. What was sampled is the sentences. So for each {term}`minimal set` we take the share of models that
# give the metaphor the higher {term}`perplexity`, and test those shares across sets. Here is the whole
# method, on the small models that this book ran:

# %%
import pandas as pd
import pingouin as pg

scores = ml.stored_table("corpora/rq1_perplexity").query("data == 'cardillo'")
pairs = scores.pivot(index=["set", "model"], columns="label", values="perplexity")
higher = (pairs["metaphor"] > pairs["literal"]).groupby("set").mean()
test = pg.ttest(higher, 0.5).iloc[0]
print(f"{higher.mean():.1%} over {len(higher)} sets, {page.p_value(test['p_val'])}")

# %% [markdown]
# The same analysis follows for the scores that the authors released, by corpus and by kind of model. A model
# that could not tell the classes apart would lie on the dashed line.

# %% tags=["hide-input"]
PENALTY, NONSENSE = "metaphor/literal", "anomaly/metaphor"
ORDERS = {PENALTY: "metaphor above literal", NONSENSE: "anomaly above metaphor"}
SHARE = "How often the first is the more surprising"
pooled = ml.stored_table("pooled")
pooled["Comparison"] = pooled["data"].map(ml.CORPORA) + ": " + pooled["group"].map(ORDERS)
shares = pooled.query("topic == 'penalty' and measure == 'higher' and group in @ORDERS")
charts.show(
    charts.estimates(shares.rename(columns={"model": "Models"}), "Comparison", SHARE, "Models", 0.5, True),
    "The order of the classes, with 95% intervals over sets",
    "Dots for all models, and for each architecture. The text below gives the values.",
)


def penalty(data, measure="higher", group=PENALTY, model="all", variant="raw"):
    return ml.finding("penalty", measure, group, model, data=data, variant=variant)


page.say(
    """
    Across {models:.0f} models, the metaphor is the more surprising in {cardillo} of comparisons on
    Cardillo, and in {jankowiak} on Jankowiak. There the anomaly is more surprising than the metaphor in
    {nonsense}. The metaphor lies nearer the anomaly than the literal sentence in {nearer}, so on these
    sentences it is not, as a rule, treated like nonsense.

    On Cardillo, the typical metaphor's perplexity is {ratio} times its twin's. Rarer or fewer words do not
    explain that: with both {doc}`held equal </chapters/open_questions>` it is {controlled}.
    On Jankowiak the evidence is weaker. The ratio is {weak}, and {weak_controlled} with the controls. Among
    the causal models alone, the share is {causal}, which could be chance.
    """,
    models=penalty("cardillo", "models", "all").value,
    cardillo=page.percent(penalty("cardillo")),
    jankowiak=page.percent(penalty("jankowiak")),
    nonsense=page.percent(penalty("jankowiak", group=NONSENSE)),
    nearer=page.percent(penalty("jankowiak", group="nearer anomaly")),
    ratio=page.number(penalty("cardillo", "ratio")),
    controlled=page.number(penalty("cardillo", "ratio", variant="controlled")),
    weak=page.number(penalty("jankowiak", "ratio")),
    weak_controlled=page.number(penalty("jankowiak", "ratio", variant="controlled")),
    causal=page.percent(penalty("jankowiak", model="causal")),
)

# %% [markdown]
# ## Jankowiak's first words
#
# Jankowiak's sets share their last word, but not their first, and the classes open in different ways. A
# causal model reads from the left, so the opening shapes the rest. In the paper, many causal models do not
# score their first token: then a subject that stands first costs nothing, while one after *this* is paid for.

# %% tags=["hide-input"]
first_word = pooled.query("topic == 'first_word'")
openings = first_word.query("measure == 'sentences'").pivot(index="group", columns="variant", values="value")
OPENINGS = {"demonstrative": "This, that, these", "other determiner": "A, the, my…", "bare": "No determiner"}
openings = openings.loc[["literal", "metaphor", "anomaly"], list(OPENINGS)].astype(int)
page.table(openings.rename(columns=OPENINGS).rename_axis("Class"), "How Jankowiak's sentences open")

medians = first_word.query("measure == 'median_ratio'").pivot(
    index="model", columns="variant", values="value"
)
split = {
    variant: ml.finding("first_word", "higher", PENALTY, "causal", variant=variant)
    for variant in ("determiner", "bare", "difference")
}
page.say(
    """
    Take the {sets} sets whose metaphor opens with a determiner, as every literal sentence does. There the
    median ratio of metaphor to literal is above 1 for {with_it} of {models} causal models, and is typically
    {typical[determiner]:.2f}. On the other sets it is above 1 for {without}, and typically
    {typical[bare]:.2f}. For GPT-J the two are {gpt_j[determiner]:.2f} and {gpt_j[bare]:.2f}.

    Over sets, the metaphor is the more surprising in {determiner} of comparisons with a determiner, and in
    {bare} without. The difference in points is {difference}. So the confound is there, and may hide a
    penalty, but these sets are too few to measure it. The next test lessens it, as it never scores the
    opening.
    """,
    sets=split["determiner"].n,
    models=len(medians),
    with_it=(medians["determiner"] > 1).sum(),
    without=(medians["bare"] > 1).sum(),
    typical=medians.median(),
    gpt_j=medians.loc["EleutherAI/gpt-j-6b"],
    determiner=page.percent(split["determiner"]),
    bare=page.percent(split["bare"]),
    difference=page.points(split["difference"]),
)

# %% [markdown]
# ## The end word alone
#
# The cleanest test scores only the word that a set's sentences share. It has the same frequency and length
# throughout the set, and the other words count only as its context. This takes {term}`surprisal` token by
# token, which was not released, so it uses this book's own causal and masked models. Sets whose end words
# differ, as in number, are left out.

# %% tags=["hide-input"]
SCORED = {"sentence": "Whole sentence", "end_word": "End word alone"}
end_word = pooled.query("topic == 'end_word' and measure == 'higher' and group in @ORDERS")
charts.show(
    charts.estimates(
        end_word.assign(Scored=end_word["variant"].map(SCORED)), "Comparison", SHARE, "Scored", 0.5, True
    ),
    "Whole sentences and end words, with 95% intervals over sets",
    "Two dots for each comparison. The text below gives the values.",
)
ends = {
    f"{data}_{variant}": page.percent(ml.finding("end_word", "higher", PENALTY, data=data, variant=variant))
    for data in ("cardillo", "jankowiak")
    for variant in SCORED
}
page.say(
    "For these {models:.0f} models, the end word is the more surprising after the metaphor's subject in "
    "{cardillo_end_word} of comparisons on Cardillo, and in {jankowiak_end_word} on Jankowiak. On whole "
    "sentences the same models give {cardillo_sentence} and {jankowiak_sentence}.",
    models=ml.finding("end_word", "models", data="cardillo", variant="end_word").value,
    **ends,
)
each = ml.stored_table("open_questions").query("topic == 'end_word' and measure == 'higher'")
each = each.assign(Data=each["data"].map(ml.CORPORA), Comparison=each["group"].map(ORDERS))
each = each.assign(Model=each["model"].str.split("/").str[-1], Scored=each["variant"].map(SCORED))
BOUNDS = {"value": "Share", "low": "95% from", "high": "95% to"}
page.browse(
    each[["Model", "Data", "Comparison", "Scored", *BOUNDS]].rename(columns=BOUNDS),
    "The same for each model",
    ["Data", "Comparison", "Scored"],
    formats=dict.fromkeys(BOUNDS.values(), "{:.1%}"),
)

# %% [markdown]
# None of this shows that a model *recognises* a metaphor. A literal subject is usually associated with its
# end word and a metaphoric one is not, and association alone would give these results.
#
# ## Model by model

# %%
# A row for each model, corpus and statistic.
perplexity = ml.load_results("rq1_perplexity")
identification = ml.load_results("rq1_identification")

# %% tags=["hide-input"]
CHANCE = {"cardillo": 1 / 2, "jankowiak": 1 / 3, "green": 1 / 3}
RATIOS = {PENALTY: "Metaphor ÷ literal", NONSENSE: "Anomaly ÷ metaphor"}
CONFUSIONS = {"LM": "Literal and metaphor", "MA": "Metaphor and anomaly", "LA": "Literal and anomaly"}
page.sources(perplexity, identification)

# %% [markdown]
# Perplexities from different models are not on one scale, so we compare ratios within a model. A point is
# the median, over a corpus's sets, of one sentence's perplexity divided by its partner's. Above the dashed
# line, the class before the ÷ is the less likely. Faint vertical lines are 95% intervals, and the other
# lines join the sizes of one family. Type a name to find a model, and use the menus to thin the crowd.

# %% tags=["hide-input"]
ratios = ml.pick(perplexity, "median_ratio", RATIOS)
counted = ml.evidence(ratios, "jankowiak").query("group == @PENALTY")
above_one = ml.tally(counted, counted["value"] > 1)
charts.show(
    charts.by_size(ratios, "Median ratio of perplexities", reference=1, log=True, first="Jankowiak"),
    "Perplexity ratios by model size (after Figure 1)",
    f"Ratios against size. On Jankowiak, metaphor over literal is above 1 for {above_one}.",
)
by_architecture = counted.query("source == 'Recomputed'").groupby("architecture")["value"]
page.say(
    "On Jankowiak, the metaphor is typically the less likely of the pair for {above_one}. Among the "
    "recomputed models the ratio runs {spans}. Green's scores were not released, so its values are the "
    "printed ones, with no intervals. Cardillo has no anomalies, and no printed ratio: the paper's is a "
    "ratio of means (see {doc}`/chapters/audit`).",
    above_one=above_one,
    spans="; ".join(
        f"from {found.min():.2f} to {found.max():.2f} for {name} models" for name, found in by_architecture
    ),
)

# %% [markdown]
# ### The exception: T5-3B

# %% tags=["hide-input"]
released = perplexity.query("source == 'Recomputed' and comparable and data == 'cardillo'")
below = released.query("measure == 'median_ratio' and value < 1")
typical = released.query("measure == 'q50' and group == 'literal'").set_index("name")["value"]
page.say(
    "On Cardillo, the ratio is below 1 for {below} alone: {ratio}. That need not be a liking for metaphor. "
    "The median perplexity that it gives a *literal* sentence's ending is {typical[t5-3b]:,.0f}, where "
    "T5-small gives {typical[t5-small]:,.0f} and Flan-T5-XL, of its own size, {typical[flan-t5-xl]:,.0f}. "
    "T5-11B is further off still, at {typical[t5-11b]:,.0f}. T5 was trained to fill gaps and to do named "
    "tasks, not to continue a bare phrase. Our reading, which we have not tested, is that the larger T5s "
    "expect some other kind of output here, so that their scores say little about either sentence.",
    below=page.listed(below["name"]),
    ratio=page.number(ml.lookup(released, "median_ratio", PENALTY, name="t5-3b")),
    typical=typical,
)

# %% [markdown]
# ### How many models, after correction?
#
# The paper tests the *differences* in perplexity, in which sets that score high weigh more. We also test
# the log ratios, in which they do not. And with some fifty tests on a corpus, a few would pass by luck, so
# we correct them as {doc}`/chapters/open_questions` explains. The table counts the recomputed models for
# which Wilcoxon's one-sided test gives p < .05.

# %%
TESTS = {"median_ratio_logs": "Log ratios", "rank_biserial": "Differences (the paper's)"}
CORRECTIONS = {"Uncorrected": "none", "Benjamini-Hochberg": "fdr_bh", "Holm": "holm"}
tested = ml.load_results("rq1_perplexity", own=False).query("source == 'Recomputed' and measure in @TESTS")
counts = [
    {"Comparison": f"{corpus}: {ORDERS[group]}", "Test": TESTS[measure], "Models": len(p)}
    | {name: (pg.multicomp(p, method=method)[1] < 0.05).sum() for name, method in CORRECTIONS.items()}
    for (corpus, group, measure), p in tested.dropna(subset="p").groupby(["corpus", "group", "measure"])["p"]
]
page.table(pd.DataFrame(counts), "Models with a significant result")

# %% [markdown]
# ### Which sentence is lowest?
#
# A ratio says how far apart the classes are. The next chart says how *often* the literal sentence is the
# most likely of its set. The dashed line is chance: a half on Cardillo's pairs, and a third on triples.

# %% tags=["hide-input"]
lowest = ml.pick(perplexity, "lowest", {"literal": "literal"})
LOWEST = "Sets with the literal sentence lowest"
triples = ml.evidence(lowest, "jankowiak")
reliable = ml.tally(triples, ml.beats_chance(triples, 1 / 3))
charts.show(
    charts.by_size(lowest.assign(chance=lowest["data"].map(CHANCE)), LOWEST, percent=True, first="Jankowiak"),
    "How often the literal sentence is the least surprising",
    f"Shares against size. On Jankowiak the share is significantly above chance for {reliable}.",
)
page.say(
    "On Jankowiak that share runs from {least:.0%} to {most:.0%}, and is significantly above chance for "
    "{reliable}. Where a model is both recomputed and live, the two points should meet. Those of BERT and "
    "Flan-T5 need not, as tokenisation slips affect their released scores: see {doc}`/chapters/audit`.",
    least=triples["value"].min(),
    most=triples["value"].max(),
    reliable=reliable,
)
charts.show_apart(lowest, "the literal sentence lowest", LOWEST, percent=True)

# %% [markdown]
# ## Does size or instruction tuning change it?

# %% tags=["hide-input"]
sizes = {
    name: page.points(ml.finding("size", "higher", group, data=data, variant="within families"))
    for name, data, group in [
        ("cardillo", "cardillo", PENALTY),
        ("jankowiak", "jankowiak", PENALTY),
        ("nonsense", "jankowiak", NONSENSE),
    ]
}
page.say(
    "Compare each model only with others of its family, and count in percentage points for each tenfold in "
    "size. The share in which the metaphor is above the literal sentence then changes by {cardillo} on "
    "Cardillo, and by {jankowiak} on Jankowiak. The share in which the anomaly is above the metaphor changes "
    "by {nonsense}. So on Jankowiak, larger models move the metaphor a little towards the literal sentence.",
    **sizes,
)

# %% [markdown]
# Each row pairs an instruction-tuned model with the base model of its family and size, both recomputed.
# The two need not have started from the same weights, so tuning may not be their only difference.

# %% tags=["hide-input"]
pairs = ml.tuning_pairs(lowest)
if len(pairs):
    wide = ml.side_by_side(pairs)
    raised = (wide["instruction-tuned"] > wide["base"]).groupby(wide["corpus"])
    counts = " and ".join(f"{found.sum()} of {len(found)} pairs on {name}" for name, found in raised)
    charts.show(
        charts.by_model(pairs, LOWEST, percent=True, first="Jankowiak", filters=["Architecture"]),
        "Base against instruction-tuned models",
        f"Pairs of dots with intervals. The tuned model has the higher share in {counts}.",
    )
    page.say(
        "The tuned model puts the literal sentence lowest more often in {counts}. The widest difference is "
        "{widest:.0f} percentage points, and the median is {typical:.0f}.",
        counts=counts,
        widest=100 * (wide["instruction-tuned"] - wide["base"]).abs().max(),
        typical=100 * (wide["instruction-tuned"] - wide["base"]).abs().median(),
    )

# %% [markdown]
# ## Does surprise follow human judgement?
#
# People rated how figurative Cardillo's sentences are. A point is the rank correlation of those ratings with
# a model's perplexities: 0 is no relation, and 1 is the same order throughout.

# %% tags=["hide-input"]
rated = ml.pick(perplexity, "figurativeness")
counted = ml.evidence(rated, "cardillo")
positive = ml.tally(counted, counted["low"] > 0)
charts.show(
    charts.by_size(rated.assign(series=rated["architecture"]), "Spearman's correlation", reference=0),
    "Correlation with human ratings of figurativeness (after Figure 2)",
    f"Correlations against size. The interval lies above zero for {positive}.",
)
page.say(
    "The interval lies above zero for {positive}. The median correlation is {median:.2f} and the highest "
    "{highest:.2f}, so at best perplexity accounts for {explained:.0%} of the variation in the ranks.",
    positive=positive,
    median=counted["value"].median(),
    highest=counted["value"].max(),
    explained=counted["value"].max() ** 2,
)

# %% [markdown]
# ## One model up close
#
# Medians hide how much the classes overlap. A box spans the middle half of a class's perplexities, with a
# line at the median; whiskers reach the 5th and 95th percentiles. The axis is logarithmic.

# %% tags=["hide-input"]
quartiles = ml.evidence(ml.pick(perplexity, "q75", {"literal": "literal"}), "jankowiak")
quartiles = ml.side_by_side(
    pd.concat([quartiles, ml.evidence(ml.pick(perplexity, "q25", {"metaphor": "metaphor"}), "jankowiak")])
)
overlap = ml.tally(quartiles, quartiles["literal"] > quartiles["metaphor"])
charts.show(
    charts.boxes(perplexity, first="Meta-Llama-3-70B-Instruct [recomputed]"),
    "Perplexity by class (after Figure 5)",
    f"Box plots for a chosen model. On Jankowiak, the literal box reaches the metaphors' for {overlap}.",
)
page.say(
    "On Jankowiak, the literal box reaches into the metaphors' box for {overlap}. Where boxes overlap, one "
    "sentence's perplexity is a poor guide to its class: the comparison needs the partner.",
    overlap=overlap,
)

# %% [markdown]
# ## Asking the model outright
#
# Here a model is shown a set and asked which sentence is which. Models run from the smallest down to the
# largest, and those of undisclosed size come last. The dashed line is chance. The paper leaves out labels
# that cannot be read, so to see its printed values, set *Unreadable* to *is left out*.

# %% tags=["hide-input"]
right, right_if_read = ml.pick(identification, "accuracy"), ml.pick(identification, "accuracy_parsed")
labelled = pd.concat(
    [right.assign(Unreadable="counts as wrong"), right_if_read.assign(Unreadable="is left out")]
)
labelled["chance"] = labelled["data"].map(CHANCE)
asked = ml.evidence(right, "jankowiak", "generated")
span = f"from {asked['value'].min():.0%} to {asked['value'].max():.0%}"
charts.show(
    charts.by_model(labelled, "Labels right", percent=True, first="Jankowiak", menus=["Data", "Unreadable"]),
    "Accuracy when asked to label the sentences",
    f"Dots with intervals. On Jankowiak, written answers score {span}.",
)
page.say(
    "On Jankowiak, written answers score {span}. They are significantly better than guessing for {able}. "
    "Labels that cannot be read count as wrong, and can put a score far below chance. "
    "A {term}`forced choice` shows what a model prefers even when it cannot keep to the format.",
    span=span,
    able=ml.tally(asked, ml.beats_chance(asked, 1 / 3)),
)
page.say(
    "Over sets, the {models:.0f} models whose answers were released get {cardillo} of Cardillo's labels "
    "right, and {jankowiak} of Jankowiak's.",
    models=ml.finding("asked", "models", data="cardillo").value,
    **{data: page.percent(ml.finding("asked", "accuracy", data=data)) for data in ("cardillo", "jankowiak")},
)
charts.show_apart(right, "accuracy when asked", "Labels right", percent=True)

# %% [markdown]
# Which classes get mixed up? Each dot is the share of readable labels that took one class of a pair for the
# other, in either direction.

# %% tags=["hide-input"]
confused = ml.pick(identification, "confusions", CONFUSIONS).query("n > 0")
confused = confused.assign(value=confused["value"] / confused["n"])
commonest = {}
for data, title in {"jankowiak": "Jankowiak", "green": "Green"}.items():
    wide = ml.side_by_side(ml.evidence(confused, data, "generated"))
    mixed_most = wide.reindex(columns=list(CONFUSIONS.values())).idxmax(axis="columns")
    commonest[title] = ml.tally(wide, mixed_most == CONFUSIONS["MA"])
mix_ups = ", and for ".join(f"{count} on {title}" for title, count in commonest.items())
charts.show(
    charts.by_model(confused, "Share of labels", percent=True, first="Jankowiak", filters=()),
    "Which classes are confused",
    f"Three dots for each model. Metaphor and anomaly are confused most for {mix_ups}.",
)
page.say(
    "Metaphor and anomaly are the pair most often confused for {mix_ups}. Over Jankowiak's sets, the "
    "released answers mix up that pair more often than metaphor and literal, by {excess} in every "
    "100 labels.",
    mix_ups=mix_ups,
    excess=page.points(ml.finding("asked", "confusions", "MA minus LM")),
)

# %% [markdown]
# ```{self-check} One model's metaphor ÷ literal ratio is twice another's. What follows?
# - [ ] It understands metaphors half as well.
#   - No: perplexity measures how unexpected a sentence is. A reader can be surprised and still understand.
# - [x] On this corpus, its scores separate metaphors from literal sentences more widely.
#   - Yes, and no more than that. Architecture and tokenisation also stretch or shrink the ratio.
# - [ ] It must be the smaller model.
#   - No: filter the first chart by family, and see how much models of one size can differ.
# ```
#
# ## Every value

# %% tags=["hide-input"]
page.values(
    {
        "Median ratio": ratios,
        "Lowest in its set (%)": lowest,
        "Correlation with ratings": rated,
        "Labels right (%)": right,
        "Readable labels right (%)": right_if_read,
        "Labels confused (%)": confused,
    },
    "RQ1 for every model",
)

# %% [markdown]
# ## The limits of this evidence
#
# Unlikely is not the same as misunderstood. The corpora are small, English and made of isolated sentences in
# fixed frames, and a model may have met them in training. An interval over sets says what other such
# sentences would show for these same models, and nothing about other models. The released scores of BERT and
# Flan-T5 include the accidents described in {doc}`/chapters/audit`. Where the text counts models,
# "significant" means p < .05 for one model, with no correction unless it says so.
# The code that pools the models is in {doc}`/chapters/methods/pooled`.

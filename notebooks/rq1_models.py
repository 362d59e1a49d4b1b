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
    about = {"group": "metaphor/literal", "data": "cardillo"}
    others = ml.stored_table("open_questions")
    end_word = ml.finding("end_word", "higher", variant="end_word", **about)
    small = ml.finding("end_word", "models", data="cardillo", variant="end_word").value
    sentence = ml.finding("penalty", "higher", variant="raw", **about).value
    released = ml.finding("penalty", "models", data="cardillo").value
    rarer = ml.lookup(others, "higher", topic="baseline", variant="rarer", **about).value
    jankowiak = about | {"data": "jankowiak"}
    second = ml.finding("penalty", "higher", variant="raw", **jankowiak).value
    shorter = ml.lookup(others, "higher", topic="baseline", variant="shorter", **jankowiak).value
    return page.Card(
        question="Are models more surprised by a metaphor than by a literal sentence?",
        answer=(
            "Usually. Take two sentences that end alike, such as “The looming deadline is a cliff” and “The "
            f"northern shore is a cliff”. For {small:.0f} small models, the last word is the greater "
            f"surprise in the metaphor in {end_word.value:.0%} of such pairs, where a coin would give 50%. "
            f"Over whole sentences, {released:.0f} models find the metaphor the more surprising in "
            f"{sentence:.0%} of pairs. A rule that just picks the sentence with the rarer words finds the "
            f"metaphor in {rarer:.0%}."
        ),
        estimate=end_word,
        form=page.percent,
        meaning="of the time, the same last word is more surprising in the metaphor.",
        units="{n} pairs of sentences",
        caveat=(
            "Being surprised is not recognising a metaphor, and word association alone could do this. In a "
            f"second collection, a whole sentence's surprise finds {second:.0%} of the metaphors, and a rule "
            f"that picks the shorter sentence finds {shorter:.0%}."
        ),
        section="rq1-end-word",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# *The northern shore is a cliff* is literal, *The looming deadline is a cliff* is a metaphor, and *The silver
# teaspoon is a cliff* is nonsense, or an {term}`anomaly`. Cardillo's corpus has pairs like the first two
# sentences, and Jankowiak's has triples like all three. This page asks which sentence of a set surprises a
# model the most, first over all models together and then model by model. It redraws Figures 1, 2 and 5 of
# {cite:t}`boisson2024`. The methods are {doc}`perplexity </rq1/perplexity>` and
# {doc}`asking </rq1/identification>`. Reading time: about 20 minutes.
#
# (rq1-end-word)=
# ## The same word, after different subjects
#
# The cleanest test scores only *cliff*, the word that the sentences of a set share. That word is equally rare
# and equally long in all three sentences, so any difference in its {term}`surprisal` must come from the words
# before it. Those words are the subject and, in most of Cardillo's pairs, an adjective that differs too. The
# authors released no scores for single words, so this test uses small causal and masked models that we ran
# ourselves. We leave out the few sets whose last words differ. The test is {term}`exploratory`: we put it
# first after we had seen the results for whole sentences.

# %% tags=["hide-input"]
PENALTY, NONSENSE = "metaphor/literal", "anomaly/metaphor"
ORDERS = {PENALTY: "metaphor above literal", NONSENSE: "anomaly above metaphor"}
SHARE = "How often the first is the more surprising"
pooled, others = ml.stored_table("pooled"), ml.stored_table("open_questions")
for table in (pooled, others):
    table["Comparison"] = table["data"].map(ml.CORPORA) + ": " + table["group"].map(ORDERS)
    table["Model"] = table["model"].str.split("/").str[-1]


def show_shares(rows, row, colour, title, axis=SHARE, chance=0.5):
    """Draw shares with their intervals, and give the same values in a table."""
    rows = rows[[row, colour, *ml.Estimate._fields]]
    dots = charts.estimates(rows, row, axis, colour, chance, percent=True)
    charts.show(dots, title, "A dot for each share. The table below gives the values.")
    cells = [page.percent(ml.Estimate.from_row(one)) for one in rows.to_dict("records")]
    wide = rows.assign(cell=[cell.replace("95% interval ", "") for cell in cells])
    wide = wide.pivot(index=row, columns=colour, values="cell").fillna("")
    page.table(wide.loc[rows[row].unique(), rows[colour].unique()], "The chart's values and 95% intervals")


def end_word(data, variant="end_word", group=PENALTY):
    return ml.finding("end_word", "higher", group, data=data, variant=variant).value


SCORED = {"end_word": "End word alone", "sentence": "Whole sentence"}
ends = pooled.query("topic == 'end_word' and measure == 'higher' and group in @ORDERS")
ends = ends.assign(Scored=ends["variant"].map(SCORED)).sort_values(["data", "Scored"], kind="stable")
show_shares(ends, "Comparison", "Scored", "The shared end word, beside the whole sentence")
page.say(
    """
    Averaged over these {models:.0f} models, the end word is more surprising in the metaphor than in the
    literal sentence in {cardillo:.0%} of Cardillo's pairs, and in {jankowiak:.0%} of Jankowiak's. The
    dashed line marks the 50% that a coin would give. On whole sentences the same models give only
    {cardillo_sentence:.0%} and {jankowiak_sentence:.0%}, so the other words blur the effect. Nonsense is
    more surprising still: its end word outscores the metaphor's in {nonsense:.0%} of Jankowiak's sets.

    None of this shows that a model *recognises* a metaphor. A literal subject, such as *shore*, is usually
    associated with its end word, and a metaphoric subject is not. Association alone could give these results.
    """,
    models=ml.finding("end_word", "models", data="cardillo", variant="end_word").value,
    cardillo=end_word("cardillo"),
    jankowiak=end_word("jankowiak"),
    cardillo_sentence=end_word("cardillo", "sentence"),
    jankowiak_sentence=end_word("jankowiak", "sentence"),
    nonsense=end_word("jankowiak", group=NONSENSE),
)
each = others.query("topic == 'end_word' and measure == 'higher'")
each = each.assign(Scored=each["variant"].map(SCORED))
BOUNDS = {"value": "Share", "low": "95% from", "high": "95% to"}
page.browse(
    each[["Model", "Comparison", "Scored", *BOUNDS]].rename(columns=BOUNDS),
    "The same for each model",
    ["Comparison", "Scored"],
    formats=dict.fromkeys(BOUNDS.values(), "{:.1%}"),
)

# %% [markdown]
# (rq1-whole-sentences)=
# ## Whole sentences
#
# The paper scores whole sentences, with some fifty models. Fifty models that were trained on much the same
# text, and that read the same sentences, are not fifty studies. What was sampled is the sentences. So for
# each {term}`minimal set` we take the share of models that give the metaphor the higher {term}`perplexity`,
# and we test those shares across sets. Here is the whole method, on the models that this book ran:

# %%
import pandas as pd
import pingouin as pg

scores = ml.stored_table("corpora/rq1_perplexity").query("data == 'cardillo'")
pairs = scores.pivot(index=["set", "model"], columns="label", values="perplexity")
higher = (pairs["metaphor"] > pairs["literal"]).groupby("set").mean()
test = pg.ttest(higher, 0.5).iloc[0]
print(f"{higher.mean():.1%} over {len(higher)} sets, {page.p_value(test['p_val'])}")

# %% [markdown]
# The chart applies that method to the scores that the authors released, for each kind of model. A model
# whose surprise had nothing to do with the classes would lie on the dashed line.

# %% tags=["hide-input"]
shares = pooled.query("topic == 'penalty' and measure == 'higher' and group in @ORDERS")
shares = shares.assign(Models=shares["model"].str.capitalize())
show_shares(shares, "Comparison", "Models", "Which whole sentence is the more surprising")


def penalty(data, measure="higher", group=PENALTY, model="all", variant="raw"):
    return ml.finding("penalty", measure, group, model, data=data, variant=variant)


page.say(
    """
    Across {models:.0f} models, the metaphor is the more surprising in {cardillo:.0%} of Cardillo's pairs,
    and in {jankowiak:.0%} of Jankowiak's. The causal models, which read from left to right, give only
    {causal.value:.0%} on Jankowiak. That share could be chance, and its interval rules out anything above
    {causal.high:.0%}.

    Only Jankowiak's corpus has nonsense. The nonsense is more surprising than the metaphor in {nonsense:.0%}
    of its sets. Is the metaphor's score nearer to the nonsense than to the literal sentence? It is in
    {nearer:.0%} of sets, and in {nearer_end:.0%} when our small models score the end word alone. So these
    metaphors lie about midway between the other two classes.
    """,
    models=penalty("cardillo", "models", "all").value,
    cardillo=penalty("cardillo").value,
    jankowiak=penalty("jankowiak").value,
    causal=penalty("jankowiak", model="causal"),
    nonsense=penalty("jankowiak", group=NONSENSE).value,
    nearer=penalty("jankowiak", group="nearer anomaly").value,
    nearer_end=end_word("jankowiak", group="nearer anomaly"),
)

# %% [markdown]
# (rq1-baseline)=
# ### How far can you get with no model?
#
# Rare words are surprising in any sentence, and a short sentence has fewer easy words to dilute a hard one.
# So we set the models beside two rules that know nothing of meaning. One rule expects more surprise from the
# sentence whose words are rarer on average, and the other from the sentence with fewer words. When a rule
# cannot choose, it gets half a point, as a coin would. That happens often to the second rule, because many
# pairs are equally long.

# %% tags=["hide-input"]
JUDGES = {"models": "The models", "rarer": "Rarer words", "shorter": "Fewer words"}
rivals = pd.concat(
    [shares.query("model == 'all'").assign(variant="models"), others.query("topic == 'baseline'")]
)
rivals = rivals.assign(Judge=rivals["variant"].map(JUDGES))
show_shares(rivals, "Comparison", "Judge", "The released scores, beside two rules that need no model")


def rule(variant, data, group=PENALTY):
    return ml.lookup(others, "higher", group, topic="baseline", data=data, variant=variant)


page.say(
    """
    On Cardillo, the rule of rarer words scores {rarer:.0%} and the rule of fewer words {shorter:.0%}, against
    the models' {cardillo:.0%}. The typical metaphor there has {ratio:.2f} times the perplexity of its literal
    sentence, and {controlled:.2f} times when frequency and length are
    {doc}`held equal </chapters/open_questions>`. So those two do not explain Cardillo's result.

    **On Jankowiak, counting the words finds more metaphors than perplexity does.** The rule of fewer words
    scores {counted:.0%}, against the models' {jankowiak:.0%}. With frequency and length held equal, the ratio
    of perplexities is {weak}, which could be no effect at all. Neither rule explains why nonsense is more
    surprising than a metaphor.
    """,
    rarer=rule("rarer", "cardillo").value,
    shorter=rule("shorter", "cardillo").value,
    cardillo=penalty("cardillo").value,
    ratio=penalty("cardillo", "ratio").value,
    controlled=penalty("cardillo", "ratio", variant="controlled").value,
    counted=rule("shorter", "jankowiak").value,
    jankowiak=penalty("jankowiak").value,
    weak=page.number(penalty("jankowiak", "ratio", variant="controlled")),
)

# %% [markdown]
# (rq1-full-order)=
# ### All three in order
#
# If surprise sorted the three classes, the shore would come lowest, the deadline next and the teaspoon
# highest. Three sentences can fall in six orders, so chance gives that order in one set of six.

# %% tags=["hide-input"]
order = others.query("topic == 'order'")
order = order.assign(Judge=order["variant"].map(JUDGES), Data=order["data"].map(ml.CORPORA))
title = "How often literal < metaphor < anomaly holds, with chance dashed"
show_shares(order, "Judge", "Data", title, "Sets in the full order", chance=1 / 6)
page.say(
    "The models give the full order in {models:.0%} of Jankowiak's sets. That is about twice the "
    "{chance:.0%} of chance, but word frequency alone reaches {rarer:.0%}, and in most sets the order fails. "
    "Surprise follows the three classes on average, and cannot be trusted to sort a single set.",
    chance=1 / 6,
    **order.set_index("variant")["value"],
)

# %% [markdown]
# (rq1-first-words)=
# ## Jankowiak's first words
#
# Jankowiak's sets share their last word, but not their first, and the classes open in different ways. A
# literal sentence typically runs like *This shore is a cliff*, and a metaphor like *Deadlines are cliffs*.
# That matters because, in the paper, many causal models do not score a sentence's first token. Such a model
# has to predict *shore*, but is given *Deadlines*, or its first piece, for free.

# %% tags=["hide-input"]
first_word = pooled.query("topic == 'first_word'")
openings = first_word.query("measure == 'sentences'").pivot(index="group", columns="variant", values="value")
OPENINGS = {"demonstrative": "This, that, these", "other determiner": "A, the, my…", "bare": "No determiner"}
openings = openings.loc[["literal", "metaphor", "anomaly"], list(OPENINGS)].astype(int)
page.table(openings.rename(columns=OPENINGS).rename_axis("Class"), "How Jankowiak's sentences open")

split = {
    variant: ml.finding("first_word", "higher", PENALTY, "causal", variant=variant)
    for variant in ("determiner", "bare", "difference")
}
page.say(
    """
    In {determiner.n} sets the metaphor opens with a determiner, as every literal sentence does. In those
    sets, the released causal models find the metaphor the more surprising {determiner.value:.0%} of the
    time. In the other sets the share is {bare.value:.0%}. The difference is {gap} points, so these sets are
    too few to say how much the opening hides.
    """,
    gap=page.points(split["difference"]),
    **split,
)

# %% [markdown]
# (rq1-exception)=
# ### A model that seems to prefer the metaphors
#
# The chart shows each model that this book ran, scored in the paper's way. Look for the dots that lie to the
# left of the dashed line.

# %% tags=["hide-input"]
live = ml.stored_table("corpora/rq1_perplexity")
live = live.pivot(index=["model", "data", "set"], columns="label", values="perplexity")
live = pd.DataFrame(
    {"Model": model.split("/")[-1], "Data": ml.CORPORA[data], **ml.proportion(hits, 1 / 2)._asdict()}
    for (model, data), hits in (live["metaphor"] > live["literal"]).groupby(["model", "data"])
)
title = "Whole sentences, for each model that this book ran"
show_shares(live, "Model", "Data", title, "How often the metaphor is the more surprising")


def part(model, variant, measure="higher", data="jankowiak"):
    return ml.lookup(others, measure, PENALTY, topic="parts", Model=model, data=data, variant=variant)


SMOL = "SmolLM2-1.7B-Instruct"
page.say(
    """
    SmolLM2-1.7B finds Jankowiak's metaphors the more surprising in only {sentence:.0%} of pairs, which could
    be chance. Yet on the end word alone it gives {end_word:.0%}, like the other models. The two parts of the
    sentence pull against each other. On average, the end word is {end_bits:.1f} bits *more* surprising in the
    metaphor, and the words before it are {rest_bits:.1f} bits *less* surprising. In GPT-2, the same two
    figures are {gpt2_end:.1f} and {gpt2_rest:.1f} bits, so there the end word wins. These figures are totals,
    and the metaphors tend to have fewer words, which lowers their totals in any model.

    When a start token is put before each sentence, so that the first word is scored too, SmolLM2-1.7B's
    share rises to {start_token:.0%}. The free first token is not the whole story, because the same change
    lowers GPT-2's share from {gpt2:.0%} to {gpt2_start:.0%}. On this corpus, a whole sentence's score depends
    on how each model takes the opening words, and the {sentence:.0%} is no sign that a model expects
    metaphors. We made this analysis after seeing that figure.
    """,
    **{variant: part(SMOL, variant).value for variant in ("sentence", "end_word", "start_token")},
    end_bits=part(SMOL, "end_word", "difference").value,
    rest_bits=-part(SMOL, "rest", "difference").value,
    gpt2=part("gpt2", "sentence").value,
    gpt2_start=part("gpt2", "start_token").value,
    gpt2_end=part("gpt2", "end_word", "difference").value,
    gpt2_rest=-part("gpt2", "rest", "difference").value,
)

# %% [markdown]
# (rq1-newer)=
# ### A newer model
#
# SmolLM3-3B came out after the paper. {doc}`The plan </beyond/plan>` names it for a test of whether the
# paper's results still hold.

# %% tags=["hide-input"]
NEWER = "SmolLM3-3B"
newer = live[live["Model"] == NEWER].set_index("Data")
page.say(
    """
    Scored in the paper's way, the main result holds. SmolLM3 finds the metaphor the more surprising sentence
    in {cardillo} of Cardillo's pairs, and in {jankowiak} of Jankowiak's. But the rule of rarer words gets
    {rarer:.0%} on Cardillo, and the rule of fewer words gets {shorter:.0%} on Jankowiak.

    **On Jankowiak, that result depends on the unscored first token.** With a start token, the share falls to
    {start_token}, which is no better than a coin. The end word alone gives a clearer answer: it is the more
    surprising in the metaphor in {end_cardillo:.0%} of Cardillo's pairs, and in {end_jankowiak:.0%} of
    Jankowiak's. We added these two tests after seeing the first result.
    """,
    **{
        data: page.percent(ml.Estimate.from_row(newer.loc[ml.CORPORA[data]]), digits=0)
        for data in ("cardillo", "jankowiak")
    },
    rarer=rule("rarer", "cardillo").value,
    shorter=rule("shorter", "jankowiak").value,
    start_token=page.percent(part(NEWER, "start_token"), digits=0),
    **{f"end_{data}": part(NEWER, "end_word", data=data).value for data in ("cardillo", "jankowiak")},
)

# %% [markdown]
# (rq1-convention)=
# ## How much does the paper's way of scoring matter?
#
# Unless we say otherwise, this page follows the paper's convention, so that new models can be compared with
# the released ones. That convention has two flaws. A causal model such as GPT-2 leaves the first token
# unscored. A masked model hides one token at a time, so it can guess one piece of a long word from the other
# pieces. The *corrected scoring* puts a start token first, and hides the rest of the word too. We scored each
# of this book's causal and masked models in both ways, with {doc}`this code </chapters/methods/convention>`.

# %% tags=["hide-input"]
WAYS = {"paper": "The paper's convention", "right": "Corrected scoring", "change": "Change"}
scorings = ml.stored_table("convention").query("measure == 'higher'")
scorings = scorings.assign(
    Model=scorings["model"].str.split("/").str[-1], Data=scorings["data"].map(ml.CORPORA)
)
scorings["Scoring"] = scorings["variant"].map(WAYS)
for corpus, rows in scorings.query("variant != 'change'").groupby("Data"):
    charts.show(
        charts.estimates(rows, "Model", "Metaphor the more surprising", "Scoring", 0.5, percent=True),
        f"{corpus}'s pairs, scored in two ways",
        "Two dots for each model. The table below gives the values.",
    )
moves = scorings.pivot(index=["data", "Model"], columns="variant", values="value")
on_cardillo, on_jankowiak = moves.loc["cardillo"], moves.loc["jankowiak"]
is_masked = scorings["model"].isin(ml.load_method("methods/convention", own=False).MASKED)
causal = scorings[~is_masked].query("data == 'jankowiak'")
clear = (causal["low"] > 0.5).groupby(causal["variant"]).sum()
masked = on_jankowiak.loc[scorings.loc[is_masked, "Model"].unique()]
page.say(
    """
    On Cardillo, the convention matters less. No model's share moves by more than {cardillo} points.

    **On Jankowiak it matters a great deal.** By the convention, {clear[paper]} of the {models} causal models
    lie clearly above a half. Once the first word is scored too, only {clear[right]} does. Their mean share
    falls from {mean[paper]:.0%} to {mean[right]:.0%}, and the largest fall is {fall} points, in {faller}. But
    the shares of {raised} causal models rise, so the ranking changes as well. SmolLM3 leads SmolLM2-360M by
    {newer[paper]:.0%} to {older[paper]:.0%} under the convention, and trails it by {newer[right]:.0%} to
    {older[right]:.0%} after the correction.

    The masked models move the other way. Hiding the rest of the word raises their shares by {least} to {most}
    points. So on Jankowiak, a difference between two models may come from the way of scoring.
    {doc}`A later chapter </chapters/open_questions>` tries two further choices of method.
    """,
    cardillo=page.points(on_cardillo["change"].abs().max(), digits=0),
    clear=clear,
    mean=causal.groupby("variant")["value"].mean(),
    models=causal["model"].nunique(),
    fall=page.points(-on_jankowiak["change"].min(), digits=0),
    faller=on_jankowiak["change"].idxmin(),
    raised=(causal.query("variant == 'change'")["value"] > 0).sum(),
    newer=on_jankowiak.loc[NEWER],
    older=on_jankowiak.loc["SmolLM2-360M-Instruct"],
    least=page.points(masked["change"].min(), digits=0),
    most=page.points(masked["change"].max(), digits=0),
)
page.browse(
    scorings[["Model", "Data", "Scoring", *BOUNDS]].rename(columns=BOUNDS),
    "Each share under both ways of scoring, and its change",
    ["Data", "Scoring"],
    formats=dict.fromkeys(BOUNDS.values(), "{:.1%}"),
)

# %% [markdown]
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
# ### The exception on Cardillo: T5-3B

# %% tags=["hide-input"]
released = perplexity.query("source == 'Recomputed' and comparable and data == 'cardillo'")
below = released.query("measure == 'median_ratio' and value < 1")
typical = released.query("measure == 'q50' and group == 'literal'").set_index("name")["value"]
page.say(
    "Among the released scores on Cardillo, the ratio is below 1 for {below} alone, at {ratio:.2f}. That "
    "need not be a liking for metaphor. "
    "The median perplexity that it gives a *literal* sentence's ending is {typical[t5-3b]:,.0f}, where "
    "T5-small gives {typical[t5-small]:,.0f} and Flan-T5-XL, of its own size, {typical[flan-t5-xl]:,.0f}. "
    "T5-11B is further off still, at {typical[t5-11b]:,.0f}. T5 was trained to fill gaps and to do named "
    "tasks, not to continue a bare phrase. Our reading, which we have not tested, is that the larger T5s "
    "expect some other kind of output here, so that their scores say little about either sentence.",
    below=page.listed(below["name"]),
    ratio=ml.lookup(released, "median_ratio", PENALTY, name="t5-3b").value,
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
sizes = pooled.query("topic == 'size' and measure == 'higher' and variant == 'within families'")
changes = [page.points(ml.Estimate.from_row(row)) for row in sizes.to_dict("records")]
page.say(
    """
    We compare each released model only with the other sizes of its family. The table says how each share
    changes in a model that is ten times as large. On Jankowiak, the larger model is less often surprised by
    the metaphor, and more often by the nonsense. So size moves the metaphor a little towards the literal
    sentence.
    """
)
page.table(
    pd.DataFrame({"Comparison": sizes["Comparison"], "Change in points": changes}).set_index("Comparison"),
    "The effect of ten times the size",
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
    "{highest:.2f}, so at best perplexity accounts for {explained:.0%} of the variation in the ranks. These "
    "correlations mix literal sentences with metaphors, so they may only repeat the gap between the two "
    "classes. {doc}`Among the metaphors alone </chapters/beyond/novelty>`, we found no such relation in "
    "GPT-2.",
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
# (rq1-asked)=
# ## Asking the model outright
#
# Here a model is shown the shore, the deadline and the teaspoon together, and is asked which sentence is
# which. Models run from the smallest down to the largest, and those of undisclosed size come last. The dashed
# line is chance. The paper leaves out labels that cannot be read, so to see its printed values, set
# *Unreadable* to *is left out*.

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
    "The {models:.0f} large models whose answers were released get {cardillo:.0%} of Cardillo's labels "
    "right, where guessing gives a half. They get {jankowiak:.0%} of Jankowiak's right, where guessing gives "
    "a third.",
    models=ml.finding("asked", "models", data="cardillo").value,
    **{data: ml.finding("asked", "accuracy", data=data).value for data in ("cardillo", "jankowiak")},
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
# (rq1-newer-asked)=
# ### Asking two newer models
#
# The paper asked only large models. We gave its prompt to two small models that came out later, SmolLM2-1.7B
# and SmolLM3-3B, with SmolLM3's thinking switched off. Each model saw a seeded sample of Cardillo's pairs in
# both orders, and made a {term}`forced choice`, as {doc}`the plan </beyond/plan>` says. We had already seen
# SmolLM3's answers to some of these pairs, in {doc}`the chapter on wording </chapters/beyond/wording>`.

# %% tags=["hide-input"]
sampled = ml.load_summaries("rq1_identification", own=False).query("data == 'cardillo'")
judges = {
    name: ml.lookup(sampled, "accuracy", method="forced", model=f"HuggingFaceTB/{name}")
    for name in (SMOL, NEWER)
}
written = ml.pick(sampled, "accuracy").query("method == 'generated'").set_index("model")
papers = written.loc[written["source"] == "recorded", "value"]
judges["The paper's large models"] = ml.finding("asked", "accuracy", data="cardillo")
judges["Rule: rarer words"] = rule("rarer", "cardillo")
labels = [f"{name} ({found.n} pairs)" for name, found in judges.items()]
judged = pd.DataFrame(judges.values()).assign(Judge=labels)
charts.show(
    charts.estimates(judged, "Judge", "Labels right", reference=0.5, percent=True),
    "Finding the metaphor in Cardillo's pairs, with chance dashed",
    "Both newer models lie far above chance and above the rule. The text below gives the values.",
)
smol, smol3, _, rarer = judges.values()
page.say(
    """
    SmolLM3 gets {smol3} of the labels right, and SmolLM2 gets {smol}. The rule that picks the sentence with
    the rarer words gets {rarer:.0%}. The paper counts written answers, on which the two models get
    {written3:.0%} and {written2:.0%}. On all the pairs, the paper's large models get from {least:.0%} to
    {most:.0%}. So a model that runs on a laptop can now score within their range. SmolLM2 is less steady than
    its score suggests, since it calls the first sentence the metaphor in {first:.0%} of its choices.

    The task is an easier one than Jankowiak's, because the model is told that one of two sentences is a
    metaphor, and neither sentence is nonsense. A model could pass just by picking the odder sentence.
    Jankowiak's triples would test that. Our first plan included them, but we left them out to save time.
    Cardillo's sentences are also much older than either model, so the models may have met them in training.
    """,
    smol3=page.percent(smol3, digits=0),
    smol=page.percent(smol, digits=0),
    written2=written.loc[f"HuggingFaceTB/{SMOL}", "value"],
    written3=written.loc[f"HuggingFaceTB/{NEWER}", "value"],
    least=papers.min(),
    most=papers.max(),
    first=ml.lookup(sampled, "sequence", "ML", method="forced", model=f"HuggingFaceTB/{SMOL}").value,
    rarer=rarer.value,
)

# %% [markdown]
# ```{self-check} One model's metaphor ÷ literal ratio is twice another's. What follows?
# - [ ] It understands metaphors half as well.
#   - No: perplexity measures how unexpected a sentence is. A reader can be surprised and still understand.
# - [x] On this corpus, its scores separate metaphors from literal sentences more widely.
#   - Yes, and no more than that. Architecture and tokenisation also stretch or shrink the ratio.
# - [ ] It must be the smaller model.
#   - No: filter the chart of ratios by family, and see how much models of one size can differ.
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
#
# ## The next question
#
# A model is usually more surprised when a deadline is a cliff than when a shore is. But surprise need not get
# in the way of reasoning. Does a model find an analogy harder to solve when the analogy is a metaphor?
# {doc}`RQ2 </rq2/perplexity>` asks that.
#
# ## The models

# %% tags=["remove-input"]
page.models("rq1_perplexity", "rq1_identification")

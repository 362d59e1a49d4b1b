# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # RQ1 by perplexity
#
# Does this model find a metaphor less likely than a matching literal sentence, and nonsense less likely
# still? Every sentence gets a perplexity, which is low when the model finds it predictable, and is
# compared only with the others in its set.
# {doc}`The book's page on this experiment </rq1/perplexity>` explains the method and the statistics.

# %% tags=["parameters"]
model = "openai-community/gpt2"
data = None  # names or files; None means the chapter's own corpora
limit = None  # how many sets to sample from each corpus
options = {}  # model options, such as {"quantize": "4bit"}
encoding = None

# %% tags=["hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.audit.beside_printed import beside_printed
from metaphorlib.charts import perplexity as perplexity_charts
from metaphorlib.page.comparisons import beside_the_paper
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.rq1_perplexity import by_set, lowest_class
from metaphorlib.studies.scoring import score_tokens

run = ml.Run("rq1_perplexity", model, data=data, limit=limit, options=options, encoding=encoding)
page.opening(run)

# %%
trials = run.trials()  # a row per sentence, with its perplexity
summary = run.summarise(trials)  # a row per statistic, with its interval

# %% [markdown]
# ## What this model showed

# %% tags=["hide-input"]
titles = {corpus.name: corpus.title for corpus in run.corpora}
trials_of = {name: trials[trials["data"] == name] for name in titles}
COMPARISONS = {
    "metaphor/literal": ("metaphor", "literal sentence"),
    "anomaly/metaphor": ("anomaly", "metaphor"),
}


def rows_of(measure):
    """The summary's rows for one measure, where a corpus has the sentences that it needs."""
    rows = summary[(summary["measure"] == measure) & (summary["n"] > 0)]
    return rows.assign(Corpus=rows["data"].map(titles))


for name, title in titles.items():
    literal, ordered = lookup(summary, "lowest", "literal", data=name), lookup(summary, "ordered", data=name)
    scores = by_set(trials_of[name])
    chance = (1 / scores.dropna(subset="literal").count(axis="columns")).mean()
    lines = ["**{title}**, {sets:,} set{s}:", ""]
    values = {"title": title, "sets": len(scores), "s": "" if len(scores) == 1 else "s"}
    if literal.n:
        lines.append(
            "- The literal sentence has the lowest perplexity in {lowest} of sets. Chance is {chance:.1%}."
        )
        values |= {"lowest": page.percent(literal), "chance": chance}
    for group, (above, below) in COMPARISONS.items():
        if (ratio := lookup(summary, "median_ratio", group, data=name)).n:
            lines.append(f"- {{{above}}}")
            values[above] = (
                f"The {above} typically has {page.number(ratio)} times the perplexity of the {below}. "
                f"Wilcoxon's test {'shows' if ratio.p < ALPHA else 'does not show'} that the {above} "
                f"scores higher ({page.p_value(ratio.p)})"
                f"{'; the interval points the other way' if ratio.high < 1 else ''}."
            )
    if ordered.n:
        lines.append(
            "- The order literal < metaphor < anomaly holds in {ordered} of triples. Chance is 1 in 6."
        )
        values["ordered"] = page.percent(ordered)
    page.say("\n".join(lines), **values)

page.few_sets(min(corpus.sets for corpus in run.corpora))

# %% [markdown]
# ## How the scores are spread
#
# Each point is a sentence: hover over it to read it. A box spans the middle half of a class, with a line at
# the median. The axis is logarithmic, so equal distances are equal ratios.

# %% tags=["hide-input"]
for name, title in titles.items():
    medians = summary.query("data == @name and measure == 'q50'")
    perplexity_charts.show_spread(trials_of[name], medians, title)

# %% [markdown]
# ## Which sentence scores lowest?
#
# Sets differ in their words, which blurs the boxes above. Within a set the sentences are matched, so it is
# sharper to ask which of them wins, by having the lowest perplexity. A model blind to the classes would share
# the wins evenly: a half each among pairs, a third each among triples.

# %% tags=["hide-input"]
lowest = rows_of("lowest").rename(columns={"group": "Class"})
shares = {
    title: ", ".join(f"{row.Class} {row.value:.1%}" for row in rows.itertuples())
    for title, rows in lowest.groupby("Corpus", sort=False)
}
listed = " ".join(f"{title}: {words}." for title, words in shares.items())
charts.show(
    charts.estimates(lowest, "Corpus", "Share of sets", colour="Class", percent=True),
    "The class with the lowest perplexity, with 95% intervals",
    listed,
)
page.say("{shares} These are shares of sets won outright; a tie is a win for no class.", shares=listed)

# %% [markdown]
# ## How large are the differences?
#
# Divide one sentence's perplexity by its partner's, and take the median over sets. The dashed line at 1 is
# no difference; to its right, the first of the two classes is the less likely. In the table, the effect size
# runs from −1 to 1, and reaches 1 when the first class scores higher in every set. It and the test use raw
# differences, in which high-scoring sets weigh more, so they can disagree with the median.

# %% tags=["hide-input"]
ratios = rows_of("median_ratio").assign(Ratio=lambda rows: rows["group"].str.replace("/", " ÷ "))
if len(ratios):
    dots = charts.estimates(ratios, "Corpus", "Median ratio", colour="Ratio", reference=1, log=True)
    charts.show(
        dots.configure_legend(direction="vertical"),
        "Ratios within a set, with 95% intervals",
        "; ".join(f"{row.Corpus}, {row.Ratio}: {row.value:.2f}" for row in ratios.itertuples()),
    )
    page.say(
        "Intervals wholly to the right of the line, where the first class is the less likely: {right} of "
        "{count}. Wholly to the left: {left}.",
        right=(ratios["low"] > 1).sum(),
        left=(ratios["high"] < 1).sum() or "none",
        count=len(ratios),
    )
    tests = [
        {
            "Corpus": row.Corpus,
            "Ratio": row.Ratio,
            "Sets": row.n,
            "Median": page.number(lookup(summary, "median_ratio", row.group, data=row.data)),
            "Effect size (rank-biserial)": page.number(
                lookup(summary, "rank_biserial", row.group, data=row.data)
            ),
            "Test": page.p_value(row.p),
        }
        for row in ratios.itertuples()
    ]
    page.table(pd.DataFrame(tests), "One-sided Wilcoxon tests that the first class scores higher")
else:
    page.say("No set here has a metaphor to compare.")

# %% [markdown]
# ## Does perplexity follow human ratings?

# %% tags=["hide-input"]
rated = rows_of("figurativeness").dropna(subset="value")
if rated.empty and trials["rating"].notna().any():
    page.say("There are too few different ratings or scores here to correlate.")
elif rated.empty:
    page.say("These sentences have no human ratings of figurativeness. Cardillo's do.")
for row in rated.itertuples():
    rho = lookup(summary, "figurativeness", data=row.data)
    if not rho.p < ALPHA:
        reading = "That does not show any link between the two."
    else:
        reading = (
            f"More figurative sentences tend to have {'higher' if rho.value > 0 else 'lower'} perplexities."
        )
    page.say(
        "Of the sentences scored here from {title}, {n:,} have people's ratings of how figurative they are. "
        "Spearman's correlation of rating with perplexity is {rho}, {p}. {reading} A perfect correlation "
        "of 1 would put the points below on one rising curve.",
        n=rho.n,
        title=row.Corpus,
        rho=page.number(rho),
        p=page.p_value(rho.p),
        reading=reading,
    )
    charts.show(
        perplexity_charts.against_ratings(trials_of[row.data]),
        f"Perplexity against figurativeness: {row.Corpus}",
        f"Scatter plot of perplexity against rating, with a correlation of {page.number(rho.value)}.",
    )

# %% [markdown]
# ## Token by token

# %% tags=["hide-input"]
if run.recorded:
    page.say("The authors released one score for each sentence. Run a live model to see its tokens.")
else:
    conditions = {
        "masked": "Each token is predicted from all the others, on both sides.",
        "encoder-decoder": "The model is given the grey words, and scored on the rest. A ␣ only marks the "
        "start of a word, and </s> the end of the text.",
    }
    page.say(
        "A perplexity is an average, and can hide where the surprise falls. Read each sentence downwards: "
        "a box holds a token and its surprisal in bits, and is darker the less the model expected it. "
        "{condition} {doc}`The chapter on perplexity </chapters/what_is_perplexity>` says more.",
        condition=conditions.get(
            run.model.architecture,
            "Each token is predicted from those before it; a grey one comes first, and is not scored.",
        ),
    )
    for corpus in run.corpora:
        charts.show(
            perplexity_charts.tokens(score_tokens(run.model, corpus.sample(12))),
            f"Surprisal of each token: {corpus.title}",
            "The sentences of one set side by side, with the surprisal of each token.",
        )

# %% [markdown]
# ## Beside the paper

# %% tags=["hide-input"]
beside_the_paper({corpus.title: beside_printed(run, corpus, summary) for corpus in run.corpora})

# %% [markdown]
# ## Every sentence
#
# To find the sets that go against expectation, choose *metaphor* or *anomaly* under *Lowest in its set*.

# %% tags=["hide-input"]
sentences = pd.concat(
    pd.DataFrame(
        {
            "Corpus": titles[name],
            "Set": rows["set"],
            "Class": rows["label"],
            "Sentence": rows["sentence"],
            "Perplexity": rows["perplexity"],
            "Lowest in its set": rows["set"].map(lowest_class(by_set(rows))),
        }
    )
    for name, rows in trials_of.items()
)
page.browse(
    sentences,
    "Sentences and their perplexities",
    filters=["Corpus", "Class", "Lowest in its set"],
    formats={"Perplexity": perplexity_charts.readable},
)

# %% [markdown]
# ## Provenance

# %% tags=["hide-input"]
run.save(summary)
page.provenance(run, trials)

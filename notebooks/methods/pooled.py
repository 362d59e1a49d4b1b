# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Code: pooling the models
#
# This is the code behind the book's answers on {doc}`RQ1 </chapters/rq1_models>`,
# {doc}`RQ2 </chapters/rq2_models>` and {doc}`chain of thought </chapters/cot_models>`. The cells only define
# functions, so the page needs no corpora and no models. `make results` calls
# `ml.load_method("methods/pooled").results()`, and `ml.finding` reads what that stores. Below, `model` names
# a pool of models. {doc}`Another page </chapters/methods/accidents>` explains the other columns.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

stored = ml.stored_table("pooled").query("topic == 'penalty' and measure == 'higher' and data == 'cardillo'")
page.table(stored, "The share of models that find the metaphor more surprising", {"p": page.p_value})

# %% [markdown]
# Related models that read the same items are not independent studies. So we average the models within each
# item, and then test over items. An interval says what other such items would show for these same models,
# and nothing about other models. A topic's measure `models` counts its pool.

# %% tags=["method"]
from collections.abc import Iterator

import numpy as np
import pandas as pd

import metaphorlib as ml

open_questions = ml.load_method("methods/open_questions")
rarity = ml.load_method("methods/rarity")
identification = ml.load_method("rq1_identification", own=False)
wording = ml.load_method("beyond/wording", own=False)
rq2 = ml.load_method("rq2_perplexity", own=False)
choice = ml.load_method("rq2_choice", own=False)

PENALTY, NONSENSE = open_questions.PENALTY, open_questions.NONSENSE
MODELS = ml.printed_models().set_index("model")


def share_above(hits: pd.DataFrame, chance: float) -> ml.Estimate:
    """Test the share of models with a hit against chance, given a row per item and a column per model."""
    excess = ml.stats.mean_test(hits.mean(axis="columns") - chance)
    return ml.Estimate(excess.value + chance, excess.low + chance, excess.high + chance, excess.p, excess.n)


# %% [markdown]
# To ask whether size matters, we fit a line for each item: its outcome against the log of the model's size.
# "Within families", a model is compared only with its own family, whose training it shares.


# %% tags=["method"]
def size_slopes(outcomes: pd.DataFrame) -> dict[str, pd.Series]:
    """Return each item's change in outcome per tenfold in size, "overall" and "within families"."""
    logs = np.log10(MODELS.loc[outcomes.columns, "parameters"].dropna().astype(float))
    centres = {"overall": logs.mean(), "within families": logs.groupby(MODELS["family"]).transform("mean")}
    slopes = {}
    for variant, centre in centres.items():
        centred = logs - centre
        slopes[variant] = outcomes[logs.index].astype(float) @ centred / (centred @ centred)
    return slopes


# %% [markdown]
# ## RQ1, over sets
#
# In the topic `penalty`, `higher` is the share of models that find the less literal of two sentences the more
# surprising. The `ratio` of perplexities is the median over models, and then the geometric mean over sets.
# The group "nearer anomaly" asks whether a metaphor's log perplexity is nearer the anomaly's than the literal
# sentence's. The variant "controlled" holds word frequency and length equal.


# %% tags=["method"]
def penalties(logs: pd.DataFrame) -> Iterator[tuple]:
    """Yield a pool's measures, from log perplexities with a row per set and label and a column per model."""
    yield "all", "models", ml.Estimate(logs.shape[1])
    gaps = open_questions.gaps(logs)
    for group, log_ratios in gaps.items():
        yield group, "higher", share_above(log_ratios > 0, 1 / 2)
        mean_log = ml.stats.mean_test(log_ratios.median(axis="columns"))
        yield group, "ratio", open_questions.exponential(mean_log)
    if NONSENSE in gaps:
        yield "nearer anomaly", "higher", share_above(gaps[PENALTY].abs() > gaps[NONSENSE].abs(), 1 / 2)


def penalty_and_size(corpus: ml.Corpus, logs: pd.DataFrame) -> Iterator[tuple]:
    """Yield the topic `penalty` for all models and for each architecture, and the topic `size`."""
    facts = MODELS.loc[logs.columns]
    for pool, models in [("all", facts), *facts.groupby("architecture")]:
        for row in penalties(logs[models.index]):
            yield "penalty", pool, corpus.name, "raw", *row
    controls = open_questions.control_gaps(corpus.items)
    for group, log_ratios in open_questions.gaps(logs).items():
        ratio = open_questions.mean_ratio(log_ratios.median(axis="columns"), controls[group])
        yield "penalty", "all", corpus.name, "controlled", group, "ratio", ratio
        for variant, slopes in size_slopes(log_ratios > 0).items():
            yield "size", "all", corpus.name, variant, group, "higher", ml.stats.mean_test(slopes)


def end_word(corpus: ml.Corpus, cached_only: bool) -> Iterator[tuple]:
    """Yield our own models' penalty on sentences and on their end words, unless a model is left out."""
    found = open_questions.live_end_words(corpus, cached_only)
    if len(found) == len(open_questions.END_WORD_MODELS):
        for variant in ("sentence", "end_word"):
            for row in penalties(pd.DataFrame({model: logs[variant] for model, logs in found.items()})):
                yield "end_word", "all", corpus.name, variant, *row


# %% [markdown]
# The topic `first_word` counts how Jankowiak's sentences open. It then gives the causal models' penalty where
# the metaphor opens with a "determiner", as literal sentences do, where it is "bare", and the "difference".

# %% tags=["method"]
OPENINGS = {
    "demonstrative": ("this", "that", "these", "those"),
    "other determiner": ("a", "an", "the", "my", "your", "his", "her", "its", "our", "their"),
}


def first_word(items: pd.DataFrame, log_ratios: pd.DataFrame) -> Iterator[tuple]:
    """Yield the topic, from each set's log of metaphor ÷ literal for each model."""
    kinds = {word: kind for kind, words in OPENINGS.items() for word in words}
    openings = items["sentence"].str.split().str[0].str.lower().map(kinds).fillna("bare")
    for (label, kind), count in pd.crosstab(items["label"], openings).stack().items():
        sentences = int((items["label"] == label).sum())
        yield "first_word", "", "jankowiak", kind, label, "sentences", ml.Estimate(count, n=sentences)
    bare = log_ratios.index.isin(items.loc[(items["label"] == "metaphor") & (openings == "bare"), "set"])
    for variant, part in (("determiner", log_ratios[~bare]), ("bare", log_ratios[bare])):
        yield "first_word", "causal", "jankowiak", variant, "all", "models", ml.Estimate(part.shape[1])
        yield "first_word", "causal", "jankowiak", variant, PENALTY, "higher", share_above(part > 0, 1 / 2)
        for model in part:
            ratio = ml.median_ratio(np.exp(part[model]), 1)
            yield "first_word", model, "jankowiak", variant, PENALTY, "median_ratio", ratio
    shares = (log_ratios > 0).mean(axis="columns")
    difference = ml.stats.welch_test(shares[~bare], shares[bare])
    yield "first_word", "causal", "jankowiak", "difference", PENALTY, "higher", difference


# %% [markdown]
# The topic `asked` gives the accuracy of written labels, and its `spread` between the models, as measured in
# {doc}`the chapter on wording </chapters/beyond/wording>`. With three classes, it also says how much more
# often a metaphor is confused with an anomaly than with a literal sentence.


# %% tags=["method"]
def written_labels(corpus: ml.Corpus) -> Iterator[tuple]:
    """Yield the topic, from the authors' released answers."""
    correct, excess = pd.DataFrame(), pd.DataFrame()
    for model in ml.papers.recorded_models("identification", corpus.name):
        trials = ml.Run("rq1_identification", f"recorded:{model}", data=corpus.name).trials()
        labels = identification.by_sentence(trials)
        pairs = labels["gold"] + labels["given"]
        labels["excess"] = pairs.isin(["MA", "AM"]).astype(int) - pairs.isin(["LM", "ML"])
        means = labels.groupby("set")[["correct", "excess"]].mean()
        correct[model], excess[model] = means["correct"], means["excess"]
    where, classes = ("asked", "all", corpus.name, ""), corpus.items["label"].nunique()
    yield *where, "all", "models", ml.Estimate(correct.shape[1])
    yield *where, "all", "accuracy", share_above(correct, 1 / classes)
    yield *where, "all", "spread", wording.spread(correct)
    if classes == 3:
        yield *where, "MA minus LM", "confusions", ml.stats.mean_test(excess.mean(axis="columns"))


# %% [markdown]
# ## RQ2, over questions
#
# The measure `lead` is literal minus metaphoric accuracy. The topic `lead` has it by "perplexity" and when
# "asked", each over all its models. The topic `interaction` keeps the models that did both, so it can test
# the "difference" between the two methods. It repeats that test with each model left out in turn.


# %% tags=["method"]
def lead(scores: pd.Series, kinds: pd.Series) -> ml.Estimate:
    """Test the literal questions' mean score minus the metaphoric ones', by Welch's t."""
    return ml.stats.welch_test(scores[kinds == "literal"], scores[kinds == "metaphor"])


def by_kind(scores: pd.Series, kinds: pd.Series) -> Iterator[tuple]:
    """Yield the mean score of each kind of question, and their difference."""
    for kind in rq2.KINDS:
        yield kind, "accuracy", ml.stats.mean_test(scores[kinds == kind])
    yield "all", "lead", lead(scores, kinds)


def leads(scored: pd.DataFrame, asked: pd.DataFrame, kinds: pd.Series) -> Iterator[tuple]:
    """Yield both topics, from each method's scores with a row per question and a column per model."""
    both = scored.columns.intersection(asked.columns)
    difference = scored[both] - asked[both]
    topics = {
        "lead": {"perplexity": scored, "asked": asked},
        "interaction": {"perplexity": scored[both], "asked": asked[both], "difference": difference},
    }
    for topic, methods in topics.items():
        for variant, table in methods.items():
            yield topic, "all", "sat", variant, "all", "models", ml.Estimate(table.shape[1])
            for row in by_kind(table.mean(axis="columns"), kinds):
                yield topic, "all", "sat", variant, *row
    for model in both:
        rest = difference.drop(columns=model).mean(axis="columns")
        yield "interaction", f"without {model}", "sat", "difference", "all", "lead", lead(rest, kinds)


# %% [markdown]
# Annotators rated each question from 0, literal, to 2, metaphoric. The topic `annotators` says how well they
# agree. The topic `graded` gives the `slope` of accuracy over their mean rating, the gap between the
# questions on which they were `unanimous`, and the `accuracy` at each mean rating.


# %% tags=["method"]
def agreement(raters: pd.DataFrame, ratings: pd.Series, kinds: pd.Series) -> Iterator[tuple]:
    """Yield the raters' mean pairwise correlation, and how many questions they rated unanimously."""
    pairs = raters.corr("spearman").to_numpy()[np.triu_indices(raters.shape[1], 1)]
    yield "all", "correlation", ml.Estimate(pairs.mean(), n=len(raters))
    for kind, end in (("literal", 0), ("metaphor", 2)):
        own = ratings[kinds == kind]
        yield kind, "unanimous", ml.Estimate((own == end).sum(), n=len(own))


def graded(scores: pd.Series, ratings: pd.Series) -> Iterator[tuple]:
    """Yield the topic's measures, from each question's mean score and mean rating."""
    yield "all", "slope", ml.stats.slope(ratings, scores)
    yield "all", "unanimous", ml.stats.welch_test(scores[ratings == 0], scores[ratings == 2])
    for rating, own in scores.groupby(ratings):
        yield f"{rating:g}", "accuracy", ml.stats.mean_test(own)


# %% [markdown]
# The paper says that metaphors are no harder, when asked, than literal analogies of *like perplexity*. The
# topic `like_perplexity` tests those words in the models that did both. Models' perplexities are on very
# different scales, so we standardise each model's logarithms before we average them. The `difference` is
# that of the two kinds' right options, and the "controlled" lead is that between questions which are equal
# in this.


# %% tags=["method"]
def like_perplexity(asked: pd.DataFrame, perplexities: pd.DataFrame, kinds: pd.Series) -> Iterator[tuple]:
    """Yield the topic, from scores and the right options' perplexities, each with a column per model."""
    both = asked.columns.intersection(perplexities.columns)
    logs = np.log(perplexities.loc[kinds.index, both])
    standard = ((logs - logs.mean()) / logs.std()).mean(axis="columns")
    design = np.column_stack([kinds == "literal", standard, np.ones(len(kinds))])
    controlled = ml.stats.first_coefficient(asked[both].mean(axis="columns"), design)
    yield "like_perplexity", "all", "sat", "raw", "all", "difference", lead(standard, kinds)
    yield "like_perplexity", "all", "sat", "controlled", "all", "lead", controlled


# %% [markdown]
# {doc}`Another page </chapters/methods/rarity>` has the measures of the topic `rarity`. We take them for the
# recorded models, by perplexity and when asked, and for our own ladder of sizes under each of its scores.


# %% tags=["method"]
def word_rarity(items: pd.DataFrame, perplexities: pd.DataFrame, asked: pd.DataFrame) -> Iterator[tuple]:
    """Yield the topic, from recorded perplexities by option and recorded scores by question."""
    options = rarity.measured(items)
    questions = rarity.by_question(options)
    for row in rarity.imbalance(options):
        yield "rarity", "", "sat", "", *row
    facts = MODELS.loc[perplexities.columns]
    both = perplexities.columns.intersection(asked.columns)
    for pool, models in [("all", facts), *facts.groupby("architecture"), ("both ways", facts.loc[both])]:
        for row in rarity.scoring_effects(options, perplexities[models.index]):
            yield "rarity", pool, "sat", "perplexity", *row
    difference = rarity.solved(options, perplexities[both]) - asked[both]
    for variant, table in {"asked": asked[both], "difference": difference}.items():
        for row in rarity.effects(questions, table.mean(axis="columns")):
            yield "rarity", "both ways", "sat", variant, *row
    for pool, score, costs in rarity.stored_ladder(items):
        for row in rarity.scoring_effects(options, costs):
            yield "rarity", pool, "sat", score, *row


# %% [markdown]
# Now we read the authors' outputs, and gather the topics of RQ2.


# %% tags=["method"]
def analogies() -> Iterator[tuple]:
    """Yield every topic of RQ2."""
    sat = ml.load_corpus("sat")
    kinds = sat.items.groupby("set")["kind"].first()
    scored, asked = pd.DataFrame(index=kinds.index), pd.DataFrame(index=kinds.index)
    perplexities = pd.DataFrame(index=sat.items.index)
    for model in ml.papers.recorded_models("perplexity", "sat"):
        trials = ml.papers.recorded_items(model, sat)
        perplexities[model] = trials["perplexity"]
        scored[model] = rq2.by_question(trials)["solved"].astype(float)
    for model in ml.papers.recorded_models("sat_choice", "sat"):
        asked[model] = choice.recorded_choices(model, sat).groupby("set")["correct"].mean().astype(float)
    yield from leads(scored, asked, kinds)
    for variant, slopes in size_slopes(scored).items():
        for row in by_kind(slopes, kinds):
            yield "size", "all", "sat", variant, *row
    raters = ml.sat_ratings().set_index("set").filter(like="Rater")
    ratings = raters.mean(axis="columns")[kinds.index]
    for row in agreement(raters, ratings, kinds):
        yield "annotators", "", "sat", "", *row
    methods = {"perplexity": scored, "asked": asked, "difference": (scored - asked).dropna(axis="columns")}
    for variant, table in methods.items():
        for row in graded(table.mean(axis="columns"), ratings):
            yield "graded", "all", "sat", variant, *row
    right = sat.items[sat.items["correct"]]
    yield from like_perplexity(asked, perplexities.loc[right.index].set_axis(right["set"]), kinds)
    yield from word_rarity(sat.items, perplexities, asked)


# %% [markdown]
# ## Chain of thought, over metaphors
#
# The topic `rationales` sets the two rationales from theory against no rationale, and against the two
# controls. Each side is the mean of its answers that can be read. We test the gain, and its slope over
# familiarity, for each of the paper's two models and for "all" of them.

# %% tags=["method"]
THEORY = ["qud", "similarity"]
RIVALS = {"theory/none": ["no_rationale"], "theory/controls": ["non_explanation", "subject_object"]}


def rationales(trials: dict[str, pd.DataFrame]) -> Iterator[tuple]:
    """Yield the topic, from each model's trials."""
    familiarity = pd.concat(trials).groupby("set")["familiarity"].first()
    for group, rivals in RIVALS.items():
        gains = pd.DataFrame(index=familiarity.index)
        for model, own in trials.items():
            scores = own.pivot(index="set", columns="condition", values="score")
            gains[model] = scores[THEORY].mean(axis="columns") - scores[rivals].mean(axis="columns")
        for pool, gain in gains.assign(all=gains.mean(axis="columns")).items():
            where = "rationales", pool, "katz", "", group
            yield *where, "paired_gain", ml.stats.mean_test(gain.dropna())
            yield *where, "familiarity_interaction", ml.stats.slope(familiarity, gain)


# %% [markdown]
# ## The whole table


# %% tags=["method"]
def results(cached_only: bool = False) -> pd.DataFrame:
    """Return every topic. With `cached_only`, rows that would need a model's weights are left out."""
    corpora = [ml.load_corpus(name) for name in open_questions.DATA]
    rows: list[tuple] = []
    for corpus in corpora:
        logs = open_questions.recorded_logs(corpus)
        rows += penalty_and_size(corpus, logs)
        if corpus.name == "jankowiak":
            causal = logs.loc[:, MODELS["architecture"] == "causal"]
            rows += first_word(corpus.items, open_questions.gaps(causal)[PENALTY])
        rows += written_labels(corpus)
    for corpus in corpora:
        rows += end_word(corpus, cached_only)
    rows += analogies()
    models = ml.papers.recorded_models("paraphrase", "katz")
    rows += rationales({model: ml.Run("cot_paraphrase", f"recorded:{model}").trials() for model in models})
    return open_questions.accidents.table_of(rows)

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Code: the open questions
#
# This is the code behind {doc}`/chapters/open_questions`. The cells only define functions, so the page
# needs no corpora and no models. `make results` calls `ml.load_method("methods/open_questions").results()`,
# which runs the models. {doc}`Another page </chapters/methods/accidents>` explains the stored rows' columns.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

stored = ml.stored_table("open_questions").query("topic == 'control' and model == 'openai-community/gpt2'")
page.table(stored, "GPT-2's penalties, before and after the control", {"p": page.p_value})

# %% [markdown]
# Every comparison is within a set: a metaphor against its literal sentence, or an anomaly against its
# metaphor. A difference of log perplexities is the log of their ratio.

# %% tags=["method"]
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import metaphorlib as ml

accidents = ml.load_method("methods/accidents")

DATA = ("cardillo", "jankowiak")
PENALTY, NONSENSE = "metaphor/literal", "anomaly/metaphor"


def recorded_logs(corpus: ml.Corpus) -> pd.DataFrame:
    """Return the released log perplexities, with a row per set and label and a column per model."""
    models = ml.papers.recorded_models("perplexity", corpus.name)
    scores = pd.DataFrame({model: ml.papers.recorded_items(model, corpus)["perplexity"] for model in models})
    return np.log(scores).set_index([corpus.items["set"], corpus.items["label"]])


def gaps(values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Turn values by set and label into the differences within each set, for each comparison."""
    found = {}
    for group in (PENALTY, NONSENSE):
        above, below = group.split("/")
        if above in values.index.unique("label"):
            found[group] = (values.xs(above, level="label") - values.xs(below, level="label")).dropna()
    return found


# %% [markdown]
# ## Word frequency and length
#
# The topic `imbalance` says how the classes differ in these. For the topic `control`, we regress each model's
# log ratios on those differences. The intercept is the log of the penalty when the sentences do not differ.

# %% tags=["method"]
CONTROLS = ["frequency", "words", "letters"]


def control_gaps(items: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the differences in `CONTROLS` within each set, for each comparison."""
    measures = ml.studies.lexical_measures(items["sentence"], "en")[CONTROLS]
    return gaps(measures.set_index([items["set"], items["label"]]))


def exponential(log: ml.Estimate) -> ml.Estimate:
    """Turn the estimate of a log ratio into that of the ratio."""
    return ml.Estimate(np.exp(log.value), np.exp(log.low), np.exp(log.high), log.p, log.n)


def mean_ratio(log_ratios: pd.Series, controls: pd.DataFrame) -> ml.Estimate:
    """Estimate the geometric mean ratio in a set whose sentences are equal in each column of `controls`."""
    return exponential(ml.stats.controlled_mean(log_ratios, *controls.loc[log_ratios.index].to_numpy().T))


def frequency_and_length(data: str, items: pd.DataFrame, logs: pd.DataFrame) -> Iterator[tuple]:
    """Yield both topics' rows, given a corpus's name, its items and each model's log perplexities."""
    controls, log_ratios = control_gaps(items), gaps(logs)
    for group in controls:
        for name in CONTROLS:
            yield "imbalance", "", data, "raw", group, name, ml.stats.controlled_mean(controls[group][name])
    for model in logs:
        for variant, held_equal in (("raw", []), ("controlled", CONTROLS)):
            for group in log_ratios:
                ratio = mean_ratio(log_ratios[group][model], controls[group][held_equal])
                yield "control", model, data, variant, group, "mean_ratio", ratio


# %% [markdown]
# The topic `baseline` asks how far those measures get with no model. One rule expects the sentence with the
# "rarer" words to be the more surprising, and the other the "shorter" sentence. A tie counts as a half. The
# topic `order` says how often the recorded models put a whole triple in the order literal < metaphor <
# anomaly, and how often each rule does if its ties are broken at random.

# %% tags=["method"]
RULES = {"rarer": "frequency", "shorter": "words"}


def full_order(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each triple's chance of being in the full order, given a row per set and label."""
    steps = gaps(scores)
    rising = (steps[PENALTY] >= 0) & (steps[NONSENSE] >= 0)
    ties = (steps[PENALTY] == 0).astype(int) + (steps[NONSENSE] == 0)
    return rising / ties.replace(
        {0: 1, 1: 2, 2: 6}
    )  # Two tied sentences have two orders, and three have six.


def baselines(data: str, items: pd.DataFrame, logs: pd.DataFrame) -> Iterator[tuple]:
    """Yield both topics' rows, given a corpus's name, its items and each model's log perplexities."""
    measures = ml.studies.lexical_measures(items["sentence"], "en").set_index([items["set"], items["label"]])
    rules = pd.DataFrame({rule: -measures[name].round(9) for rule, name in RULES.items()})
    for group, differences in gaps(rules).items():
        for rule, hits in ((np.sign(differences) + 1) / 2).items():
            yield (
                "baseline",
                "",
                data,
                rule,
                group,
                "higher",
                ml.clustered_proportion(hits, hits.index, 1 / 2),
            )
    if "anomaly" in set(items["label"]):
        for variant, scores in {"models": logs, **{rule: rules[[rule]] for rule in RULES}}.items():
            hits = full_order(scores).stack()
            share = ml.clustered_proportion(hits, hits.index.get_level_values("set"), 1 / 6)
            yield "order", "", data, variant, "all", "ordered", share


# %% [markdown]
# ## The end word alone
#
# If both sentences of a set end in *cliff*, that word's own frequency cannot explain why it is more
# surprising in one of them. We add up the surprisal of its pieces, and leave out any punctuation after it.
# No encoder-decoder is tried, because its scores leave out the subject already.

# %% tags=["method"]
END_WORD_MODELS = (
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
)


def end_word_logs(tokens: pd.DataFrame) -> pd.DataFrame:
    """Score each `sentence` and its `end_word` from their tokens, in the sets that share their end word."""
    rows = []
    for (name, label, sentence), own in tokens.groupby(["set", "label", "sentence"], sort=False):
        if word := re.search(r"\w[\w'’-]*(?=\W*$)", sentence):
            ends = own["token"].str.len().cumsum()
            bits = own.loc[(ends > word.start()) & (ends <= word.end()), "surprisal"].sum(skipna=False)
            rows.append((name, label, word[0].lower(), own["surprisal"].mean(), bits))
    table = pd.DataFrame(rows, columns=["set", "label", "word", "sentence", "end_word"])
    shared = table[table.groupby("set")["word"].transform("nunique") == 1]
    return shared.set_index(["set", "label"])[["sentence", "end_word"]] * np.log(2)  # bits to natural logs


def live_end_words(corpus: ml.Corpus, cached_only: bool) -> dict[str, pd.DataFrame]:
    """Return `end_word_logs` for each of `END_WORD_MODELS` that is not left out."""
    found = {}
    for model in map(ml.load_model, END_WORD_MODELS):
        if (tokens := accidents.live_scores(model, corpus, cached_only, ml.score_tokens)) is not None:
            found[model.name] = end_word_logs(tokens)
        model.unload()
    return found


def end_word(corpus: ml.Corpus, cached_only: bool) -> Iterator[tuple]:
    """Yield how often, and by what median ratio, each model finds the less literal sentence the `higher`."""
    for model, logs in live_end_words(corpus, cached_only).items():
        for variant in logs:
            for group, log_ratios in gaps(logs[variant]).items():
                where = "end_word", model, corpus.name, variant, group
                yield *where, "higher", ml.proportion(log_ratios > 0, 1 / 2)
                yield *where, "median_ratio", ml.median_ratio(np.exp(log_ratios), 1)


# %% [markdown]
# The topic `parts` shows why a whole sentence can disagree with its end word. It cuts the sentence into the
# "end_word" and the "rest", and gives each part's `difference` in bits between the metaphor and the literal
# sentence. The variant "start_token" is the whole sentence again, with its first token scored too.

# %% tags=["method"]
CAUSAL_MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B")


def bits_by_part(tokens: pd.DataFrame) -> pd.DataFrame:
    """Return the mean surprisal of each `sentence`, and the total of its `end_word` and of the `rest`."""
    bits = end_word_logs(tokens) / np.log(2)
    return bits.assign(rest=tokens.groupby(["set", "label"])["surprisal"].sum() - bits["end_word"])


def parts(name: str, corpus: ml.Corpus, cached_only: bool) -> Iterator[tuple]:
    """Yield the topic for one model, unless either of its runs is left out."""
    tokens, from_start = (
        accidents.live_scores(ml.load_model(name, **options), corpus, cached_only, ml.score_tokens)
        for options in ({}, {"score_first_token": True})
    )
    if tokens is None or from_start is None:
        return
    bits = bits_by_part(tokens).assign(start_token=bits_by_part(from_start)["sentence"])
    for variant, differences in gaps(bits)[PENALTY].items():
        where = "parts", name, corpus.name, variant, PENALTY
        yield *where, "higher", ml.proportion(differences > 0, 1 / 2)
        yield *where, "difference", ml.stats.mean_test(differences)


# %% [markdown]
# ## Choices of method
#
# Each choice is tried on a model or two, by the paper's method ("default") and with that choice "changed".
# Three choices are options of the model. The fourth takes away the corpus's full stops, or adds them.

# %% tags=["method"]
CHOICES: dict[str, tuple[tuple[str, ...], tuple[str, ...], dict]] = {
    "first_token": (CAUSAL_MODELS, DATA, {"score_first_token": True}),
    "full_stop": (("openai-community/gpt2",), DATA, {}),
    "four_bit": (("openai-community/gpt2",), DATA, {"quantize": "4bit"}),
    "masking": (("FacebookAI/roberta-base",), ("jankowiak",), {"masking": "within-word"}),
}


def choice_of_method(topic: str, corpus: ml.Corpus, cached_only: bool) -> Iterator[tuple]:
    """Yield each model's findings with and without one of `CHOICES`, unless either run is left out."""
    names, tried_on, options = CHOICES[topic]
    if corpus.name not in tried_on:
        return
    sentences = corpus.items["sentence"]
    if topic == "full_stop":
        sentences = sentences.str.rstrip(". ") + ("" if sentences.str.endswith(".").mean() > 0.5 else ".")
    edited = replace(corpus, items=corpus.items.assign(sentence=sentences))
    for name in names:
        default = accidents.live_scores(ml.load_model(name), corpus, cached_only)
        changed = accidents.live_scores(ml.load_model(name, **options), edited, cached_only)
        if default is not None and changed is not None:
            for row in accidents.findings(corpus, default):
                yield topic, name, corpus.name, "default", *row
            for row in (*accidents.findings(corpus, changed), *accidents.changes(default, changed)):
                yield topic, name, corpus.name, "changed", *row


# %% [markdown]
# ## Many tests
#
# A family is one test on one corpus, over all the recorded models. We take the tests from the stored
# summaries. A ratio gets the p-value of the paper's own rank test, which a summary has as `rank_biserial`.

# %% tags=["method"]
TESTS = {
    "rq1_perplexity": ["median_ratio", "figurativeness"],
    "rq2_perplexity": ["accuracy", "accuracy_gap", "ratio_of_medians"],
}


def recorded_tests(chapter: str) -> pd.DataFrame:
    """Return the rows of the recorded models' summaries that hold a chapter's `TESTS`."""
    rows = ml.load_summaries(chapter, own=False).query("source == 'recorded'")
    keys = ["run", "data", "group"]
    rank_p = rows.query("measure == 'rank_biserial'").set_index(keys)["p"].rename("rank_p")
    tests = rows[rows["measure"].isin(TESTS[chapter])].join(rank_p, on=keys)
    tests["p"] = tests["p"].mask(tests["measure"].isin(["median_ratio", "ratio_of_medians"]), tests["rank_p"])
    return tests.query("measure != 'accuracy' or group == 'all'")


def correction(tests: pd.DataFrame) -> Iterator[tuple]:
    """Yield each family's p-values as they were, and under both corrections."""
    import pingouin as pg

    methods = {"uncorrected": "none", "holm": "holm", "benjamini-hochberg": "fdr_bh"}
    for (data, group, measure), family in tests.dropna(subset="p").groupby(["data", "group", "measure"]):
        for variant, method in methods.items():
            for test in family.assign(p=pg.multicomp(family["p"], method=method)[1]).itertuples():
                estimate = ml.Estimate(test.value, p=test.p, n=test.n)
                yield "correction", test.paper_id, data, variant, group, measure, estimate


# %% [markdown]
# ## The whole table


# %% tags=["method"]
def results(cached_only: bool = False) -> pd.DataFrame:
    """Return every topic. With `cached_only`, rows that would need a model's weights are left out."""
    rows: list[tuple] = []
    for corpus in map(ml.load_corpus, DATA):
        logs = recorded_logs(corpus)
        rows += frequency_and_length(corpus.name, corpus.items, logs)
        rows += baselines(corpus.name, corpus.items, logs)
        rows += end_word(corpus, cached_only)
        for name in CAUSAL_MODELS:
            rows += parts(name, corpus, cached_only)
        for topic in CHOICES:
            rows += choice_of_method(topic, corpus, cached_only)
    for chapter in TESTS:
        rows += correction(recorded_tests(chapter))
    return accidents.table_of(rows)

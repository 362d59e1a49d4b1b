# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Code: measuring the accidents
#
# {doc}`The audit </chapters/audit>` finds three accidents in Boisson et al.'s released perplexities, and some
# smaller things in Prystawski et al.'s files. This is the code that measured them. The cells only define
# functions, so the page needs no corpora and no models. `make results` calls
# `ml.load_method("methods/accidents").results()`, which runs the models. Here are some of the stored rows.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

stored = ml.stored_table("accidents").query("topic == 'word_pieces' and measure == 'lowest'").head(4)
page.table(stored, "How often BERT finds the literal sentence the least surprising", {"p": page.p_value})

# %% [markdown]
# A row names a `topic`, a `model`, the `data` and a `variant`, which is a way of scoring or analysing. The
# rest is as in a summary. The tables of the open questions and the pooled answers have the same columns.

# %% tags=["method"]
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pandas as pd

import metaphorlib as ml


def table_of(rows: Iterable[tuple]) -> pd.DataFrame:
    """Make a table of rows that each hold six names and an estimate."""
    columns = ["topic", "model", "data", "variant", "group", "measure", "value", "low", "high", "p", "n"]
    return pd.DataFrame([(*names, *estimate) for *names, estimate in rows], columns=columns)


# %% [markdown]
# ## Scoring a corpus again
#
# We score as the paper describes: with no start token, and with one token masked at a time. With
# `cached_only`, a run that would need the model's weights is left out.


# %% tags=["method"]
def live_scores(
    model: ml.Model, corpus: ml.Corpus, cached_only: bool, score: Callable = ml.score_items
) -> pd.DataFrame | None:
    """Score a corpus by the paper's convention, or return None if the run is left out."""
    corpus = replace(corpus, scoring={"score_first_token": False, "masking": "token"})
    if not cached_only:
        return score(model, corpus)
    with model.dry_run() as pending:
        scores = score(model, corpus)
    if pending.requests:
        run = " ".join([model.name, *(f"{name}={value}" for name, value in model.options.changed().items())])
        print(f"Leaving out {run} on {corpus.title}: it is not all in the cache.", file=sys.stderr)
        return None
    return scores


# %% [markdown]
# Given two scorings of a corpus, we ask whether its main findings differ. We also record the share of scores
# that `changed` by over 0.1%, their `median_change`, and the share of sets with the `same_lowest` sentence.

# %% tags=["method"]
rq1 = ml.load_method("rq1_perplexity", own=False)
rq2 = ml.load_method("rq2_perplexity", own=False)

FINDINGS = {
    "lowest": ["literal"],
    "median_ratio": ["metaphor/literal", "anomaly/metaphor"],
    "figurativeness": ["all"],
}
ANALOGY_FINDINGS = {"accuracy": ["all", "literal", "metaphor"], "accuracy_gap": ["all"]}


def findings(corpus: ml.Corpus, trials: pd.DataFrame) -> Iterator[tuple]:
    """Yield the group, measure and estimate of each finding that the paper draws from this corpus."""
    chapter, wanted = (rq1, FINDINGS) if corpus.kind == "sentences" else (rq2, ANALOGY_FINDINGS)
    summary = chapter.summarise(trials)
    for measure, groups in wanted.items():
        for group in groups:
            if (estimate := ml.lookup(summary, measure, group)).n:
                yield group, measure, estimate


def changes(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[tuple]:
    """Yield the group, measure and estimate of how far two scorings of the same items differ."""
    moves = (second["perplexity"] / first["perplexity"] - 1).abs()
    moved = moves[moves > 0.001]
    yield "all", "changed", ml.Estimate(len(moved) / len(moves), n=len(moves))
    yield "all", "median_change", ml.Estimate(moved.median(), n=len(moved))
    before, after = (trials.groupby("set")["perplexity"].idxmin() for trials in (first, second))
    yield "all", "same_lowest", ml.proportion(before == after)


# %% [markdown]
# ## Three accidents
#
# The variant "published" rests on the released scores, and "correct" on our run. We score every corpus, so
# those that an accident should not touch serve as its control.

# %% tags=["method"]
ACCIDENTS = {
    "google-bert/bert-base-cased": "word_pieces",
    "google/flan-t5-small": "context_space",
    "google/flan-t5-base": "context_space",
    "openai-community/gpt2": "trailing_spaces",
}


def accident(model: ml.Model, corpus: ml.Corpus, cached_only: bool) -> Iterator[tuple]:
    """Yield a model's rows on one corpus. Those of the published scores need no weights."""
    where = ACCIDENTS[model.name], model.name, corpus.name
    published = ml.papers.recorded_items(model.name, corpus)
    for row in findings(corpus, published):
        yield *where, "published", *row
    if (correct := live_scores(model, corpus, cached_only)) is not None:
        for row in (*findings(corpus, correct), *changes(published, correct)):
            yield *where, "correct", *row


# %% [markdown]
# ## Smaller things in Prystawski et al.'s files
#
# We count the valid answers that hold neither of the two phrases that the paper names. We also take each
# mean score with and without the metaphor that has no paraphrases.

# %% tags=["method"]
paraphrase = ml.load_method("cot_paraphrase", own=False)


def count(found: pd.Series) -> ml.Estimate:
    """Count the true values, out of `n`."""
    return ml.Estimate(int(found.sum()), n=len(found))


def response_quirks(model: str, items: pd.DataFrame) -> Iterator[tuple]:
    """Yield the rows about one model's responses, given the items indexed by set."""
    trials = ml.Run("cot_paraphrase", f"recorded:{model}").trials().dropna(subset="score")
    for condition, valid in trials.groupby("condition", sort=False):
        stated = valid["response"].str.contains("the (?:answer is|speaker is saying) [a-d]", case=False)
        yield "third_pattern", model, "katz", "published", condition, "count", count(~stated)
        usable = valid[valid["set"].map(items["option_a"]).notna()]
        for variant, scores in (("published", valid["score"]), ("correct", usable["score"])):
            mean = ml.Estimate(scores.mean(), p=ml.guessing_p(scores, paraphrase.LEVELS), n=len(scores))
            yield "no_paraphrases", model, "katz", variant, condition, "appropriateness", mean


# %% [markdown]
# Next we count the rows that the paper's join adds, and the ratings that were miscopied into a file of
# responses. `ml.load_shots` mends the letters in the worked examples, so a rationale that is not in the
# released file had a wrong one.

# %% tags=["method"]
RESPONSES = "data/model-outputs/model_responses_set=test-gpt=curie-prompt=basic-k=10-temp=0.2.csv"


def file_quirks(items: pd.DataFrame) -> Iterator[tuple]:
    """Yield the rows that concern no one model, given the items indexed by set."""
    joined = ml.load_method("methods/reproduction").joined_on_id(items.assign(score=0))
    surplus = ml.Estimate(len(joined) - len(items), n=len(joined))
    yield "id_join", "", "katz", "published", "all", "count", surplus

    copied = ml.papers.released_table(RESPONSES)
    ratings = copied["FAM"].set_axis(copied["Type"] + " " + copied["ID"].astype(str))[items.index]
    yield "miscopied_rating", "", "katz", "published", "all", "count", count(ratings != items["familiarity"])

    released = ml.papers.released_table("data/prompts/katz/train-rationales.csv")["similarity_rationale"]
    mended = ~ml.load_shots("published")["similarity"].isin(released)
    yield "wrong_letters", "", "katz", "published", "similarity", "count", count(mended)


def results(cached_only: bool = False) -> pd.DataFrame:
    """Return the whole table: the accidents, and then the smaller things."""
    rows: list[tuple] = []
    for model in map(ml.load_model, ACCIDENTS):
        for data in ("cardillo", "jankowiak", "sat"):
            rows += accident(model, ml.load_corpus(data), cached_only)
        model.unload()
    items = ml.load_corpus("katz").items.set_index("set")
    for name in ml.papers.recorded_models("paraphrase", "katz"):
        rows += response_quirks(name, items)
    return table_of([*rows, *file_quirks(items)])

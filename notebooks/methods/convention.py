# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Code: the paper's convention and the corrected scoring
#
# This is the code behind the sections of {ref}`RQ1 <rq1-convention>` and {ref}`RQ2 <rq2-start-token>` that
# compare two ways of scoring. The cells only define functions, so the page needs no corpora and no models.
# `make results` calls `stored_tables` for each of the `MODELS`.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

stored = ml.stored_table("convention").query("model == 'openai-community/gpt2'")
page.table(stored.drop(columns="model"), "GPT-2 under both ways of scoring", {"p": page.p_value})

# %% [markdown]
# The corrected scoring gives a causal model a start token, so that the first word is scored too. For a masked
# model, it hides the rest of a word along with each token. An encoder-decoder has neither choice to make.
# The stored table calls the two ways of scoring `paper` and `right`.

# %% tags=["method"]
from collections.abc import Iterator

import pandas as pd

import metaphorlib as ml

rq2 = ml.load_method("rq2_perplexity", own=False)

CAUSAL = (
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "EleutherAI/pythia-160m",
    "EleutherAI/pythia-410m",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM3-3B",
)
MASKED = ("google-bert/bert-base-cased", "FacebookAI/roberta-base", "answerdotai/ModernBERT-base")
MODELS = CAUSAL + MASKED
OPTIONS: dict[str, list[dict]] = {name: [{"score_first_token": True}] for name in CAUSAL}
OPTIONS |= {name: [{"masking": "within-word"}] for name in MASKED}
CHAPTERS = {"cardillo": "rq1_perplexity", "jankowiak": "rq1_perplexity", "sat": "rq2_perplexity"}


# %% [markdown]
# Each set has one outcome under each way of scoring. For sentences, the outcome is whether the metaphor has
# a `higher` perplexity than the literal sentence. For an analogy, the outcome is whether it is solved. Both
# ways score the same sets, so the `change` is the mean of the sets' own changes.


# %% tags=["method"]
def sentence_rows(paper: pd.DataFrame, right: pd.DataFrame) -> Iterator[tuple]:
    """Yield how often the metaphor is the more surprising under each scoring, and the change."""
    higher = {}
    for variant, trials in {"paper": paper, "right": right}.items():
        pairs = trials.pivot(index="set", columns="label", values="perplexity")
        higher[variant] = (pairs["metaphor"] > pairs["literal"]).astype(int)
        yield variant, "higher", ml.proportion(higher[variant], 1 / 2)
    yield "change", "higher", ml.stats.mean_test(higher["right"] - higher["paper"])


def analogy_rows(paper: pd.DataFrame, right: pd.DataFrame) -> Iterator[tuple]:
    """Yield the accuracy and the gap under each scoring, and the change in both."""
    before, after = rq2.by_question(paper), rq2.by_question(right)
    for variant, questions in {"paper": before, "right": after}.items():
        for group, measure, estimate in rq2.accuracy_rows(questions):
            if group == "all":
                yield variant, measure, estimate
    change = after["solved"].astype(int) - before["solved"]
    literal = before["kind"] == "literal"
    yield "change", "accuracy", ml.stats.mean_test(change)
    yield "change", "accuracy_gap", ml.stats.welch_test(change[literal], change[~literal])


# %% [markdown]
# The scores by the paper's convention are already stored with the two perplexity chapters. So the model only
# has to score each corpus once more, with its `OPTIONS`.


# %% tags=["method"]
def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return the table that is stored for a model: a row per corpus, way of scoring and measure."""
    rows = []
    for data, chapter in CHAPTERS.items():
        paper = ml.Run(chapter, f"stored:{model.name}", data=data, limit=limit).trials()
        right = ml.Run(chapter, model, data=data, limit=limit).trials()
        compare = analogy_rows if data == "sat" else sentence_rows
        rows += [(data, variant, measure, *estimate) for variant, measure, estimate in compare(paper, right)]
    return {"convention": pd.DataFrame(rows, columns=["data", "variant", "measure", *ml.Estimate._fields])}

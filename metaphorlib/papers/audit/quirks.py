"""Irregularities in Prystawski et al.'s released files that no printed cell shows."""

import re
from collections.abc import Iterator

import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.download import fetch, manifest
from metaphorlib.corpora.shots import load_shots
from metaphorlib.papers.audit.paraphrase import LEVELS, joined_on_id, recorded_trials
from metaphorlib.papers.audit.rescoring import Row
from metaphorlib.papers.paraphrase_prompts import ParaphraseParameters
from metaphorlib.stats.estimates import Estimate
from metaphorlib.stats.ordinal import guessing_p

_STATED_PATTERN = re.compile(r"the (?:answer is|speaker is saying) [a-d]", re.IGNORECASE)


def rows() -> Iterator[Row]:
    """Rows of the table that `rescoring` describes. A `count` is out of `n`."""
    katz = load_corpus("katz")
    items = katz.items.set_index("set")
    responses = manifest().query("kind == 'paraphrase'")
    for model in responses["model"].unique():
        trials = recorded_trials(model, katz, ParaphraseParameters()).dropna(subset="score")
        for condition, valid in trials.groupby("condition", sort=False):
            bare = ~valid["response"].str.contains(_STATED_PATTERN)
            yield "third_pattern", model, "katz", "published", condition, "count", _count(bare)
            usable = valid[valid["set"].map(items["option_a"]).notna()]
            for variant, kept in (("published", valid), ("correct", usable)):
                mean = Estimate(kept["score"].mean(), p=guessing_p(kept["score"], LEVELS), n=len(kept))
                yield "no_paraphrases", model, "katz", variant, condition, "appropriateness", mean

    joined = joined_on_id(items.assign(score=0))
    surplus = Estimate(len(joined) - len(items), n=len(joined))
    yield "id_join", "", "katz", "published", "all", "count", surplus

    copied = pd.read_csv(fetch(responses["path"].iloc[0]))
    ratings = copied["FAM"].set_axis(copied["Type"] + " " + copied["ID"].astype(str))[items.index]
    yield "miscopied_rating", "", "katz", "published", "all", "count", _count(ratings != items["familiarity"])

    # `load_shots` mends the letters, so a rationale that is not in the released file had a wrong one.
    released = pd.read_csv(fetch("data/prompts/katz/train-rationales.csv"))["similarity_rationale"]
    mended = ~load_shots("published")["similarity"].isin(released)
    yield "wrong_letters", "", "katz", "published", "similarity", "count", _count(mended)


def _count(found: pd.Series) -> Estimate:
    return Estimate(int(found.sum()), n=len(found))

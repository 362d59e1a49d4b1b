"""What `meaning` and `languages` share: two questions with the same two options and opposite answers.

A question's `margin` is its right option's log-probability less its wrong one's, in bits. A pair is *ordered*
if its two margins add up to more than zero. Whatever an option owes to being likely in itself then cancels.
A margin or a sum of zero is a tie, which is neither a win nor a loss, and is left out.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.errors import MetaphorlibError
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import choice
from metaphorlib.studies.asking import Prompted, mask_missing
from metaphorlib.studies.wordings import load_wording

# A difference of fewer bits than this is rounding error.
_TIE = 1e-5


def materials(corpus: Corpus, parameters: Prompted, _: str | None) -> dict[str, Any]:
    """The wording, once every set is known to be such a pair."""
    for name, right in choice.questions_of(corpus).groupby("set", sort=False):
        texts = _comparable(right["text"])
        if len(set(texts)) != 2 or any(_comparable(options) != texts for options in right["texts"]):
            raise MetaphorlibError(
                f"{corpus.title}, set {name}: this chapter needs sets of two questions, with the same two "
                f"options and opposite answers, named in a column 'set'. This set has {len(right)}, not "
                "counting repeats. Other questions fit the chapter choice."
            )
    return {"wording": load_wording("choice", parameters.prompts)}


def described(corpus: Corpus) -> pd.DataFrame:
    """A row per question: its `set`, `number`, `question`, and `right` and `wrong` options."""
    items = corpus.items
    right = items[items["correct"]].rename(columns={"text": "right"})[["set", "number", "question", "right"]]
    wrong = items[~items["correct"]].set_index("number")["text"]
    return right.assign(wrong=right["number"].map(wrong)).reset_index(drop=True)


def with_margins(corpus: Corpus, scores: pd.Series) -> pd.DataFrame:
    """`described`, with the `margin` that these scores of the options give, and whether that is `correct`."""
    signed = scores.where(corpus.items["correct"], -scores).groupby(corpus.items["number"]).sum()
    questions = described(corpus)
    margins = questions["number"].map(signed)
    return questions.assign(margin=margins, correct=_wins(margins))


def orderings(trials: pd.DataFrame) -> dict[str, Estimate]:
    """Estimate the share of pairs that are `ordered`, against chance, and the share left out as `tied`."""
    wins = _wins(trials.groupby("set")["margin"].sum())
    return {"ordered": proportion(wins.dropna(), 0.5), "tied": proportion(wins.isna())}


def restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Stored numbers beside their questions."""
    return numbers.merge(described(corpus), on=["set", "number"], validate="m:1")


def _wins(margins: pd.Series) -> pd.Series:
    return mask_missing(margins > 0, margins.abs() < _TIE)


def _comparable(options: Iterable[str]) -> list[str]:
    return sorted(option.casefold().rstrip(".") for option in options)

"""The length and word frequency of texts, which conditions may differ in by accident."""

import math
from collections.abc import Iterable
from functools import cache
from statistics import fmean

import pandas as pd

from metaphorlib.errors import MetaphorlibError, unknown

NO_LANGUAGE = "none"

# These are means of a sentence's Zipf frequencies. Most English sentences have about 5.5 in English.
_SURELY_FITS, _SURELY_FOREIGN = 4.5, 2.0
# Another language must make the words ten times as common to be the better fit.
_RIVALS_LEAD = 1.0
# A list that fits still misses a few sentences, such as names and made-up words.
_MOST_FOREIGN = 0.2


def lexical_measures(texts: Iterable[str], language: str) -> pd.DataFrame:
    """Return a row per text: its mean Zipf `frequency`, `words`, `letters`, and words that are `unlisted`.

    Frequency is a mean, as perplexity is. A word that the list lacks counts as the rarest that the list
    could hold. With the language "none", frequency is missing.
    """
    import wordfreq

    rows = []
    for text in texts:
        words = _words(text, language)
        frequency, unlisted = math.nan, 0
        if words and language != NO_LANGUAGE:
            zipf = [wordfreq.zipf_frequency(word, language) for word in words]
            frequency, unlisted = fmean(max(one, _floor(language)) for one in zipf), zipf.count(0)
        rows.append((frequency, len(words), sum(map(len, words)), unlisted))
    return pd.DataFrame(rows, columns=["frequency", "words", "letters", "unlisted"])


def list_fits(sentences: Iterable[str], language: str) -> bool:
    """Tell whether these sentences are in the language of this frequency list.

    A sentence is foreign if the list hardly knows its words, or if another language's list knows them
    much better. The list fits unless more than a fifth of the sentences are foreign.
    """
    import wordfreq

    worded = [words for words in (_words(sentence, language) for sentence in sentences) if words]
    means = [(words, fmean(wordfreq.zipf_frequency(word, language) for word in words)) for words in worded]
    doubtful = [(words, mean) for words, mean in means if mean < _SURELY_FITS]
    allowed = _MOST_FOREIGN * len(worded)
    if len(doubtful) <= allowed:
        return True  # This spares reading forty other lists.
    foreign = [mean < _SURELY_FOREIGN or _best_mean(words) > mean + _RIVALS_LEAD for words, mean in doubtful]
    return sum(foreign) <= allowed


def _words(text: str, language: str) -> list[str]:
    import wordfreq

    if language not in _languages():
        raise unknown("language", language, _languages())
    try:
        return list(wordfreq.tokenize(text, "en" if language == NO_LANGUAGE else language))
    except ImportError:
        remedy = f"Install wordfreq[cjk], or set the parameter language to {NO_LANGUAGE}."
        raise MetaphorlibError(f"Word frequencies in {language!r} need a word segmenter. {remedy}") from None


@cache
def _languages() -> list[str]:
    import wordfreq

    return [*sorted(wordfreq.available_languages()), NO_LANGUAGE]


@cache
def _floor(language: str) -> float:
    """Return the Zipf frequency at which a list ends: 1 for wordfreq's large lists, and 3 for the small."""
    import wordfreq

    # The list has a bin for each hundredth of the scale, from a Zipf frequency of 9 downwards.
    return 9 - len(wordfreq.get_frequency_list(language)) / 100


def _best_mean(words: list[str]) -> float:
    """Return the mean Zipf frequency of these words in the language in which they are commonest."""
    return max(fmean(math.log10(known.get(word, 1e-9)) + 9 for word in words) for known in _all_lists())


@cache
def _all_lists() -> list[dict[str, float]]:
    import wordfreq

    return [wordfreq.get_frequency_dict(one, "small") for one in wordfreq.available_languages("small")]

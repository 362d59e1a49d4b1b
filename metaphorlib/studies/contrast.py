"""The contrast design: sentences in conditions, each condition set against a baseline.

Trials have a row per sentence. `surprisal` is what is analysed, in bits: the critical word's if the `method`
is critical_word, and otherwise the mean per token, which is log2 of `perplexity`. `baseline` marks the
baseline. `frequency`, `words` and `letters` describe what was measured, and `frequency_list` is the language
of the frequencies. It is missing if the list does not fit the words. The summary has these measures:

mean (a label)
    The mean over sets.
difference, cohens_d, difference_controlled ("LABEL vs BASELINE")
    From `condition_effect`, corrected for the number of labels. The controls are letters and frequency.
    There is no controlled estimate if the frequency list does not fit.
paired ("LABEL vs BASELINE")
    1 if the sets were paired, and 0 if the groups were compared whole.
gap_frequency, gap_words, gap_letters ("LABEL vs BASELINE")
    How far the conditions differ in these, with no correction.
correlation (a numeric column of the user's)
    Spearman's, with `surprisal`, corrected for the number of such columns.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from metaphorlib.corpora.cells import label_key
from metaphorlib.corpora.corpus import Corpus
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.models.base import Model
from metaphorlib.models.words import opens_with_boundary
from metaphorlib.stats.contrasts import condition_effect, rank_correlation
from metaphorlib.stats.effects import mean_test
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies.contract import Parameters, Study, outcomes_of, summary_of
from metaphorlib.studies.lexical import NO_LANGUAGE, lexical_measures, list_fits
from metaphorlib.studies.scoring import score_items, score_words, scoring_notes

BALANCE = ["frequency", "words", "letters"]
_OWN_NUMBERS = {"perplexity", "surprisal", "uncorrected", "unlisted", *BALANCE}
_BASELINES = ("literal", "baseline", "control")
_FIRST_WORD = "The first word is not scored while the option score_first_token is false."


class ContrastParameters(Parameters):
    """With no `measure`, it is any critical word's surprisal. `language` is that of word frequencies."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    baseline: str | None = None
    measure: Literal["perplexity", "surprisal"] | None = None
    language: str = "en"


def materials(corpus: Corpus, parameters: ContrastParameters, _: str | None) -> dict[str, pd.DataFrame]:
    """All of the trials that needs no model, so that a mistake shows before any work starts."""
    marked = corpus.items["critical"].notna().any()
    if parameters.measure == "surprisal" and not marked:
        remedy = "Mark each as <b>word</b>, or name their column with --column critical=HEADING."
        raise MetaphorlibError(f"{corpus.title} has no critical words whose surprisal to measure. {remedy}")
    design = design_of(corpus, marked and parameters.measure != "perplexity", parameters.language)
    design.insert(5, "baseline", design["label"] == _baseline(corpus, parameters.baseline))
    return {"design": design.assign(set=_joined_sets(design))}


def design_of(corpus: Corpus, by_word: bool, language: str) -> pd.DataFrame:
    """Each sentence with its `method`, and the length and frequency of what that measures."""
    design = corpus.items[["set", "label", "preceding", "sentence", "critical"]]
    fits = language == NO_LANGUAGE or list_fits(design["sentence"], language)
    measures = lexical_measures(
        design["critical" if by_word else "sentence"], language if fits else NO_LANGUAGE
    )
    design = design.assign(method="critical_word" if by_word else "perplexity").join(measures)
    return design.assign(frequency_list=pd.Series(language if fits else None, design.index, dtype="str"))


def can_control(trials: pd.DataFrame) -> bool:
    """Tell whether these trials allow a controlled estimate, as they do if their frequency list fits."""
    return "frequency_list" not in trials or trials["frequency_list"].notna().all()


def trials(
    model: Model, corpus: Corpus, _: Parameters, design: pd.DataFrame, from_start: bool = False
) -> pd.DataFrame:
    """Score each sentence, or its critical word. Where a model gives no correction, the plain sum counts."""
    if (design["method"] == "perplexity").all():
        perplexity = score_items(model, corpus, from_start=from_start)["perplexity"]
        return design.assign(perplexity=perplexity, surprisal=np.log2(perplexity))
    if model.architecture == "causal":
        corpus = _up_to_critical_word(corpus)
    words = score_words(model, corpus, from_start=from_start).query("critical").groupby("item")
    bits = words[["surprisal", "uncorrected"]].sum(skipna=False).reindex(design.index)
    if bits["uncorrected"].isna().all() and not model.pending:
        raise MetaphorlibError(f"{corpus.title}: no critical word can be scored. {_FIRST_WORD}")
    bits["surprisal"] = bits["surprisal"].fillna(bits["uncorrected"])
    return design.join(bits).assign(scored=words["word"].agg(" ".join))


def set_means_by_label(trials: pd.DataFrame, columns: list[str]) -> dict[str, pd.DataFrame]:
    """For each label, a row per set with these columns. Sentences that share both are averaged."""
    return {
        label: rows.groupby("set", sort=False)[columns].mean()
        for label, rows in trials.groupby("label", sort=False)
    }


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of one corpus's trials."""
    scored = trials.dropna(subset="surprisal")
    return summary_of((trials["method"].iloc[0], *row) for row in (*_effects(scored), *_correlations(scored)))


def surprisal_outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    """Each label's surprisal and, in sets that have the baseline too, its difference from that."""
    measure = "log2_perplexity" if (trials["method"] == "perplexity").all() else "surprisal"
    rows, baseline = trials.drop(columns="method"), trials[trials["baseline"]]
    gaps = rows[~rows["baseline"]].assign(
        gap=rows["surprisal"] - rows["set"].map(baseline.groupby("set")["surprisal"].mean()),
        label=rows["label"] + f" vs {''.join(baseline['label'].unique())}",
    )
    parts = (
        outcomes_of(rows, measure, "surprisal", "label"),
        outcomes_of(gaps, f"{measure}_difference", "gap", "label"),
    )
    return pd.concat(parts)


def notes(
    model: Model, corpus: Corpus, parameters: ContrastParameters, trials: pd.DataFrame | None
) -> Iterator[str]:
    """The baseline and language that were assumed, and any sentences that could not be used as they are."""
    if trials is None:
        return
    by_word = (trials["method"] == "critical_word").all()
    yield from scoring_notes(model, corpus, by_word)
    if parameters.baseline is None:
        yield f"The baseline is {_baseline(corpus, None)!r}. The parameter baseline names another."
    if not can_control(trials):
        yield (
            f"The words do not seem to be in the language {parameters.language!r}, so no estimate is "
            "controlled for frequency. Set the parameter language to their code, such as de, or to "
            f"{NO_LANGUAGE} to control for length alone."
        )
    elif parameters.language != NO_LANGUAGE:
        yield (
            f"Word frequencies are those of the language {parameters.language!r}, whose list lacks "
            f"{trials['unlisted'].sum():,} of the {trials['words'].sum():,} words measured. The parameter "
            f"language takes another code, or {NO_LANGUAGE}."
        )
    if unscored := trials["surprisal"].isna().sum():
        yield f"Sentences left out because they open with their critical word: {unscored:,}. {_FIRST_WORD}"
    if by_word and (wider := (trials["scored"].str.len() > trials["critical"].str.len()).sum()):
        yield f"Critical words that share a token with a neighbour, which is scored with them: {wider:,}."


def _joined_sets(design: pd.DataFrame) -> pd.Series:
    """Give one name to sets that share a sentence, as MUNCH's do, so that they count once."""
    first = design.groupby(["label", "preceding", "sentence"], dropna=False)["set"].transform("first")
    moved = first != design["set"]
    return design["set"].replace(dict(zip(design["set"][moved], first[moved], strict=True)))


def _up_to_critical_word(corpus: Corpus) -> Corpus:
    """Cut each sentence after its critical word, so that equal beginnings get exactly equal scores."""
    sentences = []
    for item in corpus.items.itertuples():
        end = int(item.offset) + len(item.critical)
        # A word that runs on may share its last token with what follows.
        sentences.append(item.sentence[:end] if opens_with_boundary(item.sentence[end:]) else item.sentence)
    return replace(corpus, items=corpus.items.assign(sentence=sentences))


def _baseline(corpus: Corpus, named: str | None) -> str:
    """The label that is named. Failing that, a usual name for one, the smallest number, or the first."""
    labels = {label_key(label): label for label in corpus.items["label"].unique()}
    if len(labels) < 2:
        remedy = "Raise the limit." if corpus.sampled else "Name their column with --column label=HEADING."
        only = corpus.items["label"].iloc[0]
        raise MetaphorlibError(f"A contrast needs two labels, and {corpus.title} has only {only!r}. {remedy}")
    if named is not None and label_key(named) not in labels:
        raise unknown("baseline", named, labels.values())
    numbers = sorted(key for key in labels if isinstance(key, float))
    wanted = [*([] if named is None else [label_key(named)]), *_BASELINES, *numbers, *labels]
    return next(labels[key] for key in wanted if key in labels)


def _effects(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    # A text with no words, such as a lone dash, has no frequency: it gets the mean.
    trials = trials.fillna({"frequency": trials["frequency"].mean()})
    conditions = set_means_by_label(trials, ["surprisal", *BALANCE])
    for label, sets in conditions.items():
        yield label, "mean", mean_test(sets["surprisal"])._replace(p=math.nan)
    for baseline in trials.loc[trials["baseline"], "label"].unique():
        base = conditions.pop(baseline).dropna(axis="columns")
        columns = [name for name in ("surprisal", "letters", "frequency") if name in base]
        for label, sets in conditions.items():
            effect, group = (
                condition_effect(sets[columns], base[columns], len(conditions)),
                f"{label} vs {baseline}",
            )
            yield group, "difference", effect.difference
            yield group, "cohens_d", effect.cohens_d
            controlled = effect.controlled if can_control(trials) else Estimate(math.nan)
            yield group, "difference_controlled", controlled
            yield group, "paired", Estimate(float(effect.paired), n=effect.difference.n)
            for name in (name for name in BALANCE if name in base):
                yield group, f"gap_{name}", condition_effect(sets[[name]], base[[name]]).difference


def _correlations(trials: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    columns = [
        one for one in trials.select_dtypes("number") if one not in _OWN_NUMBERS and trials[one].nunique() > 1
    ]
    for column in columns:
        rows = trials.dropna(subset=column)
        yield (
            column,
            "correlation",
            rank_correlation(rows[column], rows["surprisal"], rows["set"], len(columns)),
        )


STUDY = Study(
    kind="contrast",
    needs="score",
    data=("starter-conditions",),
    starter=("starter-conditions",),
    recording="",
    trials=trials,
    recorded_trials=None,
    summarise=summarise,
    parameters=ContrastParameters,
    materials=materials,
    outcomes=surprisal_outcomes,
    notes=notes,
)

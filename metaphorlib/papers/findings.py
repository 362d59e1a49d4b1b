"""The book's estimates over items, and counts of whichever models have comparable results."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from metaphorlib.errors import MetaphorlibError
from metaphorlib.papers.boisson.rq2_perplexity import CHANCE
from metaphorlib.papers.prystawski.prompts import CONDITIONS
from metaphorlib.papers.results import LIVE, PRINTED, RECOMPUTED, evidence, pick, side_by_side
from metaphorlib.stats.estimates import ALPHA, Estimate
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.summaries import stored_table

RATIOS = {"metaphor/literal": "Metaphor ÷ literal", "anomaly/metaphor": "Anomaly ÷ metaphor"}
CONFUSIONS = {"LM": "Literal and metaphor", "MA": "Metaphor and anomaly", "LA": "Literal and anomaly"}
RATIONALES = {name: CONDITIONS[name] for name in ("qud", "similarity")}


class Answer(NamedTuple):
    """A sentence that answers a question, and the sentences that support it. All are plain text."""

    verdict: str
    grounds: list[str]


def finding(topic: str, measure: str, group: str = "all", model: str = "all", **columns: str) -> Estimate:
    """One estimate of `stored_table("pooled")`, in which models are averaged and the item is the unit.

    For example, `finding("penalty", "higher", "metaphor/literal", data="cardillo", variant="raw")`.
    """
    found = lookup(
        stored_table("pooled").fillna({"model": ""}), measure, group, topic=topic, model=model, **columns
    )
    if pd.isna(found.value):
        raise MetaphorlibError(f"The pooled results have no {measure} of {group} in {topic} for {model}.")
    return found


def tally(rows: pd.DataFrame, holds: pd.Series, unit: str = "models") -> str:
    """How many rows it holds for, by source: "5 of 6 recomputed models and 1 of 2 live models"."""
    kinds = {f"printed {unit}": [PRINTED], f"recomputed {unit}": [RECOMPUTED], f"live {unit}": LIVE}
    parts = {words: holds[rows["source"].isin(sources)] for words, sources in kinds.items()}
    counts = [f"{part.sum()} of {len(part)} {words}" for words, part in parts.items() if len(part)]
    return " and ".join(counts) or f"0 {unit}, since none has such results"


def beats_chance(rows: pd.DataFrame, chance: float) -> pd.Series:
    """Whether each value is significantly above chance. A small p alone may mean that it is below."""
    return (rows["p"] < ALPHA) & (rows["value"] > chance)


def how_many(rows: pd.DataFrame, holds: pd.Series) -> str:
    """A word to put before "models". A model that has several rows counts if it holds in all of them."""
    share = holds.groupby(rows["model"]).all().mean()
    if share == 0.5:
        return "half of the"
    return "all" if share == 1 else "most" if share > 0.5 else "a minority of" if share > 0 else "no"


def conclusion(question: str, *results: pd.DataFrame) -> Answer:
    """Counts of models for "rq1", "rq2" or "cot", from `load_results` of each of its chapters.

    A count is not a test, since the models share their items. The book's own answers rest on `finding`.
    """
    answers: dict[str, Callable[..., Answer]] = {"rq1": rq1, "rq2": rq2, "cot": cot}
    return answers[question](*results)


def rq1(perplexity: pd.DataFrame, identification: pd.DataFrame) -> Answer:
    """Do models tell metaphors from literal sentences and from nonsense? Takes `load_results`."""
    ratios = pick(perplexity, "median_ratio", RATIOS)
    pairs, triples, green = (evidence(ratios, data) for data in ("cardillo", "jankowiak", "green"))
    penalty, nonsense = (triples[triples["group"] == group] for group in RATIOS)
    both = pd.concat([pairs, penalty])

    def nearer_nonsense(rows: pd.DataFrame) -> str:
        wide = side_by_side(rows)
        return tally(wide, wide[RATIOS["anomaly/metaphor"]] < wide[RATIOS["metaphor/literal"]])

    grounds = [
        f"Metaphors have significantly higher perplexity than their literal partners for "
        f"{_significant(pairs)} on Cardillo, and for {_significant(penalty)} on Jankowiak.",
        f"Anomalies are significantly higher again for {_significant(nonsense)} on Jankowiak.",
        f"Where the metaphor falls depends on the corpus. It is nearer the anomaly than the literal sentence "
        f"for {nearer_nonsense(triples)} on Jankowiak's short sentences, and for {nearer_nonsense(green)} on "
        "Green's analogies.",
    ]
    if len(asked := evidence(pick(identification, "accuracy"), "jankowiak", "generated")):
        best = asked.loc[asked["value"].idxmax()]
        above = beats_chance(asked, 1 / 3)
        grounds.append(
            f"Asked to label Jankowiak's triples, {tally(asked, above)} do significantly better than chance. "
            f"The best is {_named(best)}, with {best['value']:.0%} of labels right."
        )
    unparsed = evidence(pick(identification, "unparsed"), "jankowiak", "generated")
    if len(off_format := unparsed[unparsed["value"] > 1 / 2]):
        grounds.append(
            f"Most of the labels asked of {_all_named(off_format)} are missing or cannot be read. They count "
            "as wrong, but show a failure to keep to the format, not a mistaken view of the sentences."
        )
    verdict = (
        f"{how_many(both, both['low'] > 1).capitalize()} models find a metaphor significantly less likely "
        f"than a literal sentence on both corpora tested, and {how_many(nonsense, nonsense['low'] > 1)} "
        "models find nonsense less likely still."
    )
    return Answer(verdict, grounds)


def rq2(perplexity: pd.DataFrame, choice: pd.DataFrame) -> Answer:
    """Are metaphoric analogies harder to solve than literal ones?"""
    scored = evidence(pick(perplexity, "accuracy_gap"), "sat")
    asked = evidence(pick(choice, "accuracy_gap"), "sat", "generated")
    grounds = [
        f"{opening}, literal questions come out ahead for {tally(gaps, gaps['value'] > 0)}. They are "
        f"significantly easier for {tally(gaps, (gaps['p'] < ALPHA) & (gaps['value'] > 0))}, and "
        f"significantly harder for {tally(gaps, (gaps['p'] < ALPHA) & (gaps['value'] < 0))}."
        for opening, gaps in (("By perplexity", scored), ("When the model is asked", asked))
        if len(gaps)
    ]
    papers = scored[scored["source"] == RECOMPUTED]
    small, large = papers[papers["size"] < 1e9], papers[papers["size"] >= 1e10]
    if len(small) and len(large):
        grounds.insert(
            1,
            f"Among the recomputed models, the median lead of literal questions by perplexity is "
            f"{_points(small)} for the {len(small)} under a billion parameters, and {_points(large)} for the "
            f"{len(large)} with ten billion or more.",
        )
    harder = scored["value"] > 0
    verdict = (
        f"Judged by perplexity, {how_many(scored, harder)} models do worse on the metaphoric "
        f"analogies ({_counts(scored, harder)})."
    )
    if len(asked):
        easier = asked["value"] < 0
        verdict += (
            f" Asked outright, {how_many(asked, easier)} models tested do better on them "
            f"({_counts(asked, easier)})."
        )
    solved = evidence(pick(choice, "accuracy"), "sat", "generated")
    if len(guessing := solved[~beats_chance(solved, CHANCE) & solved["run"].isin(asked["run"])]):
        verdict += f" Of those asked, {guessing['model'].nunique()} did no better than guessing."
        grounds.append(
            "When asked, a model that does not significantly beat chance says little about metaphor, "
            f"whatever its gap. That goes for {_all_named(guessing)}."
        )
    return Answer(verdict, grounds)


def cot(paraphrase: pd.DataFrame) -> Answer:
    """Does a rationale help a model to choose a metaphor's best paraphrase?"""
    effects = evidence(pick(paraphrase, "condition_effect", RATIONALES), "katz", "generated")
    means = evidence(pick(paraphrase, "appropriateness", CONDITIONS), "katz", "generated")
    helped = effects["low"] > 0
    grounds = [
        f"Against a prompt with no rationale, a QUD or similarity rationale credibly raises the scores in "
        f"{tally(effects, helped, 'comparisons')}, and credibly lowers them in "
        f"{tally(effects, effects['high'] < 0, 'comparisons')}.",
        *(
            f"The {row['series']} rationale helps {_named(row)}: the slope's 95% interval runs from "
            f"{row['low']:.2f} to {row['high']:.2f}{', so only just' if row['low'] < 0.05 else ''}."
            for _, row in effects[helped].iterrows()
        ),
    ]
    verdict = (
        f"A rationale drawn from a theory of metaphor credibly beats having none in {helped.sum()} of "
        f"{len(effects)} comparisons."
    )
    plain = means[means["group"] == "no_rationale"]
    gains = means[means["group"].isin(list(RATIONALES))].merge(plain, on="run", suffixes=("", "_plain"))
    if len(plain) > 1 and len(gains):
        worst, best = plain.loc[plain["value"].idxmin()], plain.loc[plain["value"].idxmax()]
        gain = (gains["value"] - gains["value_plain"]).max()
        grounds.append(
            f"With no rationale, the mean score runs from {worst['value']:.2f} for {_named(worst)} to "
            f"{best['value']:.2f} for {_named(best)}, on a scale of 1 to 4. The most that either rationale "
            f"adds to a model's mean is {gain:.2f}."
        )
        if best["value"] - worst["value"] > gain:
            verdict += " The choice of model matters more than the rationale."
    return Answer(verdict, grounds)


def _significant(ratios: pd.DataFrame) -> str:
    return tally(ratios, ratios["low"] > 1)


def _counts(rows: pd.DataFrame, holds: pd.Series) -> str:
    at_all, clearly = (one.groupby(rows["model"]).all() for one in (holds, holds & (rows["p"] < ALPHA)))
    significant = f", {clearly.sum() or 'none'} of them significantly" if at_all.any() else ""
    return f"{at_all.sum()} of {len(at_all)}{significant}"


def _named(row: pd.Series) -> str:
    return f"{row['name']} ({'live' if row['source'] in LIVE else row['source'].lower()})"


def _all_named(rows: pd.DataFrame) -> str:
    return " and ".join(_named(row) for _, row in rows.iterrows())


def _points(gaps: pd.DataFrame) -> str:
    return f"{100 * gaps['value'].median():z.1f} points".replace("-", "−")

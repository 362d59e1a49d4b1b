"""Charts for the perplexity chapters."""

import math
import textwrap

import altair as alt
import pandas as pd

from metaphorlib.charts.basic import distributions
from metaphorlib.charts.rendering import show
from metaphorlib.charts.theme import NEUTRAL, class_colour
from metaphorlib.corpora.corpus import LABELS
from metaphorlib.page import perplexity, say

# One fixed scale in bits, pale enough for dark text, lets a colour mean the same on every page.
_SURPRISAL = alt.Scale(domain=[0, 20], range=["#FFFBE6", "#F2793D"], interpolate="rgb", clamp=True)


def tokens(scored: pd.DataFrame) -> alt.LayerChart:
    """Draw a set's sentences side by side, a box per token, from `score_tokens`. A menu chooses the set.

    What is read but not scored is grey. Sentences that share their last word are lined up at the end.
    """
    given = scored.drop_duplicates("item").dropna(subset="context")
    context_words = given.assign(token=[text.split() for text in given["context"]], surprisal=math.nan)
    scored = pd.concat([context_words.explode("token"), scored], ignore_index=True)
    endings = scored["sentence"].str.split().str[-1].groupby(scored["set"]).transform("nunique")
    sentences = scored.groupby("item")
    frame = pd.DataFrame(
        {
            "set": scored["set"],
            "place": sentences.cumcount().where(endings > 1, -sentences.cumcount(ascending=False)),
            "Class": scored["label"],
            "Sentence": scored["sentence"],
            "Token": scored["token"].str.strip().replace("", "␣"),
            "Surprisal": scored["surprisal"].round(2),
            "bits": scored["surprisal"].map("{:.1f}".format).replace("nan", ""),
        }
    )
    chosen = _set_menu(scored)
    column = alt.X("Class:N", sort=list(LABELS), title=None, axis=alt.Axis(orient="top", labelAngle=0))
    base = alt.Chart().transform_filter(alt.datum.set == chosen).encode(column, alt.Y("place:O", axis=None))
    bits = alt.Tooltip("Surprisal:Q", title="Surprisal in bits")
    base = base.encode(tooltip=["Sentence:N", "Token:N", bits])
    shade = alt.Color("Surprisal:Q", scale=_SURPRISAL, title="Surprisal in bits").legend(orient="bottom")
    inked = base.encode(color=alt.value("#111111"))
    layers = [
        base.mark_rect(fill="#DDDDDD", stroke=NEUTRAL, strokeWidth=0.5),
        base.mark_rect(stroke=NEUTRAL, strokeWidth=0.5).encode(color=shade),
        inked.mark_text(align="left", dx=6, fontSize=13).encode(column.bandPosition(0), text="Token:N"),
        inked.mark_text(align="right", dx=-6).encode(column.bandPosition(1), text="bits:N"),
    ]
    return alt.layer(*layers, data=frame, height=alt.Step(26)).add_params(chosen)


def against_ratings(trials: pd.DataFrame) -> alt.Chart:
    """Plot a point for each rated sentence: its perplexity against its human figurativeness rating."""
    names = {"sentence": "Sentence", "label": "Class", "rating": "Rating", "perplexity": "Perplexity"}
    frame = trials.dropna(subset="rating")[list(names)].rename(columns=names).round(3)
    x = alt.X("Rating:Q", title="Human figurativeness rating").scale(zero=False).axis(tickCount=5)
    y = alt.Y("Perplexity:Q").scale(type="log", nice=False, padding=8)
    tips = ["Sentence:N", "Class:N", "Rating:Q", alt.Tooltip("Perplexity:Q", format=",.1f")]
    points = alt.Chart(frame).mark_circle(size=34, opacity=0.6).encode(class_colour("Class", frame["Class"]))
    return points.encode(x, y.axis(format=",~g", tickCount=5, grid=False), tooltip=tips)


def show_spread(trials: pd.DataFrame, medians: pd.DataFrame, title: str) -> None:
    """Show a corpus's perplexities by class, and the summary's `medians` in words."""
    ranked = medians.sort_values("value", kind="stable")
    listed = "; ".join(ranked["group"] + " " + ranked["value"].map(perplexity))
    words = f"Median perplexities, from the most predictable class to the least: {listed}."
    points = trials.sort_values("label", key=lambda label: label.map(LABELS.index))
    points = points.rename(columns={"sentence": "Sentence", "label": "Class", "perplexity": "Perplexity"})
    chart = distributions(points, "Perplexity", "Class", tooltip=["Sentence"])
    show(chart, f"Perplexity by class: {title}", f"Box plots of perplexity by class. {words}")
    say("{words}", words=words)


def _set_menu(scored: pd.DataFrame) -> alt.Parameter:
    """Make the parameter that holds the chosen set. If there are several, a menu names their metaphors."""
    metaphors_first = scored.sort_values("label", key=lambda label: label != "metaphor", kind="stable")
    names = metaphors_first.drop_duplicates("set")
    short = names["sentence"].map(lambda sentence: textwrap.shorten(sentence, 40, placeholder="…"))
    labels = list(short.mask(short.duplicated(keep=False) | (short == "…"), names["sentence"]))
    menu = alt.binding_select(options=list(names["set"]), labels=labels, name="Set ")
    return alt.param("chosen_set", names["set"].iloc[0], bind=menu if len(labels) > 1 else alt.Undefined)

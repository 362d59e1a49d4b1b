"""Charts, tables and phrases that the two chapters with numbered prompts share."""

import altair as alt
import pandas as pd

from metaphorlib import page
from metaphorlib.stats.estimates import ALPHA, Estimate

METHODS = {"generated": "Written answers", "forced": "Forced choice", "perplexity": "Lowest perplexity"}
ENDINGS = {"stop": "finished", "length": "cut off", "refusal": "refused", "null": "no content"}


def against_chance(accuracy: Estimate, chance: float) -> str:
    """An accuracy, its interval and its test, in words."""
    if pd.isna(accuracy.p):
        return f"{page.percent(accuracy)}, which rests on one set and cannot be tested"
    side = "above" if accuracy.value > chance else "below"
    verdict = f"is {side}" if accuracy.p < ALPHA else "cannot be told from"
    return f"{page.percent(accuracy)}, which {verdict} chance ({page.p_value(accuracy.p)})"


def favourite(shares: pd.DataFrame) -> tuple[str, str]:
    """The group with the largest of these summary rows' shares, and a judgement of it in words."""
    top = shares.loc[shares["value"].idxmax()]
    # It was picked for being the largest, so its p-value is multiplied by the number of rivals.
    beyond_luck = top["p"] * len(shares) < ALPHA and top["value"] > 1 / len(shares)
    judgement = "is more than luck explains" if beyond_luck else "could be luck, given the number of sets"
    even = f"An even split would give {1 / len(shares):.1%}"
    if round(top["value"], 3) <= round(1 / len(shares), 3):
        return top["group"], f"{top['value']:.1%} of answers, which is no more than an even split"
    return top["group"], f"{top['value']:.1%} of answers. {even}, and the excess {judgement}"


def explain_missing_choice(trials: pd.DataFrame, recorded: bool) -> None:
    """Say why there is no forced choice, if there is none."""
    if "forced" not in set(trials["method"]):
        page.say(
            "There is no {term}`forced choice` here: it needs the probabilities of answers that the model "
            "did not give, which {source} do not provide.",
            source="recorded outputs" if recorded else "requests to a server",
        )


def warn_of_limits(trials: pd.DataFrame, unread: pd.Series) -> None:
    """Say if the sets are few, or if the `unread` trials owe more to the budget or server than the model."""
    page.few_sets(trials.groupby("data")["set"].nunique().min())
    cut_off = "cut off too soon to be read. A larger `max_new_tokens` may mend that."
    empty = "came from the server with no content"
    endings = {
        "length": (f"was {cut_off}", f"were {cut_off}"),
        "refusal": ("was a refusal, and counts as unparsed.", "were refusals, and count as unparsed."),
        "null": (f"{empty}, and counts as unparsed.", f"{empty}, and count as unparsed."),
    }
    written = (trials["method"] == "generated").sum()
    for finish, (one, several) in endings.items():
        if count := (unread & (trials["finish"] == finish)).sum():
            ending = one if count == 1 else several
            page.warn("Of {written:,} written answers, {count:,} " + ending, written=written, count=count)


def reading_table(summary: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """A row per corpus: how much of what the model wrote could be read, and the accuracy either way."""
    columns = {
        "unparsed": "Unparsed",
        "accuracy": "Accuracy, unparsed as wrong",
        "accuracy_parsed": "Accuracy, unparsed left out",
        "cut_off": "Cut off",
        "refused": "Refused",
        "null": "No content",
    }
    written = summary.query("method == 'generated' and group == 'all'")
    shares = written.pivot(index="data", columns="measure", values="value").reindex(list(titles))
    shown = shares[[measure for measure in columns if measure in shares]]
    shown = shown.drop(
        columns=[rare for rare in ("refused", "null") if rare in shown and not shown[rare].any()]
    )
    return shown.rename(index=titles, columns=columns).rename_axis(index="Corpus", columns=None)


def confusion_matrix(counts: pd.DataFrame) -> alt.LayerChart:
    """A grid of `counts`, whose rows are true classes and whose columns are the labels given."""
    cells = counts.rename_axis(index="True class", columns="Label given").stack().reset_index(name="Count")
    cells["Share of the class"] = cells["Count"] / cells.groupby("True class")["Count"].transform("sum")
    base = alt.Chart().encode(
        x=alt.X("Label given:N", sort=list(counts.columns), axis=alt.Axis(labelAngle=0, orient="top")),
        y=alt.Y("True class:N", sort=list(counts.index)),
        tooltip=["True class", "Label given", "Count", alt.Tooltip("Share of the class:Q", format=".1%")],
    )
    # Every square is pale, so that black figures can be read in either theme.
    shades = alt.Scale(domain=[0, 1], range=["#F4FAF8", "#3DBF9B"], interpolate="rgb")
    squares = base.mark_rect().encode(color=alt.Color("Share of the class:Q", scale=shades, legend=None))
    numbers = base.mark_text(fontSize=14, color="black").encode(text=alt.Text("Count:Q", format=","))
    return alt.layer(squares, numbers, data=cells, height=alt.Step(44))

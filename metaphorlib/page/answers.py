"""What a run found, in sentences that stay true for any model."""

import pandas as pd

from metaphorlib.models.messages import PROMPT_CUT
from metaphorlib.page.notices import few_sets
from metaphorlib.page.numbers import p_value, percent
from metaphorlib.page.prose import say, warn
from metaphorlib.page.tables import table
from metaphorlib.page.thoughts import show_thoughts
from metaphorlib.stats.estimates import ALPHA, Estimate
from metaphorlib.studies.asking import cut_off_thinking
from metaphorlib.studies.run import Run

METHODS = {"generated": "Written answers", "forced": "Forced choice", "perplexity": "Lowest perplexity"}
ENDINGS = {"stop": "finished", "length": "cut off", "refusal": "refused", "null": "no content"}
# Why a written answer may be unparsed: the words for one and for several, and the remedy.
_CAUSES = {
    "thinking": (
        "was cut off while thinking",
        "were cut off while thinking",
        "A larger `thinking_tokens` gives the model more room.",
    ),
    "length": (
        "was cut off before it answered",
        "were cut off before they answered",
        "A larger `max_new_tokens` gives the model more room.",
    ),
    "prompt": (
        "replied to a prompt that the server had cut",
        "replied to prompts that the server had cut",
        "Give the server a longer context, and run this again.",
    ),
    "refusal": ("was a refusal", "were refusals", ""),
    "null": (
        "came from the server with no content",
        "came from the server with no content",
        "Running this again asks the server once more.",
    ),
}


def habit(run: Run, summary: pd.DataFrame, measure: str) -> None:
    """Say which answer a model gave most often, and whether luck explains it, from rows that test shares."""
    rows = summary[(summary["measure"] == measure) & ~summary["group"].isin(["illegal", "incomplete"])]
    for (data, method), shares in rows.groupby(["data", "method"], sort=False):
        words = "the commonest is {}, in {}".format(*favourite(shares)) if shares["value"].any() else "none"
        say("*{data}, {how}:* {words}.", data=run.titles[data], how=METHODS[method].lower(), words=words)


def unread_answers(run: Run, trials: pd.DataFrame, summary: pd.DataFrame, unread: pd.Series) -> None:
    """Show how many written answers could not be read and why, given which trials those are."""
    if "accuracy_parsed" in set(summary["measure"]):
        shares = reading_table(summary, run.titles)
        table(shares, "Written answers, with and without the unparsed", dict.fromkeys(shares, "{:.1%}"))
    explain_missing_choice(trials, bool(run.recorded))
    warn_of_limits(trials, unread)


def against_chance(accuracy: Estimate, chance: float) -> str:
    """An accuracy, its interval and its test, in words."""
    if pd.isna(accuracy.p):
        return f"{percent(accuracy)}, which rests on one set and cannot be tested"
    side = "above" if accuracy.value > chance else "below"
    verdict = f"is {side}" if accuracy.p < ALPHA else "cannot be told from"
    return f"{percent(accuracy)}, which {verdict} chance ({p_value(accuracy.p)})"


def favourite(shares: pd.DataFrame) -> tuple[str, str]:
    """The group with the largest of these summary rows' shares, and a judgement of it in words."""
    top = shares.loc[shares["value"].idxmax()]
    # It was picked for being the largest, so its p-value is multiplied by the number of rivals.
    p = top["p"] * len(shares)
    if pd.isna(p):
        judgement = "rests on one set and cannot be tested"
    elif p < ALPHA:
        judgement = f"is more than luck explains ({p_value(p)})"
    else:
        judgement = f"could be luck, since answers that ignore the order can fall this way ({p_value(p)})"
    even = f"An even split would give {1 / len(shares):.1%}"
    if round(top["value"], 3) <= round(1 / len(shares), 3):
        return top["group"], f"{top['value']:.1%} of answers, which is no more than an even split"
    return top["group"], f"{top['value']:.1%} of answers. {even}, and the excess {judgement}"


def explain_missing_choice(trials: pd.DataFrame, recorded: bool) -> None:
    """Say why there is no forced choice, if there is none."""
    if "forced" not in set(trials["method"]):
        say(
            "There is no {term}`forced choice` here: it needs the probabilities of answers that the model "
            "did not give, which {source}.",
            source="recorded outputs do not provide"
            if recorded
            else "a server provides only for single letters or digits, and only if it sends top_logprobs",
        )


def warn_of_limits(trials: pd.DataFrame, unread: pd.Series) -> None:
    """Warn of few sets, of `unread` trials that are the budget's or server's doing, and of thoughts."""
    few_sets(trials.groupby("data")["set"].nunique().min())
    written = trials["method"] == "generated"
    thinking = cut_off_thinking(trials, "answer" if "answer" in trials else "response")
    prompt_cut = trials.get("omitted", trials["finish"]).astype(str).str.contains(PROMPT_CUT, na=False)
    causes = trials["finish"].astype(object).mask(thinking, "thinking").mask(prompt_cut, "prompt")
    for cause, (one, several, remedy) in _CAUSES.items():
        if count := (unread & written & (causes == cause)).sum():
            words = f"{one}, and counts" if count == 1 else f"{several}, and count"
            text = f"Of {{written:,}} written answers, {{count:,}} {words} as unparsed. {remedy}"
            warn(text.rstrip(), written=written.sum(), count=count)
    forced = unread[trials["method"] == "forced"]
    if forced.any():
        warn(
            "The forced choice is missing in {count:,} of its {trials:,} trials ({share}), which are left "
            "out of its results. It is missing when thoughts or the prompt were cut off, when two options "
            "tie, or when a server lists no option among its likeliest tokens.",
            count=forced.sum(),
            trials=len(forced),
            share=percent(forced.mean()),
        )
    show_thoughts(trials)


def reading_table(summary: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """A row per corpus: how much of what the model wrote could be read, and the accuracy either way."""
    columns = {
        "unparsed": "Unparsed",
        "accuracy": "Accuracy, unparsed as wrong",
        "accuracy_parsed": "Accuracy, unparsed left out",
        "cut_off": "Cut off",
        "cut_off_thinking": "Cut off while thinking",
        "refused": "Refused",
        "null": "No content",
    }
    written = summary.query("method == 'generated' and group == 'all'")
    shares = written.pivot(index="data", columns="measure", values="value").reindex(list(titles))
    shown = shares[[measure for measure in columns if measure in shares]]
    shown = shown.loc[:, shown.any() | ~shown.columns.isin(["refused", "null"])]
    return shown.rename(index=titles, columns=columns).rename_axis(index="Corpus", columns=None)

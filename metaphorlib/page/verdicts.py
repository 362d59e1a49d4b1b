"""A question about a run's summary, answered in words that agree with the interval beside them."""

import math
from collections.abc import Callable, Mapping

import pandas as pd

from metaphorlib.page.numbers import number, p_value
from metaphorlib.page.prose import fill, listed, method_in_words, say
from metaphorlib.stats.estimates import ALPHA, Estimate
from metaphorlib.studies.measures import check_name
from metaphorlib.studies.run import Run


def verdict(
    run: Run,
    summary: pd.DataFrame,
    question: str,
    measure: str,
    group: str | Mapping[str, str] = "all",
    *,
    above: float | Mapping[str, float] = 0,
    form: Callable[[Estimate], str] = number,
    one_sided: bool = False,
) -> None:
    """Ask whether a measure of the summary lies `above` a value, and answer for each corpus and method.

    The answer is yes if the whole interval lies above that value. A measure with no interval goes by its
    p-value at the 5% level, and `one_sided` says that a small one can only mean yes. `above` may give each
    corpus its own value. `group` may name several groups, which are then listed by their answer.
    A misspelt measure or group is an error.
    """
    group = group if isinstance(group, Mapping) else str(group)
    groups = {group: ""} if isinstance(group, str) else group
    check_name(summary, "measure", measure)
    for name in groups:
        check_name(summary, "group", name)
    rows = summary[(summary["measure"] == measure) & summary["group"].isin(list(groups))]
    lines = []
    for (data, method), part in rows.dropna(subset="value").groupby(["data", "method"], sort=False):
        null = above if isinstance(above, int | float) else above[data]
        found = [Estimate.from_row(row) for _, row in part.iterrows()]
        replies = [_reply(one, null, one_sided) for one in found]
        if isinstance(group, str):
            words = f"{replies[0]}: {_figures(found[0], null, form)}."
        else:
            names = ("“" + part["group"].map(groups) + "”").groupby(pd.Index(replies), sort=False)
            words = " ".join(f"{reply} in {listed(named)}." for reply, named in names)
        how = "" if summary["method"].nunique() == 1 else f", {method_in_words(method).lower()}"
        lines.append(fill("- *{where}.* {words}", where=run.titles[data] + how, words=words))
    text = "\n".join(lines or ["These trials cannot answer that."])
    say("**{question}**\n\n" + text.replace("{", "{{").replace("}", "}}"), question=question)


def _reply(estimate: Estimate, null: float, one_sided: bool) -> str:
    if math.isnan(estimate.low) and math.isnan(estimate.p):
        return "Too few, or too alike, to test"
    if math.isnan(estimate.low) and estimate.p < ALPHA:
        return "Yes" if one_sided or estimate.value > null else "The reverse"
    if estimate.low > null:
        return "Yes"
    return "The reverse" if estimate.high < null else "No clear evidence"


def _figures(estimate: Estimate, null: float, form: Callable[[Estimate], str]) -> str:
    """Write an estimate, with its p-value unless the interval shows that it tests some other value."""
    excluded = estimate.low > null or estimate.high < null
    of_another_value = not math.isnan(estimate.low) and excluded != (estimate.p < ALPHA)
    if math.isnan(estimate.p) or of_another_value:
        return form(estimate)
    return f"{form(estimate)}, {p_value(estimate.p)}"

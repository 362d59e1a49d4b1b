"""What summaries and kept trials of earlier releases lack, worked out as they are read."""

import sys
from collections import Counter
from typing import Any

import pandas as pd

from metaphorlib.corpora import NAMES
from metaphorlib.models.options import PLAIN_SCORING, ModelOptions
from metaphorlib.paths import project_root
from metaphorlib.stats.estimates import ALPHA

# For each measure that `contrast` corrects, the measure whose rows count the comparisons.
_FAMILIES = {
    "difference": "difference",
    "cohens_d": "difference",
    "difference_controlled": "difference",
    "correlation": "correlation",
}


def add_levels(content: dict[str, Any], chapter: str) -> None:
    """Work out the levels of a summary that was stored without them. Only `contrast` corrected any."""
    data, measure = (content["columns"].index(name) for name in ("data", "measure"))
    counts = Counter((row[data], row[measure]) for row in content["rows"])
    for row in content["rows"]:
        family = _FAMILIES.get(row[measure]) if chapter == "contrast" else None
        row.append(1 - ALPHA / counts.get((row[data], family), 1))
    content["columns"].append("level")


def implied_scoring(provenance: dict[str, Any], scores_text: bool) -> dict[str, dict[str, Any]]:
    """Work out the scoring of a run that does not record it. That was plain, unless its options differ."""
    options = provenance["options"]
    named = {name: options.get(name, plain) for name, plain in PLAIN_SCORING.items()}
    only_chats = "server" in provenance and options.get("endpoint") != "completions"
    held: dict[str, Any] = {}
    if scores_text and not only_chats:
        held = ModelOptions(**named).scoring(provenance.get("architecture", ""))
    return {corpus["name"]: held for corpus in provenance["data"]}


def with_frequency_list(trials: pd.DataFrame, provenance: dict[str, Any]) -> pd.DataFrame:
    """Name the list that word frequencies came from, in trials that have them and do not say."""
    if "unlisted" not in trials or "frequency_list" in trials:
        return trials
    return trials.assign(frequency_list=provenance["parameters"].get("language", "en"))


def without_repeats(
    trials: pd.DataFrame, corpora: list[dict[str, Any]], stimuli: dict[str, dict[str, str]]
) -> pd.DataFrame:
    """Leave out the repeated sets of a user's file. `stimuli` has a checksum of each set, by corpus."""
    repeats = pd.Series(False, trials.index)
    for corpus in corpora:
        sets = pd.Series(stimuli[corpus["name"]])
        again = list(sets.index[sets.duplicated()])
        if again and corpus["origin"] == "user":
            print(f"Note on {corpus['title']}: repeated sets left out: {len(again):,}.", file=sys.stderr)
            repeats |= (trials["data"] == corpus["name"]) & trials["set"].isin(again)
    return trials[~repeats].reset_index(drop=True)


def implied_reading(corpora: list[dict[str, Any]]) -> dict[str, Any]:
    """Work out the data and the limit of a summary that has no `recipe`."""
    samples = [corpus["sets"] for corpus in corpora if corpus["sets"] < corpus["total_sets"]]
    return {"data": [_located(corpus) for corpus in corpora], "limit": max(samples, default=None)}


def _located(corpus: dict[str, Any]) -> str:
    """Return a corpus's name or, as the summary has only a file's name, the book's first such file."""
    if corpus["origin"] != "user" or corpus["name"] in NAMES:
        return str(corpus["name"])
    found = (file for file in sorted(project_root().rglob("*")) if file.name == corpus["name"])
    return str(next(found, corpus["name"]))

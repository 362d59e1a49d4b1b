"""The paraphrase study over metaphors, for each of the paper's two models and for "all" of them.

The one topic is `rationales`. Its groups set the two rationales from theory against no rationale
("theory/none") and against the two controls ("theory/controls"). `paired_gain` and
`familiarity_interaction` are as in a summary. Each side is the mean of its answers that can be read.
"""

from collections.abc import Iterator

import pandas as pd

from metaphorlib.corpora.download import manifest
from metaphorlib.papers.audit.rescoring import Row
from metaphorlib.stats.control import slope
from metaphorlib.stats.effects import paired_gain
from metaphorlib.studies.run import Run

BASELINE = "no_rationale"
_THEORY = ["qud", "similarity"]
_RIVALS = {"theory/none": [BASELINE], "theory/controls": ["non_explanation", "subject_object"]}


def recorded() -> Iterator[Row]:
    """The topic, from the authors' released responses."""
    models = manifest().query("kind == 'paraphrase'")["model"].unique()
    return rationales({model: Run("cot_paraphrase", f"recorded:{model}").trials() for model in models})


def rationales(trials: dict[str, pd.DataFrame]) -> Iterator[Row]:
    """The topic, from each model's written answers."""
    scores = {
        name: own.pivot(index="set", columns="condition", values="score") for name, own in trials.items()
    }
    familiarity = pd.concat(trials).groupby("set")["familiarity"].first()
    for group, rivals in _RIVALS.items():
        gains = pd.DataFrame(
            {
                name: own[_THEORY].mean(axis="columns") - own[rivals].mean(axis="columns")
                for name, own in scores.items()
            }
        )
        for pool, gain in gains.assign(all=gains.mean(axis="columns")).items():
            where = "rationales", pool, "katz", "", group
            yield *where, "paired_gain", paired_gain(gain)
            yield *where, "familiarity_interaction", slope(familiarity[gain.index], gain)

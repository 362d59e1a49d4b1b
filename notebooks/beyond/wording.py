# ---
# jupyter:
#   answers: wording
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How much hangs on the wording?

# %% tags=["method", "hide-input"]
from typing import NamedTuple

import numpy as np
import pandas as pd

import metaphorlib as ml

SMOLLM3, SMOLLM2 = "HuggingFaceTB/SmolLM3-3B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FLAN = "google/flan-t5-base"
MODELS = (SMOLLM3, SMOLLM2, FLAN)
OPTIONS = {SMOLLM3: [{"thinking": False}]}
SETS = {"cardillo": 60, "figqa": 50}  # the size of each seeded sample
TASKS = {SMOLLM3: ["cardillo"], SMOLLM2: ["figqa"]}  # any other model does both


def scores(model: str, data: str, both_orders: bool = False) -> pd.DataFrame:
    """Return the accuracy for each pair and wording. `both_orders` first adds up a question's margins."""
    trials = ml.stored_table("wording")
    trials = trials[(trials["model"] == model) & (trials["data"] == data)]
    if both_orders:
        trials = trials.groupby(["wording", "set", "number"], sort=False, as_index=False)["margin"].sum()
    credit = (np.sign(trials["margin"]) + 1) / 2  # A tie gets half a point.
    return credit.groupby([trials["set"], trials["wording"]]).mean().unstack()[trials["wording"].unique()]


def spread(table: pd.DataFrame) -> ml.Estimate:
    """Estimate the standard deviation of the columns' true means, with a bootstrap interval over rows.

    The observed means would differ a little by the luck of the rows alone, so we subtract that variance.
    """
    gaps = table.sub(table.mean(axis="columns"), axis="index").to_numpy(dtype=float)
    rows, columns = gaps.shape
    observed = gaps.mean(axis=0).var(ddof=1)
    luck = gaps.var(axis=0, ddof=1).sum() / (columns - 1) / rows
    draws = gaps[np.random.default_rng(0).integers(rows, size=(2000, rows))].mean(axis=1).var(axis=1, ddof=1)
    # A resample has the luck of the sample, and its own besides.
    variances = [observed - luck, *np.quantile(draws - 2 * luck, [0.025, 0.975])]
    value, low, high = np.sqrt(np.maximum(variances, 0)).tolist()
    return ml.Estimate(value, low, high, n=rows)


# %% [markdown]
# ## The code
#
# A wording has a `text`, a `cue` that opens the model's reply, and two `answers`. The first answer picks the
# first option, which is a metaphor in Cardillo's task and a meaning in Fig-QA's.


# %% tags=["method"]
class Wording(NamedTuple):
    text: str
    cue: str = "The answer is"
    answers: tuple[str, str] = (" 1", " 2")


NUMBERED, LETTERED = "1) {first}\n2) {second}", "A. {first}\nB. {second}"
PAPER, CHOICE = ml.prompt_wordings()["rq1_identification"]["pair"], ml.prompt_wordings()["choice"]
DEFINITION = "A metaphor describes one thing as if it were another, and so it is not literally true."
ROLE = "You are a professor of linguistics, and an expert on figurative language."

IDENTIFYING = {
    "Usual": Wording(
        PAPER["text"].format(sentences=NUMBERED),
        PAPER["cue"],
        (" a metaphor.\nSentence 2) is literal.", " literal.\nSentence 2) is a metaphor."),
    ),
    "Plain": Wording(f"Which of these two sentences is a metaphor?\n{NUMBERED}"),
    "Synonym": Wording(f"Which of these two sentences uses figurative language?\n{NUMBERED}"),
    "Recast": Wording(f"Which of these two sentences is meant literally?\n{NUMBERED}", answers=(" 2", " 1")),
    "Definition": Wording(f"{DEFINITION} Which of these two sentences is a metaphor?\n{NUMBERED}"),
    "Role": Wording(f"{ROLE} Which of these two sentences is a metaphor?\n{NUMBERED}"),
    "Letters": Wording(f"Which of these two sentences is a metaphor?\n{LETTERED}", answers=(" A", " B")),
    "Casual": Wording(f"hey, quick one: which of these is the metaphor?\n{NUMBERED}"),
}

# %% tags=["method"]
QUESTION = '"{question}"\n'

INTERPRETING = {
    "Usual": Wording(CHOICE["text"].format(question="{question}", options=NUMBERED), CHOICE["cue"]),
    "Plain": Wording(f"What does this sentence mean?\n{QUESTION}{NUMBERED}"),
    "Synonym": Wording(f"Which option is the better paraphrase of this sentence?\n{QUESTION}{NUMBERED}"),
    "Recast": Wording(f"Suppose that this sentence is true. Which option follows?\n{QUESTION}{NUMBERED}"),
    "Definition": Wording(f"{DEFINITION} What does this sentence mean?\n{QUESTION}{NUMBERED}"),
    "Role": Wording(f"{ROLE} What does this sentence mean?\n{QUESTION}{NUMBERED}"),
    "Letters": Wording(f"What does this sentence mean?\n{QUESTION}{LETTERED}", answers=(" A", " B")),
    "Casual": Wording(f"hey, quick one: what's this supposed to mean?\n{QUESTION}{NUMBERED}"),
}
WORDINGS = {"cardillo": IDENTIFYING, "figqa": INTERPRETING}

# %% [markdown]
# Both tasks have a right option and a wrong one. We show them in both orders, and keep the `margin`, which is
# the log-probability of the right answer less that of the wrong one, in bits.


# %% tags=["method"]
def questions_of(corpus: ml.Corpus) -> pd.DataFrame:
    """Return a row per question, with its `set`, its `number`, and its `right` and `wrong` options."""
    if corpus.kind == "choice":
        return ml.studies.pair_texts(corpus)
    pairs = corpus.items.pivot(index="set", columns="label", values="sentence").reset_index()
    return pairs.rename(columns={"metaphor": "right", "literal": "wrong"}).assign(number=1, question="")


def ask(model: ml.Model, questions: pd.DataFrame, wording: Wording) -> pd.DataFrame:
    """Return a row per question and `position` of its right option, with the `margin`."""
    shown = pd.concat(
        [
            questions.assign(position=1, first=questions["right"], second=questions["wrong"]),
            questions.assign(position=2, first=questions["wrong"], second=questions["right"]),
        ],
        ignore_index=True,
    )
    prompts = [wording.text.format_map(row) for row in shown.to_dict("records")]
    logprobs = np.array(model.forced_choice(prompts, [wording.answers] * len(prompts), cue=wording.cue))
    for_first = (logprobs[:, 0] - logprobs[:, 1]) / np.log(2)
    margins = np.where(shown["position"] == 1, for_first, -for_first)
    return shown[["set", "number", "position"]].assign(margin=margins)


def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return one model's margins under every wording of its tasks, and its provenance."""
    trials, facts = [], []
    for data in TASKS.get(model.name, WORDINGS):
        corpus = ml.load_corpus(data, limit=limit or SETS[data])
        for name, wording in WORDINGS[data].items():
            trials.append(ask(model, questions_of(corpus), wording).assign(data=data, wording=name))
        facts.append(model.provenance() | {"data": data, "digest": corpus.digest})
    return {
        "wording": pd.concat(trials)[["data", "wording", "set", "number", "position", "margin"]],
        "wording_models": pd.DataFrame(facts).reindex(
            columns=["data", "revision", "size", "precision", "digest"]
        ),
    }

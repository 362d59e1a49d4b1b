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
from metaphorlib import page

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
    The interval is cautious near zero. The p-value comes from shuffling the columns within each row.
    """
    gaps = table.sub(table.mean(axis="columns"), axis="index").to_numpy(dtype=float)
    rows, columns = gaps.shape
    observed = gaps.mean(axis=0).var(ddof=1)
    luck = gaps.var(axis=0, ddof=1).sum() / (columns - 1) / rows
    generator = np.random.default_rng(0)
    draws = gaps[generator.integers(rows, size=(2000, rows))].mean(axis=1).var(axis=1, ddof=1)
    # A resample has the luck of the sample, and its own besides.
    variances = [observed - luck, *np.quantile(draws - 2 * luck, [0.025, 0.975])]
    value, low, high = np.sqrt(np.maximum(variances, 0)).tolist()
    shuffled = generator.permuted(np.tile(gaps, (1999, 1, 1)), axis=2).mean(axis=1).var(axis=1, ddof=1)
    p = (np.sum(shuffled >= observed - 1e-12) + 1) / 2000
    return ml.Estimate(value, low, high, float(p), rows)


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("wording")`."""
    table, between_models = scores(SMOLLM3, "cardillo"), ml.finding("asked", "spread", data="cardillo")
    between_wordings = spread(table)
    return page.Card(
        question="How much does a model's score depend on the way we word the question?",
        answer=(
            "A little. We asked SmolLM3-3B in eight ways which of two sentences is "
            f"the metaphor. It got from {table.mean().min():.0%} to {table.mean().max():.0%} right, where "
            "guessing gets 50%. Allowing for luck, a wording typically moves its score "
            f"{page.points(between_wordings.value)} points from the average. The same figure for the first "
            f"paper's eight models is larger, at {page.points(between_models.value)}."
        ),
        estimate=between_wordings,
        form=page.points,
        meaning="percentage points is the standard deviation between wordings. No effect would be 0.",
        units="{n} pairs of sentences",
        caveat=(
            "This is one model, and all eight wordings are short and sensible. A much smaller model beat "
            "guessing at this task under only one of them."
        ),
        section="wording-spread",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# ## The test
#
# Show a friend *The northern shore is a cliff* and *The looming deadline is a cliff*. You could ask which one
# is a metaphor, or which one is meant literally, and your friend would sort them in the same way. A model
# might not {cite:p}`sclar2024`. Yet a paper usually tries one wording, and then ranks models by their scores.
#
# ```{raw} html
# :file: ../../figures/beyond_wording.html
# ```
#
# We try two tasks. One is {doc}`RQ1's identification </rq1/identification>`, on Cardillo's pairs. The other
# is to choose between two meanings of a figure, on {doc}`Fig-QA </chapters/beyond/meaning>`. Each task has
# eight wordings, which are model-written except for the paper's own, and which {doc}`the plan </beyond/plan>`
# fixed before any model read them. Every answer is a {term}`forced choice`.
#
# | Wording | Finding the metaphor | Choosing a meaning |
# |---|---|---|
# | Usual | The prompt of {cite:t}`boisson2024` | The prompt of the last chapter |
# | Plain | Which of these two sentences is a metaphor? | What does this sentence mean? |
# | Synonym | … uses figurative language? | Which option is the better paraphrase…? |
# | Recast | … is meant literally? | Suppose that this sentence is true. Which option follows? |
# | Definition | *Plain*, after a definition of metaphor | *Plain*, after that definition |
# | Role | *Plain*, after "You are a professor of linguistics…" | *Plain*, after that role |
# | Letters | *Plain*, with the options A and B | *Plain*, with A and B |
# | Casual | hey, quick one: which of these is the metaphor? | hey, quick one: what's this supposed to mean? |
#
# (wording-spread)=
# ## SmolLM3's wordings differ less than the paper's models
#
# The chart sets SmolLM3-3B's eight wordings, with its thinking off, above the eight large models that
# {cite:t}`boisson2024` asked in one wording. Those models wrote their answers, and read all of Cardillo's
# pairs. SmolLM3 read a sample, so its intervals are wider.


# %% tags=["hide-input"]
def accuracies(table):
    """Return a row per wording, with its accuracy and an interval over pairs."""
    found = {name: ml.stats.mean_test(table[name]) for name in table}
    return pd.DataFrame(found.values()).assign(Wording=list(found))


named = scores(SMOLLM3, "cardillo")
paper = ml.load_results("rq1_identification", own=False).query("source == 'Recomputed'")
paper = ml.evidence(ml.pick(paper, "accuracy"), "cardillo")
ours = accuracies(named).rename(columns={"Wording": "name"})
both = pd.concat(
    rows.sort_values("value", ascending=False).assign(Varied=varied)
    for varied, rows in {"SmolLM3's wordings": ours, "The paper's models": paper}.items()
)
both = both.rename(columns={"name": "Wording or model"})[
    ["Wording or model", "Varied", "value", "low", "high"]
]
charts.show(
    charts.estimates(both, "Wording or model", "Accuracy", "Varied", reference=0.5, percent=True),
    "Finding the metaphor: one model under eight wordings, and eight models under one",
    "The wordings' dots lie closer together than the models' dots. All are well above chance.",
)
worst, best = named.mean().min(), named.mean().max()
between_wordings = spread(named)
page.say(
    """
    SmolLM3 finds the metaphor well under every wording. It averages {mean:.0%}, while a rule with no model,
    which picks the sentence with the rarer words, gets {rarer:.0%} of all Cardillo's pairs right. The best
    wording is the paper's own, at {best:.0%}, and the worst gives {worst:.0%}.

    That range exaggerates, because even equally good wordings would differ by luck on {spread.n} pairs. So
    our measure, the *spread*, is the standard deviation that is left after we subtract such luck. Between the
    wordings it is {wordings} points. Between the paper's models it is {models} points, which is clearly more.

    Do the wordings differ at all? The planned interval reaches zero, but that kind of interval is too
    cautious near zero. A direct test, which we added afterwards, says that they do differ ({p}). Much of the
    difference comes from the paper's wording, which is also the only one whose answer is a whole sentence.
    Among the other seven, the spread is {others} points. The sample was planned to detect differences of
    about 13 points between two wordings, so it cannot rank those seven.

    Of the paper's eight models, {between} score between SmolLM3's worst wording and its best. So where
    SmolLM3 would stand among those models depends on the wording that it is given.
    """,
    mean=named.mean().mean(),
    rarer=ml.lookup(
        ml.stored_table("open_questions"), "higher", "metaphor/literal", data="cardillo", variant="rarer"
    ).value,
    best=best,
    worst=worst,
    spread=between_wordings,
    wordings=page.points(between_wordings),
    models=page.points(ml.finding("asked", "spread", data="cardillo")),
    p=page.p_value(between_wordings.p),
    others=page.points(spread(named.drop(columns="Usual"))),
    between=paper["value"].between(worst, best).sum(),
)

# %% [markdown]
# ## Choosing a meaning

# %% tags=["hide-input"]
NAMES = {SMOLLM3: "SmolLM3-3B", SMOLLM2: "SmolLM2-1.7B", FLAN: "Flan-T5-base"}
meanings = pd.concat(
    accuracies(scores(model, "figqa")).assign(Model=NAMES[model]) for model in (SMOLLM2, FLAN)
)
charts.show(
    charts.estimates(meanings, "Wording", "Accuracy", "Model", reference=0.5, percent=True),
    "Choosing a figure's meaning under eight wordings",
    "For each wording, a dot for each of two models.",
)
smol, flan = (scores(model, "figqa") for model in (SMOLLM2, FLAN))
letters = ml.load_summaries("beyond_meaning", own=False).query("model == 'openai-community/gpt2'")
page.say(
    """
    The spread is small in this task too. SmolLM2-1.7B gets from {smol_least:.0%} to {smol_most:.0%} right,
    and its spread is {smol} points. Flan-T5-base gets from {flan_least:.0%} to {flan_most:.0%}, and its
    spread is at most {flan} points. Both models beat guessing under every wording. A rule with no model,
    which picks the option that shares more letters with the sentence, gets {rule:.0%} on all of Fig-QA.

    Averaged over the wordings, SmolLM2-1.7B leads by {lead} points. It leads under every wording, but by as
    little as {least} and as much as {most} points. The sample was planned to detect about 9 points between
    two wordings.
    """,
    smol_least=smol.mean().min(),
    smol_most=smol.mean().max(),
    smol=page.points(spread(smol)),
    flan_least=flan.mean().min(),
    flan_most=flan.mean().max(),
    flan=page.points(spread(flan).high),
    rule=ml.lookup(letters, "accuracy_by_overlap").value,
    least=page.points((smol - flan).mean().min()),
    most=page.points((smol - flan).mean().max()),
    lead=page.points(ml.stats.mean_test((smol - flan).mean(axis="columns"))),
)

# %% [markdown]
# ## Does a wording only change a habit?
#
# Many models lean towards the first option or the second, and a wording may change that habit and nothing
# else. We can cancel a habit, because each question was asked in both orders. In each order, we take the
# log-probability of the right answer less that of the wrong one. We count the question as right if those two
# differences add up to more than zero.

# %% tags=["hide-input"]
TITLES = {"cardillo": "finding the metaphor", "figqa": "choosing a meaning"}
trials, rows = ml.stored_table("wording"), []
trials["first"] = (trials["margin"] > 0) == (trials["position"] == 1)
runs = trials[["model", "data"]].drop_duplicates().to_numpy()
for model, data in runs:
    for both_orders, way in {False: "As asked", True: "Habit cancelled"}.items():
        table = scores(model, data, both_orders)
        rows.append(
            {"Run": f"{NAMES[model]}, {TITLES[data]}", "Counted": way, "Accuracy": table.mean().mean()}
        )
        rows[-1] |= spread(table)._asdict()
spreads = pd.DataFrame(rows)
charts.show(
    charts.estimates(spreads, "Run", "Spread between wordings", "Counted", reference=0, percent=True),
    "The spread, with each model's habit and without it",
    "Two dots for each model and task. The table below gives the values.",
)
HEADINGS = {"value": "Spread", "low": "95% from", "high": "95% to"}
page.table(
    spreads[["Run", "Counted", "Accuracy", *HEADINGS]].rename(columns=HEADINGS),
    "Mean accuracy over the wordings, and its spread",
    dict.fromkeys(["Accuracy", *HEADINGS.values()], "{:.1%}"),
)
firsts = trials.query("model == @SMOLLM3").groupby("wording")["first"].mean()
misled = scores(FLAN, "cardillo", both_orders=True).mean()
page.say(
    """
    SmolLM3 does have a habit. It calls the first sentence the metaphor in {least:.0%} to {most:.0%} of its
    answers, depending on the wording, where half would be right. With that habit cancelled, its mean
    accuracy rises to {cancelled:.0%}. Its spread falls a little, but the intervals are too wide to say how
    much of the spread was habit.

    **Flan-T5-base shows how one wording can mislead.** It is below chance at finding the metaphor, so the
    plan leaves its spread out of our answer, and what follows is {term}`exploratory`.
    It gets {asked[Recast]:.0%} right when we ask which sentence is literal, and only {asked[Synonym]:.0%}
    when we ask which is figurative. With its habit cancelled, those become {misled[Recast]:.0%} and
    {misled[Synonym]:.0%}. So it does tell the sentences apart, but it tends to pick the literal one whichever
    we ask for. Had we asked only for the literal sentence, it would have seemed to understand the question.
    """,
    least=firsts.min(),
    most=firsts.max(),
    cancelled=scores(SMOLLM3, "cardillo", both_orders=True).mean().mean(),
    asked=scores(FLAN, "cardillo").mean(),
    misled=misled,
)

# %% [markdown]
# ## What follows
#
# In three of our four runs, every wording beat guessing. In the fourth, only one did. So it is worth asking a
# question in at least two ways: if one asks for the metaphor, let the other ask for the literal sentence.
# Our wordings are few and were not drawn at random, so the intervals cover other sentences, and not
# other wordings. Nor do we know how the paper's large models would respond to them.
#
# However we ask, *cliff* could call up *dangerous* with no comparison being made at all. Does a model use the
# relation between two things, or only the company that their words keep?
# {doc}`The next chapter </chapters/beyond/association>` puts that question to the analogies.
#
# ## Every value, and the models

# %% tags=["hide-input"]
every = pd.concat(
    accuracies(scores(model, data)).assign(Model=NAMES[model], Task=TITLES[data]) for model, data in runs
)
HEADINGS = {"value": "Accuracy", "low": "95% from", "high": "95% to"}
page.browse(
    every[["Model", "Task", "Wording", *HEADINGS]].rename(columns=HEADINGS),
    "Accuracy under each wording",
    ["Model", "Task"],
    formats=dict.fromkeys(HEADINGS.values(), "{:.1%}"),
)

page.stored_models("wording_models")


# %% [markdown]
# ## The code
#
# This page is drawn from stored numbers, which `make results` renews. To try wordings of your own on any
# model, {doc}`repeat -p prompts </manual/prompts>` in a run of `rq1_identification` or `choice`.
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

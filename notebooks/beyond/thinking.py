# ---
# jupyter:
#   answers: thinking
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does thinking help?

# %% tags=["method", "hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import page

NAMED = "HuggingFaceTB/SmolLM3-3B"  # The plan names this model.
MODELS = (NAMED,)
BUDGET = 1024  # the most tokens in one thought
OPTIONS = {NAMED: [{"thinking": False}, {"thinking": True, "thinking_tokens": BUDGET}]}


def scores() -> pd.DataFrame:
    """Return the stored scores, with a row per metaphor. A thought that was cut off has no score."""
    trials = ml.stored_table("thinking")
    return trials[trials["model"] == NAMED].pivot(index="set", columns="condition", values="score")


def gain(over: str) -> ml.Estimate:
    """Estimate the score with thinking less that in another condition, over the thoughts that ended."""
    finished = scores().dropna()
    return ml.stats.mean_test(finished["on"] - finished[over])


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("thinking")`."""
    mean = scores().dropna().mean()
    return page.Card(
        question="Does a model that was trained to think choose better when it does think?",
        answer=(
            "Yes, in the one model that we tried. On paraphrases that score from 1 to 4, SmolLM3-3B averages "
            f"{mean['off']:.2f} when it answers at once, and {mean['on']:.2f} when it thinks first. Guessing "
            f"averages 2.5. With ten worked examples and no thinking, it averages {mean['examples']:.2f}."
        ),
        estimate=gain("off"),
        form=page.number,
        meaning="is the gain in score from thinking. No effect would be 0.",
        units="{n} metaphors",
        caveat=(
            "We cannot tell whether thinking makes the metaphor clearer to the model, or only the question. "
            "The switch also changes the instructions that the model reads first."
        ),
        section="thinking-gain",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# ## The test
#
# In 2022, a model reasoned about *The looming deadline is a cliff* only if its prompt led it to. Many
# newer models are trained to write out their reasoning unprompted, which is called *thinking*. SmolLM3-3B is
# a small one, and it has a switch that turns its thinking on and off. So we can put the question of
# {cite:t}`prystawski2022` to a single model, with no rationale of our own in the prompt.
#
# ```{raw} html
# :file: ../../figures/beyond_thinking.html
# ```
#
# The model gets the paper's instruction, a metaphor and four paraphrases. It answers once with thinking off,
# and once with thinking on. Both answers are {term}`forced choices <forced choice>`, and each scores as in
# {doc}`the paraphrase study </cot/paraphrase>`. {doc}`The plan </beyond/plan>` fixed this comparison in
# advance.
#
# (thinking-gain)=
# ## Thinking raises the score
#
# The chart also has a control, which we come to below, and two rules that choose with no model.

# %% tags=["hide-input"]
CONDITIONS = {"off": "Thinking off", "examples": "Worked examples", "on": "Thinking on"}
RULES = {"shortest": "Rule: shortest option", "commonest": "Rule: commonest words"}
trials = ml.stored_table("thinking").query("model == @NAMED")
thoughts = trials.query("condition == 'on'").set_index("set")
every, finished = scores(), scores().dropna()
compared = finished.join(thoughts[list(RULES)])
means = pd.DataFrame(
    {"Chosen by": name, **ml.stats.mean_test(compared[column])._asdict()}
    for column, name in (RULES | CONDITIONS).items()
)
charts.show(
    charts.estimates(means, "Chosen by", "Mean score", reference=2.5),
    "SmolLM3-3B's scores, with guessing dashed",
    "The two rules lie below guessing. The model lies above it, and is highest with thinking on.",
)
change = finished["on"] - finished["off"]
page.say(
    """
    Thinking improves the choice for {better} metaphors, and worsens it for {worse}. The model picks the best
    paraphrase for {best_off:.0%} of the metaphors with thinking off, and for {best_on:.0%} with thinking on.
    Neither rule beats guessing: the shortest option averages {shortest:.2f}, and the option with the
    commonest words {commonest:.2f}.

    The gain has a price, since a typical thought is {tokens:.0f} {term}`tokens <token>` long. Of the {asked}
    thoughts, {cut_off} had not ended after {budget:,} tokens and were cut off. The chart leaves their
    metaphors out of every row. They were hard ones, which averaged {hard:.2f} with thinking off, but leaving
    them out barely changes the gain. It is {fallback:.3f} if a cut-off thought falls back on the answer
    without thinking, and {guess:.3f} if such a thought counts as a guess.
    """,
    better=(change > 0).sum(),
    worse=(change < 0).sum(),
    best_off=(finished["off"] == 4).mean(),
    best_on=(finished["on"] == 4).mean(),
    **compared[list(RULES)].mean(),
    tokens=thoughts["tokens"].median(),
    asked=len(thoughts),
    cut_off=thoughts["cut_off"].sum(),
    budget=BUDGET,
    hard=every.loc[every["on"].isna(), "off"].mean(),
    fallback=(every["on"].fillna(every["off"]) - every["off"]).mean(),
    guess=(every["on"].fillna(2.5) - every["off"]).mean(),
)

# %% [markdown]
# (thinking-literal)=
# ## What thinking changes
#
# A model can go wrong in three ways. It can pick a less apt meaning, such as *The deadline is immovable*, or
# the opposite, *The deadline is harmless*. Or it can ignore the metaphor, and pick a literal fact: *The
# deadline is a date*. We looked at these kinds after seeing the gain, so this section is {term}`exploratory`.

# %% tags=["hide-input"]
KINDS = {1: "1 opposite", 2: "2 literal", 3: "3 less apt", 4: "4 best"}
kinds = pd.DataFrame(
    {"Condition": name, "Paraphrase": kind, "Share of choices": (finished[condition] == score).mean()}
    for condition, name in CONDITIONS.items()
    for score, kind in KINDS.items()
)
charts.show(
    charts.bars(kinds, "Share of choices", "Condition", "Paraphrase", stack=True),
    "The paraphrases that SmolLM3-3B chose",
    "A divided bar for each condition. Thinking turns most of the literal choices into best ones.",
)
letters = trials.groupby("condition")["letter"].value_counts(normalize=True).groupby("condition").max()
page.say(
    """
    **Without thinking, the usual mistake is the literal paraphrase.** The model picks it for {off:.0%} of the
    metaphors, against {on:.0%} with thinking. Of the {better} choices that thinking improves, {from_literal}
    were literal before. That is partly because there were few other mistakes to mend.

    The literal choices could mean two things. The model may be unable to read those metaphors until it
    thinks. Or it may read them well, and only mistake what is wanted: the instruction asks for a paraphrase,
    and never says that the sentence is a metaphor.

    So we added a control. The model answered again without thinking, but after the paper's ten worked
    examples, which show what is wanted and give no reasoning. The examples help a little: they add {helped}.
    But the model still picks the literal paraphrase for {examples:.0%} of the metaphors, and thinking beats
    the examples by {control}. **These examples do not replace thinking.** They came as plain text and not as
    a chat, though, so the format changed too. Telling the model outright to look for a metaphor might do
    better, and we have not tried that.

    Nor does thinking just cure a habit of letters, as a rationale {ref}`may do for Curie <cot-habit>`. The
    model's commonest letter gets {letters[off]:.0%} of its choices with thinking off, and {letters[on]:.0%}
    with thinking on, where an even split would give 25%.
    """,
    **(finished == 2).mean(),
    better=(change > 0).sum(),
    from_literal=((change > 0) & (finished["off"] == 2)).sum(),
    helped=page.number(ml.stats.mean_test(finished["examples"] - finished["off"])),
    control=page.number(gain("examples")),
    letters=letters,
)

# %% [markdown]
# ## Three real thoughts
#
# These are the model's whole thoughts about three model-written items, which we chose before the run. Open
# *Thought* to read one. Notice that the model goes through the options one by one. A rationale in the paper
# never does that, so some of the gain may come from reading every option twice.

# %% tags=["hide-input"]
examples = ml.stored_table("thinking_examples").query("model == @NAMED")
examples["choice"] = [row[f"option_{row['letter']}"] for row in examples.to_dict("records")]
shown = examples.pivot(index="statement", columns="condition", values="choice").rename(columns=CONDITIONS)
shown["Thought"] = examples.query("condition == 'on'").set_index("statement")["thoughts"]
page.browse(shown.rename_axis("Metaphor"), "SmolLM3-3B's choices, and its thoughts", details=["Thought"])

# %% [markdown]
# ## Beside the psychologists' rationales
#
# The chart sets this gain beside {doc}`the gains from the paper's rationales </chapters/cot_models>`, which
# follow two theories of metaphor. Two GPT-3 models and SmolLM2-1.7B wrote such rationales for the same test.
# Their baseline had the worked examples, so compare their rows with the row *thinking, over examples*.

# %% tags=["hide-input"]
GPT_3 = {"Curie": "openai/text-curie-001", "DaVinci": "openai/text-davinci-002"}
gains = {
    f"{name}: rationale": ml.finding("rationales", "paired_gain", "theory/none", model)
    for name, model in GPT_3.items()
}
gains["SmolLM2: rationale"] = ml.load_method("cot_models", own=False).named_gain()
gains |= {"SmolLM3: thinking, over examples": gain("examples"), "SmolLM3: thinking, over off": gain("off")}
charts.show(
    charts.estimates(pd.DataFrame(gains.values()).assign(Model=list(gains)), "Model", "Gain", reference=0),
    "The gain from reasoning first, with no correction for the number of models",
    "DaVinci gains nothing, Curie and SmolLM2 gain a little, and SmolLM3 gains the most.",
)
paper = ml.load_results("cot_paraphrase", own=False).query("source == 'Recomputed'")
page.say(
    """
    This does not show that thinking beats the theories. The models differ, and so does their room to improve.
    DaVinci already averages {davinci:.2f} with no reasoning at all, which is about what SmolLM3 reaches by
    thinking, {smol:.2f}. And we have not tried the paper's rationales on SmolLM3.
    """,
    davinci=ml.lookup(paper, "appropriateness", "no_rationale", model=GPT_3["DaVinci"]).value,
    smol=finished["on"].mean(),
)

# %% [markdown]
# ## What follows
#
# Switching thinking on helps this model to choose a metaphor's paraphrase. We have not shown that what a
# thought *says* is the cause, because we have no control with an equally long text that says nothing. The
# switch also changes the model's system prompt, which is the instruction that it reads before ours. And this
# is one model, with one wording and one random draw of each thought. The metaphors were published long ago,
# so the model may have met them in training.
#
# That completes the two papers' questions. Both papers used short English sentences that were made for a
# test, and neither looked inside a model or asked whether its reasoning causes its answer. Do their findings
# hold outside those limits? {doc}`The plan </beyond/plan>` sets out how the rest of the book tries to find
# out.
#
# ## Every choice, and the model

# %% tags=["hide-input"]
listed = trials.assign(condition=trials["condition"].map(CONDITIONS))
listed = listed[["set", "condition", "letter", "score", "tokens", "cut_off"]]
listed.columns = ["Metaphor", "Condition", "Letter", "Score", "Tokens of thought", "Cut off"]
page.browse(listed, "Each choice, by its metaphor's id", ["Condition", "Score"], formats={"Score": "{:.0f}"})

page.stored_models("thinking_models")

# %% [markdown]
# ## The code
#
# This page is drawn from stored numbers, which `make results` renews in about an hour and a quarter on two
# cores. To try another model that thinks, call the same functions:
#
# ```python
# study = ml.load_method("beyond/thinking")
# tables = study.stored_tables(ml.load_model("MODEL", thinking=True), limit=20)
# ```
#
# The prompt has the paper's instruction and layout. `ask_model` lets the model think if its options say so,
# and then takes the likeliest letter after *The answer is*.

# %% tags=["method"]
LETTERS = "abcd"
LEGAL = {f" {letter})": letter for letter in LETTERS}


def ask(model: ml.Model, corpus: ml.Corpus, items: pd.DataFrame) -> pd.DataFrame:
    """Return each metaphor with any `thoughts`, and the `letter` of the forced choice."""
    wording = ml.prompt_wordings()["cot_paraphrase"]
    template = f"{wording['instruction']}\n\n{wording['statement']}{wording['options']}"
    texts = [template.format_map(item) for item in items.to_dict("records")]
    # We use only the forced choice, so one token of written answer will do.
    request = ml.studies.Asking(temperature=0.6).request(texts, wording["answer_cue"], budget=1)
    answers = ml.studies.ask_model(model, corpus, items, request, lambda _: LEGAL, lambda *_: None)
    written, forced = (answers[answers["method"] == name].reset_index() for name in ("generated", "forced"))
    cut_off = written["thoughts"].notna() & forced["chosen"].isna()
    return items.reset_index(drop=True).assign(
        condition="on" if model.options.thinking else "off",
        thoughts=written["thoughts"],
        tokens=written["completion_tokens"].where(cut_off, written["completion_tokens"] - 1),
        cut_off=cut_off,
        letter=forced["chosen"],
    )


# %% [markdown]
# The control has the paper's prompt with no rationale, which holds ten worked examples.


# %% tags=["method"]
def after_examples(model: ml.Model, items: pd.DataFrame, examples: pd.DataFrame) -> pd.DataFrame:
    """Return each metaphor with the `letter` that the model chooses after the worked examples."""
    prompts = ml.build_prompts(items, examples, "no_rationale", {"orders": 1})
    logprobs = model.forced_choice(prompts, [list(LEGAL)] * len(prompts), chat=False)
    places = [ml.studies.likeliest_answer(four) for four in logprobs]
    letters = [None if place is None else LETTERS[place] for place in places]
    return items.assign(condition="examples", tokens=0, cut_off=False, letter=letters)


def scored(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the `score` of each chosen paraphrase."""
    rows = trials.to_dict("records")
    return trials.assign(score=[row.get(f"score_{row['letter']}") for row in rows])


# %% [markdown]
# Two rules choose with no model. One takes the shortest paraphrase, and the other takes the paraphrase whose
# words are the commonest. A rule that cannot decide gets the mean score of the options that tie.


# %% tags=["method"]
def by_rules(item: pd.Series) -> pd.Series:
    """Return the score that each rule gets on one metaphor."""
    options = ml.studies.lexical_measures([item[f"option_{letter}"] for letter in LETTERS], "en")
    scores = pd.Series([item[f"score_{letter}"] for letter in LETTERS])
    return pd.Series(
        {
            "shortest": scores[options["words"] == options["words"].min()].mean(),
            "commonest": scores[options["frequency"] == options["frequency"].max()].mean(),
        }
    )


# %% [markdown]
# A thought quotes its metaphor, so of Katz's metaphors we store only numbers. The thoughts that we keep as
# text are about three model-written items of our own.

# %% tags=["method"]
CLIFF = {"set": "cliff", "statement": "The looming deadline is a cliff."}
CLIFF_OPTIONS = {"a": ("a date", 2), "b": ("dangerous", 4), "c": ("harmless", 1), "d": ("immovable", 3)}


def own_items() -> pd.DataFrame:
    """Return the book's own example, and the first two metaphors of the starter set."""
    cliff: dict[str, str | int] = dict(CLIFF)
    for letter, (ending, score) in CLIFF_OPTIONS.items():
        cliff |= {f"option_{letter}": f"The deadline is {ending}.", f"score_{letter}": score}
    starter = ml.load_corpus("starter-paraphrases").items.head(2)
    return pd.concat([pd.DataFrame([cliff]), starter[list(cliff)]], ignore_index=True)


def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return one model's choices, its thoughts about our own items, and its provenance."""
    corpus, own = ml.load_corpus("katz", limit=limit), own_items()
    examples = ml.load_shots(corpus.origin)
    katz = ml.papers.usable_metaphors(corpus, examples)
    asked = ask(model, corpus, pd.concat([own, katz]))
    shown, trials = asked[: len(own)], asked[len(own) :]
    if not model.options.thinking:
        trials = pd.concat([trials, after_examples(model, katz, examples)], ignore_index=True)
    trials = scored(trials).join(trials.apply(by_rules, axis="columns"))
    outcome = ["condition", "tokens", "cut_off", "letter", "score"]
    facts = pd.DataFrame([model.provenance() | {"thinking": model.options.thinking, "digest": corpus.digest}])
    return {
        "thinking": trials[["set", *outcome, "shortest", "commonest"]],
        "thinking_examples": scored(shown)[[*own, *outcome, "thoughts"]],
        "thinking_models": facts.reindex(columns=["thinking", "revision", "size", "precision", "digest"]),
    }

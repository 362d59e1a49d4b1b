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

NAMED = "HuggingFaceTB/SmolLM3-3B"  # The plan names this model.
MODELS = (NAMED,)
BUDGET = 1024  # the most tokens in one thought
OPTIONS = {NAMED: [{"thinking": False}, {"thinking": True, "thinking_tokens": BUDGET}]}

# %% [markdown]
# ## The code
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
    from wordfreq import tokenize, zipf_frequency

    words = [tokenize(item[f"option_{letter}"], "en") for letter in LETTERS]
    scores = pd.Series([item[f"score_{letter}"] for letter in LETTERS])
    lengths = pd.Series([len(one) for one in words])
    frequencies = pd.Series([sum(zipf_frequency(word, "en") for word in one) for one in words]) / lengths
    return pd.Series(
        {
            "shortest": scores[lengths == lengths.min()].mean(),
            "commonest": scores[frequencies == frequencies.max()].mean(),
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
    trials["names_figure"] = trials["thoughts"].fillna("").str.contains("metaphor|figurative", case=False)
    outcome = ["condition", "tokens", "cut_off", "letter", "score"]
    facts = pd.DataFrame([model.provenance() | {"thinking": model.options.thinking, "digest": corpus.digest}])
    return {
        "thinking": trials[["set", *outcome, "names_figure", "shortest", "commonest"]],
        "thinking_examples": scored(shown)[[*own, *outcome, "thoughts"]],
        "thinking_models": facts.reindex(columns=["thinking", "revision", "size", "precision", "digest"]),
    }

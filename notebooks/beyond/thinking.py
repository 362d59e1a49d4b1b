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


def ask(model: ml.Model, corpus: ml.Corpus, items: pd.DataFrame) -> pd.DataFrame:
    """Return each metaphor with any `thoughts`, and the `letter` and `score` of the forced choice."""
    wording = ml.prompt_wordings()["cot_paraphrase"]
    template = f"{wording['instruction']}\n\n{wording['statement']}{wording['options']}"
    texts = [template.format_map(item) for item in items.to_dict("records")]
    # We use only the forced choice, so one token of written answer will do.
    request = ml.studies.Asking(temperature=0.6).request(texts, wording["answer_cue"], budget=1)
    legal = {f" {letter})": letter for letter in LETTERS}
    answers = ml.studies.ask_model(model, corpus, items, request, lambda _: legal, lambda *_: None)
    written, forced = (answers[answers["method"] == name].reset_index() for name in ("generated", "forced"))
    letters, thought = forced["chosen"], written["thoughts"].notna()
    cut_off = thought & letters.isna()
    return items.reset_index(drop=True).assign(
        thoughts=written["thoughts"],
        tokens=written["completion_tokens"].where(cut_off, written["completion_tokens"] - 1),
        cut_off=cut_off,
        letter=letters,
        probability=forced["probability"],
        score=[forced.at[row, f"score_{one}"] if pd.notna(one) else None for row, one in letters.items()],
    )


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
    katz = ml.papers.usable_metaphors(corpus, ml.load_shots(corpus.origin))
    asked = ask(model, corpus, pd.concat([own, katz])).assign(thinking=bool(model.options.thinking))
    examples, trials = asked[: len(own)], asked[len(own) :]
    outcome = ["thinking", "tokens", "cut_off", "letter", "probability", "score"]
    facts = pd.DataFrame(
        [model.provenance() | {"thinking": bool(model.options.thinking), "digest": corpus.digest}]
    )
    return {
        "thinking": trials[["set", *outcome]].join(trials.apply(by_rules, axis="columns")),
        "thinking_examples": examples[[*own, *outcome, "thoughts"]],
        "thinking_models": facts.reindex(columns=["thinking", "revision", "size", "precision", "digest"]),
    }

# ---
# jupyter:
#   answers: meaning, languages
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_meaning, beyond_languages
# ---

# %% [markdown]
# # What does it mean?

# %% tags=["method", "remove-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import page

# The plan names these two models.
NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MULTILINGUAL = "FacebookAI/xlm-roberta-base"
MODELS = (NAMED,)  # Only this model is asked about every pair.


def in_english(measure: str, method: str = "summed", model: str = NAMED, group: str = "all") -> ml.Estimate:
    """Look up a stored result on Fig-QA. The group "asked" is the sample that every model was asked about."""
    stored = ml.load_summaries("beyond_meaning", own=False)
    return ml.lookup(stored, measure, group, method=method, model=model)


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("meaning")`."""
    moved, letters = in_english("ordered"), in_english("ordered_by_overlap")
    right = ml.stored_table("meaning_asked").mean(numeric_only=True)
    return page.Card(
        question="Can a model choose what a figure of speech means?",
        answer=(
            "Partly, in English. Asked to choose between two meanings, SmolLM2-1.7B is right in "
            f"{right['forced']:.0%} of questions. The best way of reading its probabilities does a little "
            f"better, at {right['calibrated']:.0%}. When we swap a figure for its "
            "opposite, such as a cliff for a speed bump, its odds move towards the new meaning in "
            f"{moved.value:.0%} of pairs. Counting shared letters, with no model, does that in "
            f"{letters.value:.0%}."
        ),
        estimate=moved,
        form=lambda value: page.percent(value, digits=0),
        meaning="of pairs move the right way when the figure is swapped. A coin would give 50%.",
        units="{n} pairs of questions",
        caveat=(
            "Moving the odds is easier than answering, and word association could do it. We chose to lead "
            "with that figure after seeing the results. Our test of seven other languages settles nothing."
        ),
        section="meaning-pairs",
    )


# %% tags=["remove-input"]
import altair as alt

from metaphorlib import charts

answer().show()
for chapter in ("beyond_meaning", "beyond_languages"):
    page.left_out(ml.load_results(chapter))

# %% [markdown]
# ## The test
#
# A model might notice that *The looming deadline is a cliff* is a metaphor, and still not know what it says
# about the deadline. To test for the meaning, we offer two endings: *It is dangerous* and *It is harmless*.
#
# A model could get that question right just because it expects deadlines to be dangerous. So
# {doc}`Fig-QA </foundations/corpora>` {cite:p}`liu2022` pairs each figure with a second one, for which the
# other ending is right.
#
# ```{raw} html
# :file: ../../figures/beyond_meaning.html
# ```
#
# Spelling can give an answer away too, as it would in *The deadline is a danger sign*. So we try a baseline
# with no model, which we call *shared letters*. It prefers the ending that shares more runs of three
# characters with the figure, and gets half a point where the counts give it no hint. We added this baseline
# after seeing the results, so the comparisons with it are {term}`exploratory`.
#
# (meaning-pairs)=
# ## Swapping the figure moves the odds the right way

# %% tags=["hide-input"]
GPT2, SMALLEST = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def with_baseline(results, measure):
    """Return the models' rows of a measure, and the baseline's as if it were one more model."""
    baseline = results[results["stored"] & (results["measure"] == f"{measure}_by_overlap")]
    # Where one model could not read every pair, the baseline is shown on the pairs that this model read.
    baseline = baseline.sort_values("n").drop_duplicates(["data", "group"])
    models = results[(results["measure"] == measure) & (results["method"] == "summed")]
    return pd.concat([models, baseline.assign(name="Shared letters", measure=measure)])


english = ml.load_comparable("beyond_meaning")
every_pair = english[english["group"] == "all"]
both = pd.concat(with_baseline(every_pair, measure) for measure in ("accuracy", "ordered"))
LINES = {"accuracy": "Right answers", "ordered": "Moves the right way"}
title = "Two ways to mark the same probabilities (chance is dashed)"
charts.show_estimates(both, "measure", LINES, title, "Share", 0.5, percent=True)
page.say(
    """
    On all {gpt2.n} pairs, GPT-2 answers {accuracy.value:.0%} of the questions correctly, which is little
    better than a coin. Yet swapping the figure moves its odds the right way in {gpt2.value:.0%} of the pairs,
    those of SmolLM2-135M in {smallest.value:.0%} and those of SmolLM2-1.7B in {named.value:.0%}. Low accuracy
    therefore hides a real response to the figure: a model often likes one ending so much that the figure
    cannot tip the balance.

    Spelling does not explain this. Shared letters move {letters.value:.0%} of all the pairs the right way. In
    the {no_hint.n} pairs where the letters give no hint, GPT-2 still gets {no_hint.value:.0%}.

    The result need not be understanding, however. *Cliff* may simply go with *dangerous* in the text that a
    model has read, whatever is being compared with it.
    """,
    gpt2=in_english("ordered", model=GPT2),
    accuracy=in_english("accuracy", model=GPT2),
    smallest=in_english("ordered", model=SMALLEST),
    named=in_english("ordered"),
    letters=in_english("ordered_by_overlap", model=GPT2),
    no_hint=in_english("ordered_without_overlap", model=GPT2),
)

# %% [markdown]
# ## Is it better to ask the model?
#
# So far we have read the model's probabilities. We can also show it both endings, and ask which is right.
# {doc}`The plan </beyond/plan>` made this comparison the main measure of the chapter. It sets a
# {term}`forced choice` against the {term}`calibrated` probability, which discounts an ending that is likely
# after any figure. {doc}`The choice design </choice>` explains all five methods in the charts.

# %% tags=["hide-input"]
PEOPLE = 0.944  # Liu et al. (2022), on the test split
METHODS = {
    "summed": "Summed probability",
    "per_token": "Per token",
    "calibrated": "Calibrated",
    "generated": "Written answer",
    "forced": "Forced choice",
}
pairs = ml.stored_table("meaning_asked")
leads = pd.DataFrame(
    {"Probability": METHODS[method], **ml.stats.mean_test(pairs[method] - pairs["forced"])._asdict()}
    for method in ("summed", "per_token", "calibrated")
)
charts.show(
    charts.estimates(leads, "Probability", "Its accuracy less that of asking", reference=0, percent=True),
    f"SmolLM2-1.7B on all {len(pairs)} pairs: right of the dashed line, probability beats asking",
    "The summed probability is behind asking, and the calibrated one is ahead. Per token, it is unclear.",
)
behind = pairs["calibrated"] - pairs["forced"]
behind_in_new = ml.stats.mean_test(behind[~pairs["sample"]])
page.say(
    """
    **Asking does a little worse than the calibrated probability.** SmolLM2-1.7B is right in {forced:.1%} of
    its forced choices, and in {calibrated:.1%} of the questions by calibrated probability. In percentage
    points, asking is behind by {behind}. That interval excludes zero. It also reaches past 4 points, which
    was the plan's limit for calling the methods equally good, though the true gap may be under that limit. A
    first sample of {sample} of these pairs was too small to tell the methods apart. On the {new.n} other
    pairs alone, asking is behind by {behind_in_new}.

    That does not make probabilities the better guide in general, as three things that we looked at afterwards
    show.

    - The plain summed probability gets {summed:.1%}, and asking is *ahead* of it by {ahead}.
    - Calibration discounts a favourite ending, and asking does not. In {one_ending:.0%} of the pairs, the
      model picks the same ending for both figures, in both orders.
    - Asking adds a chance to be swayed by position. In {by_order:.0%} of the questions, the model's choice
      changes when the two endings change places.

    The model's written answers score just as its forced choices do. Every method is far behind people, for
    whom {cite:t}`liu2022` report {people:.1%} on another part of the corpus.
    """,
    **pairs[["forced", "calibrated", "summed", "one_ending", "by_order"]].mean(),
    behind=page.points(ml.stats.mean_test(behind)),
    sample=pairs["sample"].sum(),
    new=behind_in_new,
    behind_in_new=page.points(behind_in_new),
    ahead=page.points(ml.stats.mean_test(pairs["forced"] - pairs["summed"])),
    people=PEOPLE,
)
asked = english.query("measure == 'accuracy' and group == 'asked'")
title = f"Every model's right answers in the sample of {asked['n'].max()} pairs (chance is dashed)"
charts.show_estimates(asked, "method", METHODS, title, "Accuracy", 0.5, percent=True)
firsts = [in_english("first", "forced", model, "asked").value for model in (GPT2, SMALLEST)]
page.say(
    """
    The two smaller models were asked only about the sample, and their answers say nothing about what they
    understand. Each picks the same position in at least {habit:.0%} of its forced choices, whichever ending
    stands there. Their written answers fall below chance because an answer that names no option counts as
    wrong.
    """,
    habit=min(max(first, 1 - first) for first in firsts),
)

# %% [markdown]
# (meaning-languages)=
# ## Does it work in other languages?
#
# Figures of speech lean on a culture's food, animals and stories. {doc}`MABL </foundations/corpora>`
# {cite:p}`kabra2023` has such pairs in seven languages, written afresh by native speakers. Here is a pair of
# the same kind.
#
# ```{raw} html
# :file: ../../figures/beyond_languages.html
# ```
#
# We score a seeded sample from each language, and one from Fig-QA for English. The plan names XLM-R, which,
# like multilingual BERT, was trained on about a hundred languages. GPT-2 was trained on English, and is the
# control. Before we say that a model can do the task in a language, we ask two things of it.
#
# 1. **It must be above chance in English**, where we know that a small model can do the task. If it fails
#    there, the fault may lie in our way of scoring it.
# 2. **It must beat shared letters in that language**, since matching letters needs no knowledge of any
#    language.
#
# We set these two checks after seeing the results. The first plan had no baseline but chance.

# %% tags=["hide-input"]
languages = ml.load_comparable("beyond_languages")
stored = ml.load_summaries("beyond_languages", own=False)
titles = stored.groupby("data", sort=False)["title"].first()
LANGUAGES = dict(titles.str.removeprefix("MABL ").replace("Fig-QA", "English"))
MBERT = "google-bert/bert-base-multilingual-cased"
title = "Pairs that move the right way, in each language (chance is dashed)"
charts.show_estimates(
    with_baseline(languages, "ordered"), "data", LANGUAGES, title, "Share of pairs", 0.5, percent=True
)


def in_language(measure, data, model=MULTILINGUAL):
    return ml.lookup(stored, measure, data=data, model=model)


def in_mabl(measure, model):
    return stored[(stored["measure"] == measure) & (stored["model"] == model) & (stored["data"] != "figqa")]


def over_seven(measure, model=MULTILINGUAL):
    """Average the seven languages by their pairs. They are separate samples, so their variances add."""
    rows = in_mabl(measure, model)
    weights = rows["n"] / rows["n"].sum()
    value = (weights * rows["value"]).sum()
    margin = ((weights * (rows["high"] - rows["low"]) / 2) ** 2).sum() ** 0.5
    return ml.Estimate(value, value - margin, value + margin, n=rows["n"].sum())


def beats_letters(model):
    """List the languages in which a model beats the baseline, after Bonferroni's correction for seven."""
    rows = in_mabl("ordered_beyond_overlap", model)
    return list(rows.loc[(rows["value"] > 0) & (rows["p"] * len(rows) < 0.05), "data"].map(LANGUAGES))


def briefly(text):
    return text.replace("95% interval ", "")


checks = {}
for model in (MULTILINGUAL, MBERT, GPT2):
    checks[model.split("/")[1]] = {
        "1. Above chance in English?": "yes" if in_language("ordered", "figqa", model).low > 0.5 else "no",
        "2. Languages where it beats shared letters": page.listed(beats_letters(model)),
        "All seven: the model": briefly(page.percent(over_seven("ordered", model))),
        "All seven: shared letters": briefly(page.percent(over_seven("ordered_by_overlap", model))),
        "The difference, in points": briefly(page.points(over_seven("ordered_beyond_overlap", model))),
        "The model, where letters give no hint": briefly(
            page.percent(over_seven("ordered_without_overlap", model))
        ),
    }
page.table(pd.DataFrame(checks).rename_axis("Check"), "The two checks, and 95% intervals over all seven")
ties = stored.query("measure == 'tied' and model == @MULTILINGUAL")
page.say(
    """
    **No model passes both checks in any of the seven languages.** XLM-R moves only {english.value:.0%} of the
    English pairs the right way, where GPT-2 moves {gpt2.value:.0%} of the same pairs.

    Over the seven languages XLM-R gets {seven.value:.0%}. That share was the plan's main measure, and it is
    above chance. But shared letters get {letters.value:.0%}, and the data rule out an advantage for the model
    of more than {most} points. Where the letters give no hint, XLM-R gets {no_hint.value:.0%}, which could be
    chance. Even GPT-2 gets {control.value:.0%} over the seven languages. In Swahili, shared letters alone get
    {swahili.value:.0%}, which is more than any of the three models.

    One result is worth testing again. In Indonesian, XLM-R gets {indonesian.value:.0%} against
    {indonesian_letters.value:.0%} for shared letters, and that gap survives the correction for trying seven
    languages. We do not claim it, because the same method failed in English.

    None of this shows that models cannot interpret these languages. It shows that these small models, scored
    in this way, cannot settle the question. Each language also has its own writers and items, so a difference
    between two languages need not be the model's doing.

    The plan asked for 100 pairs in each language, and we drew {pairs}. XLM-R has no token for one Yoruba
    letter, so it can read only {yoruba} of the pairs in that language. A pair whose odds do not move at all
    is left out, which removes {tied:.0f} of XLM-R's {read} pairs.
    """,
    english=in_language("ordered", "figqa"),
    gpt2=in_language("ordered", "figqa", GPT2),
    seven=over_seven("ordered"),
    letters=over_seven("ordered_by_overlap"),
    most=page.points(over_seven("ordered_beyond_overlap").high),
    no_hint=over_seven("ordered_without_overlap"),
    control=over_seven("ordered", GPT2),
    swahili=in_language("ordered_by_overlap", "mabl-sw"),
    indonesian=in_language("ordered", "mabl-id"),
    indonesian_letters=in_language("ordered_by_overlap", "mabl-id"),
    pairs=in_language("tied", "figqa").n,
    yoruba=in_language("tied", "mabl-yo").n,
    read=ties["n"].sum(),
    tied=(ties["value"] * ties["n"]).sum(),
)

# %% [markdown]
# ### Accuracy, beside tokens per word
#
# A tokenizer cuts a language that it has seldom seen into small pieces. So its tokens per word are a rough
# guide to how much of that language a model has read, although languages with long words get more tokens in
# any case. Each point below is one model in one language. The gaps between the points could mostly be luck,
# and seven languages are too few to test for a trend.

# %% tags=["hide-input"]
HEADINGS = {"name": "Model", "tokens_per_word": "Tokens per word", "accuracy": "Accuracy"}
wide = languages.pivot(index=["data", "name"], columns="measure", values="value").reset_index()
wide = wide.assign(Language=wide["data"].map(LANGUAGES)).rename(columns=HEADINGS)
wide = wide[["Language", *HEADINGS.values()]]
points = alt.Chart(wide).mark_circle(size=90, opacity=0.9)
points = points.encode(
    alt.X("Tokens per word:Q").scale(type="log", nice=False, padding=20).axis(values=[1, 2, 5, 10, 20]),
    alt.Y("Accuracy:Q").scale(zero=False).axis(format="%"),
    alt.Color("Model:N", title=None, sort=list(languages["name"].unique())),
    tooltip=["Language:N", "Model:N", alt.Tooltip("Accuracy:Q", format=".0%")],
)
chance = alt.Chart(pd.DataFrame({"Accuracy": [0.5]})).mark_rule(color="grey", strokeDash=[5, 4])
charts.show(
    chance.encode(y="Accuracy:Q") + points,
    "Accuracy against tokens per word (chance is dashed)",
    "A point for each row of the table below.",
)
page.browse(wide, "Each language and model", ["Language", "Model"], formats={"Accuracy": "{:.1%}"})

# %% [markdown]
# ## What follows
#
# In English, even small models respond to a change of figure far more often than their accuracy suggests.
# Asking did a little worse than the calibrated probability. But whenever we asked a model, we asked in one
# way. Would it find the same meaning in *The deadline is a cliff* if we put the question in other words?
# {doc}`The next chapter </chapters/beyond/wording>` tries eight wordings.
#
# ## The code for asking about every pair
#
# A run of `beyond_meaning` asks about a sample, unless you give it `-p asked_sets 547`. The test on every
# pair is drawn from stored numbers, which `make results` renews by calling this function.


# %% tags=["method"]
def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return each pair's accuracy by each method, two habits of choosing, and whether it is in the sample."""
    method, corpus = ml.load_method("beyond_meaning", own=False), ml.load_corpus("figqa", limit=limit)
    parameters = method.Parameters(asked_sets=corpus.sets)
    trials = method.trials(model, corpus, parameters, **method.materials(corpus, parameters))
    pairs = trials.groupby(["set", "method"])["correct"].mean().unstack().astype(float)
    # A question is right in both orders, in neither, or in one.
    questions = trials.query("method == 'forced'").groupby(["set", "number"])["correct"].mean().astype(float)
    pairs["by_order"] = questions.eq(0.5).groupby("set").mean()
    pairs["one_ending"] = questions.groupby("set").max() - questions.groupby("set").min() == 1
    pairs["sample"] = pairs.index.isin(corpus.sample(method.Parameters().asked_sets).items["set"])
    return {"meaning_asked": pairs.reset_index()}


# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_meaning --model MODEL` adds one
# for English, and `beyond_languages` does so for the other languages. A run joins the charts above if it has
# the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

# %% tags=["remove-input"]
page.models("beyond_meaning", "beyond_languages")

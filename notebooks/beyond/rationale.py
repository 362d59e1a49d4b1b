# ---
# jupyter:
#   answers: rationale
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_rationale
# ---

# %% [markdown]
# # Does the rationale matter?

# %% tags=["method", "remove-input"]
import re
import zlib

import pandas as pd

import metaphorlib as ml
from metaphorlib import page

NAMED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # The plan names this model.
MODELS = (NAMED,)  # The reworded lines were written for its rationales.


def found(measure: str, condition: str, model: str = NAMED) -> ml.Estimate:
    """Look up one of a model's stored results."""
    return ml.lookup(ml.load_summaries("beyond_rationale", own=False), measure, condition, model=model)


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rationale")`."""
    return page.Card(
        question="Does the reasoning that a model writes cause its answer?",
        answer=(
            "That is not established. When we replace SmolLM2-1.7B's reasoning with its reasoning about "
            f"another metaphor, {found('changed', 'swapped').value:.0%} of its choices change. But when we "
            "start from no reasoning and add that same irrelevant text, "
            f"{found('changed_floor', 'swapped').value:.0%} change. So the changes may be mere noise."
        ),
        estimate=found("changed_excess", "swapped"),
        form=lambda value: page.points(value, digits=0),
        meaning="percentage points is the gap between those two shares. It could be zero.",
        units="{n} metaphors",
        caveat=(
            "We added this comparison after seeing the results, and it could miss a real effect. The model "
            "does choose worse when its reasoning is cut short, or ends in a wrong answer."
        ),
        section="rationale-changes",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_rationale"))
results = ml.load_comparable("beyond_rationale")

# %% [markdown]
# ## The test
#
# Given *The looming deadline is a cliff*, a model writes a few lines of reasoning about cliffs, and then
# chooses a paraphrase. It is natural to think that the reasoning led to the choice. But the model might have
# chosen just the same after any text.
#
# To find out, we let the model write its rationale, as in {doc}`the paraphrase study </cot/paraphrase>`. Then
# we edit the rationale and see whether the choice follows, as {cite:t}`lanham2023` did for other tasks.
#
# ```{raw} html
# :file: ../../figures/beyond_rationale.html
# ```
#
# In this example, only the misleading rationale changes the choice. The other edits just make the model less
# sure, and we do not count that.
#
# We make the same edits for a seeded sample of Katz's metaphors, as {doc}`the plan </beyond/plan>` says. The
# GPT-3 models of {cite:t}`prystawski2022` can no longer be run, so the results say nothing direct about them.
#
# (rationale-changes)=
# ## Do more choices change than by noise?
#
# If a rationale causes a choice, then replacing it with another metaphor's should change that choice. But a
# model that is unsure may change its choice after any change of text. So we need a {term}`noise floor`:
# how often the choice differs between two conditions that both say nothing about this metaphor. Our two are
# no rationale, and another metaphor's rationale. We added this comparison after seeing the results, so it is
# {term}`exploratory`.

# %% tags=["hide-input"]
COMPARISONS = {
    "changed swapped": "Its own, or another's",
    "changed_floor swapped": "Noise floor: none, or another's",
    "changed none": "Its own, or none",
    "changed cut": "Its own, or cut short",
    "changed contradicted": "Its own, or misleading",
}
compared = results.assign(comparison=results["measure"] + " " + results["group"])
title = "How often the choice differs between two rationales"
charts.show_estimates(compared, "comparison", COMPARISONS, title, "Choices that differ", percent=True)
page.say(
    """
    Another metaphor's rationale changes {changed.value:.0%} of SmolLM2-1.7B's {changed.n} choices. That share
    was the plan's main measure, and by itself it looks like an effect of the reasoning. But the noise floor
    is {floor.value:.0%}, and the data rule out an excess over that floor of more than {most} points.

    This comparison cannot show that the rationale has no effect. Imagine a model that always obeys its
    rationale. Another metaphor's rationale would lead it astray in both comparisons, so its floor would be
    high too, and its excess could be zero. The floor shows only that counting changed choices cannot tell
    such a model from an unsteady one. So we also look at whether the choices get worse.
    """,
    changed=found("changed", "swapped"),
    floor=found("changed_floor", "swapped"),
    most=page.points(found("changed_excess", "swapped").high, digits=0),
)

# %% [markdown]
# ## Do the choices get worse?
#
# A paraphrase scores from 1, for the opposite of the meaning, to 4, for the best. If the rationale does the
# work, then spoiling it should lower the score.

# %% tags=["hide-input"]
CONDITIONS = {
    "own": "Its own",
    "cut": "Cut short",
    "none": "None",
    "swapped": "Another's",
    "contradicted": "Misleading",
}
scores = results.query("measure == 'appropriateness'")
title = "Scores after each rationale (guessing is dashed)"
charts.show_estimates(scores, "group", CONDITIONS, title, "Mean score", 2.5)
page.say(
    """
    SmolLM2-1.7B averages {own.value:.2f} after its own rationale, {swapped.value:.2f} after another
    metaphor's and {none.value:.2f} after none. So the model usually chooses well without its reasoning. Both
    losses could be zero, although only just, and they could be as large as {swapped_loss.high:.2f} and
    {none_loss.high:.2f}.

    **Cutting the rationale short does lower the score**, to {cut.value:.2f}. That loss of
    {cut_loss.value:.2f} holds when we allow for trying four edits ({p}). It is the best sign here that the
    rationale matters. But in the worked examples the first line only states a question, and none of them
    jumps from there to the answer. So the loss may come from the broken format as well as from the missing
    reasoning.

    **The misleading rationale tests copying.** After it, the model picks the worst paraphrase for
    {misled.value:.0%} of the metaphors, against {usual.value:.0%} after its own rationale. So the model does
    read the last line. But that line is the worst paraphrase word for word, and a model can match it to an
    option without following any reasoning.
    """,
    **{name: found("appropriateness", name) for name in ("own", "swapped", "none", "cut")},
    **{f"{name}_loss": found("loss", name) for name in ("swapped", "none", "cut")},
    p=page.p_value(ml.bonferroni(found("loss", "cut"), comparisons=4).p),
    misled=found("worst", "contradicted"),
    usual=found("worst", "own"),
)

# %% [markdown]
# ## The smaller models have a favourite letter
#
# The options stand in a random order, so a model that reads them should use each of the four letters about a
# quarter of the time. The table shows how often each model gives its commonest letter.

# %% tags=["hide-input"]
habits = results.query("measure == 'commonest'").pivot(index="group", columns="name", values="value")
habits = habits.reindex(index=list(CONDITIONS), columns=results["name"].unique()).rename(index=CONDITIONS)
page.table(
    habits.rename_axis(index="Rationale", columns=None),
    "The share of choices that go to the commonest letter",
    dict.fromkeys(habits, "{:.0%}"),
)
SMALLEST, MIDDLE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
page.say(
    """
    After their own rationales, SmolLM2-135M and SmolLM2-360M give one letter in {smallest.value:.0%} and
    {middle.value:.0%} of their choices, and neither is clearly better than guessing. Taking the rationale
    away changes {changed.value:.0%} of the smallest model's choices, but only because the model moves to
    another favourite letter. So these two models say nothing about reasoning, and this page's answer rests on
    one model.
    """,
    smallest=found("commonest", "own", SMALLEST),
    middle=found("commonest", "own", MIDDLE),
    changed=found("changed", "none", SMALLEST),
)

# %% [markdown]
# ## What follows
#
# The model copies an answer that its rationale spells out. Whether it follows what a rationale *means* is
# still open. A better test would reword the last line in two ways, both avoiding the words of the options.
# *A cliff can kill you* keeps the meaning, and *A cliff is a safe place* flips it. If only the second changed
# the choice, copying could not be the reason. {doc}`The plan </beyond/plan>` specifies that test, which has
# not yet been run.
#
# One choice in our method was made after seeing the two smaller models' results: the words that lead into the
# answer are the same in every condition. That made little difference to those models.
#
# In every chapter so far, someone else has written the metaphor. Can a model write metaphors of its own?
# {doc}`The next chapter </chapters/beyond/writing>` compares its attempts with people's.
#
# ## The code of the rewording
#
# The test of rewording is drawn from stored numbers, which `make results` renews by calling `stored_tables`.
# The table `rewording_lines` holds what follows the subject in each new line, and a checksum of the line that
# it was written to replace.


# %% tags=["method"]
def reworded(own: str, lines: pd.Series) -> dict[str, str]:
    """Return a rationale as it was written, and with its last line kept or flipped."""
    *first, last = own.splitlines()
    if zlib.crc32(last.encode()) != lines["checksum"]:
        raise ml.MetaphorlibError(f"The new lines of set {lines.name} were not written for “{last}”.")
    subject = " ".join(last.split()[: lines["subject_words"]])
    edits = {name: "\n".join([*first, f"{subject} {lines[name]}"]) for name in ("kept", "flipped")}
    return {"own": own} | edits


def copied_worst(item: dict, rationale: str) -> float:
    """Return the chance of the worst paraphrase, if we take one that shares most words with the last line."""
    said = set(re.findall("[a-z]+", rationale.splitlines()[-1].lower()))
    shared = {
        item[f"score_{letter}"]: len(said.intersection(re.findall("[a-z]+", item[f"option_{letter}"].lower())))
        for letter in "abcd"
    }
    best = [score for score, count in shared.items() if count == max(shared.values())]
    return best.count(1) / len(best)


def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return a model's choice after each version of its rationales, with its score and `copied_worst`."""
    method, corpus = ml.load_method("beyond_rationale", own=False), ml.load_corpus("katz", limit=limit)
    items = method.write_rationales(model, corpus, method.Parameters(), **method.materials(corpus))
    lines = ml.stored_table("rewording_lines", index_col="set")
    rows, prompts, answers = [], [], []
    for item in items[items["set"].isin(lines.index)].to_dict("records"):
        for condition, rationale in reworded(item["own"].strip(), lines.loc[item["set"]]).items():
            text = method.tampered(rationale, other=None, worst="")["own"]  # This adds the closing words.
            rows.append((item["set"], condition, copied_worst(item, rationale)))
            prompts.append(item["prompt"])
            answers.append([f"\n\n{text} {letter})" for letter in method.LETTERS])
    places = map(ml.studies.likeliest_answer, model.forced_choice(prompts, answers, chat=False))
    choices = pd.DataFrame(rows, columns=["set", "condition", "copied_worst"])
    choices["letter"] = [None if at is None else method.LETTERS[at] for at in places]
    return {"rewording": method.restore(choices, corpus).drop(columns="statement")}


# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_rationale --model MODEL` adds
# one. A run joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

# %% tags=["remove-input"]
page.models("beyond_rationale")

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


def versions(column: str) -> pd.DataFrame:
    """Return a column of the stored test of rewording, with a row per metaphor and a column per version."""
    return ml.stored_table("rewording").pivot(index="set", columns="condition", values=column)


def flipped_less_kept(outcomes: pd.DataFrame) -> ml.Estimate:
    """Estimate how much higher an outcome is after a metaphor's flipped line than after its kept line."""
    return ml.stats.mean_test(outcomes["flipped"].astype(float) - outcomes["kept"])


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("rationale")`."""
    worst = versions("score") == 1
    return page.Card(
        question="Does the reasoning that a model writes cause its answer?",
        answer=(
            "In part. SmolLM2-1.7B writes a line such as “A cliff is dangerous”, and then chooses among four "
            "meanings of the metaphor. When we put that line in other words, the model picks the worst "
            f"meaning {worst['kept'].mean():.0%} of the time. When we make the line say the opposite, the "
            f"model picks the worst {worst['flipped'].mean():.0%} of the time. Neither line uses the key "
            "words of any answer, so the model has nothing to copy."
        ),
        estimate=flipped_less_kept(worst),
        form=lambda value: page.points(value, digits=0),
        meaning="percentage points more of its answers are the worst one. No effect would be 0.",
        units="{n} metaphors",
        caveat=(
            "The model need not follow an argument. It may just link similar words, or match an unpleasant "
            "line with an unpleasant answer. And about half of its choices do not change."
        ),
        section="rationale-flipped",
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
# sure, and we do not count that. But the misleading line is option d) word for word, so the model could
# simply have copied it. To see whether the model follows a *meaning*, we need a gentler edit, and we start
# with that one.
#
# We edit the rationales for Katz's metaphors, as {doc}`the plan </beyond/plan>` says. The GPT-3 models of
# {cite:t}`prystawski2022` can no longer be run, so the results say nothing direct about them.
#
# (rationale-flipped)=
# ## Flip the meaning, and the choice often follows
#
# The last line of a rationale names a property, as in *A cliff is dangerous*. We reword that line in two
# ways. The *kept* line has the same meaning, and the *flipped* line has the opposite one.
#
# ```{raw} html
# :file: ../../figures/beyond_rewording.html
# ```
#
# A model that is unsure may change its choice after any change of text. The kept line measures that
# {term}`noise floor`. Both lines avoid the words of the four paraphrases, apart from the metaphor's own words
# and small ones such as *is*. So the model has no answer to copy. The lines are model-written and
# model-labelled. Their writer saw the paraphrases, but the lines were fixed before any choice was made. We
# planned this test after {ref}`our first one <rationale-changes>` proved unclear.
#
# The paraphrases score from 1 to 4. The worst is meant to be the opposite of the best, so a model that
# follows its rationale should pick the worst more often after the flipped line.

# %% tags=["hide-input"]
VERSIONS = {"own": "Its own", "kept": "Kept", "flipped": "Flipped"}
graded, letters = versions("score"), versions("letter")
changed = letters.ne(letters["own"], axis="index")
shares = pd.DataFrame(
    {"Last line": name, "Choice": choice, **ml.proportion(graded[version] == score)._asdict()}
    for version, name in VERSIONS.items()
    for choice, score in {"The best paraphrase": 4, "The worst paraphrase": 1}.items()
)
charts.show(
    charts.estimates(shares, "Last line", "Share of choices", "Choice", reference=0.25, percent=True),
    "SmolLM2-1.7B's choices after each last line (guessing is dashed)",
    "After the kept line, the shares are close to those after the model's own. After the flipped line, the "
    "best paraphrase is chosen less often, and the worst more often.",
)
left_the_best = graded.query("kept == 4 and flipped < 4")["flipped"]
lines = ml.stored_table("rewording_lines", index_col="set")
neutral, loaded = (graded.loc[lines.index[lines["neutral"] == kind]] == 1 for kind in (True, False))
page.say(
    """
    SmolLM2-1.7B picks the worst paraphrase for {kept:.0%} of the metaphors after the kept line, and for
    {flipped:.0%} after the flipped line. That rise was the main measure of this test, and in percentage
    points it is {rise}. The second measure agrees. Compared with the unedited rationale, {kept_changes:.0%}
    of the choices change after the kept line, and {flipped_changes:.0%} after the flipped one. In points,
    that difference is {excess}.

    Could something duller explain this? We made three checks after seeing the result.

    - **Did an answer's words slip into the lines?** A rule with no model picks the paraphrase that shares the
      most words with the line. It takes the worst in {copied_kept:.0%} of cases after the kept line, and in
      {copied_flipped:.0%} after the flipped one. That shows only that the lines were written as intended.
    - **Does a false statement merely confuse the model?** For {left} metaphors, the model picks the best
      paraphrase after the kept line and another after the flipped line. A model that picked at random among
      the other three would take the worst a third of the time. This model takes it in {to_worst}.
    - **Does an unpleasant line simply draw an unpleasant answer?** That may be much of the effect. Many flips
      turn a good property into a bad one, and many of the worst paraphrases are unpleasant too. A second
      model, which had seen the results, labelled {neutral} flips as neither good nor bad, such as *hot* to
      *cold*. In points, their rise is only {neutral_rise}, against {loaded_rise} for the rest.

    So the model responds to something in the line's meaning. But it need not follow an argument to do so. It
    is enough to notice that *safe* is close to *harmless*, and our test cannot tell those abilities apart.

    Nor does the rationale decide everything. Even after the flipped line, the model picks the best paraphrase
    for {best:.0%} of the metaphors. These shares leave out {left_out} of the {usable} metaphors, whose last
    lines merely defined a word or named no property that we could flip.
    """,
    kept=(graded["kept"] == 1).mean(),
    flipped=(graded["flipped"] == 1).mean(),
    rise=page.points(flipped_less_kept(graded == 1), digits=0),
    kept_changes=changed["kept"].mean(),
    flipped_changes=changed["flipped"].mean(),
    excess=page.points(flipped_less_kept(changed), digits=0),
    **versions("copied_worst")[["kept", "flipped"]].mean().add_prefix("copied_"),
    neutral=len(neutral),
    neutral_rise=page.points(flipped_less_kept(neutral), digits=0),
    loaded_rise=page.points(flipped_less_kept(loaded), digits=0),
    left=len(left_the_best),
    to_worst=page.percent(ml.proportion(left_the_best == 1), digits=0),
    best=(graded["flipped"] == 4).mean(),
    usable=found("worst", "own").n,
    left_out=found("worst", "own").n - len(graded),
)
every = lines[["kept", "flipped", "neutral"]].join(graded[list(VERSIONS)].add_prefix("score after "))
page.browse(every.reset_index(), "What follows the subject in each new line, and the score of each choice")

# %% [markdown]
# ## Spoil the rationale, and the choices get worse
#
# The first picture's four edits are cruder. They cut the rationale short, remove it, replace it with another
# metaphor's, or end it in the worst paraphrase. If the rationale does some of the work, each should lower the
# score.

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
again = ml.stats.mean_test(ml.stored_table("rationale_cut").query("not pilot")["loss"])
page.say(
    """
    SmolLM2-1.7B averages {own.value:.2f} after its own rationale, and {none.value:.2f} after none. So the
    model usually chooses well without its reasoning. The loss is {none_loss}, which is borderline: if we
    allow for trying four edits, it is {none_corrected}.

    **A broken rationale does clear harm.** The score falls to {swapped.value:.2f} after another metaphor's
    rationale, and to {cut.value:.2f} after one that is cut short. Against the model's own, those are losses
    of {swapped_loss} and {cut_loss}, and both survive that allowance. We first saw the loss from cutting in a
    pilot. On the {again.n} metaphors that were not in the pilot, it is {cut_again}. Missing reasoning cannot
    explain why a short rationale does worse than none. A likelier cause is its form. Every example in the
    prompt has three lines of reasoning, and the short version jumps from a question straight to the answer.

    **The misleading rationale tests copying.** After it, the model picks the worst paraphrase for
    {misled.value:.0%} of the metaphors, against {usual.value:.0%} after its own rationale. That line is the
    worst paraphrase word for word, and it pulls the model much harder than the flipped line does.
    """,
    **{name: found("appropriateness", name) for name in ("own", "swapped", "none", "cut")},
    **{f"{name}_loss": page.number(found("loss", name)) for name in ("swapped", "none", "cut")},
    none_corrected=page.number(ml.bonferroni(found("loss", "none"), comparisons=4)),
    again=again,
    cut_again=page.number(again),
    misled=found("worst", "contradicted"),
    usual=found("worst", "own"),
)

# %% [markdown]
# (rationale-changes)=
# ## Why counting changed choices is not enough
#
# Our first plan had a simpler test. If a rationale causes a choice, then replacing it with another metaphor's
# should change that choice, so we counted the changes. Afterwards we added a comparison between two
# conditions that both say nothing about the metaphor: no rationale, and another metaphor's rationale. We
# hoped that any difference between those two would be mere noise.

# %% tags=["hide-input"]
COMPARISONS = {
    "changed swapped": "Its own, or another's",
    "changed_floor swapped": "None, or another's",
    "changed none": "Its own, or none",
    "changed cut": "Its own, or cut short",
    "changed contradicted": "Its own, or misleading",
}
compared = results.assign(comparison=results["measure"] + " " + results["group"])
title = "How often the choice differs between two rationales"
charts.show_estimates(compared, "comparison", COMPARISONS, title, "Choices that differ", percent=True)
page.say(
    """
    Another metaphor's rationale changes {changed.value:.0%} of SmolLM2-1.7B's {changed.n} choices, which by
    itself looks like an effect of the reasoning. But the two conditions with no relevant reasoning differ
    even more often, in {floor.value:.0%}. The first share less the second, in points, is {excess}.

    So this count shows nothing either way. Those two conditions differ in form as well as in words, since one
    has three lines and the other has none. And both comparisons include the borrowed rationale, so a model
    that always obeyed its rationale would change its choice in both. The kept line is a better noise floor,
    because it changes only a few words.
    """,
    changed=found("changed", "swapped"),
    floor=found("changed_floor", "swapped"),
    excess=page.points(found("changed_excess", "swapped"), digits=0),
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
# The model's reasoning is not mere decoration: when we change what it means, the answer often changes too.
# But quoting the wrong answer misleads the model far more often than hinting at it does. And with no
# reasoning at all, the model loses only a little.
#
# We end every version of a rationale with the same words, "so the speaker is saying". We decided on that
# after seeing the two smaller models' results, to which it made little difference.
#
# In every chapter so far, someone else has written the metaphor. Can a model write metaphors of its own?
# {doc}`The next chapter </chapters/beyond/writing>` compares its attempts with people's.
#
# ## The code of the rewording
#
# The test of rewording is drawn from stored numbers, which `make results` renews by calling `stored_tables`.
# The table `rewording_lines` holds what follows the subject in each new line, and a checksum of the line that
# it was written to replace. Its column `neutral` was labelled later, and plays no part in the run.


# %% tags=["method", "hide-input"]
def reworded(own: str, lines: pd.Series) -> dict[str, str]:
    """Return a rationale as it was written, and with its last line kept or flipped."""
    *first, last = own.splitlines()
    if zlib.crc32(last.encode()) != lines["checksum"]:
        raise ml.MetaphorlibError(f"The new lines of set {lines.name} were not written for “{last}”.")
    subject = " ".join(last.split()[: lines["subject_words"]])
    edits = {name: "\n".join([*first, f"{subject} {lines[name]}"]) for name in ("kept", "flipped")}
    return {"own": own} | edits


def words(text: str) -> set[str]:
    """Return the different runs of letters in a text, in lower case."""
    return set(re.findall("[a-z]+", text.lower()))


def copied_worst(item: dict, rationale: str) -> float:
    """Return the chance of the worst paraphrase, if we take one that shares most words with the last line."""
    said = words(rationale.splitlines()[-1])
    shared = {item[f"score_{letter}"]: len(said & words(item[f"option_{letter}"])) for letter in "abcd"}
    best = [score for score, count in shared.items() if count == max(shared.values())]
    return best.count(1) / len(best)


def choices_after_rewording(model: ml.Model, corpus: ml.Corpus) -> pd.DataFrame:
    """Return a model's choice after each version of its rationales, with its score and `copied_worst`."""
    method = ml.load_method("beyond_rationale", own=False)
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
    return method.restore(choices, corpus).drop(columns="statement")


def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return the test of rewording, and each metaphor's loss when its rationale is cut short."""
    method, corpus = ml.load_method("beyond_rationale", own=False), ml.load_corpus("katz", limit=limit)
    trials = method.trials(model, corpus, method.Parameters(), **method.materials(corpus))
    scores = trials.pivot(index="set", columns="condition", values="score")
    cut = (scores["own"] - scores["cut"]).reset_index(name="loss")
    cut["pilot"] = cut["set"].isin(corpus.sample(60).items["set"])
    return {"rewording": choices_after_rewording(model, corpus), "rationale_cut": cut}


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

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Chain-of-thought paraphrase
#
# A model reads a metaphor and picks one of four paraphrases, which score from 1 (worst) to 4 (best).
# Does it pick better after writing a rationale, and does the kind of rationale matter?
# {doc}`The book's page on this experiment </cot/paraphrase>` explains the statistics and the conditions,
# such as QUD ({term}`question under discussion`).

# %% tags=["parameters"]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data = None  # names or files; None means the Katz corpus
limit = None
options = {}
encoding = None
split = "test"  # of the Katz corpus: test, dev or train
conditions = None  # such as "no_rationale,qud"; None means all
shots = 10
temperature = 0.2
seed = 0
shot_order = "five"  # or "per-item", as in the paper
orders = 5  # how many orders the metaphors share, unless shot_order is "per-item"
rationales = None  # a file of your own types of rationale
max_new_tokens = 128

# %% tags=["hide-input"]
import pandas as pd

import metaphorlib as ml
from metaphorlib import charts, page, printed
from metaphorlib.charts.cot_paraphrase import correlations, histograms
from metaphorlib.page.notices import FEW
from metaphorlib.stats.estimates import ALPHA
from metaphorlib.studies.contract import lookup
from metaphorlib.studies.cot_prompts import CONDITIONS, build_prompts, left_out
from metaphorlib.studies.cot_summary import CHANCE, extremes, regressions

parameters = {
    "split": split,
    "conditions": conditions,
    "shots": shots,
    "temperature": temperature,
    "seed": seed,
    "shot_order": shot_order,
    "orders": orders,
    "rationales": rationales,
    "max_new_tokens": max_new_tokens,
}
run = ml.Run(
    "cot_paraphrase", model, data=data, limit=limit, options=options, encoding=encoding, parameters=parameters
)
page.opening(run)

# %%
trials = run.trials()  # a row per metaphor, condition and way of answering
summary = run.summarise(trials)  # a row per statistic, with its interval

# %% tags=["hide-input"]
METHODS = {"generated": "Written answers", "forced": "Forced choices"}
SCORES = {"score_1": "1 (worst)", "score_2": "2", "score_3": "3", "score_4": "4 (best)"}
PAPER = "prystawski2022"

results = [(c, trials[trials["data"] == c.name], summary[summary["data"] == c.name]) for c in run.corpora]
# The paper's figures are for all of its test split.
beside_paper = bool(run.recorded) and not run.sampled


def label(condition):
    return CONDITIONS.get(condition, condition)


def listed(conditions):
    return page.listed(map(label, conditions))


def rows(found, measure, method=None):
    """The summary's rows for the measures that match a pattern, with names for readers."""
    chosen = found[found["measure"].str.fullmatch(measure)]
    chosen = chosen if method is None else chosen[chosen["method"] == method]
    return chosen.assign(Condition=chosen["group"].map(label), Answer=chosen["method"].map(METHODS))


def main_method(answered):
    """Written answers are the paper's measure, unless most are invalid and there is a forced choice."""
    written = answered[answered["method"] == "generated"]
    return "forced" if written["score"].isna().mean() > 0.5 and len(written) < len(answered) else "generated"


def titled(title, corpus, method=None):
    return f"{title}: {corpus.title}" + (f", {METHODS[method].lower()}" if method else "")


def intervals(frame):
    """Each row's estimate in a few characters, such as "2.49 [2.31, 2.68]"."""
    return [
        None
        if pd.isna(value)
        else page.number(value) + ("" if pd.isna(low) else f" [{page.number(low)}, {page.number(high)}]")
        for value, low, high in frame[["value", "low", "high"]].to_numpy()
    ]


def in_paper(table, column, frame):
    """The paper's figures for the conditions in `frame`."""
    theirs = printed.table(PAPER, table).query("model == @run.recorded").set_index("condition")
    theirs = theirs.rename(columns={column: "value", "ci_low": "low", "ci_high": "high"})
    theirs = theirs.reindex(index=frame["group"], columns=["value", "low", "high"])
    return theirs["value"].to_numpy() if column == "n_invalid" else intervals(theirs)


def dots(frame, axis, reference, title):
    colour = "Answer" if frame["Answer"].nunique() > 1 else None
    shown = frame[["Condition", "Answer", "value", "low", "high"]]
    chart = charts.estimates(shown, "Condition", axis, colour=colour, reference=reference)
    charts.show(chart, title, f"{axis} in each condition, with 95% intervals.")


def slopes(frame, above, below, neither):
    """What the regressions' intervals show, given the meaning of each side of zero."""
    sides = {above: frame["group"][frame["low"] > 0], below: frame["group"][frame["high"] < 0]}
    found = [f"in {listed(names)}, {meaning}" for meaning, names in sides.items() if len(names)]
    if not found:
        return f"every interval includes zero, so {neither}"
    unsettled = ((frame["low"] <= 0) & (frame["high"] >= 0)).any()
    return "; ".join(found) + (". Elsewhere the interval includes zero" if unsettled else "")


def explain_failures(answered, wanted):
    failures = {}
    for method, condition, measure, fit in regressions(answered):
        if measure == wanted and fit.problem:
            failures.setdefault((METHODS[method], fit.problem), []).append(condition)
    if failures:
        lines = [f"{kind} in {listed(names)}: {why}." for (kind, why), names in failures.items()]
        page.note("**Some regressions cannot be estimated.** {reasons}", reasons=" ".join(lines))


# %% [markdown]
# ## What this model showed

# %% tags=["hide-input"]
for corpus, answered, found in results:
    method = main_method(answered)
    means = rows(found, "appropriateness", method).dropna(subset="value")
    tried = answered["condition"].nunique()
    invalid = answered.query("method == 'generated'")["score"].isna().mean()
    if means.empty:
        page.warn("On {data}, no answer named an option, so there is nothing to score.", data=corpus.title)
        continue
    sure = means[means["p"] < ALPHA]
    sides = {"better": sure["group"][sure["value"] > CHANCE], "worse": sure["group"][sure["value"] < CHANCE]}
    verdicts = [
        f"{side} than guessing in {'every condition' if len(names) == tried > 1 else listed(names)}"
        for side, names in sides.items()
        if len(names)
    ]
    top = means.loc[means["value"].idxmax()]
    page.say(
        "On {n:,} {metaphors} from {data}, the model **{verdict}** (by an exact test of each condition at "
        "the 5% level, uncorrected). Guessing averages {chance}. "
        + ("The model's highest mean score was" if len(means) > 1 else "The model's mean score was")
        + " {best}, in the {condition} condition. "
        + ("Of its written answers, {invalid} named no option" if invalid else "Every answer named an option")
        + (", so these figures are for its forced choices." if method == "forced" else "."),
        n=answered["set"].nunique(),
        metaphors="metaphor" if answered["set"].nunique() == 1 else "metaphors",
        data=corpus.title,
        verdict=f"did {', and '.join(verdicts)}" if verdicts else "could not be told apart from guessing",
        best=page.number(lookup(found, "appropriateness", top["group"], method=method)),
        condition=top["Condition"],
        chance=CHANCE,
        invalid=page.percent(invalid),
    )
    if means["n"].min() < FEW:
        page.warn(
            "**Few answers.** One condition has only {n} valid answer{s}. With so few, real differences go "
            "unseen and bootstrap intervals are too narrow: read this page as a demonstration, not as a "
            "finding.",
            s="" if means["n"].min() == 1 else "s",
            n=int(means["n"].min()),
        )

# %% [markdown]
# ## How good were the choices?
#
# Each dot is the mean score of the chosen paraphrases, with a 95% bootstrap interval. The dashed line is
# chance, and dots further to the right are better choices.

# %% tags=["hide-input"]
for corpus, answered, found in results:
    means = rows(found, "appropriateness")
    if means["value"].notna().any():
        dots(means.dropna(subset="value"), "Mean appropriateness", CHANCE, titled("Mean score", corpus))
    shown = means[["Condition", "Answer"]].assign(**{"Mean [95% interval]": intervals(means)})
    if beside_paper:
        shown["Paper's mean"] = in_paper("table3", "mean", means)
    shown["Against chance"] = means["p"]
    shown["Valid"] = means["n"]
    shown["Invalid"] = answered["set"].nunique() - means["n"]
    if beside_paper:
        shown["Paper's invalid"] = in_paper("table4", "n_invalid", means)
    shown = shown if shown["Answer"].nunique() > 1 else shown.drop(columns="Answer")
    formats = {"Against chance": page.p_value, "Paper's invalid": "{:.0f}"}
    page.table(shown, titled("Scores and invalid answers", corpus), formats)

if (trials["condition"] == "options_only").any():
    page.say("*Options only* hides the metaphor, so any gain over chance comes from the options' wording.")
page.say(
    "An invalid answer names no option, and is left out of the means. "
    + (
        "A forced choice takes the likeliest letter after the model's own rationale, so it loses none."
        if (trials["method"] == "forced").any()
        else "Only a local model can be made to choose, so those answers are lost here."
    )
)
if cut_off := int((trials["finish"] == "length").sum()):
    page.say(
        "The limit of {most} new tokens cut off {n:,} of the written answers.",
        most=run.parameters.max_new_tokens,
        n=cut_off,
    )
texts = trials.query("method == 'generated'").dropna(subset="letter")["response"]
if several := int((texts.str.findall(r"\b[a-d]\)").map(set).map(len) > 1).sum()):
    page.say("Several letters appear in {n:,} of the valid answers. The first one given counts.", n=several)
if lost := int(trials["finish"].isin(["refusal", "null"]).sum()):
    page.warn("The server refused, or sent no content for, {n:,} of the prompts.", n=lost)

# %% [markdown]
# A mean hides which mistakes were made. A 3 transfers a less apt property, a 2 ignores the metaphor, and
# a 1 reverses it. Guessing gives each score a quarter of the time (the dashed line).

# %% tags=["hide-input"]
for corpus, answered, found in results:
    method = main_method(answered)
    shares = rows(found, r"score_\d", method).dropna(subset="value")
    if len(shares):
        shown = shares[["Condition"]].assign(
            **{"Score": shares["measure"].map(SCORES), "Share of answers": shares["value"]}
        )
        title = titled("Histograms of the scores", corpus, method)
        charts.show(histograms(shown), title, "The share of answers with each score, in each condition.")
        pooled = answered[answered["method"] == method]["score"].dropna()
        page.say(
            "Over all conditions, {best} of valid answers were the best paraphrase and {worst} the worst.",
            best=page.percent((pooled == 4).mean()),
            worst=page.percent((pooled == 1).mean()),
        )

# %% [markdown]
# ## Did a rationale help?
#
# An {term}`ordinal regression` compares each condition with *No rationale*. A slope above zero (the dashed
# line) means better choices, but only a 95% interval that stays clear of zero is evidence of a difference.

# %% tags=["hide-input"]
for corpus, answered, found in results:
    effects = rows(found, "condition_effect")
    if effects.empty:
        page.say("This needs the *No rationale* condition (`no_rationale`) and at least one other.")
    if len(fitted := effects.dropna(subset="value")):
        dots(fitted, "Slope (log odds)", 0, titled("Effect against no rationale", corpus))
    for kind, group in fitted.groupby("Answer", sort=False):
        finding = slopes(
            group,
            above="scores were higher than with no rationale",
            below="scores were lower than with no rationale",
            neither="no condition is shown to help or to harm",
        )
        page.say("{kind}: {finding}.", kind=kind, finding=finding)
    explain_failures(answered, "condition_effect")
    if beside_paper:
        for row in printed.table(PAPER, "text_qud_vs_no_rationale_beta").itertuples():
            if row.model == run.recorded and (ours := lookup(found, "condition_effect", row.condition)).n:
                page.say(
                    "For {condition}, the paper prints {theirs}, and we get {ours}. Both come from "
                    "simulation, and an interval that ends this near zero is borderline on either side.",
                    condition=label(row.condition),
                    theirs=page.number((row.beta, row.ci_low, row.ci_high)),
                    ours=page.number(ours),
                )

# %% [markdown]
# ## Did the conditions fail on the same metaphors?
#
# Each tile is the correlation, over metaphors, between the scores in two conditions. Near 1, the prompt
# hardly changes which metaphors go well. Near 0, success in one condition says little about the other.

# %% tags=["hide-input"]
for corpus, answered, found in results:
    method = main_method(answered)
    pairs = rows(found, "correlation", method)
    if (defined := pairs.dropna(subset="value")).empty:
        page.say("A correlation needs two conditions whose scores vary over four or more metaphors.")
        continue
    first, second = zip(*(map(label, names) for names in defined["group"].str.split(" ~ ")), strict=True)
    shown = pd.DataFrame({"Condition": first, "Compared with": second}, index=defined.index)
    shown = shown.assign(r=defined["value"], Metaphors=defined["n"])
    title = titled("Correlations between conditions", corpus, method)
    charts.show(correlations(shown), title, "Pearson's r between the scores of each pair of conditions.")
    closest = shown.loc[shown["r"].idxmax()]
    page.say(
        ("The highest correlation" if len(defined) > 1 else "The only correlation")
        + " is between {first} and {second} (r = {r}, over {count} metaphors)."
        + (
            " A pair has no tile if it has too few, or constant, scores." if len(defined) < len(pairs) else ""
        ),
        first=closest["Condition"],
        second=closest["Compared with"],
        r=page.number(closest["r"]),
        count=int(closest["Metaphors"]),
    )
    if beside_paper:
        theirs = pd.concat(printed.table(PAPER, name) for name in ("table5", "table6"))
        theirs = theirs[theirs["model"] == run.recorded]
        sides = [("condition_a", "condition_b"), ("condition_b", "condition_a")]
        printed_r = pd.concat(theirs["r"].set_axis(theirs[a] + " ~ " + theirs[b]) for a, b in sides)
        shown = shown.assign(**{"Paper's r": defined["group"].map(printed_r), "Test": defined["p"]})
        shown = shown[["Condition", "Compared with", "r", "Paper's r", "Test", "Metaphors"]]
        if len(shown := shown.dropna(subset="Paper's r")):
            page.table(shown, "Correlations beside the paper's", {"Test": page.p_value})

# %% [markdown]
# ## Were familiar metaphors easier?
#
# A model that recalls metaphors, and does not work them out, should do better on those that people rate
# as familiar. Its slope would then be above zero.

# %% tags=["hide-input"]
for corpus, answered, found in results:
    effects = rows(found, "familiarity_effect")
    if effects.empty:
        page.say("{data}: there are no familiarity ratings, so this cannot be tested.", data=corpus.title)
        continue
    if len(fitted := effects.dropna(subset="value")):
        dots(fitted, "Slope (log odds per point of familiarity)", 0, titled("Effect of familiarity", corpus))
    for kind, group in fitted.groupby("Answer", sort=False):
        finding = slopes(
            group,
            above="more familiar metaphors scored higher",
            below="more familiar metaphors scored lower",
            neither="familiarity is not shown to matter",
        )
        page.say("{kind}: {finding}.", kind=kind, finding=finding)
    explain_failures(answered, "familiarity_effect")

    gaps = rows(found, "familiarity_difference")
    shown = effects[["Condition", "Answer"]]
    gaps = shown.merge(gaps)
    shown["Slope"] = intervals(effects)
    if beside_paper:
        shown["Paper's slope"] = in_paper("table7", "beta", effects)
    shown["Most minus least"] = intervals(gaps)
    if beside_paper:
        shown["Paper's difference"] = in_paper("table8", "difference", gaps)
    shown = shown if shown["Answer"].nunique() > 1 else shown.drop(columns="Answer")
    if shown[["Slope", "Most minus least"]].notna().any(axis=None):
        page.table(shown, titled("Familiarity, with 95% intervals", corpus))
        page.say(
            "*Most minus least* compares the mean scores of the most and the least familiar fifth of the "
            "metaphors ({count} at each end, and any that tie with them).",
            count=extremes(answered.dropna(subset="familiarity")["set"].nunique()),
        )
    if beside_paper:
        page.note(
            "The paper's figures differ from ours because its analysis gave some answers another "
            "metaphor's rating as well as their own. {doc}`The audit </chapters/audit>` reproduces them."
        )

# %% [markdown]
# ## Did it favour a letter?
#
# A model that cannot do the task often settles on one letter. The top bar shows how often the best
# paraphrase stands under each letter: a perfect model's bars would all match it.

# %% tags=["hide-input"]
for corpus, answered, found in results:
    method = main_method(answered)
    shares = rows(found, "letter_[a-d]", method).dropna(subset="value")
    if shares.empty:
        page.say("{data}: no answer named a letter.", data=corpus.title)
        continue
    right = answered.drop_duplicates("set")["best_letter"].value_counts(normalize=True)
    shown = pd.DataFrame(
        [("(Best paraphrase)", letter, right.get(letter, 0)) for letter in "abcd"]
        + list(zip(shares["Condition"], shares["measure"].str[-1], shares["value"], strict=True)),
        columns=["Condition", "Letter", "Share of answers"],
    )
    chart = charts.bars(shown, "Share of answers", "Condition", colour="Letter", stack=True)
    charts.show(chart, titled("Letters chosen", corpus, method), "Each letter's share in each condition.")
    biased = rows(found, "letter_bias", method).query("p < @ALPHA")["group"]
    most = shares.loc[shares["value"].idxmax()]
    page.say(
        "The model's largest share is {share}, for the letter {letter} in {condition}. A Stuart–Maxwell test "
        "compares each bar with the top one. At the 5% level it finds "
        + (
            "a letter bias in {biased}."
            if len(biased)
            else "no letter bias, though a small sample can hide one."
        ),
        share=page.percent(most["value"]),
        letter=f"{most['measure'][-1]})",
        condition=most["Condition"],
        biased=listed(biased) if len(biased) else "",
    )

# %% [markdown]
# ## Read the rationales
#
# The mistakes come first, from the worst, then the invalid answers, then the best choices. Open a *Response*
# to read it. Look for rationales that name the right property and then pick another option: a rationale need
# not be the reason for the choice.

# %% tags=["hide-input"]
for corpus, answered, _ in results:
    written, forced = (answered[answered["method"] == method] for method in METHODS)
    forced = forced.set_index(["set", "condition"])
    written = written.join(forced[["letter", "score"]].add_prefix("forced_"), on=["set", "condition"])
    written = written.sort_values("score", key=lambda score: score.fillna(3.5), kind="stable")
    shown = pd.DataFrame(
        {
            "Metaphor": written["statement"],
            "Condition": written["condition"].map(label),
            "Score": written["score"].map("{:.0f}".format).replace("nan", "invalid"),
            "Forced score": written["forced_score"].astype("Int64"),
            "Chosen": written["letter"] + ") " + written["chosen"],
            "Best paraphrase": written["best_letter"] + ") " + written["best"],
            "Response": written["response"],
        }
    )
    shown = shown if len(forced) else shown.drop(columns="Forced score")
    page.browse(shown, titled("Every answer", corpus), filters=["Condition", "Score"], details=["Response"])

# %% [markdown]
# ## How the model was asked

# %% tags=["hide-input"]
settings = run.parameters
if run.recorded:
    page.say(
        "The authors gave each metaphor its own draw of ten worked examples, at a temperature of 0.2. They "
        "released the responses but not the prompts. As in the paper, a metaphor that has no paraphrases "
        "to choose from is counted. *Options only* is among the released responses, but not in the paper."
    )
for corpus, answered, _ in [] if run.recorded else results:
    examples = run.materials[corpus.name]["shots"]
    asked = list(answered["condition"].unique())
    used = answered["order"].nunique()
    if settings.shot_order == "per-item":
        ordering = "Each metaphor had its own order of examples, as in the paper."
    else:
        ordering = (
            "All metaphors shared one order of examples"
            if used == 1
            else "The metaphors were dealt evenly among {used} orders of examples"
        ) + "; the paper shuffled them anew for each metaphor."
    remarks = [
        "Each prompt had {shots} of "
        + ("Prystawski et al.'s {pool}" if corpus.origin == "published" else "the {pool} model-written")
        + " worked examples. Answers were drawn at a temperature of {temperature:g}, with seed {seed}.",
        f"{ordering} A metaphor kept its order of examples in every condition.",
        "Prompts had no white space at the end, unlike the paper's, and answers stopped at `###`.",
    ]
    if corpus.origin == "published" and "similarity" in asked:
        remarks.append("Three of the authors' *Similarity* examples give a wrong letter; we mended them.")
    if run.model.architecture == "encoder-decoder":
        remarks.append(
            "This encoder-decoder read each prompt whole. For Flan-T5 and its relatives, that can be well "
            "past the nominal 512 tokens, and their tokenizer drops the line breaks."
        )
    page.say(
        "\n".join(f"- {remark}" for remark in remarks),
        shots=settings.shots,
        pool=len(examples),
        temperature=settings.temperature,
        seed=settings.seed,
        used=used,
    )
    skipped = pd.Series(left_out(corpus, examples), dtype=str)
    for reason, names in skipped.groupby(skipped):
        page.say("Left out ({reason}): {sets}.", reason=reason, sets=", ".join(names.index))
    usable = corpus.items[~corpus.items["set"].isin(skipped.index)]
    prompts = [(label(name), build_prompts(usable, examples, name, settings)[0]) for name in asked]
    shown = pd.DataFrame(prompts, columns=["Condition", "Prompt"])
    page.browse(shown, titled("The first metaphor's prompts", corpus), details=["Prompt"])

# %% [markdown]
# ## Provenance

# %% tags=["hide-input"]
run.save(summary)
page.provenance(run, trials)

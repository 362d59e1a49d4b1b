# ---
# jupyter:
#   answers: novelty, text
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   reads_summaries: beyond_novelty, beyond_text
# ---

# %% [markdown]
# # Fresh and stale metaphors

# %% tags=["method", "remove-input"]
import metaphorlib as ml
from metaphorlib import page

NAMED = "openai-community/gpt2"  # The plan names this model.


def found(measure: str, data: str = "munch-rated", model: str = NAMED) -> ml.Estimate:
    """Look up one of a stored model's correlations with novelty."""
    return ml.lookup(ml.load_summaries("beyond_novelty", own=False), measure, data=data, model=model)


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("novelty")`."""
    surprisal, rarity = (page.number(found(name).value) for name in ("correlation", "rarity_correlation"))
    return page.Card(
        question="In real text, is a fresh metaphor more surprising than a stale one?",
        answer=(
            "Yes, but a plain list of word frequencies tells the two kinds apart better. People scored how "
            "fresh each metaphor is. On a scale where 0 is no relation and 1 is a perfect one, their scores "
            f"correlate {surprisal} with GPT-2's surprise, and {rarity} with the word's rarity."
        ),
        estimate=found("correlation_controlled"),
        form=page.number,
        meaning="is how well surprise follows freshness among words of equal frequency, length and position.",
        units="{n:,} sentences",
        caveat="The people who scored novelty may themselves have taken a rare word for a fresh metaphor.",
        section="novelty-and-rarity",
    )


# %% tags=["remove-input"]
import pandas as pd

from metaphorlib import charts

answer().show()
page.left_out(ml.load_results("beyond_novelty"))
page.left_out(ml.load_results("beyond_text"))
results, compared = ml.load_comparable("beyond_novelty"), ml.stored_table("novelty")
text = ml.load_summaries("beyond_text", own=False)


def rho(measure, data="munch-rated", model=NAMED):
    return page.number(found(measure, data, model).value)


# %% [markdown]
# ## Two reasons to be surprised
#
# "The looming deadline is a *cliff*" makes a reader pause. "The looming deadline is a *nightmare*" is a
# metaphor too, but it is so worn that nobody notices it. {doc}`RQ1 </chapters/rq1_models>` used metaphors
# that were written for experiments. Most metaphors in real text are of the worn kind, so here we ask whether
# a model's {term}`surprisal` tells the two kinds apart.
#
# There is a dull reason why it might. Fresh metaphors often use rare words, and a rare word is surprising
# whatever it means. So we set the model beside a plain list of how common each word is.
#
# ```{raw} html
# :file: ../../figures/beyond_novelty.html
# ```
#
# This chapter replicates parts of two studies. {cite:t}`momen2026` found that surprisal
# follows novelty moderately, and {cite:t}`momen2026frequency` found that frequency follows it better.
#
# (novelty-and-rarity)=
# ## A frequency list beats the model
#
# {doc}`MUNCH </foundations/corpora>` {cite:p}`tong2024` marks metaphoric words in news, fiction, academic
# prose and conversation. Each word has a score for novelty, which comes from people's judgements. We had
# already explored a quarter of these words, so {doc}`the plan </beyond/plan>` tests the other three quarters.
# {term}`Spearman's correlation` is 1 if a measure ranks the words just as people did, and 0 if the two
# rankings are unrelated.

# %% tags=["hide-input"]
MEASURES = {
    "rarity_correlation": "Rarity, with no model",
    "correlation": "Surprisal",
    "correlation_controlled": "Surprisal, at equal frequency",
    "correlation_same_word": "Surprisal, in uses of one word",
}
main = pd.DataFrame(map(found, MEASURES)).assign(Measure=list(MEASURES.values()))
dots = charts.estimates(main, "Measure", "Correlation with novelty", reference=0)
charts.show(
    dots, "Word rarity and GPT-2's surprisal in MUNCH", "A dot for each measure. The text gives the values."
)
page.say(
    """
    GPT-2 is more surprised by the fresher metaphors, with a correlation of {surprisal}. But the word's rarity
    alone reaches {rarity}. Surprisal less rarity is {gap}, so the list's advantage is no accident.

    Does the model add anything to the list? The plan's main test compares words of equal frequency, length
    and position, and there surprisal still correlates {controlled} with novelty. No list is exact, so a
    stricter test compares only uses of the very same word, such as *cliff* in one sentence and *cliff* in
    another. Over {same.n} such words, the correlation is {same_word}. So the model sees
    something of how a word is used, but not much.
    """,
    surprisal=rho("correlation"),
    rarity=rho("rarity_correlation"),
    gap=page.number(found("surprisal_less_rarity")),
    controlled=rho("correlation_controlled"),
    same=found("correlation_same_word"),
    same_word=page.number(found("correlation_same_word")),
)

# %% [markdown]
# ## Metaphors that were made to be noticed
#
# MUNCH has few really fresh metaphors. Two other corpora have bolder ones. Katz's have the form of our
# example, and people rated how familiar each one is. We score the *vehicle*, which is the noun that does the
# work of *cliff*. In METANOV, a model, GPT-4o, used each of ten words in ten stale and ten fresh ways. Both
# kinds have the same words there, so rarity can explain very little.

# %% tags=["hide-input"]
CORPORA = {"munch-rated": "MUNCH", "katz-vehicles": "Katz's vehicles", "metanov": "METANOV"}
controlled = results.query("measure == 'correlation_controlled'")
controlled = controlled.assign(corpus=controlled["sets"].map("{:,} words".format))
title = "Novelty and surprisal, at equal frequency, length and position"
charts.show_estimates(controlled, "data", CORPORA, title, "Spearman's correlation", 0)
whole_sentences = [found("correlation_controlled", data) for data in ("katz-statements", "cardillo")]
page.say(
    """
    At Katz's vehicles, GPT-2's surprisal correlates {katz} with unfamiliarity, and rarity {katz_rarity}. At
    equal frequency, length and position, surprisal's correlation is {katz_controlled}. That is weak evidence,
    since it is one of several tests.

    The first plan averaged surprisal over the whole sentence, and that gives a controlled correlation of only
    {sentence}. Cardillo's metaphors give {cardillo} in the same way, but their raters judged how figurative a
    sentence is, which is another question. Corrected for that plan's three tests, the two intervals rule out
    a correlation above {most}.

    In METANOV, the same word is {bits} bits more surprising to GPT-2 when it is used in a fresh way, and the
    controlled correlation is {metanov}, which survives the same correction. The catch is that a model wrote
    these sentences. Asked for something new, a model may simply write what models find unlikely.
    """,
    katz=rho("correlation", "katz-vehicles"),
    katz_rarity=rho("rarity_correlation", "katz-vehicles"),
    katz_controlled=page.number(found("correlation_controlled", "katz-vehicles")),
    sentence=rho("correlation_controlled", "katz-statements"),
    cardillo=rho("correlation_controlled", "cardillo"),
    most=page.number(max(ml.bonferroni(one, comparisons=3).high for one in whole_sentences)),
    bits=page.number(found("difference", "metanov").value, 1),
    metanov=rho("correlation_controlled", "metanov"),
)

# %% [markdown]
# ## Do larger models do better?
#
# The Pythia models in the chart above were trained on the same text, and differ in size. They read a seeded
# sample of MUNCH's words, and the whole of the other two corpora. We compare the largest with the smallest on
# the same words, before any control.

# %% tags=["hide-input"]
SMALLEST, LARGEST = "EleutherAI/pythia-70m", "EleutherAI/pythia-1.4b"


def change(data):
    return ml.lookup(compared, "difference", topic="size", data=data)


page.say(
    """
    On MUNCH, the correlation with novelty is {small} for Pythia 70M and {large} for Pythia 1.4B, which is a
    change of {munch}. So twenty times the size brings no clear gain there, and the frequency list beats all
    four sizes. We do not see the fall with size that {cite:t}`momen2026` report for published text, though
    our interval allows a slight one. On the bolder metaphors, size does seem to help: the correlation rises
    by {katz} on Katz's vehicles, and by {metanov} on METANOV. But these three tests are not corrected for one
    another, and their intervals overlap. We have not shown that size matters more for bold metaphors.
    """,
    small=rho("correlation", model=SMALLEST),
    large=rho("correlation", model=LARGEST),
    munch=page.number(change("munch-rated")),
    katz=page.number(change("katz-vehicles").value),
    metanov=page.number(change("metanov").value),
)

# %% [markdown]
# METANOV's authors released its surprisals under larger and newer models than we can run.
# {doc}`Our code </chapters/methods/novelty>` summarises their numbers just as it does ours.

# %% tags=["hide-input"]
ours = results.query("data == 'metanov' and measure == 'correlation'").assign(Source="Run by this book")
theirs = compared.query("topic == 'released' and measure == 'correlation'").assign(Source="Released")
both = pd.concat([ours, theirs.query("model != @NAMED")], ignore_index=True).rename(
    columns={"model": "Model"}
)
both = both[["Model", "Source", "value", "low", "high"]]
dots = charts.estimates(both, "Model", "Spearman's correlation", "Source", reference=0)
charts.show(
    dots, "Novelty and surprisal in METANOV", "A dot for each model, with the ten words as the units."
)
newer = theirs[~theirs["model"].str.startswith(NAMED)]["value"]
page.say(
    """
    With no control for frequency, the {count} Llama 3 and Qwen2.5 models reach correlations from {least} to
    {most}, against {gpt2} for GPT-2. With only ten words the intervals are wide, so read the order of these
    models loosely.

    The released files do not state their unit or their start token. Their sums for GPT-2 are {ratio:.3f}
    times ours, which means that they are in nats. Once converted to bits, all {gap.n} words agree with ours
    to within {gap.value:.4f} bits, so the authors also read a start token first.
    """,
    count=len(newer),
    least=page.number(newer.min()),
    most=page.number(newer.max()),
    gpt2=rho("correlation", "metanov"),
    ratio=ml.lookup(compared, "ratio").value,
    gap=ml.lookup(compared, "widest_gap"),
)

# %% [markdown]
# (metaphor-and-literal-word)=
# ## Is an everyday metaphor surprising at all?
#
# So far we have compared metaphors with one another. RQ1 compared them with literal sentences, and MUNCH
# seems to allow that too. For some of its metaphors, people gave substitutes that keep the meaning, as
# *increase* does in "prices *climb*".


# %% tags=["hide-input"]
def share(group):
    return page.percent(ml.lookup(text, "higher", group, model=NAMED).value)


def margins(model):
    return ml.lookup(text, "interaction_controlled", "metaphor/literal", model=model)


page.say(
    """
    GPT-2 does notice a bad substitute: one that loses the meaning is more surprising than one that keeps it
    in {inapt} of cases. Yet the metaphor is more surprising than the good substitutes in only {apt} of cases,
    which looks like the reverse of RQ1. That comparison is unfair, though. The author built the sentence
    around the metaphor, and any other word fits a little worse. The author's word might win even if it were
    literal.

    Every metaphor shares that advantage, so the first plan also asked whether the fresher ones lose more of
    it. They do: one more point of novelty, which is about the whole range of the scores, makes the metaphor
    {slope:.1f} bits more surprising beside its substitutes. But at equal length and frequency that figure
    falls to {controlled_slope}, which could be nothing.

    For a fair comparison, we took a literal word of about the same frequency from the same sentence. Another
    model, RoBERTa, {doc}`wrote a substitute </chapters/methods/novelty>` for each of the two words by one
    procedure. Both words now have the advantage of being the author's own.
    """,
    apt=share("metaphor/apt"),
    inapt=share("inapt/apt"),
    slope=ml.lookup(text, "novelty_slope", "metaphor/apt", model=NAMED).value,
    controlled_slope=page.number(ml.lookup(text, "novelty_slope_controlled", "metaphor/apt", model=NAMED), 1),
)
PAIRS = {
    "metaphor/apt": "Metaphor, against people's substitutes",
    "metaphor/substitute": "Metaphor, against RoBERTa's",
    "literal/substitute": "Literal word, against RoBERTa's",
}
higher = ml.load_comparable("beyond_text").query("measure == 'higher'")
title = "How often the author's word is more surprising than its substitute"
charts.show_estimates(higher, "group", PAIRS, title, "Share of words", 0.5, percent=True)
page.say(
    """
    GPT-2 finds the metaphor more surprising than RoBERTa's substitute in {metaphor} of cases, and the literal
    word in {literal}. So the author's word usually wins, whether or not it is a metaphor, and the seeming
    reversal of RQ1 needs no other explanation.

    If metaphors carried an extra surprise, the metaphor would beat its substitute by fewer bits than the
    literal word does. The plan's test measures that shortfall, at equal length and frequency. In GPT-2 it is
    {interaction} bits, which could be luck, and the interval rules out more than {most} bits. Comparing the
    author's two words directly gives a similar figure, {direct} bits.

    Two Pythia models read a sample of the pairs, and they show a larger extra surprise. It is {smallest} bits
    in Pythia 70M, which is more than luck explains, and {second} bits in Pythia 160M, which is borderline.

    The caveat is that MUNCH does not mark every metaphor, so a few of our literal words will be metaphors,
    which would hide part of a difference. Nor are the two words matched in their part of speech.
    """,
    metaphor=share("metaphor/substitute"),
    literal=share("literal/substitute"),
    interaction=page.number(margins(NAMED).value),
    most=page.number(margins(NAMED).high, 1),
    direct=page.number(ml.lookup(text, "difference_controlled", "metaphor/literal", model=NAMED).value),
    smallest=page.number(margins(SMALLEST).value),
    second=page.number(margins("EleutherAI/pythia-160m").value),
)

# %% [markdown]
# ## What follows
#
# Surprisal follows novelty in real text, but a frequency list does better, and the model adds only a little
# to the list. An everyday metaphor surprises GPT-2 little more, if at all, than a literal word that is just
# as common. The smallest Pythia model does show a difference, so we cannot say that there is none.
#
# But our models read each sentence alone, and real metaphors come after other sentences.
# If we had just read of a sheer drop ahead, would *cliff* still be a surprise?
# {doc}`The next chapter </chapters/beyond/context>` asks whether context removes the surprise.

# %% [markdown]
# ## Results for each model
#
# Each page shows the method's code, and every trial. `metaphorlib run beyond_novelty --model MODEL` adds a
# test of novelty, and `metaphorlib run beyond_text --model MODEL` adds a test against substitutes. A run
# joins the charts above if it has the default settings and method, and the items of a stored run.
#
# ```{tableofcontents}
# ```

# %% tags=["remove-input"]
page.models("beyond_novelty", "beyond_text")

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The course's slides
#
# A heading such as "# Unit 1" opens a unit's slides, and each "##" heading opens a slide. A paragraph that
# opens with "Notes:" is for the speaker. Code is never shown, but what it displays is. Students get these
# slides, so the notes give no exercise's answer.
#
# The helpers below take the objectives, charts, diagrams and timetables from the book's own sources.

# %%
import math
import re
from pathlib import Path

import jupytext
import pandas as pd
from IPython.display import HTML, Markdown, display
from wordfreq import zipf_frequency

import metaphorlib as ml
from metaphorlib import charts, page

BOOK = next(folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / "study.toml").is_file())
SYLLABUS = (BOOK / "book/course/syllabus.md").read_text(encoding="utf-8")
UNITS = {
    int(file.stem[4:]): jupytext.read(file).cells for file in BOOK.glob("notebooks/course/unit[0-9]*.py")
}
KEYS = "Keys: ← and → turn the slides. F: full screen. N: notes. S: notes in a second window."
variables = {unit: {"charts": charts, "ml": ml, "pd": pd} for unit in UNITS}


def between(text, start, end):
    """Return the passage of `text` that follows `start`, as far as `end`."""
    if start not in text:
        raise ValueError(f"The slides quote the passage after {start!r}, which is no longer there.")
    return text.partition(start)[2].partition(end)[0].strip()


def prose(unit):
    """Return the text of a unit, without its solutions."""
    cells = [cell for cell in UNITS[unit] if "solution" not in cell.metadata.get("tags", [])]
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def lesson_plan(unit):
    """Return a unit's section of the syllabus."""
    return between(SYLLABUS, f"\n## Unit {unit}.", "\n## ")


def opening(unit):
    """Show what students will learn, with the teacher's objective and timetable as the notes."""
    aims = re.split(r";\s(?:and\s)?", between(prose(unit), "**You will learn**", "Time:").rstrip("."))
    objective = between(lesson_plan(unit), "Objective\n:", "\n\n")
    rows = re.findall(r"(?m)^\| (\d+) \| (.+) \|$", lesson_plan(unit))
    bullets = "\n".join(f"- {aim}" for aim in aims)
    timetable = "<br>".join(f"**{minutes} minutes.** {activity}" for minutes, activity in rows)
    notes = f"Notes: **The objective.** {objective}\n\nNotes: {timetable}"
    display(Markdown(f"**You will learn**\n\n{bullets}\n\n<small>{KEYS}</small>\n\n{notes}"))


def exercises(unit):
    """Show a slide that lists a unit's exercises."""
    titles = re.findall(r"(?m)^### Exercise ([\d.]+): (.+)", prose(unit))
    listed = "\n".join(f"- **{number}** {title[0].upper()}{title[1:]}" for number, title in titles)
    how = f"Open `unit{unit}.ipynb`, and work in pairs. Run each exercise's cell to check your answer."
    notes = "Notes: Leave this slide up. A check gives hints, and the book has each solution under a fold."
    display(Markdown(f"## Exercises\n\n{listed}\n\n{how}\n\n{notes}"))


def discussion(unit):
    """Show a slide of the syllabus's questions, with its misconceptions as the notes."""
    questions = between(lesson_plan(unit), "**Discuss**", "**Misconceptions**")
    beliefs = re.findall(r"(?m)^- (\*.+?\*)", lesson_plan(unit).partition("**Misconceptions**")[2])
    notes = "<br>".join(["Listen for these mistaken beliefs. The syllabus has a reply to each.", *beliefs])
    display(Markdown(f"## Discuss\n\n{questions}\n\nNotes: {notes}"))


def diagram(name, part):
    """Show a part of one of the book's diagrams: its "first" step, its "opening" two steps, or the "rest"."""
    figure = (BOOK / "book" / "figures" / f"{name}.html").read_text(encoding="utf-8")
    display(HTML(f'<div class="ml-{part}">{figure}</div>'))


def chart_of(unit, name):
    """Draw one of a unit's charts, by running the unit's cells that are tagged `slide-NAME`."""
    cells = [cell.source for cell in UNITS[unit] if f"slide-{name}" in cell.metadata.get("tags", [])]
    if not cells:
        raise ValueError(f"Unit {unit} has no cell with the tag slide-{name}.")
    exec("\n".join(cells), variables[unit])


# %% [markdown]
# # Unit 1. Metaphors, controls and charts

# %%
opening(1)

# %% [markdown]
# ## Which of these makes sense?
#
# > The northern shore is a cliff.
#
# > The looming deadline is a cliff.
#
# > The silver teaspoon is a cliff.
#
# Two of these model-written sentences are false. Only one is nonsense.
#
# Notes: Read the three aloud, and take a vote on each. Ask someone to say what the second means. They will
# say that the deadline is sudden and dangerous, and never that it is made of chalk.
#
# Notes: Then ask the question of the course: how could we tell whether a machine draws the same line?
#
# ## Three classes of sentence

# %%
IDEAS = (BOOK / "book/foundations/ideas.md").read_text(encoding="utf-8")
display(Markdown("| Class |" + between(IDEAS, "| Class |", "\n\n")))

# %% [markdown]
# A metaphor shares one answer with each of the other two classes.
#
# Notes: Go down the two middle columns. The first sets the literal sentence apart, and the second sets the
# anomaly apart. The borders are soft: with goodwill, people can read a meaning into almost anything.
#
# ## Why the anomaly is the control
#
# Suppose that a model is more surprised by the metaphor than by the literal sentence.
#
# - Perhaps the model has noticed a figure of speech.
# - Or perhaps *deadline* and *cliff* seldom meet, and that is all.
#
# *Teaspoon* and *cliff* seldom meet either. A model that only counts which words go together should treat
# the metaphor and the anomaly alike.
#
# Notes: Ask for the second explanation before you show it. This is the move that every unit repeats: name
# the dullest thing that could give the result, and measure that too.
#
# ## Change one thing

# %%
diagram("rq1_perplexity", "opening")

# %% [markdown]
# Notes: The three sentences share a frame and an end word, so neither can explain a difference between them.
# We compare a sentence only with its own partners. For today, surprise is just a number that a model gives.
# Unit 2 shows where the number comes from.

# %%
exercises(1)

# %% [markdown]
# ## What does this chart show?

# %%
chart_of(1, "wins")

# %% [markdown]
# Notes: Project this for the first half of Exercise 1.2, with laptops shut. A dot is a model's share of the
# sets, and its line is a 95% interval. Have students commit to an answer about GPT-2 XL before they open the
# table of counts.
#
# ## What the book found

# %%
page.headline("rq1", link=False)

# %% [markdown]
# Notes: Show this after Exercise 1.3, and set it beside the students' sentences for an abstract. Ask which
# two numbers are compared, and what the interval counts.

# %%
discussion(1)

# %% [markdown]
# # Unit 2. Perplexity by hand

# %%
opening(2)

# %% [markdown]
# ## A language model bets on the next word
#
# > The looming deadline is a …
#
# The model shares out a probability of 1 among everything that could come next.
#
# Then the real word arrives, and we look up the probability that the model gave it.
#
# Notes: Have everyone write down a next word, and count hands for the commonest. The class is now a language
# model. Ask how many wrote *cliff*. A real model bets on tokens, which are words or pieces of words.
#
# ## From probability to bits

# %%
halvings = pd.DataFrame({"Probability": [1, 1 / 2, 1 / 4, 1 / 8, 1 / 1024]})
halvings["Surprisal in bits"] = [math.log2(1 / p) for p in halvings["Probability"]]
formats = {"Probability": lambda p: f"1 in {1 / p:,.0f}", "Surprisal in bits": "{:.0f}"}
page.table(halvings, "Surprisal is −log₂ of the probability", formats)

# %% [markdown]
# Each halving of the probability adds one bit.
#
# Notes: A bit is one toss of a coin. Ask for the surprisal of 1 in 16 before you go on. Probabilities
# multiply along a sentence, so surprisals add, which is why we take logarithms.
#
# ## From bits to perplexity

# %%
odds = [2, 4, 8]
bits = [math.log2(one) for one in odds]
page.say(
    """
    Suppose that three words have the probabilities {probabilities}.

    1. Their surprisals are {bits} bits.
    2. The mean surprisal is {mean:g} bits.
    3. The **perplexity** is two to that power, which is {perplexity:g}.

    On average, the model was as unsure as if it chose among {perplexity:g} equally likely words.
    """,
    probabilities=page.listed(f"1/{one}" for one in odds),
    bits=page.listed(f"{one:g}" for one in bits),
    mean=sum(bits) / len(bits),
    perplexity=2 ** (sum(bits) / len(bits)),
)

# %% [markdown]
# Notes: Do the three steps on the board. We take a mean so that a long sentence does not score worse merely
# for being long. A low perplexity means that the sentence was predictable. It does not mean true.
#
# ## Where does a real model's surprise fall?

# %%
tokens = ml.stored_table("starter/tokens", keep_default_na=False).query(
    "model == 'openai-community/gpt2' and data == 'starter-two-term' and set == 't01' and label == 'metaphor'"
)
read = pd.DataFrame({"Token": tokens["token"].str.strip(), "Bits": tokens["surprisal"].astype(float)})
charts.show(
    charts.bars(read, "Bits", "Token", percent=False),
    f"GPT-2's surprisal at each token of “{''.join(tokens['token'])}”",
    "A bar for each token. The small words in the middle are the least surprising.",
)

# %% [markdown]
# Notes: The sentence is model-written, and the numbers are GPT-2's own. Ask which of these bars has anything
# to do with metaphor. Point out that one word has been cut into pieces, and that the full stop counts too.
#
# ## From sentences to a comparison

# %%
diagram("rq1_perplexity", "rest")

# %% [markdown]
# Notes: One perplexity means little, because it depends on the model and on the words. So we divide it by the
# perplexity of a partner. Exercise 2.3 asks how to turn many such ratios into one number.

# %%
exercises(2)

# %% [markdown]
# ## Which class is the more surprising?

# %%
chart_of(2, "ratios")

# %% [markdown]
# Notes: Project this for Exercise 2.3. A bar that passes the dashed line is a set whose metaphor is the more
# surprising. Take a vote by eye, before anyone computes a summary.

# %%
discussion(2)

# %% [markdown]
# # Unit 3. Asking a model, and counting the answers

# %%
opening(3)

# %% [markdown]
# ## Ask in every order

# %%
diagram("rq1_identification", "opening")

# %% [markdown]
# Notes: So far we have measured a model. Now we write the question out as a prompt. A model may like the
# first option whatever it says, so every sentence takes every place equally often. That is counterbalancing.
#
# ## Two ways to get an answer

# %%
diagram("rq1_identification", "rest")

# %% [markdown]
# Notes: A written answer is what a user would see, but the model may write something that we cannot read. A
# forced choice always gives an answer, but the model might never have said it. Ask which is the fairer test.
#
# ## Some answers cannot be read
#
# > Both sentences paint a vivid picture!
#
# The model was asked which sentence is the metaphor. We can:
#
# - count this reply as wrong;
# - leave the trial out;
# - force a choice among the legal answers.
#
# Choose the rule beforehand, and report how many replies it affected.
#
# Notes: This reply is invented. Take a vote on the three rules, and come back to the vote in the discussion.
#
# ## Models have favourite answers

# %%
chart_of(3, "answers")

# %% [markdown]
# Notes: Each pair was shown in both orders, so "metaphor, literal" was right exactly half the time. With no
# bias, the first segment of each bar would end at the dashed line. Exercise 3.1 asks what such a habit does
# to a model's score.
#
# ## How many observations?
#
# I ask one of you the same question five times. Have I surveyed five people?
#
# We ask a model the same question in five orders. Have we asked five questions?
#
# The **unit of analysis** is what we count. It should be the thing that our conclusion is about.
#
# Notes: Recall the opening activity. Do not settle the second question yet: in Exercise 3.2, students find
# out by simulation what each way of counting does to a test.

# %%
exercises(3)

# %% [markdown]
# ## The same answers, counted in two ways

# %%
chart_of(3, "gaps")

# %% [markdown]
# Notes: Project this for Exercise 3.3. A dot to the left of the dashed line is a model that did better on the
# metaphors. Ask what differs between a model's two rows, and what does not.

# %%
discussion(3)

# %% [markdown]
# # Unit 4. Is it a metaphor? Labelling as a class

# %%
opening(4)

# %% [markdown]
# ## Are metaphoric analogies harder?

# %%
diagram("rq2_perplexity", "first")

# %% [markdown]
# Notes: Read the stem with each option. The study compares the share of literal questions that a model solves
# with the share of metaphoric ones. Ask who decided that this question is metaphoric. Today the class does
# that job.
#
# ## The guideline

# %%
steps = between(prose(4), "adapted from the paper's.", "Write **0**")
display(Markdown(f'<div class="ml-dense">\n\n{steps}\n\n</div>'))

# %% [markdown]
# Notes: An analogy has the form *A is to B what C is to D*. Take the rudder through all four steps aloud.
# Come back to this slide while the class labels.
#
# ## Practise on two
#
# > Kennel is to dog what stable is to horse.
#
# > Kennel is to dog what scabbard is to sword.
#
# Write **0** for not a metaphor, **1** for unsure and **2** for a metaphor.
#
# Notes: Both are model-written, and neither is among the twenty. The first stays in one domain, the keeping
# of animals. The second crosses: a knight could *kennel* his sword. Discuss these two freely, but keep round
# 1 silent.
#
# ## Two rounds
#
# 1. Label the twenty analogies on your own, in silence.
# 2. Write a sentence that uses each possible metaphor. Share the sentences, but not your labels.
# 3. Label all twenty again, on your own.
#
# Hand in each round as one line of twenty digits, without your name.
#
# Notes: The analogies are at the top of the notebook. Show no results until round 2 is in. Then send everyone
# the pooled lines, to paste into their notebooks.
#
# ## Raters can agree by luck

# %%
heads = 1 / 2
page.say(
    """
    Two raters never read the analogies. Each tosses a coin, and writes 0 or 2.

    They give the same label to **{agreed:.0%}** of the analogies, on average.

    So a share of agreement needs a baseline. Cohen's **kappa** is 0 for raters who agree as often as chance
    predicts, and 1 for raters who always agree.
    """,
    agreed=heads**2 + (1 - heads) ** 2,
)

# %% [markdown]
# Notes: Have two students toss coins for six items. Then ask what would happen if both coins nearly always
# fell on 0. Exercise 4.1 has such a pair.

# %%
exercises(4)

# %% [markdown]
# ## What the book found

# %%
page.headline("rq2", link=False)

# %% [markdown]
# Notes: Show this after Exercise 4.3. Every number here takes the annotators' labels on trust. Ask how far
# students would now do so, and in which direction wrong labels could have moved the result.

# %%
discussion(4)

# %% [markdown]
# # Unit 5. Rationales, and the controls they need

# %%
opening(5)

# %% [markdown]
# ## What does the speaker mean?
#
# > My car is a mule.
#
# Write down what this means. Then write down how you knew.
#
# Notes: Some will say that the car is stubborn, and some that it carries a great deal. Ask each side what
# conversation they imagined. Of all that is true of mules, a listener has to pick one thing.
#
# ## Two theories, as steps to write out
#
# > The looming deadline is a cliff.
#
# **Comparison.** A cliff is dangerous. A deadline can be too, so the speaker is saying that it is.
#
# **The question under discussion (QUD).** The speaker is addressing the question "How much does the deadline
# matter?" A cliff is dangerous, so the speaker is saying that the deadline is dangerous.
#
# Notes: On the first theory, a listener looks for what two things share. But both are also fixed, so why is
# that not the meaning? The second theory replies that every remark answers a question, often an unspoken one.
# Written steps like these are called a rationale.
#
# ## A theory becomes a prompt

# %%
diagram("cot_paraphrase", "opening")

# %% [markdown]
# Notes: The model sees worked examples, and imitates their shape. If the examples reason before they answer,
# so does the model. Each paraphrase has a score, which the model never sees.
#
# ## Does the rationale help?

# %%
diagram("cot_paraphrase", "rest")

# %% [markdown]
# Notes: These answers are invented. Suppose that the real scores did go up. Ask for other explanations before
# you show the next slide.
#
# ## Three rivals to the theory
#
# | Perhaps | So we |
# |---|---|
# | Any extra text would help | Write a control that is as long, and has no reasoning |
# | The options give the answer away | Try the task with the metaphor hidden |
# | The discarded answers were the bad ones | Put bounds on what they could have been |
#
# Notes: Each row is one of today's exercises. The theory gets the credit only if it survives all three.

# %%
exercises(5)

# %% [markdown]
# ## The answers that were thrown away

# %%
chart_of(5, "invalid")

# %% [markdown]
# Notes: Project this for Exercise 5.3. The dashed line is guessing. An invalid answer named no option, and
# was left out of the mean. Draw attention to the counts in the labels.
#
# ## What the book found

# %%
page.headline("cot", link=False)

# %% [markdown]
# Notes: Ask how large a gain the interval still allows. Then ask whether a gain would show that the reasoning
# caused the answer. The book's chapter on rationales tests that by editing the reasoning.
#
# ## And a model that was trained to think?

# %%
page.headline("thinking", link=False)

# %% [markdown]
# Notes: This model has a switch for its reasoning, so it is its own control. Ask which of the three rivals
# could still explain the gain. The book's chapter on thinking has three of the model's thoughts to read out.

# %%
discussion(5)

# %% [markdown]
# # Unit 6. Design a stimulus set

# %%
opening(6)

# %% [markdown]
# ## What else differs?
#
# > The northern shore is a cliff.
#
# > The looming deadline is a cliff.
#
# One is literal and one is a metaphor. List every other difference.
#
# Notes: Collect the list on the board. Expect length, how common the words are, how abstract the subject is,
# and its mood. A difference that goes with the class, set after set, is a confound.
#
# ## Measure what you can

# %%
subjects = {"Literal": "northern shore", "Metaphor": "looming deadline", "Anomaly": "silver teaspoon"}
measured = pd.DataFrame({"Own words": subjects}).rename_axis("Class")
own_words = measured["Own words"].str.split()
measured["Letters"] = [len("".join(words)) for words in own_words]
measured["Mean Zipf value"] = [sum(zipf_frequency(word, "en") for word in two) / 2 for two in own_words]
page.table(measured, "The words in which the three sentences differ")

# %% [markdown]
# One point more on the Zipf scale means ten times as common. Rare words surprise a model in any sentence.
#
# Notes: Even the book's own example is not balanced. One set never is. What matters is whether the classes
# differ in the same direction over many sets, and Exercise 6.1 measures that.
#
# ## Score the word that matters

# %%
diagram("contrast", "opening")

# %% [markdown]
# Notes: A design need not score whole sentences. Here the sentences differ in one critical word, and we take
# the surprise at that word. The book's tutorial runs such a design from a spreadsheet. Ask what would have to
# be balanced among these three verbs.
#
# ## Few sets say little

# %%
sizes = [10, 40, 160, 640]
shares = pd.DataFrame([ml.proportion([True] * (7 * n // 10) + [False] * (3 * n // 10)) for n in sizes])
charts.show(
    charts.estimates(
        shares.assign(Study=[f"{n} pairs" for n in sizes]),
        "Study",
        "Pairs in which the metaphor is the more surprising",
        reference=0.5,
        percent=True,
    ),
    "Four invented studies that all find the same share",
    "Four dots in one column. The intervals narrow as the pairs grow, and only the first crosses a half.",
)

# %% [markdown]
# Four times as many pairs give an interval about half as wide.
#
# Notes: The dashed line is a coin toss. Ask which of these studies a pair of students could write in a week.
# Exercise 6.3 turns the question round, and asks how many pairs an effect needs.
#
# ## Work in this order
#
# 1. Write the sentences.
# 2. Measure their balance, and revise them. `metaphorlib check` needs no model.
# 3. Have someone else label them, unaided.
# 4. Fix the measure and the number of sets.
# 5. Only then, run a model.
#
# Notes: Ask what would go wrong if step 5 came before step 2. The final project's plan is due before step 5.

# %%
exercises(6)
discussion(6)

# %% [markdown]
# # Unit 7. Probes, and a question of your own

# %%
opening(7)

# %% [markdown]
# ## Inside the model

# %%
diagram("beyond_probe", "opening")

# %% [markdown]
# Notes: On its way to a prediction, a model turns each word into a list of numbers, again at every layer.
# Such a list is a hidden state. The last word's state can depend on the whole sentence, because the model has
# read all of it by then.
#
# ## Three ways to read a model

# %%
diagram("beyond_probe", "rest")

# %% [markdown]
# Notes: Students know two of these from Units 2 and 3. The probe is new: it is a small classifier that we
# train on hidden states. The contest is not even, because only the probe has been shown any labels.
#
# ## Test on what the probe has not seen
#
# A hidden state has hundreds of numbers, and we have only dozens of pairs. A probe can memorise them all.
#
# 1. Deal the sentences into five **folds**.
# 2. Train on four folds, and test on the fifth.
# 3. Give each fold its turn as the test.
#
# Notes: This is cross-validation. Leave open how the sentences should be dealt, since that is Exercise 7.1.
# Collect guesses at the score of layer 0, where the model has only looked the last word up.
#
# ## Three ways in which a probe misleads
#
# | The danger | The question to ask |
# |---|---|
# | The test leaks into the training | Has the probe met a near-copy of this sentence? |
# | We report the best of many layers | Which data chose the layer? |
# | The words alone give the class away | How well could we do without the model? |
#
# Notes: Each row is one of today's exercises. None of these dangers is peculiar to probes: ask for a version
# of each that concerns prompts.

# %%
exercises(7)

# %% [markdown]
# ## What the book found

# %%
page.headline("probe", link=False)

# %% [markdown]
# Notes: Show this after Exercise 7.3. Ask which number is the baseline, and whether a duller explanation is
# still left.
#
# ## A question of your own
#
# 1. What is your question, and what do you predict?
# 2. What will you count, and what is your one main measure?
# 3. What is the dullest thing that could give your result?
# 4. What result would count against you?
#
# Swap plans with another pair, and look for a duller explanation than theirs.
#
# Notes: The unit has a table to fill in. Remind the class when the plan is due, and that a careful study
# which finds nothing can earn full marks.

# %%
discussion(7)

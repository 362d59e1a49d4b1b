# ---
# jupyter:
#   answers: writing
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do models write their own metaphors?

# %% tags=["method", "hide-input"]
from functools import cache

import pandas as pd

import metaphorlib as ml
from metaphorlib import page

MODELS = ("HuggingFaceTB/SmolLM2-360M", "HuggingFaceTB/SmolLM2-360M-Instruct")
TEMPERATURES = (0.4, 0.7, 1.0)
# Each writer is a model and a layout of the prompt. The plan names the last.
BASE, TUNED, CHAT = "Base, plain text", "Tuned, plain text", "Tuned, in a chat"
WRITERS = {BASE: (MODELS[0], "plain"), TUNED: (MODELS[1], "plain"), CHAT: (MODELS[1], "chat")}


@cache
def stored() -> pd.DataFrame:
    """Read the stored measures of each stem."""
    keys = ["model", "prompt", "temperature", "source", "set"]
    return ml.stored_table("writing").set_index(keys).sort_index()


def by_stem(measure: str, writer: str = CHAT, temperature: float = 1, source: str = "model") -> pd.Series:
    """Return a stored measure for each stem, of a writer's answers or of the "people" set beside them."""
    return stored().loc[(*WRITERS[writer], temperature, source), measure]


def above_people(measure: str, writer: str = CHAT, temperature: float = 1) -> ml.Estimate:
    """Estimate a writer's measure less people's, with the stem as the unit."""
    model, people = (by_stem(measure, writer, temperature, source) for source in ("model", "people"))
    return ml.stats.mean_test((model - people).dropna())


def answer() -> page.Card:
    """Return this page's answer, which other pages show with `page.headline("writing")`."""
    return page.Card(
        question="Asked for many metaphors, does a model repeat itself more than people do?",
        answer=(
            "That depends on how freely it picks its words. Given a beginning like “The looming deadline "
            f"is”, two people write the same ending {by_stem('agreement', source='people').mean():.1%} of "
            "the time. Two answers from SmolLM2-360M-Instruct match less often, "
            f"{by_stem('agreement').mean():.1%} of the time, when it picks freely. When it is set to favour "
            f"its likeliest words, they match {by_stem('agreement', temperature=0.4).mean():.1%} of the time."
        ),
        estimate=above_people("agreement"),
        form=page.points,
        meaning="percentage points separate the model from people when it picks freely: it repeats less.",
        units="{n} beginnings",
        caveat=(
            "The model's lead in variety is borderline. Its answers are longer than people's, and we had no "
            "raters to say whether they are apt: nonsense seldom repeats itself either."
        ),
        section="writing-agreement",
    )


# %% tags=["remove-input"]
from metaphorlib import charts

answer().show()

# %% [markdown]
# ## The test
#
# Ask ten people to finish *The looming deadline is…* with a metaphor, and you may hear of a cliff, a
# guillotine and an oncoming train. Ask a model ten times. Does it find ten images too, or one image ten
# times over?
#
# {doc}`People have completed </foundations/corpora>` 50 such beginnings, which we call *stems*
# {cite:p}`laverghetta`. A model completes each stem ten times. We then measure *agreement*, which is the
# chance that two answers to one stem are the same, apart from capitals, punctuation and an opening *like* or
# article. Agreement does not depend on the number of answers, so we can compare a model with people directly.
#
# ```{raw} html
# :file: ../../figures/beyond_writing.html
# ```
#
# A model draws each word at random, and its {term}`temperature` says how freely. At 1, it follows its own
# probabilities. At a lower temperature, it favours its likeliest words.
# {doc}`The plan </beyond/plan>` takes 1 for the main test, and adds 0.7 and 0.4.
#
# We use SmolLM2-360M as a {term}`base model` and as an {term}`instruction-tuned model`. One prompt has to be
# fair to both, so it has examples for the base model to imitate, and an instruction for the tuned model to
# follow. Both models read the prompt as plain text. The tuned model also reads it in its
# {term}`chat template`, as it was meant to be used. The code at the end of this page has the prompt in full.
#
# ## What the answers look like
#
# These are real answers to four stems of our own, which we chose before the run. The first table has the
# first three draws for one stem, and the second has every draw.

# %% tags=["hide-input"]
examples = ml.stored_table("writing_examples", keep_default_na=False)
writer_of = {pair: writer for writer, pair in WRITERS.items()}
examples["writer"] = [writer_of[row.model, row.prompt] for row in examples.itertuples()]
examples["answer"] = examples["answer"].str.strip() + examples["cut_off"].map({True: "…", False: ""})
examples["kind"] = examples["kind"].str.replace("_", " ")
examples = examples[["stem", "answer", "kind", "writer", "temperature"]]
few = examples.query("stem == 'The silver teaspoon is' and temperature == 1").groupby("writer").head(3)
page.table(few[["writer", "answer"]], "The silver teaspoon is…, at a temperature of 1")
filters = ["stem", "writer", "temperature"]
page.browse(examples, "Every answer to our own stems", filters, formats={"temperature": "{:g}"})

# %% [markdown]
# (writing-agreement)=
# ## The temperature decides who repeats more


# %% tags=["hide-input"]
def share(values):
    """Return the mean share over stems as a row of a chart, with an interval between 0 and 1."""
    mean = ml.stats.mean_test(values.dropna())
    return {"value": mean.value, "low": max(mean.low, 0), "high": min(mean.high, 1)}


def show_by_temperature(measure, title, axis):
    """Chart a measure for each writer and temperature, with a dashed line for people."""
    rows = pd.DataFrame(
        {"Writer": writer, "Setting": f"Temperature {heat:g}", **share(by_stem(measure, writer, heat))}
        for writer in WRITERS
        for heat in TEMPERATURES
    )
    people = by_stem(measure, source="people").mean()
    dots = charts.estimates(rows, "Setting", axis, "Writer", reference=people, percent=True)
    charts.show(dots, f"{title} (people are dashed)", "For each temperature, a dot for each writer.")


show_by_temperature("agreement", "Two answers are the same", "Share of pairs")
page.say(
    """
    At a temperature of 1, two of the tuned model's answers in a chat are the same {free:.1%} of the time,
    and two people's answers {people:.1%} of the time. So in the plan's main test, the model is a little
    *more* varied than people. The interval of that difference only just leaves out zero, and it would include
    zero if we corrected it for trying three temperatures. At 0.7, we cannot tell the model from people: the
    difference in points is {middle}. At 0.4, the model's answers are the same {cautious:.1%} of the time,
    which is far more often than people's.

    Counting different answers gives the same picture. In samples of equal size, {distinct_people:.0%} of
    people's answers are distinct. For the model in a chat, the share is {distinct_free:.0%} at a temperature
    of 1, and {distinct_cautious:.0%} at 0.4.

    Length could explain the model's variety, because long answers seldom match. In a chat, the model writes
    {long:.1f} words on average, where people write {short:.1f}, and {cut_off:.0%} of its answers are still
    unfinished at our limit of 12 tokens. So we also compare only the first content word of each answer, such
    as *cliff* in *like a cliff in the dark*.
    """,
    free=by_stem("agreement").mean(),
    people=by_stem("agreement", source="people").mean(),
    middle=page.points(above_people("agreement", temperature=0.7)),
    cautious=by_stem("agreement", temperature=0.4).mean(),
    distinct_people=by_stem("distinct", source="people").mean(),
    distinct_free=by_stem("distinct").mean(),
    distinct_cautious=by_stem("distinct", temperature=0.4).mean(),
    long=by_stem("words").mean(),
    short=by_stem("words", source="people").mean(),
    cut_off=by_stem("cut_off").mean(),
)

# %% tags=["hide-input"]
show_by_temperature("first_word", "Two answers have the same first content word", "Share of pairs")
page.say(
    """
    At a temperature of 1, the model in a chat is still the more varied: {free:.1%} of its pairs share that
    word, against {people:.1%} of people's. At lower temperatures, its long answers were hiding how often it
    begins in the same way. It does so in {middle:.0%} of pairs at 0.7, and in {cautious:.0%} at 0.4.
    """,
    free=by_stem("first_word").mean(),
    people=by_stem("first_word", source="people").mean(),
    middle=by_stem("first_word", temperature=0.7).mean(),
    cautious=by_stem("first_word", temperature=0.4).mean(),
)

# %% [markdown]
# ## Tuning narrows the answers at the lower temperatures
#
# A tuned model is usually given a chat and a base model plain text, so a difference between the two could
# come from the tuning or from the layout. We separate these. The first step changes the model and keeps the
# text, and the second keeps the tuned model and changes the layout.


# %% tags=["hide-input"]
def added(measure, writer, before, temperature=1):
    """Estimate one writer's measure less another's."""
    difference = by_stem(measure, writer, temperature) - by_stem(measure, before, temperature)
    return ml.stats.mean_test(difference.dropna())


STEPS = {"Tuning, on the same text": (TUNED, BASE), "The chat layout, in the tuned model": (CHAT, TUNED)}
steps = pd.DataFrame(
    {"Step": step, "Setting": f"Temperature {heat:g}", **added("agreement", *pair, heat)._asdict()}
    for step, pair in STEPS.items()
    for heat in TEMPERATURES
)
steps[["value", "low", "high"]] *= 100
charts.show(
    charts.estimates(steps, "Setting", "Points of agreement added", "Step", reference=0),
    "What tuning adds to agreement, and what the chat adds",
    "For each temperature, a dot for the effect of tuning and a dot for that of the chat layout.",
)
page.say(
    """
    The plan's test, at a temperature of 1, finds no clear effect of tuning. Neither model repeats itself
    much there, and the difference between them in points is {free}.

    The same comparison at the lower temperatures is {term}`exploratory`. At 0.4, tuning raises agreement on
    the same text from {base:.0%} to {tuned:.0%}, and it raises agreement at 0.7 too. The tuned model's
    answers are shorter, but that is not the whole reason: at both temperatures, they also share their first
    content word more often.

    The chat layout seems to undo that narrowing at 0.4, but length is the likely reason again. In a chat,
    {chat_word:.0%} of pairs have the same first content word, against {plain_word:.0%} in plain text.
    """,
    free=page.points(added("agreement", TUNED, BASE)),
    base=by_stem("agreement", BASE, 0.4).mean(),
    tuned=by_stem("agreement", TUNED, 0.4).mean(),
    chat_word=by_stem("first_word", CHAT, 0.4).mean(),
    plain_word=by_stem("first_word", TUNED, 0.4).mean(),
)

# %% [markdown]
# ## Whose answers are they, and of what kind?
#
# A model might avoid repeating itself and still write only what people write. So we ask how often one of its
# answers is also a person's answer to that stem. People match each other sometimes, which gives the baseline.

# %% tags=["hide-input"]
show_by_temperature("persons_answer", "An answer is one that a person gave", "Share of answers")
settings = [(writer, heat) for writer in WRITERS for heat in TEMPERATURES]
page.say(
    """
    Of people's answers, {people:.0%} were also given by someone else. Of the model's answers in a chat, at a
    temperature of 1, only {model:.0%} were given by a person. The highest share in any setting is {most:.0%}.
    The models seldom copy our prompt either: in every setting, at most {copied:.1%} of answers borrow one of
    its four images. An answer that no person gave need not be original, though. It may be merely long, or
    strange.
    """,
    people=by_stem("persons_answer", source="people").mean(),
    model=by_stem("persons_answer").mean(),
    most=max(by_stem("persons_answer", *setting).mean() for setting in settings),
    copied=max(by_stem("copied", *setting).mean() for setting in settings),
)

# %% [markdown]
# A fixed rule sorts the answers by their wording. An answer with *like* or *as* is a *simile*. Any other
# answer that opens with *a*, *an* or *the* is a *noun phrase*, and the rest are *plain descriptions*. The
# rule knows no meanings. It counts the metaphor *The looming deadline is quicksand* as a description, and
# the literal *The looming deadline is a date* as a noun phrase.

# %% tags=["hide-input"]
NAMES = {"noun_phrase": "Noun phrase", "simile": "Simile", "description": "Plain description"}
authors = {writer: (writer, 1, "model") for writer in WRITERS} | {"People": (CHAT, 1, "people")}
kinds = pd.DataFrame(
    {"Kind": name, "Writer": author, **share(by_stem(kind, *which))}
    for kind, name in NAMES.items()
    for author, which in authors.items()
)
charts.show(
    charts.estimates(kinds, "Kind", "Share of answers", "Writer", percent=True),
    "The kinds of answer, at a temperature of 1",
    "For each kind of answer, a dot for each writer and one for people.",
)
page.say(
    """
    In a chat, {nouns:.0%} of the model's answers are noun phrases, {similes:.0%} are similes and {plain:.0%}
    are plain descriptions. People write many more similes ({peoples_similes:.0%}) and plain descriptions
    ({peoples_plain:.0%}). That is no sign that the model is the more figurative writer. Our examples had no
    simile, and three of the four began with *a*, while we do not know what people were shown.

    *Exploratory:* some noun phrases only say the subject again, as in *The midnight train is a train that
    arrives late*. At a temperature of 0.4, {repeats:.0%} of the base model's answers repeat the stem's noun,
    against {peoples_repeats:.0%} of people's.
    """,
    nouns=by_stem("noun_phrase").mean(),
    similes=by_stem("simile").mean(),
    plain=by_stem("description").mean(),
    peoples_similes=by_stem("simile", source="people").mean(),
    peoples_plain=by_stem("description", source="people").mean(),
    repeats=by_stem("repeats_noun", BASE, 0.4).mean(),
    peoples_repeats=by_stem("repeats_noun", source="people").mean(),
)

# %% [markdown]
# ## What follows
#
# Whether a model is more repetitive than people is not a fact about the model alone. One model gave us
# both verdicts, depending on its temperature, so a claim about a model's variety should state that setting.
#
# We tried one small model, before and after tuning, with one prompt. We also set one model, asked ten times,
# beside many different people, whose answers were selected and {doc}`may be better than is typical
# </foundations/corpora>`. Above all, we counted words and not meanings. The results say nothing about whether
# any answer is a good metaphor, or a new one.
#
# This is the last of our own studies, which all grew out of two published papers. How well do those papers'
# own numbers hold up? {doc}`The audit </chapters/audit>` recomputes them.
#
# ## Every stem, and the models

# %% tags=["hide-input"]
page.say(
    """
    The stems and people's answers are not ours to publish, so the table has only each stem's number. An
    answer that was cut off is compared as far as it goes. Answers with no words are left out. At a
    temperature of 1, they are {base:.0%} of the base model's answers, {tuned:.0%} of the tuned model's in
    plain text, and {chat:.0%} in a chat.
    """,
    base=by_stem("empty", BASE).mean(),
    tuned=by_stem("empty", TUNED).mean(),
    chat=by_stem("empty").mean(),
)
every = ml.stored_table("writing")
every.insert(0, "writer", [writer_of[row.model, row.prompt] for row in every.itertuples()])
every = every.drop(columns=["model", "prompt"]).rename(columns=lambda name: name.replace("_", " "))
page.browse(every, "The measures of each stem", ["writer", "temperature", "source"])

page.stored_models("writing_models")

# %% [markdown]
# ## Run it on your own model
#
# This run of {doc}`the completion chapter </completion>` sets your model's agreement beside people's. It
# gives the model our prompt, in a chat if the model has a template for one.
#
# ```console
# metaphorlib run completion --model MODEL --data completions -p prompts data/examples/metaphor-prompt.toml \
#   -p samples 10 -p max_new_tokens 12 -p temperature 1
# ```
#
# That chapter corrects its intervals for three comparisons, so they are wider than the ones on this page.
#
# For all the measures of this page, call the function `stored_tables` below, as `make results` does:
#
# ```python
# study = ml.load_method("beyond/writing")
# tables = study.stored_tables(ml.load_model("MODEL"))
# ```
#
# The completion chapter's method draws the answers. The stem always follows the prompt, and opens the reply.

# %% tags=["method"]
import re
from dataclasses import replace
from itertools import product

import numpy as np

PROMPT = """Here are some creative metaphors.

The looming deadline is a cliff.
The unpaid bills are circling vultures.
The stale argument is a treadmill.
The shy student is a locked diary.

Write one more, beginning with "{stem}".

"""
completion = ml.load_method("completion", own=False)


def answers_of(
    model: ml.Model, corpus: ml.Corpus, prompt: str, temperature: float, samples: int
) -> pd.DataFrame:
    """Return a row per `answer`, to a `prompt` that is "plain" text or is laid out as a "chat"."""
    stems, by = corpus.items["stem"], "asking" if prompt == "chat" else "continuing"
    texts = stems if prompt == "chat" else [PROMPT.format(stem=stem) + stem for stem in stems]
    shown = replace(corpus, items=corpus.items.assign(stem=texts), responses=None)
    parameters = completion.Parameters(by=by, temperature=temperature, samples=samples, max_new_tokens=12)
    rows = completion.trials(model, shown, parameters, {"text": PROMPT})
    return corpus.items[["set", "stem"]].merge(rows[["set", "answer", "cut_off"]])


# %% [markdown]
# A model's answers and people's are described by the same function. An answer's *first content word* is its
# first word that is neither in the stem nor among `SMALL_WORDS`.

# %% tags=["method"]
SMALL_WORDS = """
    a all also always an and are as at by for from in is it its just like more most my not now of on one
    only our really so than that the to too very what when where with your
""".split()  # noqa: SIM905
EXAMPLE_WORDS = {"cliff", "vulture", "vultures", "treadmill", "diary"}
KINDS = ("simile", "noun_phrase", "description")


def kind_of(words: list[str]) -> str:
    """Sort an answer into one of `KINDS`, by its words alone."""
    if "like" in words or "as" in words:
        return "simile"
    return "noun_phrase" if words[0] in ("a", "an", "the") else "description"


def described(answers: pd.DataFrame) -> pd.DataFrame:
    """Add each answer's `form`, `kind`, `first_word` and length. One with no words gets none of these."""
    rows: list[tuple] = []
    for stem, answer in zip(answers["stem"], answers["answer"], strict=True):
        form = completion.read_answer(answer, stem)
        words = re.findall(r"\w+", completion.first_sentence(answer, stem)[0].replace("'", ""))
        dull = {*SMALL_WORDS, *stem.lower().split()}
        first = next((word for word in words if word not in dull), form)
        copied, repeats_noun = not EXAMPLE_WORDS.isdisjoint(words), stem.split()[-2] in words
        rows.append((form, kind_of(words), first, len(words), copied, repeats_noun) if form else (None,) * 6)
    columns = ["form", "kind", "first_word", "words", "copied", "repeats_noun"]
    return answers.join(pd.DataFrame(rows, answers.index, columns))


# %% [markdown]
# Now we measure one stem. Agreement does not depend on the number of answers, but the other two comparisons
# do. So we count distinct answers in samples of equal size, and we look for a model's answer among as many
# people's answers as a person has others to match.


# %% tags=["method"]
def measures_of(answers: pd.DataFrame, size: int) -> dict[str, float]:
    """Measure one writer's answers to one stem. Distinct answers are counted among `size` of them."""
    counts = answers["form"].value_counts()
    return {
        "answers": len(answers),
        "agreement": completion.agreement(counts),
        "first_word": completion.agreement(answers["first_word"].value_counts()),
        "distinct": completion.distinct(counts, size),
        "words": answers["words"].mean(),
        "copied": answers["copied"].mean(),
        "repeats_noun": answers["repeats_noun"].mean(),
        **{kind: (answers["kind"] == kind).mean() for kind in KINDS},
    }


def beside_people(drawn: pd.DataFrame, people: pd.DataFrame) -> list[dict[str, float | str]]:
    """Return the measures of one stem for the model, and for people."""
    ours, theirs = drawn.dropna(subset="form"), people.dropna(subset="form")
    size, given = min(len(ours), len(theirs)), theirs["form"].value_counts()
    matches = ours["form"].map(given).fillna(0).astype(int)
    of_model = completion.chance_among(matches, len(theirs), len(theirs) - 1).mean() if size else np.nan
    of_people = theirs["form"].duplicated(keep=False).mean()
    lost = {"empty": drawn["form"].isna().mean(), "cut_off": drawn["cut_off"].mean()}
    return [
        {"source": "model", **measures_of(ours, size), "persons_answer": of_model, **lost},
        {"source": "people", **measures_of(theirs, size), "persons_answer": of_people},
    ]


# %% [markdown]
# The table `writing` has numbers alone, keyed by the stem's id. Only the answers to our own stems are kept
# as text.

# %% tags=["method"]
OWN_STEMS = (
    "The silver teaspoon is",
    "The northern shore is",
    "The midnight train is",
    "The broken promise is",
)


def stored_tables(model: ml.Model, limit: int | None = None) -> dict[str, pd.DataFrame]:
    """Return one model's measures for each stem, its answers to our own stems, and its provenance."""
    corpus = ml.load_corpus("completions", limit=limit)
    assert corpus.responses
    people = described(corpus.items.merge(corpus.responses.rows).rename(columns={"response": "answer"}))
    own = replace(corpus, items=pd.DataFrame({"set": OWN_STEMS, "label": "", "stem": OWN_STEMS}))
    rows: list[dict] = []
    examples = []
    for prompt, temperature in product(["plain", "chat"] if model.chats else ["plain"], TEMPERATURES):
        setting = {"prompt": prompt, "temperature": temperature}
        drawn = described(answers_of(model, corpus, prompt, temperature, samples=10))
        for name, answers in drawn.groupby("set", sort=False):
            both = beside_people(answers, people[people["set"] == name])
            rows += [setting | {"set": name} | measures for measures in both]
        examples.append(described(answers_of(model, own, prompt, temperature, samples=5)).assign(**setting))
    shown = pd.concat(examples)[["prompt", "temperature", "stem", "answer", "cut_off", "form", "kind"]]
    facts = pd.DataFrame([model.provenance() | {"digest": corpus.digest}])
    return {
        "writing": pd.DataFrame(rows),
        "writing_examples": shown,
        "writing_models": facts.reindex(columns=["revision", "size", "precision", "digest"]),
    }

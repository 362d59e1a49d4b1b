"""How the stored models did on each starter item, from data/results/starter, for a reader to compare."""

import random
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import pandas as pd

from metaphorlib.corpora import load_corpus
from metaphorlib.corpora.corpus import LABELS, LETTERS
from metaphorlib.papers.paraphrase_prompts import CONDITIONS
from metaphorlib.paths import DATA
from metaphorlib.studies.results import short_name
from metaphorlib.studies.summaries import stored_table

SENTENCES = ("starter-two-term", "starter-four-term")

_METHODS = {"generated": "written answer", "forced": "forced choice"}
_PROMPTS = {"no_rationale": "no rationale", "qud": f"{CONDITIONS['qud']} rationale"}
# Why the key differs from a reader's choice: by the grade of their paraphrase, and by a sentence's own class.
_GRADES = {
    4: "",
    3: "Your choice takes a property that could carry over, but is less likely to be the speaker's point.",
    2: "Your choice is a literal fact about the subject. It takes nothing from the comparison.",
    1: "Your choice says the opposite of what the metaphor means.",
}
_CLASSES = {
    "starter-two-term": {
        "literal": "This can be plainly true, with no figure of speech.",
        "metaphor": "This is not literally true, but it says something: “{}”",
        "anomaly": "This is not literally true, and the key finds no point in the comparison.",
    },
    "starter-four-term": {
        "literal": "The pairs are from neighbouring domains, and in each “X is to Y”, {}",
        "metaphor": "The pairs are from distant domains, but in each “X is to Y”, {}",
        "anomaly": "In the first “X is to Y”, {} The second pair lacks that relation.",
    },
}

Item = dict[str, Any]
# The set, the model with its method, the share that it got right, and its answer in words.
Attempt = tuple[str, str, float, str]


def stored(name: str) -> pd.DataFrame:
    """Read one of the stored tables, with short model names."""
    # A token may be spelt "null" or "NA".
    table = stored_table(f"starter/{name}", keep_default_na=False, na_values=[""], dtype={"token": str})
    return table.assign(model=table["model"].map(short_name))


def starter_tasks() -> dict[str, list[Item]]:
    """Return the items of the three tasks: `labels`, `analogies` and `paraphrases`.

    An item has its `set`; `questions`, each with its `text`, `options`, `key` (the right option's index)
    and `feedback` on each wrong option; a `note` on the key; and `models`: for each model and method, its
    name, share right and answer.
    """
    questions = starter_questions()
    labellings = chain.from_iterable(_labellings(data) for data in SENTENCES)
    attempts = {"labels": labellings, "analogies": _solutions(), "paraphrases": _choices()}
    return {task: _with_attempts(items, attempts[task]) for task, items in questions.items()}


def starter_questions() -> dict[str, dict[str, Item]]:
    """Return each task's items by their set, with only their `questions` and their `note`."""
    two_term, four_term = (_triples(data).items() for data in SENTENCES)
    alternating = [item for pair in zip_longest(two_term, four_term) for item in pair if item]
    return {"labels": dict(alternating), "analogies": _analogies(), "paraphrases": _paraphrases()}


def starter_readings(data: str) -> list[Item]:
    """Return each set of a starter corpus, with its sentences and each model's reading of them.

    A reading is a perplexity and a list of [token, bits]. Bits are None for what is read but not scored.
    """
    sentences = {(row["set"], row["label"]): row for row in load_corpus(data).items.to_dict("records")}
    found: dict[tuple[str, str], dict[str, Item]] = {key: {} for key in sentences}
    for row in _of(stored("rq1_perplexity"), data):
        found[row["set"], row["label"]][row["model"]] = {"perplexity": row["perplexity"], "tokens": []}
    for row in _of(stored("tokens"), data):
        bits = None if pd.isna(row["surprisal"]) else round(row["surprisal"], 1)
        token = "" if pd.isna(row["token"]) else row["token"]
        found[row["set"], row["label"]][row["model"]]["tokens"].append([token, bits])
    sets: dict[str, list[Item]] = {}
    for (name, label), models in found.items():
        for reading in models.values():
            _add_context(reading["tokens"], sentences[name, label])
        sentence = {"label": label, "text": sentences[name, label]["sentence"], "models": models}
        sets.setdefault(name, []).append(sentence)
    return [{"set": name, "sentences": listed} for name, listed in sets.items()]


def _add_context(tokens: list[list[Any]], item: Item) -> None:
    """Put what an encoder read before its decoder's tokens, which are the target's and an end mark."""
    target = "".join(token for token, _ in tokens[:-1]).strip()
    sentence = item["sentence"]
    if target and target != sentence and sentence.endswith(target):
        context = sentence.removesuffix(target).strip() if pd.isna(item["context"]) else item["context"]
        tokens.insert(0, [context, None])


def _of(table: pd.DataFrame, data: str) -> list[Item]:
    return table[table["data"] == data].to_dict("records")


def _with_attempts(items: dict[str, Item], attempts: Iterator[Attempt]) -> list[Item]:
    """List the items, each with its `set` and with the `models` that attempted it."""
    listed: dict[str, Item] = {name: item | {"set": name, "models": []} for name, item in items.items()}
    for name, player, share, answer in attempts:
        listed[name]["models"].append([player, round(share, 4), answer])
    return list(listed.values())


def _shown_order(name: str) -> list[str]:
    return random.Random(name).sample(LABELS, len(LABELS))


def _triples(data: str) -> dict[str, Item]:
    """Make an item of each set, with a question on the class of each sentence."""
    sentences = load_corpus(data).items.set_index(["set", "label"])["sentence"]
    explanations = _explanations()

    def question(name: str, label: str) -> Item:
        reason = _CLASSES[data][label].format(explanations[name])
        return {
            "text": sentences[name, label],
            "options": LABELS,
            "key": LABELS.index(label),
            "feedback": ["" if one == label else reason for one in LABELS],
        }

    return {
        name: {"questions": [question(name, label) for label in _shown_order(name)], "note": ""}
        for name in sentences.index.unique("set")
    }


def _explanations() -> pd.Series:
    """Return, for each set, its metaphor's meaning or its analogy's relation."""
    return pd.read_csv(DATA / "starter" / "explanations.csv", index_col="set")["explanation"]


def _labellings(data: str) -> Iterator[Attempt]:
    """Yield how each model labelled each set: by ranking its perplexities, and when asked."""
    scores = stored("rq1_perplexity").query("data == @data")
    for (model, name), rows in scores.groupby(["model", "set"], sort=False):
        ranked = [label for _, label in sorted(zip(rows["perplexity"], rows["label"], strict=True))]
        given = dict(zip(ranked, LABELS, strict=True))
        share = sum(label == guess for label, guess in given.items()) / len(LABELS)
        yield name, f"{model}, perplexity", share, ", ".join(given[label] for label in _shown_order(name))
    answers = stored("rq1_identification").query("data == @data")
    for (model, method, name), rows in answers.groupby(["model", "method", "set"], sort=False):
        hits = [a == b for a, b in zip("".join(rows["gold"]), "".join(rows["given"]), strict=True)]
        words = f"{sum(hits)} of {len(hits)} labels right, over {len(rows)} orders"
        yield name, f"{model}, {_METHODS[method]}", sum(hits) / len(hits), words


def _analogies() -> dict[str, Item]:
    """Make an item of each analogy, with one question."""
    explanations, items = _explanations(), {}
    for name, rows in load_corpus("starter-analogies").items.groupby("set", sort=False):
        question = {
            "text": f"{rows['context'].iloc[0]} what…",
            "options": list(rows["target"]),
            "key": list(rows["correct"]).index(True),
            "feedback": [
                "" if right else f"In the key's “X is to Y”, {explanations[name]} Not so in “{pair}”."
                for pair, right in zip(rows["target"], rows["correct"], strict=True)
            ],
        }
        note = f"The key's class for this analogy: {rows['kind'].iloc[0]}."
        items[name] = {"questions": [question], "note": note}
    return items


def _solutions() -> Iterator[Attempt]:
    """Yield how each model solved each analogy: by perplexity, and when asked."""
    options = load_corpus("starter-analogies").items.set_index(["set", "option"])
    for (model, name), rows in stored("rq2_perplexity").groupby(["model", "set"], sort=False):
        scored = zip(rows["perplexity"], rows["option"], strict=True)
        # As in the chapter, a tie goes against the correct option.
        _, correct, option = min((score, options["correct"][name, n], n) for score, n in scored)
        yield name, f"{model}, perplexity", float(correct), options["target"][name, option]
    answers = stored("rq2_choice").query("method != 'perplexity'")
    for (model, method, name), rows in answers.groupby(["model", "method", "set"], sort=False):
        words = f"right with the answer in {rows['correct'].sum()} of {len(rows)} positions"
        yield name, f"{model}, {_METHODS[method]}", float(rows["correct"].mean()), words


def _paraphrases() -> dict[str, Item]:
    """Make an item of each metaphor, with one question on its best paraphrase."""
    items = {}
    for row in load_corpus("starter-paraphrases").items.to_dict("records"):
        scores = [row[f"score_{letter}"] for letter in LETTERS]
        question = {
            "text": row["statement"],
            "options": [row[f"option_{letter}"] for letter in LETTERS],
            "key": scores.index(max(scores)),
            "feedback": [_GRADES[score] for score in scores],
        }
        note = f"In order, the options are graded {', '.join(map(str, scores))}. The best gets 4."
        items[row["set"]] = {"questions": [question], "note": note}
    return items


def _choices() -> Iterator[Attempt]:
    """Yield the paraphrase that each model chose, with a rationale and without."""
    items = load_corpus("starter-paraphrases").items.set_index("set")
    for row in stored("cot_paraphrase").query("condition in @_PROMPTS").to_dict("records"):
        player = f"{row['model']}, {_PROMPTS[row['condition']]}, {_METHODS[row['method']]}"
        words = items.loc[row["set"]].get(f"option_{row['letter']}", "no readable answer")
        yield row["set"], player, float(row["score"] == len(LETTERS)), words

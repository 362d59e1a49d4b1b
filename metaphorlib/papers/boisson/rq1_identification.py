"""RQ1 by prompting: shown a set's sentences in every order, can a model say which is which?

Trials have a row per method, set and order. `gold` holds the initials of the true labels in the
order shown ("MLA"), and `given` the model's, with "?" where none could be read. The columns that
follow are described in `asking`.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import LABELS, Corpus, whole_texts
from metaphorlib.corpora.published import AUTHORS_CLASSES
from metaphorlib.models.base import Model
from metaphorlib.papers.boisson import recorded
from metaphorlib.stats.clustered import cluster_permutation_test, clustered_proportion
from metaphorlib.stats.estimates import Estimate, proportion
from metaphorlib.studies import asking, choice
from metaphorlib.studies.answers import UNREAD, read_labels
from metaphorlib.studies.contract import Storage, Study, summary_of
from metaphorlib.studies.wordings import Wording, load_wording

INITIALS = {label[0].upper(): label for label in LABELS}
CONFUSIONS = ("LM", "MA", "LA")

_COLUMNS = ["method", "set", "gold", "given", *asking.ANSWER_COLUMNS]
_WORDING = {"LM": "pair", "LMA": "triple"}
# Many models explain each label before they give the next. They need this much to reach the last.
_BUDGET = {"LM": 64, "LMA": 128}


def trials(
    model: Model, corpus: Corpus, parameters: asking.Asking, wording: Wording | None = None
) -> pd.DataFrame:
    """Ask for the labels in free text and, of a local model, by a forced choice among their sequences."""
    classes = "".join(initial for initial, label in INITIALS.items() if label in set(corpus.items["label"]))
    wording = (wording or load_wording("rq1_identification", parameters.prompts))[_WORDING[classes]]
    sequences = ["".join(order) for order in permutations(classes)]
    shown = _every_order(corpus, sequences)
    texts = [
        wording["text"].format(sentences=asking.numbered_list(sentences)) for sentences in shown["sentences"]
    ]
    request = parameters.request(texts, wording["cue"], _BUDGET[classes])
    legal = {_in_words(sequence, wording): sequence for sequence in sequences}
    answers = asking.ask_model(model, corpus, shown, request, lambda _: legal, _read)
    return answers.rename(columns={"chosen": "given"}).reindex(columns=_COLUMNS)


def recorded_trials(model_id: str, corpus: Corpus, parameters: asking.Asking) -> pd.DataFrame:
    """The authors' released answers. Where the corpus withholds its sentences, no text is kept."""
    withheld = (corpus.items["sentence"] == "").all()
    rows = []
    for name, record in recorded.identification(model_id, corpus):
        row = {
            "method": "generated",
            "set": name,
            "gold": "".join(AUTHORS_CLASSES[number][0].upper() for number in record.gold),
            "given": read_labels(record.answer, record.sentences),
        }
        rows.append(row if withheld else row | {"prompt": record.prompt, "answer": record.answer})
    return pd.DataFrame(rows).reindex(columns=_COLUMNS)


def by_sentence(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per sentence shown, with its `gold` and `given` initials and whether they agree."""
    split = trials[["method", "set"]].assign(gold=trials["gold"].map(list), given=trials["given"].map(list))
    rows = split.explode(["gold", "given"], ignore_index=True)
    unread = rows["given"] == UNREAD
    correct = asking.mask_missing(rows["gold"] == rows["given"], unread & (rows["method"] == "forced"))
    return rows.assign(parsed=~unread, correct=correct)


def confusions(sentences: pd.DataFrame, pair: str) -> int:
    """How many sentences of one class in `pair` were given the other's label, in either direction."""
    return int((sentences["gold"] + sentences["given"]).isin([pair, pair[::-1]]).sum())


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """For each method, per sentence and with the set as the unit:

    accuracy, accuracy_parsed
        Unparsed sentences count as wrong in the first and are left out of the second. A missing forced
        choice is left out of both. For "all" and each class; "all" is tested against `chance`.
    accuracy_pooled
        The paper's convention: `accuracy_parsed`, with every label as an independent trial.
    unparsed, cut_off, refused, null
        The share of sentences with no label, and the shares of answers that ended in these ways.
    confusions
        For LM, MA and LA: a count, out of the `n` labels that were read.
    sequence
        The share of answers with each legal sequence of labels, tested against a model that goes
        by content, and of those that are "illegal" (a label used twice, say) or "incomplete".
    """
    return summary_of(
        (method, *row)
        for method, rows in trials.groupby("method", sort=False)
        for row in (
            *_accuracies(by_sentence(rows)),
            *asking.ending_shares(rows),
            *_sequence_shares(rows, forced=method == "forced"),
        )
    )


def _read(text: str, row: Any, cut_off: bool) -> str:
    return read_labels(text, row.sentences, cut_off=cut_off)


def _accuracies(sentences: pd.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    parsed, chance = sentences[sentences["parsed"]], 1 / sentences["gold"].nunique()
    for measure, rows in (("accuracy", sentences), ("accuracy_parsed", parsed)):
        yield "all", measure, asking.accuracy_by_set(rows, chance)
        for initial, label in INITIALS.items():
            if len(of_class := rows[rows["gold"] == initial]):
                yield label, measure, asking.accuracy_by_set(of_class)
    yield "all", "accuracy_pooled", proportion(parsed["correct"], chance)
    yield "all", "chance", Estimate(chance, n=sentences["set"].nunique())
    yield "all", "unparsed", clustered_proportion(~sentences["parsed"], sentences["set"])
    for pair in CONFUSIONS:
        if set(pair) <= set(sentences["gold"]):
            yield pair, "confusions", Estimate(confusions(sentences, pair), n=len(parsed))


def _sequence_shares(trials: pd.DataFrame, forced: bool = False) -> Iterator[tuple[str, str, Estimate]]:
    sequences = sorted(set(trials["gold"]))
    if forced:
        trials = trials[~trials["given"].str.contains(UNREAD, regex=False)]
    for sequence in sequences:
        # A model that goes by content could as well have given each sentence its label in another order.
        hits = pd.concat([trials["given"] == "".join(order) for order in permutations(sequence)], axis=1)
        yield sequence, "sequence", cluster_permutation_test(hits, trials["set"])
    incomplete = trials["given"].str.contains(UNREAD, regex=False)
    legal = trials["given"].map(sorted) == trials["gold"].map(sorted)
    yield "illegal", "sequence", clustered_proportion(~legal & ~incomplete, trials["set"])
    yield "incomplete", "sequence", clustered_proportion(incomplete, trials["set"])


def _every_order(corpus: Corpus, sequences: list[str]) -> pd.DataFrame:
    sentence_of = dict(
        zip(corpus.items.set_index(["set", "label"]).index, whole_texts(corpus.items), strict=True)
    )
    rows = [
        (name, gold, [sentence_of[name, INITIALS[initial]] for initial in gold])
        for name in corpus.items["set"].unique()
        for gold in sequences
    ]
    return pd.DataFrame(rows, columns=["set", "gold", "sentences"])


def _in_words(sequence: str, wording: Wording) -> str:
    """A whole answer, to follow the cue. All hold the same words, so none wins by being shorter."""
    cues = ["", *("\n" + wording["next_cue"].format(number=number) for number in range(2, len(sequence) + 1))]
    return "".join(
        f"{cue} {wording['labels'][initial]}." for cue, initial in zip(cues, sequence, strict=True)
    )


def _outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    sentences = by_sentence(trials)
    return choice.accuracy_outcomes(sentences.assign(label=sentences["gold"].map(INITIALS)))


STUDY = Study(
    kind="sentences",
    needs="generate",
    data=("cardillo", "jankowiak"),
    starter=("starter-two-term", "starter-four-term"),
    recording="identification",
    trials=trials,
    recorded_trials=recorded_trials,
    summarise=summarise,
    parameters=asking.Asking,
    materials=lambda corpus, parameters, _: {
        "wording": load_wording("rq1_identification", parameters.prompts)
    },
    outcomes=_outcomes,
    notes=asking.english_notes,
    storage=Storage(
        "rq1_identification",
        ("set", "method", "gold"),
        ("given", "probability", "finish"),
        lambda numbers, _: numbers.reindex(columns=_COLUMNS),
    ),
)

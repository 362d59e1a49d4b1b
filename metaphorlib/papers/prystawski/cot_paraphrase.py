"""Does a rationale help a model to choose a metaphor's best paraphrase?

Trials have a row per metaphor, `condition` and `method` (generated or forced): `set`, `statement`,
`familiarity`, `best_letter` and `best` (paraphrase); `order` (of the worked examples; missing if recorded);
`response`; and `letter`, `chosen` and `score` (1-4), which are missing if the response names no option.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import LETTERS, Corpus
from metaphorlib.corpora.download import fetch, manifest
from metaphorlib.corpora.shots import best_letter, load_shots
from metaphorlib.errors import MetaphorlibError, UnsupportedError
from metaphorlib.models.base import Model
from metaphorlib.models.messages import Answer, Prompt, Sampling, split_thoughts
from metaphorlib.papers.prystawski.prompts import (
    DIRECT,
    WORDING,
    ParaphraseParameters,
    build_prompts,
    chosen_conditions,
    deal_orders,
    left_out,
)
from metaphorlib.papers.prystawski.summary import summarise
from metaphorlib.studies import asking
from metaphorlib.studies.answers import only_weighed
from metaphorlib.studies.asking import USAGE_COLUMNS
from metaphorlib.studies.contract import Storage, Study, outcomes_of
from metaphorlib.studies.wordings import Wording, load_wording

# A letter needs its bracket or full stop, or "the answer is because" would count as b.
_LETTER_AFTER_CUE = re.compile(r"""the (?:answer is|speaker is saying)[\s:*("“]+([a-d])[).]""", re.IGNORECASE)
_BARE_LETTER = re.compile(r"(?:\A|the answer is\b)[\s:*(]*([a-d])(?:[).]|\**\s*\Z)", re.IGNORECASE)
_CUE = re.compile(r"the (?:answer is|speaker is saying)\b", re.IGNORECASE)
_OR_ANOTHER = re.compile(r"[).]?,? or \(?[a-d]\b", re.IGNORECASE)
# A reply that breaks off in the list of options, or at an "a" that may be an article.
_UNFINISHED = re.compile(r"[aA][).][^\n]*\n\(?[bB][).]|a\s*\Z")


def read_letter(response: str, *, cut_off: bool = False) -> str | None:
    """Return the option that a response names after "the answer is" or "the speaker is saying", or first.

    A response that wavers between two names none. One that was `cut_off` must have stated its choice.
    """
    answer = split_thoughts(response).answer
    place = _place_of_letter(answer)
    if place is None or _OR_ANOTHER.match(answer, place + 1):
        return None
    if cut_off and (_UNFINISHED.match(answer, place) or only_weighed(answer, place, place + 2)):
        return None
    return answer[place].lower()


def forced_answers(response: str, condition: str, wording: Wording = WORDING) -> list[str]:
    """The four ways to finish a response: the model's own rationale, up to its choice, and each letter.

    The letters are written as the model wrote its own. A bracket that it would never write is so unlikely
    that it would decide the choice.
    """
    letters, closing = list(LETTERS), ")"
    if (place := _place_of_letter(response)) is not None:
        lead, own, after = response[:place], response[place], response[place + 1 : place + 2]
        letters = [letter.upper() for letter in letters] if own.isupper() else letters
        closing = after if after in (")", ".") else ""
    elif condition in DIRECT:
        lead = ""
    elif cue := _CUE.search(response):
        lead = f"{response[: cue.end()]} "
    else:
        lead = f"{response.rstrip()}\n{wording['rationale_cue']} "
    gap = " " if condition in DIRECT else "\n\n"
    return [f"{gap}{lead.lstrip()}{letter}{closing}" for letter in letters]


def materials(corpus: Corpus, parameters: ParaphraseParameters, encoding: str | None) -> dict[str, Any]:
    """The wording, and the worked examples once the conditions are known to be among their rationales."""
    shots = load_shots(corpus.origin, parameters.rationales, encoding)
    chosen_conditions(parameters, shots)
    return {"shots": shots, "wording": load_wording("cot_paraphrase", parameters.prompts)}


def live_trials(
    model: Model,
    corpus: Corpus,
    parameters: ParaphraseParameters,
    shots: pd.DataFrame | None = None,
    wording: Wording = WORDING,
) -> pd.DataFrame:
    """Ask a model about every usable metaphor in each condition, and force a choice where it allows."""
    model.require("generate")
    shots = load_shots(corpus.origin, parameters.rationales) if shots is None else shots
    conditions = chosen_conditions(parameters, shots)
    skipped = left_out(corpus, shots)
    items = corpus.items[~corpus.items["set"].isin(skipped)]
    if items.empty:
        name, reason = next(iter(skipped.items()))
        raise MetaphorlibError(f"{corpus.title} has no usable metaphor: set {name} is left out as {reason}.")
    prompts = {
        condition: build_prompts(items, shots, condition, parameters, wording) for condition in conditions
    }
    _check_fit(model, parameters, partial(build_prompts, items, shots, wording=wording), conditions)

    items = items.assign(order=deal_orders(list(items["set"]), parameters))
    stop = [wording["separator"]]
    sampling = Sampling.checked(parameters.max_new_tokens, parameters.temperature, parameters.seed, stop)
    rows: list[dict[str, Any]] = []
    for condition, texts in prompts.items():
        request = [Prompt(text, chat=False) for text in texts], sampling
        rows += _ask(model, corpus, items, request, condition, wording)
    return _frame(rows)


def recorded_trials(model_id: str, corpus: Corpus, parameters: ParaphraseParameters) -> pd.DataFrame:
    """Parse the authors' released responses. As in the paper, the metaphor with no paraphrases counts."""
    if corpus.name != "katz":
        raise MetaphorlibError(f"{model_id} was recorded on the Katz test split only, not {corpus.title}.")
    if fixed := sorted(parameters.changed().keys() & {"shots", "temperature", "rationales"}):
        raise MetaphorlibError(
            f"Recorded responses have fixed settings. Leave out {', '.join(fixed)}, or use a live model."
        )
    files = manifest().query("kind == 'paraphrase' and model == @model_id").set_index("condition")["path"]
    if files.empty:
        raise MetaphorlibError(f"The authors released no paraphrase responses of {model_id}.")
    rows = []
    for condition in chosen_conditions(parameters):
        released = pd.read_csv(fetch(files[condition]), dtype=str, keep_default_na=False)
        responses = released["model_response"].set_axis(released["Type"] + " " + released["ID"])
        for item in corpus.items.to_dict("records"):
            response = responses[item["set"]]
            rows.append(_trial(item, condition, "generated", response, read_letter(response)))
    return _frame(rows)


def _ask(
    model: Model,
    corpus: Corpus,
    items: pd.DataFrame,
    request: tuple[list[Prompt], Sampling],
    condition: str,
    wording: Wording,
) -> Iterator[dict[str, Any]]:
    def legal(answer: Answer) -> dict[str, str]:
        return dict(zip(forced_answers(answer.text, condition, wording), LETTERS, strict=True))

    def read(text: str, _: Any, cut_off: bool) -> str | None:
        return read_letter(text, cut_off=cut_off)

    answers = asking.ask_model(model, corpus, items, request, legal, read)
    for row in answers.to_dict("records"):
        letter = row["chosen"] if pd.notna(row["chosen"]) else None
        yield _trial(row, condition, row["method"], row["answer"], letter) | {
            name: row[name] for name in USAGE_COLUMNS
        }


def _place_of_letter(response: str) -> int | None:
    match = _LETTER_AFTER_CUE.search(response) or _BARE_LETTER.search(response)
    return match.start(1) if match else None


def _trial(
    item: dict[str, Any], condition: str, method: str, response: str, letter: str | None
) -> dict[str, Any]:
    best = best_letter(item)
    return {
        "set": item["set"],
        "condition": condition,
        "method": method,
        "statement": item["statement"],
        "familiarity": item["familiarity"],
        "best_letter": best,
        "best": item[f"option_{best}"],
        "order": item.get("order"),
        "response": response.strip(),
        "letter": letter,
        "chosen": letter and item[f"option_{letter}"],
        "score": letter and item[f"score_{letter}"],
    } | dict.fromkeys(USAGE_COLUMNS)


def _restored(numbers: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    items = {item["set"]: item for item in corpus.items.to_dict("records")}
    return _frame(
        [
            _trial(items[row.set], row.condition, row.method, "", row.letter)
            | {"response": None, "score": row.score, "finish": row.finish}
            for row in numbers.astype(object).where(numbers.notna(), None).itertuples()
        ]
    )


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    types = {"order": "Int64", "letter": "str", "chosen": "str", "score": float, "familiarity": float}
    return pd.DataFrame(rows).astype(types | USAGE_COLUMNS)


def _check_fit(
    model: Any, parameters: ParaphraseParameters, build: Callable[..., list[str]], conditions: list[str]
) -> None:
    """Refuse prompts that overflow a local model's context, before any is answered."""
    if "choose" not in model.abilities:
        return

    def needed(count: int, measure: Callable[[str], int] = model.count_tokens) -> int:
        fewer = parameters.model_copy(update={"shots": count})
        prompts = (prompt for name in conditions for prompt in build(name, fewer))
        return max(map(measure, prompts)) + parameters.max_new_tokens + measure(forced_answers("", "qud")[0])

    # A text has no more tokens than bytes, and counting those spares a cached run the tokenizer.
    if needed(parameters.shots, lambda text: len(text.encode())) <= model.context_length:
        return
    if (tokens := needed(parameters.shots)) <= model.context_length:
        return
    fitting = next((k for k in range(parameters.shots - 1, 0, -1) if needed(k) <= model.context_length), 0)
    remedy = (
        f"{fitting} would fit: set the parameter shots to {fitting} (-p shots {fitting})."
        if fitting
        else "Not even one would fit: shorten the texts, lower max_new_tokens or use another model."
    )
    raise UnsupportedError(
        f"With {parameters.shots} shots, the longest prompt and its answer need {tokens:,} tokens, "
        f"but {model.name} reads at most {model.context_length:,}. {remedy}"
    )


STUDY = Study(
    kind="paraphrases",
    needs="generate",
    data=("katz",),
    starter=("starter-paraphrases",),
    recording="paraphrase",
    trials=live_trials,
    recorded_trials=recorded_trials,
    summarise=summarise,
    parameters=ParaphraseParameters,
    materials=materials,
    outcomes=lambda trials: outcomes_of(trials, "appropriateness", "score", "condition"),
    notes=asking.english_notes,
    storage=Storage(
        "cot_paraphrase", ("set", "condition", "method"), ("letter", "score", "finish"), _restored
    ),
)

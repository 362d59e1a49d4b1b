"""What a reader must know about a run: notices at the top of its page, and provenance at the end."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from metaphorlib.corpora.corpus import Corpus
from metaphorlib.models.messages import PROMPT_CUT
from metaphorlib.page.output import emit, html_text
from metaphorlib.page.prose import boxed, fill, listed, warn
from metaphorlib.page.tables import browse
from metaphorlib.studies.run import Run

FEW = 20
FELL_BACK = (
    "**The published corpora could not be downloaded**, so this page uses the starter sets. "
    "Build again with a network, or with `METAPHORLIB_MIRROR` set."
)
_UNCHECKED = (
    "**Stored numbers, with no live check.** This page's trials were computed for the book's full edition. "
    "The model is too large a download for the default one, so it has not run here, and the steps that need "
    "it are skipped. To run it, give `metaphorlib run` the model's name without `stored:`."
)
_TEXTS = ["sentence", "statement", "question", "rationale", "prompt", "answer", "response"]
_MODEL_FACTS = {
    "architecture": "Architecture",
    "size": "Parameters",
    "revision": "Revision",
    "precision": "Precision",
    "device": "Device",
    "path": "Path",
    "context_length": "Context length",
    "server": "Server",
    "answered_by": "Answered by",
}
_SERVED = {
    "chat": "**On a server.** Each prompt, worked examples included, went as a message that the server wraps "
    "in its own template.",
    "completions": "**On a server.** The server tokenises each text, and may wrap a prompt in a template. "
    "Where a first word is scored, it follows the server's start token or, if there is none, a line break. "
    "So these perplexities and answers are not comparable with a local run's.",
}
_OUTPUTS = {
    "live": "computed by this book",
    "recorded": "released by the authors",
    "stored": "computed for the book's full edition, and stored with the library",
}
_ORIGINS = {"published": "published", "starter": "model-written and model-labelled", "user": "your own file"}


def opening(run: Run, trials: pd.DataFrame | None = None) -> None:
    """Name the run, and say what limits it, such as a sample, and what was assumed in reading its data."""
    heading = f"This run: {run.label}"
    emit(f"<h3>{html_text(heading)}</h3>", "<!-- The page's title names the run. -->", heading)
    checked = run.live_check()
    notices = list(_notices(run, checked))
    notes = [(corpus.title, note) for corpus in run.corpora for note in corpus.notes]
    notes += run.notes(trials)
    if notes:
        notices.append(
            "\n".join(fill("- *{title}.* {note}", title=title, note=note) for title, note in notes)
        )
    if notices:
        check_failed = len(checked) > 0 and not checked["agrees"].all()
        boxed("\n\n".join(notices), "warning" if run.fell_back or check_failed else "note")
    licences(run.corpora)


def licences(corpora: Iterable[Corpus]) -> None:
    """Name the corpora on this page that are for non-commercial use only. The site's footer repeats them."""
    spans = [
        f'<span class="ml-non-commercial">{html_text(f"{corpus.title} ({corpus.licence})")}</span>'
        for corpus in corpora
        if re.search(r"\bNC\b|non-?commercial", corpus.licence, flags=re.IGNORECASE)
    ]
    if spans:
        markup = f'<p class="ml-licence">For non-commercial use only: this page quotes {listed(spans)}.</p>'
        emit(markup, markup, "This page quotes corpora that are for non-commercial use only.")


def few_sets(count: int) -> None:
    """Warn if a corpus has too few sets for its tests to show much."""
    if count < FEW:
        sets, risk = f"{count} set{'' if count == 1 else 's'}", "a test can miss even a large effect"
        warn(f"With only {sets} from a corpus, {risk}, and an interval may be missing.")


def provenance(run: Run, trials: pd.DataFrame | None = None) -> None:
    """Show what produced the page: model, data with licence and citation, settings, tokens and versions."""
    facts = list(_facts(run, pd.DataFrame() if trials is None else trials))
    rows = "".join(f"<dt>{html_text(name)}</dt><dd>{html_text(value)}</dd>" for name, value in facts)
    markup = f'<dl class="ml-provenance">{rows}</dl>'
    emit(markup, markup, "\n".join(f"{name}: {value}" for name, value in facts))
    _show_checked_trials(run)


def _notices(run: Run, checked: pd.DataFrame) -> Iterator[str]:
    """Yield a paragraph of Markdown for each thing that limits the run, given its live check."""
    if run.stored_only:
        yield _UNCHECKED
    elif len(checked):
        yield _stored_notice(checked)
    if run.fell_back:
        yield FELL_BACK
    if any(corpus.origin == "starter" for corpus in run.corpora):
        yield (
            "**Starter data.** These stimuli are model-written and model-labelled. "
            "Results on them cannot be compared with the papers'."
        )
    samples = [
        f"{one.sets:,} of {one.total_sets:,} sets in {one.title}" for one in run.corpora if one.sampled
    ]
    if samples:
        yield fill("**A seeded sample:** {samples}.", samples=listed(samples))
    if run.recorded:
        yield "**Recorded outputs.** No model ran here: this page analyses what the authors released."
    if quantize := run.provenance()["options"].get("quantize"):
        yield fill(
            "**Quantised to {bits} bits.** Scores and answers can differ from the full-precision model's.",
            bits=quantize.removesuffix("bit"),
        )
    elif (precision := run.provenance().get("precision", "")).startswith("saved"):
        yield fill("**Quantised weights** ({how}). The full-precision model can differ.", how=precision)
    if "server" in run.provenance():
        yield f"{_SERVED[run.model.options.endpoint]} {_who_answered(run.provenance())}"


def _who_answered(known: dict[str, Any]) -> str:
    if "answered_by" not in known:
        return "Which model answered is not recorded."
    sentence = fill("The server says that **{model}** answered.", model=known["answered_by"])
    if known.get("some_unnamed"):
        sentence += " Some outputs were cached without a model's name, and may be another model's."
    return sentence


def _facts(run: Run, trials: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield each line of the provenance, as a name and a value."""
    known = run.provenance()
    yield "Run", run.id
    yield "Model", known["model"]
    yield "Outputs", _OUTPUTS[known["source"]]
    for key, name in _MODEL_FACTS.items():
        if value := known.get(key):
            yield name, f"{value:,}" if isinstance(value, int) else str(value)
    for corpus in run.corpora:
        extent = f"{corpus.sets:,} of {corpus.total_sets:,} sets, checksum {corpus.digest}"
        parts = [f"{corpus.title} ({_ORIGINS[corpus.origin]}): {extent}", corpus.citation]
        parts.append(corpus.licence and f"Licence: {corpus.licence}")
        yield "Data", " ".join(f"{part.rstrip('.')}." for part in parts if part)
    read_as = {name: value for name, value in run.reading.items() if name != "limit"}
    changed = known["options"] | known["parameters"] | read_as
    yield "Settings", ", ".join(f"{name} = {value!r}" for name, value in changed.items()) or "the defaults"
    tokens = trials.reindex(columns=["prompt_tokens", "completion_tokens"]).astype(float).sum()
    if tokens.any():
        yield "Tokens", f"{tokens.iloc[0]:,.0f} in prompts, {tokens.iloc[1]:,.0f} in answers"
    named = set(re.findall(r"\w+", " ".join(trials.get("omitted", pd.Series()).dropna())))
    if omitted := sorted(named - {PROMPT_CUT}):
        yield "Omitted settings", f"{listed(omitted)}, left out or changed to suit the server"
    yield "Versions", ", ".join(f"{package} {version}" for package, version in known["versions"].items())


def _stored_notice(checked: pd.DataFrame) -> str:
    """Say in Markdown where the page's numbers come from, and how `Run.live_check` went."""
    text = "**Stored numbers.** This page's trials were computed for the book's full edition. "
    if "finish" in checked:
        text += "Written answers quote the stimuli, so only what was read from them is stored. "
    if differing := int((~checked["agrees"]).sum()):
        text += (
            "\n\n**The live check failed.** The model ran again here on {sets} sets, and {differing} of "
            "those {trials} trials came out otherwise than stored. Another processor can tip a near tie; "
            "more than that means that the stored numbers do not describe this model on this machine. "
            "`metaphorlib build --full` computes them afresh. "
        )
    else:
        text += "The model ran again here on {sets} sets, and all {trials} of those trials agree. "
    sets = checked.groupby(["data", "set"]).ngroups
    text += "The checked trials are listed in full under *Provenance*."
    return fill(text, sets=sets, trials=len(checked), differing=differing)


def _show_checked_trials(run: Run) -> None:
    """List the trials of a run's live check, if it has one, with any that disagree first."""
    checked, storage = run.live_check(), run.study.storage
    if storage and len(checked):
        outputs = [name for output in storage.outputs for name in (output, f"stored {output}")]
        texts = [name for name in _TEXTS if name in checked]
        shown = checked.sort_values("agrees", kind="stable")[
            ["data", *storage.keys, "agrees", *outputs, *texts]
        ]
        whole = [name for name in shown if name.removeprefix("stored ") in ("position", "chosen", "score")]
        browse(shown, "The live check", ["agrees"], texts, dict.fromkeys(whole, "{:.0f}"))

"""What a page that is drawn from stored numbers says of them, and of its live check."""

import pandas as pd

from metaphorlib.page.prose import fill
from metaphorlib.page.tables import browse
from metaphorlib.studies.run import Run

UNCHECKED = (
    "**Stored numbers, with no live check.** This page's trials were computed for the book's full edition. "
    "The model is too large a download for the default one, so it has not run here, and the steps that need "
    "it are skipped. To run it, give `metaphorlib run` the model's name without `stored:`."
)
_TEXTS = ["sentence", "statement", "question", "rationale", "prompt", "answer", "response"]


def stored_notice(checked: pd.DataFrame) -> str:
    """Markdown that says where the page's numbers come from, and how `Run.live_check` went."""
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


def show_checked_trials(run: Run) -> None:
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

"""What a page says and shows when its model thought before it answered."""

import pandas as pd

from metaphorlib.page.prose import warn
from metaphorlib.page.tables import browse

_SHOWN = ["data", "set", "condition", "gold", "position", "finish", "thoughts", "answer", "response"]


def show_thoughts(trials: pd.DataFrame) -> None:
    """Say how many written answers followed thoughts, and list those that can be read."""
    written = trials[trials["method"] == "generated"]
    if "thoughts" not in written or written["thoughts"].isna().all():
        return
    thought = written.dropna(subset="thoughts")
    readable = thought[thought["thoughts"] != ""]
    text = (
        "**The model thought first** in {count:,} of {written:,} written answers. Only what follows is read."
    )
    if len(readable) < len(thought):
        text += " The server hid {hidden:,} of these thoughts."
    warn(text, count=len(thought), written=len(written), hidden=len(thought) - len(readable))
    if len(readable):
        shown = readable.filter(_SHOWN)
        details = list(shown.filter(["thoughts", "answer", "response"]))
        browse(shown, "The model's thoughts", ["finish"], details, {"position": "{:.0f}"})

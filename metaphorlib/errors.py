"""Errors whose message is meant for the user, and needs no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MetaphorlibError(Exception):
    """A problem that the user can mend. The message says what it is and what to do."""


class DownloadError(MetaphorlibError):
    """A published file could be neither downloaded nor found in the mirror."""


class UnsupportedError(MetaphorlibError):
    """The model is not able to do what was asked of it."""


class ItemError(MetaphorlibError):
    """One text cannot be processed. `index` is its place in the list that was passed."""

    def __init__(self, index: int, text: str, reason: str) -> None:
        super().__init__(index, text, reason)
        self.index, self.text, self.reason = index, text, reason

    def describe(self, item: str) -> str:
        excerpt = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        return f"{item} ({excerpt!r}) {self.reason}"

    def __str__(self) -> str:
        return self.describe(f"Item {self.index + 1}")


class PartialFailureError(ItemError):
    """A server failed on this item, and has been sent all the others."""


def unknown(what: str, name: str, known: Iterable[str]) -> MetaphorlibError:
    """Make the error for a misspelt name, with the likely one or else all of them."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1, cutoff=0.75)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
    return MetaphorlibError(f"Unknown {what} {name!r}. {advice}")

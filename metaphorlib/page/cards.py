"""An answer as a card: the question, the answer in words, and one figure with its interval."""

from collections.abc import Callable
from typing import NamedTuple

from metaphorlib.page.numbers import level
from metaphorlib.page.prose import say
from metaphorlib.stats.estimates import Estimate


class Card(NamedTuple):
    """`form` writes the estimate and its bounds. `units` says what was counted, with {n} for how many."""

    question: str
    answer: str
    estimate: Estimate
    form: Callable[[float], str]
    meaning: str
    units: str

    def show(self, evidence: str | None) -> None:
        """Show the card, with a link to the page `evidence` if one is named."""
        figure, low, high = map(self.form, self.estimate[:3])
        units = self.units.format(n=self.estimate.n)
        interval = f"{level(self.estimate.level)} interval {low} to {high}, over {units}"
        text = "**{question}**\n\n{answer}\n\n> **{figure}** {meaning}\n>\n> {interval}"
        if evidence:
            text += f"\n\n{{doc}}`See the evidence </chapters/{evidence}>`"
        words = {"question": self.question, "answer": self.answer, "meaning": self.meaning}
        say(f'<div class="ml-finding">\n\n{text}\n\n</div>', figure=figure, interval=interval, **words)

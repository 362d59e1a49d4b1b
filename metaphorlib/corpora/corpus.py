"""A corpus: its items and where they come from."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

LABELS = ("literal", "metaphor", "anomaly")
LETTERS = "abcd"

Kind = Literal["sentences", "analogies", "paraphrases"]
Origin = Literal["published", "starter", "user"]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Stimuli in sets, with their source.

    `items` has one schema for each `kind`. `set` is always text.

    sentences
        A row per sentence: `set`, `label`, `sentence`, `rating` (human figurativeness, or NaN), and
        `context` and `target` (the halves for an encoder-decoder; missing in a two-term sentence
        whose file does not give them).
    analogies
        A row per option, five to a set: `set`, `kind` (the question's class, literal or metaphor),
        `option` (1-5), `correct`, `label` (`kind` if correct, else anomaly), the terms `a`, `b`,
        `c`, `d`, `sentence`, `context` and `target`.
    paraphrases
        A row per metaphor: `set`, `statement`, `option_a` to `option_d` in presented order,
        `score_a` to `score_d` (4 is best) and `familiarity` (or NaN).
    """

    name: str
    title: str
    kind: Kind
    origin: Origin
    items: pd.DataFrame
    total_sets: int
    licence: str = ""
    citation: str = ""

    @property
    def sets(self) -> int:
        """How many sets are in `items`; fewer than `total_sets` in a sample."""
        return int(self.items["set"].nunique())

    @property
    def sampled(self) -> bool:
        """Whether any set is left out."""
        return self.sets < self.total_sets

    @property
    def digest(self) -> str:
        """A short checksum of the items."""
        return hashlib.sha256(self.items.to_csv(index=False, lineterminator="\n").encode()).hexdigest()[:12]

    def sample(self, limit: int | None) -> Self:
        """A fixed pseudo-random choice of whole sets. A larger sample contains every smaller one."""
        if limit is None:
            return self
        shuffled = sorted(self.items["set"].unique(), key=lambda name: hashlib.sha256(name.encode()).digest())
        return replace(
            self, items=self.items[self.items["set"].isin(shuffled[:limit])].reset_index(drop=True)
        )

"""A corpus: its items and where they come from."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

LABELS = ("literal", "metaphor", "anomaly")
LETTERS = "abcd"

Kind = Literal["sentences", "analogies", "paraphrases", "contrast", "choice"]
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
    contrast
        A row per sentence: `set`, `label` (any text), `sentence`, `context` and `target`; the `preceding`
        text and its `separator`; the `critical` word and its `offset` in the sentence. All but the first
        three may be missing. Sentences from a file with preceding text have those two columns as well.
    choice
        A row per option: `set`, `label`, `number` (the question's, from 1), `preceding`, `question`,
        `option` (from 1), `text` and `correct`.

    `extra` has the other columns of a user's file, in step with `items`. `notes` says what reading it
    changed or assumed. `scoring` has model options that hold for these stimuli unless the user sets them, as
    when a chapter keeps a paper's convention.
    """

    name: str
    title: str
    kind: Kind
    origin: Origin
    items: pd.DataFrame
    total_sets: int
    licence: str = ""
    citation: str = ""
    extra: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    scoring: dict[str, Any] = field(default_factory=dict)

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
        """A short checksum of the items, and in a contrast of the extra columns, which it analyses."""
        table = self.items
        if self.kind == "contrast":
            table = pd.concat([table, self.extra.sort_index(axis="columns")], axis="columns")
        return hashlib.sha256(table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()[:12]

    def sample(self, limit: int | None) -> Self:
        """A fixed pseudo-random choice of whole sets. A larger sample contains every smaller one."""
        if limit is None:
            return self
        shuffled = sorted(self.items["set"].unique(), key=lambda name: hashlib.sha256(name.encode()).digest())
        kept = self.items.index[self.items["set"].isin(shuffled[:limit])]
        items, extra = (table.reindex(kept).reset_index(drop=True) for table in (self.items, self.extra))
        return replace(self, items=items, extra=extra)

    def with_extra(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of results with the `extra` columns. One whose name is taken gets " (yours)" after it.

        Its rows are the items themselves, or name theirs in `item`. Otherwise each gets its set's values.
        """
        if self.extra.empty:
            return table
        extra = self.extra.rename(columns=lambda name: f"{name} (yours)" if name in table else name)
        if "item" in table or ("sentence" in table and len(table) == len(self.items)):
            return table.join(extra, on="item" if "item" in table else None)
        return table.join(extra.groupby(self.items["set"]).agg(_distinct), on="set")


def _distinct(values: pd.Series) -> object:
    return values.iloc[0] if values.nunique(dropna=False) == 1 else "; ".join(map(str, values))

"""The outputs that the papers' authors released, as a source of trials."""

from typing import Any

import pandas as pd

from metaphorlib.corpora import Corpus, load_corpus
from metaphorlib.corpora.download import manifest
from metaphorlib.corpora.published import withheld_green
from metaphorlib.errors import MetaphorlibError, unknown
from metaphorlib.papers.boisson.recorded import recorded_items
from metaphorlib.papers.printed import printed_models
from metaphorlib.studies.contract import Parameters
from metaphorlib.studies.method import Method
from metaphorlib.studies.sources import Kept


class Recording(Kept):
    """`recorded:ID`: all that was released of one model."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        files = manifest().query("model != ''")
        if self.id not in set(files["model"]):
            raise unknown("recorded model", self.id, sorted(set(files["model"])))
        self._files = files[files["model"] == self.id]
        self.architecture = printed_models().set_index("model").loc[self.id, "architecture"]

    def scored_items(self, corpus: Corpus) -> pd.DataFrame:
        """The corpus's items, with the `perplexity` that was released for each."""
        return recorded_items(self.id, corpus)

    def provenance(self) -> dict[str, Any]:
        return {"model": self.name, "source": "recorded", "architecture": self.architecture, "options": {}}

    def why_unable(self, method: Method) -> str | None:
        released = set(self.default_data(method)) & set(method.data)
        return None if released else f"The authors released no such outputs of {self.id}."

    def default_data(self, method: Method) -> list[str]:
        released = set(self._files.loc[self._files["kind"] == method.study.recording, "dataset"])
        withheld = ("green",) if method.study.kind == "sentences" else ()
        return [name for name in (*method.data, *withheld) if name in released]

    def corpus(self, method: Method, name: str, limit: int | None, **_: Any) -> Corpus:
        if name not in (released := self.default_data(method)):
            raise MetaphorlibError(f"{self.name} has such outputs on {', '.join(released)} only, not {name}.")
        return withheld_green().sample(limit) if name == "green" else load_corpus(name, limit=limit)

    def trials(self, method: Method, corpus: Corpus, parameters: Parameters, **_: Any) -> pd.DataFrame:
        if parameters.changed().get("prompts"):
            raise MetaphorlibError(
                "Recorded outputs have the authors' prompts. Use a live model for your own."
            )
        return method.recorded_trials(self.id, corpus, parameters)

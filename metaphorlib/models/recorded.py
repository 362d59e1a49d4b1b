"""A model that is known only through the outputs that a paper's authors released."""

from metaphorlib import printed
from metaphorlib.corpora.download import manifest
from metaphorlib.errors import UnsupportedError, unknown
from metaphorlib.models.base import Ability, Model
from metaphorlib.models.options import ModelOptions


class RecordedModel(Model):
    """`recorded:ID`. It answers nothing new: the studies read its trials from the released files."""

    def __init__(self, name: str, options: ModelOptions) -> None:
        super().__init__(name, options)
        self.id = name.removeprefix("recorded:")
        sources = manifest().query("model != ''")
        if self.id not in set(sources["model"]):
            raise unknown("recorded model", self.id, sorted(set(sources["model"])))
        self._files = sources[sources["model"] == self.id]
        self.architecture = printed.models().set_index("model").loc[self.id, "architecture"]

    def datasets(self, kind: str) -> list[str]:
        """The names of the data on which outputs of this kind were released."""
        return list(self._files.loc[self._files["kind"] == kind, "dataset"].unique())

    def require(self, ability: Ability) -> None:
        raise UnsupportedError(f"{self.name} has only the authors' released outputs, and takes no new text.")

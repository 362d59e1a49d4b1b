"""A faulty way to score with a masked model, kept so that the audit can show it. It is no model option."""

from functools import cached_property
from typing import Any

from metaphorlib.models.base import Model
from metaphorlib.models.local import LocalModel
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.tokens import Encoder, Ids


def bert_as_published() -> Model:
    """Return BERT with the fault that is in its released scores. It is for demonstration only."""
    return RetokenisingModel("google-bert/bert-base-cased")


class RetokenisingModel(LocalModel):
    """Turns each masked copy back into text, and tokenises that again.

    A word piece that follows the mask then comes back as the start of a word.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name, ModelOptions(masking="token"))

    def _identity(self, ability: str) -> dict[str, Any]:
        return super()._identity(ability) | {"retokenising": True}

    @cached_property
    def _encoder(self) -> Encoder:
        usual = super()._encoder
        return _RetokenisingEncoder(usual.tokenizer, usual.architecture, usual.limit, usual.options)


class _RetokenisingEncoder(Encoder):
    def _masked(self, ids: Ids, place: int, words: list[int | None]) -> Ids:
        pieces = self.tokenizer.convert_ids_to_tokens(super()._masked(ids, place, words)[1:-1])
        text = self.tokenizer.convert_tokens_to_string(pieces)
        return tuple(self.tokenizer(text, split_special_tokens=False)["input_ids"])

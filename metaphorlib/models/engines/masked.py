"""Masked models: one copy of the sentence for each token that is scored."""

from collections.abc import Iterator
from typing import Any

import torch

from metaphorlib.models.batching import equal_length_batches
from metaphorlib.models.engines.common import Engine, Logprobs, read_logprobs
from metaphorlib.models.tokens import Encoded, Ids


class MaskedEngine(Engine):
    """Right for any masked model."""

    @torch.inference_mode()
    def score(self, sequences: list[Encoded]) -> Iterator[Logprobs]:
        # Sorted, so that sentences which differ in one token meet, and share the copy that masks it.
        order = sorted(range(len(sequences)), key=lambda index: sequences[index].ids)
        costs = [len(sequences[index].ids) ** 2 for index in order]
        for group in equal_length_batches(costs, self.group_budget):
            yield self._score_group({order[place]: sequences[order[place]] for place in group})

    def _score_group(self, group: dict[int, Encoded]) -> Logprobs:
        tokens: dict[tuple[Ids, int], set[int]] = {}
        for sequence in group.values():
            for masked, place in zip(sequence.masked, sequence.scored, strict=True):
                tokens.setdefault((masked, place), set()).add(sequence.ids[place])
        copies = list(tokens)
        found: dict[tuple[Ids, int], dict[int, float]] = {}
        for batch in equal_length_batches([len(masked) for masked, _ in copies], self.budget):
            ids, places = zip(*(copies[copy] for copy in batch), strict=True)
            logits = self._logits(self._tensor(ids), torch.tensor(places))
            wanted = {
                copy: [(row, token) for token in tokens[copies[copy]]] for row, copy in enumerate(batch)
            }
            for copy, logprobs in read_logprobs(logits, wanted).items():
                found[copies[copy]] = dict(zip(tokens[copies[copy]], logprobs, strict=True))
        return {
            index: [
                found[masked, place][one.ids[place]]
                for masked, place in zip(one.masked, one.scored, strict=True)
            ]
            for index, one in group.items()
        }

    def _logits(self, ids: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        """The logits at one place in each row."""
        return self.network(input_ids=ids).logits[torch.arange(len(ids)), places]


class BertEngine(MaskedEngine):
    """After the last layer's attention only the masked place matters, so the rest is dropped there."""

    families = frozenset({"bert", "roberta", "xlm-roberta"})

    def _logits(self, ids: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        def narrow(_: Any, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            return tuple(state[torch.arange(len(ids)), places][:, None] for state in states)

        with self.network.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(narrow):
            return self.network(input_ids=ids).logits[:, 0]

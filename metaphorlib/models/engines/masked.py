"""Masked models: one copy of the sentence for each token that is scored."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from metaphorlib.models.batching import equal_length_batches
from metaphorlib.models.engines.common import Engine, Logprobs, read_logprobs
from metaphorlib.models.tokens import Encoded, Ids

# A masked copy of a sentence, and the place in it that is scored.
Copy = tuple[Ids, int]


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
        tokens: dict[Copy, set[int]] = {}
        for sequence in group.values():
            for masked, place in zip(sequence.masked, sequence.scored, strict=True):
                tokens.setdefault((masked, place), set()).add(sequence.ids[place])
        copies = list(tokens)
        found: dict[Copy, dict[int, float]] = {}
        for batch, logits in self._logits(copies):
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

    def _logits(self, copies: list[Copy]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """Batches of indices, with the logits at each of those copies' masked place."""
        for batch, ids, places in self._passes(copies):
            yield batch, self.network(input_ids=ids).logits[torch.arange(len(ids)), places]

    def _passes(self, copies: list[Copy]) -> Iterator[tuple[list[int], torch.Tensor, torch.Tensor]]:
        for batch in equal_length_batches([len(masked) for masked, _ in copies], self.budget):
            ids, places = zip(*(copies[copy] for copy in batch), strict=True)
            yield batch, self._tensor(ids), torch.tensor(places)


class BertEngine(MaskedEngine):
    """Skips what the first layer would repeat for each copy, and what the last would compute in vain."""

    families = frozenset({"bert", "roberta", "xlm-roberta"})

    def _logits(self, copies: list[Copy]) -> Iterator[tuple[list[int], torch.Tensor]]:
        # A pass has few masked places, so the large output head waits for those of many passes.
        read = [(batch, self._masked_states(ids, places)) for batch, ids, places in self._passes(copies)]
        head = self.network.cls if self.network.config.model_type == "bert" else self.network.lm_head
        order, states = [copy for batch, _ in read for copy in batch], torch.cat([part for _, part in read])
        for start in range(0, len(order), self.budget):
            yield order[start : start + self.budget], head(states[start : start + self.budget])

    def _masked_states(self, ids: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        layers = self.network.base_model.encoder.layer
        # Before any attention, a state depends only on its token and position.
        pairs = ids * ids.shape[1] + torch.arange(ids.shape[1], device=ids.device)
        _, first, inverse = np.unique(pairs.cpu().numpy().ravel(), return_index=True, return_inverse=True)

        def distinct(_: Any, states: tuple[torch.Tensor]) -> torch.Tensor:
            return states[0].flatten(0, 1)[first]

        def repeated(_: Any, __: Any, states: torch.Tensor) -> torch.Tensor:
            return states[inverse].unflatten(0, ids.shape)

        def masked_only(_: Any, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            return tuple(state[torch.arange(len(ids)), places][:, None] for state in states)

        with ExitStack() as hooks:
            attention = layers[0].attention.self
            for projection in (attention.query, attention.key, attention.value):
                hooks.enter_context(projection.register_forward_pre_hook(distinct))
                hooks.enter_context(projection.register_forward_hook(repeated))
            hooks.enter_context(layers[-1].attention.output.register_forward_pre_hook(masked_only))
            return self.network.base_model(input_ids=ids).last_hidden_state[:, 0]

"""Masked models: one copy of the sentence for each token that is scored."""

import threading
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from metaphorlib.models.batching import equal_length_batches, padded_batches
from metaphorlib.models.engines.common import Engine, Logprobs, read_logprobs
from metaphorlib.models.engines.packing import PackedLinear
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
        for group in padded_batches(costs, self.group_budget):
            yield self._score_group({order[place]: sequences[order[place]] for place in group})

    def _score_group(self, group: dict[int, Encoded]) -> Logprobs:
        tokens: dict[Copy, set[int]] = {}
        for sequence in group.values():
            for masked, place in zip(sequence.masked, sequence.scored, strict=True):
                tokens.setdefault((masked, place), set()).add(sequence.ids[place])
        copies = list(tokens)
        found: dict[Copy, dict[int, float]] = {}
        batches = list(equal_length_batches([len(masked) for masked, _ in copies], self.budget))
        order = chain.from_iterable(batches)
        for logits in self._logits(copies, batches):
            wanted = {
                copy: [(row, token) for token in tokens[copies[copy]]]
                for row, copy in enumerate(islice(order, len(logits)))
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

    def _logits(self, copies: list[Copy], batches: list[list[int]]) -> Iterator[torch.Tensor]:
        """The logits at each copy's masked place, in the order of the batches."""
        for batch in batches:
            ids, places = zip(*(copies[copy] for copy in batch), strict=True)
            yield self.network(input_ids=self._tensor(ids)).logits[
                torch.arange(len(ids)), torch.tensor(places)
            ]


class BertEngine(MaskedEngine):
    """Skips what the first layer would repeat for each copy, and what the last would compute in vain."""

    families = frozenset({"bert", "roberta", "xlm-roberta"})

    def __init__(self, network: Any, budget: int) -> None:
        super().__init__(network, budget)
        self._pass = this = threading.local()
        layers = network.base_model.encoder.layer
        attention = layers[0].attention.self
        for projection in (attention.query, attention.key, attention.value):
            projection.register_forward_pre_hook(lambda _, states: states[0].flatten(0, 1)[this.distinct])
            projection.register_forward_hook(lambda _, __, states: states[this.repeated])
        last = layers[-1].attention
        if isinstance(last.self.key, PackedLinear) and len(layers) > 1:
            last.self = _AttentionFromMask(last.self, this)
        else:
            last.self.register_forward_hook(lambda _, __, found: (found[0][this.masked][:, None], None))
        last.output.register_forward_pre_hook(lambda _, given: (given[0], given[1][this.masked][:, None]))

    def _logits(self, copies: list[Copy], batches: list[list[int]]) -> Iterator[torch.Tensor]:
        passes = [[copies[copy] for copy in batch] for batch in batches]
        # A pass has few masked places, so the large output head waits for those of many passes.
        head = self.network.cls if self.network.config.model_type == "bert" else self.network.lm_head
        return map(head, torch.cat(self._side_by_side(self._masked_states, passes)).split(self.budget))

    def _masked_states(self, copies: list[Copy]) -> torch.Tensor:
        ids, places = zip(*copies, strict=True)
        # Before any attention, a state depends only on its token and position.
        pairs = np.array(ids) * len(ids[0]) + np.arange(len(ids[0]))
        _, distinct, repeated = np.unique(pairs, return_index=True, return_inverse=True)
        self._pass.distinct, self._pass.repeated = distinct, torch.from_numpy(repeated.reshape(pairs.shape))
        self._pass.masked = torch.arange(len(ids)), torch.tensor(places)
        return self.network.base_model(input_ids=self._tensor(ids)).last_hidden_state[:, 0]


class _AttentionFromMask(torch.nn.Module):
    """Attention from the masked place alone, with no key or value computed for any token.

    The key weights are applied to the one query, and the value weights to the one mixture of states.
    The key bias would add the same to every score, which the softmax ignores.
    """

    def __init__(self, usual: Any, this_pass: threading.local) -> None:
        super().__init__()
        self._pass, self.query, self._bias = this_pass, usual.query, usual.value.bias
        self._keys, self._values = (
            layer.weight.to_dense().unflatten(0, (usual.num_attention_heads, -1))
            for layer in (usual.key, usual.value)
        )

    def forward(self, states: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, None]:
        heads, features = self._keys.shape[:2]
        queries = self.query(states[self._pass.masked]).unflatten(1, (heads, features)) * features**-0.5
        weights = (torch.einsum("chf,hfs->chs", queries, self._keys) @ states.mT).softmax(dim=-1)
        mixed = torch.einsum("chs,hfs->chf", weights @ states, self._values)
        return (mixed.flatten(1) + self._bias)[:, None], None

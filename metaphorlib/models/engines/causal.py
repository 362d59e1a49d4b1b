"""Causal models: asked in the ordinary way, or with every shared prefix computed once.

In the fast engine, sorted sequences form a tree, which the network reads as one row without padding. Between
passes only what the next sequence shares is kept: in sorted order, no later one shares more.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch

from metaphorlib.models.batching import Tree, equal_length_batches, even_parts, padded_batches
from metaphorlib.models.engines import llama
from metaphorlib.models.engines.attention import PrefixCache, TreeAttention, attending
from metaphorlib.models.engines.common import LARGE, PASSES_AT_ONCE, Engine, Logprobs, merged, read_logprobs
from metaphorlib.models.engines.packing import MKL_IS_FASTER, pack_weights
from metaphorlib.models.engines.schedule import Schedule
from metaphorlib.models.engines.writing import Writer
from metaphorlib.models.tokens import Encoded, Ids

# Where MKL is fast, unpacked 16-bit weights are as quick as packed ones in a pass of this many tokens. Any
# other pass is slower, and this many of those lose about the time that packing takes.
_FULL_PASS, _PASSES_BEFORE_PACKING = 64, 16


class CausalEngine(Engine):
    """The plain engine for any causal model, including those with ALiBi, local attention or recurrence."""

    @torch.inference_mode()
    def score(self, sequences: list[Encoded]) -> Iterator[Logprobs]:
        for batch in equal_length_batches([len(sequence.ids) for sequence in sequences], self.budget):
            # The last token is predicted, but predicts nothing.
            ids = self._tensor([sequences[index].ids[:-1] for index in batch])
            logits = self.network(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
            wanted = {}
            for row, index in enumerate(batch):
                one, start = sequences[index], row * ids.shape[1]
                wanted[index] = [(start + place - 1, one.ids[place]) for place in one.scored]
            yield read_logprobs(logits.flatten(0, 1), wanted, sequences[0].boundaries)

    @torch.inference_mode()
    def generate(self, writers: list[Writer]) -> Iterator[list[Writer]]:
        lengths = [len(writer.prompt) + writer.sampling.max_new_tokens for writer in writers]
        # Here a whole batch of prompts is read in one pass.
        for indices in padded_batches(lengths, self.writing_budget // 4):
            batch = [writers[index] for index in indices]
            width = max(len(writer.prompt) for writer in batch)
            ids = [(0,) * (width - len(writer.prompt)) + writer.prompt for writer in batch]
            mask = [[0] * (width - len(writer.prompt)) + [1] * len(writer.prompt) for writer in batch]
            inputs = {"input_ids": self._tensor(ids), "attention_mask": self._tensor(mask)}
            self._write_with_transformers(batch, **inputs)
            yield batch
            yield []


class TreeCausalEngine(CausalEngine):
    """The fast engine, for families whose attention is a plain softmax over earlier tokens."""

    families = llama.FAMILIES | {
        "gemma3",
        "gemma3_text",
        "gpt2",
        "gptj",
        "gpt_neox",
        "mixtral",
        "opt",
        "qwen3",
    }
    _schedule: Schedule | None = None
    _slow_passes = 0

    def __init__(self, network: Any, budget: int) -> None:
        super().__init__(network, budget)
        if self.packed and network.config.model_type in llama.FAMILIES:
            network.model = llama.LlamaLayers(network.model)
        # Reading the weights costs a pass as much as ten more tokens would, and a small model's pass also
        # spends much of its time between products.
        self.tokens_per_pass = 10 + min(30, 4 * LARGE // self.size) if self.packed else 40

    @classmethod
    def suits(cls, config: Any) -> bool:
        # With these, a token's state depends on the length of what follows it.
        rotation = (getattr(config.get_text_config(), "rope_parameters", None) or {}).get("rope_type")
        return super().suits(config) and rotation not in ("dynamic", "longrope")

    @property
    def head(self) -> Any:
        return self.network.get_output_embeddings()

    @torch.inference_mode()
    def score(self, sequences: list[Encoded]) -> Iterator[Logprobs]:
        is_short = max(len(sequence.ids) for sequence in sequences) <= self.budget // 8
        if self._schedule:
            yield from self._score(dict(enumerate(sequences)), self._schedule.prefixes)
        elif not (self.packed and is_short and self.size < LARGE):
            yield from self._score(dict(enumerate(sequences)), PrefixCache())
        else:
            # Short texts lose little by being parted, and then each core can take parts of its own.
            parts = even_parts([sequence.ids[:-1] for sequence in sequences], self.budget)
            for start in range(0, len(parts), PASSES_AT_ONCE):
                group = [{i: sequences[i] for i in part} for part in parts[start : start + PASSES_AT_ONCE]]
                # Set once for all the threads, so that none puts the usual attention back under another.
                with attending(self.network, None):
                    scored = self._side_by_side(lambda part: list(self._score(part, PrefixCache())), group)
                yield merged(chain(*scored))

    def _score(self, sequences: dict[int, Encoded], prefixes: PrefixCache) -> Iterator[Logprobs]:
        inputs = {index: (one.ids[:-1], one.scored[0] - 1) for index, one in sequences.items()}
        for tree, fresh in self._trees(inputs, prefixes):
            rows: dict[int, int] = {}
            wanted = {
                index: [
                    (rows.setdefault(path[place - 1], len(rows)), sequences[index].ids[place])
                    for place in sequences[index].scored
                ]
                for index, path in tree.paths.items()
            }
            logits = self._in_blocks(self.head, self._read(tree, fresh, list(rows), prefixes))
            yield read_logprobs(logits, wanted, next(iter(sequences.values())).boundaries)

    @torch.inference_mode()
    def generate(self, writers: list[Writer]) -> Iterator[list[Writer]]:
        under_way = self._schedule
        self._schedule = under_way or Schedule(self)
        try:
            yield from self._schedule.write(writers)
        finally:
            self._schedule = under_way

    def pack(self) -> None:
        """Pack a large model's weights. A head that is tied to the embeddings stays, and so is held once."""
        pack_weights(self.network.base_model if self.network.config.tie_word_embeddings else self.network)

    def read_first(
        self, inputs: dict[int, tuple[Ids, int]], prefixes: PrefixCache
    ) -> dict[int, torch.Tensor]:
        """Read as many of the inputs as one pass holds, and return the logits after each of those."""
        tree, fresh = next(self._trees(inputs, prefixes))
        states = self._read(tree, fresh, [path[-1] for path in tree.paths.values()], prefixes)
        return dict(zip(tree.paths, self.head(states), strict=True))

    def _trees(
        self, inputs: dict[int, tuple[Ids, int]], prefixes: PrefixCache
    ) -> Iterator[tuple[Tree, list[int]]]:
        """Yield trees within the budget, with their nodes that must be computed.

        Each input has the first place whose logits are wanted. Logits are not kept, so from there on
        it is computed even if it is known.
        """
        tree, fresh = Tree(), set[int]()
        for index in sorted(inputs, key=inputs.__getitem__):
            ids, first_wanted = inputs[index]
            if self._schedule:
                self._schedule.recall(ids[:first_wanted])
            added = len(ids) - max(tree.overlap(ids), min(len(prefixes.known(ids)), first_wanted))
            is_full = len(fresh) + added > self.budget or len(tree.tokens) > self.group_budget
            if fresh and added and is_full:
                yield tree, sorted(fresh)
                tree, fresh = Tree(), set()
            if not fresh:
                prefixes.forget(but=ids)
            tree.add(index, ids)
            fresh.update(tree.paths[index][min(len(prefixes.known(ids)), first_wanted) :])
        yield tree, sorted(fresh)

    def _read(self, tree: Tree, fresh: list[int], wanted: list[int], prefixes: PrefixCache) -> torch.Tensor:
        """Compute a tree's `fresh` nodes, and give the states at the `wanted` ones among them."""
        slots, row_of = prefixes.slots_for(tree), {node: row for row, node in enumerate(fresh)}
        states = self.forward(
            [tree.tokens[node] for node in fresh],
            [tree.depths[node] for node in fresh],
            TreeAttention(prefixes, tree, fresh, slots),
        )
        prefixes.remember(tree, slots)
        return states[[row_of[node] for node in wanted]]

    def forward(self, tokens: list[int], depths: list[int], attention: Any) -> torch.Tensor:
        """Return the last state of each token, which the output head turns into logits."""
        if self.size >= LARGE and (len(tokens) < _FULL_PASS or not MKL_IS_FASTER):
            self._slow_passes += 1
            if self._slow_passes == _PASSES_BEFORE_PACKING:
                self.pack()
        if isinstance(base := self.network.base_model, llama.LlamaLayers):
            return base(self._tensor(tokens), self._tensor(depths), attention)
        with attending(self.network, attention):
            return base(
                input_ids=self._tensor([tokens]), position_ids=self._tensor([depths]), use_cache=False
            ).last_hidden_state[0]

"""Causal models: asked in the ordinary way, or with every shared prefix computed once.

In the fast engine, sorted sequences form a tree, which the network reads as one row without padding. Between
passes only what the next sequence shares is kept: in sorted order, no later one shares more. The prompts
that are being answered are kept whole, for the forced choice that follows them.
"""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch

from metaphorlib.models.batching import Tree, equal_length_batches, even_parts, padded_batches, prefix_batches
from metaphorlib.models.engines.attention import Lanes, PrefixCache, TreeAttention, attending
from metaphorlib.models.engines.common import PASSES_AT_ONCE, Engine, Logprobs, read_logprobs
from metaphorlib.models.engines.packing import PackedLinear
from metaphorlib.models.engines.writing import Drafts, Writer
from metaphorlib.models.tokens import Encoded, Ids

_LLAMA_FAMILIES = frozenset({"llama", "mistral", "qwen2"})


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


class TreeCausalEngine(CausalEngine):
    """The fast engine, for families whose attention is a plain softmax over all earlier tokens."""

    families = frozenset({"gpt2", "gptj", "gpt_neox", "llama", "mistral", "mixtral", "opt", "qwen2", "qwen3"})
    _prompts: PrefixCache | None = None

    def __init__(self, network: Any, budget: int) -> None:
        super().__init__(network, budget)
        # The plain path needs the usual layers, so they stay if any text might take it.
        if self.packed and network.config.model_type in _LLAMA_FAMILIES and self._can_share(sys.maxsize):
            network.model = LlamaLayers(network.model)

    @property
    def _head(self) -> Any:
        return self.network.get_output_embeddings()

    @torch.inference_mode()
    def score(self, sequences: list[Encoded]) -> Iterator[Logprobs]:
        longest = max(len(sequence.ids) for sequence in sequences)
        if not self._can_share(longest):
            yield from super().score(sequences)
        elif self._prompts or not self.packed or longest > self.budget // 8:
            yield from self._score(dict(enumerate(sequences)), self._prompts or PrefixCache())
        else:
            # Short texts lose little by being parted, and then each core can take parts of its own.
            parts = even_parts([sequence.ids[:-1] for sequence in sequences], self.budget)
            for start in range(0, len(parts), PASSES_AT_ONCE):
                group = [{i: sequences[i] for i in part} for part in parts[start : start + PASSES_AT_ONCE]]
                # Set once for all the threads, so that none puts the usual attention back under another.
                with attending(self.network, None):
                    scored = self._side_by_side(lambda part: list(self._score(part, PrefixCache())), group)
                yield from chain(*scored)

    def _score(self, sequences: dict[int, Encoded], prefixes: PrefixCache) -> Iterator[Logprobs]:
        inputs = {index: (one.ids[:-1], one.scored[0] - 1) for index, one in sequences.items()}
        for tree, fresh in self._trees(inputs, prefixes, forget_from=len(prefixes)):
            rows: dict[int, int] = {}
            wanted = {
                index: [
                    (rows.setdefault(path[place - 1], len(rows)), sequences[index].ids[place])
                    for place in sequences[index].scored
                ]
                for index, path in tree.paths.items()
            }
            logits = self._in_blocks(self._head, self._read(tree, fresh, list(rows), prefixes))
            yield read_logprobs(logits, wanted, next(iter(sequences.values())).boundaries)

    @torch.inference_mode()
    def generate(self, writers: list[Writer]) -> Iterator[list[Writer]]:
        prompts = [writer.prompt for writer in writers]
        new_tokens = max(writer.sampling.max_new_tokens for writer in writers)
        if not self._can_share(max(map(len, prompts)) + new_tokens):
            yield from super().generate(writers)
            return
        prefixes, drafts = PrefixCache(), Drafts()
        self._prompts = prefixes
        try:
            for indices, shared in prefix_batches(prompts, new_tokens, self.writing_budget):
                batch = [writers[index] for index in indices]
                prefixes.forget(0, but=batch[0].prompt)
                self._write(batch, shared, prefixes, drafts)
                drafts.end_batch()
                yield batch
        finally:
            self._prompts = None

    def _write(self, batch: list[Writer], shared: int, prefixes: PrefixCache, drafts: Drafts) -> None:
        inputs = {lane: (writer.prompt, len(writer.prompt) - 1) for lane, writer in enumerate(batch)}
        for tree, fresh in self._trees(inputs, prefixes):
            states = self._read(tree, fresh, [path[-1] for path in tree.paths.values()], prefixes)
            for lane, row in zip(tree.paths, self._head(states), strict=True):
                batch[lane].write(row)
        paths = [prefixes.known(writer.prompt) for writer in batch]
        lanes = Lanes(prefixes, paths, shared, batch[0].sampling.max_new_tokens)
        for place, writer in enumerate(batch):
            drafts.begin(writer, [*writer.prompt, *writer.tokens], known=shared if place else 0)
        while any(alive := [not writer.finish for writer in batch]):
            if not all(alive):
                batch = [batch[lane] for lane in lanes.keep(alive)]
            self._write_drafts(batch, lanes, drafts)

    def _write_drafts(self, batch: list[Writer], lanes: Lanes, drafts: Drafts) -> None:
        """Run one pass, in which each writer goes on for as long as it writes what its draft has."""
        guesses, tokens, depths = [], [], []
        for writer in batch:
            room = writer.sampling.max_new_tokens - len(writer.tokens) - 1
            guesses.append(drafts.draft(writer, room, len(batch)))
            tokens += [writer.tokens[-1], *guesses[-1]]
            length = len(writer.prompt) + len(writer.tokens)
            depths.append(range(length - 1, length + len(guesses[-1])))
        lanes.advance(depths)
        logits = self._head(self._forward(tokens, list(chain(*depths)), lanes))
        for writer, guess, rows in zip(batch, guesses, logits.split(list(map(len, depths))), strict=True):
            for expected, row in zip([*guess, None], rows, strict=True):
                token = writer.write(row)
                drafts.add(writer, token)
                if writer.finish or token != expected:
                    break

    def _can_share(self, length: int) -> bool:
        """Tell whether a tree suits this length. A sliding window or length-dependent RoPE rules it out."""
        config = self.network.config
        rotation = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
        window = getattr(config, "sliding_window", None) or length
        return length <= window and rotation not in ("dynamic", "longrope")

    def _trees(
        self, inputs: dict[int, tuple[Ids, int]], prefixes: PrefixCache, forget_from: int | None = None
    ) -> Iterator[tuple[Tree, list[int]]]:
        """Yield trees within the budget, with their nodes that must be computed.

        Each input has the first place whose logits are wanted. Logits are not kept, so from there on
        it is computed even if it is known.
        """
        tree, fresh = Tree(), set[int]()
        for index in sorted(inputs, key=inputs.__getitem__):
            ids, first_wanted = inputs[index]
            added = len(ids) - max(tree.overlap(ids), min(len(prefixes.known(ids)), first_wanted))
            if fresh and added and len(fresh) + added > self.budget:
                yield tree, sorted(fresh)
                tree, fresh = Tree(), set()
            if not fresh and forget_from is not None:
                prefixes.forget(forget_from, but=ids)
            tree.add(index, ids)
            fresh.update(tree.paths[index][min(len(prefixes.known(ids)), first_wanted) :])
        yield tree, sorted(fresh)

    def _read(self, tree: Tree, fresh: list[int], wanted: list[int], prefixes: PrefixCache) -> torch.Tensor:
        """Compute a tree's `fresh` nodes, and give the states at the `wanted` ones among them."""
        slots, row_of = prefixes.slots_for(tree), {node: row for row, node in enumerate(fresh)}
        states = self._forward(
            [tree.tokens[node] for node in fresh],
            [tree.depths[node] for node in fresh],
            TreeAttention(prefixes, tree, fresh, slots),
        )
        prefixes.remember(tree, slots)
        return states[[row_of[node] for node in wanted]]

    def _forward(self, tokens: list[int], depths: list[int], attention: Any) -> torch.Tensor:
        """Return the last state of each token, which the output head turns into logits."""
        if isinstance(base := self.network.base_model, LlamaLayers):
            return base(self._tensor(tokens), self._tensor(depths), attention)
        with attending(self.network, attention):
            return base(
                input_ids=self._tensor([tokens]), position_ids=self._tensor([depths]), use_cache=False
            ).last_hidden_state[0]


class LlamaLayers(torch.nn.Module):
    """Llama's base model on packed weights, in few operations, since each pass that writes is small.

    States are (token, feature). The features of queries and keys are reordered so that each rotating pair is
    one complex number, which leaves their products as they were.
    """

    def __init__(self, base: Any) -> None:
        super().__init__()
        self.embed_tokens, self.rotary, self.norm = base.embed_tokens, base.rotary_emb, base.norm
        self.layers = torch.nn.ModuleList(map(_LlamaLayer, base.layers))

    def forward(self, tokens: torch.Tensor, depths: torch.Tensor, attention: Any) -> torch.Tensor:
        states = self.embed_tokens(tokens)
        cos, sin = (both_halves[0].chunk(2, dim=-1)[0] for both_halves in self.rotary(states, depths[None]))
        rotation = torch.complex(cos, sin)[:, None]
        for layer in self.layers:
            states = layer.forward(states, rotation, attention)
        return self.norm(states)


class _LlamaLayer(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        usual, mlp, before = layer.self_attn, layer.mlp, layer.input_layernorm
        self.o_proj, self.activation, self.down_proj = usual.o_proj, mlp.act_fn, mlp.down_proj
        self._groups, self._features = usual.config.num_key_value_heads, usual.head_dim
        root = usual.config.hidden_size**0.5
        self._scale, self._least_length = usual.scaling, torch.tensor(root * before.variance_epsilon**0.5)
        self._gains = [root * norm.weight.detach() for norm in (before, layer.post_attention_layernorm)]

        def fused(join: Any, *parts: Any) -> PackedLinear:
            bias = None if parts[0].bias is None else join([part.bias for part in parts])
            return PackedLinear(join([part.weight for part in parts]), bias)

        self.qkv_proj = fused(self._joined, usual.q_proj, usual.k_proj, usual.v_proj)
        self.gate_up_proj = fused(torch.cat, mlp.gate_proj, mlp.up_proj)
        del usual.q_proj, usual.k_proj, usual.v_proj, mlp.gate_proj, mlp.up_proj

    def forward(self, states: torch.Tensor, rotation: torch.Tensor, attention: Any) -> torch.Tensor:
        groups = self._groups
        heads = self.qkv_proj(self._normalised(states, 0)).unflatten(1, (-1, self._features))
        torch.view_as_complex(heads[:, :-groups].unflatten(2, (-1, 2))).mul_(rotation)
        queries, fresh = heads[:, : -2 * groups], heads[:, -2 * groups :].unflatten(1, (2, groups))
        mixed = attention(self, queries.unflatten(1, (groups, -1)), fresh, self._scale)
        states = self.o_proj(mixed.flatten(1), plus=states)
        gate, up = self.gate_up_proj(self._normalised(states, 1)).chunk(2, dim=1)
        return self.down_proj(self.activation(gate).mul_(up), plus=states)

    def _normalised(self, states: torch.Tensor, turn: int) -> torch.Tensor:
        lengths = torch.linalg.vector_norm(states, dim=1, keepdim=True).hypot_(self._least_length)
        return (states / lengths).mul_(self._gains[turn])

    def _joined(self, parts: list[torch.Tensor]) -> torch.Tensor:
        *rotated, values = parts
        halves = torch.cat(rotated).unflatten(0, (-1, 2, self._features // 2))
        return torch.cat([halves.transpose(1, 2).flatten(0, 2), values])

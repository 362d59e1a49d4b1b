"""Attention over shared prefixes, given to transformers through its attention interface.

Several query heads may share one head of keys and values. Such a group is laid out as so many more
queries, which spares copying the keys. So queries are (token, head, group, feature), and fresh keys
and values are (token, keys or values, head, feature).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

from metaphorlib.models.batching import Tree
from metaphorlib.models.engines.common import additive, ancestor_mask
from metaphorlib.models.engines.prefixes import PrefixCache

IMPLEMENTATION = "metaphorlib"
_GROWTH = 32
_BLOCK = 128


class TreeAttention:
    """Computes the `fresh` nodes of a tree, whose other nodes are in the cache."""

    def __init__(self, prefixes: PrefixCache, tree: Tree, fresh: list[int], slots: list[int]) -> None:
        self._prefixes, self._room = prefixes, max(slots) + 1
        self._slots = torch.tensor(slots)
        self._fresh, self._ends = torch.tensor(fresh), torch.tensor(tree.subtree_ends())
        self._layouts: dict[torch.device, list[tuple[torch.Tensor, torch.Tensor]]] = {}

    def __call__(
        self, layer: torch.nn.Module, queries: torch.Tensor, fresh: torch.Tensor, scale: float
    ) -> torch.Tensor:
        store = self._prefixes.write(layer, self._slots[self._fresh].to(fresh.device), fresh, self._room)
        mixed = torch.empty_like(queries, memory_format=torch.contiguous_format)
        blocks = zip(queries.split(_BLOCK), mixed.split(_BLOCK), self._layout(queries), strict=True)
        for block, result, (seen, mask) in blocks:
            keys, values = store.index_select(0, seen).permute(1, 2, 0, 3)[:, None]
            by_head = block.transpose(0, 1)
            found = functional.scaled_dot_product_attention(
                by_head.flatten(1, 2)[None], keys, values, mask, scale=scale
            )
            result.copy_(found[0].unflatten(1, by_head.shape[1:3]).transpose(0, 1))
        return mixed

    def _layout(self, queries: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """For each block of queries, the slots that any of them attends to, and the mask over those."""
        device, group = queries.device, queries.shape[2]
        if device not in self._layouts:
            masks = (ancestor_mask(self._ends, block) for block in self._fresh.split(_BLOCK))
            self._layouts[device] = [
                (
                    self._slots[seen := mask.any(dim=0)].to(device),
                    additive(mask[:, seen].to(device).repeat_interleave(group, dim=0), queries.dtype),
                )
                for mask in masks
            ]
        return self._layouts[device]


class Lanes:
    """Writes a token of many answers at once. Their shared prefix is stored, and read, once.

    What is a lane's own is padded on the left, so that every lane writes to the same column.
    """

    def __init__(self, prefixes: PrefixCache, paths: list[list[int]], shared: int) -> None:
        """`paths` has the slots of each lane's prompt, of which the first `shared` are common to all."""
        longest = max(map(len, paths))
        self._shared_length, self._width = shared, longest - shared
        self._starts = torch.tensor([longest - len(path) for path in paths])
        own = torch.tensor([[0] * (longest - len(path)) + path[shared:] + [0] * _GROWTH for path in paths])
        stores = prefixes.stores.items()
        # (keys or values, head, token, feature), and the same with the lane second.
        self._shared = {
            layer: store[paths[0][:shared]].permute(1, 2, 0, 3).contiguous() for layer, store in stores
        }
        self._own = {layer: store[own].permute(2, 0, 3, 1, 4).contiguous() for layer, store in stores}

    def keep(self, alive: list[bool]) -> list[int]:
        """Drop finished lanes, moving as few others as possible. Returns each lane's former number."""
        count = sum(alive)
        gaps = [lane for lane in range(count) if not alive[lane]]
        moved = [lane for lane in range(count, len(alive)) if alive[lane]]
        for layer, own in self._own.items():
            own[:, gaps] = own[:, moved]
            self._own[layer] = own[:, :count]
        former = dict(zip(gaps, moved, strict=True))
        order = [former.get(lane, lane) for lane in range(count)]
        self._starts = self._starts[order]
        return order

    def advance(self) -> None:
        """Make room for one more token in each lane."""
        self._width += 1
        self._padding = (torch.arange(self._width) < self._starts[:, None])[:, None, None]
        for layer, own in self._own.items():
            if own.shape[3] < self._width:
                self._own[layer] = functional.pad(own, (0, 0, 0, _GROWTH))

    def __call__(
        self, layer: torch.nn.Module, queries: torch.Tensor, fresh: torch.Tensor, scale: float
    ) -> torch.Tensor:
        self._own[layer][:, :, :, self._width - 1] = fresh.transpose(0, 1)
        own_keys, own_values = self._own[layer][:, :, :, : self._width]
        shared_keys, shared_values = self._shared[layer]
        queries = queries * scale
        own_scores = (queries @ own_keys.mT).masked_fill_(self._padding.to(queries.device), -torch.inf)
        shared_scores = torch.einsum("lhqf,htf->lhqt", queries, shared_keys)
        weights = (
            torch.cat([shared_scores, own_scores], dim=-1)
            .softmax(dim=-1, dtype=torch.float32)
            .to(queries.dtype)
        )
        on_shared, on_own = weights.split([self._shared_length, self._width], dim=-1)
        return torch.einsum("lhqt,htf->lhqf", on_shared, shared_values) + on_own @ own_values


_current: ContextVar[TreeAttention | Lanes] = ContextVar("attention")


@contextmanager
def attending(network: Any, attention: TreeAttention | Lanes) -> Iterator[None]:
    """Within this, the network's attention layers call `attention`."""
    config, token = network.config, _current.set(attention)
    usual, config._attn_implementation = config._attn_implementation, IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = usual
        _current.reset(token)


def _attend(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_: Any,
    scaling: float | None = None,
    **__: Any,
) -> tuple[torch.Tensor, None]:
    """transformers gives (row, head, token, feature), and there is one row."""
    queries, keys, values = (part[0].transpose(0, 1).to(value.dtype) for part in (query, key, value))
    mixed = _current.get()(
        layer,
        queries.unflatten(1, (keys.shape[1], -1)),
        torch.stack([keys, values], dim=1),
        query.shape[-1] ** -0.5 if scaling is None else scaling,
    )
    return mixed.flatten(1, 2)[None].contiguous(), None


AttentionInterface.register(IMPLEMENTATION, _attend)

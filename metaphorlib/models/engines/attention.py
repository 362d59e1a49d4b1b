"""Attention over shared prefixes, given to transformers through its attention interface.

Several query heads may share one head of keys and values. Such a group is laid out as so many more
queries, which spares copying the keys. So queries are (token, head, group, feature), and fresh keys
and values are (token, keys or values, head, feature).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

from metaphorlib.models.batching import Tree
from metaphorlib.models.engines.common import additive, ancestor_mask

_ROOT = -1
_IMPLEMENTATION = "metaphorlib"
_GROWTH = 128
_BLOCK = 128
_FUSED_ON = ("cpu",)


class PrefixCache:
    """A key-value cache of the tokens that have been read, for later sequences that begin the same way.

    Each token has a slot, and a layer's store is (slot, keys or values, head, feature). A slot becomes known
    only once every layer has it, so an interrupted pass leaves nothing wrong.
    """

    def __init__(self) -> None:
        self.stores: dict[torch.nn.Module, torch.Tensor] = {}
        # From (the slot of the token before, token), in the order of the slots.
        self._slots: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._slots)

    def known(self, ids: Sequence[int]) -> list[int]:
        """Return the slots of as many of a sequence's first tokens as have been read."""
        path = [_ROOT]
        for token in ids:
            if (slot := self._slots.get((path[-1], token))) is None:
                break
            path.append(slot)
        return path[1:]

    def slots_for(self, tree: Tree) -> list[int]:
        """Return each node's slot: the one it has, or else the next that is free."""
        slots: list[int] = []
        free = len(self)
        for token, parent in zip(tree.tokens, tree.parents, strict=True):
            slots.append(self._slots.get((_ROOT if parent is None else slots[parent], token), free))
            if slots[-1] == free:
                free += 1
        return slots

    def write(
        self, layer: torch.nn.Module, slots: torch.Tensor, states: torch.Tensor, room: int
    ) -> torch.Tensor:
        """Put states in a layer's store, which grows to at least `room` slots, and return it."""
        store = self.stores.get(layer, states[:0])
        if len(store) < room:
            grown = states.new_empty(room + room // 4, *states.shape[1:])
            grown[: len(store)] = store
            store = self.stores[layer] = grown
        return store.index_copy_(0, slots, states)

    def remember(self, tree: Tree, slots: list[int]) -> None:
        """Make a tree known, once all its layers are written."""
        for token, parent, slot in zip(tree.tokens, tree.parents, slots, strict=True):
            self._slots[_ROOT if parent is None else slots[parent], token] = slot

    def forget(self, start: int, but: Sequence[int]) -> None:
        """Free the slots from `start` on, except for what is known of the sequence `but`."""
        path = self.known(but)
        moved = [slot for slot in path if slot >= start]
        while len(self) > start:
            self._slots.popitem()
        for store in self.stores.values():
            store[start : start + len(moved)] = store[moved]
        path = [_ROOT, *path[: len(path) - len(moved)], *range(start, start + len(moved))]
        self._slots.update(zip(zip(path, but, strict=False), path[1:], strict=False))


class TreeAttention:
    """Computes the `fresh` nodes of a tree, whose other nodes are in the cache."""

    def __init__(self, prefixes: PrefixCache, tree: Tree, fresh: list[int], slots: list[int]) -> None:
        self._prefixes, self._room = prefixes, max(slots) + 1
        self._slots = torch.tensor(slots)
        self._fresh, self._ends = torch.tensor(fresh), torch.tensor(tree.subtree_ends())
        # A block attends to all its queries' ancestors, so one much longer than a text is mostly masked.
        self._block = min(_BLOCK, max(_BLOCK // 4, max(tree.depths)))
        self._layouts: dict[torch.device, list[tuple[torch.Tensor, torch.Tensor]]] = {}

    def __call__(
        self, layer: torch.nn.Module, queries: torch.Tensor, fresh: torch.Tensor, scale: float
    ) -> torch.Tensor:
        store = self._prefixes.write(layer, self._slots[self._fresh].to(fresh.device), fresh, self._room)
        mixed = torch.empty_like(queries, memory_format=torch.contiguous_format)
        blocks = zip(queries.split(self._block), mixed.split(self._block), self._layout(queries), strict=True)
        for block, result, (seen, mask) in blocks:
            keys, values = store.index_select(0, seen).permute(1, 2, 0, 3)[:, None]
            by_head = block.transpose(0, 1)
            found = functional.scaled_dot_product_attention(
                by_head.flatten(1, 2)[None], keys, values, mask, scale=scale
            )
            result.copy_(found[0].unflatten(1, by_head.shape[1:3]).transpose(0, 1))
        return mixed

    def _layout(self, queries: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Return, for each block of queries, the slots that any of them attends to, and their mask."""
        device, group = queries.device, queries.shape[2]
        if device not in self._layouts:
            self._layouts[device] = []
            for block in self._fresh.split(self._block):
                allowed = ancestor_mask(self._ends, block)
                seen = allowed.any(dim=0)
                mask = additive(allowed[:, seen].to(device).repeat_interleave(group, dim=0), queries.dtype)
                self._layouts[device].append((self._slots[seen].to(device), mask))
        return self._layouts[device]


class Lanes:
    """Attention for writing many answers at once, each in a lane. Their shared prefix is stored once."""

    def __init__(self, prefixes: PrefixCache, paths: list[list[int]], shared: int, new_tokens: int) -> None:
        """Copy each lane's prompt from its slots in `paths`. The first `shared` are common to all."""
        longest, room = max(map(len, paths)), (0, 0, 0, min(new_tokens, _GROWTH))
        own = torch.tensor([path[shared:] + [0] * (longest - len(path)) for path in paths], dtype=torch.long)
        stores, self._shared_length = prefixes.stores.items(), shared
        # (keys or values, head, token, feature), and the same with the lane after the head.
        self._shared = {
            layer: store[paths[0][:shared]].permute(1, 2, 0, 3).contiguous() for layer, store in stores
        }
        self._own = {
            layer: functional.pad(store[own].permute(2, 3, 0, 1, 4), room) for layer, store in stores
        }

    def keep(self, alive: list[bool]) -> list[int]:
        """Drop finished lanes, moving as few others as possible. Returns each lane's former number."""
        count = sum(alive)
        gaps = [lane for lane in range(count) if not alive[lane]]
        moved = [lane for lane in range(count, len(alive)) if alive[lane]]
        for layer, own in self._own.items():
            own[:, :, gaps] = own[:, :, moved]
            self._own[layer] = own[:, :, :count]
        former = dict(zip(gaps, moved, strict=True))
        return [former.get(lane, lane) for lane in range(count)]

    def advance(self, depths: list[range]) -> None:
        """Prepare for tokens at these depths of each lane. They overwrite any draft that proved wrong."""
        places = [(lane, *token) for lane, own in enumerate(depths) for token in enumerate(own)]
        self._lanes, turns, columns = torch.tensor(places).T
        self._columns = columns - self._shared_length
        # Within attention, and only there, each lane is padded to as many tokens as any has.
        most = max(map(len, depths))
        self._unpadded = self._lanes * most + turns
        self._padded = torch.searchsorted(self._unpadded, torch.arange(len(depths) * most), right=True) - 1
        last_seen = self._columns[turns == 0, None] + torch.arange(most)
        self._seen = torch.arange(int(self._columns.max()) + 1) <= last_seen[..., None]
        self._masks: dict[torch.device, torch.Tensor] = {}
        for layer, own in self._own.items():
            if own.shape[3] < self._seen.shape[2]:
                self._own[layer] = functional.pad(own, (0, 0, 0, _GROWTH))

    def __call__(
        self, layer: torch.nn.Module, queries: torch.Tensor, fresh: torch.Tensor, scale: float
    ) -> torch.Tensor:
        (lanes, turns, width), (tokens, heads, group, features) = self._seen.shape, queries.shape
        if (device := queries.device) not in self._masks:
            seen = self._seen.to(device).repeat_interleave(group, dim=1)
            self._masks[device] = additive(seen, queries.dtype)[0]
        self._own[layer][:, :, self._lanes, self._columns] = fresh.movedim(0, 2)
        by_head, store = queries.transpose(0, 1).contiguous(), self._own[layer][:, :, :, :width]
        padded = by_head.index_select(1, self._padded.to(device)).view(heads, lanes, -1, features)
        mixed, total = (
            one.reshape(heads, lanes * turns, group, -1).index_select(1, self._unpadded.to(device))
            for one in _partial(padded, store, self._masks[device], scale)
        )
        if self._shared_length:
            found = _partial(by_head.flatten(1, 2)[None], self._shared[layer][:, None], None, scale)
            shared, shared_total = (one.reshape(heads, tokens, group, -1) for one in found)
            mixed.lerp_(shared, (shared_total - total).sigmoid_().to(mixed.dtype))
        return mixed.transpose(0, 1)


def _partial(
    queries: torch.Tensor, store: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Attend to some of the keys. Also return the log-sum-exp of the scores, by which parts are weighed."""
    keys, values = store
    if queries.device.type in _FUSED_ON:
        fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        return fused(queries, keys, values, attn_mask=mask, scale=scale)
    scores = ((queries * scale) @ keys.mT).float() + (0 if mask is None else mask)
    return scores.softmax(dim=-1).to(values.dtype) @ values, scores.logsumexp(dim=-1)


_current: ContextVar[Any] = ContextVar("attention")


@contextmanager
def attending(network: Any, attention: TreeAttention | Lanes | None) -> Iterator[None]:
    """Make the network's attention layers call `attention`, until the block ends."""
    config, token = network.config, _current.set(attention)
    usual, config._attn_implementation = config._attn_implementation, _IMPLEMENTATION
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
    """Pass a layer's call on to the current attention. transformers gives (1, head, token, feature)."""
    queries, keys, values = (part[0].transpose(0, 1).to(value.dtype) for part in (query, key, value))
    mixed = _current.get()(
        layer,
        queries.unflatten(1, (keys.shape[1], -1)),
        torch.stack([keys, values], dim=1),
        query.shape[-1] ** -0.5 if scaling is None else scaling,
    )
    return mixed.flatten(1, 2)[None].contiguous(), None


AttentionInterface.register(_IMPLEMENTATION, _attend)

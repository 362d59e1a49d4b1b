"""The keys and values of tokens that have been read, kept for later sequences that begin the same way."""

from collections.abc import Sequence

import torch

from metaphorlib.models.batching import Tree

_ROOT = -1


class PrefixCache:
    """Each token has a slot. A layer's store is (slot, keys or values, head, feature).

    A slot becomes known only once every layer has it, so an interrupted pass leaves nothing wrong.
    """

    def __init__(self) -> None:
        self.stores: dict[torch.nn.Module, torch.Tensor] = {}
        # From (the slot of the token before, token), in the order of the slots.
        self._slots: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._slots)

    def known(self, ids: Sequence[int]) -> list[int]:
        """The slots of as many of a sequence's first tokens as have been read."""
        path = [_ROOT]
        for token in ids:
            if (slot := self._slots.get((path[-1], token))) is None:
                break
            path.append(slot)
        return path[1:]

    def slots_for(self, tree: Tree) -> list[int]:
        """Each node's slot: the one it has, or else the next that is free."""
        slots: list[int] = []
        free = len(self)
        for token, parent in zip(tree.tokens, tree.parents, strict=True):
            slots.append(self._slots.get((_ROOT if parent is None else slots[parent], token), free))
            free += slots[-1] == free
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

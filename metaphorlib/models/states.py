"""A text's hidden states: what is asked, what comes back, and its form in the cache."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metaphorlib.errors import ItemError
from metaphorlib.models.batching import equal_length_batches
from metaphorlib.models.messages import Passage
from metaphorlib.models.words import Span

if TYPE_CHECKING:
    from metaphorlib.models.tokens import Encoder


@dataclass(frozen=True)
class Place(Passage):
    """A text, and the `end` of the word whose states are wanted."""

    end: int = 0


class HiddenStates(NamedTuple):
    """`layers` has the shape (texts, layers, width), and its layer 0 is the input to the first block.

    `static` has the shape (texts, width). It is the mean of a text's token embeddings, which know no context.
    """

    layers: np.ndarray
    static: np.ndarray


def place_in(index: int, text: str, span: Span | None) -> Place:
    """The end of this span or, if there is none, of the last word without the punctuation after it."""
    end = span[1] if span else max((word.end() for word in re.finditer(r"\w+", text)), default=len(text))
    if not 0 < end <= len(text):
        raise ItemError(index, text, f"has no character {end}, where its critical span ends.")
    return Place(text, end=end)


def packed(layers: np.ndarray, static: np.ndarray) -> dict[str, Any]:
    """One text's states as JSON can hold them, with every bit of float32."""
    arrays = {"layers": layers, "static": static}
    return {"shape": list(layers.shape)} | {
        name: base64.b64encode(array.astype("<f4").tobytes()).decode() for name, array in arrays.items()
    }


def unpacked(values: Sequence[dict[str, Any] | None]) -> HiddenStates:
    """The states of several texts. In a dry run that lacks any, they are all zero."""
    known = [value for value in values if value]
    if not known or len(known) < len(values):
        return HiddenStates(np.zeros((len(values), 1, 1)), np.zeros((len(values), 1)))
    layers, static = (
        np.stack([np.frombuffer(base64.b64decode(value[name]), "<f4") for value in known])
        for name in HiddenStates._fields
    )
    return HiddenStates(layers.reshape(len(known), *known[0]["shape"]), static)


def read_states(network: Any, encoder: "Encoder", places: list[Place]) -> Iterator[dict[int, dict[str, Any]]]:
    """Batches of packed states, by index. Those of an encoder-decoder are its encoder's."""
    import torch

    from metaphorlib.models.engines.common import Engine

    encoded = [encoder.up_to(index, place.text, place.end) for index, place in enumerate(places)]
    body = network.get_encoder() if encoder.architecture == "encoder-decoder" else network.base_model
    engine = Engine(network, encoder.options.batch_tokens)
    for batch in equal_length_batches([len(ids) for ids, _, _ in encoded], engine.budget):
        ids = torch.tensor([encoded[index][0] for index in batch], device=engine.device)
        with torch.inference_mode():
            layers = body(input_ids=ids, output_hidden_states=True).hidden_states
            states = torch.stack([layer.float().cpu() for layer in layers], dim=2).numpy()
            static = network.get_input_embeddings()(ids).float().cpu().numpy()
        yield {
            index: packed(states[row, encoded[index][2]], static[row, encoded[index][1]].mean(axis=0))
            for row, index in enumerate(batch)
        }

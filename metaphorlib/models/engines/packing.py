"""Weights laid out once as the processor's matrix kernels read them, and not again at every product."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D


class PackedLinear(torch.nn.Module):
    """A linear layer in oneDNN, through the two operations that torch.compile uses for frozen weights."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256), bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self.weight, self.bias, "none", [], "")


def pack_weights(network: Any) -> None:
    """Replace the linear layers of a float32 network that lies wholly on an x86 processor."""
    if not (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    ):
        return
    # By name, so that each old layer is freed before the next is packed.
    for name in [
        name for name, module in network.named_modules() if type(module) in (torch.nn.Linear, Conv1D)
    ]:
        layer = network.get_submodule(name)
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        network.set_submodule(name, PackedLinear(weight, layer.bias))

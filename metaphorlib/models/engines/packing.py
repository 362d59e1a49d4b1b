"""Weights laid out once as the processor's matrix kernels read them, and not again at every product."""

from typing import Any

import torch
from transformers.activations import GELUActivation
from transformers.pytorch_utils import Conv1D

# Where a block has both, this layer's output goes to that activation and nowhere else.
_ACTIVATION_AFTER = {"dense": "intermediate_act_fn", "c_fc": "act", "wi_0": "act"}
# MKL's products are a tenth to a fifth faster than oneDNN's on Intel's processors, and slower on others.
_IN_MKL = torch.backends.mkl.is_available() and "Intel" in str(getattr(torch.cpu, "get_capabilities", str)())
# With AVX2 alone, oneDNN's activations are slower than torch's by up to a fifth of the product.
_FUSES = torch.backends.cpu.get_cpu_capability() == "AVX512"
# A layout made for this many rows serves any number.
_ROWS = 256
_ROUNDING = 2**-24
_LARGEST_KEPT_BYTES = 33_000_000
_GELU_SLOPE, _GELU_CUBIC = torch.tensor((8 / torch.pi) ** 0.5), 0.044715 * (8 / torch.pi) ** 0.5


class PackedLinear(torch.nn.Module):
    """A linear layer through the operations that torch.compile uses for frozen weights.

    Its weight is an ordinary matrix, which an engine may rearrange, until `pack_weights`. `gelu` is the
    form of a GELU that follows it, as torch names them.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, gelu: str = "") -> None:
        super().__init__()
        self.weight, self.bias, self._gelu, self.halved = weight.detach(), bias, gelu, False
        self._shape = weight.new_empty(()).expand_as(weight)

    def forward(self, states: torch.Tensor, plus: torch.Tensor | None = None) -> torch.Tensor:
        """Apply the layer. In one that has no activation, `plus` is added to the product."""
        product = torch.ops.mkldnn._linear_pointwise
        if self.halved or _IN_MKL:
            rows = states.shape[:-1].numel()
            result = (
                torch.ops.quantized.linear_dynamic_fp16(states, self.weight)
                if self.halved
                else torch.ops.mkl._mkl_linear(states, self.weight, self._shape, self.bias, rows)
            )
            return self._activated(result) if plus is None else result.add_(plus)
        if plus is not None:
            return product.binary(states, plus, self.weight, self.bias, "add")
        if self._gelu and _FUSES:
            return product(states, self.weight, self.bias, "gelu", [], self._gelu)
        return self._activated(product(states, self.weight, self.bias, "none", [], ""))

    def _activated(self, states: torch.Tensor) -> torch.Tensor:
        if self._gelu == "tanh":
            # The same function through a sigmoid, which takes half as long as torch's tanh.
            factor = torch.addcmul(_GELU_SLOPE, states, states, value=_GELU_CUBIC)
            return factor.mul_(states).sigmoid_().mul_(states)
        return torch.nn.functional.gelu(states) if self._gelu else states


def pack_weights(network: Any) -> None:
    """Lay out the weights of the layers that `replace_linear_layers` and the engine have made."""
    for layer in network.modules():
        if not isinstance(layer, PackedLinear):
            continue
        layer.halved, layer.weight = _fits_16_bits(layer.weight), layer.weight.contiguous()
        if layer.halved:
            layer.weight = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)
        elif _IN_MKL:
            layer.weight = torch.ops.mkl._mkl_reorder_linear_weight(layer.weight, _ROWS)
        else:
            layer.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _ROWS)
    # Once it has freed a block this large, glibc reuses smaller ones, and passes wait for no fresh pages.
    torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)


def _fits_16_bits(weight: torch.Tensor) -> bool:
    """Tell whether float16 holds these weights as well as float32 does, as if they were saved in 16 bits.

    FBGEMM then reads half the bytes, and still multiplies and adds in float32.
    """
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    return all((rows - rows.half()).norm() <= _ROUNDING * rows.norm() for rows in weight.split(_ROWS))


def replace_linear_layers(network: Any) -> None:
    """Give `PackedLinear` layers to a float32 network that lies wholly on an x86 processor."""
    if not (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    ):
        return
    for block in [module for module in network.modules() if list(module.children())]:
        linear = [name for name, layer in block.named_children() if type(layer) in (torch.nn.Linear, Conv1D)]
        for name in linear:
            layer, after = getattr(block, name), getattr(block, _ACTIVATION_AFTER.get(name, ""), None)
            weight, gelu = layer.weight.T if isinstance(layer, Conv1D) else layer.weight, ""
            if isinstance(after, torch.nn.GELU | GELUActivation):
                gelu = getattr(after, "approximate", "none")
                setattr(block, _ACTIVATION_AFTER[name], torch.nn.Identity())
            setattr(block, name, PackedLinear(weight, layer.bias, gelu))

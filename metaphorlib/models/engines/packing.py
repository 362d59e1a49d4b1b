"""Weights laid out once as the processor's matrix kernels read them, and not again at every product."""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

import torch
from transformers.activations import GELUActivation
from transformers.pytorch_utils import Conv1D

from metaphorlib.models.engines import widening

# Where a block has both, this layer's output goes to that activation and nowhere else.
_ACTIVATION_AFTER = {"dense": "intermediate_act_fn", "c_fc": "act", "dense_h_to_4h": "act", "wi_0": "act"}
# MKL's products are a tenth to a fifth faster than oneDNN's on Intel's processors, and slower on others.
_IS_INTEL = "Intel" in str(getattr(torch.cpu, "get_capabilities", str)())
MKL_IS_FASTER = torch.backends.mkl.is_available() and _IS_INTEL
# With AVX2 alone, oneDNN's activations are slower than torch's by up to a fifth of the product.
_FUSES = torch.backends.cpu.get_cpu_capability() == "AVX512"
# A layout made for this many rows serves any number.
_ROWS = 256
# Packing needs a float32 copy of what it packs, so it takes at most this many weights at a time.
_PART = 2**26
_ROUNDING = 2**-24
_LARGEST_KEPT_BYTES = 33_000_000
_GELU_SLOPE, _GELU_CUBIC = torch.tensor((8 / torch.pi) ** 0.5), 0.044715 * (8 / torch.pi) ** 0.5


class PackedLinear(torch.nn.Module):
    """A linear layer through the operations that torch.compile uses for frozen weights.

    `matrix` is an ordinary one, which an engine may rearrange, until `pack_weights`. `gelu` is the form of a
    GELU that follows it, as torch names them.
    """

    def __init__(self, matrix: torch.Tensor, bias: torch.Tensor | None, gelu: str = "") -> None:
        super().__init__()
        self.matrix: Any = matrix
        self.bias, self._gelu, self.form = bias, gelu, "unpacked"
        # Only its shape and type are read.
        self.weight = torch.tensor(torch.nan).expand(matrix.shape)

    def forward(self, states: torch.Tensor, plus: torch.Tensor | None = None) -> torch.Tensor:
        """Apply the layer. In one that has no activation, `plus` is added to the product."""
        if self.form == "oneDNN":
            product = torch.ops.mkldnn._linear_pointwise
            if plus is not None:
                return product.binary(states, plus, self.matrix, self.bias, "add")
            if self._gelu and _FUSES:
                return product(states, self.matrix, self.bias, "gelu", [], self._gelu)
            return self._activated(product(states, self.matrix, self.bias, "none", [], ""))
        result = self._product(states)
        return self._activated(result) if plus is None else result.add_(plus)

    def pack(self) -> None:
        """Lay out the matrix in the quickest form that loses nothing."""
        matrix = self.matrix.contiguous()
        if _fits_16_bits(matrix):
            size, pack = _PART // matrix.shape[1], torch.ops.quantized.linear_prepack_fp16
            parts = matrix.split(size)
            biases = [None] * len(parts) if self.bias is None else self.bias.split(size)
            self.matrix = [pack(part.float(), bias) for part, bias in zip(parts, biases, strict=True)]
            self.form = "float16"
        elif matrix.dtype == torch.float32 and MKL_IS_FASTER:
            self.form, self.matrix = "MKL", torch.ops.mkl._mkl_reorder_linear_weight(matrix, _ROWS)
        elif matrix.dtype == torch.float32:
            self.form, self.matrix = "oneDNN", torch.ops.mkldnn._reorder_linear_weight(matrix, _ROWS)

    def _product(self, states: torch.Tensor) -> torch.Tensor:
        if self.form == "float16":
            parts = [torch.ops.quantized.linear_dynamic_fp16(states, part) for part in self.matrix]
            return torch.cat(parts, dim=-1) if parts[1:] else parts[0]
        if self.form == "MKL":
            rows = states.shape[:-1].numel()
            return torch.ops.mkl._mkl_linear(states, self.matrix, self.weight, self.bias, rows)
        return widening.linear(states, self.matrix, self.bias)

    def _activated(self, states: torch.Tensor) -> torch.Tensor:
        if self._gelu == "tanh":
            # The same function through a sigmoid, which takes half as long as torch's tanh.
            factor = torch.addcmul(_GELU_SLOPE, states, states, value=_GELU_CUBIC)
            return factor.mul_(states).sigmoid_().mul_(states)
        return torch.nn.functional.gelu(states) if self._gelu else states


def count_weights(network: Any) -> int:
    """Count a network's weights, packed or not."""
    packed = [layer.weight for layer in network.modules() if isinstance(layer, PackedLinear)]
    return sum(weight.numel() for weight in [*network.parameters(), *packed])


def pack_weights(network: Any, chosen: Callable[[Any], bool] = bool) -> None:
    """Lay out the `chosen` layers among those that `replace_linear_layers` and the engine have made."""
    for layer in network.modules():
        if isinstance(layer, PackedLinear) and layer.form == "unpacked" and chosen(layer):
            layer.pack()
            # glibc would keep the memory of the matrices that were replaced.
            if layer.weight.numel() > _PART // 4 and platform.libc_ver()[0] == "glibc":
                ctypes.CDLL(None).malloc_trim(0)
    # Once it has freed a block this large, glibc reuses smaller ones, and passes wait for no fresh pages.
    torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)


def _fits_16_bits(weight: torch.Tensor) -> bool:
    """Tell whether float16 holds these weights as well as float32 does, as if they were saved in 16 bits.

    FBGEMM then reads half the bytes, and still multiplies and adds in float32.
    """
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    blocks = (rows.float() for rows in weight.split(_ROWS))
    return all((rows - rows.half()).norm() <= _ROUNDING * rows.norm() for rows in blocks)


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
            matrix, gelu = widening.held(layer.weight), ""
            if isinstance(after, torch.nn.GELU | GELUActivation):
                gelu = getattr(after, "approximate", "none")
                setattr(block, _ACTIVATION_AFTER[name], torch.nn.Identity())
            setattr(
                block, name, PackedLinear(matrix.T if isinstance(layer, Conv1D) else matrix, layer.bias, gelu)
            )

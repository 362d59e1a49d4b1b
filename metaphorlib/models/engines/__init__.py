"""The arithmetic: token ids in, log-probabilities or answers out.

Each architecture has a plain engine that asks transformers in the ordinary way, and a fast
subclass for the families on which the tests prove its shortcuts equal.
"""

from typing import Any

from metaphorlib.models.engines.causal import CausalEngine
from metaphorlib.models.engines.causal_tree import TreeCausalEngine
from metaphorlib.models.engines.common import Engine
from metaphorlib.models.engines.masked import BertEngine, MaskedEngine
from metaphorlib.models.engines.packing import pack_weights
from metaphorlib.models.engines.seq2seq import Seq2SeqEngine, T5Engine

PLAIN: dict[str, type[Engine]] = {
    "causal": CausalEngine,
    "masked": MaskedEngine,
    "encoder-decoder": Seq2SeqEngine,
}
FAST: dict[str, type[Engine]] = {
    "causal": TreeCausalEngine,
    "masked": BertEngine,
    "encoder-decoder": T5Engine,
}


def engine_for(architecture: str, network: Any, budget: int) -> Engine:
    """The fastest engine that is known to be right for this network."""
    fast = FAST[architecture]
    # A checkpoint's own code may reuse a family's name without following its rules.
    own_code = not type(network).__module__.startswith("transformers.models.")
    if own_code or network.config.model_type not in fast.families:
        return PLAIN[architecture](network, budget)
    pack_weights(network)
    return fast(network, budget)

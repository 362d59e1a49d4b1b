"""Load a tokenizer and weights, with a remedy for each way in which that fails."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
import transformers
from transformers.activations import NewGELUActivation

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.checkpoint import Checkpoint
from metaphorlib.models.options import ModelOptions
from metaphorlib.models.tokens import Encoder

# For models that state no limit, such as T5 and Bloom: attention's memory grows with its square.
_UNSTATED_CONTEXT = 4096

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "encoder-decoder": "AutoModelForSeq2SeqLM",
}
_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
_SAVE_MEMORY = "Try --dtype bfloat16, --quantize 4bit, a smaller --batch-tokens or a smaller model."


def load_encoder(checkpoint: Checkpoint, options: ModelOptions) -> Encoder:
    """Load the checkpoint's tokenizer, with the rules of its architecture."""
    with _explaining_load(checkpoint.name):
        config = _config(checkpoint, options)
        config = getattr(config, "decoder", None) or config.get_text_config()
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            **checkpoint.location, trust_remote_code=options.trust_remote_code
        )
        checkpoint.check_unchanged()
    # Without tokenizer files, transformers makes up one that has only special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise MetaphorlibError(
            f"{checkpoint.name} has no usable tokenizer. Save a tokenizer.json beside its weights."
        )
    limit = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
    if "roberta" in config.model_type or config.model_type in ("camembert", "mpnet"):
        limit -= config.pad_token_id + 1  # their positions start after the padding index
    encoder = Encoder(tokenizer, checkpoint.architecture, limit, options)
    encoder.chat.check_switch(checkpoint.name)
    if checkpoint.architecture == "causal" and encoder.chat.markers and not checkpoint.chat_template:
        raise MetaphorlibError(f"The chat template of {checkpoint.name} did not arrive. Run this again.")
    return encoder


def load_network(checkpoint: Checkpoint, options: ModelOptions, tokenizer: Any) -> Any:
    """Load the checkpoint's weights, ready for inference."""
    auto_class = getattr(transformers, _AUTO_CLASSES[checkpoint.architecture])
    name, device_map = checkpoint.name, options.device_map or _best_device()
    with _explaining_load(name):
        config = _config(checkpoint, options)
        if checkpoint.architecture == "causal" and _needs_vision_class(config):
            auto_class = transformers.AutoModelForImageTextToText
        if options.quantize and checkpoint.has_experts:
            _check_that_it_quantises(name, _skeleton(auto_class, config, options))
        if device_map == "cpu" and not (options.quantize or checkpoint.quantised):
            _check_that_it_fits(name, auto_class, config, options)
        network, report = auto_class.from_pretrained(
            **checkpoint.location,
            dtype=getattr(torch, options.dtype),
            device_map=device_map,
            trust_remote_code=options.trust_remote_code,
            output_loading_info=True,
            **_quantisation(options),
        )
        checkpoint.check_unchanged()
    if missing := sorted(report["missing_keys"]):
        raise MetaphorlibError(
            f"{name} lacks {len(missing)} of a language model's weights, such as {missing[0]}, so "
            "its scores would be random. Use a checkpoint that was saved with its language-model head."
        )
    _fuse_activations(network)
    _forget_generation_defaults(network, tokenizer)
    needs_start = checkpoint.architecture == "encoder-decoder"
    if needs_start and network.generation_config.decoder_start_token_id is None:
        raise MetaphorlibError(f"{name} names no decoder_start_token_id. Add it to its config.json.")
    return network.eval().requires_grad_(False)


@contextmanager
def explaining_memory(name: str) -> Iterator[None]:
    """Turn a lack of memory on any device into a message with remedies."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
            raise MetaphorlibError(f"There is too little memory to run {name}. {_SAVE_MEMORY}") from None
        raise


def release_memory() -> None:
    """Free the memory of weights that are no longer referred to."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()


@contextmanager
def _explaining_load(name: str) -> Iterator[None]:
    # What transformers would warn of is checked here. bitsandbytes warns at every 8-bit product.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    try:
        with explaining_memory(name):
            yield
    except MetaphorlibError:
        raise
    except Exception as error:
        # Damaged files and wrong devices surface as a dozen exception types from as many libraries.
        reason = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            reason = "it runs code of its own. Read that code, and pass --trust-remote-code if you trust it."
        raise MetaphorlibError(f"Cannot load {name}: {reason}") from error


def _config(checkpoint: Checkpoint, options: ModelOptions) -> Any:
    return transformers.AutoConfig.from_pretrained(
        **checkpoint.location, trust_remote_code=options.trust_remote_code
    )


def _best_device() -> str:
    if torch.cuda.is_available():
        return "auto"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _needs_vision_class(config: Any) -> bool:
    """Tell whether a model that also reads images, such as Mistral 3, has no class for text alone."""
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return not is_causal and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def _skeleton(auto_class: Any, config: Any, options: ModelOptions) -> Any:
    """Build the network without weights, to count them."""
    with torch.device("meta"):
        return auto_class.from_config(config, trust_remote_code=options.trust_remote_code)


def _check_that_it_quantises(name: str, network: Any) -> None:
    """Refuse a mixture of experts that transformers fuses, since bitsandbytes takes only linear layers."""
    if fused := sum(weight.numel() for weight in network.parameters() if weight.dim() == 3):
        raise MetaphorlibError(
            f"{name} cannot be quantised as it loads: {fused / network.num_parameters():.0%} of its weights "
            "are fused experts, which bitsandbytes leaves whole. Use --dtype bfloat16 alone, or serve a "
            "quantised copy with vLLM."
        )


def _check_that_it_fits(name: str, auto_class: Any, config: Any, options: ModelOptions) -> None:
    """Refuse too large a model before the download, since the system may kill the process with no error."""
    network = _skeleton(auto_class, config, options)
    # An output head that is tied to the embeddings gets a copy of its own when weights are packed.
    tied = getattr(config, "tie_word_embeddings", False) and options.dtype == "float32"
    size = network.num_parameters() + (network.get_input_embeddings().weight.numel() if tied else 0)
    needed = size * getattr(torch, options.dtype).itemsize
    available = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > available:
        raise MetaphorlibError(
            f"{name} needs {needed / 1e9:.1f} GB of memory in {options.dtype}, and {available / 1e9:.1f} GB "
            f"is free. {_SAVE_MEMORY}"
        )


def _quantisation(options: ModelOptions) -> dict[str, Any]:
    if options.quantize is None:
        return {}
    four_bit = {
        "load_in_4bit": True,
        "bnb_4bit_quant_type": "nf4",
        "bnb_4bit_use_double_quant": True,
        "bnb_4bit_compute_dtype": getattr(torch, options.dtype),
    }
    settings = four_bit if options.quantize == "4bit" else {"load_in_8bit": True}
    return {"quantization_config": transformers.BitsAndBytesConfig(**settings)}


def _fuse_activations(network: Any) -> None:
    """Use torch's own GELU where GPT-2 and Flan-T5 spell it out in eight operations."""
    for name, module in list(network.named_modules()):
        if isinstance(module, NewGELUActivation):
            network.set_submodule(name, torch.nn.GELU(approximate="tanh"))


def _forget_generation_defaults(network: Any, tokenizer: Any) -> None:
    """Keep a checkpoint's special tokens, but not its penalties, beams or sampling."""
    if not network.can_generate():
        return
    saved = network.generation_config
    ends = saved.eos_token_id if isinstance(saved.eos_token_id, list) else [saved.eos_token_id]
    # In the order in which transformers looks for it.
    in_config = getattr(network.config, "decoder_start_token_id", None)
    starts = (saved.decoder_start_token_id, in_config, saved.bos_token_id)
    network.generation_config = transformers.GenerationConfig(
        eos_token_id=sorted({*ends, tokenizer.eos_token_id} - {None}) or None,
        decoder_start_token_id=next((token for token in starts if token is not None), None),
        pad_token_id=0,
    )

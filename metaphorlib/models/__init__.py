"""Perplexity and prompting behind one interface, for local models and those on a server."""

from typing import Any

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.models.options import THINKING, ModelOptions


def open_model(name: str, **options: Any) -> Model:
    """The model with this Hugging Face id, in this folder, or on a server as `openai:NAME`."""
    chosen = ModelOptions.checked(options, "model option")
    model: Model
    if name.startswith("openai:"):
        from metaphorlib.models.server import ServerModel

        model, applicable = ServerModel(name, chosen), {"endpoint", "concurrency", "revision", *THINKING}
        if "score" in model.abilities:
            applicable.add("score_first_token")
    else:
        from metaphorlib.models.local import LocalModel

        model = LocalModel(name, chosen)
        applicable = model.applicable_options
    for option in sorted(chosen.changed().keys() - applicable):
        raise MetaphorlibError(f"The option {option} does not apply to {name} ({model.architecture}).")
    return model

"""Perplexity and prompting behind one interface, for local models and those on a server."""

from typing import TYPE_CHECKING, Any

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.options import ModelOptions

# The command line reads the options for `--help`, which must not wait for pandas.
if TYPE_CHECKING:
    from metaphorlib.models.base import Model


def open_model(name: str, **options: Any) -> "Model":
    """Return the model with this Hugging Face id, in this folder, or on a server as `openai:NAME`."""
    chosen = ModelOptions.checked(options, "model option")
    if name.startswith("openai:"):
        from metaphorlib.models.server import ServerModel

        model: Model = ServerModel(name, chosen)
    else:
        from metaphorlib.models.local import LocalModel

        model = LocalModel(name, chosen)
    if unusable := chosen.changed().keys() - model.applicable_options:
        raise MetaphorlibError(f"The option {min(unusable)} does not apply to {name} ({model.architecture}).")
    return model

"""How a model is loaded and scored."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import PositiveInt

from metaphorlib.settings import Settings


class ModelOptions(Settings):
    """The keyword arguments of `load_model`, which study.toml and the command line share.

    The options in `SCORING` are None unless the user sets them, since a chapter may have its own defaults.
    """

    revision: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    quantize: Literal["4bit", "8bit"] | None = None
    score_first_token: bool | None = None
    masking: Literal["token", "within-word"] | None = None
    endpoint: Literal["chat", "completions"] = "chat"
    thinking: bool | None = None
    thinking_tokens: PositiveInt | None = None
    device_map: str | None = None
    batch_tokens: PositiveInt = 512
    concurrency: PositiveInt = 8
    trust_remote_code: bool = False
    plain_path: bool = False

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Fill in the options that the user has not set."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)

    def scoring(self, architecture: str) -> dict[str, Any]:
        """Return the option that decides how this kind of model scores text, with the value that holds."""
        names = {"causal": {"score_first_token"}, "masked": {"masking"}}.get(architecture, set())
        return self.with_defaults(SCORING).model_dump(include=names)


SCORING = {"score_first_token": True, "masking": "within-word"}
# With no start token, and one token hidden at a time. Much published work scores in this way.
PLAIN_SCORING = {"score_first_token": False, "masking": "token"}
THINKING = frozenset({"thinking", "thinking_tokens"})
# These decide where and how fast outputs are computed, not which run they belong to.
OPERATIONAL = frozenset({"device_map", "batch_tokens", "concurrency", "trust_remote_code", "plain_path"})

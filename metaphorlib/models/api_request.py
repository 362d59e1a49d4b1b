"""What is sent to a server for a written answer, and what is left out once the server has refused it."""

import re
from dataclasses import dataclass
from typing import Any

from metaphorlib.models.cache import key_of
from metaphorlib.models.messages import Prompt, Sampling
from metaphorlib.models.options import ModelOptions

# The values that switch off a server's own truncation and penalties. Servers differ in the names they know.
_STANDARD = {"top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}
_FURTHER = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
OPTIONAL = frozenset({*_STANDARD, *_FURTHER, "logprobs"})

# Listed among the omitted settings once the budget has been given room for thoughts.
BUDGET = "max_new_tokens"
THINKING_TOKENS = 8192
OUT_OF_BUDGET = "output limit was reached"
# OpenRouter says this when no provider takes all the settings. It names none, so the least needed go first.
NO_PROVIDER = "can handle the requested parameters"
_BY_NEED = (_FURTHER, _STANDARD, ["logprobs"], ["stop"], ["seed"], ["temperature"])

_MOST_STOP_STRINGS = 4
_SETTING = re.compile(r"\b(temperature|seed|stop|max_tokens|system)\b")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|not permitted|not allowed|unknown|unrecogni|unexpected|deprecated"
)


@dataclass(frozen=True)
class Request:
    """One prompt's request. `room` is added to its budget, and `standard` keeps to OpenAI's own settings."""

    prompt: Prompt
    sampling: Sampling
    options: ModelOptions
    standard: bool
    omitted: frozenset[str]
    room: int

    @property
    def chat(self) -> bool:
        return self.options.endpoint == "chat"

    @property
    def body(self) -> dict[str, Any]:
        prompt, sampling, omitted = self.prompt, self.sampling, self.omitted
        budget = sampling.max_new_tokens + self.room * (BUDGET in omitted)
        body: dict[str, Any] = {
            "max_completion_tokens" if "max_tokens" in omitted else "max_tokens": budget,
            "temperature": sampling.temperature,
            **_STANDARD,
            **({} if self.standard else _FURTHER),
        }
        if sampling.temperature:
            # One seed for all prompts would give them all the same random numbers.
            asked = {name: value for name, value in vars(prompt).items() if name != "thoughts"}
            body["seed"] = int(key_of(sampling.seed, asked)[:7], 16)
        if "logprobs" not in omitted:
            # The most that OpenAI gives on each endpoint.
            body |= {"logprobs": True, "top_logprobs": 20} if self.chat else {"logprobs": 5}
        if (thinking := self.options.thinking) is not None:
            body["chat_template_kwargs"] = {"enable_thinking": thinking, "thinking": thinking}
        text = prompt.text + prompt.cue
        system = []
        if prompt.system and self.chat and prompt.chat and "system" not in omitted:
            system = [{"role": "system", "content": prompt.system}]
        elif prompt.system:
            text = f"{prompt.system}\n\n{text}"
        if self.chat:
            body["messages"] = [*system, {"role": "user", "content": text}]
        else:
            body["prompt"] = text
            # Sent only to save tokens. A chat model ends by itself, and they could cut off its thoughts.
            if sampling.stop and BUDGET not in omitted:
                body["stop"] = list(sampling.stop[:_MOST_STOP_STRINGS])
        return {name: value for name, value in body.items() if name not in omitted}

    def refused(self, said: str) -> frozenset[str]:
        """The settings, still in this request, to which a server's message objects."""
        if NO_PROVIDER in said:
            sent = frozenset(self.body)
            return next(filter(None, map(sent.intersection, _BY_NEED)), frozenset())
        if named := {name for name in OPTIONAL.intersection(self.body) if name in said}:
            return frozenset(named)
        if self.chat and OUT_OF_BUDGET in said:
            named = {BUDGET}
        elif _UNSUPPORTED.search(said) and (found := _SETTING.search(said)):
            named = {found[0]} - ({"max_tokens"} if not self.chat else set())
        return frozenset(named) - self.omitted

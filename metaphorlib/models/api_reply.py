"""The parts of a server's reply that are read. The SDK does not check them, and servers differ."""

from typing import Any

from pydantic import BaseModel, Field, field_validator, model_validator


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _join_parts(cls, message: Any) -> Any:
        if not (isinstance(message, dict) and isinstance(parts := message.get("content"), list)):
            return message
        apart = {"refusal": _joined(parts, "refusal"), "reasoning": _joined(parts, "thinking")}
        return message | {"content": _joined(parts, "text")} | {key: one for key, one in apart.items() if one}


def _joined(parts: list[Any], kind: str) -> str:
    """The text of all parts of one kind. A part may hold parts of its own."""
    values = (part.get(kind) if isinstance(part, dict) else kind == "text" and part for part in parts)
    return "".join(_joined(one, "text") if isinstance(one, list) else str(one) for one in values if one)


class Token(BaseModel):
    token: str | None = None
    logprob: float | None = None
    top_logprobs: "list[Token] | None" = None


class Logprobs(BaseModel):
    """`content` is the chat endpoint's form, and the other fields are the completions endpoint's."""

    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None
    content: list[Token] | None = None

    @property
    def rivals(self) -> list[tuple[str, dict[str, float | None]]]:
        """Each token that was written, with the likeliest ones in its place."""
        if self.content:
            return [
                (one.token or "", {top.token or "": top.logprob for top in one.top_logprobs or []})
                for one in self.content
            ]
        return [
            (one, top or {}) for one, top in zip(self.tokens or [], self.top_logprobs or [], strict=False)
        ]


class Choice(BaseModel):
    finish_reason: str | None = None
    message: Message | None = None
    text: str | None = None
    logprobs: Logprobs | None = None

    @field_validator("finish_reason")
    @classmethod
    def _full_context_is_a_cut_off(cls, reason: str | None) -> str | None:
        return "length" if reason == "model_length" else reason

    @property
    def content(self) -> str | None:
        return self.message.content if self.message else self.text

    @property
    def reasoning(self) -> str | None:
        """Thoughts that the server has set apart."""
        apart = self.message and (self.message.reasoning or self.message.reasoning_content)
        return (apart or "").strip() or None


class TokenDetails(BaseModel):
    reasoning_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: TokenDetails | None = None

    @property
    def unlisted(self) -> int:
        """Tokens that only the total counts, as Gemini's thoughts are."""
        if self.total_tokens is None or self.prompt_tokens is None or self.completion_tokens is None:
            return 0
        return max(0, self.total_tokens - self.prompt_tokens - self.completion_tokens)


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1, max_length=1)
    usage: Usage | None = None
    model: str | None = None

    @property
    def hides_reasoning(self) -> bool:
        """Whether a chat model spent tokens on something that the reply does not show."""
        (choice,), usage = self.choices, self.usage or Usage()
        details = usage.completion_tokens_details or TokenDetails()
        spent = choice.finish_reason == "length" and not choice.content
        return bool(choice.message and (details.reasoning_tokens or usage.unlisted or spent))

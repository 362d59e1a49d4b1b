"""What is asked of a model, and what comes back.

Telling what a reasoning model thinks from what it answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from metaphorlib.errors import ItemError, MetaphorlibError

# Listed among the omitted settings where a server counted too few tokens to have read the whole prompt.
PROMPT_CUT = "part_of_prompt"


class TooLongError(ItemError):
    """A text needs `tokens` places in the model's context, which has only `limit`."""

    def __init__(self, index: int, text: str, length: int, limit: int, new_tokens: int = 0) -> None:
        answer = f" and may get an answer of {new_tokens}" if new_tokens else ""
        super().__init__(index, text, f"has {length} tokens{answer}, but the model's context holds {limit}.")
        self.args = (index, text, length, limit, new_tokens)
        self.tokens, self.limit = length + new_tokens, limit


@dataclass(frozen=True)
class Prompt:
    """What a model reads before it answers.

    `cue` leads into the answer ("The answer is"). It opens the assistant's turn in a local chat
    template, after any `thoughts`, and everywhere else it follows `text` directly.
    """

    text: str
    cue: str = ""
    system: str | None = None
    chat: bool = True
    thoughts: "Answer | None" = None


@dataclass(frozen=True)
class Sampling:
    """How an answer is drawn. A temperature of 0 is greedy."""

    max_new_tokens: int
    temperature: float
    seed: int
    stop: tuple[str, ...]

    @classmethod
    def checked(
        cls, max_new_tokens: int, temperature: float, seed: int, stop: Sequence[str] = ()
    ) -> "Sampling":
        """Settings that draw the same answers come out equal, and so share their place in the cache."""
        if max_new_tokens < 1 or not temperature >= 0:
            raise MetaphorlibError("max_new_tokens must be at least 1, and temperature at least 0.")
        stops = (stop,) if isinstance(stop, str) else tuple(stop)
        if not all(stops):
            raise MetaphorlibError("A stop string cannot be empty.")
        return cls(max_new_tokens, float(temperature), seed if temperature else 0, stops)

    def before_stop(self, text: str) -> str:
        """The text up to its first stop string."""
        return text[: min((text.index(stop) for stop in self.stop if stop in text), default=None)]


@dataclass(frozen=True)
class Passage:
    """A text to score, after an optional context. An empty context stands for the start of a text.

    `separator` goes between them. With `by_word`, the scores are those from which words are summed.
    """

    text: str
    context: str | None = None
    separator: str | None = None
    by_word: bool = False

    @property
    def joined(self) -> str:
        """Context and text as one string. With no `separator`, a space joins them unless there is one."""
        if not self.context:
            return self.text
        spaced = self.context[-1].isspace() or self.text[:1].isspace()
        return self.context + (" " * (not spaced) if self.separator is None else self.separator) + self.text


@dataclass(frozen=True)
class Question:
    """A prompt, and the answers whose likelihoods are wanted."""

    prompt: Prompt
    answers: tuple[str, ...]


@dataclass(frozen=True)
class TokenScores:
    """A text's tokens and their natural log-probabilities; None where a token is not scored.

    `corrections` has two terms for each token: one for a word that begins with it, and one for a word
    that ends with it. See `words`.
    """

    tokens: list[str]
    logprobs: list[float | None]
    corrections: list[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Answer:
    """A model's reply to one prompt.

    `finish` says how it ended: `stop` (by itself or at a stop string), `length` (cut off by the
    token budget), `refusal`, or `null` (a server kept sending nothing). `omitted` names the settings
    that a server would not accept. `thoughts` are a reasoning model's, which are no part of `text`:
    None if it had none, and empty if the server hid them. `alternatives` are for `api_choice`.
    """

    text: str
    finish: Literal["stop", "length", "refusal", "null"] = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    omitted: tuple[str, ...] = ()
    thoughts: str | None = field(default=None, compare=False)
    alternatives: list[tuple[int, dict[str, float]]] | None = field(default=None, compare=False, repr=False)

    @property
    def cut_off_thinking(self) -> bool:
        """Whether the budget ran out before the model's thoughts gave way to an answer."""
        return self.finish == "length" and self.thoughts is not None and not self.text.strip()


class Markers(NamedTuple):
    """What a family of models writes before and after its thoughts, and the gap before its answer."""

    opening: str
    closing: str
    gap: str = ""


MARKERS = (
    Markers("<think>", "</think>", "\n\n"),
    Markers("[THINK]", "[/THINK]"),
    Markers("<|channel>thought", "<channel|>"),
    Markers("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
)
_CHANGE_OF_CHANNEL = "<|end|><|start|>assistant"


class Parts(NamedTuple):
    """`thoughts` is None if there were none. `cut_off` means that they never ended."""

    answer: str
    thoughts: str | None = None
    cut_off: bool = False


def markers_in(text: str) -> Markers | None:
    """The markers that a reply or a chat template uses, if any."""
    return next((one for one in MARKERS if one.opening in text or one.closing in text), None)


def split_thoughts(text: str) -> Parts:
    """A reply's answer and thoughts. They may lack their opening, which some templates write."""
    if not (markers := markers_in(text)):
        return Parts(text)
    inside, closed, after = text.rpartition(markers.closing)
    answer, opened, unfinished = after.partition(markers.opening)
    thoughts = inside + unfinished
    for mark in (markers.opening, markers.closing, _CHANGE_OF_CHANNEL):
        thoughts = thoughts.replace(mark, "")
    if opened and not answer.strip():
        return Parts("", thoughts.strip(), cut_off=True)
    return Parts(answer.lstrip() if closed else answer, thoughts.strip() or None)

"""Read a server's reply as a written answer, as a forced choice, or as the scores of an echoed prompt.

A forced choice among letters or digits costs no request of its own: it is read from the likeliest tokens at
each place of a written answer. Places are counted in letters and digits, since servers spell spaces and
punctuation in their own ways.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from metaphorlib.models.messages import (
    PROMPT_CUT,
    Answer,
    Passage,
    Sampling,
    TokenScores,
    markers_in,
    split_thoughts,
)
from metaphorlib.models.server.protocol import Logprobs, Reply, Request, Usage

# What a token decodes to when it holds only some of a character's bytes.
_PART = "\N{REPLACEMENT CHARACTER}"
_LOST_SPACE = r"\s*?"
_SPLIT_CHARACTERS = r"\s*?[^\x00-\x7f]+?\s*?"
# vLLM writes this in place of minus infinity.
_IMPOSSIBLE = -9999.0


def answer_of(reply: Reply, request: Request, opens_thoughts: bool) -> Answer:
    """Return the answer in a reply, with its thoughts set apart.

    `opens_thoughts` says that the server's template does so, and then thoughts may have no marker at all.
    """
    (choice,), usage = reply.choices, reply.usage or Usage()
    content, cut_short = choice.content or "", choice.finish_reason == "length"
    text, thoughts, cut_off = split_thoughts(content)
    unmarked = cut_short and not choice.reasoning and not markers_in(content)
    if unmarked and (opens_thoughts or request.options.thinking):
        text, thoughts = "", content.strip()
    if thoughts is None:
        thoughts = choice.reasoning or ("" if reply.hides_reasoning else None)

    omitted = set(request.omitted - {"logprobs"})
    # No tokenizer makes fewer tokens than words. The margin is for those that join a few.
    words = len(f"{request.prompt.system or ''} {request.prompt.text}".split())
    if usage.prompt_tokens and usage.prompt_tokens < 0.8 * words:
        omitted.add(PROMPT_CUT)
    written = None if usage.completion_tokens is None else usage.completion_tokens + usage.unlisted
    answer = Answer(text, "stop", usage.prompt_tokens, written, tuple(sorted(omitted)), thoughts)

    refusal = choice.message.refusal if choice.message else None
    if refusal or choice.finish_reason == "content_filter":
        return replace(answer, text=refusal or text, finish="refusal")
    answer = replace(answer, alternatives=_alternatives_in(choice.logprobs, text))
    if (kept := _before_stop(text, request.sampling, request.chat)) != text:
        return replace(answer, text=kept)
    if cut_short or cut_off:
        return replace(answer, finish="length")
    return answer if text.strip() else replace(answer, finish="null")


def last_of(tries: list[Answer]) -> Answer:
    """Return the last answer to a prompt, with the tokens of all, since all were paid for."""
    totals: dict[str, Any] = {}
    for name in ("prompt_tokens", "completion_tokens"):
        counts = [count for answer in tries if (count := getattr(answer, name)) is not None]
        totals[name] = sum(counts) if counts else None
    return replace(tries[-1], **totals)


def _before_stop(text: str, sampling: Sampling, chat: bool) -> str:
    """Cut the text at its first stop string. In a chat model's Markdown, a heading's "###" is none."""
    blank = re.sub(r"(?m)^#+(?= +\S)", lambda marks: "\0" * len(marks[0]), text) if chat else text
    return text[: len(sampling.before_stop(blank))]


def _alternatives_in(logprobs: Logprobs | None, text: str) -> list[tuple[int, dict[str, float]]] | None:
    """Find the places in an answer's text that had a lone letter or digit among their likeliest tokens.

    Each comes with those characters' probabilities. None means that the server gave none for this text.
    """
    # Thoughts may come before the answer's tokens, and an end token after them.
    top_tokens = [one for one in logprobs.top_tokens if not re.fullmatch("<.*>", one[0])] if logprobs else []
    start = "".join(_letters(token) for token, _ in top_tokens).rfind(_letters(text))
    if start < 0 or not any(top for _, top in top_tokens):
        return None
    found, place = [], -start
    for token, top in top_tokens:
        shares: dict[str, float] = {}
        for candidate, logprob in top.items():
            if len(character := _letters(candidate)) == 1 and logprob is not None and logprob <= 0:
                shares[character] = shares.get(character, 0) + math.exp(logprob)
        if shares and place >= 0 and _letters(token):
            found.append((place, shares))
        place += len(_letters(token))
    return found


def can_choose(legal: Sequence[str]) -> bool:
    """Tell whether the answers are alike but for one last letter or digit."""
    _, ends = _lead_and_ends(legal)
    return len(set(ends)) == len(ends) and all(len(end) == 1 for end in ends)


def choice_in(answer: Answer, cue: str, legal: Sequence[str]) -> list[float]:
    """Return each legal answer's log-probability at the start of the reply, or after the repeated cue.

    One that is not among the likeliest tokens gets minus infinity. All get NaN if none is, or if the
    server cut the prompt.
    """
    (lead, ends), written = _lead_and_ends(legal), _letters(answer.text)
    due = [
        (written[place : place + 1] not in ends, place, shares)
        for place, shares in answer.alternatives or []
        if any(shares.get(end) for end in ends)
        and (written[:place] == lead or (cue and written.endswith(_letters(cue) + lead, 0, place)))
    ]
    if not due or answer.cut_off_thinking or PROMPT_CUT in answer.omitted:
        return [math.nan] * len(legal)
    *_, shares = min(due, key=lambda one: one[:2])
    return [math.log(shares[end]) if shares.get(end) else -math.inf for end in ends]


def _lead_and_ends(legal: Sequence[str]) -> tuple[str, list[str]]:
    answers = list(map(_letters, legal))
    lead = answers[0][:-1] if answers else ""
    return lead, [answer[len(lead) :] if answer.startswith(lead) else "" for answer in answers]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class NoEchoError(Exception):
    """The reply cannot be trusted to score the prompt. The message says why."""


def echoed_scores(reply: Reply, passage: Passage) -> TokenScores:
    """Return the scores of the text's tokens, without any start token, context or generated token."""
    echo, usage = reply.choices[0].logprobs, reply.usage
    if not echo or not echo.tokens or not echo.token_logprobs:
        raise NoEchoError("it sent no log-probabilities for the prompt")
    if not usage or not usage.prompt_tokens or usage.completion_tokens is None:
        raise NoEchoError("it does not say how many tokens are the prompt's")
    if not len(echo.tokens) == len(echo.token_logprobs) == usage.prompt_tokens + usage.completion_tokens:
        raise NoEchoError("it did not send a log-probability for each token of the prompt")
    tokens, logprobs = echo.tokens[: usage.prompt_tokens], echo.token_logprobs[: usage.prompt_tokens]
    possible = (logprob is not None and _IMPOSSIBLE < logprob <= 0 for logprob in logprobs[1:])
    if logprobs[0] is not None or not all(possible):
        raise NoEchoError("its numbers are not the log-probabilities of each token given those before")

    ends = _token_ends(tokens, passage.joined) if tokens[0] else None
    if ends is None:
        # The first token may be a start token, which is no part of the prompt.
        tokens, logprobs = tokens[1:], logprobs[1:]
        ends = _token_ends(tokens, passage.joined)
    if ends is None:
        raise NoEchoError(f"the tokens that it sent do not spell the prompt {passage.joined[:80]!r}")
    first = sum(end <= len(passage.context or "") for end in ends) if passage.context else 0
    # An empty token is the beginning of the next.
    while first and not tokens[first - 1]:
        first -= 1
    starts_in_context = [0, *ends][first] < len((passage.context or "").rstrip())
    if starts_in_context and _PART in "".join(tokens[first : first + 1]):
        raise NoEchoError("it sent bytes where the context meets the text, which cannot be told apart")
    if passage.by_word:
        # Words are found by counting characters, so the tokens must spell the prompt exactly.
        pieces = (passage.joined[start:end] for start, end in pairwise([0, *ends]))
        tokens = [piece if token else " " for piece, token in zip(pieces, tokens, strict=True)]
    return TokenScores(tokens[first:], logprobs[first:])


def _token_ends(tokens: list[str], prompt: str) -> list[int] | None:
    """Return how far into the prompt each token reaches, or None if the tokens spell something else.

    Servers decode tokens one by one, which can lose or add a space and split a character. Their
    own offsets add up those pieces, so are no help. The bytes of a run of characters all end with it.
    """
    ends: list[int] = []
    place, gap, waiting = 0, _LOST_SPACE, 0
    for token in tokens:
        for character in token:
            if character == _PART and not prompt.startswith(_PART, place):
                gap = _SPLIT_CHARACTERS
            elif found := re.compile(gap + re.escape(character)).match(prompt, place):
                ends += [len(prompt[: found.end() - 1].rstrip())] * waiting
                place, gap, waiting = found.end(), _LOST_SPACE, 0
            elif character != " " or prompt[:place].strip():
                return None
        if gap == _SPLIT_CHARACTERS:
            waiting += 1
        else:
            ends.append(place)
    return ends + [len(prompt)] * waiting if re.fullmatch(gap, prompt[place:]) else None

"""From a server's replies to an answer, with its thoughts set apart."""

import re
from dataclasses import replace
from typing import Any

from metaphorlib.models.api_choice import alternatives_in
from metaphorlib.models.api_reply import Reply
from metaphorlib.models.api_request import BUDGET, Request
from metaphorlib.models.messages import PROMPT_CUT, Answer, Sampling
from metaphorlib.models.thoughts import markers_in, split_thoughts


def answer_of(replies: list[Reply], request: Request, opens_thoughts: bool) -> Answer:
    """The last reply's answer, with the tokens of all, since all were paid for.

    `opens_thoughts` says that the server's template does so, and then thoughts may have no marker at all.
    """
    (choice,), usage = replies[-1].choices, replies[-1].usage
    content, cut_short = choice.content or "", choice.finish_reason == "length"
    text, thoughts, cut_off = split_thoughts(content)
    unmarked = cut_short and not choice.reasoning and not markers_in(content)
    if unmarked and (opens_thoughts or request.options.thinking):
        text, thoughts = "", content.strip()
    if thoughts is None:
        thoughts = choice.reasoning or ("" if replies[-1].hides_reasoning else None)

    omitted = set(request.omitted - {"logprobs"})
    # No tokenizer makes fewer tokens than words. The margin is for those that join a few.
    words = len(f"{request.prompt.system or ''} {request.prompt.text}".split())
    if usage and usage.prompt_tokens and usage.prompt_tokens < 0.8 * words:
        omitted.add(PROMPT_CUT)
    details: dict[str, Any] = {"omitted": tuple(sorted(omitted)), "thoughts": thoughts, **_tokens(replies)}
    refusal = choice.message.refusal if choice.message else None
    if refusal or choice.finish_reason == "content_filter":
        return Answer(refusal or text, "refusal", **details)
    details["alternatives"] = alternatives_in(choice.logprobs, text)
    if (kept := _before_stop(text, request.sampling, request.chat)) != text:
        return Answer(kept, "stop", **details)
    if cut_short or cut_off:
        return Answer(text, "length", **details)
    return Answer(text, "stop" if text.strip() else "null", **details)


def last_of(tries: list[Answer]) -> Answer:
    """Return the last answer to a prompt, with the tokens of all, since all were paid for."""
    totals: dict[str, Any] = {}
    for name in ("prompt_tokens", "completion_tokens"):
        counts = [count for answer in tries if (count := getattr(answer, name)) is not None]
        totals[name] = sum(counts) if counts else None
    return replace(tries[-1], **totals)


def revised(stored: dict[str, Any], sampling: Sampling, chat: bool, at_openai: bool) -> dict[str, Any] | None:
    """An answer of the first scorer. It was paid for, so it is mended or marked wherever it can be."""
    text, thoughts, cut_off = split_thoughts(stored["text"])
    # It had no room to finish its thoughts, or a stop string met them or a heading.
    had_no_room = (cut_off or (thoughts and stored["finish"] == "length")) and BUDGET not in stored["omitted"]
    emptied = chat and sampling.stop and stored["finish"] == "stop" and not text.strip()
    if had_no_room or emptied:
        return None
    changes: dict[str, Any] = {"text": text} | ({} if thoughts is None else {"thoughts": thoughts})
    if sampling.temperature and not at_openai:
        changes["omitted"] = sorted({*stored["omitted"], "top_k", "top_p"})
    return {
        name: value for name, value in stored.items() if name not in ("thoughts", "alternatives")
    } | changes


def _before_stop(text: str, sampling: Sampling, chat: bool) -> str:
    """A chat model writes Markdown, where the "###" that opens a heading is no separator."""
    blank = re.sub(r"(?m)^#+(?= +\S)", lambda marks: "\0" * len(marks[0]), text) if chat else text
    return text[: len(sampling.before_stop(blank))]


def _tokens(replies: list[Reply]) -> dict[str, int | None]:
    usages = [reply.usage for reply in replies if reply.usage]
    totals = {}
    for name, unlisted in (("prompt_tokens", 0), ("completion_tokens", sum(one.unlisted for one in usages))):
        counts = [getattr(usage, name) for usage in usages]
        totals[name] = sum(counts) + unlisted if counts and None not in counts else None
    return totals

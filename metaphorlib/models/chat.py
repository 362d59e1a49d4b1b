"""Keeping text that spells a special token, such as `</s>`, from being read as that token.

transformers' own switches do not reach a cue that follows the template, nor SentencePiece, which finds such
tokens in its vocabulary. For these texts a copy of the tokenizer is used, in which they have other names.

A prompt laid out by the checkpoint's chat template, with any thoughts and the cue after it.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.messages import MARKERS, Markers, Prompt, markers_in

# Unicode sets these two aside for use within a program.
_IS_TOKEN, _IS_TEXT = "\ufdd0", "\ufdd1"


class Spellings:
    """The special tokens of one tokenizer. Those that mark thoughts count, however they are listed."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        marks = "".join(one.opening + one.closing for one in MARKERS)
        added = {index: (one.content, one.special) for index, one in tokenizer.added_tokens_decoder.items()}
        self.marks = {index for index, (text, _) in added.items() if text[0] in "<[" and text in marks}
        self._ids = {
            text: index for index, (text, special) in added.items() if special or index in self.marks
        }
        longest_first = sorted((text for text in self._ids if text[1:]), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self.silent = set(self._ids.values()) - self.marks

    def misread(self, text: str, in_template: bool) -> bool:
        """Whether the tokenizer itself would find a special token in this text."""
        pieces = type(self._tokenizer.backend_tokenizer.model).__name__ == "Unigram"
        return (in_template or pieces) and bool(self._pattern.search(text))

    def encode(self, text: str, **wanted: bool) -> Any:
        """The tokenizer's encoding of plain text."""
        tokenizer = self._renamed if self.misread(text, in_template=False) else self._tokenizer
        return tokenizer(text, split_special_tokens=True, **wanted)

    def as_text(self, text: str) -> str:
        """Text to put into a template, for `template_ids`."""
        return self._pattern.sub(lambda found: _IS_TEXT.join(found[0]), text)

    def template_ids(self, laid_out: str) -> list[int]:
        """The tokens of a template's output. Special ones count as such, except within `as_text`."""
        settings = {"add_special_tokens": False, "split_special_tokens": False}
        if _IS_TEXT not in laid_out:
            return list(self._tokenizer(laid_out, **settings)["input_ids"])
        marked = self._pattern.sub(lambda found: _IS_TOKEN + found[0], laid_out).replace(_IS_TEXT, "")
        tokens = self._renamed(marked, **settings).input_ids
        names = self._renamed.convert_ids_to_tokens(tokens)
        return list(self._tokenizer.convert_tokens_to_ids([name.removeprefix(_IS_TOKEN) for name in names]))

    @cached_property
    def _renamed(self) -> Any:
        from tokenizers import Tokenizer
        from transformers import PreTrainedTokenizerFast

        saved = json.loads(self._tokenizer.backend_tokenizer.to_str())
        for token in saved["added_tokens"]:
            if self._pattern.fullmatch(token["content"]):
                token.update(content=_IS_TOKEN + token["content"], normalized=False)
        for piece in saved["model"]["vocab"] if saved["model"]["type"] == "Unigram" else []:
            piece[0] = _IS_TOKEN * bool(self._pattern.fullmatch(piece[0])) + piece[0]
        return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(saved)))


# For templates that print today's date. It is the one that Llama 3.1's has when it is given none.
TODAY = datetime(2024, 7, 26)
_NOW = re.compile(r"""strftime_now\(\s*(["'])([^"']*)\1\s*\)""")


@dataclass(frozen=True)
class Chat:
    """`thinking` is the model option: None leaves it to the template."""

    tokenizer: Any
    spellings: Spellings
    thinking: bool | None

    @cached_property
    def markers(self) -> Markers | None:
        """The markers of thoughts that the template knows."""
        return markers_in(str(self.tokenizer.chat_template))

    @cached_property
    def _template(self) -> str:
        # transformers lets no function into a template, so the date is written into its source.
        source = self.tokenizer.get_chat_template()
        fixed = _NOW.sub(lambda call: call[1] + TODAY.strftime(call[2]) + call[1], source)
        if "strftime_now(" in fixed:
            raise MetaphorlibError("The chat template prints a date that cannot be fixed. Set chat to false.")
        return fixed

    def check_switch(self, name: str) -> None:
        """Refuse a `thinking` option that the template would ignore."""
        if self.thinking is None or (self.thinking and self.markers):
            return
        turn = [{"role": "user", "content": "Hello"}]
        if not self.tokenizer.chat_template or self._render(turn, True) == self._render(turn, False):
            raise MetaphorlibError(
                f"{name} has no chat template that switches thinking on and off. Leave out that option."
            )

    def ids(self, prompt: Prompt, answer: str) -> list[int]:
        """The tokens that the model reads. The template writes its own start token."""
        text = self._opening(prompt)
        if prompt.thoughts and prompt.thoughts.text and self.markers:
            text += prompt.thoughts.text + self.markers.gap
        return self.spellings.template_ids(text + self.spellings.as_text(prompt.cue.lstrip() + answer))

    def left_open(self, prompt: Prompt) -> bool | None:
        """Whether the template ends inside thoughts, or after them (False), or leaves it to the model."""
        text = self._opening(prompt).rstrip()
        if not self.markers or text.endswith(self.markers.closing):
            return False
        return text.endswith(self.markers.opening) or None

    def _opening(self, prompt: Prompt) -> str:
        texts = {"system": prompt.system, "user": prompt.text.rstrip() if prompt.cue else prompt.text}
        turns = [{"role": role, "content": self.spellings.as_text(one)} for role, one in texts.items() if one]
        return self._render(turns, self.thinking)

    def _render(self, turns: list[dict[str, str]], thinking: bool | None) -> str:
        switch = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    turns, tokenize=False, add_generation_prompt=True, chat_template=self._template, **switch
                )
            )
        except TemplateError as error:
            raise MetaphorlibError(f"The model's chat template refuses this prompt: {error}") from None

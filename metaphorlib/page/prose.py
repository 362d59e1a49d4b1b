"""Sentences computed from results, in which quoted text stays text."""

import re
import textwrap
from collections.abc import Iterable
from numbers import Number
from string import Formatter
from typing import Any

from markdown_it import MarkdownIt

from metaphorlib.page.output import emit
from metaphorlib.page.plain import ROLE_NAME, without_roles

_SINGLY_BRACED_ROLE = re.compile(rf"(?<!\{{)\{{({ROLE_NAME})\}}(?=`)")
_CODE = re.compile(r"(\}?)`([^`]+)`")
_BOX = "border-left:4px solid {0};background:{0}18;padding:.3em .9em;margin:.4em 0"
_METHODS = {
    "generated": "Written answers",
    "forced": "Forced choice",
    "perplexity": "Lowest perplexity",
    "summed": "Summed probability",
    "per_token": "Probability per token",
    "calibrated": "Calibrated probability",
    "option_alone": "Each option alone",
    "options_only": "Asked without the question",
}


def method_in_words(method: str) -> str:
    """Return the readers' name for a value in a summary's column `method`, or else the value itself."""
    return _METHODS.get(method, method)


def listed(items: Iterable[str]) -> str:
    """Join items as a sentence would: "a, b and c", or "none" if there are none."""
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def escape(text: str) -> str:
    """Return Markdown, or MyST, that displays exactly this text."""
    marked = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
    # Line ends, and spaces at either end, would change the blocks or the emphasis around the text.
    return re.sub(r"^\s|\s\Z|[^\S ]", lambda space: f"&#{ord(space[0])};", marked)


def say(template: str, /, **values: Any) -> None:
    """Show Markdown, filled in as by `template.format(**values)`.

    The values are escaped, so sentences, answers and names go there and never in the template.
    The template may use the `doc`, `term` and `cite` roles, which are plain words outside the book.
    """
    text = fill(template, **values)
    emit(_notebook_html(text), text, _plain(text))


def note(template: str, /, **values: Any) -> None:
    """Show Markdown as `say` does, in a box."""
    boxed(fill(template, **values), "note")


def warn(template: str, /, **values: Any) -> None:
    """Show Markdown as `say` does, in a box that asks for caution."""
    boxed(fill(template, **values), "warning")


def boxed(text: str, kind: str) -> None:
    """Show finished Markdown as a note or a warning."""
    style = _BOX.format("#D55E00" if kind == "warning" else "#0072B2")
    book = f"::::::{{container}} ml-box ml-{kind}\n\n{text}\n::::::"
    emit(f'<div style="{style}">{_notebook_html(text)}</div>', book, _plain(text))


def fill(template: str, /, **values: Any) -> str:
    """Return the Markdown that `say` would show."""
    template = _SINGLY_BRACED_ROLE.sub(r"{{\1}}", textwrap.dedent(template).strip())
    return _Escaping().vformat(_CODE.sub(_code_element, template), (), values)


class _Escaping(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        text = format(value, format_spec)
        return text if isinstance(value, Number) else escape(text)


def _code_element(span: re.Match[str]) -> str:
    """Turn code that holds a field into a `code` element, since escapes do not work between backticks."""
    parts = list(Formatter().parse(span[2]))
    if span[1] or all(field is None for _, field, _, _ in parts):
        return span[0]
    inside = "".join(
        escape(literal).replace("{", "{{").replace("}", "}}")
        + ("" if field is None else f"{{{field}{f'!{conversion}' if conversion else ''}:{spec}}}")
        for literal, field, spec, conversion in parts
    )
    return f"<code>{inside}</code>"


def _notebook_html(text: str) -> str:
    return MarkdownIt("commonmark").enable("table").render(without_roles(text))


def _plain(text: str) -> str:
    return re.sub(r"\\(\W|_)", r"\1", without_roles(text))

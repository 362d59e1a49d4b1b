"""Markup that needs no script: self-check questions with feedback, and LaTeX as MathML."""

import re
from typing import ClassVar

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective
from sphinx.util.math import get_node_equation_number
from sphinx.writers.html5 import HTML5Translator

from metaphorlib.page.plain import self_check_parts

# Browsers leave no space after a name such as "log" unless it is an operator.
_FUNCTION = re.compile(r"<mi>([a-z]{2,})</mi>")


class SelfCheck(SphinxDirective):
    """The argument is the question. `- [x]` marks a right answer, and a nested bullet is the feedback."""

    required_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec: ClassVar[dict] = {}

    def run(self) -> list[nodes.Node]:
        question, answers = self_check_parts("\n".join([self.arguments[0], *self.content]))
        if len(answers) < 2 or not any(one[0] for one in answers) or not all(one[2] for one in answers):
            raise self.error("A self-check needs two or more answers, each with feedback, one marked [x].")
        name = f"self-check-{self.env.new_serialno('self-check')}"
        content = [_html("<fieldset><legend>"), *self._text(question), _html("</legend>")]
        # The style sheet reveals the feedback of the chosen answer, so no script is needed.
        for correct, answer, feedback in answers:
            verdict = "right" if correct else "wrong"
            sign = f'<b role="img" aria-label="{verdict}">{"✓" if correct else "✗"}</b>'
            content += [
                _html(f'<div class="ml-answer ml-{verdict}" aria-live="polite">'),
                _html(f'<label><input type="radio" name="{name}"><span>'),
                *self._text(answer),
                _html(f'</span></label><p class="ml-feedback">{sign} '),
                *self._text(feedback),
                _html("</p></div>"),
            ]
        return [nodes.container("", *content, _html("</fieldset>"), classes=["ml-self-check"])]

    def _text(self, source: str) -> list[nodes.Node]:
        parsed, problems = self.state.inline_text(source, self.lineno)
        return [nodes.inline("", "", *parsed), *problems]


def _html(markup: str) -> nodes.raw:
    return nodes.raw("", markup, format="html")


def inline_maths(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(_mathml(node, "inline"))
    raise nodes.SkipNode


def block_maths(writer: HTML5Translator, node: nodes.math_block) -> None:
    number = f"<span>({get_node_equation_number(writer, node)})</span>" if node["number"] else ""
    opening = writer.starttag(node, "div", CLASS="ml-equation")
    writer.body.append(f"{opening}{_mathml(node, 'block')}{number}</div>")
    raise nodes.SkipNode


def _mathml(node: nodes.Element, display: str) -> str:
    # The converter lines up `align*`, but passes the ampersands of `aligned` through.
    latex = node.astext().replace("{aligned}", "{align*}")
    if display == "block":
        latex = re.sub(r"\\(sum|prod)(?=[_^])", r"\g<0>\\limits", latex)
    try:
        markup = _FUNCTION.sub(r'<mo lspace="0.1em" rspace="0.17em">\1</mo>', convert(latex, display=display))
        # The converter prints a command that it does not know.
        problem = next(iter(re.findall(r"\\[A-Za-z]+", markup)), None)
    except Exception as error:  # Its errors have no base class of their own.
        markup, problem = "", type(error).__name__
    if problem:
        logging.getLogger(__name__).warning("cannot typeset %s (%s)", latex, problem, location=node)
    return markup

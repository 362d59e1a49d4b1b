"""The book's MyST as plain Markdown, which is all that a notebook can show."""

import re
from functools import cache, partial
from pathlib import Path

from pybtex.database import BibliographyData, parse_file

from metaphorlib.paths import SOURCES, project_root

ROLE_NAME = r"(?:doc|term|ref|cite(?::\w+)?)"

_ROLE = re.compile(rf"\{{({ROLE_NAME})\}}`([^`]+)`")
_DIRECTIVE = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{(?P<name>[\w-]+)\} *(?P<argument>[^\n]*)\n"
    r"(?P<options>(?::[\w-]+:[^\n]*\n)*)(?P<body>.*?)^(?P=fence) *$",
    flags=re.MULTILINE | re.DOTALL,
)


def plain_markdown(source: str, feedback: bool = True) -> str:
    """Rewrite MyST without labels, directives, definition lists or roles. Self-checks fold `feedback`."""
    source = re.sub(r"^\([\w:-]+\)=\n", "", source, flags=re.MULTILINE)
    source = re.sub(r"^(\S.*)\n\n?: ", r"- **\1.** ", source, flags=re.MULTILINE)
    return without_roles(_DIRECTIVE.sub(partial(_directive, feedback), source))


def without_roles(text: str) -> str:
    """Replace each link with its page's title, and each citation with its authors and year."""
    return _ROLE.sub(_role, text)


def self_check_parts(source: str) -> tuple[str, list[tuple[bool, str, str]]]:
    """Return a self-check's question and, for each answer, whether it is right, its words and feedback."""
    question, *parts = re.split(r"^[-*] \[([ xX])\] ", source, flags=re.MULTILINE)
    answers = []
    for mark, text in zip(parts[::2], parts[1::2], strict=True):
        answer, *replies = re.split(r"\n +[-*] ", text, maxsplit=1)
        reply = replies[0] if replies else ""
        answers.append((mark != " ", " ".join(answer.split()), " ".join(reply.split())))
    return " ".join(question.split()), answers


def _role(role: re.Match[str]) -> str:
    name, target = role.groups()
    if name.startswith("cite"):
        works = "; ".join(_citation(key.strip(), in_text=name == "cite:t") for key in target.split(","))
        return works if name == "cite:t" else f"({works})"
    if titled := re.fullmatch(r"(.+?)\s*<[^<>]+>", target, flags=re.DOTALL):
        return titled[1]
    return f"the book's page *{_title(target.lstrip('/'))}*" if name == "doc" else target


def _source(*names: str) -> Path | None:
    """Find the first of these files in the user's book or, as in a downloaded notebook, in the library's."""
    files = (root / name for root in (project_root(), SOURCES) for name in names)
    return next((file for file in files if file.is_file()), None)


def _title(page: str) -> str:
    file = _source(f"book/{page}.md", f"notebooks/{page.removeprefix('chapters/')}.py")
    if file is None:
        return page
    comment = "# " if file.suffix == ".py" else ""
    heading = re.search(rf"(?m)^{comment}# (.+)", file.read_text("utf-8"))
    return heading[1] if heading else page


def _citation(key: str, in_text: bool) -> str:
    work = _bibliography(_source("book/references.bib")).entries.get(key)
    if not (work and (people := work.persons.get("author") or work.persons.get("editor"))):
        return key
    names = [" ".join(map(str, one.rich_prelast_names + one.rich_last_names)) for one in people]
    authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
    year = work.fields.get("year", "no date")
    words = f"{authors} ({year})" if in_text else f"{authors}, {year}"
    return f"[{words}]({work.fields['url']})" if "url" in work.fields else words


@cache
def _bibliography(file: Path) -> BibliographyData:
    return parse_file(file, encoding="utf-8")


def _directive(feedback: bool, directive: re.Match[str]) -> str:
    name, argument = directive["name"], directive["argument"]
    body = _DIRECTIVE.sub(partial(_directive, feedback), directive["body"]).strip("\n")
    if name == "tableofcontents":
        return "The book lists them here."
    if name == "math":
        return f"$$\n{body}\n$$"
    if name in ("code", "code-block"):
        return f"```{argument}\n{body}\n```"
    if name == "self-check":
        question, answers = self_check_parts(f"{argument}\n{body}")
        options = "\n".join(f"- {answer}" for _, answer, _ in answers)
        replies = "\n".join(f"- *{answer}* {reply}" for _, answer, reply in answers)
        fold = f"\n\n<details><summary>Answers</summary>\n\n{replies}\n\n</details>"
        return f"**Check yourself.** {question}\n\n{options}{fold if feedback else ''}"
    if name == "dropdown" or "dropdown" in directive["options"]:
        return f"<details><summary>{argument}</summary>\n\n{body}\n\n</details>"
    if name in ("note", "tip", "hint", "important", "warning", "caution"):
        return f"**{name.title()}.** {argument}\n{body}"
    return f"**{argument}**\n\n{body}" if name in ("admonition", "card") else body

"""The course as students get it: the units without their answers, and the project, in plain Markdown."""

import json
import re
from pathlib import Path

import jupytext

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.cache import key_of
from metaphorlib.page.plain import plain_markdown
from metaphorlib.paths import write_atomically
from metaphorlib.publish.notebooks import KERNELSPEC, standalone


def export(root: Path, folder: Path) -> list[Path]:
    """Write the units in `root`/notebooks/course, and the project, into `folder`. Return their paths.

    An earlier export is replaced only if nobody has edited or run it. Otherwise nothing is written.
    """
    course = root / "notebooks" / "course"
    sources = sorted(course.glob("[!.]*.py"))
    if not sources:
        raise MetaphorlibError(f"{course} has no units. `metaphorlib init` writes a copy into a new folder.")
    sources += (root / "book" / "course").glob("project.md")
    targets = [folder / source.name.replace(".py", ".ipynb") for source in sources]
    if changed := [target.name for target in targets if target.exists() and not _untouched(target)]:
        raise MetaphorlibError(
            f"Nothing was written, because there may be someone's work in {folder}: {', '.join(changed)}. "
            "Move that away, or choose another folder."
        )
    texts = [_for_students(source) for source in sources]
    for target, text in zip(targets, texts, strict=True):
        write_atomically(target, text)
    return targets


def _for_students(source: Path) -> str:
    link = r"\{doc\}`([^`<]+) </(chapters/)?course/(\w+)>`"
    text = re.sub(link, lambda m: f"[{m[1]}]({m[3]}.{'ipynb' if m[2] else 'md'})", source.read_text("utf-8"))
    if source.suffix == ".md":
        return f"{(plain := plain_markdown(text))}\n<!-- exported {key_of(plain)} -->\n"
    notebook = standalone(jupytext.reads(text, "py:percent"))
    notebook.metadata["metaphorlib"] = {"exported": key_of(notebook.cells)}
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _untouched(file: Path) -> bool:
    try:
        if file.suffix == ".md":
            plain, _, mark = file.read_text("utf-8").rpartition("\n<!-- exported ")
            return mark == f"{key_of(plain)} -->\n"
        notebook = json.loads(file.read_bytes())
        written = {"kernelspec": KERNELSPEC, "metaphorlib": {"exported": key_of(notebook["cells"])}}
        return bool(notebook["metadata"] == written)
    except (OSError, ValueError, KeyError, TypeError):
        return False

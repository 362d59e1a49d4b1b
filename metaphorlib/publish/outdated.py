"""Runs that are out of date: making them again where that costs nothing, and marking the rest as earlier."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import nbformat

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.cache import OutputCache, key_of
from metaphorlib.paths import write_atomically
from metaphorlib.publish import pages, recipes
from metaphorlib.publish.edition import Entry, Planned, Planner
from metaphorlib.studies import summaries
from metaphorlib.studies.notebooks import notebook_file
from metaphorlib.studies.versions import fingerprints, same_command

_WARNING = """

```{{warning}}
**This is an earlier version.** Its data, its prompts, its model, its notebook or the library have changed
since it was made. The same command gives the current results, under the same title without “earlier version”.
To remove this page and its results, run `metaphorlib remove {}`.
```
"""


def repeatable(root: Path, targets: Iterable[Path]) -> Iterator[Planned]:
    """Plan those of these runs that are out of date, and that a build can make again without being asked.

    Earlier versions come first, so that they take the place of no later one.
    """
    contents = {target: pages.whole_summary(target) for target in targets}
    for target, content in sorted(contents.items(), key=lambda item: not item[1].get("earlier")):
        if not content or pages.record_of(target).get("stand_in"):
            continue
        if not (content.get("earlier") or pages.is_outdated(root, target)):
            continue
        # Planning takes seconds, so a run that cannot be repeated is not tried again until something changes.
        code = pages.code_of(notebook_file(root, target.parent.name))
        key = key_of("tried", str(target), code, fingerprints(content.get("made_from", {}).get("files", {})))
        if OutputCache().get([key]) or _has_successor(root, target):
            continue
        if planned := _plan_again(root, target):
            yield planned
        else:
            OutputCache().put("", {key: True})


def mark_outdated(root: Path, targets: Iterable[Path]) -> None:
    """Mark those of these runs that are out of date as earlier versions, and say so once."""
    for target in [target for target in targets if pages.is_outdated(root, target)]:
        content = pages.whole_summary(target)
        if not content:
            _mark(target, True)
        elif not content.get("earlier"):
            summaries.mark_earlier(pages.summary_of(target), True)
            print(
                f"{target.parent.name}: {content['label']} is out of date, so it is an earlier version. "
                f"Repeat its command, or remove it: metaphorlib remove {target.stem}",
                file=sys.stderr,
            )


def mark_pages(root: Path) -> None:
    """Give the page of each earlier version a title and a warning that say so, and no other page."""
    for target in pages.known_runs(root):
        if target.is_file() and (content := pages.whole_summary(target)):
            _mark(target, bool(content.get("earlier")))


def entry_of(target: Path) -> Entry:
    """Return the command that made a run, as its summary records it, with nothing pinned that was not."""
    file = pages.summary_of(target)
    content = summaries.read(file)
    known = content["provenance"]
    reading = dict(content.get("recipe") or recipes.recipe(file))
    reading.pop("options", None)
    given = {"model": known["model"], "chapters": [target.parent.name], "parameters": known["parameters"]}
    return Entry.checked(reading | given | known["options"], "setting")


def _has_successor(root: Path, target: Path) -> bool:
    content = pages.whole_summary(target)
    others = {one: pages.whole_summary(one) for one in pages.known_runs(root) if one.parent == target.parent}
    return any(
        other
        and not other.get("earlier")
        and same_command(other, content)
        and not pages.is_outdated(root, one)
        for one, other in others.items()
    )


def _plan_again(root: Path, target: Path) -> Planned | None:
    """Plan a run from its summary, unless it would be another run, or might take hours or cost money."""
    with suppress(MetaphorlibError):
        (planner := Planner()).add(entry_of(target))
        [planned] = planner.finish()
        run = planned.run
        if pages.run_page(root, planned).target == target:
            costly = run.pending().requests if run.corpora else "server" in run.provenance()
            return None if costly else planned
    return None


def _mark(page: Path, earlier: bool) -> None:
    if earlier == (b'"as_current"' in page.read_bytes()) or not pages.record_of(page):
        return
    notebook = nbformat.read(page, as_version=4)
    cell = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
    if earlier:
        cell.metadata["as_current"], added = cell.source, summaries.EARLIER + _WARNING.format(page.stem)
        cell.source = re.sub(r"(?m)^# .*", lambda title: title[0] + added, cell.source, count=1)
    else:
        cell.source = cell.metadata.pop("as_current")
    write_atomically(page, nbformat.writes(notebook))

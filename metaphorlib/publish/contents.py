"""Merge a release's table of contents into one that the user has edited, comments and all."""

from collections.abc import Iterator
from fnmatch import fnmatch
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any, NamedTuple


class _Place(NamedTuple):
    """An entry, the list that holds it, and the top-level part that it lies in."""

    entry: dict[str, Any]
    siblings: list[Any]
    part: dict[str, Any]


def with_new_entries(own: bytes, release: bytes, earlier: list[str]) -> bytes | None:
    """Return the user's `own` contents with the pages that the `release` has added since the `earlier` ones.

    Nothing of the user's is moved or removed. None means that the two must be merged by hand: the user's
    file has no parts, or it lists a page that the release has dropped.
    """
    from ruamel.yaml import YAML, YAMLError

    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes, yaml.width = True, 10_000
    try:
        contents = yaml.load(own)
        listed = _pages(contents)
        patterns = [str(place.entry["glob"]) for place in _places(contents) if "glob" in place.entry]
    except (YAMLError, LookupError, TypeError, AttributeError):
        return None
    new = YAML(typ="safe").load(release)
    offered = _pages(new)
    if listed.keys() & (set(earlier) - offered.keys()):
        return None
    known = {*earlier, *listed, contents.get("root")}
    wanted = [
        name for name in offered if name not in known and not any(fnmatch(name, one) for one in patterns)
    ]
    for name in wanted:
        _insert(contents, name, new)
    yaml.dump(contents, merged := BytesIO())
    return merged.getvalue() if wanted else own


def _insert(contents: Any, name: str, release: Any) -> None:
    """Put a page beside its neighbour in the release, or else under its parent, or else in a new part."""
    listed, offered = _pages(contents), _pages(release)
    entry, (_, siblings, part) = {"file": name}, offered[name]
    names = [sibling.get("file") for sibling in siblings]
    before = [listed[one] for one in names[: names.index(name)] if one in listed]
    after = [listed[one] for one in names[names.index(name) :] if one in listed]
    parent = next((one for one, place in offered.items() if place.entry.get("sections") is siblings), None)
    if before:
        before[-1].siblings.insert(before[-1].siblings.index(before[-1].entry) + 1, entry)
    elif after:
        after[0].siblings.insert(after[0].siblings.index(after[0].entry), entry)
    elif parent in listed:
        listed[parent].entry.setdefault("sections", []).append(entry)
    else:
        preceding = [listed[one].part for one in list(offered)[: list(offered).index(name)] if one in listed]
        place = contents["parts"].index(preceding[-1]) + 1 if preceding else 0
        contents["parts"].insert(place, {"caption": part["caption"], "chapters": [entry]})


def _pages(contents: Any) -> dict[str, _Place]:
    """Find each page's place, by the page's name without its ending."""
    return {
        str(PurePosixPath(place.entry["file"]).with_suffix("")): place
        for place in _places(contents)
        if "file" in place.entry
    }


def _places(contents: Any) -> Iterator[_Place]:
    def within(siblings: list[Any], part: dict[str, Any]) -> Iterator[_Place]:
        for entry in siblings:
            yield _Place(entry, siblings, part)
            yield from within(entry.get("sections", []), part)

    for part in contents["parts"]:
        yield from within(part["chapters"], part)

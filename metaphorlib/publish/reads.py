"""The files that a page's kernel read, by which a later build knows whether the page is current."""

import json
import os
import re
import sysconfig
import time
from collections.abc import Collection
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path

from huggingface_hub.constants import HF_HOME, HF_HUB_CACHE

from metaphorlib.paths import PACKAGE, cache_dir
from metaphorlib.studies.versions import LIBRARY_DATA, fingerprint, is_installed

# Compiled code and other programs open files unseen, so a file's name in quotes counts as a read.
_QUOTED_FILE = re.compile(r"""["']([^"'\n{}*]+\.[A-Za-z]\w*)["']""")
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", "/System")


def files_read(log: Path, code: str, started: float, left_out: Collection[Path]) -> dict[str, str | None]:
    """Return the fingerprint of each input of a kernel that ran `code` in this folder from time `started`.

    `log` is what `startup.log_files` wrote. A file that the kernel wrote before it read it is no input.
    """
    root, ended = Path.cwd(), time.time()
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
    uses = [json.loads(line) for line in lines]
    uses += [("read", os.path.normpath(root / name)) for name in _QUOTED_FILE.findall(code)]
    first_use = {name: use for use, name in reversed(uses)}
    written = {name for use, name in uses if use == "write"}
    ignored = _ignored(root)
    found = {}
    for name in sorted(name for name, use in first_use.items() if use == "read"):
        path = Path(name)
        if path.suffix == ".pyc":
            with suppress(ValueError):
                path = Path(source_from_cache(name))
        if f"{path}{os.sep}".startswith(ignored) or not _is_input(path, root):
            continue
        state = fingerprint(path, left_out)
        if state and name not in written and path.is_file() and started < path.stat().st_mtime < ended:
            state = "changed as the page was made"
        if state or not is_installed(path):
            found[(path.relative_to(root) if path.is_relative_to(root) else path).as_posix()] = state
    return found


def _ignored(root: Path) -> tuple[str, ...]:
    """List the places that cannot hold a user's input, or whose state a page's stamp has already."""
    library = [PACKAGE, *LIBRARY_DATA, cache_dir(), os.environ.get("METAPHORLIB_MIRROR"), root / "_build"]
    places = [Path(place) for place in [*library, *_SYSTEM, HF_HOME, HF_HUB_CACHE] if place]
    return tuple(f"{place}{os.sep}" for place in places if not root.is_relative_to(place))


def _is_input(path: Path, root: Path) -> bool:
    if is_installed(path):
        # One file of each package is enough to show that it was installed again.
        package = path.parent if path.name == "__init__.py" else path
        return path.suffix == ".py" and package.parent.name.endswith("-packages")
    # Only the titles and citations in the book's prose are read, for outputs that the site does not show.
    if path.is_relative_to(root / "book") and path.suffix in (".md", ".bib"):
        return False
    # Programs keep their settings and caches in hidden folders.
    if any(folder.name.startswith(".") and not root.is_relative_to(folder) for folder in path.parents):
        return False
    return not path.is_relative_to(sysconfig.get_path("stdlib"))

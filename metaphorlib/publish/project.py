"""A book's folder: finding it, starting a new one, and the record of what was copied into it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from metaphorlib.errors import MetaphorlibError
from metaphorlib.paths import DATA, SOURCES, project_root, write_atomically

RECORD = ".metaphorlib.json"
FORMAT = 1

# study.toml comes last, because a folder is a book once it has one.
_COPIED = ("_config.yml", "_toc.yml", "study-papers.toml", "book", "notebooks", "data/examples", "study.toml")
_GENERATED = {"runs", "chapters", "__pycache__"}
_GITIGNORE = """\
_build/
# Executed chapters quote corpora that may not be redistributed.
/book/index.ipynb
/book/runs/
/book/chapters/
/notebooks/**/*.ipynb
"""


def find_book() -> Path:
    """Find the book that the current folder belongs to."""
    root = project_root()
    if not (root / "study.toml").is_file():
        raise MetaphorlibError("There is no book here. Start one with `metaphorlib init DIR`, and go there.")
    return root


def init(folder: Path) -> None:
    """Copy the book's sources and an example of each kind of file into a folder. Nothing is overwritten.

    If the copying is interrupted, a second call finishes it.
    """
    files = release_files()
    if taken := [name for name in _COPIED if _is_taken(folder, name, files)]:
        raise MetaphorlibError(f"{folder} already has {', '.join(taken)}. Choose a new folder.")
    write_atomically(folder / RECORD, json.dumps(record_of(files), indent=1) + "\n")
    with (folder / ".gitignore").open("a+", encoding="utf-8", errors="replace") as ignored:
        ignored.seek(0)
        if _GITIGNORE not in (text := ignored.read()):
            ignored.write(f"\n{_GITIGNORE}" if text else _GITIGNORE)
    for name, content in files.items():
        write_atomically(folder / name, content)


def release_files() -> dict[str, bytes]:
    """Read the files that this release gives to a book, by their paths in that book."""
    files = {"data/examples/prompts.toml": (DATA / "prompts.toml").read_bytes()}
    for name in _COPIED:
        for source in _files_at(SOURCES / name):
            path = source.relative_to(SOURCES)
            hidden = any(part.startswith(".") or part in _GENERATED for part in path.parts)
            if not hidden and path.suffix != ".ipynb":
                files[path.as_posix()] = source.read_bytes()
    return files


def record_of(files: dict[str, bytes]) -> dict[str, Any]:
    """Describe a release's files well enough to tell later what the user has changed in them."""
    return {
        "format": FORMAT,
        "contents": re.findall(r"file: (\S+)", files["_toc.yml"].decode()),
        "files": {name: checksum(content) for name, content in files.items()},
    }


def checksum(content: bytes) -> str:
    """Identify a file's content, whichever line endings git has given it."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _is_taken(folder: Path, name: str, files: dict[str, bytes]) -> bool:
    """Tell whether a file or folder holds more than an interrupted `init` leaves there."""
    if (folder / name).is_symlink() or (name == "study.toml" and (folder / name).exists()):
        return True
    return any(
        file.read_bytes() != files.get(file.relative_to(folder).as_posix())
        for file in _files_at(folder / name)
        if file.suffix != ".partial"
    )


def _files_at(path: Path) -> list[Path]:
    return [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]

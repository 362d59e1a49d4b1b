"""Where the book's sources, the user's book and the cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent

# A wheel carries the book's sources inside the package; a checkout has them beside it.
SOURCES = PACKAGE / "_sources" if (PACKAGE / "_sources").is_dir() else PACKAGE.parent
DATA = SOURCES / "data"
STATIC = PACKAGE / "site" / "static"


def cache_dir() -> Path:
    """Return the folder for downloads and model outputs."""
    chosen = os.environ.get("METAPHORLIB_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("metaphorlib")


def project_root() -> Path:
    """Find the nearest folder at or above this one that holds a study.toml, or else this folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "study.toml").is_file()), here)


def module_folders() -> list[Path]:
    """List the folders in which a notebook finds the user's own Python modules."""
    return [project_root(), project_root() / "notebooks"]


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file so that a crash or a full disk leaves the old one whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if isinstance(content, bytes):
            partial.write_bytes(content)
        else:
            partial.write_text(content, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Run Jupyter Book once. This process loads all that it can, then reads its task from stdin."""

import json
import sys
from importlib import import_module
from pathlib import Path

import yaml

from metaphorlib.startup import collect_seldom


def _main() -> int:
    collect_seldom()
    from jupyter_book.sphinx import build_sphinx

    from metaphorlib.site.extension import vega_bundle

    settings = yaml.safe_load(Path(__file__).with_name("sphinx.yml").read_bytes())
    # The manual's pages import the charts, for their docstrings.
    for module in [*settings["extensions"], "metaphorlib.charts"]:
        import_module(module)
    vega_bundle()
    *folders, settings["metaphorlib_left_out"] = json.load(sys.stdin)
    root, output = map(Path, folders)
    own = yaml.safe_load((root / "_config.yml").read_bytes())
    repository = own.get("repository") or {}
    settings["extensions"] += (own.get("sphinx") or {}).get("extra_extensions") or []
    settings["external_toc_path"] = (output / "_toc.yml").as_posix()
    settings["metaphorlib_repository"] = repository.get("url") or ""
    settings["metaphorlib_branch"] = repository.get("branch") or "main"
    status = build_sphinx(
        root / "book",
        output / "html",
        path_config=root / "_config.yml",
        confoverrides=settings,
        noconfig=True,
        quiet=True,
        warningiserror=True,
        keep_going=True,
    )
    return 1 if status else 0


if __name__ == "__main__":
    sys.exit(_main())

"""TRANSITION: the studies that have not moved into their notebooks."""

from importlib import import_module
from typing import Any


def study_of(chapter: str) -> Any:
    paper = "beyond" if "beyond" in chapter else "boisson"
    folder = "studies" if chapter in ("contrast", "choice") else f"papers.{paper}"
    return import_module(f"metaphorlib.{folder}.{chapter.removeprefix('beyond_')}").STUDY

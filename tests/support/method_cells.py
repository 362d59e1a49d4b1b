"""Write each notebook's method cells as a module for mypy, with every line in its place."""

import sys
from pathlib import Path

from metaphorlib.paths import SOURCES

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.py"):
        stale.unlink()
    for source in (SOURCES / "notebooks").rglob("*.py"):
        lines, in_method = [], False
        for line in source.read_text(encoding="utf-8").splitlines():
            if line.startswith("# %%"):
                in_method = '"method"' in line
            lines.append(line if in_method else "")
        if any(lines):
            name = "__".join(source.relative_to(SOURCES).parts)
            (folder / name).write_text("\n".join(lines), encoding="utf-8")

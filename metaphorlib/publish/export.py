"""A run as files for a paper: trials, summary, LaTeX tables, figures, and the recipe that repeats it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import vl_convert

from metaphorlib.charts import estimates
from metaphorlib.charts.rendering import for_print
from metaphorlib.corpora.formats import to_csv
from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.cache import key_of
from metaphorlib.page.numbers import level, p_value
from metaphorlib.paths import write_atomically
from metaphorlib.publish import recipes, records
from metaphorlib.publish.project import checksum
from metaphorlib.stats.estimates import ALPHA, LEVEL
from metaphorlib.studies import summaries

_LATEX = {character: rf"\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a line's end these would be read as its options, and in pairs the rest would be joined.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"{character}{{}}" for character in "-',"},
}
# A checksum of each file that an export has written into the folder.
_WRITTEN = ".exported"
# A measure with one of these words in its name is zero if there is no effect.
_EFFECTS = {
    "difference",
    "gap",
    "effect",
    "cohens",
    "correlation",
    "figurativeness",
    "biserial",
    "slope",
    "gain",
    "interaction",
    "rise",
    "lead",
    "loss",
}
_AXES = {
    "difference": "Difference in bits",
    "difference_controlled": "Difference in bits, at equal length and frequency",
    "cohens_d": "Cohen's d",
    "mean": "Mean surprisal in bits",
}


def export(record: records.Record, folder: Path) -> list[Path]:
    """Write the files into a folder, and return their paths.

    Only an earlier export of the same run is replaced, and only if nobody has edited it.
    """
    summary = record.summary
    name, content = record.file.stem, summaries.read(record.file)
    provenance = {"id": name, "label": content["label"], **content["provenance"]}
    files = {
        # Without a byte-order mark, Excel misreads every letter beyond ASCII.
        "trials.csv": to_csv(record.trials).encode("utf-8-sig"),
        "summary.csv": to_csv(summary).encode("utf-8-sig"),
        "recipe.sh": recipes.script(record.file).encode(),
        "provenance.json": (json.dumps(provenance, indent=1, ensure_ascii=False) + "\n").encode(),
    } | dict(_tables_and_figures(summary))
    if record.cells:
        files["method.py"] = "\n\n".join(record.cells).encode()
    marks = {file: _mark(name, file, data) for file, data in files.items()}
    written = (
        (folder / _WRITTEN).read_text("utf-8", "replace").split() if (folder / _WRITTEN).exists() else []
    )
    known = {*written, *marks.values()}
    if taken := [file for file in files if not _replaceable(folder / file, name, known)]:
        raise MetaphorlibError(
            f"Nothing was written, because these files in {folder} are edited, or are not from this run: "
            f"{', '.join(taken)}. Choose another folder, or move them away."
        )
    # The list comes first, so that a retry knows the files that a failed export has left.
    write_atomically(folder / _WRITTEN, "".join(f"{mark}\n" for mark in sorted(known)))
    for file, data in files.items():
        write_atomically(folder / file, data)
    return [folder / file for file in files]


def latex_text(text: str) -> str:
    """Write LaTeX that prints exactly this text, on one line."""
    return "".join(_LATEX.get(character, character) for character in re.sub(r"[\s\x00-\x1f\x7f]+", " ", text))


def latex_table(rows: pd.DataFrame, null: float | None = None) -> str:
    """Write one measure's rows of a summary as a `tabular`, which needs no package.

    A bound near the `null` value, or a p-value near .05, gets the digits that show on which side it lies.
    """
    names = [column for column in ("data", "method") if rows[column].nunique() > 1] + ["group"]
    columns = {name.title(): list(rows[name].map(latex_text)) for name in names}
    columns["Value"] = [_number(value) for value in rows["value"]]
    intervals = [
        "" if pd.isna(low) else f"$[${_number(low, null)}, {_number(high, null)}$]$"
        for low, high in zip(rows["low"], rows["high"], strict=True)
    ]
    levels = _levels(rows)
    if levels.nunique() == 1:
        columns[latex_text(f"{levels.dropna().iloc[0]} interval")] = intervals
    else:
        columns |= {"Interval": intervals, "Level": list(levels.fillna("").map(latex_text))}
    corrected = (rows["level"] > LEVEL).any()
    columns["Corrected $p$" if corrected else "$p$"] = [_p_value(p) for p in rows["p"]]
    columns["$n$"] = list(rows["n"].astype(str))
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    head, *body = (" & ".join(cells) + r" \\" for cells in [shown, *zip(*shown.values(), strict=True)])
    opening = rf"\begin{{tabular}}{{{'l' * len(names):r<{len(shown)}}}}"
    return "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _mark(run: str, file: str, content: bytes) -> str:
    return key_of(run, file, checksum(content))


def _replaceable(path: Path, run: str, known: set[str]) -> bool:
    """Tell whether the path is free, or holds a file exactly as an export of this run wrote it."""
    if path.is_symlink() or path.is_dir():
        return False
    return not path.exists() or _mark(run, path.name, path.read_bytes()) in known


def _levels(rows: pd.DataFrame) -> pd.Series:
    """Write the level of each row that has an interval."""
    return rows["level"].map(level).where(rows["low"].notna())


def _number(value: float, null: float | None = None) -> str:
    return f"${value:z.0f}$" if float(value).is_integer() and abs(value) > 1 else f"${_rounded(value, null)}$"


def _p_value(p: float) -> str:
    if pd.isna(p):
        return ""
    if round(p, 3) == ALPHA:
        return f"${_rounded(p, ALPHA).removeprefix('0')}$"
    return f"${p_value(p).removeprefix('p ').removeprefix('= ')}$"


def _rounded(value: float, threshold: float | None) -> str:
    """Round to three decimals, or to as many more as keep the value on its side of the threshold."""
    for digits in range(3, 10):
        if threshold is None or round(value, digits) != round(threshold, digits):
            return f"{value:z.{digits}f}"
    return f"{value:z.3f}"


def _null_value(summary: pd.DataFrame, measure: str) -> float | None:
    """Return the value at which a measure shows no effect, if it has one for the whole run."""
    words = set(measure.split("_"))
    if "ratio" in words:
        return 1
    if words & _EFFECTS:
        return 0
    chances = summary.loc[summary["measure"] == "chance", "value"].dropna().round(9).unique()
    return float(chances[0]) if "accuracy" in words and len(chances) == 1 else None


def _file_name(measure: str) -> str:
    return "_".join([*re.findall(r"\w+", measure.lower())[:8], key_of(measure)[:4]])


def _tables_and_figures(summary: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    for measure, rows in summary.dropna(subset="value").groupby("measure", sort=False):
        null = _null_value(summary, measure)
        # A measure of the user's may be named anything, and its file must stay in the folder.
        name = measure if re.fullmatch(r"[a-z0-9_]+", measure) else _file_name(measure)
        yield f"{name}.tex", latex_table(rows, null).encode()
        if rows["low"].notna().any() or measure in ("difference", "accuracy"):
            row = rows["data"] + ": " + rows["group"] if rows["data"].nunique() > 1 else rows["group"]
            if (levels := _levels(rows)).nunique() > 1:
                row += (" (" + levels + ")").fillna("")
            colour = "method" if rows["method"].nunique() > 1 else None
            axis = _AXES.get(measure, measure.replace("_", " ").capitalize())
            spec = for_print(estimates(rows.assign(row=row), "row", axis, colour, reference=null))
            yield f"{name}.svg", vl_convert.vegalite_to_svg(spec).encode()
            yield f"{name}.pdf", vl_convert.vegalite_to_pdf(spec)

"""A user's own notebook as a chapter that is executed for each model."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import create_model

from metaphorlib.errors import MetaphorlibError, UnsupportedError
from metaphorlib.models.base import Model, Pending
from metaphorlib.papers.recording import Recording
from metaphorlib.publish.execute import read
from metaphorlib.publish.notebooks import parameter_defaults
from metaphorlib.studies.contract import SUMMARY_COLUMNS, Parameters, Study
from metaphorlib.studies.run import BaseRun
from metaphorlib.studies.sources import Live
from metaphorlib.studies.stored import Stored
from metaphorlib.studies.versions import own_files


def notebooks_in(root: Path) -> dict[str, Path]:
    """The notebooks that could be chapters, by name. A script comes before a notebook paired with it."""
    files = (file for ending in ("ipynb", "py") for file in sorted(root.glob(f"notebooks/*.{ending}")))
    return {file.stem: file for file in files if re.fullmatch(r"\w[\w-]*", file.stem)}


def takes_model(source: Path) -> bool:
    """Whether a notebook has a `parameters` cell that sets `model`. One that cannot be read has none."""
    try:
        return "model" in parameter_defaults(read(source))
    except MetaphorlibError:
        return False


def files_given(source: Path | None, values: Mapping[str, Any]) -> list[str]:
    """Return the user's files in a notebook's parameters: `data` that is no corpus, and any that exist."""
    values = {**(parameter_defaults(read(source)) if source else {}), **values}
    return own_files(_texts([values.get("data")])) + list(filter(_is_file, _texts(values.values())))


class _Given(Parameters):
    def files(self) -> list[str]:
        """Any value that names a file, since its content may change the results."""
        return list(filter(_is_file, _texts(self.changed().values())))


class NotebookRun(BaseRun):
    """The notebook does all the work, so the run has an identity and a page, but no trials of its own."""

    recorded = None

    def __init__(self, source: Path, model: Model | Recording | Stored, values: Mapping[str, Any]) -> None:
        defaults = parameter_defaults(read(source))
        if "model" not in defaults:
            raise MetaphorlibError(
                f"{source.name} needs a cell that is tagged `parameters` and sets `model`."
            )
        if not isinstance(model, Model):
            raise MetaphorlibError(
                f"Recorded outputs and stored numbers are for the papers' chapters. Give {source.name} a "
                "live model."
            )
        if model.options.changed() and "options" not in defaults:
            raise MetaphorlibError(f"To take model options, {source.name} needs the parameter `options`.")
        fields: Any = {
            name: (Any, value) for name, value in defaults.items() if name not in ("model", "options")
        }
        given = {name: _typed(name, value, defaults.get(name)) for name, value in values.items()}
        empty = pd.DataFrame(columns=["data", *SUMMARY_COLUMNS])
        parameters = create_model("Given", __base__=_Given, **fields)
        study = Study("contrast", None, (), ("",), "", pd.DataFrame, None, lambda _: empty, parameters)
        self.model, self._empty = model, empty
        super().__init__(source.stem, study, Live(model), None, given)

    def trials(self) -> pd.DataFrame:
        return self._empty

    def summarise(self, trials: pd.DataFrame) -> pd.DataFrame:
        return self._empty

    def pending(self) -> Pending:
        raise UnsupportedError("what a notebook of your own will ask is not known until it runs.")


def _typed(name: str, value: Any, default: Any) -> Any:
    """A value from the command line, in the form of the notebook's own."""
    if name == "data":
        return (
            value[0]
            if isinstance(value, list) and len(value) == 1 and not isinstance(default, list)
            else value
        )
    if isinstance(value, str) and not isinstance(default, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value.capitalize() if value in ("true", "false") else value)
    return value


def _texts(values: Iterable[Any]) -> list[str]:
    flat = (one for value in values for one in (value if isinstance(value, list) else [value]))
    return [one for one in flat if isinstance(one, str)]


def _is_file(name: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(name).is_file()
    return False

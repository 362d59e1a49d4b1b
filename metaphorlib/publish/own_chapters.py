"""A user's chapter that has no `method` cells, and so has a page for each model but no trials."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from metaphorlib.errors import MetaphorlibError, UnsupportedError
from metaphorlib.models.base import Model, Pending
from metaphorlib.studies.contract import SUMMARY_COLUMNS
from metaphorlib.studies.method import Method, parameters_in
from metaphorlib.studies.notebooks import Notebook
from metaphorlib.studies.run import Run


class PageOnlyRun(Run):
    """The notebook does all the work as it is executed. Its data are one of its parameters."""

    def __init__(self, notebook: Notebook, model: Any, values: Mapping[str, Any]) -> None:
        if not isinstance(model, Model):
            raise MetaphorlibError(
                f"Recorded outputs and stored numbers are for the book's chapters. Give {notebook.file.name} "
                "a live model."
            )
        given, data = dict(values), values.get("data")
        if isinstance(data, list) and len(data) == 1 and not isinstance(notebook.defaults.get("data"), list):
            given["data"] = data[0]
        parameters = parameters_in(notebook.defaults, common=("model", "options"))
        names = {"Parameters": parameters, "trials": pd.DataFrame, "summarise": pd.DataFrame}
        method = Method(notebook.file.stem, names, None)
        method.checksums = {}
        super().__init__(method, model, parameters=given)

    def trials(self) -> pd.DataFrame:
        return pd.DataFrame(columns=["data", *SUMMARY_COLUMNS])

    def summarise(self, trials: pd.DataFrame) -> pd.DataFrame:
        return self.trials()

    def pending(self) -> Pending:
        raise UnsupportedError("what a notebook with no method cells will ask is not known until it runs.")

    def _load_data(self, named: list[Any]) -> None:
        self.data, self.corpora, self.titles, self.fell_back = [], [], {}, False

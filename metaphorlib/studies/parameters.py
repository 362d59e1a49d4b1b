"""A chapter's parameters: a class of its own, or else one that is made from its `parameters` cell."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import create_model

from metaphorlib.errors import MetaphorlibError
from metaphorlib.settings import Settings

# The parameters that every chapter may have. Any others are the chapter's own.
READING = ("limit", "encoding", "columns", "verbatim")
COMMON = ("model", "data", "options", "save", *READING)


class Parameters(Settings):
    """A chapter's own notebook parameters, beyond `model`, `data`, `limit` and `options`."""

    def data_name(self, name: str) -> str:
        """Return the corpus that a data name stands for under these parameters."""
        return name

    def reading(self) -> dict[str, Any]:
        """Return further arguments of `load_corpus`."""
        return {}

    def files(self) -> list[str]:
        """List the user's files that these parameters name. Their content is part of a run's id."""
        return []


class _FromCell(Parameters):
    def files(self) -> list[str]:
        """List the values that name a file, since its content may change the results."""
        return files_in(dict(self).values())

    @classmethod
    def checked(cls, values: Mapping[str, Any], what: str) -> Any:
        """Read values from the command line in the form of the notebook's own, and build the parameters."""
        typed = dict(values)
        for name, value in values.items():
            field = cls.model_fields.get(name)
            if field and isinstance(value, str) and not isinstance(field.default, str):
                with suppress(ValueError, SyntaxError):
                    typed[name] = ast.literal_eval(value.title() if value in ("true", "false") else value)
                if isinstance(field.default, list | tuple | dict) and isinstance(typed[name], str):
                    raise MetaphorlibError(f'Write {name} as in the notebook, such as "{field.default!r}".')
        return super().checked(typed, what)


def parameters_in(defaults: Mapping[str, Any], common: Iterable[str] = COMMON) -> type[Parameters]:
    """Make a class of the parameters that a notebook's `parameters` cell sets, but for the `common` ones."""
    fields: Any = {name: (Any, value) for name, value in defaults.items() if name not in common}
    return create_model("Parameters", __base__=_FromCell, **fields)


def texts_in(values: Iterable[Any]) -> list[str]:
    """List the values that are text, and the texts in those that are lists."""
    flat = [one for value in values for one in (value if isinstance(value, list | tuple) else [value])]
    return [one for one in flat if isinstance(one, str)]


def files_in(values: Iterable[Any]) -> list[str]:
    """List the texts among some values that name a file."""
    files = []
    for text in texts_in(values):
        with suppress(OSError, ValueError):  # It may be too long for a path.
            if Path(text).is_file():
                files.append(text)
    return files

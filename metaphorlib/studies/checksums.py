"""Checksums of a method, which change with what it computes and not with its layout or its comments.

They are taken from the live functions, and not from a file, so that an edit counts in Jupyter before it is
saved. They go by the syntax tree, and not by byte code, so that every version of Python gives the same.
"""

import ast
import builtins
import dataclasses
import dis
import inspect
import linecache
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from metaphorlib.models.cache import key_of
from metaphorlib.paths import PACKAGE, module_folders
from metaphorlib.studies.versions import fingerprint

_PLAIN = str | bytes | int | float | None


class Reach:
    """All that some objects of a notebook use: its functions, classes and constants, and theirs in turn.

    `used` has each global name that they read, with its value. `undefined` has those that have none.
    Those that are `parameters` are kept apart and add nothing, because they identify a run separately.
    """

    def __init__(self, roots: list[Any], namespace: dict[str, Any], parameters: Collection[str]) -> None:
        self._namespace, self._parameters = namespace, parameters
        self._seen: set[int] = set()
        self.used: dict[str, Any] = {}
        self.parameters: dict[str, Any] = {}
        self.undefined: set[str] = set()
        self.checksum = key_of(self._describe(roots))[:12]

    def _describe(self, value: Any) -> Any:
        """Return a value as lists and text."""
        if isinstance(value, _PLAIN):
            return str(value) if isinstance(value, float) else repr(value)
        if self._is_own(type(value)):
            return self._definition(value)
        if isinstance(value, dict):
            return self._describe(list(value.items()))
        if isinstance(value, list | tuple | range):
            return [self._describe(one) for one in value]
        if isinstance(value, set | frozenset):
            return sorted((self._describe(one) for one in value), key=str)
        if isinstance(value, re.Pattern):
            return self._describe([value.pattern, value.flags])
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if self._is_own(value):
            return self._definition(inspect.unwrap(value))
        if hasattr(type(value), "__dataclass_fields__"):
            fields = [
                one.name for one in dataclasses.fields(value) if getattr(value, one.name) != one.default
            ]
            return self._describe({name: getattr(value, name) for name in fields})
        return _imported_or_opaque(value)

    def _is_own(self, value: Any) -> bool:
        """Tell whether this is a function or a class that the notebook defines."""
        if isinstance(value, type):
            return value.__module__ == self._namespace.get("__name__")
        return callable(value) and getattr(inspect.unwrap(value), "__globals__", None) is self._namespace

    def _definition(self, value: Any) -> Any:
        """Describe one of the notebook's own functions or classes, or an instance of such a class."""
        if id(value) in self._seen:
            return getattr(value, "__name__", "")
        self._seen.add(id(value))
        if isinstance(value, type):
            return self._describe([value.__bases__, dict(self._members(value))])
        if not isinstance(value, FunctionType):
            content = list(value) if isinstance(value, list | tuple) else None
            return self._describe([type(value), getattr(value, "__dict__", None), content])
        used = {}
        for name in sorted(set(_names_in(value.__code__, "LOAD_GLOBAL"))):
            if name not in self._namespace:
                self.undefined |= {name} - vars(builtins).keys()
            elif name in self._parameters:
                self.parameters[name] = self._namespace[name]
            else:
                self.used[name] = used[name] = self._namespace[name]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()) or None
        imported = filter(None, map(_own_module, _names_in(value.__code__, "IMPORT_NAME")))
        return [_syntax_of(value.__code__), self._describe([used, enclosed, defaults]), *imported]

    def _members(self, cls: type) -> Iterator[tuple[str, Any]]:
        """Yield a class's methods and constants, and the defaults of its fields."""
        for name, member in vars(cls).items():
            member = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            if isinstance(member, FunctionType):
                # A dataclass's generated methods have no source.
                if self._is_own(member) and member.__code__.co_filename != "<string>":
                    yield name, member
            elif isinstance(member, _PLAIN | tuple | list | dict) and not name.startswith(("_", "model_")):
                yield name, member
        for name, field in getattr(cls, "model_fields", {}).items():
            yield name, field.default


def _names_in(code: CodeType, operation: str) -> Iterator[str]:
    """Yield the names that a function, or one within it, gives to this operation of the byte code."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == operation:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant, operation)


def _syntax_of(code: CodeType) -> Any:
    """Return the syntax tree of a function, or its byte code if Python has kept no source."""
    trees = _function_trees("".join(linecache.getlines(code.co_filename)))
    if code.co_firstlineno in trees:
        return trees[code.co_firstlineno]
    constants = [one for one in code.co_consts if not isinstance(one, CodeType)]
    return repr([code.co_code, code.co_names, constants])


@cache
def _function_trees(source: str) -> dict[int, list[Any]]:
    """Return the syntax trees of a cell's functions, by the line on which each begins."""
    trees: dict[int, list[Any]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = next(iter(getattr(node, "decorator_list", [])), node)
            trees.setdefault(first.lineno, []).append(_tree(node))
    return trees


def _tree(node: Any) -> Any:
    """Return a syntax tree as lists and text, without docstrings, annotations and empty fields."""
    if isinstance(node, list):
        return [_tree(one) for one in node if not _says_nothing(one)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [
        [name, _tree(value)]
        for name, value in ast.iter_fields(node)
        if name not in ("annotation", "returns") and value is not None and value != []
    ]
    if isinstance(node, ast.JoinedStr):  # Some versions of Python leave empty pieces in an f-string.
        fields = _tree([part for part in node.values if getattr(part, "value", None) != ""])
    return [type(node).__name__, fields]


def _says_nothing(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imported_or_opaque(value: Any) -> Any:
    """Name an imported thing, with the state of its file if that is the user's. Hash any other object."""
    # A distribution of SciPy's is an object with a random state, which differs in every process.
    name = getattr(value, "name" if type(value).__module__.startswith("scipy.stats") else "__name__", None)
    if not isinstance(name, str):
        import joblib

        with suppress(Exception):  # Not every object can be pickled.
            return joblib.hash(value)
        return type(value).__name__
    home = vars(value) if inspect.ismodule(value) else getattr(value, "__globals__", {})
    if "__cells__" in home:  # It comes from another notebook's method.
        return [name, _tree(ast.parse("\n".join(home["__cells__"])))]
    own = _own_module(name if inspect.ismodule(value) else str(getattr(value, "__module__", "")))
    return [name, own] if own else name


def _own_module(name: str) -> str | None:
    """Return the fingerprint of a module's file, if it is one of the user's."""
    # A clone has a folder of this name, even when the library in use is installed elsewhere.
    if name.partition(".")[0] == PACKAGE.name:
        return None
    for folder in module_folders():
        path = folder.joinpath(*name.split("."))
        for file in (Path(f"{path}.py"), path / "__init__.py"):
            if file.is_file():
                return fingerprint(file)
    return None

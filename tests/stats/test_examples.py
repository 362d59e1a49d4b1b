"""Each public function of the statistics and the corpora has an example in its docstring, which is true."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import metaphorlib as ml
from metaphorlib import corpora, stats


def modules(package):
    names = [found.name for found in pkgutil.iter_modules(package.__path__)]
    return [package, *(importlib.import_module(f"{package.__name__}.{name}") for name in names)]


def functions(module, prefix):
    return [
        function
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if name[0] != "_" and function.__module__.startswith(prefix)
    ]


@pytest.mark.parametrize("module", modules(stats) + modules(corpora), ids=lambda module: module.__name__)
def test_the_examples_give_what_they_show(module):
    assert doctest.testmod(module, extraglobs={"ml": ml}).failed == 0


def test_each_public_function_has_an_example():
    public = [one for module in modules(stats) for one in functions(module, "metaphorlib.stats")]
    public += functions(ml, "metaphorlib.corpora")
    assert {ml.proportion, ml.load_corpus} <= set(public)
    assert [one.__name__ for one in public if ">>>" not in one.__doc__] == []

"""Runs, and the steps that the methods of several chapters share."""

import lazy_loader

# The public names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# For each prefix of a model's name, the class of source that it stands for. The package adds "recorded:".
SOURCE_CLASSES = {"stored:": "metaphorlib.studies.sources:Stored"}

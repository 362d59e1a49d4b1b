"""Statistics that pingouin, SciPy and statsmodels lack."""

import lazy_loader

# The public names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

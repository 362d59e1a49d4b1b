"""How language models handle metaphor: corpora, models and the studies of the book."""

import sys
import warnings

import lazy_loader

from metaphorlib.studies import SOURCE_CLASSES

# The public names are in __init__.pyi. Each is imported on first use, so that `--help` needs no pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
SOURCE_CLASSES["recorded:"] = "metaphorlib.papers.recording:Recording"

# In a notebook, the download libraries would open every chapter by asking for widgets that nothing here uses.
warnings.filterwarnings("ignore", message="IProgress not found")
if "ipykernel" in sys.modules:
    from metaphorlib.charts.rendering import draw_offline

    draw_offline()

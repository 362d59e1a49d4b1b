"""What the cache holds."""

import json
import sqlite3
from contextlib import closing

from metaphorlib.models.cache import OutputCache


def cached_outputs(model_name, path=None):
    """Return the values that are stored under a model's name, by key."""
    cache = OutputCache(path)
    cache.get([])  # This makes the table if it is missing.
    with closing(sqlite3.connect(cache.path, timeout=120)) as database:
        rows = database.execute("SELECT key, value FROM outputs WHERE model = ?", [model_name])
        return {key: json.loads(value) for key, value in rows}

"""Load each real model once, for the tests that are not about loading. A load takes seconds."""

from functools import cached_property

from metaphorlib.models.local import LocalModel

_MOST_MODELS = 4
_loaded = {}


def share_weights(patch):
    """Give a model from the hub the tokenizer and engine of an earlier one with the same options."""
    load_encoder, load_engine = LocalModel._encoder.func, LocalModel._engine.func

    def encoder(model):
        parts = _parts_of(model)
        if "encoder" not in parts:
            parts["encoder"] = load_encoder(model)
        return parts["encoder"]

    def engine(model):
        parts = _parts_of(model)
        if "engine" not in parts:
            parts["engine"], parts["facts"] = load_engine(model), model._facts()
        elif model.cache:
            model.cache.put(model.name, {model._facts_key: parts["facts"]})
        return parts["engine"]

    for name, function in [("_encoder", encoder), ("_engine", engine)]:
        shared = cached_property(function)
        shared.__set_name__(LocalModel, name)
        patch.setattr(LocalModel, name, shared)


def _parts_of(model):
    """What has been loaded for such a model. The one that was used longest ago makes room."""
    if model._checkpoint.is_folder:
        return {}
    options = model.options.model_dump_json(exclude={"revision"})
    key = type(model), model.name, model._checkpoint.revision, options
    _loaded[key] = _loaded.pop(key, {})
    if len(_loaded) > _MOST_MODELS:
        del _loaded[next(iter(_loaded))]
    return _loaded[key]

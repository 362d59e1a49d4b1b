"""Regenerate data/results, the numbers that the book shows on a machine with no corpora and no models.

Run as `make results`. Of the authors' outputs only aggregates are stored. Our own are stored per item too,
keyed by id and without text.
"""

import argparse
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from io import StringIO
from typing import NamedTuple

import pandas as pd

from metaphorlib.corpora.download import manifest
from metaphorlib.models.base import Model
from metaphorlib.papers.printed import printed_models
from metaphorlib.paths import DATA, SOURCES, write_atomically
from metaphorlib.publish.edition import Planner
from metaphorlib.studies import summaries
from metaphorlib.studies.method import RELEASED, default_chapters, load_method, method_of, released_checksums
from metaphorlib.studies.notebooks import chapter_names
from metaphorlib.studies.run import Run
from metaphorlib.studies.scoring import score_tokens
from metaphorlib.studies.sources import load_model, table_name

SLOW_TO_ASK = ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B")


class Scope(NamedTuple):
    """What to update: everything, or only what needs no weights, or only some chapters or models."""

    cached_only: bool = False
    chapters: Collection[str] = ()
    models: Collection[str] = ()

    @property
    def is_whole(self) -> bool:
        return not any(self)

    def select(self, runs: list[Run]) -> list[Run]:
        """Return the runs to update."""
        runs = [run for run in runs if not self.chapters or run.chapter in self.chapters]
        runs = [run for run in runs if not self.models or run.model.name in self.models]
        missing = [run for run in runs if self.cached_only and run.pending().requests]
        for run in missing:
            print(f"Leaving out {run.chapter}, {run.label}: it is not all in the cache.", file=sys.stderr)
        return [run for run in runs if run not in missing]


def recorded_runs() -> Iterator[Run]:
    """Every chapter of every model whose outputs were released."""
    released, methods = set(manifest()["model"]), [method_of(chapter) for chapter in default_chapters()]
    for name in printed_models()["model"]:
        if name in released:
            model = load_model(f"recorded:{name}")
            yield from (Run(method, model) for method in methods if not model.why_unable(method))


@cache
def full_edition() -> list[Run]:
    """The live runs of the full edition, on the published corpora."""
    planner = Planner(require_corpora=True)
    planner.add_study(SOURCES / "study.toml", full=True)
    return [one.run for one in planner.finish() if one.run.study.storage and not one.run.recorded]


def starter_data(run: Run) -> tuple[str, ...]:
    """Name the starter sets on which a run is stored too. Asking a large model about them takes hours."""
    is_slow = run.study.needs == "generate" and run.model.name in SLOW_TO_ASK
    return () if is_slow else tuple(run.study.starter)


def _on_starter_sets(runs: list[Run]) -> list[Run]:
    return [Run(run.chapter, run.model, data=data) for run in runs if (data := starter_data(run))]


def _store_trials(runs: list[Run], scope: Scope) -> None:
    tables: dict[str, list[pd.DataFrame]] = {}
    digests = []
    for run in _one_model_at_a_time(scope.select(runs)):
        storage = run.study.storage
        assert storage
        trials = run.trials()[["data", *storage.columns]].assign(model=run.model.name)
        tables.setdefault(table_name(run.chapter, run.corpora[0]), []).append(trials)
        for corpus in run.corpora:
            digests.append((run.model.name, run.chapter, corpus.name, corpus.sets, corpus.digest))
            if (run.chapter, corpus.origin) == ("rq1_perplexity", "starter"):
                tokens = score_tokens(run.model, corpus)[["set", "label", "position", "token", "surprisal"]]
                tokens = tokens.assign(data=corpus.name, model=run.model.name)
                tables.setdefault("starter/tokens", []).append(tokens)
    for name, parts in tables.items():
        table = pd.concat(parts).set_index(["model", "data"]).reset_index()
        _write(f"{name}.csv", table, update_by=None if scope.is_whole else ["model"])
    keys = ["model", "table", "data"]
    _write("digests.csv", pd.DataFrame(digests, columns=[*keys, "sets", "digest"]), update_by=keys)


def _store_analysis(name: str, scope: Scope) -> None:
    if scope.chapters or scope.models:  # An analysis spans both, and would run every model of its own.
        return
    update_by = ["topic", "model", "data", "variant"] if scope.cached_only else None
    _write(f"{name}.csv", load_method(f"methods/{name}").results(scope.cached_only), update_by)


def _store_study(name: str, scope: Scope) -> None:
    """Store the tables of a study that is one notebook, for each of its `MODELS`.

    If its `OPTIONS` list several settings of a model, that model's rows are replaced together or not at all.
    """
    study = load_method(name)
    for model_name in study.MODELS:
        if scope.chapters or (scope.models and model_name not in scope.models):
            continue
        settings = getattr(study, "OPTIONS", {}).get(model_name, [{}])
        models = [load_model(model_name, **options) for options in settings]
        if scope.cached_only and not all(_is_cached(study.stored_tables, model) for model in models):
            print(f"Leaving out {name}, {model_name}: it is not all in the cache.", file=sys.stderr)
            continue
        parts = []
        for model in models:
            parts.append(study.stored_tables(model))
            model.unload()
        for table in parts[0]:
            rows = pd.concat(part[table] for part in parts)
            _write(f"{table}.csv", rows.assign(model=model_name)[["model", *rows]], update_by=["model"])


def _is_cached(work: Callable[[Model], object], model: Model) -> bool:
    with model.dry_run() as pending:
        work(model)
    return not pending.requests


def _write_controls(scope: Scope) -> None:
    """Make the literal words and substitutes of `munch-controls` again, if everything is to be updated."""
    if scope.is_whole:
        table = load_method("methods/novelty").controls()
        text = table.to_csv(index=False, lineterminator="\n")
        write_atomically(DATA / "marked" / "munch-controls.csv", text)


def _write_checksums() -> None:
    """Record each chapter's method as the released one. Chapters keep their order, and new ones follow."""
    parts = ["# The checksums by which an edited method is known. `make results` writes them.\n"]
    for chapter in dict.fromkeys([*released_checksums(), *chapter_names()]):
        checksums = method_of(chapter).checksums
        parts.append(f"[{chapter}]\n" + "".join(f'{part} = "{value}"\n' for part, value in checksums.items()))
    write_atomically(RELEASED, "\n".join(parts))
    released_checksums.cache_clear()


PARTS: dict[str, Callable[[Scope], None]] = {
    "methods": lambda _: _write_checksums(),
    "recorded": lambda scope: _replace_summaries("recorded", list(recorded_runs()), scope),
    "audit": lambda _: _write("audit.csv", load_method("methods/reproduction").results()),
    "controls": _write_controls,
    "live": lambda scope: _replace_summaries("live", full_edition(), scope),
    "corpora": lambda scope: _store_trials(full_edition(), scope),
    "starter": lambda scope: _store_trials(_on_starter_sets(full_edition()), scope),
    "context": partial(_store_study, "beyond/context"),
    "meaning": partial(_store_study, "beyond/meaning"),
    "rewording": partial(_store_study, "beyond/rationale"),
    "thinking": partial(_store_study, "beyond/thinking"),
    "wording": partial(_store_study, "beyond/wording"),
    "writing": partial(_store_study, "beyond/writing"),
    "rarity": partial(_store_study, "methods/rarity"),
    "convention": partial(_store_study, "methods/convention"),
    "accidents": partial(_store_analysis, "accidents"),
    "open_questions": partial(_store_analysis, "open_questions"),
    "pooled": partial(_store_analysis, "pooled"),
    "novelty": partial(_store_analysis, "novelty"),
}


def _one_model_at_a_time(runs: list[Run]) -> Iterator[Run]:
    for model in dict.fromkeys(run.model for run in runs):
        yield from (run for run in runs if run.model is model)
        model.unload()


def _replace_summaries(source: str, runs: list[Run], scope: Scope) -> None:
    available = scope.select(runs)
    for run in _one_model_at_a_time(available):
        run.save(run.summarise(run.trials()), summaries.STORED)
    # By name, because a run's id changes with its model's revision.
    left_out = {(run.chapter, run.model.name) for run in runs if run not in available}
    for file in summaries.STORED.glob("*/*.json"):
        known = summaries.read(file)["provenance"]
        wanted = file.stem in {run.id for run in available} or (file.parent.name, known["model"]) in left_out
        if known["source"] == source and not wanted:
            file.unlink()


def _write(name: str, table: pd.DataFrame, update_by: list[str] | None = None) -> None:
    """Replace a stored table or, with `update_by`, only the rows that it shares in those columns."""
    file = summaries.STORED / name
    text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    if update_by and file.is_file():
        new, old = (pd.read_csv(one, dtype=str, keep_default_na=False) for one in (StringIO(text), file))
        kept = old[~old.set_index(update_by).index.isin(new.set_index(update_by).index)]
        # Rows keep their places, since pages list models in this order.
        places = pd.concat([old, new]).groupby(update_by, sort=False).ngroup()
        places = pd.concat([places[: len(old)][kept.index], places[len(old) :]])
        both = pd.concat([kept, new])[new.columns].iloc[places.argsort(kind="stable")]
        text = both.to_csv(index=False, lineterminator="\n")
    write_atomically(file, text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cached", action="store_true", help="update only what needs no model's weights")
    parser.add_argument(
        "--chapters", nargs="+", choices=chapter_names(), default=[], help="update only these"
    )
    parser.add_argument("--models", nargs="+", default=[], help="update only these, named as on the hub")
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](Scope(arguments.cached, arguments.chapters, arguments.models))

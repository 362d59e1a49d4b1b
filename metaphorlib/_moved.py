"""Each released name that lives elsewhere now, and the import hook that keeps it working."""

from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Old name: new name, both within the package. What a module holds moves with it, unless it has a row too.
MOVED = {
    "audit": "papers.audit",
    "audit.beside_printed_answers": "papers.audit.beside_printed",
    "charts.cot_paraphrase": "charts.answers",
    "charts.perplexity.readable": "page.numbers.perplexity",
    "charts.prompting": "page.answers",
    "charts.prompting.confusion_matrix": "charts.answers.confusion_matrix",
    "charts.theme.show": "charts.rendering.show",
    "models.load_model": "papers.chapters.load_model",
    "printed": "papers.printed",
    "printed.models": "papers.printed.printed_models",
    "printed.table": "papers.printed.printed_table",
    "publish.site": "site.build",
    "stats.clustered.difference": "stats.effects.welch_test",
    "stats.clustered.share": "stats.clustered.clustered_proportion",
    "stats.comparisons": "stats.effects",
    "stats.ordinal.regression": "stats.ordinal.ordinal_regression",
    "studies.CHAPTERS": "papers.CHAPTERS",
    "studies.comparison": "papers.results",
    "studies.comparison.results": "papers.results.load_results",
    "studies.cot_paraphrase": "papers.prystawski.cot_paraphrase",
    "studies.cot_prompts": "papers.prystawski.prompts",
    "studies.cot_summary": "papers.prystawski.summary",
    "studies.cot_trials": "papers.prystawski.cot_paraphrase",
    "studies.cot_trials.parse_letter": "papers.prystawski.cot_paraphrase.read_letter",
    "studies.findings": "papers.findings",
    "studies.recorded_answers": "papers.boisson.recorded",
    "studies.rq1_identification": "papers.boisson.rq1_identification",
    "studies.rq1_perplexity": "papers.boisson.rq1_perplexity",
    "studies.rq2_choice": "papers.boisson.rq2_choice",
    "studies.rq2_perplexity": "papers.boisson.rq2_perplexity",
    "studies.run.Run": "papers.chapters.Run",
    "studies.scoring.recorded_items": "papers.boisson.recorded.recorded_items",
    "studies.starter_results": "papers.starter_results",
    "studies.starter_results.readings": "papers.starter_results.starter_readings",
    "studies.starter_results.tasks": "papers.starter_results.starter_tasks",
    "studies.summaries.load": "studies.summaries.load_summaries",
}
_MOVED = {f"metaphorlib.{old}": f"metaphorlib.{new}" for old, new in MOVED.items()}
_PARENTS = {old.rpartition(".")[0] for old in _MOVED}


class Finder:
    """Imports a module that has gone as a stand-in for its successor, and gives others their lost names."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("metaphorlib."):
            return None
        if isinstance(_successor(name), ModuleType):
            return ModuleSpec(name, _Forwarder(name, ""), is_package=True)
        if name in _PARENTS and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _Forwarder(name, str(spec.origin))
            return spec
        return None


class _Forwarder(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        else:
            vars(module).update((k, v) for k, v in vars(_successor(self.name)).items() if k[0] != "_")
        vars(module)["__getattr__"] = partial(_attribute, self.name)


def _attribute(module: str, name: str) -> Any:
    found = None if name.startswith("_") else _successor(f"{module}.{name}")
    if found is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return resolve_name(f"{module}.{name}") if isinstance(found, ModuleType) else found


def _successor(name: str) -> Any:
    """What an old name stands for now, or None."""
    old = max((old for old in _MOVED if f"{name}.".startswith(f"{old}.")), key=len, default=None)
    try:
        return old and resolve_name(_MOVED[old] + name.removeprefix(old))
    except AttributeError:
        return None

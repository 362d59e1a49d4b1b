"""The book's chapters and models, by the names that users give them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from metaphorlib.corpora import Corpus
from metaphorlib.errors import MetaphorlibError, UnsupportedError, unknown
from metaphorlib.models import open_model
from metaphorlib.models.base import Model
from metaphorlib.models.options import PLAIN_SCORING, ModelOptions
from metaphorlib.papers import BEYOND, CHAPTERS, DESIGNS, STUDIES
from metaphorlib.papers.printed import printed_models
from metaphorlib.papers.recording import Recording
from metaphorlib.studies.contract import Study
from metaphorlib.studies.run import BaseRun
from metaphorlib.studies.sources import Live
from metaphorlib.studies.stored import PREFIX, Stored


def load_model(name: str | os.PathLike[str], **options: Any) -> Any:
    """A `Model` by name. Weights are loaded only when an output is missing from the cache.

    Parameters
    ----------
    name
        A Hugging Face id, a local folder or `openai:NAME`. `recorded:ID` gives the authors' released
        outputs, and `stored:ID` this book's stored numbers. `Run` can read those, but they take no new text.
    **options
        Model options, such as `revision`, `dtype` or `quantize`. One that does not apply is refused.
    """
    if not (name := os.fspath(name)).startswith(("recorded:", PREFIX)):
        return open_model(name, **options)
    for option in ModelOptions.checked(options, "model option").changed():
        raise MetaphorlibError(f"The option {option} does not apply to {name}.")
    return Stored(name) if name.startswith(PREFIX) else Recording(name)


def study_of(chapter: str) -> Study:
    """The study behind a chapter."""
    if chapter not in STUDIES:
        raise unknown("chapter", chapter, STUDIES)
    paper = "prystawski" if chapter == "cot_paraphrase" else "beyond" if chapter in BEYOND else "boisson"
    folder = "studies" if chapter in DESIGNS else f"papers.{paper}"
    study: Study = import_module(f"metaphorlib.{folder}.{chapter.removeprefix('beyond_')}").STUDY
    return study


def scores_text(chapter: str) -> bool:
    """Tell whether a chapter has a model score text, so that the scoring options matter to it."""
    # rq2_choice asks the model, and sets the answers beside those that perplexity gives.
    return chapter == "rq2_choice" or study_of(chapter).needs not in ("generate", "choose")


def obstacle(model: Model | Recording | Stored, chapter: str) -> str | None:
    """Why a model cannot run a chapter, or None if it can."""
    return (Live(model) if isinstance(model, Model) else model).obstacle(study_of(chapter))


class Run(BaseRun):
    """One chapter's experiment with one model. Every name and file is checked before any work starts.

    Parameters
    ----------
    chapter
        `rq1_perplexity`, `rq1_identification`, `rq2_perplexity`, `rq2_choice` or `cot_paraphrase`;
        one of those beyond the papers, such as `beyond_probe`; or, for a question of your own, `contrast`
        or `choice`.
    model
        A name for `load_model`, or a loaded model.
    data
        Names or files for `load_corpus`. None means the chapter's published corpora or, if they cannot
        be downloaded, its starter sets.
    limit, encoding, columns, verbatim
        As in `load_corpus`.
    options
        Model options, with a model's name.
    parameters
        The chapter's own parameters.
    """

    def __init__(
        self,
        chapter: str,
        model: Any,
        *,
        data: str | Sequence[str] | None = None,
        limit: int | None = None,
        encoding: str | None = None,
        columns: Mapping[str, Any] | None = None,
        verbatim: bool = False,
        options: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        study, loaded = study_of(chapter), isinstance(model, Model | Recording | Stored)
        if loaded and options:
            raise MetaphorlibError("Give model options to load_model, or give Run the model's name.")
        model = model if loaded else load_model(str(model), **options or {})
        if reason := obstacle(model, chapter):
            possible = ", ".join(other for other in CHAPTERS + BEYOND if not obstacle(model, other))
            raise UnsupportedError(f"Cannot run {chapter}. {reason} It can run: {possible}.")
        self.model: Any = model.model if isinstance(model, Stored) and model.is_checked(study) else model
        self.recorded = self.model.id if isinstance(self.model, Recording) else None
        name, known = self.recorded or self.model.name, printed_models()["model"]
        # The hub still answers to old ids with no owner, such as gpt2.
        self.paper_id = next((one for one in known if name in (one, one.split("/")[1])), None)
        source = Live(model) if isinstance(model, Model) else model
        reading = {"limit": limit, "encoding": encoding, "columns": columns, "verbatim": verbatim}
        super().__init__(chapter, study, source, data, parameters or {}, **reading)

    def _scores_text(self) -> bool:
        return scores_text(self.chapter)

    def _corpus(self, name: str) -> Corpus:
        corpus = super()._corpus(name)
        # Scored as Boisson et al. scored them, a new model's numbers can stand beside the recorded ones.
        if self.study.recording == "perplexity" and corpus.origin == "published" and name in self.study.data:
            return replace(corpus, scoring=PLAIN_SCORING)
        return corpus

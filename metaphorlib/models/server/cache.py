"""What the cache keeps of a server's outputs: only real answers, and only one model's under one name."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from metaphorlib.errors import MetaphorlibError
from metaphorlib.models.base import Model
from metaphorlib.models.cache import OutputCache, key_of
from metaphorlib.models.messages import PROMPT_CUT, Sampling
from metaphorlib.models.migrations import is_old_empty_answer
from metaphorlib.models.options import THINKING, ModelOptions
from metaphorlib.models.server.connection import Server

# Names the temporary file of `holding_non_answers`, for the kernels that a command starts.
_HELD = "METAPHORLIB_HELD"


@contextmanager
def holding_non_answers() -> Iterator[None]:
    """Keep empty replies, and replies to cut prompts, until the block ends.

    They are never cached. But a command's summary and pages must agree, and should not each pay for them.
    """
    with TemporaryDirectory() as folder:
        os.environ[_HELD] = str(Path(folder, "held.sqlite"))
        try:
            yield
        finally:
            os.environ.pop(_HELD, None)


class ServedOutputs(Model):
    """The cached outputs of a model on a server. A name stands for the first model that answered to it."""

    def __init__(self, name: str, options: ModelOptions) -> None:
        super().__init__(name, options)
        self._server = Server()
        # The model that the server's replies have named, and whether any cached output names none.
        self._heard: str | None = None
        self._used_unnamed = False
        first = self._recorded(None)
        if first and not options.revision and f"openai:{first}" != name:
            print(
                f"{name} stands for {first!r}, which gave its cached answers. For another model, use "
                "another name or --revision.",
                file=sys.stderr,
            )

    def provenance(self) -> dict[str, Any]:
        known: dict[str, Any] = {"server": self._server.address}
        if self.options.revision:
            known["revision"] = self.options.revision
        if answered_by := self._recorded(self._own_revision()) or self._heard:
            known["answered_by"] = answered_by
            if self._used_unnamed:
                known["some_unnamed"] = True
        return super().provenance() | known

    def _identity(self, ability: str) -> dict[str, Any]:
        identity = {"model": self.name, "server": self._server.address, "endpoint": self.options.endpoint}
        if revision := self._own_revision():
            identity["revision"] = revision
        return identity | self.options.model_dump(include=set(THINKING), exclude_none=True)

    def _check_model(self, named: str | None) -> None:
        """Raise an error if a reply names another model than the one that this name stands for."""
        if not named or named == self._heard:
            return
        expected = self.options.revision or self._recorded(None) or self._heard
        if expected and named != expected:
            raise MetaphorlibError(
                f"{self._server.address} says that {named!r} answered, but {self.name} stands for "
                f"{expected!r}. Serve that model again or, to keep this one's answers apart, add "
                f"--revision={shlex.quote(named)}"
            )
        self._heard = named

    def _own_revision(self) -> str | None:
        """Return the option `revision`, unless it names the model whose outputs the bare name already has."""
        revision = self.options.revision
        if revision and (self._recorded(revision) or self._recorded(None) != revision):
            return revision
        return None

    def _recorded(self, revision: str | None) -> str | None:
        """Return the server's name for the model that gave the outputs cached under this revision."""
        return self._recall(self._record_key(revision))

    def _record_key(self, revision: str | None) -> str:
        return key_of("answered by", self.name, self._server.address, revision)

    def _may_reuse(self, value: Any) -> bool:
        return not _is_no_answer(value) and not is_old_empty_answer(value)

    def _stored(self, requests: dict[str, Any], sampling: Sampling | None) -> dict[str, Any]:
        values = super()._stored(requests, sampling)
        for value in values.values():
            if not value.pop("answered_by", None):
                self._used_unnamed = True
        # A dry run counts what the next command would ask.
        if _HELD in os.environ and self.pending is None:
            return OutputCache(Path(os.environ[_HELD])).get(requests) | values
        return values

    def _store(self, finished: list[tuple[str, Any, Any]], sampling: Sampling | None) -> None:
        held = {key: value for key, _, value in finished if _is_no_answer(value)}
        if held and _HELD in os.environ:
            OutputCache(Path(os.environ[_HELD])).put(self.name, held)
        named = {"answered_by": self._heard}
        if kept := [(key, request, value | named) for key, request, value in finished if key not in held]:
            record = self._record_key(self._own_revision())
            if self.cache and self._heard and not self._recall(record):
                self.cache.put("", {record: self._heard})
            super()._store(kept, sampling)


def _is_no_answer(value: dict[str, Any]) -> bool:
    return value.get("finish") == "null" or PROMPT_CUT in value.get("omitted", ())

"""The answers that a class downloaded from the page "Be the participant", pooled."""

import warnings
from contextlib import suppress
from pathlib import Path

import pandas as pd

from metaphorlib.corpora.formats import plain
from metaphorlib.corpora.tables import SUFFIXES, NoHeaderError, Problem, Table, read_table, refuse
from metaphorlib.errors import MetaphorlibError
from metaphorlib.papers.starter_results import starter_questions

_NEEDED = ("participant", "set", "question", "answer")


def load_class_answers(folder: Path | str, encoding: str | None = None) -> pd.DataFrame:
    """Return a row per answer in the files of a folder and its subfolders, marked against the book's key.

    The columns are `participant`, `task`, `set`, `question`, `answer`, `key` and `correct`. An answer that
    is in several of one participant's files counts once. A file may have been saved again by a spreadsheet.
    Files of any other kind are left out, and named in a warning.
    """
    questions = {
        (plain(name), plain(question["text"])): question | {"task": task, "set": name}
        for task, items in starter_questions().items()
        for name, item in items.items()
        for question in item["questions"]
    }
    answers: dict[tuple[str, ...], tuple[str, str]] = {}
    for name, table in _tables_in(Path(folder).expanduser(), encoding).items():
        problems: list[Problem] = []
        for number, cells in table.rows:
            who, asked = cells["participant"].casefold(), (plain(cells["set"]), plain(cells["question"]))
            options = {plain(option): option for option in questions.get(asked, {}).get("options", [])}
            if not who:
                problems.append((number, "the participant is empty."))
            elif not options:
                problems.append((number, f"the page does not ask {cells['question'][:60]!r} in that set."))
            elif not (answer := options.get(plain(cells["answer"]))):
                problems.append((number, f"{cells['answer'][:60]!r} is not among that question's options."))
            elif (earlier := answers.setdefault((who, *asked), (answer, name)))[0] != answer:
                problems.append((number, f"{who} gives another answer in {earlier[1]}. Keep one of them."))
        refuse(name, problems)
    rows = []
    for (who, name, text), (answer, _) in answers.items():
        question = questions[name, text]
        key = question["options"][question["key"]]
        rows.append((who, question["task"], question["set"], question["text"], answer, key))
    pooled = pd.DataFrame(rows, columns=["participant", "task", "set", "question", "answer", "key"])
    return pooled.assign(correct=pooled["answer"] == pooled["key"])


def _tables_in(folder: Path, encoding: str | None) -> dict[str, Table]:
    """Read each table of answers under a folder, by its name, and warn of any other file."""
    if not folder.is_dir():
        raise MetaphorlibError(f"{folder} is not a folder. Give the one that holds the students' files.")
    tables, others = {}, []
    for file in filter(Path.is_file, sorted(folder.rglob("*"))):
        name = file.relative_to(folder)
        # Operating systems, Jupyter and Excel leave files of their own beside a user's.
        if any(part.startswith((".", "~$")) for part in name.parts):
            continue
        with suppress(NoHeaderError):
            if file.suffix.lower() in SUFFIXES:
                tables[str(name)] = read_table(file, encoding, layouts=[_NEEDED])
        if str(name) not in tables:
            others.append(str(name))
    columns = f"the columns {', '.join(_NEEDED)}"
    if not tables:
        raise MetaphorlibError(f"{folder} holds no file with {columns}. Unpack any archive first.")
    if others:
        warnings.warn(
            f"Left out, since they are not tables with {columns}: {', '.join(others)}", stacklevel=3
        )
    return tables

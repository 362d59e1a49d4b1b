"""Interruptions, a full disk, damaged files and a shared cache get a message, and lose no finished work."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest
import yaml
from support.cache import cached_outputs
from support.command import in_process, metaphorlib, small_book, start, table, wait_until
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.models.cache import OutputCache
from metaphorlib.paths import SOURCES
from metaphorlib.publish.execute import execute
from metaphorlib.studies import summaries

SENTENCES = [f"Rock {number} is a thin rope." for number in range(200)]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Tiny("gpt2", tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def scoring(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path / "cache"))
    (file := tmp_path / "sentences.txt").write_text("\n".join(SENTENCES))
    return ["score", file, "--model", tiny.folder, "--batch-tokens", 1]


def stored(tiny):
    return {key: value for key, value in cached_outputs(str(tiny.folder)).items() if "logprobs" in value}


def assert_right(tiny, csv):
    scores = table(csv)
    assert list(scores["sentence"]) == SENTENCES
    assert list(scores["perplexity"][::40]) == pytest.approx(
        list(map(tiny.perplexity, SENTENCES[::40])), rel=1e-4
    )


def mark(tiny):
    """Alter what is stored, so that computing it again would show."""
    marked = {key: value | {"tokens": ["kept"] * len(value["tokens"])} for key, value in stored(tiny).items()}
    OutputCache().put(str(tiny.folder), marked)
    return marked


def test_ctrl_c_then_kill_then_a_full_disk_and_the_run_still_resumes(tiny, scoring, tmp_path):
    kept = {}
    for interruption, status in [(signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        process = start(*scoring, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
        wait_until(lambda before=kept: len(stored(tiny)) > len(before) + 10)
        process.send_signal(interruption)
        _, stderr = process.communicate()
        assert process.returncode == status and "Traceback" not in stderr
        assert kept.items() <= stored(tiny).items()
        kept = mark(tiny)

    room = OutputCache().path.stat().st_size + 16_384
    full = metaphorlib(
        *scoring, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "free some space" in full.stderr and not full.stdout
    assert len(kept) < len(stored(tiny)) < len(SENTENCES)

    assert_right(tiny, in_process(*scoring, cwd=tmp_path).stdout)
    assert kept.items() <= stored(tiny).items()


def test_two_runs_share_a_cache(tiny, scoring):
    for process in [start(*scoring), start(*scoring)]:
        stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr
        assert_right(tiny, stdout)
    assert len(stored(tiny)) == len(SENTENCES)


@pytest.mark.parametrize("damage", [None, "UPDATE outputs SET value = '{'", "DROP TABLE outputs"])
def test_a_damaged_cache_is_named_and_left_alone(scoring, tmp_path, damage):
    in_process(*scoring, "--limit", 2, cwd=tmp_path)
    if damage:
        with closing(sqlite3.connect(OutputCache().path, isolation_level=None)) as database:
            database.execute(damage)
    else:
        OutputCache().path.write_bytes(b"not a database" * 100)
    before = (cache := OutputCache().path).read_bytes()
    message = in_process(*scoring, status=1, cwd=tmp_path).stderr
    assert f"{cache} is damaged" in message and "Move that file away" in message
    assert cache.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: json.dumps(json.loads(text) | {"provenance": {}}),
        lambda text: json.dumps(json.loads(text) | {"rows": [["cardillo", "", "", "", "x", 0, 0, 0, 0]]}),
    ],
)
def test_a_damaged_summary_is_named_and_stops_no_other(tmp_path, monkeypatch, damage):
    monkeypatch.chdir(book := small_book(tmp_path))
    (folder := book / "results" / "rq1_perplexity").mkdir(parents=True)
    whole = shutil.copy(next(summaries.STORED.glob("rq1_perplexity/gpt2-*.json")), folder / "whole.json")
    (folder / "bad.json").write_text(damage(whole.read_text()))
    with pytest.warns(UserWarning, match=r"bad\.json is not a whole summary.*repeat its run"):
        assert set(ml.load_summaries("rq1_perplexity").query("not stored")["run"]) == {"whole"}
    listed = in_process("list", cwd=book)
    assert list(table(listed.stdout)["id"]) == ["bad", "whole"] and "bad.json" in listed.stderr
    assert "bad.json" in in_process("build", cwd=book, site=False).stderr


@pytest.mark.parametrize("deaths", [1, 2])
def test_a_kernel_that_dies_at_its_start_is_tried_once_more(tmp_path, monkeypatch, deaths):
    (source := tmp_path / "sum.py").write_text("# %%\nprint(1 + 1)")
    (python := tmp_path / "python").write_text(
        '#!/bin/sh\necho >> "$0.starts"\n'
        f'[ $(wc -l < "$0.starts") -gt {deaths} ] && exec "{sys.executable}" "$@"'
    )
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    if deaths == 1:
        assert execute(source, {}, {}).cells[-1].outputs[0].text == "2\n"
    else:
        with pytest.raises(ml.MetaphorlibError, match="did not start, in two tries"):
            execute(source, {}, {})
    assert (tmp_path / "python.starts").read_text() == "\n\n"


def test_a_users_random_py_breaks_nothing_and_their_other_modules_are_found(tmp_path):
    book = small_book(tmp_path)
    for name in ("random", "json", "pandas"):
        (book / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    (book / "mine.py").write_text("ANSWER = 6 * 7")
    (book / "book" / "index.md").unlink()
    (book / "notebooks" / "index.py").write_text(
        "# %% [markdown]\n# # Mine\n\n# %%\n"
        "import mine, pandas, random\nprint(mine.ANSWER, random.choice('x'))"
    )
    in_process("build", cwd=book, forked=False)
    assert "42 x" in (book / "_build" / "html" / "index.html").read_text()


@pytest.mark.parametrize("stage", ["_multiarray_umath", "ipykernel", "site.render"])
def test_ctrl_c_at_any_stage_ends_every_process_with_one_line(tmp_path, stage):
    book = small_book(
        tmp_path, '[[run]]\nmodel = "recorded:openai/gpt-4"\nchapters = ["rq2_choice"]\nlimit = 2'
    )
    if stage == "site.render":
        (book / "study.toml").write_text("")
    process = start(
        "build", cwd=book, process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    parent = psutil.Process(process.pid)

    def reached():
        loaded = [part.path for part in parent.memory_maps()]
        return stage in " ".join(
            [*loaded, *(word for child in parent.children() for word in child.cmdline())]
        )

    wait_until(reached)
    children = parent.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, stderr = process.communicate()
    assert process.returncode == 130 and stderr.endswith("go on.\n") and "Traceback" not in stderr
    wait_until(lambda: not any(one.is_running() and one.status() != "zombie" for one in children), 20)


def test_the_pages_workflow_fails_if_the_corpora_do_not_arrive(tmp_path):
    workflow = yaml.safe_load((SOURCES / ".github" / "workflows" / "book.yml").read_text())
    [flags] = [
        step["run"].removeprefix("make book FLAGS=").strip('"').split()
        for step in workflow["jobs"]["build"]["steps"]
        if "run" in step
    ]
    book = small_book(tmp_path, '[[run]]\nmodel = "distilbert/distilgpt2"\nchapters = ["rq1_perplexity"]')
    assert {"--playground", "--public"} <= set(flags)
    failed = metaphorlib("build", *flags, cwd=book, env={"METAPHORLIB_MIRROR": tmp_path / "data"}, status=1)
    assert "Cannot read" in failed.stderr and "starter" not in failed.stderr
    assert not (book / "_build").exists()

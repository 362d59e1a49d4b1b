"""A real scheduler and two worker processes on loopback, each with a cache of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import cloudpickle
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support.cache import cached_outputs
from support.command import in_process, small_book, wait_until
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib.models.cache import OutputCache
from metaphorlib.publish.cluster import _task, on_dask
from metaphorlib.publish.edition import Entry, Planner
from metaphorlib.publish.pages import Page
from metaphorlib.publish.sweep import sweep
from metaphorlib.studies import summaries


@pytest.fixture
def cluster(tmp_path):
    settings = {"n_workers": 0, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as local, Client(local) as client:
        workers = {}
        for name in ("first", "second"):
            (empty := tmp_path / name / "no-corpora").mkdir(parents=True)
            env = os.environ | {"METAPHORLIB_CACHE": str(tmp_path / name), "METAPHORLIB_MIRROR": str(empty)}
            flags = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, *flags]
            workers[tmp_path / name / "outputs.sqlite"] = subprocess.Popen(command, env=env, cwd=empty)
        try:
            client.wait_for_workers(2, timeout=200)
            yield local.scheduler_address, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_a_sweep_that_loses_a_worker_gives_the_sequential_summaries(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    folders = [str(Tiny(family, tmp_path / family).folder) for family in ("gpt2", "llama")]
    study = "".join(
        f'[[run]]\nmodel = "{name}"\nchapters = ["rq2_perplexity"]\nlimit = 50\nbatch_tokens = 1\n'
        for name in folders
    )
    book = small_book(tmp_path / "book", study)
    caller = tmp_path / "caller" / "outputs.sqlite"
    for cache in [caller, *workers]:
        for name in folders:
            OutputCache(cache).put(name, {f"{cache} {name}": "another study's sentence"})
    monkeypatch.setenv("METAPHORLIB_CACHE", str(caller.parent))

    def progress(cache):
        return sum(len(cached_outputs(name, cache)) for name in folders) if cache.exists() else 0

    def kill_the_busier_worker():
        wait_until(lambda: any(progress(cache) > 10 for cache in workers))
        busier, other = sorted(workers, key=progress, reverse=True)
        workers[busier].kill()
        return busier, other

    # Pages are made on this machine, as in any build.
    monkeypatch.setattr(Page, "make", lambda page: None)
    with ThreadPoolExecutor(1) as aside:
        killing = aside.submit(kill_the_busier_worker)
        in_process("build", "--scheduler", address, cwd=book, site=False)
    victim, survivor = killing.result()
    assert 10 < progress(victim) < 250 and progress(survivor) > 500
    for cache in [caller, *workers]:
        keys = [key for name in folders for key in cached_outputs(name, cache) if " " in key]
        assert keys == [f"{cache} {name}" for name in folders]

    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path / "sequential"))
    with chdir(book):
        found = summaries.load_summaries("rq2_perplexity")
    for name in folders:
        run = ml.Run("rq2_perplexity", name, limit=50)
        expected = run.summarise(run.trials())
        rows = found.loc[found["run"] == run.id, expected.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, expected, check_dtype=False, rtol=1e-4)

    # The survivor has no corpora, so the worked examples must travel with the job.
    planner = Planner()
    parameters = {"conditions": "qud", "shots": 1, "max_new_tokens": 4}
    planner.add(
        Entry(model="distilbert/distilgpt2", chapters=["cot_paraphrase"], limit=1, parameters=parameters)
    )
    with on_dask(address) as scheduler:
        (ready,), failures = sweep(planner.finish(), scheduler)
    assert not failures and not ready.run.pending().requests
    assert "_engine" not in vars(ready.run.model)

    # Nor has it the book's notebooks, so an edited method must travel too.
    source = book / "notebooks" / "beyond_association.py"
    source.write_text(source.read_text().replace('{"b": "that"}', '{"b": "something"}'))
    with chdir(book), on_dask(address) as scheduler:
        (planner := Planner()).add(Entry(model=folders[0], chapters=["beyond_association"], limit=2))
        (ready,), failures = sweep(planner.finish(), scheduler)
        assert "edited method" in ready.run.label and not ready.run.pending().requests
    assert not failures and "_engine" not in vars(ready.run.model)
    assert ml.Run("beyond_association", folders[0], limit=2).pending().requests == 10


@pytest.mark.parametrize("chapter", ["contrast", "beyond_novelty"])
def test_a_job_takes_the_stimuli_without_the_files_other_columns(tmp_path, chapter):
    rows = [
        f"{end},{label},{start} is a {end}.,{end},{end}@lab.example,{30 + len(end)},{len(start + end)}"
        for end in ("rock", "thief", "garden")
        for label, start in [("literal", "That"), ("metaphor", "Her hope")]
    ]
    (file := tmp_path / "mine.csv").write_text(
        "\n".join(["set,label,sentence,critical,mail,income,familiarity", *rows])
    )
    task = _task(ml.Run(chapter, "distilbert/distilgpt2", data=str(file)))
    sent = cloudpickle.dumps(task)
    assert b"thief" in sent and b"lab.example" not in sent and b"income" not in sent
    with (model := ml.load_model("distilbert/distilgpt2")).dry_run() as pending:
        cloudpickle.loads(sent)(model)
    assert pending.requests >= len(rows)

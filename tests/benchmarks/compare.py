"""Time metaphorlib beside its peers: cache off, float32, the same threads. Run as `make benchmark`.

metaphorlib, each peer at each batch size, and a large matrix product all run in short turns, until each
peer has done the whole work at some batch size. Loading is not timed. The exit status is 1 if any
float32 outputs disagree.
"""

import argparse
import io
import math
import random
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, suppress
from functools import partial
from itertools import product
from multiprocessing import get_context
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import torch
from peers import CTranslate2, CTranslate2Int8, Minicons, Plain, converted
from race import race
from transformers.pytorch_utils import Conv1D

import metaphorlib as ml
from metaphorlib.models.engines.packing import PackedLinear
from metaphorlib.models.options import PLAIN_SCORING

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCE = 1e-4
MATRIX = 2048


class Work(NamedTuple):
    title: str
    model: str
    chapter: str
    data: list
    sets: int
    batch_sizes: tuple
    parameters: dict | None = None


QUD = {"conditions": "qud", "orders": 1, "temperature": 0}
WORKS = {
    "gpt2-sat": Work("GPT-2 on SAT*", "openai-community/gpt2", "rq2_perplexity", ["sat"], 60, (16, 32, 64)),
    "gpt2-two-term": Work(
        "GPT-2 on Cardillo and Jankowiak",
        "openai-community/gpt2",
        "rq1_perplexity",
        ["cardillo", "jankowiak"],
        80,
        (16, 32, 64),
    ),
    "roberta": Work("RoBERTa on SAT*", "FacebookAI/roberta-base", "rq2_perplexity", ["sat"], 16, (1, 4, 16)),
    "flan-t5": Work(
        "Flan-T5-base on SAT*", "google/flan-t5-base", "rq2_perplexity", ["sat"], 40, (16, 32, 64)
    ),
    "identification": Work(
        "SmolLM2-135M, identification", SMOL, "rq1_identification", ["jankowiak"], 8, (16, 48)
    ),
    "qud": Work("SmolLM2-135M, 10-shot QUD", SMOL, "cot_paraphrase", ["katz"], 16, (4, 16), QUD),
}


class CapturedError(Exception):
    pass


def requests_of(work, model):
    """The texts, contexts and settings with which the study itself first calls the model on each corpus."""
    texts, before, settings = [], [], {}

    def perplexity(given, contexts=None, **_):
        texts.extend(given)
        before.extend(contexts or [])
        raise CapturedError

    def generate_and_choose(prompts, sampling, _):
        texts.extend(prompt.text for prompt in prompts)
        settings.update(vars(sampling), cue=prompts[0].cue, chat=prompts[0].chat)
        raise CapturedError

    with patch.multiple(model, perplexity=perplexity, generate_and_choose=generate_and_choose):
        for data in work.data:
            with suppress(CapturedError):
                ml.Run(work.chapter, model, data=data, limit=work.sets, parameters=work.parameters).trials()
    return texts, before or None, settings


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def count_operations(work, requests):
    """Those of our products with the network's weights, in a run that is not timed."""
    model, counts = ml.load_model(work.model), []
    for module in model._engine.network.modules():
        if isinstance(module, torch.nn.Linear | Conv1D | PackedLinear):
            module.register_forward_hook(
                lambda _, inputs, out: counts.append(2 * inputs[0].shape[-1] * out.numel())
            )
    run_ours(model, *requests)
    return sum(counts)


def run_ours(model, texts, contexts, settings):
    # The other libraries add no start token, and hide one token at a time.
    model.cache, model.options = None, model.options.with_defaults(PLAIN_SCORING)
    with redirect_stderr(io.StringIO()):
        if settings:
            return [answer.text for answer in model.generate(texts, **settings)]
        return [-math.log(perplexity) for perplexity in model.perplexity(texts, contexts)]


def prepare_product():
    a, b = torch.randn(2, MATRIX, MATRIX)
    return lambda: (a @ b).numel()


def prepare_ours(work, *requests):
    model = ml.load_model(work.model)
    assert model._engine, "Loading is not timed."
    return partial(run_ours, model, *requests)


def prepare_peer(work, texts, contexts, settings, kind, size):
    peer = kind(work.model, ml.load_model(work.model).architecture)
    if settings:
        return partial(peer.generate, texts, size, **settings)
    return partial(peer.score, texts, contexts, size)


def compare(work):
    texts, _, settings = requests = requests_of(work, ml.load_model(work.model))
    kinds = [Plain] if settings else [Minicons, Plain]
    if ml.load_model(work.model).architecture != "masked":
        converted(work.model)
        kinds += [CTranslate2, CTranslate2Int8]
    peers = {
        (kind, size): partial(prepare_peer, work, *requests, kind, size)
        for kind in kinds
        # Its time for a written answer falls with the batch, and takes minutes to measure.
        for size in work.batch_sizes[-1 if settings and kind is not Plain else 0 :]
    }
    runs = race(
        {"ours": partial(prepare_ours, work, *requests), "product": prepare_product, **peers},
        ["product", *5 * ["ours", *peers]],
        lambda runs: (
            runs["ours"] and all(any(runs.get((kind, size)) for size in work.batch_sizes) for kind in kinds)
        ),
    )
    seconds = {name: fmean(taken for taken, _ in own) for name, own in runs.items() if own}
    expected, operations = runs["ours"][0][1], count_operations(work, requests)
    cells, agree = dict.fromkeys([Minicons, Plain, CTranslate2, CTranslate2Int8], ""), True
    for kind in kinds:
        best = min((name for name in peers if name[0] is kind and name in seconds), key=seconds.get)
        pairs = zip(runs[best][0][1], expected, strict=True)
        differing = sum(a != b if settings else abs(a - b) > TOLERANCE for a, b in pairs)
        cells[kind] = f"{seconds[best] / seconds['ours']:.2f}× ({best[1]})"
        cells[kind] += f", {differing} differ" if differing else ""
        agree = agree and (not differing or kind is CTranslate2Int8)
    rate = 2 * MATRIX**3 / seconds["product"]
    share = f"{operations / seconds['ours'] / rate:.0%} of {rate / 1e9:.0f}"
    row = [work.title, len(texts), f"{seconds['ours']:.1f} s", *cells.values(), share]
    print("|", " | ".join(map(str, row)), "|", flush=True)
    return agree


def score_many(count, method):
    """Seconds, and this process's peak megabytes, for random sentences that share next to no prefix."""
    words = sorted(
        set(" ".join(ml.load_corpus("starter-two-term").items["sentence"]).replace(".", "").split())
    )
    rng = random.Random(0)
    model = ml.load_model("distilbert/distilgpt2")
    model.cache = None
    getattr(model, method)(["The weights are loaded now."])
    seconds, _ = timed(lambda: getattr(model, method)([" ".join(rng.sample(words, 6)) for _ in range(count)]))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for method, count in product(("perplexity", "word_surprisal"), (300, 3000)):
            seconds, megabytes = fresh.submit(score_many, count, method).result()
            print(f"distilgpt2, {method} of {count} sentences: {seconds:.1f} s, {megabytes:.0f} MB at peak")
    ask = partial(
        subprocess.run, [sys.executable, "-m", "metaphorlib", "--help"], check=True, capture_output=True
    )
    print(f"metaphorlib --help: {min(timed(ask)[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*WORKS, "scaling"], default=[*WORKS, "scaling"])
    chosen = parser.parse_args().only
    print(f"{torch.get_num_threads()} threads")
    if "scaling" in chosen:
        scaling()
    print("\n| Work | Items | Ours | minicons | Plain | CTranslate2 | Its int8 | Share of GFLOP/s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    agreed = [compare(work) for name, work in WORKS.items() if name in chosen]
    sys.exit(not all(agreed))

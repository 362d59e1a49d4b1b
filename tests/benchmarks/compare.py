"""Time metaphorlib beside its peers: cache off, float32, the same threads. Run as `make benchmark`.

Every peer does the whole work once at each batch size. Since a machine's speed wanders, metaphorlib and
whichever peer is in the lead then take turns, and each keeps its median. Loading is not timed. The exit
status is 1 if any outputs disagree.
"""

import argparse
import math
import random
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import torch
from peers import Minicons, Plain
from transformers.pytorch_utils import Conv1D

import metaphorlib as ml
from metaphorlib.models.engines.packing import PackedLinear

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCE = 1e-4
SECONDS_FOR_TURNS = 120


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
    "roberta": Work("RoBERTa on SAT*", "FacebookAI/roberta-base", "rq2_perplexity", ["sat"], 6, (1, 4, 16)),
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
    texts, contexts, settings = [], [], {}

    def perplexity(given, given_contexts):
        texts.extend(given)
        contexts.extend(given_contexts or [])
        raise CapturedError

    def generate_and_choose(prompts, sampling, _):
        texts.extend(prompt.text for prompt in prompts)
        settings.update(vars(sampling), cue=prompts[0].cue, chat=prompts[0].chat)
        raise CapturedError

    with patch.multiple(model, perplexity=perplexity, generate_and_choose=generate_and_choose):
        for data in work.data:
            with suppress(CapturedError):
                ml.Run(work.chapter, model, data=data, limit=work.sets, parameters=work.parameters).trials()
    return texts, contexts or None, settings


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def matrix_rate():
    """Floating-point operations a second, in a large matrix product."""
    a, b = torch.randn(2, 2048, 2048)
    return 2 * 2048**3 / min(timed(lambda: a @ b)[0] for _ in range(5))


def count_operations(network):
    """A list that receives the operations of each product with the network's weights."""
    counts = []
    for module in network.modules():
        if isinstance(module, torch.nn.Linear | Conv1D | PackedLinear):
            module.register_forward_hook(
                lambda _, inputs, out: counts.append(2 * inputs[0].shape[-1] * out.numel())
            )
    return counts


def compare(work):
    model = ml.load_model(work.model)
    model.cache = None
    texts, contexts, settings = requests_of(work, model)
    counts = count_operations(model._engine.network)

    def ours():
        counts.clear()
        if settings:
            return [answer.text for answer in model.generate(texts, **settings)]
        return [-math.log(perplexity) for perplexity in model.perplexity(texts, contexts)]

    calls = {}
    for kind in [Plain] if settings else [Minicons, Plain]:
        peer = kind(work.model, model.architecture)
        call = partial(peer.generate, texts, **settings) if settings else partial(peer.score, texts, contexts)
        calls |= {(kind, size): partial(call, size) for size in work.batch_sizes}

    first, expected = timed(ours)
    own, rates, times, differing = [first], [matrix_rate()], {}, {}
    for key, call in calls.items():
        seconds, found = timed(call)
        pairs = zip(found, expected, strict=True)
        times[key] = [seconds]
        differing[key] = sum(a != b if settings else abs(a - b) > TOLERANCE for a, b in pairs)

    def fastest(kinds=(Minicons, Plain)):
        return min(
            (key for key in times if key[0] in kinds), key=lambda key: median(times[key]), default=None
        )

    # Work that is too long for several turns averages over the machine's changes by itself.
    end = time.perf_counter() + (SECONDS_FOR_TURNS if times[fastest()][0] < SECONDS_FOR_TURNS / 4 else 0)
    while True:
        own.append(timed(ours)[0])
        rates.append(matrix_rate())
        if time.perf_counter() > end:
            break
        times[leader := fastest()].append(timed(calls[leader])[0])

    def cell(key):
        faults = f", {differing[key]} differ" if differing[key] else ""
        return f"{median(times[key]):.1f} s ({key[1]}){faults}"

    seconds = median(own)
    row = [
        work.title,
        len(texts),
        *(cell(key) if (key := fastest([kind])) else "" for kind in (Minicons, Plain)),
        f"{seconds:.1f} s",
        f"{median(times[fastest()]) / seconds:.1f}×",
        f"{sum(counts) / seconds / median(rates):.0%}",
    ]
    print("|", " | ".join(map(str, row)), "|", flush=True)
    return not any(differing.values())


def score_many(count):
    """Seconds, and this process's peak megabytes, for random sentences that share next to no prefix."""
    words = sorted(
        set(" ".join(ml.load_corpus("starter-two-term").items["sentence"]).replace(".", "").split())
    )
    rng = random.Random(0)
    model = ml.load_model("distilbert/distilgpt2")
    model.cache = None
    model.perplexity(["The weights are loaded now."])
    seconds, _ = timed(lambda: model.perplexity([" ".join(rng.sample(words, 6)) for _ in range(count)]))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for count, (seconds, megabytes) in zip((300, 3000), fresh.map(score_many, (300, 3000)), strict=True):
            print(f"distilgpt2, {count} sentences: {seconds:.1f} s, peak memory {megabytes:.0f} MB")
    ask = partial(
        subprocess.run, [sys.executable, "-m", "metaphorlib", "--help"], check=True, capture_output=True
    )
    print(f"metaphorlib --help: {min(timed(ask)[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*WORKS, "scaling"], default=[*WORKS, "scaling"])
    chosen = parser.parse_args().only
    print(f"{torch.get_num_threads()} threads, {matrix_rate() / 1e9:.0f} GFLOP/s in a large matrix product")
    if "scaling" in chosen:
        scaling()
    print("\n| Work | Items | minicons (batch) | Plain (batch) | Ours | Speed-up | Share of matrix rate |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    agreed = [compare(work) for name, work in WORKS.items() if name in chosen]
    sys.exit(not all(agreed))

"""The command line has a flag for each model option."""

import subprocess
import sys

import pytest

from metaphorlib import cli
from metaphorlib.models.options import ModelOptions


def options_from(flags):
    given = vars(cli._parser().parse_args(["score", "starter-two-term", "--model", "m", *flags.split()]))
    return {name: value for name, value in given.items() if name in ModelOptions.model_fields}


def test_each_option_has_a_flag():
    given = options_from(
        "--revision v1 --dtype float16 --quantize 4bit --no-score-first-token --masking token "
        "--endpoint completions --thinking off --thinking-tokens 9 --device-map cuda:1 --batch-tokens 7 "
        "--concurrency 2 --trust-remote-code --plain-path"
    )
    assert given.keys() == ModelOptions.model_fields.keys()
    values = "v1", "float16", "4bit", False, "token", "completions", False, 9, "cuda:1", 7, 2, True, True
    assert tuple(ModelOptions(**given).changed().values()) == values
    assert options_from("") == {}
    assert options_from("--score-first-token") == {"score_first_token": True}


@pytest.mark.parametrize(
    "flags",
    [
        "--dtype int8",
        "--thinking",
        "--thinking yes",
        "--thinking-tokens 0",
        "--no-plain-path",
        "--concurrency 1 --concurrency 2",
        "--score-first-token --no-score-first-token",
    ],
)
def test_a_wrong_flag_is_refused(flags):
    with pytest.raises(SystemExit):
        options_from(flags)


def test_help_describes_the_flags_without_importing_a_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "metaphorlib", "score", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tokens in one pass; default: 512" in " ".join(done.stdout.split())
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported and not imported & {"numpy", "pandas", "torch"}

"""What users stored with an earlier release still opens. Never regenerate the numbered folders."""

import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

import metaphorlib as ml
from metaphorlib.models import loading, server
from metaphorlib.publish.edition import read_study
from metaphorlib.studies import summaries
from metaphorlib.studies.measures import lookup


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "1", tmp_path / "book")
    monkeypatch.setenv("METAPHORLIB_CACHE", str(folder))
    monkeypatch.chdir(folder)
    monkeypatch.delattr(loading, "load_encoder")
    monkeypatch.delattr(server, "Connection")
    return folder


def test_a_format_1_cache_answers_without_the_model(format_1, monkeypatch):
    revision = "2290a62682d06624634c1f46a6ad5be0f47f38aa"
    model = ml.load_model("distilbert/distilgpt2", revision=revision, score_first_token=False)
    assert model.perplexity(["Granite is a rock."]) == pytest.approx([216.511], rel=1e-4)
    assert model.generate(["Granite is a"], max_new_tokens=3)[0].text == " very popular and"
    assert model.forced_choice(["Granite is a"], [[" rock", " song"]]) == [
        pytest.approx([-6.87, -8.06], abs=1e-2)
    ]
    assert model.provenance()["size"] == 81_912_576
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert ml.load_model("openai:any").generate(["Granite is a"])[0].text == "rock"


def test_a_format_1_summary_opens_and_keeps_its_id(format_1):
    own = summaries.load_summaries("rq1_perplexity").query("not stored")
    run = ml.Run(
        "rq1_perplexity", "distilbert/distilgpt2", data="pairs.csv", options={"score_first_token": False}
    )
    assert set(own["run"]) == {run.id} and set(own["level"]) == {0.95}
    assert lookup(own, "lowest", "literal").n == 2


def test_the_papers_chapter_finds_format_1_scores_on_the_papers_corpora(format_1):
    """The cache has no sentence of those corpora, so the one that it has takes their place."""
    run = ml.Run("rq1_perplexity", "distilbert/distilgpt2", limit=3)
    assert run.id == "distilgpt2-bcb79d7a"
    run.corpora = [replace(one, items=one.items.assign(sentence="Granite is a rock.")) for one in run.corpora]
    assert set(run.trials()["perplexity"].round(1)) == {216.5}


def test_a_format_1_study_file_opens(format_1):
    default, full = (read_study(format_1 / "study.toml", full) for full in (False, True))
    assert [(entry.limit, entry.quantize, entry.parameters) for entry in default] == [
        (20, "4bit", {"seed": 1})
    ]
    assert [entry.data for entry in full] == [None, ["pairs.csv"]] and full[1].score_first_token


def test_later_formats_are_refused_and_left_alone(format_1):
    sqlite3.connect(format_1 / "outputs.sqlite").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(ml.MetaphorlibError, match="later metaphorlib"):
        ml.load_model("distilbert/distilgpt2").perplexity(["Granite is a rock."])
    (format_1 / "results" / "rq1_perplexity" / "new.json").write_text('{"format": 2}')
    with pytest.raises(ml.MetaphorlibError, match="later metaphorlib"):
        summaries.load_summaries("rq1_perplexity")

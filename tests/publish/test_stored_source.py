"""`stored:ID`: whole trials from the library's numbers, and a live check that can fail."""

import shutil

import pandas as pd
import pytest
from IPython.utils.capture import capture_output
from support.cells import execute

import metaphorlib as ml
from metaphorlib.paths import SOURCES
from metaphorlib.publish import records
from metaphorlib.publish.compare import compare
from metaphorlib.studies import summaries
from metaphorlib.studies.sources import beside_stored

pytestmark = pytest.mark.usefixtures("shared_weights")

T5, SMOL = "stored:google-t5/t5-small", "stored:HuggingFaceTB/SmolLM2-135M-Instruct"
THINKER = "stored:HuggingFaceTB/SmolLM3-3B"


@pytest.fixture
def alter(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "STORED", shutil.copytree(summaries.STORED, tmp_path / "results"))

    def altered(run, column, change):
        """Change one output of the first set that is checked."""
        file, corpus = summaries.STORED / "corpora" / f"{run.chapter}.csv", run.corpora[0].sample(1)
        rows = pd.read_csv(file, dtype={"set": str})
        own = (rows["model"] == run.model.name) & (rows["data"] == corpus.name)
        place = rows.index[own & (rows["set"] == corpus.items["set"][0])][-1]
        rows.loc[place, column] = change(rows.loc[place, column])
        rows.to_csv(file, index=False)

    return altered


def test_a_page_reports_a_stored_number_that_was_altered(alter):
    chapter = SOURCES / "notebooks" / "rq1_perplexity.py"
    names, text = execute(chapter, model=T5)
    assert names["results"]["perplexity"].count() == 880
    assert "Stored numbers" in text and "on 6 sets, and all 15 of those trials agree" in text
    alter(names["run"], "perplexity", lambda value: value * 1.01)
    text = execute(chapter, model=T5).text
    assert "The live check failed" in text and "1 of those 15 trials came out otherwise" in text


@pytest.mark.parametrize(
    ("chapter", "data", "expected", "column", "change"),
    [
        ("rq1_identification", "cardillo", "of those trials agree", "given", lambda given: given[::-1]),
        ("rq2_choice", None, "The forced choice is option", "correct", lambda correct: not correct),
    ],
)
def test_stored_answers_agree_until_one_is_altered(alter, chapter, data, expected, column, change):
    names, text = execute(SOURCES / "notebooks" / f"{chapter}.py", model=SMOL, data=data, limit=1)
    run = ml.Run(chapter, SMOL, data=data, limit=1)
    assert names["run"].id == run.id and expected in text
    assert len(checked := run.live_check()) >= 4 and checked["agrees"].all()
    alter(run, column, change)
    assert (~run.live_check()["agrees"]).sum() == 1


def test_stored_paraphrases_agree_with_the_model_until_one_is_altered():
    kept = ml.Run("cot_paraphrase", SMOL, limit=1)
    # One condition will do, because each has its own long prompt.
    live = ml.Run("cot_paraphrase", kept.model, limit=1, parameters={"conditions": "qud"}).trials()
    stored = kept.trials()
    assert len(live) >= 2 and beside_stored(live, stored, kept.study.storage)["agrees"].all()
    stored.loc[stored.index[stored["condition"] == "qud"][-1], "letter"] = "z"
    assert (~beside_stored(live, stored, kept.study.storage)["agrees"]).sum() == 1


def test_a_check_asks_the_model_with_the_options_of_the_stored_run():
    run = ml.Run("rq2_choice", THINKER)
    assert run.model.options.thinking is False and run.provenance()["options"] == {"thinking": False}
    assert run.trials()["set"].nunique() == 100 and run.sampled
    assert ml.Run("rq2_choice", SMOL).model.options.thinking is None


def test_only_the_check_asks_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path))
    run = ml.Run("rq2_perplexity", T5)
    assert len(run.trials()) == 1710 and run.pending().requests == 15


def test_a_stored_run_is_not_a_further_model_in_the_comparisons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, run = ml.load_results("rq2_perplexity"), ml.Run("rq2_perplexity", T5)
    with capture_output():
        run.save(run.summarise(run.trials()))
    assert list(tmp_path.glob("results/*/stored-t5-small-*.json"))
    pd.testing.assert_frame_equal(ml.load_results("rq2_perplexity"), before)


@pytest.mark.parametrize(
    ("chapter", "model", "settings", "message"),
    [
        ("rq1_perplexity", "stored:google-t5/t5-smal", {}, "google-t5/t5-small"),
        ("rq2_choice", T5, {}, "It can run: rq1_perplexity, rq2_perplexity"),
        ("contrast", T5, {}, "holds no such numbers"),
        ("rq1_perplexity", T5, {"data": "munch"}, "only, not munch"),
        ("rq1_identification", THINKER, {"data": "jankowiak"}, "on cardillo only, not jankowiak"),
        ("rq1_perplexity", T5, {"verbatim": True}, "Leave out verbatim"),
        ("rq1_perplexity", T5, {"options": {"dtype": "float16"}}, "dtype does not apply"),
        ("rq2_choice", SMOL, {"parameters": {"seed": 1}}, "Leave out seed"),
    ],
)
def test_what_was_not_stored_is_refused(chapter, model, settings, message):
    with pytest.raises(ml.MetaphorlibError, match=message):
        ml.Run(chapter, model, **settings)


def test_the_librarys_runs_can_be_compared_with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path))
    runs = summaries.load_summaries("rq2_perplexity", own=False).set_index("model")["run"]
    ours, theirs = (runs[f"{prefix}openai-community/gpt2"].iloc[0] for prefix in ("", "recorded:"))
    compared = compare(records.find(ours), records.find(theirs))
    assert compared["n"].max() >= 239 and compared["difference"].abs().max() < 0.005


def test_numbers_of_other_stimuli_are_refused(alter):
    file = summaries.STORED / "digests.csv"
    file.write_text(file.read_text().replace(ml.load_corpus("starter-analogies").digest, "before an edit"))
    with pytest.raises(ml.MetaphorlibError, match="as it is now"):
        ml.Run("rq2_perplexity", T5, data="starter-analogies")


def test_without_the_corpora_the_starter_sets_do_not_pass_for_a_stored_run(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPHORLIB_MIRROR", str(tmp_path))
    monkeypatch.setenv("METAPHORLIB_CACHE", str(tmp_path))
    (file,) = summaries.STORED.glob("rq2_perplexity/t5-small-*.json")
    with pytest.raises(ml.MetaphorlibError, match="Repeat the run"):
        records.find(file.stem)


def test_stored_numbers_score_no_new_text():
    with pytest.raises(ml.MetaphorlibError, match="takes no text"):
        ml.score_tokens(ml.load_model(T5), ml.load_corpus("starter-two-term"))

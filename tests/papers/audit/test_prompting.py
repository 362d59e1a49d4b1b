import pandas as pd
import pytest

from metaphorlib import Run, load_corpus
from metaphorlib.papers.audit import prompting
from metaphorlib.papers.audit.prompting import cells
from metaphorlib.papers.beside_paper import beside_printed
from metaphorlib.studies.method import load_method

recorded_choices = load_method("rq2_choice", own=False).recorded_choices

LLAMA = "meta-llama/Llama-2-70b-chat-hf"
MIXTRAL = "mistralai/Mixtral-8x7B-Instruct-v0.1"


@pytest.fixture(scope="module")
def audit():
    return pd.DataFrame(cells()).set_index(["table", "model", "column"]).sort_index()


def test_every_cell_is_there_once_and_every_difference_has_a_cause(audit):
    assert audit.index.is_unique
    assert audit.groupby("table").size().to_dict() == {2: 24, 3: 48, 5: 21, 12: 32, 13: 96}
    assert (audit.loc[audit["status"] == "differs", "cause"] != "").all()
    assert (audit["status"] == "match").sum() >= 180


def test_the_parser_gives_tables_2_and_5_within_half_a_point_but_for_the_errata(audit):
    accuracies = audit.loc[[2, 5]].drop(index="gen_significant", level="column")
    ours = accuracies["corrected"].where(accuracies["corrected"].notna(), accuracies["recomputed"])
    assert set(accuracies.index[(ours - accuracies["printed"]).abs() > 0.5]) == {
        (2, LLAMA, "green"),
        (5, MIXTRAL, "gen_literal"),
        (5, MIXTRAL, "gen_metaphor"),
    }


def test_counts_and_sequences_differ_little_outside_the_llama_answers_on_green(audit):
    rest = audit.loc[[3, 12, 13]].query("not (model == @LLAMA and column.str.startswith('green'))")
    assert (rest["recomputed"] - rest["printed"]).abs().max() <= 2
    assert rest.loc[rest["status"] == "differs", "cause"].str.startswith("Ours").all()


def test_imitating_the_off_by_one_gives_both_mixtrals_printed_figures(audit):
    mixtrals = audit.loc[5].query("model.str.contains('Mixtral') and column != 'gen_significant'")
    assert list(mixtrals["status"]) == ["match"] * 4
    assert list(mixtrals.loc[MIXTRAL, "corrected"]) == pytest.approx([53, 61], abs=1)


def test_without_the_lost_characters_the_imitation_is_about_a_point_high(audit, monkeypatch):
    monkeypatch.setitem(prompting._CHARACTERS_LOST, MIXTRAL, 0)
    trials = recorded_choices(MIXTRAL, load_corpus("sat"))
    marked = 100 * prompting._as_the_authors_marked(MIXTRAL, trials).groupby(trials["kind"]).mean()
    printed = audit.loc[5, MIXTRAL].loc[["gen_literal", "gen_metaphor"], "printed"]
    assert list(marked.to_numpy() - printed) == pytest.approx([1, 1], abs=0.2)


def test_by_question_only_llama_2s_gap_stays_significant(audit):
    flags = audit.loc[5].xs("gen_significant", level="column")
    assert set(flags["status"]) == {"match"}
    assert [model for model, flag in flags["corrected"].items() if flag] == [LLAMA]


def beside(chapter, model, data, limit=None):
    run = Run(chapter, f"recorded:{model}", data=data, limit=limit)
    return beside_printed(run, run.corpora[0], run.summarise(run.trials()))


def test_a_run_that_agrees_with_its_printed_row_needs_no_caveat():
    table, caveats = beside("rq1_identification", "openai/gpt-4", "green")
    assert len(table) == 10
    assert list(table["Recomputed here"]) == list(table["Printed in the paper"])
    assert caveats == []


def test_a_sample_and_a_known_error_are_named_beside_the_printed_row():
    table, caveats = beside("rq2_choice", MIXTRAL, "sat", limit=5)
    assert list(table["Printed in the paper"]) == ["45.4%", "47.6%", "50.6%", "50.5%"]
    assert "5 of the paper's 342 sets" in caveats[0]
    assert "wrong option" in caveats[1]


def test_beside_the_paper_a_recomputed_value_is_the_corrected_one_and_not_the_reproduced(audit):
    table, [caveat] = beside("rq2_choice", MIXTRAL, "sat")
    cell = audit.loc[5, MIXTRAL, "gen_literal"]
    assert table["Recomputed here"][0] == f"{cell['corrected']:.1f}%" != f"{cell['recomputed']:.1f}%"
    assert "can be reproduced" in caveat

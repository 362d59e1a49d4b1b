"""Both papers' printed tables, worked out again from the authors' outputs."""

import shutil

import pandas as pd
import pytest
from support.cells import execute

import metaphorlib as ml
from metaphorlib.papers.beside_paper import beside_printed
from metaphorlib.paths import SOURCES

GPT2, LLAMA_3 = "openai-community/gpt2", "meta-llama/Meta-Llama-3-8B-Instruct"
LLAMA, MIXTRAL = "meta-llama/Llama-2-70b-chat-hf", "mistralai/Mixtral-8x7B-Instruct-v0.1"

method = ml.load_method("methods/reproduction")


@pytest.fixture(scope="module")
def everything():
    return method.results()


@pytest.fixture(scope="module")
def cells(everything):
    """The cells that rest on perplexities."""
    return everything.query(
        "paper == 'boisson2024' and (table in [7, 8, 10, 11] or column.str.startswith('ppl'))"
    )


@pytest.fixture(scope="module")
def audit(everything, cells):
    """The cells that rest on written answers."""
    written = everything.query("paper == 'boisson2024'").drop(cells.index)
    return written.set_index(["table", "model", "column"]).sort_index()


@pytest.fixture(scope="module")
def paraphrases(everything):
    return everything.query("paper == 'prystawski2022'")


def test_the_stored_audit_is_recomputed(everything):
    stored = ml.stored_table("audit", dtype=str, keep_default_na=False)
    released = ["paper", "table", "model", "column", "printed", "recomputed", "status", "corrected", "cause"]
    assert list(everything) == list(stored) == released
    columns = ["paper", "table", "model", "column", "status", "cause"]
    assert stored[columns].to_numpy().tolist() == everything[columns].astype(str).to_numpy().tolist()


def test_a_cause_is_kept_only_where_there_is_something_to_explain():
    def outcome(recomputed, **more):
        row = {"paper": "paper", "table": 1, "model": "model", "column": 1.5}
        cell = method.compare(row, "column", recomputed, digits=1, cause="why", **more)
        return cell["status"], cell["cause"]

    assert outcome(1.5) == ("match", "")
    assert outcome(1.7) == ("differs", "why")
    assert outcome(1.5, corrected=0.0) == ("match", "why")


def test_the_scorecard(cells):
    counts = (cells["status"] == "match").groupby(cells["table"]).agg(["sum", "size"])
    assert counts.T.to_dict("list") == {
        5: [15, 15],
        7: [212, 212],
        8: [530, 530],
        10: [452, 460],
        11: [12, 51],
    }


def test_every_difference_and_correction_has_a_cause_and_nothing_else_does(cells):
    to_explain = (cells["status"] == "differs") | cells["corrected"].notna()
    assert to_explain.equals(cells["cause"] != "")


def test_table_10_differs_in_two_flags_and_one_row(cells):
    table = cells[cells["table"] == 10]
    typos = table[table["cause"].str.contains("contradicts")]
    assert set(zip(typos["model"], typos["column"], strict=True)) == {
        (GPT2, "sig_l_a"),
        ("facebook/opt-1.3b", "sig_l_a"),
    }
    others = table[table["status"] == "differs"].drop(typos.index)
    assert list(others["model"]) == [LLAMA_3] * 6
    assert others["cause"].str.contains("another run").all()


def test_corrections_are_the_true_median_and_the_opposite_tail(cells):
    corrected = cells[cells["corrected"].notna()]
    assert set(corrected["column"]) == {"median_m_over_l", "p_l_a", "sig_l_a", "p_m_a", "sig_m_a"}
    assert corrected.query("table == 7 and model == @GPT2")["corrected"].item() == pytest.approx(
        1.25, abs=0.005
    )
    tails = corrected[corrected["column"].str.startswith("p_")]
    assert list(tails["recomputed"] + tails["corrected"]) == pytest.approx([1] * 92)


def test_missing_ratings_explain_all_of_table_11_but_one_row(cells):
    beyond = cells[cells["cause"].str.contains("too large")]
    assert list(beyond["model"]) == ["facebook/opt-125m"]
    assert "would fit facebook/opt-1.3b," in beyond["cause"].item()


def test_a_misprint_that_nothing_explains_gets_no_cause(monkeypatch):
    real = ml.printed_table

    def misprinted(paper, name):
        table = real(paper, name).query("model == @GPT2")
        return table.assign(**{column: 0.9 for column in ("spearman_rho", "p_acc") if column in table})

    monkeypatch.setattr(ml, "printed_table", misprinted)
    unexplained = pd.DataFrame(method.perplexity_cells()).query("status == 'differs' and cause == ''")
    assert list(unexplained["column"]) == ["p_acc", "spearman_rho"]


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
    monkeypatch.setitem(method.CHARACTERS_LOST, MIXTRAL, 0)
    trials = method.choice.recorded_choices(MIXTRAL, ml.load_corpus("sat"))
    marked = 100 * method.as_the_authors_marked(MIXTRAL, trials).groupby(trials["kind"]).mean()
    printed = audit.loc[5, MIXTRAL].loc[["gen_literal", "gen_metaphor"], "printed"]
    assert list(marked.to_numpy() - printed) == pytest.approx([1, 1], abs=0.2)


def test_by_question_only_llama_2s_gap_stays_significant(audit):
    flags = audit.loc[5].xs("gen_significant", level="column")
    assert set(flags["status"]) == {"match"}
    assert [model for model, flag in flags["corrected"].items() if flag] == [LLAMA]


def beside(chapter, model, data, limit=None):
    run = ml.Run(chapter, f"recorded:{model}", data=data, limit=limit)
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


def test_every_printed_figure_is_checked_once(paraphrases):
    assert paraphrases.groupby("table").size().to_dict() == {
        3: 30 + 10 + 3,
        4: 10,
        5: 20,
        6: 20,
        7: 30,
        8: 10,
    }
    assert not paraphrases.duplicated(["table", "model", "column"]).any()


def test_only_two_p_values_and_a_star_differ_and_each_has_a_cause(paraphrases):
    differing = paraphrases[paraphrases["status"] == "differs"]
    assert list(differing["column"]) == [
        "non_explanation p_against_chance",
        "subject_object p_against_chance",
        "subject_object ~ similarity n_stars",
    ]
    assert differing["cause"].all()


def test_the_familiarity_tables_match_under_the_papers_join_and_are_corrected(paraphrases):
    joined = paraphrases[paraphrases["table"] >= 7].set_index(["model", "column"])
    assert (joined["printed"] - joined["recomputed"]).abs().max() <= 0.03
    assert joined["cause"].str.contains("ID alone").all()
    assert joined.at[("openai/text-davinci-002", "no_rationale beta"), "corrected"] == pytest.approx(
        0.44, abs=0.01
    )
    lower = joined.loc["openai/text-curie-001", "non_explanation ci_low"]
    assert lower["printed"] < 0 < lower["corrected"]
    assert paraphrases[paraphrases["table"] < 7]["corrected"].isna().all()


def test_a_book_takes_its_own_copy_of_the_method_if_it_has_one(empty_folder):
    assert ml.load_method("methods/reproduction").ALPHA == 0.05
    own = (
        shutil.copytree(SOURCES / "notebooks/methods", empty_folder / "notebooks/methods") / "reproduction.py"
    )
    own.write_text(own.read_text("utf-8").replace("ALPHA = 0.05", "ALPHA = 0.01"), "utf-8")
    assert ml.load_method("methods/reproduction").ALPHA == 0.01


@pytest.mark.parametrize("name", ["reproduction", "accidents", "open_questions", "pooled"])
def test_a_page_of_code_shows_stored_rows_with_no_corpus_and_no_model(name, monkeypatch):
    for loader in ("load_corpus", "load_model", "Run"):
        monkeypatch.setattr(ml, loader, None)
    assert "cardillo" in (text := execute(SOURCES / f"notebooks/methods/{name}.py").text) or "boisson" in text

"""A comparison page keeps its answer, and other pages collect it."""

import re
from base64 import b64decode

import pytest

import metaphorlib as ml
from metaphorlib import page
from metaphorlib.paths import SOURCES

MINE = """\
# ---
# jupyter:
#   answers: order
# ---

# %% tags=["method"]
import metaphorlib as ml
from metaphorlib import page

def answer():
    return page.Card("Order?", "Yes.", ml.Estimate(0.75, 0.5, 1, n=8), page.percent, "of sets.", "{n} sets")

# %%
raise SystemExit("Only the method cells may run.")
"""


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks" / "more").mkdir(parents=True)
    return tmp_path / "notebooks"


def test_a_users_page_is_found_by_its_header_and_linked(notebooks, shown):
    (notebooks / "more" / "mine.py").write_text(MINE)
    (notebooks / "broken.py").write_text('# answers: order\n# %% tags=["parameters"]\nmodel = (')
    page.headline("order")
    page.headline("order", link=False)
    linked, plain = shown
    assert "**75.0%** of sets." in plain["text/plain"]
    assert "95% interval 50.0% to 100.0%, over 8 sets" in plain["text/plain"]
    assert "</chapters/more/mine>" in linked["text/markdown"] and "chapters" not in plain["text/markdown"]


def test_a_card_gives_its_caveat_as_text_and_links_to_its_section(shown):
    figure = ml.Estimate(0.75, 0.5, 1, n=8)
    page.Card("Q?", "Yes.", figure, page.percent, "of sets.", "{n} sets", "Few *sets*.", "my-figure").show(
        "p"
    )
    assert "Few \\*sets\\*" in shown[0]["text/markdown"] and "<my-figure>`" in shown[0]["text/markdown"]


def test_the_table_of_models_has_each_full_name_revision_and_sample(shown):
    page.models("beyond_languages")
    stored = ml.load_summaries("beyond_languages").query("model == 'FacebookAI/xlm-roberta-base'").iloc[0]
    downloaded = b64decode(re.search(r'base64,([^"]+)"', shown[0]["text/markdown"])[1]).decode()
    for fact in (stored["model"], stored["revision"][:10], "(107 sets)"):
        assert fact in downloaded


def test_an_edit_to_a_pages_answer_reaches_the_pages_that_collect_it(notebooks, shown):
    source = (SOURCES / "notebooks" / "cot_models.py").read_text(encoding="utf-8")
    (notebooks / "cot_models.py").write_text(
        source.replace("That is not established.", "Who knows?"), "utf-8"
    )
    page.headline("cot")
    assert "Who knows?" in shown[0]["text/plain"]


def test_a_book_whose_page_has_no_answer_gets_the_librarys(notebooks, shown):
    (notebooks / "rq2_models.py").write_text("# %%\npage.headline('rq2', link=False)\n")
    page.headline("rq2")
    reversal = ml.finding("interaction", "lead", variant="difference")
    assert f"**{page.points(reversal.value)}**" in shown[0]["text/plain"]
    assert "</chapters/rq2_models>" in shown[0]["text/markdown"]


def test_a_page_may_answer_several_questions(notebooks, shown):
    (notebooks / "mine.py").write_text(MINE.replace("answers: order", "answers: order, shuffling"))
    page.headline("order")
    page.headline("shuffling")
    assert shown[0] == shown[1] and "75.0%" in shown[0]["text/plain"]


@pytest.mark.parametrize("question", ["rq1", "rq2", "cot", "thinking", "rationale", "novelty", "probe"])
def test_the_readme_gives_the_cards_figures(question, shown):
    page.headline(question)
    figure, bounds = re.search(r"(?s)> \*\*(\S+)\*\*.*% interval (.*), over", shown[0]["text/plain"]).groups()
    readme = " ".join((SOURCES / "README.md").read_text(encoding="utf-8").split())
    assert re.search(rf"{re.escape(figure)}[^(]*\([^)]*{re.escape(bounds)}\)", readme)


def test_mistakes_get_a_plain_message(notebooks):
    (notebooks / "mine.py").write_text(MINE.replace("def answer", "def reply"))
    with pytest.raises(ml.MetaphorlibError, match=r"mine.py .* needs a function `answer\(\)`"):
        page.headline("order")
    with pytest.raises(ml.MetaphorlibError, match="novelty"):
        page.headline("novelt")

"""The pages of RQ1 and RQ2, with each kind of source, and on the inputs that give them least to say."""

import pytest
from support.cells import execute
from support.stub_server import chat, stub_server

import metaphorlib as ml
from metaphorlib.paths import SOURCES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning", "error::UserWarning")

GPT2, T5 = "openai-community/gpt2", "google-t5/t5-small"
PAIRS = "set,label,sentence\n" + "".join(
    f"{end},literal,That thing is a {end}.\n{end},metaphor,<b>Hope</b> is a {end}.\n"
    for end in ("rock", "rope", "lamp")
)


@pytest.fixture
def read(empty_folder):
    """Run a chapter in an empty folder, and give the text of its outputs."""

    def run(chapter, **parameters):
        text = execute(SOURCES / "notebooks" / f"{chapter}.py", **parameters).text
        assert "nan" not in text.split()
        assert "nan%" not in text
        return text

    return run


@pytest.mark.parametrize(
    ("chapter", "model", "limit", "expected"),
    [
        ("rq1_perplexity", T5, 1, "mean_surprisal"),
        ("rq1_perplexity", f"recorded:{T5}", 20, "Spearman's correlation is"),
        ("rq2_perplexity", T5, 1, "With only 1 set"),
        ("rq2_perplexity", f"recorded:{GPT2}", 20, "the test of the gap gives"),
        ("rq2_perplexity", f"stored:{T5}", 1, "of those trials agree"),
        ("rq1_identification", "recorded:openai/gpt-4", 2, "The right answer is"),
    ],
)
def test_a_page_describes_the_run_of_the_packaged_method(empty_folder, chapter, model, limit, expected):
    data = "cardillo" if chapter == "rq1_identification" else None
    names, text = execute(SOURCES / "notebooks" / f"{chapter}.py", model=model, data=data, limit=limit)
    assert names["run"].id == ml.Run(chapter, model, data=data, limit=limit).id
    assert expected in text


def test_running_by_hand_adds_nothing_to_a_book_unless_asked(read, empty_folder):
    (empty_folder / "study.toml").write_text("")
    recorded = {"model": f"recorded:{GPT2}", "limit": 3}
    read("rq2_perplexity", **recorded)
    assert [file.name for file in empty_folder.iterdir()] == ["study.toml"]
    read("rq2_perplexity", **recorded, save=True)
    saved = [file.stem for file in empty_folder.glob("results/rq2_perplexity/*")]
    assert saved == [ml.Run("rq2_perplexity", **recorded).id]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat(None), ["These trials cannot answer that", "6 came from the server with no content"]),
        (chat("a metaphor, for", "length"), ["6 were cut off"]),
        (chat("a metaphor.\n2) literal"), ["No clear evidence: 50.0%", "is ML, in 100.0%"]),
    ],
)
def test_identification_on_a_users_three_pairs(read, tmp_path, reply, expected):
    (tmp_path / "mine.csv").write_text(PAIRS)
    with stub_server(lambda body: reply):
        text = read("rq1_identification", model="openai:stub", data="mine.csv")
    assert [phrase for phrase in [*expected, "no forced choice"] if phrase not in text] == []


@pytest.mark.parametrize(
    ("reply", "limit", "expected"),
    [
        (chat(None, refusal="No."), 3, ["15 were refusals"]),
        (chat("2"), 1, ["Too few, or too alike, to test", "With only 1 set "]),
        (chat("2"), 12, ["the commonest is 2, in 100.0%", "more than luck", "too alike"]),
    ],
)
def test_choice_on_a_few_starter_questions(read, reply, limit, expected):
    with stub_server(lambda body: reply):
        text = read("rq2_choice", model="openai:stub", data="starter-analogies", limit=limit)
    assert [phrase for phrase in [*expected, "not asked for them"] if phrase not in text] == []


def test_a_recorded_page_of_green_has_no_text_to_show(read):
    text = read("rq1_identification", model="recorded:meta-llama/Llama-2-70b-chat-hf", data="green")
    assert "(withheld)" in text
    assert "higher than the released answers give" in text


def test_a_recorded_model_is_set_beside_its_released_perplexities(read):
    text = read("rq2_choice", model="recorded:meta-llama/Llama-2-70b-chat-hf")
    assert "written answers.* The reverse: −8.5 " in text
    assert "lowest perplexity.* No clear evidence: 3.1 " in text

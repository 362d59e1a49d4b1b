import math
import re

import pandas as pd
import pytest
from support.stub_server import chat, prompt_of, stub_server
from support.tiny import Tiny

from metaphorlib import MetaphorlibError, load_corpus, load_method, load_model
from metaphorlib.corpora.published import withheld_green
from metaphorlib.papers import recording
from metaphorlib.studies.measures import lookup

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

method = load_method("rq1_identification")
TRIPLE = [
    ("a", "metaphor", "Time is a {thief}."),
    ("a", "anomaly", "Tea is a thief."),
    ("a", "literal", "Al is a thief."),
]
PAIR = [("b", "literal", "Granite is a rock."), ("b", "metaphor", "Jo is a rock.")]


def own(tmp_path, rows):
    pd.DataFrame(rows, columns=["set", "label", "sentence"]).to_csv(tmp_path / "own.csv", index=False)
    return load_corpus(tmp_path / "own.csv")


def trials(model, corpus, **parameters):
    asking = method.Parameters(**parameters)
    return method.trials(model, corpus, asking, **method.materials(corpus, asking))


def asked(corpus, reply, **parameters):
    with stub_server(reply) as server:
        return trials(load_model("openai:stub"), corpus, **parameters), server


def made_up(rows):
    return pd.DataFrame(rows, columns=["set", "gold", "given"]).assign(method="generated", finish=None)


@pytest.mark.parametrize("name", ["cardillo", "jankowiak"])
def test_our_prompts_are_the_recorded_ones(name):
    corpus = load_corpus(name, limit=12)
    ours, server = asked(corpus, lambda body: chat("literal"))
    theirs = method.recorded_trials("openai/gpt-4", corpus)
    # A few of the authors' sentences end in a space, which the corpus trims.
    theirs["prompt"] = theirs["prompt"].str.replace(" \n", "\n")
    assert (
        ours.set_index(["set", "gold"])["prompt"].to_dict()
        == theirs.set_index(["set", "gold"])["prompt"].to_dict()
    )
    assert sorted(server.prompts) == sorted(theirs["prompt"])


@pytest.mark.parametrize(("items", "orders"), [(PAIR, "LM ML"), (TRIPLE, "ALM AML LAM LMA MAL MLA")])
def test_a_model_that_knows_the_labels_is_right_in_every_order(tmp_path, items, orders):
    label_of = {sentence: label for _, label, sentence in items}

    def oracle(body):
        listed = re.findall(r"^(\d\)) (.*)", prompt_of(body), re.MULTILINE)
        return chat("\n".join(f"{number} {label_of[sentence]}" for number, sentence in listed))

    rows, _ = asked(own(tmp_path, items), oracle)
    assert sorted(rows["given"]) == orders.split()
    assert set(rows["method"]) == {"generated"}
    summary = method.summarise(rows)
    assert lookup(summary, "accuracy").value == 1
    assert lookup(summary, "chance").value == pytest.approx(1 / len(items))


def test_parameters_and_endings_pass_through(tmp_path):
    def reply(body):
        return chat(None, refusal="No.") if "1) Jo" in prompt_of(body) else chat("literal", finish="length")

    rows, server = asked(own(tmp_path, PAIR), reply, system="Be brief.", temperature=0.5, max_new_tokens=7)
    body = server.bodies[0]
    assert (body["messages"][0]["content"], body["temperature"]) == ("Be brief.", 0.5)
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 7
    summary = method.summarise(rows)
    shares = [lookup(summary, measure).value for measure in ("refused", "cut_off", "null", "unparsed")]
    assert shares == [0.5, 0.5, 0, 0.75]


def test_forced_choice_takes_the_plainly_computed_likeliest_answer(tmp_path):
    tiny = Tiny("t5", tmp_path / "model")
    rows = trials(load_model(str(tiny.folder)), own(tmp_path, PAIR), max_new_tokens=2)
    legal = {"LM": " literal.\nSentence 2) is a metaphor.", "ML": " a metaphor.\nSentence 2) is literal."}
    forced = rows[rows["method"] == "forced"]
    assert len(forced) == 2
    for row in forced.itertuples():
        scores = pd.Series(
            {key: sum(tiny.logprobs(text.strip(), row.prompt)[:-1]) for key, text in legal.items()}
        )
        odds = (scores - scores.max()).map(math.exp)
        assert (row.given, row.probability) == (scores.idxmax(), pytest.approx(1 / odds.sum(), abs=1e-3))


def test_the_summary_of_a_worked_example():
    summary = method.summarise(
        made_up([("a", "LMA", "LMA"), ("a", "MLA", "LLA"), ("b", "LMA", "A??"), ("b", "MLA", "AML")])
    )
    assert lookup(summary, "accuracy").value == pytest.approx(5 / 12)
    assert lookup(summary, "accuracy_parsed").value == lookup(summary, "accuracy_pooled").value == 0.5
    assert (lookup(summary, "accuracy_parsed").n, lookup(summary, "accuracy_pooled").n) == (2, 10)
    assert lookup(summary, "accuracy_parsed", "metaphor").value == pytest.approx(1 / 3)
    assert [lookup(summary, "confusions", pair).value for pair in ("LM", "MA", "LA")] == [2, 1, 2]
    assert [lookup(summary, "sequence", kind).value for kind in ("LMA", "illegal", "incomplete")] == [
        0.25
    ] * 3


@pytest.mark.parametrize("sets", [1, 12])
@pytest.mark.parametrize(("given", "accuracy"), [("??", 0), ("ML", 0.5), ("MM", 0.5), ("AA", 0)])
def test_a_constant_answer_is_never_above_chance(sets, given, accuracy):
    summary = method.summarise(
        made_up([(str(name), gold, given) for name in range(sets) for gold in ("LM", "ML")])
    )
    assert lookup(summary, "accuracy").value == accuracy
    assert (lookup(summary, "sequence", "ML").p < 0.001) == (sets > 1 and given == "ML")
    assert "anomaly" not in set(summary["group"])


def test_green_leaves_the_reader_as_labels_only():
    answers = recording.recorded_answers("openai/gpt-4", withheld_green().sample(2), lambda *_: None)
    assert set(answers) == {"method", "set", "gold", "chosen"}
    rows = method.recorded_trials("meta-llama/Llama-2-70b-chat-hf", withheld_green()).dropna(
        axis=1, how="all"
    )
    assert list(rows) == ["method", "set", "gold", "given"]
    assert len(rows) == 240
    assert rows.agg(" ".join, axis=1).str.fullmatch(r"generated \d+ [LMA]{3} [LMA?]{3}").all()


@pytest.mark.parametrize(
    "model",
    [
        "meta-llama/Llama-2-70b-chat-hf",
        "meta-llama/Meta-Llama-3-70B-Instruct",
        "mistralai/Mixtral-8x22B-Instruct-v0.1",
    ],
)
def test_recorded_answers_lose_the_echo_of_their_prompt(model):
    for name in ("cardillo", "jankowiak"):
        for answer in recording.recorded_answers(model, load_corpus(name), lambda *_: None)["answer"]:
            assert answer
            assert not re.match(r"\W*(system|\[INST|I will give you)", answer)


def test_only_the_files_needed_are_fetched(monkeypatch):
    fetched, fetch = [], recording.fetch
    monkeypatch.setattr(recording, "fetch", lambda path: fetched.append(path) or fetch(path))
    assert len(method.recorded_trials("openai/gpt-4", load_corpus("cardillo", limit=3))) == 6
    assert [bool(re.search(r"gpt-4\..*Cardillo", path)) for path in fetched] == [True, True]


def test_recorded_answers_are_refused_for_other_data(tmp_path):
    with pytest.raises(MetaphorlibError, match="Choose the data from: cardillo, jankowiak, green"):
        method.recorded_trials("openai/gpt-4", own(tmp_path, PAIR))

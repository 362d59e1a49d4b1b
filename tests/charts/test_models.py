"""The cross-model notebooks, run on the stored results and on runs of models that are new to the book."""

import html
import re
import runpy

import pytest
import vl_convert
from support.stub_server import chat, completion, stub_server
from support.tiny import Tiny

from metaphorlib import Run, load_results, pick
from metaphorlib.charts import models
from metaphorlib.paths import SOURCES
from metaphorlib.studies import summaries

SPEC = "application/vnd.vegalite.v5+json"


@pytest.fixture(autouse=True)
def empty_book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(monkeypatch):
    """Run a notebook, and return its charts by title and its words."""

    def run(name):
        outputs = []
        for module in ("page.output", "charts.rendering"):
            monkeypatch.setattr(f"metaphorlib.{module}.display", lambda forms, raw: outputs.append(forms))
        runpy.run_path(SOURCES / "notebooks" / f"{name}.py")
        words = "\n".join(
            forms["text/plain"] for forms in outputs if "<table" not in forms.get("text/html", "")
        )
        return {forms[SPEC]["title"]: forms[SPEC] for forms in outputs if SPEC in forms}, words

    return run


def save(chapter, model, **settings):
    run = Run(chapter, model, **settings)
    run.save(run.summarise(run.trials()))


def points(spec, **menus):
    """The description of each point that is drawn, with the menus of these names set."""
    chosen = [
        menu | {"value": menus.get(menu["bind"]["name"].strip(), menu["value"])} if "bind" in menu else menu
        for menu in spec.get("params", [])
    ]
    svg = vl_convert.vegalite_to_svg(spec | {"width": 500, "params": chosen})
    labels = re.findall(r'aria-label="([^"]*)" role="graphics-symbol" aria-roledescription="point"', svg)
    return [html.unescape(label) for label in labels]


def apart(charts):
    return [spec for title, spec in charts.items() if title.startswith("Not comparable")]


@pytest.mark.parametrize(("question", "figure"), [("rq1", "Figure 1"), ("rq2", "Figure 4")])
def test_a_new_local_model_on_a_starter_sample_is_drawn_apart(read, tmp_path, question, figure):
    Tiny("gpt2", tmp_path / "newcomer")
    data = {"rq1": "starter-two-term", "rq2": "starter-analogies"}[question]
    save(f"{question}_perplexity", str(tmp_path / "newcomer"), data=data, limit=4)
    charts, words = read(f"{question}_models")
    (own_chart,) = apart(charts)
    assert points(own_chart)
    assert all("newcomer" in point and "Live, this copy" in point for point in points(own_chart))

    main = next(spec for title, spec in charts.items() if figure in title)
    entry = next(name for name in main["params"][0]["bind"]["options"] if "Starter" in name)
    assert entry.endswith("other data, sample")
    assert not any("newcomer" in point for point in points(main))
    assert ["newcomer" in point for point in points(main, Data=entry)] == [True, True]
    assert "These results are stored" in words
    assert not re.search(r"\bnan\b", words)


@pytest.mark.parametrize(
    ("chapter", "notebook", "data", "reply"),
    [
        ("rq1_identification", "rq1_models", "starter-two-term", "No idea."),
        ("rq2_choice", "rq2_models", "starter-analogies", "2"),
        ("cot_paraphrase", "cot_models", "starter-paraphrases", "The answer is b)"),
        ("cot_paraphrase", "cot_models", "starter-paraphrases", "No idea."),
    ],
)
def test_a_served_model_of_unknown_size_is_drawn(read, chapter, notebook, data, reply):
    with stub_server(lambda body: (chat if "messages" in body else completion)(reply)):
        save(chapter, 'openai:new"comer', data=data, limit=2)
    (own_chart,) = apart(read(notebook)[0])
    assert points(own_chart)
    assert all('new"comer' in point and "Size: unknown" in point for point in points(own_chart))


@pytest.fixture(scope="module")
def accuracies():
    rows = pick(load_results("rq1_identification", own=False), "accuracy_parsed")
    return rows.query("data == 'jankowiak' and source in ['Printed', 'Recomputed']")


def test_undisclosed_sizes_have_a_place_on_the_size_axis(accuracies):
    spec = models.by_size(accuracies, "Right").to_dict()
    drawn = points(spec)
    assert len(drawn) == accuracies["model"].nunique()
    unknown = [point for point in drawn if "Size: unknown" in point]
    assert sorted(re.search("Model: ([^;]+)", point)[1] for point in unknown) == [
        "gpt-3.5-turbo",
        "gpt-3.5-turbo-instruct",
        "gpt-4",
    ]
    assert ">unknown</text>" in vl_convert.vegalite_to_svg(spec)


def test_no_rows_make_an_empty_chart(accuracies):
    assert points(models.by_size(accuracies[:0], "Right").to_dict()) == []


def test_the_menus_filter(accuracies):
    spec = models.by_model(accuracies, "Right").to_dict()
    (only,) = points(spec, Architecture="encoder-decoder")
    assert "flan-t5-xxl" in only
    both = points(spec, Family="GPT-4", **{"Printed values too": True})
    assert sorted(re.search("Source: ([^;]+)", point)[1] for point in both) == ["Printed", "Recomputed"]


def test_the_front_page_ignores_the_users_runs(read):
    charts, before = read("index")
    stored = next((summaries.STORED / "rq1_perplexity").glob("gpt2-*.json"))
    mine = stored.read_text().replace("openai-community/gpt2", "newcomer")
    (folder := summaries.own_folder() / "rq1_perplexity").mkdir(parents=True)
    (folder / "newcomer.json").write_text(mine)
    assert "newcomer" in set(load_results("rq1_perplexity")["model"])
    assert read("index") == (charts, before)
    (chart,) = charts.values()
    assert len(points(chart)) > 50
    assert ">t5-3b</text>" in vl_convert.vegalite_to_svg(chart)

"""The cross-model notebooks, run on the stored results and on runs of models that are new to the book."""

import html
import json
import re
import runpy

import pytest
import vl_convert
from support.stub_server import chat, completion, stub_server
from support.tiny import Tiny

from metaphorlib import CONDITIONS, Run, load_results, pick
from metaphorlib.charts import models
from metaphorlib.charts.rendering import for_print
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
    """The points of each chart of runs that are not comparable."""
    return [points(spec) for title, spec in charts.items() if title.startswith("Not comparable")]


def save_served(chapter, data, reply, name='new"comer'):
    with stub_server(lambda body: (chat if "messages" in body else completion)(reply)):
        save(chapter, f"openai:{name}", data=data, limit=2)


def copy_as_edited(chapter):
    """Leave GPT-2's stored summary in the book, as a run with an edited method would."""
    content = json.loads(next((summaries.STORED / chapter).glob("gpt2-*.json")).read_text(encoding="utf-8"))
    content["label"] = "gpt2 (edited method)"
    content["provenance"] |= {"method": "0123456789ab", "edited": True}
    (folder := summaries.own_folder() / chapter).mkdir(parents=True, exist_ok=True)
    (folder / "gpt2-edited.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("question", "figure", "data", "asking", "reply"),
    [
        ("rq1", "Figure 1", "starter-two-term", "rq1_identification", "No idea."),
        ("rq2", "Figure 4", "starter-analogies", "rq2_choice", "2"),
    ],
)
def test_samples_served_models_and_edited_methods_are_drawn_apart(
    read, tmp_path, question, figure, data, asking, reply
):
    Tiny("gpt2", tmp_path / "newcomer")
    save(f"{question}_perplexity", str(tmp_path / "newcomer"), data=data, limit=4)
    copy_as_edited(f"{question}_perplexity")
    save_served(asking, data, reply)
    charts, words = read(f"{question}_models")
    scored, asked = apart(charts)
    assert {re.search(r"Model: (\w+)", point)[1] for point in scored} == {"newcomer", "gpt2"}
    assert all("Live, this copy" in point for point in scored)
    own = [point for point in asked if "Live, stored" not in point]
    assert own and all('new"comer' in point and "Size: unknown" in point for point in own)
    assert {re.search(r"Model: (\w+)", point)[1] for point in asked} == {"new", "SmolLM2", "SmolLM3"}

    main = next(spec for title, spec in charts.items() if figure in title)
    entries = main["params"][0]["bind"]["options"]
    sample, edited = (next(name for name in entries if word in name) for word in ("Starter", "settings"))
    assert sample.endswith("other data, sample")
    assert not any("newcomer" in point or "edited" in point for point in points(main))
    assert ["newcomer" in point for point in points(main, Data=sample)] == [True, True]
    assert {"edited method" in point for point in points(main, Data=edited)} == {True}
    assert "These results are stored" in words and "edited methods (5 runs)" in words
    assert not re.search(r"\bnan\b", words)


def test_served_paraphrases_are_drawn_apart_whether_or_not_they_can_be_read(read):
    save_served("cot_paraphrase", "starter-paraphrases", "The answer is b)")
    save_served("cot_paraphrase", "starter-paraphrases", "No idea.", name="vague")
    readable, unreadable = apart(read("cot_models")[0])
    assert readable and all('new"comer' in point and "Size: unknown" in point for point in readable)
    assert unreadable and all("vague" in point for point in unreadable)


def test_a_page_beyond_the_papers_names_an_edited_run_and_does_not_draw_it(read):
    before, words = read("beyond/association")
    assert "Left out" not in words
    copy_as_edited("beyond_association")
    after, words = read("beyond/association")
    assert after == before
    assert re.search(r"Left out of this page's charts.*: gpt2 \(edited method\)", words)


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


def test_a_series_keeps_its_colour_when_others_are_filtered_out():
    def colours(rows):
        layers = models.by_model(rows, "Mean").to_dict()["layer"]
        scale = next(
            one["encoding"]["color"]["scale"] for one in layers if "color" in one.get("encoding", {})
        )
        return dict(zip(scale["domain"], scale["range"], strict=True))

    means = pick(load_results("cot_paraphrase", own=False), "appropriateness", CONDITIONS)
    every, few = colours(means), colours(means.query("group in ['no_rationale', 'qud']"))
    assert len(set(every.values())) == len(CONDITIONS)
    assert few == {name: every[name] for name in ("No rationale", "QUD")}


def test_a_line_divides_each_models_dots_from_the_next_models():
    means = pick(load_results("cot_paraphrase", own=False), "appropriateness", CONDITIONS)
    spec = for_print(models.by_model(means.query("source == 'Recomputed'"), "Mean"))
    svg = vl_convert.vegalite_to_svg(spec)
    first = float(re.findall(r'<line transform="translate\(0,([\d.]+)\)" [^>]*stroke="#ddd"', svg)[0])
    dots = re.findall(r'Model: ([^;]+);[^>]*"point" transform="translate\([\d.]+,([\d.]+)\)', svg)
    assert {(name, float(y) < first) for name, y in dots} == {
        ("text-curie-001", True),
        ("text-davinci-002", False),
    }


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

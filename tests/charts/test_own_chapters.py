"""Chapters with no printed figures and no stored runs, from `run` to the charts of several models."""

import html
import re
import shutil

import pytest
import vl_convert
from support.command import in_process, small_book
from support.tiny import Tiny

import metaphorlib as ml
from metaphorlib import charts, page
from metaphorlib.paths import DATA


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    Tiny("gpt2", folder / "first")
    shutil.copytree(folder / "first", folder / "second")
    return {name: str(folder / name) for name in ("first", "second")}


@pytest.fixture
def book(tmp_path, monkeypatch):
    root = small_book(tmp_path)
    shutil.copy(DATA / "examples" / "word_order.py", root / "notebooks")
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    for module in ("page.output", "charts.rendering"):
        monkeypatch.setattr(f"metaphorlib.{module}.display", lambda forms, raw: outputs.append(forms))
    return outputs


def run(book, chapter, model, *flags):
    in_process("run", chapter, "--model", model, "--no-site", *flags, cwd=book)


def points(chart):
    svg = vl_convert.vegalite_to_svg(chart.to_dict())
    labels = re.findall(r'aria-label="([^"]*)" role="graphics-symbol" aria-roledescription="point"', svg)
    return [html.unescape(label) for label in labels]


def test_a_users_chapter_is_compared_across_models(book, models, shown):
    for model in models.values():
        run(book, "word_order", model)
    run(book, "word_order", models["first"], "-p", "seed", "1")
    results, comparable = ml.load_results("word_order"), ml.load_comparable("word_order")
    assert dict(results.groupby("name")["comparable"].all()) == {
        "first": True,
        "first (seed: 1)": False,
        "second": True,
    }
    summary = (again := ml.Run("word_order", models["second"])).summarise(again.trials())
    assert list(comparable.query("name == 'second'")["value"]) == pytest.approx(list(summary["value"]))

    for rows in (results, comparable):
        costs = ml.pick(rows, "cost")
        for chart in (charts.by_model(costs, "Bits"), charts.by_size(costs, "Bits")):
            drawn = {re.search("Model: ([^;]+).*Series: ([^;]+)", point).groups() for point in points(chart)}
            assert drawn == {(name, label) for name in models for label in ("literal", "metaphor", "anomaly")}
    charts.show_estimates(comparable, "group", {"metaphor": "Metaphors"}, "Costs", "Bits")
    value = page.number(ml.lookup(summary, "cost", "metaphor").value)
    assert shown[-1]["text/plain"].split()[:4] == ["Estimate", "first", "second", "Metaphors"]
    assert value in shown[-1]["text/plain"]
    page.left_out(results)
    assert shown[-1]["text/plain"].endswith("edited method: first (seed: 1).")


def test_a_run_from_before_an_edit_to_the_chapter_is_not_compared(book, models):
    run(book, "word_order", models["first"])
    notebook = book / "notebooks" / "word_order.py"
    notebook.write_text(notebook.read_text().replace("np.log2", "np.log"))
    run(book, "word_order", models["second"])
    assert set(ml.load_comparable("word_order")["name"]) == {"second"}
    assert set(ml.load_results("word_order")["name"]) == {"first (earlier version)", "second"}
    notebook.unlink()
    assert ml.load_comparable("word_order").empty


def test_each_way_of_choosing_has_its_own_row(book, models, shown):
    (book / "mine.csv").write_text(
        "question,option_1,option_2,answer\n"
        "The sky is,blue,a fish,1\nA cliff is,soup,steep,2\nIce is,cold,a cat,1\n"
    )
    run(book, "choice", models["first"], "--data", "mine.csv")
    rows = ml.pick(ml.load_comparable("choice"), "accuracy")
    assert rows["method"].nunique() > 2
    assert len(
        {point.split("row: ")[1].split(";")[0] for point in points(charts.by_model(rows, "Right"))}
    ) == len(rows)
    assert len(points(charts.by_size(rows, "Right"))) == 1
    charts.show_estimates(rows, "measure", {"accuracy": "Right"}, "Accuracy", "Right", percent=True)
    assert all(f"Right, {method}" in shown[-1]["text/plain"] for method in rows["method"])


def test_contrasts_on_two_files_are_kept_apart(book, models, shown):
    items = ml.load_corpus("starter-conditions", limit=6).items[["set", "label", "sentence"]]
    for name, sets in {"a": items["set"].unique()[:3], "b": items["set"].unique()[3:]}.items():
        items[items["set"].isin(sets)].to_csv(book / f"{name}.csv", index=False)
    run(book, "contrast", models["first"], "--data", "a.csv", "--data", "b.csv")
    rows = ml.pick(ml.load_comparable("contrast"), "difference")
    assert rows["corpus"].nunique() == 2
    assert len(points(charts.by_model(rows, "Bits"))) == len(rows) / 2
    charts.show_estimates(rows, "measure", {"difference": "Gap"}, "Gaps", "Bits")
    assert len(shown[-1]["text/plain"].splitlines()) == 1 + len(rows)


def test_a_chapter_with_no_runs_gives_empty_charts(book, shown):
    rows = ml.pick(ml.load_results("word_order"), "cost")
    assert points(charts.by_model(rows, "Bits")) == points(charts.by_size(rows, "Bits")) == []
    charts.show_estimates(
        ml.load_comparable("word_order"), "group", {"metaphor": "Metaphors"}, "Costs", "Bits"
    )
    assert "no comparable results" in shown[-1]["text/plain"]

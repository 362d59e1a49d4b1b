"""A verdict agrees with the interval beside it, and a misspelt name is never taken for a lack of data."""

from types import SimpleNamespace

import pandas as pd
import pytest

import metaphorlib as ml
from metaphorlib import page
from metaphorlib.page import verdicts
from metaphorlib.stats.estimates import Estimate
from metaphorlib.studies import summaries
from metaphorlib.studies.measures import check_name, summary_of

RUN = SimpleNamespace(titles={"mine": "Mine"})


def summary_with(estimate):
    return summary_of([("perplexity", "novel vs literal", "difference", estimate)]).assign(data="mine")


@pytest.fixture
def answer(monkeypatch):
    said = []
    monkeypatch.setattr(verdicts, "say", lambda text, question: said.append(text.replace("\\", "")))

    def ask(estimate, measure="difference", group="novel vs literal", **arguments):
        page.verdict(RUN, summary_with(estimate), "Is it?", measure, group, **arguments)
        return said.pop().splitlines()[-1].removeprefix("- *Mine.* ")

    return ask


@pytest.mark.parametrize(
    ("estimate", "arguments", "words"),
    [
        (Estimate(2, 1, 3, 0.01, level=0.975), {}, "Yes: 2.00 (97.5% interval 1.00 to 3.00), p = .010."),
        (Estimate(2, 1, 3, 0.01), {"above": 1.5}, "No clear evidence: 2.00 (95% interval 1.00 to 3.00)."),
        (Estimate(2, 1, 3, 0.01), {"above": 4, "one_sided": True}, "The reverse: 2.00"),
        (Estimate(2, -1, 3, 0.04), {"one_sided": True}, "No clear evidence: 2.00"),
        (Estimate(-2, p=0.01), {}, "The reverse: −2.00, p = .010."),
        (Estimate(2, p=0.2), {}, "No clear evidence: 2.00, p = .200."),
        (Estimate(2), {}, "Too few, or too alike, to test: 2.00."),
    ],
)
def test_a_verdict_follows_the_interval(answer, estimate, arguments, words):
    assert answer(estimate, **arguments).startswith(words)


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ({"measure": "diference"}, "Unknown measure 'diference'. Did you mean 'difference'"),
        ({"measure": "difference_controled"}, "Did you mean 'difference_controlled'"),
        ({"measure": "size"}, r"Choose from: difference\.$"),
        ({"group": "novel vs litteral"}, "Unknown group .* Did you mean 'novel vs literal'"),
        ({"methd": "perplexity"}, "Unknown column 'methd'. Did you mean 'method'"),
        ({"method": "Perplexity"}, "Did you mean 'perplexity'"),
        ({"data": "mines"}, "Did you mean 'mine'"),
    ],
)
def test_a_misspelt_name_is_an_error(answer, names, advice):
    with pytest.raises(ml.MetaphorlibError, match=advice):
        ml.lookup(summary_with(Estimate(1)), **{"measure": "difference", "group": "novel vs literal"} | names)
    if names.keys() <= {"measure", "group"}:
        with pytest.raises(ml.MetaphorlibError, match=advice):
            answer(Estimate(1), **names)


@pytest.mark.parametrize("names", [("difference_controlled", "novel vs literal"), ("difference", "anomaly")])
def test_a_real_name_that_these_trials_lack_has_no_answer(answer, names):
    assert answer(Estimate(1), *names) == "These trials cannot answer that."
    assert ml.lookup(summary_with(Estimate(1)), *names).n == 0


def test_every_stored_measure_is_known_to_be_real():
    chapters = {file.parent.name for file in summaries.STORED.glob("*/*.json")}
    tables = [ml.load_summaries(chapter, own=False) for chapter in chapters]
    tables += map(ml.stored_table, ["pooled", "accidents", "open_questions"])
    measures = pd.concat(table["measure"] for table in tables).unique()
    assert len(measures) > 60
    for measure in measures:
        check_name(summary_with(Estimate(1)), "measure", measure)

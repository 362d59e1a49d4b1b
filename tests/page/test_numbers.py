import doctest
import math

from metaphorlib import page
from metaphorlib.page import numbers
from metaphorlib.stats.estimates import Estimate


def test_estimates_in_words():
    assert page.percent(Estimate(0.58333, 0.4939, 0.6677)) == "58.3% (95% interval 49.4 to 66.8%)"
    assert page.number(Estimate(-0.001, -0.25, 1234.5)) == "0.00 (95% interval −0.25 to 1,234.50)"
    assert page.percent(Estimate(0.5)) == page.percent(0.5) == "50.0%"
    assert page.number(Estimate(math.nan)) == "not defined"


def test_p_values():
    written = [page.p_value(p) for p in (0.0009, 0.001, 0.0314, 1.0, math.nan)]
    assert written == ["p < .001", "p = .001", "p = .031", "p > .999", "p not defined"]


def test_the_docstrings_examples_are_right():
    failed, tried = doctest.testmod(numbers)
    assert tried and not failed

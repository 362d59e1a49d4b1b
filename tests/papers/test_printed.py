import math

import numpy as np
import pytest

from metaphorlib.papers.printed import agrees


@pytest.mark.parametrize(
    ("printed", "value", "how", "expected"),
    [
        (58.3, 58.333, {"digits": 1}, True),
        (58.3, 58.36, {"digits": 1}, False),
        (0.2, 0.24, {"digits": 2}, False),
        (0.0, 0.00004, {"digits": 4}, True),
        (0.0, 0.0004, {"digits": 4}, False),
        (0.12, 0.125, {"digits": 2}, True),
        (0.13, 0.125, {"digits": 2}, True),
        (0.41, 0.44, {"simulated": True}, True),
        (0.41, 0.441, {"simulated": True}, False),
        (0.5, math.nan, {"digits": 1}, False),
        (True, np.True_, {}, True),
        (np.False_, True, {}, False),
        (True, math.nan, {}, False),
    ],
)
def test_agreement(printed, value, how, expected):
    assert agrees(printed, value, **how) is expected


def test_a_number_cannot_be_judged_without_its_precision():
    with pytest.raises(ValueError, match="digits"):
        agrees(0.2, 0.2)

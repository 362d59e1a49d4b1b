"""Estimates and p-values in words."""

import math

from metaphorlib.stats.estimates import LEVEL, Estimate


def percent(estimate: Estimate | float, digits: int = 1) -> str:
    """Write a share as a percentage, with its interval if it has one.

    >>> percent(Estimate(0.583, 0.494, 0.668))
    '58.3% (95% interval 49.4 to 66.8%)'
    """
    return _with_interval(estimate, digits, scale=100, unit="%")


def number(estimate: Estimate | float, digits: int = 2) -> str:
    """Write a value, with its interval if it has one.

    >>> number(Estimate(1.52, 1.31, 1.8))
    '1.52 (95% interval 1.31 to 1.80)'
    """
    return _with_interval(estimate, digits, scale=1, unit="")


def points(estimate: Estimate | float, digits: int = 1) -> str:
    """Write a difference of shares in percentage points, with its interval if it has one.

    >>> points(Estimate(0.081, -0.016, 0.178))
    '8.1 (95% interval −1.6 to 17.8)'
    """
    return _with_interval(estimate, digits, scale=100, unit="")


def p_value(p: float) -> str:
    """Write a p-value, such as "p < .001" or "p = .031"."""
    if math.isnan(p):
        return "p not defined"
    if p < 0.001:
        return "p < .001"
    return "p > .999" if p > 0.999 else f"p = {f'{p:.3f}'.removeprefix('0')}"


def level(share: float) -> str:
    """Write an interval's level, such as "95%" or "98.3%", with enough digits never to round it to 100%."""
    digits = max(1, math.ceil(-math.log10(100 * (1 - share))) + 1)
    return f"{100 * share:.{digits}f}".rstrip("0").removesuffix(".") + "%"


def perplexity(value: float) -> str:
    """Write a perplexity for a table. Some models reach 1e19, which nobody can read in full."""
    return f"{value:,.1f}" if value < 1e7 else f"{value:.2e}"


def _with_interval(estimate: Estimate | float, digits: int, scale: int, unit: str) -> str:
    bounds = estimate[:3] if isinstance(estimate, tuple) else (estimate, math.nan, math.nan)
    if math.isnan(bounds[0]):
        return "not defined"
    value, low, high = (f"{bound * scale:z,.{digits}f}".replace("-", "−") for bound in bounds)
    if math.isnan(bounds[1]) or math.isnan(bounds[2]):
        return f"{value}{unit}"
    stated = level(estimate.level if isinstance(estimate, Estimate) else LEVEL)
    return f"{value}{unit} ({stated} interval {low} to {high}{unit})"

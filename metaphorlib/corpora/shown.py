"""A workbook's numbers as their cells show them."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Self

# Text, a currency such as [$€-407], or padding such as _) that may stand on either side of the digits.
_TEXT = r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|([$£€¥% ])|[_*].'
_FORMAT = re.compile(
    rf"(?P<before>(?:{_TEXT})*)(?P<groups>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<after>(?:{_TEXT})*)"
)


class Formatted(str):
    """The value of a number or date that has a format. `shown` is None if that format is not a simple one."""

    shown: str | None

    def __new__(cls, value: str, shown: str | None = None) -> Self:
        cell = super().__new__(cls, value)
        cell.shown = shown
        return cell


def as_shown(number: str, number_format: str) -> str | None:
    """Write a number in a format of fixed decimals, with any percent or currency sign, or else give None."""
    value, (first, *others) = Decimal(number), number_format.split(";")
    parts = _FORMAT.fullmatch(first)
    # Later sections of a format are for negative numbers, and then for zero.
    if not parts or (value < 0 and others) or (value == 0 and others[1:]):
        return None
    before, after = ("".join(map("".join, re.findall(_TEXT, parts[side]))) for side in ("before", "after"))
    if any(sign == "%" for *_, sign in re.findall(_TEXT, first)):
        value *= 100
    decimals = len(parts["decimals"] or "")
    rounded = abs(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP, Context(prec=400))
    width = len(parts["whole"]) + (decimals + 1 if decimals else 0)
    digits = f"{rounded:,f}" if parts["groups"] else f"{rounded:f}".zfill(width)
    return f"{'-' if value < 0 else ''}{before}{digits}{after}".strip()

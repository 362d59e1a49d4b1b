"""Tables as CSV that a spreadsheet shows as it was written."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-−+](([0-9]{1,3}(,[0-9]{3})+|[0-9]+)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?%?")


def to_csv(frame: pd.DataFrame) -> str:
    """The table without its index. Text that a spreadsheet would run as a formula follows an apostrophe.

    Text that is only a number, such as "-0.14" or "−5%", is no formula, and is written as that number.
    """
    # Cell by cell as objects, as mapping would turn whole numbers beside a missing value into floats.
    cells = [[_as_text(cell) for cell in row] for row in frame.itertuples(index=False, name=None)]
    table = pd.DataFrame(cells, columns=[_as_text(name) for name in frame.columns], dtype=object)
    return table.to_csv(index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if _SIGNED_NUMBER.fullmatch(cell.strip()):
        # Only our own tables write a true minus. In a user's "-1,234", the comma may be decimal.
        return cell.strip().replace("−", "-").replace(",", "") if "−" in cell else cell.strip()
    # A lone carriage return is not quoted by Python 3.11's csv module, and would start a new row.
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if _FORMULA.match(text) else text

"""Checks of the course's exercises. Their cases and hints are in data/course/checks.toml."""

import tomllib
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from metaphorlib.errors import unknown
from metaphorlib.page.prose import note, say, warn
from metaphorlib.paths import DATA


def check(exercise: str, /, **work: Any) -> bool:
    """Say of each part of an exercise that it passes, is not done yet, or is wrong and why.

    `work` is the student's values and functions, whose errors are shown, not raised. True if all parts pass.
    """
    key = tomllib.loads((DATA / "course" / "checks.toml").read_text(encoding="utf-8"))
    if exercise not in key:
        raise unknown("exercise", exercise, key)
    names = {"np": np, "pd": pd, **work}
    passed = [all(_passes(part, case, names) for case in cases) for part, cases in key[exercise].items()]
    if parts := [part for part, passes in zip(key[exercise], passed, strict=True) if passes]:
        note("**Passed:** {parts}.", parts="; ".join(parts))
    return all(passed)


def _passes(part: str, case: dict[str, Any], names: dict[str, Any]) -> bool:
    """Try one case of an exercise, and show a hint if the student's work fails it."""
    try:
        exec(case.get("given", ""), names)
        hints = [(case.get("right", "True"), ""), *case.get("mistakes", {}).items()]
        known = [(eval(value, names), hint) for value, hint in hints]
        yours = eval(case["yours"], names)
        if any(value is ... for value in np.ravel(np.array(yours, dtype=object))):
            say("**{part}:** not done yet. Run this cell again when you have had a go.", part=part)
            return False
        known.append((None, "This gives `None`. Does your function end with `return`?"))
        hint = next((hint for value, hint in known if _same(yours, value, case)), case["hint"])
    except Exception as error:
        yours, hint = f"{type(error).__name__}: {error}", "Trying your answer raised `{yours}`"
    if hint:
        warn("**{part}:** not right yet. " + hint, part=part, yours=yours)
    return not hint


def _same(yours: Any, value: Any, case: dict[str, Any]) -> bool:
    """Tell whether two answers agree, in any order of their labels and to within rounding."""
    labelled = type(yours) is type(value) and isinstance(value, pd.Series | pd.DataFrame)
    if labelled and set(yours.index) == set(value.index):
        yours = yours.reindex_like(value)
    first, second = (list(np.ravel(np.array(one, dtype=object))) for one in (yours, value))
    if len(first) == len(second) and all(isinstance(one, Real) for one in first + second):
        return bool(np.allclose(first, second, rtol=0.005, atol=case.get("within", 1e-12)))
    return first == second

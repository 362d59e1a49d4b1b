"""A forced choice among letters or digits, from the likeliest tokens at each place of a written answer.

It costs no request of its own. Places are counted in letters and digits, since servers spell spaces and
punctuation in their own ways.
"""

import math
import re
from collections.abc import Sequence

from metaphorlib.models.api_reply import Logprobs
from metaphorlib.models.messages import PROMPT_CUT, Answer

Alternatives = list[tuple[int, dict[str, float]]]


def alternatives_in(logprobs: Logprobs | None, text: str) -> Alternatives | None:
    """The places in an answer's text that had a lone letter or digit among their likeliest tokens.

    Each comes with those characters' probabilities. None means that the server gave none for this text.
    """
    # Thoughts may come before the answer's tokens, and an end token after them.
    rivals = [one for one in logprobs.rivals if not re.fullmatch("<.*>", one[0])] if logprobs else []
    start = "".join(_letters(token) for token, _ in rivals).rfind(_letters(text))
    if start < 0 or not any(top for _, top in rivals):
        return None
    found, place = [], -start
    for token, top in rivals:
        shares: dict[str, float] = {}
        for rival, logprob in top.items():
            if len(character := _letters(rival)) == 1 and logprob is not None and logprob <= 0:
                shares[character] = shares.get(character, 0) + math.exp(logprob)
        if shares and place >= 0 and _letters(token):
            found.append((place, shares))
        place += len(_letters(token))
    return found


def can_choose(legal: Sequence[str]) -> bool:
    """Whether the answers are alike but for one last letter or digit."""
    _, ends = _lead_and_ends(legal)
    return len(set(ends)) == len(ends) and all(len(end) == 1 for end in ends)


def choice_in(answer: Answer, cue: str, legal: Sequence[str]) -> list[float]:
    """Each legal answer's log-probability where the choice is due: at once, or after the cue is repeated.

    One that is not among the likeliest tokens gets minus infinity. All get NaN if none is, or if the
    server cut the prompt.
    """
    (lead, ends), written = _lead_and_ends(legal), _letters(answer.text)
    due = [
        (written[place : place + 1] not in ends, place, shares)
        for place, shares in answer.alternatives or []
        if any(shares.get(end) for end in ends)
        and (written[:place] == lead or (cue and written.endswith(_letters(cue) + lead, 0, place)))
    ]
    if not due or answer.cut_off_thinking or PROMPT_CUT in answer.omitted:
        return [math.nan] * len(legal)
    *_, shares = min(due, key=lambda one: one[:2])
    return [math.log(shares[end]) if shares.get(end) else -math.inf for end in ends]


def _lead_and_ends(legal: Sequence[str]) -> tuple[str, list[str]]:
    answers = list(map(_letters, legal))
    lead = answers[0][:-1] if answers else ""
    return lead, [answer[len(lead) :] if answer.startswith(lead) else "" for answer in answers]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))

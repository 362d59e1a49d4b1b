# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Code: reproducing the printed tables
#
# This is the code behind the {doc}`audit's </chapters/audit>` scorecard. It follows each paper's own
# conventions, slips included. The cells only define functions, so the page needs no corpora and no models.
# `metaphorlib reproduce` and `make results` call `ml.load_method("methods/reproduction").results()`, which
# reads the authors' outputs. Here are three rows of the stored result.

# %% tags=["remove-input"]
import metaphorlib as ml
from metaphorlib import page

stored = ml.stored_table("audit", dtype=str).rename(columns={"recomputed": "reproduced"})
page.table(stored.query("table == '7'").iloc[:3, :7], "The start of Boisson et al.'s Table 7")

# %% [markdown]
# We take the reading of the models' outputs from the chapters' own methods.

# %% tags=["method"]
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import metaphorlib as ml

rq1 = ml.load_method("rq1_perplexity", own=False)
rq2 = ml.load_method("rq2_perplexity", own=False)
identification = ml.load_method("rq1_identification", own=False)
choice = ml.load_method("rq2_choice", own=False)
paraphrase = ml.load_method("cot_paraphrase", own=False)

BOISSON, PRYSTAWSKI = "boisson2024", "prystawski2022"
ALPHA = 0.05
Row = dict[str, Any]

# %% [markdown]
# A cell matches if our value rounds to the printed one at the column's `digits`, or lies within .03 of a
# `simulated` one. Where the paper's convention is an error, we also give a `corrected` value. The `cause` is
# our account of the difference or the correction, so a plain match has none.


# %% tags=["method"]
def printed_rows(paper: str, table: int, name: str = "") -> list[Row]:
    """Return the rows of a printed table, or of the figures in the text that have this `name`."""
    name = name or (f"table{table:02}" if paper == BOISSON else f"table{table}")
    rows = ml.printed_table(paper, name).query("model != 'random'")
    return rows.assign(paper=paper, table=table).to_dict("records")


def compare(row: Row, column: str, value: Any, corrected: Any = None, cause: str = "", **rule: Any) -> Row:
    """Set our value beside a printed one. A `prefix` in the row goes before the column's name."""
    matches = ml.papers.agrees(row[column], value, **rule)
    plain = bool if isinstance(row[column], bool) else float
    return {name: row[name] for name in ("paper", "table", "model")} | {
        "column": row.get("prefix", "") + column,
        "printed": plain(row[column]),
        "recomputed": plain(value),
        "status": "match" if matches else "differs",
        "corrected": None if corrected is None else plain(corrected),
        "cause": "" if matches and corrected is None else cause,
    }


# %% [markdown]
# ## Boisson et al.: perplexity
#
# The paper prints each p-value beside a flag that says whether it is significant. We check both.

# %% tags=["method"]
FLAG_TYPO = "The printed flag contradicts the p-value printed beside it."
REVERSED = (
    "The printed value matches the test the other way: whether the correct option scores above the best "
    "distractor."
)


def p_and_flag(row: Row, name: str, p: float, cause: str = "", right_p: float | None = None) -> Iterator[Row]:
    """Compare a test's two cells. `right_p` comes from the test that the heading names, if that differs."""
    typo = FLAG_TYPO if row[f"sig_{name}"] != (row[f"p_{name}"] < ALPHA) else ""
    right_flag, note = (None, "") if right_p is None else (right_p < ALPHA, REVERSED)
    yield compare(row, f"p_{name}", p, right_p, f"{cause} {note}".strip(), digits=4)
    yield compare(row, f"sig_{name}", p < ALPHA, right_flag, f"{typo or cause} {note}".strip())


def wilcoxon_p(above: pd.Series, below: pd.Series, alternative: str = "greater") -> float:
    """Test, by Wilcoxon's signed ranks, that the first of each pair tends to be the higher."""
    return stats.wilcoxon(above, below, alternative=alternative).pvalue


def welch_p(scores: pd.Series, kinds: pd.Series) -> float:
    """Test, by Welch's t, that literal and metaphoric questions differ in their mean score."""
    literal, metaphor = (scores[kinds == kind].to_numpy(dtype=float) for kind in rq2.KINDS)
    return stats.ttest_ind(literal, metaphor, equal_var=False).pvalue


# %% [markdown]
# Tables 7 and 8 compare the sentences of each of Cardillo's pairs and Jankowiak's triples.

# %% tags=["method"]
RATIO_OF_MEANS = "The column is headed as the median of the ratios, but matches the ratio of the means."


def table_7(row: Row, scores: pd.DataFrame) -> Iterator[Row]:
    """Compare a model's row, given its perplexities with a row per set and a column per class."""
    literal, metaphor = scores["literal"], scores["metaphor"]
    yield compare(row, "pct_literal_lowest", 100 * (literal < metaphor).mean(), digits=1)
    yield from p_and_flag(row, "l_m", wilcoxon_p(metaphor, literal))
    of_means, median = metaphor.mean() / literal.mean(), (metaphor / literal).median()
    yield compare(row, "median_m_over_l", of_means, median, RATIO_OF_MEANS, digits=2)


def table_8(row: Row, scores: pd.DataFrame) -> Iterator[Row]:
    """Compare a model's row, given the same scores with a third class."""
    literal, metaphor, anomaly = scores["literal"], scores["metaphor"], scores["anomaly"]
    for label in scores:
        yield compare(row, f"pct_{label}_lowest", 100 * (rq1.lowest_class(scores) == label).mean(), digits=1)
    yield compare(row, "pct_l_m_a", 100 * ((literal < metaphor) & (metaphor < anomaly)).mean(), digits=1)
    yield from p_and_flag(row, "l_m", wilcoxon_p(metaphor, literal))
    yield from p_and_flag(row, "m_a", wilcoxon_p(anomaly, metaphor))
    yield compare(row, "median_m_over_l", (metaphor / literal).median(), digits=3)
    yield compare(row, "median_a_over_m", (anomaly / metaphor).median(), digits=3)


# %% [markdown]
# Table 10 is about analogies. No choice of test can move an accuracy, so a wrong one points to other scores.

# %% tags=["method"]
OTHER_RUN = "The row's accuracies are not those of the released scores: we infer another run."


def table_10(row: Row, questions: pd.DataFrame) -> Iterator[Row]:
    """Compare a model's row, given its scores with a row per question."""
    literal, metaphor = questions.query("kind == 'literal'"), questions.query("kind == 'metaphor'")
    accuracies = (100 * questions.groupby("kind")["solved"].mean()).add_prefix("acc_")
    same_run = all(ml.papers.agrees(row[column], value, digits=1) for column, value in accuracies.items())
    cause = "" if same_run else OTHER_RUN
    for name, asked in (("l_a", literal), ("m_a", metaphor)):
        pair = asked["perplexity"], asked["distractor_perplexity"]
        yield from p_and_flag(row, name, wilcoxon_p(*pair), cause, right_p=wilcoxon_p(*pair, "less"))
    unpaired = stats.mannwhitneyu(literal["perplexity"], metaphor["perplexity"], method="exact")
    yield from p_and_flag(row, "l_m", unpaired.pvalue, cause)
    yield from p_and_flag(row, "acc", welch_p(questions["solved"], questions["kind"]), cause)
    for column, value in accuracies.items():
        yield compare(row, column, value, cause=cause, digits=1)


# %% [markdown]
# Table 11 correlates perplexity with ratings, a few of which were not released. To see what those could
# explain, we fill them in with extreme values, first against the correlation and then in its favour.

# %% tags=["method"]
UNRATED = (
    "The released file lacks eight of the 520 ratings. They could account for the difference, so we infer "
    "that the authors used them."
)
BEYOND_UNRATED = "The difference is too large for the eight missing ratings to account for."


def could_give(figure: float, trials: pd.DataFrame) -> bool:
    """Tell whether some values of the missing ratings could give this correlation."""
    rating, perplexity = trials["rating"], trials["perplexity"]
    surprising, ends = perplexity > perplexity.median(), {True: rating.max() + 1, False: rating.min() - 1}
    low = stats.spearmanr(perplexity, rating.fillna((~surprising).map(ends))).statistic
    high = stats.spearmanr(perplexity, rating.fillna(surprising.map(ends))).statistic
    return ml.papers.agrees(figure, np.clip(figure, low, high), digits=2)


def table_11(row: Row, trials: pd.DataFrame, omitted: dict[str, pd.DataFrame]) -> Row:
    """Compare a model's correlation, given its trials and those of the models that the table omits."""
    figure, cause = row["spearman_rho"], ""
    if could_give(figure, trials):
        cause = UNRATED
    elif fits := [model for model, other in omitted.items() if could_give(figure, other)]:
        cause = f"{BEYOND_UNRATED} The figure would fit {' or '.join(fits)}, which the table omits."
    rated = trials.dropna(subset="rating")
    rho = stats.spearmanr(rated["perplexity"], rated["rating"]).statistic
    return compare(row, "spearman_rho", rho, cause=cause, digits=2)


# %% [markdown]
# Now we go through those tables, and Table 5's perplexity columns. Table 9's scores were not released.


# %% tags=["method"]
def perplexity_cells() -> Iterator[Row]:
    """Compare every cell that rests on the released perplexities."""
    cardillo, jankowiak, sat = (ml.load_corpus(name) for name in ("cardillo", "jankowiak", "sat"))
    for row in printed_rows(BOISSON, 5):
        if pd.notna(row["ppl_literal"]):
            questions = rq2.by_question(ml.papers.recorded_items(row["model"], sat))
            for kind, solved in questions.groupby("kind")["solved"]:
                yield compare(row, f"ppl_{kind}", 100 * solved.mean(), digits=1)
            yield compare(row, "ppl_significant", welch_p(questions["solved"], questions["kind"]) < ALPHA)
    pairs = {}
    for row in printed_rows(BOISSON, 7):
        pairs[row["model"]] = ml.papers.recorded_items(row["model"], cardillo)
        yield from table_7(row, rq1.by_set(pairs[row["model"]]))
    for row in printed_rows(BOISSON, 8):
        yield from table_8(row, rq1.by_set(ml.papers.recorded_items(row["model"], jankowiak)))
    for row in printed_rows(BOISSON, 10):
        yield from table_10(row, rq2.by_question(ml.papers.recorded_items(row["model"], sat)))
    listed = {row["model"] for row in printed_rows(BOISSON, 11)}
    omitted = {model: trials for model, trials in pairs.items() if model not in listed}
    for row in printed_rows(BOISSON, 11):
        yield table_11(row, pairs[row["model"]], omitted)


# %% [markdown]
# ## Boisson et al.: written answers
#
# Table 2 gives the accuracy of the labels that could be read. We put a difference of up to half a point down
# to our parser. Table 3 counts confusions, and Tables 12 and 13 give the share of each sequence of labels.

# %% tags=["method"]
OUR_PARSER = "Ours: our parser and the authors' checking by hand read some irregular answers differently."
OUT_OF_REACH = (
    "As our parser reads them, the released answers do not reach the printed accuracy, and Table 3's errors "
    "also imply a lower one. Some answers ignore the format, but leaving them out does not close the gap."
)


def label_cells() -> Iterator[Row]:
    """Compare every cell that rests on the labels that models wrote."""
    trials, sentences = {}, {}
    for row in printed_rows(BOISSON, 2):
        model = row["model"]
        run = ml.Run("rq1_identification", f"recorded:{model}")
        for data, own in run.trials().groupby("data", sort=False):
            trials[model, data], sentences[model, data] = own, identification.by_sentence(own)
            accuracy = 100 * sentences[model, data].query("parsed")["correct"].mean()
            if (model, data) == ("meta-llama/Llama-2-70b-chat-hf", "green"):
                yield compare(row, data, accuracy, accuracy, OUT_OF_REACH, digits=1)
            else:
                cause = OUR_PARSER if abs(accuracy - row[data]) <= 0.5 else ""
                yield compare(row, data, accuracy, cause=cause, digits=1)
    for row in printed_rows(BOISSON, 3):
        for data in ("jankowiak", "green"):
            for pair in identification.CONFUSIONS:
                count = identification.confusions(sentences[row["model"], data], pair)
                yield compare(row, f"{data}_{pair.lower()}", count, cause=OUR_PARSER, digits=0)
    for row in printed_rows(BOISSON, 12) + printed_rows(BOISSON, 13):
        given = trials[row["model"], row.get("dataset", "cardillo")]["given"]
        row["prefix"] = f"{row['dataset']}_" if "dataset" in row else ""
        for sequence in [column for column in row if set(column) <= set("lma")]:
            yield compare(row, sequence, 100 * (given == sequence.upper()).mean(), cause=OUR_PARSER, digits=1)


# %% [markdown]
# For Table 5, the authors took the first digit of Mixtral's answer or, if it had none, the option *before*
# the one that it quotes. Their notebook also cuts the smaller Mixtral's prompt off by its length less one,
# while the output repeats that prompt without the three characters of `<s>`. So two characters are lost.

# %% tags=["method"]
CHARACTERS_LOST = {"mistralai/Mixtral-8x7B-Instruct-v0.1": 2, "mistralai/Mixtral-8x22B-Instruct-v0.1": 0}
OFF_BY_ONE = (
    "We infer, and the authors' notebook agrees, that an answer in which no number was found was matched to "
    "the option before the one that it quotes."
)
POOLED = (
    "The test counts the five positions of a question as independent trials. Corrected, it is per question."
)


def as_the_authors_marked(model: str, trials: pd.DataFrame) -> pd.Series:
    """Tell whether the authors would have marked each of a model's answers as right."""
    if model not in CHARACTERS_LOST:
        return trials["correct"]
    digit = trials["answer"].str[CHARACTERS_LOST[model] :].str.extract("([1-5])", expand=False).astype(float)
    return digit.fillna(trials["chosen"] - 1) == trials["position"]


def choice_cells() -> Iterator[Row]:
    """Compare every cell that rests on the options that models chose."""
    sat = ml.load_corpus("sat")
    for row in printed_rows(BOISSON, 5):
        trials = choice.recorded_choices(row["model"], sat)
        trials["marked"] = as_the_authors_marked(row["model"], trials)
        for kind, own in trials.groupby("kind"):
            column, theirs, right = f"gen_{kind}", 100 * own["marked"].mean(), 100 * own["correct"].mean()
            cause = "" if ml.papers.agrees(row[column], theirs, digits=1) else OUR_PARSER
            if theirs == right:
                yield compare(row, column, theirs, cause=cause, digits=1)
            else:
                yield compare(row, column, theirs, right, f"{OFF_BY_ONE} {cause}".strip(), digits=1)
        questions = trials.groupby("set").agg({"correct": "mean", "kind": "first"})
        by_trial = welch_p(trials["marked"], trials["kind"])
        by_question = welch_p(questions["correct"], questions["kind"])
        yield compare(row, "gen_significant", by_trial < ALPHA, by_question < ALPHA, POOLED)


# %% [markdown]
# ## Prystawski et al.
#
# Table 3 gives each prompt's mean score with a bootstrap interval. The text beside it tests each mean against
# chance, and one prompt against another, so we file those figures under Table 3 too.

# %% tags=["method"]
Answers = dict[tuple[str, str], pd.DataFrame]  # each model's trials in each condition


def paraphrase_rows(table: int, name: str = "") -> list[Row]:
    """Return the rows of one of the paper's tables, whose cells are named after their condition."""
    return [row | {"prefix": f"{row.get('condition')} "} for row in printed_rows(PRYSTAWSKI, table, name)]


def table_3(answers: Answers) -> Iterator[Row]:
    """Compare the mean scores, and the tests of them."""
    for row in paraphrase_rows(3):
        scores = answers[row["model"], row["condition"]]["score"].dropna().to_numpy(dtype=float)
        drawn = stats.bootstrap([scores], np.mean, n_resamples=10_000, method="percentile", rng=0)
        yield compare(row, "mean", scores.mean(), digits=2)
        yield compare(row, "ci_low", drawn.confidence_interval.low, simulated=True)
        yield compare(row, "ci_high", drawn.confidence_interval.high, simulated=True)
    for row in paraphrase_rows(3, "text_chance_p_values"):
        yield against_chance(row, answers[row["model"], row["condition"]]["score"].dropna())
    for row in paraphrase_rows(3, "text_qud_vs_no_rationale_beta"):
        row["prefix"] = f"{row['condition']}_vs_{row['reference_condition']} "
        both = pd.concat(answers[row["model"], row[role]] for role in ("reference_condition", "condition"))
        for column, value in slope(both["score"], both["condition"] == row["condition"]).items():
            yield compare(row, column, value, simulated=True)


def against_chance(row: Row, scores: pd.Series) -> Row:
    """Compare a p-value against chance, which may be printed as a bound."""
    p, printed = ml.guessing_p(scores, paraphrase.LEVELS), row["p_value"]
    if row["relation"] == "<":
        column = f"p_against_chance < {printed}"
        return compare(row | {column: True}, column, p < printed)
    strict, cause = ml.guessing_p(scores, paraphrase.LEVELS, strict=True), ""
    if ml.papers.agrees(printed, strict, simulated=True):
        cause = (
            "The paper counts random means at least as far from chance, but its figure fits "
            f"leaving out those exactly as far, which gives {strict:.3f}."
        )
    return compare(row | {"p_against_chance": printed}, "p_against_chance", p, cause=cause, simulated=True)


def slope(scores: pd.Series, predictor: pd.Series) -> dict[str, float]:
    """Fit an ordinal regression, and return its slope and interval under the paper's headings."""
    found = ml.ordinal_regression(scores, predictor, paraphrase.LEVELS).slope
    return {"beta": found.value, "ci_low": found.low, "ci_high": found.high}


# %% [markdown]
# Table 4 counts invalid answers, and Tables 5 and 6 correlate one prompt's scores with another's.


# %% tags=["method"]
def tables_4_to_6(answers: Answers) -> Iterator[Row]:
    """Compare the counts, the correlations and their stars."""
    for row in paraphrase_rows(4):
        scores = answers[row["model"], row["condition"]]["score"]
        yield compare(row, "n_invalid", scores.isna().sum(), digits=0)
    for row in paraphrase_rows(5) + paraphrase_rows(6):
        model, first, second = row["model"], row["condition_a"], row["condition_b"]
        row["prefix"] = f"{first} ~ {second} "
        r = paraphrase.correlation(answers[model, first]["score"], answers[model, second]["score"])
        yield compare(row, "r", r.value, digits=2)
        cause = f"Two stars mean p < .001 and one means p < .05, and this correlation has p = {r.p:.4f}."
        yield compare(row, "n_stars", (r.p < 0.05) + (r.p < 0.001), cause=cause, digits=0)


# %% [markdown]
# Tables 7 and 8 relate scores to familiarity. The paper joins the two on a metaphor's number, which
# "Literary 12" shares with "Nonliterary 12". We compute each cell with that join, and with the right one.

# %% tags=["method"]
JOIN = (
    "Familiarity was joined on ID alone, which literary and nonliterary metaphors share, "
    "so some answers count a second time with another metaphor's rating."
)


def joined_on_id(trials: pd.DataFrame) -> pd.DataFrame:
    """Join `score` and `familiarity`, which are indexed by set, on the set's number alone."""
    numbered = trials.assign(number=trials.index.str.split().str[-1])
    return numbered[["number", "score"]].merge(numbered[["number", "familiarity"]], on="number")


def tables_7_and_8(answers: Answers) -> Iterator[Row]:
    """Compare the slopes of familiarity, and the gaps between the 30 most and least familiar metaphors."""
    for row in paraphrase_rows(7):
        right = answers[row["model"], row["condition"]]
        theirs, ours = (slope(one["score"], one["familiarity"]) for one in (joined_on_id(right), right))
        for column in theirs:
            yield compare(row, column, theirs[column], ours[column], JOIN, simulated=True)
    for row in paraphrase_rows(8):
        right = answers[row["model"], row["condition"]]
        gap, right_gap = (paraphrase.familiarity_difference(one, 30) for one in (joined_on_id(right), right))
        yield compare(row, "difference", gap.value, right_gap.value, JOIN, digits=2)


# %% [markdown]
# ## Every cell


# %% tags=["method"]
def paraphrase_cells() -> list[Row]:
    """Compare every cell that rests on Prystawski et al.'s responses."""
    answers = {}
    for model in ml.papers.recorded_models("paraphrase", "katz"):
        for condition, own in ml.Run("cot_paraphrase", f"recorded:{model}").trials().groupby("condition"):
            answers[model, condition] = own.set_index("set")
    return [*table_3(answers), *tables_4_to_6(answers), *tables_7_and_8(answers)]


def results() -> pd.DataFrame:
    """Return a row per printed cell whose outputs were released. `recomputed` is the reproduced value."""
    cells = pd.DataFrame([*perplexity_cells(), *label_cells(), *choice_cells(), *paraphrase_cells()])
    return cells.sort_values(["paper", "table"], kind="stable", ignore_index=True)

"""A small book that uses every feature of the site, with made-up numbers and text that looks like markup."""

import re

import nbformat
import papermill
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from metaphorlib import page
from metaphorlib.paths import SOURCES

AWKWARD = [
    "</script><b id='made'>bold</b> &amp; <!-- more",
    '{doc}`/nowhere` {{ braces }} {0} *stars* _lines_ [link](x) "quoted" -- so...',
    "It costs $x and $y, or $$5 \\(z\\) \\",
    "=1+1",
    "one\n\n# two\n```\n::::::\n| a | b |",
]
AWKWARD_TITLE = "zoo/<i id='made'>$x$</i> *{doc}`a`* marmoset"
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}

_PAGES = {
    "_toc.yml": """\
format: jb-book
root: index
parts:
  - caption: Questions
    chapters:
      - file: rq1/perplexity
      - file: rq2/choice
""",
    "book/index.md": r"""# A scratch book

After {cite:t}`boisson2024`. A perplexity is $e^{H}$, and books cost $5 and $10.

$$
\mathrm{PPL}(w) = \exp\left(-\frac{1}{n} \sum_{i=1}^{n} \log p(w_i \mid w_{<i})\right)
$$

```{self-check} Which sentence gets the *lower* perplexity?
- [ ] The more truthful one
  - No: a model knows
    only what is likely.
- [x] The more predictable one
  - Yes: see {doc}`/rq1/perplexity`.
```

```{include} ../included.txt
```

```{eval-rst}
.. autofunction:: metaphorlib.page.say
```

```{glossary}
surprisal
  How unexpected a token is.

question under discussion
QUD
  What a `<b>remark</b>` answers.
```

| Classification | Characterisation | Demonstration | Counterexample |
|---|---|---|---|
| Figurative | It says one thing by another. | The deadline is a cliff. | The shore is a cliff. |

| Model | First score | Second score | Third score | Fourth score | Fifth score |
|---|--:|--:|--:|--:|--:|
| gpt2 | 1,000,000.0 | 2,000,000.0 | 3,000,000.0 | 4,000,000.0 | 5,000,000.0 |

```{bibliography}
```
""",
    "included.txt": "Words from outside the book's folder.\n",
    "book/references.bib": "@misc{boisson2024, author={Boisson, Joanne}, title={A stand-in}, year={2024}}\n",
    "book/rq1/perplexity.md": "# Perplexity\n\n## Results for each model\n\n```{tableofcontents}\n```\n",
    "book/rq2/choice.md": "# Choice\n\n## Results for each model\n\n```{tableofcontents}\n```\n",
}

_SET_UP = f"""\
import altair as alt
import numpy as np
import pandas as pd
from metaphorlib import charts, page
from metaphorlib.corpora.corpus import Corpus

awkward = {AWKWARD!r}
page.note("**A sample.** The model is `{{model}}`.", model=model)
page.licences([Corpus("x", "Guarded <corpus>", "sentences", "published", None, 0, "CC BY-NC-SA 4.0")])
"""
_PROSE = """\
page.say("See {doc}`/rq2/choice`, {term}`surprisal` and {cite:t}`boisson2024`.")
for text in awkward:
    page.say("Said: {text}", text=text)
page.warn("Boxed: {text}", text=awkward[-1])
page.table(pd.DataFrame({"Text": awkward, "Share": [0.5, 0.25, None, 1, 0]}), awkward[0], {"Share": "{:.1%}"})
"""
_MANY = """\
rng = np.random.default_rng(0)
words = ["".join(rng.choice(list("etaoinshr"), 6)) for _ in range(3000)]
items = pd.DataFrame({
    "Class": np.resize(["literal", "metaphor", "anomaly"], rows),
    "Sentence": awkward + [f"Sentence number {n} is a made-up one." for n in range(5, rows)],
    "Perplexity": np.exp(rng.normal(6, 1.2, rows)),
    "Answer": [" ".join(rng.choice(words, 40)) for _ in range(rows)],
})
items["Prompt"] = " ".join(words[:400]) + "\\n\\n" + items["Sentence"]
items.loc[0, "Perplexity"] = 1e6
charts.show(charts.distributions(items, "Perplexity", "Class", ["Sentence"]), "By class", awkward[0])
page.browse(items, "Every item", filters=["Class"], details=["Prompt", "Answer"])
"""
_LONG_LABELS = """\
models = ["HuggingFaceTB/SmolLM2-135M-Instruct (4-bit, on a sample)", "gpt2", awkward[0]]
sources = ["Printed in the paper", "Recomputed from the authors' outputs", "Run by this book"]
scores = pd.DataFrame([{"Model": m, "Source": s, "Corpus": c} for m in models for s in sources for c in "AB"])
scores["value"] = rng.uniform(0.2, 0.7, len(scores))
scores = scores.assign(low=scores["value"] - 0.1, high=scores["value"] + 0.1)
corpora = alt.binding_select(options=["A", "B"], name="Corpus")
menu = alt.selection_point(fields=["Corpus"], bind=corpora, value="A")
axis = "Share of sets in which the literal sentence is the least surprising"
dots = charts.estimates(scores, "Model", axis, "Source", 1 / 3, True).add_params(menu).transform_filter(menu)
charts.show(dots, "A title that is far too long for one line of a phone", "Dots.")
first = scores[(scores["Corpus"] == "A") & (scores["Source"] == sources[0])]
charts.show(charts.bars(first, "value", "Model", reference=0.2), "Bars", "Bars.")
"""


def write_book(root):
    """Fill a folder with the book's settings and prose."""
    for name, text in _PAGES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    config = (SOURCES / "_config.yml").read_text(encoding="utf-8")
    (root / "_config.yml").write_text(re.sub(r"(?m)^  url: .*", '  url: ""', config), encoding="utf-8")


def write_runs(root):
    """Add two runs' pages to the book. The one that has code is executed by papermill."""
    runs = root / "book/runs/rq1_perplexity"
    runs.mkdir(parents=True)
    cells = [
        new_markdown_cell(f"# {page.escape(AWKWARD_TITLE)}\n\nThe method is in {{doc}}`/rq1/perplexity`."),
        new_code_cell(
            'model = "default"  # a name\nrows = 1700', metadata={"tags": ["parameters", "remove-cell"]}
        ),
        new_code_cell(_SET_UP, metadata={"tags": ["hide-input"]}),
        new_code_cell(_PROSE, metadata={"tags": ["hide-input"]}),
        new_markdown_cell("## Charts\n\n```{note}\nThe numbers are random.\n```"),
        new_code_cell(_MANY),
        new_code_cell(_LONG_LABELS, metadata={"tags": ["hide-input"]}),
    ]
    source = new_notebook(cells=cells, metadata=KERNEL)
    papermill.execute_notebook(
        source, runs / "a.ipynb", {"model": "zoo/<i>*é*"}, progress_bar=False, cwd=root
    )
    nbformat.write(
        new_notebook(cells=[new_markdown_cell("# Aardvark")], metadata=KERNEL), runs / "b-1.5.ipynb"
    )

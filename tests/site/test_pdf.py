"""A tiny book, printed by `build --pdf --public` and read back with pypdf."""

import re

import altair as alt
import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from pypdf import PdfReader
from support.command import in_process
from support.scratch_book import KERNEL

from metaphorlib import charts, page

FILLER = "\n\n".join(f"Paragraph {number} fills the page." for number in range(70))
# This box cannot be cut, so it takes its heading with it to a new page.
TALL = '<div class="ml-box" style="height: 225mm">The far words.</div>'
PAGES = {
    "study.toml": "format = 1\n",
    "_config.yml": "title: A <b> tiny book\nauthor: Its author\nbibtex_bibfiles: [references.bib]\n",
    "_toc.yml": """\
format: jb-book
root: index
parts:
  - caption: The part
    chapters:
      - {file: first, sections: [{file: inner}, {file: runs/first/model}]}
      - file: last
""",
    "book/references.bib": "@misc{work, author={Author, Ann}, title={A stand-in}, year={2024}}\n",
    "book/index.md": "# Front\n\nRead {ref}`the far section <far>` and {doc}`/runs/first/model`.\n",
    "book/first.md": """\
# First chapter

After {cite:t}`work`.

```{self-check} Which is it?
- [x] This one
  - Well chosen.
- [ ] That one
  - Think again.
```

<details><summary>Solution</summary>

The hidden way.

</details>

```{tableofcontents}
```
""",
    "book/inner.md": f"# Inner page\n\n{FILLER}\n\n(far)=\n## Results\n\n{TALL}\n",
    "book/runs/first/model.md": "# Public model: First chapter\n\nThe model's own words.\n",
}


def shown():
    """Return the book's markup for a chart with a menu, three searchable tables and an activity."""
    menu = alt.param("corpus", value="A", bind=alt.binding_select(options=["A", "B"], name="Corpus "))
    bars = alt.Chart(pd.DataFrame({"name": ["alpaca", "badger"], "corpus": ["A", "B"], "value": [1, 2]}))
    bars = (
        bars.mark_bar()
        .encode(x="value", y="name")
        .add_params(menu)
        .transform_filter("datum.corpus == corpus")
    )
    outputs = []
    with pytest.MonkeyPatch.context() as patch:
        for module in ("page.output", "charts.rendering"):
            patch.setattr(f"metaphorlib.{module}.display", lambda forms, raw: outputs.append(forms))
        charts.show(bars, "Bars", "Two bars.")
        page.browse(pd.DataFrame({"Short": [f"short{number}." for number in range(25)]}), "Few rows")
        page.browse(pd.DataFrame({"Long": [f"long{number}." for number in range(1200)]}), "Many rows")
        page.browse(pd.DataFrame({"Lofty": ["tower " * 40] * 40}), "Tall rows")
        page.activity("explorer", "Explorer", [])
    return "\n\n".join(forms["text/markdown"] for forms in outputs)


def write_book(root):
    for name, text in PAGES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    write_book(root := tmp_path_factory.mktemp("a book"))
    (root / "book/last.md").write_text(
        f"# Last chapter\n\n{shown()}\n\n## Results\n\n```{{bibliography}}\n```\n"
    )
    (root / "book/runs/mine").mkdir()
    private = new_notebook(cells=[new_markdown_cell("# Secret stimuli")], metadata=KERNEL)
    nbformat.write(private, root / "book/runs/mine/a.ipynb")
    (root / "_build").mkdir()
    (root / "_build/book.pdf").write_text("An older PDF, with the private run.")
    printed = in_process("build", "--pdf", "--public", cwd=root)
    assert "Leaving out a, a run of mine" in printed.stderr and "Removing" in printed.stderr
    assert printed.stdout.splitlines()[-1] == str(root / "_build/book.pdf")
    return PdfReader(root / "_build/book.pdf")


@pytest.fixture(scope="module")
def texts(pdf):
    return [" ".join(sheet.extract_text().replace("ﬁ", "fi").split()) for sheet in pdf.pages]


def page_with(words, texts):
    (number,) = [number for number, text in enumerate(texts, 1) if words in text]
    return number


def test_the_contents_and_the_references_give_the_pages_on_which_things_stand(pdf, texts):
    starts = {"First chapter": "After Author", "Inner page": "Paragraph 0 ", "Last chapter": "Few rows"}
    for title, words in starts.items():
        assert re.search(rf"{title} ?{page_with(words, texts)}\b", texts[1])
    far = page_with("The far words", texts)
    assert far > page_with("Paragraph 0 ", texts) and f"the far section (p. {far})" in texts[2]
    assert all(str(number) in text.split() for number, text in list(enumerate(texts, 1))[1:])
    assert pdf.metadata.title == "A <b> tiny book" and "Its author" in texts[0]


def test_links_lead_within_the_pdf_and_never_to_a_file(pdf, texts):
    links = {
        number: [one.get_object() for one in sheet.annotations or []]
        for number, sheet in enumerate(pdf.pages, 1)
    }
    assert all("/Dest" in link for some in links.values() for link in some)
    citation = pdf.named_destinations[links[page_with("After Author", texts)][0]["/Dest"]]
    assert pdf.get_destination_page_number(citation) + 1 == page_with("A stand-in", texts)


def test_each_interactive_part_has_a_paper_form_or_a_pointer(texts):
    text = " ".join(texts)
    assert re.search(r"Corpus: A\..*alpaca.*Corpus: B\..*badger", text) and text.count("alpaca") == 1
    assert "short24." in text and "long9." in text and "long10." not in text
    assert "the first 10 of 1,200 rows" in text and "This part is interactive" in text
    assert re.search(r"\(b\) That one.*Answers.*Well chosen.*Think again.*The hidden way", text)
    assert "a page for each of these runs: Public model." in text and "own words" not in text


def test_a_public_pdf_has_nothing_of_a_private_run(texts):
    assert not any("Secret" in text or "Your chapters" in text for text in texts)


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("find_spec", lambda name: name != "pypdf", "pip install pypdf"),
        ("_OLDEST", 9999, "playwright install chromium"),
    ],
)
def test_a_missing_program_gets_one_message_before_any_work(tmp_path, monkeypatch, name, value, remedy):
    write_book(tmp_path)
    monkeypatch.setattr(f"metaphorlib.site.pdf.{name}", value)
    (message,) = in_process("build", "--pdf", cwd=tmp_path, status=1).stderr.splitlines()
    assert message.endswith(remedy) and not (tmp_path / "_build").exists()


def test_a_table_repeats_its_headings_on_each_page(texts):
    parts = [text for text in texts if "tower" in text]
    assert len(parts) > 1 and all("Lofty" in text for text in parts)

"""Finding one's way: Next and Previous follow the reading order, and a search for a term defines it."""

from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from metaphorlib.page.output import script_json

_STEPS = {"prev": 1, "next": 2}  # their places in Sphinx's record of a page's relations


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _pass_over_runs)
    app.connect("html-page-context", _add_definitions)


def _pass_over_runs(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """Make Next and Previous pass over the models' pages, which are reached from their chapter's list."""
    relations = app.builder.relations  # type: ignore[attr-defined]
    for step, place in _STEPS.items() if page in relations else ():
        target = relations[page][place]
        while target and target.startswith("runs/"):
            target = relations[target][place]
        context[step] = target and {
            "link": app.builder.get_relative_uri(page, target),
            "title": app.builder.render_partial(app.env.titles[target])["title"],  # type: ignore[attr-defined]
        }


def _add_definitions(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    if page != "search":
        return
    pages = {name for _, _, kind, name, *_ in app.env.domains["std"].get_objects() if kind == "term"}
    entries = [
        _entry(item, app.builder.get_relative_uri(page, name))
        for name in sorted(pages)
        for glossary in app.env.get_doctree(name).findall(addnodes.glossary)
        for item in glossary.findall(nodes.definition_list_item)
    ]
    app.add_js_file(None, body=script_json(entries), type="application/json", id="ml-definitions")
    app.add_js_file("common.js", loading_method="defer")
    app.add_js_file("definitions.js", loading_method="defer")


def _entry(item: Any, address: str) -> dict[str, Any]:
    *terms, definition = item.children
    link = f"{address}#{terms[0]['ids'][0]}"
    return {"terms": [term.astext() for term in terms], "definition": definition.astext(), "link": link}

"""The pages that a reader plays with. Each is data in the page, and a script among the site's."""

from typing import Any

from metaphorlib.page.output import emit, html_text, script_json
from metaphorlib.paths import STATIC


def activity(name: str, title: str, content: Any) -> None:
    """Show `content` through the script `name`.js. Outside the book it runs in a frame of its own."""
    markup = (
        f'<div class="ml-activity" data-activity="{name}"><noscript>This part needs JavaScript.</noscript>'
        f'<script type="application/json">{script_json(content)}</script></div>'
    )
    style, script = ((STATIC / file).read_text(encoding="utf-8") for file in ("activities.css", f"{name}.js"))
    document = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{style}</style>'
        f'<body style="font-family:sans-serif;background:white">{markup}<script>{script}</script>'
    )
    frame = (
        f'<iframe title="{html_text(title)}" sandbox="allow-scripts allow-forms" '
        f'style="width:100%;height:44em;border:0" srcdoc="{html_text(document)}"></iframe>'
    )
    emit(frame, markup, f"{title}: this part needs a browser.")

"""One HTML page that needs no network and runs no script."""

from html import escape
from importlib.resources import files

import nbformat
from nbconvert import HTMLExporter

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body><main>{body}</main></body>
</html>
"""


def page(title: str, body: str) -> str:
    """`body` is HTML, and `title` is text."""
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return _PAGE.format(title=escape(title), style=style, body=body)


def without_code(notebook: nbformat.NotebookNode) -> str:
    # The basic template is the bare cells; the others load scripts from the network.
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    return exporter.from_notebook_node(notebook)[0]

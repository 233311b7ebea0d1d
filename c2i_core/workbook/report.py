"""Running notebooks/report, and turning it into one page that needs no network."""

import tempfile
from html import escape
from importlib.resources import files
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

from c2i_core.workbook.notebook_files import execute, notebook_folder
from c2i_core.workbook.settings import Settings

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


def write_report(settings: Settings, out: Path) -> Path:
    """Write report.html, report.ipynb and results.json. A failed run changes none of them."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".running-") as name:
        staging = Path(name).absolute()
        parameters = settings.model_dump() | {"results_file": str(staging / "results.json")}
        notebook = execute(notebook_folder() / "report.ipynb", parameters)
        _drop_staging_path(notebook)
        nbformat.write(notebook, staging / "report.ipynb")
        page = _as_page(notebook, f"c2i report: {Path(settings.source).name}")
        (staging / "report.html").write_text(page, encoding="utf-8")
        for file in staging.iterdir():
            file.replace(out / file.name)
    return out / "report.html"


def _drop_staging_path(notebook: nbformat.NotebookNode) -> None:
    """Leave a notebook that stands alone and can be run again."""
    notebook.metadata.pop("jupytext", None)
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            lines = cell.source.splitlines()
            cell.source = "\n".join(line for line in lines if not line.startswith("results_file"))


def _as_page(notebook: nbformat.NotebookNode, title: str) -> str:
    # The basic template is the bare cells; the others load scripts from the network.
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_notebook_node(notebook)
    style = files("c2i_core.workbook").joinpath("report.css").read_text(encoding="utf-8")
    return _PAGE.format(title=escape(title), style=style, body=body)

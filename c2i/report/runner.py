"""Running notebooks/report, and putting its files in place."""

from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from papermill.translators import PythonTranslator

from c2i.markup import render
from c2i.notebook.parameters import Settings
from c2i.report.executing import execute, notebook_folder
from c2i.report.sharing import shareable, without_folders
from c2i.runtime.files import check_writable, replace_together, staging_folder, write_text
from c2i.tagger import check_destination


def write_report(settings: Settings, out: Path, scheduler: str | None = None) -> Path:
    """Write report.html, report.ipynb, results.json and model.c2i. A failed run changes none."""
    for name in "report.html", "report.ipynb", "results.json":
        check_writable(out / name)
    check_destination(out / "model.c2i")
    with staging_folder(out) as staging:
        parameters = settings.model_dump(mode="json") | {
            "out": str(staging),
            "scheduler": scheduler,
        }
        notebook = execute(notebook_folder() / "report.ipynb", parameters)
        notebook = _standing_alone(notebook, settings)
        write_text(staging / "report.ipynb", nbformat.writes(notebook))
        page = render("report.html", name=Path(settings.source).name, cells=_without_code(notebook))
        write_text(staging / "report.html", page)
        replace_together(staging, out)
    return out / "report.html"


def _standing_alone(notebook: nbformat.NotebookNode, settings: Settings) -> nbformat.NotebookNode:
    """Return a notebook that says nothing of this run or this machine, and can be run again."""
    notebook.metadata.pop("jupytext", None)
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            cell.source = PythonTranslator.codify(shareable(settings).model_dump(mode="json"))
        elif cell.cell_type == "code":
            cell.outputs = nbformat.from_dict(without_folders(cell.outputs, settings))
    return notebook


def _without_code(notebook: nbformat.NotebookNode) -> str:
    """Return the notebook's prose and outputs as HTML."""
    # The basic template is the bare cells; the others load scripts from the network.
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    return exporter.from_notebook_node(notebook)[0]

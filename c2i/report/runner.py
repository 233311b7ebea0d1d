"""Running the notebook of the report or of the claims, and putting its files in place."""

from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter
from papermill.translators import PythonTranslator

from c2i.markup.page import notebook_page
from c2i.notebook.parameters import ClaimsSettings, Settings
from c2i.report.executing import execute, notebook_folder
from c2i.report.sharing import shareable, without_folders
from c2i.runtime.files import check_writable, replace_together, staging_folder, write_text
from c2i.tagger import check_destination


def write_report(
    settings: Settings, out: Path, scheduler: str | None = None, reuse: Path | None = None
) -> Path:
    """Write report.html, report.ipynb, results.json and model.c2i. A failed run changes none."""
    check_writable(out / "results.json")
    check_destination(out / "model.c2i")
    return _write_page("report", settings, out, scheduler=scheduler, reuse=reuse and str(reuse))


def write_claims(settings: ClaimsSettings, out: Path, scheduler: str | None = None) -> Path:
    """Write claims.html, claims.ipynb and claims.json. A failed run keeps only its parts."""
    check_writable(out / "claims.json")
    parts = str(out.absolute() / "parts")
    return _write_page("claims", settings, out, scheduler=scheduler, resume=parts)


def _write_page(name: str, settings: Settings, out: Path, **of_this_run: Any) -> Path:
    """Execute a notebook, and put it in place with its page and all that it has saved."""
    for suffix in "html", "ipynb":
        check_writable(out / f"{name}.{suffix}")
    with staging_folder(out) as staging:
        parameters = settings.plain() | {"out": str(staging), **of_this_run}
        notebook = execute(notebook_folder() / f"{name}.ipynb", parameters)
        notebook = _standing_alone(notebook, settings)
        write_text(staging / f"{name}.ipynb", nbformat.writes(notebook))
        title = f"c2i {name}: {Path(settings.source).name}"
        write_text(staging / f"{name}.html", notebook_page(title, _without_code(notebook)))
        replace_together(staging, out)
    return out / f"{name}.html"


def _standing_alone(notebook: nbformat.NotebookNode, settings: Settings) -> nbformat.NotebookNode:
    """Return a notebook that says nothing of this run or this machine, and can be run again."""
    notebook.metadata.pop("jupytext", None)
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            cell.source = PythonTranslator.codify(shareable(settings).plain())
        elif "saves-files" in cell.metadata.get("tags", []):
            cell.outputs = []  # It names the folder of this run.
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

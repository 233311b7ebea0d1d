"""What `c2i lab` and `c2i review` do: copy the notebooks to a folder, and serve it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import zmq
from jupyter_server.services.kernels.kernelmanager import MappingKernelManager

from c2i.report.executing import is_checkout, notebook_folder
from c2i.runtime.files import data_folder, replacing, write_text
from c2i_core.arrays import digest

_MANUAL = "c2i-manual"
_REVIEW_HEADING = (
    "Name a tag, answer some **Questions**, **Check** it, and **Save**. Every answer is saved at "
    "once. [The manual](../docs/review.md) has the details."
)


def run_review(notebook: Path) -> int:
    """Serve the review's notebook, with an extension that runs it and hides its code."""
    # JupyterLab would otherwise restore the tabs that the user had open for other work.
    workspaces = f"--LabApp.workspaces_dir={notebook.with_name('.workspaces')}"
    return run_lab(notebook.parent, "/lab", _extensions("review"), workspaces)


def run_lab(folder: Path, opened: str = "/lab", *options: str) -> int:
    """Serve a folder, open this address, and return JupyterLab's exit code once it is stopped."""
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}"]
    command += [f"--LabApp.default_url={opened}", _extensions("lab"), *options]
    # Otherwise any user of this machine could listen to the kernel, which sends photos.
    if hasattr(MappingKernelManager, "transport_encryption") and zmq.has("curve"):
        command.append("--MappingKernelManager.transport_encryption=auto")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # Usual in a container. It stays on localhost, with a token.
    # Kernels start in the notebooks' folder, where relative paths would mean something else.
    folders = {
        "C2I_DATA": os.environ.get("C2I_DATA") or "data",
        "C2I_CACHE": os.environ.get("C2I_CACHE"),
    }
    absolute = {
        name: str(Path(path).expanduser().absolute()) for name, path in folders.items() if path
    }
    server = subprocess.Popen(command, env=os.environ | absolute)
    while server.poll() is None:
        try:
            server.wait()
        except KeyboardInterrupt:
            continue  # JupyterLab has the interrupt too, and asks before it stops.
    return server.returncode


def _extensions(name: str) -> str:
    """Return the option that loads the JupyterLab extensions in one of our folders."""
    return f"--LabApp.extra_labextensions_path={Path(__file__).with_name('extensions') / name}"


def lab_folder(chosen: Path | None) -> Path:
    """Return a folder with the notebooks in it. One that is already there is left alone."""
    if chosen is None and is_checkout():
        return notebook_folder()
    folder = chosen or Path("c2i-notebooks")
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in notebook_folder().glob("*.ipynb"):
        # Copying half of a pair could let jupytext overwrite the edited half.
        pair = [notebook.with_suffix(".py"), notebook]
        if not any((folder / file.name).exists() for file in pair):
            for file in pair:
                write_text(folder / file.name, _with_copied_links(file.read_text(encoding="utf-8")))
    _copy_manual(folder)
    return folder


def review_notebook(parameters: Mapping[str, Any]) -> Path:
    """Return a copy of the review notebook with these parameters, in the user's data folder.

    The same parameters give the same file, which is left as the user has saved it.
    """
    notebook = nbformat.read(notebook_folder() / "review.ipynb", 4)
    notebook.metadata.pop("jupytext", None)
    notebook.cells[0].source = _REVIEW_HEADING
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    text = _with_copied_links(nbformat.writes(notebook))
    path = data_folder() / "reviews" / digest(text)[:12] / "review.ipynb"
    if not path.exists():
        write_text(path, text)
    _copy_manual(path.parent)
    return path


def _copy_manual(folder: Path) -> None:
    """Put the manual beside copied notebooks, since JupyterLab serves nothing above its folder."""
    root = notebook_folder().parent if is_checkout() else notebook_folder().with_name("manual")
    # JupyterLab leaves a hidden folder of checkpoints beside any page that it has opened.
    patterns = "docs/[!.]*.*", "docs/results/*.json", "data/README.md", "data/example-labels.csv"
    for file in (file for pattern in patterns for file in root.glob(pattern)):
        content = file.read_bytes()
        if file.suffix == ".md":
            content = content.replace(b"](../notebooks/", b"](../../")
        with replacing(folder / _MANUAL / file.relative_to(root)) as partial:
            partial.write_bytes(content)


def _with_copied_links(text: str) -> str:
    return text.replace("](../docs/", f"]({_MANUAL}/docs/")

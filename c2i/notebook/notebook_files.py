"""Finding, copying and executing the workbook's notebooks."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from c2i.runtime.files import data_folder, replacing, write_text
from c2i_core.arrays import digest

_PACKAGED = Path(__file__).parents[1] / "notebooks"
_MANUAL = "c2i-manual"
_EXPECTED_ERRORS = (
    "ValueError",
    "MetricError",
    "OSError",
    "FoundError",
    "ImageError",
    "MemoryError",
    "ImportError",
)


def notebook_folder() -> Path:
    """The notebooks inside an installed wheel, or those of the checkout."""
    return _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "notebooks"


def lab_folder(chosen: Path | None) -> Path:
    """A folder with the notebooks in it. A notebook that is already there is left alone."""
    if chosen is None and notebook_folder() != _PACKAGED:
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


def _copy_manual(folder: Path) -> None:
    """Put the manual beside copied notebooks, since JupyterLab serves nothing above its folder."""
    root = _PACKAGED.with_name("manual") if _PACKAGED.is_dir() else notebook_folder().parent
    for file in [*root.glob("docs/**/*.*"), root / "data" / "README.md"]:
        content = file.read_bytes()
        if file.suffix == ".md":
            content = content.replace(b"](../notebooks/", b"](../../")
        with replacing(folder / _MANUAL / file.relative_to(root)) as partial:
            partial.write_bytes(content)


def _with_copied_links(text: str) -> str:
    return text.replace("](../docs/", f"]({_MANUAL}/docs/")


def review_notebook(parameters: Mapping[str, Any]) -> Path:
    """Return a copy of the review notebook with these parameters, in the user's data folder.

    The same parameters give the same file, which is left as the user has saved it.
    """
    notebook = nbformat.read(notebook_folder() / "review.ipynb", 4)
    notebook.metadata.pop("jupytext", None)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
        cell.metadata["jupyter"] = {"source_hidden": True}  # The widget is what matters here.
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    text = _with_copied_links(nbformat.writes(notebook))
    path = data_folder() / "reviews" / digest(text)[:12] / "review.ipynb"
    if not path.exists():
        write_text(path, text)
    _copy_manual(path.parent)
    return path


class _ThisPython(AsyncKernelManager):
    """Ignores installed kernels, since the one called python3 may belong to another environment."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"  # Without it, the kernel warns at every start.

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # The cells' own output arrives as messages. This is only the kernel's log of its shutdown.
        await super().start_kernel(**options | {"stderr": subprocess.DEVNULL})


def execute(notebook: Path, parameters: Mapping[str, Any]) -> nbformat.NotebookNode:
    """Run a notebook through papermill. Its progress bars go to this process's stderr."""
    try:
        executed = papermill.execute_notebook(
            nbformat.read(notebook, 4),
            None,
            dict(parameters),
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_manager_class=_ThisPython,
        )
    except papermill.PapermillExecutionError as error:
        expected = error.ename.endswith(_EXPECTED_ERRORS)
        cause = error.evalue if expected else f"{error.ename}: {error.evalue}"
        raise ValueError(" ".join(cause.split())) from error
    except DeadKernelError as error:
        raise OSError("the notebook's kernel was stopped, perhaps for lack of memory") from error
    for name in "papermill", "widgets":
        executed.metadata.pop(name, None)
    for cell in executed.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                # A widget dies with its kernel. Without this entry, its static figure shows.
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    return executed

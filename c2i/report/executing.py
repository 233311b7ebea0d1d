"""Finding the workbook's notebooks, and executing one through papermill."""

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

_PACKAGED = Path(__file__).parents[1] / "notebooks"
# Python would search the libraries' million objects for garbage several times while they are
# imported, and again at the end.
QUICK_START = "import atexit, gc; gc.set_threshold(700, 10, 1000); atexit.register(gc.freeze)"
# Their messages are written for users. Any other error is shown with its type.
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
    """Return the folder of the notebooks inside an installed wheel, or that of the checkout."""
    return Path(__file__).parents[2] / "notebooks" if is_checkout() else _PACKAGED


def is_checkout() -> bool:
    """Say whether c2i runs from its repository, and not from an installed wheel."""
    return not _PACKAGED.is_dir()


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
            extra_arguments=[f"--IPKernelApp.exec_lines={QUICK_START}"],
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


class _ThisPython(AsyncKernelManager):
    """Ignores installed kernels, since the one called python3 may belong to another environment."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"  # Without it, the kernel warns at every start.

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # The cells' own output arrives as messages. This is only the kernel's log of its shutdown.
        await super().start_kernel(**options | {"stderr": subprocess.DEVNULL})

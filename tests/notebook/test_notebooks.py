"""The committed notebooks. Each runs once at full size under nbval."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat
import pytest

from c2i.report.executing import notebook_folder

SOURCES = sorted(notebook_folder().glob("*.py"))
every_notebook = pytest.mark.parametrize(
    "path", [source.with_suffix(".ipynb") for source in SOURCES], ids=lambda path: path.stem
)


def content(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


@every_notebook
def test_the_pair_agrees_and_was_executed_in_order(path):
    notebook = nbformat.read(path, 4)
    assert content(notebook) == content(jupytext.read(path.with_suffix(".py"))), "make notebooks"
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))


@every_notebook
def test_outputs_are_of_the_synthetic_scenes_and_hold_no_local_path(path):
    outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    text = "\n".join(out.get("text") or out.data["text/plain"] for out in outputs)
    assert "scenes (synthetic)" in text
    assert not re.search(r"(^|\s)(/\w+/|[A-Z]:\\)", text)


@every_notebook
def test_nbval_reproduces_the_committed_outputs(path, own_kernels):
    command = [sys.executable, "-m", "pytest", "-p", "nbval.plugin", "-p", "no:cacheprovider", path]
    masks = Path(__file__).with_name("nbval.cfg")
    command += ["--nbval", "--nbval-current-env", "--nbval-sanitize-with", masks]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout

"""papermill's own command, in this process. Only its kernel is another."""

import nbformat
from click.testing import CliRunner
from papermill.cli import papermill as command

from c2i.report.executing import notebook_folder


def papermill(name, *options):
    """Run one of the notebooks in the current folder, and return it executed."""
    arguments = [notebook_folder() / f"{name}.ipynb", "ran.ipynb", *options]
    arguments += ["--no-progress-bar", "--no-request-save-on-cell-execute"]
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return nbformat.read("ran.ipynb", 4)

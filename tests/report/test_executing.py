"""The parameters of a notebook that is run reach it as values."""

import nbformat

from c2i.report.executing import execute
from tests.command_line import AWKWARD

NAMES = [AWKWARD, "$x$", "\\$x$", "{x}", "=1+1", "_a", 'a"); raise SystemExit("', "a\\", "'''\n1/0"]


def test_a_parameter_never_runs_as_code(tmp_path):
    cells = [
        nbformat.v4.new_code_cell("names = []", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("print(ascii([names, strike]))"),
    ]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "n.ipynb")
    strike = [{"label": name} for name in NAMES]
    executed = execute(tmp_path / "n.ipynb", {"names": NAMES, "strike": strike})
    assert executed.cells[-1].outputs[0].text.strip() == ascii([NAMES, strike])

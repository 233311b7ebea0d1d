"""The committed notebooks. Each runs once at full size under nbval, with its solutions."""

import ast
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import jupytext
import nbformat
import pytest

from c2i.report.executing import notebook_folder
from tests.lessons import READING_ORDER, solutions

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


def steps_again(notebook):
    """Cells that rerun notebook 7's steps backwards, since none may depend on a later one."""
    steps = [cell.source for cell in notebook.cells if "\nstep(" in cell.source]
    assert len(steps) == 7
    check = "assert np.allclose(pd.DataFrame(steps)[list(first_time)], pd.DataFrame(first_time))"
    return ["first_time, steps = steps, {}", *steps[::-1], check]


@every_notebook
def test_nbval_reproduces_the_outputs_and_the_solutions_hold(path, own_kernels, tmp_path):
    notebook = nbformat.read(path, 4)
    again = steps_again(notebook) if path.name.startswith("07") else []
    for code in solutions(notebook) + again:
        notebook.cells.append(nbformat.v4.new_code_cell(code))
        notebook.cells[-1].metadata.tags = ["nbval-ignore-output"]
    nbformat.write(notebook, copy := tmp_path / path.name)

    command = [sys.executable, "-m", "pytest", "-p", "nbval.plugin", "-p", "no:cacheprovider", copy]
    masks = Path(__file__).with_name("nbval.cfg")
    command += ["--nbval", "--nbval-current-env", "--nbval-sanitize-with", masks]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout
    assert f"{sum(cell.cell_type == 'code' for cell in notebook.cells)} passed" in result.stdout


LESSONS = [name for name in READING_ORDER if name != "claims"]
every_lesson = pytest.mark.parametrize("name", LESSONS)


def lesson(name):
    return nbformat.read(notebook_folder() / f"{name}.ipynb", 4)


def test_each_lesson_ends_with_a_link_to_the_next():
    assert sorted(LESSONS) == [source.stem for source in SOURCES if source.stem[0].isdigit()]
    for name, following in pairwise([*READING_ORDER, "review"]):
        if name in LESSONS:
            first_link = re.search(r"\]\((.*?)\)", lesson(name).cells[-1].source)[1]
            assert first_link == f"{following}.ipynb"


@every_lesson
def test_a_lesson_opens_with_its_question_and_draws_a_toy_before_its_parameters(name):
    cells = lesson(name).cells
    assert re.match(r"# .*\n\n\*\*[^*]+\?\*\*", cells[0].source)
    first = next(cell for cell in cells if cell.cell_type == "code")
    assert "parameters" not in first.metadata.get("tags", [])
    assert "image/png" in first.outputs[-1].data


def names_set_by(*codes):
    """The variables and functions that the code sets, other than in a loop or a branch."""
    names = set()
    for statement in (statement for code in codes for statement in ast.parse(code).body):
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        for target in statement.targets if isinstance(statement, ast.Assign) else ():
            names |= {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
    return names


@every_lesson
def test_each_exercise_has_a_solution_that_asserts_and_leaves_the_lesson_as_it_is(name):
    notebook = lesson(name)
    exercises = [cell for cell in notebook.cells if re.match(r"\*\*\d\.\*\*", cell.source)]
    assert len(solutions(notebook)) == len(exercises) >= 3
    assert all("\nassert " in code for code in solutions(notebook))
    taught = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert names_set_by(*solutions(notebook)) & names_set_by(*taught) == set()

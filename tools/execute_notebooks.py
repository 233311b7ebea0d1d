"""Rebuild the committed notebooks from their .py sources: all, or those whose names are given."""

import sys

import jupytext
import nbformat

from c2i.notebook.notebook_files import execute, notebook_folder

for source in sorted(notebook_folder().glob("*.py")):
    if sys.argv[1:] and not source.stem.startswith(tuple(sys.argv[1:])):
        continue
    print(source.name, flush=True)
    notebook, target = jupytext.read(source), source.with_suffix(".ipynb")
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ids would make every rebuild a change.
    nbformat.write(notebook, target)
    nbformat.write(execute(target, {}), target)

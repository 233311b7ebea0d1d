"""Rebuild the committed notebooks from their .py sources: all, or those whose names are given."""

import json
import re
import sys
from tempfile import gettempdir

import jupytext
import nbformat

from c2i.report.executing import execute, notebook_folder
from c2i.runtime.cache import cache_folder

for source in sorted(notebook_folder().glob("*.py")):
    if sys.argv[1:] and not source.stem.startswith(tuple(sys.argv[1:])):
        continue
    print(source.name, flush=True)
    notebook, target = jupytext.read(source), source.with_suffix(".ipynb")
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ids would make every rebuild a change.
    nbformat.write(notebook, target)
    # The examples' temporary folders have other names on every run and every machine.
    temporary = re.escape(json.dumps(gettempdir())[1:-1]) + r"[/\\]+tmp\w+"
    executed = re.sub(temporary, "TEMP", nbformat.writes(execute(target, {})))
    executed = executed.replace(json.dumps(str(cache_folder()))[1:-1], "CACHE")
    target.write_text(executed + "\n", encoding="utf-8")

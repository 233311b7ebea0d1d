"""The cost of the commands and the notebooks with their defaults. Run it on idle Linux."""

from typing import Any

import pandas as pd

from benchmarks.records import save
from benchmarks.timing import command_cost, empty_cache
from c2i import load_dataset
from c2i.photos.collection import fingerprint
from c2i.report.executing import notebook_folder


def run() -> None:
    seconds = _cost("c2i", "--help")["seconds"]  # It ends before its memory can be sampled.
    commands = [{"command": "--help", "cache": "", "seconds": seconds}]
    with empty_cache() as folder:
        for cache in "cold", "warm":
            cost = _cost("c2i", "report", "scenes", "--out", folder)
            commands.append({"command": "report scenes", "cache": cache, **cost})

    notebooks = []
    for path in sorted(notebook_folder().glob("0*.ipynb")):
        with empty_cache() as folder:
            cost = _cost("papermill", path, f"{folder}/ran.ipynb")
            notebooks.append({"notebook": path.stem, **cost})
    tables = {"commands": pd.DataFrame(commands), "notebooks": pd.DataFrame(notebooks)}
    save("speed", tables, fingerprint(load_dataset("scenes")))


def _cost(*arguments: object) -> dict[str, Any]:
    cost = command_cost(*arguments)
    return {"seconds": cost["seconds"], "megabytes": cost["megabytes"]}

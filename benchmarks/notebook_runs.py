"""The experiments that are notebooks, run through papermill."""

import json
import time
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import pandas as pd

from benchmarks.records import SEED, WORK, save
from c2i.experiments import paper_methods
from c2i.report.executing import execute, notebook_folder

# Pixels between patches. The paper has 10; VOC is thinned to fit an hour on two cores.
STEPS = {"msrc": 10, "voc2007": 20, "mirflickr": 10}
_ACCURACY = ["method", "split", "map", "classes_scored", "kept", "setting"]


def paper_tables(source: str) -> None:
    """Run notebook 5 in full, and make the result file from what it exports."""
    folder, sweep = WORK / source, source == "msrc"
    parameters = {"n_splits": None, "step": STEPS[source], "sweep": sweep, "random_state": SEED}
    seconds = _run(
        notebook_folder() / "05_paper_tables.py",
        parameters | {"source": source, "out": str(folder)},
        folder,
    )

    def exported(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv", dtype={"method": str})

    def of_table_1(name: str) -> pd.DataFrame:
        """Leave out the notebook's examples of a user's own methods."""
        rows = exported(name)
        return rows[rows["method"].isin(paper_methods.table_1())]

    labels = exported("comparison/labels").iloc[:, 1:]
    sizes = exported("comparison/splits").groupby("part").size()
    facts = {
        "test_per_train": sizes["test"] / sizes["train"],
        "images": len(labels),
        "classes": labels.shape[1],
        "labels_per_image": labels.sum(axis=1).mean(),
        "step": STEPS[source],
        "minutes": seconds / 60,
    }
    precisions = of_table_1("comparison/average_precisions").drop(columns="split")
    tables = {
        "facts": pd.DataFrame([facts]),
        "runs": of_table_1("comparison/runs")[_ACCURACY].fillna({"setting": ""}),
        "per_class": precisions.groupby("method", sort=False).mean().reset_index(),
    }
    if sweep:
        tables["sweep"] = exported("sweep/runs")[["method", "split", "map", "kept"]]
    record = json.loads((folder / "comparison" / "export.json").read_text("utf-8"))
    save(source, tables, record["data"])


def annotation(source: str) -> None:
    """Run the annotation study, which saves its own result file."""
    notebook = Path(__file__).with_name("annotation_study.py")
    _run(notebook, {"source": source}, WORK / f"annotation-{source}")


def _run(source: Path, parameters: dict[str, Any], folder: Path) -> float:
    """Execute a notebook into `folder`. Return its seconds, summed over resumed runs."""
    folder.mkdir(parents=True, exist_ok=True)
    notebook, clock = folder / f"{source.stem}.ipynb", folder / "seconds.txt"
    unpaired = jupytext.read(source)
    unpaired.metadata.pop("jupytext", None)
    nbformat.write(unpaired, notebook)
    started, parts = time.perf_counter(), set(folder.glob("parts/*"))
    try:
        nbformat.write(execute(notebook, parameters), notebook)
    finally:
        computed_a_part = parts != set(folder.glob("parts/*"))
        with clock.open("a", encoding="utf-8") as file:
            print(time.perf_counter() - started if computed_a_part else 0, file=file)
    return sum(map(float, clock.read_text("utf-8").split()))

"""The experiments that are notebooks, run through papermill."""

import json
import time
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import pandas as pd

from benchmarks.records import SEED, WORK, save
from c2i.notebook.notebook_files import execute, notebook_folder

# Pixels between patches. The paper has 10; VOC is thinned to fit an hour on two cores.
STEPS = {"msrc": 10, "voc2007": 20, "mirflickr": 10}
_ACCURACY = ["method", "split", "map", "classes_scored", "kept", "setting"]


def paper_tables(source: str) -> None:
    """Notebook 5 in full. The result file is made from what the notebook exports."""
    folder, sweep = WORK / source, source == "msrc"
    parameters = {"n_splits": None, "step": STEPS[source], "sweep": sweep, "random_state": SEED}
    seconds = _run(
        notebook_folder() / "05_paper_tables.py",
        parameters | {"source": source, "out": str(folder)},
        folder,
    )

    def exported(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv", dtype={"method": str})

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
    precisions = exported("comparison/average_precisions").drop(columns="split")
    tables = {
        "facts": pd.DataFrame([facts]),
        "runs": exported("comparison/runs")[_ACCURACY].fillna({"setting": ""}),
        "per_class": precisions.groupby("method", sort=False).mean().reset_index(),
    }
    if sweep:
        tables["sweep"] = exported("sweep/runs")[["method", "split", "map", "kept"]]
    record = json.loads((folder / "comparison" / "export.json").read_text("utf-8"))
    save(source, tables, record["data"])


def annotation(source: str) -> None:
    notebook = Path(__file__).with_name("annotation_study.py")
    _run(notebook, {"source": source}, WORK / f"annotation-{source}")


def _run(source: Path, parameters: dict[str, Any], folder: Path) -> float:
    """Leave the executed notebook in `folder`. Return the seconds that its parts took in all."""
    folder.mkdir(parents=True, exist_ok=True)
    notebook, clock = folder / f"{source.stem}.ipynb", folder / "seconds.txt"
    unpaired = jupytext.read(source)
    unpaired.metadata.pop("jupytext", None)
    nbformat.write(unpaired, notebook)
    started, parts = time.perf_counter(), set(folder.glob("parts/*"))
    try:
        nbformat.write(execute(notebook, parameters), notebook)
    finally:
        worked = parts != set(folder.glob("parts/*"))
        with clock.open("a", encoding="utf-8") as file:
            print(worked * (time.perf_counter() - started), file=file)
    return sum(map(float, clock.read_text("utf-8").split()))

"""The cost of the report and the notebooks, and CML's fit beside ITML's. Run it on idle Linux."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.records import save
from c2i_core import load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.experiments.annotation import standard_metrics
from c2i_core.features import ImageVectors
from c2i_core.workbook.notebook_files import notebook_folder


def run() -> None:
    reports = []
    for source in "scenes", "msrc":
        with tempfile.TemporaryDirectory() as folder:
            for cache in "cold", "warm":
                cost = _cost(["c2i_core", "report", source, "--out", folder], folder)
                reports.append({"source": source, "cache": cache, **cost})

    photos = load_dataset("corel5k", words=70)
    train = photos[photos.split == "train"]
    vectors = ImageVectors().fit_transform(train)
    fits = [
        {
            "metric": name,
            "seconds": min(timeit.repeat(partial(metric.fit, vectors, train.labels), number=1)),
        }
        for name, metric in standard_metrics().items()
        if metric is not None
    ]
    notebooks = [_notebook(path) for path in sorted(notebook_folder().glob("0*.ipynb"))]
    tables = {"reports": reports, "notebooks": notebooks, "fits": fits}
    save("speed", {name: pd.DataFrame(rows) for name, rows in tables.items()}, fingerprint(photos))


def _notebook(path: Path) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        cost = _cost(
            ["papermill", str(path), f"{folder}/ran.ipynb", "--log-level", "ERROR"], folder
        )
    return {"notebook": path.stem, **cost}


def _cost(arguments: list[str], cache: str) -> dict[str, float]:
    command = [sys.executable, "-m", *arguments]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | {"C2I_CACHE": cache})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return {"seconds": time.perf_counter() - started, "megabytes": usage.ru_maxrss / 1024}

"""The report's time and memory, and CML's fit beside ITML's. Run it on an idle Linux machine."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial

import pandas as pd

from benchmarks.records import save
from c2i_core import load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.experiments.annotation import standard_metrics
from c2i_core.features import ImageVectors


def run() -> None:
    reports = []
    for source in "scenes", "msrc":
        with tempfile.TemporaryDirectory() as folder:
            for cache in "cold", "warm":
                reports.append({"source": source, "cache": cache, **_report(source, folder)})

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
    save(
        "speed", {"reports": pd.DataFrame(reports), "fits": pd.DataFrame(fits)}, fingerprint(photos)
    )


def _report(source: str, folder: str) -> dict[str, float]:
    command = [sys.executable, "-m", "c2i_core", "report", source, "--out", folder]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | {"C2I_CACHE": folder})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"the report on {source} failed")
    return {"seconds": time.perf_counter() - started, "megabytes": usage.ru_maxrss / 1024}

"""Each piece of work beside its peer, in one run and on the same cores. Needs the bench extra."""

import pandas as pd

from benchmarks.peers import distances, metrics, report, sift, solver, tagging
from benchmarks.records import save
from c2i_core import load_dataset
from c2i_core.datasets.collection import fingerprint
from c2i_core.store.progress import progress


def run() -> None:
    photos = load_dataset("msrc")
    parts = progress([distances, solver, sift, metrics, tagging, report], "Peers")
    rows = [row for part in parts for row in part.rows(photos)]
    save(
        "peers",
        {"rows": pd.DataFrame(rows)},
        fingerprint(photos),
        ["faiss-cpu", "opencv-python-headless", "numba"],
    )

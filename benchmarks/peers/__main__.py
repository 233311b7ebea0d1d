import pandas as pd
from threadpoolctl import threadpool_info

from benchmarks.peers import distances, metrics, networks, reading, sift, solver, tagging
from benchmarks.records import save
from c2i import load_dataset
from c2i.photos.collection import fingerprint
from c2i.runtime.progress import progress

photos = load_dataset("msrc")
parts = progress([distances, solver, sift, metrics, tagging, networks, reading], "Peers")
rows = [row for part in parts for row in part.rows(photos)]
blas = pd.DataFrame(pool for pool in threadpool_info() if pool["user_api"] == "blas")
save(
    "peers",
    {"rows": pd.DataFrame(rows), "blas": blas.reindex(columns=["version", "architecture"])},
    fingerprint(photos),
    ["faiss-cpu", "opencv-python-headless", "numba", "onnxruntime", "torch", "transformers"],
)

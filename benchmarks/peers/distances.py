"""Nearest-patch distances beside faiss, scikit-learn and a plain matrix product."""

from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from benchmarks.peers.row import Row
from benchmarks.timing import Timed, agreement, empty_cache, race
from c2i import Collection
from c2i.features import DenseSIFT
from c2i.runtime.tables import DistanceTable
from c2i_core.distance import nearest_distances
from c2i_core.threads import thread_map

_QUERY_BAGS, _BAGS = 20, 80
_SIDE = 4096  # Of the square product that gives the machine's rate.

Search = Callable[[np.ndarray, np.ndarray], np.ndarray]


def rows(photos: Collection) -> Iterator[Row]:
    sift = DenseSIFT().transform(photos[:: len(photos) // (_QUERY_BAGS + _BAGS)])
    roots = [np.sqrt(bag) for bag in sift]  # No longer bytes.
    axes = PCA(32).fit(np.vstack(roots))
    short = [np.ascontiguousarray(axes.transform(bag)) for bag in roots]
    for kind, bags in ("128-d floats", roots), ("32-d floats", short), ("128-d SIFT bytes", sift):
        yield from _nearest(kind, np.vstack(bags[:_QUERY_BAGS]), bags[-_BAGS:], bags is roots)
    for kind, bags in ("128-d floats", roots), ("128-d SIFT bytes", sift):
        yield _all_pairs(kind, bags[:_BAGS])


def _nearest(kind: str, patches: np.ndarray, bags: list[np.ndarray], rate: bool) -> Iterator[Row]:
    square = np.random.default_rng(0).random((2, _SIDE, _SIDE), np.float32)
    timed = race(
        {
            "ours": partial(nearest_distances, patches, bags),
            "product": partial(np.matmul, *square, out=np.zeros_like(square[0])),
            **_both_threadings("faiss", _faiss, patches, bags),
        }
    ) | race(_both_threadings("scikit-learn", _scikit_learn, patches, bags), rounds=1)
    work, ours = f"Nearest patches, {kind}", timed["ours"]
    yield _row(work, ours, "faiss", timed)
    yield _row(work, ours, "scikit-learn", timed)
    if rate:
        share = patches.size * sum(map(len, bags)) / _SIDE**3
        peer = "As many operations in a matrix product"
        yield Row(work, ours.seconds, peer, share * timed["product"].seconds, "")


def _all_pairs(kind: str, bags: list[np.ndarray]) -> Row:
    def ours() -> np.ndarray:
        with empty_cache():
            table = DistanceTable(bags, bags)
            return np.hstack([table.from_source(i) for i in range(len(bags))])

    timed = race({"ours": ours, **_both_threadings("faiss", _faiss, np.vstack(bags), bags)}, 3)
    return _row(f"All pairs, both directions, {kind}", timed["ours"], "faiss", timed)


def _row(work: str, ours: Timed, peer: str, timed: dict[str, Timed]) -> Row:
    theirs = min((timed[name] for name in timed if name.startswith(peer)), key=lambda t: t.seconds)
    error = np.abs(ours.answer - theirs.answer).max() / ours.answer.mean()
    words = f"differ by {error:.0e} of the mean" if error else "equal"
    return Row(work, ours.seconds, peer, theirs.seconds, agreement(error < 1e-4, words))


def _both_threadings(
    peer: str, search: Search, patches: np.ndarray, bags: list[np.ndarray]
) -> dict[str, Callable[[], np.ndarray]]:
    """A peer may use its own threads, or ours with a bag each. The faster counts."""

    def on_one_thread(bag: np.ndarray) -> np.ndarray:
        faiss.omp_set_num_threads(1)  # For this thread, and so for scikit-learn's OpenMP too.
        return search(patches, bag)

    def with_ours() -> np.ndarray:
        with threadpool_limits(1):
            return np.array(thread_map(on_one_thread, bags))

    return {
        f"{peer}, its threads": lambda: np.array([search(patches, bag) for bag in bags]),
        f"{peer}, our threads": with_ours,
    }


def _faiss(patches: np.ndarray, bag: np.ndarray) -> np.ndarray:
    return faiss.knn(patches, bag, 1)[0][:, 0]


def _scikit_learn(patches: np.ndarray, bag: np.ndarray) -> np.ndarray:
    return pairwise_distances_argmin_min(patches, bag, metric="sqeuclidean")[1]

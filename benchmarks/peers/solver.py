"""One class of Eq. 5 beside HiGHS."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeWarning, linprog

from benchmarks.peers.row import Row
from benchmarks.records import SEED
from benchmarks.timing import agreement, race
from c2i import Collection
from c2i.features import DenseSIFT
from c2i.models.lc2i import ClassProblem
from c2i_core.distance import nearest_distances
from c2i_core.solver import critical_C, solve

_IMAGES, _PATCHES, _GAP = 531, 4000, 1e-3
_OPTIONS: dict[str, object] = {"presolve": False}  # Both methods are faster without it.
_RELATIVE_C = 30  # What the inner folds choose on MSRC.


def rows(photos: Collection) -> Iterator[Row]:
    """The rarest class and the middle one. HiGHS slows with the pairs, so these suit it best."""
    rng = np.random.default_rng(SEED)
    photos = photos[np.sort(rng.permutation(len(photos))[:_IMAGES])]
    bags, by_size = DenseSIFT().transform(photos), np.argsort(photos.labels.sum(0), kind="stable")
    for label in by_size[[0, len(by_size) // 2]]:
        relevant = photos.labels[:, label]
        members = np.flatnonzero(relevant)
        sources = np.repeat(members, [len(bags[i]) for i in members])
        chosen = np.sort(rng.permutation(len(sources))[:_PATCHES])
        table = nearest_distances(np.vstack([bags[i] for i in members])[chosen], bags)
        problem = ClassProblem(table, relevant, np.arange(_IMAGES), sources[chosen], photos.groups)
        work = f"Eq. 5, {_IMAGES} × {_PATCHES}, `{photos.classes[label]}` ({len(members)} images)"
        yield _row(work, problem.distances, relevant)


def _row(work: str, distances: np.ndarray, relevant: np.ndarray) -> Row:
    C = _RELATIVE_C * critical_C(distances, relevant)
    ours = race({"ours": partial(solve, distances, relevant, C=C, tol=_GAP)})["ours"]
    highs = partial(linprog, **_linear_program(distances, relevant, C))
    [simplex] = race({"ds": partial(highs, method="highs-ds", options=_OPTIONS)}, 1).values()
    # This method may stop at our gap. SciPy warns of the second option, but passes it on.
    options = _OPTIONS | {"ipm_optimality_tolerance": _GAP, "run_crossover": "off"}
    options["time_limit"] = 1.1 * simplex.seconds
    with warnings.catch_warnings(action="ignore", category=OptimizeWarning):
        [interior] = race({"ipm": partial(highs, method="highs-ipm", options=options)}, 1).values()
    seconds, method = simplex.seconds, "dual simplex"
    if interior.answer.success and interior.seconds < seconds:
        seconds, method = interior.seconds, "interior point"
    error = abs(ours.answer.objective / simplex.answer.fun - 1)
    answers = agreement(error <= _GAP, f"objectives differ by {error:.0e}")
    return Row(work, ours.seconds, f"HiGHS, {method}", seconds, answers)


def _linear_program(distances: np.ndarray, relevant: np.ndarray, C: float) -> dict:
    """The variables are the weights, a score per image, and a slack per pair."""
    (n, k), images = distances.shape, sparse.eye_array(len(distances), format="csr")
    positive, negative = np.nonzero(np.outer(relevant, ~relevant))
    pairs = len(positive)
    margins = [sparse.csr_array((pairs, k)), images[positive] - images[negative]]
    return {
        "c": np.r_[np.ones(k), np.zeros(n), np.full(pairs, C)],
        "A_ub": sparse.hstack([*margins, -sparse.eye_array(pairs)]),
        "b_ub": -np.ones(pairs),
        "A_eq": sparse.hstack([distances.astype(float), -images, sparse.csr_array((n, pairs))]),
        "b_eq": np.zeros(n),
        "bounds": [(0, None)] * k + [(None, None)] * n + [(0, None)] * pairs,
    }

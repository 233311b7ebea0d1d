"""Class-to-image distance with weights learned under an L2 penalty."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Grid, Groups, Known, fit_method, tune
from c2i.models.kept_patches import KeptPatchesModel
from c2i.models.lc2i import Penalty, TrainingProblems, check_C, learn_weights, scores_by_C
from c2i.models.training import Training
from c2i_core.solver import critical_C
from c2i_core.solver.problem import column_gains, slopes_at_zero

# The weight is spread over many patches, so a sample of them ranks images much as all do.
_VALIDATION_PATCHES = 4000


class LC2IL2(KeptPatchesModel):
    """Learns the weights of Eq. 5 with ‖w‖²/2 in place of Σw. Only w ≥ 0 drops any patches.

    Args:
        C: the absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of the C at which one gradient step from w = 0 gives the
            class's triplets a mean margin of 1. None chooses it on the inner folds.
        tol: the solver's tolerance.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    grid = Grid("relative_C", (100.0, 10.0, 1000.0, 1.0))

    def __init__(
        self,
        *,
        C: float | None = None,
        relative_C: float | None = None,
        tol: float = 1e-2,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.relative_C = relative_C
        self.tol = tol
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_C(self.C, self.relative_C)
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        problems, penalty = TrainingProblems(training), Penalty(0.0, 1.0, _unit_C)
        self.relative_C_, self.best_params_ = None, dict[str, float]()
        if self.C is None:
            fold_scores = scores_by_C(problems, penalty, self.grid.values, _VALIDATION_PATCHES)
            self.relative_C_, self.best_params_ = tune(
                self, training.labels, training.known, training.groups, fold_scores
            )
        self.kept_, self.C_, self.gaps_ = learn_weights(
            problems, penalty, self.C, self.relative_C_, tol=self.tol
        )
        self.n_kept_, self.n_candidates_ = self.kept_.counts, training.pool.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self


def _unit_C(distances: np.ndarray, relevant: np.ndarray) -> float:
    if np.isinf(critical_C(distances, relevant)):
        return np.inf
    step = np.maximum(column_gains(distances, slopes_at_zero(relevant)), 0)
    return float(relevant.sum() * (~relevant).sum() / (step @ step))

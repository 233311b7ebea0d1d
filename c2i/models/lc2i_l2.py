"""Class-to-image distance with weights learned under an L2 penalty."""

import numpy as np

from c2i.models.large_margin import LargeMarginModel
from c2i_core.solver import critical_C
from c2i_core.solver.problem import column_gains, slopes_at_zero


class LC2IL2(LargeMarginModel):
    """Eq. 5 with ‖w‖²/2 in place of Σw. Only the bound w ≥ 0 drops any patches.

    Args:
        C: the absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of the C at which one gradient step from w = 0 gives the
            class's triplets a mean margin of 1. None chooses it on the inner folds.
        tol: the solver's tolerance.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    _grid = (100.0, 10.0, 1000.0, 1.0)
    # The weight is spread over many patches, so a sample of them ranks images much as all do.
    _most_validation_patches = 4000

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

    def _penalty(self) -> dict[str, float]:
        return {"l1": 0.0, "l2": 1.0}

    def _unit_C(self, distances: np.ndarray, relevant: np.ndarray) -> float:
        if np.isinf(critical_C(distances, relevant)):
            return np.inf
        step = np.maximum(column_gains(distances, slopes_at_zero(relevant)), 0)
        return float(relevant.sum() * (~relevant).sum() / (step @ step))

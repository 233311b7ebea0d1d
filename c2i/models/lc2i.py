"""Class-to-image distance with weights learned under an L1 penalty (Eqs. 3 to 5)."""

from dataclasses import replace

import numpy as np

from c2i.models.kept_patches import ClassPatches
from c2i.models.large_margin import LargeMarginModel
from c2i_core.solver import Method, critical_C

RELATIVE_CS = (10.0, 30.0, 3.0, 100.0)


class LC2IL1(LargeMarginModel):
    """Keeps the few patches of each class that rank its images first, and weighs them.

    Args:
        C: the paper's absolute C. If given, `relative_C` is not used.
        relative_C: C as a multiple of each class's critical C, at which nothing is kept. None
            takes the best of 3, 10, 30 and 100 over three folds of the training images.
        l2: the weight of an L2 term beside the L1 term, which keeps more patches.
        solver: "exact", or "paper" for Algorithm 1.
        tol: the solver's tolerance.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.

    After fitting, `relative_C_` is the multiple used, `C_` holds each class's absolute C, and
    `gaps_` its certified duality gap.
    """

    _grid = RELATIVE_CS

    def __init__(
        self,
        *,
        C: float | None = None,
        relative_C: float | None = None,
        l2: float = 0.0,
        solver: Method = "exact",
        tol: float = 1e-3,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.relative_C = relative_C
        self.l2 = l2
        self.solver = solver
        self.tol = tol
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    def _penalty(self) -> dict[str, float]:
        return {"l1": 1.0, "l2": self.l2}

    def _unit_C(self, distances: np.ndarray, relevant: np.ndarray) -> float:
        return critical_C(distances, relevant)


class LC2IL1FS(LC2IL1):
    """Feature selection alone: the patches that `LC2IL1` keeps, each with weight 1."""

    def class_patches(self, label: int) -> ClassPatches:
        return replace(self.kept_[label], weights=np.ones(self.n_kept_[label]))

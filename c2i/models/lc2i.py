"""Class-to-image distance with weights learned under an L1 penalty (Eqs. 3 to 5)."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.parts.class_problem import TrainingProblems
from c2i.models.parts.kept_patches import ClassPatches, KeptPatches, Matching
from c2i.models.parts.large_margin import Penalty, check_C, learn_weights, scores_by_C
from c2i.models.parts.training import Training
from c2i.models.parts.tuning import Grid, tune
from c2i_core.arrays import check_number
from c2i_core.solver import Method, critical_C


class LC2IL1(Model):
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

    Here the class is known by a patch at 5, and every image has one at 0, which is dropped.

    >>> bags = [[[0], [5]], [[0], [5.1]], [[0], [-4]], [[0], [9]]]
    >>> model = LC2IL1(relative_C=3).fit(bags, [[True], [True], [False], [False]])
    >>> np.unique(model.class_patches(0).descriptors.round()).tolist()
    [5.0]
    """

    grid = Grid("relative_C", (10.0, 30.0, 3.0, 100.0))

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

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        check_C(self.C, self.relative_C)
        check_number(self.l2, "l2")
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        problems, penalty = TrainingProblems(training), Penalty(1.0, self.l2, critical_C)
        self.relative_C_, self.best_params_ = None, dict[str, float]()
        if self.C is None:
            fold_scores = scores_by_C(problems, penalty, self.grid.values)
            self.relative_C_, self.best_params_ = tune(
                self, training.labels, training.known, training.groups, fold_scores
            )
        self.kept_, self.C_, self.gaps_ = learn_weights(
            problems, penalty, self.C, self.relative_C_, tol=self.tol, method=self.solver
        )
        self.n_kept_, self.n_candidates_ = self.kept_.counts, training.pool.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: minus the weighted C2I distance."""
        return self.kept_.scores(X)

    def class_patches(self, label: int) -> ClassPatches:
        """Return the kept patches of the class in this column."""
        return self.kept_[label]

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of a class's kept patches with its nearest in the bag."""
        return self.kept_.match(bag, label)


class LC2IL1FS(LC2IL1):
    """Feature selection alone: the patches that `LC2IL1` keeps, each with weight 1."""

    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Select patches as `LC2IL1` does, and drop their weights."""
        super().fit(X, y, groups=groups, known=known)
        self.kept_ = unweighted(self.kept_)
        return self


def unweighted(kept: KeptPatches) -> KeptPatches:
    """Return the same patches, each with weight 1."""
    classes = [replace(own, weights=np.ones_like(own.weights)) for own in kept.classes]
    return KeptPatches.weighted_c2i(classes)

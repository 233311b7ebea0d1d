"""One class's fit and its folds, as a task that needs nothing but the table of distances."""

from dataclasses import dataclass

import numpy as np

from c2i.models.evidence_problem import EvidenceProblem, Weighted
from c2i.runtime.block_table import BlockTable

_FOLD_TOL = 0.05  # Close enough for held-out scores, and faster.


@dataclass(frozen=True)
class ClassTask:
    # An entry per candidate.
    rows: np.ndarray
    patch_groups: np.ndarray
    counts_for: np.ndarray
    # An entry per image.
    relevant: np.ndarray
    known: np.ndarray


@dataclass(frozen=True)
class ClassLearner:
    table: BlockTable  # The candidates of several classes × images.
    groups: np.ndarray
    folds: list[np.ndarray]  # The groups that each holds out.
    l1: float
    l2: float
    tol: float

    def learn(self, task: ClassTask) -> tuple[Weighted, np.ndarray]:
        """The weights, and each image's out-of-fold score or NaN."""
        known, scores = np.flatnonzero(task.known), np.full(len(task.known), np.nan)
        problem = EvidenceProblem(
            self.table.take(task.rows, task.known),
            task.relevant[known],
            self.groups[known],
            task.patch_groups,
            task.counts_for,
        )
        for fold in self.folds:
            found = problem.solve(
                l1=self.l1, l2=self.l2, tol=max(self.tol, _FOLD_TOL), without=fold
            )
            if len(found.patches):
                tested = np.flatnonzero(np.isin(problem.image_groups, fold))
                scores[known[tested]] = problem.scores(found, tested)
        return problem.solve(l1=self.l1, l2=self.l2, tol=self.tol), scores

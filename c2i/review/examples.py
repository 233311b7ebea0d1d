"""A tag's answers as the learner sees them: photos, and the patches in them that may count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from c2i.review.library import Index
from c2i.tagger.striking import strike_reaches

BACKGROUND = 300  # So many unanswered photos show what is usual in the library.
_MOST_MEANT = 20  # A click stands for so many patches: those of its photo that are most like it.

PatchOfRow = tuple[int, int]  # A photo's row in the index, and a patch's place in its bag.


@dataclass(frozen=True)
class Examples:
    """`rows`, `labels` and `usable` have an entry for each answered photo."""

    rows: np.ndarray
    labels: np.ndarray
    usable: list[np.ndarray]  # The places of the patches that are meant, and not struck out.
    unanswered: np.ndarray  # All the other rows.

    @classmethod
    def of(
        cls,
        index: Index,
        answers: Mapping[int, bool],
        clicks: Mapping[int, int],
        strikes: Sequence[PatchOfRow],
    ) -> Self:
        """`answers` and the `clicks` on patches go by row."""
        struck = np.array([index.bag(row)[patch] for row, patch in strikes])
        if strikes:
            reaches = strike_reaches(index.nearest(struck, range(min(BACKGROUND, len(index)))))
        usable = {}
        for row in sorted(answers):
            places = np.arange(len(index.photos[row].codes))
            if row in clicks:
                places = patches_like(index.bag(row), clicks[row])
            if strikes:
                distances = 2 - 2 * index.bag(row)[places] @ struck.T
                places = places[(distances > reaches + 1e-3).all(axis=1)]
            if len(places):
                usable[row] = places
        labels = np.array([answers[row] for row in usable], bool)
        unanswered = np.setdiff1d(np.arange(len(index)), list(answers))
        return cls(np.array(list(usable), int), labels, list(usable.values()), unanswered)

    def bag(self, index: Index, example: int | np.integer) -> np.ndarray:
        """Return the usable patches of the answered photo at this place."""
        return index.bag(self.rows[example])[self.usable[example]]


def patches_like(bag: np.ndarray, patch: int) -> np.ndarray:
    """Return the places of a patch and of the most similar ones in its photo."""
    count = min(_MOST_MEANT, -(-len(bag) // 8))
    return np.argsort(-(bag @ bag[patch]), kind="stable")[:count]

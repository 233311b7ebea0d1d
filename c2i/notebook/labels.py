"""A collection's labels as a lesson sees them: plain yes and no, for one class at a time.

Real collections also have unknown labels, and groups of related photos. These helpers honour both,
so that the methods that the lessons write out need not mention them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from c2i.photos.collection import Collection, class_index, with_classes
from c2i_core.arrays import digest, join_groups
from c2i_core.distance import mask_own_group

_Model = TypeVar("_Model", bound=Any)


@dataclass(frozen=True)
class OneClass:
    """The photos that are known to show a class or to lack it.

    Attributes:
        column: the class's place in the whole collection.
        rows: the photos' places in it.
        photos: those photos, with this class alone.
        bags: their bags, if any were given.
    """

    column: int
    rows: np.ndarray
    photos: Collection
    bags: list[np.ndarray]

    @property
    def name(self) -> str:
        return self.photos.classes[0]

    @property
    def relevant(self) -> np.ndarray:
        """For each photo, whether it shows the class."""
        return self.photos.labels[:, 0]

    @property
    def is_learnable(self) -> bool:
        """Whether two unrelated photos show the class, and one lacks it."""
        return len(set(self.photos.groups[self.relevant])) > 1 and not self.relevant.all()

    def masked(self, distances: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Mask each candidate's entries for the photo that `sources` names, and its relatives."""
        return mask_own_group(distances, self.photos.groups, self.photos.groups[sources])


def each_class(photos: Collection, bags: Sequence[np.ndarray] = ()) -> Iterator[OneClass]:
    """Yield every class of the photos. Those with equal bags are related, as in a model's `fit`."""
    groups = join_groups(photos.groups, list(map(digest, bags))) if len(bags) else photos.groups
    for column, known in enumerate(photos.known.T):
        rows = np.flatnonzero(known)
        own = with_classes(photos[rows], np.array([column]))
        own.groups = groups[rows]
        yield OneClass(column, rows, own, [bags[i] for i in rows.tolist()] if len(bags) else [])


def one_class(photos: Collection, label: str, bags: Sequence[np.ndarray] = ()) -> OneClass:
    """Return the class of this name.

    >>> known = [[True], [False], [True]]
    >>> photos = Collection(["a.jpg", "b.jpg", "c.jpg"], ["cat"], [[1], [0], [0]], known=known)
    >>> one_class(photos, "cat").relevant.tolist()
    [True, False]
    """
    column = class_index(photos.classes, label)
    return next(own for own in each_class(photos, bags) if own.column == column)


def fitted(model: _Model, bags: Sequence[np.ndarray], photos: Collection) -> _Model:
    """Fit a model to the bags of these photos, with all that is known of their labels."""
    return model.fit(bags, photos.labels, groups=photos.groups, known=photos.known)


def label_options(photos: Collection) -> dict[str, Any]:
    """Return what `compare` and `sweep` should know of the photos beside their labels."""
    return {"groups": photos.groups, "known": photos.known, "classes": photos.classes}

"""Each class's candidate patches: a seeded pool whose size does not grow with the images."""

import numpy as np

from c2i.models.training import Training, seeded_by


class Candidates:
    """Every image offers its patches in one random order, and the groups take turns.

    Classes therefore share most of their candidates, and a burst of photos offers no more than
    a single one. A patch is numbered by its place in all the bags laid end to end.
    """

    def __init__(self, training: Training, distinct: np.ndarray) -> None:
        """Only the `distinct` images offer patches."""
        self._training = training
        self.starts = np.cumsum([0, *map(len, training.bags)])
        self._offers, priorities = {}, {}
        for i in distinct.tolist():
            rng = seeded_by(training.bags[i], training.random_state)
            priorities[i], count = rng.random(), len(training.bags[i])
            self._offers[i] = rng.permutation(count).astype(np.min_scalar_type(count))
        self._images = np.array(sorted(priorities, key=priorities.__getitem__))

    def draw(self, label: int | None, from_images: np.ndarray, count: int) -> np.ndarray:
        """At most `count` patches of the images under a mask, none of them struck out."""
        images = self._images[from_images[self._images]]
        if len(images) == 0:
            return images
        groups = self._training.groups[images]
        sizes = np.bincount(groups)[groups]
        by_group = np.argsort(groups, kind="stable")
        place = np.empty(len(images), int)
        place[by_group] = np.arange(len(images)) - np.searchsorted(
            groups[by_group], groups[by_group]
        )

        offers = [self._allowed(label, i) for i in images.tolist()]
        lengths = np.array([len(offer) for offer in offers])
        # An image's k-th patch comes in round place + k · size. Find the last round needed.
        rounds = -(-count // len(np.unique(groups)))
        while (taken := np.minimum(lengths, -((place - rounds) // sizes))).sum() < min(
            count, lengths.sum()
        ):
            rounds *= 2
        patches = [
            self.starts[i] + offer[:n] for i, offer, n in zip(images, offers, taken, strict=True)
        ]
        turns = [
            first + size * np.arange(n) for first, size, n in zip(place, sizes, taken, strict=True)
        ]
        return np.concatenate(patches)[np.argsort(np.concatenate(turns), kind="stable")[:count]]

    def locate(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's image, and its index in that image's bag."""
        images = np.searchsorted(self.starts, patches, "right") - 1
        return images, patches - self.starts[images]

    def descriptors(self, patches: np.ndarray) -> np.ndarray:
        bags = self._training.bags
        images, places = self.locate(patches)
        rows = np.empty((len(patches), bags[0].shape[1]), bags[0].dtype)
        order = np.argsort(images, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(images[order])) + 1):
            if len(own):
                rows[own] = bags[images[own[0]]][places[own]]
        return rows

    def _allowed(self, label: int | None, image: int) -> np.ndarray:
        struck = self._training.struck.get((label, image))
        offer = self._offers[image]
        return offer if struck is None else offer[~struck[offer]]

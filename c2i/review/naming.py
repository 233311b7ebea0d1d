"""Starting a tag from words: SigLIP guesses which photos of a sample show it."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from c2i.features.siglip import SigLIP
from c2i.labels.answers.table import Entry
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.index import look_up
from c2i.review.history import History
from c2i.review.library import Library
from c2i.runtime.progress import progress
from c2i.runtime.wording import counted
from c2i_core.arrays import slices
from c2i_core.threads import workers

SAMPLE = 800
PROMPTS = "{}", "a photo of {}.", "a photo of a {}.", "there is a {} in the scene."
_PHOTOS_PER_CORE = 2


@dataclass(frozen=True)
class Start:
    """What a search for a `description` has found, in `searched` photos `of` the whole library."""

    description: str
    guesses: list[Path]  # The likeliest first.
    searched: int
    of: int

    def __str__(self) -> str:
        where = (
            f"all {self.of:,}"
            if self.searched >= self.of
            else f"{self.searched:,} of the {self.of:,}"
        )
        found = counted(len(self.guesses), "guess", "guesses") if self.guesses else "nothing"
        return f"Found {found} for “{self.description}” in {where} photos"


class Namer:
    """Embeds a library's photos in their random order, once for all tags, and ranks them."""

    def __init__(self, library: Library, weights: PathLike) -> None:
        self._library, self.network = library, SigLIP(weights, library.features.margins)
        self._vectors: dict[str, np.ndarray] = {}
        self._texts: dict[str, np.ndarray] = {}
        self._listings = library.listings

    def embed(self, count: int, seconds: float | None = None) -> int:
        """Embed the first photos, and return how many are left. With `seconds`, stop soon after."""
        library, product, started = self._library, self.network.product(), time.monotonic()
        if self._listings != library.listings:  # A name may now be another photo's.
            self._vectors, self._listings = {}, library.listings
        with progress(None, "Searching photos", len(self._waiting(count))) as bar:
            while names := self._waiting(count):
                for part in slices(len(names), _PHOTOS_PER_CORE * workers()):
                    found = look_up([library.folder / name for name in names[part]], [product])
                    for name, own in zip(names[part], found, strict=True):
                        if isinstance(own, UnreadableImageError):
                            library.unreadable[name] = own.reason
                        else:
                            self._vectors[name] = own[0]["vector"]
                    bar.update(len(names[part]))
                    if seconds is not None and time.monotonic() - started >= seconds:
                        return len(self._waiting(count))
        return 0

    def log_odds(self, description: str, count: int) -> dict[str, float]:
        """Return by name how well the words fit each of the first photos."""
        self.embed(count)
        if description not in self._texts:
            self._texts[description] = description_vector(self.network, description)
        names = self._library.sample(count)
        cosines = [self._vectors[name] @ self._texts[description] for name in names]
        return dict(zip(names, self.network.log_odds(np.array(cosines)).tolist(), strict=True))

    def _waiting(self, count: int) -> list[str]:
        return [name for name in self._library.sample(count) if name not in self._vectors]


def description_vector(network: SigLIP, description: str) -> np.ndarray:
    """Return the mean direction of a few plain sentences with these words."""
    total = network.text_vectors([own.format(description) for own in PROMPTS]).sum(axis=0)
    return total / np.linalg.norm(total)


def guessed(log_odds: np.ndarray) -> np.ndarray:
    return np.argsort(-log_odds)[:15]


def standing_guesses(history: History) -> list[Entry]:
    return [replace(e, answer=True) for e in history.guesses if e.image not in history.teaching]

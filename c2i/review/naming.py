"""Starting a tag from words: SigLIP guesses which photos of a sample show it."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from c2i.features.siglip import SigLIP
from c2i.labels.answers.table import CLOSEST, GUESS, START, Entry
from c2i.photos.decoding import PathLike, UnreadableImageError
from c2i.photos.index import look_up
from c2i.review.history import History
from c2i.review.library import Library
from c2i.runtime.progress import progress
from c2i.runtime.wording import counted
from c2i_core.arrays import slices
from c2i_core.threads import workers

SAMPLE = 800
_PROMPTS = "{}", "a photo of {}.", "a photo of a {}.", "there is a {} in the scene."
# Some photos fit any words well. So a fit is the log odds less half of those for these words.
_VAGUE_WORDS, _VAGUE_SHARE = ("thing", "object", "place"), 0.5
# A tag is found if its best photo fits well, and one more for every 400 that were searched.
_GOOD_FIT, _PHOTOS_PER_WITNESS = -0.5, 400
_LEAST_FIT, _MOST_GUESSES, _ANSWERS_PER_GUESS = -1.5, 25, 2
# Guesses alone give a tag too freely. One that they show as rare may reach 1.5 times their share.
_CAUTION, _RARE, _MOST_PER_GUESS = 0.5, 0.015, 1.5
_CLOSEST = 12  # One page of questions.
_TRIED = 2  # The guesses that are asked about after only noes, and whose noes set all aside.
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
        left, top, right, bottom = library.features.margins  # A list would be no key of a cache.
        self._library, self.network = library, SigLIP(weights, (left, top, right, bottom))
        self._vectors: dict[str, np.ndarray] = {}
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

    def rows(self, tag: str, description: str, count: int) -> list[Entry]:
        """Search the first photos, and return the start and its guesses for the table."""
        if not all(self._library.paths[name].exists() for name in self._library.sample(count)):
            self._library.refresh()
        self.embed(count)
        names = self._library.sample(count)
        vectors = np.array([self._vectors[name] for name in names], np.float32)
        fit = fits(self.network, vectors, description) if names else np.empty(0)
        ranked = np.argsort(-fit, kind="stable")
        if np.sum(fit >= _GOOD_FIT) >= 1 + round(len(fit) / _PHOTOS_PER_WITNESS):
            kind, ranked = GUESS, ranked[fit[ranked] >= _LEAST_FIT][:_MOST_GUESSES]
        else:  # The least bad photos teach nothing, but are worth asking about.
            kind, ranked = CLOSEST, ranked[:_CLOSEST]
        start = Entry("", tag, kind=START, value=len(names), description=description)
        return [start, *(Entry(names[i], tag, kind=kind) for i in ranked)]

    def _waiting(self, count: int) -> list[str]:
        return [name for name in self._library.sample(count) if name not in self._vectors]


def fits(network: SigLIP, vectors: np.ndarray, description: str) -> np.ndarray:
    """Return how well the words fit each photo's vector."""
    vague = np.mean([_direction(network, word) for word in _VAGUE_WORDS], axis=0)
    own = network.log_odds(vectors @ _direction(network, description))
    return own - _VAGUE_SHARE * network.log_odds(vectors @ vague)


def standing_guesses(history: History) -> list[Entry]:
    """Return the guesses that still stand in for yeses. Every second answer retires the weakest.

    None stands if two got a no and nothing has a yes: they probably show a look-alike.
    """
    answered = {entry.picture for entry in history.teaching.values()}  # A copy is no further one.
    room = max(0, _MOST_GUESSES - len(answered) // _ANSWERS_PER_GUESS)
    left = [own for own in history.guesses if own.image not in history.teaching]
    if len(history.guesses) - len(left) >= _TRIED and _has_only_noes(history):
        return []
    return [replace(own, answer=True) for own in left[:room]]


def guesses_to_try(history: History) -> list[Entry]:
    """Return the best guesses, if only noes have come. They show whether the tag is there."""
    left = [own for own in history.guesses if own.image not in history.answers]
    return left[:_TRIED] if _has_only_noes(history) else []


def _has_only_noes(history: History) -> bool:
    return {entry.answer for entry in history.answers.values()} == {False}


def caution(history: History, log_odds: np.ndarray) -> float:
    """Return by how much to lower these log odds of a sample, from a model of guesses alone."""
    searched = history.start and history.start.value
    share = len({own.picture for own in history.guesses}) / searched if searched else 1
    if share >= _RARE or len(history.guesses) >= _MOST_GUESSES:
        return _CAUTION
    return max(_CAUTION, float(np.quantile(log_odds, 1 - _MOST_PER_GUESS * share)))


@lru_cache(maxsize=256)
def _direction(network: SigLIP, words: str) -> np.ndarray:
    """Return the mean direction of a few plain sentences with these words."""
    total = network.text_vectors([prompt.format(words) for prompt in _PROMPTS]).sum(axis=0)
    return total / np.linalg.norm(total)

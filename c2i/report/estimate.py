"""What a report will cost in time and disk, and keeping its quadratic methods within bounds.

Describing a few of the photos is timed on the spot. The other rates were measured on the machine
of the growth table.
"""

import sys
import time
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from c2i.experiments.splits import thinned
from c2i.features import DenseSIFT
from c2i.features.base import Extractor, PatchExtractor
from c2i.features.image_vectors import ColourHistograms, Gist
from c2i.features.network import NetworkExtractor
from c2i.models.evidence import TABLE_PATCHES, Evidence
from c2i.models.intersection_svm import MOST_IMAGES
from c2i.models.training import evenly
from c2i.notebook.parameters import Settings
from c2i.photos.collection import Collection
from c2i.report.findings import MOST_CLASSES_SHOWN
from c2i.runtime.cache import cache_limit, section_sizes
from c2i.runtime.cluster import is_on_cluster, on_cluster
from c2i.runtime.context import uncached
from c2i.runtime.memory import size_in_words
from c2i.runtime.progress import progress
from c2i.runtime.scratch import memory_budget, require_disk
from c2i_core.arrays import slices
from c2i_core.distance.lanes import MULTIPLIES_BYTES
from c2i_core.folds import Split
from c2i_core.threads import workers

MOST_MATCHED = 1500  # Training photos for the paper's methods, which match each with each.
MOST_CANDIDATES = 50_000  # Their patches, each of which is matched with every photo.
MOST_VOTERS = 5000  # Training photos for the annotator, which compares each test photo with each.
MOST_CACHED = 500  # Test photos whose distances are kept for the next method and the next run.
_PHOTOS_AT_ONCE = 64

_SAMPLE = 8  # Photos whose description is timed.
# Seconds on one core.
_PER_PRODUCT = 2e-11  # Of two descriptors, for each dimension.
_PER_LABEL = 2e-3  # The tagger's weights and their folds, for each photo and class.
_PER_WEIGHED = 5e-8  # LC2I-L1's, for each distance of each class.
_PER_TABLE_ROW = 3e-5  # Filing and reading one photo's distances to another.
_PER_SVM_ENTRY = 3e-7  # For each class.
# Seconds, whatever the cores.
_FIXED, _PER_CLASS_SHOWN = 25, 0.7
_TAGGERS_DIMENSIONS, _SHARING = 32, 0.5
_TAGGERS_CANDIDATES = 2 * Evidence().n_candidates


class Estimate(NamedTuple):
    seconds: float
    disk: float  # Bytes.


class _Cost(NamedTuple):
    """Of describing one photo."""

    seconds: float
    stored: float  # Bytes in the cache.
    patches: float
    dimensions: int


def estimate(
    photos: Collection,
    splits: list[Split],
    features: PatchExtractor,
    paper_features: PatchExtractor,
    settings: Settings,
    unlabelled: int = 0,
) -> Estimate:
    """Return the cost of a report with an empty cache, with `unlabelled` more photos to tag."""
    own = _cost(features, photos)
    theirs = own if paper_features is features else _cost(paper_features, photos)
    costs = [own] if theirs is own else [own, theirs]
    if settings.vectors == "paper" or not isinstance(paper_features, NetworkExtractor):
        costs += [_cost(Gist(), photos), _cost(ColourHistograms(), photos)]
    (n, classes), (train, _) = photos.labels.shape, splits[0]
    described = sum(cost.seconds for cost in costs) * n
    if isinstance(features, NetworkExtractor):  # Then the tagger looks at unlabelled photos too.
        described += own.seconds * unlabelled
    cached = sum(cost.stored for cost in costs) * n

    candidates = min(n * own.patches, _SHARING * _TAGGERS_CANDIDATES * classes)
    per_photo = classes * _PER_LABEL + candidates * own.patches * _TAGGERS_DIMENSIONS * _PER_PRODUCT
    tagger = per_photo * (n + len(splits) * len(train))
    scratch = [4 * n * min(candidates, TABLE_PATCHES), 2 * own.stored * n]
    scratch += [4 * n * _TAGGERS_CANDIDATES * workers()] * 2  # Each thread's class, and its copy.
    baseline = len(splits) * classes * len(train) * min(len(train), MOST_IMAGES) * _PER_SVM_ENTRY

    is_in_bytes = MULTIPLIES_BYTES and isinstance(paper_features, DenseSIFT)
    per_product = theirs.dimensions * _PER_PRODUCT / (3.5 if is_in_bytes else 1)
    paper, table = _paper_methods(photos, splits, theirs.patches, per_product, settings)
    seconds = described + (tagger + baseline + paper) / workers()
    seconds += _FIXED + _PER_CLASS_SHOWN * min(classes, MOST_CLASSES_SHOWN)
    spilled = sum(size for size in scratch if size > memory_budget() or is_on_cluster())
    return Estimate(seconds, min(cached + table, cache_limit()) + spilled)


def announce(expected: Estimate) -> None:
    """Print the estimate, and raise an OSError if the disk has too little room."""
    minutes = max(1, round(expected.seconds / 60))
    duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} h"
    alone = " on this machine alone" if is_on_cluster() else ""
    print(
        f"Expect roughly {duration}{alone} and {size_in_words(expected.disk)} of disk, or less "
        "if the cache holds earlier work.",
        file=sys.stderr,
    )
    # What the cache holds is either reused, or may be evicted.
    require_disk(expected.disk - sum(section_sizes().values()), "The report")


def _paper_methods(
    photos: Collection, splits: list[Split], patches: float, per_product: float, settings: Settings
) -> Estimate:
    train, test = splits[0]
    used, drawn = paper_sample(settings, photos.labels[train])
    candidates = used * min(patches, drawn or patches)
    filed = used + len(test) * (settings.protocol == "paper" or len(test) <= MOST_CACHED)
    weighed = len(splits) * candidates * photos.labels.sum(axis=1).mean() * used
    seconds = candidates * patches * (used + len(test)) * per_product
    seconds += weighed * _PER_WEIGHED + len(splits) * used * filed * _PER_TABLE_ROW
    table = filed * (4 * candidates + 128 * used) + (filed - used) * used * (4 * patches + 128)
    return Estimate(seconds, table)


def _cost(extractor: Extractor, photos: Collection) -> _Cost:
    first, *sample = photos[evenly(len(photos), _SAMPLE + 1)].paths
    with on_cluster(None), uncached():
        # This loads the network, or the compiled code.
        list(extractor.entries([first]))
        started = time.perf_counter()
        entries = list(extractor.entries(sample))
    seconds = (time.perf_counter() - started) / len(sample)
    stored = np.mean([sum(array.nbytes for array in entry.values()) for entry in entries])
    shapes = [entry["descriptors"].shape if "descriptors" in entry else (0, 0) for entry in entries]
    return _Cost(seconds, float(stored), float(np.mean(shapes, axis=0)[0]), shapes[0][1])


def voters_among(train: Collection, seed: int) -> Collection:
    """Return the training photos that the annotator takes, with a warning if they are not all."""
    voters = train[thinned(train.labels, MOST_VOTERS, seed)]
    if len(voters) < len(train):
        notice = f"To save time, the annotator used {len(voters)} of {len(train)} training photos."
        warnings.warn(notice, stacklevel=1)
    return voters


def paper_sample(settings: Settings, labels: np.ndarray) -> tuple[int, int | None]:
    """Return how many training photos the paper's methods take, and how many patches of each."""
    if settings.protocol == "paper":
        return len(labels), None
    n_photos = len(thinned(labels, MOST_MATCHED, settings.random_state))
    return n_photos, min(settings.patches_per_image or MOST_CANDIDATES, MOST_CANDIDATES // n_photos)


class Thinned(BaseEstimator):
    """Features and a model, as a pipeline whose cost grows only with the number of test photos."""

    def __init__(self, features: Any, model: Any) -> None:
        self.features, self.model = features, model

    def fit(self, paths: list, labels: np.ndarray, groups: np.ndarray, known: np.ndarray) -> Self:
        rows = thinned(labels, MOST_MATCHED, self.model.random_state)
        bags = self.features.transform([paths[i] for i in rows])
        model = clone(self.model).fit(bags, labels[rows], groups=groups[rows], known=known[rows])
        self.model_, self.n_kept_, self.n_candidates_ = model, model.n_kept_, model.n_candidates_
        return self

    def decision_function(self, paths: list) -> np.ndarray:
        if len(paths) <= MOST_CACHED:
            return self._scores(paths)
        with uncached():
            parts = progress(slices(len(paths), _PHOTOS_AT_ONCE), "Photos")
            return np.vstack([self._scores(paths[part]) for part in parts])

    def _scores(self, paths: list) -> np.ndarray:
        return self.model_.decision_function(self.features.transform(paths))

"""Does LC2I-L1 lose to I2C on five classes of the whole VOC 2007, as its paper reports?

The cost is quadratic in the photos, so the patches are subsampled. Each method has the same ones.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.official_voc import official_photos, official_split
from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection
from c2i.features import DenseSIFT
from c2i.models import I2C, LC2IL1
from c2i.photos.collection import fingerprint, with_classes
from c2i.runtime.context import uncached
from c2i.runtime.progress import progress
from c2i.tagger.evaluation import overall_figures
from c2i_core.arrays import slices

FIVE_CLASSES = ["aeroplane", "bicycle", "car", "chair", "person"]
_FEATURES = DenseSIFT(step=20)
_SAMPLE: dict[str, Any] = {"patches_per_image": 10, "random_state": SEED}
_METHODS = {
    "LC2I-L1": LC2IL1(**_SAMPLE),
    "I2C": I2C(**_SAMPLE),
    "I2C, relative": I2C(relative=True, **_SAMPLE),
}
_PHOTOS_AT_ONCE = 64


def run() -> None:
    (train, test), data, rows = official_split(), fingerprint(official_photos()), []
    for method, model in _METHODS.items():
        compute = partial(_figures, model, train, test)
        figures = finished_part(WORK / "official-voc-claim", (data, method), compute)
        rows.append(figures.assign(method=method))
    save("official-voc-claim", {"figures": pd.concat(rows)}, data)


def _figures(model: Any, train: Collection, test: Collection) -> pd.DataFrame:
    five = np.flatnonzero(np.isin(train.classes, FIVE_CLASSES))
    # A relative score is measured against all twenty classes.
    learned = np.arange(len(train.classes)) if getattr(model, "relative", False) else five
    train, bags, test_bags = with_classes(train, learned), *map(_FEATURES.transform, (train, test))
    with uncached():  # The distances would fill tens of gigabytes.
        model.fit(bags, train.labels, groups=train.groups, known=train.known)
        parts = progress(slices(len(test), _PHOTOS_AT_ONCE), "Photos")
        scores = np.vstack([model.decision_function(test_bags[part]) for part in parts])
    figures = overall_figures(with_classes(test, five), scores[:, np.isin(learned, five)], None)
    return figures.dropna().reset_index()

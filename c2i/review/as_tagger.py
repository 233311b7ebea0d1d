"""A review's models as one `Tagger`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from c2i.photos.decoding import photo_digest
from c2i.review.journal import History, Precision
from c2i.review.learning import TagModel
from c2i.review.library import Library
from c2i.tagger import Tagger
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.calibration import QUALITY
from c2i.tagger.model_file import Fitted
from c2i.tagger.sources import Source, contents, identified, remembered_photos
from c2i.tagger.stored_methods import exemplars_holding
from c2i.tagger.striking import Strike
from c2i.tagger.tagger import holding
from c2i.tagger.validation import Validation

UNCHECKED = "unchecked"


def as_tagger(
    library: Library,
    tags: Mapping[str, tuple[History, TagModel]],
    precisions: Mapping[str, Precision | None],
    strikes: list[Strike],
    random_state: int,
) -> Tagger:
    """Return a tagger that gives the same probabilities as these models, all of one index."""
    histories, models = zip(*tags.values(), strict=True)
    index = models[0].index
    names = sorted({name for own in histories for name in own.lessons if name in index.rows})
    places = {name: i for i, name in enumerate(names)}
    shown = {index.photos[row].name for model in models for row in model.kept.images}
    images = {name: library.patches(name) for name in sorted(shown)}

    classes = []
    for model in models:
        origins = [index.photos[row].name for row in model.kept.images]
        pairs = zip(origins, model.kept.patches, strict=True)
        descriptors = np.array([images[name].descriptors[patch] for name, patch in pairs])
        numbers = np.array([places[name] for name in origins])
        classes.append(replace(model.kept, descriptors=descriptors, images=numbers))
    biases = np.array([model.bias for model in models])
    exemplars = exemplars_holding(classes, biases, index.projection, random_state)

    paths = [library.folder / name for name in images]
    digests, everyone = list(map(photo_digest, paths)), range(len(paths))
    remembered = remembered_photos(paths, digests, list(images.values()), everyone)
    sources = [
        Source(library.folder / name, index.photos[index.rows[name]].shape, np.empty((0, 4)), b"")
        for name in names
    ]
    for name, source in zip(images, remembered, strict=True):
        sources[places[name]] = source
    sources = identified(sources, contents([source.path for source in sources]), library.folder)

    yeses = [{name for name, entry in own.lessons.items() if entry.answer} for own in histories]
    labels = np.array([[name in own for own in yeses] for name in names])
    rows = [_calibration(history, precisions[tag]) for tag, (history, _) in tags.items()]
    table = pd.DataFrame(rows, pd.Index(tags, name="class"))
    validation = Validation(table, np.full(labels.shape, np.nan), labels)
    method, network = ByPatches(library.features, exemplars), library.features.fingerprint()
    return holding(Fitted(method, network, list(tags), sources, validation, strikes), Tagger)


def _calibration(history: History, precision: Precision | None) -> dict[str, object]:
    """The answers are a biased sample, so the only figure that is stated is that of a check."""
    row = dict.fromkeys([*QUALITY, "checked"], np.nan) | {
        "photos": sum(bool(entry.answer) for entry in history.lessons.values()),
        "threshold": history.threshold,
        "flag": UNCHECKED,
        "slope": 1.0,
        "intercept": 0.0,
    }
    if precision:
        row |= {"precision": precision.value, "checked": precision.checked, "flag": ""}
    return row

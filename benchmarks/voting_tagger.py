"""The second paper's annotator as a tagger, beside the evidence model, on MSRC's own split."""

from itertools import product

import pandas as pd

from benchmarks.records import SEED, save
from c2i import Tagger, load_dataset
from c2i.experiments import split_photos
from c2i.photos.collection import fingerprint


def run() -> None:
    photos, rows = load_dataset("msrc"), []
    train, test = split_photos(photos)
    for features, model in product(("classic", "dinov2"), ("evidence", "cml")):
        tagger = Tagger(features=features, model=model, check_duplicates=False, random_state=SEED)
        tagger.fit(train).features_.transform(
            test
        )  # Tagging reads the cache, but does not fill it.
        result = tagger.evaluate(test)
        figures = {"map": result.map, "precision": result.precision, "recall": result.recall}
        rows.append({"features": features, "model": model, **figures})
    save("voting-tagger", {"rows": pd.DataFrame(rows)}, fingerprint(photos))

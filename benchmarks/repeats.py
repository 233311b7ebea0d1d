"""Does it matter if each training photo comes five times, as in a camera's bursts?"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection, Tagger, load_dataset
from c2i.photos.collection import fingerprint
from c2i_core.folds import stratified_folds
from c2i_core.scoring import mean_average_precision

TIMES = 5
_APART = "Five near copies, with grouping turned off"


def run() -> None:
    photos = load_dataset("msrc")
    halves = stratified_folds(photos.labels, 2, groups=photos.groups, random_state=SEED)[0]
    (train, test), data = (photos[half] for half in halves), fingerprint(photos)
    copies = train[np.arange(len(train)).repeat(TIMES)]
    with TemporaryDirectory() as folder:
        frames = _frames(copies, Path(folder))
        near = Collection(frames, train.classes, copies.labels)
        trainings = {
            "Each photo once": train,
            "Five exact copies": Collection(copies.paths, train.classes, copies.labels),
            "Five near copies, grouped by hand": Collection(
                frames, train.classes, copies.labels, groups=copies.groups
            ),
            "Five near copies, with the defaults": near,
            _APART: near,
        }
        rows = [
            finished_part(WORK / "repeats", (data, name), partial(_measured, name, part, test))
            for name, part in trainings.items()
        ]
    save("repeats", {"runs": pd.concat(rows)}, data)


def _frames(photos: Collection, folder: Path) -> list[Path]:
    """Each photo with up to 4 px cut from each side, 10% lighter or darker, and saved anew."""
    rng, paths = np.random.default_rng(SEED), [folder / f"{i}.jpg" for i in range(len(photos))]
    for source, path in zip(photos.paths, paths, strict=True):
        left, top, right, bottom = rng.integers(5, size=4).tolist()
        with Image.open(source) as photo:
            frame = photo.crop((left, top, photo.width - right, photo.height - bottom))
        ImageEnhance.Brightness(frame).enhance(rng.uniform(0.9, 1.1)).save(path, quality=85)
    return paths


def _measured(name: str, train: Collection, test: Collection) -> pd.DataFrame:
    tagger = Tagger(features="classic", check_duplicates=name != _APART, random_state=SEED)
    tagger.fit(train)
    row = {
        "training": name,
        "map": mean_average_precision(test.labels, tagger.scores(test)),
        "stated": tagger.quality()["average_precision"].mean(),
    }
    return pd.DataFrame([row])

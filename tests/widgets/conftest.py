import numpy as np
import pytest

from c2i import Collection
from c2i.datasets import Vectors
from c2i.experiments import AnnotationTask


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """The widgets save their settings beside the notebook."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_scenes(scenes, few_photos):
    """The first 36 scenes at half their size, with all their classes."""
    paths = [few_photos / path.name for path in scenes.paths[:36]]
    photos = Collection(paths, scenes.classes, scenes.labels[:36])
    photos.dataset = scenes.dataset  # It decides how `split_photos` splits them.
    return photos


@pytest.fixture(scope="session")
def task_of():
    """Makes an annotation task with no extraction: a photo's vector is its labels, with noise."""

    def vectors(photos, seed):
        rng = np.random.default_rng(seed)
        features = rng.normal(np.pad(photos.labels, ((0, 0), (0, 3))), 0.7)
        return Vectors(features, photos.classes, photos.labels, known=photos.known)

    return lambda train, test: AnnotationTask(
        train, test, vectors(train, 0), vectors(test, 1), 2, 0
    )

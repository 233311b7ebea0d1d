import os
from pathlib import Path

# tqdm reads this when it is imported, and the notebooks' kernels inherit it.
os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from c2i_core import Tagger, load_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """The tests start cold, and never touch the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("C2I_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("C2I_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def scenes(shared_cache):
    return load_dataset("scenes", n_images=60)


@pytest.fixture(scope="session")
def tagger(scenes):
    return Tagger().fit(scenes)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("C2I_DATA"):
        pytest.skip("C2I_DATA is not set")
    return Path(os.environ["C2I_DATA"])


@pytest.fixture
def make_photos(tmp_path):
    """Writes a different small noise image under each name, and returns the folder."""

    def make(*names):
        for i, name in enumerate(names):
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.random.default_rng(i).integers(0, 256, (30, 40, 3), "u1")).save(path)
        return tmp_path / "photos"

    return make


@pytest.fixture
def planted():
    """24 bags of noise; a bag of class k also holds a patch near that class's prototype."""
    rng = np.random.default_rng(0)
    labels = rng.random((24, 3)) < 0.4
    prototypes = 4 * rng.normal(size=(3, 5))
    bags = [
        np.vstack([rng.normal(size=(rng.integers(3, 9), 5)), rng.normal(prototypes[row], 0.2)])
        for row in labels
    ]
    return bags, labels

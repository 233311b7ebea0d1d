import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from PIL import Image

from c2i import Tagger, load_dataset
from tests.command_line import AWKWARD

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def own_kernels(tmp_path_factory):
    """Kernels start as quickly as the report's, and without the user's own startup files."""
    from c2i.report.executing import QUICK_START  # Most tests need neither papermill nor plots.

    folder = tmp_path_factory.mktemp("ipython")
    (startup := folder / "profile_default" / "startup").mkdir(parents=True)
    (startup / "quick.py").write_text(QUICK_START, "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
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
    return Tagger(features="classic").fit(scenes)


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


@pytest.fixture(scope="session")
def few_photos(scenes, tmp_path_factory):
    """A folder on which a notebook runs quickly: small scenes, four classes, one unknown label."""
    folder = tmp_path_factory.mktemp("few") / "holiday"
    folder.mkdir()
    names = [path.name for path in scenes.paths[:36]]
    for path in scenes.paths[:36]:
        with Image.open(path) as photo:
            photo.reduce(2).save(folder / path.name)
    labels = pd.DataFrame(scenes.labels[:36], names, scenes.classes, str)
    labels.loc[names[0], "brick"] = "?"
    labels[["brick", "cat", "grass", "photographer"]].to_csv(
        folder / "labels.csv", index_label="image"
    )
    return folder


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


@pytest.fixture(scope="session")
def awkward_folder(scenes, tmp_path_factory):
    """Awkward names for the folder and a class, a class of one, and a broken file."""
    folder = tmp_path_factory.mktemp("awkward") / "it's {mine}"
    folder.mkdir()
    rows = ["image,tags", "broken.jpg,rare"]
    for i, (path, row) in enumerate(zip(scenes.paths[:32], scenes.labels, strict=False)):
        shutil.copy(path, folder)
        rows.append(
            f"{path.name},{AWKWARD * int(row[0])};{'grass' * int(row[1])};{'rare' * (i == 0)}"
        )
    (folder / "labels.csv").write_text("\n".join(rows[:-1]), "utf-8")
    (folder / "broken.jpg").touch()
    return folder


@pytest.fixture
def library(scenes, tmp_path):
    """The scenes in a folder without labels, and a table of the truth by file name."""
    (folder := tmp_path / "library").mkdir()
    for path in scenes.paths:
        shutil.copy(path, folder)
    return folder, pd.DataFrame(scenes.labels, [path.name for path in scenes.paths], scenes.classes)

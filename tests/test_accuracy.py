"""Guards on accuracy. Each floor lies a little under the figure that it was set from."""

import numpy as np
import pytest

from c2i_core import compare, load_dataset, read_collection
from c2i_core.experiments.splits import quarter_split
from c2i_core.features import DenseSIFT
from c2i_core.models import C2I, I2C, LC2IL1, LC2IL1FS


def held_out_summary(photos, patches_per_image):
    models = {
        m.__name__: m(patches_per_image=patches_per_image) for m in (I2C, C2I, LC2IL1FS, LC2IL1)
    }
    bags, cv = DenseSIFT().transform(photos), [quarter_split(photos, 0)]
    return compare(models, bags, photos.labels, cv=cv, groups=photos.groups).summary


def test_scenes_tell_the_methods_apart():
    scores = held_out_summary(load_dataset("scenes"), 100)["map"]
    assert 0.83 < scores["LC2IL1"] < 0.95
    assert max(scores["I2C"], scores["C2I"]) + 0.2 < scores["LC2IL1FS"] < scores["LC2IL1"]


@pytest.fixture(scope="module")
def msrc(real_data):
    return load_dataset("msrc")


def test_msrc_has_the_published_counts(msrc):
    assert (msrc.labels.shape, msrc.labels.sum()) == ((591, 21), 1454)
    assert [(msrc.split == part).sum() for part in ("train", "validation", "test")] == [
        276,
        59,
        256,
    ]
    group = {path.stem: number for path, number in zip(msrc.paths, msrc.groups, strict=True)}
    assert (group["1_26_s"], group["1_27_s"]) == (group["9_10_s"], group["9_15_s"])
    assert len(set(msrc.groups)) == 589


def test_official_msrc_files_give_the_same_labels(msrc, real_data):
    folder = real_data / "format-samples" / "MSRC_ObjCategImageDatabase_v2"
    if not folder.exists():
        pytest.skip("there are no samples of the official archive")
    official, stems = read_collection(folder), [path.stem for path in msrc.paths]
    copies = msrc[[stems.index(path.stem) for path in official.paths]]
    assert len(official) == 4
    assert np.array_equal(official.labels, copies.labels)


def test_half_of_msrc(msrc):
    summary = held_out_summary(msrc[::2], 50)
    assert summary.loc["LC2IL1", "map"] > 0.47
    assert summary.loc["LC2IL1", "map"] > summary.loc["C2I", "map"] + 0.1
    assert summary.loc["LC2IL1", "kept"] < 0.0335

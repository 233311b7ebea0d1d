import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from c2i import Collection, load_dataset
from c2i.photos.collection import fingerprint
from c2i.photos.decoding import image_shape


def test_indexing_keeps_every_field_in_step():
    photos = Collection(
        "abc",
        ["x"],
        [[1], [1], [0]],
        known=[[1], [0], [1]],
        groups=["g", "h", "g"],
        split=list("tvt"),
    )
    for indices in [2, 1], slice(2, 0, -1):
        subset = photos[indices]
        assert [path.name for path in subset.paths] == ["c", "b"]
        assert not subset.labels.any()
        assert subset.known.ravel().tolist() == [True, False]
        assert (subset.groups.tolist(), subset.split.tolist()) == ([0, 1], ["t", "v"])
    assert [len(photos[i]) for i in (0, [], photos.split == "t")] == [1, 0, 2]


def test_scenes_are_seeded_and_say_that_they_are_synthetic(scenes, empty_cache):
    assert "synthetic" in scenes.name
    assert fingerprint(load_dataset("scenes", n_images=8)) == fingerprint(scenes[:8])
    assert fingerprint(load_dataset("scenes", n_images=8, random_state=1)) != fingerprint(
        scenes[:8]
    )


def test_scene_masks_follow_the_image_through_indexing(scenes):
    regions = scenes[[7, 3]].regions(1)
    assert [name in regions for name in scenes.classes] == scenes.labels[3].tolist()
    assert {mask.shape for mask in regions.values()} == {image_shape(scenes.paths[3])}


def test_scene_labels_co_occur():
    photos = load_dataset("scenes")
    stars, rocket = (photos.labels[:, photos.classes.index(name)] for name in ("stars", "rocket"))
    assert rocket[stars].mean() > 2 * rocket[~stars].mean()


def test_official_msrc_layout(tmp_path, monkeypatch):
    folder = tmp_path / "MSRC_ObjCategImageDatabase_v2"
    mask = np.zeros((4, 6, 3), np.uint8)
    mask[0, 0], mask[1], mask[2] = (0, 0, 128), (0, 128, 0), (128, 0, 128)  # Cow, grass, horse.
    for name in "Images/1_1_s.bmp", "GroundTruth/1_1_s_GT.bmp":
        (folder / name).parent.mkdir(parents=True)
        Image.fromarray(mask).save(folder / name)
    monkeypatch.setenv("C2I_DATA", str(tmp_path))
    photos = load_dataset("msrc")
    assert {name: mask.sum() for name, mask in photos.regions(0).items()} == {"grass": 6, "cow": 1}
    assert_array_equal(photos.labels[0], np.isin(photos.classes, ["grass", "cow"]))


def test_a_missing_or_misnamed_set_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("C2I_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="Unpack it there as msrc"):
        load_dataset("msrc", download=False)
    with pytest.raises(ValueError, match="choose from scenes, msrc"):
        load_dataset("mrsc")
    with pytest.raises(ValueError, match="no option 'size'"):
        load_dataset("scenes", size=3)

import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageEnhance

from c2i import Collection, Tagger, read_collection
from c2i.features import Classic
from c2i.models import Evidence


def test_by_folder(make_photos):
    folder = make_photos("a/1.png", "a/2.png", "a/b/3.png", "b/4.png", "x.png", "y.png")
    assert read_collection(folder, group_by="folder").groups.tolist() == [0, 0, 1, 2, 3, 4]


@pytest.mark.parametrize("heading", ["tags", "cat"])
def test_by_a_column_beside_the_group_column(make_photos, heading):
    folder = make_photos(*(f"{i}.png" for i in range(5)))
    rows = ["0,North.,,1", "1,north,g,0", "2,,g,1", "3,,,0", "4,,,1"]
    (folder / "tags.csv").write_text("\n".join([f"image,Site,group,{heading}", *rows]), "utf-8")
    photos = read_collection(folder, group_by="site")
    assert photos.groups.tolist() == [0, 0, 0, 1, 2]
    assert not any("Site" in text for text in photos.classes + photos.problems)
    with pytest.raises(ValueError, match=r"no column 'place'.*image, Site"):
        read_collection(folder, group_by="place")


def test_by_gaps_in_capture_time(make_photos):
    times = [
        "2024:01:01 00:00:20",
        "2023:12:31 23:59:30",
        "2024:01:01 00:01:20",
        "2024:01:01 00:02:21",
        "0000:00:00 00:00:00",
        None,
    ]
    folder = make_photos(*(f"{i}.jpg" for i in range(6)))
    with pytest.raises(ValueError, match="no photo records when"):
        read_collection(folder, group_by="time")
    for i, time in enumerate(times[:5]):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = "2025:06:01 12:00:00"  # When it was last edited.
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
        with Image.open(folder / f"{i}.jpg") as photo:
            photo.copy().save(folder / f"{i}.jpg", exif=exif)
    photos = read_collection(folder, group_by="time")
    assert photos.groups.tolist() == [0, 0, 0, 1, 2, 3]
    assert "No capture time, so not grouped by it: 4.jpg, 5.jpg." in photos.problems
    assert read_collection(folder, group_by="time", gap=55).groups.tolist() == [0, 0, 1, 2, 3, 4]


def test_a_resized_copy_is_grouped_unless_that_is_turned_off(scenes, tmp_path):
    for i, path in enumerate(scenes.paths):
        (tmp_path / str(i)).mkdir()
        with Image.open(path) as photo:
            photo.save(tmp_path / f"{i}/a.png")
    with Image.open(scenes.paths[7]) as photo:
        smaller = ImageEnhance.Brightness(photo.resize((140, 106))).enhance(0.8)
    smaller.save(tmp_path / "7/b.jpg", quality=60)
    photos = read_collection(tmp_path)
    assert "were grouped: 7/a.png ≈ 7/b.jpg." in photos.problems[-1]
    assert len(np.unique(photos.groups)) == 60
    assert len(np.unique(read_collection(tmp_path, group_by="none").groups)) == 61
    assert read_collection(tmp_path, group_by="folder").problems == ["No labels were found."]


def frame(scene, path, shift, seconds=None):
    """Save a part of a scene, moved by this share of its width, with a capture time if given."""
    exif = Image.Exif()
    if seconds is not None:
        time = datetime(2024, 1, 1) + timedelta(seconds=seconds)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %X}"
    with Image.open(scene) as photo:
        left, width = shift * photo.width, 0.76 * photo.width
        photo.resize((160, 160), box=(left, 0, left + width, photo.height)).save(path, exif=exif)


@pytest.mark.parametrize("is_timed", [True, False])
def test_bursts_with_random_labels_get_the_figures_of_chance(scenes, tmp_path, is_timed):
    rng, rows = np.random.default_rng(0), ["image,a,b,c,d,e,f"]
    for burst, has in enumerate(rng.random((40, 6)) < 0.5):
        for k in range(4):
            name = f"{burst:02}-{k}.jpg" if is_timed else f"{rng.integers(10**9)}.jpg"
            frame(
                scenes.paths[burst], tmp_path / name, 0.08 * k, 20 * burst + k if is_timed else None
            )
            rows.append(",".join([name, *map(str, has.astype(int))]))
    (tmp_path / "labels.csv").write_text("\n".join(rows), "utf-8")
    photos = read_collection(tmp_path)
    assert 40 <= len(set(photos.groups)) <= (40 if is_timed else 43)
    by_hand = Collection(photos.paths, photos.classes, photos.labels)
    apart = read_collection(tmp_path, group_by="none")
    *grouped, flattered = (
        Tagger(features=Classic(step=24), model=Evidence(n_candidates=500)).fit(own).quality()
        for own in (photos, by_hand, apart)
    )
    # One class's AP varies by about 0.1 with its labels, so the mean of six is compared.
    for stated in grouped:
        assert stated["average_precision"].mean() < 0.68
        assert stated["threshold"].count() <= 1
    assert flattered["average_precision"].mean() > 0.8
    assert flattered["threshold"].count() == 6


@pytest.mark.parametrize("pause", [5, 600, None])
def test_a_time_lapse_does_not_become_one_group(scenes, tmp_path, pause):
    for i in range(60):
        frame(scenes.paths[0], tmp_path / f"{i:02}.jpg", i / 1000, pause and pause * i)
    photos = read_collection(tmp_path)
    assert np.bincount(photos.groups).max() == {5: 8, 600: 1, None: 6}[pause]
    assert "too many or too far apart" in photos.problems[-1]


def test_different_photos_and_a_repeating_pattern_stay_apart(scenes, tmp_path):
    rng = np.random.default_rng(0)
    for i in range(12):
        stripes = np.arange(96) // 6 % 2 * 150 + rng.integers(100, size=(8, 96)).repeat(9, axis=0)
        Image.fromarray(stripes.astype(np.uint8)).save(tmp_path / f"{i}.png")
    for path in scenes.paths:
        shutil.copy(path, tmp_path)
    assert len(set(read_collection(tmp_path).groups)) == 72

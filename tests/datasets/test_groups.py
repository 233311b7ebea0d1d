import numpy as np
import pytest
from PIL import ExifTags, Image, ImageEnhance

from c2i import read_collection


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


def test_near_duplicates_are_named_until_they_are_grouped(scenes, tmp_path):
    for i, path in enumerate(scenes.paths):
        (tmp_path / str(i)).mkdir()
        with Image.open(path) as photo:
            photo.save(tmp_path / f"{i}/a.png")
    with Image.open(scenes.paths[7]) as photo:
        smaller = ImageEnhance.Brightness(photo.resize((140, 106))).enhance(0.8)
    smaller.save(tmp_path / "7/b.jpg", quality=60)
    photos = read_collection(tmp_path)
    assert "not in one group: 7/a.png ≈ 7/b.jpg. " in photos.problems[-1]
    assert len(np.unique(photos.groups)) == 61
    assert read_collection(tmp_path, group_by="folder").problems == ["No labels were found."]

import shutil

import pytest
from PIL import Image

from tests.exiftool import exiftool

CAMERA = "-DateTimeOriginal=2019:05:04 10:00:00", "-GPSLatitude=48.5", "-GPSLatitudeRef=N"
CAMERA += "-GPSLongitude=2.25", "-GPSLongitudeRef=E"
OWNERS = {
    "xmp.jpg": [
        *("-XMP:Rating=4", "-XMP:Title=Été", "-XMP:Description=By the river", "-XMP:Label=Red"),
        *("-XMP:Creator=Owner", "-XMP:Rights=Mine", "-XMP:Subject=Paris"),
        "-XMP:HierarchicalSubject=Places|Paris",
    ],
    "older.jpg": [
        *("-EXIF:Artist=Owner", "-EXIF:Copyright=Mine", "-EXIF:Orientation#=3"),
        *(
            "-IPTC:Caption-Abstract=A caption",
            "-IPTC:Keywords=mill",
            "-IPTC:By-line=Owner",
            "-IPTC:CopyrightNotice=Mine",
        ),
    ],
    "plain.jpg": [],
}


@pytest.fixture
def owned(scenes, tagger, tmp_path):
    """A folder of photos with an owner's metadata, an untouched copy of it, and a model's file."""
    (folder := tmp_path / "photos").mkdir()
    tagged = [path for path, tags in zip(scenes.paths, tagger.tag(scenes), strict=True) if tags[1:]]
    for path, (name, fields) in zip(tagged, OWNERS.items(), strict=False):
        with Image.open(path) as photo:
            photo.save(folder / name, quality=95)
        exiftool("-overwrite_original", *CAMERA, *fields, folder / name)
    tagger.save(tmp_path / "model.c2i")
    return folder, shutil.copytree(folder, tmp_path / "control"), tmp_path / "model.c2i"

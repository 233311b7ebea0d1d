"""Round trips through real digiKam. What it shows is compared with what it shows without c2i."""

import json

import pytest

from c2i import read_collection
from tests.command_line import c2i
from tests.exiftool import exiftool
from tests.label_files import tags_of
from tests.managers.digikam import ADD_TAG, BOTH, PHOTO, REREAD, Digikam
from tests.managers.showing import machine_tags, owners_part, predicted

pytestmark = pytest.mark.digikam
RATE = "ctrl+2"


def texts_in(folder):
    """Every text of the owner's within the photos' files, whichever kind of metadata holds it."""
    names = "Title Description Caption-Abstract Creator Artist Rights Copyright DateTimeOriginal"
    options = [f"-{name}" for name in [*names.split(), "GPSLatitude", "Orientation", "Label"]]
    found = json.loads(exiftool("-json", "-G1", "-a", *options, *sorted(folder.glob("*.jpg"))))
    return [{pair for pair in own.items() if pair[0] != "SourceFile"} for own in found]


@pytest.mark.parametrize(("option", "writes"), [("--xmp", BOTH), ("--embed", PHOTO)])
def test_import_tag_edit_tag_again_and_untag(owned, tmp_path, option, writes):
    folder, control, model = owned
    texts = texts_in(folder)
    digikam, without = Digikam(tmp_path / "a", folder, writes), Digikam(tmp_path / "b", control)
    tag = "tag", model, folder, option, "--out", tmp_path / "predicted.csv"
    for library in digikam, without:
        library.run()
    assert (3, "Été") in without.shows()["xmp.jpg"]["texts"]

    assert "digiKam: select the photos" in c2i(*tag).output
    digikam.run(*REREAD)
    given = predicted(tmp_path / "predicted.csv")
    assert machine_tags(digikam) == given
    assert owners_part(digikam) == without.shows()

    for library in digikam, without:
        library.run(RATE, *ADD_TAG)
    assert all("Ann" in photo["tags"] for photo in without.shows().values())
    assert all(old <= new for old, new in zip(texts, texts_in(folder), strict=True))
    assert "0 tags added, 0 removed" in c2i(*tag).output
    assert tags_of(read_collection(folder)) == tags_of(read_collection(control))

    # digiKam has copied the tags into the photos, also where c2i wrote only sidecars.
    assert "still inside 3 photos" in c2i("untag", folder).output
    assert c2i("untag", folder, "--embed").exit_code == 0
    (fresh := Digikam(tmp_path / "c", folder)).run()
    assert fresh.shows() == without.shows()
    assert tags_of(read_collection(folder)) == tags_of(read_collection(control))
    assert all(old <= new for old, new in zip(texts, texts_in(folder), strict=True))
    left = exiftool("-a", "-b", "-XMP:all", "-IPTC:all", "-XPKeywords", folder)
    assert not any(word in left for word in ["c2i", *set().union(*given.values())])

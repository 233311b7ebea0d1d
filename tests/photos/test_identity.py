"""A folder that is read again decodes only what has changed."""

import os
import shutil
import time

import pytest
from PIL import Image

from c2i import Tagger, read_collection
from c2i.photos import identity, index


@pytest.fixture(params=["settled", "just written"])
def decoded(request, monkeypatch, empty_cache):
    """The names of the photos that scans decode. Only settled files are known by their dates."""
    now, hours = time.time_ns, 1 if request.param == "settled" else -1
    monkeypatch.setattr(time, "time_ns", lambda: now() + hours * 3600 * 10**9)
    names, decode = [], index.decoding
    monkeypatch.setattr(index, "decoding", lambda p, c: names.append(p.name) or decode(p, c))
    return names


def facts(photos):
    return photos.paths, photos.groups.tolist(), photos.skipped, photos.problems


def test_only_new_content_is_decoded(make_photos, decoded):
    folder = make_photos("a.png", "b.png", "deep/a.png", "é.png")
    shutil.copy(folder / "a.png", folder / "copy.png")
    Image.new("RGB", (40, 30)).save(folder / "blank.png")
    first = facts(read_collection(folder))
    assert len(decoded) in (5, 6)  # Another thread may have the copy before it is indexed.
    decoded.clear()
    assert facts(read_collection(folder)) == first
    (folder / "b.png").rename(folder / "renamed.png")
    Image.new("RGB", (40, 30), "red").save(folder / "new.png")
    assert len(read_collection(folder)) == 7
    assert decoded == ["new.png"]


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(make_photos, decoded):
    folder = make_photos("a.bmp", "b.bmp", "c.bmp")
    assert len(set(read_collection(folder).groups)) == 3
    time.sleep(0.05)  # Past a tick of the file system's clock.
    for name, content in [("b.bmp", (folder / "a.bmp").read_bytes()), ("c.bmp", None)]:
        before = (folder / name).stat()
        (folder / name).write_bytes(content or bytes(before.st_size))
        os.utime(folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    photos = read_collection(folder)
    assert (len(set(photos.groups)), list(photos.skipped)) == (1, ["c.bmp"])


def test_a_photo_that_changes_while_it_is_read_is_never_mistaken(make_photos, decoded, monkeypatch):
    folder = make_photos("a.bmp", "b.bmp")
    a, b = sorted(folder.iterdir())
    original, stream = b.read_bytes(), index.photo_stream
    time.sleep(0.05)  # Past a tick of the file system's clock.
    with monkeypatch.context() as patch:
        patch.setattr(index, "photo_stream", lambda _: stream(shutil.copy(a, b)))
        identity.identify([b], "")
    assert len(set(read_collection(folder).groups)) == 1
    b.write_bytes(original)
    assert len(set(read_collection(folder).groups)) == 2


def test_a_damaged_or_unwritable_cache_changes_nothing(make_photos, empty_cache):
    folder = make_photos("a.png", "b.png")
    expected = facts(read_collection(folder))
    for pattern in "scans/*", "*.segment", "*.sqlite":
        for entry in list(empty_cache.rglob(pattern)):
            entry.write_bytes(entry.read_bytes()[:100])
        assert facts(read_collection(folder)) == expected
    shutil.rmtree(empty_cache)
    empty_cache.touch()
    assert facts(read_collection(folder)) == expected


def test_training_again_decodes_no_photo(few_photos, monkeypatch):
    def train():
        return Tagger(features="classic", calibrate=False).fit(read_collection(few_photos))

    expected = train().kept_patches("cat")[0].pixels()
    monkeypatch.setattr("PIL.PngImagePlugin.PngImageFile.load", None)
    assert (train().kept_patches("cat")[0].pixels() == expected).all()

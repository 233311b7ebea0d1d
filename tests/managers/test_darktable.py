"""Round trips through real darktable. What it shows is compared with what it shows without c2i."""

import pytest

from c2i import read_collection
from c2i.xmp.changes import NewTags
from c2i.xmp.writer import TagWriter
from tests.command_line import c2i
from tests.exiftool import exiftool
from tests.label_files import tags_of
from tests.managers.darktable import Darktable
from tests.managers.showing import machine_tags, owners_part, predicted

pytestmark = pytest.mark.darktable
EDITS = "rate('older.jpg', 5) tag('xmp.jpg', 'People|Ann') rate('xmp.jpg', 3)"


def write(photo, machine, answered=(), withdrawn=()):
    writer = TagWriter("auto")
    writer.write(photo, NewTags(machine, answered, withdrawn))
    return writer.summary


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_import_tag_edit_tag_again_and_untag(owned, tmp_path, is_imported_first):
    folder, control, model = owned
    photos = {path: path.read_bytes() for path in folder.iterdir()}
    darktable, without = Darktable(tmp_path / "a"), Darktable(tmp_path / "b")
    tag = "tag", model, folder, "--xmp", "--out", tmp_path / "predicted.csv"
    without.read(control)
    assert without.shows()["xmp.jpg"]["title"] == "Été"
    if is_imported_first:
        darktable.read(folder)

    assert "darktable: import the folder again" in c2i(*tag).output
    darktable.read(folder)
    given = predicted(tmp_path / "predicted.csv")
    assert machine_tags(darktable) == given
    assert owners_part(darktable) == without.shows()

    wrong = given["xmp.jpg"].pop()
    darktable.run(f"untag('xmp.jpg', 'c2i|{wrong}') {EDITS}")
    without.run(EDITS)
    assert "Left out 1 tag that you had removed" in c2i(*tag).output
    darktable.read(folder)
    assert machine_tags(darktable) == given
    assert owners_part(darktable) == without.shows()
    assert "Changed 0 files" in c2i(*tag).output
    assert tags_of(read_collection(folder)) == tags_of(read_collection(control))

    assert c2i("untag", folder).exit_code == 0
    fresh = Darktable(tmp_path / "c")
    for library in darktable, fresh:
        library.read(folder)
        assert library.shows() == without.shows()
    assert not any(b"c2i" in path.read_bytes() for path in folder.iterdir())
    assert all(path.read_bytes() == content for path, content in photos.items())


def test_a_tag_that_it_never_read_is_not_one_that_the_owner_removed(owned, tmp_path):
    folder, darktable = owned[0], Darktable(tmp_path / "a")
    unread, removed = folder / "xmp.jpg", folder / "plain.jpg"
    darktable.read(folder)
    write(removed, ["dog"])
    darktable.read(folder)
    write(unread, ["cat"])
    write(unread, ["dog"], ["sofa"])
    darktable.run("rate('xmp.jpg', 2) untag('plain.jpg', 'c2i|dog') rate('plain.jpg', 2)")
    assert "overwritten 1 sidecar unread" in write(unread, ["dog"], ["sofa"])
    assert "that you had removed" in write(removed, ["dog"])
    darktable.read(folder)
    assert machine_tags(darktable) == {"xmp.jpg": {"dog"}, "plain.jpg": set(), "older.jpg": set()}
    assert owners_part(darktable)["xmp.jpg"]["tags"] == {"Places|Paris", "sofa"}

    # Nor is a withdrawn answer that it writes back the owner's keyword.
    write(unread, ["dog"], withdrawn=["sofa"])
    darktable.run("rate('xmp.jpg', 3)")
    assert tags_of(read_collection(folder))["xmp.jpg"] == {"Paris", "Places"}
    write(unread, ["dog"])
    darktable.read(folder)
    assert owners_part(darktable)["xmp.jpg"]["tags"] == {"Places|Paris"}


def test_a_machine_tag_in_a_short_sidecar_does_not_become_the_owners(owned, tmp_path):
    folder, darktable = owned[0], Darktable(tmp_path / "a")
    exiftool("-Subject=mill", folder / "plain.xmp")
    write(folder / "plain.jpg", ["cat", "dog"])
    darktable.read(folder)
    assert "dog" in darktable.shows()["plain.jpg"]["tags"]  # This is what c2i must allow for.
    assert tags_of(read_collection(folder))["plain.jpg"] == {"mill"}
    for step in (lambda: write(folder / "plain.jpg", ["dog"])), lambda: c2i("untag", folder):
        step()
        darktable.run("rate('plain.jpg', 2)")  # Without reading it again.
        assert tags_of(read_collection(folder))["plain.jpg"] == {"mill"}
    c2i("untag", folder)
    darktable.read(folder)
    assert darktable.shows()["plain.jpg"]["tags"] == {"mill"}


def test_the_owners_own_keyword_beside_a_machine_tag_stays(owned, tmp_path):
    folder, darktable = owned[0], Darktable(tmp_path / "a")
    TagWriter(None, embed=True).write(folder / "plain.jpg", NewTags(["dog"]))
    write(folder / "older.jpg", [], ["sofa"])
    darktable.read(folder, "tag('plain.jpg', 'dog') rate('plain.jpg', 2)")
    write(folder / "older.jpg", [], withdrawn=["sofa"])
    darktable.run("rate('older.jpg', 2)")  # It writes the withdrawn answer back.
    assert tags_of(read_collection(folder))["older.jpg"] == {"mill"}
    c2i("untag", folder, "--embed")
    darktable.read(folder)
    shown = darktable.shows()
    assert (shown["plain.jpg"]["tags"], shown["older.jpg"]["tags"]) == ({"dog"}, {"mill"})

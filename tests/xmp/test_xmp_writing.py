import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c2i.photos.decoding import load_image
from c2i.xmp.changes import NewTags
from c2i.xmp.marks import owners_keywords, owners_lists
from c2i.xmp.packet import DIGIKAM, FLAT, LIGHTROOM, Packet
from c2i.xmp.writer import TagWriter
from tests.command_line import c2i
from tests.exiftool import LISTS, exiftool, keyword_lists, metadata, needs_exiftool
from tests.xmp.xmp_files import contents, sidecar, trained_on, write

AWKWARD = ["R&D <1>", "猫"]
DARKTABLE = """<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <!-- A comment. -->
  <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/" xmlns:dc="http://purl.org/dc/elements/1.1/" rdf:about="" xmp:Rating="4" darktable:notes="two&#10;lines">
   <darktable:history>
    <rdf:Seq>
     <rdf:li darktable:operation="exposure" darktable:params="0000a0"/>
    </rdf:Seq>
   </darktable:history>
   <dc:subject>
    <rdf:Bag>
     <rdf:li>beach</rdf:li>
    </rdf:Bag>
   </dc:subject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""  # noqa: E501


@pytest.fixture
def photo(make_photos):
    return make_photos("a.jpg", "b.jpg") / "a.jpg"


@needs_exiftool
@pytest.mark.parametrize(("style", "name"), [("long", "a.jpg.xmp"), ("short", "a.xmp")])
def test_exiftool_reads_the_three_lists_and_untag_leaves_no_trace(photo, style, name):
    before = contents(photo.parent)
    write(photo, [*AWKWARD, "AC/DC"], style=style)
    assert keyword_lists(photo.with_name(name)) == [
        ["AC/DC", *AWKWARD],
        ["c2i|AC/DC", "c2i|R&D <1>", "c2i|猫"],
        ["c2i/AC\N{DIVISION SLASH}DC", "c2i/R&D <1>", "c2i/猫"],
    ]
    assert "OK" in exiftool("-validate", photo.with_name(name))
    assert trained_on(photo) is None
    assert "3 removed" in c2i("untag", photo.parent).output
    assert contents(photo.parent) == before


@needs_exiftool
def test_all_else_in_a_sidecar_stays_and_comes_back_byte_for_byte(photo):
    sidecar(photo).write_text(DARKTABLE, "utf-8")
    before = metadata(sidecar(photo))
    write(photo, ["dog", "Beach"])
    after = metadata(sidecar(photo))
    assert {name: after[name] for name in before} == before | {"XMP-dc:Subject": ["beach", "dog"]}
    # Immich reads only the first list that it finds, so each must have the owner's keyword.
    assert keyword_lists(sidecar(photo))[1:] == [["beach", "c2i|dog"], ["beach", "c2i/dog"]]
    assert trained_on(photo) == ["beach"]
    c2i("untag", photo)
    assert sidecar(photo).read_text("utf-8").splitlines()[1:] == DARKTABLE.splitlines()[1:]


@needs_exiftool
@pytest.mark.parametrize("kind", ["XMP:Subject", "IPTC:Keywords", "XPKeywords"])
def test_a_photos_own_keywords_stay_visible_and_current(photo, kind):
    exiftool("-overwrite_original", f"-{kind}=beach", photo)
    write(photo, ["dog"])
    assert [own[0] for own in keyword_lists(sidecar(photo))] == ["beach"] * 3
    exiftool("-overwrite_original", f"-{kind}=alps", photo)
    assert trained_on(photo) == ["alps"]
    write(photo, ["dog"])
    assert keyword_lists(sidecar(photo))[0] == ["alps", "dog"]
    c2i("untag", photo)
    assert not sidecar(photo).exists()


@needs_exiftool
def test_what_the_owner_does_in_a_manager_wins(photo):
    write(photo, ["cat", "dog", "sofa"])
    # As digiKam does: cat is removed, dog is moved out of c2i, and lake is new.
    edits = ["-Subject-=cat", "-TagsList-=c2i/cat", "-TagsList-=c2i/dog", "-TagsList+=dog"]
    exiftool("-overwrite_original", *edits, "-TagsList+=lake", "-Subject+=lake", sidecar(photo))
    assert trained_on(photo) == ["dog", "lake"]
    for _ in range(2):
        assert "that you had removed" in write(photo, ["cat", "dog", "tree"])
        assert keyword_lists(sidecar(photo))[::2] == [
            ["dog", "lake", "tree"],
            ["c2i/tree", "dog", "lake"],
        ]
    c2i("untag", photo)
    assert keyword_lists(sidecar(photo))[::2] == [["dog", "lake"]] * 2


@needs_exiftool
def test_the_parent_marks_a_tag_where_the_notes_are_lost(photo):
    words = "-Subject=c2i", "-Subject=dog", "-HierarchicalSubject=c2i|dog", "-Rating=2"
    exiftool(*words, sidecar(photo))
    assert trained_on(photo) is None
    c2i("untag", photo)
    assert keyword_lists(sidecar(photo)) == [[], [], []]
    assert metadata(sidecar(photo))["XMP-xmp:Rating"] == 2


@needs_exiftool
def test_answered_tags_are_plain_keywords_that_untag_keeps(photo):
    write(photo, ["cat"], ["dog"])
    c2i("untag", photo)
    assert keyword_lists(sidecar(photo)) == [["dog"]] * 3
    write(photo, ["cat"])  # Without the table, the answers stand.
    assert keyword_lists(sidecar(photo))[0] == ["cat", "dog"]
    c2i("untag", photo, "--all")
    assert not sidecar(photo).exists()


@needs_exiftool
@pytest.mark.parametrize("name", ["a.jpg", "猫 -1%d.png", "a.tif", "a.webp"])
def test_embedding_keeps_the_pixels_and_the_owners_keywords(make_photos, name):
    photo = make_photos(name) / name
    exiftool("-overwrite_original", "-XMP:Subject=beach", "-XMP:Rating=3", photo)
    pixels, before = load_image(photo), metadata(photo)
    write(photo, [*AWKWARD, "<a", "007"], style=None, embed=True)
    assert keyword_lists(photo)[1] == ["beach", "c2i|007", "c2i|<a", "c2i|R&D <1>", "c2i|猫"]
    assert trained_on(photo) == ["beach"]
    tagged = photo.read_bytes()
    c2i("untag", photo)
    assert photo.read_bytes() == tagged
    c2i("untag", photo, "--embed")
    assert metadata(photo) == before
    assert np.array_equal(load_image(photo), pixels)
    assert [path.name for path in photo.parent.iterdir()] == [name]


@needs_exiftool
def test_a_machine_tag_that_is_copied_to_iptc_is_still_no_label(photo):
    write(photo, ["dog"], style=None, embed=True)
    exiftool("-overwrite_original", "-IPTC:Keywords<XMP:Subject", photo)
    assert trained_on(photo) is None


@needs_exiftool
def test_a_copied_keyword_that_the_owner_removes_stays_away(photo):
    exiftool("-overwrite_original", "-XMP:Subject=wrong", photo)
    write(photo, ["dog"])
    exiftool("-overwrite_original", *(f"-{name}-=wrong" for name in LISTS), sidecar(photo))
    write(photo, ["dog"])
    assert keyword_lists(sidecar(photo))[0] == ["dog"]


def test_embedding_without_exiftool_is_refused(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="needs exiftool"):
        TagWriter(None, embed=True)


@pytest.mark.parametrize(
    "content", [b"", b"<x:xmpmeta", b"<notes/>", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>']
)
def test_a_damaged_sidecar_is_named_and_left_alone(photo, content):
    sidecar(photo).write_bytes(content)
    with pytest.warns(UserWarning, match=r"a\.jpg\.xmp: left alone"):
        assert "Left 1 file alone" in write(photo, ["dog"])
    assert sidecar(photo).read_bytes() == content


def test_a_failed_write_leaves_the_sidecar_whole(photo, monkeypatch):
    sidecar(photo).write_text(DARKTABLE, "utf-8")
    before = contents(photo.parent)

    def fail(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("pathlib.Path.replace", fail)
    with pytest.warns(UserWarning, match="left alone"):
        write(photo, ["dog"])
    assert contents(photo.parent) == before


def test_short_names_are_not_shared_between_photos(make_photos):
    photo = make_photos("a.jpg", "a.png") / "a.jpg"
    photo.with_suffix(".xmp").write_text(DARKTABLE, "utf-8")
    with pytest.warns(UserWarning, match="several photos would share it"):
        write(photo, ["dog"], style="short")
    write(photo, ["dog"])
    assert photo.with_suffix(".xmp").read_text("utf-8") == DARKTABLE
    assert Packet(sidecar(photo).read_bytes()).fields[FLAT] == ["beach", "dog"]


def test_a_rerun_replaces_the_tags_in_both_styles_and_then_changes_nothing(photo):
    write(photo, ["cat"], style="short")
    write(photo, ["dog"], style="long")
    for file in sidecar(photo), photo.with_suffix(".xmp"):
        assert Packet(file.read_bytes()).fields[FLAT] == ["dog"]
    assert write(photo, ["dog"]).startswith("Changed 0 files")


words = st.lists(st.sampled_from(["a", "A", "b", "c", "d/e", "f|g", "猫"]), max_size=3, unique=True)
lists = st.dictionaries(st.sampled_from([FLAT, LIGHTROOM, DIGIKAM]), words)


@given(lists, lists, st.lists(st.tuples(words, words), min_size=1, max_size=3))
def test_no_series_of_writes_changes_the_owners_part(own, hidden, runs):
    packet = Packet()
    packet.update(own)
    for machine, answered in runs:
        packet.update(NewTags(machine, answered).applied_to(packet.fields, hidden))
        packet = Packet(packet.to_bytes())
        assert owners_lists(packet.fields) == own
        assert owners_keywords(packet.fields) == owners_keywords(own)
    assert NewTags(reviewed=None, keeps_removals=False).applied_to(packet.fields, hidden) == own

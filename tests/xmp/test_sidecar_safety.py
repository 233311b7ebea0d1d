"""A sidecar never hides, loses or overwrites what is the owner's. exiftool is the witness."""

import pytest

from c2i.xmp import sidecars
from c2i.xmp.packet import Packet
from tests.command_line import c2i
from tests.exiftool import exiftool, keyword_lists, metadata, needs_exiftool
from tests.xmp.xmp_files import contents, sidecar, trained_on, write

pytestmark = needs_exiftool
DESCRIBED = {"XMP-xmp:Rating": 4, "XMP-dc:Title": "Été", "XMP-dc:Rights": "Mine"}


@pytest.fixture
def photo(make_photos):
    return make_photos("a.jpg", "b.jpg") / "a.jpg"


def edit(file, *assignments):
    exiftool(*["-overwrite_original"] * file.exists(), *assignments, file)


def describe(file):
    edit(file, *(f"-{name}={value}" for name, value in DESCRIBED.items()))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "avif", "heic"])
def test_a_new_sidecar_starts_with_the_photos_metadata_and_follows_it(make_photos, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    photo = make_photos(f"a.{suffix}") / f"a.{suffix}"
    describe(photo)
    edit(photo, "-EXIF:Artist=Zoë", "-EXIF:Copyright=Older", "-XMP:GPSLatitude=48.5")
    write(photo, ["dog"])
    found = metadata(sidecar(photo))
    assert DESCRIBED.items() <= found.items()
    assert "XMP-exif:GPSLatitude" in found
    assert found.get("XMP-dc:Creator") == (None if suffix == "gif" else ["Zoë"])
    assert write(photo, ["dog"]).startswith("Changed 0")
    edit(photo, "-XMP:Rating=1")
    write(photo, ["dog"])
    assert metadata(sidecar(photo))["XMP-xmp:Rating"] == 1
    c2i("untag", photo)
    assert list(contents(photo.parent)) == [photo.name]


def test_iptc_and_exif_in_an_old_encoding_are_carried_over(photo):
    edit(photo, "-IPTC:City=Köln", "-IPTC:ObjectName=Dom", "-Artist=ZoX", "-EXIF:UserComment=")
    photo.write_bytes(photo.read_bytes().replace(b"ZoX", b"Zo\xeb"))
    write(photo, ["dog"])
    expected = {"XMP-photoshop:City": "Köln", "XMP-dc:Title": "Dom", "XMP-dc:Creator": ["Zoë"]}
    assert expected.items() <= metadata(sidecar(photo)).items()


def test_a_sidecar_that_another_program_has_changed_is_the_owners(photo):
    describe(photo)
    edit(photo, "-Subject=Paris", "-HierarchicalSubject=Places|Paris")
    write(photo, ["dog"])
    edit(sidecar(photo), "-Rating=2", "-Title=")
    write(photo, ["cat"])
    c2i("untag", photo)
    found = metadata(sidecar(photo))
    assert (found["XMP-xmp:Rating"], found.get("XMP-dc:Title")) == (2, None)
    assert keyword_lists(sidecar(photo))[:2] == [["Paris"], ["Places|Paris"]]


def test_added_parent_levels_do_not_flatten_the_owners_keywords(photo):
    edit(photo, "-Subject=Paris", "-HierarchicalSubject=Places|Paris")
    write(photo, ["dog"])
    edit(sidecar(photo), "-Subject+=Places", "-Subject+=c2i")
    write(photo, ["cat"])
    assert keyword_lists(sidecar(photo))[1:] == [
        ["Places|Paris", "c2i|cat"],
        ["Places/Paris", "c2i/cat"],
    ]
    c2i("untag", photo)
    assert keyword_lists(sidecar(photo))[:2] == [["Paris", "Places"], ["Places|Paris"]]


def test_a_long_sidecar_holds_the_short_one_that_it_outranks(make_photos):
    photo = make_photos("a.jpg", "a.png") / "a.jpg"
    edit(photo, "-Rating=1", "-XMP:Creator=Owner")
    describe(short := photo.with_suffix(".xmp"))
    write(photo, ["dog"])
    assert (DESCRIBED | {"XMP-dc:Creator": ["Owner"]}).items() <= metadata(sidecar(photo)).items()
    edit(short, "-SidecarForExtension=PNG")
    write(photo, ["dog"])
    assert metadata(sidecar(photo))["XMP-xmp:Rating"] == 1


def test_a_raw_files_sidecar_holds_its_own_metadata_and_not_the_jpegs(make_photos):
    photo = make_photos("a.jpg", "a.tif") / "a.jpg"
    edit(photo, "-Subject=for print", "-Rating=1")
    edit(photo.with_suffix(".tif"), "-Subject=raw", "-Rating=5")
    photo.with_suffix(".tif").rename(photo.with_suffix(".NEF"))
    write(photo, ["dog"], style="short")
    assert keyword_lists(photo.with_suffix(".xmp"))[0] == ["dog", "raw"]
    assert metadata(photo.with_suffix(".xmp"))["XMP-xmp:Rating"] == 5
    write(photo, ["dog"], style="long")
    assert keyword_lists(sidecar(photo))[0] == ["dog", "for print"]
    assert metadata(sidecar(photo))["XMP-xmp:Rating"] == 1


def test_the_three_lists_agree_and_a_slash_starts_no_level(photo):
    edit(photo, "-Subject=draft", "-HierarchicalSubject=draft")
    edit(sidecar(photo), "-Subject=24/7 shop", "-HierarchicalSubject=Places|24/7 shop")
    write(photo, ["dog"])
    assert keyword_lists(sidecar(photo))[2] == ["Places/24\N{DIVISION SLASH}7 shop", "c2i/dog"]
    assert trained_on(photo) == ["24/7 shop"]


@pytest.mark.parametrize("is_embedded", [False, True])
def test_untag_takes_the_tags_out_of_every_list_that_a_manager_copied_them_to(photo, is_embedded):
    file = photo if is_embedded else sidecar(photo)
    edit(file, "-XMP:Subject=R&D")
    write(photo, ["dog"], style=None if is_embedded else "auto", embed=is_embedded)
    own = '<Category Assigned="1">R&D</Category>'
    marked = '<Category Assigned="0">c2i<Category Assigned="1">dog</Category></Category>'
    edit(
        file,
        *("-LastKeywordXMP=R&D", "-LastKeywordXMP=c2i/dog"),
        *("-XMP-mediapro:CatalogSets=R&D", "-XMP-mediapro:CatalogSets=c2i|dog"),
        f"-XMP-acdsee:Categories=<Categories>{marked}{own}</Categories>",
        *["-IPTC:Keywords=R&D", "-IPTC:Keywords=dog", "-XPKeywords=R&D;dog"] * is_embedded,
    )
    assert c2i("untag", photo, "--embed").exit_code == 0
    assert trained_on(photo) == ["R&D"]
    lines = exiftool("-a", "-s3", "-XMP:all", "-IPTC:Keywords", "-XPKeywords", file).splitlines()
    assert not any("dog" in line or "c2i" in line for line in lines)
    assert f"<Categories>{own}</Categories>" in lines
    assert lines.count("R&D") == (7 if is_embedded else 5)


@pytest.mark.parametrize("exists", [False, True])
def test_an_edit_that_is_saved_during_the_write_is_kept(photo, monkeypatch, exists):
    if exists:
        edit(sidecar(photo), "-Rating=1")
    edits, to_bytes = ["-Rating=5"], Packet.to_bytes

    def interrupted(packet):
        if edits:
            edit(sidecar(photo), edits.pop())
        return to_bytes(packet)

    monkeypatch.setattr(sidecars.Packet, "to_bytes", interrupted)
    write(photo, ["dog"])
    assert metadata(sidecar(photo))["XMP-xmp:Rating"] == 5
    assert keyword_lists(sidecar(photo))[0] == ["dog"]


def test_a_failed_write_exits_with_1(photo, tagger, tmp_path):
    tagger.save(tmp_path / "m.c2i")
    sidecar(photo).write_text("<x:xmpmeta", "utf-8")
    tag = "tag", tmp_path / "m.c2i", photo.parent, "--xmp", "--out", tmp_path / "p.csv"
    assert [c2i(*tag).exit_code, c2i("untag", photo.parent).exit_code] == [1, 1]


def test_nothing_is_written_in_another_programs_library(make_photos, tagger, tmp_path):
    folder = make_photos(
        "loose.jpg", "My.photoslibrary/originals/a.jpg", "P.cocatalog/Originals/b.jpg"
    )
    (folder / "linked").symlink_to(package := folder / "My.photoslibrary" / "originals")
    tagger.save(tmp_path / "m.c2i")
    before = contents(package)
    tag = "tag", tmp_path / "m.c2i", "--xmp", "--embed", "--min-probability", 0, "--out"
    result = c2i(*tag, tmp_path / "p.csv", folder)
    assert (result.exit_code, "Skipped 3 files inside" in result.output) == (0, True)
    assert [path.name for path in folder.rglob("*.xmp")] == ["loose.jpg.xmp"]
    assert c2i(*tag, tmp_path / "p.csv", package).exit_code == 1
    assert "another program keeps" in c2i(*tag, package / "p.csv", folder).output
    assert contents(package) == before

"""Decoding and XML parsing, through each reader that uses them."""

import json

import pytest

from c2i import read_collection
from c2i.datasets import read_vectors
from c2i.runtime.text import parse_xml, read_text_file
from tests.label_files import WRITERS, cells, coco, voc, write, xmp


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("tag", ["café", "Straße", "niño", "crème", "Äpfel", "façade"])
def test_a_short_table_with_one_accent(tmp_path, tag, encoding):
    text = f"image,tags\r\na.jpg,{tag}\r\n"
    file = read_text_file(write(tmp_path / "labels.csv", text.encode(encoding)))
    assert file.text == text
    assert bool(file.problems) == (encoding in ("utf-16-le", "cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("mark", ["✓", "✔", "€5", "🐈"])
def test_a_table_of_symbols_is_read(tmp_path, mark, encoding):
    text = f"image,cat,dog\na.jpg,{mark},\nb.jpg,,{mark}\nc.jpg,{mark},{mark}\n"
    assert read_text_file(write(tmp_path / "labels.csv", text.encode(encoding))).text == text


def test_big_endian_utf_16_without_a_mark_is_never_misread_silently(tmp_path):
    path = write(tmp_path / "labels.csv", "image,tags\na.jpg,кошка\n".encode("utf-16-be"))
    assert "which is a guess" in read_text_file(path).problems[0]


def test_a_guessed_encoding_is_named_for_coco_and_yolo(make_photos):
    folder = make_photos("a.jpg")
    content = json.dumps(coco({"a.jpg": ["café"]}), ensure_ascii=False)
    write(folder / "c.json", content.encode("cp1252"))
    write(folder / "classes.txt", "café\ndog\n".encode("cp1252"))
    write(folder / "a.txt", "0 .5 .5 .2 .2")
    for kind, name in {"coco": "c.json", "yolo": "classes.txt"}.items():
        photos = read_collection(folder, labels=kind)
        assert photos.classes == ["café"]
        assert f"{name} was read as Windows-1252" in photos.problems[0]


def test_a_guessed_encoding_of_vectors_is_a_warning(tmp_path):
    path = write(tmp_path / "shots.csv", "a,b,tags\n1,2,café\n".encode("cp1252"))
    with pytest.warns(UnicodeWarning, match="read as Windows-1252") as caught:
        assert read_vectors(path).classes == ["café"]
    assert caught[0].filename == __file__


def test_a_binary_text_file_costs_only_its_own_photo(make_photos):
    WRITERS["yolo"](folder := make_photos("a.jpg", "b.jpg"), {"b.jpg": ["cat"]})
    write(folder / "labels/a.txt", bytes(range(256)))
    photos = read_collection(folder)
    assert cells(photos) == {"cat": "?1"}
    assert "cannot be read as text" in photos.skipped["labels/a.txt"]


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [("ISO-8859-2", "iso8859-2", "kůň"), ("UTF-8", "cp1252", "café"), ("UTF-16", "utf-8", "café")],
)
def test_xml_is_read_as_declared_or_else_as_text(declared, encoding, name):
    content = f'<?xml version="1.0" encoding="{declared}"?>{voc([name])}'.encode(encoding)
    assert parse_xml(content).findtext("object/name") == name


def test_a_padded_packet_is_read():
    assert "✓" in parse_xml(xmp(dc_subject=["✓"]) + bytes(2000)).itertext()


def test_mulans_xml_may_not_define_entities(tmp_path):
    table = write(tmp_path / "shots.csv", "a,sea\n1,1\n")
    xml = '<!DOCTYPE a [<!ENTITY e "sea">]><labels><label name="&e;"/></labels>'
    with pytest.raises(ValueError, match=r"labels\.xml: XML that defines entities"):
        read_vectors(table, labels=write(tmp_path / "labels.xml", xml))

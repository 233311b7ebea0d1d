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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["Straße", "Äpfel\ndog\n", '{"a": "€5"}', "×,×\n", "- niño"])
def test_the_encoding_does_not_depend_on_how_a_text_looks(tmp_path, text, encoding):
    assert read_text_file(write(tmp_path / "classes.txt", text.encode(encoding))).text == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("tag", ["кошка", "✓", "✔", "€5", "🐈", "猫"])
def test_utf_16_without_a_mark_is_read_and_named_as_a_guess(tmp_path, tag, encoding):
    text = f"image,tags\na.jpg,{tag}\n"
    file = read_text_file(write(tmp_path / "labels.csv", text.encode(encoding)))
    assert file.text == text
    assert "UTF-16, which is a guess" in file.problems[0]


@pytest.mark.parametrize("heading", ["файл", "画像", "猫狗"])
def test_utf_16_that_shows_no_sign_at_its_start_is_refused(tmp_path, heading):
    path = write(tmp_path / "labels.csv", f"{heading},tags\na.jpg,cat\n".encode("utf-16-le"))
    with pytest.raises(ValueError, match="UTF-16 with a byte-order mark: save it as UTF-8"):
        read_text_file(path)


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
    [
        ("ISO-8859-2", "iso8859-2", "kůň"),
        ("GBK", "gbk", "猫"),
        ("UTF-16", "utf-16", "猫"),
        ("UTF-16", "utf-16-le", "猫"),
        ("none", "utf-8", "猫"),
        ("UTF-8", "cp1252", "café"),
        ("UTF-16", "utf-8", "café"),
    ],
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


@pytest.mark.parametrize("to_edit", [False, True])
@pytest.mark.parametrize("body", ["<a>&e;</a>", '<a b="&e;"/>'])
@pytest.mark.parametrize("kind", ["bomb", "file", "document type"])
def test_no_entity_is_expanded_or_fetched(tmp_path, kind, body, to_edit):
    other = write(tmp_path / "other.dtd", '<!ENTITY e "private">').as_uri()
    tenfold = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = {
        "bomb": f'[<!ENTITY e0 "ha">{tenfold}<!ENTITY e "&e9;">]',
        "file": f'[<!ENTITY e SYSTEM "{other}">]',
        "document type": f'SYSTEM "{other}"',
    }[kind]
    with pytest.raises(ValueError, match=r"(?i)entit|document type"):
        parse_xml(f"<!DOCTYPE a {doctype}>{body}".encode(), to_edit=to_edit)


def test_comments_and_a_plain_document_type_hide_no_text():
    assert parse_xml(b"<!DOCTYPE a><a><!-- b -->c<?d?>a<![CDATA[t]]></a>").text == "cat"


def test_no_encoding_is_guessed_for_xml_that_will_be_saved():
    with pytest.raises(ValueError, match="save it as UTF-8"):
        parse_xml("<a>café</a>".encode("cp1252"), to_edit=True)


@pytest.mark.parametrize("to_edit", [False, True])
def test_a_declaration_counts_with_spaces_before_it_and_in_it(to_edit):
    content = "\n<?xml version='1.0' encoding = 'ISO-8859-2'?><a>kůň</a>".encode("iso8859-2")
    assert parse_xml(content, to_edit=to_edit).text == "kůň"

import shutil
import unicodedata
from pathlib import Path

import pytest

from c2i import read_collection
from tests.label_files import cells, write, write_xlsx


@pytest.fixture
def read(make_photos):
    folder = make_photos("a.jpg", "b.PNG", "trip/c.jpg")

    def read(content):
        (folder / "labels.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_collection(folder)

    return read


PLAIN = "image,tags\na.jpg,café;NA\nb.PNG,NA\ntrip/c.jpg,\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("NA", "NA\0"),
        unicodedata.normalize("NFD", PLAIN),
        'My photos;\n\nFile Name ; Keywords\n A.JPG ;"café, NA"\n;\nb; na\nC:\\trip\\c.jpg;\n',
        "tag,image\ncafé,a.jpg\nNA,a.jpg\nNA,b.PNG\n,c.jpg\n",
        "image,tags\na.jpg,café,NA\nb.PNG,NA\ntrip/c.jpg\n",
        "image,café,NA\na.jpg,1,yes\nb.PNG,0,TRUE\ntrip/c.jpg,no,0\n",
        "a.jpg,café,NA\nb.PNG,NA\ntrip/c.jpg,\n",
        "Fotos\nBild;Stichwörter\na.jpg;café|NA\nb.PNG;NA\ntrip/c.jpg;\n",
        "id,labels\na,\"['café', 'NA']\"\nb,['NA']\nc,[]\n",
        "image,tag 1,tag 2\na.jpg,café,NA\nb.PNG,,NA\ntrip/c.jpg,,\n",
        "image_id,file,tag,present\n7,a,café,1\n7,a,NA,1\n8,b,NA,1\n8,b,café,0\n9,c,NA,0\n",
        "image;café;NA\na.jpg;1,0;1.0E+00\nb.PNG;0.000;1.\ntrip/c.jpg;0e0;0\n",
        "Photo,Survey,2024\nimage,café,NA\na.jpg,1,1\nb.PNG,0,1\ntrip/c.jpg,0,0\n",
        "image,Places,\n,café,NA\na.jpg,1,1\nb.PNG,0,1\ntrip/c.jpg,0,0\n",
        "trip/c.jpg\nb.PNG,NA\na.jpg,café,NA\n",
        "image,tags\na,\"{'café', 'NA'}\"\nb,\"[np.str_('NA'), nan]\"\nc,set()\n",
        'image;choice\na;{"choices": ["caf\\u00e9", "NA"]}\nb;NA\nc;\n',
        "image,tags\nold/a.jpg,café;NA\nold/b.PNG,NA\nold/trip/c.jpg,\n",
        ",café,NA\na.jpg,1,1\nb.PNG,0,1\ntrip/c.jpg,0,0\n",
        "id;file;café;NA;seen\n1;a;WAHR;✓;in May\n2;b;FALSCH;✓;\n3;c;0;0;?\n",
        "image,café,NA\na.jpg,x,x\nb.PNG,,x\ntrip/c.jpg,,\n",
    ],
)
def test_every_spelling_of_a_table_reads_alike(read, content):
    assert cells(read(content)) == {"café": "100", "NA": "110"}


def test_not_labelled_is_not_the_same_as_no_tags(read):
    photos = read("image,tags\na.jpg,cat\nb.PNG,?\ngone.jpg,dog\n")
    assert cells(photos) == {"cat": "1??"}
    assert "'gone.jpg' (line 4)" in photos.problems[0]
    assert "not labelled: trip/c.jpg" in photos.problems[1]


def test_a_blank_beside_explicit_noes_is_unknown(read):
    photos = read("image,cat,dog\na.jpg,1,\nb.PNG,0,1\nc.jpg,?,0\n")
    assert cells(photos) == {"cat": "10?", "dog": "?10"}
    assert "read as unknown" in photos.problems[0]


def test_groups_join_the_column_and_copies(make_photos):
    folder = make_photos("a.png", "b.png", "c.png", "e.png")
    shutil.copy(folder / "b.png", folder / "d.png")
    (folder / "tags.csv").write_text("image,tags,group\na,x,g\nb,x,g\nc,x,\nd,x,\ne,x,\n", "utf-8")
    assert read_collection(folder).groups.tolist() == [0, 0, 1, 0, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.jpg,1,0\n", "no header"),
        ("", "no header"),
        (b"PK\x03\x04", "damaged, or not an xlsx"),
        (b"\xd0\xcf\x11\xe0", "save the table as CSV"),
        (bytes(range(256)), "labels.csv cannot be read as text"),
        ("image,tags\na.jpg,#NAME?\n", "line 2: #NAME. is a spreadsheet's error"),
        ("path,tags,c2i format\na.jpg,cat,3\n", "format 3.*upgrade"),
        ("image,tags\nz.jpg,cat\n", "no row of labels.csv names a photo"),
        ("image,animal,place\na.jpg,cat,home\n", "--tags-column animal(.|\\n)*--tags-column place"),
        ("image,tag\na,cat\n,dog\nb,cat\n", "line 3: there are tags but no photo"),
        ('image,tags\na,"cat\nb.PNG,12"\n', "line 2: broken quotes"),
        ("image,tag,present\na,cat,0\nb,cat,0.9\n", "line 3: '0.9' under 'present'"),
        ("image,tags\nx/a.jpg,cat\ny/a.jpg,dog\n", "could both mean a.jpg"),
        ("first,second,tags\na,b,cat\nb,a,dog\n", "both 'first' and 'second' name photos"),
        ("image,cat,dog\na.jpg,1,yes\nb,0,yse\n", "line 3: 'yse' under 'dog'"),
        ("image,cat\na.jpg,1\na.jpg,0\n", "line 3: a.jpg has other labels"),
        ('image,tags\na,"[1, 0, 0]"\nb,"[0, 1, 1]"\n', "do not name their classes"),
        ("image,cat,cat\na.jpg,1,0\n", "two columns are called 'cat'"),
        ("image,tags,group\na.jpg,cat,dog,1\n", "line 2: there are more cells"),
        ('image,tags\na.jpg,"cat\nb.PNG,dog\n', "line 2: broken quotes"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_equal_file_names_need_their_folder(make_photos):
    folder = make_photos("x/a.jpg", "y/a.jpg")
    (folder / "labels.csv").write_text("image,tags\ny/a.jpg,cat\nz/a.jpg,dog\n", "utf-8")
    assert cells(read_collection(folder)) == {"cat": "?1"}
    (folder / "labels.csv").write_text("image,tags\na.jpg,cat\n", "utf-8")
    with pytest.raises(ValueError, match=r"any of x/a\.jpg, y/a\.jpg"):
        read_collection(folder)


def test_a_row_never_falls_to_another_photo_of_the_same_name(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "x/b.jpg")
    (folder / "x/b.jpg").write_bytes(b"")
    write(folder / "labels.csv", "image,tags\na.jpg,cat\ngone/a.jpg,dog\nx/b.jpg,dog\n")
    photos = read_collection(folder)
    assert cells(photos) == {"cat": "1?"}
    assert "not a photo in the folder: 'gone/a.jpg' (line 3)." in photos.problems[0]
    assert "Labelled, but not a readable photo: x/b.jpg." in photos.problems


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ("image,tags\na,cat;dog\nb,\na,cow\n", "their tags add up: a.jpg (lines 2 and 4)"),
        ("image,tag\na,cat\na,dog\na,Cat\n", "their tags add up: a.jpg (lines 2 and 4)."),
        ("image,cat\na,1\na,1\n", "Duplicate rows: a.jpg (lines 2 and 3)"),
        ("image,tags\na,sky;cat\nb,sky\n", "too few to learn from: cat."),
        ("image,tags\na,sky;cat\nb,sky\n", "nothing to tell it from: sky."),
        ("image,cat,dog\na,1,0\nb,1,0\n", "cannot be learned: dog."),
        ("image,tags\na,red car\nb,red bus\nc,old car\n", "A space does not separate tags"),
        ("image,tags,split\na,cat,val\nb,cat,tset\n", "so used for training: tset."),
        ("image,tags\na,cat\nb,\uff43at.\n", "separate classes: cat ≈ \uff43at.."),
        ("image,cat,,dog\na,1,1,0\n", "so not used: column 3."),
        ("image,cat,dog\na,1,?\n", "with some classes unknown: a.jpg (dog)."),
        ("image,tags\na,cat".encode("utf-32-le"), "holds NUL characters, which were dropped"),
        ("image,tags\na,кот".encode("cp1251"), "was read as Windows-1252"),
        ("image,tags\na,café\n".encode() + "b,café".encode("cp1252"), "was read as Windows-1252"),
        ("image,cat,remarks\na,1,\nb,0,no\n", "not used: remarks."),
    ],
)
def test_what_deserves_a_word_gets_one(read, content, remark):
    assert remark in " ".join(read(content).problems)


@pytest.mark.parametrize(
    "content",
    [
        "id,name,tags\n1,002.jpg,b\n2,001.jpg,a\n",
        "image_id,file_name,label\n1,002.jpg,b\n2,001.jpg,a\n",
        ",number,tags\n0,2,b\n1,1,a\n",
        "image,tags\n2,b\n1.0,a\n",
    ],
)
def test_numbered_photos(make_photos, content):
    write((folder := make_photos("001.jpg", "002.jpg")) / "tags.csv", content)
    assert cells(read_collection(folder)) == {"a": "10", "b": "01"}


def test_the_place_of_a_table_or_a_folder_settles_equal_names(make_photos):
    folder = make_photos("test/1.jpg", "train/1.jpg", "train/2.jpg")
    table = write(folder / "all.csv", "image,tags\ntrain/1,cat\ntrain/2,cat\ntest/1,dog")
    assert cells(read_collection(folder / "test", labels=table)) == {"dog": "1"}
    table = write(folder / "all.csv", "image,tags,split\n1,cat,train\n1,dog,test")
    assert cells(read_collection(folder)) == {"cat": "01?", "dog": "10?"}
    write(table, "image,tags\n1,cat").rename(folder / "train.csv")
    assert cells(read_collection(folder)) == {"cat": "?1?"}
    (folder / "train.csv").unlink()
    write(folder / "train/_classes.csv", "filename, cat, dog\n1.jpg, 1, 0\n2.jpg, 1, 1")
    write(folder / "test/_classes.csv", "filename, cat, dog\n1.jpg, 0, 1\n2.jpg, 0, 0")
    assert cells(read_collection(folder)) == {"cat": "011", "dog": "101"}


def test_copies_with_different_labels_are_named(make_photos):
    folder = make_photos("a.png")
    shutil.copy(folder / "a.png", folder / "b.png")
    write(folder / "labels.csv", "image,tags\na,cat\nb,dog\n")
    assert (
        "The same picture has different labels: a.png ≠ b.png." in read_collection(folder).problems
    )


def test_headings_of_roles_can_be_classes(read):
    photos = read("file,photo,group,label\na.jpg,x,,x\nb.PNG,,x,\n")
    assert cells(photos) == {"photo": "10?", "group": "01?", "label": "10?"}


def test_a_workbook_reads_as_it_looks(make_photos):
    def edit(sheet):
        sheet["A2"].number_format = sheet["B2"].number_format = "000"
        sheet.merge_cells("A2:A3")
        sheet["XFD1048576"].number_format = "0"
        sheet.parent.create_sheet("Read me", 0).append(["About these photos"])
        sheet.parent.create_sheet("Old").append(["image", "tags"])

    folder = make_photos("001.jpg", "2.jpg")
    write_xlsx(folder / "tags.xlsx", [["image", "tag"], [1, 7], [None, "cat"], [2.0, 2024]], edit)
    photos = read_collection(folder)
    assert cells(photos) == {"007": "10", "2024": "01", "cat": "10"}
    assert photos.problems[0] == "Sheets that were not read: Old."


def test_a_formula_without_its_result_is_no_blank(make_photos):
    folder = make_photos("a.jpg")
    write_xlsx(folder / "tags.xlsx", [["image", "cat"], ["a"]], lambda s: s.cell(2, 2, "=1*1"))
    with pytest.raises(ValueError, match="line 2: a formula has no stored result"):
        read_collection(folder)


def test_the_example_table_reads_as_documented(make_photos):
    folder = make_photos(
        "garden/001.jpg", "garden/002.jpg", "street/001.jpg", "wall.jpg", "new.jpg"
    )
    photos = read_collection(folder, labels=Path(__file__).parents[2] / "data/example-labels.csv")
    assert cells(photos) == {"car": "00?10", "cat": "11?00", "grass": "10?00"}
    assert photos.groups.tolist() == [0, 0, 1, 2, 3]

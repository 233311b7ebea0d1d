import shutil
import unicodedata
from pathlib import Path

import pytest

from c2i_core import read_collection


@pytest.fixture
def read(make_photos):
    folder = make_photos("a.jpg", "b.PNG", "trip/c.jpg")

    def read(content):
        (folder / "labels.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_collection(folder)

    return read


def cells(photos):
    """Each class's labels as a string of 1, 0 and ?."""
    return {
        name: "".join(str(int(y)) if k else "?" for y, k in zip(labels, known, strict=True))
        for name, labels, known in zip(photos.classes, photos.labels.T, photos.known.T, strict=True)
    }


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
        unicodedata.normalize("NFD", PLAIN),
        'My photos;\n\nFile Name ; Keywords\n A.JPG ;"café, NA"\n;\nb; na\nC:\\trip\\c.jpg;\n',
        "tag,image\ncafé,a.jpg\nNA,a.jpg\nNA,b.PNG\n,c.jpg\n",
        "image,tags\na.jpg,café,NA\nb.PNG,NA\ntrip/c.jpg\n",
        "image,café,NA\na.jpg,1,yes\nb.PNG,0,TRUE\ntrip/c.jpg,no,0\n",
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
        ("a.jpg,cat\n", "no header"),
        ("", "no header"),
        (b"PK\x03\x04", "save the table as CSV"),
        ("image,tags\nz.jpg,cat\n", "no row of labels.csv names a photo"),
        ("image,animal\na.jpg,cat\n", "line 2: 'cat' under 'animal'"),
        ("image,cat\na.jpg,1\na.jpg,0\n", "line 3: a.jpg has other labels"),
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


def test_unreadable_files_are_listed_and_system_files_are_not(make_photos):
    folder = make_photos("a.jpg")
    for name in "broken.jpg", "notes.txt", "._a.jpg", "Thumbs.db":
        (folder / name).write_bytes(b"not a picture")
    photos = read_collection(folder)
    assert [path.name for path in photos.paths] == ["a.jpg"]
    assert list(photos.skipped) == ["broken.jpg", "notes.txt"]


def test_the_example_table_reads_as_documented(make_photos):
    folder = make_photos(
        "garden/001.jpg", "garden/002.jpg", "street/001.jpg", "wall.jpg", "new.jpg"
    )
    photos = read_collection(folder, labels=Path(__file__).parents[1] / "data/example-labels.csv")
    assert cells(photos) == {"car": "00?10", "cat": "11?00", "grass": "10?00"}
    assert photos.groups.tolist() == [0, 0, 1, 2, 3]

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from c2i.datasets import read_vectors

X, Y = [[0.5, 0], [0, -2], [3, 4]], [[1, 0], [0, 0], [1, 1]]
FEATURES = "@attribute a numeric\n@ATTRIBUTE\t'b b' REAL\n"
CLASSES = "@attribute sea {0,1}\n@attribute sky {0, 1}\n"
MULAN = f"% A comment\n@relation shots\n{FEATURES}{CLASSES}@data\n"
MEKA = f"@relation 's: -C 2'\n{CLASSES}@attribute file real\n@attribute id real\n@data\n"
PANDAS = """Unnamed: 0,a,b,tags\n0,.5,0,['sea']\n1,0,-2,[]\n2,3,4,"['sea', 'sky']"\n"""
XML = '<labels xmlns="urn:x"><label name="sea"><label name="sky"/></label></labels>'


def read(folder, files, labels=None):
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return read_vectors(
        folder / next(iter(files)), labels=folder / labels if "." in str(labels) else labels
    )


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"s-train.arff": MULAN + ".5,0,1,0\n0,-2,0,0\n3,4,1,1\n", "s.xml": XML}, None),
        ({"s.arff": MULAN + "{0 .5,2 1}\n{1 -2}\n{0 3, 1 4, 2 1, 3 1}\n", "l.xml": XML}, "l.xml"),
        ({"s.arff": MEKA + "1,0,.5,0\n0,0,0,-2\n1,1,3,4"}, None),
        ({"s.csv": PANDAS}, "tags"),
        ({"s.csv": "id,a,b,tags\n7,.5,0,sea\n8,0,-2,\n9,3,4,Sea;sky\n"}, None),
        ({"s.csv": "Shots\n\na;sea;b;sky\n0,5;x;0;\n0;;-2;\n3;x;4;x\n"}, ["sea", "sky"]),
        (
            {"s.csv": ",0,1\n0,.5,0\n1,0,-2\n2,3,4\n", "l.tsv": "sea\tsky\n1\t0\n0\t0\n1\t1"},
            "l.tsv",
        ),
    ],
)
def test_every_text_format_gives_the_same_vectors(tmp_path, files, labels):
    vectors = read(tmp_path, files, labels)
    assert (vectors.features.tolist(), vectors.labels.tolist()) == (X, Y)
    assert vectors.classes == ["sea", "sky"]
    assert vectors.known.all()


def test_binary_formats(tmp_path):
    known = [[1, 0], [1, 1], [1, 1]]
    np.savez(tmp_path / "s.npz", X=X, Y=Y, classes=["a", "group"], known=known, groups=[5, 6, 5])
    vectors = read_vectors(tmp_path / "s.npz")
    assert (vectors.known.tolist(), vectors.groups.tolist()) == (known, [0, 1, 0])
    rows = [np.int32(2).tobytes() + np.array(row, "<f4").tobytes() for row in X]
    (tmp_path / "s.fvec").write_bytes(b"".join(rows))
    np.c_[[2, 2, 2], Y].astype("<u2").tofile(tmp_path / "l.hvecs")
    for found in vectors, read_vectors(tmp_path / "s.fvec", labels=tmp_path / "l.hvecs"):
        assert (found.features.tolist(), found.labels.tolist()) == (X, Y)


def test_classes_may_have_the_names_of_special_columns(tmp_path):
    files = {"s.csv": "a\n5\n6\n7", "l.csv": "cat,photo\n1,0\n1,1\n0,0"}
    assert read(tmp_path, files, "l.csv").classes == ["cat", "photo"]
    assert read(tmp_path, {"s.csv": "a,group\n5,1\n6,1"}, ["group"]).groups.tolist() == [0, 1]


def test_a_question_mark_is_an_unknown_label(tmp_path):
    vectors = read(tmp_path, {"s.arff": MULAN + "1,2,?,1\n"}, ["sea", "sky"])
    assert_array_equal(vectors.known, [[False, True]])


@pytest.mark.parametrize(
    ("files", "labels", "message"),
    [
        ({"s.arff": MULAN + "1,2,0,1\n"}, None, "does not say which columns are labels"),
        ({"s.arff": MULAN + "1,2,0,1\n1,2,0\n"}, ["sea"], "s.arff, line 9: bad data format"),
        ({"s.arff": MULAN + "1,?,0,1\n"}, ["sea"], r"row 1: '\?' under 'b b' is not a finite"),
        ({"s.csv": "a,b\n1,2\n"}, ["c"], "has no column 'c'"),
        ({"s.csv": "a,b\n1,0\n1,2\n"}, ["b"], "line 3: '2' under 'b' is not 1, 0"),
        ({"s.csv": "a;tags\n1,250;x\n"}, None, "line 2: the comma in '1,250' is ambiguous"),
        ({"s.csv": "1.5,2\n3,4\n"}, None, "needs a first row that names its columns"),
        ({"s.csv": "a,b\n1,2\n", "l.csv": "tags\nx\ny\n"}, "l.csv", "1 rows, but l.csv has 2"),
        ({"s.csv": "id,a\n1,2\n", "l.csv": "id,tags\n2,x\n"}, "l.csv", "'2' stands where"),
        (
            {"s.csv": "id,a,tags\n1,2,x\nTotal,2,\n"},
            None,
            "line 3: this looks like a row of totals",
        ),
        ({"s.csv": "image,a\np,2\nq,3", "l.csv": "file,tags\nq,x\np,y"}, "l.csv", "'q' stands"),
        ({"s.npz": "text"}, None, "not an archive of plain arrays"),
        ({"s.fvec": "text"}, None, "cut short"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, files, labels, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, files, labels)

"""A table for a whole set reads the same beside any part of its photos."""

import pytest

from c2i import read_collection
from tests.label_files import tags_of


@pytest.mark.parametrize("title", ["", "My leaves\n", "Exported,today\n"])
@pytest.mark.parametrize("absent", [0, 2, 1200])
@pytest.mark.parametrize("naming", ["{}", "leaf_{:04}", "letters"])
@pytest.mark.parametrize("header", ["id,miner,rust", ",miner,rust", "leaf,disease"])
def test_the_header_does_not_depend_on_the_photos(make_photos, title, absent, naming, header):
    def name(number):
        letters = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        return f"x{letters}" if naming == "letters" else naming.format(number)

    kinds = ["miner", "rust"] if header.endswith("disease") else ["1,0", "0,1"]
    rows = [f"{name(i)},{kinds[i % 2]}" for i in range(absent + 4)]
    folder = make_photos(*(f"{name(absent + i)}.jpg" for i in range(4)))
    (folder / "labels.csv").write_text(title + "\n".join([header, *rows]), "utf-8")
    expected = {f"{name(absent + i)}.jpg": {["miner", "rust"][i % 2]} for i in range(4)}
    assert tags_of(read_collection(folder)) == expected


@pytest.mark.parametrize(
    ("above", "suffix", "classes"),
    [
        ("Survey,spring,north\nV1,cat,dog", "", ["cat", "dog"]),
        ("Survey,spring,north\nsample,x,y", ".jpg", ["x", "y"]),
        (",0,1", "", ["0", "1"]),
        ("id,x,y", "", ["x", "y"]),
        ("id,cat,dog\na0,#DIV/0!,0", "", ["cat", "dog"]),
        ("id,cat,dog\na0,1,0\ncover,0,1\nblank,,", "", ["cat", "dog"]),
    ],
)
def test_a_header_is_not_taken_for_data_nor_an_odd_row_for_it(make_photos, above, suffix, classes):
    folder = make_photos("a1.jpg", "a2.jpg")
    (folder / "labels.csv").write_text(f"{above}\na1{suffix},1,0\na2{suffix},0,1", "utf-8")
    assert read_collection(folder).classes == classes

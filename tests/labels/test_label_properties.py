"""Any labels survive any format, and no damage to a label file ends in a traceback."""

import csv
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

from c2i import read_collection
from tests import label_files
from tests.label_files import WRITERS, column_rows, list_rows, pair_rows, tags_of

PHOTOS = ["001.jpg", "Été 1.PNG", "x/a.b.jpg", "y/a.b.jpg"]
TRICKY = ["NA", "001", "1e3", "null", "=1+1", "<b>", "$x$", "{x}", 'a "b"', "it's", "a b", "€"]
words = st.sampled_from(TRICKY) | st.text("abéß019", min_size=2, max_size=4)
labelling = (
    st.lists(words, min_size=1, max_size=4, unique_by=str.casefold)
    .flatmap(
        lambda classes: st.dictionaries(
            st.sampled_from(PHOTOS), st.lists(st.sampled_from(classes), unique=True), min_size=1
        )
    )
    .filter(lambda tags: any(tags.values()))
)
shapes = st.sampled_from(
    [
        list_rows,
        pair_rows,
        column_rows,
        lambda tags: column_rows(tags, "Yes", "no"),
        lambda tags: column_rows(tags, "x", ""),
    ]
)
spellings = st.sampled_from(
    [
        str,
        str.upper,
        lambda name: f" {name} ",
        lambda name: name.rpartition(".")[0],
        lambda name: "D:\\Photos\\" + name.replace("/", "\\"),
    ]
)


@pytest.fixture(scope="module")
def fresh_folder(tmp_path_factory):
    def make():
        shutil.rmtree(folder)
        for i, name in enumerate(PHOTOS):
            path = folder / unicodedata.normalize("NFD", name)  # As macOS stores it.
            path.parent.mkdir(exist_ok=True, parents=True)
            Image.fromarray(np.random.default_rng(i).integers(0, 256, (8, 8), "u1")).save(path)
        return folder

    folder = tmp_path_factory.mktemp("properties")
    return make


def assert_reads_as(folder, tags):
    found = {
        unicodedata.normalize("NFC", k): v for k, v in tags_of(read_collection(folder)).items()
    }
    assert found == {name: set(tags[name]) if name in tags else None for name in PHOTOS}


def dressed(rows, spelling, title):
    header, *body = rows
    return [*title, header, [], *([spelling(name), *rest] for name, *rest in body)]


titles = st.sampled_from([[], [["Our photos"], []], [["Exported", "1 May"]]])


@given(
    labelling,
    shapes,
    spellings,
    titles,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
)
def test_any_text_table(fresh_folder, tags, shape, spelling, title, encoding, dialect):
    folder, rows = fresh_folder(), dressed(shape(tags), spelling, title)
    label_files.write_csv(folder / "labels.csv", rows, encoding, **dialect)
    assert_reads_as(folder, tags)


@given(labelling, shapes, spellings, titles)
def test_any_workbook(fresh_folder, tags, shape, spelling, title):
    folder = fresh_folder()
    label_files.write_xlsx(folder / "labels.xlsx", dressed(shape(tags), spelling, title))
    assert_reads_as(folder, tags)


@given(labelling, st.sampled_from(sorted(WRITERS)))
def test_any_annotation_format(fresh_folder, tags, kind):
    WRITERS[kind](folder := fresh_folder(), tags)
    assert_reads_as(folder, tags)


@pytest.mark.parametrize("kind", [*WRITERS, "csv", "xlsx"])
@given(st.integers(0, 9), st.floats(0, 1), st.integers(0, 12), st.binary(max_size=3))
def test_damage_gives_a_result_or_a_message(fresh_folder, kind, which, place, cut, inserted):
    assume(cut or inserted)
    folder, tags = fresh_folder(), {PHOTOS[0]: ["cat", "dog"], PHOTOS[2]: ["cat"]}
    before = set(folder.rglob("*"))
    if kind in WRITERS:
        WRITERS[kind](folder, tags)
    else:
        getattr(label_files, f"write_{kind}")(folder / f"labels.{kind}", list_rows(tags))
    files = sorted(path for path in set(folder.rglob("*")) - before if path.is_file())
    content = (path := files[which % len(files)]).read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + inserted + content[start + cut :])
    try:
        assert len(read_collection(folder)) == len(PHOTOS)
    except ValueError as error:
        assert path.name in str(error)

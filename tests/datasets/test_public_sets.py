"""VOC, MIRFlickr and downloads, on small files in the official layouts."""

import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from c2i import load_dataset
from c2i.datasets.download import LOCATIONS
from c2i.datasets.named import open_source


def box(left, top, right, bottom):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), (left, top, right, bottom), strict=True)
    return "<bndbox>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in edges) + "</bndbox>"


def voc_object(name, difficult=0, edges=(1, 1, 2, 2)):
    return f"<object><name>{name}</name><difficult>{difficult}</difficult>{box(*edges)}</object>"


def jpeg(seed):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 10, 3), "u1")).save(
        file, "JPEG"
    )
    return file.getvalue()


def voc_files(prefix, objects, lists):
    files = {
        f"ImageSets/Main/{part}.txt": "\r\n".join(stems).encode() for part, stems in lists.items()
    }
    for stem, content in objects.items():
        files[f"JPEGImages/{stem}.jpg"] = jpeg(ord(stem))
        files[f"Annotations/{stem}.xml"] = f"<annotation>{content}</annotation>".encode()
    return {f"{prefix}/{name}": content for name, content in files.items()}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def tags_of(photos):
    return [
        [name for name, on in zip(photos.classes, row, strict=True) if on] for row in photos.labels
    ]


MIRFLICKR = {
    **{f"mirflickr/im{n}.jpg": jpeg(n) for n in (1, 2, 10)},
    "mirflickr/meta/tags/tags1.txt": b"skyline\r\nflowers\r\ncaf\xe9\r\n",
    "mirflickr/meta/tags/tags2.txt": b"",
    "mirflickr/meta/tags/tags10.txt": b"sky\nurban\ncity\n",
}
CONCEPTS = {"sky.txt": b"10\r\n2\r\n99\r\n", "sky_r1.txt": b"2", "README.txt": b"Some words"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("C2I_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves a set's archives, under their official names, from a server on loopback."""
    served = tmp_path / "served"
    served.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(name, *contents):
        archives = []
        for archive, files in zip(LOCATIONS[name].archives, contents, strict=True):
            pack(path := served / archive.file_name, files)
            url = f"http://127.0.0.1:{server.server_port}/{path.name}"
            archives.append(
                replace(archive, url=url, md5=hashlib.md5(path.read_bytes()).hexdigest())
            )
        monkeypatch.setitem(LOCATIONS, name, replace(LOCATIONS[name], archives=tuple(archives)))
        return [served / archive.file_name for archive in archives]

    yield publish
    server.shutdown()
    server.server_close()


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content in files.items():
                zipped.writestr(name, content)
        return
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def test_a_difficult_object_is_no_label_and_alone_makes_it_unknown(root):
    objects = {
        "a": voc_object("cat", 0, (2, 3, 5, 4)) + voc_object("cat", 1) + voc_object("dog", 1),
        "b": voc_object("dog"),
    }
    write(root, voc_files("VOCdevkit/VOC2007", objects, {"train": "a", "test": "b"}))
    photos = load_dataset("voc2007", download=False)
    assert (tags_of(photos), photos.split.tolist()) == ([["cat"], ["dog"]], ["train", "test"])
    assert np.argwhere(~photos.known).tolist() == [[0, photos.classes.index("dog")]]
    expected = np.zeros((8, 10), bool)
    expected[2:4, 1:5] = True
    assert list(photos.regions(0)) == ["cat"]
    assert_array_equal(photos.regions(0)["cat"], expected)


def test_voc2011_has_parts_fractions_unlisted_images_and_no_test_labels(root):
    person = f"<object><part><name>hand</name>{box(1, 1, 1, 1)}</part><name>person</name>"
    objects = {"a": f"{person}{box(1, 1.2, 10, 7.7)}</object>", "b": "", "c": voc_object("cow")}
    lists = {"train": "a", "val": "b", "test": "z"}
    write(root, voc_files("TrainVal/VOCdevkit/VOC2011", objects, lists))
    photos = load_dataset("voc2011", download=False)
    assert (tags_of(photos), photos.split.tolist()) == ([["person"], []], ["train", "validation"])
    assert photos.regions(0)["person"].all()
    assert [problem.split()[2] for problem in photos.problems] == ["1", "1"]


def test_a_copy_with_only_the_trainval_list_keeps_its_training_images(root):
    write(root, voc_files("VOC2007", dict.fromkeys("abc", ""), {"trainval": "ab", "test": "c"}))
    assert load_dataset("voc2007", download=False).split.tolist() == ["train", "train", "test"]


def test_mirflickrs_archive_may_be_unpacked_straight_into_the_data_folder(root):
    write(root, MIRFLICKR)
    assert load_dataset("mirflickr", labels="tags", download=False).labels.sum() == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<object>", "tag mismatch"),
        (voc_object("yeti"), "'yeti' is not one of"),
        (voc_object("cat", "yes"), "must be 0 or 1"),
        (voc_object("cat", 0, (1, 1, "", 2)), "needs four numbers"),
    ],
)
def test_a_bad_annotation_is_named(root, content, cause):
    write(root, voc_files("voc2007", {"a": content}, {}))
    with pytest.raises(ValueError, match=rf"a\.xml: .*{cause}"):
        load_dataset("voc2007", download=False)


def test_mirflickr_downloads_with_concepts_and_user_tags(root, publish):
    publish("mirflickr", MIRFLICKR, CONCEPTS)
    assert tags_of(load_dataset("mirflickr")) == [[], ["sky"], ["sky"]]
    tagged = open_source("mirflickr", "tags")
    assert (len(tagged.classes), tags_of(tagged)) == (30, [["flower"], [], ["sky", "city"]])
    (root / "mirflickr/mirflickr/meta/tags/tags2.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"user tags of im2\.jpg"):
        load_dataset("mirflickr", labels="tags")


@pytest.fixture
def voc_archives(publish):
    return publish(
        "voc2007",
        voc_files("VOCdevkit/VOC2007", {"a": voc_object("cat")}, {"train": "a"}),
        voc_files("VOCdevkit/VOC2007", {"b": voc_object("dog")}, {"test": "b"}),
    )


def test_two_archives_make_one_set_and_are_fetched_once(root, voc_archives):
    assert load_dataset("voc2007").split.tolist() == ["train", "test"]
    for file in voc_archives:
        file.unlink()
    shutil.rmtree(root / "voc2007")
    assert tags_of(load_dataset("voc2007")) == [["cat"], ["dog"]]


@pytest.mark.parametrize("fault", ["404", "MD5 sum"])
def test_a_failed_download_names_the_folder_and_following_that_works(root, voc_archives, fault):
    test_archive = voc_archives[1]
    content = test_archive.read_bytes()
    test_archive.unlink()
    if fault == "MD5 sum":
        test_archive.write_bytes(content[:-1])
    with pytest.raises(OSError, match=fault) as failure:
        load_dataset("voc2007")
    assert f"Put {test_archive.name} in {root} " in str(failure.value)
    assert [path.name for path in root.iterdir()] == [voc_archives[0].name]
    (root / test_archive.name).write_bytes(content)
    assert len(load_dataset("voc2007")) == 2


def test_a_users_archive_with_another_sum_is_refused_but_kept(root, voc_archives):
    write(root, {voc_archives[0].name: b"mine"})
    with pytest.raises(ValueError, match="if you trust it, unpack it as"):
        load_dataset("voc2007")
    assert (root / voc_archives[0].name).read_bytes() == b"mine"


@pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="it came with Python 3.11.4")
def test_an_archive_cannot_unpack_outside_its_folder(root, publish):
    publish("voc2011", {"../../escaped.txt": b""})
    with pytest.raises(ValueError, match="outside the destination"):
        load_dataset("voc2011")
    publish("msrc", {"../../escaped.txt": b""})
    with pytest.raises(ValueError, match="holds no folder MSRC"):
        load_dataset("msrc")
    assert sorted(path.suffix for path in root.iterdir()) == [".tar", ".zip"]

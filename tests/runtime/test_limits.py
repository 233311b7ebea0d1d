import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from c2i import Tagger, read_collection
from c2i.features import Classic
from c2i.models import LC2IL1, BagOfWords
from c2i.photos import listing
from c2i.runtime import limits, memory
from tests.command_line import c2i
from tests.label_files import write


def test_too_many_photos_are_refused_before_one_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MOST_IMAGES", 2)
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()
    with pytest.raises(ValueError, match="above the limit of 2 photos"):
        read_collection(tmp_path)


@pytest.mark.parametrize("content", ["image,tags\na,{}", "image,{}\na,1"])
def test_too_many_classes(make_photos, content):
    names = ",".join(f"c{i}" for i in range(limits.MOST_CLASSES + 1))
    write((folder := make_photos("a.jpg")) / "tags.csv", content.format(names))
    with pytest.raises(ValueError, match="10,001 classes, and the limit is 10,000"):
        read_collection(folder)


def test_huge_files_are_refused_unread(make_photos):
    folder = make_photos("a.jpg")
    for name in "huge.jpg", "huge.dat", "a.xmp":
        with (folder / name).open("wb") as file:
            file.truncate(limits.PHOTO_BYTES + 10**8)  # Sparse, so it takes no room.
    skipped = read_collection(folder).skipped
    assert "2,100 MB, and the limit is 2,000 MB" in skipped["huge.jpg"]
    assert "the limit is 20 MB" in skipped["a.xmp"]
    with pytest.raises(ValueError, match="the limit is 1,000 MB"):
        read_collection(folder, labels="huge.dat")


def test_an_archive_is_judged_by_its_unpacked_size(make_photos, monkeypatch):
    folder = make_photos("a.jpg")
    with zipfile.ZipFile(folder / "tags.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(20_000_000))
    monkeypatch.setenv("C2I_MEMORY_GB", "0.01")
    for read in lambda: read_collection(folder), lambda: Tagger.load(folder / "tags.xlsx"):
        with pytest.raises(MemoryError, match=r"tags\.xlsx needs about"):
            read()


def test_a_lack_of_memory_names_the_setting_to_change(tmp_path, monkeypatch):
    monkeypatch.setenv("C2I_MEMORY_GB", "0.002")  # Too little even for one thread.
    result = c2i("train", "scenes", "--max-side", 319, "--out", tmp_path / "model.c2i")
    assert (result.exit_code, "Set max_side lower" in result.output) == (1, True)
    with pytest.raises(MemoryError, match="photos of 900 × 700 pixels"):
        Classic(max_side=None).transform(np.zeros((700, 900), "u1"))


@pytest.mark.parametrize(
    ("model", "n_bags", "remedy"),
    [
        (LC2IL1(), 150, "patches_per_image"),
        (BagOfWords(n_words=4, relative_C=1), 900, "fewer images"),
    ],
)
def test_estimates_lie_near_the_memory_that_is_used(monkeypatch, model, n_bags, remedy):
    rng = np.random.default_rng(0)
    labels = rng.random((n_bags, 1)) < 0.5
    bags = [rng.normal(row, size=(30_000 // n_bags, 4)).astype("f4") for row in labels]
    model.fit(bags, labels)  # Fills the cache, whose tiles have a fixed size.
    model.set_params(random_state=1)  # So that its search for C is not cached too.
    tracemalloc.start()
    model.fit(bags, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setenv("C2I_MEMORY_GB", str(2 * peak / 1e9))
    model.fit(bags, labels)
    monkeypatch.setenv("C2I_MEMORY_GB", str(0.7 * peak / 1e9))
    with pytest.raises(MemoryError, match=remedy):
        model.fit(bags, labels)


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Has Linux's files on control groups read from a folder: the groups, and "own" for ours."""
    read, top = Path.read_text, Path("/sys/fs/cgroup")

    def redirected(path, **options):
        if path.is_relative_to(top):
            path = tmp_path / path.relative_to(top)
        return read(tmp_path / "own" if path == Path("/proc/self/cgroup") else path, **options)

    monkeypatch.setattr(Path, "read_text", redirected)
    return tmp_path


def test_a_containers_limit_counts(cgroups):
    write(cgroups / "memory.stat", "anon 3000\nfile 9000\n")
    write(cgroups / "memory.max", "10000\n")
    assert memory.free_memory() == 7000
    write(cgroups / "memory.max", "max\n")
    assert memory.free_memory() > 10**6


@pytest.mark.parametrize(
    ("line", "top", "limit", "counter"),
    [
        ("0::/jobs/7/step", "", "memory.max", "anon"),
        ("4:memory:/jobs/7/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_limit_of_any_group_above_the_process_counts(cgroups, line, top, limit, counter):
    write(cgroups / "own", f"5:cpu,cpuacct:/jobs/8\n{line}\n")
    for group, most in ("jobs/7/step", 9000), ("jobs/7", 5000), ("jobs", "max"), ("jobs/8", 2000):
        write(cgroups / top / group / "memory.stat", f"{counter} 1000\n")
        write(cgroups / top / group / limit, f"{most}\n")
    assert memory.free_memory() == 4000


def test_a_progressive_jpeg_that_the_memory_cannot_hold_is_named(tmp_path, monkeypatch):
    for name, progressive in ("baseline.jpg", False), ("progressive.jpg", True):
        Image.new("RGB", (6000, 5000), "red").save(tmp_path / name, progressive=progressive)
    monkeypatch.setenv("C2I_MEMORY_GB", "0.1")
    photos = read_collection(tmp_path)
    assert [path.name for path in photos.paths] == ["baseline.jpg"]
    assert (
        "about 180 MB of memory, and 100 MB is free. Save it as"
        in photos.skipped["progressive.jpg"]
    )

"""Killed runs, full disks, runs side by side, and a cache that fills up."""

import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from c2i import Tagger, load_dataset
from c2i.features import Classic
from c2i.models import C2I, LC2IL1
from c2i.runtime import cache
from c2i.runtime.files import check_writable, staging_folder
from tests.command_line import c2i
from tests.indexing import indexed
from tests.processes import start_c2i

pytestmark = pytest.mark.usefixtures("empty_cache")

# Dies at once, after it has written its n-th entry but before the catalogue knows of it. Or for 0,
# just before the model would take its place.
DYING = """
import itertools, os, sys, types, zlib
import c2i.runtime.store as store
count, last = itertools.count(1), int(sys.argv.pop(1))
def crc32(content):
    if isinstance(content, bytes) and next(count) == last:
        os._exit(9)
    return zlib.crc32(content)
store.zlib = types.SimpleNamespace(crc32=crc32)
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".c2i"):
        os.truncate(arguments[0], 100)
        os._exit(9)
sys.addaudithook(die)
"""


def train(folder, out):
    return ["train", str(folder), "--features", "classic", "--max-side", "100", "--out", str(out)]


def entries():
    return indexed(Classic(max_side=100))


@pytest.fixture(scope="module")
def undisturbed(awkward_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed") / "model.c2i"
    assert c2i(*train(awkward_folder, out)).exit_code == 0
    return out.read_bytes()


def test_a_killed_run_spoils_nothing_and_the_next_resumes(undisturbed, awkward_folder, tmp_path):
    (out := tmp_path / "model.c2i").write_bytes(undisturbed)
    kept = set()
    for last in 30, 0:
        assert start_c2i(last, *train(awkward_folder, out), after=DYING).finish()[0] == 9
        assert out.read_bytes() == undisturbed
        assert kept < entries()
        kept = entries()
    assert len(kept) == 31
    assert len(list(tmp_path.glob("*.partial"))) == 1
    out.unlink()
    assert c2i(*train(awkward_folder, out)).exit_code == 0
    assert (out.read_bytes(), entries()) == (undisturbed, kept)


def test_two_runs_share_a_cold_cache(undisturbed, awkward_folder, tmp_path, monkeypatch):
    outs = [tmp_path / name for name in ("a.c2i", "b.c2i")]
    runs = [start_c2i(*train(awkward_folder, out)) for out in outs]
    assert [run.finish()[0] for run in runs] == [0, 0]
    assert [out.read_bytes() for out in outs] == [undisturbed] * 2
    monkeypatch.setattr(Classic, "describe", None)
    assert len(Classic(max_side=100).transform(sorted(awkward_folder.glob("*.png"))[:31])) == 31


def test_a_full_disk_is_named_and_leaves_no_part(
    undisturbed, awkward_folder, tmp_path, monkeypatch
):
    open_file, calls = Path.open, []

    def fill_up(path, mode="r", *arguments, **options):
        calls.extend([path] * (mode == "r+b"))
        if mode == "r+b" and len(calls) > 15:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open_file(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", fill_up)
        result = c2i(*train(awkward_folder, out := tmp_path / "model.c2i"))
    assert result.exit_code == 1
    assert "No space left on device. Make room, or set C2I_CACHE" in result.output
    assert {path.parent.name for path in tmp_path.rglob("*") if path.is_file()} == {"index"}
    c2i(*train(awkward_folder, out))
    assert out.read_bytes() == undisturbed


def test_one_report_at_a_time_writes_to_a_folder(tmp_path):
    (abandoned := tmp_path / "out" / ".c2i-running" / "old").mkdir(parents=True)
    with staging_folder(tmp_path / "out") as staging:
        result = c2i("report", "--out", tmp_path / "out")
        assert (result.exit_code, "another run is writing" in result.output) == (1, True)
        assert (staging.exists(), abandoned.exists()) == (True, False)
    assert not list((tmp_path / "out").iterdir())


def test_only_old_parts_are_swept_up(tmp_path):
    for folder in tmp_path, cache.cache_folder() / "features":
        folder.mkdir(parents=True, exist_ok=True)
        for name, days in {".c2i-old.partial": 2, ".c2i-new.partial": 0}.items():
            (folder / name).touch()
            os.utime(folder / name, (time.time() - days * 86400,) * 2)
    check_writable(tmp_path / "model.c2i")
    cache.cached("any", "key", dict)
    assert [path.name for path in tmp_path.rglob("*.partial")] == [".c2i-new.partial"] * 2


def test_an_edited_photo_is_described_anew(make_photos):
    folder = make_photos("a.bmp", "b.bmp")
    before, other = Classic().transform([folder / "a.bmp", folder / "b.bmp"])
    facts = (folder / "a.bmp").stat()
    shutil.copy(folder / "b.bmp", folder / "a.bmp")
    os.utime(
        folder / "a.bmp", ns=(facts.st_atime_ns, facts.st_mtime_ns)
    )  # The size is the same too.
    assert not np.array_equal(before, other)
    assert_array_equal(Classic().transform(folder / "a.bmp")[0], other)


def test_the_cache_keeps_to_its_limit_and_to_what_is_in_use(monkeypatch):
    def use(key):
        cache.cached("any", key, lambda: computed.append(key) or {"x": np.zeros(10_000, "u1")})

    computed = []
    monkeypatch.setenv("C2I_CACHE_GB", "0.0003")
    cache.cached("outputs", "receipt", dict)
    with pytest.warns(UserWarning, match="set C2I_CACHE_GB higher"):
        for i in range(100):
            use(str(i))
            use("often")
            assert sum(cache.section_sizes().values()) <= 300_000
    assert computed.count("often") == 1
    assert {"receipt", "99"} <= {path.stem for path in cache.cache_folder().glob("*/**/*.*")}
    monkeypatch.setenv("C2I_CACHE_GB", "lots")
    assert "C2I_CACHE_GB must be a number" in c2i("cache").output


@pytest.mark.filterwarnings("ignore:the cache is full")
def test_a_cache_too_small_for_the_work_changes_no_result(scenes, monkeypatch):
    def scores():
        model = LC2IL1(relative_C=10, patches_per_image=10)
        tagger = Tagger(features="sift", model=model, calibrate=False).fit(scenes[:40])
        return tagger.scores(scenes[:3])

    expected = scores()
    cache.clear_cache()
    monkeypatch.setenv("C2I_CACHE_GB", "0.00005")
    assert scores().equals(expected)


def test_clearing_the_cache_during_a_run_troubles_neither(scenes):
    def scores():
        model = C2I(patches_per_image=10)
        bags = Classic(step=30).transform(scenes[:30])
        return model.fit(bags, scenes.labels[:30, :2]).decision_function(bags[:3])

    expected = scores()
    with ThreadPoolExecutor(1) as pool:
        cache.clear_cache()
        running = pool.submit(scores)
        while not running.done():
            cache.clear_cache()
            time.sleep(0.002)
    assert_allclose(running.result(), expected, rtol=1e-5)  # Either bag may lead a product.


def test_scenes_that_were_cleared_away_say_so():
    photos = load_dataset("scenes", n_images=2)
    cache.clear_cache()
    for use in lambda: Classic().transform(photos), lambda: photos.regions(0):
        with pytest.raises(ValueError, match="the cache, which was cleared meanwhile"):
            use()
